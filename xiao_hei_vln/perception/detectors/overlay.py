"""Draws detections on their panorama or plain frame."""

from __future__ import annotations

import colorsys
from collections.abc import Sequence

import numpy as np
from PIL import Image, ImageDraw, ImageFont

from xiao_hei_vln.detection import PANORAMA_HEIGHT, PANORAMA_WIDTH, Detection


def annotate(rgb: np.ndarray, detections: Sequence[Detection], plain: bool = False) -> Image.Image:
    """The picture with a colour for each label. A box with several shows its best.

    A panorama becomes 1920 x 640, and a `plain` frame keeps its size.
    """
    best = {item.bbox_xyxy: item for item in sorted(detections, key=lambda item: item.score)}
    shown = sorted(best.values(), key=lambda item: item.score)  # The surest are drawn on top.
    labels = sorted({item.label for item in shown})
    colors = {label: _color(index) for index, label in enumerate(labels)}

    picture = Image.fromarray(rgb)
    picture = picture if plain else picture.resize((PANORAMA_WIDTH, PANORAMA_HEIGHT))
    draw = ImageDraw.Draw(picture)
    for item in shown:
        left, top, right, bottom = item.window
        for turn in (0,) if plain else (0, PANORAMA_WIDTH):
            if item.mask is not None:
                tint = Image.fromarray(item.mask.astype(np.uint8) * 90)
                picture.paste(colors[item.label], (left - turn, top), tint)
            draw.rectangle((left - turn, top, right - turn, bottom), None, colors[item.label], 2)
    font = ImageFont.load_default(12)
    for item in shown:
        text = f"{' '.join(item.label.split())[:40]} {item.score:.2f}"
        width = draw.textlength(text, font) + 4
        x, y = min(item.window[0], picture.width - width), max(item.window[1] - 14, 0)
        draw.rectangle((x, y, x + width, y + 14), colors[item.label])
        draw.text((x + 2, y), text, "black", font)
    return picture


def _color(index: int) -> tuple[int, ...]:
    """Light enough for black text. Golden-ratio steps keep neighbouring hues far apart."""
    return tuple(round(255 * part) for part in colorsys.hsv_to_rgb(index * 0.618 % 1, 0.65, 1))
