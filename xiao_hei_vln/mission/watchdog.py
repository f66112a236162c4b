"""Notices a robot that gets nowhere, whatever the cause."""

from __future__ import annotations

import math
from dataclasses import dataclass

from xiao_hei_vln.mission.failures import noted
from xiao_hei_vln.mission.state import MissionState, Standstill, Update, merged
from xiao_hei_vln.mission.workspace import Workspace


@dataclass(frozen=True)
class WatchdogConfig:
    """Progress is a move of `least_move` metres, or a new look. Times are in seconds.

    Attributes:
        patience: With no progress for this long, the plan is changed.
        stuck: After this long, the answer says that the robot was stuck.
        give_up: After this long, the goal is given up.
        longest_tick: A tick counts for no more, since a slow call is not a standstill.
    """

    least_move: float = 0.5
    patience: float = 8.0
    stuck: float = 16.0
    give_up: float = 24.0
    longest_tick: float = 2.0


WATCHDOG = WatchdogConfig()


def time_standstill(space: Workspace, now: float, *, excused: bool) -> Update:
    """Count this tick towards the standstill, unless the robot is `excused` or has progressed."""
    state, looks = space.state, len(space.observations.looks)
    last = state.get("standstill")
    if not last or last["looks"] != looks or math.dist(last["xy"], space.xy) > WATCHDOG.least_move:
        xy = [round(value, 2) for value in space.xy]
        fresh = Standstill(xy=xy, looks=looks, seconds=0, at=round(now, 2), replanned=0, set_out=0)
        return merged(Update(standstill=fresh), noted(state, {"drive": None}, now))
    passed = 0.0 if excused else min(max(now - last["at"], 0.0), WATCHDOG.longest_tick)
    seconds = round(last["seconds"] + passed, 2)
    update: Update = {"standstill": {**last, "seconds": seconds, "at": round(now, 2)}}
    if state["goal"] and seconds - last["set_out"] >= WATCHDOG.stuck:
        x, y = last["xy"]
        update |= noted(state, {"drive": f"at ({x:.1f}, {y:.1f})"}, now)
    elif not state["goal"]:
        update["standstill"]["set_out"] = seconds
    return update


def is_overdue(state: MissionState) -> bool:
    """Whether the present plan has had its time."""
    still = state.get("standstill")
    return still is not None and still["seconds"] - _planned(state) >= WATCHDOG.patience


def _planned(state: MissionState) -> float:
    still = state["standstill"]
    return max(still["replanned"], still["set_out"]) if state["goal"] else still["replanned"]


def is_hopeless(state: MissionState) -> bool:
    """Whether new plans for the same goal have brought nothing either."""
    still = state["standstill"]
    return still["seconds"] - still["set_out"] >= WATCHDOG.give_up


def replanned(state: MissionState) -> Update:
    """Give a new plan its own time."""
    still = state.get("standstill")
    return {"standstill": {**still, "replanned": still["seconds"]}} if still else {}
