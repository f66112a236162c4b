"""The panorama logic, loading and the commands, round a model that needs no torch."""

import json
import socket
import threading

import numpy as np
import pytest
from PIL import Image

from tests.perception.painted import BLUE, GREEN, RED, PatchModel, paint
from tests.perception.test_sidecar import running
from xiao_hei_vln.errors import DetectorError, InputError
from xiao_hei_vln.messages import ImageFrame
from xiao_hei_vln.models.detection import factory
from xiao_hei_vln.perception.detectors import loading, local, wording
from xiao_hei_vln.perception.detectors.box_model import Runtime
from xiao_hei_vln.perception.detectors.inputs import read_panorama
from xiao_hei_vln.perception.detectors.local import LocalDetector
from xiao_hei_vln.perception.detectors.panoramic import find_objects
from xiao_hei_vln.perception.sidecar.client import SidecarDetector
from xiao_hei_vln.perception.sidecar.protocol import from_reply
from xiao_hei_vln.perception.sidecar.server import create_app
from xiao_hei_vln.perception.views import overlaps
from xiao_hei_vln.settings import Settings

CHAIR, SEAM = (760, 280, 850, 380), (1880, 300, 1970, 370)
ROOM = paint((RED, CHAIR), (GREEN, SEAM))
MEANINGS = {RED: {"chair": 0.6}, GREEN: {"couch": 0.5}}


@pytest.fixture
def installed(monkeypatch):
    """Stands in for torch and the weights. Only the name "absent" fails to load."""

    def load(name, runtime, cache):
        if name == "absent":
            raise InputError("cannot load absent. Set XIAO_HEI_PERCEPTION_MODEL")
        return PatchModel(MEANINGS)

    monkeypatch.setattr(factory, "find_spec", lambda name: object())
    monkeypatch.setattr(Runtime, "best", Runtime)
    monkeypatch.setattr(loading, "load_box_model", load)
    Image.fromarray(ROOM).save("room.png")


def test_each_object_is_reported_once_under_the_name_that_was_asked():
    found = find_objects(PatchModel(MEANINGS), ROOM, ["Sofa", "chair", "piano"])
    assert [item.label for item in found] == ["chair", "Sofa"]
    assert (overlaps([CHAIR, SEAM], [item.bbox_xyxy for item in found])[0].diagonal() > 0.85).all()
    assert found[1].bbox_xyxy[0] < 1920 < found[1].bbox_xyxy[2]


def test_a_second_look_finds_what_is_too_small_for_the_first():
    panorama, meanings = paint((RED, (947, 307, 973, 333))), {RED: {"cup": 0.25}}
    model = PatchModel(meanings)
    assert len(find_objects(model, panorama, ["cup"])) == 1
    assert model.pictures == 7
    assert find_objects(PatchModel(meanings), panorama, ["cup"], second_looks=0) == []


def test_a_sofa_too_near_for_one_view_is_one_sofa():
    (found,) = find_objects(PatchModel(MEANINGS), paint((GREEN, (620, 330, 1300, 450))), ["sofa"])
    assert found.bbox_xyxy[::2] == pytest.approx((620, 1300), abs=8)


def test_a_distractor_keeps_a_vase_from_being_a_lamp():
    model = PatchModel({RED: {"lamp": 0.25, "vase": 0.9}, GREEN: {"lamp": 0.25, "vase": 0.2}})
    (found,) = find_objects(model, ROOM, ["lamp"])
    assert found.bbox_xyxy[0] > 1800


def test_a_wider_name_is_no_distractor():
    kept = wording.distractors(["coffee table", "couch", "horse figurine", "books"])
    assert {"table", "sofa", "sculpture", "book"}.isdisjoint(kept) and "chair" in kept


def test_a_doubtful_name_comes_with_its_rival_on_the_same_box():
    model = PatchModel({RED: {"bowl": 0.5, "vase": 0.45, "cup": 0.1}})
    bowl, vase = find_objects(model, ROOM, ["cup", "vase", "bowl"])
    assert (bowl.label, vase.label, bowl.bbox_xyxy) == ("bowl", "vase", vase.bbox_xyxy)


def test_a_part_is_not_a_second_object():
    model = PatchModel({RED: {"chair": 0.6}, BLUE: {"chair": 0.3}})
    assert (
        len(find_objects(model, paint((RED, CHAIR), (BLUE, (770, 290, 820, 340))), ["chair"])) == 1
    )


def test_the_robot_starts_while_the_model_loads(installed, monkeypatch):
    downloaded = threading.Event()
    model = PatchModel(MEANINGS)
    monkeypatch.setattr(loading, "load_box_model", lambda *_: downloaded.wait(30) and model)
    detector = factory.build_detector(Settings())
    assert not detector.health()["model_loaded"]
    downloaded.set()
    assert len(detector.detect(ImageFrame.from_rgb(ROOM), ["chair"])) == 1
    assert detector.health()["model_loaded"]


def test_a_failed_load_is_an_outage_and_is_tried_again_later(installed, monkeypatch):
    detector, frame = LocalDetector("absent"), ImageFrame.from_rgb(ROOM)
    for _ in range(2):
        with pytest.raises(DetectorError, match="XIAO_HEI_PERCEPTION_MODEL"):
            detector.detect(frame, ["chair"])
        monkeypatch.setattr(loading, "load_box_model", lambda *_: PatchModel(MEANINGS))
    assert "cannot load" in detector.health()["notes"]
    monkeypatch.setattr(local, "RETRY_SECONDS", 0)
    assert len(detector.detect(frame, ["chair"])) == 1
    with pytest.raises(DetectorError, match="encoding"):
        detector.detect(frame.model_copy(update={"encoding": "yuv422"}), ["chair"])


