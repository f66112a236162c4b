"""The node's log: where it goes, what never enters it, and how often it repeats itself."""

from __future__ import annotations

import logging
import os
import tempfile
from collections.abc import Hashable, Sequence
from logging.handlers import RotatingFileHandler
from pathlib import Path

from xiao_hei_vln.errors import InputError
from xiao_hei_vln.outputs import make_way

log = logging.getLogger(__name__)

LOG_BYTES = 10_000_000
_MARK = rb"\A\d\d:\d\d:\d\d [A-Z]+: "


class Throttle:
    """Lets each kind of message through once in `seconds`."""

    def __init__(self, seconds: float) -> None:
        self._seconds = seconds
        self._last: dict[Hashable, float] = {}

    def due(self, kind: Hashable, now: float) -> bool:
        if kind in self._last and now - self._last[kind] < self._seconds:
            return False
        self._last[kind] = now
        return True


class Pace:
    """How steadily the ticks come. One is late if it takes half as long again as it should."""

    def __init__(self, period: float) -> None:
        self.period = period
        self._ticks = self._late = 0
        self._first = self._last = self._longest = 0.0
        self._reminders = Throttle(30.0)

    def note(self, now: float) -> None:
        if not self._ticks:
            self._first = self._last = now
        gap, self._last = now - self._last, now
        self._ticks += 1
        self._late += gap > 1.5 * self.period
        self._longest = max(self._longest, gap)
        if gap > 3 * self.period and self._reminders.due("late", now):
            log.warning("A tick came %.1f s after the last. Is the machine overloaded?", gap)

    def summary(self) -> str:
        return (
            f"{self._ticks} ticks in {self._last - self._first:.1f} s "
            f"({self._late} late, longest gap {self._longest:.2f} s)"
        )


class _Formatter(logging.Formatter):
    def __init__(self, secrets: Sequence[str]) -> None:
        super().__init__("%(asctime)s %(levelname)s: %(message)s", "%H:%M:%S")
        self._secrets = secrets

    def format(self, record: logging.LogRecord) -> str:
        text = super().format(record)
        for secret in self._secrets:
            text = text.replace(secret, "[key]")
        return text


def start_logging(folder: Path | None = None, secrets: Sequence[str] = ()) -> None:
    """Log our own progress too, with times and without keys, and also to `folder`/node.log."""
    root = logging.getLogger()
    if folder is not None:
        for name in ("node.log", "node.log.1"):  # a full log replaces the second
            make_way(folder / name, _MARK)
        root.addHandler(
            RotatingFileHandler(
                folder / "node.log", maxBytes=LOG_BYTES, backupCount=1, encoding="utf-8"
            )
        )
    for handler in root.handlers:
        handler.setFormatter(_Formatter(secrets))
    logging.getLogger("xiao_hei_vln").setLevel(logging.INFO)


def writable_folder(wanted: Path) -> Path:
    """`wanted`, or a stand-in: a read-only working directory must not cost the question."""
    home = Path(os.path.expanduser("~"))
    spare = Path(tempfile.gettempdir()) / f"xiao_hei_runs_{os.getuid()}"
    for folder in (Path(os.path.expanduser(wanted)), home / "xiao_hei_runs", spare):
        try:
            folder.mkdir(parents=True, exist_ok=True)
            tempfile.TemporaryFile(dir=folder).close()
        except OSError as error:
            log.warning("Cannot record in %s: %s", folder, error.strerror)
        else:
            return folder.resolve()
    raise InputError("XIAO_HEI_VLM_LOG_DIR: name a folder that can be written to")
