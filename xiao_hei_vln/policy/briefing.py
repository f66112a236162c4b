"""Gathering the evidence for one decision."""

from __future__ import annotations

import math
import re
from collections.abc import Sequence
from typing import Literal

import shapely

from xiao_hei_vln.geometry import wrap_angle
from xiao_hei_vln.grounding.solution import Candidate, Grounding
from xiao_hei_vln.language.lexicon import KIND_OF, noun_match
from xiao_hei_vln.mission.route import skipped_steps
from xiao_hei_vln.mission.state import MissionState, Trigger
from xiao_hei_vln.mission.workspace import Workspace
from xiao_hei_vln.navigation.planner import path_length
from xiao_hei_vln.policy import rules
from xiao_hei_vln.policy.counting import measure
from xiao_hei_vln.policy.doors import last_in_sight
from xiao_hei_vln.policy.menu import tools_for
from xiao_hei_vln.policy.model import Policy
from xiao_hei_vln.policy.news import last_look, news
from xiao_hei_vln.prompts.situation import (
    HOPELESS,
    Node,
    Note,
    Option,
    Part,
    Situation,
    Suspect,
    Viewpoint,
)
from xiao_hei_vln.scene_graph import NEAR_THRESHOLD, Room, SceneObject

_NOTES = 8
_SUSPECTS = 2
_DOUBTED = 0.1  # the least stake of an object that is listed as in doubt
_OTHERS = 5
_LISTED, _MOST_LISTED = 6, 12
# Of the hopeless, a few of the right name are listed, since the favourite may be misnamed.
_NAMESAKES = 3
_NODES = 200
_NEIGHBOURS = 12
# A runner-up is explained by a world without the favourite, where it would be the closest.
_RANK = re.compile(r", the (?:\w+ )?(?:closest|farthest)\b")
_TRIGGERS: dict[str, str] = {
    Trigger.QUESTION: "the question has arrived",
    Trigger.ARRIVED: "the viewpoint is reached",
    Trigger.UNREACHABLE: "the robot stopped short, as it was stuck or the way proved blocked",
    Trigger.NEW_EVIDENCE: "new evidence",
    Trigger.STEP_MET: "a step has been met",
    Trigger.ROUTE_CHANGED: "the route's objects have changed",
    Trigger.NO_STEP_LEFT: "no step is left that can be driven",
    Trigger.EXHAUSTED: "the budget is exhausted",
    Trigger.RECORDING_ENDED: "the recording has ended",
}


def brief(space: Workspace, policy: Policy) -> Situation:
    state, task = space.state, space.task
    assert task is not None
    parts = _parts(space)
    rooms = space.rooms() if policy.model else []
    whole_scene = policy.settings.preset.whole_scene
    situation = Situation(
        question=state["question"],
        kind=task.kind,
        parts=parts,
        unparsed=list(dict.fromkeys([*task.unparsed, *_unjudged(space)])),
        labels=state["labels"],
        tick=state["decisions"] + 1,
        max_ticks=policy.settings.qwen_max_ticks,
        seconds_left=max(int(policy.clock.deadline - policy.clock.now()), 0),
        trigger=_trigger(state) + ", while the robot drives on" * bool(state["goal"]),
        exhausted=state["exhausted"],
        viewpoints=[
            # Rounded down, so that the figure shown is 1.0 only if the drive is repaid.
            Viewpoint(
                id=i,
                metres=_metres(space, v["xy"]),
                value=v["value"] * 10 // 1 / 10,
                purpose=v["purpose"],
                room=_room_at(v["xy"], rooms),
                bearing=_bearing(space, last_in_sight(space, v["xy"])[0]) if policy.model else None,
            )
            for i, v in enumerate(state["viewpoints"], 1)
        ],
        count=measure(state["tallies"], space) if task.kind == "numerical" else None,
        notes=[Note(**row) for row in state["rationales"][-_NOTES:] if row["tick"]],
        tools=[],
        inspecting=state.get("inspecting"),
        room=_room_at(space.xy, rooms),
        outage=state.get("outage"),
        others=_others(space, parts),
        excluded=sorted(i for i in space.excluded if i is not None),
        object_ids=sorted(space.known) if policy.model else None,
        scene=_scene_graph(space, parts) if whole_scene else [],
        floor_map=whole_scene and policy.settings.show_images is not False,
        last_look=last_look(space) if policy.model else None,
        news=news(space),
        conditions=space.conditions() if policy.model else [],
        zoomed=bool(state.get("zoom")),
    )
    situation.tools = tools_for(situation, sees=policy.sees)
    # Whenever the rules would commit, the model's own commit stands.
    if situation.count and (move := rules.decide(situation)) and move.name != "commit_count":
        situation.too_early = situation.count.objection()
    return situation


