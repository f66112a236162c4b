"""Staying out of keep-outs that are only partly known."""

import math

import numpy as np
import pytest

from tests.grounding.test_solve import put
from tests.navigation.rooms import block, survey, two_rooms
from xiao_hei_vln.grounding.solve import solve
from xiao_hei_vln.language.parse import parse_question
from xiao_hei_vln.mission.keep_outs import zones_of
from xiao_hei_vln.navigation.caution import first_pause
from xiao_hei_vln.navigation.planner import Planner
from xiao_hei_vln.navigation.zones import Gap, KeepOut

START = np.zeros((1, 2))


@pytest.fixture(scope="module")
def floor():
    return survey(two_rooms())


@pytest.fixture(scope="module")
def path(floor):
    return Planner(floor, (0, 0)).path_to((6, -2))


def test_with_a_keep_out_still_to_find_the_robot_looks_into_each_new_room(floor, path):
    pause = first_pause(path, floor, START, [], unsure=[])
    assert path[pause][0] > 2 and math.dist(path[pause], (2, 2)) < 1.2
    assert first_pause(path, floor, np.array([path[pause]]), [], unsure=[]) is None


def test_with_no_keep_out_in_doubt_it_drives_on(floor, path):
    assert first_pause(path, floor, START, [], unsure=None) is None


def test_it_looks_before_skirting_a_keep_out(floor, path):
    zone = KeepOut(block(1, "sofa", 3.3, -1.5, 1, 1, 0.8).box)
    pause = first_pause(path, floor, START, [zone], unsure=None)
    assert zone.radius < zone.place.distance_xy(path[pause]) < zone.radius + 0.6


def test_no_pause_is_so_near_that_the_follower_has_arrived_already(floor):
    bend = np.array([(0.15 * i, 0.0) for i in range(20)])
    zone = KeepOut(block(1, "sofa", 1.0, -1.5, 1, 1, 0.8).box)
    pause = first_pause(bend, floor, START, [zone], unsure=None)
    assert math.dist(bend[pause], bend[0]) > 0.8


def test_a_gap_found_at_the_last_moment_is_still_not_crossed(floor):
    zone = KeepOut(Gap((3.2, 0), (6.0, 0)))
    path = Planner(floor, (4.6, 0.25), [zone]).path_to((4.6, -2))
    assert zone.place.first_crossing(path, depth=0.01) is None
    assert math.dist(path[-1], (4.6, -2)) < 0.3


def zones(*objects):
    task = parse_question("Stop at the lamp, avoiding the path near the bed.")
    known = {item.object_id: item for item in (put(9, "lamp", -4, 0), *objects)}
    (part,) = solve(task, list(known.values())).avoid
    return list(zones_of(task.avoid[0], part, known))


def test_a_keep_out_too_small_for_its_name_is_given_room():
    whole = put(1, "bed", 3, 0, size=(2.1, 1.6, 0.5))
    assert zones(whole) == [KeepOut(whole.box)]
    seen, widened = zones(put(1, "bed", 3, 0, size=(1.5, 0.6, 0.5)))
    assert seen.certain and not widened.certain
    assert min(widened.place.size[:2]) > 1.5


def test_what_may_be_the_keep_out_under_another_name_is_avoided_too():
    names = {"label_confidence": 0.6, "other_labels": {"bed": 0.4}}
    sofa, stool = put(1, "sofa", 3, 0, size=(2.1, 1.6, 0.5), **names), put(2, "stool", 0, 3)
    assert [zone.place for zone in zones(sofa, stool)] == [sofa.box]
