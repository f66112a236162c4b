"""The SQLite checkpointer, kept small and kept from ever costing an answer."""

from __future__ import annotations

import logging
import sqlite3
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar

from langchain_core.runnables import RunnableConfig
from langgraph.checkpoint.base import ChannelVersions, Checkpoint, CheckpointMetadata
from langgraph.checkpoint.sqlite import SqliteSaver

log = logging.getLogger(__name__)

THREAD: RunnableConfig = {"configurable": {"thread_id": "question"}}
T = TypeVar("T")


def _connect(path: Path | None) -> sqlite3.Connection:
    connection = sqlite3.connect(path or ":memory:", check_same_thread=False)
    # With a write-ahead log this still survives a killed process, and spares a tick the fsync.
    connection.execute("PRAGMA synchronous=NORMAL")
    connection.execute("PRAGMA wal_autocheckpoint=100")
    return connection


class TickSaver(SqliteSaver):
    """Keeps the latest tick, and each tick that saved its maps. Falls back to memory."""

    def __init__(self, path: Path | None) -> None:
        super().__init__(_connect(None))
        self._last: tuple[str, str | None, bool] | None = None  # id, save, and whether it stays
        self._kept: str | None = None
        self._guarded(lambda: self._open(path))

    def _open(self, path: Path | None) -> None:
        self.conn.close()
        self.conn, self.is_setup = _connect(path), False
        self.setup()

    def _guarded(self, write: Callable[[], T], retry: bool = False) -> T | None:
        try:
            return write()
        except sqlite3.Error as error:
            log.warning("Checkpoints cannot be written (%s), so this run cannot be resumed.", error)
            self._open(None)
            return write() if retry else None

    def put(
        self,
        config: RunnableConfig,
        checkpoint: Checkpoint,
        metadata: CheckpointMetadata,
        new_versions: ChannelVersions,
    ) -> RunnableConfig:
        passing = self._last[0] if self._last and not self._last[2] else None
        if passing:
            config = {"configurable": {**config["configurable"], "checkpoint_id": self._kept}}

        def write() -> RunnableConfig:
            stored = SqliteSaver.put(self, config, checkpoint, metadata, new_versions)
            if passing:
                self._delete("=", passing)
            return stored

        stored = self._guarded(write, retry=True)
        assert stored is not None
        save = checkpoint["channel_values"].get("save")
        stays = self._last is None or save != self._last[1]
        self._last = checkpoint["id"], save, stays
        self._kept = checkpoint["id"] if stays else self._kept
        return stored

    def put_writes(self, *args: Any, **kwargs: Any) -> None:
        """Nothing: a tick that fails is taken again from its start, never from its middle."""

    def start_from(self, checkpoint: Checkpoint, metadata: CheckpointMetadata) -> None:
        """Make an earlier checkpoint the latest."""
        self._guarded(lambda: self._delete(">", checkpoint["id"]))
        if self.get_tuple(THREAD) is None:
            config: RunnableConfig = {
                "configurable": {**THREAD["configurable"], "checkpoint_ns": ""}
            }
            self.put(config, checkpoint, metadata, {})
        self._last = checkpoint["id"], checkpoint["channel_values"].get("save"), True
        self._kept = checkpoint["id"]

    def _delete(self, relation: str, checkpoint_id: str) -> None:
        with self.cursor() as cursor:
            cursor.execute(
                f"DELETE FROM checkpoints WHERE checkpoint_id {relation} ?", [checkpoint_id]
            )

    def close(self) -> None:
        self.conn.close()
