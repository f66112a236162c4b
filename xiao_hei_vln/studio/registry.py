"""Live steppers by the moment they stand at, and the saves that they are rebuilt from."""

from __future__ import annotations

import re
import threading
import uuid
from collections.abc import Mapping
from pathlib import Path
from typing import Any, cast

from xiao_hei_vln.caches import hex_name, mark_used, prune
from xiao_hei_vln.errors import InputError
from xiao_hei_vln.graph.state import State
from xiao_hei_vln.runtime.migration import upgraded
from xiao_hei_vln.runtime.runs import RunFolder, pack, unpack
from xiao_hei_vln.studio.moments import capture, restore
from xiao_hei_vln.studio.state import Refused, Setup, agent_view
from xiao_hei_vln.studio.stepper import Stepper

# Beside the dev server's own checkpoints, so that both are deleted together. It reloads for *.py.
SAVES = Path(".langgraph_api") / "xiao_hei_saves"
MOST_LIVE = 4
MOST_BYTES = 500_000_000


class Registry:
    """A node takes a stepper out, and puts it back under the name of a new moment.

    So whoever else asks for the old moment, from a fork or a copied thread, finds none and gets
    a stepper of its own from the save. Both stores drop what was used longest ago.
    """

    def __init__(
        self, folder: Path = SAVES, most_live: int = MOST_LIVE, most_bytes: int = MOST_BYTES
    ) -> None:
        self._folder = RunFolder(folder)
        self._most_live, self._most_bytes = most_live, most_bytes
        self._live: dict[str, Stepper] = {}
        self._lock = threading.Lock()

    def __len__(self) -> int:
        return len(self._live)

    def take(
        self, moment: str | None, setup: Setup, stored: Mapping[str, Any]
    ) -> tuple[Stepper, State]:
        """The caller's alone, to be put back or released, and the agent's part of the checkpoint.

        With no moment, it is a new one.
        """
        if moment is None:
            return Stepper(setup), agent_view(stored)
        if not re.fullmatch("[0-9a-f]{32}", str(moment)):
            raise Refused("moment is not the name of a save")
        with self._lock:
            stepper = self._live.pop(moment, None)
        is_current = stored.get("state_version") or stored.get("provisional") is None
        if stepper and stepper.setup == setup and is_current:
            return stepper, agent_view(stored)
        if stepper:
            stepper.release()
        return self._rebuild(moment, setup, stored)

    def put(self, stepper: Stepper, unchanged_since: str | None = None) -> str:
        """Returns the moment's name. If it cannot be saved, the episode goes on with a warning."""
        moment = unchanged_since or uuid.uuid4().hex
        if not unchanged_since:
            self._folder.write(f"{moment}.npz", pack(capture(stepper)))
            prune(self._folder.path, hex_name(32, ".npz"), self._most_bytes)
        with self._lock:
            twin = self._live.pop(moment, None)
            self._live[moment] = stepper
            dropped = [self._live.pop(name) for name in list(self._live)[: -self._most_live]]
        for each in filter(None, [twin, *dropped]):
            each.release()
        return moment

    def _rebuild(
        self, moment: str, setup: Setup, stored: Mapping[str, Any]
    ) -> tuple[Stepper, State]:
        path = self._folder.path / f"{moment}.npz"
        if not path.is_file():
            raise InputError(
                f"this checkpoint's save is not in {path.parent}, which keeps the latest "
                f"{self._most_bytes / 1e6:.0f} MB. Ask the question again"
            )
        mark_used(path)
        arrays = unpack(path)
        try:
            stepper = Stepper(setup)
        except InputError as error:  # it was sound when the moment was saved, so it has been edited
            raise Refused(str(error)) from None
        try:
            moved = restore(stepper, arrays, stored)
            state = agent_view(stored)
            if "provisional" in state:
                state = cast(State, {**upgraded(state, arrays), **moved})
        except Exception:
            stepper.release()
            raise
        return stepper, state
