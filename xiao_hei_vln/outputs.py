"""Writing where the user says, without destroying what is there.

Whatever has an output's name is first moved to a dated folder of `earlier/`, unless its first bytes
show it to be an older copy of that same output.
"""

from __future__ import annotations

import contextlib
import itertools
import logging
import os
import re
import shutil
from collections.abc import Iterable, Mapping
from datetime import datetime
from pathlib import Path

from xiao_hei_vln.errors import InputError
from xiao_hei_vln.files import write_atomically

log = logging.getLogger(__name__)

EARLIER, LATEST = "earlier", "latest"
DATED = re.compile(r"\d{8}-\d{6}(-\d+)?")
_HEAD_BYTES = 4096


def write_output(path: Path, content: bytes | str | Iterable[str], mark: bytes) -> None:
    """Write a file, after `make_way`."""
    make_way(path, mark)
    write_atomically(path, content)


def write_outputs(folder: Path, contents: Mapping[str, bytes]) -> None:
    """Write files that have no mark, or that users edit. Those that would change are set aside."""
    files = {folder / name: content for name, content in contents.items()}
    changed = [path for path in files if not (path.is_file() and path.read_bytes() == files[path])]
    set_aside(folder, changed)
    for path in changed:
        write_atomically(path, files[path])


def make_way(path: Path, mark: bytes) -> None:
    """Set a file aside, unless it is empty or `has_mark`."""
    if path.is_file() and path.stat().st_size and not has_mark(path, mark):
        set_aside(path.parent, [path])


def has_mark(path: Path, mark: bytes) -> bool:
    """Whether the regular expression `mark` is found in a file's first 4 KiB."""
    if not path.is_file():
        return False
    with contextlib.suppress(OSError), path.open("rb") as file:
        return re.search(mark, file.read(_HEAD_BYTES)) is not None
    return False


def set_aside(folder: Path, paths: Iterable[Path], *, quiet: bool = False) -> None:
    """Move those of the paths that exist to one new folder of `folder`/earlier, and warn of it.

    Raises:
        InputError: if one cannot be moved.
    """
    names = [path.relative_to(folder) for path in paths if os.path.lexists(path)]
    if not names:
        return
    spellings = (folder / (EARLIER + "_" * count) for count in itertools.count())
    aside = dated_folder(next(it for it in spellings if it.is_dir() or not os.path.lexists(it)))
    for name in names:
        try:
            (aside / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.move(folder / name, aside / name)
        except OSError as error:
            raise InputError(
                f"{folder / name} is in the way and cannot be moved ({error.strerror or error}); "
                "choose another place to write to"
            ) from None
    if not quiet:
        listed = ", ".join(map(str, names[:5])) + f" and {len(names) - 5} more" * (len(names) > 5)
        log.warning("Moved to %s, so as not to be overwritten: %s", aside, listed)


def dated_folder(parent: Path) -> Path:
    """A new folder, made if that can be done. `latest` links to it, unless that is the user's."""
    stamp = datetime.now().strftime("%Y%m%d-%H%M%S")
    path, link = parent / stamp, parent / LATEST
    with contextlib.suppress(OSError):  # the first write says what is wrong
        parent.mkdir(parents=True, exist_ok=True)
        for number in itertools.count(2):
            with contextlib.suppress(FileExistsError):
                path.mkdir()
                break
            path = parent / f"{stamp}-{number}"
        if latest_folder(parent):
            link.unlink(missing_ok=True)
        elif os.path.lexists(link):
            log.warning("%s is not Xiao Hei's link, so it will not lead to %s", link, path.name)
        link.symlink_to(path.name)
    return path


def latest_folder(parent: Path) -> Path | None:
    """Where `dated_folder`'s link leads, if there is such a link."""
    link = parent / LATEST
    is_ours = link.is_symlink() and DATED.fullmatch(os.readlink(link))
    return parent / link.readlink() if is_ours else None
