"""Tool calls that a model wrote as Python, such as `print(default_api.go(id=3))`.

The code is parsed and never run. Only a call whose arguments are all named literals is taken.
"""

from __future__ import annotations

import ast
import re
import textwrap
import warnings
from typing import Any

_BLOCK = re.compile(r"(?:```\w*|<tool_code>|<tool_call>)(.*?)(?:```|</tool_\w+>)", re.DOTALL)
_JSON_WORDS = {"true": True, "false": False, "null": None}


def find_code_call(text: str, names: list[str]) -> tuple[str, dict[str, Any]] | None:
    """The first call that fills a code block, or else one that ends the text on its own lines.

    A call that a sentence merely mentions is not one.
    """
    tools = "|".join(map(re.escape, names))
    starts = re.finditer(rf"(?m)^[ \t]*(?:\[|print\()?(?:\w+\.)?(?:{tools})\(", text)
    first = next(starts, None)
    for code in [*_BLOCK.findall(text)[:8], *([text[first.start() :]] if first else [])]:
        try:
            with warnings.catch_warnings(action="ignore"):  # of odd escapes in its strings
                statements = ast.parse(textwrap.dedent(code).strip()).body
            if found := _first_call(statements, names):
                return found
        except (SyntaxError, ValueError, TypeError, RecursionError, MemoryError):
            continue
    return None


def _first_call(statements: list[ast.stmt], names: list[str]) -> tuple[str, dict[str, Any]] | None:
    if not statements or not isinstance(statements[0], ast.Expr | ast.Assign):
        return None
    node = statements[0].value
    if isinstance(node, ast.List) and node.elts:
        node = node.elts[0]
    if isinstance(node, ast.Call) and _name(node) == "print" and len(node.args) == 1:
        node = node.args[0]
    if isinstance(node, ast.Call) and (name := _name(node)) in names:
        return name, _literal(node)
    return None


def _name(call: ast.Call) -> str:
    return getattr(call.func, "attr", None) or getattr(call.func, "id", "")


def _literal(node: ast.expr) -> Any:
    """Gemini writes a nested object as a call to a class of its own making, read here as a dict."""
    if isinstance(node, ast.Call):
        if node.args or any(keyword.arg is None for keyword in node.keywords):
            raise ValueError("an argument has no name")
        return {keyword.arg: _literal(keyword.value) for keyword in node.keywords}
    if isinstance(node, ast.List | ast.Tuple):
        return [_literal(item) for item in node.elts]
    if isinstance(node, ast.Dict):
        pairs = zip(node.keys, node.values, strict=True)
        return {ast.literal_eval(key or ""): _literal(value) for key, value in pairs}
    if isinstance(node, ast.Name) and node.id in _JSON_WORDS:
        return _JSON_WORDS[node.id]
    return ast.literal_eval(node)
