import pytest

from tests.ros.rgbd import messages as m
from tests.ros.rgbd.fakes import PATH, Servers
from xiao_hei_vln.conversation.requests import Reply
from xiao_hei_vln.messages import NumericalResponse, Stop
from xiao_hei_vln.ros.rgbd.clock import TickClock
from xiao_hei_vln.ros.rgbd.frames import Frames
from xiao_hei_vln.ros.rgbd.health import sensor_findings
from xiao_hei_vln.ros.rgbd.loop import RobotLoop
from xiao_hei_vln.ros.rgbd.nav2 import Nav2Client
from xiao_hei_vln.ros.rgbd.sensors import RgbdSensors

START = 1_800_000_000.123456789


class Rig:
    """The agent and the publishers of one loop."""

    def __init__(self):
        self.now, self.output, self.done = 0.0, None, False
        self.seen, self.calls, self.reports, self.servers = [], [], [], Servers()
        self.sensors = sensors = RgbdSensors({"color": "/rgb", "depth": "/depth"})
        sensors.frames = Frames("map", "base_link")
        sensors.put("tf_static", m.tf("base_link", m.EYE, rpy=m.OPTICAL))
        sensors.put("color_info", m.info())
        sensors.put("depth_info", m.info())
        nav2 = Nav2Client(self.servers, sensors.pose, lambda: self.now)
        self.loop = RobotLoop(
            sensors, nav2, self, clock=lambda: self.now, problems=dict, top_speed=1
        )

    def tick(self, output=None, *, depth=True, x=0.0, correction=(0, 35), seconds=0.5):
        self.now, self.output = self.now + seconds, output
        stamp, (shift, turn) = START + self.now * 1.0000001, correction
        self.sensors.put("tf", m.tf("map", "odom", stamp, (shift, 0, 0), (0, 0, turn)))
        self.sensors.put("tf", m.tf("odom", "base_link", stamp, (x, 0, 0)))
        self.sensors.put("color", m.color(stamp))
        if depth:
            self.sensors.put("depth", m.depth(stamp))
        self.loop.tick(self)
        self.loop.guard()

    def respond(self, snapshot):
        if isinstance(self.output, Exception):
            raise self.output
        self.seen.append(snapshot)
        self.done = isinstance(self.output, NumericalResponse)
        return self.output

    def is_done(self):
        return self.done

    @property
    def reply(self):
        return Reply(answer=self.output, confidence=0.875)

    def answer(self, report, answer):
        self.reports.append(report)

    def __getattr__(self, name):
        return lambda *args: self.calls.append((name, *args) if name == "start_clock" else name)


@pytest.fixture
def rig():
    made = Rig()
    made.loop.hear("How many cups?")
    return made


def test_each_question_has_its_own_clock_and_the_answer_stops_the_robot(rig):
    rig.tick(depth=False)
    assert not rig.seen
    rig.tick(PATH)
    rig.tick(NumericalResponse(value=3, rationale="Three were seen."))
    assert [each.goal_status for each in rig.seen] == ["idle", "active"]
    assert rig.servers.goals[0].cancels == 1
    assert rig.reports == [
        {
            "version": 1,
            "question": "How many cups?",
            "answer": {"kind": "numerical", "value": 3},
            "rationale": "Three were seen.",
            "confidence": 0.875,
            "frame_id": "map",
            "seconds": 0.5,
        }
    ]
    rig.loop.hear("How many cups?")
    rig.tick(seconds=86400)
    rig.loop.hear("How many bowls?")
    rig.tick()
    assert [call[1] for call in rig.calls if call[0] == "start_clock"] == [1.0, 86402.0]
    assert rig.seen[2].question.text == "How many bowls?"


@pytest.mark.parametrize("cause", ["stop", "cancel", "question", "failures", "stall", "tf"])
def test_what_stops_the_robot(rig, cause):
    rig.tick(PATH)
    if cause == "stall":
        rig.now += 4
        rig.sensors.put("tf", m.tf("map", "odom", START + 4, rpy=(0, 0, 35)))
        rig.sensors.put("tf", m.tf("odom", "base_link", START + 4))
    rig.now += 0.9 * (cause == "tf")
    rig.loop.guard()
    if cause == "cancel":
        rig.loop.cancel()
    if cause == "question":
        rig.loop.hear("How many bowls?")
    outputs = {"stop": Stop(waypoints=PATH.waypoints), "failures": RuntimeError("broken")}
    for _ in range(3):
        rig.tick(outputs.get(cause))
    assert rig.servers.goals[0].cancels
    assert [each["answer"] for each in rig.reports] == [None] * (cause in ("cancel", "question"))


@pytest.mark.parametrize(
    ("change", "forgets"),
    [
        ({"x": 0.5, "correction": (0.4, 45)}, False),
        ({"correction": (1.5, 35)}, True),
        ({"correction": (0, 90)}, True),
        ({"x": 6.0}, True),
    ],
)
def test_only_a_large_jump_costs_the_maps(rig, change, forgets):
    for _ in range(20):
        rig.tick()
    rig.tick(**change)
    rig.tick(**change)
    assert rig.calls.count("forget_maps") == forgets
    assert {call[1] for call in rig.calls if call[0] == "start_clock"} == {0.5}


def test_the_tick_clock_follows_a_simulator_but_not_backwards():
    clock, readings = TickClock(lambda: 5.0), []
    for simulated in (100, 101, 101, 0, 0.5):
        clock.follow(simulated)
        readings.append(clock.now())
    assert readings == [0, 1, 1, 1, 1.5]


def test_check_names_a_camera_on_another_clock(rig):
    rig.tick(depth=False)
    rig.sensors.put("depth", m.depth(START + 40.5))
    hertz, lags = dict.fromkeys(["color", "depth", "tf"], 10), {"/rgb": 0.1, "/depth": -40}
    failed = {
        f.part: f.text for f in sensor_findings(rig.sensors, hertz, lags) if f.level == "FAIL"
    }
    assert failed.keys() == {"depth", "clock"}
    assert "40.00 s after" in failed["depth"] and "/depth 40.0 s ahead" in failed["clock"]
