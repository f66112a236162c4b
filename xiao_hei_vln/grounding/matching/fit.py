"""How each object fits one reading of a phrase, with the evidence for it."""

from __future__ import annotations

from dataclasses import dataclass, field

import numpy as np

from xiao_hei_vln.language.task import Clause, Phrase

HOLDS = 0.5
_AS_GOOD = 0.8  # of the best fit
_CLOSER_NAME = 4  # a power, by which an exact name beats a near one


@dataclass
class Link:
    """One clause, with an entry for each row of the phrase that it belongs to.

    Attributes:
        anchors: The fit of each anchor phrase. Empty where geometry alone judged the clause.
        partners: For each anchor phrase, the object that serves each row best, or -1.
        distance: For "closest" and "farthest", what the rows were ranked by.
        key: For any ranking, what is lowest for the winner, with how far off it may be.
    """

    clause: Clause
    score: np.ndarray
    anchors: list[Fit] = field(default_factory=list)
    partners: list[np.ndarray] = field(default_factory=list)
    distance: np.ndarray | None = None
    key: tuple[np.ndarray, np.ndarray] | None = None


@dataclass
class Fit:
    """One reading of a phrase, scored.

    Attributes:
        rows: The objects that might carry the noun, in ascending order.
        label_fit: How well the name of each suits the noun.
        peers: Those that carry the noun and are in the world, which colours and sizes compare.
        clause_fit: How well each meets the adjectives and clauses, if the anchors are right.
        reliability: From 0 to 1, for all rows alike: that the anchors and any ranking are right.
        idle: Rankings that had only one object to rank, which suggests a wrong attachment.
        stood_in: No object carries the noun, so those with a near name stand in.
        unused: Words that could not be judged, such as a colour in a scene that has none.
    """

    phrase: Phrase
    rows: np.ndarray
    label_fit: np.ndarray
    peers: np.ndarray
    clause_fit: np.ndarray
    reliability: float = 1.0
    idle: int = 0
    stood_in: bool = False
    missing: tuple[str, ...] = ()
    unused: tuple[str, ...] = ()
    links: list[Link] = field(default_factory=list)

    @property
    def value(self) -> np.ndarray:
        return self.label_fit * self.clause_fit

    @property
    def best(self) -> float:
        return float(self.value.max(initial=0.0))

    def contenders(self) -> np.ndarray:
        """The rows that fit about as well as the best, which is first."""
        order = np.argsort(-self.value, kind="stable")
        return self.rows[order[self.value[order] >= 0.55 * self.best]]

    def rival_landmarks(self) -> int:
        """How many more objects than one suit "the lamp" in each "closest to the lamp"."""
        count = 0
        for link in self.links:
            for anchor in link.anchors:
                count += anchor.rival_landmarks()
                is_single = anchor.phrase.definite and not anchor.phrase.plural
                is_ranked = link.key is not None or link.distance is not None
                if is_single and is_ranked and anchor.best > HOLDS:
                    count += int((anchor.value >= _AS_GOOD * anchor.best).sum()) - 1
        return count

    def accepted(self) -> np.ndarray:
        """Which rows a count includes."""
        return (self.label_fit >= HOLDS) & (self.clause_fit >= HOLDS)

    def as_anchor(self, *, alone: bool = False) -> np.ndarray:
        """The weight of each row as an anchor, scaled so that the best has 1.

        A question that names an anchor implies that there is one, however poorly it fits.

        `alone`: the rest of the phrase cannot tell which is meant, so its name has to.
        """
        clause_fit = self.clause_fit + 1e-6  # so that one is best even if none meets the clauses
        top = int((self.label_fit * clause_fit).argmax())
        clause_fit = np.minimum(clause_fit / clause_fit[top], 1.0)
        if self.clause_fit[top] < HOLDS:
            clause_fit = clause_fit**3
        label_fit = np.minimum(self.label_fit / max(min(self.label_fit[top], 0.9), 1e-9), 1.0)
        # "The table" means the one that fits best, where "a table" means any that fits.
        if not self.phrase.definite or self.phrase.plural:
            return label_fit * clause_fit
        return label_fit ** (_CLOSER_NAME if alone else 1) * clause_fit**2
