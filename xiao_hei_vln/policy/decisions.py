"""A tool call on its way to being run, and its record afterwards."""

from __future__ import annotations

import logging
from dataclasses import dataclass, field
from typing import Any

from typing_extensions import TypedDict

from xiao_hei_vln.mission.observations import Look
from xiao_hei_vln.mission.state import Update
from xiao_hei_vln.mission.workspace import Workspace
from xiao_hei_vln.models.receipts import Receipt
from xiao_hei_vln.policy.counting import drift
from xiao_hei_vln.prompts.situation import Note, Situation

log = logging.getLogger(__name__)

_MOST_RATIONALE = 1000  # characters


class Call(TypedDict):
    """A validated tool call. `by` is "model", "rules" or "user".

    Attributes:
        fallback: Why the rules decided in the model's place, if they did.
    """

    tool: str
    args: dict[str, Any]
    by: str
    fallback: str | None


@dataclass(frozen=True)
class Choice:
    """A policy's call, if it has one. `update` counts its model calls and fallbacks."""

    call: Call | None
    receipt: Receipt | None = None
    update: Update = field(default_factory=Update)


@dataclass(frozen=True)
class Decision:
    """A tool call and what came of it. A classification has no situation."""

    note: Note
    situation: Situation | None
    receipt: Receipt | None
    look: Look | None

    @classmethod
    def of(
        cls,
        call: Call,
        result: str,
        space: Workspace,
        now: float,
        *,
        situation: Situation | None = None,
        receipt: Receipt | None = None,
    ) -> Decision:
        arguments = dict(call["args"])
        rationale = str(arguments.pop("rationale", ""))[:_MOST_RATIONALE]
        warning = call["fallback"] and f"The rules decided, because {call['fallback']}."
        if call["by"] == "model" and situation and situation.count:
            warning = drift(rationale, situation.count, call["tool"])
            if warning:
                log.warning("The model's rationale drifts from the tally: %s", warning)
        if call["by"] == "model" and receipt and receipt.retries:
            errors = dict.fromkeys(
                each.error for each in receipt.attempts if each.status == "needs_revision"
            )
            warning = (
                " ".join([*(f"First refused: {e}" for e in errors), warning or ""]).strip() or None
            )
        note = Note(
            tick=situation.tick if situation else 0,
            seconds=round(now, 1),
            by=call["by"],
            tool=call["tool"],
            args=arguments,
            rationale=rationale,
            result=result,
            warning=warning,
        )
        return cls(note, situation, receipt, space.observations.latest_look)

    @property
    def update(self) -> Update:
        """Its row in the rationale log."""
        return {"rationales": [self.note.model_dump(exclude_none=True)]}
