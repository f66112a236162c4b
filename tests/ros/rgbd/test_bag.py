import json
from contextlib import closing

import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from tests.conftest import DATA
from tests.ros.rgbd import messages as m
from xiao_hei_vln.cli import replay_bag
from xiao_hei_vln.detection import Detection
from xiao_hei_vln.errors import InputError
from xiao_hei_vln.robot.profile import RosNames
from xiao_hei_vln.ros.bag_reader import BagReader
from xiao_hei_vln.ros.convert import stamp_seconds
from xiao_hei_vln.ros.rgbd.bag import RgbdBag, is_rgbd

DESK = DATA / "rgbd_desk" / "bag"


def play(path):
    with closing(BagReader(path)) as reader:
        assert is_rgbd(reader)
        return list(RgbdBag(reader, RosNames()).snapshots())


def drive(camera_clock=0.0):
    """Ten pictures at 1 m/s, with no map frame. TF and depth are recorded late."""
    rows = [(101.5, "/tf_static", m.tf("base_link", m.EYE, xyz=(0, 0, 1), rpy=m.OPTICAL))]
    rows.append((101.2, "/cam/camera_info", m.info()))
    for step in range(11):
        t = 100 + step / 5
        rows.append((t + 0.5, "/tf", m.tf("odom", "base_link", t, (t - 100, 0, 0))))
        if step < 10:
            rows.append((t + 0.1, "/cam/image", m.color(t + 0.1 + camera_clock)))
            rows.append((t + 0.4, "/cam/depth", m.depth(t + 0.12 + camera_clock)))
    return rows


def test_every_picture_waits_for_its_transform_and_its_depth(tmp_path, caplog):
    seen = play(m.write_bag(tmp_path / "bag", drive()))
    along = 0.1 + np.arange(10) / 5
    assert [each.image_pose.xy[0] for each in seen] == pytest.approx(along)
    assert [each.pose.xy[0] for each in seen] == pytest.approx(along)
    assert [each.depth.pose.xy[0] for each in seen] == pytest.approx(along + 0.02)
    assert "TF has no map frame, so odom is used" in caplog.text


def test_a_camera_on_another_clock_is_named(tmp_path):
    with pytest.raises(InputError, match=r"stamped 59\.90 s after the newest transform"):
        play(m.write_bag(tmp_path / "bag", drive(camera_clock=60)))


@pytest.mark.parametrize(
    ("without", "flags", "cause"),
    [
        ("/cam/depth", [], "No depth image (16UC1 or 32FC1) is recorded"),
        ("/cam/camera_info", [], "No CameraInfo is recorded for /cam/image"),
        ("/tf_static", [], "The bag has no /tf_static"),
        ("", ["--depth-topic", "/deep"], "Set it to one of: /cam/depth"),
        ("", ["--robot", "rgbd", "--terrain-topic", "/t"], "--terrain-topic is not for"),
        ("", ["--robot", "challenge"], "no sensor_msgs/Image message on /camera/image"),
    ],
)
def test_replay_names_what_a_bag_lacks(cli, tmp_path, without, flags, cause):
    bag = m.write_bag(tmp_path / "bag", [row for row in drive() if row[1] != without])
    status, _, error = cli("replay", bag, *flags)
    assert status == 2 and cause in " ".join(error.split())


@pytest.fixture(scope="module")
def desk():
    if not DESK.is_dir():
        pytest.skip(f"no recording at {DESK}; set XIAO_HEI_DATA")
    return play(DESK)


def test_the_real_desk_is_level_and_at_a_desks_height(desk):
    heights = []
    for each in desk:
        lens, q = each.depth.intrinsics, each.depth.pose.orientation
        v, u = np.mgrid[0:480:8, 0:640:8]
        rays = np.dstack([np.ones(u.shape), (lens.cx - u) / lens.fx, (lens.cy - v) / lens.fy])
        points = (rays * each.depth.metres[::8, ::8, None]).reshape(-1, 3)
        heights += [Rotation.from_quat([q.x, q.y, q.z, q.w]).apply(points)[:, 2]]
        heights[-1] += each.depth.pose.position.z
    z = np.concatenate(heights)
    assert len(desk) == 32
    assert np.mean(abs(z[np.isfinite(z)] - 0.75) < 0.05) > 0.35


@pytest.mark.parametrize("form", ["renamed", "float", "compressedDepth"])
def test_a_rewritten_copy_gives_equal_snapshots(desk, tmp_path, form):
    names = {"/tf": "/rover/tf", "/tf_static": "/rover/tf_static"}
    names["/camera/color/camera_info"] = "/rover/calibration"
    names["/camera/color/image_raw/compressed"] = "/rover/eye"
    rows = []
    with closing(BagReader(DESK)) as reader:
        for topic, kind, seconds, raw in reader.messages(reader.topics):
            message = reader.decoded(topic, kind, raw)
            if "depth" in topic and form != "renamed":
                stamped, pixels = message.header, message.data.view("<u2").reshape(480, 640)
                where = {"seconds": stamp_seconds(message)}
                if form == "float":
                    message = m.image((pixels * 0.001).astype(np.float32), "32FC1", **where)
                else:
                    message, topic = m.compressed_depth(pixels), f"{topic}/compressedDepth"
                message.header = stamped
            topic = names.get(topic, "/rover/range") if form == "renamed" else topic
            rows.append((1000 + seconds, topic, message))
    copy = play(m.write_bag(tmp_path / "bag", rows))
    for ours, theirs in zip(copy, desk, strict=True):
        assert (ours.image_pose, ours.pose) == (theirs.image_pose, theirs.pose)
        assert ours.depth.intrinsics == theirs.depth.intrinsics
        np.testing.assert_array_equal(ours.depth.metres, theirs.depth.metres)
    assert copy[7].image == desk[7].image


def test_replay_finds_the_real_laptop_with_no_flags(desk, cli, monkeypatch):
    """The detector boxes the labelled point, wherever the picture's depth agrees that it is."""
    case = json.loads((DESK.parent / "cases.jsonl").read_text().splitlines()[-1])
    laptop, by_stamp = case["answer"]["center"], {s.image.header.seconds: s for s in desk}

    class Pointer:
        takes_plain_frames = True

        def detect(self, frame, labels):
            seen, lens = by_stamp[frame.header.seconds], frame.intrinsics
            q, eye = seen.image_pose.orientation, seen.image_pose.position.as_tuple()
            turn = Rotation.from_quat([q.x, q.y, q.z, q.w])
            x, y, z = turn.inv().apply(np.subtract(laptop, eye))
            u, v, half = lens.cx - lens.fx * y / x, lens.cy - lens.fy * z / x, lens.fx * 0.14 / x
            if not (x > 0 and half < u < 640 - half and half < v < 480 - half):
                return []
            shown = abs(seen.depth.metres[int(v), int(u)] - x) < 0.1
            return [Detection("laptop", 0.9, (u - half, v - half, u + half, v + half))] * int(shown)

    monkeypatch.setattr(replay_bag, "build_detector", lambda *_: Pointer())
    status, output, error = cli("replay", DESK, "--question", case["question"], "--json")
    assert status == 0, error
    center = json.loads(output)["answer"]["center"]
    assert np.linalg.norm(np.subtract([*center.values()], laptop)) < case["answer"]["radius"]
