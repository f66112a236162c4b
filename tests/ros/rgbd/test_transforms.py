import math

import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from tests.ros.rgbd.messages import EYE, tf
from xiao_hei_vln.errors import InputError
from xiao_hei_vln.robot.profile import RosNames
from xiao_hei_vln.ros.rgbd.frames import Frames, find_frames
from xiao_hei_vln.ros.rgbd.transforms import TransformBuffer


def buffer(*moving, static=()):
    made = TransformBuffer()
    for message in moving:
        made.add(message)
    for message in static:
        made.add(message, static=True)
    return made


def tree(text):
    """`a>b` is a moving link, and `a=b` a static one."""
    links = text.split()
    return buffer(
        *(tf(*link.split(">"), 1.0) for link in links if ">" in link),
        static=[tf(*link.split("=")) for link in links if "=" in link],
    )


def test_a_chain_is_interpolated_the_short_way_round_and_never_extrapolated():
    frames = buffer(
        tf("/odom", "/base_link", 11.0, (2, 0, 0), (0, 0, -170)),
        tf("odom", "base_link", 10.0, (0, 0, 0), (0, 0, 170)),
        static=[tf("base_link", EYE, xyz=(0.5, 0, 1))],
    )
    pose = frames.lookup("odom", EYE, 10.5)
    assert pose[:3, 3] == pytest.approx([0.5, 0, 1])
    assert Rotation.from_matrix(pose[:3, :3]).magnitude() == pytest.approx(math.pi)
    assert frames.lookup(EYE, "odom", 10.5) @ pose == pytest.approx(np.eye(4))
    assert [frames.lookup("odom", EYE, t) is None for t in (9.99, 10, 11, 11.01)] == [1, 0, 0, 1]
    assert frames.lookup("odom", "elsewhere", 10.5) is None


def test_a_jump_of_the_localiser_is_not_interpolated_but_its_drift_is():
    frames = buffer(*(tf("map", "odom", t, (x, 0, 0)) for t, x in [(1, 0), (2, 0.02), (3, 2)]))
    assert [frames.lookup("map", "odom", t)[0, 3] for t in (1.5, 2.1)] == pytest.approx([0.01, 2])


def test_history_is_bounded_and_starts_afresh_when_time_runs_backwards():
    frames = buffer(*(tf("odom", "base_link", t) for t in range(100, 131)))
    assert frames.span("odom", "base_link") == (120, 130)
    frames.add(tf("odom", "base_link", 2.0))
    assert frames.span("odom", "base_link") == (2, 2)


def test_a_new_parent_replaces_the_old_and_a_loop_or_a_nan_is_left_out():
    frames = buffer(tf("odom", "base", 1.0, (1, 0, 0)), tf("map", "odom", 1.0, (0, 1, 0)))
    assert frames.lookup("map", "base", 1.0)[:2, 3] == pytest.approx([1, 1])
    frames.add(tf("map", "base", 1.0, (5, 0, 0)))
    frames.add(tf("base", "map", 1.0))
    frames.add(tf("map", "base", 2.0, (math.nan, 0, 0)))
    assert frames.lookup("map", "base", 1.0)[:2, 3] == pytest.approx([5, 0])
    assert frames.span("map", "base") == (1, 1)


@pytest.mark.parametrize(
    ("links", "expected"),
    [
        ("map>odom odom>base_link base_link=eye", Frames("map", "base_link")),
        ("map=odom odom>base_footprint base_footprint=base_link base_link=eye", None),
        ("map>odom odom>base_link base_link=base_footprint base_link=eye", None),
        ("odom>base_link base_link>pan pan=eye", Frames("odom", "base_link", drifts=True)),
        ("world>base_link base_link=eye", Frames("world", "base_link")),
        (
            "map>a/odom a/odom>a/base_link map>b/odom b/odom>b/base_link b/base_link=eye",
            Frames("map", "b/base_link"),
        ),
    ],
)
def test_the_map_and_the_base_are_found(links, expected):
    found = find_frames(tree(links), "eye", RosNames())
    assert found == (expected or Frames("map", "base_footprint"))


@pytest.mark.parametrize(
    ("links", "names", "cause"),
    [
        ("", {}, "no transform has arrived"),
        ("odom>base_link", {}, "lacks the camera's frame, 'eye'"),
        ("odom>base_link camera_link=eye", {}, "Nothing joins camera_link to the tree of odom"),
        ("map>body body=eye", {}, "ros.base_frame to one of: body, eye"),
        ("odom>base_link base_link=eye", {"map_frame": "/map"}, "from map to eye"),
    ],
)
def test_a_missing_transform_is_named(links, names, cause):
    with pytest.raises(InputError, match=cause):
        find_frames(tree(links), "eye", RosNames(**names))


def test_a_hand_held_camera_is_its_own_base():
    assert find_frames(tree("map>body body=eye"), "eye", RosNames(), hand_held=True).base == "body"
