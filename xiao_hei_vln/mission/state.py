"""What is known and intended about one question, as plain JSON. The graph checkpoints it."""

from __future__ import annotations

import operator
from enum import StrEnum
from typing import Annotated, Any, Literal, NotRequired, TypeVar, cast, get_type_hints

from typing_extensions import TypedDict

MOST_NOTES = 100


class Trigger(StrEnum):
    """Why a decision is due."""

    QUESTION = "question"
    ARRIVED = "arrived"
    UNREACHABLE = "unreachable"
    NEW_EVIDENCE = "new_evidence"
    STEP_MET = "step_met"
    ROUTE_CHANGED = "route_changed"
    NO_STEP_LEFT = "no_step_left"
    TOOL_RETURNED = "tool_returned"
    EXHAUSTED = "exhausted"
    RECORDING_ENDED = "recording_ended"


class Tally(TypedDict):
    """What was counted when the robot stood at one viewpoint."""

    xy: list[float]
    object_ids: list[int]


class Offer(TypedDict):
    """A viewpoint on offer. Its id is its place in the list, from 1.

    Attributes:
        headings: The ways that a narrow camera is to face there.
    """

    xy: list[float]
    value: float
    purpose: str
    object_id: int | None
    headings: NotRequired[list[float]]


class Goal(TypedDict):
    """Where the robot is driving.

    Attributes:
        object_ids: What it will look at, or the step's objects.
        retries: How often the robot has set out again for a step that it had come short of.
        reach: How far from the step's object the path was to end.
        headings: The ways to face at the end, one after another, if they were chosen.
        turns: The ways that are still to be faced where the present leg ends.
        pausing: The leg ends early, for a look. The robot then goes on with no new decision.
        leg: What the follower drives, as `mission.legs` writes it.
    """

    kind: Literal["viewpoint", "step"]
    xy: list[float]
    object_ids: list[int]
    step: int
    setbacks: int
    retries: NotRequired[int]
    reach: NotRequired[float]
    headings: NotRequired[list[float]]
    turns: NotRequired[list[float]]
    pausing: bool
    leg: dict[str, Any]


class Route(TypedDict):
    """The first three lists have one entry for each step.

    Attributes:
        picks: The object that the step means, two for a passage, or none yet.
        pinned: The policy's own choice, which outranks the solver's.
        closest: x, y and the ids picked, where the robot came as near as the floor let it.
        done: How many steps lie behind the robot, met in order or `skipped`.
        skipped: The indices of the steps that were passed over.
        stand_ins: The indices of those whose pick is the furniture by an object not yet seen.
    """

    picks: list[list[int]]
    pinned: list[list[int]]
    closest: list[list[float]]
    done: int
    skipped: NotRequired[list[int]]
    stand_ins: NotRequired[list[int]]


class Correction(TypedDict, total=False):
    """A change to the object map: a new name, a merge, or an object that the detector missed.

    Attributes:
        label: None removes the object.
        same_as: Another id of the same object.
        bbox: Where a missed one is, in the panorama of this `stamp`.
    """

    object_id: int
    label: str | None
    same_as: int
    bbox: list[float]
    stamp: float


class Verdict(TypedDict):
    """A model's word on whether an object meets one of the task's conditions."""

    object_id: int
    words: str
    holds: bool


class Told(TypedDict):
    """What the model was last shown, so that it can be told what has changed since."""

    object_ids: list[int]
    steps_done: int


class Failure(TypedDict):
    """From a part's first failure to its last recovery. `until` is None while it fails."""

    cause: str
    since: float
    until: float | None
    times: int


class Standstill(TypedDict):
    """Where the robot last made progress, and with how many looks.

    Attributes:
        seconds: How long it has made none although it could have, as counted at the time `at`.
        replanned: What `seconds` was when the plan last changed.
        set_out: What it was when the robot last had no goal.
    """

    xy: list[float]
    looks: int
    seconds: float
    at: float
    replanned: float
    set_out: float


class Doorway(TypedDict):
    """A way that was found shut, and that the robot has not passed since.

    Attributes:
        beyond: A place on its far side.
        track: The length of the robot's track when it was found.
        passes: How often the robot has set out for the far side.
        waited_at: When it last began to wait there.
    """

    xy: list[float]
    beyond: list[float]
    track: int
    passes: int
    waited_at: NotRequired[float]


