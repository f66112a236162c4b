"""A call against the map's evidence goes back to the model once."""

from types import SimpleNamespace

import pytest

from xiao_hei_vln.models.request import ToolCall
from xiao_hei_vln.policy.second_thought import SecondThought
from xiao_hei_vln.prompts.situation import Option, Part


def asked(confidence, value=2.0, unparsed=()):
    bed = Option(ids=[4], label="bed", fit=confidence, chosen=True, metres_away=2, size=[2, 1, 1])
    step = Part(role="step", clause="near the bed", options=[bed], confidence=confidence)
    views = [SimpleNamespace(value=value)]
    return SecondThought(
        SimpleNamespace(parts=[step], viewpoints=views, others=[], unparsed=unparsed)
    )


def route(*ids):
    return ToolCall("follow_route", {"object_ids": list(ids), "rationale": ""})


def test_an_unlikely_object_is_queried_once_and_then_stands():
    doubt = asked(0.9)
    assert "[7] is unlikely to be step 1" in doubt(route(7))
    assert doubt(route(7)) is None


def test_a_doubtful_step_is_queried_only_if_it_is_unnamed_and_a_look_would_pay():
    assert "Step 1 is in doubt" in asked(0.3)(route())
    assert asked(0.3)(route(4)) is None
    assert asked(0.3, value=0.2)(route()) is None
    assert asked(0.9)(route()) is None


@pytest.mark.parametrize(
    "call",
    [
        ToolCall("exclude_objects", {"object_ids": [9, 4]}),
        ToolCall("correct_object", {"object_id": 4, "label": "none"}),
        ToolCall("judge_objects", {"object_ids": [4], "words": "red", "holds": False}),
    ],
)
def test_dismissing_what_the_map_is_sure_of_is_queried_once(call):
    doubt = asked(0.9)
    assert "sure of bed 4" in doubt(call)
    assert doubt(call) is None
    assert asked(0.6)(call) is None
    assert asked(0.9, unparsed=["striped"])(call) is None


def test_confirming_it_is_not():
    assert asked(0.9)(ToolCall("correct_object", {"object_id": 4, "label": "bed"})) is None
