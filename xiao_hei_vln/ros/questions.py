"""Reads question messages, and turns the evaluator's endless repeats into one question."""

from __future__ import annotations

import math
import threading
from contextlib import suppress
from dataclasses import dataclass
from typing import Annotated, Any

from pydantic import BaseModel, ConfigDict, Field, TypeAdapter, ValidationError

SILENCE_SECONDS = 10.0
REPEAT_GAP_SECONDS = 3.0  # the evaluator repeats at 1 Hz

Id = int | Annotated[str, Field(max_length=200)] | None


class QuestionMessage(BaseModel):
    """A question as JSON. An unknown key is refused, since it may be a misspelt `may_drive`."""

    model_config = ConfigDict(extra="forbid", strict=True, frozen=True)

    text: str = Field(pattern=r"\S")
    may_drive: bool = True
    id: Id = None


@dataclass(frozen=True, eq=False)
class Question:
    """One asking. Two with the same text are still two questions.

    Attributes:
        problem: Why its message cannot be read. Such a question is answered with that alone.
    """

    text: str
    arrived: float
    may_drive: bool = True
    id: Id = None
    problem: str = ""

    def repeats(self, other: Question | None) -> bool:
        mine = self.text, self.may_drive, self.id
        return other is not None and mine == (other.text, other.may_drive, other.id)


class QuestionStream:
    """Safe from any thread. Times are on the tick clock."""

    def __init__(self, *, reads_json: bool = True) -> None:
        self._lock, self._reads_json = threading.Lock(), reads_json
        self._current: Question | None = None
        self._answered: Question | None = None
        self._evaluators: Question | None = None
        self._last_heard = -math.inf

    def hear(self, message: str, now: float, *, from_evaluator: bool = False) -> bool:
        """Whether it is a new question: another one, or the same after its answer and a silence.

        The evaluator's repeats do not bring back a question that was stopped from another topic.
        """
        message = message.replace("\ufeff", "").strip()
        if not message:
            return False
        is_json = self._reads_json and message.startswith("{")
        heard = _from_json(message, now) if is_json else Question(_one_line(message), now)
        with self._lock:
            is_current = heard.repeats(self._current)
            if from_evaluator:
                before, self._evaluators = self._evaluators, heard
                is_beat = before is not None and now - before.arrived < REPEAT_GAP_SECONDS
                if is_beat and heard.repeats(before) and not is_current:
                    return False
            is_over = self._current is self._answered and now - self._last_heard >= SILENCE_SECONDS
            self._last_heard = now
            if is_over or not is_current:
                self._current = heard
            return self._current is heard

    @property
    def current(self) -> Question | None:
        """The latest question, answered or not. It stays when the evaluator falls silent."""
        return self._current

    def mark_answered(self, question: Question) -> None:
        with self._lock:
            self._answered = question


def _from_json(message: str, now: float) -> Question:
    try:
        given = QuestionMessage.model_validate_json(message)
    except ValidationError as error:
        first, its_id = error.errors()[0], None
        with suppress(ValidationError):
            fields = TypeAdapter(dict[str, Any]).validate_json(message)
            its_id = TypeAdapter[Id](Id).validate_python(fields.get("id"), strict=True)
        cause = ": ".join([*(str(key)[:40] for key in first["loc"][:1]), first["msg"]])
        problem = f"The message is not JSON with text, may_drive and id ({cause})."
        return Question(_one_line(message)[:200], now, False, its_id, problem)
    return Question(_one_line(given.text), now, given.may_drive, given.id)


def _one_line(text: str) -> str:
    return " ".join(text.split())
