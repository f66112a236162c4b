import copy
import json
import pickle
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from tests.sim.driving import room, scene_of
from xiao_hei_vln.errors import DetectorError, InputError
from xiao_hei_vln.messages import ImageFrame, VLMInput
from xiao_hei_vln.sim.world import World

SCENE = scene_of(
    ("chair", (2, 1, 0.45), (0.5, 0.5, 0.9), {"color_rgb": (200, 30, 10)}),
    ("table", (4, -1, 0.4), (1, 1.5, 0.8)),
    *room(),
)


def seen(world, image):
    found = world.detector.detect(image, ["chair", "table"])
    return [(d.label, d.score, d.bbox_xyxy, np.asarray(d.mask).tolist()) for d in found]


def future(world):
    record = []
    for tick in range(10):
        if tick == 5:
            world.command(-2, -2)
        snapshot = world.snapshot(tick)
        clouds = snapshot.registered_scan, snapshot.terrain_local, snapshot.terrain_ext
        record += [
            snapshot.pose,
            seen(world, snapshot.image),
            *(c.points.tobytes() for c in clouds),
        ]
        world.step(0.5)
    return record, world.trajectory, world.state()


def under_way(faults, seed=0):
    world = World(SCENE, faults=faults, seed=seed)
    world.step(world.faults.startup_seconds)
    world.command(4, 2)
    world.step(3.33)
    return world


@pytest.mark.parametrize("faults", ["none", "field", "robot"])
def test_a_restored_world_has_the_same_future(faults):
    world, twin = under_way(faults), World(SCENE, faults=faults)
    state = json.loads(json.dumps(world.state()))
    twin.restore(state)
    expected = future(world)
    world.restore(state)
    assert future(twin) == expected == future(world)


def test_a_seed_repeats_and_another_differs():
    first, again, other = (future(under_way("field", seed))[0] for seed in (1, 1, 2))
    assert first == again != other


def test_the_size_of_the_steps_makes_no_difference():
    coarse, fine = under_way("none"), under_way("none")
    coarse.step(2)
    for _ in range(125):
        fine.step(0.016)
    assert coarse.state() == fine.state()


@pytest.mark.slow
def test_the_state_of_a_whole_question_is_small():
    world = World(SCENE, faults="field")
    for leg in range(100):
        world.command(*[(5, 3), (-3, 3), (-3, -3), (2, -3)][leg % 4])
        world.step(6)
    assert len(json.dumps(world.state())) < 30_000
    assert np.diff(np.array(world.trajectory)[:, 0]).max() == 0.5


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"version": 99}, "version"),
        ({"setup": []}, "another scene"),
        ({"poses": ["AAAA"]}, "damaged"),
    ],
)
def test_a_state_that_does_not_fit_is_refused_and_changes_nothing(change, message):
    world = under_way("none")
    before = world.state()
    with pytest.raises(InputError, match=message):
        world.restore(before | change)
    assert world.state() == before


@pytest.mark.parametrize(
    "misuse",
    [
        lambda: World(SCENE, faults="some"),
        lambda: World(SCENE, fault_scale=float("nan")),
        lambda: World(SCENE).step(-1),
        lambda: World(SCENE).command(float("inf"), 0),
    ],
)
def test_bad_arguments_are_refused(misuse):
    with pytest.raises(InputError):
        misuse()


def test_in_the_field_nothing_senses_or_moves_for_twelve_seconds():
    world = World(SCENE, faults="field")
    world.command(3, 0)
    world.step(11.9)
    early = world.snapshot(3, "Find the chair")
    assert early.model_dump(exclude_defaults=True).keys() == {"tick_id", "tick_time", "question"}
    assert world.pose == (0, 0, 0)
    world.step(0.1)
    assert world.snapshot(4).terrain_local is not None


def test_images_arrive_late_with_the_pose_of_their_stamp():
    world, poses, delays = World(SCENE, faults="field"), {}, {}
    world.command(-9, 1)
    while world.time < 40:
        world.step(0.1)
        poses[world.time] = world.pose
        if (snapshot := world.snapshot(0)).image:
            stamp = snapshot.image.header.seconds
            delays.setdefault(stamp, world.time - stamp)
            assert (*snapshot.image_pose.xy, snapshot.image_pose.yaw) == pytest.approx(poses[stamp])
    assert list(delays)[:3] == [12, 13, 14]
    assert 0.4 <= min(delays.values()) < 0.65 and 1.0 < max(delays.values()) < 1.21


def test_a_frame_is_known_by_its_stamp_long_after():
    world = under_way("field")
    frame = world.snapshot(0).image
    expected = seen(world, frame)
    world.step(30)
    blank = ImageFrame.from_rgb(np.zeros((4, 12, 3)), frame.header.seconds + 1e-4)
    assert seen(world, blank) == expected
    with pytest.raises(DetectorError, match="no frame"):
        seen(world, ImageFrame.from_rgb(np.zeros((4, 12, 3)), 999))


def test_detection_from_other_threads_while_the_world_steps():
    world, frames = under_way("field"), []
    with ThreadPoolExecutor(3) as pool:
        for _ in range(12):
            frame = world.snapshot(0).image
            frames.append((frame, pool.submit(seen, world, frame), pool.submit(frame.rgb)))
            world.step(0.5)
    for frame, found, pixels in frames:
        assert found.result() == seen(world, frame)
        assert pixels.result().shape == (640, 1920, 3)


@pytest.mark.parametrize(
    "duplicate",
    [
        lambda snapshot: copy.copy(snapshot.image),
        lambda snapshot: copy.deepcopy(snapshot).image,
        lambda snapshot: snapshot.image.model_copy(),
        lambda snapshot: pickle.loads(pickle.dumps(snapshot)).image,
        lambda snapshot: ImageFrame(**dict(snapshot.image)),
        lambda snapshot: VLMInput(**snapshot.model_dump()).image,
        lambda snapshot: VLMInput.model_validate_json(snapshot.model_dump_json()).image,
    ],
)
def test_an_unpainted_frame_copies_and_serialises_like_any_other(duplicate):
    world = World(SCENE)
    twin = duplicate(world.snapshot(0))
    assert type(twin) is ImageFrame
    assert (twin.encoding, twin.step, len(twin.data)) == ("bgr8", 5760, 3_686_400)
    assert twin == world.snapshot(0).image
    assert world.snapshot(0).image == twin


def test_a_saved_world_of_version_1_drives_on():
    world, again = (World(scene_of(*room())) for _ in range(2))
    world.command(3, 1)
    world.step(2)
    state = world.state()
    stack = state.pop("stack")
    state |= {"version": 1, "points": stack["points"], "yaw": stack["yaw"], "course": [0.3, 2.0]}
    state["flags"] = [*stack["flags"][:2], state.pop("touching")]
    again.restore(state)
    assert again.pose == world.pose
    for each in (world, again):
        each.step(8)
    assert again.pose == pytest.approx(world.pose, abs=0.15)
