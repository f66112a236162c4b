"""Streaming a run to Rerun's viewer while it is recorded."""

from __future__ import annotations

import logging
from collections.abc import Callable
from pathlib import Path
from subprocess import Popen
from typing import Any

from xiao_hei_vln.evals.replay.recorded import GrowingRun
from xiao_hei_vln.evals.replay.timeline import Painter, new_stream
from xiao_hei_vln.graph.events import Listener
from xiao_hei_vln.graph.state import State
from xiao_hei_vln.messages import VLMInput
from xiao_hei_vln.mission.workspace import Workspace

log = logging.getLogger(__name__)


class Watcher(Listener):
    """Sends each question's new rows at every tick, as a recording of its own.

    It reads the run's folder, so the viewer shows just what `xiao-hei replay` would.

    Args:
        address: Where the viewer listens.
        viewer: Its process. Once that has ended, the run goes on unwatched.
    """

    def __init__(self, address: str, viewer: Popen[bytes]) -> None:
        self._address, self._viewer = address, viewer
        self._stream: Any = None
        self._painter: Painter | None = None

    def started(self, folder: Path | None) -> None:
        if folder and self._viewer.poll() is None:
            self._guarded(lambda: self._connect(folder))

    def ticked(self, snapshot: VLMInput, state: State, space: Workspace) -> None:
        if self._painter:
            self._guarded(self._painter.paint)

    def close(self) -> None:
        """The recorder is closed first, so the folder is whole."""
        if painter := self._painter:
            for step in (painter.paint, painter.paint_answer, self._stream.flush):
                self._guarded(step)
            self._stream.disconnect()
        self._painter = None

    def _connect(self, folder: Path) -> None:
        run = GrowingRun.open(folder)
        self._stream = new_stream()
        self._stream.connect_grpc(self._address)
        self._painter = Painter(self._stream, run)
        self._painter.lay_out()

    def _guarded(self, step: Callable[[], object]) -> None:
        """A fault of the display must not cost the run its answer."""
        try:
            if self._viewer.poll() is None:
                step()
        except Exception as error:
            log.warning("The run goes on unwatched: %s", error)
            self._painter = None
