"""Corrects the poses of sweeps and images for odometry drift, camera delay and camera yaw."""
