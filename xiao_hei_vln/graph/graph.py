"""The workflow. One invoke is one tick."""

from __future__ import annotations

from typing import Literal

from langgraph.graph import END, START, StateGraph

from xiao_hei_vln.graph.classify import classify
from xiao_hei_vln.graph.commit import commit
from xiao_hei_vln.graph.context import Context
from xiao_hei_vln.graph.explore import explore
from xiao_hei_vln.graph.perceive import perceive
from xiao_hei_vln.graph.state import State, TickInput
from xiao_hei_vln.graph.tools import tools


def route_start(state: State) -> Literal["classify", "perceive"]:
    return "classify" if state.get("provisional", True) else "perceive"


def route_explore(state: State) -> Literal["tools", "commit", "__end__"]:
    if state.get("call"):
        return "tools"
    return "commit" if state.get("proposal") else "__end__"


def route_tools(state: State) -> Literal["explore", "commit", "__end__"]:
    if state.get("proposal"):
        return "commit"
    return "explore" if state["trigger"] else "__end__"


def build_graph() -> StateGraph[State, Context, TickInput, State]:
    graph = StateGraph(State, context_schema=Context, input_schema=TickInput)
    graph.add_node("classify", classify)
    graph.add_node("perceive", perceive)
    graph.add_node("explore", explore)
    graph.add_node("tools", tools)
    graph.add_node("commit", commit)
    graph.add_conditional_edges(START, route_start)
    graph.add_edge("classify", "perceive")
    graph.add_edge("perceive", "explore")
    graph.add_conditional_edges("explore", route_explore)
    graph.add_conditional_edges("tools", route_tools)
    graph.add_edge("commit", END)
    return graph
