"""What the text panels say. It is plain text, since Markdown would fetch a reply's pictures."""

from __future__ import annotations

import json

from xiao_hei_vln.evals.replay.recorded import DecisionRow, Truth
from xiao_hei_vln.messages import VLMOutput
from xiao_hei_vln.models.receipts import Receipt
from xiao_hei_vln.prompts.situation import Note


def prompt(receipt: Receipt) -> str:
    tools = ", ".join(str(tool.get("function", tool).get("name")) for tool in receipt.tools)
    return f"USER\n{receipt.user}\n\nTOOLS\n{tools}\n\nSYSTEM\n{receipt.system}"


def situation(row: DecisionRow) -> str:
    """For a decision that no model was asked about."""
    known = json.dumps(row.situation, indent=1, ensure_ascii=False) if row.situation else ""
    return f"No model was asked.\n\n{known and 'THE RULES SAW'}\n{known}".strip()


def reply(receipt: Receipt) -> str:
    parts = [summary(receipt)]
    for number, attempt in enumerate(receipt.attempts, 1):
        lines = [f"ATTEMPT {number}: {attempt.status}" + ", cut off" * attempt.cut_off]
        lines += [f"Added to the prompt: {attempt.feedback.strip()}"] * bool(attempt.feedback)
        lines += [attempt.raw, *(f"Repair: {repair}" for repair in attempt.repairs)]
        lines += [f"Error: {attempt.error}"] * bool(attempt.error)
        parts.append("\n".join(filter(None, lines)))
    return "\n\n".join(filter(None, [*parts, receipt.error]))


def summary(receipt: Receipt) -> str:
    figures = f"{receipt.tokens} tokens, {receipt.latency:.1f} s"
    return f"{receipt.model} ({receipt.purpose}): {receipt.status}, {figures}"


def call(note: Note) -> str:
    arguments = ", ".join(f"{name}={value!r}" for name, value in note.args.items())
    return f"{note.by}: {note.tool}({arguments})"


def rationale(note: Note) -> str:
    return "\n\n".join(filter(None, [call(note), note.rationale, note.result, note.warning]))


def answer(output: VLMOutput) -> str:
    if output.kind == "numerical":
        return f"Answer: {output.value}"
    if output.kind == "object_reference":
        return f"Answer: {output.label} {output.object_id}"
    return "Answer: the robot has stopped"


def verdict(truth: Truth) -> str:
    return f"Against the true scene: {truth.points:g} of {truth.max_points} points"
