"""One real tool call with a picture, and what its receipt says about the set-up."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Literal

import numpy as np
from langchain_core.tools import StructuredTool
from pydantic import BaseModel, Field

from xiao_hei_vln.models.client import ModelClient
from xiao_hei_vln.models.receipts import Receipt
from xiao_hei_vln.models.request import ModelRequest

Level = Literal["ok", "note", "FAIL"]

_SHOWN = {"left": ("green", (0, 170, 0)), "right": ("red", (220, 0, 0))}
_THINKS = (
    "It thinks although told not to, which is slow. Choose a model that can stop, such as an "
    "-instruct tag, or update the server."
)


@dataclass(frozen=True)
class Finding:
    """A "note" is about something optional or doubtful, and does not fail the check."""

    level: Level
    part: str
    text: str


class _Colours(BaseModel):
    left: str = Field(description="The colour of the left half, in one word.")
    right: str = Field(description="The colour of the right half, in one word.")


def trial_call(client: ModelClient) -> Receipt:
    halves = [np.full((224, 224, 3), rgb, np.uint8) for _, rgb in _SHOWN.values()]
    tool = StructuredTool(name="report_colours", description="Name both.", args_schema=_Colours)
    system, user = "Answer with a tool call.", "What colour is each half of the picture?"
    return client.call(ModelRequest(system, user, [tool], [np.hstack(halves)]))


def diagnose(
    client: ModelClient, receipt: Receipt, *, needs_vision: bool, think: bool = False
) -> list[Finding]:
    """With `think`, the model was asked to think, so that is no fault."""
    if receipt.outage:
        return [Finding("FAIL", "model", receipt.error or "")]
    name = receipt.served_model or client.name
    # A call that was merely filed under thinking is no thinking, and Gemini cannot do without.
    thinks = not think and any(
        attempt.thought and (attempt.cut_off or (client.family == "qwen" and not attempt.repairs))
        for attempt in receipt.attempts
    )
    if receipt.call is None:
        advice = client.advice("tools")
        if thinks:
            advice = _THINKS
        elif receipt.attempts[-1].cut_off:
            advice = f"Raise XIAO_HEI_{client.family.upper()}_MAX_OUTPUT_TOKENS."
        text = f"{name} answers, but makes no valid tool call ({receipt.error}). {advice}"
        return [Finding("FAIL", "model", text.strip())]

    cost = f"{receipt.latency:.1f} s, {receipt.tokens} tokens"
    findings = [Finding("ok", "model", f"{name} made a valid tool call ({cost}).")]
    if thinks:
        findings.append(Finding("note", "model", _THINKS))
    if refused_options := client.refused_options():
        text = f"The server refuses {', '.join(refused_options)}, so requests go without."
        findings.append(Finding("note", "options", text))
    if any("from the thinking" in step for step in receipt.repairs):
        text = "The server files the call under the model's reasoning, and it was taken from there."
        findings.append(Finding("note", "tools", text))
    elif any("from the text" in step for step in receipt.repairs):
        text = "The call came as plain text and was repaired: the tool parser is off or wrong."
        findings.append(Finding("note", "tools", f"{text} {client.advice('tools')}".strip()))
    elif refused := [a.error for a in receipt.attempts if a.status == "needs_revision"]:
        findings.append(Finding("note", "tools", f"It took a retry, because {refused[0]}."))

    if not receipt.attempts[-1].images_sent:
        text = f"{name} has no vision on this server, so the call went without its picture."
        level: Level = "FAIL" if needs_vision else "note"
        findings.append(Finding(level, "vision", f"{text} {client.advice('vision')}"))
    elif all(colour in receipt.call.args[side].lower() for side, (colour, _) in _SHOWN.items()):
        findings.append(Finding("ok", "vision", "It named both colours in the picture."))
    else:
        said = " and ".join(repr(receipt.call.args[side][:30]) for side in _SHOWN)
        text = f"It called a green and red picture {said}, so it may have no vision."
        findings.append(Finding("note", "vision", f"{text} {client.advice('vision')}"))
    return findings
