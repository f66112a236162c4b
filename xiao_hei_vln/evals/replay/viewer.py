"""Starting Rerun's viewer, on loopback and with its analytics off."""

from __future__ import annotations

import os
import shutil
import socket
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from xiao_hei_vln.errors import InputError, XiaoHeiError, require
from xiao_hei_vln.evals.replay.recorded import RecordedRun
from xiao_hei_vln.evals.replay.timeline import write_rrd

_RERUN = (sys.executable, "-m", "rerun_cli")
_LOOPBACK = "127.0.0.1"
_STARTING_SECONDS = 30.0
_ELSEWHERE = (
    "`xiao-hei replay RUN --out run.html` makes a page for any browser, and --out run.rrd a file "
    "for `rerun run.rrd` on a machine with a screen"
)


def show(run: RecordedRun) -> None:
    """Returns when the window is closed."""
    _need_display()
    with tempfile.TemporaryDirectory(prefix="xiao-hei-replay-") as folder:
        recording = Path(folder) / "run.rrd"
        write_rrd(run, recording)
        viewer = [*_RERUN, str(recording), "--bind", _LOOPBACK, "--port", "auto"]
        if subprocess.run(viewer, env=without_analytics(Path(folder)), check=False).returncode:
            raise XiaoHeiError(f"Rerun's viewer failed. {_ELSEWHERE}")


@contextmanager
def listening_viewer() -> Iterator[tuple[str, subprocess.Popen[bytes]]]:
    """An empty viewer's address and process. The process is ended on the way out."""
    # The binary itself, since ending its Python launcher would leave it running.
    binary = shutil.which("rerun", path=require("rerun_cli", "replay").__path__[0])
    program = [binary] if binary else _RERUN
    _need_display()
    with socket.create_server((_LOOPBACK, 0)) as probe:
        port = probe.getsockname()[1]
    words = [*program, "--bind", _LOOPBACK, "--port", str(port), "--expect-data-soon"]
    with tempfile.TemporaryDirectory(prefix="xiao-hei-watch-") as folder:
        environment = {"RUST_LOG": "error"} | without_analytics(Path(folder))
        with subprocess.Popen(words, env=environment, stdout=subprocess.DEVNULL) as process:
            try:
                _await_port(port, process)
                yield f"rerun+http://{_LOOPBACK}:{port}/proxy", process
            finally:
                process.terminate()


def _await_port(port: int, process: subprocess.Popen[bytes]) -> None:
    end = time.monotonic() + _STARTING_SECONDS
    while process.poll() is None and time.monotonic() < end:
        with suppress(OSError), socket.create_connection((_LOOPBACK, port), timeout=1):
            return
        time.sleep(0.1)
    raise XiaoHeiError(f"Rerun's viewer did not start. {_ELSEWHERE}")


def _need_display() -> None:
    screens = ("DISPLAY", "WAYLAND_DISPLAY")
    if sys.platform == "linux" and not any(os.environ.get(name) for name in screens):
        raise InputError(f"there is no display to open the viewer on. {_ELSEWHERE}")


def without_analytics(folder: Path) -> dict[str, str]:
    """An environment in which Rerun keeps its settings in `folder`, so the user's stay as set."""
    homes = ["XDG_CONFIG_HOME", "XDG_DATA_HOME", *["HOME"] * (sys.platform == "darwin")]
    environment = os.environ | dict.fromkeys(homes, str(folder))
    environment.pop("FORCE_RERUN_ANALYTICS", None)
    switch = [*_RERUN, "analytics", "disable"]
    if subprocess.run(switch, env=environment, capture_output=True, check=False).returncode:
        raise XiaoHeiError(f"Rerun's viewer does not run on this machine. {_ELSEWHERE}")
    return environment
