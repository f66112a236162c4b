"""Stamps for messages whose driver left the header at 0, or stuck at one value."""

from __future__ import annotations

from typing import Any

from xiao_hei_vln.messages import Stamp
from xiao_hei_vln.ros.convert import stamp_seconds


class Restamper:
    """Gives such a message the time at which it was recorded, on the odometry's clock.

    Args:
        start: The recorder's clock when the bag began. It stands in for the odometry's.
    """

    def __init__(self, start: float) -> None:
        self._offset = start
        # Each sensor's last message: its bytes, its own stamp and the one that it was given.
        self._last: dict[str, tuple[bytes, float, float]] = {}

    def mend(self, sensor: str, message: Any, raw: bytes, recorded: float) -> bool:
        """Change the header in place if need be, and say so. `recorded` counts from the start."""
        own = given = stamp_seconds(message)
        last_raw, last_own, last_given = self._last.get(sensor, (b"", None, 0.0))
        if own and raw == last_raw:
            given = last_given  # sent again, so it still shows the earlier moment
        elif not own or (own == last_own and recorded + self._offset > own):
            given = recorded + self._offset
        elif sensor == "odometry":
            self._offset = own - recorded
        self._last[sensor] = raw, own, given
        if given != own:
            stamp = Stamp.from_seconds(given)
            message.header.stamp.sec, message.header.stamp.nanosec = stamp.sec, stamp.nanosec
        return abs(given - own) > 0.1
