"""What could still change the answer, and so where it is worth looking."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

from xiao_hei_vln.grounding.layout import CONFIRMED
from xiao_hei_vln.grounding.solution import SURE, Grounding
from xiao_hei_vln.language.lexicon import SAME, landmarks_for, noun_match, size_of
from xiao_hei_vln.mission.observations import places
from xiao_hei_vln.mission.state import Offer, Update
from xiao_hei_vln.mission.subjects import NO_FIT, worth_a_look
from xiao_hei_vln.mission.workspace import Workspace
from xiao_hei_vln.navigation.sight import SIGHT
from xiao_hei_vln.navigation.viewpoints import HALF_VALUE_COST, Focus, Interest, View, best_views
from xiao_hei_vln.settings import Strategy

MAX_LABELS = 24  # that the detector is asked for


@dataclass(frozen=True)
class InterestConfig:
    """Weights are for a square metre of unseen surface. A value of 1 repays a short drive.

    Attributes:
        lost: While nothing found so far fits.
        focus: Where a match would change the answer.
        likely_room: Within `room_radius` of the furniture that a missing thing belongs with.
        open_ended: While a match anywhere would change the answer.
        doubt: Times the chance that the answer is wrong.
        poor_fit: The score under which the best fit is likely the wrong object.
        on_route, settled: The weight of doubts on the next step, and on one that has been met.
        detour: Metres that halve the worth of a doubt on a route, as the way back counts too.
        first_pass: How much farther off a first search finds things. A second goes nearer.
        half_life: Seconds after which doubts count half. A missing noun always counts in full.
        keenness: What each unit of patience adds to the value of every view while in doubt.
    """

    lost: float = 3.0
    focus: float = 5.0
    likely_room: float = 7.0
    room_radius: float = 3.0
    open_ended: float = 1.6
    doubt: float = 0.9
    poor_fit: float = 0.3
    on_route: float = 0.6
    settled: float = 0.35
    detour: float = 6.0
    first_pass: float = 1.6
    half_life: float = 150.0
    keenness: float = 1.5


CONFIG = InterestConfig()


def offer_viewpoints(
    space: Workspace, strategy: Strategy, count: int = 3, *, patience: float = 1.0
) -> Update:
    """The best places to look from next."""
    searched = space.state.get("searched", 0)
    looks, tried = (
        places(space.looks),
        places([*space.state.get("tried", ()), *space.looks[:searched]]),
    )
    if strategy == "sweep" or space.task is None:
        return _offered(best_views(space.planner(), Interest(anywhere=CONFIG.lost), looks, tried))
    parts = _parts_in_play(space)
    # A route is scored on its track, so only a count or a box can afford patience.
    target = space.solution.target
    half_life = CONFIG.half_life * ((1 + 2 * patience) / 2 if target else 1)
    urgency = 1 / (1 + (space.state["seconds"] / half_life) ** 2)
    keenness = 1 + CONFIG.keenness * patience if target and target.confidence < SURE else 1.0
    interest = replace(_interest(parts, space, urgency), keenness=keenness)
    views = best_views(space.planner(), interest, looks[searched:], tried, count)
    spent = not views or views[0].value < 1
    if spent and not searched and any(_is_lost(part, space) for part, _ in parts):
        # A detector misses small things from one place and finds them from the next.
        again: Update = {"searched": len(space.looks) - 1}
        interest = replace(_interest(parts, space.after(again), urgency), keenness=keenness)
        views = best_views(space.planner(), interest, looks[-1:], looks, count)
        return {**again, **_offered(views)}
    return _offered(views)


def _offered(views: Sequence[View]) -> Update:
    offers = [
        Offer(
            xy=[float(value) for value in view.xy],
            value=float(view.value),
            purpose=view.purpose,
            object_id=view.subject.object_id if view.subject else None,
        )
        for view in views
    ]
    return {"viewpoints": offers}


def labels_to_search_by(space: Workspace) -> list[str]:
    """The detector's labels. A search that drags on adds the landmarks of the likely rooms."""
    labels = space.state["labels"]
    if space.state["decisions"] < 2:
        return labels
    missing = [noun for part in space.solution.parts for noun in part.missing]
    new = [
        name
        for name in landmarks_for(missing)
        if all(noun_match(name, label) < SAME for label in labels)
    ]
    return [*labels, *new[: max(MAX_LABELS - len(labels), 0)]]


