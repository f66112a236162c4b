"""Which places are worth a look."""

import numpy as np
import pytest

from tests.navigation.rooms import all_round, block, survey, two_rooms
from xiao_hei_vln.exploration.sight import Sight
from xiao_hei_vln.exploration.stakes import Region, Stakes, ViewTarget
from xiao_hei_vln.exploration.viewpoints import Price, best_views
from xiao_hei_vln.grounding.solution import Area
from xiao_hei_vln.mission.field_of_view import FieldOfView
from xiao_hei_vln.navigation.planner import Planner

CHEST = block(1, "chest", 4.5, -2.0, 0.8, 0.5, 0.6)
WEST = np.array([(-1.5, -1.5), (0.5, -1.5), (-1.5, 1.5), (0.5, 1.5)])
EAST = WEST + np.array([5, 0])
PRICE = Price(0.001)


@pytest.fixture(scope="module")
def floor():
    return survey(two_rooms(CHEST))


def best(floor, start, stakes, looks, price=PRICE, known=None):
    looks, tried = np.array(looks, float), np.zeros((0, 2))
    return best_views(Planner(floor, start), stakes, price, known or {}, all_round(looks), tried)[0]


def test_the_unseen_room_is_worth_a_look_until_it_has_been_seen(floor):
    stakes = Stakes([Region(1.0, odds=0.5)])
    first = best(floor, (0, 0), stakes, WEST)
    assert first.xy[0] > 2 and first.value > 1
    assert best(floor, (0, 0), stakes, [*WEST, *EAST]).value < 1


def test_a_thing_that_must_be_somewhere_is_sought_again_where_it_was_overlooked(floor):
    assert best(floor, (0, 0), Stakes([Region(1.0, odds=30)]), [*WEST, *EAST]).value > 1


def test_a_keep_out_is_sought_only_from_floor_that_has_been_seen(floor):
    view = best(floor, (0, 0), Stakes([Region(1.0, odds=30, from_seen_floor=True)]), WEST)
    assert view.xy[0] < 3 and view.value > 1


def test_a_second_view_of_an_object_is_from_another_side(floor):
    view = best(floor, (4.5, 0), Stakes(targets=[ViewTarget(CHEST, 0.2, 0, "its box")]), [(4.5, 0)])
    assert view.subject is CHEST and view.value > 1
    assert abs(view.xy[0] - 4.5) > 1


def test_a_doubt_is_worth_less_with_each_look_that_leaves_it(floor):
    stakes = Stakes(targets=[ViewTarget(CHEST, 0.5, 1, "its name")])
    around = [(3.2, -2), (5.8, -2), (3.5, -0.8), (5.5, -0.8), (4.5, -0.6)]
    values = [best(floor, (4.5, 0), stakes, around * times).value for times in (1, 2, 5)]
    assert values[0] > values[1] > 1 > values[2]


def test_a_high_thing_is_seen_from_farther_back(floor):
    lamp = block(2, "lamp", 4.5, 0, 0.5, 0.5, 0.4, bottom=2.3)
    view = best(floor, (4.5, 0), Stakes(targets=[ViewTarget(lamp, 0.2, 0, "it")]), [(4.5, 0)])
    assert lamp.box.distance_xy(view.xy) > 1.4


def test_a_look_on_the_way_costs_less(floor):
    planner, places = Planner(floor, (0, 0)), np.array([(1.2, 0.0), (-1.2, 0.0)])
    ahead, behind = Price(0.001, heading_for=(6, 0)).of(places, planner)
    assert ahead < PRICE.of(places, planner).min() <= PRICE.of(places, planner).max() < behind


def test_far_views_add_up_but_never_see_through_a_wall(floor):
    planner = Planner(floor, (0, 0))
    sight, corner, next_room = Sight(planner, FieldOfView()), (-2.6, -2.6), (3.0, -2.0)
    once = sight.coverage(all_round(np.array([(1.0, 0.5)]))).seen
    often = sight.coverage(all_round(np.array([(1.0, 0.5), (1.2, -0.5), (0.0, 1.2)]))).seen
    assert 0 < once[planner.grid.index(corner)] < often[planner.grid.index(corner)]
    assert often[planner.grid.index(next_room)] == 0


def test_large_things_are_seen_from_farther_off(floor):
    planner, look = Planner(floor, (0, 0)), np.array([(1.0, 0.5)])
    corner = planner.grid.index((-2.6, -2.6))
    large, small = (
        Sight(planner, FieldOfView(), reach).coverage(all_round(look)).seen[corner]
        for reach in (2, 1)
    )
    assert large > 0.9 > small


def test_the_space_round_an_anchor_ends_at_its_wall():
    floor = survey(two_rooms(block(2, "bed", 3.3, -1.9, 1.6, 2.0, 0.5)))
    shelf = block(1, "shelf", 1.7, -1.5, 0.4, 0.8, 1.0, seen_from=((0.0, 0.0),))
    west = [(-1.0, -1.5), (0.6, -2.2), (0.6, -0.6), (-1.0, 0.5), (0.8, 1.0)]

    def worth(anchor):
        stakes = Stakes([Region(1.0, 0.5, [Area(*shelf.box.xy, 2.5, anchor)])])
        return best(floor, (0, 0), stakes, west, known={1: shelf}).value

    assert worth(1) < 0.6 * worth(None)
