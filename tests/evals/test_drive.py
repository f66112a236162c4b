import json
from pathlib import Path

import pytest

from tests.evals.fixtures import (
    COUNT,
    INSTRUCTION,
    REFERENCE,
    ROOM,
    die_on_seed_one,
    perfect_result,
    read_jsonl,
    write_jsonl,
)
from tests.models.servers import KEY, ModelServer, closed_url
from xiao_hei_vln import episode
from xiao_hei_vln.evals.drive.episodes import Job
from xiao_hei_vln.evals.drive.workers import run_locally
from xiao_hei_vln.scenes.scene import Case
from xiao_hei_vln.settings import Settings


class Episodes:
    """Stands in for the simulator. `changes(question, options)` may spoil an episode."""

    def __init__(self):
        self.ran = []
        self.changes = lambda question, options: {}

    def __call__(self, scene, question, settings, **options):
        self.ran.append((question, settings, options))
        case = Case("", scene.name, "numerical", question, 0)
        return perfect_result(case, objects=scene.objects, **self.changes(question, options))


@pytest.fixture
def episodes(monkeypatch):
    monkeypatch.setattr(episode, "run_episode", stand_in := Episodes())
    return stand_in


@pytest.fixture
def drive(cli, episodes):
    write_jsonl(Path("cases.jsonl"), [COUNT, REFERENCE, INSTRUCTION])
    return lambda *args: cli(
        "eval", "drive", "--cases", "cases.jsonl", "--out", "out", "--workers", 1, *args
    )


def metrics(group=""):
    report = json.loads(Path("out/report.json").read_text())
    return {m["name"]: m["value"] for m in report["metrics"] if m["group"] == group}


def test_a_sweep_gives_progress_rows_maps_and_reports(drive, episodes):
    episodes.changes = lambda question, _: {"trajectory": [(0, 0, 0)]}
    status, out, err = drive()
    assert status == 0
    assert "[3/3] lamp seed 0 0/6 30 s driving:" in " ".join(err.split())
    assert "Points lost, by stage" in out
    assert [row["points"] for row in read_jsonl(Path("out/episodes.jsonl"))] == [1, 2, 0]
    assert metrics()["Share of all points"] == pytest.approx(3 / 9)
    assert len(list(Path("out/maps").iterdir())) == 3
    assert Path("out/junit.xml").read_text().count("<failure") == 1


def test_every_combination_is_run_once(drive, episodes):
    options = "--id cu* --seeds 2 --seed 5 --faults none,field --fault-scale 1,2 --no-maps"
    drive(*options.split(), "--strategy", "directed", "--strategy", "sweep")
    ran = [(s.exploration, o["faults"], o["fault_scale"], o["seed"]) for _, s, o in episodes.ran]
    assert sorted(ran) == sorted(
        (strategy, *faults, seed)
        for strategy in ("directed", "sweep")
        for faults in (("none", 1), ("field", 1), ("field", 2))
        for seed in (5, 6)
    )
    assert metrics("sweep faults=field x2")["Points per count (of 1)"] == 1
    assert not Path("out/maps").exists()


def test_a_crash_is_a_row_and_only_it_is_run_again(drive, episodes):
    episodes.changes = lambda question, _: {"x": 1 / ("sofa" not in question)}
    status, _, err = drive()
    assert status == 1
    assert "ZeroDivisionError" in err
    assert "Traceback" not in err
    assert metrics()["Share of all points"] == pytest.approx(7 / 9)

    episodes.changes, episodes.ran = lambda *_: {}, []
    assert drive()[0] == 0
    assert [question for question, *_ in episodes.ran] == [REFERENCE["question"]]
    assert metrics()["Share of all points"] == 1


def test_an_interrupted_sweep_reports_and_resumes(drive, episodes):
    def interrupt(question, _):
        if "lamp" in question:
            raise KeyboardInterrupt
        return {}

    episodes.changes = interrupt
    status, out, _ = drive()
    assert (status, "Interrupted after 2 of 3" in out) == (130, True)
    with Path("out/episodes.jsonl").open("a") as file:
        file.write('{"version": 1, "id": "la')
    episodes.changes, episodes.ran = lambda *_: {}, []
    assert drive()[0] == 0
    assert len(episodes.ran) == 1


def test_other_settings_or_fresh_run_everything_again(drive, episodes, monkeypatch):
    drive()
    drive("--fresh")
    monkeypatch.setenv("XIAO_HEI_EXPLORATION_MAX_SECONDS", "100")
    drive()
    assert len(episodes.ran) == 9
    assert len(read_jsonl(Path("out/episodes.previous.jsonl"))) == 3


def test_episodes_that_fell_back_stand_apart(drive, episodes):
    episodes.changes = lambda _, o: {"model_calls": 4, "tokens": 900, "fallbacks": o["seed"]}
    drive("--seeds", 2, "--kind", "count")
    assert (metrics()["Fallbacks"], metrics()["Tokens, mean"]) == (0, 900)
    assert metrics("fell back to the rules")["Fallbacks"] == 1


