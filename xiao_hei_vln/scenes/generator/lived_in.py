"""Groups of furniture with the spread of sizes, the stacks and the crowding of real rooms."""

from __future__ import annotations

from collections.abc import Sequence

from xiao_hei_vln.geometry import Vec3
from xiao_hei_vln.scenes.generator.groups import Group
from xiao_hei_vln.scenes.generator.pieces import Piece
from xiao_hei_vln.scenes.generator.stock import STOCK

# The human body fixes the height of these, and what lies on them assumes it.
_FIXED_HEIGHT = ("armchair", "chair", "desk", "dining table", "kitchen counter", "sofa", "window")
_HEADBOARD = (0.85, 1.5)  # metres
_STACKED = ("book", "magazine", "box")
_IN_ROWS = ("bottle", "candle", "cup", "photo", "vase")
_CEILING = 2.4


class LivedInGroup(Group):
    """Sizes vary by up to a half either way, and like things touch."""

    def size(self, label: str) -> Vec3:
        width, depth, height = STOCK[label].size
        spread = 0.12 if max(width, depth, height) > 1.0 else 0.22
        scale = self._factor(spread)
        width, depth = (side * scale * self._factor(0.1) for side in (width, depth))
        if label == "bed":
            height = self.rng.uniform(*_HEADBOARD)
        else:
            height *= self._factor(0.04) if label in _FIXED_HEIGHT else scale * self._factor(0.12)
        return width, depth, min(height, _CEILING)

    def lay(self, host: Piece, labels: Sequence[str]) -> None:
        """As `Group.lay`, and some things get a stack on them or a neighbour of their kind."""
        first = len(self.pieces)
        super().lay(host, labels)
        for piece in self.pieces[first:]:
            if self.rng.random() < 0.4:
                if piece.label in _STACKED:
                    self._stack(piece, host)
                elif piece.label in _IN_ROWS:
                    self._pair(piece, host)

    def cushion(self, host: Piece, count: int, y: float, bottom: float) -> None:
        """Pillows of one size, pushed together towards one end."""
        colors = self.rng.sample(STOCK["pillow"].colors, 2)
        width, depth, height = self.size("pillow")
        room = host.box.size[0] - 0.4
        width = min(width * self.rng.uniform(1.0, 1.4), room / count)
        step = min(width * self.rng.uniform(0.95, 1.25), room / count)
        middle = host.box.xy[0] + self.rng.uniform(-0.5, 0.5) * (room - step * count)
        for index in range(count):
            at = middle + step * (index - (count - 1) / 2), y, bottom
            turn = self.rng.uniform(-0.2, 0.2)
            pillow = self.add("pillow", at, (width, depth, height), turn, "on", host)
            pillow.color = self.rng.choice(colors)

    def _factor(self, spread: float) -> float:
        return min(max(self.rng.lognormvariate(0, spread), 2 / 3), 1.5)

    def _stack(self, base: Piece, host: Piece) -> None:
        width, depth, height = base.box.size
        size, turn = (0.9 * width, 0.9 * depth, height), self.rng.uniform(-0.3, 0.3)
        self.add(
            base.label, (*base.box.xy, base.box.top), size, base.box.heading + turn, "on", host
        )

    def _pair(self, piece: Piece, host: Piece) -> None:
        (x, y), size = piece.box.xy, self.size(piece.label)
        x += self.rng.choice([-1, 1]) * ((piece.box.size[0] + size[0]) / 2 + 0.03)
        others = [each for each in self.pieces if each.host is host and each is not piece]
        on_host = abs(x - host.box.xy[0]) + size[0] / 2 < host.box.size[0] / 2
        if on_host and all(each.box.distance_xy((x, y)) > size[0] * 0.6 for each in others):
            self.add(piece.label, (x, y, host.box.top), size, piece.box.heading, "on", host)
