import json
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from xiao_hei_vln.cli import eval_perception
from xiao_hei_vln.detection import Detection
from xiao_hei_vln.evals.perception.stages import match, stage_of
from xiao_hei_vln.evals.perception.views import PosedScene
from xiao_hei_vln.geometry import Box
from xiao_hei_vln.perception.panorama import Camera
from xiao_hei_vln.scene_graph import SceneObject

OBJECTS = """0 1 0 -0.05 10 10 0.1 0 "floor"
1 3 1 0.4 0.6 0.6 0.8 0 "box"
2 3 -1.5 0.4 0.6 0.6 0.8 0 "box"
3 4 3 0.5 0.3 0.3 1 0 "vase"
"""
SPOTS = [(0, 0), (0.5, 1.5), (0.8, -2), (1, 0), (0, 2.5), (0, -1)]


def thing(x, label="cup", size=0.2, **fields):
    return SceneObject(round(100 * x), label, Box((x, 0, 1), (size, 0.2, 0.2)), **fields)


@pytest.mark.parametrize(
    ("found", "detected", "stage"),
    [
        ([], False, "not detected"),
        ([thing(0.45)], True, "not lifted"),
        ([thing(0, "bowl", other_labels={"cup": 0.3})], True, "misnamed"),
        ([thing(-0.3, size=0.9)], True, "merged"),
        ([thing(0, confidence=0.4)], True, "unconfirmed"),
        ([thing(0), thing(0.3)], True, "duplicated"),
        ([thing(0.39)], True, "badly boxed"),
        ([thing(0.01)], True, "good"),
    ],
)
def test_the_stage_that_lost_an_object(found, detected, stage):
    true, neighbour = thing(0), thing(-0.5, size=0.25)
    matched = match([item for item in found if item.confidence >= 0.5], [true, neighbour])
    assert stage_of(true, found, matched, {0} if detected else set()) == stage


def test_matching_is_one_to_one_and_makes_as_many_pairs_as_it_can():
    truth, found = [thing(0), thing(0.35)], [thing(0.02), thing(-0.3)]
    assert match(found, truth) == {0: found[1], 35: found[0]}
    assert match([replace(found[0], label="mug")], truth) == {}


@pytest.fixture
def room():
    folder = Path("scenes/room")
    (folder / "views").mkdir(parents=True)
    (folder / "object_list.txt").write_text(OBJECTS)
    views = [
        {"image": f"{index}.png", "x": x, "y": y, "yaw": 0, "visible_ids": [1, 2, 3]}
        for index, (x, y) in enumerate(SPOTS)
    ]
    for index, view in enumerate(views):
        Image.fromarray(np.full((32, 96, 3), index, np.uint8)).save(
            folder / "views" / view["image"]
        )
    (folder / "views/views.json").write_text(json.dumps(views), "utf-16")
    case = {"scene": "room", "type": "numerical", "question": "How many boxes?", "answer": 2}
    Path("cases.jsonl").write_text(json.dumps(case))
    return folder


class BlindToVases:
    def __init__(self, folder):
        self.posed = PosedScene.load(folder)

    def detect(self, image, labels):
        assert labels == ["box", "vase"]
        view = self.posed.view_of(image)
        camera = Camera.at(view.pose(), self.posed.camera_offset)
        boxes = [item.box for item in self.posed.scene.objects if item.label == "box"]
        return [Detection("box", 0.8, camera.project_box(box)) for box in boxes]


def test_the_benchmark_from_pictures_to_points_and_again_from_its_cache(room, cli, monkeypatch):
    monkeypatch.setattr(eval_perception, "ready_detector", lambda *_: BlindToVases(room))
    command = "eval", "perception", room, "--cases", "cases.jsonl", "--detections", "kept"
    subsets = json.loads(cli(*command, "--json")[1])["subsets"]
    assert [item["views"] for item in subsets.values()] == [3, 3, 6]
    whole = subsets["all"]
    assert [row["stage"] for row in whole["objects"]] == ["good", "good", "not detected"]
    assert (whole["recall"], whole["precision"], whole["points"]) == (2 / 3, 1, 1)

    monkeypatch.setattr(eval_perception, "ready_detector", None)
    assert json.loads(cli(*command, "--json", "--views", "all")[1])["subsets"] == {"all": whole}
    status, out, _ = cli(*command, "--views", "odd", "--details")
    assert status == 0 and "BlindToVases (cached)" in out and "not detected vase 3" in out
    next(Path("kept").iterdir()).write_text("{")
    status, _, error = cli(*command)
    assert status == 2 and "delete it" in error


def test_recorded_boxes_answer_to_the_nouns_of_each_question(room, cli):
    posed = PosedScene.load(room)
    recorded = {
        view.image: [
            {"label": "cardboard box", "score": 0.9, "bbox_xyxy": found.bbox_xyxy}
            for found in BlindToVases(room).detect(snapshot.image, ["box", "vase"])
        ]
        for view, snapshot in zip(posed.views, posed.snapshots(), strict=True)
    }
    path = room / "views/vlm_boxes.json"
    path.write_text(json.dumps({"labels": ["cardboard box"], "views": recorded}))
    command = "eval", "perception", room, "--cases", "cases.jsonl", "--views", "odd", "--json"
    result = json.loads(cli(*command, "--boxes", "recorded", "--own-nouns")[1])["subsets"]["odd"]
    assert (result["points"], result["confirmed"]) == (1, 2)
    assert json.loads(cli(*command, "--boxes", "true")[1])["subsets"]["odd"]["recall_2d"] == 1
    path.write_text(json.dumps({"labels": ["box"], "views": {}}))
    status, _, error = cli(*command, "--boxes", "recorded")
    assert status == 2 and "no boxes for 0.png" in error


def test_a_view_takes_the_sweep_that_was_made_from_its_spot(room, cli):
    (room / "sweeps").mkdir()
    row = {"image": "a.jpg", "x": 0.5, "y": 1.5, "yaw": 0, "scan": "a.npy"}
    (room / "sweeps/views.json").write_text(json.dumps([row]))
    np.save(room / "sweeps/a.npy", np.ones((7, 3)))
    sizes = [len(each.registered_scan.points) for each in PosedScene.load(room).snapshots()]
    assert [size == 7 for size in sizes] == [False, True, False, False, False, False]
    (room / "sweeps/a.npy").write_text("cut short")
    status, _, error = cli("eval", "perception", room, "--boxes", "true")
    assert status == 2 and "a.npy: is not a lidar sweep" in error


@pytest.mark.parametrize(
    ("text", "reason"),
    [
        ("[", "Invalid JSON"),
        ("[]", "lists no view"),
        ('[{"image": "0.png", "x": 0, "y": "far", "yaw": 0}]', "view 1: y:"),
        ('[{"image": "gone.png", "x": 0, "y": 0, "yaw": 0}]', "gone.png"),
    ],
)
def test_a_bad_list_of_views_is_named(room, cli, text, reason):
    (room / "views/views.json").write_text(text)
    status, _, error = cli("eval", "perception", room)
    assert status == 2 and reason in error
