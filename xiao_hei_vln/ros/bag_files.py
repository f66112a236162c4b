"""A bag's storage files as recorders leave them: split, compressed, unlisted or cut off.

Each file is read by itself, since metadata.yaml is written last and may be missing or wrong.
"""

from __future__ import annotations

import logging
import re
import shutil
import sqlite3
import tempfile
from collections.abc import Callable, Collection, Iterator
from contextlib import ExitStack, closing, suppress
from dataclasses import dataclass, field
from pathlib import Path

from xiao_hei_vln.errors import InputError, require
from xiao_hei_vln.files import read_text
from xiao_hei_vln.models.scrub import one_line

log = logging.getLogger(__name__)

METADATA = "metadata.yaml"
_STORAGE = re.compile(r"(?P<series>[^.].*?)(_\d+)?\.(mcap|db3)(\.zstd?)?")
_ZSTD_MAGIC = b"\x28\xb5\x2f\xfd"
_MOST_METADATA_BYTES = 2**24
_MOST_MESSAGE_BYTES = 2**30

# The topic, its type, the time of recording in nanoseconds, and the serialised message.
Row = tuple[str, str, int, bytes]


@dataclass
class Part:
    """One storage file. `damage` says why it could not be read to its end."""

    name: str
    read: Callable[[Collection[str] | None], Iterator[Row]]
    topics: dict[str, str] = field(default_factory=dict)
    start: int = 0
    end: int = 0
    damage: str | None = None

    def rows(self, topics: Collection[str] | None = None) -> Iterator[Row]:
        """The messages on these topics, as far as the file is whole."""
        try:
            yield from self.read(topics)
        except Exception as error:  # from rosbags, mcap, SQLite, zstd, lz4 or struct
            self.damage = self.damage or _reason(error)


def is_storage_file(path: Path) -> bool:
    return _STORAGE.fullmatch(path.name) is not None


def open_parts(path: Path, stack: ExitStack) -> list[Part]:
    """The parts of a bag's folder in the order of recording, or the one that is this file."""
    scratch = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="xiao-hei-bag-")))
    return [_open(file, scratch, stack) for file in (_files(path) if path.is_dir() else [path])]


def uncompressed(message: bytes) -> bytes:
    """A recorder may compress each message. No plain one begins as zstd does."""
    if message[:4] != _ZSTD_MAGIC:
        return message
    with require("zstandard", "bags").ZstdDecompressor().stream_reader(message) as reader:
        return reader.readall()


def _files(folder: Path) -> list[Path]:
    # A recorder that was stopped while it compressed a file leaves both, and the plain one whole.
    found = sorted(filter(is_storage_file, folder.iterdir()), reverse=True)
    present = {_plain_name(path.name): path for path in found}
    listed = _listed_files(folder)
    if absent := [name for name in listed if name not in present]:
        log.warning(
            "%s lacks %s, so that stretch is lost", folder, one_line(", ".join(absent), 200)
        )
    # A file of another name beside a listed bag, such as a recovered copy, is not part of it.
    series = {_series(name) for name in listed if name in present}
    names = [name for name in present if not series or _series(name) in series]
    names.sort(key=lambda name: re.sub(r"\d+", lambda n: n[0].zfill(12), name))  # _10 after _9
    return [present[name] for name in names]


def _listed_files(folder: Path) -> list[str]:
    yaml = require("yaml", "bags")
    if not (folder / METADATA).exists():
        return []
    try:
        metadata = yaml.safe_load(read_text(folder / METADATA, _MOST_METADATA_BYTES))
        paths = metadata["rosbag2_bagfile_information"]["relative_file_paths"]
        return [_plain_name(Path(path).name) for path in paths]
    except (ValueError, yaml.YAMLError, LookupError, TypeError, RecursionError):
        log.warning("%s is damaged, so every storage file beside it is read", folder / METADATA)
        return []


def _plain_name(name: str) -> str:
    return re.sub(r"\.zstd?$", "", name)


def _series(name: str) -> str:
    match = _STORAGE.fullmatch(name)
    return match["series"] if match else name


