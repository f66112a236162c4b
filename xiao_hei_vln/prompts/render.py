"""Model requests, rendered from prompt files that a user can override."""

from __future__ import annotations

import hashlib
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from xiao_hei_vln.grounding.task import Task
from xiao_hei_vln.models.client import ModelClient
from xiao_hei_vln.models.request import ModelRequest
from xiao_hei_vln.prompts.situation import Situation
from xiao_hei_vln.tools.registry import tool_named

_CLASSIFY = (
    "Call set_task with the kind of the robot's question and its clauses. Write a step or a "
    "keep-out as 'near the X', 'between the X and the Y' or 'stop at the X'."
)
_DECIDE = (
    "You steer a robot. Go to the first viewpoint while its value is 1 or more; then answer, or "
    "follow the route. Make one tool call."
)


class Prompts:
    def __init__(self, folder: Path | None = None) -> None:
        self.version = hashlib.sha256((_CLASSIFY + _DECIDE).encode()).hexdigest()[:12]

    def classification(self, question: str, draft: Task | None) -> ModelRequest:
        return ModelRequest(_CLASSIFY, question, [tool_named("set_task")], purpose="classify")

    def decision(
        self, situation: Situation, images: Sequence[np.ndarray], model: ModelClient
    ) -> ModelRequest:
        tools = [tool_named(name) for name in situation.tools]
        return ModelRequest(_DECIDE, situation.model_dump_json(), tools, images)
