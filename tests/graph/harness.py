"""A user's own control loop around a Responder, in the simulator."""

from xiao_hei_vln.runtime.responder import Responder
from xiao_hei_vln.scenes.catalog import open_scene
from xiao_hei_vln.settings import Settings
from xiao_hei_vln.sim.world import World

COUNT = "How many yellow pillows are on the sofa?"
FIND = "Find the magazine on the coffee table."
DRIVE = "Stop at the armchair."


def settings(**values):
    return Settings(_env_file=None, **values)


def robot(*, detector=None, live=False, run_dir=None, faults="none", **values):
    world = World(open_scene(None), faults=faults)
    responder = Responder(
        settings(**values),
        detector=detector or world.detector,
        live=live,
        run_dir=run_dir,
        record=run_dir is not None,
    )
    return world, responder


def loop(world, responder, question, seconds=200, change=None):
    """Every output, until the answer or for `seconds`. `change` edits each snapshot."""
    outputs, until = [], world.time + seconds
    while world.time < until:
        snapshot = world.snapshot(round(world.time * 2), question)
        output = responder.respond(change(snapshot) if change else snapshot)
        if output:
            outputs.append(output)
            if output.kind == "waypoint_path":
                world.command(output.waypoints[0].x, output.waypoints[0].y)
        if responder.is_done():
            break
        world.step(0.5)
    return outputs
