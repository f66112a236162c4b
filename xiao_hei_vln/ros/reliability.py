"""When to ask a sensor's publisher to resend what is lost.

Best effort loses a whole image or cloud with any one of its fragments, at times nearly every one.
"""

from __future__ import annotations

from collections import deque
from collections.abc import Mapping

# Each is larger than Linux's default socket buffer, or shares that buffer with the camera.
LARGE = ("image", "registered_scan", "terrain", "terrain_ext")
# The slowest system that teams have measured sends them at 3 Hz.
LOW_RATE_HZ = 2.0
WINDOW_SECONDS = 3.0


class RateWatch:
    def __init__(self) -> None:
        self._readings: deque[tuple[float, Mapping[str, int]]] = deque()

    def starved(self, received: Mapping[str, int], now: float) -> list[str]:
        """The large topics that came too seldom, through a whole window of the system being up."""
        readings = self._readings
        if readings and received["odometry"] == readings[-1][1]["odometry"]:
            readings.clear()
        if received["odometry"]:
            readings.append((now, received))
        while len(readings) > 1 and now - readings[1][0] >= WINDOW_SECONDS:
            readings.popleft()
        if not readings or (seconds := now - readings[0][0]) < WINDOW_SECONDS:
            return []
        before = readings[0][1]
        return [name for name in LARGE if received[name] - before[name] < LOW_RATE_HZ * seconds]
