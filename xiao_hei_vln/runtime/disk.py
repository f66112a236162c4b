"""How much a run may record, so that a robot's disk never fills. No run is ever deleted."""

from __future__ import annotations

import contextlib
import logging
import math
import os
import shutil
from pathlib import Path

from xiao_hei_vln.outputs import DATED, dated_folder
from xiao_hei_vln.runtime.runs import MOST_RUN_BYTES, RunFolder
from xiao_hei_vln.settings import Settings

log = logging.getLogger(__name__)

GB = 10**9
# Set aside for checkpoints and saved maps, which cannot be thinned.
_RESUME_BYTES = 16 * 2**20


class DiskBudget:
    """Gives each question its folder, within `vlm_log_max_gb` and `min_free_gb`.

    Args:
        measure_now: Measure the stored runs at once, so that the first question need not wait.
    """

    def __init__(self, settings: Settings, *, measure_now: bool = False) -> None:
        self._runs = settings.vlm_log_dir
        self._limit = round(settings.vlm_log_max_gb * GB)
        self._keep_free = round(settings.min_free_gb * GB)
        self._sizes: dict[Path, int] = {}
        self._warned = False
        if measure_now:
            self._used()

    def claim(self, path: Path | None, *, fresh: bool) -> RunFolder | None:
        """The folder that was named, or else a dated one. None if there is no room for that."""
        room = MOST_RUN_BYTES if path else self._room()
        if room <= 0:
            return None
        folder = RunFolder.claim(path or dated_folder(self._runs), fresh=fresh)
        folder.most_bytes, folder.keep_free = room, self._keep_free
        return folder

    def _room(self) -> int:
        """The bytes that a new run may have. It warns once each time that the room runs out."""
        if self._limit == 0:
            return 0
        in_folder = self._limit - self._used() - _RESUME_BYTES
        on_disk = free_bytes(self._runs) - self._keep_free - _RESUME_BYTES
        room = int(min(in_folder, on_disk, MOST_RUN_BYTES))
        if room <= 0 and not self._warned:
            cause = (
                f"they have reached XIAO_HEI_VLM_LOG_MAX_GB={self._limit / GB:g}"
                if in_folder <= 0
                else f"the disk is down to XIAO_HEI_MIN_FREE_GB={self._keep_free / GB:g}"
            )
            log.warning(
                "No more runs are recorded in %s, and none can be resumed: %s. "
                "Move or delete old runs, or change that setting.",
                self._runs,
                cause,
            )
        self._warned = room <= 0
        return room

    def _used(self) -> int:
        """A run that has ended is measured only once. The last two may still be growing."""
        runs = sorted(path for path in self._runs.glob("[0-9]*") if DATED.fullmatch(path.name))
        ended = {run: self._sizes.get(run) or _size(run) for run in runs[:-2]}
        self._sizes = ended
        return sum(ended.values()) + sum(map(_size, runs[-2:]))


def free_bytes(path: Path) -> float:
    """On the disk where the path is, or would be made. Infinite if the system cannot say."""
    for folder in (path, *path.parents):
        with contextlib.suppress(OSError):
            return shutil.disk_usage(folder).free
    return math.inf


def _size(run: Path) -> int:
    total = 0
    for folder, _, names in os.walk(run):
        for name in names:
            with contextlib.suppress(OSError):  # it has just been deleted
                total += os.lstat(os.path.join(folder, name)).st_size
    return total
