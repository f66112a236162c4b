"""The second node: fold the snapshot into the maps, and solve the task against them."""

from __future__ import annotations

import logging
import math

from langgraph.runtime import Runtime

from xiao_hei_vln.detection import Detection
from xiao_hei_vln.errors import DetectorError
from xiao_hei_vln.exploration.vocabulary import labels_to_look_for
from xiao_hei_vln.graph.context import Context
from xiao_hei_vln.graph.modes import mode_of
from xiao_hei_vln.graph.state import State
from xiao_hei_vln.messages import ImageFrame, OdomPose
from xiao_hei_vln.mission.failures import SENSORS, VISION, noted
from xiao_hei_vln.mission.frames import BLANK, FROZEN, has_moved, is_blank
from xiao_hei_vln.mission.looks import LOOKS
from xiao_hei_vln.mission.observations import Look
from xiao_hei_vln.mission.recall import RECALL, new_labels, next_keyframe
from xiao_hei_vln.mission.slow_looks import LookInFlight
from xiao_hei_vln.mission.state import Update, merged
from xiao_hei_vln.mission.task import assess, search_again
from xiao_hei_vln.mission.workspace import Workspace
from xiao_hei_vln.models.detection.fallback import FallbackChain
from xiao_hei_vln.models.scrub import Scrubber
from xiao_hei_vln.perception.cameras import detect

log = logging.getLogger(__name__)

_BAD_FRAMES: dict[str | None, str] = {f"the camera {cause}": cause for cause in (BLANK, FROZEN)}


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
    sensors = {name: context.tick.failures.get(name) for name in SENSORS}
    if state.get("outage") in _BAD_FRAMES:  # only a look can tell that this has ended
        sensors["camera"] = sensors["camera"] or _BAD_FRAMES[state["outage"]]
    update = merged(update, noted(state, sensors, context.tick.seconds))
    if latest.pose:
        update["pose"] = [round(value, 3) for value in (*latest.pose.xy, latest.pose.yaw)]
    if isinstance(context.detector, FallbackChain) and context.detector.is_about_to_improve():
        update = merged(update, search_again(context.workspace(state), context.clock.now()))
    space = context.workspace(state).after(update)

    update["recalling"] = _search_a_keyframe(space, context)

    # Images arrive late, and a turning robot is 17 degrees on by then.
    pose = latest.image_pose or latest.pose
    if (
        not (seen.in_flight or update["recalling"])
        and not context.tick.held
        and latest.image
        and pose
        and mode_of(context).wants_look(space, latest.image, pose)
    ):
        _start_look(space, context, latest.image, pose)
    if (look := seen.in_flight) and look.has_landed(context.clock.now()):
        seen.in_flight = None
        update = merged(update, {"awaits_look": False}, _take_look(space, context, look))
    return merged(update, assess(space))


def _search_a_keyframe(space: Workspace, context: Context) -> bool:
    """Seek the task's new nouns in one picture of an earlier question. False if none is left."""
    share = context.clock.now() / context.settings.time_limit
    is_free = not (space.observations.in_flight or space.state.get("provisional"))
    keyframe = next_keyframe(space, share, slow=context.has_slow_looks) if is_free else None
    if keyframe is None:
        return False
    labels, seen = new_labels(space, keyframe), space.observations
    context.clock.spend_call("detector", share=RECALL.time_share)
    seen.recalled.append(keyframe)
    try:
        frame = keyframe.frame()
        seen.maps.objects.recall(keyframe, frame, detect(context.detector, frame, labels), labels)
    except Exception as error:  # the first live look will report a detector that has failed
        log.info("A keyframe was not searched: %s", _scrubbed(context, str(error)))
    else:
        keyframe.about.asked.update(labels)
    return True


def _start_look(space: Workspace, context: Context, frame: ImageFrame, pose: OdomPose) -> None:
    """The tick waits for the detector, unless that is slow and the robot can go on meanwhile."""
    clock, labels = context.clock, labels_to_look_for(space, pose.xy)
    is_slow = context.has_slow_looks and not context.replay
    clock.spend_call("detector", share=0.5, waits=not is_slow)
    ready_at = clock.now() + clock.costs.detector if is_slow and clock.costs else -math.inf
    look = LookInFlight(context.tick.seconds, frame, pose, labels, ready_at)
    context.observations.in_flight = look
    before = context.observations.latest_look

    def search() -> list[Detection]:
        _check_frame(frame, pose, before)
        return detect(context.detector, frame, labels)

    look.start(search, threaded=is_slow and context.live)


def _check_frame(frame: ImageFrame, pose: OdomPose, before: Look | None) -> None:
    if is_blank(frame):
        raise DetectorError(f"the camera {BLANK}")
    if before and has_moved(before.pose, pose) and frame.data == before.frame.data:
        raise DetectorError(f"the camera {FROZEN}")


def _take_look(space: Workspace, context: Context, taken: LookInFlight) -> Update:
    """An outage is not the same as seeing nothing."""
    state, clock, tick_id = space.state, context.clock, context.tick.snapshots[-1].tick_id
    try:
        look = Look(taken.seconds, taken.frame, taken.pose, taken.reply.result())
        context.observations.add_look(look, taken.labels, tick_id, keep_picture=context.policy.sees)
    except Exception as error:  # a detector or a frame may be anyone's, and the answer must come
        reason = _scrubbed(context, str(error) or type(error).__name__)
        if not state.get("outage"):
            log.warning("Vision outage: %s", reason)
        cause = {"camera": _BAD_FRAMES[reason]} if reason in _BAD_FRAMES else {"detector": reason}
        return {
            "outage": reason,
            "look_failed_at": clock.now(),
            "failed_looks": state.get("failed_looks", 0) + 1,
            **noted(state, cause, clock.now()),
        }
    for listener in context.listeners:
        listener.looked(look, space)

    causes = {**dict.fromkeys(VISION), "first detector": _why_a_fallback_looked(context)}
    update: Update = {"outage": None, "failed_looks": 0, **noted(state, causes, clock.now())}
    if taken.labels == state["labels"]:
        update["look_again"] = False
    if context.replay:
        context.observations.refresh()  # no robot is waiting, so the boxes are fitted at once
    else:
        update["ticks_to_settle"] = LOOKS.ticks_to_settle
    return update


def _why_a_fallback_looked(context: Context) -> str | None:
    chain = context.detector
    if not isinstance(chain, FallbackChain) or not chain.level:
        return None
    return _scrubbed(context, chain.entries[0].failure) or None


def _scrubbed(context: Context, text: str) -> str:
    return Scrubber(context.settings.secrets()).message(text)
