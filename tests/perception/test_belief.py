"""Whether an object is believed, and under which name."""

from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest

from tests.perception.room import Room, Thing
from tests.perception.things import (
    CRATE,
    PICTURE,
    PILLOWS,
    PLACES,
    SOFA,
    TABLE,
    VASE,
    halves,
    joined,
    renamed,
    tour,
)
from xiao_hei_vln.detection import Detection
from xiao_hei_vln.geometry import Box
from xiao_hei_vln.perception.mapping.box_fit import Fit
from xiao_hei_vln.perception.mapping.comparison import enclosed_shares
from xiao_hei_vln.perception.mapping.hypothesis import Hypothesis


def test_confidence_grows_with_places_and_not_with_repeats():
    once, repeated, moved = (
        tour(CRATE, places=places).map.objects()[0]
        for places in (PLACES[:1], PLACES[:1] * 4, PLACES[:2])
    )
    assert 0.5 <= once.confidence < 0.8
    assert repeated.confidence == pytest.approx(once.confidence, abs=0.03)
    assert moved.confidence > once.confidence + 0.1
    assert moved.box_quality > once.box_quality
    assert moved.seen_from == tuple(PLACES[:2])


@pytest.mark.parametrize("when", range(3))
def test_a_detection_that_other_places_do_not_repeat_is_refuted(when):
    room = Room(CRATE)
    for number, place in enumerate(PLACES):
        room.look(*place, edit=None if number == when else lambda _: [])
    assert all(item.confidence < 0.35 for item in room.map.objects())


def test_a_plant_s_pot_is_doubted_where_a_vase_on_a_table_is_not():
    plant = Thing("plant", Box((2.6, 2.5, 0.6), (0.5, 0.5, 1.2)), (30, 140, 40))
    pot = Box((2.6, 2.5, 0.2), (0.4, 0.4, 0.4))
    room = Room(plant, TABLE, VASE)
    for place in PLACES:
        outline = room.map.camera_at(room.pose(*place)).project_box(pot)
        room.look(*place, edit=lambda found, box=outline: [*found, Detection("vase", 0.3, box)])
    cues, vases = room.map.cues(), [o for o in room.map.objects() if o.label == "vase"]
    part, whole = (cues[o.object_id].existence for o in sorted(vases, key=lambda o: -o.box.xy[1]))
    assert part.enclosed > 0.3 and part.outshone > 0.2
    assert whole.enclosed == whole.outshone == 0
    assert [item.box.xy[1] < 1 for item in room.confirmed("vase")] == [True]


def test_a_cup_that_a_table_s_box_takes_in_is_no_part_of_the_table():
    def hypothesis(number, box, score):
        seen = SimpleNamespace(votes={"thing": score})
        return Hypothesis(number, Fit(box, 1, 0), 0, sightings=[seen, seen])

    table = hypothesis(0, Box((0, 0, 0.43), (1.6, 0.9, 0.86)), 0.9)
    cup, leaf = (hypothesis(1, Box((0, 0, 0.8), (side, side, 0.12)), 0.5) for side in (0.1, 0.6))
    assert enclosed_shares([cup, leaf], [table]) == [0, 1]


def test_two_places_that_agree_outweigh_three_misses():
    room = tour(VASE, TABLE, places=PLACES[1:], labels=["vase"])
    for place in [(0, 0), (-0.8, 1), (-0.8, -1)]:
        room.look(*place, labels=["vase"], edit=lambda _: [])
    assert len(room.confirmed("vase")) == 1


def test_a_patch_of_bare_wall_stays_in_doubt_however_often_it_is_detected():
    room = Room(CRATE)
    for place in [*PLACES, (-1, 1), (-1, -1), (2, 2)]:
        _, (patch,) = Room(PICTURE).see(*place)
        room.look(*place, labels=["crate", "picture"], edit=lambda found, p=patch: [*found, p])
    (patch,) = (item for item in room.map.objects() if item.label == "picture")
    assert patch.confidence < tour(PICTURE).confirmed()[0].confidence - 0.1


def test_a_piece_found_beside_its_whole_is_not_a_second_object():
    room = tour(CRATE)
    room.look(0.6, 0.7, edit=lambda found: [*found, replace(halves(found)[0], score=0.61)])
    assert len(room.confirmed()) == 1


def test_a_pendant_lamp_reaches_its_ceiling_and_a_wall_lamp_does_not():
    pendant = Thing("pendant", Box((2.2, 0, 2.1), (0.4, 0.4, 0.3)))
    sconce = Thing("sconce", Box((3.9, 1.5, 2.1), (0.2, 0.3, 0.3)))
    room = tour(pendant, sconce, places=[(-1, 0), *PLACES], top=52)
    tops = {item.label: item.box.top for item in room.confirmed()}
    assert tops == pytest.approx({"pendant": 3.0, "sconce": 2.25}, abs=0.06)


