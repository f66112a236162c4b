"""`xiao-hei chat`: a conversation, one line at a time."""

from __future__ import annotations

import json
import queue
import sys
import threading
from collections.abc import Iterator
from contextlib import closing
from pathlib import Path
from typing import Annotated, Any, TextIO

import typer
from rich.console import Console
from typer import Option

from xiao_hei_vln.cli.narration import plain
from xiao_hei_vln.cli.partners import open_partner
from xiao_hei_vln.conversation.graph import describe
from xiao_hei_vln.conversation.orders import is_stop
from xiao_hei_vln.mission.answers import OUTPUT

Scene = Annotated[
    str | None, Option(help="An object list, a VLA-3D CSV, a folder, or generated:SEED.")
]
Responder = Annotated[str | None, Option(help="perception, qwen, gemini or scene_gemini.")]
Faults = Annotated[str, Option(help="none, field or robot.")]
FaultScale = Annotated[float, Option(help="Multiplies the detector's fault rates.")]
Seed = Annotated[int, Option(help="Seeds the faults and the furniture.")]
World = Annotated[str, Option(help="boxes or furnished.")]
Robot = Annotated[str | None, Option(help="challenge, rgbd, or a profile's name or file.")]
Memory = Annotated[
    Path | None, Option(help="A folder that keeps what the robot has seen between runs.")
]
Node = Annotated[
    bool, Option("--node", help="Talk to a running `xiao-hei node`, not the simulator.")
]


def command(
    scene: Scene = None,
    responder: Responder = None,
    faults: Faults = "none",
    fault_scale: FaultScale = 1.0,
    seed: Seed = 0,
    world: World = "boxes",
    robot: Robot = None,
    memory: Memory = None,
    node: Node = False,
    as_json: Annotated[bool, Option("--json", help="Print one JSON object for each line.")] = False,
) -> None:
    """Talk to the robot. It understands follow-ups, and "stop" cancels at once."""
    lines, console = Lines(sys.stdin), Console(stderr=as_json)
    partner = open_partner(
        scene, responder, faults, fault_scale, seed, world, robot, memory, node=node
    )
    prompts = sys.stdin.isatty() and not as_json
    with closing(partner):
        for line in lines.each(console if prompts else None):
            said = partner.say(line, cancelled=lines.has_stop)
            if as_json:
                print(json.dumps(said), flush=True)
            else:
                _print(console, said)


class Lines:
    """Reads ahead on a thread, so that a "stop" is heard while the robot is at work."""

    def __init__(self, stream: TextIO) -> None:
        self._queue: queue.Queue[str | None] = queue.Queue()
        self._stops = self._stops_before = 0
        threading.Thread(target=self._read, args=[stream], daemon=True).start()

    def each(self, prompt: Console | None) -> Iterator[str]:
        """The lines that were waiting when a stop cancelled a turn are cancelled with it."""
        is_cancelled = False
        while True:
            if prompt:
                prompt.print("> ", end="")
            if (line := self._queue.get()) is None:
                return
            if not is_cancelled or is_stop(line):
                self._stops_before = self._stops
            yield line
            is_cancelled = self.has_stop()

    def has_stop(self) -> bool:
        """Whether one has come during this turn. One that was waiting already has its own turn."""
        return self._stops > self._stops_before

    def _read(self, stream: TextIO) -> None:
        try:
            for raw in getattr(stream, "buffer", stream):
                line = raw.decode("utf-8-sig", "replace") if isinstance(raw, bytes) else raw
                if line.strip():
                    self._stops += is_stop(line)
                    self._queue.put(line.strip())
        finally:
            self._queue.put(None)


def _print(console: Console, said: dict[str, Any]) -> None:
    if said["answer"] is None:
        raise typer.Exit(1)
    answer, confidence = OUTPUT.validate_python(said["answer"]), said.get("confidence")
    sure = "" if confidence is None else f"  (confidence {confidence:.2f})"
    console.print(plain(describe(answer), "bold green") + plain(sure, "dim"), soft_wrap=True)
    console.print(plain(answer.rationale or "", "dim"), soft_wrap=True)
