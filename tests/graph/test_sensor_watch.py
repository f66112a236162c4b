"""Stamps as real robots give them."""

import numpy as np
import pytest

from xiao_hei_vln.messages import Header, ImageFrame, LidarScan, OdomPose, TerrainMap, VLMInput
from xiao_hei_vln.mission.frames import is_blank
from xiao_hei_vln.runtime.sensor_watch import SensorWatch

EPOCH = 1_800_000_000
PICTURE = np.random.default_rng(0).integers(0, 255, (4, 12, 3), np.uint8)


def held_at(clock=lambda t: t + EPOCH, seconds=20, **own_clocks):
    """The tick times at which a moving robot is held. A clock gives the newest stamp at a time."""
    watch, held = SensorWatch(), []
    for now in np.arange(0, seconds, 0.5).tolist():
        pose, terrain, lidar, camera = (
            own_clocks.get(name, clock)(now) for name in ("pose", "terrain", "lidar", "camera")
        )
        snapshot = VLMInput(
            tick_id=0,
            tick_time=now,
            pose=OdomPose.planar(now, 0, 0, seconds=pose),
            terrain_local=TerrainMap(header=Header.at(terrain), points=[[now, 0, 0, 0]]),
            registered_scan=LidarScan(header=Header.at(lidar), points=[[now, 0, 0, 0]]),
            image=ImageFrame.from_rgb(PICTURE + round(2 * now) % 200, camera),
        )
        judged = watch.judge(snapshot)
        assert (judged is snapshot) or not watch.all_alive
        held += [] if watch.all_alive else [now]
    return held


def span(first, last):
    return np.arange(first, last + 0.1, 0.5).tolist()


def between(start, end, wrong):
    return lambda t: EPOCH + (wrong(t) if start <= t < end else t)


@pytest.mark.parametrize(
    "clocks",
    [
        {},
        {"clock": lambda t: t},
        {"clock": lambda t: 0},
        {"clock": lambda t: 0.4 * t + 1},
        {"camera": lambda t: t + 77, "lidar": lambda t: t - 1e6},
        {"camera": lambda t: EPOCH + t // 2 * 2 - 1.2},
    ],
    ids=["epoch", "the ticks' clock", "none", "slow simulator", "three clocks", "late images"],
)
def test_healthy_sensors_on_any_clock_never_hold_the_robot(clocks):
    assert held_at(**clocks) == []


def test_a_slow_sensor_s_rate_is_learned():
    assert max(held_at(terrain=lambda t: EPOCH + t // 2 * 2)) < 2


@pytest.mark.parametrize("sensor", ["pose", "terrain", "lidar"])
@pytest.mark.parametrize(
    "wrong",
    [lambda t: 4.5, lambda t: t - 8, lambda t: 3600, lambda t: 9 - t, lambda t: -EPOCH],
    ids=["repeated", "old", "future", "backwards", "zero"],
)
def test_bad_stamps_hold_the_robot_from_the_first_tick_until_they_end(sensor, wrong):
    held = held_at(**{sensor: between(5, 12, wrong)})
    assert held in (span(5, 11.5), span(5, 12))


def test_a_sensor_that_falls_ever_further_behind_is_old():
    assert held_at(pose=between(5, 99, lambda t: 5 + (t - 5) / 2)) == span(7.5, 19.5)


def test_a_delay_of_every_sensor_is_seen_on_the_ticks_own_clock():
    assert held_at(lambda t: t - 4 if 5 <= t < 12 else t) == span(5, 11.5)


@pytest.mark.parametrize("step", [-1e5, 1e5])
def test_a_clock_that_is_set_and_set_back_costs_a_short_stop(step):
    held = held_at(pose=between(5, 12, lambda t: t + step))
    assert held[:4] == span(5, 6.5) and len(held) <= 5


def test_the_robot_goes_on_after_a_simulator_s_pause():
    assert held_at(lambda t: EPOCH + min(t, 4.5) + max(t - 11.5, 0)) == span(5, 11.5)


def test_a_sensor_that_keeps_dropping_out_earns_no_patience():
    held = held_at(terrain=lambda t: EPOCH + min(t, t // 5 * 5 + 2))
    assert span(17.5, 19.5) == held[-5:]


def test_a_dark_room_is_a_picture_and_noise_or_one_colour_is_none():
    noise = np.random.default_rng(0).normal(0, 5, (640, 1920, 3))
    room = np.full(noise.shape, 8.0)
    room[400:] = 25
    blank = [
        is_blank(ImageFrame.from_rgb((level + noise).clip(0, 255))) for level in (room, 0, 128, 255)
    ]
    assert blank == [False, True, True, True]
