"""The challenge robot's base stack: terrain analysis, waypoint converter, planner and vehicle."""