def _trigger(state: MissionState) -> str:
    if state["trigger"] == Trigger.TOOL_RETURNED:
        return f"{state['rationales'][-1]['tool']} has returned"
    return _TRIGGERS.get(state["trigger"] or "", "")


def _scene_graph(space: Workspace, parts: list[Part]) -> list[Node]:
    listed = {i for part in parts for option in part.options for i in option.ids}
    items = [o for o in space.known.values() if o.confidence >= 0.5 or o.object_id in listed]
    items = sorted(items, key=lambda o: (o.object_id not in listed, -o.confidence))[:_NODES]

    def near(item: SceneObject) -> list[int]:
        ranked = sorted((math.dist(item.box.xy, o.box.xy), o.object_id) for o in items)
        others = [i for apart, i in ranked if apart <= NEAR_THRESHOLD and i != item.object_id]
        return others[:_NEIGHBOURS]

    return [
        Node(
            id=item.object_id,
            label=item.label,
            color=item.color_name,
            center=[round(float(value), 2) for value in item.box.center],
            size=[round(float(length), 2) for length in item.box.size],
            near=near(item),
        )
        for item in items
    ]


def _metres(space: Workspace, xy: Sequence[float]) -> float:
    path = space.planner().path_to(xy)
    return 0.0 if path is None else round(path_length(path), 1)


def _unjudged(space: Workspace) -> list[str]:
    """A noun that is still being sought has a line of its own."""
    missing = [noun for part in space.solution.parts for noun in part.missing]
    return [words for words in space.solution.unused if not any(n in words for n in missing)]


def _room_at(xy: Sequence[float], rooms: Sequence[Room]) -> str | None:
    named = (room for room in rooms if room.name != "room" and not room.nook)
    return next((room.name for room in named if shapely.contains_xy(room.outline, *xy)), None)


def _bearing(space: Workspace, xy: Sequence[float]) -> int:
    """From the heading of the picture, which may be a moment older than the pose."""
    shot = space.observations.shot
    yaw = shot.pose.yaw if shot else space.pose.yaw if space.pose else 0.0
    return round(
        math.degrees(wrap_angle(math.atan2(xy[1] - space.xy[1], xy[0] - space.xy[0]) - yaw))
    )


def _others(space: Workspace, parts: list[Part]) -> list[Option]:
    """What a tool has turned up, the listed options' anchors, and the objects in doubt."""
    listed = {i for part in parts for option in part.options for i in option.ids}
    ahead = [
        found for found, part in zip(space.solution.parts, parts, strict=True) if not part.done
    ]
    anchors = [
        i
        for found in ahead
        for c in found.candidates
        if listed >= set(c.object_ids)
        for i in c.anchor_ids
    ]
    suspects = [each.id for part in parts if not part.done for each in part.suspects]
    marked = [item.object_id for i in space.state.get("marked", ()) if (item := space.item(i))]
    missing = [noun for part in parts if not part.done for noun in part.missing]
    glimpsed = [
        item.object_id
        for item in sorted(space.known.values(), key=lambda each: -each.confidence)
        if any(noun_match(noun, item.label) >= KIND_OF for noun in missing)
        and item.object_id not in space.excluded
    ]
    ids = dict.fromkeys([*marked[:_OTHERS], *anchors[:2], *suspects, *glimpsed[:2], *anchors])
    others = [space.known[i] for i in ids if i >= 0 and i in space.known and i not in listed]
    others = others[: _OTHERS + len(marked[:_OTHERS])]
    return [_option(Candidate((o.object_id,), o.confidence), False, space) for o in others]


