"""What the agent tells whoever records or displays a run."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

from xiao_hei_vln.detection import Detection
from xiao_hei_vln.messages import ImageFrame, OdomPose, VLMInput, VLMOutput
from xiao_hei_vln.mission.workspace import Workspace
from xiao_hei_vln.models.receipts import Receipt
from xiao_hei_vln.prompts.situation import Note, Situation

if TYPE_CHECKING:
    from xiao_hei_vln.graph.state import State


@dataclass(frozen=True)
class Look:
    """One panorama that the detector has seen."""

    seconds: float
    frame: ImageFrame
    pose: OdomPose
    detections: Sequence[Detection]


@dataclass(frozen=True)
class Decision:
    """A tool call and what came of it. A classification has no situation."""

    note: Note
    situation: Situation | None
    receipt: Receipt | None
    look: Look | None


class Listener:
    """Override what is of interest. Live, all but `answered` are called on the worker thread."""

    def looked(self, look: Look, space: Workspace) -> None:
        """The detector ran."""

    def called_model(self, receipt: Receipt) -> None:
        """A model was called, for a decision or for boxes."""

    def decided(self, decision: Decision, space: Workspace) -> None:
        """A tool ran."""

    def ticked(self, snapshot: VLMInput, state: State, space: Workspace) -> None:
        """An invoke of the graph ended."""

    def saving(self, name: str) -> None:
        """The maps are about to be saved under this name."""

    def answered(self, answer: VLMOutput, seconds: float) -> None:
        """The final answer was given."""

    def close(self) -> None:
        """The question is over, answered or not. Nothing is called after this."""
