"""However a model writes its boxes, all of them are read in place, or the look is refused."""

import json

import pytest

from tests.models.boxes import as_call, picture, true_boxes
from tests.models.examples import connected
from tests.models.faults import as_code, as_xml
from tests.models.servers import WIRES, Answer, Raw
from tests.models.test_vlm_detector import GREY, ROOM, assert_same, cups
from tests.models.wires import error, write
from xiao_hei_vln.errors import DetectorError
from xiao_hei_vln.models.detection.vlm_detector import VlmDetector
from xiao_hei_vln.models.request import ToolCall

THINGS, LABELS = ROOM[:3], ["chair", "lamp"]
GATEWAY = {"software": "a gateway"}


def call_each(seen):
    lists = true_boxes(seen, THINGS).args
    return [ToolCall("report_boxes", {name: [row]}) for name in lists for row in lists[name]]


def rows_of(seen):
    return true_boxes(seen, THINGS).args["boxes"]


def envelope(call):
    return json.dumps({"name": call.name, "arguments": call.args})


def in_one_object(rows):
    return '{"boxes": [{' + ", ".join(json.dumps(row)[1:-1] for row in rows) + "}]}"


def raw_object(seen):
    """The repeated keys are in the response's own JSON."""
    response = json.dumps(write(seen, Answer([ToolCall("report_boxes", {"here": 0})])).body)
    return Raw(200, response.replace('{"here": 0}', in_one_object(rows_of(seen))))


SPLIT = {
    "calls": lambda seen: Answer(call_each(seen)),
    "XML calls": lambda seen: "\n".join(map(as_xml, call_each(seen))),
    "JSON lines": lambda seen: "\n".join(map(envelope, call_each(seen))),
    "a JSON list": lambda seen: f"[{', '.join(map(envelope, call_each(seen)))}]",
    "code": lambda seen: "```tool_code\n" + "\n".join(map(as_code, call_each(seen))) + "\n```",
}
REPEATED = {
    "in a box": lambda seen: in_one_object(rows_of(seen)),
    "label first": lambda seen: in_one_object(dict(reversed(r.items())) for r in rows_of(seen)),
    "the list": lambda seen: f"{{{', '.join(json.dumps(c.args)[1:-1] for c in call_each(seen))}}}",
    "in a string": lambda seen: json.dumps(in_one_object(rows_of(seen))),
}


def look(wire, answer, labels=LABELS, **options):
    with connected(wire, answer, **options) as (server, client):
        return VlmDetector(client).detect(GREY, labels), server.seen


@pytest.mark.parametrize("form", SPLIT)
@pytest.mark.parametrize("wire", WIRES)
def test_boxes_split_over_several_calls_are_all_read(wire, form):
    found, seen = look(wire, SPLIT[form], server=GATEWAY)
    assert_same(found, THINGS)
    assert len(seen) == 1


@pytest.mark.parametrize("form", REPEATED)
@pytest.mark.parametrize("mode", ["tools", "json"])
def test_boxes_under_repeated_keys_are_all_read(mode, form):
    def answer(seen):
        return ToolCall("report_boxes", REPEATED[form](seen))

    found, seen = look("vllm", answer, qwen_call_mode=mode)
    assert_same(found, THINGS)
    assert len(seen) == 1


def test_keys_that_are_repeated_in_the_response_itself_are_all_read():
    assert_same(look("ollama", raw_object)[0], THINGS)


def test_boxes_that_cannot_be_paired_with_labels_are_refused_with_the_count():
    text = '{"boxes": [{"bbox_2d": [1, 2, 30, 40], "bbox_2d": [5, 6, 70, 80], "label": "chair"}]}'
    with pytest.raises(DetectorError, match="only 1 of its 2 entries"):
        look("vllm", lambda seen: ToolCall("report_boxes", text))


def in_pixels(seen):
    return true_boxes(seen, THINGS, scale=picture(seen).shape[1::-1])


@pytest.mark.parametrize(
    ("model", "answer", "edge"),
    [
        ("Qwen/Qwen2.5-VL-7B-Instruct", in_pixels, 1280),
        ("qwen2.5vl:7b", in_pixels, 640),
        ("my-model", in_pixels, 1280),
        ("my-model", lambda seen: true_boxes(seen, THINGS), 1280),
    ],
)
def test_pixels_and_thousandths_both_land_in_place(model, answer, edge):
    found, seen = look("vllm", answer, server={"models": [model]}, qwen_image_long_edge=edge)
    assert_same(found, THINGS)
    assert len(seen) == 1


