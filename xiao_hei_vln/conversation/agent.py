"""A Responder that holds a conversation. A control loop calls it just as it calls a Responder."""

from __future__ import annotations

from typing import Any

from langchain_core.messages import HumanMessage
from langchain_core.runnables import RunnableConfig
from langgraph.checkpoint.memory import InMemorySaver

from xiao_hei_vln.conversation.graph import build_talk_graph
from xiao_hei_vln.conversation.requests import Reply, Request
from xiao_hei_vln.conversation.turn import Turn
from xiao_hei_vln.messages import ChallengeQuestion, VLMInput, VLMOutput
from xiao_hei_vln.runtime.responder import Responder
from xiao_hei_vln.runtime.runs import SavedRun
from xiao_hei_vln.runtime.view import AgentView

_THREAD = "conversation"


class Conversation:
    """Each question of a snapshot is a line. A new one ends the turn that is under way.

    The thread pauses before `act` while the robot works, and goes on once it has.

    Attributes:
        reply: That of the line which `is_done`, with its confidence.
    """

    def __init__(self, responder: Responder) -> None:
        self.responder, self._saver = responder, InMemorySaver()
        graph = build_talk_graph(lambda _: responder, self._act)
        self._graph = graph.compile(self._saver, interrupt_before=["act"])
        self._state: dict[str, Any] = {}
        self._line: str | None = None
        self._turn: Turn | None = None
        self.reply: Reply | None = None

    @property
    def request(self) -> Request | None:
        """How the present line was understood."""
        return self._turn.request if self._turn else None

    def respond(self, snapshot: VLMInput) -> VLMOutput | None:
        question = snapshot.question
        if question and question.text != self._line:
            self._hear(question)
        if self._turn is None or self.reply:
            return self.responder.halt(snapshot) if self._turn is None else None
        output = self._turn.respond(snapshot)
        if self._turn.is_done():
            self.reply = self._turn.reply
            self._state = self._graph.invoke(None, _config(), durability="exit")
        return output

    def is_done(self) -> bool:
        return self.reply is not None

    def reset(self) -> None:
        """End the turn. The thread and the maps stay."""
        self._line = self._turn = self.reply = None
        self.responder.reset()

    def forget_maps(self) -> None:
        """The thread goes with them, since "it" is an object's id on the old map."""
        self.reset()
        self._state = {}
        self.responder.forget_maps()

    def ingest(self, snapshot: VLMInput) -> None:
        self.responder.ingest(snapshot)

    def start_clock(self, seconds: float) -> None:
        self.responder.start_clock(seconds)

    def resume(self, saved: SavedRun) -> None:
        self.responder.resume(saved)

    def view(self) -> AgentView:
        return self.responder.view()

    def close(self) -> None:
        self.responder.close()

    def _hear(self, question: ChallengeQuestion) -> None:
        if self._turn:
            self.reset()
        # Only the latest checkpoint is kept, since a robot talks for days.
        self._saver.delete_thread(_THREAD)
        if self._state:
            self._graph.update_state(_config(), self._state, as_node="reply")
        given: Any = {"messages": [HumanMessage(question.text)]}
        self._state = self._graph.invoke(given, _config(question.may_drive), durability="exit")
        self._line = question.text
        self._turn = Turn(self.responder, Request.model_validate(self._state["request"]))

    def _act(self, request: Request, config: RunnableConfig) -> Reply:
        assert self.reply is not None
        return self.reply


def _config(may_drive: bool = True) -> RunnableConfig:
    return {"configurable": {"thread_id": _THREAD, "may_drive": may_drive}}
