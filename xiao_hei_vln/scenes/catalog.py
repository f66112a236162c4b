"""Scenes by name: the bundled flat, a generated scene, or a path."""

from __future__ import annotations

import json
import re
from pathlib import Path

from xiao_hei_vln.errors import InputError
from xiao_hei_vln.scenes.generate import generate
from xiao_hei_vln.scenes.load import load_scene
from xiao_hei_vln.scenes.scene import Case, Scene

_FLAT = Path(__file__).parent / "flat"
_GENERATED = re.compile(r"(generated|generated-plain|lived-in):\s*([0-9]{1,20})(?::([0-9]{1,9}))?")


def open_scene(name_or_path: str | Path | None = None) -> Scene:
    """The scene that a user named.

    None and `flat` are the bundled flat. `generated:SEED` and `generated:SEED:ROOMS` come from the
    generator, as do the same with `lived-in`. Anything else is a file or folder, so a folder
    called `flat` is `./flat`.
    """
    name = "flat" if name_or_path is None else str(name_or_path).strip().lower()
    if not name:
        raise InputError("the scene's name is empty; give flat, generated:SEED or a path")
    if name_or_path is None or (name == "flat" and not _is_local(name_or_path)):
        return load_scene(_FLAT)
    if name.startswith(("generated:", "generated-plain:", "lived-in:")):
        match = _GENERATED.fullmatch(name)
        if not match:
            raise InputError(
                f"{name[:60]!r} is not generated:SEED or generated:SEED:ROOMS, with whole numbers"
            )
        family, seed, rooms = match[1], int(match[2]), int(match[3]) if match[3] else None
        plain, lived_in = family == "generated-plain", family == "lived-in"
        return generate(seed, rooms, hazards=not plain, lived_in=lived_in)[0]
    return load_scene(name_or_path)


def without_hazards(name: str | None) -> str | None:
    """The name, today, of the scene that a saved world of version 1 stands in."""
    return name and re.sub(r"(?i)^\s*generated:", "generated-plain:", name)


def bundled_cases() -> list[Case]:
    """Questions about the flat. The first three are one of each kind."""
    lines = (_FLAT / "cases.jsonl").read_text(encoding="utf-8").splitlines()
    return [Case(**json.loads(line)) for line in lines]


def _is_local(name_or_path: str | Path) -> bool:
    # Path("./flat") prints as "flat", so a Path that exists is taken at its word.
    return isinstance(name_or_path, Path) and name_or_path.exists()
