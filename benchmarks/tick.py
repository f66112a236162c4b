"""The agent's tick without its detector or model, and the speed of whole episodes.

    python benchmarks/tick.py [--faults field] [--rooms N] [CASES.jsonl ...]

Times are CPU time of the calling thread, with checkpoints and the run's record being written.
"""

import argparse
import resource
import tempfile
import time
from pathlib import Path

import numpy as np

from xiao_hei_vln.episode import run_episode
from xiao_hei_vln.evals.core.cases import iter_cases
from xiao_hei_vln.runtime.responder import Responder
from xiao_hei_vln.scenes.catalog import bundled_cases, open_scene
from xiao_hei_vln.scenes.generate import generate
from xiao_hei_vln.settings import Settings
from xiao_hei_vln.sim.sensors.detector import SimDetector
from xiao_hei_vln.sim.sensors.frames import Camera
from xiao_hei_vln.sim.world import World


class Stopwatch:
    """Times `respond`, less what the simulator does inside it: detecting, rendering and saving."""

    def __init__(self) -> None:
        self.ticks: list[float] = []
        self._excused, self._depth = 0.0, 0
        self._excuse(SimDetector, "detect")
        self._excuse(World, "state")
        self._excuse(Camera, "_expose")
        respond = Responder.respond

        def timed(*arguments):
            began, self._excused = time.thread_time(), 0.0
            output = respond(*arguments)
            self.ticks.append(time.thread_time() - began - self._excused)
            return output

        Responder.respond = timed

    def _excuse(self, owner: type, name: str) -> None:
        method = getattr(owner, name)

        def excused(*arguments):
            began, self._depth = time.thread_time(), self._depth + 1
            try:
                return method(*arguments)
            finally:
                self._depth -= 1
                self._excused += 0 if self._depth else time.thread_time() - began

        setattr(owner, name, excused)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cases", nargs="*", type=Path, help="by default, the bundled cases")
    parser.add_argument("--faults", default="none")
    parser.add_argument("--rooms", type=int, help="use a generated building of this size")
    options = parser.parse_args()
    if options.rooms:
        building, cases = generate(1, rooms=options.rooms)
        jobs = [(case, building) for case in cases]
    elif options.cases:
        jobs = [job for path in options.cases for job in iter_cases(path)]
    else:
        jobs = [(case, open_scene(None)) for case in bundled_cases()]

    watch, simulated, began = Stopwatch(), 0.0, time.process_time()
    for case, scene in jobs:
        with tempfile.TemporaryDirectory() as folder:
            simulated += run_episode(
                scene,
                case.question,
                Settings(_env_file=None),
                faults=options.faults,
                run_dir=Path(folder),
            ).sim_seconds
    speed = simulated / (time.process_time() - began)
    median, p99, worst = np.percentile(watch.ticks, [50, 99, 100]) * 1000
    memory = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024
    print(
        f"{len(jobs)} episodes, {len(watch.ticks)} ticks, {speed:.1f} x real time, {memory:.0f} MB"
    )
    print(f"tick: median {median:.1f} ms, 99th percentile {p99:.1f} ms, worst {worst:.0f} ms")


if __name__ == "__main__":
    main()
