"""Where episodes run: in this process, on the local cores, or on a Dask cluster."""

from __future__ import annotations

import multiprocessing
import os
import signal
import threading
import uuid
from collections.abc import Callable, Generator, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, ProcessPoolExecutor, wait
from concurrent.futures.process import BrokenProcessPool
from dataclasses import replace
from multiprocessing.connection import Connection

from xiao_hei_vln.errors import InputError, XiaoHeiError, require
from xiao_hei_vln.evals.drive.episodes import KEYS, EpisodeRow, Job, crashed

Play = Callable[[Job], EpisodeRow]
Outcomes = Generator[tuple[Job, EpisodeRow], None, None]
CONNECT_SECONDS = 10
WORKER_WAIT_SECONDS = 300


def cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def run_locally(play: Play, jobs: Sequence[Job], workers: int) -> Outcomes:
    """Each job with its row, as they end."""
    if min(workers, len(jobs)) <= 1:
        yield from ((job, play(job)) for job in jobs)
        return
    # One thread of linear algebra a process, or the workers only get in each other's way.
    for name in ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"):
        os.environ.setdefault(name, "1")
    waiting = list(reversed(jobs))
    # A process that dies breaks its whole pool, so each has a pool to itself.
    idle = [_Worker() for _ in range(min(workers, len(jobs)))]
    running: dict[Future[EpisodeRow], tuple[Job, _Worker]] = {}
    try:
        while waiting or running:
            while waiting and idle:
                job, worker = waiting.pop(), idle.pop()
                running[worker.submit(play, job)] = job, worker
            for future in wait(running, return_when=FIRST_COMPLETED).done:
                job, worker = running.pop(future)
                idle.append(worker)
                try:
                    row = future.result()
                except BrokenProcessPool:
                    row = crashed(job, "its process died, perhaps for lack of memory")
                yield job, row
    finally:
        for worker in idle + [worker for _, worker in running.values()]:
            worker.stop()


def run_on_cluster(play: Play, jobs: Sequence[Job], address: str) -> Outcomes:
    """As `run_locally`. Dask gives the episodes of a worker that dies to another."""
    if not jobs:
        return
    distributed = require("distributed", "cluster")
    try:
        client = distributed.Client(address, timeout=CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError) as error:
        raise InputError(f"--cluster {address}: no Dask scheduler there ({error})") from None
    with client:
        try:
            client.wait_for_workers(1, timeout=WORKER_WAIT_SECONDS)
        except TimeoutError:
            raise XiaoHeiError(f"no worker joined {address} in {WORKER_WAIT_SECONDS} s") from None
        sweep = uuid.uuid4().hex
        running = {
            client.submit(play, _keyless(job), key=f"episode-{sweep}-{number}"): job
            for number, job in enumerate(jobs)
        }
        for future in distributed.as_completed(list(running), loop=client.loop):
            job = running.pop(future)
            try:
                row = future.result()
            except Exception as error:
                if future.cancelled() or client.status != "running":
                    raise XiaoHeiError(
                        f"lost the scheduler at {address}; run the command again to resume"
                    ) from error
                row = crashed(job, f"{type(error).__name__}: {error}"[:400])
            future.release()
            yield job, row


def _keyless(job: Job) -> Job:
    return replace(job, settings=job.settings.model_copy(update=dict.fromkeys(KEYS)))


class _Worker:
    """One process, started again if it dies."""

    def __init__(self) -> None:
        self._start()

    def submit(self, play: Play, job: Job) -> Future[EpisodeRow]:
        try:
            return self._pool.submit(play, job)
        except BrokenProcessPool:
            self.stop()
            self._start()
            return self._pool.submit(play, job)

    def stop(self) -> None:
        self._lifeline.close()
        self._pool.shutdown(cancel_futures=True)

    def _start(self) -> None:
        context = multiprocessing.get_context("spawn")
        far_end, self._lifeline = context.Pipe(duplex=False)
        self._pool = ProcessPoolExecutor(1, context, _live_while_open, (far_end,))


def _live_while_open(lifeline: Connection) -> None:
    """End this worker, even in mid-episode, when the sweep stops or is killed."""

    def watch() -> None:
        lifeline.poll(None)
        os._exit(0)

    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=watch, daemon=True).start()