def test_the_map_does_not_depend_on_when_it_is_read():
    crates = [Thing("crate", Box((2.6, y, 0.2), (0.4, 0.4, 0.4))) for y in np.arange(-3, 3.1, 0.75)]
    watched, left_alone = Room(*crates), Room(*crates)
    for place in [(0, 0), (0.5, 1), (1, -1)]:
        left_alone.look(*place)
        watched.look(*place)
        assert all(item.box_quality > 0.1 for item in watched.map.objects())
    assert repr(watched.map.objects()) == repr(left_alone.map.objects())


def test_a_miss_counts_only_if_it_was_asked_for_and_in_sight():
    screen = Thing("screen", Box((1.5, -1.5, 1), (0.1, 2, 2), -0.8))
    room = Room(CRATE, screen)
    room.look(0.8, 1.4, labels=["crate"])
    before = room.map.objects()[0].confidence
    room.look(2.5, 2.0, labels=["piano"])
    room.look(0.6, -2.8, labels=["crate"])
    assert room.map.objects()[0].confidence == pytest.approx(before)


def test_a_near_view_counts_for_more_than_a_far_one_in_the_label():
    room = Room(CRATE)
    room.look(-1.5, 0, labels=["crate", "trunk"], edit=renamed("trunk"))
    (far,) = room.map.objects()
    room.look(1.0, 0.2, labels=["crate", "trunk"])
    (near,) = room.map.objects()
    assert (far.label, near.label, near.object_id) == ("trunk", "crate", far.object_id)


def test_a_name_that_the_shape_belies_gains_nothing_by_being_repeated():
    pillow = PILLOWS[1]
    places = [*PLACES, (2, 0.4), (0, 2), (0, -2)]
    how = {"labels": ["pillow", "sofa"], "places": places}
    room = tour(pillow, SOFA, edit=renamed("sofa"), **how)
    (found,) = (item for item in room.map.objects() if item.box.iou(pillow.box) > 0.3)
    assert found.label == "pillow" and found.confidence < 0.8


def test_a_sliver_in_line_with_a_known_object_is_no_second_object():
    pillow, post = PILLOWS[1], Thing("post", Box((2.0, 0, 0.4), (0.1, 0.3, 0.8)), (9, 9, 9))
    room = tour(pillow, SOFA, post, places=[(1.6, 1.2), (1.6, -1.2), (2.4, 0.6)], labels=["pillow"])
    sliver = Detection("pillow", 0.6, (946, 328, 974, 350))  # mostly the top of the post
    room.look(0, 0, labels=["pillow"], edit=lambda _: [sliver])
    assert len(room.confirmed()) == 1
    assert all(item.confidence < 0.1 for item in room.map.objects()[1:])


def test_a_thin_thing_is_not_flattened_on_to_the_wall_that_shows_round_it():
    stem = Thing("floor lamp", Box((3.6, 0, 0.65), (0.06, 0.06, 1.3)))
    shade = Thing("floor lamp", Box((3.6, 0, 1.45), (0.4, 0.4, 0.3)))
    (found,) = tour(stem, shade, edit=joined).confirmed()
    assert found.box.iou(Box((3.6, 0, 0.8), (0.4, 0.4, 1.6))) > 0.5


def test_colour_is_that_of_the_thing_and_not_of_what_shows_through_it():
    bars = [Box((2.5, y, 0.5), (0.05, 0.1, 1.0)) for y in (-0.3, 0, 0.3)]
    (found,) = tour(*(Thing("gate", bar, (15, 15, 15)) for bar in bars), edit=joined).map.objects()
    assert found.color_name == "black"


def test_two_labels_on_the_same_pixels_are_rivals_for_one_object():
    room = tour(CRATE, edit=lambda found: [*found, replace(found[0], label="trunk", score=0.58)])
    (found,) = room.map.objects()
    assert found.label == "crate"
    assert 0 < found.other_labels["trunk"] < found.label_confidence


@pytest.mark.parametrize(("score", "label"), [(0.6, "picture"), (0.2, "photo")])
def test_a_near_tie_between_a_kind_and_its_general_name_goes_to_the_general(score, label):
    def both(found):
        return [replace(found[0], label="photo"), replace(found[0], score=score)]

    (found,) = tour(PICTURE, edit=both).confirmed()
    assert found.label == label
    assert found.label_confidence > 0.6


def test_the_scale_of_the_scores_does_not_matter():
    low, high = (
        tour(CRATE, edit=lambda found, score=score: [replace(found[0], score=score)])
        for score in (0.04, 0.9)
    )
    assert low.confirmed()[0].confidence == high.confirmed()[0].confidence
