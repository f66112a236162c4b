"""A slow or silent model, behind the real client, holds up neither the wheels nor the answer."""

import time
from contextlib import ExitStack

import pytest

from tests.models.servers import ModelServer
from xiao_hei_vln.evals.scoring import score_instruction
from xiao_hei_vln.models.request import ToolCall
from xiao_hei_vln.scenes.catalog import bundled_cases, open_scene

pytestmark = pytest.mark.ros

SLOW, NEVER = 20.0, 3600.0


class Run:
    """A node whose model takes `delay` seconds for each call."""

    def __init__(self, stage, stack, question, delay, limit):
        self.stage, self.limit, self.calls = stage, limit, []
        server = stack.enter_context(ModelServer("vllm", self._answer, delay=delay))
        stage.sim()
        self.node = stage.agent(**server.environment(), XIAO_HEI_TIME_LIMIT=str(limit))
        self._question = question

    def _answer(self, seen):
        self.calls.append(time.monotonic())
        if "set_task" in seen.tools:
            steps = ["near the armchair", "stop at the TV cabinet"]
            task = {"kind": "instruction_following", "target": "", "steps": steps, "avoid": []}
            return ToolCall("set_task", {**task, "rationale": "Two steps."})
        if "follow_route" in seen.tools:
            return ToolCall("follow_route", {"object_ids": [], "rationale": "Both are in view."})
        return ToolCall("finish_route", {"rationale": "It has arrived."})

    def ask(self):
        self.stage.wait_for_log(self.node, "Waiting for /challenge_question\n")
        self.stage.ask_once(self._question)
        self.deadline = time.monotonic() + self.limit

    def wait(self, condition, what):
        self.stage.wait(condition, what, seconds=self.deadline - time.monotonic())


def test_slow_and_silent_models(new_stage):
    """Side by side, since they spend most of their time waiting."""
    instruction = bundled_cases()[2]
    with ExitStack() as stack:
        slow = Run(new_stage(), stack, instruction.question, SLOW, limit=120)
        silent = Run(new_stage(), stack, instruction.question, NEVER, limit=90)
        for run in (slow, silent):
            run.ask()

        for run in (silent, slow):
            run.wait(lambda run=run: "Answer after" in run.node.log, "the end before the deadline")
            run.stage.wait_for_rest(20)
            assert len(run.calls) >= 2
            assert score_instruction(instruction.answer, open_scene(), run.stage.track[:]).full
        assert "The rules decided" in silent.node.log
        assert silent.node.stop() == 0  # with a call still open
