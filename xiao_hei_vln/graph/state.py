"""The state that is checkpointed from tick to tick. It is small, and plain JSON."""

from __future__ import annotations

from typing import Any

from typing_extensions import TypedDict

from xiao_hei_vln.mission.state import MissionState
from xiao_hei_vln.policy.decisions import Call

STATE_VERSION = 2


class TickInput(TypedDict):
    question: str


class State(MissionState, total=False):
    """The mission's state, and what the nodes hand to each other. A node returns a part of it.

    Attributes:
        provisional: The rules parsed the question while the model was warming up.
        call: The tool call that `explore` has chosen and `tools` is to run.
        situation: What that call was chosen on, and `receipt` the model's part in it.
        output: The final answer.
        save: The name of the maps that were saved beside this checkpoint.
    """

    state_version: int
    tick: int
    pose: list[float]
    provisional: bool
    call: Call | None
    situation: dict[str, Any] | None
    receipt: dict[str, Any] | None
    output: dict[str, Any] | None
    save: str


def save_point(seconds: float) -> State:
    """Ask for the maps to be saved beside this tick's checkpoint."""
    return {"save": f"{round(seconds * 100):07d}"}
