"""The maps from one run to the next. A saved one is used only once the sensors bear it out."""

from __future__ import annotations

import logging
import time
from collections.abc import Sequence
from pathlib import Path

from xiao_hei_vln.messages import VLMInput
from xiao_hei_vln.mission.observations import Maps, add_to_floor
from xiao_hei_vln.navigation.floor_map import FloorMap
from xiao_hei_vln.navigation.recognition import Agreement, compare
from xiao_hei_vln.runtime import memory_file

log = logging.getLogger(__name__)

_SWEEPS = 3  # that are compared, and `_MOST_SWEEPS` if those show too little
_MOST_SWEEPS = 8
_WITNESS_EVERY = 4  # snapshots, once the saved map is in use


class Memory:
    """Holds the folder's lock until `close`.

    Attributes:
        problem: Why the saved memory is neither used nor written, if it is not.
        is_saved: Whether this run has written it.

    Raises:
        InputError: if the folder is in use, or its memory cannot be read.
    """

    def __init__(self, folder: Path, camera_offset: Sequence[float]) -> None:
        self.folder, self._lock = folder, memory_file.lock(folder)
        self._camera_offset = camera_offset
        try:
            self.start_over()
        except BaseException:
            self._lock.release()
            raise

    def start_over(self) -> None:
        """Check what is saved against the sensors anew, as the frame may now be another."""
        self._waiting = memory_file.read(self.folder, self._camera_offset)
        self.problem: str | None = None
        self._witness, self._sweeps = FloorMap(), 0  # the floor as this run alone has seen it
        self._loaded: FloorMap | None = None
        self._has_clock = self.is_saved = False
        self._is_mixed_in = False  # the maps in use began as another place's
        self._saved_at: tuple[float, int] | None = None

    @property
    def is_undecided(self) -> bool:
        return self._waiting is not None

    def check(self, snapshot: VLMInput, maps: Maps) -> Maps:
        """Take in a snapshot, and give the maps to go on with: these, or at last the saved ones."""
        if self._is_mixed_in:
            self._is_mixed_in, self._has_clock = False, False
            maps = Maps.empty(self._camera_offset)
        if not self._has_clock:
            maps.epoch, self._has_clock = time.time() - snapshot.seconds, True
        if self.problem or not (snapshot.pose and snapshot.registered_scan):
            return maps
        self._sweeps += 1
        if self._waiting or (self._loaded and self._sweeps % _WITNESS_EVERY == 0):
            add_to_floor(self._witness, snapshot)
        if self._waiting is None or self._sweeps < _SWEEPS:
            return maps
        saved = self._waiting
        agreement = compare(self._witness, saved.floor)
        if not agreement.is_decisive and self._sweeps < _MOST_SWEEPS:
            return maps
        self._waiting = None
        if not agreement.is_same_place:
            self._refuse(_describe(agreement))
            return maps
        self._loaded = FloorMap.from_arrays(saved.floor.to_arrays())
        objects = saved.objects
        objects.restart_odometry()
        objects.now = max(time.time(), objects.now + 1)  # a simulator outruns the wall's clock
        return Maps(saved.floor, objects, objects.now - snapshot.seconds)

    def give_up(self) -> None:
        """The question cannot wait for the sensors any longer."""
        self._waiting = None
        self._refuse("no range data came in time to check it")

    def save(self, maps: Maps) -> None:
        """Unless the memory is another place's, which may come to light only after a drive."""
        moment = maps.objects.now, maps.objects.frames
        if self.problem or self._waiting or maps.floor.floor_z is None or moment == self._saved_at:
            return
        self._saved_at = moment
        if self._loaded and (agreement := compare(self._witness, self._loaded)).is_contradicted:
            self._refuse(_describe(agreement), "is no longer used, and is not written")
            self._is_mixed_in = True
            return
        try:
            memory_file.write(self.folder, maps)
            self.is_saved = True
        except OSError as error:
            log.warning("The memory %s was not saved: %s", self.folder, error.strerror or error)

    def close(self) -> None:
        self._lock.release()

    def _refuse(self, reason: str, outcome: str = "is not used and not overwritten") -> None:
        self.problem = f"The memory {self.folder} {outcome}: {reason}."
        log.warning("%s", self.problem)


def _describe(agreement: Agreement) -> str:
    if not agreement.is_decisive:
        return "too little is in view to check it"
    return (
        "it is of another building, or in another frame "
        f"({agreement.matched:.0%} of the obstacles in view are on its map)"
    )
