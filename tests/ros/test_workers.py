import subprocess
import sys

import pytest

_PROGRAM = """
import atexit, sys
from xiao_hei_vln.ros.workers import exit_without_teardown

atexit.register(print, "teardown")
with exit_without_teardown():
    atexit.register(print, "server stopped", flush=True)
    {ending}
"""


@pytest.mark.parametrize(
    ("ending", "status", "output"),
    [("pass", 0, ["server stopped"]), ("sys.exit(2)", 2, ["server stopped", "teardown"])],
)
def test_only_a_clean_end_skips_the_teardown_and_servers_are_still_stopped(ending, status, output):
    command = [sys.executable, "-c", _PROGRAM.format(ending=ending)]
    ran = subprocess.run(command, capture_output=True, text=True)
    assert (ran.returncode, ran.stdout.splitlines()) == (status, output)
