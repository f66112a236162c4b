"""What counts as a doorway that has been shut."""

import pytest

from tests.navigation.rooms import block, survey, two_rooms
from xiao_hei_vln.messages import OdomPose
from xiao_hei_vln.navigation.closures import find_closures
from xiao_hei_vln.sim.sensing import scan_at

DOOR = block(1, "door", 2, 2, 0.1, 1.4, height=2.0)
NOOK = [block(2 + i, "sofa", x, -1.8, 0.2, 2.4, 0.9) for i, x in enumerate((-1.55, 0.15))]
NOOK_SHUT = block(4, "screen", -0.7, -0.65, 1.6, 0.04, 2.0)


def closures_after(new):
    floor = survey(two_rooms(*NOOK, door=1.4), places=((0, 0), (-0.7, 1.5), (0.5, 2), (4.5, 0)))
    for yaw in (0, 2.1, 4.2):
        scan = scan_at(two_rooms(*NOOK, new, door=1.4), -0.7, 1, yaw, 0.0)
        floor.update(OdomPose.planar(-0.7, 1, yaw), *scan)
    return find_closures(floor, (-0.7, 1))


def test_a_room_that_is_cut_off_has_a_doorway():
    (closure,) = closures_after(DOOR)
    assert closure.xy == pytest.approx((2, 2), abs=0.4) and closure.beyond[0] > 2.5


def test_a_pocket_between_furniture_has_none():
    assert closures_after(NOOK_SHUT) == []
