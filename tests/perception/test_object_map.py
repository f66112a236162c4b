import io
import json
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from scipy import ndimage

from tests.perception.room import OFFSET, Room, Thing
from xiao_hei_vln.detection import Detection
from xiao_hei_vln.errors import InputError
from xiao_hei_vln.geometry import Box
from xiao_hei_vln.messages import ImageFrame, LidarScan
from xiao_hei_vln.perception.mapping.object_map import ObjectMap

PLACES = [(0.0, 0.0), (1.0, 1.4), (1.2, -1.3)]
CRATE = Thing("crate", Box((2.6, 0.2, 0.3), (0.5, 0.8, 0.6), 0.4))
TABLE = Thing("table", Box((2.6, 0, 0.2), (0.9, 1.4, 0.4)), (120, 70, 30))
VASE = Thing("vase", Box((2.5, 0.2, 0.55), (0.16, 0.16, 0.3)), (40, 90, 200))
PICTURE = Thing("picture", Box((3.9875, 0.4, 1.6), (0.025, 0.6, 0.45)))
SOFA = Thing("sofa", Box((3.4, 0, 0.22), (1.0, 2.6, 0.44)), (130, 130, 130))
PILLOWS = [Thing("pillow", Box((3.5, y, 0.62), (0.18, 0.45, 0.36))) for y in (-0.47, 0, 0.47)]


def tour(*things, places=PLACES, floor_z=0.0, **how):
    room = Room(*things, floor_z=floor_z)
    for place in places:
        room.look(*place, **how)
    return room


def boxes_only(detections):
    return [replace(item, mask=None) for item in detections]


def spilled(detections):
    return [
        replace(
            item,
            bbox_xyxy=tuple(np.add(item.bbox_xyxy, [-3, -3, 3, 3])),
            mask=ndimage.binary_dilation(np.pad(item.mask, 3), iterations=3),
        )
        for item in detections
    ]


def halves(detections):
    (item,) = detections
    x1, y1, x2, y2 = item.window
    cut = (x2 - x1) // 2
    return [
        replace(item, bbox_xyxy=(x1, y1, x1 + cut, y2), mask=item.mask[:, :cut]),
        replace(item, bbox_xyxy=(x1 + cut, y1, x2, y2), mask=item.mask[:, cut:]),
    ]


def joined(detections):
    corners = np.array([item.bbox_xyxy for item in detections])
    return [Detection(detections[0].label, 0.6, (*corners[:, :2].min(0), *corners[:, 2:].max(0)))]


def renamed(label):
    return lambda detections: [replace(item, label=label) for item in detections]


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


def test_relabel_and_reject_outlast_later_detections():
    room = tour(VASE, TABLE, places=PLACES[:1])
    ids = {item.label: item.object_id for item in room.map.objects()}
    room.map.relabel(ids["vase"], "bottle")
    room.map.reject(ids["table"])
    for place in PLACES[1:]:
        room.look(*place)
    assert [(item.object_id, item.label) for item in room.map.objects()] == [
        (ids["vase"], "bottle")
    ]
    assert room.map.resolve(ids["table"]) is None
    with pytest.raises(KeyError, match="99"):
        room.map.reject(99)


