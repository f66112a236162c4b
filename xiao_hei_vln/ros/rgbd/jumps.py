"""Tells when the map frame has moved so far that what was mapped in it is wrong."""

from __future__ import annotations

import math

from xiao_hei_vln.messages import OdomPose

# Smaller corrections are a localiser's daily work, and the agent's maps absorb them.
JUMP_METRES, JUMP_RADIANS = 1.0, 0.5


class JumpWatch:
    """Compares the base's motion in the map with its motion in the smooth odometry frame."""

    def __init__(self, top_speed: float) -> None:
        self._top_speed = top_speed
        self._last: tuple[OdomPose, OdomPose] | None = None

    def jump(self, in_map: OdomPose, in_odometry: OdomPose) -> str | None:
        """How far the pose has jumped since the last call, if that is too far."""
        now = in_map, in_odometry
        (map_then, odom_then), self._last = self._last or now, now
        turn, moved = (
            map_then.yaw - odom_then.yaw,
            complex(*in_odometry.xy) - complex(*odom_then.xy),
        )
        expected = complex(*map_then.xy) + moved * complex(math.cos(turn), math.sin(turn))
        metres = abs(complex(*in_map.xy) - expected)
        radians = abs(math.remainder(in_map.yaw - in_odometry.yaw - turn, math.tau))
        seconds = max(in_map.header.seconds - map_then.header.seconds, 0.0)
        if abs(moved) > JUMP_METRES + 2 * self._top_speed * seconds:  # the odometry was reset
            metres = math.dist(in_map.xy, map_then.xy)
        if metres > JUMP_METRES or radians > JUMP_RADIANS:
            return f"{metres:.1f} m and {math.degrees(radians):.0f} degrees"
        return None
