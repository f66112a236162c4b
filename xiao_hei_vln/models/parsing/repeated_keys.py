"""JSON objects that give a key more than once, of which a plain parser keeps only the last."""

from __future__ import annotations

import json
from typing import Any


class RepeatedKeys(dict[str, Any]):
    """An object with several values for `key`. `json.dumps` writes all of its pairs again."""

    def __init__(self, pairs: list[tuple[str, Any]], key: str):
        super().__init__(pairs)
        self.key, self._pairs = key, pairs

    def items(self) -> Any:
        return self._pairs


def as_object(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    """A plain dict, unless that would lose a value."""
    last = dict(pairs)
    lost = (key for key, value in pairs if value is not last[key] and value != last[key])
    return last if (key := next(lost, None)) is None else RepeatedKeys(pairs, key)


DECODER = json.JSONDecoder(strict=False, object_pairs_hook=as_object)
