"""`vllm serve` as a child process, for the challenge image and for users with no server running."""

from __future__ import annotations

import atexit
import contextlib
import json
import logging
import os
import re
import shutil
import signal
import socket
import subprocess
import sys
import threading
from pathlib import Path

from xiao_hei_vln.errors import InputError
from xiao_hei_vln.models.providers.weights import local_copy
from xiao_hei_vln.outputs import write_output
from xiao_hei_vln.settings import Settings

log = logging.getLogger(__name__)

_LOG_MARK = b"The log of vllm serve, as Xiao Hei started it"

# The last release that is built for CUDA 12.8. Later ones need NVIDIA driver 580.
VLLM_VERSION = "0.19.1"
DEFAULT_MODEL = "Qwen/Qwen3.5-4B"
PARSER_FLAGS = ("--enable-auto-tool-choice", "--tool-call-parser", "qwen3_coder")
# Otherwise the grammar lets a reply fill its whole cap with blank lines.
STRUCTURED_OUTPUTS = {"backend": "xgrammar", "disable_any_whitespace": True}
MAX_IMAGES = 4
# Each sequence reserves Mamba cache, which is 4 GiB for the default of 256.
MAX_SEQUENCES = 4
SMALLEST_CACHE_BYTES = 2**30
CACHE_BYTES_PER_TOKEN = 2**16
# With `fallback`, a server that dies is started again. Without a GPU that would never end.
MOST_STARTS = 3
# `ros2 launch` waits 5 s for the node to end.
STOP_SECONDS = 3.0

# Runs the server beside a watcher of our pipe. However this process ends, the pipe closes and the
# server's whole group is killed, so no orphan keeps the GPU from a node that is started again.
_WATCHED = 'exec 3<&0; (trap "" TERM; read _ <&3; kill -KILL 0) & exec "$@" 3<&- </dev/null'
_ERROR_LINE = re.compile(r"\b\w*Error: .*")


def starts_vllm(settings: Settings) -> bool:
    """Whether the agent runs Qwen's server itself."""
    elsewhere = settings.qwen_vllm_base_url or settings.qwen_ollama_base_url
    return settings.provider == "qwen" and not elsewhere


def cache_bytes(settings: Settings) -> int:
    return max(SMALLEST_CACHE_BYTES, CACHE_BYTES_PER_TOKEN * settings.qwen_max_model_len)


def serve_flags(settings: Settings) -> list[str]:
    """The options of `vllm serve` that fit a 4B model on a 16 GB GPU, beside other programs."""
    return [
        *("--dtype", settings.qwen_dtype),
        *("--max-model-len", str(settings.qwen_max_model_len)),
        *("--gpu-memory-utilization", str(settings.qwen_gpu_mem_util)),
        *("--max-num-seqs", str(MAX_SEQUENCES)),
        # Skips the profiling, which charges vLLM for whatever other programs allocate meanwhile.
        *("--kv-cache-memory-bytes", str(cache_bytes(settings))),
        *("--mm-processor-kwargs", json.dumps({"max_pixels": settings.qwen_image_long_edge**2})),
        *("--limit-mm-per-prompt", json.dumps({"image": MAX_IMAGES, "video": 0})),
        *("--structured-outputs-config", json.dumps(STRUCTURED_OUTPUTS)),
        *PARSER_FLAGS,
        *("--reasoning-parser", "qwen3"),
    ]


