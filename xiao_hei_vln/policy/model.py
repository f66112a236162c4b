"""Who decides. With a model configured the model does, and the rules take over when it fails."""

from __future__ import annotations

import logging
from dataclasses import dataclass, replace
from typing import cast

import numpy as np

from xiao_hei_vln.language.task import Task
from xiao_hei_vln.mission.budget import BUDGET
from xiao_hei_vln.mission.clock import Clock
from xiao_hei_vln.mission.state import Update, merged
from xiao_hei_vln.mission.workspace import Workspace
from xiao_hei_vln.models.client import ModelClient
from xiao_hei_vln.models.receipts import Receipt
from xiao_hei_vln.models.request import ModelRequest, ToolCall
from xiao_hei_vln.policy.attention import ANSWERS, is_agreed, unchecked
from xiao_hei_vln.policy.checks import TOO_EARLY, refusal
from xiao_hei_vln.policy.decisions import Call, Choice
from xiao_hei_vln.policy.news import told
from xiao_hei_vln.policy.pictures import compose
from xiao_hei_vln.policy.second_thought import SecondThought
from xiao_hei_vln.prompts.render import Prompts
from xiao_hei_vln.prompts.situation import Situation
from xiao_hei_vln.settings import Settings
from xiao_hei_vln.tools.base import ToolContext
from xiao_hei_vln.tools.base import refusal as tool_refusal
from xiao_hei_vln.tools.registry import tool_named

