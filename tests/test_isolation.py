"""The agent cannot reach the simulator's truth."""

import subprocess
import sys

import grimp

from tests.graph.harness import COUNT, loop, robot
from xiao_hei_vln.messages import ImageFrame, VLMInput

AGENT = ("runtime", "graph", "policy", "tools", "prompts", "models", "mission", "language")
AGENT += ("grounding", "perception", "navigation")
TRUTH = ("sim", "scenes", "evals", "episode")


def test_no_chain_of_imports_leads_from_the_agent_to_the_truth():
    imports = grimp.build_graph("xiao_hei_vln", cache_dir=None)
    chains = [
        (agent, truth)
        for agent in AGENT
        for truth in TRUTH
        if imports.chain_exists(f"xiao_hei_vln.{agent}", f"xiao_hei_vln.{truth}", as_packages=True)
    ]
    assert chains == []


def test_loading_the_agent_loads_none_of_the_truth():
    script = "import sys, xiao_hei_vln.runtime.presets; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", script], text=True).split()
    assert "xiao_hei_vln.runtime.responder" in loaded
    assert not [
        name for name in loaded if name.startswith(tuple(f"xiao_hei_vln.{t}" for t in TRUTH))
    ]


def test_sensor_values_alone_give_the_same_drive_and_answer():
    def values_only(snapshot):
        """Rebuilt from plain numbers and bytes, so that no object of the simulator's gets by."""
        plain = snapshot.model_dump()
        assert all(type(value) in (dict, int, type(None)) for value in plain.values())
        rebuilt = VLMInput.model_validate(plain)
        assert type(rebuilt.image) in (ImageFrame, type(None))
        return rebuilt

    assert loop(*robot(), COUNT, change=values_only) == loop(*robot(), COUNT)
