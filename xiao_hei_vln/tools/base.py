"""What all tools share: how they reach the workspace, and how a call is refused."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

from langchain_core.runnables import RunnableConfig
from langchain_core.tools import BaseTool, StructuredTool
from pydantic import BaseModel

from xiao_hei_vln.mission.state import MissionState, Update
from xiao_hei_vln.mission.workspace import Workspace
from xiao_hei_vln.scene_graph import SceneObject

Result = tuple[str, Update]


class Refusal(ValueError):
    """A call that must not act. The message goes back to the model, so it says what would do."""


@dataclass(frozen=True)
class ToolContext:
    """What a tool is handed to read. It changes things only through the update that it returns."""

    space: Workspace

    @property
    def state(self) -> MissionState:
        return self.space.state

    def item(self, object_id: int) -> SceneObject:
        item = self.space.item(object_id)
        if item is None:
            advice = "Use an id from the list" if self.space.has_objects else "Look for it first"
            raise Refusal(f"There is no object {object_id}. {advice}.")
        return item


def tool(
    schema: type[BaseModel], check: Callable[[ToolContext, Any], object] | None = None
) -> Callable[[Callable[[ToolContext, Any], Result]], BaseTool]:
    """Make a LangChain tool of a function, whose name and docstring the model reads.

    The function returns the text of its result, and an update of the graph's state as the tool
    message's artifact. `check` raises Refusal, and runs before a call is accepted.
    """

    def build(function: Callable[[ToolContext, Any], Result]) -> BaseTool:
        def run(config: RunnableConfig, **arguments: Any) -> Result:
            return function(config["configurable"]["tool_context"], schema(**arguments))

        return StructuredTool(
            name=function.__name__,
            description=" ".join((function.__doc__ or "").split()),
            args_schema=schema,
            func=run,
            response_format="content_and_artifact",
            metadata={"check": check},
        )

    return build


def names_an_object(context: ToolContext, arguments: Any) -> None:
    context.item(arguments.object_id)


def refusal(chosen: BaseTool, context: ToolContext, arguments: Mapping[str, Any]) -> str | None:
    """Why a call with well-typed arguments may not act, if it may not."""
    check, schema = (chosen.metadata or {}).get("check"), chosen.get_input_schema()
    try:
        if check:
            check(context, schema(**arguments))
    except Refusal as reason:
        return str(reason)
    return None


def run_tool(chosen: BaseTool, context: ToolContext, arguments: Mapping[str, Any]) -> Result:
    call = {"type": "tool_call", "id": "call", "name": chosen.name, "args": dict(arguments)}
    message = chosen.invoke(call, {"configurable": {"tool_context": context}, "callbacks": []})
    return message.content, message.artifact