class VllmProcess:
    """Starts at once. It keeps its address when it is started again.

    Attributes:
        is_gone: It has ended and has no starts left, so its share of the GPU is free for good.
    """

    def __init__(self, settings: Settings):
        program, model = _find_program(), os.path.expanduser(settings.qwen_model or DEFAULT_MODEL)
        with socket.socket() as probe:
            probe.bind(("127.0.0.1", 0))
            port = probe.getsockname()[1]
        self.url = f"http://127.0.0.1:{port}"
        self.log_path = settings.vlm_log_dir / "vllm.log"
        address = ["--host", "127.0.0.1", "--port", str(port)]
        self._command = [str(program), "serve", model, *address, *serve_flags(settings)]
        self._environment = _environment(program, model, settings)
        self._starts_left = MOST_STARTS if settings.fallback else 1
        self.is_gone = False
        self._lock = threading.Lock()
        try:
            self.log_path.parent.mkdir(parents=True, exist_ok=True)
            write_output(self.log_path, _LOG_MARK + b"\n", _LOG_MARK)
            self._start()
        except OSError as error:
            raise InputError(f"vllm serve cannot be started: {error}") from None
        log.info("Loading %s on vLLM, whose log is %s", model, self.log_path)
        atexit.register(self.stop)

    def is_running(self) -> bool:
        return self._child.poll() is None

    def ending(self) -> str | None:
        """How the process ended, or None while it runs."""
        if self.is_running():
            return None
        return f"vllm serve exited with status {self._child.returncode}: {self._last_words()}"

    def restart(self) -> bool:
        """Start the server that has ended again, if it has any starts left."""
        with self._lock:
            self._release()
            if self._starts_left:
                with contextlib.suppress(OSError):
                    self._start()
                    return True
            self.is_gone = not self._starts_left
        return False

    def stop(self) -> None:
        atexit.unregister(self.stop)
        with self._lock:
            self._starts_left = 0
            if self.is_running():
                with contextlib.suppress(ProcessLookupError, subprocess.TimeoutExpired):
                    os.killpg(self._child.pid, signal.SIGTERM)
                    self._child.wait(STOP_SECONDS)
            self._release()
            self._child.wait()

    def _start(self) -> None:
        self._starts_left -= 1
        with self.log_path.open("ab") as output:
            self._log_start = output.tell()
            self._child = subprocess.Popen(
                ["/bin/sh", "-c", _WATCHED, "sh", *self._command],
                stdin=subprocess.PIPE,
                stdout=output,
                stderr=subprocess.STDOUT,
                env=self._environment,
                start_new_session=True,
            )

    def _release(self) -> None:
        """Kill what is left of the group: vLLM's engine is a process of its own."""
        assert self._child.stdin is not None
        if not self._child.stdin.closed:
            with contextlib.suppress(ProcessLookupError):
                os.killpg(self._child.pid, signal.SIGKILL)
            self._child.stdin.close()

    def _last_words(self) -> str:
        """The engine's own error, which comes before the server's "see root cause above"."""
        try:
            text = self.log_path.read_bytes()[self._log_start :].decode(errors="replace")
        except OSError:
            return ""
        errors = [line for line in _ERROR_LINE.findall(text) if "root cause above" not in line]
        return "".join((errors or text.strip().splitlines())[-1:])


def _find_program() -> Path:
    # The environment need not be activated, so look beside its Python too.
    search = os.pathsep.join([os.environ.get("PATH", ""), str(Path(sys.executable).parent)])
    if program := shutil.which("vllm", path=search):
        return Path(program).absolute()
    raise InputError(
        "Qwen needs a server. Set XIAO_HEI_QWEN_VLLM_BASE_URL or XIAO_HEI_QWEN_OLLAMA_BASE_URL, "
        f"or put the `vllm` of vllm=={VLLM_VERSION} on the PATH to have one started"
    )


def _environment(program: Path, model: str, settings: Settings) -> dict[str, str]:
    # It listens on loopback only, so it needs no key of ours. ROS's modules would shadow its own.
    keys = set(settings.secrets())
    environment = {
        name: value
        for name, value in os.environ.items()
        if value.strip() not in keys and name != "PYTHONPATH"
    }
    # It compiles kernels with the tools that were installed beside it.
    environment["PATH"] = os.pathsep.join([str(program.parent), os.environ.get("PATH", os.defpath)])
    # vLLM's processes talk to each other over this address, on a network that is the host's.
    defaults = {"VLLM_NO_USAGE_STATS": "1", "VLLM_HOST_IP": "127.0.0.1"}
    if local_copy(model):
        defaults["HF_HUB_OFFLINE"] = "1"  # or it asks the hub about each file, network or not
    return defaults | environment
