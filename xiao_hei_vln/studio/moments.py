"""A stepper as plain arrays and JSON, and back."""

from __future__ import annotations

import json
from collections.abc import Mapping
from typing import Any

import numpy as np

from xiao_hei_vln.errors import InputError
from xiao_hei_vln.runtime.migration import renamed
from xiao_hei_vln.runtime.paused_tick import PausedTick
from xiao_hei_vln.studio.state import Refused
from xiao_hei_vln.studio.stepper import Stepper

VERSION = 2


def capture(stepper: Stepper) -> dict[str, np.ndarray]:
    index = {
        "version": VERSION,
        "setup": stepper.setup.fixed(),
        "world": stepper.world.state(),
        "perceived": stepper.perceived,
        "task": stepper.task,
        "call": [stepper.call, stepper.call_id],
    }
    text = json.dumps(index).encode()
    return {**stepper.responder.save_tick(), "moment": np.frombuffer(text, np.uint8)}


def restore(
    stepper: Stepper, arrays: Mapping[str, np.ndarray], state: Mapping[str, Any]
) -> dict[str, Any]:
    """Bring a new stepper to a saved moment. Returns what an older save held of today's state."""
    try:
        index, moved = json.loads(arrays["moment"].tobytes()), {}
        if index["version"] == 1:
            arrays = {**arrays, "tick": _tick_of_version_1(index)}
            moved = _state_of_version_1(index)
            index["setup"], index["task"] = {"question": index["question"]}, state.get("task")
            index["perceived"] = index["perceived"] and renamed(index["perceived"])
        elif index["version"] != VERSION:
            raise InputError(f"this checkpoint's save has version {index['version']}; upgrade")
        for name, value in index["setup"].items():
            if stepper.setup.fixed()[name] != value:
                raise Refused(f"a fork cannot change the {name}, which is {value!r}")
        stepper.world.restore(index["world"])
        snapshot = stepper.world.sense()
        if snapshot is None:
            raise InputError("the world ends before this checkpoint")
        stepper.responder.restore_tick(snapshot, arrays)
        stepper.is_in_tick, stepper.perceived, stepper.task = (
            True,
            index["perceived"],
            index["task"],
        )
        stepper.call, stepper.call_id = index["call"]
    except InputError:
        raise
    except (LookupError, TypeError, ValueError) as error:
        raise InputError(f"this checkpoint's save is damaged ({error!r})") from None
    return moved


def _tick_of_version_1(index: Mapping[str, Any]) -> np.ndarray:
    seconds, serial, status = index["tick"]
    leg = dict(zip(("serial", "path", "heading", "slack"), index["leg"] or (), strict=False))
    fields = {
        "clock_start": 0.0,
        "seconds": seconds,
        "spent": index["calls"],
        "serial": serial,
        "status": status,
        "look": index["look"],
        "leg": {**leg, "keep_outs": []} if leg else None,
        "progress": {name.lstrip("_"): value for name, value in index["follower"].items()},
        "motion": {name.lstrip("_"): value for name, value in index["pilot"].items()},
        "waypoint": index["waypoint"],
    }
    return PausedTick.model_validate(fields).to_array()


def _state_of_version_1(index: Mapping[str, Any]) -> dict[str, Any]:
    offers = [
        dict(zip(("xy", "value", "purpose", "object_id"), view, strict=True))
        for view in index["views"]
    ]
    kept = {name: index[name] for name in ("situation", "look_again", "look_failed_at")}
    return {**kept, "viewpoints": offers, "receipt": None}
