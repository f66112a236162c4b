"""A real Ollama and a real llama-server on loopback, as installed by scripts/model_servers.sh.

Import the fixtures into a test module or its conftest, and mark the tests `models`.
`real_model` runs a test against each server, and gives a function from overrides to Settings.
"""

import contextlib
import os
import subprocess
import time
from pathlib import Path

import httpx
import pytest

from tests.models.servers import KEY, closed_url, settings_for

ROOT = Path(__file__).resolve().parents[2]
INSTALLED = Path(os.environ.get("MODEL_SERVERS_DIR") or ROOT / ".venv-models").resolve()
MODEL = "smollm2"
START_SECONDS = 120
# The model runs on a CPU that may be busy with other tests.
CALL_SECONDS = 240
ONE_THREAD = {"OMP_NUM_THREADS": "1", "MKL_NUM_THREADS": "1"}


@contextlib.contextmanager
def _serving(program, arguments, environment, ready_url, folder):
    if not (INSTALLED / "model.gguf").is_file():
        pytest.fail(f"no model in {INSTALLED}; run scripts/model_servers.sh")
    log = folder / "server.log"
    with log.open("wb") as output:
        server = subprocess.Popen(
            [INSTALLED / program, *arguments],
            env={"PATH": os.environ["PATH"], "HOME": str(folder), **ONE_THREAD, **environment},
            stdout=output,
            stderr=subprocess.STDOUT,
        )
    try:
        give_up = time.monotonic() + START_SECONDS
        while not _answers(ready_url):
            if server.poll() is not None or time.monotonic() > give_up:
                pytest.fail(f"{program} did not start:\n{log.read_text()[-2000:]}")
            time.sleep(0.2)
        yield
    finally:
        server.terminate()
        try:
            server.wait(20)
        except subprocess.TimeoutExpired:
            server.kill()


def _answers(url):
    try:
        return httpx.get(url, trust_env=False).is_success
    except httpx.TransportError:
        return False


@pytest.fixture(scope="session")
def real_ollama(tmp_path_factory):
    """The server's base URL. Its one model is MODEL."""
    url = closed_url()
    environment = {
        "OLLAMA_HOST": url,
        "OLLAMA_MODELS": str(INSTALLED / "store"),
        "OLLAMA_NO_CLOUD": "1",
        "OLLAMA_NOPRUNE": "1",
    }
    with _serving("ollama/bin/ollama", ["serve"], environment, url, tmp_path_factory.mktemp("o")):
        yield url


@pytest.fixture(scope="session")
def real_llama_server(tmp_path_factory):
    """The server's base URL. It wants the planted key."""
    url = closed_url()
    arguments = [
        *("--model", INSTALLED / "model.gguf", "--alias", MODEL, "--api-key", KEY),
        *("--host", "127.0.0.1", "--port", url.rpartition(":")[2]),
        *("--ctx-size", "4096", "--parallel", "1", "--threads", "1", "--jinja"),
    ]
    folder = tmp_path_factory.mktemp("l")
    with _serving("llama/bin/llama-server", arguments, {}, f"{url}/health", folder):
        yield url


@pytest.fixture(scope="session")
def real_vision_server(tmp_path_factory):
    """llama-server with SmolVLM. It reports a context of 8,192 tokens."""
    url = closed_url()
    arguments = [
        *("--model", INSTALLED / "vision.gguf", "--mmproj", INSTALLED / "vision-projector.gguf"),
        *("--alias", "smolvlm", "--host", "127.0.0.1", "--port", url.rpartition(":")[2]),
        *("--ctx-size", "8192", "--parallel", "1", "--threads", "1", "--jinja"),
    ]
    folder = tmp_path_factory.mktemp("v")
    with _serving("llama/bin/llama-server", arguments, {}, f"{url}/health", folder):
        yield url


@pytest.fixture(params=["ollama", "llama-server"])
def real_model(request):
    if request.param == "ollama":
        wire, url, named = "ollama", request.getfixturevalue("real_ollama"), {"qwen_model": MODEL}
    else:
        wire, url, named = "vllm", request.getfixturevalue("real_llama_server"), {}

    def settings(**overrides):
        return settings_for(wire, url, **{"qwen_timeout": CALL_SECONDS, **named, **overrides})

    return settings
