"""One question's thread through the graph, with its checkpoints and its folder."""

from __future__ import annotations

import threading
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from functools import cache
from typing import cast

import numpy as np
from langchain_core.runnables import RunnableConfig
from langgraph.graph.state import CompiledStateGraph

from xiao_hei_vln.errors import InputError
from xiao_hei_vln.graph.context import Context, Tick
from xiao_hei_vln.graph.graph import build_graph
from xiao_hei_vln.graph.state import State, TickInput
from xiao_hei_vln.language.parse import parse_question
from xiao_hei_vln.messages import NotFoundResponse, VLMOutput
from xiao_hei_vln.mission.answers import OUTPUT, best_answer, is_not_found
from xiao_hei_vln.mission.clock import Cancelled
from xiao_hei_vln.mission.failures import noted, with_failures
from xiao_hei_vln.mission.observations import Maps, Observations
from xiao_hei_vln.mission.state import merged
from xiao_hei_vln.mission.workspace import Memo, Workspace
from xiao_hei_vln.navigation.follower import Leg
from xiao_hei_vln.runtime.checkpoints import THREAD, TickSaver
from xiao_hei_vln.runtime.migration import upgraded
from xiao_hei_vln.runtime.runs import ANSWER, CHECKPOINTS, SESSION, RunFolder, SavedRun, unpack

_TOO_LATE = "Time ran out"
_HUNG_SECONDS = 10.0


@dataclass(frozen=True)
class Outcome:
    """What an invoke hands to the steering side, and the time at which it was ready."""

    leg: Leg | None
    answer: VLMOutput | None
    ready_at: float


@cache
def _compiled() -> CompiledStateGraph[State, Context, TickInput, State]:
    """Compiling takes longer than a tick, so every question shares the result."""
    return build_graph().compile()