def _open(file: Path, scratch: Path, stack: ExitStack) -> Part:
    file.open("rb").close()  # no permission is not damage
    plain, damage = file, None
    if _plain_name(file.name) != file.name:
        plain = scratch / _plain_name(file.name)
        damage = _decompress(file, plain)
    elif any(_beside(file, suffix).is_file() for suffix in ("-wal", "-journal")):
        plain = _with_journal_applied(file, scratch)
    rosbag2 = require("rosbags.rosbag2", "bags")
    try:
        reader = stack.enter_context(rosbag2.Reader(plain))
    except Exception:  # it needs the index, which is written last
        return _salvaged(file.name, plain, damage)

    def read(topics: Collection[str] | None) -> Iterator[Row]:
        wanted = [each for each in reader.connections if topics is None or each.topic in topics]
        for connection, nanoseconds, raw in reader.messages(wanted) if wanted else ():
            yield connection.topic, connection.msgtype, nanoseconds, raw

    recorded = {each.topic: each.msgtype for each in reader.connections if each.msgcount}
    return Part(file.name, read, recorded, reader.start_time, reader.end_time, damage)


def _decompress(file: Path, plain: Path) -> str | None:
    zstandard = require("zstandard", "bags")
    try:
        with zstandard.open(file) as source, plain.open("wb") as target:
            shutil.copyfileobj(source, target)
    except zstandard.ZstdError as error:
        return _reason(error)
    except OSError as error:
        raise InputError(
            f"{file} cannot be unpacked in {plain.parent} ({error.strerror}). "
            "Set TMPDIR to a folder with room for it"
        ) from None
    return None


def _with_journal_applied(file: Path, scratch: Path) -> Path:
    """A killed recorder's last messages are in SQLite's log. Applying it writes, so use a copy."""
    copy = scratch / file.name
    for suffix in ("", "-wal", "-journal"):
        if _beside(file, suffix).is_file():
            shutil.copyfile(_beside(file, suffix), _beside(copy, suffix))
    with suppress(sqlite3.Error), closing(sqlite3.connect(copy)) as database:
        database.execute("PRAGMA journal_mode = DELETE")
    return copy


def _beside(file: Path, suffix: str) -> Path:
    return file.with_name(file.name + suffix)


def _salvaged(name: str, file: Path, damage: str | None) -> Part:
    """Read from the start, message by message, with no use of the index."""
    if file.suffix == ".mcap":
        require("mcap.stream_reader", "bags")

    def read(topics: Collection[str] | None) -> Iterator[Row]:
        rows = _mcap_rows(file) if file.suffix == ".mcap" else _sqlite_rows(file)
        return (row for row in rows if topics is None or row[0] in topics)

    part = Part(name, read, damage=damage)
    for topic, kind, nanoseconds, _ in part.rows():
        part.start = min(part.start, nanoseconds) if part.topics else nanoseconds
        part.topics[topic], part.end = kind, max(part.end, nanoseconds)
    return part


def _mcap_rows(file: Path) -> Iterator[Row]:
    from mcap.records import Channel, Message, Schema
    from mcap.stream_reader import StreamReader

    kinds: dict[int, str] = {}
    channels: dict[int, tuple[str, str]] = {}
    size = file.stat().st_size
    with file.open("rb") as stream:
        for record in StreamReader(
            stream, record_size_limit=min(size, _MOST_MESSAGE_BYTES)
        ).records:
            if isinstance(record, Schema):
                kinds[record.id] = record.name
            elif isinstance(record, Channel):
                channels[record.id] = record.topic, kinds.get(record.schema_id, "")
            elif isinstance(record, Message):
                yield *channels[record.channel_id], record.log_time, record.data


def _sqlite_rows(file: Path) -> Iterator[Row]:
    with closing(sqlite3.connect(f"{file.resolve().as_uri()}?immutable=1", uri=True)) as database:
        # Or SQLite refuses a file that is shorter than its header says.
        database.execute("PRAGMA writable_schema = ON")
        topics = {row[0]: row[1:] for row in database.execute("SELECT id, name, type FROM topics")}
        query = "SELECT topic_id, timestamp, data FROM messages ORDER BY id"
        for topic_id, nanoseconds, raw in database.execute(query):
            yield *topics[topic_id], nanoseconds, raw


def _reason(error: Exception) -> str:
    return one_line(str(error) or type(error).__name__, 100).rstrip(".")
