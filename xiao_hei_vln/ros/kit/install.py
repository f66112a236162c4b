"""Writes the files into a kit checkout. Whatever is in the way is moved aside, never deleted."""

from __future__ import annotations

import filecmp
import logging
import os
import shutil
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path

from xiao_hei_vln.errors import InputError
from xiao_hei_vln.files import replacing, write_atomically
from xiao_hei_vln.ros.kit.contents import PACKAGE, Contents, project_root

log = logging.getLogger(__name__)

BACKUPS = ".xiao_hei_backup"
# Nothing else may stay in these: the stock dummy's CMakeLists.txt, say, would mislead colcon.
_WHOLLY_OURS = ("src/dummy_vlm", "xiao_hei")


@dataclass(frozen=True)
class Installed:
    """`moved` are paths under ai_module/, and now under `backup`."""

    module: Path
    backup: Path | None
    moved: list[str]


def install(files: Contents, kit: Path) -> Installed:
    module = _module_folder(kit, files)
    moved = _in_the_way(files, module)
    backup = None
    if moved:
        (kit / BACKUPS).mkdir(exist_ok=True)
        # A replaced file may hold a key, and a submission may differ only under ai_module/.
        (kit / BACKUPS / ".gitignore").write_text("*\n")
        (kit / BACKUPS / "COLCON_IGNORE").touch()
        stamp = time.strftime("%Y%m%d-%H%M%S-")
        backup = Path(tempfile.mkdtemp(prefix=stamp, dir=kit / BACKUPS))
    try:
        for name in moved:
            assert backup is not None
            (backup / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.move(module / name, backup / name)
        for name, content in files.items():
            _write(module / name, content, program="/scripts/" in name)
    except OSError as error:
        saved = f" Replaced files are in {backup}." if backup else ""
        raise InputError(
            f"{error.filename or module}: {error.strerror}. The copy is incomplete.{saved}"
        ) from None
    return Installed(module, backup, moved)


def _module_folder(kit: Path, files: Contents) -> Path:
    if not kit.is_dir():
        raise InputError(f"{kit} is not a folder; clone the challenge kit first, and name that")
    module = kit / "ai_module"
    if kit.resolve().name == "ai_module" and not module.exists():
        raise InputError(f"name the kit itself, not its ai_module/: {kit.resolve().parent}")
    target = module.resolve()
    ours = (project_root() / "ai_module").resolve()
    if target.is_relative_to(ours) or target.is_relative_to(PACKAGE):
        raise InputError(f"{kit} is Xiao Hei's own source; name a checkout of the challenge kit")
    replaced = [target / folder for folder in _WHOLLY_OURS]
    for name, source in files.items():
        if not isinstance(source, Path) or source == target / name:
            continue
        if any(map(source.is_relative_to, replaced)):
            raise InputError(f"{source} is in a folder that this command replaces; move it out")
    if not module.exists() and not (kit / "docker").is_dir():
        log.warning("%s has no ai_module/ or docker/. Is it the challenge kit?", kit)
    return module


def _in_the_way(files: Contents, module: Path) -> list[str]:
    """Files and links that would be overwritten, or left behind in a folder that is ours."""
    found = set()
    for name, content in files.items():
        for part in [*reversed(Path(name).parents[:-1]), Path(name)]:
            path = module / part
            if part == Path(name):
                blocks = os.path.lexists(path) and not _same(path, content)
            else:  # writing through a link would change files outside the kit
                blocks = path.is_symlink() or path.is_file()
            if blocks:
                found.add(part)
                break
    for folder in _WHOLLY_OURS:
        for path in (module / folder).rglob("*"):
            name = path.relative_to(module).as_posix()
            stray = name not in files and "__pycache__" not in Path(name).parts
            if stray and (path.is_symlink() or not path.is_dir()):
                found.add(Path(name))
    return sorted(path.as_posix() for path in found if not found.intersection(path.parents))


def _same(path: Path, content: bytes | Path) -> bool:
    if path.is_symlink() or not path.is_file():
        return False
    if isinstance(content, Path):
        return filecmp.cmp(path, content, shallow=False)
    return path.stat().st_size == len(content) and path.read_bytes() == content


def _write(path: Path, content: bytes | Path, *, program: bool) -> None:
    if not path.exists():  # what is still there is the same already
        if isinstance(content, Path):
            with replacing(path) as draft:
                shutil.copyfile(content, draft)
        else:
            write_atomically(path, content)
    if program:
        path.chmod(0o755)
