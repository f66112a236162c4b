"""The robot never freezes: a standstill leads to another plan, and a doorway is tried again."""

import math
import random
from dataclasses import replace

import numpy as np
import pytest

from tests.graph.harness import loop, settings
from tests.sim.driving import room, scene_of, wall
from xiao_hei_vln.geometry import Box
from xiao_hei_vln.mission import goals
from xiao_hei_vln.runtime.responder import Responder
from xiao_hei_vln.sim.world import World

DOOR = Box((2.5, 0.0, 1.1), (0.1, 1.4, 2.2))
PARTITION = wall(2.5, -2.5, 2.5, -0.7), wall(2.5, 0.7, 2.5, 4)
BED = "bed", (5.0, 1.6, 0.3), (2.0, 1.4, 0.6)
HIDDEN_BED = "bed", (3.6, 3.2, 0.3), (1.8, 1.4, 0.6)
VASE = "vase", (1.2, -1.6, 0.3), (0.3, 0.3, 0.6)


def two_rooms(*things):
    return scene_of(*room(-2, -2.5, 6.5, 4), *PARTITION, *things)


def started_at(scene, x, y, yaw):
    """The scene as a robot that starts in that pose has it."""

    def moved(box):
        place = (complex(*box.xy) - complex(x, y)) * complex(math.cos(yaw), -math.sin(yaw))
        return Box((place.real, place.imag, box.center[2]), box.size, box.heading - yaw)

    return replace(scene, objects=tuple(replace(o, box=moved(o.box)) for o in scene.objects))


def drive(scene, question, shut=(0, 0), door=DOOR, **values):
    world = World(scene)
    responder = Responder(settings(**values), detector=world.detector, record=False)

    def move_door(snapshot):
        if world.time in shut and shut[0] != shut[1]:
            world.put_obstacles([door] if world.time == shut[0] else [])
        return snapshot

    return world, loop(world, responder, question, change=move_door)[-1]


def longest_standstill(world):
    longest, (since, *place) = 0.0, world.trajectory[0]
    for seconds, *xy in world.trajectory:
        if math.dist(xy, place) > 0.3:
            since, place = seconds, xy
        longest = max(longest, seconds - since)
    return longest


def reached_bed(world):
    bed = next(thing for thing in world.scene.objects if thing.label == "bed")
    return bed.box.distance_xy(world.pose[:2]) < 1.2


@pytest.mark.parametrize(
    "seed", [1, *(pytest.param(seed, marks=pytest.mark.slow) for seed in range(2, 22))]
)
def test_from_any_start_the_robot_keeps_moving_and_arrives(seed, monkeypatch):
    """With odd seeds the planner is faulty: it pauses where the follower has arrived already."""
    dice = random.Random(seed)
    if seed % 2:
        monkeypatch.setattr(goals, "first_pause", lambda path, *_: 3 if len(path) > 18 else None)
    start = dice.uniform(-1.2, 1.7), dice.uniform(-0.4, 3.2), dice.uniform(-np.pi, np.pi)
    scene = started_at(two_rooms(BED, VASE), *start)
    world, answer = drive(scene, "Go to the bed, and avoid the path near the vase.")
    assert longest_standstill(world) < 20
    assert reached_bed(world), answer.rationale


def test_a_robot_whose_wheels_never_turn_says_that_it_was_stuck(monkeypatch):
    monkeypatch.setattr(World, "command", lambda *_: None)
    _, answer = drive(two_rooms(BED), "Go to the bed.", time_limit=30)
    assert "was stuck" in answer.rationale


@pytest.mark.parametrize(
    ("bed", "height"),
    [
        (BED, 2.2),
        pytest.param(HIDDEN_BED, 2.2, marks=pytest.mark.slow),
        pytest.param(BED, 0.7, marks=pytest.mark.slow),
    ],
)
def test_a_blocked_doorway_is_tried_again_and_named(bed, height):
    door = Box((2.5, 0.0, height / 2), (0.1, 1.4, height))
    world, answer = drive(two_rooms(bed), "Go to the bed.", (1, 25 if bed is BED else 70), door)
    assert reached_bed(world) and not world.collisions
    assert "A doorway was found blocked" in answer.rationale
    assert longest_standstill(world) < 20


@pytest.mark.slow
def test_a_door_that_was_shut_from_the_first_is_found_open_on_a_last_round():
    """It is opened once the search has been given up."""
    world = World(scene_of(*room(-9, -2.5, 6.5, 4), *PARTITION, HIDDEN_BED))
    world.put_obstacles([DOOR])
    world.step(10)
    responder = Responder(settings(), detector=world.detector, record=False)

    def open_door(snapshot):
        if "last_round" in responder.workspace().state:
            world.put_obstacles([])
        return snapshot

    loop(world, responder, "Go to the bed.", change=open_door)
    assert "last_round" in responder.workspace().state and reached_bed(world)


@pytest.mark.slow
def test_a_doorway_that_stays_blocked_is_named_in_a_count():
    scene, question = two_rooms(HIDDEN_BED), "How many beds are there?"
    world, answer = drive(scene, question, (1, math.inf), time_limit=90)
    assert world.time > 70 and longest_standstill(world) < 20
    assert "A doorway was found blocked" in answer.rationale
