"""Why an object was picked, in a few words."""

from __future__ import annotations

import numpy as np

from xiao_hei_vln.grounding.matching.fit import HOLDS, Fit, Link
from xiao_hei_vln.grounding.spatial.layout import Layout
from xiao_hei_vln.language.task import ORDINALS


def explain(scene: Layout, fit: Fit, place: int) -> tuple[list[int], list[str]]:
    """The anchors' rows for one of a fit's objects, and a few words for each piece of evidence."""
    row, phrase = int(fit.rows[place]), fit.phrase
    item = scene.objects[row]
    anchors: list[int] = []
    notes = []
    if fit.label_fit[place] < HOLDS:
        notes.append(f"labelled {item.label}")
    adjectives = [word for word in (*phrase.colors, *phrase.qualities) if word in item.verdicts]
    notes += [_verdict_note(word, item.verdicts[word]) for word in adjectives]
    if phrase.colors and not set(phrase.colors) & set(adjectives):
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
    if (verdicts := scene.objects[row].verdicts) and verdicts.get(clause.gist) == holds:
        return _verdict_note(clause.gist, bool(holds))
    if unseen := [anchor.phrase.noun for anchor in link.anchors if not len(anchor.rows)]:
        return f"no {' or '.join(unseen)} seen for certain"
    if link.distance is not None and not clause.negated:
        rank = "" if clause.rank == 1 else f"{ORDINALS[clause.rank - 1]} "
        verdict = f", the {rank}{clause.relation}" if holds else ""
        return f"{link.distance[place]:.1f} m from {names or 'the robot'}{verdict}"
    if not partners:
        return clause.describe() if holds else f"fails: {clause.describe()}"
    if not (holds or clause.negated) and _is_unlikely(link.anchors[0], partners[0]):
        return f"{names} is nearest, and may not be the {link.anchors[0].phrase.noun} meant"
    if clause.relation == "near" and not scene.is_place[partners[0]]:
        gap = float(scene.gap(np.array(row), np.array(partners[0])))
        return f"{'near' if holds else 'not near'} {names}, gap {gap:.1f} m"
    words = ("" if holds != clause.negated else "not ") + clause.words
    return f"{names} is {words} it" if clause.inverse else f"{words} {names}"


def _is_unlikely(anchor: Fit, row: int) -> bool:
    """Whether a clause fails for its anchor's own words, whatever the geometry."""
    return bool((anchor.as_anchor()[anchor.rows == row] < HOLDS).any())


def _verdict_note(words: str, holds: bool) -> str:
    return f"judged by eye{'' if holds else ' not'} to be {words}"
