"""How many times faster than real time the simulator runs alone, in CPU time on one core.

Usage: python benchmarks/simulator.py [SCENE ...]
"""

from __future__ import annotations

import json
import random
import sys
import time

from xiao_hei_vln.scenes.catalog import open_scene
from xiao_hei_vln.scenes.scene import Scene
from xiao_hei_vln.sim.world import World

SECONDS = 90
LABELS = ["pillow", "sofa", "table", "lamp"]


def measure(scene: Scene, faults: str, read_pixels: bool) -> tuple[float, World]:
    """Snapshots at 2 Hz and a detection each second, with a new goal whenever the robot rests."""
    world, dice = World(scene, faults=faults), random.Random(0)
    world.step(world.faults.startup_seconds + 2)
    started = time.process_time()
    for tick in range(2 * SECONDS):
        if world.at_rest or tick % 16 == 0:
            world.command(world.pose[0] + dice.uniform(-6, 6), world.pose[1] + dice.uniform(-6, 6))
        world.step(0.5)
        image = world.snapshot(tick).image
        if image is not None and tick % 2:
            world.detector.detect(image, LABELS)
            if read_pixels:
                image.rgb()
    return SECONDS / (time.process_time() - started), world


def main(names: list[str]) -> int:
    print(f"{'scene':20} boxes  none  field  field+pixels  state")
    missed = False
    for name in names or ["flat", "generated:1"]:
        scene = open_scene(name)
        (clean, _), (field, world) = measure(scene, "none", False), measure(scene, "field", False)
        painted, _ = measure(scene, "field", True)
        print(
            f"{scene.name:20} {len(scene.objects):5} {clean:4.0f}x {field:5.0f}x {painted:12.0f}x"
            f" {len(json.dumps(world.state())) / 1000:3.0f} kB"
        )
        missed |= min(clean, field) < (30 if len(scene.objects) < 200 else 20)
    return int(missed)


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
