"""The conversation as one checkpointed thread. A turn is understand, act, reply."""

from __future__ import annotations

from collections.abc import Callable
from typing import Annotated, Any, cast

from langchain_core.messages import AIMessage, AnyMessage
from langchain_core.runnables import RunnableConfig
from langgraph.graph import END, START, StateGraph
from langgraph.graph.message import add_messages
from typing_extensions import TypedDict

from xiao_hei_vln.conversation.patterns import cannot
from xiao_hei_vln.conversation.requests import AT_ONCE, Focus, Reply, Request
from xiao_hei_vln.conversation.understanding import Situation, understand, without_driving
from xiao_hei_vln.errors import InputError
from xiao_hei_vln.language.parse import check_question
from xiao_hei_vln.messages import VLMOutput
from xiao_hei_vln.runtime.responder import Responder

TALK_VERSION = 1
MOST_MESSAGES = 40
_RESTARTED = "The robot was restarted after that was said. Please say it again."


def _add_recent(before: Any, added: Any) -> Any:
    return cast(list, add_messages(before, added))[-MOST_MESSAGES:]


class TalkInput(TypedDict):
    messages: Annotated[list[AnyMessage], _add_recent]


class Talk(TalkInput, total=False):
    """Plain JSON, but for the messages.

    Attributes:
        request, reply: Those of the latest turn.
        focus, last: What "it" means, and the request that "and the tables?" would repeat.
        maps: The name of the maps that the ids in all of these belong to.
    """

    talk_version: int
    request: dict[str, Any]
    reply: dict[str, Any] | None
    focus: dict[str, Any] | None
    last: dict[str, Any] | None
    maps: str | None


Act = Callable[[Request, RunnableConfig], Reply]


def build_talk_graph(
    responder_of: Callable[[RunnableConfig], Responder],
    act: Act,
    maps_of: Callable[[RunnableConfig], str | None] = lambda _: None,
) -> StateGraph[Talk, None, TalkInput, Talk]:
    """`act` carries a request out. A run's `configurable` may set `may_drive` to False.

    `maps_of` names the robot's maps, if a thread can outlive them. "It" is forgotten when the
    name changes.
    """

    def understand_line(state: Talk, config: RunnableConfig) -> dict[str, Any]:
        line = state["messages"][-1].text if state["messages"] else ""
        forgotten: Any = {}
        if (maps := maps_of(config)) and maps != state.get("maps"):
            forgotten = {"maps": maps, "focus": None, "last": None}
        try:
            situation = _situation(state | forgotten, responder_of(config))
            request = understand(check_question(line), situation)
        except InputError as error:
            request = cannot(line[:200], str(error))
        if not config["configurable"].get("may_drive", True) and request.act not in AT_ONCE:
            request = without_driving(request)
        return {"talk_version": TALK_VERSION, "request": _json(request), "reply": None, **forgotten}

    def carry_out(state: Talk, config: RunnableConfig) -> dict[str, Any]:
        request = Request.model_validate(state["request"])
        if maps_of(config) not in (None, state.get("maps")):
            request = cannot(request.line, _RESTARTED)
        return {"reply": _json(act(request, config))}

    graph = StateGraph(Talk, input_schema=TalkInput)
    graph.add_node("understand", understand_line)
    graph.add_node("act", carry_out)
    graph.add_node("reply", _reply)
    graph.add_edge(START, "understand")
    graph.add_edge("understand", "act")
    graph.add_edge("act", "reply")
    graph.add_edge("reply", END)
    return graph


def describe(answer: VLMOutput) -> str:
    """An answer in a few words."""
    if answer.kind == "numerical":
        return str(answer.value)
    if answer.kind == "text":
        return answer.value
    if answer.kind == "yes_no":
        return "yes" if answer.value else "no"
    if answer.kind == "not_found":
        return "not found"
    if answer.kind == "waypoint_path":
        return f"stopped at ({answer.waypoints[-1].x:.2f}, {answer.waypoints[-1].y:.2f})"
    center = ", ".join(f"{value:.2f}" for value in answer.center.as_tuple())
    size = " x ".join(f"{value:.2f}" for value in answer.size.as_tuple())
    return f"{answer.label} {answer.object_id} at ({center}), {size} m"


def _reply(state: Talk) -> dict[str, Any]:
    reply = Reply.model_validate(state["reply"])
    text = "\n".join(filter(None, [describe(reply.answer), reply.answer.rationale]))
    update: dict[str, Any] = {"messages": [AIMessage(text)]}
    if reply.focus:
        if state["request"]["follows_up"] and (before := state.get("focus")):
            reply.focus.said_at = before["said_at"]  # nothing has been checked since
        update |= {"focus": _json(reply.focus), "last": state["request"]}
    return update


def _situation(state: Talk, responder: Responder) -> Situation:
    focus, last, has_model = state.get("focus"), state.get("last"), responder.model is not None
    return Situation(
        focus=Focus.model_validate(focus) if focus else None,
        last=Request.model_validate(last) if last else None,
        sees=has_model and responder.shows_images,
        reads=has_model,
        now=responder.map_time,
    )


def _json(value: Request | Reply | Focus) -> dict[str, Any]:
    return value.model_dump(mode="json")
