"""From true boxes to plausible shapes, by rules on labels, sizes and neighbours alone."""

from __future__ import annotations

import math
from collections.abc import Sequence

import numpy as np
import shapely

from xiao_hei_vln.geometry import Box
from xiao_hei_vln.scene_graph import SceneObject
from xiao_hei_vln.sim.solids import furniture
from xiao_hei_vln.sim.solids.parts import SIDES, Block, Shape, Side
from xiao_hei_vln.sim.vocabulary import words_of

_HEADS = {
    "wall": "wall partition structure building otherstructure",
    "floor": "floor ground terrain",
    "ceiling": "ceiling roof",
    "carpet": "carpet mat",
    "window": "window",
    "curtain": "curtain blind",
    "door": "door gate",
    "frame": "doorframe",
    "sofa": "sofa armchair",
    "chair": "chair",
    "table": "table desk stool bench",
    "bed": "bed",
    "blanket": "blanket",
    "shelf": "shelf bookcase rack",
    "cabinet": "cabinet wardrobe dresser nightstand counter kitchenette sideboard island drawer",
    "plant": "plant bamboo cactus dracaena branch ivy evergreen flower",
    "tree": "tree palm umbrella",
    "lamp": "lamp",
    "vessel": "vase jar pot pottery bowl ball trashcan basket",
    "railing": "railing",
    "stairs": "stair",
}
_KINDS = {head: kind for kind, heads in _HEADS.items() for head in heads.split()}
_PHRASES: dict[tuple[str, ...], str] = {
    ("bed", "frame"): "bed",
    ("window", "frame"): "frame",
    ("round", "table"): "round table",
}
STRUCTURE = ("wall", "floor", "ceiling")
_SET_IN_WALLS = ("window", "door", "frame")
_OPEN_ABOVE = ("sofa", "chair", "bed", "blanket", "table", "vessel", "plant")
THICKEST_WALL = 0.6  # A thicker box is a group of walls, with free space between them.
PANEL = 0.1
STEP_HEIGHT = 0.05


def kind_of(thing: SceneObject) -> str:
    words, box = words_of(thing.label), thing.box
    kind = _PHRASES.get((*words[-2:-1], words[-1])) or _KINDS.get(words[-1], "block")
    width = min(box.size[:2])
    if kind == "block" and words[0] in ("floor", "wall") and max(box.size[:2]) > 2:
        kind = words[0] if width > THICKEST_WALL else kind
    if kind == "block" and width > 4:
        kind = "wall" if box.size[2] > 1 else "floor" if box.bottom < STEP_HEIGHT else kind
    if kind == "lamp" and box.bottom > 1.3 and not {"table", "desk", "floor"} & set(words):
        return "pendant"
    return kind


def build_shapes(objects: Sequence[SceneObject]) -> list[Shape]:
    """One shape for each object, in the same order."""
    shapes = [Shape(i, kind_of(thing), thing.box) for i, thing in enumerate(objects)]
    layout = Layout(shapes)
    for shape in shapes:
        if shape.kind == "wall":
            shape.blocks = _wall(shape, layout.contents(shape))
    layout.index_walls()
    for shape in shapes:
        if shape.kind != "wall":
            shape.blocks = _fill(shape, layout)
    for shape in shapes:
        if shape.kind == "wall":
            _open_wall(shape, [s for s in layout.near(shape, 0.2) if s.kind in _SET_IN_WALLS])
        if shape.kind not in ("floor", "carpet"):
            for guest in layout.guests(shape):
                _reveal(shape, guest)
        shape.blocks = shape.blocks or [shape.whole.layer(0, 0.02)]
    return shapes


def _envelope(box: Box, margin: float) -> shapely.Polygon:
    (x0, y0, _), (x1, y1, _) = box.bounds()
    return shapely.box(x0 - margin, y0 - margin, x1 + margin, y1 + margin)


