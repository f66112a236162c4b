"""Turns the evaluator's endless repeats into one question."""

from __future__ import annotations

import threading
from dataclasses import dataclass

SILENCE_SECONDS = 10.0


@dataclass(frozen=True, eq=False)
class Question:
    """One asking. Two with the same text are still two questions."""

    text: str
    arrived: float


class QuestionStream:
    """Safe from any thread. Times are on the tick clock."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._current: Question | None = None
        self._answered: Question | None = None
        self._last_heard = 0.0

    def hear(self, text: str, now: float) -> None:
        """A different text starts afresh, as does the same text after the answer and a silence."""
        text = " ".join(text.replace("\ufeff", "").split())
        if not text:
            return
        with self._lock:
            current = self._current
            asked_again = current is self._answered and now - self._last_heard >= SILENCE_SECONDS
            if current is None or text != current.text or asked_again:
                self._current = Question(text, now)
            self._last_heard = now

    @property
    def current(self) -> Question | None:
        """The latest question, answered or not. It stays when the evaluator falls silent."""
        return self._current

    def mark_answered(self, question: Question) -> None:
        with self._lock:
            self._answered = question
