"""A run's folder: its settings, checkpoints and saved maps, and how to take it up again."""

from __future__ import annotations

import contextlib
import io
import itertools
import json
import logging
import sqlite3
import zipfile
from collections.abc import Mapping
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path
from typing import Any

import numpy as np
from filelock import FileLock, Timeout
from langgraph.checkpoint.base import CheckpointTuple
from langgraph.checkpoint.sqlite import SqliteSaver

from xiao_hei_vln.errors import InputError
from xiao_hei_vln.files import write_atomically
from xiao_hei_vln.runtime.checkpoints import THREAD

log = logging.getLogger(__name__)

FORMAT_VERSION = 1
SESSION, CHECKPOINTS, SAVES, ANSWER = "session.json", "checkpoints.sqlite", "saves", "answer.json"
EPISODE, MAP, SCENE_GRAPH = "episode.json", "map.png", "scene_graph.json"
TICKS, LOOKS, MEDIA = "ticks.jsonl", "looks.jsonl", "media"
DECISIONS, RECEIPTS = "decisions.jsonl", "receipts.jsonl"
JOURNALS = (TICKS, LOOKS, DECISIONS, RECEIPTS)
_RUN_FILES = (
    SESSION,
    f"{CHECKPOINTS}*",
    SAVES,
    ANSWER,
    EPISODE,
    MAP,
    SCENE_GRAPH,
    MEDIA,
    *JOURNALS,
)
_LOCK = ".lock"
_SAVES_KEPT = 2


def dated_folder(log_dir: Path) -> Path:
    """A name for a new run. The folder is made if that can be done."""
    stamp = datetime.now().strftime("%Y%m%d-%H%M%S")
    path = log_dir / stamp
    with contextlib.suppress(OSError):  # the first write says what is wrong
        log_dir.mkdir(parents=True, exist_ok=True)
        for number in itertools.count(2):
            with contextlib.suppress(FileExistsError):
                path.mkdir()
                break
            path = log_dir / f"{stamp}-{number}"
        (log_dir / "latest").unlink(missing_ok=True)
        (log_dir / "latest").symlink_to(path.name)
    return path


def _clear_run(path: Path) -> None:
    """Make a folder ready for a new run. An earlier run in it is moved aside, never lost."""
    with contextlib.suppress(OSError):  # the first write says what is wrong
        if (path / SESSION).is_file():
            files = [each for name in _RUN_FILES for each in path.glob(name)]
            aside = dated_folder(path / "earlier")
            for each in files:
                each.rename(aside / each.name)


class RunFolder:
    """Writes are atomic. A full or read-only disk gives one warning, and the run goes on.

    Args:
        quiet: Leave that warning to whoever has claimed the folder.
    """

    def __init__(self, path: Path, *, quiet: bool = False) -> None:
        self.path = path
        self._warned = quiet
        self._writer = ThreadPoolExecutor(1, "xiao-hei-saves")
        self._lock = FileLock(path / _LOCK, blocking=False, thread_local=False)

    @classmethod
    def claim(cls, path: Path, *, fresh: bool) -> RunFolder:
        """Take the folder for one run, until `close` or the end of the process.

        Raises:
            InputError: if another run is being recorded there.
        """
        folder = cls(path)
        try:
            folder._lock.acquire()
        except Timeout:
            raise InputError(f"{path} is in use by another run; choose another folder") from None
        except OSError as error:
            folder.warn(error)
        if fresh:
            _clear_run(path)
        return folder

    def write(self, name: str, content: bytes) -> bool:
        try:
            write_atomically(self.path / name, content)
        except OSError as error:
            self.warn(error)
            return False
        return True

    def write_json(self, name: str, content: Mapping[str, Any]) -> bool:
        text = json.dumps({"format_version": FORMAT_VERSION, **content}, indent=1)
        return self.write(name, text.encode())

    def warn(self, error: OSError) -> None:
        if not self._warned:
            log.warning("The run cannot be recorded in %s: %s", self.path, error.strerror or error)
        self._warned = True

    def save_maps(self, name: str, arrays: Mapping[str, np.ndarray]) -> None:
        """In the background, since compressing takes longer than a tick may."""
        self._writer.submit(self._save_maps, name, arrays)

    def _save_maps(self, name: str, arrays: Mapping[str, np.ndarray]) -> None:
        if self.write(f"{SAVES}/{name}.npz", pack(arrays)):
            older = sorted(p.stem for p in (self.path / SAVES).glob("*.npz") if p.stem <= name)
            for stem in older[:-_SAVES_KEPT]:
                for path in (self.path / SAVES).glob(f"{stem}.*"):
                    path.unlink(missing_ok=True)

    def close(self) -> None:
        self._writer.shutdown()
        self._lock.release()


