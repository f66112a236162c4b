"""Every file of a self-contained ai_module/: the launch package, Docker files and our source."""

from __future__ import annotations

import json
import re
import shlex
import tomllib
from collections.abc import Iterator
from pathlib import Path

import xiao_hei_vln
from xiao_hei_vln.errors import InputError
from xiao_hei_vln.ros.kit import keys
from xiao_hei_vln.ros.kit.bake import Baked
from xiao_hei_vln.ros.kit.choices import RECORD_FILE, SETTINGS_FILE
from xiao_hei_vln.ros.kit.submission import FULL_DOCKERFILE, submission_dockerfile

# A file's bytes, or the file to copy, by its path under ai_module/.
Contents = dict[str, bytes | Path]

PACKAGE = Path(xiao_hei_vln.__file__).resolve().parent
# A wheel carries the checkout's ai_module/, pyproject.toml, constraints.txt and LICENSE here.
_BUNDLED = PACKAGE / "ros" / "kit" / "bundled"
_COLCON_OUTPUT = {"build", "install", "log", "weights"}


def project_root() -> Path:
    for folder in (_BUNDLED, PACKAGE.parent):
        if (folder / "ai_module" / SETTINGS_FILE).is_file():
            return folder
    raise InputError("this copy of Xiao Hei has no ai_module/; run `xiao-hei kit` from a checkout")


def contents(baked: Baked) -> Contents:
    root = project_root()
    files: Contents = {}
    for name, path in _files_under(root / "ai_module", keep=(".dockerignore", ".gitignore")):
        if name.partition("/")[0] not in _COLCON_OUTPUT and not name.startswith(keys.FOLDER):
            files[name] = path
    for name, path in _files_under(PACKAGE):
        if _BUNDLED not in path.parents:
            files[f"xiao_hei/xiao_hei_vln/{name}"] = path
    for place, source in baked.folders.items():
        if source.is_file():
            files[f"xiao_hei/{place}"] = source
        files.update({f"xiao_hei/{place}/{name}": path for name, path in _files_under(source)})

    dockerfile = (root / "ai_module/docker/Dockerfile").read_text(encoding="utf-8")
    for name, value in baked.build_arguments.items():
        dockerfile = re.sub(rf"(?m)^ARG {name}=.*$", f"ARG {name}={value}", dockerfile)
    image = baked.record.image
    generated = {
        FULL_DOCKERFILE: dockerfile,
        "docker/Dockerfile": submission_dockerfile(dockerfile, image) if image else dockerfile,
        f"{keys.FOLDER}/.gitignore": keys.IGNORE_ALL,
        RECORD_FILE: baked.record.model_dump_json(indent=2) + "\n",
        SETTINGS_FILE: _settings_text(baked.variables),
        "xiao_hei/pyproject.toml": _pyproject(root / "pyproject.toml"),
        "xiao_hei/constraints.txt": _constraints(root / "constraints.txt"),
        "xiao_hei/COLCON_IGNORE": "",
    }
    files.update({name: text.encode() for name, text in generated.items()})
    files["xiao_hei/LICENSE"] = root / "LICENSE"
    return files


def _files_under(folder: Path, keep: tuple[str, ...] = ()) -> Iterator[tuple[str, Path]]:
    """Hidden files stay behind, since one may be a `.env` with a key in it."""
    for path in sorted(folder.rglob("*")):
        relative = path.relative_to(folder)
        unwanted = [p for p in relative.parts if p.startswith(".") or p == "__pycache__"]
        if path.is_file() and set(unwanted) <= set(keep):
            yield relative.as_posix(), path


def _settings_text(variables: dict[str, str]) -> str:
    lines = [
        "# Written by `xiao-hei kit`. Launch arguments and the environment override these.",
        "# This file is public, so it must never hold a key.",
    ]
    for name, value in variables.items():
        plain = shlex.quote(value) == value
        lines.append(f"{name}={value if plain else json.dumps(value, ensure_ascii=False)}")
    return "\n".join(lines) + "\n"


def _pyproject(path: Path) -> str:
    """Only what installs the package: the rest names files that the copy does not have."""
    full = tomllib.loads(path.read_text(encoding="utf-8"))
    project = full["project"]
    kept = ("name", "version", "description", "license", "requires-python", "dependencies")
    tables = {
        "build-system": full["build-system"],
        "project": {name: project[name] for name in kept},
        "project.optional-dependencies": project["optional-dependencies"],
        "project.scripts": project["scripts"],
        "tool.hatch.build.targets.wheel": {"packages": [PACKAGE.name]},
    }
    # Strings and lists of them are written alike in JSON and TOML.
    return "\n".join(
        f"[{title}]\n" + "".join(f"{k} = {json.dumps(v, indent=4)}\n" for k, v in table.items())
        for title, table in tables.items()
    )


def _constraints(path: Path) -> str:
    """The tested versions. The Dockerfile chooses torch, by the driver that it needs."""
    pins = [line for line in path.read_text(encoding="utf-8").splitlines() if "==" in line]
    pins = [pin for pin in pins if not re.match(r"(#|torch|numpy\b)", pin)]
    return "\n".join(["numpy==1.26.*  # ROS's messages are compiled against it", *pins]) + "\n"
