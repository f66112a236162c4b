"""The graph that langgraph.json exposes. One run is one episode."""

from __future__ import annotations

from collections.abc import Callable, Hashable
from typing import get_args, get_type_hints

from langgraph.graph import END, START, StateGraph

from xiao_hei_vln.graph.graph import route_explore, route_start, route_tools
from xiao_hei_vln.graph.state import State
from xiao_hei_vln.studio import nodes
from xiao_hei_vln.studio.registry import Registry
from xiao_hei_vln.studio.state import EpisodeInput, EpisodeState, agent_view

Builder = StateGraph[EpisodeState, None, EpisodeInput, EpisodeState]

_STEPS = {
    "simulate": nodes.simulate,
    "classify": nodes.run_classify,
    "perceive": nodes.run_perceive,
    "explore": nodes.run_explore,
    "tools": nodes.run_tools,
    "commit": nodes.run_commit,
}


def build_episode_graph(registry: Registry | None = None) -> Builder:
    """The agent's graph, with `simulate` in place of a tick's start and end."""
    registry = Registry() if registry is None else registry
    builder = StateGraph(EpisodeState, input_schema=EpisodeInput)
    builder.add_node("start", nodes.start)
    for name, step in _STEPS.items():
        builder.add_node(name, nodes.as_node(step, registry))
    builder.add_edge(START, "start")
    _join(builder, "start", "simulate")
    _join(builder, "simulate", route_start)
    _join(builder, "classify", "perceive")
    _join(builder, "perceive", "explore")
    _join(builder, "explore", route_explore)
    _join(builder, "tools", route_tools)
    _join(builder, "commit", "simulate")
    return builder


def _join(builder: Builder, source: str, onward: str | Callable[[State], str]) -> None:
    """Go on to a node, or to where one of the agent's routers says, unless the episode is over."""

    def route(state: EpisodeState) -> str:
        if state.get("error") or state.get("answer"):
            return END
        target = onward if isinstance(onward, str) else onward(agent_view(state))
        return "simulate" if target == END else target

    targets = [onward] if isinstance(onward, str) else get_args(get_type_hints(onward)["return"])
    paths: dict[Hashable, str] = {END: END}
    paths |= {name: name for name in ("simulate" if each == END else each for each in targets)}
    builder.add_conditional_edges(source, route, paths)


graph = build_episode_graph().compile(name="Xiao Hei")
