"""The real posed panoramas, and a real sidecar to look at them."""

import os
import socket
import subprocess
import time
from contextlib import contextmanager

import httpx
import pytest

from xiao_hei_vln.evals.perception.views import PosedScene
from xiao_hei_vln.geometry import Box

MODEL = "google/owlvit-base-patch32"
PATIENCE = 600.0


def posed_scene(data):
    return PosedScene.load(data / "scenes" / "livingroom_3")


def sidecar_command(python, port):
    return [python, "-m", "xiao_hei_vln", "serve-perception", "--model", MODEL, "--port", str(port)]


@contextmanager
def sidecar(python, folder):
    """Yields its URL. `python` may be another environment's than the test's."""
    environment = {
        k: v for k, v in os.environ.items() if k not in ("PYTHONPATH", "LD_LIBRARY_PATH")
    }
    check = [python, "-c", "import importlib.util as u; assert u.find_spec('transformers')"]
    if not os.path.exists(python) or subprocess.run(check, env=environment).returncode:
        pytest.skip(f"{python} has no detector; run `make test-perception` first")
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]
    url, log = f"http://127.0.0.1:{port}", folder / "sidecar.out"
    with log.open("w") as output:
        server = subprocess.Popen(
            sidecar_command(python, port), cwd=folder, env=environment, stderr=output
        )
    try:
        give_up = time.monotonic() + PATIENCE
        while not _is_ready(url):
            assert server.poll() is None and time.monotonic() < give_up, log.read_text()
            time.sleep(0.5)
        yield url
    finally:
        server.kill()
        server.wait()


def _is_ready(url):
    try:
        return httpx.get(f"{url}/healthz", trust_env=False).json()["model_loaded"]
    except httpx.TransportError:
        return False


def agree(a, b, least_iou):
    """Whether two answers are the same count, or much the same box."""
    if a is None or b is None or "numerical" in (a.kind, b.kind):
        return getattr(a, "value", a) == getattr(b, "value", b)
    first, second = (Box(it.center.as_tuple(), it.size.as_tuple(), it.heading) for it in (a, b))
    return first.iou(second) >= least_iou
