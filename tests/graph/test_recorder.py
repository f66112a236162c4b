import errno
import io
import json
import logging
import os
import threading
import time
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from tests.graph.harness import COUNT, loop, robot, settings
from xiao_hei_vln.detection import Detection
from xiao_hei_vln.episode import run_episode
from xiao_hei_vln.messages import ImageFrame, LidarScan, OdomPose, TerrainMap, VLMInput
from xiao_hei_vln.mission.observations import Look, Maps, Observations
from xiao_hei_vln.mission.workspace import Workspace
from xiao_hei_vln.models.receipts import Attempt, Receipt, SentImage
from xiao_hei_vln.policy.decisions import Decision
from xiao_hei_vln.prompts.situation import Note, Situation
from xiao_hei_vln.runtime import journal
from xiao_hei_vln.runtime.recorder import Recorder
from xiao_hei_vln.runtime.runs import RunFolder, SavedRun
from xiao_hei_vln.scenes.catalog import open_scene

NOISE = np.random.default_rng(0).integers(0, 256, (160, 480, 3), np.uint8)
KEY = "sk-very/secret-key"


def rows(path):
    return [json.loads(line) for line in path.read_text().splitlines()]


class Driver:
    """Gives a Recorder the events of a robot that drives along x, with no graph."""

    def __init__(self, path, start=0.0):
        self.seconds, self.space = start, Workspace(Observations(Maps.empty((0, 0, 0.1))))
        self.recorder = Recorder(RunFolder(path), lambda: self.seconds, [KEY])

    def tick(self, decide=False, said="Looking.", frame=None, sends=True):
        pose = OdomPose.planar(self.seconds, 2.0, 0.5)
        floor = [(self.seconds + 0.1 * i, 2.0, 0.0, 0.0) for i in range(30)]
        wall = [(self.seconds + 1, 4.0, 1.5, 0.0)]
        snapshot = VLMInput(
            tick_id=round(self.seconds),
            tick_time=self.seconds,
            pose=pose,
            registered_scan=LidarScan(points=wall * 5000),
            terrain_local=TerrainMap(points=[*floor, (self.seconds + 1, 4.0, 0.5, 0.5)]),
        )
        self.space.maps.floor.update(pose, snapshot.registered_scan, snapshot.terrain_local)
        found = [Detection("cup", 0.5, (1.0, 2.0, 3.0, 4.0))]
        look = Look(self.seconds, frame or ImageFrame.from_rgb(NOISE), pose, found)
        self.recorder.looked(look, self.space)
        if decide:
            receipt = Receipt(model="m", system="s", user=said, status="accepted")
            receipt.attempts = [Attempt(status="accepted", raw=said)]
            receipt.images = [SentImage.encode(NOISE, 100 + round(self.seconds))] * sends
            self.recorder.called_model(receipt)
            note = Note(tick=1, seconds=self.seconds, by="model", tool="look", rationale=said)
            self.recorder.decided(Decision(note, None, receipt, look), self.space)
        self.recorder.ticked(snapshot, {"question": "", "outage": said}, self.space)
        self.seconds += 1

    def drive(self, ticks, **options):
        for _ in range(ticks):
            self.tick(**options)
        self.recorder.close()


@pytest.fixture(scope="module")
def episode(tmp_path_factory):
    folder = tmp_path_factory.mktemp("run")
    return folder, run_episode(open_scene(None), COUNT, settings(), run_dir=folder)


def test_an_episode_leaves_its_decisions_frames_and_scene_graph(episode):
    folder, result = episode
    first, *later = decisions = rows(folder / "decisions.jsonl")
    notes = [Note(**row["note"]).model_dump(exclude_none=True) for row in decisions]
    assert notes == result.decisions
    assert (first["situation"], first["images"]) == (None, [])
    looks = {row["image"]: row for row in rows(folder / "looks.jsonl")}
    for row in later:
        assert Situation(**row["situation"]).question == COUNT
        assert Image.open(folder / row["images"][0]).size == (1920, 640)
        assert "sofa" in [found["label"] for found in looks[row["images"][0]]["detections"]]
    graph = json.loads((folder / "scene_graph.json").read_text())
    confirmed = [item.object_id for item in result.objects if item.confidence >= 0.5]
    assert [item["object_id"] for item in graph["objects"]] == confirmed
    assert len(graph["viewpoints"]) == len(looks)
    objects = [row["objects"] for row in rows(folder / "ticks.jsonl") if "objects" in row]
    assert sum(item["chosen"] for item in objects[-1]) == result.answer.value


