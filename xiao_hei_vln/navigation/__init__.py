"""The floor map, viewpoints, planning and route following."""
