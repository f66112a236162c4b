import json
import math
import shutil
import tracemalloc
from contextlib import closing

import numpy as np
import pytest
from PIL import Image
from rosbags.rosbag2 import CompressionFormat, CompressionMode

from tests.replay import bag_writer as ros
from tests.replay.bag_writer import EPOCH, write_bag
from xiao_hei_vln.cli import replay_bag
from xiao_hei_vln.errors import DetectorError
from xiao_hei_vln.evals.replay.ground import Ground
from xiao_hei_vln.messages import Header, ImageFrame, LidarScan, OdomPose
from xiao_hei_vln.ros.bags import Bag
from xiao_hei_vln.ros.config import RosSettings
from xiao_hei_vln.scenes.catalog import open_scene
from xiao_hei_vln.sim.world import World

COUNT = "How many yellow pillows are on the sofa?"


def turning_robot(seconds=3.0, camera_delay=0.8, odometry_delay=0.0, size=(10, 30)):
    """It drives along x at 1 m/s and turns at 0.5 rad/s, so a pose tells its own time."""
    rows, pixels = [], np.full((*size, 3), (200, 100, 0), np.uint8)
    for t in np.arange(0, seconds, 0.05).round(2).tolist():
        pose = OdomPose.planar(t, 0, 0.5 * t, seconds=t)
        rows.append((t + odometry_delay, "/state_estimation", ros.odometry(pose)))
        if round(t * 20) % 4 == 0:
            scan = LidarScan(header=Header.at(t), points=[(t + 1, 1, 0, 0)])
            frame = ImageFrame.from_rgb(pixels, t + 0.013)
            rows.append((t, "/registered_scan", ros.cloud(scan)))
            rows.append((t + 0.013 + camera_delay, "/camera/image", ros.image(frame)))
    return sorted(rows, key=lambda row: row[0])


def read(path, **topics):
    with closing(Bag(path, RosSettings(_env_file=None, **topics))) as bag:
        return list(bag.snapshots(2.0))


def stamps(snapshots):
    return [round(each.image.header.seconds - EPOCH, 3) for each in snapshots if each.image]


@pytest.mark.parametrize(("camera_delay", "odometry_delay"), [(0.8, 0.0), (0.0, 0.3)])
def test_an_image_gets_the_pose_at_its_own_stamp(tmp_path, camera_delay, odometry_delay):
    snapshots = read(write_bag(tmp_path / "bag", turning_robot(4, camera_delay, odometry_delay)))
    seen = [each for each in snapshots if each.image]
    assert len(seen) >= 5
    for each, stamp in zip(seen, stamps(seen), strict=True):
        assert each.image_pose.xy[0] == pytest.approx(stamp, abs=1e-4)
        assert each.image_pose.yaw == pytest.approx(0.5 * stamp, abs=1e-4)
        assert each.image.rgb()[0, 0].tolist() == [200, 100, 0]


@pytest.mark.parametrize("storage", ["mcap", "sqlite3"])
def test_every_spelling_of_a_bag_reads_the_same(tmp_path, storage):
    rows = turning_robot()
    folder = write_bag(tmp_path / "my bag é", rows, storage)
    [bare] = [path for path in folder.iterdir() if path.suffix != ".yaml"]
    spellings = [bare, folder / "metadata.yaml"]
    for mode in (CompressionMode.FILE, CompressionMode.MESSAGE):
        zstd = mode, CompressionFormat.ZSTD
        spellings.append(write_bag(tmp_path / mode.name, rows, storage, zstd))
    split = tmp_path / "split, and with no metadata"
    split.mkdir()
    for number, part in ((9, rows[:40]), (10, rows[40:])):
        written = write_bag(tmp_path / f"part_{number}", part, storage)
        shutil.copy(next(written.glob(f"*{bare.suffix}")), split)
    expected = stamps(read(folder))
    assert expected
    for path in [*spellings, split]:
        assert stamps(read(path)) == expected, path


def test_compressed_images_are_found_and_decoded(tmp_path):
    frame = ImageFrame.from_rgb(np.full((10, 30, 3), (200, 100, 0), np.uint8), 1.0)
    rows = [row for row in turning_robot() if row[1] != "/camera/image"]
    rows.append((3.0, "/camera/image/compressed", ros.compressed_image(frame)))
    image = read(write_bag(tmp_path / "bag", rows))[-1].image
    assert image.rgb()[5, 5] == pytest.approx([200, 100, 0], abs=3)


