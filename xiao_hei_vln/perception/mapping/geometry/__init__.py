"""From 2D detections and lidar returns to 3D measurements, and from those to boxes."""