class QuestionThread:
    """`state` is that of the last tick that succeeded. One that fails leaves no trace in it.

    Attributes:
        to_save: Gives the arrays that are saved at each decision.
    """

    def __init__(
        self, text: str, context: Context, folder: RunFolder | None, saved: SavedRun | None = None
    ) -> None:
        self.text, self.context, self.folder = text, context, folder
        self.state: State = {"question": text}
        self._best: VLMOutput | None = None
        self._crash: str | None = None
        self.to_save: Callable[[], dict[str, np.ndarray]] = lambda: context.observations.to_arrays()
        if saved:
            arrays = unpack(saved.maps)
            keyframes = context.observations.maps.objects.keyframes
            context.observations = Observations.from_arrays(arrays, context.settings.camera_offset)
            context.observations.maps.objects.keyframes = keyframes
            self.state = upgraded(saved.state, arrays)
            self._best = best_answer(self.workspace(), _TOO_LATE, context.question.type)
        writable = folder is not None and (saved is not None or self._write_session(folder))
        self._saver = TickSaver(folder.path / CHECKPOINTS if folder and writable else None)
        if saved:
            self._saver.start_from(saved.checkpoint, self.state)
        self._graph = _compiled().copy({"checkpointer": self._saver})
        self._lock = threading.Lock()
        self._running = self._closed = False
        for listener in context.listeners:
            listener.started(folder.path if folder else None)

    def _write_session(self, folder: RunFolder) -> bool:
        policy = self.context.policy
        model = policy.model.name if policy.model else None
        about = {"question": self.text, "model": model, "prompts": policy.prompts.version}
        return folder.write_json(SESSION, {**about, "settings": policy.settings.public()})

    def workspace(self) -> Workspace:
        return self.context.workspace(self.state)

    def run(self, tick: Tick) -> Outcome | None:
        """One invoke. None if the question was over before it ended."""
        with self._lock:
            if self._closed:
                return None
            self._running = True
        try:
            self.context.begin(tick)
            return self.accept(self.state if self.state.get("output") else self._invoke())
        except Cancelled:
            return None
        except Exception as error:
            self._crash = type(error).__name__
            raise
        finally:
            with self._lock:
                self._running = False
                if self._closed:
                    self._release()

    def _invoke(self) -> State:
        # Each tool call that does not move the robot adds two steps to the tick.
        steps = 2 * self.context.settings.qwen_max_ticks + 40
        config: RunnableConfig = {**THREAD, "recursion_limit": steps}
        given = TickInput(question=self.text)
        return cast(
            State, self._graph.invoke(given, config, context=self.context, durability="exit")
        )

    def accept(self, state: State) -> Outcome:
        """Make a tick's result the truth: checkpoint it, tell the listeners, and save the maps."""
        context, space, output = self.context, self.context.workspace(state), state.get("output")
        answer = OUTPUT.validate_python(output) if output else None
        outcome = Outcome(space.leg, answer, context.clock.now())
        best = best_answer(space, _TOO_LATE, context.question.type)
        if not context.settings.guess and space.looks and is_not_found(best, space):
            best = NotFoundResponse(rationale=f"{_TOO_LATE}, after {len(space.looks)} looks.")

        self._saver.commit()
        is_save_point = state["save"] != self.state.get("save")
        self.state, self._best, self._crash = state, best, None
        for listener in context.listeners:
            for decision in context.decisions:
                listener.decided(decision, space)
            listener.ticked(context.tick.snapshots[-1], state, space)
        if is_save_point:
            # These are kept while the floor map and the track move on. A resumed run has neither.
            context.memo.forget("solution", "furniture")
        if self.folder and is_save_point:
            for listener in context.listeners:
                listener.saving(state["save"])
            self.folder.save_maps(state["save"], self.to_save())
        return outcome

    def answer_at_deadline(self, failures: Mapping[str, str], seconds: float) -> VLMOutput:
        """Safe while an invoke is under way. `failures` are those that no tick has recorded yet."""
        causes, clock = dict(failures), self.context.clock
        if self._crash:
            causes["agent"] = self._crash
        waits = {clock.last_call: clock.tick_seconds} if self._running and clock.last_call else {}
        if (look := self.context.observations.in_flight) and not look.reply.done():
            waits["detector"] = look.seconds
        for part, since in waits.items():
            if seconds - since > _HUNG_SECONDS:
                causes[part] = f"a call gave no reply in {seconds - since:.0f} s"
        state = merged(self.state, noted(self.state, causes, self.state.get("seconds", 0.0)))
        return with_failures(self._best_answer(), merged(state, {"exhausted": True}))

    def _best_answer(self) -> VLMOutput:
        """Before any invoke has ended, the grammar tells the kind."""
        if self._best:
            return self._best
        state = State(question=self.text)
        with suppress(InputError):
            state["task"] = parse_question(self.text).model_dump()
        return best_answer(
            Workspace(self._nothing_seen(), state), _TOO_LATE, self.context.question.type
        )

    def finish(self, answer: VLMOutput, seconds: float) -> None:
        self.context.clock.cancel()
        if self.folder:
            self.folder.write_json(ANSWER, {"answer": answer.model_dump(), "seconds": seconds})
        for listener in self.context.listeners:
            listener.answered(answer, seconds)

    def close(self) -> None:
        """Flush and close the files: now, or as soon as the invoke under way has ended."""
        with self._lock:
            if not self._closed:
                self.context.clock.cancel()
                if not self._running:
                    self._release()
            self._closed = True

    def _release(self) -> None:
        context = self.context
        for listener in context.listeners:
            listener.close()
        self._saver.close()
        if self.folder:
            self.folder.close()
        # LangGraph leaves the context in reference cycles, which only a full collection frees.
        context.observations, context.memo, context.listeners = self._nothing_seen(), Memo(), []
        context.begin(Tick())

    def _nothing_seen(self) -> Observations:
        return Observations(Maps.empty(self.context.settings.camera_offset))
