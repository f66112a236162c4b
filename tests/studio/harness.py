"""Studio's graph in this process, with a checkpointer in place of the server."""

import json

from langgraph.checkpoint.memory import InMemorySaver

from xiao_hei_vln.episode import run_episode
from xiao_hei_vln.scenes.catalog import open_scene
from xiao_hei_vln.settings import Settings
from xiao_hei_vln.studio.graph import build_episode_graph
from xiao_hei_vln.studio.registry import Registry

DRIVE = "Stop at the armchair."
COUNT = "How many yellow pillows are on the sofa?"


def thread(name):
    return {"configurable": {"thread_id": name}}


class Studio:
    def __init__(self, folder, saver=None, **limits):
        self.folder, self.saver = folder, saver or InMemorySaver()
        self.registry = Registry(folder, **limits)
        self.graph = build_episode_graph(self.registry, self.saver)

    def reloaded(self, **limits):
        """The same checkpoints and saves, and nothing live."""
        return Studio(self.folder, self.saver, **limits)

    def run(self, config, given=None, before=()):
        """The checkpoint at which the run stopped."""
        self.graph.invoke(given, config, interrupt_before=list(before))
        return self.graph.get_state(thread(config["configurable"]["thread_id"]))

    def history(self, name, before=None):
        states = list(self.graph.get_state_history(thread(name)))[::-1]
        return [state for state in states if before is None or state.next == (before,)]

    def saved(self, checkpoint):
        return self.folder / f"{checkpoint.values['moment']}.npz"


def asked(cli, question, *flags):
    status, out, _ = cli("ask", question, "--json", *flags)
    assert status == 0
    return json.loads(out)


def use_model(monkeypatch, server):
    for name, value in server.environment().items():
        monkeypatch.setenv(name, value)


def record(folder):
    """A count in the flat, recorded by the rules."""
    run_episode(open_scene(None), COUNT, Settings(_env_file=None), run_dir=folder)
    return folder
