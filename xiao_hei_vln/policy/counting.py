"""The counting protocol: a tally for each viewpoint, and a check on what the model says of it."""

from __future__ import annotations

import math
import re

from xiao_hei_vln.mission.state import Tally
from xiao_hei_vln.mission.workspace import Workspace
from xiao_hei_vln.prompts.situation import Count

_DISTINCT = 0.5  # metres between viewpoints that count as two
_CLAIM = re.compile(r"\b(view_count|running_total)\s*[=:]\s*(\d{1,6})\b", re.IGNORECASE)
_ACTION = re.compile(r"\baction\s*[=:]\s*(\w{1,30})", re.IGNORECASE)


def tally_here(space: Workspace) -> list[Tally]:
    """The tallies with this viewpoint's last. A place that is visited again counts once."""
    target = space.solution.target
    ids = [candidate.object_ids[0] for candidate in target.chosen] if target else []
    seen = space.observations
    here = seen.looks[-1] if seen.in_flight and seen.looks else space.xy  # its boxes are not in yet
    elsewhere = [t for t in space.state["tallies"] if math.dist(t["xy"], here) >= _DISTINCT]
    return [*elsewhere, Tally(xy=[round(value, 2) for value in here], object_ids=ids)]


def measure(tallies: list[Tally], space: Workspace) -> Count:
    """Earlier tallies are mended by the corrections since, which are no news from a new view."""
    counted = [space.known[object_id] for object_id in tallies[-1]["object_ids"]]
    now, objects = {item.object_id for item in counted}, space.maps.objects
    corrections = space.state.get("corrections", ())
    judged = space.excluded | {
        objects.resolve(c["object_id"]) for c in corrections if "object_id" in c
    }
    if any("bbox" in correction for correction in corrections):
        judged |= {i for i in now if objects.is_named(i)}
    removed = {c["object_id"] for c in corrections if c.get("label", "") is None}

    def mended(tally: Tally) -> set[int]:
        heirs = {i: objects.resolve(i) for i in tally["object_ids"] if i not in removed}
        ids = {i if heir is None else heir for i, heir in heirs.items()}
        return ids - judged | (now & judged)

    earlier = [mended(tally) for tally in tallies[-12:-1]]
    return Count(
        tallies=[*map(len, earlier), len(now)],
        in_view=sum(
            any(math.dist(place, space.xy) < _DISTINCT for place in item.seen_from)
            for item in counted
        ),
        new=len(now - earlier[-1]) if earlier else len(now),
    )


def drift(rationale: str, count: Count, tool: str) -> str | None:
    """How a rationale differs from what was measured and what was called, if it does."""
    measured = {"view_count": count.in_view, "running_total": count.total}
    claims = {name.lower(): int(value) for name, value in _CLAIM.findall(rationale)}
    wrong = [
        f"{name}={value}, but {measured[name]} was measured"
        for name, value in claims.items()
        if value != measured[name]
    ]
    action = _ACTION.search(rationale)
    if action and action[1].lower().startswith("commit") != (tool == "commit_count"):
        wrong.append(f"action={action[1]}, but the call was {tool}")
    return "; ".join(wrong) or None
