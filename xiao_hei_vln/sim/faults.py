"""The fixed fault profiles, and the repeatable draws that they are made with."""

from __future__ import annotations

import math
import random
from dataclasses import dataclass
from typing import Literal, get_args

from xiao_hei_vln.errors import InputError

Profile = Literal["none", "field", "robot"]
PROFILES: tuple[Profile, ...] = get_args(Profile)

SMALLEST_AREA = 100  # Pixels of the panorama. Applies with faults off too.
WRONG_LABEL_RATE = 0.15
FALSE_DETECTIONS = 3
RECTANGLE_RATE = 0.20
SPLIT_RATE = 0.05
MERGE_RATE = 0.10
MOST_GROWTH = 4
CELL = 0.5


@dataclass(frozen=True)
class Faults:
    """`field` is what teams measured in Unity. `robot` adds a real robot and a real detector.

    `scale` multiplies the rates of misses, wrong labels, false detections and bad masks.
    `frame_cost` is the share of a panorama's detection time that this robot's picture takes.
    """

    profile: str = "none"
    scale: float = 1.0
    seed: int = 0
    frame_cost: float = 1.0

    def __post_init__(self) -> None:
        if self.profile not in PROFILES:
            raise InputError(f"faults must be none, field or robot, not {self.profile!r}")
        if not 0 <= self.scale <= 100:
            raise InputError(f"the fault scale must be from 0 to 100, not {self.scale}")

    @property
    def on(self) -> bool:
        return self.profile != "none"

    @property
    def robot(self) -> bool:
        return self.profile == "robot"

    @property
    def startup_seconds(self) -> float:
        return 12.0 if self.on else 0.0

    @property
    def detection_seconds(self) -> float:
        """The simulated time that one picture costs. The detector's caller lets it pass."""
        return self.frame_cost * (4.0 if self.robot else 1.0)

    @property
    def model_seconds(self) -> float:
        """The simulated time that one model call costs."""
        return 3.0 if self.robot else 1.0

    @property
    def range_noise(self) -> float:
        return 0.01 if self.on else 0.0

    @property
    def black_loss(self) -> float:
        """The share of lidar returns that black objects swallow."""
        return 0.8 if self.robot else 0.0

    @property
    def pixel_noise(self) -> float:
        """One standard deviation, in levels of 255."""
        return 5.0 if self.robot else 0.0

    @property
    def stamp_error(self) -> float:
        """Seconds by which a picture's stamp is later than its exposure."""
        return 0.2 * self._spread(start=0.85, step=0.618034) if self.robot else 0.0

    @property
    def camera_yaw(self) -> float:
        """Radians by which the camera is turned on its mount."""
        return math.radians(2.5 * self._spread(start=0.2, step=0.414214)) if self.robot else 0.0

    @property
    def odometry_scale(self) -> float:
        """Metres of error for each metre driven."""
        return self.dice("odometry").choice((-0.005, 0.005)) if self.robot else 0.0

    @property
    def odometry_turn(self) -> float:
        """Radians of error for each metre driven."""
        return math.radians(self.dice("gyro").choice((-0.05, 0.05))) if self.robot else 0.0

    @property
    def wrong_label_range(self) -> float:
        """Metres within which a confusable object is named rightly."""
        return 0.0 if self.robot else 2.5

    @property
    def kindred_rate(self) -> float:
        """The share of objects that always carry a kindred label, where one is asked for."""
        return self.rate(1 / 3) if self.robot else 0.0

    @property
    def impostor_share(self) -> float:
        """The share of false detections that lie on real objects which were not asked for."""
        return 0.5 if self.robot else 0.0

    def _spread(self, *, start: float, step: float) -> float:
        """From -1 to 1. A few seeds in a row cover that range, which random draws may not."""
        return 2 * ((start + self.seed % 10**6 * step) % 1) - 1

    def dice(self, *key: object) -> random.Random:
        """Draws that depend on the seed and the key alone, never on what was drawn before."""
        return random.Random("/".join(map(str, (self.seed, *key))))

    def rate(self, base: float) -> float:
        return base * self.scale if self.on else 0.0

    def miss_rate(self, area: float) -> float:
        growth = math.log(area / SMALLEST_AREA) / math.log(2500 / SMALLEST_AREA)
        return self.rate(0.5 - 0.4 * min(1.0, growth))

    def image_delay(self, frame: int) -> float:
        return self.dice("delay", frame).uniform(0.4, 1.2) if self.on else 0.0

    def brightness(self, owner: int) -> float:
        return self.dice("brightness", owner).uniform(0.6, 1.2) if self.on else 1.0


def cell_of(x: float, y: float) -> tuple[int, int]:
    return math.floor(x / CELL), math.floor(y / CELL)
