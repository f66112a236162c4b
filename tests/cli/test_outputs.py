"""No command destroys a file that it did not write, and each replaces its own without a fuss."""

import json
import logging
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from tests.evals.fixtures import COUNT, LINES, write_jsonl
from xiao_hei_vln.cli import detect
from xiao_hei_vln.errors import InputError
from xiao_hei_vln.messages import OdomPose
from xiao_hei_vln.outputs import dated_folder, set_aside, write_outputs
from xiao_hei_vln.ros.logs import start_logging
from xiao_hei_vln.ros.resume import Heartbeat

REPORT = ["report.html", "report.json", "junit.xml"]
RUN = [
    *("session.json", "answer.json", "episode.json", "map.png", "scene_graph.json", "ticks.jsonl"),
    *("checkpoints.sqlite", "media/floor-0009999.png", "saves/0000000.npz"),
]
BYSTANDERS = [
    *("notes.txt", ".lock", "media/floor-1.png", "media/look-1.jpg", "media/lidar-2024.npy"),
    *("saves/0.npz", "saves/0000000.npz.bak", "checkpoints.sqlite.bak", "maps/site.png", "earlier"),
]
PREDICT = "eval predict --gt gt.jsonl --out out/p.jsonl"
COMMANDS = {
    "ask Sofa --scene room.txt --out out": RUN,
    "detect room.png --labels sofa --out out/a.png": ["a.png"],
    "detect room.png --labels sofa --out out/a.jpg": ["a.jpg"],
    f"{PREDICT} --overwrite": ["p.jsonl", "p.failures.jsonl"],
    "eval score --gt gt.jsonl --pred gt.jsonl --out out/m.json --report out": ["m.json", *REPORT],
    "eval prompts --responder perception --id classify-* --out out": REPORT,
    "eval drive --cases gt.jsonl --responder dummy --workers 1 --out out": ["episodes.jsonl"],
    "eval drive --cases gt.jsonl --responder dummy --workers 1 --out out --fresh": [
        *("episodes.jsonl", "episodes.previous.jsonl", *REPORT)
    ],
}


class Blind:
    def detect(self, image, labels):
        return []


@pytest.fixture(autouse=True)
def inputs(monkeypatch):
    monkeypatch.setenv("XIAO_HEI_TIME_LIMIT", "5")
    monkeypatch.setattr(detect, "ready_detector", lambda *_: Blind())
    Path("room.txt").write_text("\n".join(LINES))
    write_jsonl(Path("gt.jsonl"), [COUNT])
    Image.fromarray(np.zeros((40, 120, 3), np.uint8)).save("room.png")


def plant(names, folder="out"):
    """Each begins as our own JSON does."""
    texts = {name: json.dumps({"version": 1, "mine": name}).encode() for name in names}
    for name, text in texts.items():
        Path(folder, name).parent.mkdir(parents=True, exist_ok=True)
        Path(folder, name).write_bytes(text)
    return texts


def contents(folder="out"):
    return {path.read_bytes() for path in Path(folder).rglob("*") if path.is_file()}


@pytest.mark.parametrize("command", COMMANDS)
def test_files_in_the_way_are_kept_and_others_stay_where_they_are(cli, command):
    in_the_way, bystanders = plant(COMMANDS[command]), plant(BYSTANDERS)
    for _ in range(2):
        status, _, err = cli(*command.split())
        assert status == 0, err
    assert set(in_the_way.values()) <= contents()
    assert {name: Path("out", name).read_bytes() for name in bystanders} == bystanders


@pytest.mark.parametrize("command", [*list(COMMANDS)[1:], PREDICT])
def test_a_command_replaces_its_own_output(cli, command):
    assert [cli(*command.split())[0] for _ in range(3)] == [0, 0, 0]
    assert not Path("out/earlier").exists()


