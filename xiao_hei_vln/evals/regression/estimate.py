"""The requests and tokens of a verdict on a model, from requests that are rendered and not sent."""

from __future__ import annotations

import statistics
from contextlib import closing
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from xiao_hei_vln.detection import PANORAMA_HEIGHT, PANORAMA_WIDTH
from xiao_hei_vln.evals.regression.points import BUNDLED, PICTURED, load_points
from xiao_hei_vln.models.client import ModelClient
from xiao_hei_vln.models.detection.vlm_detector import VlmDetector
from xiao_hei_vln.models.providers.backend import MissingBackend
from xiao_hei_vln.models.request import estimate_tokens
from xiao_hei_vln.prompts.render import Prompts
from xiao_hei_vln.settings import Settings


@dataclass(frozen=True)
class Typical:
    """An episode's calls and looks, the tokens of a reply and a box, and the boxes in a reply."""

    calls: int = 8
    looks: int = 14
    reply: int = 80
    box: int = 32
    boxes_of_a_survey: int = 40
    boxes_of_a_question: int = 10


TYPICAL = Typical()
_LABELS = ["chair", "table", "sofa", "pillow", "picture", "lamp", "cabinet", "potted plant"]


class Cost(NamedTuple):
    requests: int
    input_tokens: int
    output_tokens: int


def estimate(settings: Settings, *, views: int, repeats: int, episodes: int) -> dict[str, Cost]:
    points, prompts = load_points([BUNDLED, PICTURED]), Prompts(settings.prompt_dir)
    # A client with the settings' limits and nothing behind it.
    with closing(ModelClient(MissingBackend(settings, "this is an estimate"))) as client:
        edge, blank = (
            client.image_long_edge,
            np.zeros((PANORAMA_HEIGHT, PANORAMA_WIDTH, 3), np.uint8),
        )
        look = estimate_tokens(VlmDetector(client).request(blank, _LABELS), edge)
        sizes = [estimate_tokens(point.request(prompts, client), edge) for point in points]
    pictured = (
        size for size, point in zip(sizes, points, strict=True) if point.topic == "pictures"
    )
    decision, box = round(statistics.median(pictured)), TYPICAL.box
    cases, calls, looks = repeats * len(points), episodes * TYPICAL.calls, episodes * TYPICAL.looks
    return {
        "Boxes": Cost(views, views * look, views * TYPICAL.boxes_of_a_survey * box),
        "Decisions": Cost(cases, repeats * sum(sizes), cases * TYPICAL.reply),
        "Points": Cost(calls, calls * decision, calls * TYPICAL.reply),
        "Points, its own boxes": Cost(
            looks, looks * look, looks * TYPICAL.boxes_of_a_question * box
        ),
    }