@pytest.mark.parametrize("every", [1, 2])
def test_colour_and_crop_come_from_an_image_of_any_size(every):
    room = Room(VASE, TABLE)
    frame, detections = room.see(1, 0)
    room.map.add_scan(room.scan(1, 0), room.pose(1, 0))
    frame = ImageFrame.from_rgb(frame.rgb()[::every, ::every])
    room.map.observe(frame, room.pose(1, 0), spilled(detections), ["vase", "table"], 0)
    vase, table = room.map.objects()
    assert (vase.color_name, vase.color_rgb, table.color_name) == ("blue", VASE.rgb, "brown")
    crop = room.map.crop(vase.object_id)
    assert tuple(crop[len(crop) // 2, crop.shape[1] // 2]) == VASE.rgb
    assert max(room.map.crop(table.object_id).shape) <= 96


def test_the_image_is_not_read_when_nothing_was_detected():
    room = Room()
    unreadable = ImageFrame(width=1920, height=640, step=5760, data=b"")
    room.map.observe(unreadable, room.pose(0, 0), [], ["vase"], 7)
    assert room.map.scene().tick_id == 7


@pytest.mark.parametrize("lidar", [True, False])
def test_odd_detections_give_finite_boxes_or_nothing(lidar):
    room = Room(CRATE)
    frame, _ = room.see(0, 0)
    odd = [
        Detection("a", 0.5, (0, 0, 1920, 640)),
        Detection("b", 0.5, (-30, -30, 20, 10)),
        Detection("c", 0.5, (100, 630, 140, 700), np.ones((70, 40), np.uint8)),
        Detection("d", 0.5, (300, 300, 301, 301), np.ones((1, 1), bool)),
        Detection("e", 0.5, (400, 300, 420, 320), np.zeros((20, 20), bool)),
        Detection("f", 0.5, (500, 300, 520, 320), np.ones((3, 3), bool)),
        Detection("dropped", 0.5, (50, 50, 40, 40)),
        Detection("dropped", 0.5, (np.nan, 0, 10, 10)),
        Detection("dropped", np.nan, (0, 0, 10, 10)),
    ]
    for place in PLACES:
        scan = room.scan(*place) if lidar else LidarScan(points=[])
        room.map.add_scan(scan, room.pose(*place))
        room.map.observe(frame, room.pose(*place), odd, list("abcdef"), 0)
        assert "dropped" not in {item.label for item in room.map.objects()}
        for item in room.map.objects():
            assert np.isfinite([*item.box.center, item.confidence, item.box_quality]).all()
            assert min(item.box.size) > 0


def test_the_scene_graph_lists_confirmed_objects_and_their_viewpoints():
    graph = json.loads(json.dumps(tour(VASE, TABLE).map.scene().to_dict()))
    assert [item["label"] for item in graph["objects"]] == ["vase", "table"]
    assert graph["objects"][0]["observing_viewpoint_ids"] == [1, 2, 3]
    assert graph["room"]["viewpoint_tick_ids"] == [1, 2, 3]


def test_a_saved_map_is_small_and_carries_on_where_it_stopped():
    room = tour(VASE, TABLE, PICTURE, places=PLACES[:2], floor_z=0.2)
    room.map.relabel(0, "bottle")
    before, crop = room.map.objects(), room.map.crop(0)
    file = io.BytesIO()
    np.savez_compressed(file, **room.map.to_arrays())
    assert file.tell() < 400_000
    file.seek(0)
    room.map = ObjectMap.from_arrays(np.load(file, allow_pickle=False), OFFSET)

    def summary(objects):
        return [
            (item.object_id, item.label, item.box, round(item.confidence, 5)) for item in objects
        ]

    assert summary(room.map.objects()) == summary(before)
    assert room.map.floor_z == 0.2
    assert np.array_equal(room.map.crop(0), crop)
    room.look(*PLACES[2])
    assert [len(item.seen_from) for item in room.map.objects()] == [3, 3, 3]


def test_an_exact_save_has_the_same_future():
    rooms = [tour(VASE, TABLE, PICTURE, places=PLACES[:2]) for _ in range(2)]
    rooms[1].map = ObjectMap.from_arrays(rooms[1].map.to_arrays(exact=True), OFFSET)
    for room in rooms:
        room.look(*PLACES[2])
    whole, restored = ([vars(item) for item in room.map.objects()] for room in rooms)
    assert restored == whole


def test_an_older_save_still_loads():
    saves = Path(__file__).parents[1] / "replay/fixtures/run-format-1/saves"
    with np.load(saves / "0000200.npz") as file:
        arrays = {name.removeprefix("objects."): file[name] for name in file}
    assert ObjectMap.from_arrays(arrays, OFFSET).scene().objects


def test_an_empty_map_can_be_saved():
    assert ObjectMap.from_arrays(ObjectMap(OFFSET).to_arrays(), OFFSET).objects() == []


@pytest.mark.parametrize(
    ("change", "message"),
    [({"version": np.array(99)}, "version 99"), ({"index": np.zeros(3, np.uint8)}, "damaged")],
)
def test_a_bad_save_is_refused(change, message):
    with pytest.raises(InputError, match=message):
        ObjectMap.from_arrays(ObjectMap(OFFSET).to_arrays() | change, OFFSET)
