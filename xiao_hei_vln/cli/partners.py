"""Whom `chat` and `mcp` talk to: the simulated robot, or a running node."""

from __future__ import annotations

from collections.abc import Callable
from pathlib import Path
from typing import Any, Protocol

from xiao_hei_vln.chat import Chat
from xiao_hei_vln.cli.narration import result_as_json
from xiao_hei_vln.graph.events import Listener
from xiao_hei_vln.scenes.catalog import open_scene
from xiao_hei_vln.settings import Settings


class Partner(Protocol):
    def say(
        self,
        line: str,
        *,
        on_tick: Callable[[float], None] | None = None,
        cancelled: Callable[[], bool] = lambda: False,
        may_drive: bool = True,
    ) -> dict[str, Any]:
        """One turn, shaped as `ask --json` prints it, with `objects` and `picture` if it has any.

        `on_tick` is given the turn's seconds so far. `cancelled` has the effect of "stop".
        """

    def close(self) -> None: ...


class _LatestRun(Listener):
    folder: Path | None = None

    def started(self, folder: Path | None) -> None:
        self.folder = folder


class SimulatedPartner:
    """Each turn that takes the robot is recorded as a run."""

    def __init__(self, scene: str | None, settings: Settings, **options: Any) -> None:
        self._run = _LatestRun()
        self._chat = Chat(
            open_scene(scene), settings, listeners=[self._run], record=True, **options
        )

    def say(self, line: str, **how: Any) -> dict[str, Any]:
        self._run.folder = None
        result, reply = self._chat.say(line, **how)
        extras = reply.model_dump(
            mode="json", include={"objects", "picture"}, exclude_defaults=True
        )
        return {
            **result_as_json(result),
            "run_dir": self._run.folder and str(self._run.folder),
            **extras,
        }

    def close(self) -> None:
        self._chat.close()


def node_partner(settings: Settings) -> Partner:
    from xiao_hei_vln.ros.talk_client import NodePartner

    return NodePartner(settings)
