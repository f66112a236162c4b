"""What the agent tells whoever records or displays a run."""

from __future__ import annotations

import logging
from pathlib import Path

from xiao_hei_vln.graph.state import State
from xiao_hei_vln.messages import VLMInput, VLMOutput
from xiao_hei_vln.mission.observations import Look
from xiao_hei_vln.mission.workspace import Workspace
from xiao_hei_vln.models.receipts import Receipt
from xiao_hei_vln.policy.decisions import Decision

log = logging.getLogger(__name__)


class Listener:
    """Override what is of interest. Live, all but `answered` are called on the worker thread."""

    def started(self, folder: Path | None) -> None:
        """A question has begun, and is recorded in this folder."""

    def looked(self, look: Look, space: Workspace) -> None:
        """The detector ran."""

    def called_model(self, receipt: Receipt) -> None:
        """A model was called, for a decision or for boxes."""

    def decided(self, decision: Decision, space: Workspace) -> None:
        """A tool ran, and its tick has succeeded."""

    def ticked(self, snapshot: VLMInput, state: State, space: Workspace) -> None:
        """An invoke of the graph ended."""

    def saving(self, name: str) -> None:
        """The maps are about to be saved under this name."""

    def answered(self, answer: VLMOutput, seconds: float) -> None:
        """The final answer was given."""

    def close(self) -> None:
        """The question is over, answered or not. Nothing is called after this."""


class DecisionLog(Listener):
    """Logs a line for each decision, so that a long search can be told from a hang."""

    def decided(self, decision: Decision, space: Workspace) -> None:
        note = decision.note
        log.info("At %.0f s, %s %s: %r", note.seconds, note.by, note.tool, note.result[:200])
