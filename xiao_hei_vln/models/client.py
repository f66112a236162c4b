"""The one path that every reply takes: validate, repair, retry, and write a receipt."""

from __future__ import annotations

import contextlib
import json
import logging
import math
import time
from collections.abc import Callable, Sequence
from dataclasses import replace

from langchain_core.tools import BaseTool

from xiao_hei_vln.models.backend import Backend, Prompt, describe_tools
from xiao_hei_vln.models.pacing import Breaker, RateLimit
from xiao_hei_vln.models.receipts import Attempt, Cause, Receipt, SentImage
from xiao_hei_vln.models.repair import BadReply, Candidate, find_call
from xiao_hei_vln.models.replies import NoReply, Reply
from xiao_hei_vln.models.request import (
    RETRY_CHARACTERS,
    ModelRequest,
    Purpose,
    estimate_tokens,
    image_tokens,
)
from xiao_hei_vln.models.scrub import one_line
from xiao_hei_vln.models.validation import validate
from xiao_hei_vln.models.warm_up import State, WarmUp

log = logging.getLogger(__name__)

MAX_REPLIES = 3
MAX_FAILURES = 4
BACKOFF_SECONDS = 0.25
# An overloaded server needs longer: this many times as long, and that is tripled each time.
OVERLOAD_FACTOR = 8
# Added to the reply's cap, as far as the context allows, once a model has thought up to that cap.
THINKING_TOKENS = 2048
# For a 429 that names no delay. It doubles each time.
RATE_LIMIT_SECONDS = 2.0
LONGEST_DELAY_SECONDS = 120.0
SMALLEST_LONG_EDGE = 224
MAX_RAW_CHARACTERS = 50_000

_NO_PICTURES = "\n\n(No picture could be shown.)"
_HEADLINES: dict[Cause, str] = {
    "unreachable": "cannot be reached",
    "timeout": "timed out",
    "server": "failed on the server",
    "rate_limit": "is rate-limited",
    "quota": "has used up its quota or credit",
    "key": "rejected the API key",
    "model": "is not available under that name",
    "tools": "is served without tool calling",
    "vision": "cannot take these images",
    "context": "has too short a context",
    "request": "refused the request",
    "warming": "is not ready",
    "deadline": "had no time to answer",
    "setup": "is not set up",
}


