import json
import subprocess
import sys
from collections import defaultdict
from pathlib import Path

import numpy as np
import pytest
from rerun.chunk import RrdReader

from tests.replay.make_fixture import FIXTURES, QUESTION
from xiao_hei_vln.evals.replay import viewer
from xiao_hei_vln.evals.replay.recorded import RecordedRun


def read_back(path):
    """Each entity's rows in order of time, with components under their short names."""
    entities = defaultdict(list)
    for chunk in RrdReader(path).stream():
        assert chunk.timeline_names in ([], ["seconds"])
        for row in chunk.to_record_batch().to_pylist():
            entities[chunk.entity_path].append({k.rpartition(":")[2]: v for k, v in row.items()})
    return entities


@pytest.fixture
def replay(cli, tmp_path):
    def run(folder):
        status, _, err = cli("replay", folder, "--out", tmp_path / "out" / "run.rrd")
        assert status == 0, err
        return read_back(tmp_path / "out" / "run.rrd")

    return run


def edit(path, change):
    lines = [json.loads(line) for line in path.read_text().splitlines()]
    for line in lines:
        change(line)
    path.write_text("".join(json.dumps(line) + "\n" for line in lines))


def test_a_run_of_format_1_opens_with_everything_on_one_timeline(old_run, replay, rows, tmp_path):
    shown = replay(old_run)
    look, ticks = rows(old_run / "looks.jsonl")[0], rows(old_run / "ticks.jsonl")
    decision = rows(old_run / "decisions.jsonl")[-1]

    assert bytes(shown["/camera/panorama"][0]["blob"][0]) == (old_run / look["image"]).read_bytes()
    x1, y1, x2, y2 = look["detections"][0]["bbox_xyxy"]
    assert shown["/camera/detections"][0]["centers"][0] == pytest.approx(
        [(x1 + x2) / 2, (y1 + y2) / 2]
    )
    assert decision["receipt"]["user"] in shown["/policy/prompt"][-1]["text"][0]
    assert decision["receipt"]["attempts"][0]["raw"] in shown["/policy/reply"][-1]["text"][0]
    assert decision["note"]["rationale"] in shown["/policy/rationale"][-1]["text"][0]
    sent = (old_run / decision["images"][0]).read_bytes()
    assert (
        bytes(next(row for row in shown["/policy/pictures/0"] if "blob" in row)["blob"][0]) == sent
    )

    assert [row["seconds"].total_seconds() for row in shown["/world/robot"]] == [
        tick["seconds"] for tick in ticks
    ]
    assert shown["/world/track"][-1]["strips"][0][-1][:2] == pytest.approx(
        ticks[-1]["pose"][:2], abs=0.06
    )
    chosen = [item["center"] for item in ticks[0]["objects"] if item["chosen"]]
    assert chosen
    assert np.allclose(shown["/world/objects/chosen"][0]["centers"], chosen)
    lidar = np.array(shown["/world/lidar"][0]["positions"])
    assert np.quantile(lidar[:, 2], 0.01) == pytest.approx(0, abs=0.03)  # the floor
    corners = np.array(shown["/world/floor"][0]["vertex_positions"])[:, :2]
    assert ((corners.min(0) < chosen[0][:2]) & (corners.max(0) > chosen[0][:2])).all()
    assert len(RrdReader(tmp_path / "out" / "run.rrd").blueprints()) == 1


def test_a_run_of_format_1_resumes_to_its_answer(old_run, cli, replay, rows):
    before = rows(old_run / "decisions.jsonl")
    status, out, err = cli("ask", "--resume", old_run, "--responder", "perception", "--json")
    assert status == 0, err
    assert json.loads(out)["answer"]["value"] == 2
    after = rows(old_run / "decisions.jsonl")
    assert after[: len(before)] == before
    assert after[-1]["note"]["tool"] == "commit_count"
    shown = replay(old_run)
    assert "Answer: 2" in shown["/policy/rationale"][-1]["text"][0]
    assert shown["/policy/prompt"][-1]["text"][0].startswith("No model was asked")


def test_the_fixture_names_no_folder_of_the_machine_that_made_it(root):
    files = [path for path in FIXTURES.rglob("*") if path.is_file()]
    assert sum(path.stat().st_size for path in files) < 400_000
    for folder in (f"{root}/", "/tmp/", "/home/", "/root/"):
        assert not [path for path in files if folder.encode() in path.read_bytes()]


def test_a_torn_last_line_is_left_out_in_silence(old_run, replay, caplog):
    whole = replay(old_run)
    for path in old_run.glob("*.jsonl"):
        path.write_bytes(path.read_bytes()[:-9])
    assert len(replay(old_run)["/world/robot"]) == len(whole["/world/robot"]) - 1
    assert not caplog.records


