"""What a name says where no sensor can tell: how a thing is mounted, and what it is a kind of."""

from __future__ import annotations

_SET_IN_WALLS = {"door", "doors", "doorway", "doorframe", "window", "windows"}
_LAID_ON_FLOORS = {"carpet", "rug", "mat", "doormat"}
_PICTURES = {"photo", "photograph", "painting", "poster", "drawing"}


def is_set_in_wall(label: str) -> bool:
    """From the room it looks as flat as a picture, but it is as deep as its wall."""
    return _head(label) in _SET_IN_WALLS


def is_floor_covering(label: str) -> bool:
    """Its returns are the floor's, and those that stand out from it belong to the furniture."""
    return _head(label) in _LAID_ON_FLOORS


def is_kind_of(label: str, general: str) -> bool:
    """A coffee table is a table, and a photo a picture."""
    return label.endswith(f" {general}") or (general == "picture" and _head(label) in _PICTURES)


def _head(label: str) -> str:
    return ["", *label.lower().removesuffix(" frame").split()][-1]
