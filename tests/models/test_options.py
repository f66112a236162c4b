"""Servers that refuse an option, hide an error in a 200, or are slow to say how they are."""

import json
from contextlib import closing

import pytest

from tests.models.examples import COUNT, TOOLS, connected, request
from tests.models.servers import WIRES, ModelServer, Raw
from tests.models.wires import error
from xiao_hei_vln.models import availability
from xiao_hei_vln.models import client as client_module
from xiao_hei_vln.models.connect import connect
from xiao_hei_vln.models.providers import backend, vllm
from xiao_hei_vln.models.request import ModelRequest

ONE_TOOL = ModelRequest("You guide a robot.", "How many cups are there?", TOOLS[:1])


def refusing(wire, text, status, message):
    """Refuses each request that has `text` in its JSON."""
    return lambda body: error(wire, status, message) if text in json.dumps(body) else None


@pytest.mark.parametrize(
    ("wire", "text", "status", "message"),
    [
        ("vllm", '"tool_choice"', 404, "No endpoints found that support this 'tool_choice' value."),
        ("vllm", '"tool_choice"', 500, "Unsupported param: tool_choice"),
        ("vllm", '"tool_choice": {', 400, "tool_choice must be none, auto or required"),
        ("vllm", '"tool_choice"', 404, "No endpoints found that take the requested parameters."),
        ("vllm", '"tools"', 404, "No endpoints found that support tool use."),
        ("vllm", '"tools"', 400, "tool choice requires --tool-call-parser to be set"),
        ("vllm", '"strict"', 422, "tools.0.function.strict: Extra inputs are not permitted"),
        ("vllm", "parallel_tool_calls", 400, "Unknown field parallel_tool_calls"),
        ("vllm", "chat_template_kwargs", 400, "property 'chat_template_kwargs' is unsupported"),
        ("vllm", "enable_thinking", 400, "The value of enable_thinking is restricted to True."),
        ("vllm", "max_completion_tokens", 400, "Unrecognized argument: max_completion_tokens"),
        ("vllm", '"seed"', 400, "seed must be positive"),
        ("vllm", '"presence_penalty"', 400, "Invalid request."),
        ("ollama", '"tools": [{', 400, "qwen3.5:9b does not support tools"),
        ("ollama", '"think"', 400, "this model cannot stop thinking"),
        ("gemini", '"ANY"', 400, "Function calling with mode ANY is not supported."),
        ("gemini", "functionDeclarations", 400, "Function calling is not enabled for this model"),
        ("gemini", "thinkingConfig", 400, "Thinking is not supported by this model."),
        ("gemini", "MINIMAL", 400, "Request contains an invalid argument."),
    ],
)
def test_a_refused_option_is_given_up_once_and_for_all(wire, text, status, message):
    server = {"software": "a gateway", "refuse": refusing(wire, text, status, message)}
    with connected(wire, server=server) as (server, client):
        first, refusals = client.call(ONE_TOOL), len(server.refused)
        second = client.call(ONE_TOOL)
        assert client.state() == "ready"
    assert (first.call, second.call, second.retries) == (COUNT, COUNT, 0)
    assert len(server.refused) == refusals > 0
    assert first.system == server.seen[0].system
    assert any("asked again without" in repair for repair in first.repairs)


@pytest.mark.parametrize(("wire", "field"), [("vllm", "response_format"), ("ollama", "format")])
@pytest.mark.parametrize("has_tools", [True, False])
def test_a_refused_schema_gives_way_to_tools_and_then_to_the_prompt(wire, field, has_tools):
    def refuse(body):
        refused = [name for name in (field, *["tools"] * (not has_tools)) if body.get(name)]
        return error(wire, 400, f"{refused[0]} is not supported") if refused else None

    with connected(wire, server={"refuse": refuse}, qwen_call_mode="json") as (server, client):
        assert client.call(request()).call == COUNT
    assert server.seen[0].json_mode != has_tools


def test_hosted_qwen_is_told_not_to_think_where_it_listens_so_the_call_stays_forced():
    def refuse(body):
        thinks = body.get("enable_thinking", True)
        return error("vllm", 400, "in thinking mode, tool_choice is auto") if thinks else None

    with connected("vllm", server={"software": "system", "refuse": refuse}) as (server, client):
        assert client.call(request()).status == "accepted"
    assert server.seen[0].body["tool_choice"] == "required"


def test_a_temperature_that_gemini_refuses_is_dropped():
    refuse = refusing("gemini", '"temperature": 0.5', 400, "temperature is deprecated")
    options = {"gemini_model": "gemini-3.1-pro-preview", "gemini_temperature": 0.5}
    server = {"models": ["gemini-3.1-pro-preview"], "refuse": refuse}
    with connected("gemini", server=server, **options) as (_, client):
        assert (client.call(request()).call, client.refused_options()) == (COUNT, ["temperature"])


