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
    elsewhere = [t for t in space.state["tallies"] if math.dist(t["xy"], space.xy) >= _DISTINCT]
    return [*elsewhere, Tally(xy=[round(value, 2) for value in space.xy], object_ids=ids)]


def measure(tallies: list[Tally], space: Workspace) -> Count:
    counted = [space.known[object_id] for object_id in tallies[-1]["object_ids"]]
    before = {space.maps.objects.resolve(i) for t in tallies[-2:-1] for i in t["object_ids"]}
    return Count(
        tallies=[len(tally["object_ids"]) for tally in tallies[-12:]],
        in_view=sum(
            any(math.dist(place, space.xy) < _DISTINCT for place in item.seen_from)
            for item in counted
        ),
        new=sum(item.object_id not in before for item in counted),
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
