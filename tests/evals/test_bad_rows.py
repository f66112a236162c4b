"""A row that crashes costs that row alone."""

import json
from pathlib import Path

from tests.evals.fixtures import COUNT, REFERENCE, read_jsonl, write_jsonl
from tests.models.servers import ModelServer
from tests.studio.harness import use_model
from xiao_hei_vln.evals.offline import predictors
from xiao_hei_vln.evals.offline.scene_prompt import ScenePrompts
from xiao_hei_vln.evals.regression.points import BUNDLED
from xiao_hei_vln.models.request import ToolCall

PREDICT = "eval", "predict", "--gt", "gt.jsonl", "--out", "p.jsonl"


def failing_on_the_sofa(function):
    def call(*arguments):
        if "Find the sofa." in [getattr(each, "question", each) for each in arguments]:
            raise IndexError("index 0 is out of bounds")
        return function(*arguments)

    return call


def check_only_the_sofa_is_lost(cli):
    write_jsonl(Path("gt.jsonl"), [COUNT, REFERENCE, COUNT])
    status, _, err = cli(*PREDICT)
    assert status == 0, err
    assert [row["prediction"]["value"] for row in read_jsonl(Path("p.jsonl"))] == [2, 2]
    assert "IndexError" in read_jsonl(Path("p.failures.jsonl"))[0]["error"]
    metrics = json.loads(cli("eval", "score", "--gt", "gt.jsonl", "--pred", "p.jsonl", "--json")[1])
    assert (metrics["numerical"]["accuracy"], metrics["missing_predictions"]) == (1, 1)


def test_a_crash_of_the_rules(cli, monkeypatch):
    parse = failing_on_the_sofa(predictors.parse_question)
    monkeypatch.setattr(predictors, "parse_question", parse)
    check_only_the_sofa_is_lost(cli)


def test_a_crash_in_posing_a_question_to_a_model(cli, monkeypatch):
    monkeypatch.setattr(ScenePrompts, "pose", failing_on_the_sofa(ScenePrompts.pose))
    two = ToolCall("commit_count", {"value": 2, "rationale": "Two."})
    with ModelServer("ollama", lambda seen: two) as server:
        use_model(monkeypatch, server)
        check_only_the_sofa_is_lost(cli)


def test_bad_prompt_cases_fail_the_gate_after_the_others_have_run(cli):
    rows = read_jsonl(BUNDLED / "cases.jsonl")
    good = next(row for row in rows if not row.get("situation"))
    find = next(r for r in rows if r.get("situation", {}).get("kind") == "object_reference")
    emptied = {**find, "images": [], "situation": {**find["situation"], "parts": []}}
    write_jsonl(Path("c.jsonl"), [emptied, "{torn", {**good, "id": "\ud800"}, good])
    words = "eval prompts --no-bundled --cases c.jsonl --no-model --save-baseline --json"
    status, out, err = cli(*words.split())
    assert (status, json.loads(out)["cases"]) == (2, 1)
    assert "3 bad rows" in err and "c.jsonl, line 1" in err
    assert not Path("prompt-baselines").exists()
