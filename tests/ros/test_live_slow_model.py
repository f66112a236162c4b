"""A slow or silent model, behind the real client, holds up neither the wheels nor the answer."""

import math
import threading
import time
from contextlib import ExitStack

import pytest

from tests.models.servers import ModelServer
from xiao_hei_vln.evals.core.scoring import score_instruction
from xiao_hei_vln.models.request import ToolCall
from xiao_hei_vln.scenes.catalog import bundled_cases, open_scene

pytestmark = pytest.mark.ros

SLOW, NEVER = 20.0, 3600.0


def set_task(kind, target="", steps=()):
    task = {"kind": kind, "target": target, "steps": list(steps), "avoid": []}
    return ToolCall("set_task", {**task, "rationale": "As it says."})


class Run:
    """A node whose model takes `delay` seconds for each call. `calls` holds when each began."""

    def __init__(self, stage, stack, delay, limit):
        self.stage, self.delay, self.limit, self.calls = stage, delay, limit, []
        self.server = stack.enter_context(ModelServer("vllm", self.answer))
        self.over = threading.Event()
        stack.callback(self.over.set)

    def start(self, *sim_options):
        self.stage.sim(None, *sim_options)
        limits = {"XIAO_HEI_TIME_LIMIT": str(self.limit), "XIAO_HEI_QWEN_TIMEOUT": str(NEVER)}
        self.node = self.stage.agent(**self.server.environment(), **limits)

    def answer(self, seen):
        self.calls.append(time.monotonic())
        self.over.wait(self.delay)
        return self.reply(seen.tools)

    def ask(self, question):
        self.stage.wait_for_log(self.node, "Waiting for /challenge_question\n")
        self.stage.ask_once(question)
        self.deadline = time.monotonic() + self.limit

    def wait(self, condition, what):
        self.stage.wait(condition, what, seconds=self.deadline - time.monotonic())


class Count(Run):
    """Its first call comes in mid-leg, however loaded the machine is.

    While a model loads, the rules choose a viewpoint. This one finishes loading as the first
    waypoint goes out, and the wheels get no waypoint until its first call is open.
    """

    def start(self):
        from geometry_msgs.msg import Pose2D
        from nav_msgs.msg import Path

        stage, self.server.loading = self.stage, True
        wheels = stage.node.create_publisher(Pose2D, "/wheels", 5)
        self.plans = stage.listen(Path, "/xiao_hei/plan")

        def relay(waypoint):
            self.server.loading = False
            if self.calls:
                wheels.publish(waypoint)

        stage.node.create_subscription(Pose2D, "/way_point_with_heading", relay, 5)
        super().start("--ros-args", "-p", "waypoint_topic:=/wheels")

    def answer(self, seen):
        if seen.user == "Call any tool.":  # the warm-up, which blocks nothing
            return "Ready."
        return super().answer(seen)

    def reply(self, tools):
        if "set_task" in tools:
            return set_task("numerical", "picture above the bed")
        return ToolCall("commit_count", {"value": 1, "rationale": "One is usual."})

    def assert_it_advanced_during_the_first_call(self):
        opened, answered = self.calls[0], self.calls[0] + SLOW
        closed = min([answered, *self.calls[1:]])
        driven = [row[1:] for row in list(self.stage.track) if opened <= row[0] < closed]
        goal = next(plan for plan in self.plans if plan.poses).poses[-1].pose.position
        left = [math.dist(place, (goal.x, goal.y)) for place in driven]
        assert left[0] - min(left) > max(0.5, left[0] / 2), f"{left[0]:.2f} m to {min(left):.2f} m"


class Route(Run):
    def reply(self, tools):
        if "set_task" in tools:
            return set_task(
                "instruction_following", steps=["near the armchair", "stop at the TV cabinet"]
            )
        if "follow_route" in tools:
            return ToolCall("follow_route", {"object_ids": [], "rationale": "Both are in view."})
        return ToolCall("finish_route", {"rationale": "It has arrived."})


def test_the_robot_advances_while_a_call_is_open_and_the_count_is_in_time(new_stage):
    """Side by side, since they spend most of their time waiting."""
    with ExitStack() as stack:
        runs = [Count(new_stage(), stack, delay, limit=75) for delay in (SLOW, NEVER)]
        for run in runs:
            run.start()
        for run in runs:
            run.ask("How many pictures are above the bed?")
        for run in runs:
            run.wait(lambda run=run: run.stage.counts, "a count before the deadline")
            run.assert_it_advanced_during_the_first_call()
        assert "The rules decided" in runs[1].node.log


@pytest.mark.slow
def test_a_route_is_driven_in_time(new_stage):
    case = bundled_cases()[2]
    with ExitStack() as stack:
        runs = [Route(new_stage(), stack, delay, limit=180) for delay in (SLOW, NEVER)]
        for run in runs:
            run.start()
        for run in runs:
            run.ask(case.question)
        for run in runs:
            run.wait(lambda run=run: "Answer after" in run.node.log, "the end before the deadline")
            run.stage.wait_for_rest(20)
            assert len(run.calls) >= 2
            assert score_instruction(case.answer, open_scene(), run.stage.track[:]).full
            assert run.node.stop() == 0
