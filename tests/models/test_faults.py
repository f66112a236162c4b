"""Every reported kind of bad reply, and every outage, through the real clients."""

import time

import pytest

from tests.models.examples import COUNT, ROUTE, connected, request
from tests.models.faults import FAULTS, too_many_requests
from tests.models.servers import KEY, WIRES, Answer, Raw, closed_url, settings_for
from tests.models.wires import error
from xiao_hei_vln.models import availability, pacing, warm_up
from xiao_hei_vln.models import client as client_module
from xiao_hei_vln.models.availability import BACKOFF_SECONDS
from xiao_hei_vln.models.connect import connect
from xiao_hei_vln.models.request import RETRY_CHARACTERS, ToolCall

SLOW = ("stall", "trickle")
QUICK = [(name, wire) for name, fault in FAULTS.items() if name not in SLOW for wire in fault.wires]


@pytest.fixture(autouse=True)
def _short_pauses(monkeypatch):
    monkeypatch.setattr(availability, "BACKOFF_SECONDS", 0.001)
    monkeypatch.setattr(availability, "RATE_LIMIT_SECONDS", 0.01)
    monkeypatch.setattr(warm_up, "PATIENCE_SECONDS", 0.1)


@pytest.mark.parametrize(("name", "wire"), QUICK)
def test_a_fault_leaves_the_right_call_or_none_and_a_truthful_receipt(name, wire):
    fault = FAULTS[name]
    with connected(wire, lambda seen: ROUTE, qwen_call_mode="tools") as (server, client):
        server.script(fault)
        receipt = client.call(request())
        assert client.state() == "ready"
    first = receipt.attempts[0]
    assert first.status == fault.first
    assert first.raw
    assert len(receipt.attempts) == len(server.seen)
    assert receipt.call == (ROUTE if fault.recovers else None)
    assert receipt.fallback == receipt.outage == (not fault.recovers)
    if fault.first == "repaired":
        assert (receipt.status, receipt.retries) == ("repaired", 0)
        assert receipt.repairs
    elif fault.first == "needs_revision":
        assert (receipt.status, receipt.retries) == ("repaired", 1)
        assert first.error in server.seen[1].user
    else:
        assert receipt.status == ("accepted" if fault.recovers else "failed")
        assert first.error


@pytest.mark.parametrize("wire", WIRES)
def test_bad_replies_without_end_are_no_outage(wire):
    with connected(wire, lambda seen: "Twelve, I think.") as (server, client):
        receipts = [client.call(request()) for _ in range(4)]
        assert client.state() == "ready"
    assert {(r.status, r.call, r.fallback, r.outage) for r in receipts} == {
        ("needs_revision", None, True, False)
    }
    assert len(server.seen) == 8  # a third try would repeat the second word for word


def test_a_retry_adds_little_however_long_the_error():
    refusals = iter(["no " * 5000, "never " * 5000, "not at all " * 5000])
    with connected("vllm") as (server, client):
        receipt = client.call(request(check=lambda call: next(refusals)))
    assert (receipt.status, len(server.seen)) == ("needs_revision", 3)
    assert all(len(seen.user) <= len(receipt.user) + RETRY_CHARACTERS for seen in server.seen)


def test_the_callers_check_refuses_a_call_and_the_model_reads_why():
    mended = ToolCall("commit_count", {"value": 3, "rationale": "Three."})
    with connected("gemini", lambda s: mended if "at most 5" in s.user else COUNT) as (_, client):
        receipt = client.call(request(check=lambda c: "at most 5" if c == COUNT else None))
    assert (receipt.call, receipt.status) == (mended, "repaired")


@pytest.mark.parametrize("wire", ["vllm", "ollama"])
def test_a_cut_off_count_never_acts_in_json_mode(wire):
    text = '{"name": "commit_count", "arguments": {"rationale": "A dozen.", "value": 1'
    cut = Answer(text=text, finish="length")
    with connected(wire, lambda seen: cut, qwen_call_mode="json") as (_, client):
        receipt = client.call(request())
    assert (receipt.call, receipt.status) == (None, "needs_revision")
    assert "cut off" in receipt.error


