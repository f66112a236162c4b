import math

import pytest

from xiao_hei_vln.evals.drive.shortest import shortest_route
from xiao_hei_vln.scenes.load import parse_object_list
from xiao_hei_vln.scenes.scene import Scene

# Hung too high to be in the way, so that the distances are plain geometry.
MARKS = [
    f'{i} {x} {y} 2 0.01 0.01 0.01 0 "sign"'
    for i, (x, y) in enumerate([(10, 0), (5, 0), (5, 3), (5, 5), (5, -3), (-4, 0)])
]
GOAL = {"stop": [0]}


def shortest(*steps, avoid=(), walls=()):
    scene = Scene("s", parse_object_list([*MARKS, *walls], "s"))
    return shortest_route({"steps": list(steps), "avoid": list(avoid)}, scene)


def about(metres):
    return pytest.approx(metres, rel=0.03, abs=0.15)


def test_it_ends_where_the_step_is_first_met():
    assert shortest(GOAL) == about(8.5)


def test_it_goes_round_a_wall():
    wall = '9 5 0 1.2 0.1 8 2.4 0 "wall"'
    assert shortest(GOAL, walls=[wall]) == about(2 * math.hypot(5, 4.2) - 1.5)


def test_it_keeps_the_order_of_the_steps():
    assert shortest({"near": [5]}, GOAL) == about(2.5 + 11)
    assert shortest({"near": [0]}, {"stop": [5]}) == about(8.5 + 11)


def test_it_goes_through_a_passage():
    assert shortest({"between": [[2], [3]]}, GOAL) == about(2 * math.hypot(5, 3) - 1.5)


def test_it_stays_out_of_keep_outs():
    assert shortest(GOAL, avoid=[{"between": [[3], [4]]}]) == about(2 * math.hypot(5, 3) - 1.5)
    assert 8.65 < shortest(GOAL, avoid=[{"near": [1]}]) < 9.1


def test_there_is_none_out_of_a_closed_room():
    sides = ["2 0 1.2 0.1 4.2", "-2 0 1.2 0.1 4.2", "0 2 1.2 4.2 0.1", "0 -2 1.2 4.2 0.1"]
    assert shortest(GOAL, walls=[f'{9 + i} {s} 2.4 0 "wall"' for i, s in enumerate(sides)]) is None
