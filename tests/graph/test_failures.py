"""A tick that fails, a question that is cancelled, and input that breaks its contract."""

import gc
import math
import time
import weakref

import pytest

from tests.graph.harness import COUNT, DRIVE, loop, robot, settings
from tests.graph.test_checkpoints import interrupted
from xiao_hei_vln.episode import run_episode
from xiao_hei_vln.graph import tools
from xiao_hei_vln.messages import ImageFrame, OdomPose
from xiao_hei_vln.mission.clock import Cancelled, Clock
from xiao_hei_vln.models.request import ToolCall
from xiao_hei_vln.policy import rules
from xiao_hei_vln.runtime.runs import SavedRun
from xiao_hei_vln.scenes.catalog import open_scene


def broken(*_):
    raise RuntimeError("after the tool")


def test_an_exception_after_a_tool_leaves_no_trace(monkeypatch, tmp_path):
    world, responder = robot(run_dir=tmp_path)
    with monkeypatch.context() as patch, pytest.raises(RuntimeError):
        patch.setattr(tools, "assess", broken)
        loop(world, responder, COUNT)
    state = responder.workspace().state
    assert (state["tried"], state["goal"], state["decisions"]) == ([], None, 0)

    loop(world, responder, COUNT, seconds=0.5)
    state = responder.workspace().state
    assert state["tried"] == [state["viewpoints"][0]["xy"]] and state["decisions"] == 1
    responder.close()
    assert len((tmp_path / "decisions.jsonl").read_text().splitlines()) == 2
    assert SavedRun.open(tmp_path).state["tried"] == state["tried"]


def test_ticks_that_fail_until_the_deadline_are_named_in_the_answer(monkeypatch):
    world, responder = robot(time_limit=5)
    monkeypatch.setattr(tools, "assess", broken)
    with pytest.raises(RuntimeError):
        loop(world, responder, COUNT)
    world.step(3)
    assert "with RuntimeError" in loop(world, responder, COUNT)[-1].rationale


def test_a_correction_reaches_the_map_only_if_its_tick_succeeds(monkeypatch):
    def remove_one(situation):
        first = situation.parts[0].options[0].ids[0]
        return ToolCall("correct_object", {"object_id": first, "label": "none", "rationale": ""})

    world, responder = robot()
    monkeypatch.setattr(rules, "decide", remove_one)
    with monkeypatch.context() as patch, pytest.raises(RuntimeError):
        patch.setattr(tools, "assess", broken)
        loop(world, responder, COUNT)
    known = set(responder.workspace().known)
    assert {item.object_id for item in responder.workspace().maps.objects.objects()} == known

    loop(world, responder, COUNT, seconds=1)
    removed = responder.workspace().state["corrections"][0]["object_id"]
    assert set(responder.workspace().known) == known - {removed}


def test_a_cancelled_question_gets_no_more_time_for_calls():
    allowed = []
    clock = Clock(600, allow=allowed.append)
    clock.cancel()
    with pytest.raises(Cancelled):
        clock.spend_call("model", share=0.8)
    assert allowed[-1] == 0


def test_a_run_resumes_after_the_wall_clock_has_stepped_back(tmp_path, monkeypatch):
    from langgraph.checkpoint.base import id as ids

    saved, real = interrupted(tmp_path, at=3), time.time_ns
    monkeypatch.setattr(ids.time, "time_ns", lambda: real() - 3600 * 10**9)
    monkeypatch.setattr(ids, "_last_v6_timestamp", None)  # as in a new process
    result = run_episode(open_scene(None), COUNT, settings(), resume=saved)
    assert result.answer.value == 2
    assert SavedRun.open(tmp_path).state["rationales"] == result.decisions


def test_a_second_run_in_one_folder_is_refused_until_the_first_is_over(tmp_path, cli):
    world, responder = robot(run_dir=tmp_path / "run")
    loop(world, responder, COUNT, seconds=1)
    status, _, err = cli("ask", DRIVE, "--out", tmp_path / "run")
    assert (status, "in use by another run" in err) == (2, True)
    assert not (tmp_path / "run" / "earlier").exists()
    assert not (tmp_path / "run" / "episode.json").exists()
    responder.close()
    loop(*robot(run_dir=tmp_path / "run"), DRIVE, seconds=0.5)
    assert (tmp_path / "run" / "earlier").is_dir()


@pytest.mark.parametrize("field", ["pose", "image_pose"])
@pytest.mark.parametrize("lost", [(math.nan, 0, 0), (0, math.inf, 0), (0, 0, math.nan)])
def test_a_pose_that_is_not_a_number_is_no_pose(field, lost):
    world, responder = robot()

    def spoiled(snapshot):
        return snapshot.model_copy(update={field: OdomPose.planar(*lost)})

    responder.ingest(spoiled(world.snapshot(0, None)))
    assert loop(world, responder, COUNT, seconds=1, change=spoiled) == []
    assert responder.workspace().looks == []
    assert loop(world, responder, COUNT, seconds=2)


@pytest.mark.parametrize("returned", [None, [None], {"label": "sofa"}, 3])
def test_a_detector_that_breaks_its_contract_is_an_outage(returned):
    class Careless:
        def detect(self, image, labels):
            return returned

    world, responder = robot(detector=Careless(), time_limit=2)
    assert "in place of detections" in loop(world, responder, COUNT)[-1].rationale


def test_a_frame_that_cannot_be_read_is_an_outage():
    def cut_short(snapshot):
        frame = ImageFrame(header=snapshot.image.header, width=9, height=3, step=27, data=b"x")
        return snapshot.model_copy(update={"image": frame})

    world, responder = robot(time_limit=2)
    assert "Vision outage" in loop(world, responder, COUNT, change=cut_short)[-1].rationale


def test_a_finished_question_is_freed_without_a_collection(tmp_path):
    world, responder = robot(run_dir=tmp_path)
    gc.disable()
    try:
        loop(world, responder, COUNT, seconds=2)
        space = responder.workspace()
        watched = [weakref.ref(space.observations), weakref.ref(space.planner())]
        del space
        responder.reset()
        assert [each() for each in watched] == [None, None]
    finally:
        gc.enable()
