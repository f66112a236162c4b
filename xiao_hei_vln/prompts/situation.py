"""All that a policy knows at a decision point. The rules read it, and prompts are made of it."""

from __future__ import annotations

from typing import Literal

from pydantic import BaseModel, Field

from xiao_hei_vln.messages import QuestionType

HOPELESS = 0.15  # a fit


class Option(BaseModel):
    """One reading of a clause: an object, or a pair for a passage.

    Attributes:
        fit: From 0 to 1: how surely it exists and meets the clause.
        chosen: The answer would use it as things stand.
        bearing: Degrees to the left of straight ahead.
        box_quality: From 0 to 1, where the answer is a box.
        seen_as: What a model said of its close-up, when it had been told nothing.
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
    bearing: int | None = None
    box_quality: float | None = None
    seen_as: str = ""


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

    @property
    def hopeful(self) -> list[Option]:
        """A target needs some id to commit to, but a step's last resort would only mislead."""
        is_lost = self.missing and all(option.fit < HOPELESS for option in self.options)
        return [] if is_lost and self.role != "target" else self.options

    @property
    def width(self) -> int:
        """How many ids name it in a route."""
        return 2 if self.clause.startswith("between") else 1


class Viewpoint(BaseModel):
    """It repays the drive if `value` is 1 or more. `bearing` is that of its mark."""

    id: int
    metres: float
    value: float
    purpose: str
    bearing: int | None = None
    room: str | None = None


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
    """What it shows does not grow with time or with the scene.

    Attributes:
        tick: This decision's number, from 1. The model gets at most `max_ticks`.
        trigger: Why a decision is due.
        exhausted: No more looking is allowed.
        tools: The names of the tools on offer.
        inspecting: The object whose close-ups come with this request, to be named.
        checking: Likewise, several objects with one close-up each.
        pictures: What each picture is. If none is named, the first is a plain panorama.
        picture_lag: Metres that the robot has driven since the first was taken, if that is far.
        others: Anchors, doubtful objects and what a tool has turned up, marked like the options.
        excluded: The objects that have been ruled out for this question.
        object_ids: Every id that a call may name. None in a case that was stored without them.
        unparsed: Words of the question that the lists take no account of.
        last_look: By label, the objects that were detected from where the robot stands.
        news: What has changed in the ids and steps since the model was last asked.
        conditions: The words of the question on which a model may give a verdict.
        zoomed: The first picture shows only a part of the view.
        room: The kind of room that the robot is in, if its furniture tells.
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
    checking: list[int] = Field(default_factory=list)
    pictures: list[Literal["surround", "details", "floor_map"]] = Field(default_factory=list)
    picture_lag: float | None = None
    others: list[Option] = Field(default_factory=list)
    excluded: list[int] = Field(default_factory=list)
    object_ids: list[int] | None = None
    room: str | None = None
    last_look: dict[str, list[int]] | None = None
    news: list[str] = Field(default_factory=list)
    conditions: list[str] = Field(default_factory=list)
    zoomed: bool = False

    @property
    def naming_tool(self) -> str | None:
        """The one tool of a request that shows close-ups and says nothing of the question."""
        if self.inspecting is not None:
            return "name_picture"
        return "name_pictures" if self.checking else None

    def sighted_ids(self) -> list[int]:
        return [i for ids in (self.last_look or {}).values() for i in ids]

    def listed_ids(self) -> list[int]:
        """The things in the lists, those that the answer would use first. A place is none."""
        options = [option for part in self.parts if not part.done for option in part.hopeful]
        options += [option for part in self.parts if part.done for option in part.options[:1]]
        options = [*sorted(options, key=lambda option: not option.chosen), *self.others]
        return list(dict.fromkeys(i for option in options for i in option.ids if i >= 0))
