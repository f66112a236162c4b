import numpy as np
import pytest
from scipy import ndimage

from tests.models.boxes import as_call, asked_labels, picture, true_boxes
from tests.models.examples import connected
from tests.models.servers import WIRES
from tests.models.wires import error
from xiao_hei_vln.detection import Detection
from xiao_hei_vln.errors import DetectorError
from xiao_hei_vln.messages import ImageFrame
from xiao_hei_vln.models.detection.vlm_detector import VlmDetector
from xiao_hei_vln.models.request import ToolCall
from xiao_hei_vln.perception.views import overlaps

GREY = ImageFrame.from_rgb(np.full((640, 1920, 3), 127, np.uint8))
ROOM = [
    Detection("chair", 1, (900, 330, 980, 460)),
    Detection("chair", 1, (380, 300, 450, 400)),
    Detection("lamp", 1, (1400, 140, 1440, 230)),
    Detection("sofa", 1, (1840, 320, 2010, 420)),  # across the panorama's seam
    Detection("sofa", 1, (1110, 330, 1290, 420)),  # cut by the borders of two views
    Detection("cup", 1, (705, 350, 725, 375)),  # whole in two views
]


def assert_same(found, truth, iou=0.8):
    assert len(found) == len(truth)
    shared = overlaps([item.bbox_xyxy for item in truth], [item.bbox_xyxy for item in found])[0]
    assert [found[index].label for index in shared.argmax(1)] == [item.label for item in truth]
    assert shared.max(1).min() > iou


def cups(centre):
    corners = [(centre - 150 + 80 * i, 230 + 70 * j) for i in range(4) for j in range(3)]
    return [Detection("cup", 1, (u % 1920, v, u % 1920 + 30, v + 30)) for u, v in corners]


@pytest.mark.parametrize("wire", WIRES)
def test_true_boxes_come_back_to_the_panorama_in_one_request(wire):
    with connected(wire, lambda seen: true_boxes(seen, ROOM)) as (server, client):
        found = VlmDetector(client).detect(GREY, ["chair", "lamp", "sofa", "cup"])
    # Perspective stretches the box of the sofa that lies on two views' borders.
    assert_same(found, ROOM, iou=0.75)
    assert len(server.seen) == 1


@pytest.mark.parametrize("wire", ["vllm", "gemini"])
def test_what_the_picture_shows_is_found_where_it_was_painted(wire):
    """The model goes by the pixels alone, so a wrong channel order or layout cannot cancel out."""
    rgb = np.full((640, 1920, 3), 127, np.uint8)
    rgb[260:340, 420:480] = (255, 0, 0)
    rgb[380:430, 1500:1580] = (0, 0, 255)
    frame = ImageFrame.from_rgb(rgb[..., ::-1]).model_copy(update={"encoding": "bgr8"})

    def look(seen):
        shown, boxes = picture(seen).astype(int), []
        height, width = shown.shape[:2]
        for label, channel in (("red box", 0), ("blue box", 2)):
            blobs = ndimage.label(shown[..., channel] - shown[..., 1] > 128)[0]
            for y, x in ndimage.find_objects(blobs):
                corners = x.start / width, y.start / height, x.stop / width, y.stop / height
                boxes.append((label, *corners))
        return as_call(seen, boxes)

    with connected(wire, look) as (_, client):
        found = VlmDetector(client).detect(frame, ["red box", "blue box"])
    red, blue = (420, 260, 480, 340), (1500, 380, 1580, 430)
    assert_same(found, [Detection("red box", 1, red), Detection("blue box", 1, blue)])


@pytest.mark.parametrize("wire", WIRES)
def test_a_view_with_twelve_boxes_is_not_cut_off(wire):
    with connected(wire, lambda seen: true_boxes(seen, cups(960))) as (server, client):
        assert_same(VlmDetector(client).detect(GREY, ["cup"]), cups(960))
    assert len(server.seen) == 1


def test_twelve_in_every_view_are_asked_for_in_parts_and_none_is_lost():
    crowd = [cup for centre in (0, 480, 960, 1440) for cup in cups(centre)]
    short = {"qwen_max_output_tokens": 96}
    with connected("vllm", lambda seen: true_boxes(seen, crowd), **short) as (server, client):
        detector = VlmDetector(client)
        assert_same(detector.detect(GREY, ["cup"]), crowd)
        assert len(server.seen) == 3
        assert_same(detector.detect(GREY, ["cup"]), crowd)
        assert len(server.seen) == 5


