"""`eval predict` with the real clients, against loopback servers."""

import json
import runpy
import sys
from pathlib import Path

import pytest

from tests.evals.fixtures import COUNT, LINES, REFERENCE, ROOM, read_jsonl, write_jsonl
from tests.models.servers import KEY, ModelServer
from tests.models.wires import error
from xiao_hei_vln.evals.offline import predictors
from xiao_hei_vln.models import availability, pacing
from xiao_hei_vln.models.request import ToolCall
from xiao_hei_vln.scene_graph import SceneRepresentation

GT, PRED = Path("gt.jsonl"), Path("pred.jsonl")
QUESTIONS = [{**COUNT, "question": f"How many cups are on table {n}?"} for n in range(4)]


def graph_in(seen):
    return json.loads(seen.user.splitlines()[1])


def answer(seen):
    """Wrong on purpose, so that it cannot be mistaken for the rules."""
    if "commit_count" in seen.user:
        return ToolCall("commit_count", {"value": 7, "rationale": "Seven."})
    first = graph_in(seen)["objects"][0]["object_id"]
    return ToolCall("commit_object", {"object_id": first, "rationale": "The first."})


@pytest.fixture
def server(request, monkeypatch):
    monkeypatch.setattr(availability, "BACKOFF_SECONDS", 0.0)
    monkeypatch.setattr(pacing, "FIRST_PAUSE_SECONDS", 0.1)
    with ModelServer(getattr(request, "param", "vllm"), answer) as running:
        for name, value in running.environment().items():
            monkeypatch.setenv(name, value)
        yield running


@pytest.fixture
def predict(cli):
    return lambda *more: cli(
        "eval", "predict", "--gt", GT, "--out", PRED, "--concurrency", 1, *more
    )


@pytest.mark.parametrize("server", ["vllm", "ollama"], indirect=True)
def test_the_model_sees_the_live_scene_graph_and_its_answer_stands(server, predict):
    write_jsonl(GT, [COUNT, REFERENCE])
    status, out, err = predict("--near-threshold", 0.5)
    assert status == 0
    assert "Estimate: 2 requests" in err
    assert graph_in(server.seen[0]) == SceneRepresentation(ROOM.objects).to_dict(0.5)
    count, reference = (row["prediction"] for row in read_jsonl(PRED))
    assert (count["value"], reference["label"], reference["size"]["x"]) == (7, "floor", 10)
    assert KEY not in out + err + PRED.read_text()


@pytest.mark.parametrize("server", ["gemini"], indirect=True)
def test_the_compatible_command_asks_gemini(server, monkeypatch):
    write_jsonl(GT, QUESTIONS)
    monkeypatch.setenv("XIAO_HEI_RESPONDER", "perception")
    options = f"batch --gt {GT} --out {PRED} --limit 3 --near-threshold 1 --rpm 6000"
    monkeypatch.setattr(sys, "argv", options.split())
    with pytest.raises(SystemExit) as stopped:
        runpy.run_module("xiao_hei_vln.gemini.batch", run_name="__main__")
    assert not stopped.value.code
    assert [row["question"] for row in read_jsonl(PRED)] == [q["question"] for q in QUESTIONS[:3]]


def test_a_dry_run_spends_nothing(server, predict):
    write_jsonl(GT, QUESTIONS)
    assert "Estimate: 4 requests" in predict("--dry-run")[2]
    assert (server.seen, PRED.exists()) == ([], False)


def test_an_engine_error_is_survived_and_only_its_row_is_paid_for_again(server, predict, cli):
    write_jsonl(GT, QUESTIONS)
    server.answer = lambda s: error("vllm", 500, "engine") if "table 1" in s.user else answer(s)
    status, _, err = predict()
    assert (status, "no reply" in err, len(read_jsonl(PRED))) == (1, True, 3)
    metrics = json.loads(cli("eval", "score", "--gt", GT, "--pred", PRED, "--json")[1])
    assert (metrics["numerical"]["n"], metrics["outages"]) == (4, 1)

    server.answer, server.seen = answer, []
    assert predict()[0] == 0
    assert len(server.seen) == 1
    assert [row["question"] for row in read_jsonl(PRED)] == [q["question"] for q in QUESTIONS]
    assert not Path("pred.failures.jsonl").exists()


