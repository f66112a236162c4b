"""The parts of the agent that a robot's profile chooses."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass

from xiao_hei_vln.errors import InputError
from xiao_hei_vln.messages import VLMInput
from xiao_hei_vln.navigation.planner import CHALLENGE_BODY, Body
from xiao_hei_vln.robot.challenge import WaypointNavigator
from xiao_hei_vln.robot.depth import DepthSensing
from xiao_hei_vln.robot.nav2 import Nav2Navigator
from xiao_hei_vln.robot.navigator import Navigator
from xiao_hei_vln.robot.profile import load_profile
from xiao_hei_vln.settings import Settings


@dataclass(frozen=True)
class Robot:
    """Nothing above this knows which robot it is.

    Attributes:
        sense: Gives a snapshot the clouds that the maps are built from.
        camera: The setting of that name. An RGB-D robot's images come with their own poses.
    """

    body: Body
    sense: Callable[[VLMInput], VLMInput]
    navigator: Navigator
    camera: str


def build_robot(settings: Settings) -> Robot:
    profile = load_profile(settings.robot)
    if profile.kind == "challenge":
        return Robot(CHALLENGE_BODY, _as_it_is, WaypointNavigator(), settings.camera)
    body = Body(profile.radius, stops_anywhere=True, speed=profile.speed)
    return Robot(body, DepthSensing(profile), Nav2Navigator(profile), "0,0,0")


def _as_it_is(snapshot: VLMInput) -> VLMInput:
    if snapshot.depth is not None:
        raise InputError(
            "a snapshot has depth, which the challenge robot lacks; set XIAO_HEI_ROBOT"
        )
    return snapshot