def pack(arrays: Mapping[str, np.ndarray]) -> bytes:
    """An .npz file, lightly compressed: the grids are mostly zeros, and time matters more."""
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
        for name, array in {"format_version": np.array(FORMAT_VERSION), **arrays}.items():
            with archive.open(f"{name}.npy", "w") as member:
                np.save(member, array, allow_pickle=False)
    return buffer.getvalue()


def unpack(path: Path) -> dict[str, np.ndarray]:
    try:
        with np.load(path, allow_pickle=False) as archive:
            return dict(archive)
    except (OSError, ValueError, EOFError, zipfile.BadZipFile) as error:
        raise InputError(f"{path}: the saved maps cannot be read ({error})") from None


def read_json(path: Path) -> dict[str, Any]:
    """One of a run's JSON files."""
    try:
        content = json.loads(path.read_text("utf-8-sig"))
        version = int(content["format_version"])
    except FileNotFoundError:
        raise InputError(f"{path.parent} is not a recorded run: it has no {path.name}") from None
    except (OSError, ValueError, KeyError, TypeError) as error:
        raise InputError(f"{path} is damaged ({error})") from None
    if version > FORMAT_VERSION:
        raise InputError(f"{path} has format {version}; upgrade Xiao Hei to read it")
    return content


@dataclass(frozen=True)
class SavedRun:
    """A question as it was left.

    Attributes:
        saved_at: Wall time of the last tick, which `pose` and `tick_seconds` belong to too.
        tick_seconds: The time on the question's clock.
        checkpoint: The latest decision whose maps were saved whole. A resume starts there.
    """

    path: Path
    question: str
    saved_at: float
    pose: tuple[float, float, float]
    tick_seconds: float
    finished: bool
    checkpoint: CheckpointTuple

    @property
    def state(self) -> dict[str, Any]:
        return self.checkpoint.checkpoint["channel_values"]

    @property
    def maps(self) -> Path:
        return self.path / SAVES / f"{self.state['save']}.npz"

    @classmethod
    def open(cls, path: Path) -> SavedRun:
        question = read_json(path / SESSION).get("question", "")
        history = _checkpoints(path / CHECKPOINTS)
        states = [item.checkpoint["channel_values"] for item in history]
        # Oldest first, so that each save is paired with the tick that made it.
        usable: dict[str, CheckpointTuple] = {}
        for item, state in zip(history[::-1], states[::-1], strict=True):
            if (path / SAVES / f"{state.get('save')}.npz").is_file():
                usable.setdefault(state["save"], item)
        if not usable:
            raise InputError(f"{path} has no checkpoint to resume from")
        x, y, yaw = states[0].get("pose", (0.0, 0.0, 0.0))
        return cls(
            path=path,
            question=question,
            saved_at=datetime.fromisoformat(history[0].checkpoint["ts"]).timestamp(),
            pose=(x, y, yaw),
            tick_seconds=states[0].get("seconds", 0.0),
            finished=(path / ANSWER).is_file(),
            checkpoint=usable[max(usable)],
        )

    @classmethod
    def latest(cls, log_dir: Path) -> SavedRun | None:
        """The newest run in a folder of runs, if it can be resumed."""
        try:
            newest = log_dir / "latest"  # unlike a file's date, it holds when the clock steps back
            if not (newest / SESSION).is_file():
                newest = max(log_dir.glob(f"*/{SESSION}"), key=lambda it: it.stat().st_mtime).parent
            return cls.open(newest.resolve())
        except (OSError, ValueError):
            return None


def _checkpoints(path: Path) -> list[CheckpointTuple]:
    """Newest first."""
    if not path.is_file():
        return []
    try:
        with contextlib.closing(sqlite3.connect(path, check_same_thread=False)) as connection:
            return list(SqliteSaver(connection).list(THREAD))
    except (sqlite3.Error, ValueError) as error:
        raise InputError(f"{path} cannot be read ({error})") from None
