"""Who decides. With a model configured the model does, and the rules catch it when it falls."""

from __future__ import annotations

import io
import logging
from dataclasses import replace

import numpy as np
from PIL import Image

from xiao_hei_vln.graph.context import Context
from xiao_hei_vln.graph.state import Call, State, merged
from xiao_hei_vln.language.task import Task
from xiao_hei_vln.mission.goals import Update
from xiao_hei_vln.mission.map_picture import map_png
from xiao_hei_vln.models.receipts import Receipt
from xiao_hei_vln.models.request import ModelRequest, ToolCall
from xiao_hei_vln.prompts.situation import Situation
from xiao_hei_vln.tools.base import Bench, refusal
from xiao_hei_vln.tools.registry import tool_named

log = logging.getLogger(__name__)

_TOO_EARLY = "It is too early to commit"
_WARMING = "the model is warming up"


def ask_for_task(state: State, context: Context, draft: Task | None) -> tuple[Call, Update]:
    """The model's reading of the question, else a call that stands for the grammar's."""
    by_rules = ToolCall("set_task", {})
    context.situation = context.receipt = None
    if context.model is None:
        return _call(by_rules, "rules"), {}
    request = context.prompts.classification(state["question"], draft, context.model)
    update = _ask(state, context, request, share=0.4)
    call, update = _outcome(merged(state, update), context, by_rules, update)
    assert call is not None
    return call, update


def ask_for_move(
    state: State, context: Context, situation: Situation, by_rules: ToolCall | None
) -> tuple[Call | None, Update]:
    """The call to run. None if neither the model nor the rules have one."""
    context.situation, context.receipt = situation, None
    # Only a route can outlast the ticks: the last one sets it off, and it must still be driven.
    if context.model is None or situation.tick > situation.max_ticks or not situation.tools:
        return _call(by_rules, "rules") if by_rules else None, {}
    if by_rules and by_rules.name == "go_to_viewpoint" and _sweeps_first(context):
        # `act` counts every call, but the sweep is to use none of the model's ticks.
        return _call(by_rules, "rules"), {"decisions": state["decisions"] - 1}

    # A route must still be driven after the last decision, and a mere answer need not be.
    share = 0.25 if situation.kind == "instruction_following" else 0.8
    update: Update = {}
    if crop := _crop(situation, context):
        request = context.prompts.decision(situation, crop, context.model)
        update = _ask(state, context, request, share=share / 2)
    if not (context.receipt and context.receipt.call):
        # A picture that went unnamed is no reason for the rules to take over.
        situation.inspecting = None
        request = context.prompts.decision(situation, _pictures(situation, context), context.model)
        update |= _ask(merged(state, update), context, request, share=share)
    return _outcome(merged(state, update), context, by_rules, update)


def premature(call: ToolCall, situation: Situation | None) -> str | None:
    """Why the counting protocol turns a call back, if it does."""
    if situation and situation.too_early and call.name == "commit_count":
        return f"{_TOO_EARLY}: {situation.too_early}. Call go_to_viewpoint."
    return None


def _ask(state: State, context: Context, request: ModelRequest, *, share: float) -> Update:
    """Leaves the receipt in the context. There is none while the model is warming up."""
    assert context.model is not None
    if context.model_is_warming:
        return {}
    bench = Bench(context.space, state)

    def check(call: ToolCall) -> str | None:
        early = premature(call, context.situation)
        return early or refusal(tool_named(call.name), bench, call.args)

    context.spend_call(share)
    context.receipt = receipt = context.model.call(replace(request, check=check))
    return {"model_calls": state.get("model_calls", 0) + bool(receipt.attempts)}


def _outcome(
    state: State, context: Context, by_rules: ToolCall | None, update: Update
) -> tuple[Call | None, Update]:
    receipt = context.receipt
    if receipt and receipt.call:
        return _call(receipt.call, "model"), update
    problem = _problem(receipt, context.situation)
    warned = any(_WARMING not in (row.get("warning") or _WARMING) for row in _by_rules(state))
    if receipt and not warned and not context.cancelled:
        log.warning("The rules decided, because %s. %s", problem, receipt.error)
    update = update | {"fallbacks": state.get("fallbacks", 0) + 1}
    return _call(by_rules, "rules", problem) if by_rules else None, update


def _by_rules(state: State) -> list[dict]:
    return [row for row in state.get("rationales", []) if row["by"] == "rules"]


def _problem(receipt: Receipt | None, situation: Situation | None) -> str:
    if receipt is None:
        return _WARMING
    if receipt.outage:
        return "the model could not be reached"
    if situation and (receipt.error or "").startswith(_TOO_EARLY):
        return f"the model's commit was turned back ({situation.too_early})"
    return "the model gave no valid call"


def _call(call: ToolCall, by: str, fallback: str | None = None) -> Call:
    return Call(tool=call.name, args=call.args, by=by, fallback=fallback)


def _sweeps_first(context: Context) -> bool:
    return context.settings.responder == "scene_gemini" and context.settings.exploration == "sweep"


def _crop(situation: Situation, context: Context) -> list[np.ndarray]:
    if situation.inspecting is None or situation.exhausted or not context.shows_images:
        return []
    item = context.space.item(situation.inspecting)
    crop = context.space.maps.objects.crop(item.object_id) if item else None
    return [] if crop is None else [crop]


def _pictures(situation: Situation, context: Context) -> list[np.ndarray]:
    shown = context.shows_images or situation.floor_map
    pictures = [context.look.frame.rgb()] if context.look and shown else []
    if situation.floor_map:
        pictures.append(np.asarray(Image.open(io.BytesIO(map_png(context.space))).convert("RGB")))
    return pictures
