"""The furnished world's cost beside OWL-ViT's, its memory, and its lidar against real sweeps.

Usage: python benchmarks/furnished.py [SCENE ...]

A scene's folder that has sweeps/views.json gets the lidar comparison too.
"""

from __future__ import annotations

import json
import math
import resource
import sys
import time
from collections.abc import Callable
from pathlib import Path
from statistics import mean

import numpy as np

from xiao_hei_vln.messages import ImageFrame
from xiao_hei_vln.perception.detectors.loading import CPU_MODEL
from xiao_hei_vln.perception.detectors.local import LocalDetector
from xiao_hei_vln.scenes.catalog import open_scene
from xiao_hei_vln.sim.faults import Faults
from xiao_hei_vln.sim.sensors.frames import Camera
from xiao_hei_vln.sim.sensors.lidar import RAY_HEIGHT
from xiao_hei_vln.sim.solids.stage import Surfaces, stage_of
from xiao_hei_vln.sim.world import World

LABELS = ["pillow", "sofa", "table", "lamp"]
POSES = [(0.0, 0.0, 0.0), (0.4, 0.0, 1.0), (0.0, -0.4, 2.0)]
MOST_SHARE, MOST_BYTES = 0.2, 2e9


def cpu_seconds(work: Callable[..., object], *args: object) -> float:
    started = time.process_time()
    work(*args)
    return time.process_time() - started


def peak_bytes() -> int:
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024


def paint(name: str) -> tuple[list[ImageFrame], float]:
    """Print a scene's costs. Returns its panoramas, and the mean time of one."""
    scene, started = open_scene(name), time.process_time()
    world = World(scene, world="furnished")
    world.snapshot(0).image.rgb()
    world.stage.clearance(0, 0)
    built = time.process_time() - started
    seconds = {}
    for draft in (True, False):
        camera = Camera(world.stage, Faults(), draft)
        frames = [camera.frame(pose, 0) for pose in POSES]
        seconds[draft] = mean(cpu_seconds(frame.rgb) for frame in frames)
    print(
        f"{scene.name}: {len(scene.objects)} objects, {len(world.stand_ins)} stand-ins, "
        f"{len(world.stage.owner):,} triangles; built in {built:.1f} s; a panorama "
        f"{seconds[False]:.2f} s, a draft {seconds[True]:.2f} s; peak {peak_bytes() / 1e9:.2f} GB"
    )
    if (sweeps := Path(name) / "sweeps").is_dir():
        compare_lidar("furnished", world.stage, sweeps)
        compare_lidar("boxes", stage_of(scene), sweeps)
    return frames, seconds[False]


def compare_lidar(title: str, stage: Surfaces, sweeps: Path) -> None:
    """Cast a ray towards each real return, and compare the two ranges."""
    errors = []
    for view in json.loads((sweeps / "views.json").read_text()):
        origin = view["x"], view["y"], RAY_HEIGHT
        rays = np.load(sweeps / view["scan"])[:, :3] - origin
        ranges = np.linalg.norm(rays, axis=1)
        errors.append(np.abs(stage.cast(origin, rays / ranges[:, None])[1] - ranges))
    error = np.concatenate(errors)
    print(
        f"  lidar, {title}: of {len(error):,} real returns, the median differs by "
        f"{100 * np.median(error):.1f} cm; {np.mean(error < 0.05):.0%} are within 5 cm, "
        f"and {np.mean(error < 0.2):.0%} within 20 cm"
    )


def main(names: list[str]) -> int:
    painted = {name: paint(name) for name in names or ["flat"]}
    fits = peak_bytes() <= MOST_BYTES
    detector = LocalDetector(CPU_MODEL)
    detector.load()
    worst = -math.inf
    for name, (frames, seconds) in painted.items():
        looking = mean(cpu_seconds(detector.detect, frame, LABELS) for frame in frames)
        print(
            f"{Path(name).name}: OWL-ViT {looking:.1f} s; painting is {seconds / looking:.0%} of it"
        )
        worst = max(worst, seconds / looking)
    print(f"Peak with OWL-ViT loaded: {peak_bytes() / 1e9:.2f} GB")
    return int(worst > MOST_SHARE or not fits)


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
