"""The one place that decodes users' text files."""

from __future__ import annotations

import codecs
from pathlib import Path

from xiao_hei_vln.errors import InputError

# UTF-32's little-endian mark begins with UTF-16's, so it is tried first.
_MARKS = (
    (codecs.BOM_UTF32_LE, "utf-32"),
    (codecs.BOM_UTF32_BE, "utf-32"),
    (codecs.BOM_UTF16_LE, "utf-16"),
    (codecs.BOM_UTF16_BE, "utf-16"),
)


def read_text(path: str | Path, max_bytes: int) -> str:
    """The text of a file, with no byte order mark and with every line ending as a line feed.

    Reads UTF-8, UTF-16, UTF-32 and Windows-1252. Raises InputError for a file that is missing,
    unreadable, not text, or longer than `max_bytes`.
    """
    try:
        with Path(path).open("rb") as file:
            data = file.read(max_bytes + 1)
    except FileNotFoundError:
        raise InputError(f"{path}: no such file") from None
    except IsADirectoryError:
        raise InputError(f"{path}: is a folder, not a file") from None
    except (OSError, ValueError) as error:
        reason = getattr(error, "strerror", None) or error
        raise InputError(f"{path}: cannot be read ({reason})") from None
    if len(data) > max_bytes:
        raise InputError(f"{path}: is larger than the limit of {max_bytes:,} bytes")
    text = _decode(data)
    if text is None or "\0" in text:
        raise InputError(f"{path}: is not a text file; save it as UTF-8 text")
    return text.lstrip("\ufeff").rstrip("\x1a").replace("\r\n", "\n").replace("\r", "\n")


def _decode(data: bytes) -> str | None:
    for encoding in _encodings(data):
        try:
            return data.decode(encoding)
        except UnicodeDecodeError:
            continue
    return None


def _encodings(data: bytes) -> tuple[str, ...]:
    for mark, encoding in _MARKS:
        if data.startswith(mark):
            return (encoding,)
    # With no mark, UTF-16 shows in the zero half of each Latin character.
    head = data[:400]
    if head[1::2].count(0) > len(head) / 3:
        return ("utf-16-le",)
    if head[::2].count(0) > len(head) / 3:
        return ("utf-16-be",)
    return "utf-8", "cp1252"
