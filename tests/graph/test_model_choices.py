"""With a model configured, the model is in charge."""

import math
import re
from dataclasses import replace
from types import SimpleNamespace

import pytest
from langchain_core.language_models import BaseChatModel
from langchain_core.messages import AIMessage
from langchain_core.outputs import ChatGeneration, ChatResult

from tests.graph.harness import settings
from tests.graph.model_harness import COUNT, DRIVE, FIND, FLAT, is_right, moves, play, reading
from tests.models.servers import WIRES
from tests.prompts.reader import call, listed, read, set_task
from xiao_hei_vln.episode import run_episode
from xiao_hei_vln.errors import InputError
from xiao_hei_vln.language.parse import parse_question
from xiao_hei_vln.scenes.catalog import bundled_cases

slow = pytest.mark.slow
CASES = {case.id: case for case in bundled_cases()}


@slow
@pytest.mark.parametrize("case", [COUNT, FIND, DRIVE], ids=lambda case: case.type)
@pytest.mark.parametrize("wire", WIRES)
def test_each_kind_through_each_client(wire, case):
    result, seen = play(case.question, wire=wire)
    assert is_right(case, result)
    by_rules = [row["tool"] for row in result.decisions if row["by"] != "model"]
    assert by_rules == ["finish_route"] * (case is DRIVE)  # a formality, which costs no request
    assert {receipt.status for receipt in result.receipts} == {"accepted"}
    assert (result.model_calls, result.fallbacks) == (len(seen), 0)
    assert not any(each.images for each in seen)  # rendered boxes would mislead it


def test_the_models_count_wins_and_its_kind_where_the_grammar_is_unsure():
    def answer(seen):
        return call(seen, "commit_count", value=7)

    task = set_task("numerical", "the pillows on the sofa")
    result, _ = play("Pillows on the sofa: total?", reading(task, answer), qwen_max_ticks=1)
    assert (result.answer.kind, result.answer.value) == ("numerical", 7)
    assert f"running_total={len(result.solution.target.chosen)} " in result.answer.rationale


@slow
def test_the_models_viewpoint_wins():
    ends = []
    for number in (1, 3):

        def answer(seen, number=number):
            going = "go_to_viewpoint" in seen.tools
            return call(seen, "go_to_viewpoint", viewpoint_id=number) if going else read(seen)

        result, seen = play(COUNT.question, answer, qwen_max_ticks=2)
        metres = re.search(rf"Viewpoint {number}: .*, ([\d.]+) m ", seen[1].user)[1]
        assert f"Driving {float(metres):.1f} m" in result.decisions[1]["result"]
        ends.append(result.trajectory[-1][1:])
    assert math.dist(*ends) > 1


def test_the_models_object_wins_at_once_although_the_rules_would_look_on():
    def answer(seen):
        return read(seen) if "set_task" in seen.tools else call(seen, "commit_object", **pick(seen))

    def pick(seen):
        return {"object_id": listed(seen)[1]}

    result, seen = play("Find the pillow closest to the floor lamp.", answer)
    assert read(seen[-1]).name == "go_to_viewpoint"
    assert moves(result) == [("model", "commit_object")]
    assert result.answer.object_id == listed(seen[-1])[1]
    assert result.answer.object_id != result.solution.target.chosen[0].object_ids[0]


@slow
def test_the_models_route_objects_win_and_it_may_end_the_route_only_at_its_end():
    picked, too_soon = [], iter([True])

    def answer(seen):
        if "set_task" in seen.tools:
            return read(seen)
        if next(too_soon, False) or "finish_route" in seen.tools:
            return call(seen, "finish_route")
        picked.append(picked[0] if picked else listed(seen)[1])
        return call(seen, "follow_route", object_ids=picked[:1])

    result, _ = play(
        "Stop at the lamp closest to the clock.",
        reading(
            set_task("instruction_following", steps=["stop at the pillow closest to the armchair"]),
            answer,
        ),
    )
    assert "no tool 'finish_route'" in result.receipts[1].attempts[0].error
    assert moves(result)[-2:] == [("model", "follow_route"), ("rules", "finish_route")]
    assert result.solution.steps[0].chosen[0].object_ids != (picked[0],)
    assert result.space.item(picked[0]).box.distance_xy(result.trajectory[-1][1:]) < 1.5


ROUTE = {
    "steps": [{"near": [36]}, {"near": [33]}, {"stop": [40]}],
    "avoid": CASES["flat-13"].answer["avoid"],
}


