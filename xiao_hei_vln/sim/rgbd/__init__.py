"""An ordinary ROS 2 robot: an RGB-D camera and a 2D scanner on a base that Nav2 drives."""
