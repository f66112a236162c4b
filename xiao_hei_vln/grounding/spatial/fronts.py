"""Which way things face. A box does not say, so it is told from the walls and the furniture."""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np

from xiao_hei_vln.grounding.spatial import relations
from xiao_hei_vln.grounding.spatial.layout import Layout, Rows, ramp

_LOOK = 1.5  # metres; a wall farther off says nothing about a front


class Facing(NamedTuple):
    """A unit vector, and from 0 to 1 how far the surroundings bear it out."""

    direction: np.ndarray
    firmness: float


def unit(vector: np.ndarray) -> np.ndarray:
    return vector / max(float(np.hypot(*vector)), 1e-9)


def left_of(direction: np.ndarray) -> np.ndarray:
    return np.array([-direction[1], direction[0]])


class Fronts:
    """Estimates which way each object faces, and caches that for one solution."""

    def __init__(self, scene: Layout) -> None:
        self._scene = scene
        self._known: dict[tuple[int, bool], Facing] = {}

    def front(self, row: int) -> Facing:
        """The side that one sits or stands at to use it."""
        if (given := self._scene.objects[row].front) is not None:
            return Facing(np.array([math.cos(given), math.sin(given)]), 1.0)
        return self._facing(row, own=True)

    def open_side(self, row: int) -> Facing:
        """The side that one sees from the room. For a chair at a desk, that is its back."""
        return self._facing(row, own=False)

    def onlooker(self, row: int) -> np.ndarray:
        """Where one looks from if nobody says: the robot's start, or the middle of another room."""
        scene = self._scene
        start = np.array(scene.start_xy)
        if scene.plan is None or (space := int(scene.space[row])) not in scene.space_outlines:
            return start
        outline = scene.space_outlines[space][0]
        return start if scene.holds(outline, start) else np.array(outline.centroid.coords[0])

    def _facing(self, row: int, *, own: bool) -> Facing:
        if (row, own) not in self._known:
            base = self._base(row)
            inherited = self._facing(base, own=own) if base is not None else None
            firm = inherited is not None and inherited.firmness > 0.5
            self._known[row, own] = inherited if inherited and firm else self._judge(row, own)
        return self._known[row, own]

    def _base(self, row: int) -> int | None:
        """The furniture that a small thing is on, which turns it the same way."""
        scene = self._scene
        if scene.bottom[row] < 0.2:
            return None
        bases = scene.present & (scene.bottom < 0.2) & (scene.top > 0.25) & ~scene.is_structure
        rows = np.flatnonzero(bases & (scene.radius > scene.radius[row]))
        score = relations.on(scene, np.array(row), rows)
        return int(rows[score.argmax()]) if len(rows) and score.max() > 0.6 else None

    def _judge(self, row: int, own: bool) -> Facing:
        scene = self._scene
        sides, half = scene.sides(row)
        backed = np.zeros(4)
        if scene.plan:
            edges = scene.xy[row] + sides * (half[:, None] + 0.1)
            run = scene.plan.free_run(edges, sides, _LOOK)
            backed = ramp(np.roll(run, 2), 0.8, 0.25) * ramp(run, 0.1, 0.7)
        if scene.is_flat[row]:
            backed = np.maximum(backed, 1.5 * (sides @ scene.hung_towards(row)))
        elif seen_from := scene.objects[row].seen_from:
            # It was not seen through its wall.
            views = np.array(seen_from) - scene.xy[row]
            backed += 0.5 * (sides @ views.T > half[:, None]).mean(axis=1)
        slender = float(ramp(scene.half_long[row] / max(scene.half_short[row], 1e-3), 1.05, 1.6))
        broad = np.array([0.0, 1.0, 0.0, 1.0])
        shape = 0.6 * (1 - broad) if scene.with_trait("end_on")[row] else 0.8 * slender * broad
        use = self._by_use(row, sides, half) if own else np.zeros(4)
        score = backed + shape + use + 0.25 * sides @ unit(self.onlooker(row) - scene.xy[row])
        best = int(score.argmax())
        return Facing(sides[best], min(1.0, float(backed[best] + max(use[best], 0))))

    def _by_use(self, row: int, sides: np.ndarray, half: np.ndarray) -> np.ndarray:
        """Votes for each of the four sides as the front, from the furniture round the object.

        A seat is turned to its table, and its pillows lie at its back.
        """
        scene, votes = self._scene, np.zeros(4)
        if scene.with_trait("seat")[row] or scene.is_any("bed")[row]:
            pillows = np.flatnonzero(scene.with_trait("stuffed") & scene.present)
            pillows = pillows[relations.on(scene, pillows, np.array(row)) > 0.5]
            if len(pillows):
                votes -= (
                    1.5 * (sides @ (scene.xy[pillows].mean(axis=0) - scene.xy[row])) / (half + 0.01)
                )
        if scene.with_trait("seat")[row]:
            faced = scene.with_trait("faced") & ~scene.is_any("side table", "nightstand")
            votes += self._towards(row, np.flatnonzero(faced & scene.present), sides, half)
        elif scene.is_any("desk")[row]:
            chairs = np.flatnonzero(scene.is_any("chair") & scene.present)
            votes += 0.6 * self._towards(row, chairs, sides, half)
        return votes

    def _towards(self, row: int, others: Rows, sides: np.ndarray, half: np.ndarray) -> np.ndarray:
        scene = self._scene
        others = others[others != row]
        if not len(others):
            return np.zeros(4)
        gaps = scene.gap_xy(np.array(row), others)
        pulls = np.array(
            [
                sides @ unit(scene.nearest_point(o, scene.xy[row]) - scene.xy[row])
                for o in others[np.argsort(gaps)[:4]]
            ]
        )
        # A sofa has a side table at its end, and faces what is off its long side.
        ends = (half > 1.5 * np.roll(half, 1)) * 0.7
        pulls = (
            pulls.clip(0) * np.interp(np.sort(gaps)[:4], [0.3, 1.2, 3.5], [1.3, 0.8, 0])[:, None]
        )
        return pulls.max(axis=0) * (1 - ends)
