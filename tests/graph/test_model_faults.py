"""No bad reply or outage costs the answer, and the receipts say what happened."""

import logging
import time
import zipfile

import pytest

from tests.graph.harness import loop
from tests.graph.model_harness import COUNT, DRIVE, FIND, FLAT, is_right, moves, play
from tests.models.faults import FAULTS
from tests.models.servers import KEY, WIRES, ModelServer, closed_url, settings_for
from tests.models.wires import error
from tests.prompts.reader import call, read
from xiao_hei_vln.episode import run_episode
from xiao_hei_vln.models import availability, warm_up
from xiao_hei_vln.runtime.responder import Responder
from xiao_hei_vln.sim.world import World

slow = pytest.mark.slow


@pytest.fixture(autouse=True)
def _short_waits(monkeypatch):
    monkeypatch.setattr(availability, "BACKOFF_SECONDS", 0.01)
    monkeypatch.setattr(warm_up, "POLL_SECONDS", 0.02)


@slow
@pytest.mark.parametrize("name", FAULTS)
def test_each_bad_reply_ends_in_the_right_answer(name):
    """One tick is allowed, so the spoilt reply is the commit itself. Only a route has lists."""
    fault, on_parse = FAULTS[name], name == "array_lacks_its_bracket"
    wait = 2 if name in ("stall", "trickle") else 30
    case = DRIVE if on_parse else COUNT
    result, _ = play(
        case.question,
        wire=fault.wires[0],
        script=[fault] if on_parse else [None, fault],
        qwen_max_ticks=30 if on_parse else 1,
        qwen_timeout=wait,
    )
    receipt = result.receipts[0 if on_parse else 1]
    assert is_right(case, result)
    assert receipt.attempts[0].status == fault.first
    assert (receipt.fallback, result.fallbacks) == (not fault.recovers, int(not fault.recovers))
    assert ("The rules answered" in result.answer.rationale) == (not fault.recovers)
    assert receipt.status != "accepted" or fault.first == "failed"


@slow
@pytest.mark.parametrize(
    ("case", "tool", "arguments"),
    [
        (COUNT, "commit_count", {"value": 1058579624000000}),
        (COUNT, "go_to_viewpoint", {"viewpoint_id": 99}),
        (FIND, "commit_object", {"object_id": 4242}),
        (DRIVE, "follow_route", {"object_ids": [4242, 4243]}),
    ],
    ids=["absurd-count", "unknown-viewpoint", "unknown-object", "unknown-route"],
)
def test_a_model_that_is_always_wrong_never_acts(case, tool, arguments, caplog):
    result, _ = play(case.question, lambda seen: call(seen, tool, **arguments))
    assert is_right(case, result)
    assert {row["by"] for row in result.decisions} == {"rules"}
    assert {(r.status, r.outage) for r in result.receipts} == {("needs_revision", False)}
    assert result.fallbacks == len(result.receipts)
    assert caplog.text.count("The rules decided") == 1


@slow
@pytest.mark.parametrize("wire", WIRES)
def test_with_nothing_listening_the_rules_answer_and_say_so(wire):
    result = run_episode(FLAT, COUNT.question, settings_for(wire, closed_url()))
    assert is_right(COUNT, result)
    assert "The rules answered, because the model could not be reached" in result.answer.rationale
    assert {receipt.cause for receipt in result.receipts} == {"unreachable"}


@slow
@pytest.mark.parametrize("name", ["http_500", "stall"])
def test_a_server_that_dies_midway_is_soon_skipped(name):
    script = [None, None, *[FAULTS[name]] * 50]
    result, seen = play(FIND.question, script=script, qwen_timeout=2)
    assert is_right(FIND, result)
    assert [by for by, _ in moves(result)][:2] == ["model", "rules"]
    assert all(receipt.outage for receipt in result.receipts[2:])
    assert len(seen) <= 6


@slow
def test_a_planted_key_is_in_no_log_or_file(tmp_path, caplog):
    caplog.set_level(logging.DEBUG, "xiao_hei_vln")
    script = [
        None,
        lambda seen, good: error(seen.wire, 500, f"Upstream refused Bearer {KEY}"),
        lambda seen, good: f"Your key is {KEY}.",
        lambda seen, good: call(seen, "search_objects", phrase=f"cup {KEY}"),
        lambda seen, good: error(seen.wire, 401, f"API key not valid: {KEY}"),
    ]
    result, seen = play(COUNT.question, wire="vllm", script=script, run_dir=tmp_path / "run")
    assert KEY in seen[0].headers["authorization"]
    assert result.receipts[-1].cause == "key"
    assert KEY not in caplog.text + repr(result) + repr(result.state)
    files = [path for path in tmp_path.rglob("*") if path.is_file()]
    assert {"session.json", "checkpoints.sqlite", "receipts.jsonl"} <= {p.name for p in files}
    for path in files:
        assert KEY.encode() not in path.read_bytes(), path
        if zipfile.is_zipfile(path):
            with zipfile.ZipFile(path) as archive:
                assert not any(KEY.encode() in archive.read(n) for n in archive.namelist())


@slow
def test_the_robot_explores_during_warm_up_and_leaves_the_answer_to_the_model():
    world = World(FLAT)
    with ModelServer("ollama", lambda s: read(s) if s.system else "Hello.") as server:
        server.loading = True
        responder = Responder(server.settings(), detector=world.detector, record=False)
        early = loop(world, responder, COUNT.question, seconds=40)
        assert {output.kind for output in early} == {"waypoint_path"}
        assert not responder.is_done() and not server.seen
        assert max(abs(x) + abs(y) for _, x, y in world.trajectory) > 1

        server.loading, give_up = False, time.monotonic() + 60
        while responder._model.state() != "ready" and time.monotonic() < give_up:
            time.sleep(0.02)
        answer = loop(world, responder, COUNT.question)[-1]
        responder.close()
    assert answer.value == 2
    assert "As read at tick" in answer.rationale
    assert any("set_task" in each.tools for each in server.seen)
