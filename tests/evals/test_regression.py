"""The frozen cases, the matching of calls, and the statistics. No server is needed."""

import random
from collections import Counter
from functools import cache
from types import SimpleNamespace

import pytest
from scipy.stats import fisher_exact

from tests.prompts.reader import read, set_task
from tests.prompts.situations import option, situation
from xiao_hei_vln.evals.regression.by_rules import examine_rules
from xiao_hei_vln.evals.regression.calls import Expected
from xiao_hei_vln.evals.regression.points import BUNDLED, PICTURED, Point, load_points
from xiao_hei_vln.evals.regression.trials import Trial, examine
from xiao_hei_vln.evals.regression.verdict import chance_of_drop
from xiao_hei_vln.messages import QUESTION_TYPES
from xiao_hei_vln.models.receipts import Receipt
from xiao_hei_vln.models.request import ToolCall
from xiao_hei_vln.prompts.render import Prompts
from xiao_hei_vln.prompts.situation import Part
from xiao_hei_vln.prompts.templates import BUNDLED as TEXTS
from xiao_hei_vln.tools.registry import EVERY_TOOL

REPEATS = 5


@cache
def points():
    return load_points([BUNDLED])


def readers_marks(prompts):
    """Whether the model that only reads is right, for each case."""
    marks = {}
    for point in points():
        request = point.request(prompts, None)
        made = read(SimpleNamespace(system=request.system, user=request.user, tools=point.tools))
        marks[point.id] = isinstance(made, ToolCall) and any(
            each.matches(made, point.situation) for each in point.accept
        )
    return marks


def run(marks, before, draws, status="accepted"):
    """One eval of a model that errs at random one time in ten."""
    receipt = Receipt(model="m", system="", user="", status=status)

    def ask(point):
        return Trial(receipt, marks[point.id] and draws.random() >= 0.1)

    return examine(points(), ask, REPEATS, before)


def test_the_bundled_cases_cover_each_topic_for_each_kind():
    covered = Counter((point.topic, point.kind) for point in points())
    assert len(points()) >= 60
    for topic in ("classify", "explore", "commit", "exhausted"):
        assert all(covered[topic, kind] >= 2 for kind in QUESTION_TYPES)
    assert sum(bool(point.images) for point in points()) >= 10
    assert sum(path.stat().st_size for path in BUNDLED.rglob("*")) < 5_500_000


def test_the_pictured_cases_tell_a_model_from_the_rules():
    pictured = load_points([PICTURED])
    right = {i: c.right for i, c in examine_rules([*points(), *pictured]).counts().items()}
    assert sum(right.values()) <= 0.7 * len(right)
    assert sum(not right[point.id] for point in pictured) >= 40
    assert sum(right[point.id] for point in pictured) >= 10
    accepted = {each.tool for point in (*points(), *pictured) for each in point.accept}
    assert accepted == {tool.name for tool in EVERY_TOOL}


@pytest.mark.parametrize(
    ("tool", "arguments", "problem"),
    [
        ("commit_count", {"value": 2}, "too early"),
        ("commit_count", {"value": 4}, None),
        ("approach_object", {"object_id": 5}, "no object 5"),
        ("merge_objects", {"first_id": 4, "second_id": 4}, "two different"),
        ("exclude_objects", {"object_ids": [4, 7]}, None),
        ("search_objects", {"phrase": "the"}, "names no object"),
        (
            "point_at_object",
            {"label": "cup", "left": 9, "top": 1, "right": 2, "bottom": 5},
            "left <",
        ),
    ],
)
def test_a_case_refuses_what_a_live_run_would(tool, arguments, problem):
    unsettled = situation(too_early="the tallies disagree", object_ids=[4, 7])
    point = Point(id="-", question="?", situation=unsettled, accept=[Expected(tool=tool)])
    said = point.request(Prompts(), None).check(ToolCall(tool, {**arguments, "rationale": ""}))
    assert problem in said if problem else said is None


def test_the_request_alone_holds_all_that_each_move_needs():
    marks = readers_marks(Prompts())
    assert all(marks[point.id] for point in points() if point.situation)


@pytest.mark.slow
def test_in_100_runs_damage_fails_and_the_undamaged_prompt_passes(tmp_path, capsys):
    """Every run has a new baseline. The damage drops what a viewpoint's value means."""
    text = (TEXTS / "system.md").read_text()
    (tmp_path / "system.md").write_text(text.replace("1 repays the drive", "more is better"))
    sound, damaged = readers_marks(Prompts()), readers_marks(Prompts(tmp_path))
    one_case = {**sound, "commit-count-1": False}
    draws, failed = random.Random(0), Counter()
    for _ in range(100):
        before = run(sound, {}, draws).counts()
        for name, marks in (("sound", sound), ("damaged", damaged), ("one case", one_case)):
            failed[name] += bool(run(marks, before, draws).drops)
    with capsys.disabled():
        print(f"\nRuns that failed, of 100: {dict(failed)}")
    assert failed["sound"] <= 5
    assert failed["damaged"] >= 95
    assert failed["one case"] >= 80


def test_one_case_that_collapses_is_asked_again_and_convicted():
    sound = dict.fromkeys((point.id for point in points()), True)
    never = SimpleNamespace(random=lambda: 1.0)
    before = run(sound, {}, never).counts()
    results = run({**sound, "commit-count-1": False}, before, never)
    assert [drop.cases for drop in results.drops] == [["commit-count-1"]]
    assert {case: len(trials) for case, trials in results.rechecks.items()} == {
        "commit-count-1": 15
    }
    assert results.counts()["commit-count-1"].replies == REPEATS

    (drop,) = run(sound, before, never, status="repaired").drops
    assert str(drop).startswith("clean calls fell from 100% to 0%")


def test_for_one_case_the_test_is_fishers():
    expected = fisher_exact([[3, 17], [4, 1]], alternative="less").pvalue
    assert chance_of_drop([(4, 5, 3, 20), (5, 5, 5, 5), (0, 5, 0, 5)]) == pytest.approx(expected)


@pytest.mark.parametrize(
    ("target", "same"),
    [
        ("a red cushion on a couch", True),
        ("the pillow on the sofa", False),
        ("the red pillow near the sofa", False),
        ("the red pillow on the bed", False),
        ("the red pillow on the sofa closest to the door", False),
    ],
)
def test_a_reading_is_judged_by_its_meaning(target, same):
    wanted = Expected.parse("set_task kind=object_reference target='the red pillow on the sofa'")
    assert wanted.matches(set_task("object_reference", target), None) == same
    assert not wanted.matches(set_task("numerical", target), None)


@pytest.mark.parametrize(
    ("ids", "same"), [([], True), ([2, 1, 3], True), ([1, 3, 2], False), ([1, 2, 3, 4], False)]
)
def test_a_route_may_spell_out_the_marked_ids(ids, same):
    parts = [
        Part(role="step", clause="between the two cups", options=[option(1, ids=[1, 2])]),
        Part(role="step", clause="stop at the cup", options=[option(3), option(4, chosen=False)]),
    ]
    route = situation("instruction_following", parts=parts)
    made = ToolCall("follow_route", {"object_ids": ids, "rationale": ""})
    assert Expected.parse("follow_route object_ids=[]").matches(made, route) == same
