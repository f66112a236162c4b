"""Spoil one stage of a perfect agent, and see that this stage is the one blamed."""

from dataclasses import replace

import pytest

from tests.evals.fixtures import ROOM, perfect_result
from xiao_hei_vln.evals.drive.episodes import Job, judge
from xiao_hei_vln.geometry import Box
from xiao_hei_vln.messages import NumericalResponse
from xiao_hei_vln.scenes.scene import Case
from xiao_hei_vln.settings import Settings

COUNT = Case("c", "room", "numerical", "How many cups are on the table?", 2)
CUP = Case("r", "room", "object_reference", "Find the cup closest to the lamp.", {"object_id": 2})
ROUTE = Case(
    "i",
    "room",
    "instruction_following",
    "Go near the stool, then stop at the lamp, and avoid the path near the sofa.",
    {"steps": [{"near": [6]}, {"stop": [5]}], "avoid": [{"near": [4]}]},
)
GOOD_TRACK = [(0, 0, 0), (1, 2, -1), (2, 6, 1.6)]
THINGS = {item.object_id: item for item in ROOM.objects}


def lost(case, **changes):
    row = judge(Job(case, ROOM, Settings()), perfect_result(case, **changes))
    assert sum(row.lost.values()) == pytest.approx(row.max_points - row.points)
    return row.lost


def without(object_id):
    return [item for item in ROOM.objects if item.object_id != object_id]


@pytest.mark.parametrize("case", [COUNT, CUP, ROUTE])
def test_a_perfect_agent_loses_nothing(case):
    assert lost(case, trajectory=GOOD_TRACK) == {}


def test_language():
    assert lost(CUP, question="How many cups are there?") == {"language": 2}
    assert lost(CUP, question="Find the cup farthest from the lamp.") == {"language": 2}
    assert lost(ROUTE, question="Go to the lamp.", trajectory=[(0, 6, 1.6)]) == {"language": 3}


def test_never_seen():
    assert lost(COUNT, objects=without(3), reported_ids={1, 2}) == {"never seen": 1}
    assert lost(CUP, objects=without(2), reported_ids={3, 5}) == {"never seen": 2}


def test_fusion_drops_duplicates_or_invents():
    twin = replace(THINGS[3], object_id=8, box=Box((1.6, 2.2, 0.9), (0.1, 0.1, 0.2)))
    ghost = replace(THINGS[3], object_id=8, box=Box((5, 2, 0.1), (0.1, 0.1, 0.2)))
    assert lost(COUNT, objects=without(3)) == {"fusion": 1}
    assert lost(COUNT, objects=[*ROOM.objects, twin]) == {"fusion": 1}
    assert lost(CUP, objects=[*ROOM.objects, ghost]) == {"fusion": 2}


def test_grounding():
    assert lost(replace(CUP, answer={"object_id": 3})) == {"grounding": 2}
    assert lost(COUNT, answer=NumericalResponse(value=7)) == {"grounding": 1}


def test_box():
    thin = replace(THINGS[2], box=Box((2.2, 2, 0.9), (0.03, 0.1, 0.2)))
    assert lost(CUP, objects=[*without(2), thin]) == {"box": 1}


def test_driving():
    assert lost(ROUTE, trajectory=GOOD_TRACK[:2]) == {"driving": 3}
    assert lost(ROUTE, trajectory=[*GOOD_TRACK[:2], (2, 6, -1), (3, 6, 1.6)]) == {"driving": 3}
    assert lost(ROUTE, trajectory=GOOD_TRACK, sim_seconds=601) == {"driving": 6}
    assert lost(COUNT, answer=None) == {"driving": 1}
    assert lost(CUP, answer=None) == {"driving": 2}


def test_each_step_has_its_own_cause():
    changes = {"objects": without(6), "reported_ids": {4, 5}, "trajectory": [(0, 0, 0)]}
    assert lost(ROUTE, **changes) == {"never seen": 3, "driving": 3}


def test_only_the_stand_ins_that_the_answer_rests_on_are_named():
    result = perfect_result(CUP, stand_ins={5, 6})  # The lamp and the stool.
    assert judge(Job(CUP, ROOM, Settings()), result).stand_ins == ["lamp 5"]
