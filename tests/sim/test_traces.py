"""The base stack against recordings of the organisers' own nodes. `-s` prints the figures."""

import cmath
import json
import math

import numpy as np
import pytest

from tests.sim.driving import scene_of
from xiao_hei_vln.sim.base_stack.planner import plan
from xiao_hei_vln.sim.base_stack.terrain import thinned_obstacles
from xiao_hei_vln.sim.world import World

TRACKS = [
    "cruise_then_stop",
    *(f"far_goal_at_wall_{metres}" for metres in (1.2, 1.7, 4.5)),
    *(f"far_goal_door_{width}" for width in (0.7, 0.9, 1.1)),
    "far_goal_left_90",
    "near_goal_at_wall_4.5",
]


def static_cases(data):
    """Each case in which the planner was given the goal, with its terrain frame."""
    with np.load(data / "base_stack/terrain_frames.npz") as stored:
        frames = {name: (stored[name] / 1000).astype("f4") for name in stored}
    cases = json.loads((data / "base_stack/static_cases.json").read_text())
    return [(case, frames[f"frame{case['frame']}"]) for case in cases if not case["reached"]]


def degrees_off(case, end):
    """From the real path's end to `end`, which is in the robot's frame or None for no path."""
    if end is None or case["path_points"] == 1:
        return 0 if end is None and case["path_points"] == 1 else 180
    return abs(math.degrees(cmath.phase(end / complex(*case["path_end"]))))


def test_the_planner_chooses_the_real_one_s_direction(data):
    errors = []
    for case, frame in static_cases(data):
        here, yaw = complex(*case["pose"][:2]), case["pose"][2]
        path = plan(here, yaw, complex(*case["first_goal"]), thinned_obstacles(frame))
        end = path and (path.point(path.length) - here) * cmath.rect(1, -yaw)
        errors.append(degrees_off(case, end))
    within = {limit: sum(error < limit for error in errors) for limit in (2, 30)}
    print(f"\nOf {len(errors)} cases, by degrees off: {within}")
    assert within[2] == len(errors)


def replay(data, name, seed=1):
    """The real track and ours, as rows of x, y and yaw, and the scene."""
    trace = json.loads((data / f"base_stack/track_{name}.json").read_text())
    scene = scene_of(*((b["label"], tuple(b["center"]), tuple(b["size"])) for b in trace["boxes"]))
    world = World(scene, faults="field", seed=seed)
    waypoints, ours = {round(t, 1): (x, y) for t, x, y in trace["waypoints"]}, []
    for t, *_ in trace["track"]:
        world.step(round(t - world.time, 3))
        ours.append(world.pose)
        if t in waypoints:
            x, y = waypoints[t]
            world.command(x, y)
    real = np.array([row[1:4] for row in trace["track"]])
    return real, np.array(ours), scene, trace["waypoints"][-1][1:]


def approach(track, scene, goal):
    """How near a track comes to its last waypoint, and to a wall."""
    to_walls = min(item.box.distance_xy(track).min() for item in scene.objects)
    return np.array([np.hypot(*(track[:, :2] - goal).T).min(), to_walls])


@pytest.mark.parametrize("name", TRACKS)
def test_the_closest_approach_is_the_real_one(data, name):
    real, ours, *setting = replay(data, name)
    real, ours = approach(real, *setting), approach(ours, *setting)
    print(f"\n{name}: {real.round(2)} real, {ours.round(2)} ours")
    assert ours == pytest.approx(real, abs=0.3)


@pytest.mark.parametrize("name", ["cruise_then_stop", "near_goal_at_wall_4.5"])
def test_a_track_that_ends_in_a_stop_is_the_real_one_throughout(data, name):
    real, ours, *_ = replay(data, name)
    assert np.hypot(*(real - ours)[:, :2].T).max() < 0.1


@pytest.mark.slow
def test_a_door_as_wide_as_the_planner_s_paths_is_passed_by_luck(data):
    """The real robot dithered for 5 s before this door. Ours passes it with some draws of noise."""
    passed = 0
    for seed in range(10):
        real, ours, *setting = replay(data, "far_goal_door_0.8", seed)
        passed += abs(approach(real, *setting) - approach(ours, *setting))[1] < 0.3
    print(f"\nfar_goal_door_0.8: {passed} of 10 seeds")
    assert 0 < passed < 10
