"""Installed outside the checkout, the demo runs."""

import os
import subprocess
import sys

import pytest

pytestmark = pytest.mark.slow


def run(*command, **options):
    done = subprocess.run(command, capture_output=True, text=True, **options)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


@pytest.mark.parametrize("source", ["wheel", "git"])
def test_the_installed_package_runs_the_demo(root, tmp_path, source):
    if source == "wheel":
        run(sys.executable, "-m", "build", "--no-isolation", "--outdir", tmp_path, root)
        (requirement,) = tmp_path.glob("*.whl")
    elif (root / ".git").exists():
        requirement = f"git+{root.as_uri()}"
    else:
        pytest.skip("not a git checkout")
    # The dependencies are this environment's, so that the test needs no network.
    target = tmp_path / "site"
    offline = ["--no-deps", "--no-index", "--no-build-isolation", "--disable-pip-version-check"]
    run(sys.executable, "-m", "pip", "install", *offline, "--target", target, requirement)
    installed = {"env": {**os.environ, "PYTHONPATH": str(target)}}
    where = run(sys.executable, "-c", "import xiao_hei_vln as x; print(x.__file__)", **installed)
    assert where.startswith(str(target))
    assert run(target / "bin" / "xiao-hei", "demo", **installed).count("Answer: ") == 3
