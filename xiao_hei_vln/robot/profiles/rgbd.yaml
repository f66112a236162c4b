# Any base with an RGB-D camera, TF and Nav2 at its defaults. Topics and frames are found by type.
version: 1
kind: rgbd
radius: 0.22
height: 1.1
speed: 0.5
depth_range: [0.3, 6.0]
