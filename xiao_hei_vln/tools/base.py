"""What all tools share: how they reach the workspace, and how a call is refused."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

from langchain_core.runnables import RunnableConfig
from langchain_core.tools import BaseTool, StructuredTool
from pydantic import BaseModel

from xiao_hei_vln.mission.goals import Update
from xiao_hei_vln.mission.workspace import Workspace
from xiao_hei_vln.scene_graph import SceneObject

Result = tuple[str, Update]


class Refusal(ValueError):
    """A call that must not act. The message goes back to the model, so it says what would do."""


@dataclass(frozen=True)
class Bench:
    """What a tool is handed: the workspace, and the graph's state to read."""

    space: Workspace
    state: Mapping[str, Any]

    def item(self, object_id: int) -> SceneObject:
        item = self.space.item(object_id)
        if item is None:
            raise Refusal(f"There is no object {object_id}. Use an id from the list.")
        return item


def tool(
    schema: type[BaseModel], check: Callable[[Bench, Any], object] | None = None
) -> Callable[[Callable[[Bench, Any], Result]], BaseTool]:
    """Make a LangChain tool of a function, whose name and docstring the model reads.

    The function returns the text of its result, and an update of the graph's state as the tool
    message's artifact. `check` raises Refusal, and runs before a call is accepted.
    """

    def build(function: Callable[[Bench, Any], Result]) -> BaseTool:
        def run(config: RunnableConfig, **arguments: Any) -> Result:
            return function(config["configurable"]["bench"], schema(**arguments))

        return StructuredTool(
            name=function.__name__,
            description=" ".join((function.__doc__ or "").split()),
            args_schema=schema,
            func=run,
            response_format="content_and_artifact",
            metadata={"check": check},
        )

    return build


def names_an_object(bench: Bench, arguments: Any) -> None:
    bench.item(arguments.object_id)


def refusal(chosen: BaseTool, bench: Bench, arguments: Mapping[str, Any]) -> str | None:
    """Why a call with well-typed arguments may not act, if it may not."""
    check, schema = (chosen.metadata or {}).get("check"), chosen.get_input_schema()
    try:
        if check:
            check(bench, schema(**arguments))
    except Refusal as reason:
        return str(reason)
    return None


def run_tool(chosen: BaseTool, bench: Bench, arguments: Mapping[str, Any]) -> Result:
    call = {"type": "tool_call", "id": "call", "name": chosen.name, "args": dict(arguments)}
    message = chosen.invoke(call, {"configurable": {"bench": bench}, "callbacks": []})
    return message.content, message.artifact
