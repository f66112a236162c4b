import json
import sqlite3
import subprocess
import sys
import time

import pytest

from tests.graph.harness import COUNT, loop, robot, settings
from xiao_hei_vln.episode import run_episode
from xiao_hei_vln.errors import InputError
from xiao_hei_vln.runtime import checkpoints
from xiao_hei_vln.runtime.runs import SavedRun
from xiao_hei_vln.scenes.catalog import open_scene

LONG = "Find the trash can farthest from the refrigerator."


class Killed(BaseException):
    pass


def interrupted(folder, question=COUNT, at=9.0):
    def on_tick(seconds):
        if seconds >= at:
            raise Killed

    with pytest.raises(Killed):
        run_episode(open_scene(None), question, settings(), run_dir=folder, on_tick=on_tick)
    return SavedRun.open(folder)


def test_an_interrupted_run_resumes_with_its_rationales(tmp_path):
    saved = interrupted(tmp_path)
    before = saved.state["rationales"]
    assert len(before) >= 2 and not saved.finished
    json.dumps(saved.state)

    result = run_episode(open_scene(None), COUNT, settings(), resume=saved)
    assert result.decisions[: len(before)] == before
    assert result.answer.value == 2
    assert result.trajectory[0] == [0, 0, 0]
    assert SavedRun.open(tmp_path).finished


def test_a_save_that_was_never_written_falls_back_to_the_one_before(tmp_path):
    saved = interrupted(tmp_path)
    saved.maps.unlink()
    assert SavedRun.open(tmp_path).state["save"] < saved.state["save"]


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("session.json", b"{", "damaged"),
        ("session.json", b'{"format_version": 99}', "upgrade"),
        ("checkpoints.sqlite", b"not a database" * 100, "cannot be read"),
    ],
)
def test_a_damaged_run_is_named(tmp_path, name, content, message):
    interrupted(tmp_path, at=1)
    (tmp_path / name).write_bytes(content)
    with pytest.raises(InputError, match=message):
        SavedRun.open(tmp_path)


def test_a_folder_that_cannot_be_written_gives_a_warning_and_the_answer(tmp_path, caplog):
    (tmp_path / "file").touch()  # unlike a read-only folder, this stops root too
    world, responder = robot(run_dir=tmp_path / "file" / "run")
    assert loop(world, responder, COUNT)[-1].value == 2
    assert caplog.text.count("cannot be recorded") == 1


def test_a_disk_that_fills_up_gives_a_warning_and_the_answer(tmp_path, caplog, monkeypatch):
    def small(path, connect=checkpoints._connect):
        connection = connect(path)
        if path:
            connection.execute("PRAGMA max_page_count=8")
        return connection

    monkeypatch.setattr(checkpoints, "_connect", small)
    world, responder = robot(run_dir=tmp_path)
    assert loop(world, responder, COUNT)[-1].value == 2
    assert "disk is full" in caplog.text


@pytest.mark.slow
def test_a_killed_process_resumes_from_the_command_line(tmp_path, cli):
    run = tmp_path / "run"
    command = [sys.executable, "-m", "xiao_hei_vln", "ask", LONG, "--out", run]
    with subprocess.Popen(command, stdout=subprocess.DEVNULL) as process:
        while len(list(run.glob("saves/*.npz"))) < 2 and process.poll() is None:
            time.sleep(0.01)
        process.kill()
    saved = SavedRun.open(run)
    assert not saved.finished

    status, out, _ = cli("ask", "--resume", run, "--json")
    result = json.loads(out)
    assert status == 0
    assert result["decisions"][:2] == saved.state["rationales"][:2]
    assert result["answer"]["label"] == "trash can"


@pytest.mark.slow
def test_a_full_episode_keeps_under_ten_megabytes_of_checkpoints(tmp_path):
    from xiao_hei_vln.scenes.generate import generate

    building, _ = generate(1, rooms=40)
    whole_time = settings(strategy="sweep", exploration_max_seconds=600, time_limit=750)
    result = run_episode(building, "How many chairs are there?", whole_time, run_dir=tmp_path)
    files = [*tmp_path.glob("checkpoints.sqlite*"), *tmp_path.glob("saves/*")]
    assert result.sim_seconds >= 600
    assert sum(path.stat().st_size for path in files) < 10e6
    with sqlite3.connect(tmp_path / "checkpoints.sqlite") as database:
        assert database.execute("SELECT count(*) FROM checkpoints").fetchone()[0] > 10
