"""States that an earlier release stored, as this one holds them."""

from __future__ import annotations

import math
from collections.abc import Mapping
from typing import Any, cast

import numpy as np

from xiao_hei_vln.errors import InputError
from xiao_hei_vln.graph.state import STATE_VERSION, State
from xiao_hei_vln.mission.legs import leg_as_json
from xiao_hei_vln.mission.state import Trigger
from xiao_hei_vln.navigation.follower import Leg

RENAMED = {
    "due": "trigger",
    "due_at": "triggered_at",
    "basis": "evidence_at_decision",
    "digesting": "ticks_to_settle",
}


def upgraded(stored: Mapping[str, Any], arrays: Mapping[str, np.ndarray]) -> State:
    """Version 1 kept the leg and the lists of places in the saved `arrays`."""
    version = stored.get("state_version") or 1
    if version > STATE_VERSION:
        raise InputError(f"the checkpoint has version {version}; upgrade Xiao Hei to read it")
    if version == STATE_VERSION or "task" not in stored:
        return cast(State, dict(stored))
    state: dict[str, Any] = renamed(stored) | {
        "state_version": STATE_VERSION,
        "viewpoints": [],
        "tried": arrays["tried"].tolist(),
        "stall_points": arrays["snags"].tolist(),
    }
    if goal := state.get("goal"):
        serial, heading, slack = arrays["leg"].tolist()
        heading = None if math.isnan(heading) else heading
        leg = Leg(serial=int(serial), path=arrays["path"], heading=heading, slack=slack)
        state["goal"] = {"pausing": False, **goal, "leg": leg_as_json(leg)}
    return cast(State, state)


def renamed(stored: Mapping[str, Any]) -> dict[str, Any]:
    """Version 1's keys under their present names. Its triggers were sentences."""
    state = {RENAMED.get(name, name): value for name, value in stored.items()}
    if sentence := stored.get("due"):
        known = {
            "a step has been met": Trigger.STEP_MET,
            "the budget is exhausted": Trigger.EXHAUSTED,
        }
        state["trigger"] = known.get(sentence, Trigger.NEW_EVIDENCE).value
    return state
