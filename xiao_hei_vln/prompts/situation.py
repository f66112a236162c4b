"""All that a policy knows at a decision point. The rules read it, and prompts are made of it."""

from __future__ import annotations

from typing import Literal

from pydantic import BaseModel, Field

from xiao_hei_vln.messages import QuestionType


class Option(BaseModel):
    """One reading of a clause: an object, or a pair for a passage.

    Attributes:
        fit: From 0 to 1: how surely it exists and meets the clause.
        chosen: The answer would use it as things stand.
    """

    ids: list[int]
    label: str
    fit: float
    chosen: bool
    metres_away: float
    size: list[float]
    color: str | None = None
    views: int = 0
    why: str = ""


class Suspect(BaseModel):
    """A doubtful object that is not in the answer, and the chance that a look would change that."""

    id: int
    label: str
    chance: float


class Part(BaseModel):
    """The target, a step or a keep-out. `more` counts the options that are not listed.

    A step that is `done` needs no more driving: it was met, or else it was `skipped`.
    """

    role: Literal["target", "step", "avoid"]
    clause: str
    options: list[Option] = Field(default_factory=list)
    more: int = 0
    confidence: float = 0.0
    missing: list[str] = Field(default_factory=list)
    suspects: list[Suspect] = Field(default_factory=list)
    done: bool = False
    skipped: bool = False


class Viewpoint(BaseModel):
    """It repays the drive if `value` is 1 or more."""

    id: int
    metres: float
    value: float
    purpose: str


class Count(BaseModel):
    """The measurements behind the counting protocol.

    Attributes:
        tallies: The tally at each distinct viewpoint so far; the last is the current one.
        in_view: Counted objects that were detected from here.
        new: Counted objects that the viewpoint before did not count.
    """

    tallies: list[int]
    in_view: int
    new: int

    @property
    def total(self) -> int:
        return self.tallies[-1]

    def objection(self) -> str | None:
        """Why it is too early to commit, if it is."""
        if len(self.tallies) < 2:
            return "only 1 viewpoint has been used, and a count needs 2"
        if self.tallies[-1] != self.tallies[-2]:
            return f"the last two tallies disagree ({self.tallies[-2]}, then {self.tallies[-1]})"
        return "something new is in view" if self.new else None


class Note(BaseModel):
    """An earlier decision. `by` is "model" or "rules"."""

    tick: int
    seconds: float
    by: str
    tool: str
    args: dict[str, object] = Field(default_factory=dict)
    rationale: str = ""
    result: str = ""
    warning: str | None = None


class Node(BaseModel):
    """An object of the scene graph. `near` holds the ids of the nearest within 2 m."""

    id: int
    label: str
    color: str | None = None
    center: list[float]
    size: list[float]
    near: list[int] = Field(default_factory=list)


class Situation(BaseModel):
    """Its size does not grow with time or with the scene.

    Attributes:
        tick: This decision's number, from 1. The model gets at most `max_ticks`.
        trigger: Why a decision is due.
        exhausted: No more looking is allowed.
        tools: The names of the tools on offer.
        inspecting: The object whose picture comes with this request.
        too_early: Why a count that was committed now would be turned back.
        scene: For `scene_gemini`, a bounded scene graph, the likeliest objects first.
        floor_map: For `scene_gemini`: the last picture is the floor map.
    """

    question: str
    kind: QuestionType
    parts: list[Part]
    unparsed: list[str] = Field(default_factory=list)
    labels: list[str] = Field(default_factory=list)
    tick: int
    max_ticks: int
    seconds_left: int
    trigger: str
    exhausted: bool = False
    viewpoints: list[Viewpoint] = Field(default_factory=list)
    count: Count | None = None
    notes: list[Note] = Field(default_factory=list)
    tools: list[str]
    inspecting: int | None = None
    outage: str | None = None
    too_early: str | None = None
    scene: list[Node] = Field(default_factory=list)
    floor_map: bool = False
