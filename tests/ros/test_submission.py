"""As the organisers run it: the installed launch executable, in an empty environment.

There is no torch here, so the simulator's sidecar plays the image's local detector.
"""

import json
import math
import re
import subprocess
import sys
from pathlib import Path

import pytest

from tests.models.servers import KEY, ModelServer
from tests.ros.stand_in import QUESTION, RIGHT_COUNT, ROOM, install_vllm, see_red
from tests.ros.test_launch import launch_command

pytestmark = pytest.mark.ros

PROGRAMS = Path(sys.executable).parent


class Submission:
    """A kit checkout and what its image would hold, with `image` in place of /opt/xiao-hei."""

    def __init__(self, stage, *flags, **environment):
        self.stage, self.kit, self.image = stage, stage.folder / "kit", stage.folder / "image"
        module = self.kit / "ai_module"
        module.mkdir(parents=True)
        environment["XIAO_HEI_PERCEPTION_BASE_URL"] = f"http://127.0.0.1:{stage.port}"
        (stage.folder / "given.env").write_text(
            "".join(f"{name}={value}\n" for name, value in environment.items() if value != KEY)
        )
        flags += ("--env-file", stage.folder / "given.env")
        self.said = self._run(PROGRAMS / "xiao-hei", "kit", ".", *flags, env=environment)
        launcher = module / "src/dummy_vlm/scripts/dummyVLM"
        launcher.write_text(launcher.read_text().replace("/opt/xiao-hei", str(self.image)))
        self._run(PROGRAMS / "colcon", "build", "--base-paths", module / "src/dummy_vlm")
        self.image.mkdir()
        (self.image / "keys").symlink_to(module / "docker/keys")

    def _run(self, *command, **options):
        return subprocess.check_output(command, cwd=self.kit, text=True, **options)

    def launch(self):
        (self.stage.folder / "object_list.txt").write_text(ROOM)
        self.sim = self.stage.sim(QUESTION, "--scene", self.stage.folder)
        self.stage.wait(lambda: self.stage.track, "the simulator")
        self.node = self.stage.run(launch_command(self.kit / "install"), {})

    def answer(self):
        """The count, and who took each decision."""
        self.stage.wait(lambda: self.stage.counts, "a count", seconds=600)
        assert self.node.stop() == 0
        assert "Traceback" not in self.node.log
        run = self.stage.folder / "xiao_hei_runs/latest"
        assert (run / "map.png").read_bytes().startswith(b"\x89PNG")
        decisions = map(json.loads, (run / "decisions.jsonl").read_text().splitlines())
        return self.stage.counts[0].data, [decision["note"]["by"] for decision in decisions]

    def files_with_the_key(self):
        files = (path for path in self.stage.folder.rglob("*") if path.is_file())
        return {path.resolve() for path in files if KEY.encode() in path.read_bytes()}


@pytest.mark.slow
def test_the_robot_explores_while_vllm_loads_and_then_the_model_looks_and_answers(stage):
    submission = Submission(stage, "--responder", "qwen", "--detector", "vlm")
    install_vllm(submission.image / "vllm/bin/vllm", loading_seconds=60)
    submission.launch()
    stage.wait_for_log(submission.node, "Qwen/Qwen3.5-4B is ready, after")
    assert max(math.hypot(x, y) for _, x, y in stage.track[:]) > 0.5
    assert not stage.counts
    count, deciders = submission.answer()
    assert (count, deciders[0], deciders[-1]) == (RIGHT_COUNT, "rules", "model")
    assert int(re.search(r"after (\d+) s of loading", submission.node.log)[1]) >= 60
    assert "Looking with boxes from Qwen/Qwen3.5-4B, which is working now" in submission.node.log


@pytest.mark.slow
def test_a_vllm_that_dies_midway_gives_way_to_the_detector_and_the_rules(stage):
    key = {"XIAO_HEI_QWEN_API_KEY": KEY}
    submission = Submission(stage, "--responder", "qwen", "--detector", "vlm", "--bake-key", **key)
    install_vllm(submission.image / "vllm/bin/vllm", dies_after_looks=1)
    submission.launch()
    count, deciders = submission.answer()
    assert (count, "model" in deciders, deciders[-1]) == (RIGHT_COUNT, True, "rules")
    assert "report_boxes" in (submission.image / "vllm/bin/requests.txt").read_text()
    assert "Starting vLLM again" in submission.node.log
    assert submission.files_with_the_key() == {(submission.image / "keys/keys.env").resolve()}


@pytest.mark.slow
def test_a_baked_key_reaches_gemini_and_no_tracked_file_log_or_run(stage):
    with ModelServer("gemini", see_red) as server:
        submission = Submission(stage, "--detector", "vlm", "--bake-key", **server.environment())
        submission.launch()
        count, deciders = submission.answer()
    assert (count, set(deciders)) == (RIGHT_COUNT, {"model"})
    assert "for now, because" not in submission.node.log
    assert submission.files_with_the_key() == {(submission.image / "keys/keys.env").resolve()}
    assert KEY not in submission.said


def test_with_no_key_the_detector_and_the_rules_answer(stage):
    with ModelServer("gemini", see_red) as server:
        submission = Submission(stage, "--detector", "vlm", **server.environment())
        submission.launch()
        count, deciders = submission.answer()
    assert (count, set(deciders), server.paths) == (RIGHT_COUNT, {"rules"}, [])
    assert "Gemini needs a key" in submission.node.log
    assert submission.files_with_the_key() == set()

    program = submission.image / "xiao-hei"
    program.symlink_to(launch_command(submission.kit / "install")[0])
    check = stage.run([program, "check"], {})
    assert check.child.wait(240) == 1
    assert float(re.search(r"/state_estimation at ([\d.]+) Hz", check.log)[1]) > 0
    assert "run with the rules deciding, and look with the perception sidecar" in check.log
