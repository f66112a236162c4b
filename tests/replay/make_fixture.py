"""Records the run that later releases must still open and resume.

    python -m tests.replay.make_fixture

Run it only to add the fixture of a new format. One that has been released stays as it is.
"""

import contextlib
import shutil
from dataclasses import asdict
from pathlib import Path

from tests.models.servers import ModelServer
from tests.prompts.reader import read
from xiao_hei_vln.cli.ask import Setup
from xiao_hei_vln.episode import run_episode
from xiao_hei_vln.runtime.runs import EPISODE, FORMAT_VERSION, RunFolder
from xiao_hei_vln.scenes.catalog import open_scene

QUESTION = "How many yellow pillows are on the sofa?"
FIXTURES = Path(__file__).parent / "fixtures"


class Interrupted(Exception):
    pass


def record(path, until=None, **options):
    """A count in the bundled flat, by a scripted model behind the real Qwen client."""

    def on_tick(seconds):
        if until is not None and seconds >= until:
            raise Interrupted

    with ModelServer("vllm", read) as server, contextlib.suppress(Interrupted):
        settings = server.settings(show_images=True, qwen_image_long_edge=384)
        flat = open_scene(None)
        run_episode(flat, QUESTION, settings, run_dir=path, on_tick=on_tick, **options)
    RunFolder(path).write_json(EPISODE, asdict(Setup()))
    return server


if __name__ == "__main__":
    folder = FIXTURES / f"run-format-{FORMAT_VERSION}"
    shutil.rmtree(folder, ignore_errors=True)
    record(folder, until=3.5)
