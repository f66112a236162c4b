"""Starting Rerun's viewer, with its analytics off."""

from __future__ import annotations

import os
import subprocess
import sys
import tempfile
from pathlib import Path

from xiao_hei_vln.errors import InputError, XiaoHeiError
from xiao_hei_vln.evals.replay.recorded import RecordedRun
from xiao_hei_vln.evals.replay.timeline import write_rrd

_RERUN = (sys.executable, "-m", "rerun_cli")
_ELSEWHERE = (
    "Add --out run.rrd, copy that file to a machine with a screen, and open it there with "
    "`rerun run.rrd`"
)


def show(run: RecordedRun) -> None:
    """Returns when the window is closed."""
    screens = ("DISPLAY", "WAYLAND_DISPLAY")
    if sys.platform == "linux" and not any(os.environ.get(name) for name in screens):
        raise InputError(f"there is no display to open the viewer on. {_ELSEWHERE}")
    with tempfile.TemporaryDirectory(prefix="xiao-hei-replay-") as folder:
        recording = Path(folder) / "run.rrd"
        write_rrd(run, recording)
        viewer = [*_RERUN, str(recording), "--bind", "127.0.0.1", "--port", "auto"]
        if subprocess.run(viewer, env=without_analytics(Path(folder)), check=False).returncode:
            raise XiaoHeiError(f"Rerun's viewer failed. {_ELSEWHERE}")


def without_analytics(folder: Path) -> dict[str, str]:
    """An environment in which Rerun keeps its settings in `folder`, so the user's stay as set."""
    homes = ["XDG_CONFIG_HOME", "XDG_DATA_HOME", *["HOME"] * (sys.platform == "darwin")]
    environment = os.environ | dict.fromkeys(homes, str(folder))
    environment.pop("FORCE_RERUN_ANALYTICS", None)
    switch = [*_RERUN, "analytics", "disable"]
    if subprocess.run(switch, env=environment, capture_output=True, check=False).returncode:
        raise XiaoHeiError(f"Rerun's viewer does not run on this machine. {_ELSEWHERE}")
    return environment
