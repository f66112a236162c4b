"""Who decides. With a model configured the model does, and the rules take over when it fails."""

from __future__ import annotations

import io
import logging
from dataclasses import dataclass, replace

import numpy as np
from PIL import Image

from xiao_hei_vln.language.task import Task
from xiao_hei_vln.mission.budget import BUDGET
from xiao_hei_vln.mission.clock import Clock
from xiao_hei_vln.mission.map_picture import map_png
from xiao_hei_vln.mission.state import Update
from xiao_hei_vln.mission.workspace import Workspace
from xiao_hei_vln.models.client import ModelClient
from xiao_hei_vln.models.receipts import Receipt
from xiao_hei_vln.models.request import ModelRequest, ToolCall
from xiao_hei_vln.policy.decisions import Call, Choice
from xiao_hei_vln.prompts.render import Prompts
from xiao_hei_vln.prompts.situation import Situation
from xiao_hei_vln.settings import Settings
from xiao_hei_vln.tools.base import ToolContext, refusal
from xiao_hei_vln.tools.registry import tool_named

log = logging.getLogger(__name__)

_TOO_EARLY = "It is too early to commit"
_WARMING = "the model is warming up"
# The share of the time left that one call may take. A route must still be driven afterwards.
_TASK_SHARE, _ROUTE_SHARE, _ANSWER_SHARE = 0.4, 0.25, 0.8


@dataclass(frozen=True)
class Policy:
    """It keeps nothing between decisions. With no `model`, the rules decide."""

    settings: Settings
    model: ModelClient | None
    prompts: Prompts
    clock: Clock
    shows_images: bool = True

    @property
    def is_warming(self) -> bool:
        return self.model is not None and self.model.state() == "warming"

    @property
    def most_decisions(self) -> int:
        return self.settings.qwen_max_ticks if self.model else BUDGET.most_decisions

    def choose_task(self, space: Workspace, draft: Task | None) -> Choice:
        """The model's reading of the question, else a call that stands for the grammar's."""
        by_rules = ToolCall("set_task", {})
        if self.model is None:
            return Choice(_call(by_rules, "rules"))
        request = self.prompts.classification(space.state["question"], draft, self.model)
        return self._settle(space, self._ask(space, request, None, _TASK_SHARE), None, by_rules)

    def choose_move(
        self, space: Workspace, situation: Situation, by_rules: ToolCall | None
    ) -> Choice:
        # Only a route can outlast the ticks: the last one sets it off, and it must still be driven.
        if self.model is None or situation.tick > situation.max_ticks or not situation.tools:
            return Choice(_call(by_rules, "rules") if by_rules else None)
        if by_rules and by_rules.name == "go_to_viewpoint" and self._sweeps_first:
            # `tools` counts every call, but the sweep is to use none of the model's ticks.
            uncounted: Update = {"decisions": space.state["decisions"] - 1}
            return Choice(_call(by_rules, "rules"), update=uncounted)

        share = _ROUTE_SHARE if situation.kind == "instruction_following" else _ANSWER_SHARE
        receipts: list[Receipt] = []
        if crop := self._crop(space, situation):
            request = self.prompts.decision(situation, crop, self.model)
            receipts += self._ask(space, request, situation, share / 2)
        if not (receipts and receipts[-1].call):
            # A picture that went unnamed is no reason for the rules to take over.
            situation.inspecting = None
            request = self.prompts.decision(situation, self._pictures(space, situation), self.model)
            receipts += self._ask(space, request, situation, share)
        return self._settle(space, receipts, situation, by_rules)

    @property
    def _sweeps_first(self) -> bool:
        return self.settings.responder == "scene_gemini" and self.settings.exploration == "sweep"

    def _ask(
        self, space: Workspace, request: ModelRequest, situation: Situation | None, share: float
    ) -> list[Receipt]:
        """The call's receipt, or none while the model is warming up."""
        assert self.model is not None
        if self.is_warming:
            return []

        def check(call: ToolCall) -> str | None:
            early = premature(call, situation)
            return early or refusal(tool_named(call.name), ToolContext(space), call.args)

        self.clock.spend_call("model", share)
        return [self.model.call(replace(request, check=check))]

    def _settle(
        self,
        space: Workspace,
        receipts: list[Receipt],
        situation: Situation | None,
        by_rules: ToolCall | None,
    ) -> Choice:
        receipt = receipts[-1] if receipts else None
        update: Update = {"model_calls": sum(bool(each.attempts) for each in receipts)}
        if receipt and receipt.call:
            return Choice(_call(receipt.call, "model"), receipt, update)
        problem = _problem(receipt, situation)
        earlier = [row for row in space.state.get("rationales", []) if row["by"] == "rules"]
        warned = any(_WARMING not in (row.get("warning") or _WARMING) for row in earlier)
        if receipt and not warned and not self.clock.cancelled:
            log.warning("The rules decided, because %s. %s", problem, receipt.error)
        call = _call(by_rules, "rules", problem) if by_rules else None
        return Choice(call, receipt, {**update, "fallbacks": 1})

    def _crop(self, space: Workspace, situation: Situation) -> list[np.ndarray]:
        if situation.inspecting is None or situation.exhausted or not self.shows_images:
            return []
        item = space.item(situation.inspecting)
        crop = space.maps.objects.crop(item.object_id) if item else None
        return [] if crop is None else [crop]

    def _pictures(self, space: Workspace, situation: Situation) -> list[np.ndarray]:
        look, shown = space.observations.latest_look, self.shows_images or situation.floor_map
        pictures = [look.frame.rgb()] if look and shown else []
        if situation.floor_map:
            pictures.append(np.asarray(Image.open(io.BytesIO(map_png(space))).convert("RGB")))
        return pictures


def premature(call: ToolCall, situation: Situation | None) -> str | None:
    """Why the counting protocol turns a call back, if it does."""
    if situation and situation.too_early and call.name == "commit_count":
        return f"{_TOO_EARLY}: {situation.too_early}. Call go_to_viewpoint."
    return None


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