def test_damage_is_named_and_the_rest_is_shown(old_run, replay, caplog):
    ticks = old_run / "ticks.jsonl"
    first, *rest = ticks.read_bytes().splitlines(keepends=True)
    ticks.write_bytes(b"".join([first, b"\0\0\xff\n[]\n", *rest]))
    for path in old_run.glob("media/*-*"):
        path.write_bytes(path.read_bytes()[:30])
    (old_run / "answer.json").write_text("{")
    shown = replay(old_run)
    assert len(shown["/world/robot"]) == 1 + len(rest)
    assert shown["/camera/detections"]
    assert not shown["/world/lidar"]
    assert "ticks.jsonl:2 is damaged; lines left out: 2" in caplog.text
    assert "answer.json is damaged" in caplog.text


def test_a_run_that_died_at_once_still_opens(old_run, replay, tmp_path):
    (tmp_path / "bare").mkdir()
    (old_run / "session.json").rename(tmp_path / "bare" / "session.json")
    assert [QUESTION] in [row.get("name") for row in replay(tmp_path / "bare")["/__properties"]]


def test_a_box_across_the_seam_is_drawn_on_both_sides(old_run, replay):
    box = {"label": "tv", "score": 0.5, "bbox_xyxy": [1900, 10, 1960, 30]}
    edit(old_run / "looks.jsonl", lambda row: row.update(detections=[box]))
    assert replay(old_run)["/camera/detections"][0]["centers"] == [[1910, 20], [20, 20]]


def test_a_run_cannot_show_a_file_outside_its_folder(old_run, tmp_path):
    (tmp_path / "mine.jpg").touch()
    run = RecordedRun.open(old_run)
    assert run.media("media/look-0000000.jpg")
    assert run.media("../mine.jpg") is run.media(str(tmp_path / "mine.jpg")) is None


def test_a_reply_is_shown_as_plain_text(old_run, replay):
    edit(old_run / "decisions.jsonl", lambda row: row["note"].update(rationale="![a](b.png) <b>"))
    rationale = replay(old_run)["/policy/rationale"][-1]
    assert "![a](b.png) <b>" in rationale["text"][0]
    assert rationale["media_type"] == ["text/plain"]


def test_a_newer_format_asks_for_an_upgrade_and_leaves_no_file(old_run, cli, tmp_path):
    edit(old_run / "looks.jsonl", lambda row: row.update(format_version=2))
    status, _, err = cli("replay", old_run, "--out", "run.rrd")
    assert (status, "upgrade" in err) == (2, True)
    assert not list(tmp_path.glob("run.rrd*"))


@pytest.mark.parametrize(
    ("words", "said"),
    [
        (["nowhere"], "does not exist"),
        (["."], "folder of runs"),
        (["old run/media"], "neither a recorded run"),
        (["old run", "--out", "old run/session.json"], "should be an .rrd file"),
        (["old run", "--out", "old run/session.json/a.rrd"], "cannot be written"),
        (["old run", "--question", "How many cups?"], "are for a bag"),
    ],
)
def test_bad_input_is_named(old_run, cli, words, said):
    status, _, err = cli("replay", *words)
    assert (status, said in err) == (2, True), err


@pytest.mark.skipif(sys.platform != "linux", reason="other systems always have a display")
def test_with_no_display_it_says_what_to_do(old_run, cli, monkeypatch):
    monkeypatch.delenv("DISPLAY", raising=False)
    monkeypatch.delenv("WAYLAND_DISPLAY", raising=False)
    status, _, err = cli("replay", old_run)
    assert (status, "--out run.rrd" in err) == (2, True)


@pytest.mark.skipif(sys.platform != "linux", reason="reads Rerun's settings where Linux has them")
def test_the_viewer_gets_the_recording_with_analytics_off(old_run, cli, monkeypatch, tmp_path):
    """The real Rerun writes its settings. Only the window is left out."""
    monkeypatch.setenv("DISPLAY", ":99")
    monkeypatch.setenv("XDG_CONFIG_HOME", str(tmp_path / "the user's"))
    real, opened = subprocess.run, []

    def run(words, env, **options):
        if "analytics" in words:
            return real(words, env=env, **options)
        config = json.loads(Path(env["XDG_CONFIG_HOME"], "rerun", "analytics.json").read_text())
        opened.append((config["analytics_enabled"], bool(read_back(words[3])["/world/robot"])))
        return subprocess.CompletedProcess(words, 0)

    monkeypatch.setattr(viewer.subprocess, "run", run)
    assert cli("replay", old_run)[0] == 0
    assert opened == [(False, True)]
    assert not (tmp_path / "the user's").exists()
