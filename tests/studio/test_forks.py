"""Going back to a checkpoint, with and without the live objects."""

import copy
import itertools
import json
import shutil
from pathlib import Path

import numpy as np
import pytest
from langgraph.types import Command

from tests.models.servers import ModelServer
from tests.prompts.reader import read
from tests.studio.harness import COUNT, Studio, thread, use_model
from xiao_hei_vln.runtime.runs import pack, unpack
from xiao_hei_vln.studio.moments import capture
from xiao_hei_vln.studio.state import Setup


@pytest.fixture(scope="module")
def recorded(tmp_path_factory):
    """Thread "a", paused before its second decision's tool call."""
    folder = tmp_path_factory.mktemp("recorded")
    studio = Studio(folder / "saves")
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(folder)
        studio.run(thread("a"), {"question": COUNT}, ["tools"])
        studio.run(thread("a"), before=["tools"])
    return studio, *studio.history("a", before="tools")


@pytest.fixture
def paused(recorded, tmp_path):
    """A reloaded Studio with its own copy of the saves, and the first two decisions."""
    studio, first, second = recorded
    return Studio(shutil.copytree(studio.folder, tmp_path / "saves"), studio.saver), first, second


def take(studio, checkpoint):
    values = checkpoint.values
    return studio.registry.take(values["moment"], Setup.of(values), values)[0]


def index_of(arrays):
    return json.loads(arrays["moment"].tobytes())


def test_a_fork_after_a_reload_has_the_world_of_its_moment(paused):
    studio, first, second = paused
    again = studio.run(first.config, before=["explore"])
    assert again.values["pose"] == second.values["pose"] != first.values["pose"]
    now, then = (unpack(studio.saved(checkpoint)) for checkpoint in (again, second))
    assert index_of(now)["world"] == index_of(then)["world"]
    assert np.array_equal(now["floor.evidence"], then["floor.evidence"])


def test_a_rebuilt_simulation_is_saved_as_it_was_read(paused):
    studio, _, second = paused
    saved, again = unpack(studio.saved(second)), capture(take(studio, second))
    assert index_of(again) == index_of(saved)
    assert all(np.array_equal(again[name], saved[name]) for name in ("panorama", "tick"))


def test_two_who_ask_for_one_moment_never_share_a_world(recorded):
    studio, _, second = recorded
    assert len(studio.registry) == 1
    live, rebuilt = take(studio, second), take(studio, second)
    assert live.world.state() == rebuilt.world.state()
    live.world.simulator.step(1)
    assert live.world.simulator.time == rebuilt.world.simulator.time + 1
    assert live.responder.workspace().maps is not rebuilt.responder.workspace().maps


def test_live_simulations_and_saves_are_bounded(paused):
    studio, first, _ = paused
    room = round(2.5 * studio.saved(first).stat().st_size)
    studio = studio.reloaded(most_live=1, most_bytes=room)
    one, other = take(studio, first), take(studio, first)
    names = {studio.registry.put(one), studio.registry.put(other)}
    assert len(studio.registry) == 1
    assert one.responder.context.clock.cancelled and not other.responder.context.clock.cancelled
    assert {path.stem for path in studio.folder.iterdir()} == names
    assert "Ask the question again" in studio.run(first.config).values["error"]


def test_an_edited_call_is_run_in_place_of_the_chosen_one(paused):
    studio, first, _ = paused
    call = {"tool": "commit_count", "args": {"value": 7, "rationale": "My own."}}
    end = studio.run(studio.graph.update_state(first.config, {"call": call})).values
    assert (end["answer"]["value"], end["rationales"][-1]["by"]) == (7, "user")
    calls = [m.tool_calls[0]["name"] for m in end["messages"] if getattr(m, "tool_calls", None)]
    assert calls == ["set_task", "commit_count"]


@pytest.mark.parametrize(
    ("edit", "cause"),
    [
        ({"call": {"tool": "fly", "args": {}}}, "there is no tool 'fly'"),
        (
            {"call": {"tool": "go_to_viewpoint", "args": {"viewpoint_id": 9, "rationale": ""}}},
            "viewpoint_id must be from 1",
        ),
        ({"call": "go"}, "call: should be"),
        ({"question": "How many chairs are there?"}, "cannot change the question"),
        ({"seed": 1}, "cannot change the seed"),
        ({"responder": "gemini"}, "GEMINI_API_KEY"),
        ({"task": "???"}, "task: "),
        ({"task": {"kind": "numerical"}}, "has a target"),
        ({"task": {"kind": "numerical", "target": {"noun": "cup", "colour": "red"}}}, "colour"),
        ({"moment": "../elsewhere"}, "not the name of a save"),
    ],
)
def test_a_bad_edit_is_refused(paused, edit, cause):
    studio, first, _ = paused
    stop = studio.run(studio.graph.update_state(first.config, edit))
    assert cause in stop.interrupts[0].value["refused"]
    assert stop.next == ("tools",) and not stop.values.get("error")


@pytest.mark.parametrize("by_resuming", [False, True])
def test_a_refused_edit_can_be_corrected(paused, by_resuming):
    studio, first, _ = paused
    wrong = {"call": {"tool": "commit_count", "args": {"value": -1}}}
    stop = studio.run(studio.graph.update_state(first.config, wrong))
    right = {"call": {"tool": "commit_count", "args": {"value": 3}}, "rationale": "I saw three."}
    if by_resuming:
        end = studio.run(thread("a"), Command(resume=right)).values
    else:
        end = studio.run(studio.graph.update_state(stop.config, right)).values
    assert (end["answer"]["value"], end["answer"]["rationale"]) == (3, "I saw three.")
    assert (end["rationales"][-1]["by"], end["rationale"]) == ("user", None)