def _parts_in_play(space: Workspace) -> list[tuple[Grounding, float]]:
    """Each with the weight of its doubts.

    Later steps can wait, since the drive may reveal them. So can keep-outs: one that lies on the
    way is seen on the way, and going to look at it is the likeliest way to stray into it.
    """
    solution = space.solution
    if solution.target:
        return [(solution.target, 1.0)]
    done = space.state["route"]["done"]
    return [
        *((part, CONFIG.settled) for part in solution.steps[:done]),
        *((part, CONFIG.on_route) for part in solution.steps[done : done + 1]),
    ]


def _is_lost(part: Grounding, space: Workspace) -> bool:
    if space.task and space.task.kind == "numerical":
        return bool(part.missing) and not part.focus  # with its anchor found, 0 may be right
    return bool(part.missing) or not part.candidates or part.candidates[0].score < NO_FIT


def _interest(
    parts: Sequence[tuple[Grounding, float]], space: Workspace, urgency: float
) -> Interest:
    def anywhere(part: Grounding, weight: float) -> float:
        if _is_lost(part, space):
            return CONFIG.lost if part.missing else urgency * CONFIG.lost
        # Questions seldom ask about what is absent, so a count of none is a poor fit too.
        if not part.chosen or part.chosen[0].score < CONFIG.poor_fit:
            return urgency * (CONFIG.lost if part.chosen else CONFIG.open_ended)
        doubt = CONFIG.open_ended if part.open_ended else CONFIG.doubt * (1 - part.confidence)
        return urgency * weight * doubt

    every = [part for part, _ in parts]
    lost = [part for part in every if _is_lost(part, space)]
    is_searching = bool(space.solution.target) or any(part.missing for part in every)
    return Interest(
        anywhere=max((anywhere(*each) for each in parts), default=0.0),
        areas=[
            Focus(
                (area.x, area.y),
                area.radius,
                urgency * CONFIG.focus * (1 if part.missing else weight),
                None if area.object_id is None else space.known[area.object_id],
                area.outline,
            )
            for part, weight in parts
            for area in part.focus
        ]
        + _likely_rooms(every, space),
        subjects=worth_a_look(parts, space, urgency),
        reach=min((_reach(part, space) for part in lost or every), default=1.0),
        half_value_cost=HALF_VALUE_COST if is_searching else CONFIG.detour,
    )


def _likely_rooms(parts: Sequence[Grounding], space: Workspace) -> list[Focus]:
    landmarks = landmarks_for(noun for part in parts for noun in part.missing)
    return [
        Focus(item.box.xy, CONFIG.room_radius, CONFIG.likely_room, item)
        for item in space.known.values()
        if item.confidence >= CONFIRMED
        and any(noun_match(name, item.label) == SAME for name in landmarks)
    ]


def _reach(part: Grounding, space: Workspace) -> float:
    """Judged by the smallest thing that is sought, or that the phrase has been found to name."""
    if part.missing:
        least = min(
            size.least if (size := size_of(noun)) else SIGHT.small_thing for noun in part.missing
        )
        skim = least >= 0.1 and not space.state.get("searched")
        return min(max(least / (2 * SIGHT.small_thing), CONFIG.first_pass if skim else 1.0), 2.0)
    if _is_lost(part, space) or not part.chosen or part.chosen[0].score < CONFIG.poor_fit:
        return 1.0
    ids = [i for each in part.chosen for i in (*each.object_ids, *each.anchor_ids)]
    faces = [math.prod(sorted(space.known[i].box.size)[1:]) for i in ids]
    return min(max(math.sqrt(min(faces)) / SIGHT.small_thing, 1.0), 2.0)
