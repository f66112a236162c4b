"""One exchange with a server, under a total time limit, with the reply kept as it came.

The clients' own timeouts start again with every byte, and their parsers drop or quietly mend parts
of a reply. So each exchange runs on its own thread, and httpx hooks keep the response's body.

`asyncio.timeout` round `ainvoke` would need that thread too: callers are synchronous, some inside a
running event loop, and another thread must be able to end the wait.
"""

from __future__ import annotations

import base64
import contextlib
import socket
import ssl
import threading
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any
from urllib.parse import unquote, urlsplit

from langsmith import tracing_context

from xiao_hei_vln.errors import InputError
from xiao_hei_vln.models.replies import NoReply

CONNECT_SECONDS = 5.0
MAX_BODY_BYTES = 2_000_000

_current = threading.local()


@dataclass
class Exchange:
    """How a client's call went. `status` is None if no whole HTTP response was seen."""

    seconds: float
    result: Any = None
    error: Exception | None = None
    status: int | None = None
    body: str = ""
    retry_after: str | None = None
    connection: socket.socket | None = None

    def hang_up(self) -> None:
        if self.connection is not None:
            with contextlib.suppress(OSError):
                self.connection.shutdown(socket.SHUT_RDWR)


def exchange(
    call: Callable[[], Any], seconds: float, closed: threading.Event | None = None
) -> Exchange:
    """Run `call` for at most `seconds`, or until `closed` is set.

    A new thread inherits no LangChain callbacks, so a graph that streams cannot make this stream.
    """
    outcome = Exchange(seconds)

    def run() -> None:
        _current.exchange = outcome
        try:
            with tracing_context(enabled=False):
                outcome.result = call()
        except Exception as error:
            outcome.error = error

    worker = threading.Thread(target=run, name="model-call", daemon=True)
    end = time.monotonic() + seconds
    worker.start()
    while worker.is_alive():
        left = end - time.monotonic()
        if left <= 0 or (closed and closed.is_set()):
            outcome.hang_up()
            raise NoReply("timeout", f"no whole reply in {seconds:.3g} s")
        worker.join(min(left, 0.2))
    return outcome


def failure_of(error: BaseException | None) -> NoReply:
    """What a client's exception means, when no HTTP response came with it."""
    chain: list[BaseException] = []
    while error is not None and len(chain) < 8:
        if isinstance(error, NoReply):
            return error
        chain.append(error)
        error = error.__cause__ or error.__context__
    if not chain:
        return NoReply("server", "the client gave no reply")
    # By name, since the clients use two different httpx packages.
    kinds = " ".join(type(link).__name__ for link in chain)
    detail = f"{type(chain[-1]).__name__}: {chain[-1]}"
    if "Timeout" in kinds and "ConnectTimeout" not in kinds:
        return NoReply("timeout", detail)
    return NoReply("unreachable" if "Connect" in kinds else "server", detail)


def _limit_request(request: Any) -> None:
    if outcome := getattr(_current, "exchange", None):
        limits = dict.fromkeys(("read", "write", "pool"), outcome.seconds + 0.5)
        request.extensions["timeout"] = {**limits, "connect": CONNECT_SECONDS}


def _keep_response(response: Any) -> None:
    outcome = getattr(_current, "exchange", None)
    if outcome is None:
        return
    if stream := response.extensions.get("network_stream"):
        outcome.connection = stream.get_extra_info("socket")
    try:
        declared = response.headers.get("content-length", "")
        size = int(declared) if declared.isdigit() else len(response.read())
        if size > MAX_BODY_BYTES:
            raise NoReply("server", f"the reply is over {MAX_BODY_BYTES:,} bytes")
        outcome.body = response.read().decode(errors="replace")
    finally:
        # From here on the connection may be serving another call.
        outcome.connection = None
    outcome.status = response.status_code
    outcome.retry_after = response.headers.get("retry-after")


@dataclass(frozen=True)
class Endpoint:
    """A server's address without its API version, and the credentials that go with it."""

    root: str
    headers: dict[str, str] = field(default_factory=dict, repr=False)
    secrets: tuple[str, ...] = field(default=(), repr=False)

    @classmethod
    def parse(cls, url: str, setting: str, bearer: str | None = None) -> Endpoint:
        try:
            parts = urlsplit(url)
            usable = parts.hostname and parts.port != 0 and not parts.query and " " not in url
        except ValueError:
            usable = False
        if not usable:
            raise InputError(f"XIAO_HEI_{setting}: should look like http://HOST:PORT")
        path = parts.path.rstrip("/")
        for suffix in ("/chat/completions", "/api/chat", "/v1beta", "/v1", "/api"):
            path = path.removesuffix(suffix)
        root = f"{parts.scheme}://{parts.netloc.rpartition('@')[2]}{path}"
        headers = {"Authorization": f"Bearer {bearer}"} if bearer else {}
        if not parts.username:
            return cls(root, headers)
        # Moved out of the URL, which HTTP libraries log.
        password = unquote(parts.password or "")
        token = base64.b64encode(f"{unquote(parts.username)}:{password}".encode()).decode()
        return cls(root, {"Authorization": f"Basic {token}"}, (password, token))

    def client_options(self) -> dict[str, Any]:
        """Arguments for an httpx client whose responses `exchange` is to see."""
        options: dict[str, Any] = {
            "event_hooks": {"request": [_limit_request], "response": [_keep_response]}
        }
        if urlsplit(self.root).hostname in ("localhost", "127.0.0.1", "::1"):
            options["trust_env"] = False  # a proxy cannot reach this machine's loopback
        if self.root.startswith("http://"):
            # Trusts nobody, and saves each client from loading certificates that it never uses.
            options["verify"] = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
        return options
