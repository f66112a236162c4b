"""Keeping keys out of text that came from elsewhere."""

from __future__ import annotations

import json
import re
from collections.abc import Iterable
from urllib.parse import quote

MASK = "[hidden]"
# A shorter key ("x", "EMPTY", "1234") also occurs by chance in prompts and replies.
DISTINCTIVE_LENGTH = 8
MAX_MESSAGE_CHARACTERS = 400


class Scrubber:
    def __init__(self, secrets: Iterable[str] = ()):
        spellings = {
            spelling
            for secret in secrets
            if secret
            for spelling in (
                secret,
                quote(secret, safe=""),
                json.dumps(secret)[1:-1],
                secret.replace("/", "\\/"),
            )
        }
        self._secrets = sorted(spellings, key=len, reverse=True)

    def text(self, text: str) -> str:
        """A prompt or a reply, changed only where it holds a key."""
        for secret in self._secrets:
            if len(secret) >= DISTINCTIVE_LENGTH:
                text = text.replace(secret, MASK)
        return text.encode(errors="replace").decode()

    def error(self, text: str) -> str:
        """A server's error, which may echo a key of any length."""
        text = self.text(text)
        for secret in self._secrets:
            text = re.sub(rf"(?<!\w){re.escape(secret)}(?!\w)", MASK, text)
        return text

    def message(self, text: str) -> str:
        """An error as one short line that is safe to print."""
        return one_line(self.error(text), MAX_MESSAGE_CHARACTERS)


def one_line(text: str, limit: int) -> str:
    line = " ".join("".join(c if c.isprintable() else " " for c in text[: 8 * limit]).split())
    return line if len(line) <= limit else line[: limit - 3] + "..."
