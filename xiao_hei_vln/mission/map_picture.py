"""The agent's own map as a picture: the floor, the track and the objects. It holds no truth."""

from __future__ import annotations

import io
import textwrap
from collections.abc import Collection
from typing import TYPE_CHECKING

import numpy as np

from xiao_hei_vln.messages import VLMOutput
from xiao_hei_vln.mission.observations import places
from xiao_hei_vln.mission.workspace import Workspace
from xiao_hei_vln.navigation.zones import Gap

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_UNKNOWN, _OPEN, _LOW, _TALL = (222, 224, 228), (255, 255, 255), (165, 170, 178), (70, 74, 82)
_OBJECT, _CHOSEN, _TRACK, _AVOID = "#3b7dd8", "#e8590c", "#2b8a3e", "#c92a2a"
_ROOM = "#9c6b30"
_MOST_NAMES = 40


def map_png(
    space: Workspace, title: str = "", chosen: Collection[int] | None = None, width: int = 900
) -> bytes:
    """`chosen` are the ids to highlight; by default, those that the solver would use."""
    from matplotlib.figure import Figure

    if chosen is None:
        chosen = {i for part in space.solution.parts for c in part.chosen for i in c.object_ids}
    figure = Figure(figsize=(9, 7.5), dpi=width / 9)
    axes = figure.add_axes((0.06, 0.06, 0.92, 0.86), aspect="equal")
    _draw_floor(axes, space)
    _draw_rooms(axes, space)
    _draw_objects(axes, space, chosen)
    _draw_motion(axes, space)
    # Matplotlib's own wrapping reads dollar signs as mathematics, whatever it is told.
    axes.set_title(textwrap.fill(_drawable(title), 105), fontsize=10, parse_math=False)
    axes.set_xlabel("metres", fontsize=8)
    axes.tick_params(labelsize=8)
    buffer = io.BytesIO()
    figure.savefig(buffer, format="png", metadata={"Software": None})
    return buffer.getvalue()


def answer_png(space: Workspace, answer: VLMOutput | None) -> bytes:
    """The map under its question, with the answer's objects highlighted."""
    picked = [i for ids in space.state["route"]["picks"] for i in ids] if space.task else []
    if answer and answer.kind == "object_reference":
        picked = [answer.object_id]
    return map_png(space, space.state.get("question", "")[:200], picked or None)


def _drawable(text: str) -> str:
    """With a box for each letter that the font lacks, about which matplotlib would warn."""
    from matplotlib import font_manager

    font = font_manager.get_font(font_manager.findfont(font_manager.FontProperties()))
    letters = (letter if letter.isprintable() else " " for letter in text)
    return "".join(letter if font.get_char_index(ord(letter)) else "\u25a1" for letter in letters)


def _draw_rooms(axes: Axes, space: Workspace) -> None:
    for room in space.rooms():
        if not room.nook:
            axes.plot(
                *room.outline.exterior.xy, color=_ROOM, lw=0.9, zorder=2, scalex=False, scaley=False
            )
        if room.name != "room" and not room.nook:
            middle = room.outline.representative_point()
            axes.text(
                middle.x, middle.y, room.name, color=_ROOM, ha="center", size=11, clip_on=True
            )


def _draw_floor(axes: Axes, space: Workspace) -> None:
    floor = space.maps.floor
    window = floor.known_window(margin=0.6)
    if not floor.open[window].size:
        return
    occupied = floor.occupied[window]
    shade = np.select(
        [occupied & (floor.height[window] > 1.3), occupied, floor.open[window]], [3, 2, 1]
    )
    pixels = np.array([_UNKNOWN, _OPEN, _LOW, _TALL], np.uint8)[shade.T]
    axes.imshow(
        pixels, origin="lower", extent=floor.grid.part(window).extent, interpolation="nearest"
    )


def _draw_objects(axes: Axes, space: Workspace, chosen: Collection[int]) -> None:
    items = [
        item for item in space.known.values() if item.confidence >= 0.5 or item.object_id in chosen
    ]
    items.sort(key=lambda item: (item.object_id not in chosen, -item.confidence))
    for rank, item in enumerate(items):
        used = item.object_id in chosen
        color = _CHOSEN if used else _OBJECT
        axes.fill(
            *item.box.corners_xy.T,
            fc=color + "44",
            ec=color,
            lw=1.6 if used else 0.8,
            zorder=3 + used,
        )
        if rank < _MOST_NAMES:
            axes.annotate(
                _drawable(item.label if item.is_place else f"{item.label} {item.object_id}"),
                item.box.xy,
                xytext=(3, 4),
                textcoords="offset points",
                fontsize=8 if used else 7,
                color=color,
                zorder=6 + used,
                parse_math=False,
                bbox={"fc": "white", "ec": "none", "alpha": 0.7, "pad": 0.5},
            )
    for zone in space.keep_outs():
        if zone.certain and isinstance(zone.place, Gap):
            axes.plot(*np.array([zone.place.a, zone.place.b]).T, color=_AVOID, ls="--")
        elif zone.certain and not isinstance(zone.place, Gap):
            axes.plot(*zone.place.footprint.buffer(zone.radius).exterior.xy, color=_AVOID, ls="--")


def _draw_motion(axes: Axes, space: Workspace) -> None:
    track = places([*space.track, space.xy])
    axes.plot(*track.T, color=_TRACK, lw=1.8, label="track", zorder=5)
    axes.plot(*places(space.looks).T, ".", color=_TRACK, ms=7, label="looks", zorder=5)
    axes.plot(*track[0], "s", color=_TRACK, mfc="white", label="start", zorder=5)
    if space.leg and len(space.leg.path):
        axes.plot(*space.leg.path.T, ":", color=_TRACK, label="plan", zorder=5)
    yaw = np.degrees(space.pose.yaw) if space.pose else 0
    axes.plot(
        *track[-1], marker=(3, 0, yaw - 90), ms=12, color="black", ls="", label="robot", zorder=8
    )
    for number, offer in enumerate(space.state.get("viewpoints", ()), 1):
        x, y = offer["xy"]
        axes.text(x, y, f"V{number}", ha="center", va="center", color="#862e9c", weight="bold")
    axes.legend(loc="upper right", fontsize=7, markerscale=0.7)
