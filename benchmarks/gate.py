"""Scores recorded tours, by detector. benchmarks/record_tours.py makes them.

python benchmarks/gate.py TOURS/check/* [--detectors owl-vit] [--out rows.jsonl]
"""

from __future__ import annotations

import argparse
import json
from pathlib import Path

from xiao_hei_vln.evals.gate.replay import Result, calibration, replay, share_of_points
from xiao_hei_vln.evals.gate.tours import Tour


def report(results: list[Result]) -> None:
    for detector in sorted({each.detector for each in results}):
        own = [each for each in results if each.detector == detector]
        counts = [each for each in own if each.kind == "numerical"]
        references = [each for each in own if each.kind != "numerical"]
        thirds = calibration([each.confidence for each in own], [each.right for each in own])
        print(
            f"{detector:13} {share_of_points(own):4.0%} of the points; "
            f"{len(counts)} counts {share_of_points(counts):4.0%}, "
            f"{len(references)} references {share_of_points(references):4.0%}; confidence (right): "
            + ", ".join(f"{said:.2f} ({found:.2f})" for said, found in thirds)
        )


def below_floors(results: list[Result], floors: list[str]) -> list[str]:
    """Those of the floors, each DETECTOR=SHARE, that the results do not reach."""
    wanted = ((floor, *floor.split("=")) for floor in floors)
    return [
        floor
        for floor, detector, least in wanted
        if share_of_points([each for each in results if each.detector == detector]) < float(least)
    ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tours", type=Path, nargs="+")
    parser.add_argument("--detectors", nargs="+", help="by default, all that were recorded")
    parser.add_argument("--out", type=Path, help="a new file for one row a question")
    parser.add_argument("--floors", nargs="+", default=[], metavar="DETECTOR=SHARE")
    options = parser.parse_args()
    results = [
        result
        for tour in map(Tour, options.tours)
        for detector in tour.detectors
        if detector in (options.detectors or [detector])
        for result in replay(tour, detector)
    ]
    report(results)
    if options.out:
        with options.out.open("x", encoding="utf-8") as file:
            file.writelines(json.dumps(each._asdict()) + "\n" for each in results)
    if missed := below_floors(results, options.floors):
        raise SystemExit(f"below the floor: {', '.join(missed)}")


if __name__ == "__main__":
    main()
