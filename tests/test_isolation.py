"""The agent cannot reach the simulator's truth."""

import subprocess
import sys
from dataclasses import replace

import grimp
import trimesh

from tests.graph.harness import COUNT, loop, robot, settings
from xiao_hei_vln.messages import ImageFrame, VLMInput
from xiao_hei_vln.runtime.responder import Responder
from xiao_hei_vln.scenes.catalog import open_scene
from xiao_hei_vln.scenes.scene import Scene
from xiao_hei_vln.sim.world import World

AGENT = ("runtime", "graph", "policy", "tools", "prompts", "models", "mission", "language")
AGENT += ("grounding", "perception", "navigation", "exploration", "robot", "conversation")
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


def values_only(snapshot):
    """Rebuilt from plain numbers and bytes, so that no object of the simulator's gets by."""
    plain = snapshot.model_dump()
    assert all(type(value) in (dict, int, str, type(None)) for value in plain.values())
    rebuilt = VLMInput.model_validate(plain)
    assert type(rebuilt.image) in (ImageFrame, type(None))
    return rebuilt


def test_sensor_values_alone_give_the_same_drive_and_answer():
    assert loop(*robot(), COUNT, change=values_only) == loop(*robot(), COUNT)


def test_the_furnished_world_tells_the_agent_no_id_name_or_object(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    trimesh.creation.icosphere().export(tmp_path / "chair.glb")
    flat = open_scene(None)
    renumbered = tuple(replace(thing, object_id=9000 - thing.object_id) for thing in flat.objects)

    def drive(scene, change):
        world = World(scene, world="furnished", furniture=tmp_path, draft=True)
        responder = Responder(settings(), detector=world.detector, record=False)
        return loop(world, responder, COUNT, seconds=5, change=change), world.trajectory

    outputs, track = drive(flat, None)
    assert outputs and (outputs, track) == drive(Scene("another", renumbered), values_only)