def test_the_move_is_reported(cli, caplog):
    plant(["map.png"])
    cli("ask", "Sofa", "--scene", "room.txt", "--out", "out")
    assert "earlier" in caplog.text and "map.png" in caplog.text


def test_a_recording_replaces_only_a_recording(cli):
    pytest.importorskip("rerun")
    cli("ask", "Sofa", "--scene", "room.txt", "--out", "run")
    mine = plant(["a.rrd"])
    assert [cli("replay", "run", "--out", "out/a.rrd")[0] for _ in range(2)] == [0, 0]
    assert contents("out/earlier") == set(mine.values())


def test_predict_refuses_other_json_and_keeps_notes_added_to_its_own(cli):
    mine = plant(["p.jsonl"])
    assert cli(*PREDICT.split())[0] == 2
    assert contents() == set(mine.values())
    cli(*PREDICT.split(), "--overwrite")
    noted = Path("out/p.jsonl").read_bytes() + b"# checked on Monday\n"
    Path("out/p.jsonl").write_bytes(noted)
    assert cli(*PREDICT.split())[0] == 0
    assert noted in contents()


@pytest.mark.parametrize("is_link", [False, True])
def test_a_latest_that_is_the_users_stays(tmp_path, is_link):
    latest = tmp_path / "latest"
    latest.symlink_to("room.txt") if is_link else latest.write_text(LINES[0])
    assert dated_folder(tmp_path).is_dir()
    assert latest.read_text().startswith(LINES[0])


def test_a_link_in_the_way_is_not_written_through(cli):
    Path("out").mkdir()
    Path("out/a.png").symlink_to(Path("room.txt").resolve())
    cli("detect", "room.png", "--labels", "sofa", "--out", "out/a.png")
    assert Path("room.txt").read_text().startswith(LINES[0])


def test_the_node_keeps_a_log_and_a_state_file_that_are_not_its_own(monkeypatch):
    mine = plant(["node.log", "node.log.1", "node_state.json"])
    monkeypatch.setattr(logging.getLogger(), "handlers", [])
    monkeypatch.setattr(logging.getLogger("xiao_hei_vln"), "level", logging.NOTSET)
    start_logging(Path("out"))
    Heartbeat.remove(Path("out"))
    times = dict.fromkeys(["saved_at", "tick_id", "tick_seconds", "clock_start"], 0)
    for _ in range(2):
        Heartbeat(question="Sofa", pose=OdomPose(), **times).write(Path("out"))
    logging.getLogger().handlers[0].close()
    assert contents("out/earlier") == set(mine.values())


def test_unmarked_files_are_set_aside_only_if_they_would_change():
    write_outputs(Path("out"), {"a": b"same", "views/b": b"edited"})
    write_outputs(Path("out"), {"a": b"same", "views/b": b"new"})
    assert contents("out/earlier") == {b"edited"}
    assert Path("out/views/b").read_bytes() == b"new"


def test_a_file_that_cannot_be_moved_stops_the_command(monkeypatch):
    def refuse(*_):
        raise PermissionError(13, "Permission denied")

    monkeypatch.setattr("shutil.move", refuse)
    with pytest.raises(InputError, match=r"room\.txt is in the way"):
        set_aside(Path(), [Path("room.txt")])


def test_a_tilde_is_the_home_folder_in_every_path(cli, tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    (tmp_path / "work").mkdir()
    monkeypatch.chdir(tmp_path / "work")
    for command in (
        "ask Sofa --scene=~/room.txt --out=~/run",
        "ask --resume ~/run",
        "eval predict --gt ~/gt.jsonl --out ~/p.jsonl",
        "eval drive --cases ~/gt.jsonl --responder dummy --workers 1 --out ~/sweep",
    ):
        status, _, err = cli(*command.split())
        assert status == 0, err
    assert not list(Path().iterdir())
    assert (tmp_path / "run/answer.json").is_file() and (tmp_path / "sweep/report.json").is_file()
