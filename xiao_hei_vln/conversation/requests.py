"""What a line asks for, and what a later line can refer to."""

from __future__ import annotations

from typing import Literal

from pydantic import BaseModel, Field

from xiao_hei_vln.language.task import Phrase, Task
from xiao_hei_vln.messages import VLMOutput

Act = Literal[
    "task",  # a count, a reference or a route, answered as the graph answers it
    "exists",
    "holds",
    "color",
    "size",
    "room",
    "distance",
    "larger",  # `detail` is the comparative, and `about` the other object
    "which_larger",
    "last_seen",
    "contents",
    "open",  # a question about an object that only a model can answer
    "inventory",
    "show",
    "say",
    "cannot",
    "stop",
]
AT_ONCE = ("inventory", "show", "say", "cannot", "stop")
# The measure that each compares, and whether it claims more of it.
COMPARATIVES = {
    "taller": ("height", True),
    "shorter": ("height", False),
    "wider": ("length", True),
    "longer": ("length", True),
    "narrower": ("length", False),
    "bigger": ("bulk", True),
    "larger": ("bulk", True),
    "smaller": ("bulk", False),
}


class Request(BaseModel):
    """A line, understood.

    Attributes:
        task: What the robot is to count, find or drive for it. With none, the graph reads the line.
        detail: By act: the words to say, the dimension that is asked for, a relation, "all" or
            "any", a comparison with `number`, or the question for the model.
        about: For `holds` and `contents`, what must be true. For `distance`, the other end.
        follows_up: It is about objects that were found a moment ago, so the robot stays.
    """

    act: Act
    line: str
    task: Task | None = None
    detail: str = ""
    number: int | None = None
    about: Phrase | None = None
    labels: list[str] = Field(default_factory=list)
    may_drive: bool = True
    follows_up: bool = False


class Focus(BaseModel):
    """What "it" and "them" mean.

    Attributes:
        rivals: What "the other one" would mean, the likeliest first.
        said_at: On the object map's clock.
    """

    noun: str
    ids: list[int] = Field(default_factory=list)
    rivals: list[int] = Field(default_factory=list)
    said_at: float = 0.0


class Reply(BaseModel):
    """With no `focus`, the earlier one stands. `picture` is a PNG in base64."""

    answer: VLMOutput
    confidence: float | None = None
    focus: Focus | None = None
    objects: list[dict[str, object]] = Field(default_factory=list)
    picture: str | None = None
