"""The distribution of answers over a doubtful map. All doubt about objects is handled here.

The solver answers in each drawn world. A world counts by its prior, and by how likely anyone in it
would have asked this question: "the bed" needs a bed, and "the closest" needs two.
"""

from __future__ import annotations

import math
from collections import Counter, defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from scipy.special import expit

from xiao_hei_vln.grounding.matching.fit import HOLDS, Fit
from xiao_hei_vln.grounding.matching.matcher import Matcher
from xiao_hei_vln.grounding.passages import select_passage
from xiao_hei_vln.grounding.selection import Outcome, select
from xiao_hei_vln.grounding.solution import Candidate, Grounding
from xiao_hei_vln.grounding.worlds import World, Worlds
from xiao_hei_vln.language.task import Phrase
from xiao_hei_vln.scene_graph import CONFIRMED

MAX_RUNNERS_UP = 24
Ids = tuple[int, ...]


@dataclass(frozen=True)
class SpeakerModel:
    """How likely a question is in a world, against one that it suits perfectly.

    Attributes:
        fit_power, reliability_power: The powers of the best option's fit and of `Fit.reliability`.
        lone_ranking: For each ranking that has only one object to rank.
        rival_landmark: For each further object that a ranking could be measured from.
        none_counted: For a count of 0, since questions seldom ask about what is absent.
        unmapped: For any world, since the thing that is meant may never have been detected.
        missing: The prior from which a noun counts as not found.
        relation_noise: The width in fit of the step at which a relation holds, for an exact box
            and for each unit of box uncertainty.
    """

    fit_power: float = 2.0
    reliability_power: float = 2.0
    lone_ranking: float = 0.15
    rival_landmark: float = 0.25
    none_counted: float = 0.1
    unmapped: float = 0.04
    missing: float = 0.75
    relation_noise: tuple[float, float] = (0.02, 0.15)


SPEAKER = SpeakerModel()


class _Solved(NamedTuple):
    """One world's outcome. `weight` is its mass times the likelihood of the question in it."""

    world: World
    outcome: Outcome
    weight: float


class _Tally:
    """For each option, its weighted sums over the worlds, and the world that suits it best."""

    def __init__(self, worlds: Worlds) -> None:
        self._ids, self._prior = worlds.ids, worlds.chance
        self.chance: dict[Ids, float] = defaultdict(float)
        self.score: dict[Ids, float] = defaultdict(float)
        self.witness: dict[Ids, tuple[float, Outcome, int]] = {}

    def add(self, outcome: Outcome, weight: float, chances: np.ndarray, scores: np.ndarray) -> None:
        order = np.lexsort((-scores, -chances))[: int((chances > HOLDS).sum()) + MAX_RUNNERS_UP + 1]
        columns = self._ids[outcome.options[order]], order, chances[order], scores[order]
        for ids, option, chance, score in zip(*(c.tolist() for c in columns), strict=True):
            key = tuple(sorted(ids))
            self.chance[key] += weight * chance
            self.score[key] += weight * score
            if (merit := weight * (chance + 1e-6 * score)) > self.witness.get(key, (-1.0,))[0]:
                self.witness[key] = merit, outcome, option

    def candidates(self, total: float, count: int) -> list[Candidate]:
        """The `count` likeliest and some runners-up, with their sums divided by `total`."""
        order = sorted(self.chance, key=lambda key: (-self.chance[key], -self.score[key]))
        found = []
        for key in order[: count + MAX_RUNNERS_UP]:
            _, outcome, option = self.witness[key]
            rows, why = outcome.explain(option)
            for row in outcome.options[option].tolist():
                if (prior := self._prior[row]) < CONFIRMED:
                    why = f"may be a {outcome.scene.objects[row].label} ({prior:.2f}); {why}"
            anchors = tuple(i for i in self._ids[rows].tolist() if i >= 0)
            ids = tuple(self._ids[outcome.options[option]].tolist())
            found.append(
                Candidate(ids, self.score[key] / total, anchors, why, self.chance[key] / total)
            )
        return found


