"""The box that the map gives an object."""

import numpy as np
import pytest

from tests.perception.room import Room, Thing
from tests.perception.things import CRATE, PICTURE, SOFA, TABLE, VASE, boxes_only, spilled, tour
from xiao_hei_vln.geometry import Box
from xiao_hei_vln.messages import LidarScan


@pytest.mark.parametrize("edit", [None, boxes_only, spilled])
@pytest.mark.parametrize(
    "things", [[CRATE], [VASE, TABLE], [PICTURE]], ids=lambda things: things[0].label
)
def test_three_views_give_a_box_worth_full_points(things, edit):
    (found,) = tour(*things, edit=edit).confirmed(things[0].label)
    assert found.box.iou(things[0].box) > 0.5


def test_a_picture_takes_the_heading_of_a_slanted_wall():
    wall = Thing("wall", Box((3, 0, 1.5), (0.1, 4, 3), 0.3), (200, 200, 200))
    x, y = np.array([3, 0]) - 0.0625 * wall.box.axes[0]
    picture = Thing("picture", Box((x, y, 1.4), (0.025, 0.6, 0.5), 0.3))
    (found,) = tour(picture, wall, labels=["picture"]).confirmed()
    assert found.box.iou(picture.box) > 0.5


def test_a_magazine_lies_flat_on_its_table():
    magazine = Thing("magazine", Box((2.45, 0, 0.41), (0.24, 0.32, 0.02), 0.35))
    places = [(1.2, 0), (1.6, 1.0), (1.6, -1.0)]
    (found,) = tour(magazine, TABLE, places=places, labels=["magazine"]).confirmed()
    assert found.box.iou(magazine.box) > 0.5


def test_hidden_depth_reaches_back_to_the_wall():
    cabinet = Thing("cabinet", Box((3.6, 0, 0.6), (0.8, 0.9, 1.2)))
    (found,) = tour(cabinet, places=[(0, 0), (1.2, 0.1)]).confirmed()
    assert found.box.iou(cabinet.box) > 0.7


def test_a_box_is_not_stretched_to_a_wall_that_the_views_show_it_clear_of():
    cabinet = Thing("cabinet", Box((3.4, 0, 0.6), (0.5, 0.8, 1.2)))
    (found,) = tour(cabinet, places=[(0, 0), (2.2, 1.6), (2.2, -1.6)]).confirmed()
    assert found.box.iou(cabinet.box) > 0.8


def test_a_narrow_outline_of_a_round_thing_does_not_flatten_it():
    def depth(label):
        face = Thing(label, Box((2.5, 0, 0.55), (0.03, 0.2, 0.3)))
        (found,) = tour(
            face, TABLE, places=[(0.5, 0), (1.4, 0.9), (1.6, -1)], labels=[label]
        ).confirmed()
        return min(found.box.size[:2]) / max(found.box.size[:2])

    assert depth("vase") > 2 * depth("plaque")


def test_neighbours_of_two_colours_are_two_objects_though_never_detected_together():
    def pillows(rgb):
        front = Thing("pillow", Box((3.3, 0, 0.62), (0.16, 0.45, 0.36)))
        back = Thing("pillow", Box((3.47, 0.15, 0.66), (0.16, 0.45, 0.44)), rgb)
        room = Room(front, back, SOFA)
        for turn, place in enumerate([(1, 0), (1.2, 1.2), (1.4, -0.8), (2, 1.6), (2, 0), (1, 2)]):
            room.look(*place, labels=["pillow"], edit=lambda found, n=turn % 2: found[n : n + 1])
        return len([item for item in room.map.objects() if item.confidence > 0.3])

    assert (pillows((180, 30, 30)), pillows((30, 60, 200))) == (1, 2)


def test_a_pillow_whose_foot_is_hidden_does_not_reach_the_floor():
    def bottom(label):
        thing = Thing(label, Box((3.4, 0, 0.62), (0.3, 0.6, 0.6)))
        arm = Thing("arm", Box((2.8, 0, 0.21), (0.2, 2.0, 0.42)), (130, 130, 130))
        (found,) = tour(
            thing, arm, places=[(0, 0), (0.2, 0.9), (0.2, -0.9)], labels=[label]
        ).confirmed()
        return found.box.bottom

    assert bottom("crate") < 0.05 and bottom("pillow") > 0.2


def test_an_object_with_no_lidar_return_is_placed_by_bearings():
    lamp = Thing("lamp", Box((2.5, 0, 2.2), (0.4, 0.4, 0.4)))
    (found,) = tour(lamp, top=5).confirmed()
    assert np.linalg.norm(np.subtract(found.box.center, lamp.box.center)) < 0.12


def test_earlier_sweeps_range_what_this_one_misses():
    room = Room(PICTURE)
    room.map.add_scan(room.scan(0, 0), room.pose(0, 0))
    room.look(2, 0, top=5)
    assert room.map.objects()[0].box.iou(PICTURE.box) > 0.5


def test_the_floor_need_not_be_at_zero():
    (found,) = tour(CRATE, floor_z=-0.7).confirmed()
    assert found.box.bottom == pytest.approx(-0.7, abs=0.03)
    assert found.box.top == pytest.approx(-0.1, abs=0.04)


def test_an_object_across_the_seam_is_one_object():
    room = tour(CRATE, places=[(0, 0, 3.2), (1, 1.4, 2.5)])
    assert room.see(0, 0, 3.2)[1][0].bbox_xyxy[2] > 1920
    (found,) = room.confirmed()
    assert found.box.iou(CRATE.box) > 0.5
    assert found.color_name == "red"


def test_a_sweep_in_the_sensor_frame_is_moved_into_the_map():
    room = Room(CRATE)
    pose = room.pose(0.5, 1.0, np.pi / 2)
    x, y, z, intensity = (room.scan(0.5, 1.0).points - (0.5, 1.0, 0.75, 0)).T
    room.map.add_scan(LidarScan(points=np.c_[y, -x, z, intensity], source="sensor"), pose)
    frame, detections = room.see(0.5, 1.0, np.pi / 2)
    room.map.observe(frame, pose, detections, ["crate"], 0)
    assert room.map.objects()[0].box.iou(CRATE.box) > 0.5