def test_an_unreadable_message_costs_one_warning(tmp_path, caplog):
    rows = turning_robot()
    rows[30:30] = [(rows[29][0], "/state_estimation", b"\0\1\0\0junk")] * 3
    assert stamps(read(write_bag(tmp_path / "bag", rows)))
    assert ["unreadable messages" in message for message in caplog.messages] == [True]


def test_a_scan_in_the_sensors_frame_is_pointed_out(tmp_path, caplog):
    rows = turning_robot()
    for _, topic, message in rows:
        if topic == "/registered_scan":
            message.header.frame_id = "livox"
    read(write_bag(tmp_path / "bag", rows))
    assert ["'livox'" in message for message in caplog.messages] == [True]


@pytest.mark.parametrize("storage", ["mcap", "sqlite3"])
def test_a_long_bag_is_never_held_in_memory(tmp_path, storage):
    path = write_bag(tmp_path / "bag", turning_robot(24, size=(160, 480)), storage)
    with closing(Bag(path, RosSettings(_env_file=None))) as bag:
        tracemalloc.start()
        images = sum(each.image is not None for each in bag.snapshots(2.0))
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
    assert images > 35
    assert peak < sum(file.stat().st_size for file in path.iterdir()) / 3


def test_the_floor_is_found_under_tables_and_above_reflections():
    heights = [-0.4] * 400 + [0.3] * 900 + [-1.1] * 30 + np.linspace(-0.4, 2, 2000).tolist()
    scan = LidarScan(
        points=[(2 * math.cos(i), 2 * math.sin(i), z, 7) for i, z in enumerate(heights)]
    )
    terrain = Ground().terrain(scan, OdomPose.planar(0, 0, 0, z=0.6))
    assert terrain.points[[0, 400], 3] == pytest.approx([0, 0.7], abs=0.03)
    assert (scan.points[:, 3] == 7).all()


class Eyes:
    """The simulator's detector, which knows a frame by its stamp on the simulator's clock."""

    def __init__(self, world):
        self.world, self.asked, self.fails = world, [], lambda call: False

    def detect(self, image, labels):
        self.asked.append(list(labels))
        if self.fails(len(self.asked)):
            raise DetectorError("the sidecar is down")
        header = Header.at(round(image.header.seconds - EPOCH, 3))
        return self.world.detector.detect(image.model_copy(update={"header": header}), labels)


@pytest.fixture(scope="module")
def drive(tmp_path_factory):
    """A short drive past the flat's sofa."""
    world, snapshots = World(open_scene(None)), []
    world.command(1.5, -1.2)
    for tick in range(5):
        snapshots.append(world.snapshot(tick, None))
        world.step(1.0)
    rows, folder = list(ros.rows_of(snapshots)), tmp_path_factory.mktemp("bags")
    return world, rows, write_bag(folder / "drive", rows)


@pytest.fixture
def eyes(drive, monkeypatch):
    eyes = Eyes(drive[0])
    monkeypatch.setattr(replay_bag, "build_detector", lambda *_: eyes)
    return eyes


def test_a_count_from_a_bag_is_recorded_as_a_run(drive, eyes, cli, tmp_path):
    status, out, err = cli("replay", drive[2], "--question", COUNT, "--json", "--out", "mapped")
    assert status == 0, err
    result = json.loads(out)
    assert (result["type"], result["answer"]["value"]) == ("numerical", 2)
    assert 2 <= result["images"] == len(eyes.asked) < 5  # it stood still for some
    stored = json.loads((tmp_path / "mapped" / "scene_graph.json").read_text())
    assert stored["objects"] == result["scene_graph"]["objects"]
    assert Image.open(tmp_path / "mapped" / "map.png").width > 500
    assert cli("replay", "mapped", "--out", "mapped.rrd")[0] == 0


def test_a_reference_needs_no_terrain_and_no_floor_at_zero(drive, eyes, cli, tmp_path):
    def lowered(snapshot):
        pose, scan = snapshot.pose.model_copy(deep=True), snapshot.registered_scan
        pose.position.z -= 0.75
        scan = LidarScan(header=scan.header, points=scan.points - (0, 0, 0.75, 0))
        changes = {"pose": pose, "registered_scan": scan, "terrain_local": None}
        return snapshot.model_copy(update=changes)

    world = eyes.world = World(open_scene(None))
    rows = [(t, f"/r{name}", m) for t, name, m in ros.rows_of([lowered(world.snapshot(0, None))])]
    topics = ["--image-topic", "/r/camera/image", "--scan-topic", "r/registered_scan"]
    topics += ["--odometry-topic", "/r/state_estimation"]
    bag = write_bag(tmp_path / "bag", rows, "sqlite3")
    status, out, err = cli("replay", bag, "--question", "Find the sofa.", "--json", *topics)
    assert status == 0, err
    center = json.loads(out)["answer"]["center"]
    [sofa] = [item for item in open_scene(None).objects if item.label == "sofa"]
    assert math.dist((center["x"], center["y"]), sofa.box.xy) < 0.4
    assert center["z"] == pytest.approx(sofa.box.center[2] - 0.75, abs=0.1)


