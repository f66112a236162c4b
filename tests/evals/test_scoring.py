import json
import math

import numpy as np
import pytest

from tests.evals.fixtures import ROOM
from xiao_hei_vln.evals.core.cases import iter_cases
from xiao_hei_vln.evals.core.scoring import score_case, score_instruction, score_reference
from xiao_hei_vln.geometry import Box
from xiao_hei_vln.messages import NumericalResponse, ObjectReferenceResponse, Vector3
from xiao_hei_vln.scenes.scene import Case

TABLE, SOFA, LAMP, STOOL = [1], [4], [5], [6]
AT_TABLE, AT_LAMP, AT_SOFA, START = (2, 1), (6, 1.6), (6, -1), (-1, 0)


def boxed(center, size, heading=0.0):
    return ObjectReferenceResponse(
        label="x", object_id=0, center=Vector3.of(center), size=Vector3.of(size), heading=heading
    )


def points(track, *steps, avoid=()):
    return score_instruction({"steps": list(steps), "avoid": list(avoid)}, ROOM, track).points


@pytest.mark.parametrize(
    ("answer", "seconds", "expected"),
    [
        (NumericalResponse(value=2), 600.0, 1),
        (NumericalResponse(value=2), 600.5, 0),
        (NumericalResponse(value=3), 10, 0),
        (boxed((0, 0, 0), (1, 1, 1)), 10, 0),
        (None, 10, 0),
    ],
)
def test_a_count_must_be_exact_and_in_time(answer, seconds, expected):
    case = Case("c", "room", "numerical", "?", 2)
    assert score_case(case, ROOM, answer, seconds=seconds).points == expected


@pytest.mark.parametrize(("length", "expected"), [(2, 2), (1, 2), (0.99, 1), (0.5, 1), (0.49, 0)])
def test_reference_points_change_at_the_thresholds(length, expected):
    target = Box((0.3, 0.7, 0.1), (2, 1, 1), 0.4)
    assert score_reference(target, boxed(target.center, (length, 1, 1), 0.4)).points == expected


def test_iou_turns_both_boxes():
    target = Box((0, 0, 0), (4, 1, 1), math.pi / 2)
    assert score_reference(target, boxed((0, 0, 0), (1, 4, 1))).iou == 1
    assert score_reference(target, boxed((0, 0, 0), (4, 1, 1))).iou == pytest.approx(1 / 7)


def test_a_box_with_no_thickness_can_be_matched():
    assert score_reference(Box((0, 0, 1), (1, 0, 1)), boxed((0, 0, 1), (1, 0, 1))).iou == 1


@pytest.mark.parametrize("size", [(math.nan, 1, 1), (math.inf, 1, 1), (-1, -1, 1)])
def test_an_impossible_box_scores_nothing(size):
    assert score_reference(Box((0, 0, 0), (1, 1, 1)), boxed((0, 0, 0), size)).points == 0


def test_steps_count_only_in_order():
    steps = {"near": TABLE}, {"near": LAMP}, {"stop": SOFA}
    assert points([START, AT_TABLE, AT_LAMP, AT_SOFA], *steps) == 6
    assert points([(7, 4), AT_LAMP, AT_TABLE, AT_SOFA], *steps) == 4
    assert points([AT_SOFA, AT_LAMP, AT_TABLE, START], *steps) == 2


def test_passing_a_later_step_early_costs_nothing():
    assert points([AT_LAMP, AT_TABLE, AT_LAMP, START], {"near": TABLE}, {"near": LAMP}) == 6


def test_a_missed_step_does_not_forfeit_the_rest():
    key = {"steps": [{"near": TABLE}, {"near": LAMP}, {"stop": SOFA}]}
    assert score_instruction(key, ROOM, [AT_LAMP, AT_SOFA]).steps_met == (False, True, True)


def test_a_stop_is_met_only_by_ending_there():
    assert points([START, AT_LAMP, START], {"stop": LAMP}) == 0
    assert points([START, AT_LAMP], {"stop": SOFA + LAMP}) == 6


@pytest.mark.parametrize(("y", "expected"), [(0.11, 6), (0.09, 0)])
def test_near_is_measured_to_the_footprint_between_logged_points(y, expected):
    assert points([(0, -5, y), (1, 9, y)], {"near": TABLE}) == expected


def test_a_passage_must_be_crossed_between_the_centres():
    passage = {"between": [TABLE, STOOL]}
    assert points([START, (4, 0)], passage) == 6
    assert points([START, (2, 0), (4, 0)], passage) == 6
    assert points([START, (2, 0), START], passage) == 0
    assert points([(4, 0), (2, 0), (4, 0)], passage) == 0
    assert points([(0, 3), (4, 3)], passage) == 0
    assert points([START, (4, 0)], passage, passage) == 3
    assert points([START, (4, 0), START], passage, passage) == 6


def test_each_broken_keep_out_costs_three_down_to_zero():
    track, stop = [START, (2, 0.7), AT_LAMP], {"stop": LAMP}
    table, passage = {"near": TABLE}, {"between": [TABLE, STOOL]}
    assert points(track, stop, avoid=[{"near": STOOL}]) == 6
    assert points(track, stop, avoid=[table]) == 3
    assert points(track, stop, avoid=[table, passage, {"near": LAMP}]) == 0


@pytest.mark.parametrize("track", [[], [START], [START, START]])
def test_a_robot_that_never_moved_meets_nothing(track):
    assert points(track, {"between": [TABLE, STOOL]}, {"stop": LAMP}) == 0


def test_reference_paths_get_full_marks_and_spoilt_ones_do_not(data):
    rows = [json.loads(line) for line in (data / "official.jsonl").read_text().splitlines()]
    whole, backwards, halved = [], [], []
    for row, (case, scene) in zip(rows, iter_cases(data / "official.jsonl"), strict=True):
        if "reference_path" in row:
            ply = (data / "scenes" / case.scene / row["reference_path"]).read_text()
            path = np.loadtxt(ply.partition("end_header")[2].splitlines())[:, :2]
            whole.append(score_instruction(case.answer, scene, path).points)
            backwards.append(score_instruction(case.answer, scene, path[::-1]).points)
            halved.append(score_instruction(case.answer, scene, path[: len(path) // 2]).points)
    print(f"reversed {np.mean(backwards):.2f}, halved {np.mean(halved):.2f}")
    assert whole == [6] * 5
    assert np.mean(backwards) < 3
    assert np.mean(halved) < 3
