"""What a name says where no sensor can tell: how a thing is mounted or shaped, and its kind."""

from __future__ import annotations

_SET_IN_WALLS = {"door", "doors", "doorway", "doorframe", "window", "windows"}
_LAID_ON_FLOORS = {"carpet", "rug", "mat", "doormat"}
_ROUND = {
    "vase",
    "cup",
    "mug",
    "bowl",
    "bottle",
    "jar",
    "kettle",
    "ball",
    "candle",
    "plant",
    "stool",
}
_STUFFED = {"pillow", "cushion"}
_SET_DOWN = _STUFFED | {"cup", "mug", "bowl", "kettle", "laptop", "monitor", "microwave", "tv"}
_PICTURES = {"photo", "photograph", "painting", "poster", "drawing"}


def is_set_in_wall(label: str) -> bool:
    """From the room it looks as flat as a picture, but it is as deep as its wall."""
    return _head(label) in _SET_IN_WALLS


def is_floor_covering(label: str) -> bool:
    """Its returns are the floor's, and those that stand out from it belong to the furniture."""
    return _head(label) in _LAID_ON_FLOORS


def is_set_on_furniture(label: str) -> bool:
    """If its foot is hidden, that is by what it stands on, and it does not reach the floor."""
    return _head(label.partition(" of ")[0]) in _SET_DOWN


def least_depth(label: str) -> float:
    """As a share of its width. A narrow outline of such a thing is a part of it, not its edge."""
    head = _head(label.partition(" of ")[0])
    return 0.85 if head in _ROUND else 0.35 if head in _STUFFED else 0.0


def is_kind_of(label: str, general: str) -> bool:
    """A coffee table is a table, and a photo a picture."""
    return label.endswith(f" {general}") or (general == "picture" and _head(label) in _PICTURES)


def _head(label: str) -> str:
    return ["", *label.lower().removesuffix(" frame").split()][-1]
