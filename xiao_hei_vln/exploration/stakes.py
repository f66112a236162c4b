"""What is at stake in what has not been seen, and in what has been seen poorly."""

from __future__ import annotations

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field

from xiao_hei_vln.exploration.sight import SIGHT
from xiao_hei_vln.grounding.solution import Area, Grounding
from xiao_hei_vln.language.lexicon import SAME, landmarks_for, least_side, noun_match
from xiao_hei_vln.scene_graph import SceneObject


@dataclass(frozen=True)
class StakeConfig:
    """Odds are prior ones, that an object which would change the answer is in some region.

    Attributes:
        search_odds: For each unit of the odds against the map holding what the words describe.
        most_odds: The limit of that, where the map holds nothing of the kind.
        persistence: How many times its own gain a look of a search is worth, since it also shows
            where to look next.
        focus_share: The share of those odds that goes to where the words put the thing.
        rival_odds, open_odds: For a further match in the focus, and for one anywhere.
        room_radius: Metres round a landmark within which what belongs with it is likely.
        doubt_repeats, box_repeats: `ViewTarget.by_repeats` for a doubt, and for a box.
        far_side: The chance that furniture hides a match from any one side.
        box: The points that hang on the answer's box, for each unit of quality under `good_box`.
        most_targets: The most objects that one decision weighs.
    """

    search_odds: float = 0.5
    most_odds: float = 30.0
    persistence: float = 6.0
    focus_share: float = 0.6
    rival_odds: float = 0.25
    open_odds: float = 1.5
    room_radius: float = 3.0
    doubt_repeats: float = 0.7
    box_repeats: float = 0.3
    far_side: float = 0.05
    box: float = 0.4
    good_box: float = 0.9
    most_targets: int = 12


STAKES = StakeConfig()


@dataclass(frozen=True)
class Region:
    """Where an unseen object may be, and the points that hang on finding it.

    Attributes:
        areas: None for anywhere.
        from_seen_floor: It may be a keep-out, so it is sought only from where it is not.
        changed: The chance that it is there although the looks of an earlier question found none.
    """

    stake: float
    odds: float
    areas: Sequence[Area] | None = None
    from_seen_floor: bool = False
    changed: float = 0.05


@dataclass(frozen=True)
class ViewTarget:
    """A known object, and the points that looks from all round it would gain.

    Attributes:
        by_repeats: The share of that which more looks gain from any side. The rest needs new sides.
    """

    item: SceneObject
    stake: float
    by_repeats: float
    reason: str


@dataclass
class Stakes:
    """`reach` is how many times farther off than a small object the things sought can be found."""

    regions: list[Region] = field(default_factory=list)
    targets: list[ViewTarget] = field(default_factory=list)
    reach: float = 1.0


def regions_of(part: Grounding, known: Mapping[int, SceneObject], stake: float) -> Iterator[Region]:
    """Where the thing that is meant may be if it is not in the map, and where a rival may be."""
    doubt = (1 - part.plausibility) / max(part.plausibility, 1e-9)
    odds = min(STAKES.search_odds * doubt, STAKES.most_odds)
    likely = [*part.focus, *_likely_rooms(part, known)]
    share = STAKES.focus_share if likely else 0.0
    sought = stake * STAKES.persistence
    yield Region(sought, (1 - share) * odds)
    if likely:
        yield Region(sought, share * odds, likely, changed=0.5)
    if part.focus:
        yield Region(stake, STAKES.rival_odds, part.focus, changed=1.0)
    if part.open_ended:
        yield Region(stake * STAKES.persistence**0.5, STAKES.open_odds)


def targets_of(
    part: Grounding, known: Mapping[int, SceneObject], stake: float, kind: str
) -> Iterator[ViewTarget]:
    """Doubtful objects, furniture that may hide a match, and for a reference the answer's box."""

    def target(object_id: int, share: float, by_repeats: float, reason: str) -> ViewTarget:
        item = known[object_id]
        name = f"{item.label} {item.object_id}"
        return ViewTarget(item, stake * share, by_repeats, reason.format(name))

    for object_id, share in part.uncertain_objects:
        yield target(object_id, share, STAKES.doubt_repeats, "a closer look at {}")
    hiding = [area.object_id for area in part.focus if area.hides and area.object_id is not None]
    hidden = STAKES.far_side * (1.0 if kind == "numerical" else 0.0) + (1 - part.plausibility) / 3
    for object_id in hiding:
        yield target(object_id, hidden / len(hiding), 0.0, "the far side of {}")
    for each in part.chosen if kind != "instruction_following" else ():
        if (item := known[each.object_ids[0]]).is_place:
            continue
        if kind == "numerical":  # things of a kind stand together, and one may hide the next
            share = STAKES.far_side / len(part.chosen)
            yield target(item.object_id, share, 0.0, "another side of {}")
        else:
            share = each.probability * STAKES.box * max(STAKES.good_box - item.box_quality, 0.0)
            yield target(
                item.object_id, share, STAKES.box_repeats, "another side of {}, for its box"
            )


def reach_for(part: Grounding, known: Mapping[int, SceneObject]) -> float:
    """Judged by the smallest thing that is sought, or that the phrase has been found to name."""
    sizes = [least_side(noun) or 0.0 for noun in part.missing]
    ids = [i for each in part.chosen for i in (*each.object_ids, *each.anchor_ids)]
    sizes += [math.sqrt(math.prod(sorted(known[i].box.size)[1:])) for i in ids if i >= 0]
    return min(max(min(sizes, default=0.0) / SIGHT.small_thing, 1.0), 2.0)


def _likely_rooms(part: Grounding, known: Mapping[int, SceneObject]) -> Iterator[Area]:
    landmarks = landmarks_for(part.missing)
    for item in known.values() if landmarks else ():
        if item.is_confirmed and any(noun_match(name, item.label) == SAME for name in landmarks):
            yield Area(*item.box.xy, STAKES.room_radius, item.object_id)
