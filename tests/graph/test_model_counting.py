"""The counting protocol."""

import pytest

from tests.graph.model_harness import COUNT, moves, play
from tests.prompts.reader import call, read
from xiao_hei_vln.models.request import ToolCall
from xiao_hei_vln.policy.counting import drift
from xiao_hei_vln.prompts.situation import Count


def hasty(seen):
    if "set_task" in seen.tools:
        return read(seen)
    rationale = "view_count=9 running_total=9 action=commit. Plain to see."
    return ToolCall("commit_count", {"value": 9, "rationale": rationale})


def test_early_commits_are_turned_back_and_the_one_that_is_due_stands(caplog):
    result, seen = play(COUNT.question, hasty)
    assert "too early to commit: only 1 viewpoint has been used" in seen[2].user
    assert "commit was turned back (only 1 viewpoint" in seen[3].user
    assert moves(result) == [("rules", "go_to_viewpoint"), ("model", "commit_count")]
    assert [r.status for r in result.receipts] == ["accepted", "needs_revision", "accepted"]
    assert result.answer.value == 9
    assert "running_total=9, but 2 was measured" in result.decisions[-1]["warning"]
    assert "drifts from the tally" in caplog.text


@pytest.mark.slow
def test_a_model_that_never_commits_is_asked_to_the_last_tick_and_then_the_tally_is_given():
    def restless(seen):
        return (
            read(seen) if "set_task" in seen.tools else call(seen, "search_objects", phrase="cat")
        )

    result, seen = play(COUNT.question, restless, qwen_max_ticks=12)
    for tick, each in enumerate(seen[1:13], 1):
        assert f"tick {tick} of at most 12" in each.user
        assert ("budget exhausted" in each.user) == (tick == 12)
        assert tick == 1 or result.decisions[tick - 1]["rationale"] in each.user
    assert result.decisions[1]["rationale"] not in seen[12].user
    assert list(seen[12].tools) == ["commit_count"]
    assert moves(result)[-1] == ("rules", "commit_count")
    assert result.answer.value == 2
    assert "The rules answered, because the model gave no valid call" in result.answer.rationale


@pytest.mark.slow
def test_the_model_may_look_on_where_the_rules_would_commit():
    def thorough(seen):
        going = "go_to_viewpoint" in seen.tools
        return call(seen, "go_to_viewpoint", viewpoint_id=1) if going else read(seen)

    result, seen = play("How many sofas are near the coffee table?", thorough, qwen_max_ticks=12)
    assert any(read(each).name == "commit_count" for each in seen[1:-1])
    assert moves(result) == [("model", "go_to_viewpoint")] * 11 + [("model", "commit_count")]


def test_when_time_is_up_one_viewpoint_is_enough():
    result, seen = play(COUNT.question, hasty, exploration_max_seconds=0.1)
    assert "budget exhausted" in seen[1].user
    assert (moves(result), result.answer.value) == ([("model", "commit_count")], 9)


@pytest.mark.parametrize(
    ("tallies", "new", "reason"),
    [([2], 2, "only 1"), ([2, 3], 1, "disagree"), ([2, 2], 1, "new"), ([1, 2, 2], 0, None)],
)
def test_what_a_commit_needs(tallies, new, reason):
    objection = Count(tallies=tallies, in_view=2, new=new).objection()
    assert reason in objection if reason else objection is None


@pytest.mark.parametrize(
    ("rationale", "warning"),
    [
        ("view_count=1 running_total=2 action=commit", None),
        ("Two cups, I think.", None),
        ("View_Count: 3, running_total=2", "view_count=3, but 1 was measured"),
        ("running_total=2 action=explore", "action=explore, but the call was commit_count"),
    ],
)
def test_a_rationale_is_held_to_what_was_measured(rationale, warning):
    assert drift(rationale, Count(tallies=[2, 2], in_view=1, new=0), "commit_count") == warning
