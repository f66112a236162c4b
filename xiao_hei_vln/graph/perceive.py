"""The second node: fold the snapshot into the maps, and solve the task against them."""

from __future__ import annotations

import logging
import math

from langgraph.runtime import Runtime

from xiao_hei_vln.detection import checked
from xiao_hei_vln.graph.context import Context
from xiao_hei_vln.graph.state import State
from xiao_hei_vln.messages import ImageFrame, OdomPose
from xiao_hei_vln.mission.looks import LOOKS, repays_slow_look, wants_look
from xiao_hei_vln.mission.observations import Look
from xiao_hei_vln.mission.slow_looks import LookInFlight
from xiao_hei_vln.mission.state import Update, merged
from xiao_hei_vln.mission.task import assess, search_again
from xiao_hei_vln.mission.workspace import Workspace
from xiao_hei_vln.models.ladder import DetectorLadder
from xiao_hei_vln.models.scrub import Scrubber

log = logging.getLogger(__name__)


def perceive(state: State, runtime: Runtime[Context]) -> State:
    context, seen = runtime.context, runtime.context.observations
    latest = context.tick.snapshots[-1]
    seen.apply(state.get("corrections", ()))
    seen.add(context.tick.snapshots)
    seen.refresh()

    update = State(
        tick=latest.tick_id,
        seconds=round(context.tick.seconds, 2),
        ticks_to_settle=max(state.get("ticks_to_settle", 0) - 1, 0),
    )
    if latest.pose:
        update["pose"] = [round(value, 3) for value in (*latest.pose.xy, latest.pose.yaw)]
    if isinstance(context.detector, DetectorLadder) and context.detector.is_about_to_improve():
        update = merged(update, search_again(context.workspace(state), context.clock.now()))
    space = context.workspace(state).after(update)

    # Images arrive late, and a turning robot is 17 degrees on by then.
    pose = latest.image_pose or latest.pose
    if (
        not seen.in_flight
        and latest.image
        and pose
        and _wants_look(space, context, latest.image, pose)
    ):
        _start_look(space, context, latest.image, pose)
    if (look := seen.in_flight) and look.has_landed(context.clock.now()):
        seen.in_flight = None
        update = merged(update, {"awaits_look": False}, _take_look(space, context, look))
    return merged(update, assess(space))


def _wants_look(space: Workspace, context: Context, frame: ImageFrame, pose: OdomPose) -> bool:
    if context.replay:
        return context.replay.wants_look(space, frame, pose.xy)
    arrived = context.tick.status == "arrived"
    if getattr(context.detector, "is_slow", False) and not (
        arrived or repays_slow_look(space, pose)
    ):
        return False
    return wants_look(space, pose, arrived=arrived, now=context.clock.now())


def _start_look(space: Workspace, context: Context, frame: ImageFrame, pose: OdomPose) -> None:
    """The tick waits for the detector, unless that is slow and the robot can go on meanwhile."""
    clock, labels = context.clock, space.state["labels"]
    is_slow = getattr(context.detector, "is_slow", False) and not context.replay
    clock.spend_call("detector", share=0.5, waits=not is_slow)
    ready_at = clock.now() + clock.costs.detector if is_slow and clock.costs else -math.inf
    look = LookInFlight(context.tick.seconds, frame, pose, labels, ready_at)
    context.observations.in_flight = look
    look.start(
        lambda: checked(context.detector.detect(frame, labels)), threaded=is_slow and context.live
    )


def _take_look(space: Workspace, context: Context, taken: LookInFlight) -> Update:
    """An outage is not the same as seeing nothing."""
    state, clock, tick_id = space.state, context.clock, context.tick.snapshots[-1].tick_id
    try:
        look = Look(taken.seconds, taken.frame, taken.pose, taken.reply.result())
        context.observations.add_look(look, taken.labels, tick_id, keep_picture=context.policy.sees)
    except Exception as error:  # a detector or a frame may be anyone's, and the answer must come
        reason = Scrubber(context.settings.secrets()).message(str(error) or type(error).__name__)
        if not state.get("outage"):
            log.warning("Vision outage: %s", reason)
        return {"outage": reason, "look_failed_at": clock.now()}
    for listener in context.listeners:
        listener.looked(look, space)

    update: Update = {"outage": None}
    if taken.labels == state["labels"]:
        update["look_again"] = False
    if context.replay:
        context.observations.refresh()  # no robot is waiting, so the boxes are fitted at once
    else:
        update["ticks_to_settle"] = LOOKS.ticks_to_settle
    if state["trigger"]:
        update["triggered_at"] = clock.now()  # however slow, a good look is no blindness
    return update
