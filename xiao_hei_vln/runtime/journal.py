"""Writing a run's record on a background thread, within bounds on memory and on disk."""

from __future__ import annotations

import contextlib
import json
import logging
import queue
import threading
from collections.abc import Callable, Mapping
from enum import Enum
from typing import Any

from xiao_hei_vln.models.scrub import Scrubber
from xiao_hei_vln.runtime.disk import GB, free_bytes
from xiao_hei_vln.runtime.runs import FORMAT_VERSION, JOURNALS, MEDIA, RunFolder, own_files

log = logging.getLogger(__name__)

MOST_QUEUED_BYTES = 64 * 2**20
_LEAST_JOB_BYTES = 16 * 2**10
_CLOSING_SECONDS = 10.0


class Rank(Enum):
    """The share of each bound that may be in use before this kind of thing is dropped."""

    BULK = 0.25  # lidar, floor maps, and panoramas between decisions
    DETAIL = 0.75  # ticks, detections, and the pictures of decisions and receipts
    CORE = 1.0  # decisions, receipts and the scene graph


class Journal:
    """`submit` and `close` are for any thread. The rest is for the jobs, which run in order."""

    def __init__(self, folder: RunFolder, scrubber: Scrubber) -> None:
        self._folder, self._scrubber = folder, scrubber
        self._jobs: queue.SimpleQueue[tuple[Callable[[], object], int] | None] = queue.SimpleQueue()
        self._lock = threading.Lock()
        self._queued = self._written = 0
        self._warned = self._closed = False
        # A daemon, so that a disk which hangs cannot hold up the exit.
        self._thread = threading.Thread(target=self._work, name="xiao-hei-recorder", daemon=True)
        self._thread.start()

    def submit(self, job: Callable[[], object], rank: Rank, holds: int = 0) -> bool:
        """Never waits. `holds` is the bytes that the job keeps alive. False if it was dropped."""
        holds += _LEAST_JOB_BYTES
        with self._lock:
            if self._closed:
                return False
            fits = self._queued + holds <= rank.value * MOST_QUEUED_BYTES
            self._queued += holds * fits
        if fits:
            self._jobs.put((job, holds))
        elif rank is not Rank.BULK:
            self._warn("the disk does not keep up")
        return fits

    def close(self) -> None:
        with self._lock:
            self._closed = True
        self._jobs.put(None)
        self._thread.join(_CLOSING_SECONDS)

    def rewind(self, name: str, keep: Callable[[float], bool]) -> None:
        """Cut a file at a torn line, or at the first row whose time is not to be kept."""
        path = self._folder.path / name
        if not path.is_file():
            return
        with path.open("r+b") as file:
            end = 0
            for line in file:
                # Readers skip a damaged line.
                with contextlib.suppress(ValueError, KeyError, TypeError, RecursionError):
                    if not keep(json.loads(line)["seconds"]):
                        break
                end += len(line) * line.endswith(b"\n")
            file.truncate(end)

    def discard_after(self, first: str) -> None:
        """Delete the files of this one's kind that are named for a later time."""
        name = first.removeprefix(f"{MEDIA}/")
        kind = name.partition("-")[0]
        for later in own_files(self._folder.path, MEDIA):
            if later.name.startswith(f"{kind}-") and later.name > name:
                later.unlink()

    def take_stock(self) -> None:
        """Count what an earlier process left against the bound."""
        root = self._folder.path
        files = [*(root / name for name in JOURNALS), *own_files(root, MEDIA)]
        self._written = sum(path.stat().st_size for path in files if path.is_file())

    def append(self, name: str, row: Mapping[str, Any], rank: Rank) -> None:
        line = self._encode(row) + b"\n"
        if not self._has_room(len(line), rank):
            return
        self._folder.path.mkdir(parents=True, exist_ok=True)
        with (self._folder.path / name).open("ab", buffering=0) as file:
            start, done = file.tell(), 0
            try:
                while done < len(line):
                    done += file.write(line[done:])
            except OSError:
                file.truncate(start)  # or the next row would be joined to this one's stump
                raise
        self._written += len(line)

    def replace(self, name: str, content: Mapping[str, Any]) -> None:
        self._folder.write(name, self._encode(content))

    def store(self, name: str, encode: Callable[[], bytes], rank: Rank) -> None:
        """Write a picture or a cloud, unless there is no room for it."""
        if self.has(name) or not self._has_room(0, rank):
            return
        content = encode()
        if self._has_room(len(content), rank) and self._folder.write(name, content):
            self._written += len(content)

    def has(self, name: str) -> bool:
        return (self._folder.path / name).is_file()

    def _encode(self, content: Mapping[str, Any]) -> bytes:
        text = json.dumps({"format_version": FORMAT_VERSION, **content}, separators=(",", ":"))
        return self._scrubber.text(text).encode()

    def _has_room(self, size: int, rank: Rank) -> bool:
        folder = self._folder
        if self._written + size > rank.value * folder.most_bytes:
            if rank is not Rank.BULK:
                self._warn(f"it is near its limit of {folder.most_bytes // 2**20} MiB")
            return False
        if rank is not Rank.CORE and free_bytes(folder.path) - size < folder.keep_free:
            self._warn(f"the disk has under {folder.keep_free / GB:g} GB free")
            return False
        return True

    def _work(self) -> None:
        while item := self._jobs.get():
            job, holds = item
            try:
                job()
            except OSError as error:
                self._folder.warn(error)
            except Exception as error:  # such as a frame that cannot be decoded
                self._warn(self._scrubber.message(repr(error)))
            del item, job
            with self._lock:
                self._queued -= holds

    def _warn(self, reason: str) -> None:
        if not self._warned:
            log.warning("The record in %s will have gaps: %s", self._folder.path, reason)
        self._warned = True
