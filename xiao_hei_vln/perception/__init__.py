"""From panoramas and lidar to a map of objects."""
