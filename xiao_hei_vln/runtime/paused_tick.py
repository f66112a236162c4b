"""A tick that is open, as plain data, so that it can be taken up in another process."""

from __future__ import annotations

from typing import Any

import numpy as np
from pydantic import BaseModel, ConfigDict

from xiao_hei_vln.messages import OdomPose, WaypointPathResponse
from xiao_hei_vln.navigation.follower import Progress, Status
from xiao_hei_vln.runtime.pilot import Motion


class PausedTick(BaseModel):
    """What a `Responder` holds between `begin_tick` and `end_tick`, besides state and maps.

    Attributes:
        spent: Seconds that the tick's calls have cost so far.
        look: The latest look's time, its picture's stamp and its pose.
        leg: The one that the follower drives, which a new goal has not replaced yet.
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
    progress: Progress
    motion: Motion
    waypoint: WaypointPathResponse | None

    def to_array(self) -> np.ndarray:
        return np.frombuffer(self.model_dump_json().encode(), np.uint8)
