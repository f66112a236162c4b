"""Turns from callers that do not wait for each other, taken in order on one thread."""

from __future__ import annotations

import threading
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass, field
from typing import Any

from xiao_hei_vln.cli.partners import Partner
from xiao_hei_vln.conversation.orders import is_stop
from xiao_hei_vln.errors import XiaoHeiError

MOST_TURNS = 16


@dataclass
class QueuedTurn:
    """`seconds` is how long the robot has worked on it. Setting `cancelled` stops the robot."""

    line: str
    seconds: float | None = None
    cancelled: threading.Event = field(default_factory=threading.Event)
    said: Future[dict[str, Any]] = field(init=False)


class TurnQueue:
    """One thread calls it. A "stop" cancels every turn before it, whether under way or waiting."""

    def __init__(self, partner: Partner, *, may_drive: bool) -> None:
        self._partner, self._may_drive = partner, may_drive
        self._worker = ThreadPoolExecutor(1, "turns")
        self._turns: list[QueuedTurn] = []
        self._closing: Future[None] | None = None

    def add(self, line: str) -> QueuedTurn:
        """Raises XiaoHeiError if too many are waiting."""
        self._turns = [turn for turn in self._turns if not turn.said.done()]
        if is_stop(line):
            self._cancel_all()
        elif len(self._turns) >= MOST_TURNS:
            raise XiaoHeiError(f"{MOST_TURNS} calls are waiting for the robot already")
        turn = QueuedTurn(line)
        turn.said = self._worker.submit(self._take, turn)
        self._turns.append(turn)
        return turn

    def close(self) -> None:
        """Stop the robot, and close the partner."""
        self._cancel_all()
        self._closing = self._closing or self._worker.submit(self._partner.close)
        self._closing.result()

    def _cancel_all(self) -> None:
        for turn in self._turns:
            turn.cancelled.set()

    def _take(self, turn: QueuedTurn) -> dict[str, Any]:
        if turn.cancelled.is_set() and not is_stop(turn.line):
            raise XiaoHeiError("it was stopped before it began")

        def note(seconds: float) -> None:
            turn.seconds = seconds

        return self._partner.say(
            turn.line, on_tick=note, cancelled=turn.cancelled.is_set, may_drive=self._may_drive
        )