def _parts(space: Workspace) -> list[Part]:
    task, solution, route = space.task, space.solution, space.state["route"]
    assert task is not None
    if task.target and solution.target:
        listed = min(max(len(solution.target.chosen) + 2, _LISTED), _MOST_LISTED)
        return [_part("target", task.target.describe(), solution.target, space, listed=listed)]
    steps = [
        _part(
            "step",
            step.describe(),
            part,
            space,
            picked=ids,
            stands_in=index in route.get("stand_ins", ()),
        ).model_copy(
            update={"done": index < route["done"], "skipped": index in skipped_steps(route)}
        )
        for index, (step, part, ids) in enumerate(
            zip(task.steps, solution.steps, route["picks"], strict=True)
        )
    ]
    avoid = zip(task.avoid, solution.avoid, strict=True)
    return steps + [_part("avoid", step.describe(), part, space) for step, part in avoid]


def _part(
    role: Literal["target", "step", "avoid"],
    clause: str,
    part: Grounding,
    space: Workspace,
    *,
    listed: int = 3,
    picked: list[int] | None = None,
    stands_in: bool = False,
) -> Part:
    candidates, chosen = list(part.candidates), [c.object_ids for c in part.chosen]
    if picked:
        chosen = [tuple(picked)]
        if all(c.object_ids != chosen[0] for c in candidates):
            why = "in place of what has not been seen" if stands_in else "your own choice"
            candidates.append(Candidate(chosen[0], 0.0, why=why))
    candidates.sort(key=lambda candidate: candidate.object_ids not in chosen)
    likely = [c for c in candidates if c.object_ids in chosen or c.score >= HOPELESS]
    namesakes = [c for c in candidates if c not in likely and _is_namesake(c, likely, space)]
    namesakes = [c for c in namesakes if space.excluded.isdisjoint(c.object_ids)]
    candidates = likely + namesakes[: _NAMESAKES if role == "target" else 1]
    return Part(
        role=role,
        clause=clause,
        options=[_option(c, c.object_ids in chosen, space) for c in candidates[:listed]],
        more=max(len(candidates) - listed, 0),
        confidence=round(part.confidence, 2),
        missing=list(part.missing),
        suspects=_suspects(part, space),
    )


def _is_namesake(candidate: Candidate, likely: list[Candidate], space: Workspace) -> bool:
    item, target = space.known[candidate.object_ids[0]], space.task and space.task.target
    favoured = [space.known[c.object_ids[0]].label for c in likely if c.score >= HOPELESS]
    nouns = [target.noun] if target else favoured
    is_named = any(noun_match(noun, item.label) >= KIND_OF for noun in nouns)
    return is_named and item.is_confirmed


def _suspects(part: Grounding, space: Workspace) -> list[Suspect]:
    """The rules can only drive up to these. A model may settle them from their crops."""
    settled = space.excluded | {i for each in part.chosen for i in each.object_ids}
    doubted = [
        (i, stake) for i, stake in part.uncertain_objects if i not in settled and stake >= _DOUBTED
    ]
    return [
        Suspect(id=object_id, label=space.known[object_id].label, chance=round(stake, 2))
        for object_id, stake in doubted[:_SUSPECTS]
    ]


def _option(candidate: Candidate, chosen: bool, space: Workspace) -> Option:
    items = [space.known[object_id] for object_id in candidate.object_ids]
    seen_as = space.state.get("seen_as", {})
    is_boxed = chosen and space.task is not None and space.task.kind == "object_reference"
    return Option(
        ids=list(candidate.object_ids),
        label=" and ".join(item.label for item in items),
        fit=round(candidate.score, 2),
        chosen=chosen,
        metres_away=round(float(items[0].box.distance_xy(space.xy)), 1),
        size=[round(float(length), 2) for length in items[0].box.size],
        color=items[0].color_name,
        views=min(len(item.seen_from) for item in items),
        why=candidate.why if chosen else _RANK.sub("", candidate.why),
        bearing=_bearing(space, items[0].box.xy),
        box_quality=round(float(items[0].box_quality), 1) if is_boxed else None,
        seen_as="; ".join(filter(None, (seen_as.get(str(item.object_id)) for item in items))),
    )
