"""Showing an episode in the terminal as it runs."""

from __future__ import annotations

from typing import Any

from rich.console import Console
from rich.text import Text

from xiao_hei_vln.conversation.graph import describe
from xiao_hei_vln.episode import EpisodeResult
from xiao_hei_vln.evals.replay.recorded import Truth
from xiao_hei_vln.evals.replay.texts import verdict
from xiao_hei_vln.graph.events import Listener
from xiao_hei_vln.mission.workspace import Workspace
from xiao_hei_vln.policy.decisions import Decision

LOW_CONFIDENCE = 0.65


def plain(text: str, style: str = "") -> Text:
    """Questions and rationales are shown as text, never as markup or terminal codes."""
    return Text("".join(char if char.isprintable() else " " for char in text), style)


class Narrator(Listener):
    """Prints a line for each decision."""

    def __init__(self, console: Console) -> None:
        self._console = console

    def decided(self, decision: Decision, space: Workspace) -> None:
        note = decision.note
        line = Text(f"{note.seconds:6.1f} s  ", "dim") + Text(f"{note.by} {note.tool}  ", "cyan")
        self._console.print(line + plain(note.result), soft_wrap=True)


def print_result(console: Console, result: EpisodeResult) -> None:
    assert result.answer is not None
    console.print(plain(f"Answer: {describe(result.answer)}", "bold green"), soft_wrap=True)
    console.print(plain(f"Why: {result.answer.rationale}"), soft_wrap=True)
    if result.task and result.task.unparsed:
        console.print(plain(f"Not understood: {'; '.join(result.task.unparsed)}", "yellow"))
    if unused := result.space.solution.unused:
        console.print(
            plain(f"Not found or not measurable, so not used: {'; '.join(unused)}", "yellow")
        )
    if (confidence := result.state.get("confidence")) is not None and confidence < LOW_CONFIDENCE:
        console.print(plain(f"Low confidence: {confidence:.2f}", "yellow"))
    figures = f"{result.sim_seconds:.1f} simulated seconds, {result.collisions} collisions"
    if result.model_calls or result.fallbacks:
        figures += (
            f", {result.model_calls} model calls, {result.fallbacks} decisions left to the rules"
        )
    console.print(plain(figures, "dim"))


def print_truth(console: Console, truth: Truth | None) -> None:
    if truth is None:
        console.print("The true boxes do not settle this question.", style="dim")
        return
    console.print(plain(f"True answer: {truth.answer}", "bold"), soft_wrap=True)
    console.print(plain(verdict(truth)))
    for reason in truth.reasons:
        console.print(plain(f"Lost at stage {reason}", "yellow"), soft_wrap=True)


def result_as_json(result: EpisodeResult) -> dict[str, Any]:
    """What `ask --json` and `chat --json` print of an episode."""
    return {
        "type": result.type,
        "answer": result.answer.model_dump(mode="json") if result.answer else None,
        "trajectory": [[round(value, 3) for value in row] for row in result.trajectory],
        "sim_seconds": result.sim_seconds,
        "collisions": int(result.collisions),
        "model_calls": result.model_calls,
        "fallbacks": result.fallbacks,
        "confidence": result.state.get("confidence"),
        "unparsed": result.task.unparsed if result.task else [],
        "unused": result.space.solution.unused,
        "decisions": result.decisions,
    }