def test_pixels_land_in_place_when_a_crowded_look_is_asked_for_in_parts():
    crowd = cups(960) + cups(0)

    def answer(seen):
        return true_boxes(seen, crowd, scale=picture(seen).shape[1::-1])

    options = {"server": {"models": ["my-model"]}, "qwen_max_output_tokens": 56}
    found, seen = look("vllm", answer, ["cup"], **options)
    assert_same(found, crowd)
    assert len(seen) == 5


def test_a_model_that_keeps_to_pixels_is_shown_a_picture_in_which_they_are_right():
    def answer(seen):
        return true_boxes(seen, ROOM[:1] + cups(1440), scale=picture(seen).shape[1::-1])

    with connected("vllm", answer) as (server, client):
        detector = VlmDetector(client)
        for requests in (3, 4):
            assert_same(detector.detect(GREY, ["chair", "cup"]), ROOM[:1] + cups(1440))
            assert len(server.seen) == requests


def test_a_model_whose_boxes_fit_no_picture_is_seldom_asked_again():
    beyond = ToolCall("report_boxes", {"boxes": [{"bbox_2d": [7, 6, 1200, 76], "label": "sofa"}]})
    options = {"server": {"models": ["my-model"]}, "qwen_image_long_edge": 256}
    with connected("vllm", lambda seen: beyond, **options) as (server, client):
        detector = VlmDetector(client)
        for _ in range(40):
            with pytest.raises(DetectorError, match="not pixels"):
                detector.detect(GREY, ["sofa"])
        assert len(server.seen) == 6
        server.answer = lambda seen: as_call(seen, [])
        assert detector.detect(GREY, ["sofa"]) == detector.detect(GREY, ["sofa"]) == []


def test_gemini_is_shown_each_view_as_a_picture_of_its_own():
    found, (seen,) = look("gemini", lambda seen: true_boxes(seen, THINGS))
    assert_same(found, THINGS)
    assert [image.shape for image in seen.images] == [(1000, 1000, 3)] * 4


@pytest.mark.parametrize(
    "failure",
    [ToolCall("report_boxes", {"boxes": []}), error("gemini", 400, "At most 1 image may be given")],
)
def test_a_gemini_that_cannot_keep_four_pictures_apart_is_shown_one(failure):
    def answer(seen):
        return failure if len(seen.images) > 1 else true_boxes(seen, THINGS)

    with connected("gemini", answer) as (server, client):
        detector = VlmDetector(client)
        assert_same(detector.detect(GREY, LABELS), THINGS)
        del server.seen[:]
        assert_same(detector.detect(GREY, LABELS), THINGS)
    assert len(server.seen) == 1


def test_a_parser_that_swallows_a_cut_off_reply_is_bypassed():
    def looping(seen):
        return ToolCall("report_boxes", {"boxes": rows_of(seen) * 100})

    found, seen = look("vllm", looping, server={"software": "llamacpp"})
    assert_same(found, THINGS)
    assert [each.json_mode for each in seen] == [False, True]


@pytest.mark.parametrize("failure", ["No boxes here.", error("vllm", 401, "No")])
def test_views_that_were_read_are_kept_when_others_fail(failure, caplog):
    def answer(seen):
        if "ahead, left, behind" in seen.user:
            return "\n" * 10_000
        return true_boxes(seen, THINGS) if "ahead" in seen.user else failure

    found, seen = look("vllm", answer)
    assert_same(found, THINGS[:2])
    assert [each.body["temperature"] for each in seen[:2]] == [0, 0.7]
    assert "Some objects may be missing" in caplog.text


def test_the_cap_on_boxes_fits_the_timeout_and_follows_the_servers_speed():
    crowd = [cup for centre in (0, 480, 960, 1440) for cup in cups(centre)]
    with connected("vllm", lambda seen: true_boxes(seen, crowd)) as (server, client):
        detector = VlmDetector(client)
        for _ in range(2):
            assert_same(detector.detect(GREY, ["cup"]), crowd)
    assert [seen.max_tokens for seen in server.seen] == [1200, 2048, 2048, 2048]


def test_after_a_timeout_the_cap_on_boxes_is_lower():
    options = {"qwen_timeout": 1, "qwen_max_output_tokens": 16}
    with connected("vllm", lambda seen: Answer(delay=600), **options) as (_, client):
        before = client.timely_tokens("boxes")
        with pytest.raises(DetectorError, match="timed out"):
            VlmDetector(client).detect(GREY, ["cup"])
        assert (before, client.timely_tokens("boxes")) == (40, 16)
