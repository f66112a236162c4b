"""Whether an object is believed, and under which name."""

from dataclasses import replace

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
from xiao_hei_vln.perception.mapping.tracking.neighbours import shadow_shares


def test_confidence_grows_with_places_and_not_with_repeats():
    once, repeated, moved = (
        tour(CRATE, places=places).map.objects()[0]
        for places in (PLACES[:1], PLACES[:1] * 4, PLACES[:2])
    )
    assert 0.5 <= once.confidence < 0.9
    assert repeated.confidence == pytest.approx(once.confidence, abs=0.03)
    assert 1 - moved.confidence < 0.5 * (1 - once.confidence)
    assert moved.box_quality > once.box_quality
    assert moved.seen_from == tuple(PLACES[:2])


@pytest.mark.parametrize("when", range(3))
def test_a_detection_that_other_places_do_not_repeat_is_refuted(when):
    room = Room(CRATE)
    for number, place in enumerate(PLACES):
        room.look(*place, edit=None if number == when else lambda _: [])
    assert not room.confirmed()


def test_a_plant_s_pot_is_doubted_where_a_vase_on_a_table_is_not():
    plant = Thing("plant", Box((2.6, 2.5, 0.6), (0.5, 0.5, 1.2)), (30, 140, 40))
    pot = Box((2.6, 2.5, 0.2), (0.4, 0.4, 0.4))
    room = Room(plant, TABLE, VASE)
    for place in PLACES:
        outline = room.map.camera_at(room.pose(*place)).project_box(pot)
        room.look(*place, edit=lambda found, box=outline: [*found, Detection("vase", 0.3, box)])
    vases = [item for item in room.map.objects() if item.label == "vase"]
    part, whole = sorted(vases, key=lambda item: -item.box.xy[1])
    assert part.confidence < whole.confidence - 0.1


@pytest.mark.parametrize("label", ["bed", "cup", "sofa", "wall lamp"])
@pytest.mark.parametrize("size", [(0.12, 0.12, 0.15), (0.1, 1.6, 0.6), (1.0, 2.2, 1.8)])
def test_a_perfect_detector_is_believed_from_three_places_whatever_the_size(label, size):
    thing = Thing(label, Box((3.0, 0, 0.4 + size[2] / 2), size))
    room = tour(thing, labels=[label, "pillow"])
    assert [(item.label, item.label_confidence > 0.8) for item in room.confirmed()] == [
        (label, True)
    ]


def test_evidence_keeps_adding_up():
    places = [(x, y) for x in (0, 0.8, -0.8) for y in (0, 1.2, -1.2, 2.4)]
    room, doubts = Room(VASE, TABLE), []
    for place in places:
        room.look(*place, labels=["vase"])
        doubts.append(1 - room.map.objects()[0].confidence)
    assert doubts[-1] < 0.85 * doubts[4] and doubts[4] < 0.85 * doubts[1]


def with_clutter(label, count, dice):
    """An edit that adds false detections, in other places each time."""

    def edit(found):
        starts = dice.uniform((0, 250), (1800, 330), (count, 2))
        return [*found, *(Detection(label, 0.6, (x, y, x + 50, y + 40)) for x, y in starts)]

    return edit


def test_a_precise_detector_is_believed_sooner_than_a_noisy_one():
    def first_sight(clutter):
        room = Room(CRATE, TABLE, VASE)
        edit = with_clutter("table", clutter, np.random.default_rng(0))
        for place in [*PLACES, (-1, 1), (-1, -1)]:
            room.look(*place, labels=["table"], edit=edit)
        room.look(1.0, 0.2, labels=["vase"])
        return max(item.confidence for item in room.map.objects() if item.label == "vase")

    assert first_sight(clutter=0) > first_sight(clutter=4) + 0.15


def test_two_places_that_agree_outweigh_three_misses():
    room = tour(VASE, TABLE, places=PLACES[1:], labels=["vase"])
    for place in [(0, 0), (-0.8, 1), (-0.8, -1)]:
        room.look(*place, labels=["vase"], edit=lambda _: [])
    assert len(room.confirmed("vase")) == 1