def test_an_error_that_no_option_causes_costs_none():
    refusals = [error("vllm", 400, "Invalid request.")]
    with connected("vllm", server={"refuse": lambda body: refusals[0]}) as (server, client):
        assert client.call(request()).cause == "request"
        refusals[0] = None
        assert (client.call(request()).call, client.refused_options()) == (COUNT, [])
    assert {"response_format", "chat_template_kwargs"} <= server.seen[0].body.keys()


def test_a_wrong_name_is_no_refused_option():
    with connected("vllm", qwen_model="qwen3-thinking") as (server, client):
        server.script(error("vllm", 404, "Unknown model qwen3-thinking"))
        assert (client.call(request()).cause, len(server.seen)) == ("model", 1)


@pytest.mark.parametrize(
    ("software", "mode", "wanted"),
    [
        ("vllm", None, None),
        ("vllm", "tools", {"type": "function", "function": {"name": "commit_count"}}),
        ("llamacpp", None, "required"),
    ],
)
def test_each_server_is_forced_in_the_way_that_it_honours(software, mode, wanted):
    with connected("vllm", server={"software": software}, qwen_call_mode=mode) as (server, client):
        assert client.call(ONE_TOOL).status == "accepted"
    assert server.seen[0].body.get("tool_choice") == wanted


@pytest.mark.parametrize("wire", ["vllm", "ollama"])
def test_a_retry_is_sampled_and_the_next_call_is_not(wire):
    with connected(wire) as (server, client):
        server.script("No.")
        assert client.call(request()).call == client.call(request()).call == COUNT
    sent = [seen.body.get("options", seen.body) for seen in server.seen]
    assert [(each["temperature"], each["seed"]) for each in sent] == [(0, 0), (0.7, 1), (0, 0)]


@pytest.mark.parametrize(
    ("body", "cause"),
    [
        ({"error": {"message": "Provider returned error", "code": 429}}, "rate_limit"),
        ({"error": {"message": "Slow down", "code": "rate_limit_exceeded"}}, "rate_limit"),
        ({"code": "Throttling.RateQuota", "message": "Slow down"}, "rate_limit"),
        ({"choices": [{"finish_reason": "error", "error": {"code": "429"}}]}, "rate_limit"),
        ([{"error": {"code": 402, "message": "No credit"}}], "quota"),
        ({"object": "error", "message": "No.", "code": 401}, "key"),
        ({"error": {"code": 400, "metadata": {"raw": "The prompt is too long"}}}, "context"),
        ({"choices": [{"finish_reason": "error", "message": {"content": "{"}}]}, "server"),
    ],
)
@pytest.mark.parametrize("wire", WIRES)
def test_an_error_inside_a_200_has_its_own_cause(wire, body, cause, monkeypatch):
    monkeypatch.setattr(client_module, "MAX_FAILURES", 1)
    monkeypatch.setattr(availability, "BACKOFF_SECONDS", 0)
    with connected(wire, lambda seen: Raw(200, body)) as (_, client):
        assert client.call(request()).cause == cause


def test_a_rate_limit_inside_a_200_is_waited_out_and_is_no_outage(monkeypatch):
    monkeypatch.setattr(availability, "RATE_LIMIT_SECONDS", 0.01)
    with connected("vllm") as (server, client):
        server.script(*[Raw(200, {"error": {"code": 429}})] * 3)
        assert (client.call(request()).call, client.state()) == (COUNT, "ready")


@pytest.mark.parametrize(
    ("wire", "software", "path"),
    [
        ("vllm", "vllm", "/health"),
        ("vllm", "openai", "/v1/models"),
        ("ollama", "", "/api/show"),
        ("ollama", "", "/api/tags"),
    ],
)
def test_a_slow_side_route_does_not_keep_a_working_model_out(wire, software, path, monkeypatch):
    monkeypatch.setattr(backend, "PROBE_SECONDS", 1.0)
    monkeypatch.setattr(vllm, "HEALTH_SECONDS", 0.1)
    with ModelServer(wire, lambda seen: COUNT, software=software) as server:
        server.slow_paths[path] = 1.3
        with closing(connect(server.settings())) as client:
            assert client.wait_ready(30)
            assert client.call(request()).call == COUNT


def test_a_gateway_is_not_asked_for_its_health():
    with connected("vllm", server={"software": "openai"}) as (server, client):
        assert (client.state(), server.paths) == ("ready", ["/v1/models"])
