"""The one path that every reply takes: validate, repair, retry, and write a receipt."""

from __future__ import annotations

import contextlib
import logging
import math
import time
from collections.abc import Callable, Sequence
from dataclasses import replace

from langchain_core.tools import BaseTool

from xiao_hei_vln.models.availability import Availability
from xiao_hei_vln.models.pacing import WritingSpeed
from xiao_hei_vln.models.parsing.reading import read_call
from xiao_hei_vln.models.parsing.repair import BadReply
from xiao_hei_vln.models.providers.backend import Backend, Prompt, describe_tools
from xiao_hei_vln.models.providers.options import Option, refused_options
from xiao_hei_vln.models.receipts import Attempt, Cause, Receipt, SentImage
from xiao_hei_vln.models.replies import NoReply, Reply
from xiao_hei_vln.models.request import (
    RETRY_CHARACTERS,
    ModelRequest,
    Purpose,
    estimate_tokens,
    image_tokens,
)
from xiao_hei_vln.models.scrub import one_line
from xiao_hei_vln.models.warm_up import State

log = logging.getLogger(__name__)

MAX_REPLIES = 3
MAX_FAILURES = 4
# Added to the reply's cap, as far as the context allows, once a model has thought up to that cap.
THINKING_TOKENS = 2048
SMALLEST_LONG_EDGE = 224
MAX_RAW_CHARACTERS = 50_000

_NO_PICTURES = "\n\n(No picture could be shown.)"


