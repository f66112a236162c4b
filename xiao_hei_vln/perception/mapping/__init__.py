"""From 2D detections and lidar to a map of objects."""
