"""The graph `chat`, in this process and with a checkpointer."""

import pytest
from langgraph.checkpoint.memory import InMemorySaver

from tests.conversation.small import THINGS, room
from xiao_hei_vln.conversation.understanding import DANGLING
from xiao_hei_vln.scenes.catalog import open_scene
from xiao_hei_vln.studio import chat
from xiao_hei_vln.studio.chat import Robots, build_chat_graph

FIND, COLOUR, GO = "Find the sofa.", "What colour is it?", "Go to it."


@pytest.fixture(autouse=True)
def _small_room(monkeypatch):
    monkeypatch.setenv("XIAO_HEI_PATIENCE", "0")
    monkeypatch.setattr(
        chat, "open_scene", lambda name: open_scene(name) if name else room(*THINGS)
    )


def say(graph, line, thread="a", pause=None, **options):
    config = {"configurable": {"thread_id": thread, **options}}
    state = graph.invoke(line and {"messages": [line]}, config, interrupt_before=pause)
    return state["messages"][-1].text.partition("\n")[0]


def test_a_thread_keeps_its_robot_until_there_are_too_many():
    robots = Robots(most=2)
    graph = build_chat_graph(robots, InMemorySaver())
    assert say(graph, FIND).startswith("sofa")
    assert say(graph, GO, "b") == DANGLING
    assert "nowhere" in say(graph, COLOUR, scene="nowhere")
    assert "seed" in say(graph, COLOUR, seed="x")
    assert say(graph, COLOUR) == "green"
    assert "not allowed" in say(graph, GO, may_drive=False)
    for thread in "bc":
        say(graph, "hello", thread)
    assert len(robots) == 2 and say(graph, GO) == DANGLING


@pytest.mark.parametrize("change", ["restart", "restart while paused", "other options"])
def test_the_ids_of_a_robot_that_is_gone_are_never_used(change):
    saver = InMemorySaver()
    graph, restarted = build_chat_graph(checkpointer=saver), build_chat_graph(checkpointer=saver)
    say(graph, FIND)
    if change == "restart":
        assert say(restarted, GO) == say(restarted, GO) == DANGLING
        assert say(restarted, "How many vases are there?") == "2"
        assert say(restarted, "How many of them are red?") == "1"
    elif change == "other options":
        assert say(graph, GO, robot="rgbd") == DANGLING
    else:
        say(graph, COLOUR, pause=["act"])
        assert "restarted" in say(restarted, None)