def test_a_noisy_detector_s_patch_of_bare_wall_is_doubted_more_than_a_picture():
    def belief(*things):
        room, noisy = Room(CRATE, *things), with_clutter("crate", 3, np.random.default_rng(0))
        for place in [*PLACES, (-1, 1), (-1, -1), (2, 2)]:
            patch = [] if things else Room(PICTURE).see(*place)[1]
            room.look(*place, labels=["crate", "picture"], edit=lambda f, p=patch: noisy([*f, *p]))
        return max(item.confidence for item in room.map.objects() if item.label == "picture")

    assert belief() < belief(PICTURE) - 0.2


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
    room.look(2.5, 2.0, labels=["piano"])
    room.look(0.6, -2.8, labels=["crate"])
    assert room.map.tracks()[0].evidence.missed == 0
    room.look(0.2, 0.8, labels=["crate"], edit=lambda _: [])
    assert room.map.tracks()[0].evidence.missed > 0.5


def test_a_near_view_counts_for_more_than_a_far_one_in_the_label():
    room = Room(CRATE)
    room.look(-1.5, 0, labels=["crate", "trunk"], edit=renamed("trunk"))
    (far,) = room.map.objects()
    room.look(1.0, 0.2, labels=["crate", "trunk"])
    (near,) = room.map.objects()
    assert (far.label, near.label, near.object_id) == ("trunk", "crate", far.object_id)


def test_a_name_that_the_shape_belies_is_doubted_and_not_vetoed():
    def belief(label):
        how = {"labels": ["pillow", "sofa"], "edit": renamed(label)}
        room = tour(PILLOWS[1], SOFA, **how)
        (found,) = (item for item in room.map.objects() if item.box.iou(PILLOWS[1].box) > 0.3)
        assert found.label == label
        return found.confidence * found.label_confidence

    assert 0.5 < belief("sofa") < belief("pillow") - 0.05


def test_a_sliver_in_line_with_a_known_object_is_no_second_object():
    pillow, post = PILLOWS[1], Thing("post", Box((2.0, 0, 0.4), (0.1, 0.3, 0.8)), (9, 9, 9))
    room = tour(pillow, SOFA, post, places=[(1.6, 1.2), (1.6, -1.2), (2.4, 0.6)], labels=["pillow"])
    sliver = Detection("pillow", 0.6, (946, 328, 974, 350))  # mostly the top of the post
    room.look(0, 0, labels=["pillow"], edit=lambda _: [sliver])
    assert len(room.confirmed()) == 1
    assert all(item.confidence < 0.1 for item in room.map.objects()[1:])


def test_only_a_namesake_that_was_seen_better_casts_a_shadow():
    whole = tour(CRATE).map.tracks()[0]
    piece = tour(CRATE, places=PLACES[:1], edit=lambda found: halves(found)[:1]).map.tracks()[0]
    other = tour(CRATE, places=PLACES[:1], edit=renamed("trunk")).map.tracks()[0]
    shares = shadow_shares([piece, other, whole], [piece, other, whole])
    assert shares == pytest.approx([1, 0, 0], abs=0.1)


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


def test_the_scale_of_the_scores_does_not_matter():
    low, high = (
        tour(CRATE, edit=lambda found, score=score: [replace(found[0], score=score)])
        for score in (0.04, 0.9)
    )
    assert low.confirmed()[0].confidence == high.confirmed()[0].confidence


def test_a_low_score_for_being_half_hidden_casts_no_doubt_on_the_name():
    def belief_in_vase(**marks):
        def edit(found):
            return [replace(d, **marks) if d.label == "vase" else d for d in found]

        room = tour(VASE, TABLE, CRATE, PICTURE, places=[*PLACES, (-1, 1), (-1, -1)], edit=edit)
        return max(item.confidence for item in room.map.objects() if item.label == "vase")

    plain, hidden = belief_in_vase(), belief_in_vase(score=0.3, partial=True)
    assert hidden == pytest.approx(plain, abs=0.03)
    assert belief_in_vase(score=0.3) < hidden - 0.03