@pytest.mark.parametrize("loop", ["the last box", "all the boxes", "a drifting box"])
@pytest.mark.parametrize("mode", ["tools", "json"])
def test_a_reply_that_loops_to_the_cap_keeps_its_boxes_and_is_not_asked_again(loop, mode):
    def looping(seen):
        rows = true_boxes(seen, ROOM[:2]).args["boxes"]
        drifting = [
            {**rows[-1], "bbox_2d": [c + i for c in rows[-1]["bbox_2d"]]} for i in range(200)
        ]
        more = {"the last box": rows[-1:] * 200, "all the boxes": rows * 100}.get(loop, drifting)
        return ToolCall("report_boxes", {"boxes": rows + more})

    with connected("vllm", looping, qwen_call_mode=mode) as (server, client):
        assert_same(VlmDetector(client).detect(GREY, ["chair"]), ROOM[:2])
    assert len(server.seen) == 1


def test_whole_boxes_are_kept_when_the_rest_cannot_be_had():
    with connected("vllm", lambda seen: error("vllm", 401, "No"), qwen_max_output_tokens=16) as (
        server,
        client,
    ):
        server.script(lambda seen, _: true_boxes(seen, cups(960)))
        found = VlmDetector(client).detect(GREY, ["cup"])
    assert 2 <= len(found) < 12
    assert_same(found, cups(960)[: len(found)])


def test_marks_lower_the_score_and_overlapping_labels_are_defined():
    names = ["photo", "photo (hidden)", "Photo, unsure"]
    rows = [(name, 0.1 + i / 10, 0.2, 0.15 + i / 10, 0.3) for i, name in enumerate(names)]
    with connected("vllm", lambda seen: as_call(seen, rows)) as (server, client):
        found = VlmDetector(client).detect(GREY, ["photo", "picture"])
    assert [(item.score, item.partial) for item in found] == [
        (0.9, False),
        (0.6, True),
        (0.3, False),
    ]
    assert '"photo": a small framed photograph' in server.seen[0].user
    assert server.seen[0].images[0].shape == (896, 1280, 3)


def test_one_malformed_box_does_not_cost_the_others():
    def sloppy(seen):
        rows = true_boxes(seen, ROOM[:2]).args["boxes"]
        return ToolCall("report_boxes", {"boxes": [*rows, {"bbox_2d": [1, 2], "label": "chair"}]})

    with connected("vllm", sloppy) as (server, client):
        assert_same(VlmDetector(client).detect(GREY, ["chair"]), ROOM[:2])
    assert len(server.seen) == 1


def test_many_labels_and_a_short_context_still_fit():
    labels = ["chair", *(f"kind of thing {number}" for number in range(99))]
    options = {"server": {"context": 2560}}
    with connected("vllm", lambda seen: true_boxes(seen, ROOM), **options) as (server, client):
        assert_same(VlmDetector(client).detect(GREY, labels), ROOM[:2])
    assert sorted(label for seen in server.seen for label in asked_labels(seen)) == sorted(labels)


def test_only_asked_for_labels_come_back_however_the_model_spells_them():
    rows = [("Chairs", 0.1, 0.1, 0.2, 0.2), ("office_chair", 0.4, 0.4, 0.3, 0.3)]
    rows += [("giraffe", 0.6, 0.1, 0.7, 0.2), ("chair", 0.7, 0.7, 0.7, 0.7)]
    with connected("vllm", lambda seen: as_call(seen, rows)) as (_, client):
        found = VlmDetector(client).detect(GREY, ["chair", "lamp"])
    assert [item.label for item in found] == ["chair", "chair"]


def test_pixel_coordinates_are_sent_back():
    pixels = {"boxes": [{"bbox_2d": [1100, 900, 1250, 1200], "label": "chair"}]}
    with connected("vllm", lambda seen: true_boxes(seen, ROOM)) as (server, client):
        server.script(ToolCall("report_boxes", pixels))
        assert_same(VlmDetector(client).detect(GREY, ["chair"]), ROOM[:2])
    assert "not pixels" in server.seen[1].user


def test_seeing_nothing_is_an_empty_list_and_no_label_is_no_request():
    with connected("gemini", lambda seen: as_call(seen, [])) as (server, client):
        detector = VlmDetector(client)
        assert detector.detect(GREY, ["chair"]) == detector.detect(GREY, [" "]) == []
    assert len(server.seen) == 1


@pytest.mark.parametrize(
    ("reply", "words"),
    [
        (error("vllm", 400, "Qwen/Qwen3-4B is not a multimodal model"), "vision model"),
        (error("vllm", 401, "Unauthorized"), "API key"),
        ("There are no chairs.", "no usable boxes"),
        ("0" * 10_000, "XIAO_HEI_QWEN_MAX_OUTPUT_TOKENS"),
    ],
    ids=["no vision", "bad key", "prose", "always cut off"],
)
def test_loss_of_vision_is_an_error_and_never_nothing_seen(reply, words):
    with connected("vllm", lambda seen: reply, qwen_image_long_edge=256) as (server, client):
        with pytest.raises(DetectorError, match=words):
            VlmDetector(client).detect(GREY, ["chair"])
        assert all(seen.images for seen in server.seen)
