# A RealSense D435 on a Nav2 base, from the makers' documents. It has not been run on one.
# Set radius, height and speed to your base's. For a D455, use depth_range: [0.5, 6.0].
version: 1
kind: rgbd
radius: 0.22
height: 1.1
speed: 0.5
depth_range: [0.3, 4.0]
ros:
  color_topic: camera/camera/color/image_raw
  depth_topic: camera/camera/depth/image_rect_raw
sim:
  camera_fov: 69
