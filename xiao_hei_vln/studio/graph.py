"""The graph that langgraph.json exposes. One run is one episode."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

from langchain_core.runnables import RunnableLambda
from langgraph.graph import END, START, StateGraph
from langgraph.graph.state import CompiledStateGraph
from langgraph.types import Checkpointer

from xiao_hei_vln.graph.graph import route_explore, route_start, route_tools
from xiao_hei_vln.graph.state import State
from xiao_hei_vln.studio import nodes, playback
from xiao_hei_vln.studio.corrections import correctable
from xiao_hei_vln.studio.registry import Registry
from xiao_hei_vln.studio.state import EpisodeInput, EpisodeState, agent_view, screened

Builder = StateGraph[EpisodeState, None, EpisodeInput, EpisodeState]


def build_episode_graph(
    registry: Registry | None = None, checkpointer: Checkpointer = None
) -> CompiledStateGraph[EpisodeState, None, EpisodeInput, EpisodeState]:
    """The agent's graph, with `simulate` in place of a tick's start and end.

    A recorded run has its decisions already, so it goes round `playback` and `tools` instead.
    """
    registry = Registry() if registry is None else registry
    run_tools = nodes.as_node(nodes.run_tools, registry)

    def tools(state: EpisodeState) -> dict[str, Any]:
        return playback.recorded_result(state) if _is_playback(state) else run_tools(state)

    steps = {
        "simulate": nodes.as_node(nodes.simulate, registry),
        "classify": nodes.as_node(nodes.run_classify, registry),
        "perceive": nodes.as_node(nodes.run_perceive, registry),
        "explore": nodes.as_node(nodes.run_explore, registry),
        "tools": tools,
        "commit": nodes.as_node(nodes.run_commit, registry),
        "playback": playback.next_decision,
    }
    builder = StateGraph(EpisodeState, input_schema=EpisodeInput)
    builder.add_node("start", nodes.start)
    for name, step in steps.items():
        builder.add_node(name, correctable(step))  # type: ignore[arg-type]
    builder.add_edge(START, "start")
    _join(builder, "start", ["simulate", "playback"])
    _join(builder, "simulate", ["classify", "perceive"], route_start)
    _join(builder, "classify", ["perceive"])
    _join(builder, "perceive", ["explore"])
    _join(builder, "explore", ["tools", "commit", "simulate"], route_explore)
    _join(builder, "tools", ["explore", "commit", "simulate", "playback"], route_tools)
    _join(builder, "commit", ["simulate"])
    _join(builder, "playback", ["tools"])

    compiled = builder.compile(checkpointer, name="Xiao Hei")
    # LangGraph drops unknown input fields before any node of ours could see them.
    compiled.nodes[START] = compiled.nodes[START].copy({"bound": RunnableLambda(screened)})
    return compiled


def _is_playback(state: EpisodeState) -> bool:
    return state.get("played") is not None


def _join(
    builder: Builder,
    source: str,
    targets: Sequence[str],
    router: Callable[[State], str] | None = None,
) -> None:
    """Go on to the first target, or where the agent's router says, unless the episode is over."""

    def route(state: EpisodeState) -> str:
        if state.get("error") or state.get("answer"):
            return END
        if "playback" in targets and _is_playback(state):
            return "playback"
        target = router(agent_view(state)) if router else targets[0]
        return "simulate" if target == END else target

    builder.add_conditional_edges(source, route, [*targets, END])


graph = build_episode_graph()