@pytest.mark.slow
def test_recording_does_not_change_the_run(episode):
    unrecorded = run_episode(open_scene(None), COUNT, settings())
    assert unrecorded.decisions == episode[1].decisions
    assert unrecorded.trajectory == episode[1].trajectory


@pytest.mark.slow
def test_a_resumed_run_has_one_unbroken_record(episode, tmp_path):
    def crash(seconds):
        if seconds > episode[1].decisions[2]["seconds"] + 2:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        run_episode(open_scene(None), COUNT, settings(), run_dir=tmp_path, on_tick=crash)
    result = run_episode(open_scene(None), COUNT, settings(), resume=SavedRun.open(tmp_path))
    notes = [Note(**row["note"]) for row in rows(tmp_path / "decisions.jsonl")]
    assert notes == [Note(**note) for note in result.decisions]
    times = [row["seconds"] for row in rows(tmp_path / "ticks.jsonl")]
    assert times == sorted(set(times))
    assert times[0] == 0


def test_a_live_run_has_its_scene_graph_before_it_ends(tmp_path):
    world, responder = robot(live=True, run_dir=tmp_path)
    graph, give_up = tmp_path / "scene_graph.json", time.monotonic() + 60
    try:
        while not (graph.is_file() and json.loads(graph.read_text())["objects"]):
            assert time.monotonic() < give_up
            loop(world, responder, COUNT, seconds=0.5)
            time.sleep(0.2)
    finally:
        responder.close()


def test_the_pictures_are_those_sent_or_else_the_panorama(tmp_path):
    driver = Driver(tmp_path)
    driver.tick(decide=True)
    driver.drive(1, decide=True, sends=False)
    sent, blind = rows(tmp_path / "decisions.jsonl")
    assert (tmp_path / sent["images"][0]).read_bytes() == SentImage.encode(NOISE, 100).jpeg
    assert blind["images"] == ["media/look-0000100.jpg"]
    assert Receipt(**sent["receipt"]).attempts[0].raw == "Looking."
    assert [row["receipt"] for row in rows(tmp_path / "receipts.jsonl")] == [
        sent["receipt"],
        blind["receipt"],
    ]


def test_lidar_and_floor_are_stored_where_they_were_seen(tmp_path):
    Driver(tmp_path, start=3.0).drive(1)
    [tick] = rows(tmp_path / "ticks.jsonl")
    points = np.load(tmp_path / tick["lidar"]) / 100 + tick["pose"][:3]
    assert points == pytest.approx(np.tile([4.0, 4.0, 1.5], (3000, 1)))
    left, _, _, top = tick["floor"]["extent"]
    [(row, column)] = np.argwhere(np.asarray(Image.open(tmp_path / tick["floor"]["image"])) == 3)
    assert (left + column / 10, top - row / 10) == pytest.approx((4.0, 4.0), abs=0.11)


def test_no_file_holds_a_key(tmp_path):
    Driver(tmp_path).drive(1, decide=True, said=f"The key {KEY} was refused")
    assert "[hidden]" in rows(tmp_path / "decisions.jsonl")[0]["note"]["rationale"]
    assert not [path for path in tmp_path.rglob("*.*") if b"secret" in path.read_bytes()]


def test_a_robot_that_resumes_loses_only_a_torn_line(tmp_path):
    Driver(tmp_path).drive(2, decide=True)
    for path in tmp_path.glob("*.jsonl"):
        with path.open("a") as file:
            file.write('{"format_version":1,"seconds":2.0,"no')
    Driver(tmp_path, start=9.0).drive(1, decide=True)
    for name in ("ticks", "looks", "decisions", "receipts"):
        assert [row["seconds"] for row in rows(tmp_path / f"{name}.jsonl")] == [0, 1, 9]


