"""The two ways in which a question runs: the robot is driven, or a recording is watched."""

from __future__ import annotations

from dataclasses import dataclass

from xiao_hei_vln.exploration.vocabulary import labels_to_search_by
from xiao_hei_vln.graph.context import Context
from xiao_hei_vln.messages import ImageFrame, OdomPose
from xiao_hei_vln.mission.budget import is_out_of_time
from xiao_hei_vln.mission.doorways import go_round_again, note_doorways, try_doorway_again
from xiao_hei_vln.mission.looks import (
    has_looked_here,
    is_route_settled,
    repays_slow_look,
    wants_look,
)
from xiao_hei_vln.mission.progress import check_progress, evidence
from xiao_hei_vln.mission.replay import NOT_DRIVEN, NOT_ENDED, Replay, play_on, watch_recording
from xiao_hei_vln.mission.state import Trigger, Update, merged, triggered
from xiao_hei_vln.mission.watchdog import is_overdue, time_standstill
from xiao_hei_vln.mission.workspace import Workspace
from xiao_hei_vln.policy.attention import is_touring


@dataclass(frozen=True)
class Driving:
    """The agent chooses where the robot goes."""

    context: Context

    def wants_look(self, space: Workspace, frame: ImageFrame, pose: OdomPose) -> bool:
        context, arrived = self.context, self.context.tick.status == "arrived"
        if context.has_slow_looks and not repays_slow_look(space, pose, arrived=arrived):
            return False
        return wants_look(space, pose, arrived=arrived, now=context.clock.now())

    def monitor(self, space: Workspace) -> Update:
        """Replan the drive if need be, and trigger a decision if one is due."""
        state, tick, now = space.state, self.context.tick, self.context.clock.now()
        status = tick.status if space.leg and space.leg.serial == tick.leg else "driving"
        waits = space.observations.in_flight is not None and status != "driving"
        excused = tick.held or waits or now < state.get("wait_until", 0.0)
        update = time_standstill(space, now, excused=excused)
        if not tick.held:
            has_image = tick.snapshots[-1].image is not None
            progress = check_progress(space.after(update), status, has_image=has_image, now=now)
            update = merged(update, progress)
        if not state["exhausted"] and is_out_of_time(
            space.after(update), self.context.settings, now
        ):
            return merged(update, {"exhausted": True}, triggered(Trigger.EXHAUSTED, now))
        return update

    def is_ready(self, space: Workspace) -> bool:
        """A decision waits for the look from where the robot has stopped."""
        context, state = self.context, space.state
        if space.task is None:
            return not state.get("provisional") or state["exhausted"]
        if context.tick.held or context.clock.now() < state.get("wait_until", 0.0):
            return False
        if space.maps.floor.floor_z is None:
            return False
        if state["goal"] or has_looked_here(space):
            return True
        return (context.has_slow_looks and is_route_settled(space)) or _goes_on_blind(space)

    def take_stock(self, space: Workspace) -> Update:
        """Before a decision: shut doorways, and more labels if a search drags on."""
        update = note_doorways(space, self.context.clock.now())
        if self.context.settings.exploration == "sweep":
            return update
        return {**update, "labels": labels_to_search_by(space)}

    def last_resort(self, space: Workspace) -> Update:
        """A drive before the search ends, which takes none of the policy's decisions."""
        if space.state["exhausted"]:
            return {}
        now, last = self.context.clock.now(), space.state["rationales"][-1]
        retry = try_doorway_again(space, now)
        # A model that chose this place is asked here, and not taken on a round of the building.
        if not retry and (last["by"] != "model" or is_touring(space)):
            retry = go_round_again(space, now)
        return retry and merged(retry, {"evidence_at_decision": evidence(space.after(retry))})

    def carry_out(self, space: Workspace, result: str, effect: Update) -> tuple[str, Update]:
        """The result of a call that moves the robot or answers, and what overrides its effect."""
        return result, {}


@dataclass(frozen=True)
class Watching:
    """The robot goes where it went, and the answer is given at the end of the recording."""

    context: Context
    replay: Replay

    def wants_look(self, space: Workspace, frame: ImageFrame, pose: OdomPose) -> bool:
        return self.replay.wants_look(space, frame, pose)

    def monitor(self, space: Workspace) -> Update:
        return watch_recording(space, ended=self.context.tick.ended, now=self.context.clock.now())

    def is_ready(self, space: Workspace) -> bool:
        """The last decision is kept for the end."""
        has_spare = space.state["decisions"] + 1 < self.context.policy.most_decisions
        return space.task is not None and bool(space.looks) and has_spare

    def take_stock(self, space: Workspace) -> Update:
        return {}

    def last_resort(self, space: Workspace) -> Update:
        return {}

    def carry_out(self, space: Workspace, result: str, effect: Update) -> tuple[str, Update]:
        if space.state["exhausted"]:
            return result, {}
        return NOT_DRIVEN if effect.get("goal") else NOT_ENDED, play_on(space)


def mode_of(context: Context) -> Driving | Watching:
    return Watching(context, context.replay) if context.replay else Driving(context)


def _goes_on_blind(space: Workspace) -> bool:
    """A search is no use while vision is out, but a route whose objects are known can be driven."""
    if not space.looks or not is_overdue(space.state):
        return False
    picks = space.state["route"]["picks"]
    return not space.state.get("outage") or (bool(picks) and all(picks))
