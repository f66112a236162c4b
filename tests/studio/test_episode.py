"""Whole episodes, their messages, and their input."""

import base64
import io
import json
import re

import pytest
from PIL import Image

from tests.models.servers import KEY, ModelServer
from tests.models.wires import error
from tests.prompts.reader import read
from tests.studio.harness import COUNT, DRIVE, Studio, asked, thread, use_model
from xiao_hei_vln.graph import explore
from xiao_hei_vln.graph.state import State
from xiao_hei_vln.models.request import ToolCall
from xiao_hei_vln.scenes.catalog import bundled_cases
from xiao_hei_vln.settings import PREFIX, Settings
from xiao_hei_vln.studio.state import MOST_MESSAGES, add_recent
from xiao_hei_vln.studio.transcript import remark


@pytest.fixture
def studio(tmp_path):
    return Studio(tmp_path / "saves")


def assert_as_asked(values, by_cli):
    assert values["rationales"] == by_cli["decisions"]
    for name in ("answer", "sim_seconds", "collisions"):
        assert values[name] == by_cli[name]


def test_a_model_is_stepped_from_decision_to_decision(studio, cli, monkeypatch, root, tmp_path):
    scene = tmp_path / "telltale_name.txt"
    scene.write_bytes((root / "xiao_hei_vln/scenes/flat/object_list.txt").read_bytes())
    handed, real = [], explore.explore
    monkeypatch.setattr(explore, "explore", lambda s, r: handed.append((s, r)) or real(s, r))

    with ModelServer("ollama", read) as server:
        use_model(monkeypatch, server)
        server.script(None, error("ollama", 500, f"no luck with {KEY}"))
        stops = [studio.run(thread("a"), {"question": DRIVE, "scene": str(scene)}, ["tools"])]
        while stops[-1].next:
            stops.append(studio.run(thread("a"), before=["tools"]))
        seen = server.seen.copy()
        assert_as_asked(stops[-1].values, asked(cli, DRIVE, "--scene", scene))

    *paused, end = (stop.values for stop in stops)
    assert [values["decisions"] for values in paused] == list(range(end["decisions"]))
    assert paused[-1]["tick"] > 2 * len(paused)

    *asked_notes, formality = end["rationales"][1:]
    assert (formality["by"], formality["tool"]) == ("rules", "finish_route")
    for values, request, note in zip(paused[:-1], seen[2:], asked_notes, strict=True):
        at = len(values["messages"])
        floor, system, prompt, call, result = end["messages"][at - 4 : at + 1]
        assert (system.text, prompt.text) == (request.system, request.user)
        assert (call.name, call.tool_calls[0]["name"]) == ("model", note["tool"])
        assert (result.text, result.tool_call_id) == (note["result"], call.tool_calls[0]["id"])
        picture = base64.b64decode(floor.content[1]["image_url"]["url"].partition(",")[2])
        assert Image.open(io.BytesIO(picture)).size == (720, 600)
    assert "no luck with [hidden]" in paused[0]["messages"][-1].text
    assert end["answer"]["rationale"] in end["messages"][-1].text

    assert KEY not in repr(studio.history("a"))
    assert "telltale" not in json.dumps([request.body for request in seen]) + repr(handed)
    assert handed and all(state.keys() <= State.__annotations__.keys() for state, _ in handed)
    assert len(studio.registry) == 0


@pytest.mark.slow
@pytest.mark.parametrize(
    "given",
    [
        *({"question": case.question} for case in bundled_cases()[:3]),
        {"question": bundled_cases()[1].question, "faults": "field", "seed": 3},
        {"question": "How many chairs are there?", "scene": "generated:1:2", "faults": "field"},
    ],
    ids=["count", "find", "drive", "faults", "generated"],
)
def test_the_answer_is_that_of_the_command_line(studio, cli, given):
    flags = [f"--{name}={value}" for name, value in given.items() if name != "question"]
    values = studio.run(thread("a"), given).values
    assert_as_asked(values, asked(cli, given["question"], *flags))