@pytest.mark.parametrize("name", SLOW)
@pytest.mark.parametrize("wire", WIRES)
def test_no_call_outlasts_the_deadline(wire, name):
    with connected(wire) as (server, client):
        server.script(FAULTS[name])
        client.allow(0.4)
        receipt = client.call(request())
        assert (receipt.status, receipt.cause) == ("failed", "deadline")
        assert receipt.latency < 10  # either fault would take 20 s or more
        client.allow(60)
        assert client.call(request()).call == COUNT


def test_the_timeout_is_total_and_the_trickling_connection_is_dropped():
    with connected("vllm", qwen_timeout=1) as (server, client):
        server.script(FAULTS["trickle"])
        receipt = client.call(request())
        give_up = time.monotonic() + 10
        while not server.hang_ups and time.monotonic() < give_up:
            time.sleep(0.02)
    assert (receipt.cause, receipt.outage, server.hang_ups) == ("timeout", True, 1)


def test_a_stalled_server_is_skipped_after_two_timeouts():
    with connected("vllm", lambda s: Answer(delay=600), qwen_timeout=0.2) as (_, client):
        receipts = [client.call(request()) for _ in range(4)]
        assert client.state() == "down"
    assert [len(receipt.attempts) for receipt in receipts] == [1, 1, 0, 0]
    assert "XIAO_HEI_QWEN_TIMEOUT" in receipts[-1].error


@pytest.mark.parametrize("wire", WIRES)
def test_a_failing_server_is_skipped_for_a_while_and_then_used_again(wire, monkeypatch, caplog):
    now = [0.0]
    monkeypatch.setattr(availability, "Breaker", lambda: pacing.Breaker(lambda: now[0]))
    with connected(wire) as (server, client):
        server.script(*[FAULTS["http_500"]] * 3)
        first, second = client.call(request()), client.call(request())
        assert (first.cause, second.cause, len(server.seen)) == ("server", "server", 3)
        assert client.state() == "down"
        now[0] += pacing.FIRST_PAUSE_SECONDS
        assert client.state() == "ready"
        assert client.call(request()).status == "accepted"
    assert caplog.text.count("failed on the server") == 1


@pytest.mark.parametrize("wire", WIRES)
def test_a_refused_connection_costs_little_and_says_where(wire):
    url = closed_url()
    client = connect(settings_for(wire, url))
    started = time.monotonic()
    client.wait_ready(300)
    receipt = client.call(request())
    assert time.monotonic() - started < 20
    assert (receipt.cause, receipt.outage, client.state()) == ("unreachable", True, "down")
    assert url in receipt.error
    client.close()


def test_a_server_that_dies_is_an_outage():
    with connected("vllm") as (server, client):
        assert client.call(request()).call == COUNT
        server.stop()
        assert client.call(request()).cause == "unreachable"


@pytest.mark.parametrize("wire", WIRES)
def test_a_429s_delay_is_honoured_only_within_the_deadline(wire):
    with connected(wire) as (server, client):
        server.script(too_many_requests(wire, 0.3), COUNT, too_many_requests(wire, 53))
        waited = client.call(request())
        client.allow(40)
        refused, held = client.call(request()), client.call(request())
    assert waited.call == COUNT
    assert waited.latency >= 0.3
    assert refused.cause == held.cause == "rate_limit"
    assert refused.latency < 20
    assert len(server.seen) == 3


def test_429s_without_a_delay_are_retried_a_few_times():
    with connected("gemini", lambda seen: too_many_requests("gemini", None)) as (server, client):
        receipt = client.call(request())
    assert (receipt.cause, len(server.seen)) == ("rate_limit", client_module.MAX_FAILURES)


