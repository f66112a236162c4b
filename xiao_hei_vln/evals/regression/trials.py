"""Putting the cases to a model. The rules never step in, so only the model can earn a pass."""

from __future__ import annotations

import time
from collections.abc import Callable, Iterable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field

from xiao_hei_vln.evals.regression.points import Point
from xiao_hei_vln.evals.regression.verdict import Counts, Drop, case_drops, group_drops, is_suspect
from xiao_hei_vln.models.client import ModelClient
from xiao_hei_vln.models.receipts import Receipt
from xiao_hei_vln.models.request import ModelRequest

OUTCOMES = {
    "accepted": "clean",
    "repaired": "repaired",
    "needs_revision": "missing",
    "failed": "outages",
}
# How long a server may stay down before the run gives up. It outlasts the client's first pause.
PATIENCE_SECONDS = 30.0
_HOPELESS = ("key", "model", "tools", "quota")


@dataclass(frozen=True)
class Trial:
    receipt: Receipt
    right: bool


@dataclass
class Results:
    """`rechecks` were made because a case did badly, so they stay out of every average."""

    trials: dict[str, list[Trial]]
    rechecks: dict[str, list[Trial]] = field(default_factory=dict)
    drops: list[Drop] = field(default_factory=list)

    def counts(self) -> dict[str, Counts]:
        return {case: count(trials) for case, trials in self.trials.items()}

    def unanswered(self) -> list[str]:
        """The cases on which outages left too few replies to judge."""
        return [case for case, each in self.counts().items() if each.outages > each.replies]


def count(trials: Sequence[Trial]) -> Counts:
    outcomes = [OUTCOMES[trial.receipt.status] for trial in trials]
    return Counts(right=sum(t.right for t in trials), **{o: outcomes.count(o) for o in outcomes})


class Examiner:
    """Asks one model. Threads may share it."""

    def __init__(self, client: ModelClient, requests: Mapping[str, ModelRequest]) -> None:
        self._client, self._requests = client, requests
        self._last_reply = time.monotonic()
        self._stopped: Receipt | None = None

    def __call__(self, point: Point) -> Trial:
        while not self._stopped and self._client.state() == "down" and self._is_patient():
            time.sleep(0.2)
        receipt = self._stopped or self._client.call(self._requests[point.id])
        if not receipt.outage:
            self._last_reply = time.monotonic()
        elif receipt.cause in _HOPELESS or (
            self._client.state() == "down" and not self._is_patient()
        ):
            self._stopped = receipt.model_copy(update={"attempts": []})
        return Trial(receipt, point.accepts(receipt.call))

    def close(self) -> None:
        """Calls that are still queued end at once."""
        self._stopped = Receipt(model=self._client.name, system="", user="", error="interrupted")

    def _is_patient(self) -> bool:
        return time.monotonic() - self._last_reply < PATIENCE_SECONDS


def examine(
    points: Sequence[Point],
    ask: Callable[[Point], Trial],
    repeats: int,
    before: Mapping[str, Counts],
    *,
    pool: ThreadPoolExecutor | None = None,
    on_trial: Callable[[], None] = lambda: None,
) -> Results:
    """Run every case `repeats` times, and find what fell since `before`."""

    def ask_each(some: Sequence[Point]) -> Iterable[tuple[Point, Trial]]:
        return zip(some, (pool.map if pool else map)(ask, some), strict=True)

    results = Results({point.id: [] for point in points})
    # In rounds, so that an outage takes a little from every case and not all from a few.
    for point, trial in ask_each(list(points) * repeats):
        results.trials[point.id].append(trial)
        on_trial()

    groups: dict[str, list[str]] = {}
    for point in points:
        for name in (point.topic, point.kind):
            groups.setdefault(name, []).append(point.id)
    now = results.counts()
    results.drops = group_drops(before, now, groups)
    # A few repeats cannot convict a single case. More can, and are spent only where they might.
    while not results.drops and (
        suspects := [p for p in points if p.id in before and is_suspect(before[p.id], now[p.id])]
    ):
        for point, trial in ask_each(suspects):
            results.rechecks.setdefault(point.id, []).append(trial)
            now[point.id] = count(results.trials[point.id] + results.rechecks[point.id])
    results.drops += [] if results.drops else case_drops(before, now)
    return results
