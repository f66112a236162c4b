"""The worlds that a doubtful map allows. In each, every object has one name or is absent."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from xiao_hei_vln.language.lexicon import noun_match
from xiao_hei_vln.scene_graph import SceneObject

DRAWS = 40
ROUTE_DRAWS = 20  # each step and keep-out is solved in every world, all within one tick
LEAST_CHANCE = 0.01  # of being a thing of some name, for that to be considered at all
# A question implies that what it names is there, which would turn any faint second name into the
# answer. So a name that is not akin to the object's likeliest one needs this share of its belief.
LEAST_STRANGER = 0.15

_SOUGHT = 1.5  # things of each noun in the mean draw, since a question implies that there are some
_MOST_RAISED = 0.7  # no chance is raised past this for drawing


class Hypothesis(NamedTuple):
    """That one mapped object exists and has one name: a plain box, and the chance of it."""

    item: SceneObject
    chance: float


class World(NamedTuple):
    """Which hypotheses hold, and the share of the prior that such worlds have."""

    present: np.ndarray
    mass: float


def hypotheses_of(objects: Sequence[SceneObject]) -> Iterator[Hypothesis]:
    """One hypothesis for each name that each object may have.

    An object whose name is certain gives one, since its other labels are aliases.
    """
    for item in objects:
        if item.label_confidence == 1:
            if item.confidence >= LEAST_CHANCE:
                yield Hypothesis(item, item.confidence)
            continue
        names = {item.label: item.label_confidence, **item.other_labels}
        scale = item.confidence / max(sum(names.values()), 1.0)
        for label, share in names.items():
            akin = noun_match(label, item.label) or noun_match(item.label, label)
            if share * scale >= LEAST_CHANCE and (akin or share >= LEAST_STRANGER):
                named = replace(item, label=label, label_confidence=share, other_labels={})
                yield Hypothesis(named, share * scale)


class Worlds:
    """Draws over hypotheses, by their rows. Those of one object follow each other.

    Attributes:
        chance: The prior probability of each row.
        likeliest: The world of the rows that are more likely than not.
    """

    def __init__(self, hypotheses: Sequence[Hypothesis], draws: int = DRAWS) -> None:
        self._draws = draws
        self.chance = np.array([each.chance for each in hypotheses], float)
        self.ids = np.array([each.item.object_id for each in hypotheses], int)
        self.likeliest = self.chance >= 0.5

    def total(self, rows: np.ndarray) -> np.ndarray:
        """For every row, the summed chance of those of `rows` that are of the same object."""
        owner = np.unique(self.ids, return_inverse=True)[1]
        return np.bincount(owner[rows], self.chance[rows], len(owner))[owner]

    def draw(self, nouns: Sequence[np.ndarray]) -> list[World]:
        """The distinct worlds among the draws. `nouns` holds the rows that each noun may mean.

        Other rows are as in the likeliest world. An object's draws depend on its id alone, so an
        answer does not flicker while its evidence stays.
        """
        proposed = np.zeros(len(self.chance))
        for rows in nouns:
            chance = self.chance[rows]
            raised = np.minimum(chance * _SOUGHT / max(chance.sum(), 1e-9), _MOST_RAISED)
            proposed[rows] = np.maximum.reduce([proposed[rows], chance, raised])
        rows = np.flatnonzero((proposed > 0) & (self.chance < 1))
        if not len(rows):
            return [World(self.likeliest, 1.0)]
        drawn, weights = _sample(self.ids[rows], self.chance[rows], proposed[rows], self._draws)
        masses: dict[bytes, float] = {}
        for bits, weight in zip(drawn, (weights / weights.sum()).tolist(), strict=True):
            masses[bits.tobytes()] = masses.get(bits.tobytes(), 0.0) + weight
        worlds = []
        for key, mass in masses.items():
            present = self.likeliest.copy()
            present[rows] = np.frombuffer(key, bool)
            worlds.append(World(present, mass))
        return worlds


def _sample(
    ids: np.ndarray, chance: np.ndarray, proposed: np.ndarray, draws: int
) -> tuple[np.ndarray, ...]:
    """Draws x rows, drawn with the `proposed` chances, and each draw's importance weight."""
    _, first, owner = np.unique(ids, return_index=True, return_inverse=True)
    exists = np.bincount(owner, chance)
    proposed = (
        proposed * np.minimum(np.maximum(exists, 0.9) / np.bincount(owner, proposed), 1)[owner]
    )
    upper = proposed.cumsum()
    upper -= (upper - proposed)[first][owner]
    numbers = np.column_stack([_stratified(object_id, draws) for object_id in ids.tolist()])
    drawn = (upper - proposed <= numbers) & (numbers < upper)
    absent = np.log((1 - exists + 1e-9) / (1 - np.bincount(owner, proposed) + 1e-9))[owner]
    return drawn, np.exp(drawn @ (np.log(chance / proposed) - absent))


@lru_cache(maxsize=4096)
def _stratified(object_id: int, draws: int) -> np.ndarray:
    return (np.random.default_rng(abs(object_id)).permutation(draws) + 0.5) / draws
