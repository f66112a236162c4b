"""What the map learns about its detector while it runs, so that no detector needs constants."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from xiao_hei_vln.perception.mapping.geometry.regions import Region
from xiao_hei_vln.perception.mapping.geometry.size_prior import measures, size_log_odds
from xiao_hei_vln.perception.mapping.tracking.track import Track

_KEPT_SCORES = 400


class Record(NamedTuple):
    """How a detector has done so far.

    Attributes:
        inexperience: One over the number of places. The rest are logarithms of rates.
        clutter: Detections that other places refuted, for each place.
        refuted: The same, for each detection that another place could test.
        misses: Plain views that missed a known object, for each that found it.
        dissent: The share of an object's votes that went to other labels than its usual one.
        odd_sizes: The share of objects that are of an unusual size for their label.
        score_noise: How much one object's scores vary, against the variation between objects.
    """

    bias: float
    inexperience: float
    clutter: float
    refuted: float
    misses: float
    dissent: float
    odd_sizes: float
    score_noise: float


@dataclass
class SensorModel:
    """Running counts. The rim counts start as if a little had been seen of an average detector.

    Attributes:
        inner_rim, outer_rim: Background returns just inside detections' outlines, and just outside.
        repeated, refuted: Detections that another place found again, or should have and did not.
    """

    scores: list[float] = field(default_factory=list)
    inner_rim: int = 11
    outer_rim: int = 30
    repeated: int = 0
    refuted: int = 0

    @property
    def spill(self) -> float:
        """By how many pixels its outlines overshoot. Even exact ones let a little background in."""
        return min(max(7 * (self.inner_rim / self.outer_rim - 0.15), 0.0), 2.5)

    def record(self, tracks: Sequence[Track], places: int, floor_z: float) -> Record:
        """The detector's record, after it has looked from so many places and made these tracks."""
        for item in tracks:
            if not item.tested and (outcome := redetected(item)) is not None:
                item.tested = True
                self.repeated += outcome
                self.refuted += not outcome
        settled = [item for item in tracks if len(item.measurements) > 1]
        hits = sum(len(item.evidence.hits) - 1 for item in settled)
        misses = sum(item.evidence.missed for item in settled)
        votes = sum(len(item.measurements) for item in settled)
        dissent = sum(len(o.measurements) * (1 - o.vote_shares[o.usual_label]) for o in settled)
        odd = sum(_has_odd_size(item, floor_z) for item in settled)
        within = sum(np.var(item.scores) * len(item.scores) for item in settled)
        between = sum((np.mean(item.scores) - 0.5) ** 2 * len(item.scores) for item in settled)
        return Record(
            bias=1.0,
            inexperience=1 / max(places, 1),
            clutter=_log_rate(self.refuted, places, least=0.05),
            refuted=_log_rate(self.refuted, self.refuted + self.repeated),
            misses=_log_rate(misses, hits),
            dissent=_log_rate(dissent, votes, least=0.005),
            odd_sizes=_log_rate(odd, len(settled) + 4, least=0.05),
            score_noise=math.log((within + 0.02) / (between + 0.04)),
        )

    def rate(self, regions: Sequence[Region]) -> None:
        """Turn the regions' scores into strengths.

        A box that is known to show a part of a thing is scored low for that, and not for its name.
        """
        strengths = iter(self.strengths([s for region in regions for s in region.scores.values()]))
        for region in regions:
            least = 0.5 * region.partial
            region.scores = {label: max(next(strengths), least) for label in region.scores}

    def strengths(self, scores: Sequence[float]) -> list[float]:
        """Scores on whatever scale, as ranks from 0 to 1 among the recent ones."""
        self.scores = [*self.scores, *scores][-_KEPT_SCORES:]
        ranked = np.sort(self.scores)
        ranks = (ranked.searchsorted(scores, "left") + ranked.searchsorted(scores, "right")) / 2
        return ((ranks + 3) / (len(ranked) + 6)).tolist()  # a few scores say little about the scale


def redetected(item: Track) -> bool | None:
    """Whether another place found it too. None until one has had the chance."""
    if len(item.evidence.hits) > 1:
        return True
    return False if item.evidence.missed > 1.0 and not item.unfitted else None


def _log_rate(faults: float, trials: float, least: float = 0.03) -> float:
    """The logarithm of a smoothed fault rate, which is `least` until there is a fault."""
    return math.log(faults / (trials + 2) + least)


def _has_odd_size(item: Track, floor_z: float) -> bool:
    measured = measures(item.fit.box, floor_z)
    return bool(size_log_odds(measured, item.fit.quality, [item.usual_label])[0] < -1)
