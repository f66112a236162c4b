"""What a name says about how a thing is mounted, where no sensor can tell."""

from __future__ import annotations

_SET_IN_WALLS = {"door", "doors", "doorway", "doorframe", "window", "windows"}
_LAID_ON_FLOORS = {"carpet", "rug", "mat", "doormat"}


def is_set_in_wall(label: str) -> bool:
    """From the room it looks as flat as a picture, but it is as deep as its wall."""
    return _head(label) in _SET_IN_WALLS


def is_floor_covering(label: str) -> bool:
    """Its returns are the floor's, and those that stand out from it belong to the furniture."""
    return _head(label) in _LAID_ON_FLOORS


def _head(label: str) -> str:
    return ["", *label.lower().removesuffix(" frame").split()][-1]
