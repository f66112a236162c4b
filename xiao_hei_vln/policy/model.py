"""Who decides. With a model configured the model does, and the rules take over when it fails."""

from __future__ import annotations

import logging
from dataclasses import dataclass, replace

import numpy as np

from xiao_hei_vln.language.task import Task
from xiao_hei_vln.mission.budget import BUDGET
from xiao_hei_vln.mission.clock import Clock
from xiao_hei_vln.mission.state import Update, merged
from xiao_hei_vln.mission.workspace import Workspace
from xiao_hei_vln.models.client import ModelClient
from xiao_hei_vln.models.receipts import Receipt
from xiao_hei_vln.models.request import ModelRequest, ToolCall
from xiao_hei_vln.policy.attention import ANSWERS, unchecked
from xiao_hei_vln.policy.checks import TOO_EARLY, refusal
from xiao_hei_vln.policy.decisions import Call, Choice
from xiao_hei_vln.policy.pictures import compose
from xiao_hei_vln.prompts.render import Prompts
from xiao_hei_vln.prompts.situation import Situation
from xiao_hei_vln.settings import Settings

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

    @property
    def is_warming(self) -> bool:
        return self.model is not None and self.model.state() == "warming"

    @property
    def sees(self) -> bool:
        """Whether there is a model that gets pictures. `scene_gemini` gets them in any world."""
        settings = self.settings
        always = settings.responder == "scene_gemini" and settings.show_images is not False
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

        share = _ROUTE_SHARE if situation.kind == "instruction_following" else _ANSWER_SHARE
        to_check = unchecked(space, situation) if self.sees and not self.is_warming else []
        receipts: list[Receipt] = []
        update: Update = {}
        if situation.inspecting is not None and not situation.exhausted:
            receipts += self._name(space, situation, share)
        elif to_check and by_rules and by_rules.name in ANSWERS:
            update = self._check(space, situation, to_check, receipts, share)
        if not (receipts and receipts[-1].call):
            # A picture that went unnamed is no reason for the rules to take over.
            situation.inspecting, situation.checking = None, []
            request = self.prompts.decision(situation, self._pictures(space, situation), self.model)
            receipts += self._ask(space, request, situation, share)
            answer = receipts[-1].call if receipts else None
            if answer and answer.name in ANSWERS and to_check and not update:
                # The answer waits for the check. If that comes to nothing, the answer stands.
                checks: list[Receipt] = []
                update = self._check(space, situation, to_check, checks, share)
                receipts = receipts + checks if situation.checking else checks + receipts
        choice = self._settle(space, receipts, situation, by_rules)
        return replace(choice, update=merged(choice.update, update))

    def _check(
        self,
        space: Workspace,
        situation: Situation,
        ids: list[int],
        receipts: list[Receipt],
        share: float,
    ) -> Update:
        """Have these objects named blind. They are not shown again, whatever the reply."""
        situation.checking = ids
        receipts += self._name(space.after({"checking": ids}), situation, share)
        if not (receipts and receipts[-1].call):
            situation.checking = []
        shown = space.state.get("seen_as", {}) | dict.fromkeys(map(str, ids), "")
        return {"checking": situation.checking, "seen_as": shown}

    def _name(self, space: Workspace, situation: Situation, share: float) -> list[Receipt]:
        if not (self.sees and (pictures := compose.for_naming(space, situation))):
            return []
        request = self.prompts.decision(situation, pictures, self.model)
        return self._ask(space, request, situation, share / 2)

    def _pictures(self, space: Workspace, situation: Situation) -> list[np.ndarray]:
        try:
            return compose.for_decision(space, situation) if self.sees else []
        except ValueError as error:  # a broken frame, which `perceive` reports as an outage
            log.debug("The decision goes without pictures: %s", error)
            return []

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

        self.clock.spend_call("model", share)
        return [self.model.call(replace(request, check=lambda c: refusal(c, situation, space)))]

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
            log.warning("The rules decided, because %s: %s", problem, receipt.error)
        call = _call(by_rules, "rules", problem) if by_rules else None
        return Choice(call, receipt, {**update, "fallbacks": 1})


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