class Grounder:
    """Grounds the parts of one task. `worlds` and the matcher's scene have the same rows."""

    def __init__(self, matcher: Matcher, worlds: Worlds) -> None:
        self.matcher, self._worlds = matcher, worlds

    def one(self, phrase: Phrase, *, target: bool = False) -> Grounding:
        """The object that the words single out."""
        return self._choose([phrase], lambda: select(self.matcher, phrase, "one", target=target))

    def passage(self, phrases: list[Phrase]) -> Grounding:
        """The two objects that a route passes between."""
        return self._choose(phrases, lambda: select_passage(self.matcher, phrases))

    def every(self, phrase: Phrase) -> Grounding:
        """Each object that fits, and the distribution of their number.

        Only the anchors are drawn. Given those, each candidate counts or not by itself, so the
        number's distribution is exact, and a likelier candidate never lowers it.
        """
        matcher, prior, ids = self.matcher, self._worlds.chance, self._worlds.ids
        own, *anchors = matcher.rows_of(phrase)
        drawn = np.unique(np.concatenate([own[:0], *anchors]))
        free = np.setdiff1d(own, drawn)
        # The chance of each free row, given that its object is not drawn as an anchor.
        if_free = prior[free] / np.maximum(1 - self._worlds.total(drawn)[free], 1e-9)
        tally, solved, counts = _Tally(self._worlds), [], np.zeros(len(own) + 1)
        for world in self._worlds.draw(anchors):
            chance = world.present * 1.0
            taken = np.isin(ids[free], ids[drawn[world.present[drawn]]])
            chance[free] = np.minimum(if_free, 1.0) * ~taken
            matcher.enter(world.present, chance > 0)
            outcome = select(matcher, phrase, "all")
            exists = chance[outcome.fit.rows]
            counted = exists * self._holds(outcome.fit)
            # An object with two names that fit is still one object.
            objects = np.unique(ids[outcome.fit.rows], return_inverse=True)[1]
            numbers = _poisson_binomial(np.bincount(objects, counted))
            some = 1 - numbers[0]
            numbers[0] *= SPEAKER.none_counted
            weight = world.mass * _speaker_likelihood(outcome)
            counts[: len(numbers)] += weight * numbers
            solved.append(_Solved(world, outcome, weight * numbers.sum()))
            implied = exists if some == 0 else exists / numbers.sum()
            scores = np.minimum(implied, 1) * outcome.values * outcome.fit.reliability**0.5
            tally.add(outcome, solved[-1].weight, counted / numbers.sum(), scores)
        total = counts.sum() + _unmapped(solved)
        counts = _as_asked(counts)
        count = min(phrase.number or int(counts.argmax()), len(tally.chance))
        candidates = tally.candidates(total, count)
        unseen = () if prior[own].sum() > 1 - SPEAKER.missing else (phrase.noun,)
        chances = np.trim_zeros(counts * _mean_reliability(solved) / total, "b").tolist()
        confidence = chances[count] if count < len(chances) else 0.0
        found = self._grounding(solved, candidates, count, confidence, unseen)
        return replace(found, counts=tuple(chances))

    def _choose(self, phrases: Sequence[Phrase], solve: Callable[[], Outcome]) -> Grounding:
        tally, solved = _Tally(self._worlds), []
        nouns = [rows for phrase in phrases for rows in self.matcher.rows_of(phrase)]
        for world in self._worlds.draw(nouns):
            self.matcher.enter(world.present)
            outcome = solve()
            values, shares = outcome.values, outcome.shares
            best, reliability = float(values.max(initial=0.0)), _reliability(outcome)
            suits = best**SPEAKER.fit_power * float(shares.max(initial=0.0))
            solved.append(
                _Solved(world, outcome, world.mass * suits * _speaker_likelihood(outcome))
            )
            sure = reliability * float(np.interp(best, [0, 0.4, 0.8], [0, 0.3, 1]))
            tally.add(outcome, solved[-1].weight, shares * sure, values * reliability**0.5)
        total = sum(each.weight for each in solved) + _unmapped(solved)
        candidates = tally.candidates(max(total, 1e-12), 1)
        confidence = candidates[0].probability if candidates else 0.0
        return self._grounding(solved, candidates, 1, confidence)

    def _holds(self, fit: Fit) -> np.ndarray:
        """The chance that each row meets the clauses, given its box's uncertainty."""
        exact, loose = SPEAKER.relation_noise
        width = exact + loose * self.matcher.scene.box_uncertainty[fit.rows]
        return (fit.label_fit >= HOLDS) * expit((fit.clause_fit - HOLDS) / width).round(3)

    def _grounding(
        self,
        solved: Sequence[_Solved],
        candidates: list[Candidate],
        count: int,
        confidence: float,
        unseen: tuple[str, ...] = (),
    ) -> Grounding:
        self.matcher.enter(self._worlds.likeliest)
        absent: Counter[str] = Counter(dict.fromkeys(unseen, 1))
        for each in solved:
            absent.update(dict.fromkeys(each.outcome.missing, each.world.mass))
        missing = tuple(noun for noun, mass in absent.items() if mass > SPEAKER.missing)
        typical = max(solved, key=lambda each: (each.weight, each.world.mass)).outcome
        focus, open_ended = typical.focus()
        own = {fit.phrase.noun for fit in typical.fits}
        unused = [word for fit in typical.fits for word in fit.unused]
        return Grounding(
            candidates=tuple(candidates),
            chosen=tuple(candidates[:count]),
            confidence=confidence,
            plausibility=min(sum(each.weight for each in solved), 1.0),
            missing=missing,
            focus=tuple(focus),
            open_ended=open_ended,
            uncertain_objects=self._uncertain_objects(candidates),
            unused=tuple(dict.fromkeys([*unused, *(n for n in missing if n not in own)])),
        )

    def _uncertain_objects(self, candidates: Sequence[Candidate]) -> tuple[tuple[int, float], ...]:
        """Object ids, each with how much of the answer depends on it, the most first."""
        stakes: dict[int, float] = defaultdict(float)
        likeliest: dict[int, float] = defaultdict(float)
        for object_id, chance in zip(self._worlds.ids.tolist(), self._worlds.chance, strict=True):
            likeliest[object_id] = max(likeliest[object_id], float(chance))
        for each in candidates:
            chance = min(each.probability, 1.0)
            for object_id in (*each.object_ids, *each.anchor_ids):
                rivalry = 2 * (1 - chance) * (object_id in each.object_ids and len(candidates) > 1)
                stakes[object_id] += chance * max(1 - likeliest[object_id], rivalry)
        ranked = sorted(stakes.items(), key=lambda pair: -pair[1])
        return tuple((i, min(stake, 1.0)) for i, stake in ranked if i >= 0 and stake > 0.01)


