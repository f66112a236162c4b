"""The organisers' own paths, measured as `eval drive` measures ours.

Usage: python benchmarks/reference_paths.py DATA
"""

from __future__ import annotations

import sys
from pathlib import Path
from statistics import mean, median

import numpy as np

from xiao_hei_vln.evals.core import tracks
from xiao_hei_vln.evals.core.answers import constraints
from xiao_hei_vln.evals.core.cases import iter_cases
from xiao_hei_vln.evals.core.scoring import score_instruction, true_boxes
from xiao_hei_vln.evals.drive.episodes import MIN_ROUTE
from xiao_hei_vln.evals.drive.shortest import TrueFloor


def main(data: Path) -> None:
    rows = []
    for case, scene in iter_cases(data / "official.jsonl"):
        if case.type != "instruction_following":
            continue
        ply = data / "scenes" / case.scene / f"trajectory_{case.id.rpartition('-')[2]}.ply"
        path = np.loadtxt(ply.read_text().partition("end_header")[2].splitlines())[:, :2]
        floor = TrueFloor(case.answer, scene)
        stop = tracks.closest_approach(constraints(case.answer)[0][-1], true_boxes(scene), path)
        scores = [
            score_instruction(case.answer, scene, path, m) for m in (tracks.NEAR, tracks.STRICT)
        ]
        rows.append(
            {
                "points at 1.5 m": scores[0].points / 6,
                "points at 1.0 m": scores[1].points / 6,
                "stop": stop,
                "beyond the least reachable": stop - (floor.least_stop() or 0),
                "beyond the nearest legal goal": stop - (floor.nearest_goal() or 0),
                "track ratio": tracks.length(path) / max(MIN_ROUTE, floor.route_as_near(path) or 0),
            }
        )
    print(f"{len(rows)} paths")
    for name in rows[0]:
        summary = mean if name.startswith("points") else median
        print(f"{name:30} {summary.__name__:6} {summary(row[name] for row in rows):5.2f}")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
