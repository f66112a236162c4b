"""One question's thread through the graph, with its checkpoints and its folder."""

from __future__ import annotations

import threading
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cache

import numpy as np
from langchain_core.runnables import RunnableConfig
from langgraph.graph.state import CompiledStateGraph
from pydantic import TypeAdapter

from xiao_hei_vln.graph.context import Context, Tick
from xiao_hei_vln.graph.graph import build_graph
from xiao_hei_vln.graph.state import State, TickInput
from xiao_hei_vln.language.task import Task
from xiao_hei_vln.messages import VLMOutput
from xiao_hei_vln.mission.workspace import Workspace
from xiao_hei_vln.navigation.follower import Leg
from xiao_hei_vln.runtime.checkpoints import THREAD, TickSaver
from xiao_hei_vln.runtime.runs import ANSWER, CHECKPOINTS, SESSION, RunFolder, SavedRun, unpack
from xiao_hei_vln.settings import Settings

_OUTPUT: TypeAdapter[VLMOutput] = TypeAdapter(VLMOutput)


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


def restore_workspace(
    arrays: Mapping[str, np.ndarray], state: State, settings: Settings
) -> Workspace:
    space = Workspace.from_arrays(arrays, settings.camera_offset)
    space.task = Task.model_validate(state["task"]) if state.get("task") else None
    space.solve()
    if space.leg:
        space.leg = replace(space.leg, keep_outs=space.keep_outs())
    return space


class QuestionThread:
    def __init__(
        self, text: str, context: Context, folder: RunFolder | None, saved: SavedRun | None = None
    ) -> None:
        self.text, self.context, self.folder = text, context, folder
        self.state: State = {"question": text}
        writable = folder is not None and (saved is not None or self._write_session(folder))
        self._saver = TickSaver(folder.path / CHECKPOINTS if folder and writable else None)
        if saved:
            self._saver.start_from(saved.checkpoint.checkpoint, saved.checkpoint.metadata)
            self.state = saved.state  # type: ignore[assignment]
            context.space = restore_workspace(unpack(saved.maps), self.state, context.settings)
        self._graph = _compiled().copy({"checkpointer": self._saver})
        self._lock = threading.Lock()
        self._running = self._closed = False

    def _write_session(self, folder: RunFolder) -> bool:
        context = self.context
        model = context.model.name if context.model else None
        about = {"question": self.text, "model": model, "prompts": context.prompts.version}
        return folder.write_json(SESSION, {**about, "settings": context.settings.public()})

    def run(self, tick: Tick) -> Outcome | None:
        """One invoke."""
        with self._lock:
            if self._closed:
                return None
            self._running = True
        try:
            return self._invoke(tick)
        finally:
            with self._lock:
                self._running = False
                if self._closed:
                    self._release()

    def _invoke(self, tick: Tick) -> Outcome:
        context, saved_as = self.context, self.state.get("save")
        context.begin(tick)
        if not self.state.get("output"):
            # Each tool call that does not move the robot adds two steps to the tick.
            config: RunnableConfig = {
                **THREAD,
                "recursion_limit": 2 * context.settings.qwen_max_ticks + 40,
            }
            self.state = self._graph.invoke(  # type: ignore[assignment]
                {"question": self.text}, config, context=context, durability="exit"
            )
        for listener in context.listeners:
            listener.ticked(tick.snapshots[-1], self.state, context.space)
        if self.folder and self.state["save"] != saved_as:
            for listener in context.listeners:
                listener.saving(self.state["save"])
            self.folder.save_maps(self.state["save"], context.space.to_arrays())
        return self.outcome()

    def outcome(self) -> Outcome:
        output = self.state.get("output")
        answer = _OUTPUT.validate_python(output) if output else None
        return Outcome(self.context.space.leg, answer, self.context.now())

    def finish(self, answer: VLMOutput, seconds: float) -> None:
        self.cancel()
        if self.folder:
            self.folder.write_json(ANSWER, {"answer": answer.model_dump(), "seconds": seconds})
        for listener in self.context.listeners:
            listener.answered(answer, seconds)

    def cancel(self) -> None:
        """Cut short an invoke that is under way."""
        self.context.cancelled = True
        if self.context.model:
            self.context.model.allow(0)

    def close(self) -> None:
        """Flush and close the files: now, or as soon as the invoke under way has ended."""
        self.cancel()
        with self._lock:
            if not self._closed and not self._running:
                self._release()
            self._closed = True

    def _release(self) -> None:
        for listener in self.context.listeners:
            listener.close()
        if self.folder:
            self.folder.close()
        self._saver.close()
