"""A recorded run and a bag in place of a scene."""

import json
import shutil

import pytest

from tests.models.servers import ModelServer
from tests.prompts.reader import read
from tests.replay import bag_writer
from tests.replay.make_fixture import FIXTURES
from tests.replay.test_bags import Eyes
from tests.studio.harness import COUNT, DRIVE, Studio, record, thread, use_model
from xiao_hei_vln.detection import Detection
from xiao_hei_vln.mission.replay import NOT_DRIVEN
from xiao_hei_vln.models.request import ToolCall
from xiao_hei_vln.runtime import resources
from xiao_hei_vln.scenes.catalog import open_scene
from xiao_hei_vln.sim.world import World


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    return record(tmp_path_factory.mktemp("recorded") / "run")


@pytest.fixture
def studio(tmp_path):
    return Studio(tmp_path / "saves")


def steps(studio, given):
    stops = [studio.run(thread("a"), given, ["tools"])]
    while stops[-1].next:
        stops.append(studio.run(thread("a"), before=["tools"]))
    return stops


def pictures(message):
    return [part for part in message.content if isinstance(part, dict) and "image_url" in part]


def test_a_run_is_stepped_through_with_its_pictures(studio, run):
    studio.run(thread("a"), {"question": DRIVE, "responder": "dummy"})  # it lends nothing
    *paused, end = (stop.values for stop in steps(studio, {"run": str(run)}))
    notes = [json.loads(row)["note"] for row in (run / "decisions.jsonl").read_text().splitlines()]
    assert [values["call"]["tool"] for values in paused] == [note["tool"] for note in notes]
    assert all(pictures(values["messages"][-2]) for values in paused[1:])
    assert (end["question"], end["answer"]["value"], end["second_call"]) == (COUNT, 2, None)
    assert end["messages"][-2].text.startswith("The recording ends here, at ")


def test_a_decision_is_asked_again_with_another_prompt(studio, run, monkeypatch, tmp_path):
    def elsewhere(seen):
        if "Prefer the second" not in seen.system:
            return read(seen)
        return ToolCall("go_to_viewpoint", {"viewpoint_id": 2, "rationale": "As told."})

    first_move = steps(studio, {"run": str(run)})[1]
    (tmp_path / "mine").mkdir()
    (tmp_path / "mine" / "count.md").write_text("Prefer the second viewpoint.")
    with ModelServer("ollama", elsewhere) as server:
        use_model(monkeypatch, server)
        fork = studio.graph.update_state(first_move.config, {"prompt_dir": str(tmp_path / "mine")})
        values = studio.run(fork, before=["playback"]).values
    assert values["second_call"]["args"]["viewpoint_id"] == 2 and server.seen[-1].images
    calls = [
        (m.name, m.tool_calls[0]["args"])
        for m in values["messages"]
        if m.type == "ai" and m.tool_calls
    ]
    assert [(by, args["viewpoint_id"]) for by, args in calls[-2:]] == [("rules", 1), ("model", 2)]
    assert "cannot be driven elsewhere" in values["messages"][-2].text


def test_a_recorded_call_cannot_be_edited(studio, run):
    stop = studio.run(thread("a"), {"run": str(run)}, ["tools"])
    edit = {"call": {"tool": "commit_count", "args": {"value": 1}}}
    refused = studio.run(studio.graph.update_state(stop.config, edit))
    assert "cannot be driven elsewhere" in refused.interrupts[0].value["refused"]
    assert studio.run(studio.graph.update_state(refused.config, {"call": None})).values["answer"]


def test_a_run_that_was_cut_short_says_where_it_ends(studio, tmp_path):
    old = shutil.copytree(FIXTURES / "run-format-1", tmp_path / "old")
    end = studio.run(thread("a"), {"run": str(old), "responder": "perception"}).values
    assert end["error"] == "the recording ends at 3.5 s, before any answer"
    assert len(end["rationales"]) == 2 and end["second_call"]["by"] == "rules"


def test_a_run_can_be_asked_another_question(studio, run, monkeypatch):
    looks = [json.loads(row) for row in (run / "looks.jsonl").read_text().splitlines()]

    class AsRecorded:
        def detect(self, image, labels):
            [look] = [each for each in looks if each["seconds"] == image.header.seconds]
            return [Detection(**found) for found in look["detections"] if found["label"] in labels]

    monkeypatch.setattr(resources, "_build_detector", lambda *_: AsRecorded())
    end = studio.run(thread("a"), {"run": str(run), "question": "Find the sofa."}).values
    [sofa] = [item for item in open_scene(None).objects if item.label == "sofa"]
    center = end["answer"]["center"]
    assert sofa.box.distance_xy((center["x"], center["y"])) == 0


def test_a_bag_goes_through_the_graph_and_can_be_forked(studio, tmp_path, monkeypatch):
    world, snapshots = World(open_scene(None)), []
    world.command(1.5, -1.2)
    for tick in range(5):
        snapshots.append(world.snapshot(tick, None))
        world.step(1.0)
    bag = bag_writer.write_bag(tmp_path / "bag", bag_writer.rows_of(snapshots))
    monkeypatch.setattr(resources, "_build_detector", lambda *_: Eyes(world))

    stops = steps(studio, {"run": str(bag), "question": COUNT})
    end = stops[-1].values
    assert end["answer"]["value"] == 2 and end["rationales"][1]["result"] == NOT_DRIVEN
    assert pictures(stops[0].values["messages"][-2])
    assert end["messages"][-2].text.startswith("The recording ends here")
    assert studio.reloaded().run(stops[0].config).values["answer"]["value"] == 2

    assert (
        "cannot be driven"
        in studio.run(thread("b"), {"run": str(bag), "question": DRIVE}).values["error"]
    )
    assert "question is empty" in studio.run(thread("c"), {"run": str(bag)}).values["error"]
