"""A floor plan from true boxes, for when there is no floor map."""

from __future__ import annotations

import numpy as np
import shapely
from scipy import ndimage

from xiao_hei_vln.floor_plan import FloorPlan
from xiao_hei_vln.grounding.spatial.layout import Layout

_RESOLUTION, _MOST_CELLS = 0.1, 500
_STOREY = 2.4  # metres; what begins higher is upstairs


def plan_from_boxes(scene: Layout) -> FloorPlan | None:
    """Thin walls and what is set in them. The edge of the scene counts as a wall too."""
    rows = np.flatnonzero(~scene.is_any("unknown", "ceiling") & scene.present & ~scene.is_place)
    if not scene.is_any("wall", "floor")[rows].any():
        return None
    corners = np.vstack([scene.objects[row].box.corners_xy for row in rows.tolist()])
    low, high = corners.min(axis=0) - 0.5, corners.max(axis=0) + 0.5
    size = max(_RESOLUTION, float((high - low).max()) / _MOST_CELLS)
    x, y = np.meshgrid(
        *(np.arange(a + size / 2, b, size) for a, b in zip(low, high, strict=True)), indexing="ij"
    )
    floor = shapely.contains_xy(_indoors(scene) or shapely.MultiPoint(corners).convex_hull, x, y)
    tall = ndimage.binary_dilation(floor, iterations=4) & ~floor
    # A lintel or a frame closes its doorway, which leaves nothing to guess.
    upright = scene.is_any("wall", "door frame") | (
        scene.is_any("door", "window") & (scene.height > 1.8)
    )
    upright &= (scene.half_short < 0.25) & (scene.top > 1.6) & (scene.bottom < _STOREY)
    for row in np.flatnonzero(upright).tolist():
        box = scene.objects[row].box.corners_xy
        (x0, y0), (x1, y1) = ((np.array([box.min(0), box.max(0)]) - low) / size).astype(int)
        window = np.s_[max(x0 - 1, 0) : x1 + 2, max(y0 - 1, 0) : y1 + 2]
        along, across = scene.offset(np.array(row), x[window], y[window])
        thick = np.abs(across) <= max(scene.half_short[row], 0.75 * size)
        tall[window] |= thick & (np.abs(along) <= scene.half_long[row] + size / 2)
    return FloorPlan((float(low[0]), float(low[1])), size, tall, floor)


def _indoors(scene: Layout) -> shapely.Geometry | None:
    """The floors, if they lie under nearly everything. A scan's floor may be a mere patch."""
    floors = [
        scene.objects[row].box.footprint for row in np.flatnonzero(scene.is_any("floor")).tolist()
    ]
    things = scene.xy[~scene.is_structure & ~scene.with_trait("in_wall")]
    if not floors or not len(things):
        return None
    indoors = shapely.union_all(floors).buffer(0.1, quad_segs=1)
    return indoors if shapely.contains_xy(indoors, *things.T).mean() > 0.95 else None
