"""A track as the rest of the agent sees it."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from xiao_hei_vln.colors import COLOR_NAMES, as_people_see
from xiao_hei_vln.perception.mapping.tracking.belief import Belief
from xiao_hei_vln.perception.mapping.tracking.track import Track
from xiao_hei_vln.scene_graph import SceneObject

# Metres. A thin thing's box is widened by the error of its position, or it may miss the thing.
_RANGE_ERROR = 0.02


def describe(item: Track, belief: Belief, now: float) -> SceneObject:
    (label, label_confidence), *rivals = belief.labels.items()
    measurements = item.measurements
    weights = np.array([(1 + 3 * each.masked) / (1 + each.distance) for each in measurements])
    colors = np.array([each.color for each in measurements])
    # A measurement that took in a neighbour has its colours too, and agrees less with the rest.
    weights *= (colors[:, 3:] @ (weights @ colors[:, 3:])) ** 2
    shares = weights @ colors[:, 3:] / weights.sum()
    shares = as_people_see(shares)
    main = int(shares.argmax())
    red, green, blue = (
        round(value) for value in colors[(colors[:, 3 + main] * weights).argmax(), :3]
    )
    length, width, height = np.hypot(item.fit.box.size, _RANGE_ERROR).tolist()
    ticks = sorted({each.tick_id for each in measurements})
    presence = item.persistence.chance(label, now)
    return SceneObject(
        object_id=item.object_id,
        label=label,
        box=replace(item.fit.box, size=(length, width, height)),
        confidence=belief.confidence * presence,
        presence=presence,
        seen_at=item.persistence.seen_at,
        is_remembered=item.persistence.is_unchecked,
        other_labels={name: share for name, share in rivals if share >= 0.01},
        label_confidence=label_confidence,
        color_rgb=(red, green, blue),
        color_name=COLOR_NAMES[main],
        color_shares={
            name: share
            for name, share in zip(COLOR_NAMES, shares.tolist(), strict=True)
            if share >= 0.05
        },
        box_quality=item.fit.quality,
        seen_from=tuple((look.x, look.y) for look in item.looks.values() if look.votes),
        first_tick_id=item.first_tick_id,
        last_tick_id=ticks[-1],
        observing_viewpoint_ids=tuple(ticks),
    )
