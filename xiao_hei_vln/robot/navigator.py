"""The seam between the agent's legs and a robot's way of driving them."""

from __future__ import annotations

from typing import Any, Protocol

from xiao_hei_vln.messages import OdomPose, VLMInput, WaypointPathResponse
from xiao_hei_vln.navigation.follower import Leg, Status


class Navigator(Protocol):
    """It reads only the latest snapshot, so it never waits for the graph."""

    @property
    def leg(self) -> Leg | None: ...

    @property
    def status(self) -> Status:
        """A leg ends as `arrived` only if the robot is at its end. Any other end is `stalled`."""

    @property
    def pose(self) -> OdomPose | None:
        """The latest that it believed."""

    @property
    def at_rest(self) -> bool:
        """Whether the robot is neither being driven nor has still to be stopped."""

    @property
    def is_turning(self) -> bool: ...

    def follow(self, leg: Leg | None) -> None:
        """Drive this leg from now on, or with None stop. The same serial changes nothing."""

    def steer(self, snapshot: VLMInput, *, held: bool = False) -> WaypointPathResponse | None:
        """The command for this tick, if any. It stops a robot that is `held` or has no pose."""

    def save(self) -> dict[str, Any]:
        """What it remembers of its leg, as plain data."""

    def restore(self, saved: dict[str, Any]) -> None:
        """After `follow`."""
