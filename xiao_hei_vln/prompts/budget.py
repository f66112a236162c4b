"""Fitting a request into a model's context, by shedding the least useful text first."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

from xiao_hei_vln.models.request import ModelRequest, estimate_tokens, image_tokens
from xiao_hei_vln.settings import Settings

if TYPE_CHECKING:
    from xiao_hei_vln.models.client import ModelClient

# Text and tools aim for this share of the context. Digits cost more than the estimate allows, and
# a small model decides worse as its prompt grows.
_TEXT_SHARE = 0.6
# Pictures may shrink to this share of their sides before text that matters is cut.
_LEAST_SCALE = 0.75
_LONG_REPLY = 3


@dataclass(frozen=True)
class Detail:
    """How much is shown.

    Attributes:
        scene: Nodes of the scene graph.
        notes: Earlier decisions. A rationale is shown whole or not at all.
        results: How many of those keep their warning, and a drive its result.
        options: Candidates for a target. A step or keep-out gets half as many.
        extras: Sizes, colours, distances and evidence; the labels; the grammar's draft.
        withheld: How many are left out of the tools that others can stand in for.
        parts: Steps, from the next one on, and keep-outs.
        question: Characters of the question, and `clause` of each clause.
    """

    scene: int = 1000
    notes: int = 8
    results: int = 8
    options: int = 12
    extras: bool = True
    withheld: int = 0
    parts: int = 100
    question: int = 2000
    clause: int = 400


# Each step keeps the cuts before it. The first few are made for brevity, the rest only for room.
_FOR_BREVITY: list[dict[str, int]] = [
    {},
    {"results": 1},
    {"scene": 30},
    {"notes": 5},
    {"scene": 10},
    {"notes": 3},
]
_FOR_ROOM: list[dict[str, int]] = [
    {"scene": 0},
    {"withheld": 2},
    {"withheld": 3},
    {"options": 6},
    {"withheld": 4},
    {"options": 4, "clause": 200},
    {"notes": 1},
    {"withheld": 100},
    {"options": 2},
    {"extras": False},
    {"parts": 4},
    {"question": 1000},
    {"question": 300, "clause": 100, "notes": 0},
    {"parts": 1, "question": 100},
]


def fit(render: Callable[[Detail], ModelRequest], model: ModelClient | None) -> ModelRequest:
    """The fullest rendering that fits, else the barest. With no model, Qwen's defaults apply."""
    detail = Detail()
    for step, cuts in enumerate(_FOR_BREVITY + _FOR_ROOM, 1):
        detail = replace(detail, **cuts)  # type: ignore[arg-type]
        request = render(detail)
        context, text, rest = measure(request, model)
        brief_enough = text <= _TEXT_SHARE * context or step >= len(_FOR_BREVITY)
        if brief_enough and text + rest <= context:
            break
    return request


def measure(request: ModelRequest, model: ModelClient | None) -> tuple[int, int, int]:
    """In tokens: the context, the text with its tools, and the smallest images with the reply."""
    if model:
        context, edge = model.context_tokens, model.image_long_edge
        reply = model.output_tokens(request.purpose)
    else:
        context, edge, reply = (
            Settings.model_fields[f"qwen_{name}"].default
            for name in ("max_model_len", "image_long_edge", "max_output_tokens")
        )
        reply *= _LONG_REPLY if request.purpose != "decide" else 1
    text = estimate_tokens(replace(request, images=()))
    return context, text, image_tokens(request.images, round(_LEAST_SCALE * edge)) + reply
