"""One world with one agent in it, stepped from decision to decision."""

from __future__ import annotations

from contextlib import ExitStack
from typing import Any

from langgraph.runtime import Runtime

from xiao_hei_vln.errors import XiaoHeiError
from xiao_hei_vln.evals.replay.world import RecordedWorld, check_seen
from xiao_hei_vln.graph.context import Context
from xiao_hei_vln.graph.events import Listener
from xiao_hei_vln.graph.explore import explore, would_decide
from xiao_hei_vln.graph.graph import route_start
from xiao_hei_vln.graph.perceive import perceive
from xiao_hei_vln.graph.state import State
from xiao_hei_vln.messages import VLMInput, VLMOutput
from xiao_hei_vln.mission.state import merged
from xiao_hei_vln.models.receipts import Receipt
from xiao_hei_vln.policy.decisions import Call
from xiao_hei_vln.runtime import loop
from xiao_hei_vln.studio.state import Setup
from xiao_hei_vln.studio.worlds import open_world


class _DecisionDue(Exception):
    """Leaves the control loop in the middle of a tick."""


class Stepper(Listener):
    """The control loop's agent. Between two of Studio's nodes it stands in an open tick.

    Attributes:
        perceived: What `perceive` made of that tick. Only perceiving shows whether a tick holds a
            decision, and a snapshot must not be mapped twice, so the result waits here.
        task: As the last node left it, and `call` too. That is how an edit is known.
        call_id: That of the message which shows `call`.
        receipt: The latest model call's, with the pictures that the state leaves out.
    """

    def __init__(self, setup: Setup) -> None:
        self.setup = setup
        with ExitStack() as stack:
            self.world, self.responder = open_world(setup, [self], stack)
            self._stack = stack.pop_all()
        self.responder.start_clock(0.0)
        self.is_in_tick = False
        self.perceived: State | None = None
        self.task: dict[str, Any] | None = None
        self.call: Call | None = None
        self.call_id = ""
        self.receipt: Receipt | None = None
        self._state = State()

    @property
    def runtime(self) -> Runtime[Context]:
        return Runtime(context=self.responder.context)

    def advance(self, state: State) -> tuple[State, VLMOutput | None]:
        """Go on until a decision is due, or until the final answer, which is returned too."""
        self._state = state
        try:
            answer = loop.run(self.world, self)
        except _DecisionDue:
            return self._state, None
        if isinstance(self.world, RecordedWorld):
            check_seen(self.responder.workspace())
        if answer is None:
            raise XiaoHeiError("no answer came before the time limit")
        return self._state, answer

    def respond(self, snapshot: VLMInput) -> VLMOutput | None:
        if self.is_in_tick:  # Studio has run its nodes, and the world has waited
            self.is_in_tick, self.perceived = False, None
            return self.responder.end_tick(self._state)
        if not self.responder.begin_tick(snapshot):
            return self.responder.end_tick(None)
        self.is_in_tick = True
        if route_start(self._state) == "classify":
            raise _DecisionDue
        self.perceived = perceive(self._state, self.runtime)
        state = merged(self._state, self.perceived)
        if would_decide(state, self.responder.context):
            raise _DecisionDue
        self._state = merged(state, explore(state, self.runtime))
        return self.respond(snapshot)

    def is_done(self) -> bool:
        return self.responder.is_done()

    def called_model(self, receipt: Receipt) -> None:
        self.receipt = receipt

    def release(self) -> None:
        self._stack.close()
