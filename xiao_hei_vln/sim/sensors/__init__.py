"""The simulated camera, detector, lidar and odometry."""
