import math

import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from tests.ros.rgbd import messages as m
from xiao_hei_vln.errors import InputError
from xiao_hei_vln.ros.rgbd.convert import to_metres
from xiao_hei_vln.ros.rgbd.frames import Frames
from xiao_hei_vln.ros.rgbd.lens import Lens, is_rectified
from xiao_hei_vln.ros.rgbd.sensors import RgbdSensors

MILLIMETRES = np.array([[0, 500, 1234], [4000, 9000, 300]], np.uint16)
METRES = np.array([[np.nan, 0.5, 1.234], [4, 9, 0.3]], np.float32)


@pytest.fixture
def sensors():
    """The camera is 1 m up and looks 10 degrees down. The robot drives along x at 1 m/s."""
    made = RgbdSensors({"color": "/rgb", "depth": "/depth", "scan": "/scan"})
    made.frames = Frames("map", "base_link")
    made.put("tf_static", m.tf("base_link", "camera_link", xyz=(0, 0, 1), rpy=(0, 10, 0)))
    made.put("tf_static", m.tf("camera_link", m.EYE, rpy=m.OPTICAL))
    made.put("tf_static", m.tf("base_link", "laser", rpy=(0, 0, 90)))
    made.put("color_info", m.info())
    made.put("depth_info", m.info(f=30.0))
    drive(made, 1.0, 2.0)
    return made


def drive(sensors, *stamps):
    for seconds in stamps:
        sensors.put("tf", m.tf("odom", "base_link", seconds, (seconds, 0, 0)))
        for stamp in (seconds, seconds + 1):  # AMCL dates its transform ahead
            sensors.put("tf", m.tf("map", "odom", stamp))


def angles(pose):
    q = pose.orientation
    return Rotation.from_quat([q.x, q.y, q.z, q.w]).as_euler("xyz", degrees=True)


@pytest.mark.parametrize(
    "message",
    [
        m.image(MILLIMETRES, "16UC1"),
        m.image(MILLIMETRES.astype(">u2"), "mono16", padding=3),
        m.image(METRES.astype(">f4"), "32FC1", padding=4),
        m.image(np.nan_to_num(METRES, nan=np.inf), "32FC1"),
        m.compressed_depth(MILLIMETRES),
        m.compressed_depth(MILLIMETRES, "16UC1; compressedDepth"),
        m.compressed_depth(METRES, "32FC1; compressedDepth png"),
        m.compressed(MILLIMETRES, "16UC1; png compressed "),
    ],
)
def test_depth_is_read_in_metres(message):
    np.testing.assert_allclose(to_metres(message), METRES, rtol=1e-3)


@pytest.mark.parametrize(
    ("message", "cause"),
    [
        (m.compressed_depth(MILLIMETRES, "16UC1; compressedDepth rvl"), "rvl"),
        (m.compressed(np.zeros((2, 2), np.uint8), "16UC1; jpeg"), "no 16-bit PNG"),
        (m.image(MILLIMETRES, "32FC1"), "do not hold"),
        (m.color(), "is not depth"),
    ],
)
def test_unreadable_depth_is_named(message, cause):
    with pytest.raises(InputError, match=cause):
        to_metres(message)


def test_intrinsics_follow_the_region_the_binning_a_resize_and_rectification():
    def numbers(info, size, topic="/image_raw"):
        lens = Lens.of(info, size, rectified=is_rectified(topic))
        return [*lens.intrinsics.model_dump().values(), *lens.distortion]

    assert numbers(m.info(roi=(8, 4, 40, 32), bins=2), (20, 16)) == [25, 25, 11.75, 9.75]
    assert numbers(m.info(), (32, 24)) == [25, 25, 15.5, 11.5]
    assert numbers(m.info(d=[0.1], p=40.0), (64, 48), "/image_rect") == [40, 40, 31.5, 23.5]
    assert numbers(m.info(d=[0.1], p=40.0), (64, 48), "/direct") == [50, 50, 31.5, 23.5, 0.1]
    with pytest.raises(InputError, match="is 48 x 48, but its CameraInfo is for 64 x 48"):
        numbers(m.info(), (48, 48))
    with pytest.raises(InputError, match="Calibrate"):
        numbers(m.info(f=0.0), (64, 48))


