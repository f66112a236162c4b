"""The MCP tools. Each is one line of the conversation."""

import json
import os
import signal
import sys
import time
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, closing, redirect_stdout
from importlib.metadata import version
from typing import Annotated, Any

import anyio
from mcp.server.mcpserver import Context, MCPServer
from mcp.server.mcpserver.exceptions import ToolError
from mcp.types import CallToolResult, ContentBlock, ImageContent, TextContent, ToolAnnotations
from pydantic import Field

from xiao_hei_vln.cli.partners import Partner
from xiao_hei_vln.cli.turn_queue import QueuedTurn, TurnQueue
from xiao_hei_vln.errors import XiaoHeiError
from xiao_hei_vln.language.parse import check_question

_POLL_SECONDS, _PROGRESS_SECONDS = 0.02, 0.5
# The track and the decisions would fill an assistant's context. They are in the run's folder.
_PASSED_ON = ("answer", "confidence", "objects", "unparsed", "seconds", "sim_seconds", "run_dir")
_INSTRUCTIONS = (
    "A mobile robot with a camera, in a building. It can look, and it cannot handle anything. "
    "It remembers what it has seen, and the earlier questions. Lengths are in metres. "
)
_DRIVES = "It drives about to find an answer, which may take minutes."
_STAYS = "It is not allowed to move, so it answers from memory and from where it stands."


def serve(partner: Partner, *, may_drive: bool) -> None:
    """Until standard input ends or a signal comes. Either way the robot is stopped."""
    with closing(TurnQueue(partner, may_drive=may_drive)) as turns:

        def leave(*_: object) -> None:
            try:
                turns.close()
            finally:
                os._exit(0)  # the SDK's read of standard input cannot be interrupted

        for name in ("SIGINT", "SIGTERM", "SIGHUP"):
            if hasattr(signal, name):
                signal.signal(getattr(signal, name), leave)
        build_server(turns, may_drive=may_drive).run("stdio")


def build_server(turns: TurnQueue, *, may_drive: bool) -> MCPServer:
    server = MCPServer(
        "xiao-hei",
        instructions=_INSTRUCTIONS + (_DRIVES if may_drive else _STAYS),
        version=version("xiao-hei-vln"),
        log_level=None,
        lifespan=_prints_to_stderr,
    )
    reads = ToolAnnotations(read_only_hint=True)

    @server.tool(annotations=ToolAnnotations(read_only_hint=not may_drive))
    async def ask(
        question: Annotated[str, Field(description="One sentence in English.")], context: Context
    ) -> CallToolResult:
        """Ask the robot about the building, or tell it where to go.

        It counts things, finds one, and tells whether one is there, its colour and size, and what
        is on it. Follow-ups work, such as "how many of them are red?" and "go to it".
        """
        return await _say(turns, question, context)

    @server.tool(annotations=reads)
    async def list_objects(context: Context) -> CallToolResult:
        """List the objects that the robot knows: only kinds that it has been asked about."""
        return await _say(turns, "What do you know?", context)

    @server.tool(annotations=reads)
    async def show_object(
        object_id: Annotated[
            int, Field(ge=0, lt=10**9, description="An id from list_objects or from an answer.")
        ],
        context: Context,
    ) -> CallToolResult:
        """Give the robot's picture of one object, and where and when it was last seen."""
        return await _say(turns, f"show object {object_id}", context)

    @server.tool(annotations=ToolAnnotations(destructive_hint=False, idempotent_hint=True))
    async def stop(context: Context) -> CallToolResult:
        """Stop the robot at once, and cancel every question that is under way or waiting."""
        return await _say(turns, "stop", context)

    return server


@asynccontextmanager
async def _prints_to_stderr(_: MCPServer) -> AsyncIterator[None]:
    """The SDK diverts the descriptor, but what Python had buffered would come out at the exit."""
    with redirect_stdout(sys.stderr):
        yield


async def _say(turns: TurnQueue, line: str, context: Context) -> CallToolResult:
    try:
        said = await _outcome(turns.add(check_question(line)), context)
    except (XiaoHeiError, OSError) as error:
        raise ToolError(str(error)) from None
    fields = {name: said[name] for name in _PASSED_ON if said.get(name) is not None}
    content: list[ContentBlock] = [TextContent(type="text", text=json.dumps(fields))]
    if picture := said.get("picture"):
        content.append(ImageContent(type="image", data=picture, mime_type="image/png"))
    return CallToolResult(content=content, structured_content=fields)


async def _outcome(turn: QueuedTurn, context: Context) -> dict[str, Any]:
    """Progress is the call's own seconds, which go on rising while the robot waits for a model."""
    began, due = time.monotonic(), _PROGRESS_SECONDS
    try:
        while not turn.said.done():
            await anyio.sleep(_POLL_SECONDS)
            if (waited := time.monotonic() - began) >= due:
                due = waited + _PROGRESS_SECONDS
                await context.report_progress(round(waited, 2), message=_doing(turn))
    finally:
        turn.cancelled.set()  # the client has cancelled or gone, unless the turn is over anyway
    return turn.said.result()


def _doing(turn: QueuedTurn) -> str:
    if turn.seconds is None:
        return "Waiting for the robot"
    return f"The robot has been at work for {turn.seconds:.0f} s"