@pytest.mark.parametrize(
    "refusal",
    [
        too_many_requests("gemini", 1, "PerDay"),
        error("gemini", 429, "Your prepayment credits are depleted."),
        error("gemini", 402, "Your prepayment credits are depleted."),
        error("gemini", 429, "Your project has exceeded its monthly spending cap."),
        error("gemini", 429, "Quota exceeded for metric: free_tier_requests, limit: 0"),
    ],
)
def test_a_spent_quota_or_credit_is_not_waited_for(refusal):
    with connected("gemini") as (server, client):
        server.script(refusal)
        assert client.call(request()).cause == "quota"
        assert (client.state(), len(server.seen)) == ("down", 1)


def test_an_overloaded_server_is_given_seconds_unless_the_deadline_is_nearer(monkeypatch):
    monkeypatch.setattr(availability, "BACKOFF_SECONDS", BACKOFF_SECONDS)
    busy, pauses = error("gemini", 503, "The model is overloaded."), []
    with connected("gemini") as (server, client):
        monkeypatch.setattr(client._backend.closed, "wait", pauses.append)
        server.script(busy, busy, COUNT, Raw(503, busy.body, {"Retry-After": "90"}))
        assert client.call(request()).call == COUNT
        client.allow(60)
        assert client.call(request()).cause == "server"
    assert pauses == [2, 6]


def test_a_prompt_that_ollama_refuses_as_too_long_names_the_setting():
    refusal = error("ollama", 400, "the prompt is longer than the context length")
    with connected("ollama", lambda seen: refusal) as (_, client):
        receipt = client.call(request())
    assert receipt.cause == "context"
    assert "XIAO_HEI_QWEN_MAX_MODEL_LEN" in receipt.error


@pytest.mark.parametrize("wire", ["vllm", "ollama"])
@pytest.mark.parametrize("tagged", [False, True])
def test_a_model_that_thinks_although_told_not_to_is_given_room(wire, tagged, caplog):
    def thinker(seen):
        thought = {"text": "<think>Hmm. "} if tagged else {"reasoning": "Hmm. "}
        return Answer([COUNT], output_tokens=900) if seen.max_tokens > 900 else cut(thought)

    def cut(thought):
        return Answer(finish="length", **thought)

    with connected(wire, thinker) as (server, client):
        assert [client.call(request()).call for _ in range(2)] == [COUNT, COUNT]
    assert [seen.max_tokens for seen in server.seen] == [256, 2304, 2304]
    assert caplog.text.count("thinks although told not to") == 1


@pytest.mark.parametrize("wire", WIRES)
def test_a_rejected_key_is_named_as_such_and_never_shown(wire, caplog):
    caplog.set_level("DEBUG")
    with connected(wire, server={"key": "another-key"}) as (_, client):
        receipt = client.call(request())
        problem = client.problem()
    assert receipt.cause == "key"
    assert "API_KEY" in receipt.error
    assert "[hidden]" in receipt.error
    assert KEY not in receipt.model_dump_json() + repr(receipt) + problem + caplog.text


@pytest.mark.parametrize("wire", WIRES)
def test_a_key_that_a_server_echoes_reaches_no_receipt(wire, caplog):
    echo = ToolCall("commit_count", {"value": 1, "rationale": f"I was given {KEY}"})
    with connected(wire) as (server, client):
        server.script(error(wire, 500, "x" * 380 + KEY), f"The key is {KEY}", echo)
        receipt = client.call(request())
    assert receipt.call.args["rationale"] == "I was given [hidden]"
    assert KEY[:8] not in receipt.model_dump_json() + caplog.text


def test_an_enormous_reply_is_refused():
    with connected("vllm", lambda seen: Raw(200, " " * 3_000_000)) as (_, client):
        receipt = client.call(request())
    assert receipt.outage
    assert "2,000,000 bytes" in receipt.error
