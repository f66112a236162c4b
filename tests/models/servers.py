"""Loopback servers that speak as vLLM, Ollama or Gemini do, for use behind the real clients.

    def answer(seen):  # seen.system, seen.user, seen.tools, seen.images
        return ToolCall("commit_count", {"value": 2, "rationale": "Two are in view."})

    with ModelServer("vllm", answer) as server:  # or "ollama", "gemini"
        server.script(FAULTS["prose_claims_the_call"])  # optional, from tests.models.faults
        client = connect(server.settings())  # server.environment() for a command
        ...
        server.seen[-1].user

A request that breaks the provider's rules gets a 400, and fails the test when the block ends. So
does an exception in `answer`.
"""

from __future__ import annotations

import contextlib
import json
import socket
import threading
import traceback
from collections import deque
from collections.abc import Callable
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any

from tests.models.wires import READERS, Answer, Raw, Seen, Violation, error, write
from xiao_hei_vln.models.request import ToolCall
from xiao_hei_vln.settings import Settings

__all__ = ["KEY", "WIRES", "Answer", "ModelServer", "Raw", "Seen", "closed_url", "settings_for"]

WIRES = ("vllm", "ollama", "gemini")
KEY = "planted-key-5f3a9c71e2"
_MODELS = {"vllm": "Qwen/Qwen3.5-4B", "ollama": "qwen3.5:9b", "gemini": "gemini-3.5-flash-lite"}

Outcome = ToolCall | str | Answer | Raw


def closed_url() -> str:
    """A loopback address that refuses connections: a port that was just bound and released."""
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return f"http://127.0.0.1:{probe.getsockname()[1]}"


def _values(wire: str, url: str) -> dict[str, Any]:
    if wire == "gemini":
        return {
            "responder": "gemini",
            "gemini_base_url": url,
            "gemini_api_key": KEY,
            "gemini_rpm": 60_000,
        }
    return {"responder": "qwen", f"qwen_{wire}_base_url": url, "qwen_api_key": KEY}


def settings_for(wire: str, url: str, **overrides: Any) -> Settings:
    """Settings that point at `url`, with the planted key and no rate limit to speak of."""
    return Settings(_env_file=None, **{**_values(wire, url), **overrides})


