"""`xiao-hei node`: the agent on ROS 2."""

import time
from contextlib import suppress
from pathlib import Path
from typing import Annotated

import typer

from xiao_hei_vln.cli.ros_args import takes_ros_args
from xiao_hei_vln.ros import require_ros
from xiao_hei_vln.ros.rgbd import LAUNCH_FILE

Responder = Annotated[
    str | None, typer.Option(help="perception, qwen, gemini, scene_gemini or dummy.")
]
Model = Annotated[str | None, typer.Option(help="The name of the Qwen or Gemini model.")]
Robot = Annotated[
    str | None, typer.Option(help="challenge, rgbd, turtlebot4, realsense, zed or a profile.")
]
Detector = Annotated[str | None, typer.Option(help="local, sidecar or vlm.")]


@takes_ros_args
def command(
    ros_args: list[str],
    robot: Robot = None,
    responder: Responder = None,
    model: Model = None,
    detector: Detector = None,
    strategy: Annotated[str | None, typer.Option(help="directed or sweep.")] = None,
    memory: Annotated[
        Path | None, typer.Option(help="A folder that keeps what the robot has seen between runs.")
    ] = None,
    competition: Annotated[
        bool | None, typer.Option(help="Count the time limit from launch, not from the question.")
    ] = None,
    launch_file: Annotated[
        bool, typer.Option("--launch-file", help="Print the path of an RGB-D robot's launch file.")
    ] = False,
) -> None:
    """Run the agent as a ROS 2 node, until Ctrl-C."""
    if launch_file:
        print(LAUNCH_FILE)
        return
    launched = time.monotonic()  # before the imports, which take seconds
    with suppress(KeyboardInterrupt):
        require_ros()
        from xiao_hei_vln.ros.node import run_node

        run_node(
            ros_args,
            launched=launched,
            robot=robot,
            responder=responder,
            model=model,
            detector=detector,
            strategy=strategy,
            memory_dir=memory,
            competition=competition,
        )
