"""What a report holds. Without its pictures and maps, this is also report.json."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any, Literal

from pydantic import BaseModel, Field

from xiao_hei_vln.evals.core.stats import Sample, bounded_mean
from xiao_hei_vln.geometry import Vec2

VERSION = 1
Status = Literal["pass", "fail", "error", "skip"]
Role = Literal["object", "wall", "target", "avoid", "answer", "track"]


class Metric(BaseModel):
    """One figure. Each `group` is a column of the summary; `low` and `high` are a 95% interval.

    Attributes:
        percent: The value is a fraction, to be shown as a percentage.
    """

    name: str
    value: float | None
    group: str = ""
    low: float | None = None
    high: float | None = None
    n: int | None = None
    percent: bool = False
    better: Literal["higher", "lower"] | None = "higher"

    @classmethod
    def rate(cls, name: str, samples: Iterable[Sample], top: int = 0) -> Metric:
        """The mean of values from 0 to `top`, with its interval. With no `top`, a percentage."""
        centre, low, high, n = bounded_mean(samples, top or 1)
        return cls(name=name, value=centre, low=low, high=high, n=n, percent=not top)

    def show(self, value: float | None, sign: str = "") -> str:
        if value is None:
            return "-"
        if self.percent:
            return f"{100 * value:{sign}.1f}%"
        whole = value.is_integer() and self.low is None
        return f"{value:{sign},.{0 if whole or abs(value) >= 100 else 2}f}"

    def spread(self) -> str:
        """The interval and the sample size, as far as they are known."""
        interval = f"{self.show(self.low)} to {self.show(self.high)}" * (self.low is not None)
        return ", ".join(filter(None, [interval, f"n={self.n}" * (self.n is not None)]))


class Table(BaseModel):
    title: str
    columns: list[str]
    rows: list[list[str]]


class Picture(BaseModel):
    """A PNG or JPEG file's bytes."""

    caption: str
    data: bytes = Field(repr=False)


class Shape(BaseModel):
    """An outline on a floor plan, in metres. A track is left open."""

    role: Role
    points: list[Vec2]
    label: str = ""


class CaseResult(BaseModel):
    """One case. An `error` is a crash or an outage, as opposed to a wrong answer.

    Attributes:
        id: Unique in the report, and the same from run to run, since baselines are joined on it.
        cluster: Shared by the repeats of one case. By default each case stands alone.
        message: Why it did not pass.
        facts: Short named values.
        texts: Long named values, such as a prompt or a diff, whose line breaks are kept.
        log: Decisions in order, each a row of named cells.
        plan: The key in `Report.plans` of the floor plan on which `marks` are drawn.
    """

    id: str
    title: str
    status: Status
    score: float = 0.0
    max_score: float = 1.0
    group: str = ""
    cluster: str = ""
    message: str = ""
    tags: list[str] = Field(default_factory=list)
    facts: dict[str, Any] = Field(default_factory=dict)
    texts: dict[str, str] = Field(default_factory=dict)
    log: list[dict[str, Any]] = Field(default_factory=list)
    pictures: list[Picture] = Field(default_factory=list, exclude=True)
    plan: str | None = Field(default=None, exclude=True)
    marks: list[Shape] = Field(default_factory=list, exclude=True)


class Report(BaseModel):
    """The outcome of one eval.

    Attributes:
        kind: Which eval. A baseline must be of the same kind.
        about: What produced the figures.
        notes: Sentences that the reader should see before trusting the figures.
        texts: Long named values about the whole run, such as a prompt's diff.
    """

    version: int = VERSION
    kind: str
    title: str
    about: dict[str, str] = Field(default_factory=dict)
    notes: list[str] = Field(default_factory=list)
    metrics: list[Metric] = Field(default_factory=list)
    tables: list[Table] = Field(default_factory=list)
    texts: dict[str, str] = Field(default_factory=dict)
    cases: list[CaseResult] = Field(default_factory=list)
    plans: dict[str, list[Shape]] = Field(default_factory=dict, exclude=True)

    def groups(self) -> list[str]:
        return list(dict.fromkeys(metric.group for metric in self.metrics))

    def grid(self) -> dict[str, list[Metric | None]]:
        """The summary: for each name, its metric in each group."""
        groups = self.groups()
        found = {(metric.name, metric.group): metric for metric in self.metrics}
        return {name: [found.get((name, group)) for group in groups] for name, _ in found}
