"""One object or two."""

from dataclasses import replace

import pytest

from tests.perception.room import Room, Thing
from tests.perception.things import (
    CRATE,
    PILLOWS,
    PLACES,
    SOFA,
    boxes_only,
    halves,
    joined,
    spilled,
    tour,
)
from xiao_hei_vln.geometry import Box


@pytest.mark.parametrize("edit", [None, boxes_only, spilled])
def test_touching_pillows_are_counted_exactly(edit):
    assert len(tour(*PILLOWS, SOFA, edit=edit).confirmed("pillow")) == 3


@pytest.mark.parametrize("bad", range(3))
def test_one_merged_detection_does_not_change_the_count(bad):
    room = Room(*PILLOWS, SOFA)
    for number, place in enumerate(PLACES):
        room.look(*place, labels=["pillow"], edit=joined if number == bad else None)
    assert len(room.confirmed()) == 3


@pytest.mark.parametrize("bad", range(3))
def test_one_split_mask_does_not_change_the_count(bad):
    room = Room(CRATE)
    for number, place in enumerate(PLACES):
        room.look(*place, edit=halves if number == bad else None)
    (found,) = room.confirmed()
    assert found.box.iou(CRATE.box) > 0.5


def stretches(detections):
    """Two boxes that share the middle of one object."""
    (item,) = boxes_only(detections)
    x1, y1, x2, y2 = item.bbox_xyxy
    return [
        replace(item, bbox_xyxy=(x1, y1, x1 + 0.65 * (x2 - x1), y2)),
        replace(item, bbox_xyxy=(x1 + 0.35 * (x2 - x1), y1, x2, y2)),
    ]


def test_a_sideboard_that_is_always_boxed_in_stretches_is_one_object():
    sideboard = Thing("sideboard", Box((3.7, 0, 0.35), (0.5, 3.6, 0.7)))
    (found,) = tour(sideboard, edit=stretches).confirmed()
    assert found.box.iou(sideboard.box) > 0.5


def test_two_sideboards_end_to_end_stay_two():
    pair = [Thing("sideboard", Box((3.7, y, 0.35), (0.5, 1.8, 0.7))) for y in (-0.9, 0.9)]
    assert len(tour(*pair, edit=boxes_only).confirmed()) == 2


def test_the_id_of_a_merged_piece_leads_to_the_whole():
    room = Room(CRATE)
    room.look(*PLACES[0], edit=halves)
    pieces = [item.object_id for item in room.map.objects()]
    for place in PLACES[1:]:
        room.look(*place)
    room.map.settle()
    assert [room.map.resolve(piece) for piece in pieces] == [pieces[0]] * 2
    assert room.map.resolve(99) is None


def test_opposite_sides_are_one_object():
    assert len(tour(CRATE, places=[(0.8, 0), (3.7, 1.5)]).map.objects()) == 1
