"""A sensor or the detector fails while the robot is under way."""

import numpy as np
import pytest

from tests.graph.broken_sensors import BrokenSensor
from tests.graph.harness import COUNT, loop, robot, settings
from xiao_hei_vln.errors import DetectorError
from xiao_hei_vln.messages import ImageFrame
from xiao_hei_vln.mission.failures import NEVER_ARRIVED, noted, sentences
from xiao_hei_vln.runtime.offline import Offline
from xiao_hei_vln.runtime.responder import Responder

FAR = "Find the kettle."


def at_full_speed(world, responder, sensor):
    def working(snapshot):
        return sensor.show(snapshot, broken=False)

    for _ in range(40):
        before = world.pose
        loop(world, responder, FAR, seconds=0.5, change=working)
        if np.hypot(*np.subtract(world.pose, before)[:2]) > 0.35:
            return working
    raise AssertionError("the robot never set off")


def metres_since(world, seconds):
    track = np.array([row[1:] for row in world.trajectory if row[0] >= seconds])
    return np.hypot(*np.diff(track, axis=0).T).sum()


@pytest.mark.parametrize(
    ("name", "mode"), [("pose", "repeated"), ("terrain", "repeated"), ("lidar", "silent")]
)
def test_the_robot_stops_within_a_metre_goes_on_afterwards_and_names_the_sensor(name, mode):
    (world, responder), sensor = robot(time_limit=20), BrokenSensor(name, mode)
    working = at_full_speed(world, responder, sensor)
    last_good = world.time - 0.5
    loop(world, responder, FAR, seconds=5, change=lambda each: sensor.show(each, broken=True))
    assert world.at_rest and metres_since(world, last_good) < 1

    returned = world.time
    answer = loop(world, responder, FAR, change=working)[-1]
    assert metres_since(world, returned) > 1
    blamed = {word for word in ("pose", "terrain", "lidar", "camera") if word in answer.rationale}
    assert blamed == {name}


def test_a_pose_that_freezes_at_rest_under_fresh_stamps_is_found_out_by_the_lidar():
    (world, responder), pose = robot(time_limit=12), BrokenSensor("pose", "frozen")
    answer = loop(world, responder, FAR, change=lambda each: pose.show(each, broken=True))[-1]
    assert metres_since(world, 0) < 1
    assert "The pose froze" in answer.rationale


@pytest.mark.parametrize(
    ("mode", "words"), [("silent", "stopped"), ("frozen", "froze"), ("black", "went black")]
)
def test_a_dead_camera_is_a_failure_of_vision_and_no_count_of_none(mode, words):
    (world, responder), camera = robot(time_limit=12), BrokenSensor("camera", mode)

    def dying(snapshot):
        return camera.show(snapshot, broken=snapshot.seconds >= 2)

    answer = loop(world, responder, "How many kettles are there?", change=dying)[-1]
    assert answer.value != 0
    assert "Vision failed" in answer.rationale and f"images {words}" in answer.rationale
    assert len(responder.workspace().looks) == 1


@pytest.mark.parametrize("words", ["froze", "went black"])
def test_a_bad_frame_whose_pixels_are_made_on_demand_never_reaches_the_detector(words):
    world, responder = robot(time_limit=12)
    first = world.snapshot(0).image

    def dying(snapshot):
        if snapshot.seconds < 1:
            return snapshot
        pixels = first.data if words == "froze" else bytes(len(first.data))
        shape = {"width": first.width, "height": first.height, "step": first.step}
        frame = ImageFrame(header=snapshot.image.header, data=lambda: pixels, **shape)
        return snapshot.model_copy(update={"image": frame})

    assert f"images {words}" in loop(world, responder, FAR, change=dying)[-1].rationale
    assert world.detector.calls == 1


@pytest.mark.parametrize("name", ["pose", "terrain", "lidar"])
def test_a_sensor_that_never_comes_is_named_and_no_other_is(name):
    (world, responder), sensor = robot(time_limit=5), BrokenSensor(name, "silent")
    (answer,) = loop(world, responder, COUNT, change=lambda each: sensor.show(each, broken=True))
    said = answer.rationale.lower()
    assert {w for w in ("pose", "terrain", "lidar", "camera", "vision") if w in said} == {name}


def test_repeated_failures_are_counted_and_a_prompt_start_is_none():
    state = {}
    for now, causes in [
        (0, {"lidar": NEVER_ARRIVED}),
        (12, {"lidar": None, "pose": "stopped"}),
        (20, {"pose": None}),
        (40, {"pose": "stopped"}),
        (41, {"pose": "stopped"}),
        (50, {"pose": None}),
    ]:
        state |= noted(state, causes, now)
    assert sentences(state) == [
        "The pose stopped, so the robot stood still 2 times from 9 s to 50 s."
    ]


def test_a_failing_detector_is_asked_less_and_less_often_and_is_named_after_it_recovers():
    asked = []

    class Failing:
        def detect(self, image, labels):
            asked.append(now)
            if now < 100:
                raise DetectorError("out of memory")
            return world.detector.detect(image, labels)

    world, options = robot()[0], settings(time_limit=140)
    responder = Responder(options, detector=Failing(), record=False, offline=Offline())
    still = world.snapshot(0, COUNT)  # with no stamps, so each copy of a message is a new one
    names = ("pose", "terrain_local", "registered_scan", "image")
    for now in range(140):
        fresh = {name: getattr(still, name).model_copy() for name in names}
        tick_time = still.tick_time.from_seconds(now)
        answer = responder.respond(still.model_copy(update={**fresh, "tick_time": tick_time}))
        if responder.is_done():
            break
    assert asked[:9] == [0, 2, 6, 14, 30, 50, 70, 90, 110]
    assert "in the detector: out of memory" in answer.rationale
