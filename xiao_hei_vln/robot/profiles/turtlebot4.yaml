# A TurtleBot 4 with its OAK-D, from the makers' documents. It has not been run on one.
# The camera sends no depth until its i_pipeline_type is RGBD. It is level and 0.24 m high, so it
# sees no table tops. Its colour preview is a square crop, with a CameraInfo of its own.
version: 1
kind: rgbd
radius: 0.18
height: 0.36
speed: 0.3
depth_range: [0.7, 6.0]
ros:
  color_topic: oakd/rgb/preview/image_raw
  scan_topic: scan
sim:
  camera_height: 0.24
  camera_fov: 42
  camera_pitch: 0
  scan_height: 0.19
