import json
import shutil
import sqlite3
from contextlib import closing

import pytest

from tests.evals.fixtures import LINES
from xiao_hei_vln.cli.ask import command
from xiao_hei_vln.runtime.runs import SavedRun

DAMAGES = {
    "cut": lambda data: data[: len(data) // 2],
    "empty": lambda data: b"",
    "holed": lambda data: data[: len(data) // 2] + bytes(64) + data[len(data) // 2 + 64 :],
    "nested": lambda data: b"[" * 200_000 + b"\n",
}


@pytest.fixture(scope="module")
def whole(tmp_path_factory):
    folder = tmp_path_factory.mktemp("whole")
    (folder / "room.txt").write_text("\n".join(LINES))
    command("Find the sofa.", str(folder / "room.txt"), out=folder / "run")
    return folder / "run"


@pytest.fixture
def run(whole, tmp_path):
    path = shutil.copytree(whole, tmp_path / "run")
    (path / "answer.json").unlink()
    return path


def spoil(path, damage):
    path.write_bytes(DAMAGES[damage](path.read_bytes()))


@pytest.mark.parametrize("damage", DAMAGES)
@pytest.mark.parametrize("ending", ["npz", "world.json"])
def test_a_damaged_save_gives_way_to_the_one_before(run, ending, damage, caplog):
    before, newest = sorted(run.glob(f"saves/*.{ending}"))
    spoil(newest, damage)
    assert before.name.startswith(SavedRun.open(run).state["save"])
    assert newest.name in caplog.text


def test_the_run_then_ends_as_it_would_have(cli, run, whole):
    spoil(max(run.glob("saves/*.npz")), "cut")
    for name in ("ticks.jsonl", "decisions.jsonl", "scene_graph.json"):
        spoil(run / name, "nested")
    status, out, err = cli("ask", "--resume", run, "--json")
    assert status == 0, err
    assert json.loads(out)["answer"] == json.loads((whole / "answer.json").read_text())["answer"]


def test_a_damaged_checkpoint_gives_way_to_the_one_before(run):
    newest = SavedRun.open(run).checkpoint.checkpoint["id"]
    with closing(sqlite3.connect(run / "checkpoints.sqlite")) as database, database:
        database.execute(
            "UPDATE checkpoints SET checkpoint = substr(checkpoint, 1, 9) WHERE checkpoint_id >= ?",
            [newest],
        )
    assert SavedRun.open(run).maps == min(run.glob("saves/*.npz"))


@pytest.mark.parametrize("damage", ["cut", "nested"])
@pytest.mark.parametrize("files", ["session.json", "episode.json", "*.sqlite", "saves/*.npz"])
def test_what_has_no_earlier_copy_is_named_in_one_line(cli, run, files, damage):
    for path in sorted(run.glob(files)):
        spoil(path, damage)
    status, _, err = cli("ask", "--resume", run)
    assert status == 2 and path.name in err and err.count("\n") == 1
