"""A tick that is open, as plain data, so that it can be taken up in another process."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import numpy as np
from pydantic import BaseModel, ConfigDict

from xiao_hei_vln.graph.context import Context, Tick
from xiao_hei_vln.messages import (
    FollowPath,
    ImageFrame,
    Intrinsics,
    OdomPose,
    Spin,
    Stop,
    VLMInput,
    WaypointPathResponse,
)
from xiao_hei_vln.mission.legs import leg_as_json, leg_from_json
from xiao_hei_vln.mission.observations import Look, Observations
from xiao_hei_vln.navigation.follower import Status
from xiao_hei_vln.robot.navigator import Navigator

_COMMANDS = {each.__name__: each for each in (FollowPath, Spin, Stop)}


class PausedTick(BaseModel):
    """What a `Responder` holds between `begin_tick` and `end_tick`, besides state and maps.

    Attributes:
        spent: Seconds that the tick's calls have cost so far.
        look: The latest look's time, its picture's stamp and its pose.
        leg: The one that the navigator drives, which a new goal has not replaced yet.
        progress, motion: What the navigator remembers.
        command: The class of `waypoint`, if it is one of Nav2's commands.
        intrinsics: Those of the latest look, if it was a plain frame.
    """

    model_config = ConfigDict(ser_json_inf_nan="constants")

    clock_start: float
    seconds: float
    spent: float
    serial: int | None
    status: Status
    ended: bool = False
    look: tuple[float, float, OdomPose] | None
    leg: dict[str, Any] | None
    progress: dict[str, Any]
    motion: dict[str, Any] | None = None
    waypoint: WaypointPathResponse | None
    command: str = ""
    intrinsics: Intrinsics | None = None

    def to_array(self) -> np.ndarray:
        return np.frombuffer(self.model_dump_json().encode(), np.uint8)


def save_tick(
    context: Context,
    navigator: Navigator,
    clock_start: float,
    waypoint: WaypointPathResponse | None,
    *,
    pixels: bool = True,
) -> dict[str, np.ndarray]:
    tick, look = context.tick, context.observations.latest_look
    paused = PausedTick(
        clock_start=clock_start,
        seconds=tick.seconds,
        spent=context.clock.spent,
        serial=tick.leg,
        status=tick.status,
        ended=tick.ended,
        look=(look.seconds, look.frame.header.seconds, look.pose) if look else None,
        leg=leg_as_json(navigator.leg) if navigator.leg else None,
        waypoint=waypoint,
        command=type(waypoint).__name__,
        intrinsics=look.frame.intrinsics if look else None,
        **navigator.save(),
    )
    picture = {"panorama": look.frame.rgb()} if look and pixels else {}
    return {**context.observations.to_arrays(exact=True), **picture, "tick": paused.to_array()}


def is_paused_at(arrays: Mapping[str, np.ndarray], snapshot: VLMInput) -> bool:
    if "tick" not in arrays:
        return False
    paused = PausedTick.model_validate_json(arrays["tick"].tobytes())
    return abs(paused.clock_start + paused.seconds - snapshot.seconds) < 1e-6


def restore_tick(
    context: Context, navigator: Navigator, snapshot: VLMInput, arrays: Mapping[str, np.ndarray]
) -> PausedTick:
    paused = PausedTick.model_validate_json(arrays["tick"].tobytes())
    context.observations = Observations.from_arrays(arrays, context.settings.camera_offset)
    if paused.look and "panorama" in arrays:
        seconds, stamp, pose = paused.look
        frame = ImageFrame.from_rgb(arrays["panorama"], stamp, paused.intrinsics)
        context.observations.latest_look = Look(seconds, frame, pose, ())
    context.observations.see(snapshot)
    context.begin(Tick([snapshot], paused.seconds, paused.serial, paused.status, paused.ended))
    context.clock.begin_tick(paused.seconds, paused.spent)
    navigator.steer(snapshot)  # with no leg yet, this only takes in pose and terrain
    navigator.follow(leg_from_json(paused.leg) if paused.leg else None)
    navigator.restore({"progress": paused.progress, "motion": paused.motion})
    if paused.waypoint and (command := _COMMANDS.get(paused.command)):
        paused.waypoint = command(waypoints=paused.waypoint.waypoints)
    return paused