def _reliability(outcome: Outcome) -> float:
    return math.prod(fit.reliability for fit in outcome.fits)


def _mean_reliability(solved: Sequence[_Solved]) -> float:
    weights = [each.weight + 1e-12 for each in solved]
    return float(np.average([_reliability(each.outcome) for each in solved], weights=weights))


def _speaker_likelihood(outcome: Outcome) -> float:
    """A factor for how likely this wording is, given the outcome's anchors and rankings."""
    idle = sum(fit.idle for fit in outcome.fits)
    rivals = sum(fit.rival_landmarks() for fit in outcome.fits)
    oddness = SPEAKER.lone_ranking**idle * SPEAKER.rival_landmark**rivals
    return _reliability(outcome) ** SPEAKER.reliability_power * oddness


def _unmapped(solved: Sequence[_Solved]) -> float:
    """The weight of the case that what is meant is not in the map. 0 if all is certain."""
    scene = solved[0].outcome.scene
    if len(solved) == 1 and not scene.box_uncertainty.any():
        return 0.0
    return SPEAKER.unmapped * max(1 - sum(each.weight for each in solved), 0.0)


def _as_asked(counts: np.ndarray) -> np.ndarray:
    """The weights of the numbers, given that someone asked. Their sum stays.

    Any of the things may have prompted the question, so n of them make it n times as likely.
    """
    prompted = counts * np.maximum(np.arange(len(counts)), 1)
    return prompted * (counts.sum() / max(prompted.sum(), 1e-300))


def _poisson_binomial(chances: np.ndarray) -> np.ndarray:
    """The probability of each number of successes, from 0 up."""
    numbers = np.append(np.zeros(np.count_nonzero(chances >= 1)), 1.0)
    for chance in chances[(chances > 0) & (chances < 1)].tolist():
        numbers = np.convolve(numbers, (1 - chance, chance))
    return numbers
