"""Who decides. With a model configured the model does, and the rules catch it when it falls."""

from __future__ import annotations

import logging

import numpy as np

from xiao_hei_vln.graph.context import Context
from xiao_hei_vln.graph.state import Call, State
from xiao_hei_vln.grounding.task import Task
from xiao_hei_vln.models.request import ModelRequest, ToolCall
from xiao_hei_vln.prompts.situation import Situation
from xiao_hei_vln.tools.base import Bench, refusal
from xiao_hei_vln.tools.goals import Update
from xiao_hei_vln.tools.registry import tool_named

log = logging.getLogger(__name__)


def ask_for_task(state: State, context: Context, draft: Task | None) -> tuple[Call, Update]:
    """The model's reading of the question, else a call that stands for the grammar's."""
    by_rules = ToolCall("set_task", {})
    context.situation = context.receipt = None
    if context.model is None:
        return _call(by_rules, "rules"), {}
    request = context.prompts.classification(state["question"], draft)
    call, update = _ask(state, context, request, by_rules, share=0.4)
    return call or _call(by_rules, "rules"), update


def ask_for_move(
    state: State, context: Context, situation: Situation, by_rules: ToolCall | None
) -> tuple[Call | None, Update]:
    context.situation, context.receipt = situation, None
    spent = situation.tick > situation.max_ticks
    if context.model is None or spent or not situation.tools:
        return _call(by_rules, "rules") if by_rules else None, {}
    request = context.prompts.decision(situation, _images(situation, context), context.model)
    # Whenever the rules would commit, the model's own commit stands.
    rules_commit = by_rules is None or by_rules.name == "commit_count"
    early = situation.count.objection() if situation.count and not rules_commit else None
    # A route must still be driven after the last decision, and a mere answer need not be.
    share = 0.25 if situation.kind == "instruction_following" else 0.8
    return _ask(state, context, request, by_rules, share=share, early=early)


def _ask(
    state: State,
    context: Context,
    request: ModelRequest,
    by_rules: ToolCall | None,
    *,
    share: float,
    early: str | None = None,
) -> tuple[Call | None, Update]:
    assert context.model is not None
    bench = Bench(context.space, state)

    def check(call: ToolCall) -> str | None:
        if early and call.name == "commit_count":
            return f"It is too early to commit: {early}. Go to a viewpoint."
        return refusal(tool_named(call.name), bench, call.args)

    update: Update = {}
    if context.model_is_warming:
        problem = "the model is warming up"
    else:
        context.spend_call(share)
        checked = ModelRequest(
            request.system, request.user, request.tools, request.images, check, request.purpose
        )
        context.receipt = receipt = context.model.call(checked)
        update["model_calls"] = state.get("model_calls", 0) + bool(receipt.attempts)
        if receipt.call:
            return _call(receipt.call, "model"), update
        problem = (
            "the model could not be reached" if receipt.outage else "the model gave no valid call"
        )
        if not state.get("fallbacks") and not context.cancelled:
            log.warning("The rules decided, because %s: %s", problem, receipt.error)
    update["fallbacks"] = state.get("fallbacks", 0) + 1
    return _call(by_rules, "rules", problem) if by_rules else None, update


def _call(call: ToolCall, by: str, fallback: str | None = None) -> Call:
    return Call(tool=call.name, args=call.args, by=by, fallback=fallback)


def _images(situation: Situation, context: Context) -> list[np.ndarray]:
    if not context.shows_images:
        return []
    item = None if situation.inspecting is None else context.space.item(situation.inspecting)
    crop = context.space.maps.objects.crop(item.object_id) if item else None
    if crop is not None:
        return [crop]
    return [context.look.frame.rgb()] if context.look else []
