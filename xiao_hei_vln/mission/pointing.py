"""The two pictures that a model points into, and the places that it means by a point."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from xiao_hei_vln.geometry import Vec2
from xiao_hei_vln.mission.observations import Shot
from xiao_hei_vln.mission.workspace import Workspace
from xiao_hei_vln.navigation.floor_map import RANGE, RESOLUTION
from xiao_hei_vln.navigation.planner import FORBIDDEN, PLANNING
from xiao_hei_vln.perception.cameras import camera_of
from xiao_hei_vln.perception.mosaic import SURROUND, Mosaic, Zoom

MAP_SHARE = 0.5  # of the second picture's width
_ZOOM_SIDE = 896  # pixels
_MAP_METRES = 6.0, 26.0  # the least and the most that the map spans
_MOST_TRIED = 200


def layout_of(space: Workspace) -> Mosaic:
    """The views of the first picture."""
    if zoom := space.state.get("zoom"):
        yaw, pitch, fov = zoom
        return Zoom(tile=_ZOOM_SIDE, yaw=yaw, pitch=pitch, fov=fov)
    shot = space.observations.shot
    if shot is None or shot.frame.intrinsics is None:
        return SURROUND
    fov, half = (
        math.degrees(camera_of(shot.frame).field[0]),
        shot.frame.height / shot.frame.width / 2,
    )
    return Zoom(("ahead",), _ZOOM_SIDE, min(half, 0.5), min(half, 0.5), fov=fov)


@dataclass(frozen=True)
class MapFrame:
    """The square of floor that the map shows, with x to the right and y up."""

    centre: Vec2
    metres: float

    @classmethod
    def of(cls, space: Workspace) -> MapFrame:
        """All the floor that can be reached, or in a large building the part round the robot."""
        planner, (least, most) = space.planner(), _MAP_METRES
        cells = planner.grid.centers(np.argwhere(planner.open & (planner.cost < FORBIDDEN)))
        near = np.vstack([space.xy, cells[np.abs(cells - space.xy).max(axis=1) < most / 2 - 1]])
        low, high = np.floor(near.min(axis=0)) - 1, np.ceil(near.max(axis=0)) + 1
        x, y = ((low + high) / 2).tolist()
        return cls((x, y), max(float((high - low).max()), least))

    def to_shares(self, points: Sequence[Sequence[float]] | np.ndarray) -> np.ndarray:
        """N x 2, from 0 to 1 across the map and down it."""
        return (np.reshape(points, (-1, 2)) - self.centre) * (1, -1) / self.metres + 0.5

    def to_floor(self, shares: np.ndarray) -> np.ndarray:
        return (shares - 0.5) * self.metres * (1, -1) + self.centre


def place_in_view(space: Workspace, shot: Shot, across: float, down: float) -> Vec2:
    """Where the ray through a point of the first picture meets the floor, or nears a thing."""
    spot = layout_of(space).locate((across, down, across, down), "", 1.0)
    camera, floor = space.maps.objects.camera_at(shot.pose), space.maps.floor
    ray = camera.rays(*spot.view.to_panorama(*spot.box[:2]))
    line = camera.origin + ray * np.arange(0.4, RANGE, RESOLUTION / 2)[:, None]
    cells = floor.grid.index(line)
    ground = np.where(floor.occupied[cells], floor.height[cells], 0.0)
    # Heights stop at the map's headroom, and a wall goes on above that.
    hit = np.minimum(line[:, 2] - space.floor_z, 1.5) <= ground
    x, y, _ = line[max(int(hit.argmax()) - 4, 0) if hit.any() else -1].tolist()
    return x, y


def standing_place(space: Workspace, target: Vec2) -> Vec2 | None:
    """The seen floor nearest to the target, on its side of the walls, where the robot can stop."""
    planner = space.planner()
    fit = planner.open & (planner.cost < FORBIDDEN) & (planner.clearance > PLANNING.clearance)
    places = planner.grid.centers(np.argwhere(fit))
    places = places[np.argsort(np.hypot(*(places - target).T), kind="stable")[:_MOST_TRIED]]
    if not len(places):
        return None
    parted = space.maps.floor.walled_off(places, np.array(target))
    ranked = places[np.argsort(parted, kind="stable")].tolist()
    return next(((x, y) for x, y in ranked if planner.can_stop_at((x, y))), None)


def bearing_to(source: Sequence[float], target: Sequence[float]) -> float:
    return math.atan2(target[1] - source[1], target[0] - source[0])
