"""Lets the scene choose among a phrase's readings, and turns the winner into a Grounding."""

from __future__ import annotations

import math
from dataclasses import replace
from typing import Literal

import numpy as np

from xiao_hei_vln.grounding.evidence import explain, lookalikes, sought, suspects, where_to_look
from xiao_hei_vln.grounding.fit import HOLDS, Fit
from xiao_hei_vln.grounding.layout import Layout
from xiao_hei_vln.grounding.matching import Matcher
from xiao_hei_vln.grounding.priors import far_fetched, in_context
from xiao_hei_vln.grounding.readings import readings
from xiao_hei_vln.grounding.solution import Candidate, Grounding
from xiao_hei_vln.language.lexicon import room_kind
from xiao_hei_vln.language.task import Phrase

# "one" wants the object that the words single out; "all" wants each that fits.
Wanted = Literal["one", "all"]
MAX_RUNNERS_UP = 24
_GROUP_RADIUS = 1.3


def best_reading(matcher: Matcher, phrase: Phrase, wanted: Wanted, *, target: bool = False) -> Fit:
    """The fit of the likeliest reading. The others break its ties, and lower its support."""
    options = readings(phrase, counting=wanted == "all")
    matcher.view = phrase.view
    fits = [matcher.fit(reading, target=target) for _, reading in options]
    if len(fits) == 1 or not len(fits[0].rows):
        return fits[0]
    weights = np.array(
        [prior * _plausibility(fit, wanted) for (prior, _), fit in zip(options, fits, strict=True)]
    )
    weights /= weights.sum()
    fit = fits[int(weights.argmax())]
    if wanted == "all":
        agree = [np.array_equal(other.accepted(), fit.accepted()) for other in fits]
    else:
        votes = weights @ np.array([other.meets / max(other.meets.max(), 1e-9) for other in fits])
        fit = replace(fit, meets=fit.meets * (0.6 + 0.4 * votes / max(votes.max(), 1e-9)))
        top = fit.value.argmax()
        agree = [other.value[top] >= 0.9 * other.best for other in fits]
    return replace(fit, support=fit.support * float((weights**2)[agree].sum() / (weights**2).sum()))


def _plausibility(fit: Fit, wanted: Wanted) -> float:
    """A speaker picks words that are true, that are needed, and that single out one object."""
    truth = max(fit.best, 0.4 if wanted == "all" else 1e-6)
    unique = 1.0 if wanted == "all" else share(fit) ** 0.6
    return truth * fit.support**0.5 * 0.7**fit.idle * unique + 1e-12


def share(fit: Fit) -> float:
    """The best object's share of belief. Any of them will do for "a chair" or "the chairs"."""
    if fit.best <= 0 or fit.phrase.plural or not fit.phrase.definite:
        return 1.0
    return float(1 / ((fit.value / fit.best) ** 8).sum())


def select(
    matcher: Matcher, phrase: Phrase, wanted: Wanted, *, wary: bool = False, target: bool = False
) -> Grounding:
    scene = matcher.scene
    fit = best_reading(matcher, phrase, wanted, target=target)
    is_answer = target or (wanted == "all" and not wary)
    fit = fit if wary else in_context(scene, fit)
    value = fit.value
    order = np.argsort(-value, kind="stable")
    if not (is_answer or wary):  # An answer must be given, but a step can be skipped.
        order = order[~far_fetched(scene, fit)[order]]
    if wanted == "all":
        taken, confidence = _take_all(scene, fit)
        order = np.concatenate([order[taken[order]], order[~taken[order]]])
        count = int(taken.sum())
    else:
        count = min(1, len(order))
        confidence = (
            fit.support * share(fit) * float(np.interp(fit.best, [0, 0.4, 0.8], [0, 0.3, 1]))
        )
    candidates = []
    for place in order[: count + MAX_RUNNERS_UP]:
        anchors, notes = explain(scene, fit, int(place))
        candidates.append(
            Candidate(
                object_ids=(scene.objects[fit.rows[place]].object_id,),
                score=float(value[place]) * fit.support**0.5,
                anchor_ids=tuple(
                    scene.objects[row].object_id for row in anchors if not scene.is_place[row]
                ),
                why="; ".join(notes) or f"labelled {scene.objects[fit.rows[place]].label}",
            )
        )
    if is_answer:
        confidence *= _perceived(scene, candidates[:count], boxed=wanted == "one")
    focus, open_ended = where_to_look(scene, fit, every=wanted == "all")
    return Grounding(
        candidates=tuple(candidates),
        chosen=tuple(candidates[:count]),
        confidence=confidence,
        missing=tuple(dict.fromkeys(fit.missing)),
        unused=unused_words(fit),
        focus=tuple(focus),
        open_ended=open_ended,
        suspects=tuple(suspects(scene, fit, every=wanted == "all").items()),
        lookalikes=lookalikes(scene, sought(scene, fit, wary=wary), focus),
    )


def _perceived(scene: Layout, chosen: list[Candidate], *, boxed: bool) -> float:
    """The doubt that is left in the objects of an answer, which a good fit does not remove."""
    ids = {i for each in chosen for i in (*each.object_ids, *each.anchor_ids)}
    items = [item for item in scene.objects if item.object_id in ids]
    # The root, since fitting the words speaks for each of them too.
    belief = math.prod(item.confidence * item.label_confidence for item in items) ** 0.5
    for item in items if boxed else ():
        if item.object_id in chosen[0].object_ids:
            belief *= float(np.interp(item.box_quality, [0.2, 0.7], [0.6, 1]))
    return belief


def unused_words(fit: Fit) -> tuple[str, ...]:
    """An anchor that was not found has narrowed nothing either."""
    anchors = [noun for noun in fit.missing if noun != fit.phrase.noun]
    return tuple(dict.fromkeys([*fit.unused, *anchors]))


def _take_all(scene: Layout, fit: Fit) -> tuple[np.ndarray, float]:
    """Which rows to count, and the chance that each of those decisions is right."""
    taken = fit.accepted()
    if taken.any() and _lost_its_place(fit):
        # Things on one unseen piece of furniture stand together, so guess the largest group.
        places = np.flatnonzero(taken)
        rows = fit.rows[places]
        together = scene.distance(rows[:200, None], rows) < _GROUP_RADIUS
        taken[places] = together[together.sum(axis=1).argmax()]
    chance = np.interp(fit.meets, [0.2, HOLDS, 0.75], [0, 0.5, 1])
    chance = chance * np.interp(fit.named, [0.05, 0.3, HOLDS, 0.9], [0, 0.3, 0.5, 1])
    confidence = fit.support * float(np.prod(np.maximum(chance, 1 - chance)))
    if fit.phrase.number and taken.sum() != fit.phrase.number:
        # "The two vases" says how many there are, so a doubtful one may make up the number.
        best = np.argsort(-fit.value - taken, kind="stable")[: fit.phrase.number]
        taken = np.isin(np.arange(len(taken)), best) & (fit.meets >= HOLDS)
        confidence *= 0.5
    # Questions seldom ask about what is absent, so a count of none is likelier a miss.
    return taken, confidence * (1.0 if taken.any() else 0.3 if fit.missing else 0.7)


def _lost_its_place(fit: Fit) -> bool:
    return any(
        anchor.phrase.definite and any(not len(part.rows) for part in _nested(anchor))
        for link in fit.links
        if not link.clause.negated
        and not room_kind(link.clause.anchors[0].noun if link.anchors else "")
        for anchor in link.anchors
        if anchor.missing
    )


def _nested(fit: Fit) -> list[Fit]:
    return [fit, *(part for link in fit.links for a in link.anchors for part in _nested(a))]
