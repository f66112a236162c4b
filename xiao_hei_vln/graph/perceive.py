"""The second node: fold the snapshot into the maps, and solve the task against them."""

from __future__ import annotations

import logging
import math

from langgraph.runtime import Runtime

from xiao_hei_vln.geometry import Vec2, wrap_angle
from xiao_hei_vln.graph.commit import best_answer
from xiao_hei_vln.graph.context import Context
from xiao_hei_vln.graph.events import Look
from xiao_hei_vln.graph.state import State, merged
from xiao_hei_vln.messages import ImageFrame, OdomPose
from xiao_hei_vln.mission.goals import Update
from xiao_hei_vln.mission.route import refresh
from xiao_hei_vln.mission.workspace import Workspace
from xiao_hei_vln.models.scrub import one_line
from xiao_hei_vln.navigation.sight import CLOSE

log = logging.getLogger(__name__)

# A second look from the same place repeats the first one's mistakes, so looks are spaced out.
SAME_PLACE = 0.5
_LOOK_SPACING, _CLOSE_SPACING = 0.8, 0.55
_RETRY_SECONDS = 2.0
JUST_LOOKED = 2


def perceive(state: State, runtime: Runtime[Context]) -> Update:
    context, space = runtime.context, runtime.context.space
    *earlier, latest = context.tick.snapshots
    mapped = space.pose
    for snapshot in earlier:
        if snapshot.pose:
            if _has_moved(mapped, snapshot.pose):
                space.maps.add(snapshot)
                mapped = snapshot.pose
            space.move_to(snapshot.pose)
    update: Update = {"tick": latest.tick_id, "seconds": round(context.tick.seconds, 2)}
    if latest.pose:
        space.maps.add(latest)
        space.move_to(latest.pose)
        update["pose"] = [round(value, 3) for value in (*latest.pose.xy, latest.pose.yaw)]
    # So that no tick is long, one detects and lifts, the next fits and solves, and a third decides.
    update["digesting"] = max(state.get("digesting", 0) - 1, 0)
    if space.is_out_of_date():
        space.solve()
    # Images arrive late, and a turning robot is 17 degrees on by then.
    pose = latest.image_pose or latest.pose
    is_free = not update["digesting"] or _is_near_answer(space, space.xy)
    if latest.image and pose and is_free and _wants_look(state, context, pose.xy):
        update["outage"] = _look(state, context, latest.image, pose, latest.tick_id)
        if not update["outage"]:
            update["digesting"] = JUST_LOOKED
            if state["due"]:
                update["due_at"] = context.now()  # however slow, a good look is no blindness
    update |= assess(state, space)
    context.best = best_answer(merged(state, update), context, "Time ran out")
    return update


def assess(state: State, space: Workspace) -> Update:
    """The solver's conclusions, as the state shows them."""
    parts = space.solution.parts
    chosen = [space.known[i] for part in parts for c in part.chosen for i in c.object_ids]
    update: Update = {
        "confidence": round(math.prod(float(part.confidence) for part in parts), 2),
        "candidates": [
            {
                "id": item.object_id,
                "label": item.label,
                "center": [round(float(value), 2) for value in item.box.center],
            }
            for item in chosen[:20]
        ],
    }
    if space.task and space.task.steps:
        update["route"] = refresh(state["route"], space)
    return update


def has_looked_here(space: Workspace) -> bool:
    return not space.look_again and space.distance_to_looks(space.xy) < SAME_PLACE


def _has_moved(before: OdomPose | None, after: OdomPose) -> bool:
    return (
        before is None
        or math.dist(before.xy, after.xy) > 0.6
        or abs(wrap_angle(after.yaw - before.yaw)) > 0.8
    )


def _wants_look(state: State, context: Context, taken_at: Vec2) -> bool:
    space, failed_at = context.space, context.look_failed_at
    if not state["labels"] or space.maps.floor.floor_z is None:
        return False
    if failed_at is not None and context.now() < failed_at + _RETRY_SECONDS:
        return False
    goal = state["goal"]
    if goal and state["due"]:
        return False  # or a slow detector would take every tick, and leave none for the decision
    if goal is None or context.tick.status == "arrived":
        return not has_looked_here(space) and math.dist(taken_at, space.xy) < 0.35
    # The look at the end of the leg will be the better one.
    spacing = _CLOSE_SPACING if _is_near_answer(space, taken_at) else _LOOK_SPACING
    ending = math.dist(taken_at, goal["xy"]) < spacing
    return not ending and space.distance_to_looks(taken_at) > spacing


def _is_near_answer(space: Workspace, xy: Vec2) -> bool:
    """Whether a count or a box rests on something close by, where each look tells most."""
    if (target := space.solution.target) is None:
        return False
    ids = {i for each in target.chosen for i in (*each.object_ids, *each.anchor_ids)}
    ids.update(object_id for object_id, _ in target.suspects)
    return any(space.known[i].box.distance_xy(xy) < CLOSE + 0.5 for i in ids)


def _look(
    state: State, context: Context, frame: ImageFrame, pose: OdomPose, tick_id: int
) -> str | None:
    """Run the detector. Returns why it could not look, which is not the same as seeing nothing."""
    space, labels = context.space, state["labels"]
    context.spend_call(0.5)
    try:
        detections = context.detector.detect(frame, labels)
    except Exception as error:  # a detector may be anyone's, and the answer must still come
        outage = one_line(str(error) or type(error).__name__, 300)
        for secret in context.settings.secrets():
            outage = outage.replace(secret, "***")
        if not state.get("outage"):
            log.warning("Vision outage: %s", outage)
        context.look_failed_at = context.now()
        return outage
    space.maps.objects.observe(frame, pose, detections, labels, tick_id)
    space.looks.append(pose.xy)
    space.look_again = False
    context.look = Look(context.tick.seconds, frame, pose, detections)
    for listener in context.listeners:
        listener.looked(context.look, space)
    return None
