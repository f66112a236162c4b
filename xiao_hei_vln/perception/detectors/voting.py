"""From the scored boxes of many views to the objects of one panorama."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from xiao_hei_vln.detection import Detection
from xiao_hei_vln.perception.views import ViewBox, Xyxy, fuse, group, overlaps

RIVAL = 0.7  # A label is reported beside an object's best one from this share of its score.
DISTRACTED = 3.0  # An object is dropped if a distractor fits it this many times better.
# What is left of the score of a box that...
CUT = 0.7  # no view saw whole;
PART = 0.5  # lies inside a surer one of its label;
SWOLLEN = 0.7  # encloses a surer one of its label.


@dataclass(frozen=True)
class Vote(ViewBox):
    """A view's box with its score for every label: the asked-for ones, then the distractors."""

    scores: tuple[float, ...] = ()


@dataclass(frozen=True, eq=False)
class Candidate:
    box: Xyxy
    scores: np.ndarray
    cut: bool  # No view saw all of it.
    views: int


def gather(votes: Sequence[Vote], iou_threshold: float) -> list[Candidate]:
    """One candidate for each place, with the best score that any view gave to each label."""
    return [
        Candidate(
            fuse(members),
            np.max([vote.scores for vote in members], axis=0),
            all(any(vote.cut) for vote in members),
            len({vote.view for vote in members}),
        )
        for members in group(votes, iou_threshold)
    ]


def elect(candidates: Sequence[Candidate], labels: Sequence[str], usual: float) -> list[Detection]:
    """Name the candidates, best first. `usual` is the model's score for a plain sighting.

    A box whose name is in doubt is reported under each likely label, for other views to settle.
    """
    if not candidates:
        return []
    everything = np.array([item.scores for item in candidates])
    scores = everything[:, : len(labels)]
    best = scores.max(1, keepdims=True)
    named = (scores >= RIVAL * best) & (everything.max(1, keepdims=True) <= DISTRACTED * best)
    # A real object fits one or two names. Clutter and stray corners fit many a little.
    top = np.sort(everything, axis=1)[:, -4:]
    clarity = np.sqrt(2 * top[:, -1] / np.maximum(top.sum(1), 1e-9))
    whole = np.where([item.cut for item in candidates], CUT, 1.0)
    scores = np.where(named, scores, 0.0) * (clarity * whole)[:, None]

    boxes = [item.box for item in candidates]
    inside = overlaps(boxes, boxes)[1] > 0.8
    for column in scores.T:
        rows = np.flatnonzero(column)
        nested, weaker = inside[np.ix_(rows, rows)], column[rows, None] < column[rows]
        column[rows[(nested & weaker).any(1)]] *= PART
        column[rows[(nested.T & weaker).any(1)]] *= SWOLLEN

    # Models score common nouns several times higher than rare ones, right or wrong. So each
    # label's scores move half way to those of a label whose best box is a usual one.
    moved = np.minimum(scores * np.sqrt(usual / np.maximum(scores.max(0), usual / 6)), 1)
    # Every label has a best box, even in a room without one, so a rise needs a second view.
    vouched = np.array([[item.views > 1] for item in candidates])
    scores = np.where(vouched, moved, np.minimum(moved, scores))
    found = [
        Detection(labels[label], float(scores[row, label]), boxes[row])
        for row, label in np.argwhere(scores > 0)
    ]
    return sorted(found, key=lambda item: -item.score)
