import pytest

from tests.graph.harness import COUNT, settings
from xiao_hei_vln.episode import run_episode
from xiao_hei_vln.evals.core.scoring import score_case
from xiao_hei_vln.scenes.catalog import bundled_cases, open_scene

QUICK = {"flat-1", "flat-9", "flat-12", "flat-13"}


@pytest.mark.parametrize(
    "case",
    [
        pytest.param(case, id=case.id, marks=() if case.id in QUICK else pytest.mark.slow)
        for case in bundled_cases()
    ],
)
def test_the_rules_answer_the_bundled_cases(case):
    flat = open_scene(None)
    result = run_episode(flat, case.question, settings())
    score = score_case(
        case, flat, result.answer, track=result.trajectory, seconds=result.sim_seconds
    )
    assert result.type == case.type
    assert result.collisions == 0
    if case.type == "object_reference":
        assert score.iou >= 0.25
    else:
        assert score.points == score.max_points


def test_a_seed_repeats_exactly_under_field_faults():
    first, again = (
        run_episode(open_scene(None), COUNT, settings(time_limit=35), faults="field", seed=3)
        for _ in range(2)
    )
    assert first.trajectory == again.trajectory
    assert first.decisions == again.decisions
    assert first.decisions[1]["seconds"] > 12


def test_a_count_is_not_committed_before_two_viewpoints_agree():
    result = run_episode(open_scene(None), COUNT, settings())
    tallies = [len(tally["object_ids"]) for tally in result.state["tallies"]]
    assert tallies[-2:] == [2, 2]
    assert "running_total=2 action=commit" in result.answer.rationale


@pytest.mark.slow
def test_a_step_that_cannot_be_found_does_not_cost_the_others():
    flat = open_scene(None)
    result = run_episode(flat, "Go to the piano, then stop at the bed.", settings())
    assert flat.objects[65].box.distance_xy(result.trajectory[-1][1:]) < 1.5
    assert "Skipped step 1 (near the piano)" in result.answer.rationale


@pytest.mark.slow
def test_sweep_sees_every_room_before_it_answers():
    result = run_episode(open_scene(None), COUNT, settings(strategy="sweep"))
    assert result.answer.value == 2
    assert max(x for _, x, _ in result.trajectory) > 5
    assert max(y for _, _, y in result.trajectory) > 3.5
