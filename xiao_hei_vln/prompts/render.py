"""Model requests, rendered from prompt files that a user can override."""

from __future__ import annotations

import hashlib
import json
import re
import string
from collections.abc import Collection, Sequence
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from xiao_hei_vln.language.task import Task
from xiao_hei_vln.models.request import ModelRequest, tool_schemas
from xiao_hei_vln.prompts import sections
from xiao_hei_vln.prompts.budget import Detail, fit
from xiao_hei_vln.prompts.situation import Situation
from xiao_hei_vln.prompts.templates import fill, load_texts
from xiao_hei_vln.tools.registry import EVERY_TOOL, tool_named

if TYPE_CHECKING:
    from xiao_hei_vln.models.client import ModelClient

_GUIDANCE = {
    "numerical": "count.md",
    "object_reference": "reference.md",
    "instruction_following": "instruction.md",
}
# The tools that are withheld for room, in that order.
_SPARE = (
    "inspect_object",
    "search_objects",
    "approach_object",
    "add_labels",
    "merge_objects",
    "zoom_in",
    "judge_objects",
    "point_at_object",
    "go_to_point",
)


class Prompts:
    """The bundled prompts, each replaced by the file of its name in `folder`, if there is one.

    Each request is cut to fit `model`, or with None a Qwen at its default settings.

    Raises:
        InputError: if a file has an unknown name or is not a valid template.
    """

    def __init__(self, folder: Path | None = None) -> None:
        self._texts = load_texts(folder)

    @cached_property
    def sources(self) -> dict[str, str]:
        """All the fixed text that a model reads: the files, and the tools' schemas."""
        tools = [schema["function"] for schema in tool_schemas(EVERY_TOOL)]
        return self._texts | {
            f"tool {tool['name']}": json.dumps(tool, indent=1, sort_keys=True) for tool in tools
        }

    @cached_property
    def version(self) -> str:
        return hashlib.sha256(json.dumps(self.sources, sort_keys=True).encode()).hexdigest()[:12]

    def classification(
        self, question: str, draft: Task | None, model: ModelClient | None = None
    ) -> ModelRequest:
        system, tools = self._fill("classify_system.md"), [tool_named("set_task")]

        def render(detail: Detail) -> ModelRequest:
            user = self._fill(
                "classify.md",
                question=sections.question(question, detail),
                draft=sections.draft(draft if detail.extras else None),
            )
            return ModelRequest(system, user, tools, purpose="classify")

        return fit(render, model)

    def decision(
        self,
        situation: Situation,
        images: Sequence[np.ndarray],
        model: ModelClient | None = None,
        needed: Collection[str] = (),
    ) -> ModelRequest:
        """`images` are those that `situation.pictures` names, or the close-ups to be named.

        The `needed` tools are never withheld for room.
        """
        if (naming := situation.naming_tool) and images:
            # A model that is told what to expect in a picture agrees, so this one is told nothing.
            letters = ", ".join(string.ascii_uppercase[: len(situation.checking)])
            user = self._fill(
                "inspect.md" if naming == "name_picture" else "check.md", letters=letters
            )
            system = self._fill("inspect_system.md")
            return ModelRequest(system, user, [tool_named(naming)], images, purpose="name")

        guidance = _on_offer(self._fill(_GUIDANCE[situation.kind]), situation.tools)
        system = self._fill("system.md", guidance=guidance)

        def render(detail: Detail) -> ModelRequest:
            user = self._fill(
                "decision.md",
                question=sections.question(situation.question, detail),
                history=sections.history(situation.notes, detail),
                scene=sections.scene(situation, detail),
                evidence=sections.evidence(situation, detail),
                viewpoints=sections.viewpoints(situation),
                tally=sections.tally(situation),
                tick=situation.tick,
                max_ticks=situation.max_ticks,
                seconds_left=situation.seconds_left,
                trigger=sections.plain(situation.trigger, 80),
                pictures=self._pictures(situation, len(images)),
                exhausted=self._fill("exhausted.md") if situation.exhausted else "",
            )
            withheld = set(_SPARE[: detail.withheld]).difference(needed)
            names = [name for name in situation.tools if name not in withheld]
            return ModelRequest(system, user, [*map(tool_named, names)], images)

        return fit(render, model)

    def _pictures(self, situation: Situation, count: int) -> str:
        if not situation.pictures:
            return sections.plain_pictures(situation, count)
        legend = self._fill("pictures.md") if count else ""
        if count and situation.zoomed:
            legend += "\nPicture 1 is zoomed. Zooming in on all of it gives the whole view again."
        if count and situation.picture_lag:
            legend += f"\nPicture 1 was taken {situation.picture_lag:g} m back along the track."
        return legend + "\nPicture 3 is the whole floor map." * (count > 2)

    def _fill(self, name: str, **values: object) -> str:
        return fill(self._texts[name], **values)


def _on_offer(guidance: str, offered: Sequence[str]) -> str:
    """Leave out each rule whose tools are all off the menu, since it would invite a bad call."""
    names = {tool.name for tool in EVERY_TOOL}

    def applies(line: str) -> bool:
        named = names & set(re.findall(r"\w+", line))
        return not (line.startswith("- ") and named and named.isdisjoint(offered))

    return "\n".join(filter(applies, guidance.split("\n")))
