"""Whether an object that was seen for an earlier question is still there.

Within one question the world is taken to stand still. Between two, anything may have been moved.
So a sighting from before gives only a prior, and the fresh looks decide.
"""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import NamedTuple

from xiao_hei_vln.language.lexicon import has_trait

_DAY = 86_400.0


class Mobility(NamedTuple):
    """The chance of a move since the last sighting: at least `at_once`, and more with its age."""

    at_once: float
    half_life: float


BUILT_IN = Mobility(0.002, 10_000 * _DAY)
HEAVY = Mobility(0.03, 365 * _DAY)
MOVABLE = Mobility(0.22, _DAY)

GONE = 0.08  # under this chance, the object is dropped
_LEAST_PRIOR = 0.55  # however old a sighting is, its place is still the best bet
_FOUND = 0.8  # the chance that a plain view detects a thing that was detected before
_FOUND_AGAIN = math.log(20)  # a detection there, against a false one or another object's


@dataclass
class Persistence:
    """Times are seconds on the map's clock.

    Attributes:
        seen_at: Its latest detection.
        is_old: That was before the present question, so `evidence` counts.
        evidence: The log likelihood ratio of the looks since then, for its still being there.
    """

    seen_at: float = 0.0
    is_old: bool = False
    evidence: float = 0.0

    def found(self, now: float) -> None:
        self.seen_at = now
        self.evidence = self.evidence + _FOUND_AGAIN if self.is_old else 0.0

    def missed(self, exposure: float) -> None:
        if self.is_old:
            self.evidence += math.log1p(-_FOUND * exposure)

    def age(self) -> None:
        """Mark the object as seen for an earlier question. Only evidence against it is kept."""
        self.is_old, self.evidence = True, min(self.evidence, 0.0)

    @property
    def is_unchecked(self) -> bool:
        return self.is_old and self.evidence <= 0

    def chance(self, label: str, now: float) -> float:
        """The probability that the object is still where it was seen."""
        if not self.is_old:
            return 1.0
        at_once, half_life = mobility_of(label)
        prior = max((1 - at_once) * 0.5 ** (max(now - self.seen_at, 0) / half_life), _LEAST_PRIOR)
        odds = prior / (1 - prior) * math.exp(min(self.evidence, 20))
        return odds / (1 + odds)


def mobility_of(label: str) -> Mobility:
    if has_trait(label, "built_in"):
        return BUILT_IN
    return HEAVY if has_trait(label, "heavy") else MOVABLE
