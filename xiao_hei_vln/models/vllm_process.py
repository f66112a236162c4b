"""`vllm serve` as a child process, for users who have vLLM installed and no server running."""

from __future__ import annotations

import atexit
import json
import os
import shutil
import socket
import subprocess
import sys
from pathlib import Path

from xiao_hei_vln.errors import InputError
from xiao_hei_vln.settings import Settings

DEFAULT_MODEL = "Qwen/Qwen3.5-4B"
PARSER_FLAGS = ("--enable-auto-tool-choice", "--tool-call-parser", "qwen3_coder")
MAX_IMAGES = 4
STOP_SECONDS = 15.0


class VllmProcess:
    def __init__(self, settings: Settings):
        # The environment need not be activated, so look beside its Python too.
        search = os.pathsep.join([os.environ.get("PATH", ""), str(Path(sys.executable).parent)])
        program = shutil.which("vllm", path=search)
        if program is None:
            raise InputError(
                "Qwen needs a server. Set XIAO_HEI_QWEN_VLLM_BASE_URL or "
                "XIAO_HEI_QWEN_OLLAMA_BASE_URL, or install vLLM 0.17 or later to have one started"
            )
        with socket.socket() as probe:
            probe.bind(("127.0.0.1", 0))
            port = probe.getsockname()[1]
        self.url = f"http://127.0.0.1:{port}"
        self.log_path = settings.vlm_log_dir / "vllm.log"
        self.log_path.parent.mkdir(parents=True, exist_ok=True)
        command = [
            *(program, "serve", settings.qwen_model or DEFAULT_MODEL),
            *("--host", "127.0.0.1", "--port", str(port)),
            *("--dtype", settings.qwen_dtype),
            *("--max-model-len", str(settings.qwen_max_model_len)),
            *("--gpu-memory-utilization", str(settings.qwen_gpu_mem_util)),
            *("--limit-mm-per-prompt", json.dumps({"image": MAX_IMAGES, "video": 0})),
            *PARSER_FLAGS,
            *("--reasoning-parser", "qwen3"),
        ]
        # It listens on loopback only, and has no use for our keys.
        keys = set(settings.secrets())
        environment = {name: value for name, value in os.environ.items() if value not in keys}
        with self.log_path.open("wb") as log:
            self._child = subprocess.Popen(
                command,
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=subprocess.STDOUT,
                env={"VLLM_NO_USAGE_STATS": "1", **environment},
            )
        atexit.register(self.stop)

    def ending(self) -> str | None:
        """How the process ended, or None while it runs."""
        if self._child.poll() is None:
            return None
        try:
            lines = self.log_path.read_text(errors="replace").strip().splitlines()
        except OSError:
            lines = []
        return f"vllm serve exited with status {self._child.returncode}: {''.join(lines[-1:])}"

    def stop(self) -> None:
        atexit.unregister(self.stop)
        self._child.terminate()
        try:
            self._child.wait(STOP_SECONDS)
        except subprocess.TimeoutExpired:
            self._child.kill()
            self._child.wait()
