"""`xiao-hei eval prompts` and `xiao-hei eval promote`, as a user runs them."""

import json
import random
from pathlib import Path

import pytest

from tests.graph.model_harness import COUNT, play
from tests.models.faults import FAULTS
from tests.models.servers import KEY, ModelServer
from tests.models.wires import error
from tests.prompts.reader import read
from xiao_hei_vln.evals.regression.points import BUNDLED, load_points
from xiao_hei_vln.models.request import ToolCall
from xiao_hei_vln.prompts import budget
from xiao_hei_vln.prompts.render import Prompts
from xiao_hei_vln.tools.answers import commit_count

PROMPTS, ONE = ("eval", "prompts"), ("--id", "commit-count-1")
REPORT = Path("runs/eval-prompts")


@pytest.fixture
def server(monkeypatch):
    with ModelServer("ollama", read) as running:
        for name, value in running.environment().items():
            monkeypatch.setenv(name, value)
        yield running


def edited(cli, name, old, new):
    assert cli(*PROMPTS, "--export", "mine")[0] == 0
    path = Path("mine", name)
    assert old in path.read_text()
    path.write_text(path.read_text().replace(old, new))
    return "--prompts", "mine"


def figures():
    metrics = json.loads((REPORT / "report.json").read_text())["metrics"]
    return {metric["name"]: metric["value"] for metric in metrics if metric["group"] == "all"}


def test_the_bundled_prompts_are_as_they_were_accepted(cli):
    """After a change on purpose, see "Accepting a change" in docs/prompts.md."""
    status, output, problem = cli(*PROMPTS)
    assert status == 0, output + problem


def test_the_rules_have_a_score_of_their_own(cli):
    assert cli(*PROMPTS, "--responder", "perception", "--id", "*-10")[0] == 0
    assert 0 < figures()["Right, of replies"] == figures()["Right, by the rules"] < 1


def test_the_rules_score_comes_as_one_json_object(cli):
    status, output, _ = cli(*PROMPTS, "--responder", "perception", "--id", "*-10", "--json")
    score = json.loads(output)
    assert status == 0 and 0 < score["right"] < 1
    assert score["right"] == pytest.approx(1 - len(score["failing"]) / score["cases"])


@pytest.mark.slow
def test_an_estimate_asks_no_server(cli, server):
    status, output, _ = cli("eval", "estimate", "--episodes", 0, "--repeats", 0, "--views", 7)
    assert status == 0 and output.split("In all")[1].split()[0] == "7"
    assert not server.paths


def test_with_no_model_a_changed_prompt_fails_until_it_is_accepted(cli):
    mine = edited(cli, "count.md", "It may be 0", "Never say 0")
    status, output, _ = cli(*PROMPTS, *ONE, *mine)
    assert status == 1
    assert any(line[:1] == "+" and "Never say 0" in line for line in output.splitlines())
    assert "<failure" in (REPORT / "junit.xml").read_text()
    assert cli(*PROMPTS, *ONE, *mine, "--save-baseline")[0] == 0
    assert cli(*PROMPTS, *ONE, *mine)[0] == 0


