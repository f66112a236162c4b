"""The organisers' scenes, paths and panoramas."""

import json
from functools import cache

import numpy as np
import pytest

from tests.sim.driving import follow, reachable_places, visible_from
from xiao_hei_vln.grounding.solve import solve
from xiao_hei_vln.language.parse import parse_question
from xiao_hei_vln.scenes.load import load_scene
from xiao_hei_vln.sim.solids.stage import stage_of
from xiao_hei_vln.sim.world import World

load = cache(load_scene)
HOUSE = pytest.param("home_building_1", marks=pytest.mark.slow)


@pytest.mark.parametrize("name", ["livingroom_3", "loft", HOUSE])
@pytest.mark.parametrize("question", [4, 5])
def test_the_reference_paths_are_open(data, name, question):
    world = World(load(data / "scenes" / name))
    path = np.loadtxt(data / "scenes" / name / f"trajectory_q{question}.ply", skiprows=7)[:, :2]
    clearance = np.array([stage_of(world.scene).clearance(x, y) for x, y in path])
    assert clearance.min() > 0.2
    misses = follow(world, path)
    print(f"median {np.median(misses):.2f} m, most {misses.max():.2f} m")
    # A path that itself comes within the robot's half-width of a shape cannot be driven clear.
    driven = min(stage_of(world.scene).clearance(x, y) for _, x, y in world.trajectory)
    assert world.collisions == 0 or clearance.min() < driven < 0.25
    # Boxes are fatter than furniture, so a path may squeeze through where our robot will not.
    tight = np.flatnonzero(clearance < 0.35)
    open_until = max(tight[0] - 5, 1) if len(tight) else len(path) - 5
    assert np.median(misses[:open_until]) < 0.15
    assert np.mean(misses[:open_until] < 0.5) > 0.9


def test_what_the_real_panoramas_show_is_visible_here_too(data):
    folder = data / "scenes" / "livingroom_3"
    views = json.loads((folder / "views" / "views.json").read_text())
    shown = []
    for view in views:
        visible = visible_from(load(folder), view["x"], view["y"])
        shown += [object_id in visible for object_id in view["visible_ids"]]
    print(f"{sum(shown)} of {len(shown)}")
    assert np.mean(shown) > 0.97


def ids_in(answer):
    if isinstance(answer, dict):
        answer = list(answer.values())
    if isinstance(answer, list):
        return set().union(*map(ids_in, answer))
    return {answer} if isinstance(answer, int) else set()


def involved(case, scene):
    """Cases list no anchors or counted objects, so add the solver's where it has the answer."""
    parts = solve(parse_question(case["question"]), scene.objects).parts
    chosen = [candidate for part in parts for candidate in part.chosen]
    if case["type"] == "numerical":
        named, right = set(), chosen if len(chosen) == case["answer"] else []
    else:
        named = ids_in(case["answer"])
        right = [candidate for candidate in chosen if named >= set(candidate.object_ids)]
    return named.union(*(candidate.object_ids + candidate.anchor_ids for candidate in right))


@pytest.mark.slow
@pytest.mark.parametrize("name", ["livingroom_3", "loft", "home_building_1"])
def test_targets_and_anchors_can_be_seen_from_somewhere_reachable(data, name):
    scene, needed = load(data / "scenes" / name), set()
    for file in ("official.jsonl", "model_labelled.jsonl"):
        for case in map(json.loads, (data / file).read_text().splitlines()):
            if case["scene"] == name:
                needed |= involved(case, scene)
    assert len(needed) > 10
    hidden = {thing.object_id for thing in scene.objects if thing.label != "floor"} & needed
    for x, y in sorted(reachable_places(scene, spacing=1.5), key=np.linalg.norm):
        if hidden:
            hidden -= visible_from(scene, x, y)
    assert not hidden