@pytest.mark.parametrize(
    ("values", "kind"),
    [
        ({}, "local"),
        ({"responder": "qwen"}, "vlm"),
        ({"responder": "gemini", "perception_model": "some/model"}, "local"),
        ({"responder": "gemini", "perception_base_url": "http://127.0.0.1:1"}, "sidecar"),
        ({"responder": "scene_gemini"}, "local"),
        ({"detector": "vlm", "perception_base_url": "http://127.0.0.1:1"}, "vlm"),
    ],
)
def test_the_settings_choose_the_eyes(values, kind):
    assert factory.detector_kind(Settings(**values)) == kind


@pytest.mark.parametrize(
    ("values", "advice"),
    [
        ({}, r'pip install "\.\[perception\]".*XIAO_HEI_PERCEPTION_BASE_URL'),
        ({"perception_model": "yolov8s-worldv2.pt"}, r"\[yolo\]"),
        ({"detector": "sidecar"}, "XIAO_HEI_PERCEPTION_BASE_URL"),
        ({"perception_base_url": "http://:x"}, "XIAO_HEI_PERCEPTION_BASE_URL"),
        ({"detector": "vlm"}, "XIAO_HEI_RESPONDER"),
    ],
)
def test_without_eyes_the_error_says_what_to_set(monkeypatch, values, advice):
    monkeypatch.setattr(factory, "find_spec", lambda name: None)
    with pytest.raises(InputError, match=advice):
        factory.build_detector(Settings(**values))


def test_detect_draws_what_it_lists(installed, cli):
    status, out, _ = cli("detect", "room.png", "--labels", ' chair, "salt, pepper",,')
    assert status == 0 and "chair" in out and "1 found" in out
    changed = (np.array(Image.open("room.detections.png")) != ROOM).any(2)
    assert changed[:, 750:860].any() and not changed[:, 900:].any()


def test_detect_lists_what_is_believable_and_its_json_has_the_faint_too(
    installed, cli, monkeypatch
):
    monkeypatch.setattr(PatchModel, "threshold", 0.55)
    monkeypatch.setitem(MEANINGS, GREEN, {"couch": 0.15})
    arguments = "detect", "room.png", "--labels", "chair,sofa"
    out = cli(*arguments)[1]
    assert "1 found" in out and "sofa" not in out and "weigh 1 under 0.55" in out
    assert "2 found" in cli(*arguments, "--threshold", "0.3")[1]
    assert len(from_reply(json.loads(cli(*arguments, "--json")[1]))) == 2


def test_detect_gives_the_same_json_through_the_sidecar(installed, cli, monkeypatch):
    arguments = "detect", "room.png", "--labels", "chair,sofa", "--json"
    here = json.loads(cli(*arguments)[1])
    with running(create_app(LocalDetector())) as url:
        monkeypatch.setenv("XIAO_HEI_PERCEPTION_BASE_URL", url)
        assert json.loads(cli(*arguments)[1])["detections"] == here["detections"]
        strict = SidecarDetector(url, score_threshold=0.99)
        assert strict.detect(ImageFrame.from_rgb(ROOM), ["chair"]) == []
    assert len(from_reply(here)) == 2
    status, out, error = cli(*arguments)
    assert (status, out) == (1, "") and "cannot be reached" in error


@pytest.mark.parametrize(
    ("arguments", "reason"),
    [
        (["nowhere.png", "--labels", "a"], "nowhere.png: No such file"),
        ([".", "--labels", "a"], "directory"),
        (["room.png", "--labels", " , "], "names nothing"),
        (["room.png", "--labels", "a\x1b[2J"], "control character"),
        (["room.png", "--labels", "a", "--out", "room.png"], "overwrite"),
        (["room.png", "--labels", "a", "--out", "x.txt"], ".png"),
        (["room.png", "--labels", "a", "--model", "absent"], "XIAO_HEI_PERCEPTION_MODEL"),
    ],
)
def test_detect_refuses_bad_input(installed, cli, arguments, reason):
    status, _, error = cli("detect", *arguments)
    assert status == 2 and reason in error


def test_serve_perception_stops_when_its_model_cannot_load(installed, cli):
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    status, _, error = cli("serve-perception", "--port", port, "--model", "absent")
    assert status == 2 and "XIAO_HEI_PERCEPTION_MODEL" in error


def test_other_spellings_of_a_picture_give_the_same_pixels(tmp_path):
    grey = np.random.default_rng(0).integers(0, 255, (20, 60), np.uint8)
    plain, turned = Image.fromarray(grey), Image.Exif()
    turned[0x0112] = 6
    for picture, options in [
        (plain, {}),
        (plain.convert("RGBA"), {}),
        (plain.convert("P"), {}),
        (Image.fromarray(grey.astype(np.uint16) * 257), {}),
        (plain.rotate(90, expand=True), {"exif": turned}),
        (Image.fromarray(np.pad(grey, ((5, 5), (0, 0)))), {}),
    ]:
        picture.save(tmp_path / "misnamed.jpg", "PNG", **options)
        assert (read_panorama(tmp_path / "misnamed.jpg") == grey[..., None]).all()


def test_a_huge_picture_is_refused_before_it_is_decoded(tmp_path):
    Image.new("1", (12000, 4000)).save(tmp_path / "huge.png")
    with pytest.raises(InputError, match="pixels"):
        read_panorama(tmp_path / "huge.png")
