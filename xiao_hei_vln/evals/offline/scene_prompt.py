"""A question and its true scene graph as a request that fits a model's context."""

from __future__ import annotations

import hashlib
import json
from bisect import bisect_right
from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import Any

from langchain_core.tools import StructuredTool

from xiao_hei_vln.errors import InputError
from xiao_hei_vln.language.lexicon import noun_match
from xiao_hei_vln.language.parse import parse_question
from xiao_hei_vln.models.request import (
    ModelRequest,
    ToolCall,
    estimate_tokens,
    text_tokens,
    tool_schemas,
)
from xiao_hei_vln.prompts.templates import fill, load_texts
from xiao_hei_vln.scene_graph import SceneObject, SceneRepresentation
from xiao_hei_vln.scenes.scene import Case, Scene
from xiao_hei_vln.tools.schemas import CommitCount, CommitObject

_FILES = {
    "system": "offline_system.md",
    "numerical": "offline_count.md",
    "object_reference": "offline_reference.md",
}
_TOOLS = {
    "numerical": StructuredTool(
        name="commit_count", description="Give the final count.", args_schema=CommitCount
    ),
    "object_reference": StructuredTool(
        name="commit_object", description="Give the object asked for.", args_schema=CommitObject
    ),
}


@dataclass(frozen=True)
class Posed:
    """A request, its estimated input tokens, and the objects that it shows."""

    request: ModelRequest
    tokens: int
    shown: frozenset[int]
    cut: bool


class ScenePrompts:
    """The offline prompts. A file of the same name in `prompt_dir` replaces the bundled one."""

    def __init__(self, prompt_dir: Path | None, near_threshold: float) -> None:
        self._near = near_threshold
        texts = load_texts(prompt_dir)
        self._texts = {role: texts[name] for role, name in _FILES.items()}
        whole = json.dumps([list(self._texts.values()), tool_schemas(list(_TOOLS.values()))])
        self.hash = hashlib.sha256(whole.encode()).hexdigest()[:12]
        self._overhead = {
            kind: estimate_tokens(ModelRequest("", "", [tool])) for kind, tool in _TOOLS.items()
        }
        self._whole = lru_cache(8)(self._whole_graph)

    def pose(self, case: Case, scene: Scene, budget: int) -> Posed:
        """The whole graph if it fits in `budget` tokens, and otherwise as much as does.

        First the objects that the question does not name are left out, then the `near` edges, then
        the objects that fit its nouns least. No relation is solved, since that is the model's job.
        """
        graph, room = self._whole(scene)
        posed = self._request(case, graph, scene.objects, cut=False)
        if posed.tokens <= budget:
            return posed
        named = _named_objects(case.question, scene.objects)

        def shortened(count: int, edges: bool) -> Posed:
            kept = sorted(named[:count], key=lambda item: item.object_id)
            graph = {**SceneRepresentation(kept).to_dict(self._near), "room": room}
            for node in () if edges else graph["objects"]:
                node["spatial_relations"] = []
            return self._request(case, _compact(graph), kept, cut=True)

        if (posed := shortened(len(named), edges=True)).tokens <= budget:
            return posed
        sizes = range(len(named) + 1)
        most = bisect_right(sizes, budget, key=lambda count: shortened(count, False).tokens) - 1
        if most < min(1, len(named)):
            raise InputError(f"the prompt leaves no room for a scene graph in {budget} tokens")
        return shortened(most, edges=False)

    def _whole_graph(self, scene: Scene) -> tuple[str, dict[str, Any]]:
        graph = SceneRepresentation(scene.objects).to_dict(self._near)
        return _compact(graph), graph["room"]

    def _request(self, case: Case, graph: str, shown: Sequence[SceneObject], cut: bool) -> Posed:
        ids = frozenset(item.object_id for item in shown)

        def check(call: ToolCall) -> str | None:
            unknown = call.name == "commit_object" and call.args["object_id"] not in ids
            return f"object {call.args['object_id']} is not in the scene graph" if unknown else None

        values = {
            "scene_graph": graph,
            "question": " ".join(case.question.split()),
            "near_threshold": f"{self._near:g}",
        }
        system, user = (fill(self._texts[role], **values) for role in ("system", case.type))
        tokens = self._overhead[case.type] + text_tokens(system) + text_tokens(user)
        return Posed(ModelRequest(system, user, [_TOOLS[case.type]], check=check), tokens, ids, cut)


def _named_objects(question: str, objects: Sequence[SceneObject]) -> list[SceneObject]:
    """The objects that some noun of the question fits: best fit first, the nouns taking turns."""
    try:
        target = parse_question(question).target
    except InputError:
        target = None
    nouns = [phrase.noun for phrase in target.walk()] if target else question.split()[:100]
    ranked: list[tuple[float, int, SceneObject]] = []
    for noun in dict.fromkeys(nouns):
        fits = [
            (max(noun_match(noun, label) for label in (item.label, *item.other_labels)), item)
            for item in objects
        ]
        fits = sorted((pair for pair in fits if pair[0] > 0), key=lambda pair: -pair[0])
        # Relative to the noun's best, so that one with only loose fits is not crowded out.
        ranked += [(-round(fit / fits[0][0] * 2), turn, o) for turn, (fit, o) in enumerate(fits)]
    return list(dict.fromkeys(item for *_, item in sorted(ranked, key=lambda entry: entry[:2])))


def _compact(graph: dict[str, Any]) -> str:
    return json.dumps(graph, separators=(",", ":"), ensure_ascii=False)
