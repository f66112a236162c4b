"""Whom `chat` and `mcp` talk to: the simulated robot, or a running node."""

from __future__ import annotations

from collections.abc import Callable
from pathlib import Path
from typing import Any, Protocol

from xiao_hei_vln.chat import Chat
from xiao_hei_vln.cli.narration import result_as_json
from xiao_hei_vln.errors import InputError
from xiao_hei_vln.graph.events import Listener
from xiao_hei_vln.ros import require_ros
from xiao_hei_vln.scenes.catalog import open_scene
from xiao_hei_vln.settings import Settings, load_settings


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


def open_partner(
    scene: str | None,
    responder: str | None,
    faults: str,
    fault_scale: float,
    seed: int,
    world: str,
    robot: str | None,
    memory: Path | None,
    *,
    node: bool,
) -> Partner:
    """The one that a command's options name."""
    settings = load_settings(responder=responder, robot=robot, memory_dir=memory)
    faults, world = faults.strip().lower(), world.strip().lower()
    if not node:
        return SimulatedPartner(
            scene, settings, faults=faults, fault_scale=fault_scale, seed=seed, world=world
        )
    if responder or memory:
        raise InputError("with --node, give --responder and --memory to `xiao-hei node` itself")
    if scene or (faults, fault_scale, seed, world) != ("none", 1.0, 0, "boxes"):
        raise InputError("--scene, --world, --seed and the faults are not for --node")
    require_ros()
    from xiao_hei_vln.ros.session import interrupt_on_signal
    from xiao_hei_vln.ros.talk_client import NodePartner

    interrupt_on_signal()  # so that a closed terminal stops the robot too
    return NodePartner(settings)