class ModelClient:
    """A model that either gives a valid call or says why not. Threads may share one.

    Decisions and detection should share it, since it holds the rate limit and the deadline.
    """

    def __init__(self, backend: Backend, warm_tools: Sequence[BaseTool] = ()):
        self.on_receipt: Callable[[Receipt], None] | None = None
        self._backend = backend
        self._rate = RateLimit(backend.requests_per_minute)
        self._breaker = Breaker()
        self._deadline = math.inf
        self._image_limit = math.inf
        self._reported: set[Cause] = set()
        self._warm_tools = warm_tools
        self._just_started = False
        self._thinks = False
        self._loading_since: float | None = time.monotonic()
        attempt = self._warm if backend.needs_warm_up else None
        self._warm_up = WarmUp(attempt, backend.closed, backend.has_died)

    @property
    def name(self) -> str:
        """The model's name, which may change during warm-up to the one that the server lists."""
        return self._backend.name

    @property
    def family(self) -> str:
        """Whose conventions the model follows: "qwen" or "gemini"."""
        return self._backend.family

    @property
    def context_tokens(self) -> int:
        return self._backend.context_tokens

    @property
    def image_long_edge(self) -> int:
        return self._backend.image_long_edge

    @property
    def max_output_tokens(self) -> int:
        return self._backend.max_output_tokens

    def output_tokens(self, purpose: Purpose) -> int:
        """The cap on a reply, which is higher for some purposes than `max_output_tokens`."""
        return self._backend.output_tokens(purpose)

    def spare_tokens(self, request: ModelRequest) -> int:
        """The context left beside the request and its reply. Below 0, images are shrunk to fit."""
        used = estimate_tokens(request, self.image_long_edge) + self.output_tokens(request.purpose)
        return self.context_tokens - used

    def allow(self, seconds: float) -> None:
        """Set the wall time left before the question's deadline. No call or wait outlasts it."""
        self._deadline = time.monotonic() + seconds

    def state(self) -> State:
        """Whether a call is worth making now. Never blocks."""
        if self._backend.closed.is_set() or self._breaker.failure():
            return "down"
        return self._warm_up.state

    def problem(self) -> str | None:
        """Why the state is not "ready", and what the user can do about it."""
        failure = self._obstacle()
        return self._explain(failure) if failure else None

    def advice(self, cause: Cause) -> str:
        """What the user can do about a failure of this kind, with this provider."""
        return self._backend.scrub.text(self._backend.advice(cause))

    def wait_ready(self, seconds: float) -> bool:
        """Block during warm-up. Where nothing listens, the state is "down" within two seconds."""
        self._warm_up.wait(min(seconds, self._left()))
        self._warm_up.give_up_if_absent()
        return self.state() == "ready"

    def call(self, request: ModelRequest) -> Receipt:
        """Ask for one tool call. Neither a bad reply nor an outage raises: see the receipt."""
        started = time.monotonic()
        self._warm_up.wait(min(self._backend.timeout, self._left()))
        prompt = self._prompt(request)
        receipt = Receipt(
            model=self.name,
            purpose=request.purpose,
            system=prompt.system,
            user=prompt.user,
            tools=prompt.schemas,
            images=list(prompt.images),
            max_output_tokens=prompt.max_tokens,
        )
        try:
            self._converse(request, prompt, receipt)
        except NoReply as failure:
            # Running out of time for a retry does not turn a bad reply into an outage.
            if not (failure.cause == "deadline" and receipt.status == "needs_revision"):
                receipt.status, receipt.cause = "failed", failure.cause
                receipt.error = self._explain(failure)
                self._report(failure)
        receipt.latency = time.monotonic() - started
        if self.on_receipt:
            self.on_receipt(receipt)
        return receipt

    def close(self) -> None:
        """End any wait or call, and stop the server if this client started it."""
        self._backend.close()

    def _converse(self, request: ModelRequest, prompt: Prompt, receipt: Receipt) -> None:
        feedback = ""
        for _ in range(MAX_REPLIES):
            reply, attempt = self._fetch(prompt, feedback, receipt)
            receipt.served_model = reply.served_model or receipt.served_model
            try:
                names = [tool.name for tool in request.tools]
                found = _salvaged(reply, request) or find_call(
                    reply, names, in_text=self._backend.calls_in_text
                )
                receipt.call = validate(found, request)
            except BadReply as bad:
                attempt.error = receipt.error = self._backend.scrub.message(str(bad))
                receipt.status = "needs_revision"
                previous, feedback = feedback, _feedback(attempt.error)
                if _ran_out_thinking(reply, request.purpose) and not self._thinks:
                    self._allow_thinking()
                    prompt = replace(prompt, max_tokens=self._reply_cap(request))
                    receipt.max_output_tokens = prompt.max_tokens
                    continue
                if feedback == previous:
                    return  # the same prompt would get the same reply
                if reply.cut_off and request.purpose == "boxes":
                    return  # a briefer list would leave objects out, so the caller asks for less
            else:
                attempt.repairs += found.repairs
                attempt.status = "repaired" if attempt.repairs else "accepted"
                receipt.status = "repaired" if feedback else attempt.status
                receipt.error = None
                return

    def _allow_thinking(self) -> None:
        self._thinks = True
        log.warning(
            "%s thinks although told not to, so its replies get up to %d more tokens, and are slow",
            self.name,
            THINKING_TOKENS,
        )

    def _reply_cap(self, request: ModelRequest) -> int:
        extra = min(THINKING_TOKENS, max(self.spare_tokens(request), 0)) if self._thinks else 0
        return self.output_tokens(request.purpose) + extra

    def _fetch(self, prompt: Prompt, feedback: str, receipt: Receipt) -> tuple[Reply, Attempt]:
        """Get one reply, good or bad, through any passing failures."""
        failures = 0
        while True:
            self._await_turn()
            blind = len(prompt.images) > self._image_limit and prompt.purpose != "boxes"
            added = _NO_PICTURES * blind + feedback
            sent = replace(prompt, user=prompt.user + added, images=[] if blind else prompt.images)
            attempt = Attempt(status="failed", feedback=added, images_sent=len(sent.images))
            attempt.repairs = ["sent without its images, which the model cannot see"] * blind
            receipt.attempts.append(attempt)
            try:
                return self._send(sent, attempt), attempt
            except NoReply as failure:
                failures += 1
                self._breaker.record(failure)
                if not self._recover(failure, sent, failures) or failures == MAX_FAILURES:
                    raise

    def _send(self, prompt: Prompt, attempt: Attempt) -> Reply:
        started = time.monotonic()
        seconds = max(0.0, min(self._backend.timeout, self._left()))
        try:
            reply = self._backend.send(prompt, seconds)
        except NoReply as failure:
            if failure.cause == "timeout" and self._left() <= 0:
                failure.cause = "deadline"  # no fault of the server's
            attempt.raw = self._backend.scrub.error(failure.raw)[:MAX_RAW_CHARACTERS]
            attempt.error = self._backend.scrub.message(failure.detail)
            raise
        finally:
            attempt.latency = time.monotonic() - started
        self._breaker.reset()
        self._reported &= {"vision"}
        # vLLM may close a cut-off call and report it as whole. Only the count gives it away.
        if self._backend.sets_reply_cap and reply.output_tokens >= prompt.max_tokens:
            reply.cut_off = True
        attempt.status, attempt.raw = "needs_revision", reply.raw[:MAX_RAW_CHARACTERS]
        attempt.cut_off, attempt.thought = reply.cut_off, reply.has_thinking
        attempt.input_tokens, attempt.output_tokens = reply.input_tokens, reply.output_tokens
        return reply

    def _recover(self, failure: NoReply, sent: Prompt, failures: int) -> bool:
        """Prepare to send again after a failure, if that may help."""
        if failure.cause == "rate_limit":
            delay = failure.delay
            delay = RATE_LIMIT_SECONDS * 2 ** (failures - 1) if delay is None else delay
            self._rate.hold(delay)
            return delay <= LONGEST_DELAY_SECONDS
        if failure.cause == "vision" and sent.images and sent.purpose != "boxes":
            # A decision can do without its pictures. The server may still take fewer at once.
            self._image_limit = len(sent.images) - 1
            self._report(failure)
            return True
        if failure.cause in ("server", "unreachable") and not self._breaker.failure():
            pause = _backoff(failure, failures)
            if pause >= min(self._left(), LONGEST_DELAY_SECONDS):
                return False
            self._backend.closed.wait(pause)
            return True
        return self._backend.worth_resending(failure)

    def _await_turn(self) -> None:
        while True:
            if obstacle := self._obstacle():
                raise NoReply(obstacle.cause, obstacle.detail)
            if self._left() <= 0:
                raise NoReply("deadline", "the question's time is up")
            wait = self._rate.take()
            if wait == 0:
                return
            if wait >= self._left() or (self._rate.held() > LONGEST_DELAY_SECONDS):
                raise NoReply("rate_limit", f"the next request is allowed in {wait:.0f} s")
            # In short steps, since the deadline may be brought forward meanwhile.
            self._backend.closed.wait(min(wait, 1.0))

    def _obstacle(self) -> NoReply | None:
        if self._backend.closed.is_set():
            return NoReply("deadline", "the client is closed")
        if self._warm_up.state != "ready":
            return self._warm_up.failure
        return self._breaker.failure()

    def _left(self) -> float:
        return 0.0 if self._backend.closed.is_set() else self._deadline - time.monotonic()

    def _prompt(self, request: ModelRequest) -> Prompt:
        backend = self._backend
        schemas = backend.schemas(request.tools)
        system = request.system + (describe_tools(request.tools) if backend.calls_in_text else "")
        edge = self.image_long_edge
        if request.images:
            room = self.spare_tokens(request) + image_tokens(request.images, edge)
            while image_tokens(request.images, edge) > room and edge > SMALLEST_LONG_EDGE:
                edge -= 32
        return Prompt(
            system=backend.scrub.text(system),
            user=backend.scrub.text(request.user),
            tools=request.tools,
            schemas=schemas,
            images=[SentImage.encode(image, edge) for image in request.images],
            max_tokens=self._reply_cap(request),
            purpose=request.purpose,
        )

    def _warm(self) -> None:
        try:
            self._backend.warm_up()
        except NoReply:
            self._just_started = True
            self._loading_since = self._loading_since or time.monotonic()
            raise
        if self._just_started and self._warm_tools:
            # A new server compiles a grammar for seconds when it first sees a set of tools.
            request = ModelRequest("", "Call any tool.", self._warm_tools)
            with contextlib.suppress(NoReply):
                self._backend.send(self._prompt(request), self._backend.timeout)
        self._breaker.reset()
        if since := self._loading_since:
            log.info("%s is ready, after %.0f s of loading", self.name, time.monotonic() - since)
        self._loading_since = None

    def _explain(self, failure: NoReply) -> str:
        detail = self._backend.scrub.message(failure.detail).removesuffix(".")
        what = f"{self.name} {_HEADLINES[failure.cause]} ({detail})."
        return one_line(f"{what} {self.advice(failure.cause)}", 1000)

    def _report(self, failure: NoReply) -> None:
        """Warn once for each outage, not for each call."""
        if failure.cause not in self._reported and not self._backend.closed.is_set():
            self._reported.add(failure.cause)
            log.warning("%s", self._explain(failure))


