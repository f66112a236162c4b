"""A mesh for each true box, chosen by label, proportions and seed alone."""

from __future__ import annotations

import math
import random
from dataclasses import dataclass, replace

import numpy as np

from xiao_hei_vln.scene_graph import SceneObject
from xiao_hei_vln.sim.furnished import catalogue, joinery, made, textures
from xiao_hei_vln.sim.furnished.library import Library, Model
from xiao_hei_vln.sim.furnished.mesh import Color, Material, Mesh, scatter
from xiao_hei_vln.sim.solids.paint import paint_of
from xiao_hei_vln.sim.solids.parts import SIDES, Block, Shape, Side
from xiao_hei_vln.sim.solids.shapes import STRUCTURE, Layout, build_shapes
from xiao_hei_vln.sim.vocabulary import similarity, words_of


@dataclass(frozen=True)
class FittingConfig:
    """Attributes:
    most_stretch: The largest ratio between two axes' scales at which a model is believable.
    most_furniture_stretch: The same, for the kinds that can be made to measure instead.
    most_enlargement: How many times its real size a model may be drawn.
    leeway: Models that need at most this many times the least stretch are drawn from.
    unnoticed_stretch: So are all that need no more than this.
    thin: Metres added to each length, so that a thin side's proportion counts for little.
    small: Metres under which a thing gets a coarser mesh.
    dyed_share: Materials take the scene's colour, largest first, until this share is covered.
    darkest: The level of black paint under room light. Any darker, and shapes would not show.
    """

    most_stretch: float = 3.0
    most_furniture_stretch: float = 2.0
    most_enlargement: float = 4.0
    leeway: float = 1.3
    unnoticed_stretch: float = 1.6
    thin: float = 0.03
    small: float = 0.4
    dyed_share: float = 0.8
    darkest: float = 36.0


CONFIG = FittingConfig()
_WALLS = ((226, 220, 208), (232, 230, 225), (214, 212, 205), (222, 214, 196))
_USUAL_COLORS = ((225, 222, 215), (120, 82, 52), (60, 60, 64), (165, 130, 90), (140, 140, 142))
_SEATS = ("sofa", "chair", "bed")
_FIXED_BACK = (*_SEATS, "cabinet")  # The plain world's rules know which way these face.
_TURNS = {Side(1, 1): 0, Side(0, -1): 1, Side(1, -1): 2, Side(0, 1): 3}
_WIDEST_CHAIR = 0.72
_GREYISH = 30  # The most that a grey's red, green and blue differ.
_ORNAMENTS = ("decoration", "figurine", "sculpture")


@dataclass(frozen=True, eq=False)
class Piece:
    """One object's mesh in the map frame. A stand-in is one that does not look like its label."""

    mesh: Mesh
    kind: str
    source: str
    stand_in: bool = False


def furnish(
    objects: tuple[SceneObject, ...], library: Library, seed: int, keys: tuple[int, ...] = ()
) -> list[Piece]:
    """`keys` pick each object's random draws, in place of its index."""
    shapes = build_shapes(objects)
    layout = Layout(shapes)
    layout.index_walls()
    return [
        _Fitter(thing, shape, layout, library, seed, key).piece()
        for thing, shape, key in zip(objects, shapes, keys or range(len(shapes)), strict=True)
    ]


def bare_floor(shape: Shape, seed: int) -> Mesh:
    dice = random.Random(f"{seed}/floor")
    return joinery.floor(shape, made.Order((1, 1, 1), (128, 128, 128), _WALLS[0], dice))


