"""What a restarted node needs in order to tell whether it is still in the same run.

The agent saves its maps at each decision, which may be a whole room ago. So the node also notes,
every second, where the robot is, what the clock says, and the answer once there is one.
"""

from __future__ import annotations

import logging
import math
from functools import cache
from pathlib import Path
from typing import Literal

from pydantic import BaseModel, ConfigDict, ValidationError

from xiao_hei_vln.errors import InputError
from xiao_hei_vln.messages import OdomPose, VLMOutput
from xiao_hei_vln.outputs import has_mark, write_output
from xiao_hei_vln.ros.sensors import TOP_SPEED

log = logging.getLogger(__name__)

FILE_NAME = "node_state.json"
_MARK = rb'\A\{"version":\d+,"question":'
# Left alone, the robot drives on to its last waypoint, which is never farther than this.
RUN_ON_METRES = 8.0
# Room for a simulator whose clock runs slower or faster than the wall's.
STAMP_SLACK_SECONDS = 60.0


class Heartbeat(BaseModel):
    """`saved_at` is wall time; `tick_seconds` and `clock_start` are on the tick clock.

    `monotonic` is the machine's own clock, which nobody sets, and holds during the boot `boot_id`.
    """

    model_config = ConfigDict(allow_inf_nan=False)

    version: Literal[1] = 1
    question: str
    saved_at: float
    tick_id: int
    tick_seconds: float
    clock_start: float
    pose: OdomPose
    answer: VLMOutput | None = None
    boot_id: str = ""
    monotonic: float = 0.0

    def age(self, wall: float, monotonic: float) -> float:
        """A robot's wall clock steps when it first reaches a time server, so it comes second."""
        if self.boot_id and self.boot_id == boot_id():
            return monotonic - self.monotonic
        return wall - self.saved_at

    def write(self, folder: Path) -> None:
        """Raises OSError if it cannot be written."""
        try:
            write_output(folder / FILE_NAME, self.model_dump_json(), _MARK)
        except InputError as error:
            raise OSError(str(error)) from None

    @classmethod
    def read(cls, folder: Path) -> Heartbeat | None:
        try:
            return cls.model_validate_json((folder / FILE_NAME).read_bytes())
        except FileNotFoundError:
            return None
        except (OSError, ValidationError):
            log.warning("%s cannot be read, so no run is resumed", folder / FILE_NAME)
            return None

    @staticmethod
    def remove(folder: Path) -> None:
        if has_mark(folder / FILE_NAME, _MARK):
            (folder / FILE_NAME).unlink(missing_ok=True)

    def why_not(self, question: str, pose: OdomPose, age: float) -> str | None:
        """Why the run cannot go on from `pose`, `age` seconds later; None if it can."""
        if question != self.question:
            return "its question was another"
        stamps_moved = pose.header.seconds - self.pose.header.seconds
        if not 0 <= stamps_moved <= age + STAMP_SLACK_SECONDS:
            return "the odometry's clock has started again"
        metres = math.dist(pose.xy, self.pose.xy)
        if metres > min(RUN_ON_METRES, 1.0 + TOP_SPEED * age):
            return f"the robot is {metres:.1f} m from where it was"
        # A relaunched system is at the origin, which may well be within reach of the last pose.
        if _at_origin(pose, 0.05) and not _at_origin(self.pose, 0.1):
            return "the odometry is back at its origin"
        return None


@cache
def boot_id() -> str:
    try:
        return Path("/proc/sys/kernel/random/boot_id").read_text("utf-8").strip()
    except OSError:
        return ""


def _at_origin(pose: OdomPose, tolerance: float) -> bool:
    return math.hypot(*pose.xy) < tolerance and abs(pose.yaw) < tolerance