def add_notes(before: list[dict[str, Any]], added: list[dict[str, Any]]) -> list[dict[str, Any]]:
    return [*before, *added][-MOST_NOTES:]


class MissionState(TypedDict, total=False):
    """Times are seconds since the question's clock started.

    A key with a reducer is updated with what is to be added to it.

    Attributes:
        task: The parsed question. None if nobody could parse it.
        labels: The detector's vocabulary.
        first_look: How many of the looks so far were made for another task's nouns.
        also_sought: The labels that the reply needs, besides the task's own nouns.
        look_again: The labels have changed, so the present place deserves another look.
        recalling: Keyframes of earlier questions are being searched for the task's nouns.
        awaits_look: The decision that is due needs the boxes of the look in flight.
        ticks_to_settle: How many more ticks a look or a correction keeps a decision waiting.
        outage: Why the robot cannot see, if it cannot. `look_failed_at` is the last failure.
        failed_looks: How many looks in a row have failed.
        failures: By part, what has failed at any time. The answer names each.
        wait_until: No decision is taken before then, as the robot waits at one of the `doorways`.
        last_round: The places that a failed search has still to pass again.
        corrections: For the object map. `perceive` applies them once their tick has succeeded.
        candidates: The objects that the answer would use now.
        tried: The viewpoints that the robot has set out for.
        stall_points: Where the robot stalled, although the map showed a way.
        trigger: A `Trigger`'s value if a decision is due, and `triggered_at` since when.
        evidence_at_decision: What the last decision rested on. A change to it is news.
        decisions: How many have been taken, the classification apart.
        exhausted: The last allowed look has been taken.
        inspecting: The object whose picture the next request shows, and `checking` several.
        seen_as: By id, what the model said of each close-up that it has been shown.
        excluded: Objects that are not counted, and are found or driven to only as a last resort.
        marked: Objects that a tool has turned up, which are listed until the robot moves on.
        zoom: The yaw, pitch and field of view, in degrees, that picture 1 is narrowed to.
        held_call: An answer that waits for the check of its close-ups.
        agreed: For each step, its ids at the last `follow_route`, which itself `named` some.
        rationales: The latest decisions, each with its reason and its result.
        proposal: An answer that a tool has handed to `commit`.
    """

    question: str
    seconds: float
    task: dict[str, Any] | None
    labels: list[str]
    also_sought: list[str]

    first_look: int
    look_again: bool
    recalling: bool
    awaits_look: bool
    ticks_to_settle: int
    outage: str | None
    look_failed_at: float | None
    failed_looks: int
    failures: dict[str, Failure]
    corrections: Annotated[list[Correction], operator.add]

    candidates: list[dict[str, Any]]
    confidence: float
    tallies: list[Tally]

    viewpoints: list[Offer]
    tried: list[list[float]]
    stall_points: Annotated[list[list[float]], operator.add]
    route: Route
    goal: Goal | None
    standstill: Standstill
    doorways: list[Doorway]
    wait_until: float
    last_round: list[list[float]]

    trigger: str | None
    triggered_at: float
    evidence_at_decision: list[str]
    decisions: int
    exhausted: bool
    inspecting: int | None
    checking: list[int]
    seen_as: dict[str, str]
    excluded: list[int]
    verdicts: list[Verdict]
    marked: list[int]
    zoom: list[float] | None
    told: Told
    held_call: dict[str, Any] | None
    agreed: list[list[int]]
    named: list[int]
    rationales: Annotated[list[dict[str, Any]], add_notes]
    model_calls: Annotated[int, operator.add]
    fallbacks: Annotated[int, operator.add]
    proposal: dict[str, Any] | None


# Every key is optional, so the same type describes a change to the state.
Update = MissionState
S = TypeVar("S", bound=MissionState)

_REDUCERS = {
    name: hint.__metadata__[0]
    for name, hint in get_type_hints(MissionState, include_extras=True).items()
    if hasattr(hint, "__metadata__")
}


def merged(state: S, *updates: MissionState) -> S:
    """The state after the updates, as the graph applies them. It also joins updates into one."""
    result: dict[str, Any] = dict(state)
    for update in updates:
        for name, value in update.items():
            reducer = _REDUCERS.get(name) if name in result else None
            result[name] = reducer(result[name], value) if reducer else value
    return cast(S, result)


def triggered(trigger: Trigger, now: float) -> Update:
    """Call for a decision. The value is stored, since a checkpoint holds no classes of ours."""
    return {"trigger": trigger.value, "triggered_at": now}
