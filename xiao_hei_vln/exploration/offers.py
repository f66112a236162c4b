"""The viewpoints that a decision is offered."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from xiao_hei_vln.exploration.stakes import (
    STAKES,
    Region,
    Stakes,
    ViewTarget,
    reach_for,
    regions_of,
    targets_of,
)
from xiao_hei_vln.exploration.sweeps import Looks
from xiao_hei_vln.exploration.viewpoints import Price, best_views
from xiao_hei_vln.geometry import Vec2
from xiao_hei_vln.grounding.solution import Grounding
from xiao_hei_vln.mission.keep_outs import is_located
from xiao_hei_vln.mission.observations import places
from xiao_hei_vln.mission.recall import chance_of_change, searched_keyframes
from xiao_hei_vln.mission.state import Offer, Update
from xiao_hei_vln.mission.workspace import Workspace
from xiao_hei_vln.scene_graph import SceneObject
from xiao_hei_vln.settings import Strategy


@dataclass(frozen=True)
class PriceConfig:
    """Points are those of one answer, or of one step of a route.

    Attributes:
        per_metre: The price of driving, at a patience of 1. It only decides when to stop.
        on_route: The same on a route, whose track is judged too.
        per_call: What a look costs on top, where a model draws the boxes.
        impatience: How many times dearer driving is at a patience of 0.
        remembering: The same where earlier questions have searched the building. A doubt that
            their looks left seldom yields to more.
        around: The stake of seeing what is round the answer, if the reply needs that.
        met_step, later_step, keep_out: The stakes of these, against that of the next step.
        lost_step: The stake of finding a next step that is not in the map. Later ones hang on it.
    """

    per_metre: float = 0.0006
    on_route: float = 0.004
    per_call: float = 0.02
    impatience: float = 8.0
    remembering: float = 1.6
    around: float = 0.5
    met_step: float = 0.5
    later_step: float = 0.1
    keep_out: float = 0.1
    lost_step: float = 3.0


PRICES = PriceConfig()


@dataclass(frozen=True)
class Effort:
    """`patience` is the setting, and `slow_looks` says that each look costs a model call."""

    patience: float = 1.0
    slow_looks: bool = False


USUAL_EFFORT = Effort()


def offer_viewpoints(
    space: Workspace, strategy: Strategy, effort: Effort = USUAL_EFFORT, count: int = 3
) -> Update:
    """The best places to look from next."""
    if strategy == "sweep" or space.task is None:
        stakes, price = Stakes([Region(1.0, STAKES.open_odds)]), Price(PRICES.per_metre / 2)
    else:
        stakes, price = _stakes(space), _price(space, effort.patience)
        if effort.slow_looks:
            price = replace(price, per_call=PRICES.per_call / max(effort.patience, 0.1))
    looks, tried = looks_of(space), places(space.state.get("tried", ()))
    if remembered := _remembered(space):
        share = chance_of_change(space)
        stakes.regions = [replace(each, changed=share * each.changed) for each in stakes.regions]
    views = best_views(space.planner(), stakes, price, space.known, looks, tried, count, remembered)
    offers = [
        Offer(
            xy=[float(value) for value in view.xy],
            value=float(view.value),
            purpose=view.purpose,
            object_id=view.subject.object_id if view.subject else None,
        )
        for view in views
    ]
    for offer, view in zip(offers, views, strict=True):
        if view.headings:
            offer["headings"] = [round(heading, 3) for heading in view.headings]
    return {"viewpoints": offers}


def looks_of(space: Workspace) -> Looks:
    return Looks(places(space.looks), np.array(space.headings), space.field_of_view)


def _remembered(space: Workspace) -> Looks | None:
    poses = [each.about.pose for each in searched_keyframes(space)]
    headings = np.array([pose.yaw for pose in poses])
    return (
        Looks(places([pose.xy for pose in poses]), headings, space.field_of_view) if poses else None
    )


def closer_view(space: Workspace, item: SceneObject) -> Vec2 | None:
    """The place from which one more look tells most about an object, for the drive."""
    stakes = Stakes(targets=[ViewTarget(item, 1.0, STAKES.doubt_repeats, "")])
    # A long stop makes the drive matter little beside the view.
    price, looks = Price(PRICES.per_metre, per_call=PRICES.per_call), looks_of(space)
    views = best_views(space.planner(), stakes, price, space.known, looks, places(()), count=1)
    return next((view.xy for view in views if view.value > 0), None)


def _stakes(space: Workspace) -> Stakes:
    assert space.task is not None
    stakes, known, reaches = Stakes(), space.known, []
    for part, stake in _parts_in_play(space):
        is_next_step = stake == 1 and not space.solution.target
        urgency = PRICES.lost_step * (1 - part.plausibility) * is_next_step
        stakes.regions += regions_of(part, known, max(stake, urgency))
        if stake > PRICES.later_step:
            stakes.targets += targets_of(part, known, stake, space.task.kind)
            reaches.append(reach_for(part, known))
    for part in (each for each in space.solution.avoid if not is_located(each)):
        regions = regions_of(part, known, PRICES.keep_out)
        stakes.regions += (replace(region, from_seen_floor=True) for region in regions)
    if space.state.get("also_sought") and (target := space.solution.target):
        items = (known[each.object_ids[0]] for each in target.chosen[:1])
        stakes.targets += (
            ViewTarget(
                item,
                PRICES.around,
                STAKES.doubt_repeats,
                f"what is by {item.label} {item.object_id}",
            )
            for item in items
            if not item.is_place
        )
    targets = (each for each in stakes.targets if each.item.object_id not in space.excluded)
    stakes.targets = sorted(targets, key=lambda each: -each.stake)[: STAKES.most_targets]
    stakes.reach = min(reaches, default=1.0)
    return stakes


def _parts_in_play(space: Workspace) -> Iterator[tuple[Grounding, float]]:
    """Each with its stake. A later step can wait, since the drive may reveal it."""
    if space.solution.target:
        yield space.solution.target, 1.0
    for index, part in enumerate(space.solution.steps):
        ahead = index - space.state["route"]["done"]
        yield part, PRICES.met_step if ahead < 0 else PRICES.later_step if ahead else 1.0


def _price(space: Workspace, patience: float) -> Price:
    dearer = PRICES.impatience / (1 + (PRICES.impatience - 1) * patience)
    if space.solution.target:
        dearer *= PRICES.remembering if searched_keyframes(space) else 1
        return Price(PRICES.per_metre * dearer)
    route = space.state["route"]
    ahead = [space.known[i].box.xy for ids in route["picks"][route["done"] :][:1] for i in ids]
    x, y = np.mean(ahead, axis=0).tolist() if ahead else space.xy
    return Price(PRICES.on_route * dearer, (x, y) if ahead else None)