@pytest.mark.slow
def test_the_deadline_guard_answers_as_on_the_command_line(studio, cli, monkeypatch):
    monkeypatch.setenv("XIAO_HEI_TIME_LIMIT", "15")
    question = "Go to the armchair, then go to the TV cabinet, then go to the armchair, " * 3
    values = studio.run(thread("a"), {"question": question}).values
    assert "Time ran out" in values["answer"]["rationale"]
    assert_as_asked(values, asked(cli, question))


@pytest.mark.slow
def test_a_model_that_never_moves_or_answers_fits_the_recursion_limit(studio, cli, monkeypatch):
    def dither(seen):
        if "search_objects" not in seen.tools:
            return read(seen)
        return ToolCall("search_objects", {"phrase": "pillow", "rationale": "Once more."})

    with ModelServer("ollama", dither) as server:
        use_model(monkeypatch, server)
        values = studio.run(thread("a"), {"question": COUNT}).values
        assert_as_asked(values, asked(cli, COUNT))
    assert values["decisions"] == 30


@pytest.mark.slow
def test_a_second_question_on_a_thread_starts_afresh(studio, cli):
    studio.run(thread("a"), {"question": DRIVE})
    assert_as_asked(studio.run(thread("a"), {"question": COUNT}).values, asked(cli, COUNT))


def test_an_episode_leaves_nothing_to_the_next_but_its_messages(studio):
    assert studio.run(thread("a"), {"question": ""}).values["error"]
    blanks = {"scene": "", "faults": None, "seed": ""}
    values = studio.run(thread("a"), {"question": COUNT, "responder": " Dummy", **blanks}).values
    assert (values["error"], values["answer"]["value"]) == (None, 5)
    given = {"question": DRIVE, "responder": "perception"}
    values = studio.run(thread("a"), given, ["perceive"]).values
    assert (values["answer"], values["task"]["kind"]) == (None, "instruction_following")
    assert [message.name for message in values["messages"]][:3] == ["error", "answer", "prompt"]


@pytest.mark.parametrize(
    ("given", "cause"),
    [
        ({"question": None}, "question is empty"),
        ({"question": " \n"}, "question is empty"),
        ({"question": 5}, "question: Input should be a valid string"),
        ({"question": "chair " * 400}, "at most 2,000"),
        ({"question": "???"}, "object"),
        ({"scene": "nowhere/object_list.txt"}, "nowhere/object_list.txt"),
        ({"scene": "generated:x"}, "generated:SEED"),
        ({"scene": ["flat"]}, "scene: "),
        ({"faults": "some"}, "none, field or robot"),
        ({"fault": "field"}, "'fault' is not an input field"),
        ({"run": "nowhere"}, "nowhere does not exist"),
        ({"run": ".", "scene": "flat"}, "not both"),
        ({"seed": "one"}, "seed: "),
        ({"responder": "gpt"}, "responder: Input should be 'perception'"),
        ({"responder": "qwen"}, "XIAO_HEI_QWEN_VLLM_BASE_URL"),
        pytest.param({"responder": "gemini"}, "GEMINI_API_KEY", marks=pytest.mark.slow),
    ],
)
def test_bad_input_ends_the_run_with_one_line(studio, given, cause):
    end = studio.run(thread("a"), {"question": COUNT, **given})
    assert cause in end.values["error"] and "\n" not in end.values["error"]
    assert [message.text for message in end.values["messages"]] == [end.values["error"]]
    assert not end.next and not studio.folder.exists()


def test_only_the_latest_messages_are_carried_on():
    messages = [remark(str(number), "rules") for number in range(MOST_MESSAGES + 1)]
    assert add_recent(messages[:-1], messages[-1:]) == messages[1:]


def test_the_example_settings_are_real_and_hold_no_key(root, tmp_path):
    lines = re.findall(r"^# (\w+=.*)", (root / ".env.example").read_text(), re.MULTILINE)
    names = {line.partition("=")[0].removeprefix(PREFIX).lower() for line in lines}
    assert "responder" in names and names <= Settings.model_fields.keys()
    (tmp_path / ".env").write_text("\n".join(lines))
    assert Settings().secrets() == []
