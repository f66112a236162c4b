"""A sweep of real episodes on a real Dask scheduler, on loopback."""

import subprocess
import sys
import threading
from pathlib import Path

import pytest

from tests.evals.fixtures import COUNT, INSTRUCTION, REFERENCE, ROOM, read_jsonl, write_jsonl
from tests.models.servers import KEY, closed_url
from xiao_hei_vln.evals.drive import workers
from xiao_hei_vln.evals.drive.episodes import Job
from xiao_hei_vln.scenes.scene import Case
from xiao_hei_vln.settings import Settings

distributed = pytest.importorskip("distributed")
WORKER = "--nthreads 1 --no-nanny --no-dashboard --host 127.0.0.1 --dashboard-address 127.0.0.1:0"
QUIET = {"dashboard": False, "dashboard_address": "127.0.0.1:0"}
WALLS = ["8 0 1.2 0.1 8", "-2 0 1.2 0.1 8", "3 4 1.2 10 0.1", "3 -4 1.2 10 0.1"]


@pytest.fixture
def cluster(tmp_path):
    """The scheduler, and the processes of its two workers, which have none of our files."""
    (tmp_path / "elsewhere").mkdir()
    with distributed.LocalCluster(
        n_workers=0, host="127.0.0.1", dashboard_address=None, scheduler_kwargs=QUIET
    ) as local:
        command = [sys.executable, "-m", "distributed.cli.dask_worker", local.scheduler_address]
        processes = {
            name: subprocess.Popen([*command, *WORKER.split(), "--name", name], cwd="elsewhere")
            for name in ("doomed", "spared")
        }
        try:
            local.wait_for_workers(2, timeout=120)
            yield local.scheduler, processes
        finally:
            for process in processes.values():
                process.kill()
                process.wait()


def results(folder):
    rows = read_jsonl(Path(folder, "episodes.jsonl"))
    return sorted(({**row, "cpu_seconds": 0, "code": ""} for row in rows), key=lambda r: r["id"])


@pytest.mark.slow
def test_a_cluster_that_loses_a_worker_equals_the_local_sweep(cli, cluster):
    scheduler, processes = cluster
    lines = COUNT["object_list"] + [f'{9 + i} {wall} 2.4 0 "wall"' for i, wall in enumerate(WALLS)]
    rows = [{**row, "object_list": lines} for row in (COUNT, REFERENCE, INSTRUCTION)]
    sweep = "eval", "drive", "--cases", write_jsonl(Path("cases.jsonl"), rows), "--no-maps"
    over, interrupted = threading.Event(), []

    def kill_in_mid_episode():
        while not over.wait(0.02) and not interrupted:
            for worker in list(scheduler.workers.values()):
                if worker.name == "doomed" and worker.executing:
                    interrupted.extend(task.key for task in worker.executing)
                    processes["doomed"].kill()

    killer = threading.Thread(target=kill_in_mid_episode)
    killer.start()
    try:
        status, _, err = cli(*sweep, "--out", "remote", "--cluster", scheduler.address)
    finally:
        over.set()
        killer.join()
    assert status == 0, err
    assert interrupted
    assert cli(*sweep, "--out", "local", "--workers", 1)[0] == 0
    assert len(results("remote")) == 3
    assert results("remote") == results("local")


def test_keys_do_not_travel():
    job = Job(Case("c", "room", "numerical", "?", 0), ROOM, Settings(gemini_api_key=KEY))
    assert (job.settings.secrets(), workers._keyless(job).settings.secrets()) == ([KEY], [])


def test_no_scheduler_is_one_line(cli, monkeypatch):
    monkeypatch.setattr(workers, "CONNECT_SECONDS", 0.2)
    address = closed_url().replace("http", "tcp")
    status, _, err = cli("eval", "drive", "--limit", 1, "--cluster", address)
    assert status == 2
    assert f"--cluster {address}: no Dask scheduler" in err
