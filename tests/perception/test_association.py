"""One object or two."""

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


PHOTOS = [Thing("photo", Box((3.5, y, 0.6), (0.04, 0.24, 0.3))) for y in (-0.13, 0.13)]
NEARER = [(0.8, 0.3), (1.4, -0.8), (1.8, 0.9), (2.2, 0), (2.0, -1.4)]


def test_two_things_that_were_taken_for_one_are_parted_when_most_looks_find_two():
    room = tour(*PHOTOS, SOFA, places=[(-0.6, 0), (0, 1), (0, -1)], labels=["photo"], edit=joined)
    assert len(room.confirmed()) == 1
    for place in NEARER:
        room.look(*place, labels=["photo"])
    right, left = sorted(item.box.xy[1] for item in room.confirmed())
    assert right < 0 < left


def test_a_merge_that_was_ordered_is_not_undone():
    room = tour(*PHOTOS, SOFA, labels=["photo"])
    first, second = (item.object_id for item in room.confirmed())
    room.map.merge(first, second)
    for place in NEARER:
        room.look(*place, labels=["photo"])
    assert [item.object_id for item in room.confirmed()] == [first]


def test_two_sideboards_end_to_end_stay_two():
    pair = [Thing("sideboard", Box((3.7, y, 0.35), (0.5, 1.8, 0.7))) for y in (-0.9, 0.9)]
    assert len(tour(*pair, edit=boxes_only).confirmed()) == 2


def test_the_id_of_a_merged_piece_leads_to_the_whole():
    room = Room(CRATE)
    room.look(*PLACES[0], edit=halves)
    pieces = [item.object_id for item in room.map.objects()]
    for place in PLACES[1:]:
        room.look(*place)
    room.map.finish_look()
    assert [room.map.resolve(piece) for piece in pieces] == [pieces[0]] * 2
    assert room.map.resolve(99) is None


def test_opposite_sides_are_one_object():
    assert len(tour(CRATE, places=[(0.8, 0), (3.7, 1.5)]).map.objects()) == 1