class _Fitter:
    def __init__(
        self,
        thing: SceneObject,
        shape: Shape,
        layout: Layout,
        library: Library,
        seed: int,
        key: int,
    ) -> None:
        self.shape, self.layout, self.library = shape, layout, library
        self.label = _label_of(thing, shape)
        self.paint = _paint(thing)
        self.guests = [] if shape.kind in STRUCTURE else layout.contents(shape)
        # Things of one name and size are a set, and get one model. Pictures and books vary.
        sizes = sorted(round(length, 1) for length in shape.box.size)
        self.set_key = f"{seed}/{self.label}/{sizes}"
        self.dice = random.Random(f"{seed}/floor" if shape.kind == "floor" else f"{seed}/{key}")
        wall = np.array(random.Random(f"{seed}/walls").choice(_WALLS))
        if shape.kind == "wall" and self.paint and np.ptp(self.paint) > _GREYISH:
            wall = (wall + self.paint) / 2
        self.wall: Color = tuple(wall)

    def piece(self) -> Piece:
        kind = self.shape.kind
        fit, models = catalogue.candidates(self.library, self.label)
        noun = max(made.MAKERS, key=lambda noun: similarity(noun, self.label))
        made_fit = similarity(noun, self.label)
        # The plain world takes a coat rack for a shelf, and a folding screen for a wall.
        stands_free = words_of(self.label)[-1] in ("rack", "partition") and max(fit, made_fit) == 1
        if kind in joinery.BUILT_IN and not stands_free:
            return self._built(joinery.BUILT_IN[kind])
        if words_of(self.label)[-1] == "unknown":
            return self._built(joinery.plain)
        if words_of(self.label)[-1] == "column":
            coloured = self.paint and np.ptp(self.paint) > _GREYISH
            return self._built(joinery.plain if coloured else joinery.wall)
        joiner = joinery.MADE_TO_MEASURE.get(kind)
        if joiner and self._needs_measuring():
            return self._built(joiner)
        if made_fit >= max(fit, catalogue.SAME_KIND) and noun not in made.LAST_RESORTS:
            return self._made(noun)
        limit = CONFIG.most_furniture_stretch if joiner else CONFIG.most_stretch
        if piece := self._modelled(models, limit):
            return replace(piece, stand_in=self._is_unknown_ornament(fit))
        if joiner:
            return replace(self._built(joiner), stand_in=kind == "bed" and not models)
        if made_fit >= catalogue.SAME_KIND:
            return self._made(noun)
        piece = self._modelled(models, math.inf)
        return replace(piece or self._built(joinery.plain), stand_in=True)

    def _is_unknown_ornament(self, fit: float) -> bool:
        """A deer can stand for a "figurine", but not for an "elephant figurine"."""
        return words_of(self.label)[-1] in _ORNAMENTS and fit < 0.75 + 0.1 * (" " in self.label)

    def _needs_measuring(self) -> bool:
        """Whether it turns a corner, or holds things for which a model would have no room."""
        shape = self.shape
        if shape.kind in _SEATS:
            return shape.kind == "sofa" and shape.width > 1.9
        if shape.kind == "cabinet":
            return shape.width > 1.9 or any(g.z[0] < shape.box.top - 0.04 for g in self.guests)
        return any(shape.box.bottom + 0.1 < g.z[0] < shape.box.top - 0.04 for g in self.guests)

    def _order(self, back: Side) -> made.Order:
        color = self.paint
        if color is None:
            bright = words_of(self.label)[-1] in (
                "picture",
                "painting",
                "photo",
                "book",
                "magazine",
            )
            usual = random.Random(self.set_key).choice(_USUAL_COLORS)
            color = textures.any_color(self.dice) if bright else usual
        return made.Order(self._size(back), color, self.wall, self.dice)

    def _size(self, back: Side) -> tuple[float, float, float]:
        whole = self.shape.whole
        return whole.length(1 - back.axis), whole.length(back.axis), whole.length(2)

    def _built(self, joiner: joinery.Joiner) -> Piece:
        if joiner is joinery.cabinet and not self.guests:
            self.shape.back = self._backs()[0]
        mesh = joiner(self.shape, self._order(self.shape.back))
        return self._placed(mesh, f"built {joiner.__name__}")

    def _made(self, noun: str) -> Piece:
        across = 1 - self.shape.long_axis
        backs = self._backs()
        # Most things are wider than deep. A row of books need not be.
        back = min(backs, key=lambda side: noun != "book" and side.axis != across)
        order = self._order(back)
        return self._stood(made.MAKERS[noun](order).fitted(order.size), back, f"made {noun}")

    def _backs(self) -> list[Side]:
        """The sides that could be its back, likeliest first."""
        if self.shape.kind in _FIXED_BACK:
            return [self.shape.back]
        return sorted(SIDES, key=lambda side: self.layout.room_beyond(self.shape, side))

    def _modelled(self, models: tuple[Model, ...], limit: float) -> Piece | None:
        backs = self._backs()
        options = []
        least_size = max(self.shape.box.size) / CONFIG.most_enlargement
        for model in (m for m in models if max(m.size, default=math.inf) >= least_size):
            if (size := self.library.size(model)) is not None:
                # A likelier back is worth a little more stretch.
                costs = [_stretch(size, self._size(b)) * 1.1**rank for rank, b in enumerate(backs)]
                back = backs[int(np.argmin(costs))]
                options.append((_stretch(size, self._size(back)), model, back))
        options = [option for option in options if option[0] <= limit]
        while options:
            least = min(stretch for stretch, _, _ in options)
            near = [
                option
                for option in options
                if option[0] <= max(CONFIG.leeway * least, CONFIG.unnoticed_stretch)
            ]
            option = min(near, key=lambda o: random.Random(f"{self.set_key}/{o[1].id}").random())
            _, model, back = option
            small = max(self.shape.box.size) < CONFIG.small
            if mesh := (self.library.small_mesh if small else self.library.mesh)(model):
                mesh = self._dyed(mesh.fitted(self._size(back)))
                if self.shape.kind in _SEATS and self.guests:
                    mesh = _seated(mesh, self.shape, self.guests)
                return self._stood(mesh, back, model.id)
            options.remove(option)
        return None

    def _dyed(self, mesh: Mesh) -> Mesh:
        if self.paint is None:
            return mesh
        shares = np.bincount(mesh.material_of, mesh.areas, len(mesh.materials))
        if self.shape.kind in ("plant", "tree"):
            # Leaves stay green whatever the label says, and a green plant keeps its pot.
            natural = _is_green(Material(self.paint)) or (
                words_of(self.label)[-1] == "flower" and np.ptp(self.paint) < _GREYISH
            )
            shares *= [not (natural or _is_green(material)) for material in mesh.materials]
        materials, covered = list(mesh.materials), 0.0
        levels = [material.mean_color.mean() + 20 for material in materials]
        for index in np.argsort(-shares, kind="stable"):
            if covered >= CONFIG.dyed_share * shares.sum():
                break
            # Parts that were lighter or darker than the largest stay a little so.
            tone = np.clip(levels[index] / levels[shares.argmax()], 0.75, 1.25)
            materials[index] = materials[index].dyed(tuple(np.multiply(self.paint, tone)))
            covered += shares[index]
        return replace(mesh, materials=tuple(materials))

    def _stood(self, mesh: Mesh, back: Side, source: str) -> Piece:
        turned = mesh.turned(_TURNS[back] * math.pi / 2)
        return self._placed(turned.moved((0, 0, self.shape.whole.z[0])), source)

    def _placed(self, mesh: Mesh, source: str) -> Piece:
        box = self.shape.box
        return Piece(mesh.turned(box.heading).moved((*box.xy, 0)), self.shape.kind, source)


