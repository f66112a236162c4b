"""A simulation as plain arrays and JSON, and back."""

from __future__ import annotations

import json
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np
from pydantic import BaseModel

from xiao_hei_vln.errors import InputError
from xiao_hei_vln.graph.context import Tick
from xiao_hei_vln.graph.events import Look
from xiao_hei_vln.graph.state import State
from xiao_hei_vln.messages import ImageFrame, OdomPose, WaypointPathResponse
from xiao_hei_vln.navigation.follower import Leg
from xiao_hei_vln.navigation.viewpoints import View
from xiao_hei_vln.prompts.situation import Situation
from xiao_hei_vln.runtime.question import restore_workspace
from xiao_hei_vln.studio.simulation import Simulation

VERSION = 1


def capture(simulation: Simulation) -> dict[str, np.ndarray]:
    context, agent = simulation.context, simulation.agent
    space, tick, look = context.space, context.tick, context.look
    leg = agent.pilot.follower.leg  # the robot drives the old leg while a call takes its second
    index = {
        "version": VERSION,
        "question": simulation.setup.question,
        "world": simulation.world.state(),
        "tick": [tick.seconds, tick.leg, tick.status],
        "perceived": simulation.perceived,
        "call": [simulation.call, simulation.call_id],
        "situation": context.situation,
        "views": [
            [v.xy, v.value, v.purpose, v.subject and v.subject.object_id] for v in space.views
        ],
        "look": look and [look.seconds, look.frame.header.seconds, look.pose],
        "calls": context.calls,
        "look_failed_at": context.look_failed_at,
        "look_again": space.look_again,
        "leg": leg and [leg.serial, leg.path, leg.heading, leg.slack],
        "waypoint": agent.waypoint,
        "pilot": _plain_fields(agent.pilot),
        "follower": _plain_fields(agent.pilot.follower),
    }
    text = json.dumps(index, default=_as_json)
    pixels = {"panorama": look.frame.rgb()} if look else {}
    return {**space.to_arrays(), **pixels, "moment": np.frombuffer(text.encode(), np.uint8)}


def restore(simulation: Simulation, arrays: Mapping[str, np.ndarray], state: State) -> None:
    """Bring a new simulation to a saved moment. `state` is that of the checkpoint that names it."""
    try:
        index = json.loads(arrays["moment"].tobytes())
        if index["version"] != VERSION:
            raise InputError(
                f"this checkpoint's save has version {index['version']}, not {VERSION}"
            )
        if index["question"] != simulation.setup.question:
            raise InputError("a fork cannot change the question")
        simulation.world.restore(index["world"])
        simulation.snapshot = simulation.sense()
        simulation.perceived = index["perceived"]
        simulation.call, simulation.call_id = index["call"]
        _restore_context(simulation, index, arrays, state)
        _restore_steering(simulation, index)
    except InputError:
        raise
    except (LookupError, TypeError, ValueError) as error:
        raise InputError(f"this checkpoint's save is damaged ({error!r})") from None


def _restore_context(
    simulation: Simulation, index: dict[str, Any], arrays: Mapping[str, np.ndarray], state: State
) -> None:
    context = simulation.context
    assert simulation.snapshot is not None
    space = context.space = restore_workspace(arrays, state, simulation.settings)
    space.look_again = index["look_again"]
    space.views = [
        View((x, y), value, purpose, None if subject is None else space.item(subject))
        for (x, y), value, purpose, subject in index["views"]
    ]
    context.begin(Tick([simulation.snapshot], *index["tick"]))
    context.calls, context.look_failed_at = index["calls"], index["look_failed_at"]
    context.situation = index["situation"] and Situation.model_validate(index["situation"])
    if index["look"]:
        seconds, stamp, pose = index["look"]
        frame = ImageFrame.from_rgb(arrays["panorama"], stamp)
        context.look = Look(seconds, frame, OdomPose.model_validate(pose), ())


def _restore_steering(simulation: Simulation, index: dict[str, Any]) -> None:
    agent, space = simulation.agent, simulation.context.space
    assert simulation.snapshot is not None
    agent.pilot.steer(simulation.snapshot)  # with no leg yet, this only takes in pose and terrain
    if index["leg"]:
        serial, path, heading, slack = index["leg"]
        leg = Leg(serial, np.array(path, float).reshape(-1, 2), heading, slack=slack)
        keep_outs = [zone for zone in space.keep_outs() if zone.certain]
        agent.pilot.follower.follow(replace(leg, keep_outs=keep_outs))
    _set_fields(agent.pilot, index["pilot"])
    _set_fields(agent.pilot.follower, index["follower"])
    agent.waypoint = index["waypoint"] and WaypointPathResponse.model_validate(index["waypoint"])


def _plain_fields(owner: object) -> dict[str, Any]:
    """Its counters, flags and points. All else is derived from the snapshot and the leg."""
    plain = int | float | str | tuple | np.generic
    return {name: value for name, value in vars(owner).items() if isinstance(value, plain)}


def _set_fields(owner: object, fields: Mapping[str, Any]) -> None:
    vars(owner).update({k: tuple(v) if isinstance(v, list) else v for k, v in fields.items()})


def _as_json(value: BaseModel | np.ndarray | np.generic) -> Any:
    return value.model_dump(mode="json") if isinstance(value, BaseModel) else value.tolist()
