import math
import threading

import pytest

from tests.graph.harness import COUNT, DRIVE, FIND, loop, robot, settings
from xiao_hei_vln.errors import DetectorError
from xiao_hei_vln.messages import ChallengeQuestion, OdomPose, VLMInput
from xiao_hei_vln.runtime.presets import build_responder


def finals(outputs):
    return [output for output in outputs if output.rationale]


def test_a_question_has_one_answer_and_the_next_question_keeps_the_maps():
    world, responder = robot()
    (answer,) = finals(loop(world, responder, COUNT))
    assert answer.value == 2
    assert responder.is_done() and world.at_rest
    assert loop(world, responder, COUNT, seconds=2) == []

    responder.reset()
    loop(world, responder, "Find the sofa.", seconds=0.5)
    assert "pillow" in {item.label for item in responder.view().objects}


def test_a_different_question_replaces_the_one_under_way():
    world, responder = robot()
    loop(world, responder, COUNT, seconds=3)
    (answer,) = finals(loop(world, responder, DRIVE))
    assert answer.kind == "waypoint_path"
    world.step(2)
    assert world.at_rest
    assert math.dist((answer.waypoints[0].x, answer.waypoints[0].y), world.pose[:2]) < 0.05
    assert world.scene.objects[33].box.distance_xy(world.pose[:2]) < 1.5


def test_a_question_that_is_sent_once_is_worked_to_its_end():
    world, responder = robot()
    loop(world, responder, COUNT, seconds=0.5)
    assert finals(loop(world, responder, None))[0].value == 2


@pytest.mark.parametrize(
    ("question", "kind"),
    [(COUNT, "numerical"), (FIND, "object_reference"), (DRIVE, "waypoint_path")],
)
def test_an_answer_comes_before_the_deadline_even_with_no_sensors(question, kind):
    world, responder = robot(faults="field", time_limit=10)
    (answer,) = loop(world, responder, question)
    assert answer.kind == kind
    assert world.time < 10
    assert "outage" in answer.rationale and "never arrived" in answer.rationale


def test_the_clock_may_start_before_the_question():
    world, responder = robot(time_limit=600)
    responder.start_clock(-590)
    assert finals(loop(world, responder, "Find the trash can farthest from the bed."))
    assert world.time < 10


def test_a_failing_detector_is_an_outage_and_never_a_count_of_none(caplog):
    class Broken:
        def detect(self, image, labels):
            raise DetectorError("the sidecar is down")

    world, responder = robot(detector=Broken(), time_limit=12)
    (answer,) = finals(loop(world, responder, COUNT))
    assert answer.value != 0
    assert "Vision outage (the sidecar is down)" in answer.rationale
    assert caplog.text.count("Vision outage") == 1


def test_a_detector_that_comes_back_is_used():
    class Late:
        def detect(self, image, labels):
            if world.time < 4:
                raise DetectorError("still loading")
            return world.detector.detect(image, labels)

    world, responder = robot(detector=Late())
    (answer,) = finals(loop(world, responder, COUNT))
    assert answer.value == 2
    assert "outage" not in answer.rationale


def test_live_a_detector_that_hangs_holds_up_neither_steering_nor_the_deadline():
    release, hanging = threading.Event(), threading.Event()

    class Hangs:
        def detect(self, image, labels):
            if world.detector.calls:
                hanging.set()
                release.wait()
            return world.detector.detect(image, labels)

    def let_the_worker_finish(snapshot):
        for worker in threading.enumerate():
            while worker.name == "xiao-hei-graph" and worker.is_alive() and not hanging.is_set():
                worker.join(0.01)
        return snapshot

    world, responder = robot(detector=Hangs(), live=True, time_limit=30)
    try:
        outputs = loop(world, responder, "How many beds are there?", change=let_the_worker_finish)
        assert hanging.is_set()
        assert [output.kind for output in finals(outputs)] == ["numerical"]
        assert math.hypot(*world.pose[:2]) > 2
        assert world.time < 30
        assert "in the detector: a call gave no reply" in outputs[-1].rationale
    finally:
        release.set()
        responder.close()


def test_no_waypoint_is_sent_before_terrain_and_the_robot_stops_when_terrain_does():
    def no_terrain(snapshot):
        return snapshot.model_copy(update={"terrain_local": None, "terrain_ext": None})

    world, responder = robot()
    assert loop(world, responder, COUNT, seconds=2, change=no_terrain) == []
    assert loop(world, responder, COUNT, seconds=2)  # a look, its fits, and then the decision
    loop(world, responder, COUNT, seconds=5, change=no_terrain)
    assert world.at_rest


def test_a_question_that_names_no_object_still_gets_an_answer_that_says_so():
    world, responder = robot()
    (answer,) = finals(loop(world, responder, "hello there"))
    assert "names no object" in answer.rationale


@pytest.mark.parametrize(
    ("question", "cause"),
    [("hello there", "object"), ("How many cups? " * 500, "characters")],
    ids=len,
)
def test_a_question_that_cannot_be_read_gets_a_warning_beside_its_guess(question, cause, caplog):
    assert finals(loop(*robot(), question))
    (warning,) = (message for message in caplog.messages if "the answer is a guess" in message)
    assert cause in warning


def test_the_dummy_gives_its_fixed_outputs_and_says_so():
    dummy = build_responder(settings(responder="dummy"))
    count, box, route = (
        dummy.respond(VLMInput(tick_id=0, tick_time=0, question=ChallengeQuestion(text=text)))
        for text in (COUNT, FIND, DRIVE)
    )
    assert (count.value, box.kind) == (5, "object_reference")
    assert (route.waypoints[0].x, route.waypoints[0].y) == (1, 0)
    assert all("fixed" in answer.rationale for answer in (count, box, route))


def test_a_look_that_takes_minutes_is_not_taken_for_blindness():
    world, responder = robot()

    def stale(snapshot):
        """The first look ends 90 s after the question, and the robot has drifted from its place."""
        if world.detector.calls:
            return snapshot.model_copy(update={"image": None, "pose": OdomPose.planar(1, 0, 0)})
        return snapshot if world.time > 90 else snapshot.model_copy(update={"image": None})

    assert not finals(loop(world, responder, COUNT, seconds=100, change=stale))
    assert world.detector.calls == 1
    responder.close()
