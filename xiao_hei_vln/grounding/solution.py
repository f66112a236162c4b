"""What the solver concludes about a task from the objects known so far."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field, replace

from shapely import Polygon

from xiao_hei_vln.scene_graph import SceneObject

NO_FIT = 0.1  # under this score, a candidate is only the least bad guess
SURE = 0.8  # under this confidence, an answer is given with its doubt


@dataclass(frozen=True)
class Candidate:
    """One way to read a phrase in the scene.

    Attributes:
        object_ids: The object, or the two sides of a passage.
        score: From 0 to 1: how surely it exists and meets every clause.
        anchor_ids: The other objects that this reading relies on.
        why: A few words of evidence, such as "on table 4; 0.8 m from lamp 9".
        probability: That it is a right answer, or for a count that it is one of those counted.
    """

    object_ids: tuple[int, ...]
    score: float
    anchor_ids: tuple[int, ...] = ()
    why: str = ""
    probability: float = 0.0


@dataclass(frozen=True)
class Area:
    """A circle. If it is round an object, what is sought is likely on that side of the walls.

    With an `outline`, which is a room's, only the part of the circle inside that counts. If the
    object `hides`, what is sought is on or by it, and may show only from its other sides.
    """

    x: float
    y: float
    radius: float
    object_id: int | None = None
    outline: Polygon | None = None
    hides: bool = False


@dataclass(frozen=True)
class Grounding:
    """One phrase of the task, solved.

    Attributes:
        candidates: Best first. Poor fits stay at the end, so there is a guess whenever any object
            carries the noun.
        chosen: The candidates that the answer uses: all that are counted, each member of a plural
            keep-out, otherwise the best one.
        confidence: The probability that `chosen` is right, if nothing is left unseen.
        counts: Where all that fit are wanted, the probability of each number of them, from 0 up.
        plausibility: The chance that the known objects hold what the words describe.
        missing: Nouns of the phrase that match no object yet.
        focus: Where an object not yet seen could change `chosen`.
        open_ended: Such an object could be anywhere, as with "farthest" or a bare count.
        uncertain_objects: Ids, each with how much of `confidence` depends on it, the most first.
        unused: Words that were understood but narrowed nothing: an anchor that was not found, or a
            colour or shape that could not be judged.
    """

    candidates: tuple[Candidate, ...] = ()
    chosen: tuple[Candidate, ...] = ()
    confidence: float = 0.0
    counts: tuple[float, ...] = ()
    plausibility: float = 1.0
    missing: tuple[str, ...] = ()
    focus: tuple[Area, ...] = ()
    open_ended: bool = False
    uncertain_objects: tuple[tuple[int, float], ...] = ()
    unused: tuple[str, ...] = ()

    def scaled(self, chance: float) -> Grounding:
        """With every probability multiplied by the chance that the words were read rightly."""
        found = tuple(replace(c, probability=c.probability * chance) for c in self.candidates)
        return replace(
            self,
            candidates=found,
            chosen=found[: len(self.chosen)],
            confidence=self.confidence * chance,
            counts=tuple(each * chance for each in self.counts),
        )


@dataclass(frozen=True)
class Solution:
    """`target` for a count or a reference; else one entry for each step and keep-out, in order.

    Attributes:
        places: The rooms and spots among the candidates, by their negative ids.
    """

    target: Grounding | None = None
    steps: tuple[Grounding, ...] = ()
    avoid: tuple[Grounding, ...] = ()
    places: Mapping[int, SceneObject] = field(default_factory=dict)

    @property
    def unused(self) -> list[str]:
        return list(dict.fromkeys(word for part in self.parts for word in part.unused))

    @property
    def parts(self) -> tuple[Grounding, ...]:
        return (self.target,) if self.target else self.steps + self.avoid
