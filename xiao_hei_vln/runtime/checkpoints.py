"""The SQLite checkpointer, kept small and kept from ever costing an answer."""

from __future__ import annotations

import logging
import sqlite3
from collections.abc import Callable, Mapping
from contextlib import closing
from pathlib import Path
from typing import Any, TypeVar
from uuid import UUID

from langchain_core.runnables import RunnableConfig
from langgraph.checkpoint.base import (
    ChannelVersions,
    Checkpoint,
    CheckpointMetadata,
    CheckpointTuple,
)
from langgraph.checkpoint.sqlite import SqliteSaver

from xiao_hei_vln.errors import InputError

log = logging.getLogger(__name__)

THREAD: RunnableConfig = {"configurable": {"thread_id": "question"}}
T = TypeVar("T")


def _config(checkpoint_id: str | None) -> RunnableConfig:
    place = {"checkpoint_ns": "", "checkpoint_id": checkpoint_id}
    return {"configurable": {**THREAD["configurable"], **place}}


def _connect(path: Path | None) -> sqlite3.Connection:
    connection = sqlite3.connect(path or ":memory:", check_same_thread=False)
    # With a write-ahead log this still survives a killed process, and spares a tick the fsync.
    connection.execute("PRAGMA synchronous=NORMAL")
    connection.execute("PRAGMA wal_autocheckpoint=100")
    return connection


def read_checkpoints(path: Path) -> list[CheckpointTuple]:
    """Newest first. Damaged ones are left out, with a warning.

    Raises:
        InputError: if the file is too damaged to give any.
    """
    if not path.is_file():
        return []
    found, problem = [], None
    try:
        with closing(sqlite3.connect(path, check_same_thread=False)) as connection:
            saver = SqliteSaver(connection)
            with saver.cursor(transaction=False) as cursor:
                cursor.execute("SELECT checkpoint_id FROM checkpoints ORDER BY checkpoint_id DESC")
                ids = [row[0] for row in cursor]
            for checkpoint_id in ids:
                try:
                    item = saver.get_tuple(_config(checkpoint_id))
                    if item and item.checkpoint["ts"] and item.checkpoint["channel_values"]:
                        found.append(item)
                except Exception as error:  # the decoder raises whatever the bytes lead to
                    problem = error
    except sqlite3.Error as error:
        problem = error
    if problem and not found:
        raise InputError(f"{path} cannot be read ({problem})")
    if problem:
        log.warning("%s has damaged checkpoints, which are left out (%s)", path, problem)
    return found


class TickSaver(SqliteSaver):
    """Keeps the latest tick, and each tick that saved its maps. Falls back to memory.

    LangGraph also checkpoints what a failed invoke has left. So `put` only holds a checkpoint, and
    `commit` writes it once the tick is known to have succeeded.
    """

    def __init__(self, path: Path | None) -> None:
        super().__init__(_connect(None))
        self._last: tuple[str, str | None, bool] | None = None  # id, save, and whether it stays
        self._kept: str | None = None
        self._held: tuple[Checkpoint, CheckpointMetadata] | None = None
        self._latest: CheckpointTuple | None = None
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

    def get_tuple(self, config: RunnableConfig) -> CheckpointTuple | None:
        """The latest is remembered, so that a tick need not read back what the last one wrote."""
        if config["configurable"].get("checkpoint_id"):
            return super().get_tuple(config)
        return self._latest

    def put(
        self,
        config: RunnableConfig,
        checkpoint: Checkpoint,
        metadata: CheckpointMetadata,
        new_versions: ChannelVersions,
    ) -> RunnableConfig:
        self._held = checkpoint, metadata
        return _config(checkpoint["id"])

    def commit(self) -> None:
        if self._held is None:
            return
        (checkpoint, metadata), self._held = self._held, None
        if self._last and checkpoint["id"] <= self._last[0]:
            # The greatest id is the latest. Ids follow the wall clock, which has stepped back.
            checkpoint = {**checkpoint, "id": str(UUID(int=UUID(self._last[0]).int + 1))}
        passing = self._last[0] if self._last and not self._last[2] else None

        def write() -> None:
            SqliteSaver.put(self, _config(self._kept), checkpoint, metadata, {})
            if passing:
                self._delete("=", passing)

        self._guarded(write, retry=True)
        self._latest = CheckpointTuple(_config(checkpoint["id"]), checkpoint, metadata, None, [])
        save = checkpoint["channel_values"].get("save")
        stays = self._last is None or save != self._last[1]
        self._last = checkpoint["id"], save, stays
        self._kept = checkpoint["id"] if stays else self._kept

    def put_writes(self, *args: Any, **kwargs: Any) -> None:
        """Nothing: a tick that fails is taken again from its start, never from its middle."""

    def start_from(self, saved: CheckpointTuple, state: Mapping[str, Any]) -> None:
        """Make an earlier checkpoint the latest. `state` is its own, in this release's terms."""
        checkpoint, versions = saved.checkpoint, saved.checkpoint["channel_versions"]
        self._guarded(lambda: self._delete(">", checkpoint["id"]))
        versions = dict.fromkeys(state, versions["question"]) | versions
        upgraded: Checkpoint = {
            **checkpoint,
            "channel_values": {**state},
            "channel_versions": versions,
        }
        self._kept = (
            saved.parent_config["configurable"]["checkpoint_id"] if saved.parent_config else None
        )
        self._held = upgraded, saved.metadata
        self.commit()

    def _delete(self, relation: str, checkpoint_id: str) -> None:
        with self.cursor() as cursor:
            cursor.execute(
                f"DELETE FROM checkpoints WHERE checkpoint_id {relation} ?", [checkpoint_id]
            )

    def close(self) -> None:
        self.conn.close()
