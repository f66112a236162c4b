"""The one place where a key may enter the image: a folder of the build context that git ignores."""

from __future__ import annotations

import json
import shutil
import subprocess
from pathlib import Path

from xiao_hei_vln.errors import InputError
from xiao_hei_vln.files import replacing
from xiao_hei_vln.ros.kit.choices import Choices, read_variables
from xiao_hei_vln.settings import PREFIX

FOLDER = "docker/keys"
KEY_FILE = f"{FOLDER}/keys.env"
# In the folder itself, so that it holds whatever the team's own .gitignore says.
IGNORE_ALL = "*\n!.gitignore\n"
WARNING = (
    f"WARNING: the image will hold your key, from ai_module/{KEY_FILE}, which git ignores. "
    "Anyone who can pull the image or read this folder can read the key and spend your credit. "
    "Use a key of its own with a spending limit, push to a private registry, and revoke the key "
    "after the run."
)


def key_to_bake(choices: Choices, module: Path, wanted: bool | None) -> dict[str, str]:
    """The model's key by its variable's name, or nothing. None keeps one that was baked."""
    settings = choices.settings
    name = f"{PREFIX}{settings.provider.upper()}_API_KEY"
    if wanted is False or (wanted is None and settings.provider == "rules"):
        return {}
    if settings.provider == "rules":
        raise InputError(f"--bake-key: the {settings.responder} responder uses no key")
    path = module / KEY_FILE
    key = read_variables(path).get(name) if path.is_file() else None
    if wanted:
        key = choices.keys.get(name) or key
    if wanted and not key:
        raise InputError(f"--bake-key: set {name} in your shell, .env or --env-file")
    if key and not (key.isascii() and key.isprintable()):
        raise InputError(f"{name}: holds a line break or a character that is not ASCII")
    if key and _is_tracked(path):
        raise InputError(f"git tracks {path}. Run `git rm --cached` on it, and revoke a pushed key")
    return {name: key} if key else {}


def write_key(key: dict[str, str], module: Path) -> bool:
    """Replace or remove the key file, with no backup. Returns whether there was one before."""
    path = module / KEY_FILE
    existed = path.exists()
    if path.is_symlink() or not key:
        path.unlink(missing_ok=True)
    if key:
        with replacing(path) as draft:
            draft.touch(mode=0o600)
            draft.write_text("".join(f"{n}={json.dumps(value)}\n" for n, value in key.items()))
    return existed


def _is_tracked(path: Path) -> bool:
    if not (path.parent.is_dir() and (git := shutil.which("git"))):
        return False
    listed = subprocess.run([git, "ls-files", path.name], cwd=path.parent, capture_output=True)
    return bool(listed.stdout)
