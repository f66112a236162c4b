"""What the map learns about its detector while it runs, so that no detector needs constants."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from xiao_hei_vln.perception.mapping.regions import Region

_KEPT_SCORES = 400


@dataclass
class Calibration:
    """Running counts, which start as if a little had been seen of an average detector.

    Attributes:
        inner_rim, outer_rim: Background returns just inside detections' outlines, and just outside.
        repeated, refuted: Detections that another place found again, or should have and did not.
    """

    scores: list[float] = field(default_factory=list)
    inner_rim: int = 11
    outer_rim: int = 30
    repeated: int = 4
    refuted: int = 1

    @property
    def spill(self) -> float:
        """By how many pixels its outlines overshoot. Even exact ones let a little background in."""
        return min(max(7 * (self.inner_rim / self.outer_rim - 0.15), 0.0), 2.5)

    @property
    def trust(self) -> float:
        """Log odds that a detection of its is real, over those of an average detector."""
        return min(max(math.log(self.repeated / (3 * self.refuted)), -0.5), 2.0)

    def rate(self, regions: Sequence[Region]) -> None:
        """Turn the regions' scores into strengths."""
        strengths = iter(self.strengths([s for region in regions for s in region.scores.values()]))
        for region in regions:
            region.scores = {label: next(strengths) for label in region.scores}

    def strengths(self, scores: Sequence[float]) -> list[float]:
        """Scores on whatever scale, as ranks from 0 to 1 among the recent ones."""
        self.scores = [*self.scores, *scores][-_KEPT_SCORES:]
        ranked = np.sort(self.scores)
        ranks = (ranked.searchsorted(scores, "left") + ranked.searchsorted(scores, "right")) / 2
        return ((ranks + 3) / (len(ranked) + 6)).tolist()  # a few scores say little about the scale
