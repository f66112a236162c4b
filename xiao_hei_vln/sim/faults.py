"""The fixed fault profiles, and the repeatable draws that they are made with."""

from __future__ import annotations

import math
import random
from dataclasses import dataclass

from xiao_hei_vln.errors import InputError

SMALLEST_AREA = 100  # Pixels. Applies with faults off too.
WRONG_LABEL_RATE = 0.15
WRONG_LABEL_RANGE = 2.5
FALSE_DETECTIONS = 3
RECTANGLE_RATE = 0.20
SPLIT_RATE = 0.05
MERGE_RATE = 0.10
MOST_GROWTH = 4
CELL = 0.5


@dataclass(frozen=True)
class Faults:
    """`scale` multiplies the rates of misses, wrong labels, false detections and bad masks."""

    profile: str = "none"
    scale: float = 1.0
    seed: int = 0

    def __post_init__(self) -> None:
        if self.profile not in ("none", "field"):
            raise InputError(f"faults must be 'none' or 'field', not {self.profile!r}")
        if not 0 <= self.scale <= 100:
            raise InputError(f"the fault scale must be from 0 to 100, not {self.scale}")

    @property
    def on(self) -> bool:
        return self.profile == "field"

    @property
    def startup_seconds(self) -> float:
        return 12.0 if self.on else 0.0

    @property
    def detection_seconds(self) -> float:
        """What one panorama costs. The caller of the detector lets that time pass."""
        return 1.0 if self.on else 0.0

    @property
    def range_noise(self) -> float:
        return 0.01 if self.on else 0.0

    def dice(self, *key: object) -> random.Random:
        """Draws that depend on the seed and the key alone, never on what was drawn before."""
        return random.Random("/".join(map(str, (self.seed, *key))))

    def rate(self, base: float) -> float:
        return base * self.scale if self.on else 0.0

    def miss_rate(self, area: int) -> float:
        growth = math.log(area / SMALLEST_AREA) / math.log(2500 / SMALLEST_AREA)
        return self.rate(0.5 - 0.4 * min(1.0, growth))

    def image_delay(self, frame: int) -> float:
        return self.dice("delay", frame).uniform(0.4, 1.2) if self.on else 0.0

    def brightness(self, owner: int) -> float:
        return self.dice("brightness", owner).uniform(0.6, 1.2) if self.on else 1.0


def cell_of(x: float, y: float) -> tuple[int, int]:
    return math.floor(x / CELL), math.floor(y / CELL)
