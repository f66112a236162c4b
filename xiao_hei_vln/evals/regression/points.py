"""Frozen decision points: state and frames in, acceptable tool calls out."""

from __future__ import annotations

import hashlib
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from PIL import Image
from pydantic import BaseModel, Field, PrivateAttr, ValidationError

from xiao_hei_vln.errors import InputError
from xiao_hei_vln.evals.core.jsonl import OnProblem, read_rows
from xiao_hei_vln.evals.regression.calls import Expected
from xiao_hei_vln.language.parse import parse_question
from xiao_hei_vln.models.request import ModelRequest, ToolCall
from xiao_hei_vln.policy.checks import refusal
from xiao_hei_vln.policy.menu import tools_for
from xiao_hei_vln.prompts.render import Prompts
from xiao_hei_vln.prompts.situation import Situation

if TYPE_CHECKING:
    from xiao_hei_vln.models.client import ModelClient

FORMAT_VERSION = 1
BUNDLED = Path(__file__).parent / "bundled"
PICTURED = BUNDLED / "pictured"
CASES = "cases.jsonl"
MAX_PIXELS = 16_000_000
_ANSWERS = ("commit_count", "commit_object", "follow_route", "finish_route")


class Point(BaseModel):
    """A line of cases.jsonl. With no `situation`, the decision is the classification.

    Attributes:
        images: Paths from the file's folder.
        accept: The right calls, the best first.
        source: Where the state came from, and who chose the calls.
    """

    format_version: int = FORMAT_VERSION
    id: str = Field(min_length=1, max_length=200)
    question: str
    situation: Situation | None = None
    images: list[str] = Field(default_factory=list, max_length=4)
    accept: list[Expected] = Field(min_length=1)
    source: str = ""
    _folder: Path = PrivateAttr(Path())

    @property
    def tools(self) -> list[str]:
        if self.situation is None:
            return ["set_task"]
        naming = self.situation.naming_tool
        if naming and self.images:
            return [naming]
        # Today's menu, so that a new tool is offered. A call that the case accepts stays on it.
        live = tools_for(self.situation, sees=bool(self.situation.pictures and self.images))
        kept = [each.tool for each in self.accept if each.tool in self.situation.tools]
        return list(dict.fromkeys([*live, *kept]))

    @property
    def topic(self) -> str:
        if self.situation is None:
            return "classify"
        if self.situation.pictures or self.tools == [self.situation.naming_tool]:
            return "pictures"
        if self.situation.exhausted:
            return "exhausted"
        return "commit" if self.accept[0].tool in _ANSWERS else "explore"

    @property
    def kind(self) -> str:
        return self.situation.kind if self.situation else self.accept[0].args["kind"]

    @property
    def files(self) -> list[Path]:
        return [inside(self._folder, name) for name in self.images]

    def row(self) -> dict[str, Any]:
        fields = self.model_dump(mode="json", exclude_defaults=True)
        return {"format_version": FORMAT_VERSION, **fields}

    def digest(self) -> str:
        """Changes when the case is edited, so that it is not compared with its former self."""
        content = self.model_dump_json(exclude_defaults=True, exclude={"source"})
        return hashlib.sha256(content.encode()).hexdigest()[:12]

    def check(self) -> None:
        """Raises InputError if no model could pass."""
        if self.situation:
            Expected.check_tools(self.situation.tools)
        for expected in self.accept:
            expected.check(self.tools, self.situation)

    def accepts(self, call: ToolCall | None) -> bool:
        return call is not None and any(each.matches(call, self.situation) for each in self.accept)

    def request(
        self, prompts: Prompts, model: ModelClient | None, *, draft: bool = True
    ) -> ModelRequest:
        """Rendered by the code that a live run uses."""
        if self.situation:
            situation = self.situation.model_copy(update={"tools": self.tools})
            images, needed = [*map(read_image, self.files)], [each.tool for each in self.accept]
            request = prompts.decision(situation, images, model, needed)
        else:
            task = None
            with suppress(InputError):
                task = parse_question(self.question) if draft else None
            request = prompts.classification(self.question, task, model)
        return replace(
            request, check=lambda call: refusal(call, self.situation, question=self.question)
        )


def _refuse(problem: str) -> None:
    raise InputError(problem)


def load_points(
    paths: Sequence[Path],
    on_problem: OnProblem = _refuse,
    try_out: Callable[[Point], object] = lambda point: None,
) -> list[Point]:
    """From each cases.jsonl, or its folder. By default a bad row raises InputError.

    Args:
        try_out: Is given each of the user's cases. One for which it raises is a bad row too.
    """
    points: dict[str, Point] = {}
    for file in dict.fromkeys(path / CASES if path.is_dir() else path for path in paths):
        for number, row in read_rows(file, on_problem):
            try:
                point = parse_point(row, file.parent)
                if point.id in points:
                    raise InputError(f"the id {point.id} is taken")
                if not file.is_relative_to(BUNDLED):
                    try_out(point)
                points[point.id] = point
            except Exception as error:  # an edited situation can be at odds with itself in any way
                why = error if isinstance(error, InputError) else f"cannot be run ({error!r:.200})"
                on_problem(f"{file}, line {number}: {why}")
    return list(points.values())


def parse_point(row: dict[str, Any], folder: Path) -> Point:
    check_version(row)
    try:
        point = Point.model_validate(row)
    except ValidationError as error:
        raise InputError(first_problem(error)) from None
    point._folder = folder
    point.check()
    for file in point.files:
        read_image(file)
    return point


def check_version(row: dict[str, Any]) -> None:
    version = row.get("format_version")
    if isinstance(version, int) and version > FORMAT_VERSION:
        raise InputError(f"has format {version}; upgrade Xiao Hei to read it")


def first_problem(error: ValidationError) -> str:
    problem = error.errors()[0]
    return f"{'.'.join(map(str, problem['loc']))}: {problem['msg']}"


def inside(folder: Path, name: str) -> Path:
    """Pictures go to a model's server, so a shared file must not name one from elsewhere."""
    path = folder / name.replace("\\", "/")
    if "\0" in name or not path.resolve().is_relative_to(folder.resolve()):
        raise InputError(f"the picture {name} is outside {folder}")
    return path


def read_image(path: Path) -> np.ndarray:
    try:
        with Image.open(path, formats=["JPEG", "PNG"]) as picture:
            if picture.width * picture.height > MAX_PIXELS:
                raise ValueError(f"it has more than {MAX_PIXELS:,} pixels")
            return np.asarray(picture.convert("RGB"))
    except (OSError, ValueError, Image.DecompressionBombError) as error:
        reason = getattr(error, "strerror", None) or error
        raise InputError(f"the picture {path} cannot be read ({reason})") from None
