"""Solves one phrase in one world of plain boxes: the scene chooses among its readings."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Literal, Protocol

import numpy as np

from xiao_hei_vln.grounding.explanation import explain
from xiao_hei_vln.grounding.focus import where_to_look
from xiao_hei_vln.grounding.matching.fit import Fit
from xiao_hei_vln.grounding.matching.matcher import Matcher
from xiao_hei_vln.grounding.solution import Area
from xiao_hei_vln.grounding.spatial.layout import Layout
from xiao_hei_vln.language.task import Phrase

# "one" wants the object that the words single out; "all" wants each that fits.
Wanted = Literal["one", "all"]
SHARPNESS = 8  # the power of an option's fit, against the best, that gives its share


class Outcome(Protocol):
    """What the solver makes of a step or a target in one world."""

    @property
    def scene(self) -> Layout:
        """The boxes that its rows refer to."""

    @property
    def fits(self) -> list[Fit]:
        """The winning reading of each of its phrases."""

    @property
    def options(self) -> np.ndarray:
        """The rows of what could be meant: N x 1 objects, or N x 2 sides of a passage."""

    @property
    def values(self) -> np.ndarray:
        """How well each option fits, from 0 to 1."""

    @property
    def shares(self) -> np.ndarray:
        """The chance that each option is a right one, given that one is."""

    @property
    def missing(self) -> tuple[str, ...]:
        """The nouns that nothing in this world carries."""

    def explain(self, option: int) -> tuple[list[int], str]:
        """The rows of an option's anchors, and its evidence in a few words."""

    def focus(self) -> tuple[list[Area], bool]:
        """Where one more object could change the outcome, and whether one anywhere could."""


@dataclass(frozen=True)
class Selection:
    """The `Outcome` of one phrase."""

    scene: Layout
    fit: Fit
    wanted: Wanted

    @property
    def fits(self) -> list[Fit]:
        return [self.fit]

    @property
    def options(self) -> np.ndarray:
        return self.fit.rows[:, None]

    @property
    def values(self) -> np.ndarray:
        return self.fit.value

    @property
    def shares(self) -> np.ndarray:
        return (self.values / max(self.fit.best, 1e-9)) ** SHARPNESS * _share(self.fit)

    @property
    def missing(self) -> tuple[str, ...]:
        return self.fit.missing

    def explain(self, option: int) -> tuple[list[int], str]:
        anchors, notes = explain(self.scene, self.fit, option)
        label = self.scene.objects[self.fit.rows[option]].label
        return anchors, "; ".join(notes) or f"labelled {label}"

    def focus(self) -> tuple[list[Area], bool]:
        return where_to_look(self.scene, self.fit, every=self.wanted == "all")


def select(matcher: Matcher, phrase: Phrase, wanted: Wanted, *, target: bool = False) -> Selection:
    """The likeliest reading. The others break its ties, and lower its reliability."""
    options = matcher.readings(phrase, counting=wanted == "all")
    matcher.view = phrase.view
    fits = [matcher.fit(reading, target=target) for _, reading in options]
    if len(fits) == 1 or not len(fits[0].rows):
        return Selection(matcher.scene, fits[0], wanted)
    weights = np.array(
        [prior * _plausibility(fit, wanted) for (prior, _), fit in zip(options, fits, strict=True)]
    )
    weights /= weights.sum()
    fit = fits[int(weights.argmax())]
    if wanted == "all":
        agree = [np.array_equal(other.accepted(), fit.accepted()) for other in fits]
    else:
        votes = weights @ np.array(
            [other.clause_fit / max(other.clause_fit.max(), 1e-9) for other in fits]
        )
        fit = replace(fit, clause_fit=fit.clause_fit * (0.6 + 0.4 * votes / max(votes.max(), 1e-9)))
        top = fit.value.argmax()
        agree = [other.value[top] >= 0.9 * other.best for other in fits]
    reliability = fit.reliability * float((weights**2)[agree].sum() / (weights**2).sum())
    return Selection(matcher.scene, replace(fit, reliability=reliability), wanted)


def _plausibility(fit: Fit, wanted: Wanted) -> float:
    """The likelihood of a reading: higher if its words hold, are needed and single one out."""
    truth = max(fit.best, 0.4 if wanted == "all" else 1e-6)
    unique = 1.0 if wanted == "all" else _share(fit) ** 0.6
    return truth * fit.reliability**0.5 * 0.7**fit.idle * unique + 1e-12


def _share(fit: Fit) -> float:
    """The best object's share of the belief. 1 for "a chair" or "the chairs", where any will do."""
    if fit.best <= 0 or fit.phrase.plural or not fit.phrase.definite:
        return 1.0
    return float(1 / ((fit.value / fit.best) ** SHARPNESS).sum())
