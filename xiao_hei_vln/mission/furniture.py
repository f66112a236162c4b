"""Which of the mapped objects the robot could run into."""

from __future__ import annotations

from collections.abc import Iterable, Sequence

from xiao_hei_vln.geometry import Box, Vec2
from xiao_hei_vln.language.lexicon import has_trait, least_side
from xiao_hei_vln.mission.observations import places
from xiao_hei_vln.scene_graph import SceneObject

_LOW = 0.3  # metres; a box that starts lower stands on the floor, and one that ends lower is flat


def standing(objects: Iterable[SceneObject], floor_z: float, track: Sequence[Vec2]) -> list[Box]:
    """The confirmed furniture, but for any box that the robot has driven through."""

    def stands(item: SceneObject) -> bool:
        if has_trait(item.label, "on_floor"):
            return True
        # Doors and other things of no known size may be openings, or have room beneath.
        solid = least_side(item.label) is not None and not has_trait(item.label, "in_wall")
        return solid and item.box.bottom < floor_z + _LOW < item.box.top

    driven = places(track)
    return [
        item.box
        for item in objects
        if item.is_confirmed and not item.is_place and stands(item)
        if item.box.distance_xy(driven).all()
    ]
