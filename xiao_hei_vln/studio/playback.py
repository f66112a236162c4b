"""A recorded run's own decisions, one at a time, each of which can be asked again."""

from __future__ import annotations

import itertools
import logging
from contextlib import closing, suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from langchain_core.messages import AnyMessage

from xiao_hei_vln.errors import InputError
from xiao_hei_vln.evals.replay.recorded import DecisionRow, RecordedRun, read_picture
from xiao_hei_vln.language.parse import parse_question
from xiao_hei_vln.language.task import Task
from xiao_hei_vln.models.connect import connect
from xiao_hei_vln.models.receipts import Receipt
from xiao_hei_vln.models.request import ModelRequest, ToolCall
from xiao_hei_vln.policy import rules
from xiao_hei_vln.policy.checks import refusal
from xiao_hei_vln.policy.decisions import Call
from xiao_hei_vln.policy.reading import task_arguments
from xiao_hei_vln.prompts.render import Prompts
from xiao_hei_vln.prompts.situation import Situation
from xiao_hei_vln.studio import transcript
from xiao_hei_vln.studio.state import EpisodeState, Refused, Setup

log = logging.getLogger(__name__)

_WARM_UP_SECONDS = 300.0
_ENDS_HERE = (
    "A recording cannot be driven elsewhere, so the second call ends here. "
    "What follows is what the robot did."
)


def next_decision(state: EpisodeState) -> dict[str, Any]:
    """Show the next decision up to its call, or else how the recording ends."""
    setup, number = Setup.of(state), (state.get("played") or 0) + 1
    run = RecordedRun.open(Path(str(setup.run)))
    row = _decision(run, number)
    if row is None:
        return _ending(run)
    call, pictures = _recorded_call(row), _pictures(run, row)
    if row.receipt:
        shown = transcript.request(row.receipt.system, row.receipt.user, pictures)
    else:
        situation = _situation(row)
        text = Prompts().decision(situation, []).user if situation else run.question
        shown = transcript.request(None, text, pictures)
    made = transcript.tool_call(call, transcript.new_id(), row.receipt, row.note.warning)
    update = {
        "played": number,
        "seconds": row.seconds,
        "call": call,
        "situation": row.situation,
        "second_call": None,
        "messages": [*shown, made],
    }
    again = _ask_again(setup, run, row, asked_with=None)
    return update | again | {"messages": [*shown, made, *again.get("messages", ())]}


def recorded_result(state: EpisodeState) -> dict[str, Any]:
    """In the place of `tools`: what the call returned when it was made."""
    setup = Setup.of(state)
    run = RecordedRun.open(Path(str(setup.run)))
    row = _decision(run, state["played"] or 0)
    if row is None:
        raise InputError(f"{run.path} no longer has decision {state['played']}")
    if state.get("call") not in (None, _recorded_call(row)) or state.get("task"):
        raise Refused(
            "a recording cannot be driven elsewhere, so its call and task cannot be edited. "
            "Set them to null, and set responder or prompt_dir to ask again"
        )
    second = state.get("second_call")
    update = _ask_again(setup, run, row, asked_with=second["asked_with"] if second else None)
    result = transcript.remark(f"{row.note.tool} returned: {row.note.result}", "recording")
    note = row.note.model_dump(exclude_none=True)
    return update | {
        "call": None,
        "situation": None,
        "rationales": [*(state.get("rationales") or ()), note],
        "messages": [*update.get("messages", ()), result],
    }


def _ask_again(
    setup: Setup, run: RecordedRun, row: DecisionRow, *, asked_with: str | None
) -> dict[str, Any]:
    """Only when the input names a responder or prompts, so that nothing is spent unasked."""
    if not (setup.responder or setup.prompt_dir):
        return {}
    settings = setup.settings()
    try:
        prompts = Prompts(settings.prompt_dir)
        if asked_with == (key := f"{settings.responder} with prompts {prompts.version}"):
            return {}
        model = connect(settings)
    except InputError as error:
        raise Refused(str(error)) from None

    situation, draft = _situation(row), _draft(run.question)
    pictures = _pictures(run, row) if settings.show_images is not False else []
    receipt: Receipt | None = None
    if situation:
        request: ModelRequest = prompts.decision(situation, pictures, model)
    else:
        request = prompts.classification(run.question, draft, model)
    if model:
        with closing(model):
            model.wait_ready(_WARM_UP_SECONDS)
            receipt = model.call(replace(request, check=lambda call: refusal(call, situation)))
        made, shown = receipt.call, transcript.sent(receipt)
    else:
        made = rules.decide(situation) if situation else ToolCall("set_task", task_arguments(draft))
        shown = transcript.request(None, request.user, [])

    second: dict[str, Any] = {"asked_with": key, "tool": None, "args": {}}
    messages: list[AnyMessage] = [transcript.remark(f"Asked again: {key}.", "recording"), *shown]
    if made is None:
        why = receipt.error if receipt else "nothing fits"
        messages.append(transcript.remark(f"There is no second call: {why}", "recording"))
    else:
        call = Call(tool=made.name, args=made.args, by="model" if model else "rules", fallback=None)
        second |= {"tool": made.name, "args": made.args, "by": call["by"]}
        same = (made.name, {**made.args, "rationale": ""}) == (
            row.note.tool,
            {**row.note.args, "rationale": ""},
        )
        verdict = "It is the recorded call." if same else f"It differs. {_ENDS_HERE}"
        messages += [
            transcript.tool_call(call, transcript.new_id(), receipt),
            transcript.remark(verdict, "recording"),
        ]
    return {"second_call": second, "messages": messages}


def _ending(run: RecordedRun) -> dict[str, Any]:
    if final := run.answer():
        end = transcript.remark(f"The recording ends here, at {final.seconds:.1f} s.", "recording")
        answer = final.answer.model_dump(mode="json")
        return {"answer": answer, "messages": [end, transcript.answer(final.answer)]}
    seconds = max((row.seconds for row in run.ticks()), default=0.0)
    return transcript.failure(f"the recording ends at {seconds:.1f} s, before any answer")


def _decision(run: RecordedRun, number: int) -> DecisionRow | None:
    return next(itertools.islice(run.decisions(), max(number - 1, 0), None), None)


def _recorded_call(row: DecisionRow) -> Call:
    arguments = {**row.note.args, "rationale": row.note.rationale}
    return Call(tool=row.note.tool, args=arguments, by=row.note.by, fallback=None)


def _situation(row: DecisionRow) -> Situation | None:
    try:
        return Situation.model_validate(row.situation) if row.situation else None
    except ValueError:
        raise InputError(f"the decision at {row.seconds:.1f} s is damaged") from None


def _draft(question: str) -> Task | None:
    with suppress(InputError):
        return parse_question(question)
    return None


def _pictures(run: RecordedRun, row: DecisionRow) -> list[np.ndarray]:
    pictures = []
    for path in filter(None, map(run.media, row.images)):
        try:
            pictures.append(read_picture(path))
        except OSError:
            log.warning("%s is damaged, and is left out", path)
    return pictures