def test_labels_and_spacing_say_what_is_looked_for_and_how_often(drive, eyes, cli):
    status, out, _ = cli("replay", drive[2], "--labels", "sofa, tv", "--spacing", "50")
    assert (status, eyes.asked) == (0, [["sofa", "tv"]])
    assert "sofa 1" in out


def test_a_tour_makes_a_memory_that_the_next_replay_accepts(drive, eyes, cli, tmp_path):
    def remembered():
        rows = json.loads(cli("memory", "kept", "--json")[1])["objects"]
        return {row["id"]: row["label"] for row in rows}

    def replay(bag, labels):
        return cli("replay", bag, "--memory", "kept", "--labels", labels, "--json")

    assert json.loads(replay(drive[2], "sofa,pillow")[1])["memory_saved"]
    first = remembered()
    assert {*first.values()} == {"sofa", "pillow"}
    assert json.loads(replay(drive[2], "sofa,tv")[1])["memory_saved"]
    second = remembered()
    sofas = [[i for i in each if each[i] == "sofa"] for each in (first, second)]
    assert sofas[0] == sofas[1] and {*second.values()} == {"sofa", "pillow", "tv"}

    glimpse = write_bag(
        tmp_path / "short", [row for row in drive[1] if row[0] < drive[1][0][0] + 0.4]
    )
    status, _, err = replay(glimpse, "sofa")
    assert (status, "too little range data" in err, remembered()) == (2, True, second)


def test_what_was_never_seen_is_no_answer(drive, eyes, cli):
    status, _, err = cli("replay", drive[2], "--question", "Find the piano.", "--spacing", "50")
    assert (status, "no piano was seen" in err) == (1, True)


def test_an_outage_is_never_a_count_of_0(drive, eyes, cli):
    eyes.fails = lambda call: True
    status, out, err = cli("replay", drive[2], "--question", COUNT, "--json")
    assert (status, out, "the sidecar is down" in err) == (1, "", True)


def test_one_failed_look_is_left_out(drive, eyes, cli, caplog):
    eyes.fails = lambda call: call == 2
    assert cli("replay", drive[2], "--labels", "sofa")[0] == 0
    assert "left out: the sidecar is down" in caplog.text


@pytest.mark.parametrize(
    ("words", "said"),
    [
        (["--image-topic", "/pano"], "Set --image-topic to one of: /camera/image"),
        (["--odometry-topic", "/camera/image"], "no nav_msgs/Odometry message on /camera/image"),
        (["--terrain-topic", "/ground"], "Set --terrain-topic"),
        (["--scan-topic", "/terrain_map"], "cannot be both"),
        (["--question", "Go to the sofa."], "cannot be driven"),
        (["--question", " "], "empty"),
        (["--labels", ","], "names nothing"),
        (["--spacing", "nan"], "--spacing"),
        (["--out", "bag.rrd"], "it is a folder"),
    ],
)
def test_bad_input_is_refused_before_anything_is_written(drive, eyes, cli, tmp_path, words, said):
    status, _, err = cli("replay", drive[2], *words)
    assert (status, said in err) == (2, True), err
    assert not list(tmp_path.iterdir())


def test_images_on_another_clock_are_not_given_a_wrong_pose(eyes, cli, tmp_path):
    rows = turning_robot()
    for _, topic, message in rows:
        if topic == "/camera/image":
            message.header.stamp.sec -= 1000
    status, _, err = cli("replay", write_bag(tmp_path / "bag", rows))
    assert (status, "no image could be used" in err, eyes.asked) == (2, True, [])


@pytest.mark.parametrize("storage", ["mcap", "sqlite3"])
@pytest.mark.parametrize("share", [0, 0.001])
def test_a_bag_with_no_whole_message_says_how_to_mend_it(eyes, cli, tmp_path, storage, share):
    folder = write_bag(tmp_path / "bag", turning_robot(), storage)
    [file] = [path for path in folder.iterdir() if path.suffix != ".yaml"]
    file.write_bytes(file.read_bytes()[: round(share * file.stat().st_size)])
    for source in (folder, file):
        status, _, err = cli("replay", source)
        assert (status, "damaged or cut off" in err, "recover" in err) == (2, True, True), err