class ModelClient:
    """A model that either gives a valid call or says why not. Threads may share one.

    Decisions and detection should share it, since it holds the rate limit and the deadline.
    """

    def __init__(self, backend: Backend, warm_tools: Sequence[BaseTool] = ()):
        self.on_receipt: Callable[[Receipt], None] | None = None
        self._backend = backend
        self._speed = WritingSpeed()
        # None until the server has accepted a request.
        self._refused: frozenset[Option] | None = None
        self._image_limit = math.inf
        self._warm_tools = warm_tools
        self._thinks = False
        self._server = Availability(backend, self._prime)  # last, since its thread may call back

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

    def timely_tokens(self, purpose: Purpose) -> int:
        """`output_tokens`, or as many of a list of boxes as Qwen can write before the timeout."""
        cap = self.output_tokens(purpose)
        if purpose != "boxes" or self.family != "qwen":
            return cap
        return min(cap, max(self._speed.tokens_in(self._backend.timeout), self.max_output_tokens))

    def refused_options(self) -> list[str]:
        """What the server has refused, and requests now go without."""
        return sorted(option.name for option in self._refused or ())

    def spare_tokens(self, request: ModelRequest) -> int:
        """The context left beside the request and its reply. Below 0, images are shrunk to fit."""
        used = estimate_tokens(request, self.image_long_edge) + self.output_tokens(request.purpose)
        return self.context_tokens - used

    def allow(self, seconds: float) -> None:
        """Set the wall time left before the question's deadline. No call or wait outlasts it."""
        self._server.allow(seconds)

    def state(self) -> State:
        """Whether a call is worth making now. Never blocks."""
        return self._server.state()

    def problem(self) -> str | None:
        """Why the state is not "ready", and what the user can do about it."""
        failure = self._server.obstacle()
        return self._server.explain(failure) if failure else None

    def is_gone(self) -> bool:
        """Whether the server that this client was to run has ended, and will not start again."""
        return self._backend.is_gone()

    def advice(self, cause: Cause) -> str:
        """What the user can do about a failure of this kind, with this provider."""
        return self._server.advice(cause)

    def wait_ready(self, seconds: float) -> bool:
        """Block during warm-up. Where nothing listens, the state is "down" within two seconds."""
        return self._server.wait_ready(seconds)

    def await_warm_up(self) -> None:
        """Block as a call does. The name and the context are not final before warm-up has ended."""
        self._server.await_warm_up(self._backend.timeout)

    def call(self, request: ModelRequest) -> Receipt:
        """Ask for one tool call. Neither a bad reply nor an outage raises: see the receipt."""
        started = time.monotonic()
        self.await_warm_up()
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
                receipt.error = self._server.explain(failure)
                self._server.report(failure)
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
            reply, prompt = self._fetch(request, prompt, feedback, receipt)
            attempt = receipt.attempts[-1]
            receipt.served_model = reply.served_model or receipt.served_model
            try:
                receipt.call, repairs = read_call(reply, request, in_text=prompt.in_text)
            except BadReply as bad:
                attempt.error = receipt.error = self._backend.scrub.message(str(bad))
                receipt.status = "needs_revision"
                previous, feedback = feedback, _feedback(attempt.error)
                if _ran_out_thinking(reply, request.purpose) and not self._thinks:
                    self._allow_thinking()
                    prompt = replace(prompt, max_tokens=self._reply_cap(request))
                elif request.scan and reply.is_withheld and self._bypass_tool_parser(prompt):
                    prompt, feedback = self._without(prompt.refused, request, prompt), previous
                elif feedback == previous:
                    return  # being told has not helped
                elif reply.cut_off and request.purpose == "boxes":
                    return  # a briefer list would leave objects out, so the caller asks for less
                prompt = replace(prompt, retries=prompt.retries + 1)
            else:
                attempt.repairs += repairs
                attempt.status = "repaired" if attempt.repairs else "accepted"
                receipt.status = "repaired" if receipt.error else attempt.status
                receipt.error = None
                return

    def _bypass_tool_parser(self, sent: Prompt) -> bool:
        """Ask for JSON in the text from now on, if that is possible and is a change."""
        if sent.in_text or not self._backend.has_response_schema:
            return False
        self._backend.calls_in_text = True
        return self._backend.in_text(sent.refused)

    def _allow_thinking(self) -> None:
        self._thinks = True
        log.warning(
            "%s thinks although told not to, so its replies get up to %d more tokens, and are slow",
            self.name,
            THINKING_TOKENS,
        )

    def _reply_cap(self, request: ModelRequest) -> int:
        extra = min(THINKING_TOKENS, max(self.spare_tokens(request), 0)) if self._thinks else 0
        return self.timely_tokens(request.purpose) + extra

    def _fetch(
        self, request: ModelRequest, prompt: Prompt, feedback: str, receipt: Receipt
    ) -> tuple[Reply, Prompt]:
        """One reply, good or bad, through any passing failures, and the prompt that was taken."""
        failures = 0
        while True:
            self._server.await_turn()
            blind = len(prompt.images) > self._image_limit and prompt.purpose != "boxes"
            added = _NO_PICTURES * blind + feedback
            sent = replace(prompt, user=prompt.user + added, images=[] if blind else prompt.images)
            attempt = Attempt(status="failed", feedback=added, images_sent=len(sent.images))
            attempt.repairs = ["sent without its images, which the model cannot see"] * blind
            receipt.attempts.append(attempt)
            receipt.system, receipt.max_output_tokens = sent.system, sent.max_tokens
            try:
                return self._send(sent, attempt), prompt
            except NoReply as failure:
                options = [each for each in self._backend.options(sent) if each not in sent.refused]
                guess = self._refused is None
                if refused := refused_options(failure, options, model=self.name, guess=guess):
                    attempt.repairs += [f"asked again without {each.name}" for each in refused]
                    prompt = self._without(prompt.refused.union(refused), request, prompt)
                    continue
                failures += 1
                self._server.record_failure(failure)
                if not self._recover(failure, sent, failures) or failures == MAX_FAILURES:
                    raise

    def _send(self, prompt: Prompt, attempt: Attempt) -> Reply:
        started = time.monotonic()
        seconds = max(0.0, min(self._backend.timeout, self._server.seconds_left()))
        try:
            reply = self._backend.send(prompt, seconds)
        except NoReply as failure:
            if failure.cause == "timeout" and self._server.seconds_left() <= 0:
                failure.cause = "deadline"  # no fault of the server's
            elif failure.cause == "timeout" and prompt.purpose == "boxes":
                self._speed.record_timeout(prompt.max_tokens, seconds)
            attempt.raw = self._backend.scrub.error(failure.raw)[:MAX_RAW_CHARACTERS]
            attempt.error = self._backend.scrub.message(failure.detail)
            raise
        finally:
            attempt.latency = time.monotonic() - started
        self._server.record_reply()
        self._speed.record(reply.output_tokens, attempt.latency)
        # Only now, since an error that went away without an option may have had another cause.
        known = self._refused or frozenset()
        self._refused = known | prompt.refused
        for option in prompt.refused - known:
            log.info("%s refuses %s, so requests go without", self.name, option.name)
        # vLLM may close a cut-off call and report it as whole. Only the count gives it away.
        if self._backend.sets_reply_cap and reply.output_tokens >= prompt.max_tokens:
            reply.cut_off = True
        attempt.status, attempt.raw = "needs_revision", reply.raw[:MAX_RAW_CHARACTERS]
        attempt.cut_off, attempt.thought = reply.cut_off, reply.has_thinking
        attempt.input_tokens, attempt.output_tokens = reply.input_tokens, reply.output_tokens
        return reply

    def _recover(self, failure: NoReply, sent: Prompt, failures: int) -> bool:
        """Prepare to send again after a failure, if that may help."""
        if failure.cause == "vision" and sent.images and sent.purpose != "boxes":
            # A decision can do without its pictures. The server may still take fewer at once.
            self._image_limit = len(sent.images) - 1
            self._server.report(failure)
            return True
        return self._server.wait_to_retry(failure, failures)

    def _prompt(self, request: ModelRequest) -> Prompt:
        backend = self._backend
        edge = self.image_long_edge
        if request.images:
            room = self.spare_tokens(request) + image_tokens(request.images, edge)
            while image_tokens(request.images, edge) > room and edge > SMALLEST_LONG_EDGE:
                edge -= 32
        prompt = Prompt(
            system="",
            user=backend.scrub.text(request.user),
            tools=request.tools,
            schemas=backend.schemas(request.tools),
            images=[SentImage.encode(image, edge) for image in request.images],
            max_tokens=self._reply_cap(request),
            purpose=request.purpose,
            retries=int(request.is_retry),
        )
        return self._without(self._refused or frozenset(), request, prompt)

    def _without(self, refused: frozenset[Option], request: ModelRequest, prompt: Prompt) -> Prompt:
        """The prompt for a server that refuses these options."""
        in_text = self._backend.in_text(refused)
        system = request.system + (describe_tools(request.tools) if in_text else "")
        system = self._backend.scrub.text(system)
        return replace(prompt, system=system, in_text=in_text, refused=refused)

    def _prime(self) -> None:
        """A new server compiles a grammar for seconds when it first sees a set of tools."""
        if self._warm_tools:
            request = ModelRequest("", "Call any tool.", self._warm_tools)
            with contextlib.suppress(NoReply):
                self._backend.send(self._prompt(request), self._backend.timeout)


def _ran_out_thinking(reply: Reply, purpose: Purpose) -> bool:
    """A list of boxes that has begun may be too long by itself."""
    return reply.cut_off_thinking or (reply.cut_off and reply.has_thinking and purpose != "boxes")


def _feedback(error: str) -> str:
    before, after = "\n\nYour last reply was refused: ", ". Make one valid tool call."
    room = RETRY_CHARACTERS - len(_NO_PICTURES + before + after)
    return before + one_line(error, room).removesuffix(".") + after
