"""Telling a worse prompt from a model's bad luck."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from math import comb

import numpy as np
from pydantic import BaseModel, NonNegativeInt

# Ten groups are tested, and a lucky baseline is met again by every later run, so these are strict.
GROUP_LEVEL = 0.001
CASE_LEVEL = 0.002
# A case that seems to have collapsed is asked this often in all.
MOST_TRIES = 20


class Counts(BaseModel):
    """One case's repeats. Each is clean, repaired, missing or an outage; a call may be `right`."""

    clean: NonNegativeInt = 0
    repaired: NonNegativeInt = 0
    missing: NonNegativeInt = 0
    outages: NonNegativeInt = 0
    right: NonNegativeInt = 0

    @property
    def replies(self) -> int:
        return self.clean + self.repaired + self.missing


@dataclass(frozen=True)
class Drop:
    """A fall that chance does not explain."""

    what: str
    before: float
    after: float
    chance: float
    cases: Sequence[str]

    def __str__(self) -> str:
        return (
            f"{self.what} fell from {self.before:.0%} to {self.after:.0%} (p = {self.chance:.1g})"
        )


Pair = tuple[int, int, int, int]  # successes and tries before, then successes and tries now


def chance_of_drop(pairs: Iterable[Pair]) -> float:
    """The chance of so few successes now, if nothing had changed.

    This is Fisher's exact test, one-sided, with each case as its own stratum, so a case that is
    always right or always wrong adds no noise.
    """
    chances, successes = np.ones(1), 0
    for before, tries_before, now, tries in pairs:
        total, splits = before + now, range(min(tries, before + now) + 1)
        ways = comb(tries_before + tries, total)
        chances = np.convolve(
            chances, [comb(tries, k) * comb(tries_before, total - k) / ways for k in splits]
        )
        successes += now
    return float(chances[: successes + 1].sum())


def group_drops(
    before: Mapping[str, Counts], now: Mapping[str, Counts], groups: Mapping[str, Sequence[str]]
) -> list[Drop]:
    """Right calls over all the cases and in each group, and clean calls over all the cases."""
    everything = list(now)
    tests = [("right calls", "right", everything), ("clean calls", "clean", everything)]
    tests += [(f"right calls in {name}", "right", list(ids)) for name, ids in groups.items()]
    drops = (_drop(what, field, ids, before, now, GROUP_LEVEL) for what, field, ids in tests)
    return [drop for drop in drops if drop]


def case_drops(before: Mapping[str, Counts], now: Mapping[str, Counts]) -> list[Drop]:
    drops = (_drop(f"case {i}", "right", [i], before, now, CASE_LEVEL) for i in now)
    return [drop for drop in drops if drop]


def is_suspect(before: Counts, now: Counts) -> bool:
    """Whether the case is mostly wrong now, and further tries could prove that it fell."""
    if now.replies + now.outages >= MOST_TRIES or 2 * now.right >= now.replies:
        return False
    return chance_of_drop([(before.right, before.replies, now.right, MOST_TRIES)]) <= CASE_LEVEL


def _drop(
    what: str,
    field: str,
    ids: Sequence[str],
    before: Mapping[str, Counts],
    now: Mapping[str, Counts],
    level: float,
) -> Drop | None:
    pairs = {
        i: (getattr(before[i], field), before[i].replies, getattr(now[i], field), now[i].replies)
        for i in ids
        if i in before and before[i].replies and now[i].replies
    }
    if (chance := chance_of_drop(pairs.values())) > level:
        return None
    was, tries_before, new, tries = np.sum(list(pairs.values()), axis=0).tolist()
    worse = [i for i, (a, m, b, n) in pairs.items() if b / n <= a / m - 0.5]
    return Drop(what, was / tries_before, new / tries, chance, worse)