class Layout:
    """Who stands next to whom."""

    def __init__(self, shapes: list[Shape]) -> None:
        self._shapes = shapes
        self._tree = shapely.STRtree([_envelope(shape.box, 0) for shape in shapes])

    def index_walls(self) -> None:
        walls = [s.place(block) for s in self._shapes if s.kind == "wall" for block in s.blocks]
        self._walls = shapely.STRtree([wall.footprint for wall in walls])

    def near(self, shape: Shape, margin: float) -> list[Shape]:
        found = np.sort(self._tree.query(_envelope(shape.box, margin)))
        return [self._shapes[i] for i in found if i != shape.index]

    def guests(self, host: Shape) -> list[Shape]:
        """Smaller things whose centre is over the footprint and that reach into the box."""
        box = host.box
        return [
            other
            for other in self.near(host, 0)
            if other.kind not in STRUCTURE
            and (other.box.volume < box.volume or (host.kind, other.kind) == ("frame", "door"))
            and other.box.bottom < box.top - 0.002
            and other.box.top > box.bottom
            and box.distance_xy(other.box.xy) < 0.01
        ]

    def contents(self, host: Shape) -> list[Block]:
        return [host.enclose(guest.box) for guest in self.guests(host)]

    def wall_gap(self, shape: Shape, side: Side) -> float:
        """How far most of one side is from a wall."""
        edge = shape.place(shape.whole.edge(side, 0.0))
        along = shape.box.axes[1 - side.axis] * shape.box.size[1 - side.axis]
        probes = shapely.points(edge.xy + np.outer([-0.35, 0, 0.35], along))
        _, gaps = self._walls.query_nearest(probes, return_distance=True, all_matches=False)
        return float(np.median(gaps)) if len(gaps) else 100.0

    def room_beyond(self, shape: Shape, side: Side) -> float:
        """How far it is from the centre, through one side, to the middle of the first wall."""
        centre, reach = np.array(shape.box.xy), 10.0
        line = shapely.LineString([centre, centre + shape.box.axes[side.axis] * side.sign * reach])
        walls = self._walls.geometries[self._walls.query(line, "intersects")]
        crossings = shapely.get_coordinates(shapely.centroid(shapely.intersection(walls, line)))
        return float(np.linalg.norm(crossings - centre, axis=1).min(initial=reach))

    def wall_bearing(self, shape: Shape) -> float:
        centre = shapely.Point(shape.box.xy)
        nearest = self._walls.geometries[self._walls.query_nearest(centre)]
        x, y = (
            shape.local(shapely.shortest_line(centre, nearest[0]).coords[1])
            if len(nearest)
            else (1, 0)
        )
        return math.atan2(y, x)

    def rank_sides(self, shape: Shape, contents: list[Block]) -> list[Side]:
        """Likeliest back first: against a wall, behind the cushions, away from the table."""
        seat = shape.kind in ("sofa", "chair")
        near = self.near(shape, 2.0) if seat else []
        tables = [shape.local(s.box.xy) for s in near if s.kind.endswith("table") and s.width > 0.4]
        faces = min(tables, key=np.linalg.norm, default=shape.local((0.0, 0.0)))
        faces = faces / (np.linalg.norm(faces) + 1e-9) * (2.5 if tables else 0.1)
        if shape.kind != "chair":
            faces = faces * 0.5

        modules = [other for other in near if other.kind == "sofa"]

        def score(side: Side) -> float:
            gap = self.wall_gap(shape, side)
            total = 2.0 * (gap < 0.35) + 0.5 / (1 + gap) - side.sign * faces[side.axis]
            if contents and shape.kind in ("sofa", "chair", "bed"):
                offset = np.mean([thing.middle(side.axis) for thing in contents])
                total += 6 * side.sign * offset / shape.whole.length(side.axis)
            oblong = shape.whole.length(1 - side.axis) > 1.4 * shape.whole.length(side.axis)
            if shape.kind == "chair":  # A long chair is one to lie back in.
                return total - 5 * oblong
            middle = shape.place(shape.whole.edge(side, 0.0)).xy
            total -= 3 * any(other.box.distance_xy(middle) < 0.1 for other in modules)
            return total + 5 * (oblong and shape.kind not in ("bed", "stairs"))

        return sorted(SIDES, key=score, reverse=True)


def _wall(shape: Shape, contents: list[Block]) -> list[Block]:
    whole = shape.whole
    if shape.width <= THICKEST_WALL or (shape.width < 2 and not contents):
        return [whole]
    sides = list(SIDES)
    if shape.width < 2:  # An alcove. What hangs in it shows its back; else it faces the start.
        across = 1 - shape.long_axis
        hung = [c for c in contents if c.length(across) < 0.12 and c.length(1 - across) > 0.4]
        back = sum(c.middle(across) for c in hung) or -shape.local((0.0, 0.0))[across]
        sides.remove(Side(across, -1 if back > 0 else 1))
    return [whole.edge(side, PANEL) for side in sides]


def _fill(shape: Shape, layout: Layout) -> list[Block]:
    whole, box = shape.whole, shape.box
    if shape.kind == "floor" and box.bottom < STEP_HEIGHT:
        # Just under z 0, so that the thinnest carpet still shows.
        top = min(box.top, -0.002)
        return [whole.between(min(box.bottom, top - 0.004), top).made_of("ground")]
    if box.top < (2 if shape.kind == "carpet" else 1) * STEP_HEIGHT:
        return [whole.made_of("ground")]
    if shape.kind in ("window", "curtain", "railing") and shape.width > THICKEST_WALL:
        return _bent_sheet(shape, layout)
    if shape.kind in STRUCTURE:
        return [whole]
    contents = layout.contents(shape)
    if shape.kind == "block" and shape.width > 1.2 and contents and box.size[2] < 1.6:
        shape.kind = "bed"  # Wide, low and with things in it: a base and a board at one end.
    if shape.kind == "pendant" and _stands_on_something(shape, layout):
        shape.kind = "lamp"
    if contents or shape.kind in ("sofa", "chair", "bed", "shelf", "stairs", "cabinet"):
        sides = layout.rank_sides(shape, contents)
        shape.back, shape.wall_bearing = sides[0], layout.wall_bearing(shape)
        if shape.kind in ("sofa", "cabinet") and shape.width > 1.9:
            return _corner_unit(shape, sides, contents)
    builder = furniture.BUILDERS.get(shape.kind)
    return builder(shape, contents) if builder else [whole]


