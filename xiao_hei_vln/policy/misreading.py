"""A model's reading of the question, held against the grammar's."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from xiao_hei_vln.language.differences import difference
from xiao_hei_vln.language.parse import clean_parse, task_from_clauses


def misreading(question: str, arguments: Mapping[str, Any]) -> str | None:
    """How the valid `set_task` arguments contradict a clean parse of the question, if they do."""
    if (draft := clean_parse(question)) is None:
        return None
    clauses = {
        name: arguments[name] for name in ("target", "steps", "avoid") if arguments.get(name)
    }
    if why := difference(draft, task_from_clauses(arguments["kind"], **clauses)):
        return f"Your reading {why}. The question says: {draft.describe()}"
    return None
