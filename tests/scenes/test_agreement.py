"""The generator, the solver and the simulator share no code, so each checks the others."""

import numpy as np
import pytest
import shapely

from tests.scenes.floor import Floor
from xiao_hei_vln.grounding.solve import solve
from xiao_hei_vln.language.parse import parse_question
from xiao_hei_vln.scenes.catalog import bundled_cases, open_scene
from xiao_hei_vln.scenes.generate import generate
from xiao_hei_vln.sim.faults import SMALLEST_AREA
from xiao_hei_vln.sim.sensors.camera import PlainView
from xiao_hei_vln.sim.solids.stage import Stage


def scene_and_cases(seed):
    return (open_scene(None), bundled_cases()) if seed is None else generate(seed)


def chosen(grounding):
    return sorted(i for candidate in grounding.chosen for i in candidate.object_ids)


def places(case):
    """The kind and the ids of each step and keep-out."""
    return [
        (kind, sorted(np.ravel(ids).tolist()))
        for place in case.answer["steps"] + case.answer["avoid"]
        for kind, ids in place.items()
    ]


def check_solver(scene, cases):
    for case in cases:
        task = parse_question(case.question)
        solution = solve(task, scene.objects)
        assert (task.kind, task.unparsed) == (case.type, []), case
        if case.type == "numerical":
            assert len(chosen(solution.target)) == case.answer, case
        elif case.type == "object_reference":
            assert chosen(solution.target) == [case.answer["object_id"]], case
        else:
            parts = zip(task.steps + task.avoid, solution.parts, strict=True)
            assert [(step.kind, chosen(part)) for step, part in parts] == places(case), case


@pytest.mark.parametrize("seed", [None, *range(10)])
def test_the_solver_finds_the_known_answers(seed):
    check_solver(*scene_and_cases(seed))


@pytest.mark.slow
def test_the_solver_finds_a_thousand_known_answers():
    for seed in range(200):
        check_solver(*generate(seed))


@pytest.mark.parametrize(
    "seed", [None, 0, 1, *(pytest.param(seed, marks=pytest.mark.slow) for seed in range(2, 40))]
)
def test_targets_show_in_the_simulator_from_a_stopping_place(seed):
    scene, cases = scene_and_cases(seed)
    floor, stage = Floor(scene), Stage(scene)
    resting = floor.reachable() - floor.obstacles.buffer(0.75)
    x0, y0, x1, y1 = resting.bounds
    points = np.mgrid[x0:x1:0.3, y0:y1:0.3].reshape(2, -1).T
    points = points[shapely.contains_xy(resting, *points.T)]
    targets = [case.answer["object_id"] for case in cases if case.type == "object_reference"]
    for case in cases:
        if case.type == "instruction_following":
            targets += [i for _, ids in places(case) for i in ids]
    for target in targets:
        nearest = points[np.argsort(floor.boxes[target].distance_xy(points))[:60]]
        views = (PlainView(stage, (x, y, 0.0)) for x, y in nearest)
        assert any(view.masks([target], SMALLEST_AREA) for view in views), scene.objects[target]
