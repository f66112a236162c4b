"""A run's folder: its settings, checkpoints and saved maps, and how to take it up again."""

from __future__ import annotations

import io
import json
import logging
import re
import zipfile
from collections.abc import Iterable, Mapping
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path
from typing import Any

import numpy as np
from filelock import FileLock, Timeout
from langgraph.checkpoint.base import CheckpointTuple

from xiao_hei_vln.errors import InputError
from xiao_hei_vln.files import write_atomically
from xiao_hei_vln.outputs import has_mark, latest_folder, set_aside
from xiao_hei_vln.runtime.checkpoints import read_checkpoints

log = logging.getLogger(__name__)

FORMAT_VERSION = 1
SESSION, CHECKPOINTS, SAVES, ANSWER = "session.json", "checkpoints.sqlite", "saves", "answer.json"
EPISODE, MAP, SCENE_GRAPH = "episode.json", "map.png", "scene_graph.json"
TICKS, LOOKS, MEDIA = "ticks.jsonl", "looks.jsonl", "media"
DECISIONS, RECEIPTS = "decisions.jsonl", "receipts.jsonl"
PAGE, TRUTH = "run.html", "truth.json"
JOURNALS = (TICKS, LOOKS, DECISIONS, RECEIPTS)
_RUN_FILES = (
    *(SESSION, ANSWER, EPISODE, MAP, SCENE_GRAPH, PAGE, TRUTH, *JOURNALS),
    *(CHECKPOINTS + ending for ending in ("", "-wal", "-shm", "-journal")),
)
# What a run writes in its two folders. Other files there are the user's.
_NUMBERED = {
    MEDIA: re.compile(r"(look-\d{7,}|[0-9a-f]{16})\.jpg|lidar-\d{7,}\.npy|floor-\d{7,}\.png"),
    SAVES: re.compile(r"\d{7,}\.(npz|world\.json)"),
}
_SESSION_MARK = rb'\A\{\s*"format_version": \d+,\s*"question"'
_LOCK = ".xiao-hei.lock"
_SAVES_KEPT = 2
MOST_RUN_BYTES = 256 * 2**20


def own_files(run: Path, folder: str) -> list[Path]:
    """The files in a run's `MEDIA` or `SAVES` that have a name of the kind that runs give."""
    return sorted(it for it in (run / folder).glob("*") if _NUMBERED[folder].fullmatch(it.name))


def _make_room(path: Path, *, fresh: bool) -> None:
    """Set aside all that a run could overwrite or delete, be it an earlier run's or the user's."""
    if fresh:
        files = [path / name for name in _RUN_FILES]
        for name in _NUMBERED:
            files += own_files(path, name) if (path / name).is_dir() else [path / name]
        set_aside(path, files, quiet=has_mark(path / SESSION, _SESSION_MARK))
    elif not has_mark(path / ANSWER, rb'\A\{\s*"format_version": \d+,\s*"answer"'):
        set_aside(path, [path / ANSWER, path / MAP])  # an unfinished run has written neither


class RunFolder:
    """Writes are atomic. A full or read-only disk gives one warning, and the run goes on.

    Args:
        quiet: Leave that warning to whoever has claimed the folder.

    Attributes:
        most_bytes: The most that the run's rows and media may take.
        keep_free: With less free space than this, only decisions and model calls are recorded.
    """

    def __init__(self, path: Path, *, quiet: bool = False) -> None:
        self.path = path
        self.most_bytes, self.keep_free = MOST_RUN_BYTES, 0
        self._warned = quiet
        self._writer = ThreadPoolExecutor(1, "xiao-hei-saves")
        self._lock = FileLock(path / _LOCK, blocking=False, thread_local=False)

    @classmethod
    def claim(cls, path: Path, *, fresh: bool) -> RunFolder:
        """Take the folder for one run, until `close` or the end of the process.

        Raises:
            InputError: if another run is being recorded there, or a file is stuck in the way.
        """
        folder = cls(path)
        try:
            folder._lock.acquire()
        except Timeout:
            raise InputError(f"{path} is in use by another run; choose another folder") from None
        except OSError as error:
            folder.warn(error)
        try:
            _make_room(path, fresh=fresh)
        except OSError as error:
            folder.warn(error)
        except InputError:
            folder.close()
            raise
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
            files = own_files(self.path, SAVES)
            older = [it.stem for it in files if it.suffix == ".npz" and it.stem <= name]
            for path in files:
                if path.name.partition(".")[0] in older[:-_SAVES_KEPT]:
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
    except Exception as error:  # zipfile, zlib and numpy raise whatever the bytes lead to
        raise InputError(f"{path}: the saved maps cannot be read ({error})") from None


def read_json(path: Path) -> dict[str, Any]:
    """One of a run's JSON files."""
    try:
        content = json.loads(path.read_text("utf-8-sig"))
        version = int(content["format_version"])
    except FileNotFoundError:
        raise InputError(f"{path.parent} is not a recorded run: it has no {path.name}") from None
    except (OSError, ValueError, KeyError, TypeError, OverflowError, RecursionError) as error:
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
        checkpoint: The latest decision whose save can be read. A resume starts there.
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
        history = read_checkpoints(path / CHECKPOINTS)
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
            checkpoint=usable[_newest_whole(path, usable)],
        )

    @classmethod
    def latest(cls, log_dir: Path) -> SavedRun | None:
        """The newest run in a folder of runs, if it can be resumed."""
        try:
            # Unlike a file's date, the link holds when the clock steps back.
            newest = latest_folder(log_dir)
            if not (newest and (newest / SESSION).is_file()):
                newest = max(log_dir.glob(f"*/{SESSION}"), key=lambda it: it.stat().st_mtime).parent
            return cls.open(newest.resolve())
        except (OSError, ValueError):
            return None


def _newest_whole(run: Path, saves: Iterable[str]) -> str:
    """The last of the saves whose maps can be read, and its world if the run is simulated."""
    simulated = (run / EPISODE).is_file() or any((run / SAVES).glob("[0-9]*.world.json"))
    problems = []
    for name in sorted(saves, reverse=True):
        maps, world = run / SAVES / f"{name}.npz", run / SAVES / f"{name}.world.json"
        try:
            if "format_version" not in unpack(maps):
                raise InputError(f"{maps} is not a save")
            if simulated and not (world.is_file() and "world" in read_json(world)):
                raise InputError(f"{world} is missing or damaged")
        except InputError as error:
            problems.append(str(error))
            continue
        if problems:
            log.warning("%s. The run goes on from the save before it.", problems[0])
        return name
    raise InputError(f"{run} has no whole save to resume from: {problems[0]}")
