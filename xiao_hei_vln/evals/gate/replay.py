"""Replays tours through mapping and solving, and scores the answers."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from xiao_hei_vln.evals.gate.tours import Tour
from xiao_hei_vln.evals.perception.benchmark import answer_case, build_map


class Result(NamedTuple):
    """One question of one tour through one detector. `right` is the count, or the right object."""

    tour: str
    detector: str
    case: str
    kind: str
    points: float
    max_points: int
    confidence: float
    right: bool


def replay(tour: Tour, detector: str) -> Iterator[Result]:
    """Each question is answered from a map of its own nouns, as on the robot."""
    for case, labels, seen in tour.replay(detector):
        row = answer_case(case, tour.posed.scene, build_map(tour.posed, seen, labels).objects())
        points, most = row["points"], row["max_points"]
        yield Result(
            tour.folder.name,
            detector,
            case.id,
            case.type,
            points,
            most,
            row["confidence"],
            points > 0,
        )


def share_of_points(results: Sequence[Result]) -> float:
    return sum(each.points for each in results) / max(sum(each.max_points for each in results), 1)


def calibration(confidences: Sequence[float], right: Sequence[bool]) -> list[tuple[float, float]]:
    """For each third of the answers, by confidence: the mean confidence and the share right."""
    table = np.array(sorted(zip(confidences, right, strict=True), key=lambda row: row[0]), float)
    thirds = (third.mean(axis=0) for third in np.array_split(table, 3) if len(third))
    return [(float(said), float(found)) for said, found in thirds]
