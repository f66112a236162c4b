"""`--watch`, for the commands that run the simulator."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Annotated

import typer
from rich.console import Console

from xiao_hei_vln.graph.events import Listener

Watch = Annotated[bool, typer.Option("--watch", help="Stream the run to Rerun as it happens.")]


@contextmanager
def watching(wanted: bool, console: Console) -> Iterator[list[Listener]]:
    """The listeners that feed a viewer. After the runs, it waits for the window to be closed."""
    if not wanted:
        yield []
        return
    from xiao_hei_vln.evals.replay.viewer import listening_viewer
    from xiao_hei_vln.evals.replay.watch import Watcher

    with listening_viewer() as (address, viewer):
        yield [Watcher(address, viewer)]
        if viewer.poll() is None:
            console.print("Close Rerun's window, or press Ctrl-C, to end.", style="dim")
            with suppress(KeyboardInterrupt):
                viewer.wait()