def test_a_lasting_outage_stops_the_run(server, predict, monkeypatch):
    monkeypatch.setattr(predictors, "PATIENCE_SECONDS", 0.0)
    write_jsonl(GT, QUESTIONS)
    server.answer = lambda s: answer(s) if "table 0" in s.user else error("vllm", 500, "engine")
    assert predict()[0] == 1
    assert len(read_jsonl(PRED)) == 1
    assert "table 3" not in server.seen[-1].user


def test_no_answer_is_paid_for_twice(server, predict):
    write_jsonl(GT, QUESTIONS + QUESTIONS)
    assert predict("--concurrency", 3)[0] == predict("--limit", 1)[0] == 0
    with PRED.open("a") as file:
        file.write('{"version": 1, "sce')
    assert predict()[0] == 0
    assert (len(server.seen), len(read_jsonl(PRED))) == (4, 8)


def test_the_rate_limit_holds_across_threads(server, predict, monkeypatch):
    turns = []
    take = pacing.RateLimit.take

    def watched(limit):
        wait = take(limit)
        turns.append(wait)
        return wait

    monkeypatch.setattr(pacing, "MINUTE", 0.5)
    monkeypatch.setattr(pacing.RateLimit, "take", watched)
    write_jsonl(GT, QUESTIONS)
    assert predict("--rpm", 2, "--concurrency", 4)[0] == 0
    assert max(turns) > 0
    assert len(read_jsonl(PRED)) == 4


@pytest.mark.parametrize("server", ["vllm", "gemini"], indirect=True)
def test_a_rejected_key_is_a_failure_and_the_rules_do_not_step_in(server, predict):
    write_jsonl(GT, QUESTIONS)
    server.key = "another"
    status, out, err = predict()
    assert (status, "rejected the API key" in err) == (1, True)
    assert not PRED.exists() or not PRED.read_text()
    assert KEY not in out + err + "".join(file.read_text() for file in Path().glob("pred*"))


def test_an_invented_id_is_no_answer(server, predict):
    write_jsonl(GT, [REFERENCE, COUNT])
    invented = ToolCall("commit_object", {"object_id": 99, "rationale": "?"})
    server.answer = lambda seen: invented if "sofa." in seen.user else answer(seen)
    status, out, _ = predict()
    assert (status, "No valid answer: 1" in out, len(read_jsonl(PRED))) == (0, True, 1)


def test_a_large_graph_is_cut_in_the_same_shape_and_losses_are_counted(server, predict, cli):
    lines = LINES + [f'{10 + n} {n % 9} {n // 9} 0.4 0.4 0.4 0.8 0 "chair"' for n in range(90)]
    last = {"question": "Find the chair farthest from the sofa.", "answer": {"object_id": 99}}
    write_jsonl(GT, [{**row, "object_list": lines} for row in (COUNT, {**REFERENCE, **last})])
    assert "cut to fit: 2, which lost the target in 1" in predict()[1]
    cups, chairs = map(graph_in, server.seen)
    whole = SceneRepresentation(ROOM.objects).to_dict()
    assert [node["label"] for node in cups["objects"]] == ["table", "cup", "cup"]
    assert (cups.keys(), cups["objects"][0].keys()) == (whole.keys(), whole["objects"][0].keys())
    assert {node["label"] for node in chairs["objects"]} == {"sofa", "chair"}
    assert "lost the target in 1" in cli("eval", "score", "--gt", GT, "--pred", PRED)[1]


def test_an_overridden_prompt_is_used_and_is_another_predictor(server, predict, monkeypatch):
    write_jsonl(GT, [{**COUNT, "question": "How many $scene_graph {cups}?"}])
    predict()
    first = read_jsonl(PRED)[0]["predictor"]
    Path("mine").mkdir()
    monkeypatch.setenv("XIAO_HEI_PROMPT_DIR", "mine")
    Path("mine/offline_count.md").write_text("commit_count for $question")
    assert "offline_count.md: has no $scene_graph" in predict()[2]
    Path("mine/offline_count.md").write_text("commit_count for $question\n$scene_graph")
    assert "--overwrite" in predict()[2]
    assert predict("--overwrite")[0] == 0
    assert server.seen[-1].user.startswith("commit_count for How many $scene_graph {cups}?\n{")
    assert read_jsonl(PRED)[0]["predictor"] != first
