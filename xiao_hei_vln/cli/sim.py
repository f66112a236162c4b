"""`xiao-hei sim`: the simulator on ROS 2, in place of a robot."""

from typing import Annotated

from typer import Option

from xiao_hei_vln.cli.ros_args import takes_ros_args
from xiao_hei_vln.errors import InputError
from xiao_hei_vln.ros import require_ros

DEPTH_WIDTH = 320  # In real time there is room for more pixels than a sweep of episodes can afford.


@takes_ros_args
def command(
    ros_args: list[str],
    scene: Annotated[str, Option(help="flat, generated:SEED, or a scene's path.")] = "flat",
    robot: Annotated[
        str | None, Option(help="challenge, rgbd or a profile's path.", show_default="challenge")
    ] = None,
    question: Annotated[str | None, Option(help="Play the evaluator: repeat this at 1 Hz.")] = None,
    faults: Annotated[str, Option(help="none, field or robot.")] = "none",
    fault_scale: Annotated[float, Option(help="Multiplies the detector's fault rates.")] = 1.0,
    seed: Annotated[int, Option(help="Picks the faults and the furniture.")] = 0,
    world: Annotated[str, Option(help="boxes or furnished.")] = "boxes",
    host: Annotated[str, Option(help="Where the simulated detector listens.")] = "127.0.0.1",
    port: Annotated[int, Option(min=1, max=65535, help="The simulated detector's port.")] = 8001,
) -> None:
    """Play a robot on its ROS 2 topics, and serve a simulated detector."""
    require_ros()
    from xiao_hei_vln.robot.profile import load_profile
    from xiao_hei_vln.ros.sim_node import run_sim
    from xiao_hei_vln.scenes.catalog import open_scene
    from xiao_hei_vln.settings import load_settings
    from xiao_hei_vln.sim.robots import make_world

    if question is not None and not (question.strip() and _is_text(question)):
        raise InputError("--question is empty, or is not UTF-8 text")
    settings = load_settings(robot=robot)
    profile = load_profile(settings.robot)
    simulator = make_world(
        open_scene(scene),
        profile,
        faults=faults.lower(),
        fault_scale=fault_scale,
        seed=seed,
        world=world.lower(),
        furniture=settings.furniture_dir,
        **({"depth_width": DEPTH_WIDTH} if profile.kind == "rgbd" else {}),
    )
    run_sim(simulator, ros_args, question=question, host=host, port=port)


def _is_text(word: str) -> bool:
    """Bytes that the shell could not decode arrive as surrogates, which no message can carry."""
    return word.encode(errors="ignore").decode() == word
