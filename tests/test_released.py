"""Programs, flags and files of the released versions. Each folder beside the data is one."""

import json
import re
import shutil
import subprocess
import sys
from importlib import import_module

import pytest

from tests.conftest import DATA

RELEASES = sorted(path for path in (DATA.parent / "released").glob("*") if path.is_dir())
SHOWN_IN_THE_MANUAL = {
    "language.parse": "parse_question",
    "grounding.solve": "solve",
    "perception.mapping.object_map": "ObjectMap",
    "perception.sidecar.server": "serve",
    "scenes.catalog": "bundled_cases open_scene",
    "scenes.generate": "generate",
    "sim.sensing": "scan_at",
    "sim.world": "World",
    "tools.base": "Refusal Result ToolContext tool",
}


@pytest.mark.parametrize("module", SHOWN_IN_THE_MANUAL)
def test_the_import_paths_that_a_manual_showed_still_work(module):
    found = import_module(f"xiao_hei_vln.{module}")
    assert [name for name in SHOWN_IN_THE_MANUAL[module].split() if not hasattr(found, name)] == []


@pytest.fixture(params=RELEASES, ids=lambda path: path.name)
def release(request, tmp_path):
    copy = shutil.copytree(request.param, tmp_path / "release", copy_function=shutil.copyfile)
    for folder in (copy, *(path for path in copy.rglob("*") if path.is_dir())):
        folder.chmod(0o755)
    return copy


def test_every_flag_is_still_there(release, cli, monkeypatch):
    monkeypatch.setattr("typer.rich_utils.MAX_WIDTH", 300, raising=False)
    monkeypatch.setenv("COLUMNS", "300")
    for command, flags in json.loads((release / "flags.json").read_text()).items():
        status, out, _ = cli(*command.split(), "--help")
        listed = set(re.findall(r"--[\w-]+", out))
        assert (status, set(flags) - listed) == (0, set()), command


@pytest.mark.slow
@pytest.mark.skipif(not RELEASES, reason="no released/ folder beside the data")
def test_the_latest_releases_program_runs():
    """Stored files open for ever, but only the latest release's programs must keep running."""
    (program,) = (path for folder in RELEASES for path in folder.glob("program.py"))
    subprocess.run([sys.executable, program], check=True)


@pytest.mark.parametrize(
    ("run", "outcome"), [("killed_run", "No answer"), ("finished_run", "Answer: 2")]
)
def test_a_run_has_a_page(release, cli, run, outcome, tmp_path, caplog):
    assert cli("replay", release / run, "--out", "run.html")[0] == 0
    page = (tmp_path / "run.html").read_text()
    assert f'id="answer">{outcome}' in page and "data:image/jpeg" in page and not caplog.records


@pytest.mark.slow
@pytest.mark.parametrize(("run", "count"), [("killed_run", 6), ("finished_run", 2)])
def test_a_run_replays_and_resumes_to_its_answer(release, cli, run, count):
    assert cli("replay", release / run, "--out", "run.rrd")[0] == 0
    status, out, err = cli("ask", "--resume", release / run, "--json")
    assert status == 0, err
    assert json.loads(out)["answer"]["value"] == count


@pytest.mark.slow
def test_a_sweep_serves_as_a_baseline(release, cli, tmp_path):
    flags = ["--id", "flat-1", "--workers", "1", "--baseline", release / "sweep"]
    status, _, err = cli("eval", "drive", *flags, "--out", "new")
    assert status == 0, err
    page = (tmp_path / "new" / "report.html").read_text()
    assert re.search(r'id="comparison">[^<]*\b\d+ did better', page)


@pytest.mark.slow
def test_the_prompt_case_and_its_baseline_open(release, cli, tmp_path):
    flags = ["--cases", release / "prompt-cases", "--baselines", release / "prompt-baselines"]
    status, out, err = cli("eval", "prompts", "--no-model", "--no-bundled", *flags, "--out", "new")
    assert status == 0 or "have changed (1 requests differ)" in err, out + err
    stored = json.loads((release / "prompt-baselines" / "no-model.json").read_text())
    report = json.loads((tmp_path / "new" / "report.json").read_text())
    assert report["about"]["baseline"] == stored["prompts"]
    assert ["new" in case["tags"] for case in report["cases"]] == [False]
