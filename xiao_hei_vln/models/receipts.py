"""The record of one model call: what went in, what came out, and what was made of it."""

from __future__ import annotations

import hashlib
import io
from typing import Any, Literal

import numpy as np
from PIL import Image
from pydantic import BaseModel, Field, computed_field

from xiao_hei_vln.models.request import Purpose, ToolCall, fitted_size

# accepted: the first reply was valid as it stood. repaired: valid after a repair or a retry.
# needs_revision: the model replied, but never validly. failed: no reply could be had.
Status = Literal["accepted", "repaired", "needs_revision", "failed"]

# Why no reply could be had.
Cause = Literal[
    "unreachable",
    "timeout",
    "server",
    "rate_limit",
    "quota",
    "key",
    "model",
    "tools",
    "vision",
    "context",
    "request",
    "warming",
    "deadline",
    "setup",
]

JPEG_QUALITY = 85


class SentImage(BaseModel):
    """An image as it was sent. The bytes stay out of the JSON, which names their file instead."""

    file: str
    width: int
    height: int
    jpeg: bytes = Field(default=b"", exclude=True, repr=False)

    @classmethod
    def encode(cls, rgb: np.ndarray, long_edge: int) -> SentImage:
        picture = Image.fromarray(np.ascontiguousarray(rgb, dtype=np.uint8)).convert("RGB")
        size = fitted_size(*picture.size, long_edge)
        buffer = io.BytesIO()
        picture.resize(size, Image.Resampling.LANCZOS).save(buffer, "JPEG", quality=JPEG_QUALITY)
        jpeg = buffer.getvalue()
        name = f"{hashlib.sha256(jpeg).hexdigest()[:16]}.jpg"
        return cls(file=name, width=size[0], height=size[1], jpeg=jpeg)


class Attempt(BaseModel):
    """One request to the server. Its user message was the receipt's, followed by `feedback`."""

    status: Status
    feedback: str = ""
    images_sent: int = 0
    raw: str = ""
    cut_off: bool = False
    thought: bool = False
    repairs: list[str] = []
    error: str | None = None
    input_tokens: int = 0
    output_tokens: int = 0
    latency: float = 0.0


class Receipt(BaseModel):
    """One call with all its attempts. Times are in seconds, and `latency` includes any waiting."""

    format_version: Literal[1] = 1
    model: str
    served_model: str | None = None
    purpose: Purpose = "decide"
    system: str
    user: str
    tools: list[dict[str, Any]] = []
    images: list[SentImage] = []
    max_output_tokens: int = 0
    attempts: list[Attempt] = []
    call: ToolCall | None = None
    status: Status = "failed"
    cause: Cause | None = None
    error: str | None = None
    latency: float = 0.0

    @computed_field  # type: ignore[prop-decorator]
    @property
    def fallback(self) -> bool:
        """There is no call to act on, so the caller has to decide without the model."""
        return self.call is None

    @computed_field  # type: ignore[prop-decorator]
    @property
    def outage(self) -> bool:
        """No reply could be had, for the reason in `cause`. A bad reply is not an outage."""
        return self.status == "failed"

    @computed_field  # type: ignore[prop-decorator]
    @property
    def retries(self) -> int:
        return max(0, len(self.attempts) - 1)

    @property
    def repairs(self) -> list[str]:
        return [repair for attempt in self.attempts for repair in attempt.repairs]

    @property
    def input_tokens(self) -> int:
        return sum(attempt.input_tokens for attempt in self.attempts)

    @property
    def output_tokens(self) -> int:
        return sum(attempt.output_tokens for attempt in self.attempts)

    @computed_field  # type: ignore[prop-decorator]
    @property
    def tokens(self) -> int:
        """Input and output over all attempts, as the server counted them."""
        return self.input_tokens + self.output_tokens
