"""Why an object was picked, in a few words."""

from __future__ import annotations

import numpy as np

from xiao_hei_vln.grounding.fit import HOLDS, Fit, Link
from xiao_hei_vln.grounding.layout import Layout
from xiao_hei_vln.language.task import ORDINALS


def explain(scene: Layout, fit: Fit, place: int) -> tuple[list[int], list[str]]:
    """The anchors' rows for one of a fit's objects, and a few words for each piece of evidence."""
    row, phrase = int(fit.rows[place]), fit.phrase
    item = scene.objects[row]
    anchors: list[int] = []
    notes = []
    if fit.named[place] < HOLDS:
        notes.append(f"labelled {item.label}")
    if phrase.colors:
        notes.append(f"looks {item.color_name}" if item.color_name else "colour unknown")
    if phrase.size:
        notes.append(" x ".join(f"{side:.2f}" for side in item.box.size) + " m")
    for link in fit.links:
        partners = [int(side[place]) for side in link.partners if side[place] >= 0]
        note = _clause_note(scene, link, place, row, partners)
        anchors += partners
        for partner, anchor in zip(partners, link.anchors, strict=False):
            if anchor.links and partner in anchor.rows:
                deeper, more = explain(scene, anchor, int(np.searchsorted(anchor.rows, partner)))
                anchors += deeper
                note += f" ({'; '.join(more)})"
        notes.append(note)
    return list(dict.fromkeys(anchors)), notes


def _clause_note(scene: Layout, link: Link, place: int, row: int, partners: list[int]) -> str:
    clause, holds = link.clause, link.score[place] >= HOLDS
    names = " and ".join(map(scene.name, partners))
    if unseen := [anchor.phrase.noun for anchor in link.anchors if not len(anchor.rows)]:
        return f"no {' or '.join(unseen)} seen"
    if link.distance is not None and not clause.negated:
        rank = "" if clause.rank == 1 else f"{ORDINALS[clause.rank - 1]} "
        verdict = f", the {rank}{clause.relation}" if holds else ""
        return f"{link.distance[place]:.1f} m from {names or 'the robot'}{verdict}"
    if not partners:
        return clause.describe() if holds else f"fails: {clause.describe()}"
    if clause.relation == "near" and not scene.is_place[partners[0]]:
        gap = float(scene.gap(np.array(row), np.array(partners[0])))
        return f"{'near' if holds else 'not near'} {names}, gap {gap:.1f} m"
    words = ("" if holds != clause.negated else "not ") + clause.words
    return f"{names} is {words} it" if clause.inverse else f"{words} {names}"
