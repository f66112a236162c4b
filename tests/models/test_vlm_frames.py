"""The model as eyes, on an ordinary camera's frame."""

import pytest
from scipy import ndimage

from tests.models.boxes import as_call, asked_labels, picture
from tests.models.examples import connected
from tests.perception.test_plain_frames import assert_furnished, photograph
from xiao_hei_vln.models.detection.vlm_detector import VlmDetector


def look(seen, in_pixels=False):
    """The model goes by the pixels alone, so a wrong scale or padding cannot cancel out."""
    shown, boxes = picture(seen).astype(int), []
    height, width = shown.shape[:2]
    for label, channel in (("chair", 0), ("sofa", 1)):
        for y, x in ndimage.find_objects((shown[..., channel] - shown[..., 2] > 128) * 1):
            boxes.append(
                (label, x.start / width, y.start / height, x.stop / width, y.stop / height)
            )
    return as_call(seen, boxes, (width, height) if in_pixels else (1000, 1000))


@pytest.mark.parametrize("size", [(640, 480), (720, 1280)])
@pytest.mark.parametrize(
    ("wire", "model", "in_pixels", "edge"),
    [
        ("vllm", "Qwen/Qwen3.5-4B", False, None),
        ("vllm", "Qwen/Qwen2.5-VL-7B", True, 980),
        ("vllm", "my-model", True, 1000),
        ("vllm", "my-model", False, 1000),
        ("gemini", None, False, 1000),
    ],
)
def test_a_frame_is_one_picture_in_one_request(wire, model, in_pixels, edge, size):
    frame = photograph(*size)
    named = {"qwen_model": model, "server": {"models": [model]}} if model else {}
    with connected(wire, lambda seen: look(seen, in_pixels), **named) as (server, client):
        assert_furnished(VlmDetector(client).detect(frame, ["chair", "sofa"]), frame, 0.005)
    ((shown,),) = [seen.images for seen in server.seen]
    if edge:
        assert shown.shape[:2] == (edge, edge)
    else:
        assert shown.shape[1] / shown.shape[0] == pytest.approx(size[0] / size[1], abs=0.01)


def test_a_qwen3_that_answers_in_pixels_is_shown_a_square():
    frame = photograph()
    with connected("vllm", lambda seen: look(seen, in_pixels=True)) as (server, client):
        assert_furnished(VlmDetector(client).detect(frame, ["chair", "sofa"]), frame, 0.005)
    assert server.seen[-1].images[0].shape[:2] == (1000, 1000)


def test_marks_duplicates_and_a_box_in_the_padding():
    boxes = [
        ("cup", 0.1, 0.1, 0.2, 0.2),
        ("cup", 0.2, 0.2, 0.1, 0.1),
        ("cup (hidden)", 0.3, 0.1, 0.4, 0.2),
        ("cup (unsure)", 0.5, 0.1, 0.6, 0.2),
        ("cup", 0.1, 0.8, 0.2, 0.9),
    ]
    with connected("gemini", lambda seen: as_call(seen, boxes)) as (_, client):
        found = VlmDetector(client).detect(photograph(), ["cup"])
    assert [(it.score, it.partial) for it in found] == [(0.9, False), (0.6, True), (0.3, False)]


def test_a_cut_off_reply_is_split_by_labels():
    labels = ["cup", "book", "vase", "bowl"]

    def crowd(seen):
        corners = [
            (label, 0.05 + 0.075 * i + 0.002 * (i % 3), 0.1 + 0.2 * labels.index(label))
            for label in asked_labels(seen)
            for i in range(12)
        ]
        return as_call(seen, [(label, x, y, x + 0.05, y + 0.1) for label, x, y in corners])

    with connected("vllm", crowd, qwen_max_output_tokens=96) as (server, client):
        detector = VlmDetector(client)
        assert len(detector.detect(photograph(), labels)) == 48
        assert [len(asked_labels(seen)) for seen in server.seen] == [4, 2, 2]
        # That look was crowded, and one label cannot be split.
        assert len(detector.detect(photograph(), ["cup"])) == 12
