"""The floor map as a floor plan, which splits it into rooms at the doorways."""

from __future__ import annotations

from xiao_hei_vln.floor_plan import CONFIG, FloorPlan
from xiao_hei_vln.navigation.floor_map import FloorMap

_WALL_HEIGHT = 1.25  # metres; most furniture is lower, and the lidar sees little above it


def plan_of(floor: FloorMap) -> FloorPlan | None:
    """None until some floor has been seen."""
    window = floor.known_window(margin=CONFIG.unseen_depth)
    seen, occupied = floor.open[window], floor.occupied[window]
    if not seen.any():
        return None
    # Heights are never forgotten, so a cell that is clear again held a person and no wall.
    tall = (floor.height[window] > _WALL_HEIGHT) & (occupied | ~seen)
    left, _, bottom, _ = floor.grid.part(window).extent
    return FloorPlan((left, bottom), floor.grid.resolution, tall, seen | occupied)
