"""When to run the detector."""

from __future__ import annotations

import math
from dataclasses import dataclass

import numpy as np

from xiao_hei_vln.geometry import Vec2
from xiao_hei_vln.grounding.solution import SURE
from xiao_hei_vln.messages import OdomPose
from xiao_hei_vln.mission.observations import places
from xiao_hei_vln.mission.slow_looks import SLOW_LOOKS
from xiao_hei_vln.mission.state import MissionState, Trigger
from xiao_hei_vln.mission.workspace import Workspace


@dataclass(frozen=True)
class LookConfig:
    """A second look from one place repeats the first one's mistakes, so looks are spaced out.

    Attributes:
        same_place: Metres within which two looks count as one.
        spacing: Metres between looks while driving, and `close_spacing` near the answer.
        near_answer: Metres from the answer's objects within which `close_spacing` holds.
        fresh: Metres that a standing robot may be from where its picture was taken.
        turning: Radians a second from which a picture is passed over for the next one. It is
            blurred, and a small error in its stamp is a large one in its bearings.
        retry_seconds: The wait after a look has failed. It doubles with each failure in a row,
            up to `longest_retry_seconds`.
        ticks_to_settle: One tick detects and lifts, the next fits and solves, and a third decides.
    """

    same_place: float = 0.5
    spacing: float = 0.8
    close_spacing: float = 0.55
    near_answer: float = 3.0
    fresh: float = 0.35
    turning: float = 0.4
    retry_seconds: float = 2.0
    longest_retry_seconds: float = 20.0
    ticks_to_settle: int = 2


LOOKS = LookConfig()


def has_looked_here(space: Workspace) -> bool:
    nearest = space.distance_to_looks(space.xy, space.pose.yaw if space.pose else None)
    return not space.state.get("look_again") and nearest < LOOKS.same_place


def is_backing_off(state: MissionState, now: float) -> bool:
    """Whether the last look failed, and it is too soon for another."""
    failed_at = state.get("look_failed_at")
    if failed_at is None or not state.get("outage"):
        return False
    doublings = min(state.get("failed_looks", 1) - 1, 10)
    return now < failed_at + min(LOOKS.retry_seconds * 2**doublings, LOOKS.longest_retry_seconds)


def wants_look(space: Workspace, pose: OdomPose, *, arrived: bool, now: float) -> bool:
    """Whether a picture that was taken there is worth the detector's time."""
    state = space.state
    if not state["labels"] or space.maps.floor.floor_z is None:
        return False
    taken_at = pose.xy
    if space.maps.objects.turn_rate(pose) > LOOKS.turning:
        return False
    if state["ticks_to_settle"] and not _is_near_answer(space, space.xy):
        return False
    if is_backing_off(state, now):
        return False
    goal = state["goal"]
    if goal and state["trigger"]:
        return False  # or a slow detector would take every tick, and leave none for the decision
    if goal is None or arrived:
        is_facing = space.pose is None or bool(
            space.field_of_view.repeats(space.pose.yaw, pose.yaw)
        )
        is_fresh = is_facing and math.dist(taken_at, space.xy) < LOOKS.fresh
        return is_fresh and not has_looked_here(space)
    # The look at the end of the leg will be the better one.
    spacing = LOOKS.close_spacing if _is_near_answer(space, taken_at) else LOOKS.spacing
    ending = math.dist(taken_at, goal["xy"]) < spacing
    return not ending and space.distance_to_looks(taken_at, pose.yaw) > spacing


def repays_slow_look(space: Workspace, pose: OdomPose, *, arrived: bool) -> bool:
    """A further condition where a look costs a model call: it is new, or may settle something."""
    goal = space.state["goal"]
    if goal and arrived and (goal["kind"] == "viewpoint" or goal["pausing"]):
        return True
    if is_route_settled(space):
        return False
    if goal is None or arrived:
        return True
    looks = places(space.looks)[space.field_of_view.holds(space.headings, pose.yaw)]
    apart = np.hypot(*(looks - pose.xy).T)
    in_sight = ~space.maps.floor.walled_off(looks, np.array(pose.xy))
    return (
        bool((apart > np.where(in_sight, SLOW_LOOKS.open_spacing, SLOW_LOOKS.spacing)).all())
        and math.dist(pose.xy, goal["xy"]) > SLOW_LOOKS.before_stop
        and space.maps.objects.turn_rate(pose) < SLOW_LOOKS.most_turn
    )


def is_route_settled(space: Workspace) -> bool:
    """Whether the robot is on a route whose steps and keep-outs are all known."""
    state, solution = space.state, space.solution
    under_way = state.get("trigger") in (None, Trigger.STEP_MET) and not state.get("look_again")
    is_sure = all(part.confidence >= SURE for part in solution.parts)
    is_step = state["goal"]["kind"] == "step" if state["goal"] else state["trigger"] is not None
    return bool(solution.steps) and under_way and is_step and is_sure


def _is_near_answer(space: Workspace, xy: Vec2) -> bool:
    """Whether a count or a box rests on something close by, where each look tells most."""
    if (target := space.solution.target) is None:
        return False
    ids = {i for each in target.chosen for i in (*each.object_ids, *each.anchor_ids)}
    ids.update(object_id for object_id, _ in target.uncertain_objects)
    return any(space.known[i].box.distance_xy(xy) < LOOKS.near_answer for i in ids)
