"""One request, carried out tick by tick."""

from __future__ import annotations

from concurrent.futures import Future

from xiao_hei_vln.conversation.at_once import reply_at_once
from xiao_hei_vln.conversation.open_questions import ask_model
from xiao_hei_vln.conversation.replies import reply_to
from xiao_hei_vln.conversation.requests import AT_ONCE, Reply, Request
from xiao_hei_vln.language.lexicon import room_landmarks
from xiao_hei_vln.language.lexicon.things import ROOM_KINDS
from xiao_hei_vln.messages import ChallengeQuestion, VLMInput, VLMOutput
from xiao_hei_vln.runtime.jobs import start_job
from xiao_hei_vln.runtime.responder import Responder

_LONGEST_HALT = 5.0  # seconds that a reply waits for the robot to stop, or for a memory's check
_MEMORY_WAIT = 30.0
_MAPPING_WAIT = 0.4  # seconds of a tick, for a live responder to map that tick's sweep


class Turn:
    """Call `respond` every tick until `is_done`. Then `reply` is set."""

    def __init__(self, responder: Responder, request: Request) -> None:
        self._responder, self.request = responder, request
        self._question = _question(request)
        self._began: float | None = None
        self._job: Future[Reply | None] | None = None
        self.reply: Reply | None = None

    def is_done(self) -> bool:
        return self.reply is not None

    def respond(self, snapshot: VLMInput) -> VLMOutput | None:
        """A command for the robot, None, or at the end the reply's answer."""
        if self.request.act in AT_ONCE:
            return self._halt_and_reply(snapshot)
        responder = self._responder
        if self._job is None:
            output = responder.respond(snapshot.model_copy(update={"question": self._question}))
            if not (output and responder.is_done()):
                return output
            self._job = start_job(lambda: self._finish(output), in_background=responder.is_live)
        self.reply = self._job.result() if self._job.done() else None
        if self.reply and responder.memory and (problem := responder.memory.problem):
            self.reply.answer.rationale = f"{self.reply.answer.rationale} {problem}"
        return self.reply.answer if self.reply else None

    def _finish(self, answer: VLMOutput) -> Reply:
        request, space, model = self.request, self._responder.workspace(), self._responder.model
        if request.act != "open":
            return reply_to(request, answer, space)
        found = reply_to(request.model_copy(update={"act": "task"}), answer, space)
        return (
            ask_model(request, found, space, model)
            if model and found.focus and found.focus.ids
            else found
        )

    def _halt_and_reply(self, snapshot: VLMInput) -> VLMOutput | None:
        responder, memory = self._responder, self._responder.memory
        self._began = snapshot.seconds if self._began is None else self._began
        command, waited = responder.halt(snapshot), snapshot.seconds - self._began
        if (command or not responder.is_at_rest) and waited < _LONGEST_HALT:
            return command
        needs_maps = self.request.act in ("inventory", "show")
        if needs_maps and waited < _MEMORY_WAIT:
            is_undecided = memory is not None and memory.is_undecided
            if is_undecided or not responder.await_maps(_MAPPING_WAIT):
                return None
        self.reply = reply_at_once(self.request, responder.workspace())
        return self.reply.answer


def _question(request: Request) -> ChallengeQuestion:
    """A line that is a task as it stands is left for the graph to read, and so for a model."""
    is_verbatim = request.act == "task" and not request.detail
    rooms = room_landmarks(ROOM_KINDS) if request.act == "room" else []
    return ChallengeQuestion(
        text=request.line,
        task=None if is_verbatim or not request.task else request.task.model_dump(mode="json"),
        labels=(*request.labels, *rooms),
        may_drive=request.may_drive,
        follows_up=request.follows_up,
    )