def test_a_clock_that_goes_back_undoes_all_but_the_receipts(tmp_path):
    Driver(tmp_path).drive(4, decide=True)
    driver = Driver(tmp_path, start=1.0)
    driver.recorder.ticked(VLMInput(tick_id=1, tick_time=1.0), {"question": ""}, driver.space)
    driver.recorder.close()
    for name in ("ticks", "looks", "decisions"):
        assert [row["seconds"] for row in rows(tmp_path / f"{name}.jsonl")] == [0, 1]
    assert len(rows(tmp_path / "receipts.jsonl")) == 4
    assert sorted(path.stem[-3:] for path in tmp_path.glob("media/look-*")) == ["000", "100"]


def test_near_the_limit_bulk_goes_first_and_decisions_stay(tmp_path, monkeypatch, caplog):
    monkeypatch.setattr("xiao_hei_vln.runtime.runs.MOST_RUN_BYTES", 400_000)
    Driver(tmp_path).drive(10, decide=True)
    Driver(tmp_path, start=10).drive(10, decide=True)  # what is there already counts
    assert sum(path.stat().st_size for path in tmp_path.rglob("*.*")) <= 400_000
    decisions = rows(tmp_path / "decisions.jsonl")
    assert len(decisions) == len(rows(tmp_path / "receipts.jsonl")) == 20
    assert all((tmp_path / name).is_file() for row in decisions for name in row["images"])
    assert len(list(tmp_path.glob("media/lidar-*"))) < len(list(tmp_path.glob("media/look-*"))) < 20
    assert ["near its limit" in message for message in caplog.messages] == [True, True]


def test_a_folder_that_cannot_be_written_gives_one_warning(tmp_path, caplog):
    (tmp_path / "file").touch()
    Driver(tmp_path / "file" / "run").drive(3, decide=True)
    assert [record.levelno for record in caplog.records] == [logging.WARNING]


def test_a_disk_that_fills_in_mid_line_leaves_whole_lines(tmp_path, monkeypatch, caplog):
    class Filling(io.FileIO):
        def write(self, content):
            if b"FULL" in content:
                super().write(content[:20])
                raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))
            return super().write(content)

    real = Path.open

    def opened(path, mode="r", *args, **options):
        return Filling(path, "a") if mode == "ab" else real(path, mode, *args, **options)

    monkeypatch.setattr(Path, "open", opened)
    driver = Driver(tmp_path)
    driver.tick(decide=True, said="FULL")
    driver.drive(1, decide=True)
    assert [row["seconds"] for row in rows(tmp_path / "decisions.jsonl")] == [1]
    assert ["No space" in message for message in caplog.messages] == [True]


def test_a_stalled_disk_holds_up_no_tick_and_costs_no_decision(tmp_path, monkeypatch):
    monkeypatch.setattr(journal, "MOST_QUEUED_BYTES", 8 * 2**20)
    released, real = threading.Event(), RunFolder.write
    monkeypatch.setattr(RunFolder, "write", lambda *args: released.wait(60) and real(*args))
    driver = Driver(tmp_path)
    for _ in range(25):
        driver.tick(decide=True)
    assert not list(tmp_path.glob("media/*"))
    released.set()
    driver.recorder.close()
    assert len(rows(tmp_path / "decisions.jsonl")) == 25
    assert len(list(tmp_path.glob("media/look-*"))) < 25


def test_a_frame_that_cannot_be_decoded_costs_only_its_picture(tmp_path, caplog):
    broken = ImageFrame(width=4, height=4, step=12, data=b"")
    Driver(tmp_path).drive(2, decide=True, frame=broken, sends=False)
    assert [row["images"] for row in rows(tmp_path / "decisions.jsonl")] == [[], []]
    assert len(caplog.records) == 1
