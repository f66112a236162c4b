"""Waiting for a server, finding its model, and starting one."""

import json
import os
import signal
import socket
import subprocess
import sys
import time
from contextlib import closing
from pathlib import Path

import numpy as np
import pytest

from tests.models.examples import COUNT, TOOLS, connected, request
from tests.models.servers import KEY, ModelServer, closed_url, settings_for
from tests.models.test_fallback import FRAME, Local
from xiao_hei_vln.errors import InputError
from xiao_hei_vln.models import warm_up
from xiao_hei_vln.models.connect import connect
from xiao_hei_vln.models.detection import factory
from xiao_hei_vln.models.providers import backend
from xiao_hei_vln.settings import Settings

PYTHON = sys.executable


@pytest.fixture(autouse=True)
def _quick_polls(monkeypatch):
    monkeypatch.setattr(warm_up, "POLL_SECONDS", 0.02)
    monkeypatch.setattr(warm_up, "SLOW_POLL_SECONDS", 0.05)
    monkeypatch.setattr(warm_up, "PATIENCE_SECONDS", 0.05)


def eventually(condition):
    give_up = time.monotonic() + 30
    while not condition():
        assert time.monotonic() < give_up
        time.sleep(0.01)


@pytest.mark.parametrize("wire", ["vllm", "ollama"])
def test_a_loading_server_is_waited_for_but_not_past_the_deadline(wire):
    with ModelServer(wire, lambda seen: COUNT) as server:
        server.loading = True
        with closing(connect(server.settings(), warm_tools=TOOLS)) as client:
            eventually(lambda: server.paths)
            client.allow(0.2)
            assert not client.wait_ready(300)
            assert (client.state(), client.call(request()).cause) == ("warming", "warming")
            server.loading = False
            client.allow(60)
            assert client.wait_ready(60)
    assert [list(seen.tools) for seen in server.seen] == [["commit_count", "follow"]]


def test_warm_up_gives_up_in_time_and_a_late_server_is_still_used(monkeypatch):
    monkeypatch.setattr(warm_up, "WARM_UP_SECONDS", 0.1)
    url = closed_url()
    with closing(connect(settings_for("vllm", url))) as client:
        eventually(lambda: client.state() == "down")
        with ModelServer("vllm", lambda seen: COUNT, port=int(url.rpartition(":")[2])):
            eventually(lambda: client.state() == "ready")
            assert client.call(request()).call == COUNT


def test_a_refused_connection_may_be_a_slow_start_unless_someone_stands_waiting():
    with closing(connect(settings_for("vllm", closed_url()))) as client:
        assert client.call(request()).cause == "unreachable"
        assert client.state() == "warming"
        assert not client.wait_ready(300)
        assert client.state() == "down"


def test_a_server_that_accepts_and_never_answers_is_not_waited_for(monkeypatch):
    monkeypatch.setattr(backend, "PROBE_SECONDS", 0.1)
    with socket.create_server(("127.0.0.1", 0)) as mute:
        url = f"http://127.0.0.1:{mute.getsockname()[1]}"
        with closing(connect(settings_for("ollama", url))) as client:
            assert not client.wait_ready(60)
            assert (client.state(), client.call(request()).cause) == ("down", "timeout")


def test_gemini_needs_no_warm_up():
    with ModelServer("gemini") as server, closing(connect(server.settings())) as client:
        assert (client.state(), server.paths) == ("ready", [])


@pytest.mark.parametrize(("setting", "used"), [({}, 32768), ({"qwen_max_model_len": 4096}, 4096)])
def test_a_longer_context_is_taken_unless_the_user_has_set_one(setting, used):
    with connected("vllm", server={"context": 32768}, **setting) as (_, client):
        assert client.context_tokens == used


def test_the_one_listed_model_and_its_shorter_context_are_taken():
    with connected("vllm", server={"models": ["mine"], "context": 2048}) as (_, client):
        assert (client.name, client.context_tokens) == ("mine", 2048)
        assert client.call(request()).served_model == "mine"


def test_among_several_models_the_user_must_choose():
    with connected("vllm", server={"models": ["one", "two"]}) as (_, client):
        assert client.state() == "down"
        assert "XIAO_HEI_QWEN_MODEL to one that it serves: one, two" in client.problem()


def test_ollama_loads_the_model_during_warm_up():
    with connected("ollama") as (server, _):
        assert server.paths == ["/api/tags", "/api/show", "/api/generate"]


def test_ollama_is_not_asked_for_boxes_by_a_model_that_it_would_show_no_picture():
    with ModelServer("ollama", lambda seen: COUNT) as server:
        server.capabilities.remove("vision")
        with closing(connect(server.settings())) as client:
            receipt = client.call(request(images=[np.zeros((8, 8, 3))], purpose="boxes"))
    assert (receipt.cause, server.seen) == ("vision", [])


@pytest.fixture
def install_vllm(tmp_path, monkeypatch):
    """Makes an empty folder the only place to find programs, and puts a stand-in `vllm` there."""
    monkeypatch.setenv("PATH", str(tmp_path))
    monkeypatch.setattr(sys, "executable", str(tmp_path / "python"))

    def install(code):
        (tmp_path / "vllm").write_text(f"#!{PYTHON}\nimport json, os, sys\n{code}\n")
        (tmp_path / "vllm").chmod(0o755)

    return install


