# A ZED 2i on a Nav2 base, from the makers' documents. It has not been run on one.
# Set radius, height and speed to your base's. If the base publishes map and odom, turn off the
# ZED's own. Before version 5.1 of its wrapper, colour is on zed/zed_node/rgb/image_rect_color.
version: 1
kind: rgbd
radius: 0.22
height: 1.1
speed: 0.5
depth_range: [0.3, 8.0]
ros:
  color_topic: zed/zed_node/rgb/color/rect/image
  depth_topic: zed/zed_node/depth/depth_registered
sim:
  camera_fov: 100