def _salvaged(reply: Reply, request: ModelRequest) -> Candidate | None:
    if not (reply.cut_off and request.salvage) or reply.cut_off_thinking:
        return None
    texts = [args if isinstance(args, str) else json.dumps(args) for _, args in reply.calls]
    text = " ".join([*texts, reply.refused_call, reply.text.rpartition("</think>")[2]])
    kept = request.salvage(text[:MAX_RAW_CHARACTERS])
    repairs = ["kept what was whole of a reply that was cut off"]
    return Candidate(request.tools[0].name, kept, repairs) if kept else None


def _ran_out_thinking(reply: Reply, purpose: Purpose) -> bool:
    """A list of boxes that has begun may be too long by itself."""
    return reply.cut_off_thinking or (reply.cut_off and reply.has_thinking and purpose != "boxes")


def _backoff(failure: NoReply, failures: int) -> float:
    if not failure.overloaded:
        return BACKOFF_SECONDS * failures
    return max(failure.delay or 0.0, BACKOFF_SECONDS * OVERLOAD_FACTOR * 3 ** (failures - 1))


def _feedback(error: str) -> str:
    before, after = "\n\nYour last reply was refused: ", ". Make one valid tool call."
    room = RETRY_CHARACTERS - len(_NO_PICTURES + before + after)
    return before + one_line(error, room).removesuffix(".") + after
