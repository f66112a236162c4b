"""The agent's control loop, cut open where it would invoke the graph."""

from __future__ import annotations

from xiao_hei_vln.detection import Detector
from xiao_hei_vln.episode import on_simulated_time
from xiao_hei_vln.graph.context import Context
from xiao_hei_vln.graph.state import State
from xiao_hei_vln.messages import ChallengeQuestion, VLMInput, VLMOutput, WaypointPathResponse
from xiao_hei_vln.runtime.pilot import Pilot
from xiao_hei_vln.runtime.question import QuestionThread
from xiao_hei_vln.runtime.responder import Responder
from xiao_hei_vln.settings import Settings


class SteppedResponder(Responder):
    """`respond` in two halves, between which Studio's graph runs the nodes."""

    def __init__(self, settings: Settings, question: str, detector: Detector | None) -> None:
        super().__init__(settings, detector=detector, record=False)
        self._begin(ChallengeQuestion(text=question), 0.0)
        assert self._thread is not None
        self._question: QuestionThread = self._thread
        self.context: Context = on_simulated_time(self._question.context)

    @property
    def pilot(self) -> Pilot:
        return self._pilot

    @property
    def waypoint(self) -> WaypointPathResponse | None:
        """This tick's, unless the nodes set a new leg at once."""
        return self._waypoint

    @waypoint.setter
    def waypoint(self, waypoint: WaypointPathResponse | None) -> None:
        self._waypoint = waypoint

    def open(self, snapshot: VLMInput) -> bool:
        """Begin a tick. Returns whether the nodes are to run in it."""
        tick = self._open_tick(self._question, snapshot)
        if tick:
            self.context.begin(tick)
        return tick is not None

    def finish(self, snapshot: VLMInput, state: State | None) -> VLMOutput | None:
        """End the tick. `state` is what the nodes left, if they ran."""
        if state is not None:
            self._question.state = state
            self._invoke(self._question.outcome, self._question, snapshot)
        return self._close_tick(self._question, snapshot)
