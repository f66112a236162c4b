"""A goal's leg as plain JSON, and back as what the follower drives."""

from __future__ import annotations

from dataclasses import fields
from typing import Any

from pydantic import TypeAdapter

from xiao_hei_vln.mission.observations import places
from xiao_hei_vln.mission.state import Goal
from xiao_hei_vln.navigation.follower import Leg
from xiao_hei_vln.navigation.zones import KeepOut

_ZONES = TypeAdapter(list[KeepOut])
_POINTS = ("path", "hazards")


def leg_as_json(leg: Leg) -> dict[str, Any]:
    return {
        **{field.name: getattr(leg, field.name) for field in fields(leg)},
        **{name: getattr(leg, name).round(3).tolist() for name in _POINTS},
        "keep_outs": _ZONES.dump_python(list(leg.keep_outs), mode="json", fallback=float),
    }


def leg_from_json(stored: dict[str, Any]) -> Leg:
    points = {name: places(stored.get(name, ())) for name in _POINTS}
    return Leg(**{**stored, **points, "keep_outs": _ZONES.validate_python(stored["keep_outs"])})


def leg_of(goal: Goal | None) -> Leg | None:
    return leg_from_json(goal["leg"]) if goal else None
