"""The headings of a narrow camera."""

import math

import numpy as np
import pytest

from xiao_hei_vln.exploration.sight import BEARINGS
from xiao_hei_vln.exploration.sweeps import Looks, best_sweeps, in_turning_order
from xiao_hei_vln.mission.field_of_view import FieldOfView

NARROW = FieldOfView(math.radians(70), -0.6, 0.35, 1.0)


def sweep(gains):
    total, (headings,) = best_sweeps(gains[None], BEARINGS, NARROW, np.array([0.01]), 0.003)
    return total[0], headings


def test_one_thing_takes_one_heading_that_faces_it():
    total, headings = sweep(1.0 * (np.arange(len(BEARINGS)) == 20))
    assert (total, headings) == (1, [pytest.approx(BEARINGS[20])])


def test_an_unseen_room_takes_a_whole_turn():
    total, headings = sweep(np.ones(len(BEARINGS)))
    assert len(headings) >= 5 and total >= 0.9 * len(BEARINGS)


def test_a_heading_that_gains_far_less_than_another_is_left():
    gains = np.full(len(BEARINGS), 0.001)
    gains[20] = 1
    assert len(sweep(gains)[1]) == 1


def test_headings_are_taken_one_way_round_from_the_arrival():
    assert in_turning_order([3.0, 1.0, 2.0], arrival=3.2) == [3.0, 2.0, 1.0]
    assert in_turning_order([0.5, 5.0, 6.0], arrival=4.8) == [5.0, 6.0, 0.5]


def test_a_look_counts_only_for_what_it_faced():
    looks = Looks(np.array([[0.0, 0.0], [1.0, 0.0]]), np.array([0.0, math.pi]), NARROW)
    assert looks.facing((3.0, 0.5)).tolist() == [[0, 0]]


def test_a_high_thing_leaves_the_picture_from_close_by():
    near, far = NARROW.share_between(1.8, 2.0, np.array([1.0, 4.0]))
    assert (near, far) == (0, 1)
