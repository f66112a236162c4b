"""What the simulated RGB-D robot costs while it moves, in milliseconds of CPU on one core.

Usage: python benchmarks/simulator_rgbd.py [SCENE ...]
"""

from __future__ import annotations

import sys
import time

import numpy as np

from xiao_hei_vln.robot.profile import load_profile
from xiao_hei_vln.scenes.catalog import open_scene
from xiao_hei_vln.settings import load_settings
from xiao_hei_vln.sim.rgbd.world import RgbdWorld

TICKS = 40
LABELS = ["pillow", "sofa", "table", "lamp"]
TARGETS = (10, 20)  # A tick with depth and a scan, and a look by the simulated detector.


def measure(world: RgbdWorld) -> np.ndarray:
    """The mean cost of a tick, a look and a painted picture."""
    world.step(world.faults.startup_seconds + 2)
    costs = []
    for tick in range(TICKS):
        if tick % 20 == 0:
            world.follow_path([world.pose[:2], (1.5 * (not tick), 0)], 0)
        elif tick % 20 == 8:
            world.spin(6)
        times = [time.process_time()]
        world.step(0.5)
        image = world.snapshot(tick).image
        assert image is not None
        times.append(time.process_time())
        world.detector.detect(image, LABELS)
        times.append(time.process_time())
        image.rgb()
        costs.append(np.diff([*times, time.process_time()]))
    return 1000 * np.mean(costs[1:], axis=0)  # The first builds what the others use.


def main(names: list[str]) -> int:
    print(f"{'scene':20} {'world':10}  tick  look  picture")
    missed, folder = False, load_settings().furniture_dir
    for scene in map(open_scene, names or ["flat"]):
        for kind in ("boxes", "furnished"):
            robot = load_profile("rgbd")
            tick, look, picture = measure(
                RgbdWorld(scene, robot, faults="field", world=kind, furniture=folder)
            )
            print(f"{scene.name:20} {kind:10} {tick:5.1f} {look:5.1f} {picture:8.1f}")
            missed |= bool(tick > TARGETS[0] or look > TARGETS[1])
    return int(missed)


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
