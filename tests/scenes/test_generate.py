import hashlib
import json
from itertools import combinations

import pytest

from tests.scenes.floor import ORIGIN, Floor
from xiao_hei_vln.scenes.generate import generate
from xiao_hei_vln.scenes.generator.hazards import LOW_OBSTACLES as LOW

SEEDS = range(30)


@pytest.fixture(scope="module")
def generated():
    return [generate(seed) for seed in SEEDS]


def check_drivable(scene, cases):
    floor = Floor(scene)
    assert floor.obstacles.distance(ORIGIN) >= 1.0
    reachable = floor.reachable()
    for room in floor.rooms:
        assert (room & reachable).area > 0.8 * (room & floor.free).area, scene.name
    for case in cases[3:]:
        floor.check_instruction(case)


def test_every_room_is_reachable_and_every_instruction_feasible(generated):
    for scene, cases in generated:
        check_drivable(scene, cases)


def test_the_largest_scene_is_sound_too():
    scene, cases = generate(0, rooms=40)
    assert sum(item.label == "floor" for item in scene.objects) >= 40
    check_drivable(scene, cases)


@pytest.mark.slow
def test_many_more_seeds_and_sizes():
    for seed in range(100, 200):
        check_drivable(*generate(seed, rooms=1 + seed % 8))


def test_each_scene_has_the_challenges_mix_of_questions(generated):
    kinds = ["numerical"] + ["object_reference"] * 2 + ["instruction_following"] * 2
    for seed, (scene, cases) in zip(SEEDS, generated, strict=True):
        assert [case.type for case in cases] == kinds
        assert {case.scene for case in cases} == {scene.name} == {f"generated:{seed}"}
        assert len({case.id for case in cases}) == len({case.question for case in cases}) == 5


def test_a_third_of_the_targets_are_thin_and_some_of_those_high(generated):
    targets = [
        scene.objects[case.answer["object_id"]].box
        for scene, cases in generated
        for case in cases[1:3]
    ]
    thin = [box for box in targets if min(box.size) <= 0.06]
    assert len(thin) == len(targets) / 3
    assert 3 <= sum(box.bottom > 0.85 for box in thin) <= len(thin) - 3


def test_instructions_have_passages_and_both_kinds_of_keep_out(generated):
    answers = [case.answer for _, cases in generated for case in cases[3:]]
    steps = {kind for answer in answers for step in answer["steps"] for kind in step}
    keep_outs = {kind for answer in answers for zone in answer["avoid"] for kind in zone}
    assert (steps, keep_outs) == ({"near", "between", "stop"}, {"near", "between"})


def test_doorways_are_open_and_of_the_stated_width(generated):
    for scene, _ in generated:
        frames = [item.box for item in scene.objects if item.label == "door frame"]
        floor = Floor(scene)
        assert len(frames) >= len(floor.rooms) - 1
        for frame in frames:
            assert 0.7 <= round(frame.size[0] - 0.2, 2) <= 1.5
            assert floor.free.contains(frame.footprint.centroid)


def test_scenes_have_narrow_doors_sills_rugs_and_low_obstacles(generated):
    things = [item for scene, _ in generated for item in scene.objects]
    doors = {round(item.box.size[0] - 0.2, 2) for item in things if item.label == "door frame"}
    assert {0.7, 0.8, 0.9, 1.5} <= doors
    for labels, low, high in [(["sill"], 0.01, 0.03), (["rug"], 0.02, 0.04), (LOW, 0.1, 0.16)]:
        heights = [item.box.size[2] for item in things if item.label in labels]
        assert len(heights) > 20 and low <= min(heights) < max(heights) <= high


def test_furniture_does_not_collide(generated):
    for scene, _ in generated[:10]:
        standing = [o for o in scene.objects if abs(o.box.bottom) < 0.01 and o.box.top > 0.05]
        for first, second in combinations(standing, 2):
            labels = {first.label, second.label}
            tucked_in = labels in ({"chair", "desk"}, {"chair", "dining table"})
            if not tucked_in and not labels <= {"wall", "door frame"}:
                assert not first.box.footprint.intersects(second.box.footprint), scene.name


def digest(scenes):
    rows = [
        [(o.label, o.color_name, o.box.center, o.box.size, o.box.heading) for o in scene.objects]
        + [(case.question, case.answer) for case in cases]
        for scene, cases in scenes
    ]
    return hashlib.sha256(json.dumps(rows).encode()).hexdigest()[:12]


def test_a_seed_gives_the_same_scene_everywhere(generated):
    """Scores on generated cases compare only while this digest stands."""
    assert digest(generated[:10]) == "534f96aff2dc"


def test_plain_scenes_are_those_that_saved_worlds_of_version_1_stand_in():
    assert digest(generate(seed, hazards=False) for seed in range(10)) == "55832c06adc9"
