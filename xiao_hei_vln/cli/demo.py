"""`xiao-hei demo`: one question of each kind in the bundled flat."""

from __future__ import annotations

from pathlib import Path
from typing import Annotated

import typer
from rich.console import Console

from xiao_hei_vln.cli.ask import Setup, ask
from xiao_hei_vln.cli.narration import plain
from xiao_hei_vln.evals.scoring import score_case
from xiao_hei_vln.scenes.catalog import bundled_cases, open_scene
from xiao_hei_vln.settings import load_settings


def command(
    responder: Annotated[
        str | None, typer.Option(help="perception, qwen, gemini, scene_gemini or dummy.")
    ] = None,
    out: Annotated[Path | None, typer.Option(help="A folder for the three runs.")] = None,
    world: Annotated[str, typer.Option(help="boxes or furnished.")] = "boxes",
    robot: Annotated[
        str | None, typer.Option(help="challenge, rgbd, or a profile's name or file.")
    ] = None,
) -> None:
    """Watch the robot count, find an object and drive a route. It needs no robot, GPU or key."""
    settings = load_settings(responder=responder, robot=robot)
    console, flat = Console(), open_scene(None)
    setup = Setup(world=world.strip().lower())
    for case in bundled_cases()[:3]:
        console.print(plain(f"Question: {case.question}", "bold"), soft_wrap=True)
        result, _ = ask(case.question, setup, settings, out and out / case.type, console)
        score = score_case(
            case, flat, result.answer, track=result.trajectory, seconds=result.sim_seconds
        )
        console.print(f"Against the true scene: {score.points:g} of {score.max_points:g} points\n")
