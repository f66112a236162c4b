"""Where Rerun's viewer puts each part of a run."""

from __future__ import annotations

from typing import Any

import numpy as np

from xiao_hei_vln.errors import require

TIMELINE = "seconds"
PICTURES = 2  # of one request


def layout(track: np.ndarray) -> Any:
    """The panorama over the world, the reasoning beside them. `track` is N x 3, to aim the eye."""
    rrb = require("rerun.blueprint", "replay")
    so_far = rrb.VisibleTimeRanges(
        timeline=TIMELINE,
        start=rrb.TimeRangeBoundary.infinite(),
        end=rrb.TimeRangeBoundary.cursor_relative(),
    )
    low, high = (track.min(axis=0), track.max(axis=0)) if len(track) else np.zeros((2, 3))
    middle, reach = (low + high) / 2, 6 + 0.6 * float((high - low).max())
    world = rrb.Spatial3DView(
        origin="world",
        name="Map",
        background=(20, 22, 26),
        line_grid=False,
        eye_controls=rrb.EyeControls3D(
            position=middle + reach * np.array([0, -0.6, 1.0]), look_target=middle
        ),
        overrides=dict.fromkeys(["world/track", "world/lidar", "world/looks"], so_far),
    )

    def text(entity: str, name: str) -> Any:
        return rrb.TextDocumentView(origin=entity, name=name)

    def pictures(entity: str, name: str) -> Any:
        return rrb.Spatial2DView(origin=entity, name=name, background=(20, 22, 26))

    sent = rrb.Tabs(
        text("policy/prompt", "Prompt"),
        rrb.Vertical(
            *(pictures(f"policy/pictures/{n}", f"Picture {n + 1}") for n in range(PICTURES)),
            name="Pictures sent",
        ),
        rrb.Vertical(
            pictures("eyes/pictures/0", "Picture"),
            rrb.Horizontal(text("eyes/prompt", "Prompt"), text("eyes/reply", "Reply")),
            name="Boxes from the model",
        ),
    )
    history = rrb.Tabs(
        rrb.TextLogView(origin="events", name="Events"),
        rrb.TimeSeriesView(origin="confidence", name="Confidence"),
    )
    reasoning = [text("policy/rationale", "Rationale"), sent, text("policy/reply", "Reply")]
    return rrb.Blueprint(
        rrb.Horizontal(
            rrb.Vertical(pictures("camera", "Camera"), world, row_shares=[2, 3]),
            rrb.Vertical(*reasoning, history, row_shares=[2, 3, 2, 2]),
            column_shares=[3, 2],
        ),
        rrb.BlueprintPanel(state="collapsed"),
        rrb.SelectionPanel(state="collapsed"),
        rrb.TimePanel(state="collapsed", timeline=TIMELINE),
    )
