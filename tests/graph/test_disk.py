"""The limits on what a robot records, and on caches."""

import os
from pathlib import Path
from types import SimpleNamespace

import pytest
import trimesh

from tests.graph.harness import COUNT, loop, settings
from xiao_hei_vln import build_responder, open_scene
from xiao_hei_vln.caches import hex_name, mark_used, prune
from xiao_hei_vln.runtime import disk
from xiao_hei_vln.sim.furnished import library
from xiao_hei_vln.sim.world import World

RUNS = Path("runs")


@pytest.fixture(autouse=True)
def free(monkeypatch):
    usage = SimpleNamespace(free=100 * disk.GB)
    monkeypatch.setattr(disk.shutil, "disk_usage", lambda _: usage)
    return usage


def stored_run(name, size):
    path = RUNS / name / "media" / "look-0000000.jpg"
    path.parent.mkdir(parents=True)
    with path.open("wb") as file:
        file.truncate(size)
    return path


def robot(record=True, **limits):
    world = World(open_scene(None))
    return world, build_responder(settings(**limits), detector=world.detector, record=record)


def test_a_full_folder_stops_recording_with_one_warning_until_there_is_room(caplog):
    old = [stored_run(f"2020010{day}-120000", 30_000_000) for day in range(1, 5)]
    stored_run("my notes", 10**9)
    world, responder = robot(vlm_log_max_gb=0.1)
    for tick in range(3):
        responder.respond(world.snapshot(tick, COUNT))
        responder.reset()
    assert len(list(RUNS.iterdir())) == 5 and all(path.is_file() for path in old)
    assert ["VLM_LOG_MAX_GB=0.1" in message for message in caplog.messages] == [True]

    for path in old[:2]:
        path.parents[1].rename(path.parents[1].name)
    responder.respond(world.snapshot(3, COUNT))
    responder.close()
    assert (RUNS / "latest" / "ticks.jsonl").is_file()


def test_the_last_run_is_thinned_to_the_room_that_is_left(caplog):
    stored_run("20200101-120000", 10**8 - disk._RESUME_BYTES - 60_000)
    world, responder = robot(vlm_log_max_gb=0.1)
    loop(world, responder, COUNT, seconds=6)
    responder.close()
    run = RUNS / "latest"
    assert (
        sum(path.stat().st_size for path in [*run.glob("*.jsonl"), *run.glob("media/*")]) < 60_000
    )
    assert (run / "decisions.jsonl").is_file()
    assert ["near its limit" in message for message in caplog.messages] == [True]


def test_a_disk_that_fills_keeps_the_decisions_and_then_takes_no_new_run(free, caplog):
    world, responder = robot()
    responder.respond(world.snapshot(0, COUNT))
    free.free = disk.GB // 2
    loop(world, responder, COUNT, seconds=6)
    responder.reset()
    run = (RUNS / "latest").resolve()
    assert len((run / "decisions.jsonl").read_text().splitlines()) > 1
    assert all(path.stem.endswith("0000000") for path in run.glob("media/*"))
    assert ["under 1 GB free" in message for message in caplog.messages] == [True]

    responder.respond(world.snapshot(99, COUNT))
    responder.close()
    assert (RUNS / "latest").resolve() == run and "MIN_FREE_GB=1" in caplog.messages[-1]


@pytest.mark.parametrize("switch", [{"record": False}, {"vlm_log_max_gb": 0}])
def test_recording_can_be_switched_off(switch, tmp_path, caplog):
    world, responder = robot(**switch)
    assert loop(world, responder, COUNT, seconds=3)
    responder.close()
    assert not list(tmp_path.iterdir()) and not caplog.messages


def test_a_cache_drops_what_was_used_longest_ago_and_only_its_own(tmp_path):
    for age, name in enumerate(["cc.pt", "bb.pt", "aa.pt", "weights.pt"]):
        (tmp_path / name).write_bytes(bytes(100))
        os.utime(tmp_path / name, (1000 - age, 1000 - age))
    mark_used(tmp_path / "aa.pt")
    prune(tmp_path, hex_name(2, ".pt"), 250)
    assert sorted(path.name for path in tmp_path.iterdir()) == ["aa.pt", "cc.pt", "weights.pt"]


def test_the_mesh_cache_prunes_itself(tmp_path, monkeypatch):
    monkeypatch.setattr(library, "user_cache_path", lambda _: tmp_path / "cache")
    for name in ("chair", "table", "sofa"):
        trimesh.creation.box().export(tmp_path / f"{name}.glb")
    meshes = library.Library(tmp_path)
    meshes.mesh(meshes.models[0])
    (first,) = tmp_path.glob("cache/meshes/*")
    monkeypatch.setattr(library, "MOST_CACHED_BYTES", 2 * first.stat().st_size)
    assert all(meshes.mesh(model) for model in meshes.models)
    assert len(list(tmp_path.glob("cache/meshes/*"))) == 2