def test_with_no_model_a_changed_tool_or_budget_fails(cli, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(commit_count, "description", "Guess.")
        status, output, _ = cli(*PROMPTS, *ONE)
        assert status == 1 and '+ "description": "Guess."' in output
    with monkeypatch.context() as patch:
        patch.setattr(budget, "_TEXT_SHARE", 0.2)
        assert "1 requests differ" in cli(*PROMPTS, *ONE)[2]
    mine = edited(cli, "count.md", "Goal:", "Think hard. " * 1000)
    status, _, problem = cli(*PROMPTS, *ONE, *mine, "--save-baseline")
    assert status == 1 and "do not fit" in problem


@pytest.mark.slow
def test_a_damaged_prompt_fails_against_a_model_that_errs_one_time_in_ten(cli, server):
    draws = random.Random(0)
    server.answer = lambda seen: read(seen) if draws.random() >= 0.1 else astray(seen)

    def astray(seen):
        return ToolCall("search_objects", {"phrase": "a cat", "rationale": "Why not?"})

    run = (*PROMPTS, "--repeats", 3, "--concurrency", 1, "--id", "e*")
    assert cli(*run)[0] == 0
    assert Path("prompt-baselines/qwen3.5_9b", f"{Prompts().version}.json").is_file()
    status, output, _ = cli(*run)
    assert status == 0 and "No regression" in output
    status, output, problem = cli(
        *run, *edited(cli, "system.md", "1 repays the drive", "more is better")
    )
    assert status == 1 and "regression" in problem
    assert "more is better" in output
    assert "explore-reference-1" in output
    assert "more is better" in (REPORT / "report.html").read_text()
    assert len(list(Path("prompt-baselines").rglob("*.json"))) == 1


def test_clean_repaired_missing_wrong_and_outages_are_counted_apart(cli, server):
    wrong = ToolCall("commit_count", {"value": 99, "rationale": "<script>alert(1)</script>"})
    refused = error("ollama", 400, f"bad request from {KEY}")
    server.script(None, FAULTS["xml_as_text"], "No.", "No.", wrong, refused)
    assert cli(*PROMPTS, *ONE, "--concurrency", 1)[0] == 0
    assert figures() == {
        "Right, of replies": 0.5,
        "Clean calls": 2,
        "Repaired calls": 1,
        "Missing calls": 1,
        "Wrong answers": 1,
        "Outages": 1,
        "Right, by the rules": 1.0,
    }
    page = (REPORT / "report.html").read_text()
    assert "<script>alert" not in page and KEY not in page


def test_a_silent_model_earns_nothing_and_an_outage_is_no_regression(cli, server):
    assert cli(*PROMPTS, *ONE)[0] == 0
    server.answer = lambda seen: "I would rather not."
    status, _, problem = cli(*PROMPTS, *ONE)
    assert status == 1 and "fell from 100% to 0%" in problem

    server.answer, asked = lambda seen: error("ollama", 401, "bad key"), len(server.seen)
    status, _, problem = cli(*PROMPTS, *ONE, "--concurrency", 1, "--save-baseline")
    assert status == 1 and "outages left 1 cases unjudged" in problem
    assert (figures()["Wrong answers"], len(server.seen)) == (0, asked + 1)


def test_baselines_are_kept_by_model_and_hash(cli, server):
    mine, first = edited(cli, "count.md", "Goal", "Job"), Prompts().version
    cli(*PROMPTS, *ONE)
    cli(*PROMPTS, *ONE, *mine, "--save-baseline")
    assert f"since {Prompts(Path('mine')).version}" in cli(*PROMPTS, *ONE)[1]
    assert f"since {first}" in cli(*PROMPTS, *ONE, "--baseline", first[:6])[1]
    status, _, problem = cli(*PROMPTS, *ONE, "--baseline", "nonesuch")
    assert status == 2 and first in problem
    Path("prompt-baselines/qwen3.5_9b", f"{first}.json").write_text("[1")
    assert "is not a baseline" in cli(*PROMPTS, *ONE)[2]


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"format_version": 2}, "upgrade"),
        ({"accept": []}, "accept"),
        ({"accept": [{"tool": "set_task", "args": {"kind": "numerical"}}]}, "not on offer"),
        ({"images": ["../elsewhere.jpg"]}, "is outside"),
        ({"images": ["absent.jpg"]}, "cannot be read"),
    ],
)
def test_a_bad_case_is_refused_with_its_line(cli, change, message):
    row = {**load_points([BUNDLED])[-1].row(), "images": []}
    Path("own.jsonl").write_text(f"{json.dumps(row)}\n{json.dumps({**row, 'id': 'b', **change})}\n")
    status, _, problem = cli(*PROMPTS, "--cases", "own.jsonl", "--no-bundled")
    assert status == 2 and "own.jsonl, line 2" in problem and message in problem


@pytest.fixture(scope="module")
def recorded(tmp_path_factory):
    folder = tmp_path_factory.mktemp("runs") / "pillows"
    _, seen = play(COUNT.question, run_dir=folder, qwen_max_ticks=2, show_images=True)
    return folder, seen


def test_a_promoted_decision_is_put_to_the_model_as_it_was_live(cli, server, recorded):
    run, live = recorded
    assert "commit_count value=2" in cli("eval", "promote", run)[1].splitlines()[2]
    calls = [
        "set_task kind=numerical",
        'go_to_viewpoint {"viewpoint_id": 1}',
        "commit_count value=3",
    ]
    for number, text in enumerate(calls, 1):
        assert cli("eval", "promote", run, number, "--call", text)[0] == 0
    assert cli(*PROMPTS, "--no-bundled", "--repeats", 1, "--concurrency", 1)[0] == 0
    for again, then in zip(server.seen, live, strict=True):
        assert (again.system, again.user, again.tools) == (then.system, then.user, then.tools)
        assert [image.shape for image in again.images] == [image.shape for image in then.images]
    cases = json.loads((REPORT / "report.json").read_text())["cases"]
    assert [case["status"] for case in cases] == ["pass", "pass", "fail"]
    assert "already" in cli("eval", "promote", run, 3, "--call", calls[2])[2]


@pytest.mark.parametrize(
    ("number", "text", "message"),
    [
        (9, "commit_count value=1", "from 1 to 3"),
        (3, "go_to_viewpoint", "not on offer"),
        (3, "commit_count 3", "should read like"),
        (3, "commit_count total=3", "it takes value"),
        (3, "commit_count value=-1", "greater than or equal to 0"),
        (2, "go_to_viewpoint viewpoint_id=40", "viewpoint_id must be"),
        (1, "set_task target=cups", "needs at least its kind"),
    ],
)
def test_a_call_that_could_not_be_right_is_not_promoted(cli, recorded, number, text, message):
    status, _, problem = cli("eval", "promote", recorded[0], number, "--call", text)
    assert status == 2 and message in problem
    assert not Path("prompt-cases").exists()