def _stands_on_something(shape: Shape, layout: Layout) -> bool:
    return any(abs(other.box.top - shape.box.bottom) < 0.05 for other in layout.near(shape, 0))


def _bent_sheet(shape: Shape, layout: Layout) -> list[Block]:
    """A window or curtain that turns a corner follows the walls round its box."""
    gaps = {side: layout.wall_gap(shape, side) for side in SIDES}
    sides = [side for side in SIDES if gaps[side] < 0.3]
    if not sides:
        outward = -shape.local((0.0, 0.0))
        sides = [Side(axis, 1 if outward[axis] > 0 else -1) for axis in (0, 1)]
    return [shape.whole.edge(side, PANEL) for side in sides]


def _corner_unit(shape: Shape, sides: list[Side], contents: list[Block]) -> list[Block]:
    """Too deep for one sofa or cabinet, so an L or a U: runs along the sides that hold things."""
    depth = 0.95 if shape.kind == "sofa" else 0.7
    runs = {side: shape.whole.edge(side, depth) for side in sides}
    chosen: list[Side] = []
    left = contents
    while len(chosen) < 3:
        free = [
            s for s in sides if s not in chosen and (len(chosen) != 1 or s.axis != chosen[0].axis)
        ]
        held = {side: [thing for thing in left if runs[side].overlap(thing)] for side in free}
        side = max(free, key=lambda side: len(held[side]))
        if len(chosen) == 2 and len(held[side]) < 2:
            break
        chosen.append(side)
        left = [thing for thing in left if thing not in held[side]]
    if shape.kind == "cabinet":
        return [runs[side] for side in chosen]
    return [block for side in chosen for block in furniture.sofa_run(runs[side], side, contents)]


def _open_wall(wall: Shape, fittings: list[Shape]) -> None:
    """Cut the wall right through where a door, a frame or a window lies in it."""
    panels = list(wall.blocks)
    for fitting in fittings:
        for block in [fitting.whole] if fitting.kind == "frame" else fitting.blocks:
            hole = wall.enclose(fitting.place(block))
            across = int(hole.length(1) < hole.length(0))
            askew = abs(math.sin(2 * (fitting.box.heading - wall.box.heading))) > 0.2
            for panel in panels:
                low, high = panel.span(across)
                parallel = panel.length(across) <= panel.length(1 - across) and not askew
                if (
                    parallel
                    and hole.span(across)[0] < high + 0.05
                    and hole.span(across)[1] > low - 0.05
                ):
                    wall.carve(hole.along(across, low - 0.01, high + 0.01))


def _reveal(host: Shape, guest: Shape) -> None:
    """Hollow the host out round a thing that it would otherwise bury."""
    hole, whole = host.enclose(guest.box), host.whole
    burying = [block for block in host.blocks if block.overlap(hole) > 0]
    buried = sum(block.overlap(hole) for block in burying) / hole.volume
    if buried < (0.8 if host.kind == "wall" else 0.25) or guest.kind == "carpet":
        return
    if host.kind == "ceiling":
        host.carve(hole.between(whole.z[0] - 1, hole.z[1]))
        return
    if host.kind in _OPEN_ABOVE:
        host.carve(hole.between(hole.z[0], whole.z[1] + 1))
        return
    body = max(burying, key=lambda block: block.overlap(hole))
    side, margin = host.back.opposite, 0.25 if hole.z[1] < whole.z[1] else 0.06
    flat = guest.width < 0.08 and max(guest.box.size[:2]) > 0.3
    if host.kind not in ("cabinet", "shelf") or (flat and hole.z[1] < whole.z[1]):
        side, margin = _nearest_face(body, hole), 0.0
    elif host.kind == "shelf":
        margin = 0.0
    if host.kind == "cabinet" and host.width > 1.9:
        middle = [hole.middle(0), hole.middle(1)]
        axis = int(abs(middle[1]) / whole.length(1) > abs(middle[0]) / whole.length(0))
        side = Side(axis, -1 if middle[axis] > 0 else 1)
    low, high = hole.span(side.axis)
    outer = (body if host.kind == "wall" else whole).span(side.axis)
    hole = hole.along(
        side.axis, *((low, outer[1] + 0.01) if side.sign > 0 else (outer[0] - 0.01, high))
    )
    low, high = hole.span(1 - side.axis)
    hole = hole.along(1 - side.axis, low - margin, high + margin)
    host.carve(hole.between(hole.z[0], hole.z[1] + min(margin, 0.06)))


def _nearest_face(body: Block, hole: Block) -> Side:
    """The nearer of the body's two broad faces."""
    axis = int(body.length(1) < body.length(0))
    if min(hole.length(0), hole.length(1)) < 0.3 * max(hole.length(0), hole.length(1)):
        axis = int(hole.length(1) < hole.length(0))
    return Side(axis, 1 if hole.middle(axis) > body.middle(axis) else -1)