def _label_of(thing: SceneObject, shape: Shape) -> str:
    """The label, made more exact where the box tells what sort of lamp or chair it is."""
    if shape.kind == "pendant" and words_of(thing.label)[-2:-1] not in (("wall",), ("spot",)):
        return (
            "spot lamp"
            if shape.box.size[2] < 0.12 or max(shape.box.size) < 0.25
            else "ceiling lamp"
        )
    if shape.kind == "chair" and max(shape.box.size[:2]) > 2 * shape.width:
        return "deck chair"
    if shape.kind == "chair" and max(shape.box.size[:2]) > _WIDEST_CHAIR:
        return "armchair"
    return thing.label.lower()


def _paint(thing: SceneObject) -> Color | None:
    color: Color | None = paint_of(thing)
    if color and thing.color_name == "gray":  # VLA-3D's palette has no neutral dark grey.
        level = sum(color) / 3
        color = level, level, level
    if color and max(color) < CONFIG.darkest:
        lift = CONFIG.darkest - max(color)
        return color[0] + lift, color[1] + lift, color[2] + lift
    return color


def _is_green(material: Material) -> bool:
    red, green, blue = material.mean_color
    return bool(green > 0.98 * red and green > 1.15 * blue)


def _stretch(model: np.ndarray, size: tuple[float, float, float]) -> float:
    scaled = model * (max(size) / max(model.max(), 1e-9))
    ratios = np.add(size, CONFIG.thin) / (scaled + CONFIG.thin)
    return float(ratios.max() / ratios.min())


def _seated(mesh: Mesh, shape: Shape, guests: list[Block]) -> Mesh:
    """Move the seat and the backrest, so that cushions neither float nor sink out of sight."""
    back, (bottom, top) = shape.back, shape.whole.z
    height, half = top - bottom, shape.whole.length(back.axis) / 2
    resting = [guest for guest in guests if guest.z[0] > bottom + 0.2 * height]
    points = scatter(mesh.corners, 600)
    _, y, z = points[np.abs(points[:, 0]) < 0.2 * shape.whole.length(1 - back.axis)].T
    on_seat = (y > -0.5 * half) & (y < 0)
    if not resting or not on_seat.any():
        return mesh
    corners, seat = mesh.corners.copy(), min(z[on_seat].max(), 0.98 * height)
    wanted = np.clip(min(guest.z[0] for guest in resting) - bottom + 0.02, 0, 0.98 * height)
    corners[..., 2] = np.interp(corners[..., 2], (0, seat, height), (0, wanted, height))
    backrest = y[(z > (seat + height) / 2) & (y > 0)]
    behind = min(max(back.sign * g.middle(back.axis) for g in resting) + 0.03, 0.85 * half)
    if len(backrest) and backrest.min() < behind:
        knots = (-half, backrest.min(), half)
        corners[..., 1] = np.interp(corners[..., 1], knots, (-half, behind, half))
    return replace(mesh, corners=corners)
