"""The true answer that `ask` shows."""

import json
from dataclasses import replace

import pytest

from xiao_hei_vln.episode import run_episode
from xiao_hei_vln.evals.truth import judge_episode
from xiao_hei_vln.scenes.catalog import bundled_cases, open_scene
from xiao_hei_vln.settings import load_settings

COUNT = "How many yellow pillows are on the sofa?"


@pytest.fixture(scope="module")
def hasty():
    """An episode that ended before the robot had left its start."""
    return run_episode(open_scene(None), COUNT, load_settings(time_limit=2))


@pytest.mark.parametrize("case", bundled_cases()[:3], ids=lambda case: case.type)
def test_the_true_boxes_give_the_known_answer(hasty, case):
    flat, result = open_scene(None), replace(hasty, question=case.question)
    solved, known = judge_episode(flat, result), judge_episode(flat, result, case)
    assert (solved.answer, solved.objects) == (known.answer, known.objects)
    assert solved.objects


@pytest.mark.parametrize(
    "question",
    ["Find a chair.", "How many chairs are near the harp?", "Go to the kitchen.", "?"],
)
def test_an_open_question_has_no_true_answer(hasty, question):
    assert judge_episode(open_scene(None), replace(hasty, question=question)) is None


def test_ask_names_the_stage_that_lost_the_answer(cli, monkeypatch, tmp_path):
    monkeypatch.setenv("XIAO_HEI_TIME_LIMIT", "3")
    status, out, err = cli("ask", "How many beds are there?", "--out", "run", "--json")
    assert status == 0, err
    told = json.loads(out)
    assert (told["answer"]["value"], told["truth"]["answer"]) == (0, "1")
    assert "True answer: 1" in err and "Lost at stage never seen" in err
    assert f"Page: {told['page']}" in err
    assert "Lost at stage never seen" in (tmp_path / told["page"]).read_text()

    assert cli("replay", "run", "--out", "again.html")[0] == 0
    assert (tmp_path / "again.html").read_text() == (tmp_path / told["page"]).read_text()
