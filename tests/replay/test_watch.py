"""`--watch`, against Rerun's real server. It writes a file in place of opening a window."""

import json
import subprocess
import sys
import time

import pytest
from rerun.chunk import RrdReader
from rich.console import Console

from tests.replay.make_fixture import QUESTION
from tests.replay.test_runs import read_back
from xiao_hei_vln.cli.ask import Setup, ask
from xiao_hei_vln.evals.replay import viewer
from xiao_hei_vln.evals.replay.recorded import GrowingRun
from xiao_hei_vln.evals.replay.watch import Watcher
from xiao_hei_vln.graph.events import Listener
from xiao_hei_vln.settings import load_settings


def test_a_growing_run_gives_each_row_once_and_starts_over_after_a_resume(old_run):
    path, run = old_run / "ticks.jsonl", GrowingRun.open(old_run)
    whole = path.read_bytes()
    times = [json.loads(line)["seconds"] for line in whole.splitlines()]
    path.write_bytes(whole[:-9])
    assert [row.seconds for row in run.ticks()] == times[:-1]
    path.write_bytes(whole)
    assert [row.seconds for row in run.ticks()] == times[-1:]
    assert list(run.ticks()) == []
    path.write_bytes(whole.splitlines(keepends=True)[0])
    assert [row.seconds for row in run.ticks()] == times[:1]


@pytest.mark.skipif(sys.platform != "linux", reason="other systems always have a display")
def test_with_no_display_nothing_is_run(cli, monkeypatch, tmp_path):
    monkeypatch.delenv("DISPLAY", raising=False)
    monkeypatch.delenv("WAYLAND_DISPLAY", raising=False)
    for words in (["ask", QUESTION], ["demo"]):
        status, _, err = cli(*words, "--watch")
        assert (status, "no display" in err) == (2, True)
    assert not list(tmp_path.iterdir())


@pytest.fixture
def saving_viewer(monkeypatch, tmp_path):
    real, saved = subprocess.Popen, tmp_path / "watched.rrd"

    def start(words, **options):
        return real([*words, *["--save", saved] * ("--port" in words)], **options)

    monkeypatch.setenv("DISPLAY", ":99")
    monkeypatch.setattr(viewer.subprocess, "Popen", start)
    with viewer.listening_viewer() as (address, process):
        yield address, process, saved
    assert process.poll() is not None


def arrived(path, entity):
    for _ in range(100):
        if entity.encode() in path.read_bytes():
            return True
        time.sleep(0.1)
    return False


@pytest.mark.slow
def test_the_viewer_gets_the_run_while_it_goes_on(saving_viewer, tmp_path, rows):
    address, process, saved = saving_viewer
    early = []

    class Checks(Listener):
        def ticked(self, snapshot, state, space):
            if snapshot.seconds > 5 and not early:
                early.append(arrived(saved, "world/robot"))

    listeners = [Watcher(address, process), Checks()]
    ask(QUESTION, Setup(), load_settings(), tmp_path / "run", Console(), listeners=listeners)
    assert address.startswith("rerun+http://127.0.0.1:") and early == [True]
    assert arrived(saved, "Answer: 2") and len(RrdReader(saved).blueprints()) == 1
    shown = read_back(saved)
    assert len(shown["/world/robot"]) == len(rows(tmp_path / "run/ticks.jsonl"))
    assert all("blob" in row for row in shown["/camera/panorama"])


@pytest.mark.slow
def test_closing_the_viewer_does_not_end_the_run(saving_viewer):
    address, process, _ = saving_viewer

    class Closes(Listener):
        def ticked(self, snapshot, state, space):
            if snapshot.seconds > 3:
                process.kill()

    listeners = [Watcher(address, process), Closes()]
    asked = ask(QUESTION, Setup(), load_settings(), None, Console(), listeners=listeners)
    assert asked.result.answer.value == 2
