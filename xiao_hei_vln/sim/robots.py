"""The simulation of the robot that a profile describes."""

from __future__ import annotations

from typing import Any

from xiao_hei_vln.robot.profile import RobotProfile
from xiao_hei_vln.scenes.scene import Scene
from xiao_hei_vln.sim.rgbd.world import RgbdWorld
from xiao_hei_vln.sim.world import World


def make_world(scene: Scene, profile: RobotProfile, **options: Any) -> World | RgbdWorld:
    """`options` are that world's keywords."""
    if profile.kind == "challenge":
        return World(scene, **options)
    return RgbdWorld(scene, profile, **options)