@slow
@pytest.mark.parametrize(
    ("case", "task"),
    [
        (
            replace(COUNT, question="沙发上有几个黄色的枕头"),
            set_task("numerical", "the yellow pillows on the sofa"),
        ),
        (
            replace(CASES["flat-7"], question="找到画下面那个柜子上的花瓶"),
            set_task("object_reference", "the vase on the cabinet below the painting"),
        ),
        (
            replace(
                DRIVE, question="先到书柜 再到扶手椅 最后停在边桌 别走茶几和沙发之间", answer=ROUTE
            ),
            set_task(
                "instruction_following",
                steps=["near the bookcase", "near the armchair", "stop at the side table"],
                avoid=["between the coffee table and the sofa"],
            ),
        ),
    ],
    ids=["count", "nested-reference", "three-steps-and-a-keep-out"],
)
def test_a_question_that_the_grammar_rejects_is_answered_from_the_models_parse(case, task):
    with pytest.raises(InputError):
        parse_question(case.question)
    result, seen = play(case.question, reading(task))
    assert case.question in seen[0].user
    assert is_right(case, result)
    assert result.fallbacks == 0


def test_a_clause_that_names_nothing_goes_back_and_unmeasured_words_stay_in_view(caplog):
    script = [set_task("numerical", text) for text in ("the", "velvet yellow pillows on the sofa")]
    result, seen = play(COUNT.question, script=script, qwen_max_ticks=1)
    assert "names no object" in seen[1].user
    assert (result.receipts[0].status, result.fallbacks) == ("repaired", 0)
    assert "only you can judge: velvet" in seen[2].user and "velvet" in caplog.text


class Reading(BaseChatModel):
    """A user's own chat model."""

    _llm_type = "reading"

    def bind_tools(self, tools, **_):
        return self.bind(names=[getattr(t, "name", None) or t["function"]["name"] for t in tools])

    def _generate(self, messages, stop=None, run_manager=None, names=(), **_):
        made = read(SimpleNamespace(system=messages[0].text, user=messages[1].text, tools=names))
        message = AIMessage("", tool_calls=[{"name": made.name, "args": made.args, "id": "1"}])
        return ChatResult(generations=[ChatGeneration(message=message)])


@slow
def test_an_injected_chat_model_decides():
    result = run_episode(FLAT, COUNT.question, settings(), chat_model=Reading())
    assert is_right(COUNT, result)
    assert {row["by"] for row in result.decisions} == {"model"}


@pytest.mark.parametrize(
    ("name", "outcome", "count"),
    [
        ("cushion", "confirms pillow", 2),
        pytest.param("cat", "is now: cat", 1, marks=slow),
        pytest.param("none", "Removed", 1, marks=slow),
        pytest.param("unsure", "settled nothing", 2, marks=slow),
    ],
)
def test_a_blind_verdict_on_a_crop_changes_the_count(name, outcome, count):
    script = [
        None,
        lambda seen, _: call(seen, "inspect_object", object_id=listed(seen)[0]),
        lambda seen, _: call(seen, "name_picture", label=name),
    ]
    roomy = {"context": 8192, "qwen_max_model_len": 8192}  # or the tool is withheld for room
    result, seen = play(COUNT.question, script=script, qwen_max_ticks=3, show_images=True, **roomy)
    assert min(seen[2].images[0].shape[:2]) >= 448
    assert "pillow" not in seen[2].system + seen[2].user + str(seen[2].tools)
    assert outcome in seen[3].user
    assert result.answer.value == count


@slow
def test_scene_gemini_sweeps_unaided_and_then_is_shown_everything():
    result, seen = play(COUNT.question, wire="gemini", responder="scene_gemini", qwen_max_ticks=3)
    *sweep, check, last = moves(result)
    assert set(sweep) == {("rules", "go_to_viewpoint")} and len(sweep) > 3
    assert (check, last) == (("model", "name_pictures"), ("model", "commit_count"))
    assert (len(seen), result.fallbacks, result.answer.value) == (3, 0, 2)
    surround, _, floor_map = seen[2].images
    assert surround.shape[:2] == (768, 1280) and floor_map.shape[:2] == (750, 900)
    assert "tick 2 of at most 3" in seen[2].user
    for item in result.objects:
        assert item.confidence < 0.5 or re.search(
            rf"\n{item.object_id}: .*{item.label}", seen[2].user
        )