@pytest.mark.parametrize(
    ("model", "d", "bend"),
    [
        ("plumb_bob", [-0.3, 0, 0, 0, 0], lambda r: r * (1 - 0.3 * r**2)),
        ("rational_polynomial", [0, 0, 0, 0, 0, 0.4, 0, 0], lambda r: r / (1 + 0.4 * r**2)),
        ("equidistant", [0, 0, 0, 0], math.atan),
    ],
)
def test_a_point_lands_where_a_pinhole_would_put_it(model, d, bend):
    raw = np.ones((241, 321), np.float32)
    raw[120, round(160 + 200 * bend(0.7))] = 3
    flat = Lens.of(m.info((321, 241), 200.0, d, model), (321, 241), rectified=False).rectify(raw)
    assert np.argwhere(flat == 3).mean(axis=0) == pytest.approx([120, 300], abs=1)
    assert set(np.unique(flat[np.isfinite(flat)])) == {1, 3}


def test_each_sensor_is_placed_at_its_own_stamp_and_the_base_at_the_odometrys(sensors):
    sensors.put("color", m.color(1.5))
    for seconds in (1.3, 1.52, 1.7):
        sensors.put("depth", m.depth(seconds))
    sensors.put("scan", m.scan([1, 0, 0.05, np.inf, -np.inf, np.nan, 13], 1.9))
    seen = sensors.latest(1, 0.0)
    assert seen.image_pose.position.as_tuple() == pytest.approx((1.5, 0, 1))
    assert angles(seen.image_pose) == pytest.approx([0, 10, 0], abs=1e-6)
    assert seen.image.rgb()[0, 0].tolist() == [30, 20, 10]
    assert (seen.image.intrinsics.fx, seen.depth.intrinsics.fx) == (50, 30)
    assert (seen.depth.header.seconds, seen.depth.pose.xy[0]) == pytest.approx((1.52, 1.52))
    assert seen.laser_scan.pose.yaw == pytest.approx(math.pi / 2)
    np.testing.assert_equal(seen.laser_scan.ranges, [1, np.nan, np.nan, np.inf, *[np.nan] * 3])
    assert (seen.pose.header.seconds, seen.pose.xy[0]) == (2, 2)


def test_an_image_waits_for_tf_and_a_stopped_sensor_keeps_its_old_stamp(sensors):
    sensors.put("color", m.color(2.5))
    assert sensors.latest(1, 0.0).image is None
    assert "0.50 s after the newest" in sensors.why_unplaced(sensors.newest("color"))
    drive(sensors, 3.0)
    assert sensors.latest(2, 0.5).image_pose.xy[0] == pytest.approx(2.5)
    drive(sensors, 20.0, 21.0)
    sensors.put("depth", m.depth(20.5))
    seen = sensors.latest(3, 1.0)
    assert (seen.image.header.seconds, seen.depth.header.seconds) == (2.5, 20.5)


def test_sensing_goes_on_after_the_clock_is_set_back(sensors):
    drive(sensors, 8.0)
    sensors.put("color", m.color(8.0))
    assert sensors.latest(1, 0.0).image.header.seconds == 8
    drive(sensors, 1.0, 2.0)
    sensors.put("color", m.color(1.5))
    seen = sensors.latest(2, 0.5)
    assert (seen.image.header.seconds, seen.pose.header.seconds) == (1.5, 2)


def test_a_cut_off_jpeg_gives_way_to_the_picture_before_it(sensors, caplog):
    noise = np.random.default_rng(0).integers(0, 255, (48, 64, 3), np.uint8)
    whole, cut = (m.compressed(noise, "jpeg", t, codec="JPEG") for t in (1.2, 1.4))
    cut.data = cut.data[:-500]
    sensors.put("color", whole)
    sensors.put("color", cut)
    assert sensors.latest(1, 0.0).image.header.seconds == pytest.approx(1.2)
    assert "/rgb cannot be used: it is not a whole JPEG" in caplog.text


def test_a_driver_that_names_the_cameras_body_still_looks_forward(sensors):
    sensors.put("color", m.color(1.5, "/camera_link"))
    assert angles(sensors.latest(1, 0.0).image_pose) == pytest.approx([0, 10, 0], abs=1e-6)
