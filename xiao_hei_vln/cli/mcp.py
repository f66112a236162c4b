"""`xiao-hei mcp`: the conversation as an MCP server on standard input and output."""

from __future__ import annotations

import sys
from contextlib import redirect_stdout
from typing import Annotated

from typer import Option

from xiao_hei_vln.cli.chat import (
    Faults,
    FaultScale,
    Memory,
    Node,
    Responder,
    Robot,
    Scene,
    Seed,
    World,
)
from xiao_hei_vln.cli.partners import open_partner
from xiao_hei_vln.errors import require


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
    allow_motion: Annotated[
        bool, Option("--allow-motion", help="With --node, let the assistant move the robot.")
    ] = False,
) -> None:
    """Serve the robot to an assistant, over MCP on standard input and output."""
    require("mcp.server.mcpserver", "mcp")
    from xiao_hei_vln.cli.mcp_server import serve

    with redirect_stdout(sys.stderr):
        partner = open_partner(
            scene, responder, faults, fault_scale, seed, world, robot, memory, node=node
        )
    serve(partner, may_drive=allow_motion or not node)
