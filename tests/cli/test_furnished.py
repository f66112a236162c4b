import json

import pytest
import trimesh

from tests.models.servers import ModelServer
from tests.prompts.reader import read
from xiao_hei_vln.cli import ask
from xiao_hei_vln.episode import run_episode
from xiao_hei_vln.runtime.runs import SavedRun
from xiao_hei_vln.scenes.catalog import open_scene

QUESTION = "How many pictures are above the sofa?"


@pytest.fixture
def furniture(tmp_path, monkeypatch):
    (tmp_path / "meshes").mkdir()
    trimesh.creation.icosphere().export(tmp_path / "meshes" / "chair.glb")
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    monkeypatch.setenv("XIAO_HEI_FURNITURE_DIR", str(tmp_path / "meshes"))


def test_without_furniture_nothing_is_written(cli, tmp_path, monkeypatch):
    monkeypatch.setenv("XIAO_HEI_FURNITURE_DIR", str(tmp_path / "absent"))
    status, _, err = cli("ask", QUESTION, "--world", "furnished", "--out", "run")
    assert status == 2 and "sweethome3d-furniture" in err
    assert not (tmp_path / "run").exists()


@pytest.mark.slow
def test_a_resumed_episode_is_the_one_that_was_interrupted(
    cli, furniture, tmp_path, monkeypatch, caplog
):
    monkeypatch.setenv("XIAO_HEI_TIME_LIMIT", "70")
    flags = "ask", QUESTION, "--world", "furnished", "--faults", "robot", "--seed", 1, "--json"
    _, out, err = cli(*flags, "--out", "whole")
    assert "No believable mesh for" in err
    assert "CC BY" in (tmp_path / "whole" / "CREDITS.txt").read_text()

    def stop_at_half_time(seconds):
        if seconds >= json.loads(out)["sim_seconds"] / 2 + 9:
            raise KeyboardInterrupt

    with monkeypatch.context() as patch:
        patch.setattr(
            ask,
            "run_episode",
            lambda *a, **k: run_episode(*a, **k | {"on_tick": stop_at_half_time}),
        )
        cli(*flags, "--out", "cut")
    assert not SavedRun.open(tmp_path / "cut").finished
    monkeypatch.delenv("XIAO_HEI_FURNITURE_DIR")
    _, again, _ = cli("ask", "--resume", "cut", "--json", "--seed", "77")
    assert "--seed is ignored" in caplog.text
    whole, resumed = json.loads(out), json.loads(again)
    for key in ("answer", "trajectory", "sim_seconds", "decisions"):
        assert resumed[key] == whole[key]


@pytest.mark.slow
def test_posed_views_of_a_furnished_scene_are_a_benchmark_of_their_own(cli, furniture, tmp_path):
    flags = "--boxes", "true", "--views", "all", "--json"
    status, out, _ = cli("eval", "perception", "generated:3:1", "--furnish", "room", *flags)
    result = json.loads(out)["subsets"]["all"]
    assert status == 0 and result["views"] >= 6 and result["recall"] > 0.6 and result["cases"]
    again = cli("eval", "perception", "room", "--cases", "room/cases.jsonl", *flags)
    assert again[1] == out

    (tmp_path / "room" / "cases.jsonl").write_text("my own cases")
    assert cli("eval", "perception", "generated:3:1", "--furnish", "room", *flags)[1] == out
    [kept] = (tmp_path / "room" / "earlier" / "latest").iterdir()
    assert kept.read_text() == "my own cases"

    (tmp_path / "mine").mkdir()
    (tmp_path / "mine" / "object_list.txt").write_text("my own scene")
    assert cli("eval", "perception", "flat", "--furnish", "mine")[0] == 2
    assert (tmp_path / "mine" / "object_list.txt").read_text() == "my own scene"


@pytest.mark.slow
def test_a_model_is_shown_the_furnished_worlds_pictures(furniture):
    with ModelServer("ollama", read) as server:
        brief = server.settings(time_limit=15)
        run_episode(open_scene(None), QUESTION, brief, world="furnished")
    assert server.seen[1].images
