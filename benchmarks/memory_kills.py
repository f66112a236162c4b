"""A saved memory under `kill -9`, and in other buildings.

    python -m benchmarks.memory_kills [--kills 50] [--buildings 12] [--first-seed 0]

Each memory is of a short drive in a generated building, in the boxes world with `field` faults.
It fails if one does not open, is used or changed in another building, or is refused in its own.
"""

import argparse
import logging
import multiprocessing
import shutil
import tempfile
import time
from collections import Counter
from contextlib import closing
from dataclasses import replace
from itertools import product
from pathlib import Path
from random import Random

from xiao_hei_vln import InputError, Settings, open_scene
from xiao_hei_vln.episode import Session, WorldOptions
from xiao_hei_vln.language.lexicon import has_trait
from xiao_hei_vln.mission.observations import Maps
from xiao_hei_vln.robot.parts import build_robot
from xiao_hei_vln.robot.profile import load_profile
from xiao_hei_vln.runtime import memory_file
from xiao_hei_vln.runtime.memory import Memory
from xiao_hei_vln.scenes.scene import Scene
from xiao_hei_vln.sim.robots import make_world

ROBOTS = ("challenge", "rgbd")
OFFSET = Settings(_env_file=None).camera_offset
DRIVE_SECONDS, SWEEPS = 20, 8
MOVED_SHARE, MOVED_METRES = 0.3, (0.3, 0.8)


def make_memory(scene: Scene, robot: str, folder: Path) -> None:
    settings = Settings(
        _env_file=None, robot=robot, memory_dir=folder, exploration_max_seconds=DRIVE_SECONDS
    )
    with closing(Session(scene, settings, WorldOptions(faults="field"))) as session:
        session.play(session.responder, "How many chairs are there?")


def start_of(scene: Scene, robot: str) -> list:
    """What a robot senses after it is switched on, under other faults than made its memory."""
    world = make_world(scene, load_profile(robot), faults="field", seed=1, draft=True)
    parts, snapshots = build_robot(Settings(_env_file=None, robot=robot)), []
    while len(snapshots) < SWEEPS and world.time < 60:  # the sensors come up late
        snapshot = parts.sense(world.snapshot(round(2 * world.time), None))
        snapshots += [snapshot] * bool(snapshot.pose and snapshot.registered_scan)
        world.step(0.5)
    return snapshots


def rearranged(scene: Scene, rng: Random) -> Scene:
    """Some of what is not built in is moved, though never onto the robot."""

    def moved(item):
        if has_trait(item.label, "built_in") or rng.random() > MOVED_SHARE:
            return item
        step = rng.uniform(*MOVED_METRES) * 1j ** rng.uniform(0, 4)
        x, y, z = item.box.center
        box = replace(item.box, center=(x + step.real, y + step.imag, z))
        return replace(item, box=box) if box.distance_xy((0, 0)) > 0.6 else item

    return Scene(scene.name, tuple(map(moved, scene.objects)))


def try_memory(folder: Path, snapshots: list, work: Path) -> tuple[str | None, bool]:
    """Why a copy of the memory was refused, if it was, and whether its bytes were left alone."""
    shutil.copytree(folder, work, dirs_exist_ok=True)
    with closing(Memory(work, OFFSET)) as memory:
        maps = Maps.empty(OFFSET)
        for snapshot in snapshots:
            maps = memory.check(snapshot, maps)
            if not memory.is_undecided:
                maps.add(snapshot)
                break
        else:
            memory.give_up()
        problem = memory.problem  # before a second check, at the save, can refuse it
        memory.save(maps)
    return problem, all(f.read_bytes() == (work / f.name).read_bytes() for f in folder.iterdir())


