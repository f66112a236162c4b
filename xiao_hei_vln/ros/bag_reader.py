"""A bag's messages in the order of recording, whichever robot made it."""

from __future__ import annotations

import logging
import struct
from collections.abc import Collection, Iterator
from contextlib import ExitStack
from itertools import islice
from pathlib import Path
from typing import Any

from xiao_hei_vln.errors import InputError, require
from xiao_hei_vln.models.scrub import one_line
from xiao_hei_vln.ros.bag_files import METADATA, Part, open_parts, uncompressed

log = logging.getLogger(__name__)

# A longer step of the recorder's clock is a pause or a reset, and counts as no time.
_LONGEST_GAP_SECONDS = 60.0
_TRIES_FOR_FIRST = 5


class BagReader:
    """Of a damaged file, the messages before the damage are kept, and a warning says what is lost.

    Attributes:
        topics: The type of each topic that has a message.
        start: The recorder's clock at the first message, in nanoseconds.

    Raises:
        InputError: if nothing of it can be read.
    """

    def __init__(self, path: Path) -> None:
        typesys = require("rosbags.typesys", "bags")
        self.path = path = path.parent if path.name == METADATA else path
        # The types that are read are the same in every release of ROS 2.
        self._types = typesys.get_typestore(typesys.Stores.ROS2_HUMBLE)
        self._warned: set[str] = set()
        with ExitStack() as stack:
            try:
                parts = open_parts(path, stack)
            except OSError as error:
                where = error.filename or path
                raise InputError(f"{where} cannot be read: {error.strerror or error}") from None
            self._parts = [part for part in parts if part.topics]
            if not self._parts:
                raise InputError(_why_empty(path, parts))
            for part in parts:
                self._report_damage(part, part.end - part.start if part.topics else None)
            self._stack = stack.pop_all()
        self.topics = {topic: kind for part in self._parts for topic, kind in part.topics.items()}
        self.start = self._parts[0].start

    def close(self) -> None:
        self._stack.close()

    def messages(self, topics: Collection[str]) -> Iterator[tuple[str, str, float, bytes]]:
        """The topic, its type, the seconds since the first of these messages, and its bytes."""
        seconds, latest = 0.0, None
        for part in self._parts:
            logged = part.start
            for topic, kind, logged, raw in part.rows(topics):
                nanoseconds = logged or _stamp(raw)
                step = 0.0 if latest is None else (nanoseconds - latest) * 1e-9
                if abs(step) > _LONGEST_GAP_SECONDS:
                    latest = nanoseconds
                elif step >= 0:
                    seconds, latest = seconds + step, nanoseconds
                yield topic, kind, seconds, raw
            self._report_damage(part, logged - part.start)

    def first(self, topic: str) -> Any:
        """The topic's first readable message, or None."""
        rows = (row for part in self._parts if topic in part.topics for row in part.rows([topic]))
        for _, kind, _, raw in islice(rows, _TRIES_FOR_FIRST):
            if (message := self.decoded(topic, kind, raw)) is not None:
                return message
        return None

    def length(self, topics: Collection[str]) -> float:
        """In seconds. The topics are read only if the recorder's clock began at 0."""
        start, end = min(p.start for p in self._parts), max(p.end for p in self._parts)
        if start:
            return (end - start) * 1e-9
        return max((seconds for _, _, seconds, _ in self.messages(topics)), default=0.0)

    def decoded(self, topic: str, kind: str, raw: bytes) -> Any:
        try:
            return self._types.deserialize_cdr(uncompressed(raw), kind)
        except Exception as error:  # the generated decoders raise whatever the bytes lead to
            problem = one_line(str(error) or type(error).__name__, 100)
            self.warn(topic, f"has unreadable messages, which are left out: {problem}")
            return None

    def _report_damage(self, part: Part, nanoseconds_kept: int | None) -> None:
        if not part.damage:
            return
        kept = "Nothing of it could be kept"
        if nanoseconds_kept is not None:
            kept = f"Its first {nanoseconds_kept * 1e-9:.1f} s are kept, and the rest is lost"
        self.warn(part.name, f"is damaged or cut off ({part.damage}). {kept}")

    def warn(self, topic: str, text: str) -> None:
        if (key := f"{topic} {text.split()[0]}") not in self._warned:
            self._warned.add(key)
            log.warning("%s %s", topic, text)


def _why_empty(path: Path, parts: list[Part]) -> str:
    if not parts:
        return f"{path} holds no .mcap or .db3 file"
    if damage := next((part.damage for part in parts if part.damage), None):
        return (
            f"{path} is damaged or cut off ({damage}), and no message in it is whole. "
            "`mcap recover` or `sqlite3 FILE .recover` may save some"
        )
    return f"{path} holds no message"


def _stamp(raw: bytes) -> int:
    """The header's stamp: on simulated time, a recorder logs 0 until the first /clock message."""
    try:
        message = uncompressed(raw)
        sec, nanosec = struct.unpack_from("<iI" if message[1] else ">iI", message, 4)
    except Exception:  # reported when the message is decoded
        return 0
    return sec * 10**9 + nanosec
