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
    assignments: Annotated[
        list[str] | None,
        typer.Option("--set", help="NAME=VALUE bakes any setting, and NAME= drops it."),
    ] = None,
    env_file: Annotated[Path | None, typer.Option(help="Bake the settings in this file.")] = None,
    from_image: Annotated[
        str | None,
        typer.Option(help="Your pushed image, from which a rebuild of the repository then starts."),
    ] = None,
    bake_key: Annotated[
        bool | None,
        typer.Option(help="Put the model's key in the image, where whoever pulls it can read it."),
    ] = None,
    fresh: Annotated[
        bool, typer.Option("--fresh", help="Forget the choices and the key of earlier runs.")
    ] = False,
) -> None:
    """Write our ai_module/ into the challenge kit, with the settings given now and earlier."""
    from xiao_hei_vln.models.quota import check_quota
    from xiao_hei_vln.ros.kit import keys
    from xiao_hei_vln.ros.kit.bake import bake
    from xiao_hei_vln.ros.kit.choices import Earlier, choose
    from xiao_hei_vln.ros.kit.contents import contents
    from xiao_hei_vln.ros.kit.install import install
    from xiao_hei_vln.ros.kit.submission import choose_image

    kit = kit_checkout.expanduser()
    module = kit / "ai_module"
    earlier = Earlier() if fresh else Earlier.read(module)
    flags = {"responder": responder, "model": model, "detector": detector, "camera": camera}
    choices = choose(flags, assignments or [], env_file, earlier, module)
    baked = bake(choices)
    key = keys.key_to_bake(choices, module, bool(bake_key) if fresh else bake_key)
    choose_image(from_image, earlier.record, baked, has_key=bool(key))
    installed = install(contents(baked), kit)
    had_key = keys.write_key(key, module)

    print(f"Wrote {installed.module}, with these settings:")
    for name, value in baked.variables.items():
        print(f"  {name}={value}")
    arguments = (f"{name}={value}" for name, value in baked.build_arguments.items() if value)
    print("The image is built with", " ".join(arguments))
    if earlier.variables:
        _print_changes(earlier.variables, baked.variables)
    if installed.moved:
        print(f"These files were in the way, and are now in {installed.backup}:")
        for path in installed.moved[:MOST_LISTED]:
            print(f"  {path}")
        if len(installed.moved) > MOST_LISTED:
            print(f"  and {len(installed.moved) - MOST_LISTED} more")
    for note in baked.notes:
        print(note)
    for finding in check_quota(choices.settings, competition=True):
        print("WARNING: " * (finding.level == "FAIL") + finding.text)
    if key:
        print(keys.WARNING)
    elif had_key:
        print("The key that was baked before has been removed. Images built with it still hold it.")
    if choices.settings.provider == "gemini" and not key:
        print("No key was written, so the rules will answer unless one is passed. See --bake-key.")
    print("Build the kit's containers, then run: ros2 launch dummy_vlm dummy_vlm.launch")


def _print_changes(before: dict[str, str], after: dict[str, str]) -> None:
    changed = [name for name in sorted({*before, *after}) if before.get(name) != after.get(name)]
    print(
        "Earlier choices are kept (--fresh forgets them).", "Changed:" if changed else "No change."
    )
    for name in changed:
        print(f"  {name}: {before.get(name, 'unset')} -> {after.get(name, 'unset')}")
