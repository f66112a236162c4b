"""Our mock against the parsers and grammar of the pinned vLLM, and our client behind them."""

import json
import os
import subprocess
from dataclasses import replace
from pathlib import Path

import pytest

from tests.models.boxes import true_boxes
from tests.models.examples import COUNT, ROUTE, TOOLS, connected, request
from tests.models.test_vlm_detector import GREY, ROOM, assert_same
from tests.models.wires import Answer, Raw, generate, write
from xiao_hei_vln.models.detection.vlm_detector import VlmDetector
from xiao_hei_vln.models.providers.vllm_process import serve_flags
from xiao_hei_vln.models.request import ModelRequest, ToolCall
from xiao_hei_vln.settings import Settings
from xiao_hei_vln.tools.registry import EVERY_TOOL

pytestmark = pytest.mark.vllm

ENDLESS = ToolCall("follow", {**ROUTE.args, "steps": ["sofa"] * 900})
NAMED = {"type": "function", "function": {"name": "follow"}}


@pytest.fixture(scope="module")
def ask_vllm(root):
    python = root / os.environ.get("VLLM_VENV", ".venv-vllm") / "bin/python"
    assert python.exists(), "run scripts/vllm_venv.sh first, as `make test-vllm` does"
    command = [python, "-I", Path(__file__).with_name("vllm_front_end.py")]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with subprocess.Popen(command, env=os.environ | {"VLLM_NO_USAGE_STATS": "1"}, **pipes) as child:

        def ask(seen, answer):
            written, tokens, cut = generate(seen, answer)
            line = {"body": seen.body, "written": written, "tokens": tokens}
            line |= {"finish": "length" if cut else "stop", "flags": serve_flags(Settings())}
            print(json.dumps(line), file=child.stdin, flush=True)
            return json.loads(child.stdout.readline())

        yield ask


@pytest.fixture
def behind_vllm(ask_vllm):
    """Makes a model's answers go through vLLM, whose grammar has to allow them."""

    def wrap(model):
        def answer(seen):
            result = ask_vllm(seen, Answer([model(seen)]))
            assert result["fits_grammar"]
            return Raw(200, result["response"])

        return answer

    return wrap


def seen_in(mode, tools=TOOLS):
    with connected("vllm", qwen_call_mode=mode, server={"context": 32768}) as (server, client):
        client.call(ModelRequest("You guide a robot.", "Go.", tools))
    return server.seen[0]


def essentials(response):
    (choice,) = response["choices"]
    calls = [call["function"] for call in choice["message"]["tool_calls"]]
    calls = [(call["name"], call["arguments"]) for call in calls]
    tokens = response["usage"]["completion_tokens"]
    return choice["message"]["content"], calls, choice["finish_reason"], tokens


@pytest.mark.parametrize("calls", [[ROUTE], [ENDLESS], [ROUTE, COUNT]], ids=["one", "cut", "two"])
@pytest.mark.parametrize("choice", ["json", "required", NAMED, "auto"], ids=str)
@pytest.mark.parametrize("parallel", [True, False])
def test_the_mock_answers_as_vllm_does(ask_vllm, choice, calls, parallel):
    seen = seen_in("json" if choice == "json" else "tools")
    if choice != "json":
        seen = replace(seen, body=seen.body | {"tool_choice": choice})
    seen.body["parallel_tool_calls"] = parallel
    answer = Answer(calls[:1] if choice == NAMED else calls)  # its grammar holds one call
    real = ask_vllm(seen, answer)
    assert real["fits_grammar"]
    assert essentials(write(seen, answer).body) == essentials(real["response"])


@pytest.mark.parametrize(
    ("mode", "software"), [(None, "vllm"), ("tools", "vllm"), (None, "a gateway")]
)
def test_a_reply_that_loops_keeps_its_whole_boxes_in_one_request(behind_vllm, mode, software):
    def looping(seen):
        rows = true_boxes(seen, ROOM).args["boxes"]
        return ToolCall("report_boxes", {"boxes": rows + rows[-1:] * 200})

    options = {"qwen_call_mode": mode, "server": {"software": software}}
    with connected("vllm", behind_vllm(looping), **options) as (server, client):
        found = VlmDetector(client).detect(GREY, ["chair", "lamp", "sofa", "cup"])
    assert_same(found, ROOM, iou=0.75)
    assert len(server.seen) == 1


@pytest.mark.parametrize("mode", [None, "tools"])
def test_a_decision_comes_through_unrepaired(behind_vllm, mode):
    with connected("vllm", behind_vllm(lambda seen: ROUTE), qwen_call_mode=mode) as (_, client):
        receipt = client.call(request())
    assert (receipt.call, receipt.status) == (ROUTE, "accepted")


def test_the_agents_tools_compile_to_a_grammar_that_allows_no_blank_lines(ask_vllm):
    seen = seen_in("json", EVERY_TOOL)
    text = '{"name": "finish_route", "arguments": {"rationale": "Done."}}'
    padded = text.replace(" ", "\n" * 9, 1)
    fits = [ask_vllm(seen, Answer(text=each))["fits_grammar"] for each in (text, padded)]
    assert fits == [True, False]
