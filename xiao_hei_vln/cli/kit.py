"""`xiao-hei kit`: write a self-contained ai_module/ into a checkout of the challenge kit."""

from pathlib import Path
from typing import Annotated

import typer

from xiao_hei_vln.cli.node import Detector, Model, Responder

MOST_LISTED = 20


def command(
    kit_checkout: Annotated[Path, typer.Argument(help="The folder that holds the kit's docker/.")],
    responder: Responder = None,
    model: Model = None,
    detector: Detector = None,
    camera: Annotated[str | None, typer.Option(help="simulator, real, or x,y,z in metres.")] = None,
) -> None:
    """Write our ai_module/ into the challenge kit, with today's settings and no key baked in."""
    from xiao_hei_vln.ros.config import resolve
    from xiao_hei_vln.ros.kit.bake import bake
    from xiao_hei_vln.ros.kit.contents import contents
    from xiao_hei_vln.ros.kit.install import install

    flags = {"responder": responder, "detector": detector, "camera": camera}
    baked = bake(*resolve({}, model=model, competition=True, **flags))
    installed = install(contents(baked), kit_checkout.expanduser())

    print(f"Wrote {installed.module}, with the extras {baked.extra} and these settings:")
    for name, value in baked.variables.items():
        print(f"  {name}={value}")
    if installed.moved:
        print(f"These files were in the way, and are now in {installed.backup}:")
        for path in installed.moved[:MOST_LISTED]:
            print(f"  {path}")
        if len(installed.moved) > MOST_LISTED:
            print(f"  and {len(installed.moved) - MOST_LISTED} more")
    for note in baked.notes:
        print(note)
    print("Build the kit's containers, then run: ros2 launch dummy_vlm dummy_vlm.launch")
