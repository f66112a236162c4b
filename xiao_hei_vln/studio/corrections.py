"""A refused edit interrupts the run, and the user resumes it with corrected fields."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, cast

from langgraph.config import get_config
from langgraph.types import interrupt

from xiao_hei_vln.errors import XiaoHeiError
from xiao_hei_vln.studio import transcript
from xiao_hei_vln.studio.state import EpisodeState, Refused

Update = dict[str, Any]
Node = Callable[[EpisodeState], Update]

_HOW = "Edit the state again and continue, or resume with the corrected fields."


def correctable(node: Node) -> Node:
    """A refused edit interrupts the run, says why, and waits. Any other failure ends it.

    LangGraph replays every value that an interrupt was ever resumed with. One that was accepted
    and yet has a newer one behind it belongs to an earlier fork, and is left out.
    """

    def run(state: EpisodeState) -> Update:
        kept: Update = {}
        latest: Update = {}
        waiting, refusal = _count_resumes(), None
        while True:
            corrections = kept | latest
            try:
                update = corrections | node(cast(EpisodeState, {**state, **corrections}))
            except Refused as reason:
                kept, refusal, update = corrections, str(reason), None
            except XiaoHeiError as error:
                update = transcript.failure(str(error))
            if update is not None and (refusal is None or waiting <= 0):
                return update
            given = interrupt({"refused": refusal, "how": _HOW})
            latest, waiting = given if isinstance(given, dict) else {}, waiting - 1

    return run


def _count_resumes() -> int:
    """How many values this node's interrupts will return. LangGraph has no public way to ask."""
    config = get_config()["configurable"]
    scratchpad = config["__pregel_scratchpad"]
    # A resume by the interrupt's id is in the list already, and a plain value is then an old one.
    by_id = bool(config.get("__pregel_resume_map"))
    return len(scratchpad.resume) + (not by_id and scratchpad.get_null_resume(False) is not None)