def recognition(seeds: range, root: Path) -> bool:
    scenes = {seed: open_scene(f"generated:{seed}") for seed in seeds}
    is_sound = True
    for robot in ROBOTS:
        tally: Counter = Counter()
        for seed in seeds:
            if not (root / f"{robot}-{seed}" / memory_file.FILE).exists():
                make_memory(scenes[seed], robot, root / f"{robot}-{seed}")
        starts = {seed: start_of(scene, robot) for seed, scene in scenes.items()}
        trials = [("own" if a == b else "other", a, b, starts[b]) for a, b in product(seeds, seeds)]
        for seed, scene in scenes.items():
            trials.append(("moved", seed, seed, start_of(rearranged(scene, Random(seed)), robot)))
        for kind, saved, present, snapshots in trials:
            problem, is_intact = try_memory(root / f"{robot}-{saved}", snapshots, root / "work")
            is_right = bool(problem) and is_intact if kind == "other" else not problem
            tally[kind] += 1
            tally[kind, is_right] += 1
            if not is_right:
                is_sound = False
                why = (problem or ": accepted").rpartition(": ")[2]
                print(f"  {robot}, {kind}: the memory of {saved} in {present}: {why}")
        own, moved, other = (f"{tally[k, True]} of {tally[k]}" for k in ("own", "moved", "other"))
        print(
            f"{robot}: its own accepted {own}, with furniture moved {moved}; "
            f"another's refused and unchanged {other}",
            flush=True,
        )
    return is_sound


def save_for_ever(folder: Path, maps: Maps, ready) -> None:
    held = memory_file.lock(folder)
    ready.set()
    while held.is_locked:
        memory_file.write(folder, maps)


def kills(source: Path, folder: Path, count: int) -> bool:
    shutil.copytree(source, folder, dirs_exist_ok=True)
    maps, rng, forks = (
        memory_file.read(folder, OFFSET),
        Random(0),
        multiprocessing.get_context("fork"),
    )
    began = time.monotonic()
    memory_file.write(folder, maps)
    one_save, names = time.monotonic() - began, {path.name for path in folder.iterdir()}
    expected = [(item.object_id, item.label) for item in maps.objects.objects()]

    def drafts() -> set[int]:
        return {path.stat().st_mtime_ns for path in folder.iterdir() if path.name not in names}

    whole = torn = 0
    for _ in range(count):
        ready, earlier = forks.Event(), drafts()  # the last kill's draft stays in place
        writer = forks.Process(target=save_for_ever, args=(folder, maps, ready))
        writer.start()
        ready.wait(30)
        time.sleep(rng.uniform(0, 3 * one_save))
        writer.kill()
        writer.join()
        torn += bool(drafts() - earlier)
        try:
            memory_file.lock(folder).release()
            found = memory_file.read(folder, OFFSET).objects.objects()
            whole += [(item.object_id, item.label) for item in found] == expected
        except InputError as error:
            print(f"  {error}")
    megabytes = (folder / memory_file.FILE).stat().st_size / 1e6
    print(
        f"kill -9: whole after {whole} of {count}, of which {torn} cut a write short "
        f"({megabytes:.1f} MB, {len(expected)} objects, {len(drafts())} draft left)"
    )
    return whole == count


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--kills", type=int, default=50)
    parser.add_argument("--buildings", type=int, default=12)
    parser.add_argument("--first-seed", type=int, default=0)
    parser.add_argument("--keep", type=Path, help="a folder that keeps the memories for a next run")
    options = parser.parse_args()
    if min(options.kills, options.buildings) < 1:
        parser.error("--kills and --buildings should be 1 or more")
    logging.disable(logging.WARNING)
    seeds = range(options.first_seed, options.first_seed + options.buildings)
    with tempfile.TemporaryDirectory() as temporary:
        root = options.keep or Path(temporary)
        is_sound = recognition(seeds, root)
        is_whole = kills(root / f"challenge-{seeds[0]}", Path(temporary) / "killed", options.kills)
    raise SystemExit(not (is_sound and is_whole))


if __name__ == "__main__":
    main()
