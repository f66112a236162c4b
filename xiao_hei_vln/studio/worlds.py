"""The world that Studio's input names, with an agent that is set up for it."""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import ExitStack, closing
from pathlib import Path

from xiao_hei_vln.episode import SimulatedWorld
from xiao_hei_vln.errors import InputError
from xiao_hei_vln.evals.replay.recorded import RecordedRun
from xiao_hei_vln.evals.replay.world import RecordedWorld, replay_task, with_time_for
from xiao_hei_vln.graph.events import Listener
from xiao_hei_vln.mission.replay import Replay
from xiao_hei_vln.robot.profile import load_profile
from xiao_hei_vln.ros.bags import Bag, is_bag
from xiao_hei_vln.ros.config import load_ros_settings
from xiao_hei_vln.runtime.responder import Offline, Responder
from xiao_hei_vln.runtime.runs import SESSION
from xiao_hei_vln.scenes.catalog import open_scene
from xiao_hei_vln.sim.robots import make_world
from xiao_hei_vln.studio.state import Setup


def is_recorded_run(run: str) -> bool:
    """False for a bag.

    Raises:
        InputError: if it is neither.
    """
    path = Path(run)
    if not path.exists():
        raise InputError(f"run: {path} does not exist")
    if not (path / SESSION).is_file() and not is_bag(path):
        raise InputError(f"run: {path} is neither a recorded run nor a ROS 2 bag")
    return (path / SESSION).is_file()


def open_world(
    setup: Setup, listeners: Sequence[Listener], stack: ExitStack
) -> tuple[SimulatedWorld | RecordedWorld, Responder]:
    """`stack` is given all that has to be closed."""
    settings = setup.settings()
    if setup.run is None:
        simulator = make_world(
            open_scene(setup.scene),
            load_profile(settings.robot),
            faults=setup.faults,
            seed=setup.seed,
            world=setup.world,
            furniture=settings.furniture_dir,
        )
        simulated = SimulatedWorld(simulator, setup.question, settings)
        responder = Responder(
            settings,
            detector=None if settings.detector else simulator.detector,
            record=False,
            listeners=listeners,
            offline=simulated.offline,
        )
        return simulated, stack.enter_context(closing(responder))

    replay_task(setup.question)
    if is_recorded_run(setup.run):
        run = RecordedRun.open(Path(setup.run))
        snapshots, has_terrain = run.snapshots(), False
        seconds = max((row.seconds for row in run.ticks()), default=0.0)
    else:
        bag = Bag(Path(setup.run), load_ros_settings(), settings.camera_offset)
        stack.callback(bag.close)
        snapshots, has_terrain = bag.snapshots(settings.vlm_tick_hz), "terrain" in bag.topics
        seconds = bag.seconds
    responder = Responder(
        with_time_for(settings, seconds),
        record=False,
        listeners=listeners,
        offline=Offline(replay=Replay()),
    )
    recorded = RecordedWorld(
        snapshots, setup.question, has_terrain=has_terrain, on_end=responder.end_recording
    )
    return recorded, stack.enter_context(closing(responder))