def test_with_no_server_and_no_vllm_it_says_what_to_set(install_vllm):
    with pytest.raises(InputError, match="XIAO_HEI_QWEN_VLLM_BASE_URL"):
        connect(Settings(responder="qwen"))


def test_vllm_is_started_from_the_settings_and_stopped_at_close(install_vllm, monkeypatch):
    monkeypatch.setenv("XIAO_HEI_QWEN_API_KEY", KEY)
    monkeypatch.setenv("PYTHONPATH", "/opt/ros/modules")
    install_vllm(
        "open('part', 'w').write(json.dumps([os.getpid(), sys.argv[1:], dict(os.environ)]))\n"
        "os.rename('part', 'started'); import time; time.sleep(120)"
    )
    settings = Settings(responder="qwen", qwen_dtype="float16", qwen_gpu_mem_util=0.5)
    with closing(connect(settings)) as client:
        eventually(Path("started").exists)
        pid, arguments, environment = json.loads(Path("started").read_text())
        assert not client.wait_ready(0.2)
        assert client.state() == "warming"  # our own child is waited for, though it refuses
        port = int(arguments[arguments.index("--port") + 1])
        with ModelServer("vllm", lambda seen: COUNT, port=port):
            assert client.call(request()).call == COUNT
    line = " ".join(arguments)
    assert line.startswith("serve Qwen/Qwen3.5-4B --host 127.0.0.1")
    assert "--dtype float16 --max-model-len 4096 --gpu-memory-utilization 0.5" in line
    assert "--max-num-seqs 4 --kv-cache-memory-bytes 1073741824" in line
    assert '--mm-processor-kwargs {"max_pixels": 1638400}' in line
    assert "PYTHONPATH" not in environment
    assert "--enable-auto-tool-choice --tool-call-parser qwen3_coder --reasoning-parser" in line
    assert KEY not in environment.values()
    with pytest.raises(ProcessLookupError):
        os.kill(pid, 0)


def test_a_vllm_that_exits_is_reported_with_its_last_words(install_vllm):
    install_vllm(
        "print('ValueError: CUDA out of memory', flush=True)\n"
        "sys.exit('RuntimeError: Engine core initialization failed. See root cause above.')"
    )
    with closing(connect(Settings(responder="qwen"))) as client:
        assert not client.wait_ready(300)
        assert "CUDA out of memory" in client.problem()
        assert "vllm.log" in client.problem()


# Notes its own id and its engine's, as the real one has an engine in another process.
WITH_ENGINE = (
    "import time; engine = os.fork()\n"
    "if engine: print(os.getpid(), engine, sys.argv[6], file=open('starts', 'a'), flush=True)\n"
    "time.sleep(120)"
)


def starts():
    lines = Path("starts").read_text().splitlines() if Path("starts").exists() else []
    return [[int(word) for word in line.split()] for line in lines]


def has_ended(pid):
    try:
        return Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[0] == "Z"
    except OSError:
        return True


def test_with_fallback_a_vllm_that_dies_is_started_again_and_used(install_vllm, caplog):
    caplog.set_level("INFO")
    install_vllm(WITH_ENGINE)
    with closing(connect(Settings(responder="qwen", fallback=True))) as client:
        eventually(starts)
        server, engine, port = starts()[0]
        with ModelServer("vllm", lambda seen: COUNT, port=port, key=None):
            assert client.wait_ready(30)
        os.kill(server, signal.SIGKILL)
        eventually(lambda: len(starts()) == 2 and has_ended(engine))
        assert client.state() == "down"
        with ModelServer("vllm", lambda seen: COUNT, port=port, key=None):
            eventually(lambda: client.state() == "ready")
            assert client.call(request()).call == COUNT
    assert caplog.text.count("s of loading") == 2


def test_a_vllm_that_cannot_start_is_tried_three_times_and_never_waited_for(install_vllm):
    install_vllm("print(1, file=open('starts', 'a')); sys.exit('no GPU')")
    with closing(connect(Settings(responder="qwen", fallback=True))) as client:
        assert not client.wait_ready(300)
        eventually(lambda: len(starts()) == 3 and "no GPU" in client.problem())
        time.sleep(0.3)
    assert len(starts()) == 3


def test_a_killed_agent_leaves_no_vllm_on_the_gpu(install_vllm):
    install_vllm(WITH_ENGINE)
    code = (
        "from xiao_hei_vln.models.providers.vllm_process import Settings, VllmProcess;"
        "server = VllmProcess(Settings()); input()"
    )
    with subprocess.Popen([PYTHON, "-c", code], stdin=subprocess.PIPE) as agent:
        eventually(starts)
        agent.kill()
    eventually(lambda: all(map(has_ended, starts()[0][:2])))


def test_the_stand_in_takes_the_gpu_only_once_vllm_has_no_starts_left(install_vllm, monkeypatch):
    monkeypatch.setattr(factory, "LocalDetector", Local)
    monkeypatch.setattr(factory, "find_spec", lambda name: True)
    install_vllm(WITH_ENGINE)
    settings, on_gpu = Settings(responder="qwen", fallback=True), []
    with closing(connect(settings)) as client:
        chain = factory.build_detector(settings, client)

        def look():
            chain.detect(FRAME, ["sofa"])
            on_gpu.append(chain.entries[chain.level].detector.use_gpu)

        for start in range(3):
            eventually(lambda start=start: len(starts()) > start)
            look()
            os.kill(starts()[start][0], signal.SIGKILL)
        eventually(client.is_gone)
        look()
    assert on_gpu == [False, False, False, True]
