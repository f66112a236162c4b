"""Following a recording, in which the agent sees and decides but has no say in where it goes."""

from __future__ import annotations

import math
from dataclasses import dataclass

from xiao_hei_vln.messages import ImageFrame, OdomPose
from xiao_hei_vln.mission.looks import LOOKS
from xiao_hei_vln.mission.state import Trigger, Update, triggered
from xiao_hei_vln.mission.workspace import Workspace

NOT_DRIVEN = "A recording cannot be driven elsewhere, so this call ends here and it plays on."
NOT_ENDED = "The recording plays on, and the answer is given at its end."


@dataclass(frozen=True)
class Replay:
    """Tells the agent that its snapshots come from a recording.

    Attributes:
        spacing: The least distance, in metres, between two places that are looked from.
        labels: What to map besides the question's nouns.
    """

    spacing: float = LOOKS.same_place
    labels: tuple[str, ...] = ()

    def wants_look(self, space: Workspace, frame: ImageFrame, pose: OdomPose) -> bool:
        seen, last = space.observations, space.observations.latest_look
        repeated = last is not None and 0 != frame.header.seconds == last.frame.header.seconds
        ready = space.state["labels"] and seen.has_scan and seen.maps.floor.floor_z is not None
        # A narrow camera has far less in each picture, so it needs more of them.
        spacing = self.spacing * min(space.field_of_view.width / math.pi, 1.0)
        return (
            bool(ready) and not repeated and space.distance_to_looks(pose.xy, pose.yaw) >= spacing
        )


def watch_recording(space: Workspace, *, ended: bool, now: float) -> Update:
    """A decision is due when the answer changes, and at the end."""
    state = space.state
    if ended and not state["exhausted"]:
        return {"exhausted": True, **triggered(Trigger.RECORDING_ENDED, now)}
    if not state["trigger"] and _answer(space) != state["evidence_at_decision"]:
        return triggered(Trigger.NEW_EVIDENCE, now)
    return {}


def play_on(space: Workspace) -> Update:
    """What stands in for a move or an early answer."""
    return {
        "goal": None,
        "proposal": None,
        "trigger": None,
        "evidence_at_decision": _answer(space),
    }


def _answer(space: Workspace) -> list[str]:
    return sorted(f"object {candidate['id']}" for candidate in space.state["candidates"])
