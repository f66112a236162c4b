"""Accepted results, one file for each model and prompt hash."""

from __future__ import annotations

import difflib
import json
import re
from collections.abc import Mapping, Sequence
from datetime import UTC, datetime
from pathlib import Path

from pydantic import AwareDatetime, BaseModel, Field, ValidationError

from xiao_hei_vln.errors import InputError
from xiao_hei_vln.evals.regression.points import (
    FORMAT_VERSION,
    Point,
    check_version,
    first_problem,
)
from xiao_hei_vln.evals.regression.verdict import Counts
from xiao_hei_vln.files import home_expanded, read_text, write_atomically

NO_MODEL = "no-model"
MAX_BYTES = 20_000_000


class Entry(BaseModel):
    """`case` is the case's digest. With no model there is the request's digest and size instead."""

    case: str
    counts: Counts = Field(default_factory=Counts)
    request: str = ""
    tokens: int = 0


class Baseline(BaseModel):
    """`sources` holds the prompt files and tool schemas that `prompts` is the hash of."""

    format_version: int = FORMAT_VERSION
    model: str
    prompts: str
    saved_at: AwareDatetime = Field(default_factory=lambda: datetime.now(UTC))
    sources: dict[str, str]
    cases: dict[str, Entry]

    def entries(self, points: Sequence[Point]) -> dict[str, Entry]:
        """For those of the cases that it holds, and that have not been edited since."""
        found = ((point, self.cases.get(point.id)) for point in points)
        return {point.id: entry for point, entry in found if entry and entry.case == point.digest()}

    def diff(self, sources: Mapping[str, str]) -> str:
        return "\n".join(
            line
            for name in sorted({*self.sources, *sources})
            for line in difflib.unified_diff(
                self.sources.get(name, "").splitlines(),
                sources.get(name, "").splitlines(),
                f"{name} ({self.prompts})",
                f"{name} (now)",
                n=1,
                lineterm="",
            )
        )

    def save(self, folder: Path) -> Path:
        """A run of only some cases keeps what the file holds for the others."""
        path = folder / f"{NO_MODEL}.json"
        if self.model != NO_MODEL:
            path = folder / _slug(self.model) / f"{self.prompts}.json"
        earlier = load(path) if path.is_file() else None
        kept = earlier.cases if earlier and earlier.prompts == self.prompts else {}
        whole = self.model_copy(update={"cases": kept | self.cases})
        fields = whole.model_dump(mode="json", exclude_defaults=True)
        write_atomically(
            path, [json.dumps({"format_version": FORMAT_VERSION, **fields}, indent=1), "\n"]
        )
        return path


def find(folder: Path, model: str, wanted: str | None) -> Baseline | None:
    """The file or the hash that is `wanted`, else the last that was saved for this model."""
    if wanted and home_expanded(wanted).is_file():
        return load(home_expanded(wanted))
    pattern = f"{NO_MODEL}.json" if model == NO_MODEL else f"{_slug(model)}/*.json"
    saved = [each for each in map(load, sorted(folder.glob(pattern))) if each.model == model]
    fitting = [each for each in saved if each.prompts.startswith(wanted or "")]
    if wanted and not fitting:
        hashes = ", ".join(each.prompts for each in saved) or "none"
        raise InputError(
            f"--baseline {wanted}: is no file, nor a hash saved for {model} ({hashes})"
        )
    return max(fitting, key=lambda each: each.saved_at, default=None)


def load(path: Path) -> Baseline:
    text = read_text(path, MAX_BYTES)
    try:
        stored = json.loads(text)
        check_version(stored)
        baseline = Baseline.model_validate(stored)
    except InputError as error:
        raise InputError(f"{path}: {error}") from None
    except ValidationError as error:
        raise InputError(f"{path}: is not a baseline ({first_problem(error)})") from None
    except (ValueError, AttributeError, RecursionError):
        raise InputError(f"{path}: is not a baseline of eval prompts") from None
    for name, entry in baseline.cases.items():
        if not entry.counts.right <= entry.counts.replies <= 10_000:
            raise InputError(f"{path}: the counts of {name} do not add up")
    return baseline


def _slug(model: str) -> str:
    return re.sub(r"[^\w.-]+", "_", model).strip("._")[-100:] or "model"
