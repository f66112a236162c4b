"""The state that is checkpointed from tick to tick. It is small, and plain JSON."""

from __future__ import annotations

from typing import Any

from typing_extensions import TypedDict

from xiao_hei_vln.mission.goals import Goal
from xiao_hei_vln.mission.route import Route


class Tally(TypedDict):
    """What was counted when the robot stood at one viewpoint."""

    xy: list[float]
    object_ids: list[int]


class Call(TypedDict):
    """A validated tool call that is about to run. `by` is "model" or "rules"."""

    tool: str
    args: dict[str, Any]
    by: str
    fallback: str | None


class TickInput(TypedDict):
    question: str


class State(TickInput, total=False):
    """Times are seconds since the question's clock started.

    Attributes:
        task: The parsed question. None if nobody could parse it.
        provisional: The rules parsed it while the model was warming up.
        labels: The detector's vocabulary.
        candidates: The objects that the answer would use now.
        digesting: How many more ticks the latest look keeps a decision waiting.
        outage: Why the robot cannot see, if it cannot.
        due: Why a decision is due, and `due_at` since when.
        basis: What the last decision was taken on. New evidence is what changes it.
        decisions: How many have been taken, the classification apart.
        exhausted: The last allowed look has been taken.
        rationales: Every decision, with its reason and its result.
        proposal: An answer that a tool has handed to `commit`.
        output: The final answer.
        save: The name of the maps that were saved beside this checkpoint.
    """

    tick: int
    seconds: float
    pose: list[float]
    task: dict[str, Any] | None
    provisional: bool
    labels: list[str]
    candidates: list[dict[str, Any]]
    confidence: float
    digesting: int
    outage: str | None
    tallies: list[Tally]
    route: Route
    goal: Goal | None
    due: str | None
    due_at: float
    basis: list[str]
    decisions: int
    exhausted: bool
    inspecting: int | None
    call: Call | None
    rationales: list[dict[str, Any]]
    model_calls: int
    fallbacks: int
    proposal: dict[str, Any] | None
    output: dict[str, Any] | None
    save: str


def merged(state: State, update: dict[str, Any]) -> State:
    """The state as it will be once a node's update is applied."""
    return {**state, **update}  # type: ignore[typeddict-item]
