"""`xiao-hei demo`: one question of each kind in the bundled flat."""

from __future__ import annotations

from pathlib import Path
from typing import Annotated

import typer
from rich.console import Console

from xiao_hei_vln.cli.ask import Setup, ask
from xiao_hei_vln.cli.narration import plain
from xiao_hei_vln.cli.watch import Watch, watching
from xiao_hei_vln.scenes.catalog import bundled_cases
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
    watch: Watch = False,
) -> None:
    """Watch the robot count, find an object and drive a route. It needs no robot, GPU or key."""
    settings, console = load_settings(responder=responder, robot=robot), Console()
    setup = Setup(world=world.strip().lower())
    with watching(watch, console) as listeners:
        for case in bundled_cases()[:3]:
            console.print(plain(f"Question: {case.question}", "bold"), soft_wrap=True)
            folder = out and out / case.type
            ask(case.question, setup, settings, folder, console, listeners=listeners, case=case)
            console.print()
