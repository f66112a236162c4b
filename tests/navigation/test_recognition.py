from tests.navigation.rooms import block, survey, two_rooms
from xiao_hei_vln.navigation.recognition import compare

SOFA, DESK = block(1, "sofa", -1, -2, 2, 0.8, 0.8), block(2, "desk", -2, 1.5, 0.7, 1.4, 0.7)


def is_recognised(*furniture):
    fresh = survey(two_rooms(*furniture), places=[(0, 0)])
    return compare(fresh, survey(two_rooms(SOFA, DESK))).is_same_place


def test_the_same_walls_with_other_furniture_are_another_place():
    assert is_recognised(SOFA, DESK)
    assert is_recognised(SOFA, block(2, "desk", -1.5, 2, 0.7, 1.4, 0.7))
    assert not is_recognised(block(1, "bed", -1.8, -0.6, 1.4, 1.6, 0.5), DESK)
