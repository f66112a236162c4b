"""Reading users' text files, and replacing files atomically."""

from __future__ import annotations

import math
import os
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import TextIO

from charset_normalizer import from_bytes

from xiao_hei_vln.errors import InputError

_OTHER_ENCODINGS = ["utf_16", "utf_32", "utf_16_le", "utf_16_be", "cp1252"]
_SAMPLE_BYTES = 2**20


def home_expanded(path: str | Path) -> Path:
    """`~` and `~user` as a shell reads them. An unknown user is left as written."""
    return Path(os.path.expanduser(path))


def read_text(path: str | Path, max_bytes: int) -> str:
    """The text of a file, with no byte order mark and with every line ending as a line feed.

    Raises:
        InputError: if the file is missing, unreadable, not text, or longer than `max_bytes`.
    """
    data = _read_bytes(path, max_bytes + 1)
    if len(data) > max_bytes:
        raise InputError(f"{path}: is larger than the limit of {max_bytes:,} bytes")
    text = data.decode(_encoding(path, data))
    return text.lstrip("\ufeff").rstrip("\x1a").replace("\r\n", "\n").replace("\r", "\n")


def open_text(path: Path) -> TextIO:
    """For files too large to hold. The first megabyte tells the encoding."""
    sample = _read_bytes(path, _SAMPLE_BYTES)
    if len(sample) == _SAMPLE_BYTES:
        sample = sample.rstrip(bytes(range(128, 256)))  # it may end inside a character
    return path.open(encoding=_encoding(path, sample), errors="replace")


def _read_bytes(path: str | Path, most: int) -> bytes:
    try:
        with Path(path).open("rb") as file:
            return file.read(most)
    except FileNotFoundError:
        raise InputError(f"{path}: no such file") from None
    except IsADirectoryError:
        raise InputError(f"{path}: is a folder, not a file") from None
    except (OSError, ValueError) as error:
        reason = getattr(error, "strerror", None) or error
        raise InputError(f"{path}: cannot be read ({reason})") from None


def _encoding(path: str | Path, data: bytes) -> str:
    # Text is hardly ever valid UTF-8 by chance, but the library would judge by its odd letters.
    with suppress(UnicodeDecodeError):
        if "\0" not in data.decode("utf_8"):
            return "utf_8"
    for reading in from_bytes(
        data, cp_isolation=_OTHER_ENCODINGS, preemptive_behaviour=False, threshold=math.inf
    ):
        if "\0" not in str(reading):
            return reading.encoding
    raise InputError(f"{path}: is not a text file; save it as UTF-8 text")


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """A draft that takes the file's place in one step, so that no reader or crash meets half."""
    path.parent.mkdir(parents=True, exist_ok=True)
    if path.exists() and not path.is_file():  # such as /dev/stdout
        yield path
        return
    target = path.resolve()
    draft = target.with_name(f".{target.name}.{os.getpid()}.part")
    try:
        yield draft
        draft.replace(target)
    finally:
        draft.unlink(missing_ok=True)


def write_atomically(path: Path, content: bytes | str | Iterable[str]) -> None:
    """Replace a file with bytes, or with text as UTF-8, whole or in pieces."""
    with replacing(path) as draft:
        if isinstance(content, bytes):
            draft.write_bytes(content)
            return
        with draft.open("w", encoding="utf-8", errors="replace", newline="\n") as file:
            file.writelines([content] if isinstance(content, str) else content)