log = logging.getLogger(__name__)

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
    draws_boxes: bool = False

    @property
    def is_warming(self) -> bool:
        return self.model is not None and self.model.state() == "warming"

    @property
    def sees(self) -> bool:
        """Whether there is a model that gets pictures. `scene_gemini` gets them in any world."""
        settings = self.settings
        always = settings.preset.whole_scene and settings.show_images is not False
        return self.model is not None and (self.shows_images or always)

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

        if by_rules and _is_a_formality(space, situation, by_rules):
            return Choice(_call(by_rules, "rules"))

        share = _ROUTE_SHARE if situation.kind == "instruction_following" else _ANSWER_SHARE
        can_check = self.sees and not self.is_warming
        to_check = unchecked(space, situation, own_boxes=self.draws_boxes) if can_check else []
        if held := space.state.get("held_call"):
            if choice := self._release(space, situation, cast(Call, held), to_check, share):
                return choice
            return self._decide(space, situation, by_rules, [], share)
        naming = Choice(None)
        if situation.inspecting is not None and not situation.exhausted:
            naming = self._name(space, situation, share)
        elif to_check and by_rules and by_rules.name in ANSWERS:
            naming, to_check = self._check(space, situation, to_check, share), []
        if naming.call:
            return naming
        # A picture that went unnamed is no reason for the rules to take over.
        choice = self._decide(space, situation, by_rules, to_check, share)
        return replace(choice, update=merged(naming.update, choice.update))

    def _decide(
        self,
        space: Workspace,
        situation: Situation,
        by_rules: ToolCall | None,
        to_check: list[int],
        share: float,
    ) -> Choice:
        """An answer that rests on objects still `to_check` is held, and logged as such."""
        situation.inspecting, situation.checking = None, []
        request = self.prompts.decision(situation, self._pictures(space, situation), self.model)
        choice = self._settle(
            space, self._ask(space, request, situation, share), situation, by_rules
        )
        call = choice.call
        is_held = call and call["by"] == "model" and call["tool"] in ANSWERS and to_check
        update: Update = {
            "told": told(situation),
            "held_call": dict(call) if call and is_held else None,
        }
        return replace(choice, update=merged(choice.update, update))

    def _release(
        self, space: Workspace, situation: Situation, held: Call, to_check: list[int], share: float
    ) -> Choice | None:
        """The check that a held answer waits for, and then that answer, if it is still valid."""
        update: Update = {"held_call": None}
        if to_check and space.state["rationales"][-1]["tool"] != "name_pictures":
            check = self._check(space, situation, to_check, share)
            if check.call:
                return check
            update = merged(check.update, update)
        stands = not tool_refusal(tool_named(held["tool"]), ToolContext(space), held["args"])
        return Choice(held, update=update) if stands else None

    def _check(
        self, space: Workspace, situation: Situation, ids: list[int], share: float
    ) -> Choice:
        """Have these objects named blind. They are not shown again, whatever the reply."""
        situation.checking = ids
        choice = self._name(space.after({"checking": ids}), situation, share)
        situation.checking = ids if choice.call else []
        shown = space.state.get("seen_as", {}) | dict.fromkeys(map(str, ids), "")
        update: Update = {"checking": situation.checking, "seen_as": shown}
        return replace(choice, update=merged(choice.update, update))

    def _name(self, space: Workspace, situation: Situation, share: float) -> Choice:
        """With no call if there is no picture, or the model gave no names."""
        receipt = None
        if self.sees and (pictures := compose.for_naming(space, situation)):
            request = self.prompts.decision(situation, pictures, self.model)
            receipt = self._ask(space, request, situation, share / 2)
        call = _call(receipt.call, "model") if receipt and receipt.call else None
        return Choice(call, receipt, _counted(receipt))

    def _pictures(self, space: Workspace, situation: Situation) -> list[np.ndarray]:
        try:
            return compose.for_decision(space, situation) if self.sees else []
        except ValueError as error:  # a broken frame, which `perceive` reports as an outage
            log.debug("The decision goes without pictures: %s", error)
            return []

    @property
    def _sweeps_first(self) -> bool:
        return self.settings.preset.whole_scene and self.settings.exploration == "sweep"

    def _ask(
        self, space: Workspace, request: ModelRequest, situation: Situation | None, share: float
    ) -> Receipt | None:
        """The call's receipt, or none while the model is warming up."""
        assert self.model is not None
        if self.is_warming:
            return None

        self.clock.spend_call("model", share)
        doubt = SecondThought(situation)
        checked = replace(request, check=lambda c: refusal(c, situation, space) or doubt(c))
        return self.model.call(checked)

    def _settle(
        self,
        space: Workspace,
        receipt: Receipt | None,
        situation: Situation | None,
        by_rules: ToolCall | None,
    ) -> Choice:
        update = _counted(receipt)
        if receipt and receipt.call:
            return Choice(_call(receipt.call, "model"), receipt, update)
        problem = _problem(receipt, situation)
        earlier = [row for row in space.state.get("rationales", []) if row["by"] == "rules"]
        warned = any(_WARMING not in (row.get("warning") or _WARMING) for row in earlier)
        if receipt and not warned and not self.clock.cancelled:
            log.warning("The rules decided, because %s: %s", problem, receipt.error)
        call = _call(by_rules, "rules", problem) if by_rules else None
        return Choice(call, receipt, {**update, "fallbacks": 1})


def _is_a_formality(space: Workspace, situation: Situation, by_rules: ToolCall) -> bool:
    """Whether all that is left is to end a route that went where the model sent it."""
    if by_rules.name != "finish_route":
        return False
    steps = [part for part in situation.parts if part.role == "step"]
    as_sent = is_agreed(space, len(steps)) and not any(part.skipped for part in steps)
    return as_sent or situation.tools == [by_rules.name]


def _counted(receipt: Receipt | None) -> Update:
    return {"model_calls": int(bool(receipt and receipt.attempts))}


def _problem(receipt: Receipt | None, situation: Situation | None) -> str:
    if receipt is None:
        return _WARMING
    if receipt.outage:
        return "the model could not be reached"
    if situation and (receipt.error or "").startswith(TOO_EARLY):
        return f"the model's commit was turned back ({situation.too_early})"
    return "the model gave no valid call"


def _call(call: ToolCall, by: str, fallback: str | None = None) -> Call:
    return Call(tool=call.name, args=call.args, by=by, fallback=fallback)