def test_the_policys_reason_is_not_logged_as_the_users(paused):
    studio, first, _ = paused
    call = first.values["call"]
    edit = {"call": {**call, "args": {**call["args"], "viewpoint_id": 2}}}
    stop = studio.run(studio.graph.update_state(first.config, edit), before=["simulate"])
    assert stop.values["rationales"][-1]["rationale"] == "The user gave no reason."
    assert stop.values["goal"]["xy"] == pytest.approx(first.values["viewpoints"][1]["xy"], abs=0.15)


def test_an_edited_task_changes_the_answer(paused):
    studio, first, _ = paused
    task = copy.deepcopy(first.values["task"])
    task["target"]["colors"] = ["white"]
    edit = {"task": task, "rationale": "I meant the white ones."}
    end = studio.run(studio.graph.update_state(first.config, edit)).values
    note = end["rationales"][1]
    assert (note["by"], note["tool"], note["rationale"]) == ("user", "set_task", edit["rationale"])
    assert end["answer"]["value"] == 1


@pytest.mark.slow
@pytest.mark.parametrize("node", ["classify", "perceive", "explore", "commit", "simulate"])
def test_a_task_of_another_kind_can_be_given_as_a_sentence_before_any_node(tmp_path, node):
    studio = Studio(tmp_path / "saves")
    stop = studio.run(thread("a"), {"question": COUNT}, ["tools" if node == "simulate" else node])
    if node == "simulate":
        stop = studio.run(thread("a"), before=[node])
    end = studio.run(studio.graph.update_state(stop.config, {"task": "Find the armchair."})).values
    assert end["answer"]["label"] == "armchair"


def test_a_damaged_or_newer_save_is_refused(paused):
    studio, first, second = paused
    studio.saved(first).write_bytes(studio.saved(first).read_bytes()[:1000])
    assert "cannot be read" in studio.run(first.config).values["error"]
    newer = np.frombuffer(b'{"version": 9}', np.uint8)
    studio.saved(second).write_bytes(pack({"moment": newer}))
    assert "version 9" in studio.run(second.config).values["error"]


def test_an_episode_goes_on_where_nothing_can_be_saved(tmp_path, caplog):
    (tmp_path / "file").touch()
    stop = Studio(tmp_path / "file" / "saves").run(thread("a"), {"question": COUNT}, ["tools"])
    assert stop.values["call"]["tool"] == "go_to_viewpoint"
    assert caplog.text.count("cannot be recorded") == 1


@pytest.mark.slow
def test_every_checkpoint_can_be_forked(tmp_path):
    studio = Studio(tmp_path / "saves")
    given = {"question": "Go to the armchair, then stop at the TV cabinet.", "faults": "field"}
    end = studio.run(thread("a"), given).values
    history = studio.history("a")
    for checkpoint, following in itertools.pairwise(history[2:-1]):
        again = studio.reloaded().run(checkpoint.config, before=following.next)
        assert again.next == following.next
        for name in ("sim_seconds", "pose", "goal", "call", "trigger"):
            assert again.values.get(name) == following.values.get(name)
    assert studio.reloaded().run(history[-2].config).values["answer"] == end["answer"]


@pytest.mark.slow
def test_a_fork_may_hand_over_to_a_model_which_is_shown_the_last_look(paused, monkeypatch):
    studio, *_ = paused
    monkeypatch.setenv("XIAO_HEI_SHOW_IMAGES", "true")
    with ModelServer("ollama", read) as server:
        use_model(monkeypatch, server)
        monkeypatch.delenv("XIAO_HEI_RESPONDER")
        second = studio.history("a", before="explore")[-1]
        end = studio.run(studio.graph.update_state(second.config, {"responder": "qwen"})).values
    assert [note["by"] for note in end["rationales"]][:3] == ["rules", "rules", "model"]
    assert end["answer"]["value"] == 2 and len(server.seen[0].images) == 2  # the view and the map
    shown = next(m for m in end["messages"] if m.text == server.seen[0].user)
    assert shown.content[1]["image_url"]["url"].startswith("data:image/jpeg")


def test_a_checkpoint_of_the_first_release_can_be_forked(tmp_path):
    saves = shutil.copytree(Path(__file__).parent / "fixtures/moment-version-1", tmp_path / "saves")
    studio, values = Studio(saves), json.loads((saves / "values.json").read_text())
    end = studio.run(studio.graph.update_state(thread("a"), values, as_node="explore")).values
    assert end["answer"]["value"] == 2
    assert end["rationales"][:2] == values["rationales"] and len(end["tried"]) >= 2


@pytest.mark.parametrize("by_id", [(False, False, False), (False, True, True), (True, False, True)])
def test_each_correction_at_one_interrupt_gets_its_own_answer(paused, by_id):
    studio, first, _ = paused

    def count(value):
        return {"call": {"tool": "commit_count", "args": {"value": value}}}

    stop = studio.run(studio.graph.update_state(first.config, count(-1)))
    corrections = count(3) | {"rationale": "I saw three."}, count(4), count(5)
    answers = []
    for correction, named in zip(corrections, by_id, strict=True):
        resume = {stop.interrupts[0].id: correction} if named else correction
        answers.append(studio.run(stop.config, Command(resume=resume)).values["answer"])
    assert [answer["value"] for answer in answers] == [3, 4, 5]
    assert ["three" in answer["rationale"] for answer in answers] == [True, False, False]


def test_a_tilde_in_a_path_is_the_home_folder(monkeypatch):
    monkeypatch.setenv("HOME", "/home/ada")
    setup = Setup.of({"scene": "~/room.txt", "run": " ~/run", "prompt_dir": "~"})
    assert (setup.scene, setup.run) == ("/home/ada/room.txt", "/home/ada/run")
    assert setup.prompt_dir == "/home/ada"
