"""The map's corrections, odd inputs and saves."""

import io
import json
from pathlib import Path

import numpy as np
import pytest

from tests.perception.room import OFFSET, Room
from tests.perception.things import (
    CRATE,
    PICTURE,
    PLACES,
    TABLE,
    VASE,
    spilled,
    tour,
)
from xiao_hei_vln.detection import Detection
from xiao_hei_vln.errors import InputError
from xiao_hei_vln.messages import ImageFrame, LidarScan
from xiao_hei_vln.perception.mapping.object_map import ObjectMap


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