class ModelServer:
    """Answers from its script while that lasts, and otherwise from `answer(seen)`.

    Either may give a ToolCall, plain text, an Answer or a Raw response. A step of the script may
    also be a function `(seen, good)`, where `good()` is what `answer` would have said.

    `software` is what /v1/models gives as the owner. `refuse(body)` may give an error for a chat
    request, which is then not read any further.
    """

    def __init__(
        self,
        wire: str,
        answer: Callable[[Seen], Outcome] | None = None,
        *,
        models: list[str] | None = None,
        key: str | None = KEY,
        context: int = 4096,
        delay: float = 0.0,
        think: bool = False,
        port: int = 0,
        software: str = "vllm",
        refuse: Callable[[dict], Raw | None] | None = None,
    ):
        self.software, self.refuse = software, refuse
        self.refused: list[dict] = []
        self.slow_paths: dict[str, float] = {}  # the seconds that each takes
        self.wire, self.answer, self.key = wire, answer, key
        self.models = [_MODELS[wire]] if models is None else models
        self.context, self.delay, self.think = context, delay, think
        self.capabilities = ["completion", "tools", "vision"]  # what Ollama's /api/show lists
        self.loading = False  # while true, every route answers 503
        self.seen: list[Seen] = []
        self.paths: list[str] = []
        self.violations: list[str] = []
        self.hang_ups = 0
        self._script: deque[Any] = deque()
        self._lock = threading.Lock()
        self._stopped = threading.Event()
        self._http = ThreadingHTTPServer(("127.0.0.1", port), _Handler)
        self._http.owner = self
        self.url = f"http://127.0.0.1:{self._http.server_port}"

    def __enter__(self) -> ModelServer:
        threading.Thread(target=self._http.serve_forever, args=[0.02], daemon=True).start()
        return self

    def __exit__(self, kind: Any, *_: Any) -> None:
        self.stop()
        assert kind or not self.violations, "\n".join(self.violations)

    def stop(self) -> None:
        """Die: from now on, connections are refused."""
        self._stopped.set()
        self._http.shutdown()
        self._http.server_close()

    def script(self, *steps: Any) -> None:
        self._script.extend(steps)

    def settings(self, **overrides: Any) -> Settings:
        return settings_for(self.wire, self.url, **overrides)

    def environment(self) -> dict[str, str]:
        values = _values(self.wire, self.url)
        return {f"XIAO_HEI_{name.upper()}": str(value) for name, value in values.items()}

    def _respond(self, path: str, body: Any, headers: dict[str, str]) -> Raw:
        self.paths.append(path)
        self._stopped.wait(self.slow_paths.get(path, 0))
        if self.loading:
            return error(self.wire, 503, "Loading model")
        if path == "/health":
            return Raw(200, "")
        given = headers.get("x-goog-api-key") or headers.get("authorization", "").split(" ")[-1]
        if self.key and given != self.key:
            status = 400 if self.wire == "gemini" else 401
            return error(self.wire, status, f"API key not valid: {given}")
        if (self.wire, path) == ("vllm", "/v1/models"):
            facts = {"max_model_len": self.context, "owned_by": self.software}
            rows = [{"id": name, **facts} for name in self.models]
            return Raw(200, {"object": "list", "data": rows})
        if (self.wire, path) == ("ollama", "/api/tags"):
            return Raw(200, {"models": [{"name": name} for name in self.models]})
        if (self.wire, path) == ("ollama", "/api/show"):
            return Raw(200, {"capabilities": self.capabilities})
        if (self.wire, path) == ("ollama", "/api/generate"):
            return Raw(200, {"done": True, "done_reason": "load"})
        routes = {"vllm": "/v1/chat/completions", "ollama": "/api/chat"}
        is_gemini = self.wire == "gemini" and path.endswith(":generateContent")
        if not (path == routes.get(self.wire) or (is_gemini and path.count("/v1") == 1)):
            return error(self.wire, 404, "Not Found")
        if self.refuse and (refusal := self.refuse(body)):
            self.refused.append(body)
            return refusal
        try:
            return self._chat(READERS[self.wire](path, body, headers, self.think, not self.refused))
        except Exception as fault:
            broken = isinstance(fault, Violation)
            self.violations.append(f"{self.wire}: {fault}" if broken else traceback.format_exc())
            return error(self.wire, 400, str(fault))

    def _chat(self, seen: Seen) -> Raw:
        with self._lock:
            self.seen.append(seen)
            step = self._script.popleft() if self._script else None
        if seen.model not in self.models:
            return error(self.wire, 404, f"The model `{seen.model}` does not exist.")
        context = seen.body.get("options", {}).get("num_ctx", self.context)
        if self.wire != "gemini" and seen.tokens + seen.max_tokens > context:
            needed = f"{seen.tokens} + {seen.max_tokens}"
            raise Violation(f"This model's maximum context length is {context}, not {needed}")
        if step is None:
            step = self.answer(seen)
        elif callable(step):
            step = step(seen, lambda: self.answer(seen))
        if isinstance(step, ToolCall):
            step = Answer([step])
        elif isinstance(step, str):
            step = Answer(text=step)
        self._stopped.wait(self.delay)
        return step if isinstance(step, Raw) else write(seen, step)


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self) -> None:
        owner: ModelServer = self.server.owner
        sent = self.rfile.read(int(self.headers.get("content-length", 0)))
        headers = {name.lower(): value for name, value in self.headers.items()}
        raw = owner._respond(self.path, json.loads(sent) if sent else None, headers)
        data = (raw.body if isinstance(raw.body, str) else json.dumps(raw.body)).encode()
        if owner._stopped.wait(raw.delay):
            return
        try:
            self.send_response(raw.status)
            standard = {"Content-Type": "application/json", "Content-Length": str(len(data))}
            for name, value in {**standard, **raw.headers}.items():
                self.send_header(name, value)
            self.end_headers()
            for piece in [bytes([byte]) for byte in data] if raw.trickle else [data]:
                if owner._stopped.wait(raw.trickle):
                    return
                self.wfile.write(piece)
        except OSError:
            owner.hang_ups += 1

    do_GET = do_POST

    def handle(self) -> None:
        with contextlib.suppress(ConnectionError):
            super().handle()

    def log_message(self, *_: Any) -> None:
        pass