def test_a_baseline_is_compared_across_settings(drive, episodes):
    drive("--faults", "none")
    Path("out").rename("before")
    episodes.changes = lambda *_: {"sim_seconds": 700.0}
    assert "0 did better and 3 worse" in drive("--baseline", "before")[1]
    assert metrics()["Late or no answer"] == 3


def test_generated_scenes_know_their_rooms(cli, episodes):
    options = "--generated 1 --first-scene 3 --rooms 1 --kind count --workers 1 --out out --json"
    status, out, _ = cli("eval", "drive", *options.split())
    assert status == 0
    assert json.loads(out)["cases"][0]["id"].startswith("generated-3")
    assert metrics()["Seconds, single-room scenes"] == 30


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ("--id nothing", "--id nothing"),
        ("--kind riddle", "riddle"),
        ("--responder oracle", "--responder oracle"),
        ("--fault-scale nan", "--fault-scale nan"),
        ("--baseline cases.jsonl", "cases.jsonl"),
        ("--responder gemini", "GEMINI_API_KEY"),
        ("--responder qwen", "QWEN_VLLM_BASE_URL"),
    ],
)
def test_bad_options_are_refused_before_any_episode(drive, episodes, options, cause):
    status, _, err = drive(*options.split())
    assert (status, cause in err, episodes.ran) == (2, True, [])


def test_a_model_that_is_not_there_costs_no_sweep(drive, episodes, monkeypatch):
    monkeypatch.setenv("XIAO_HEI_QWEN_VLLM_BASE_URL", closed_url())
    status, _, err = drive("--responder", "qwen")
    assert (status, "cannot be reached" in err, episodes.ran) == (1, True, [])


def test_a_key_in_a_crash_is_hidden(drive, episodes, monkeypatch):
    episodes.changes = lambda *_: {}[KEY]
    with ModelServer("vllm") as server:
        for name, value in server.environment().items():
            monkeypatch.setenv(name, value)
        _, out, err = drive("--limit", 1)
    assert "KeyError" in err
    assert KEY not in out + err + "".join(file.read_text() for file in Path("out").glob("*.*"))


def test_a_real_episode_is_scored(cli):
    write_jsonl(Path("cases.jsonl"), [COUNT])
    options = "--cases cases.jsonl --out out --responder dummy --faults none --no-maps"
    assert cli("eval", "drive", *options.split())[0] == 0
    (row,) = read_jsonl(Path("out/episodes.jsonl"))
    assert (row["answer"]["value"], row["points"], row["error"]) == (5, 0, None)


@pytest.mark.slow
def test_a_process_that_dies_costs_only_its_own_episode():
    case = Case("c", "room", "numerical", "?", 0)
    jobs = [Job(case, ROOM, Settings(), seed=seed) for seed in range(4)]
    lived = {job.seed: row.error == "lived" for job, row in run_locally(die_on_seed_one, jobs, 2)}
    assert lived == {0: True, 1: False, 2: True, 3: True}


def test_the_tolerance_moves_the_points_and_the_strict_ones_are_always_given(drive, episodes):
    lamp = {item.object_id: item.box for item in ROOM.objects}[
        INSTRUCTION["answer"]["steps"][-1]["stop"][0]
    ]
    write_jsonl(
        Path("cases.jsonl"),
        [{**INSTRUCTION, "answer": {"steps": INSTRUCTION["answer"]["steps"][-1:]}}],
    )
    x, y = lamp.center[0] - lamp.size[0] / 2 - 1.2, lamp.center[1]
    episodes.changes = lambda *_: {"trajectory": [(0, 0, 0), (9, x, y)]}
    for options, points in [((), 6), (("--tolerance", 1.1), 0)]:
        assert drive(*options)[0] == 0
        assert metrics()["Points per instruction (of 6)"] == points
        assert metrics()["Points per instruction at 1.0 m (of 6)"] == 0
        assert metrics()["Stop distance, median"] == 1.2
        assert 0.6 < metrics()["Stop beyond the least reachable, median"] <= 1.2
    for bad in ("0", "-1", "nan", "11"):
        status, _, err = drive("--tolerance", bad)
        assert (status, "--tolerance" in err) == (2, True)


def test_the_furnished_world_has_episodes_of_its_own(drive, episodes, monkeypatch, tmp_path):
    monkeypatch.setenv("XIAO_HEI_FURNITURE_DIR", str(tmp_path / "meshes"))
    status, _, err = drive("--world", "furnished")
    assert status == 2 and "sweethome3d-furniture" in err and not episodes.ran
    (tmp_path / "meshes").mkdir()
    (tmp_path / "meshes" / "chair.obj").touch()
    episodes.changes = lambda *_: {"stand_ins": {item.object_id for item in ROOM.objects}}
    drive()
    assert "tagged stand-in: 3" in " ".join(drive("--world", "Furnished")[1].split())
    assert [options["world"] for *_, options in episodes.ran] == ["boxes"] * 3 + ["furnished"] * 3
