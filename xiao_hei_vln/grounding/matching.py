"""Scores every object against a phrase, from its innermost anchors outwards."""

from __future__ import annotations

from collections.abc import Iterable

import numpy as np

from xiao_hei_vln.grounding import relations
from xiao_hei_vln.grounding.attributes import color_fit
from xiao_hei_vln.grounding.fit import HOLDS, Fit, Link
from xiao_hei_vln.grounding.layout import Layout, Rows, ramp
from xiao_hei_vln.grounding.measures import size_fit, size_measure
from xiao_hei_vln.grounding.priors import (
    could_be,
    misread,
    odd_for_label,
    possible_shape,
    typical_size,
)
from xiao_hei_vln.grounding.ranking import rank_scores
from xiao_hei_vln.grounding.readings import EXTREMES
from xiao_hei_vln.language.lexicon import KIND_OF, LOOSE, noun_match, size_of
from xiao_hei_vln.language.task import SURROUNDINGS, Clause, Phrase

NO_ANCHOR = 0.15
_RELATIONS = {
    "on": relations.on,
    "in": relations.inside,
    "above": relations.above,
    "below": relations.below,
    "near": relations.near,
    "with": relations.having,
}


class Matcher:
    """Holds what the readings of one task share. `nouns` are all that the task names."""

    def __init__(self, scene: Layout, nouns: Iterable[str], *, counting: bool = False) -> None:
        self.scene = scene
        self._nouns = set(nouns)
        self._counting = counting
        self._named: dict[str, tuple[Rows, np.ndarray, float]] = {}
        self._fits: dict[str, Fit] = {}
        self._odd = odd_for_label(scene)
        self._with_rivals = [row for row, item in enumerate(scene.objects) if item.other_labels]

    def fit(self, phrase: Phrase) -> Fit:
        key = f"{phrase.describe()} {self.scene.robot_xy}"
        if key not in self._fits:
            self._fits[key] = self._match(phrase)
        return self._fits[key]

    def _match(self, phrase: Phrase) -> Fit:
        if phrase.noun not in self._named:
            self._named[phrase.noun] = self._name(phrase.noun)
        rows, named, support = self._named[phrase.noun]
        fit = Fit(phrase, rows, named, np.ones(len(rows)), support, stood_in=support < 1)
        peers = named >= HOLDS
        if not peers.any() and phrase.noun not in SURROUNDINGS:
            fit.missing = (phrase.noun,)
        if phrase.colors and len(rows):
            fits = [color_fit(self.scene, rows, color, peers) for color in phrase.colors]
            fit.meets = np.max([scores for scores, _ in fits], axis=0)
            fit.support *= 1.0 if any(told for _, told in fits) else 0.7
        if phrase.size and not phrase.size_rank and len(rows):
            fit.meets = fit.meets * size_fit(self.scene, rows, phrase.size, peers)
        # A ranking is among the objects that meet the other clauses, so it comes last.
        for clause in sorted(phrase.clauses, key=lambda clause: clause.relation in EXTREMES):
            link = self._link(fit, clause)
            fit.links.append(link)
            fit.meets = fit.meets * link.score
        if phrase.size and phrase.size_rank and len(rows):
            key = -size_measure(self.scene, rows, phrase.size)
            noise = 0.02 + 0.15 * self.scene.doubt[rows]
            fit.meets = fit.meets * self._rank(fit, key, noise, phrase.size_rank)
        return fit

    def _name(self, noun: str) -> tuple[Rows, np.ndarray, float]:
        """The objects that may carry a noun, how surely, and how well the best labels fit it."""
        scene = self.scene
        strong, loose = np.zeros((2, len(scene.objects)))
        spare = np.zeros(len(scene.objects), dtype=bool)
        for label, members in scene.rows_by_label.items():
            if match := noun_match(noun, label):
                # An object's own label applies unless the map has real doubts.
                belief = [min(1.0, 0.45 + scene.objects[row].label_confidence) for row in members]
                into = strong if match >= KIND_OF else loose
                into[members] = np.array(belief) * (
                    0.8 + 0.2 * match if match >= KIND_OF else match
                )
                spare[members] = not any(noun_match(n, label) >= KIND_OF for n in self._nouns)
        strong *= 1 - self._odd
        for row in self._with_rivals:
            item = scene.objects[row]
            left = 1 - self._odd[row] * item.label_confidence  # its size speaks for the rivals
            for label, chance in item.other_labels.items():
                if chance >= 0.1 * left and noun_match(noun, label) >= KIND_OF:
                    strong[row] = min(1.0, strong[row] + chance / left)
        support = 1.0
        credible = scene.trust * possible_shape(scene, np.arange(len(scene.objects)))
        if not (strong * credible >= HOLDS).any() and (loose * spare).any():
            # No label is the noun, so the nearest names that the task does not use stand in.
            best = (loose * spare).max()
            support = 0.7 if best >= LOOSE else 0.4
            strong = np.maximum(
                strong, (loose * spare >= 0.8 * best) * (0.9 if best >= 0.5 else 0.45)
            )
        peers = np.flatnonzero(strong * credible >= HOLDS)
        strong = np.maximum(strong, misread(scene, peers, self._odd))
        if size_of(noun):  # what cannot be what it is called may be this
            unlabelled = np.maximum(self._odd - 0.5, 0) * scene.confirmed
            strong = np.maximum(strong, unlabelled * (could_be(scene, noun) > 0.9))
        named = np.maximum(strong, 0.25 * loose**2) * credible
        rows = np.flatnonzero(named > 0)
        # Size tells a dining table from the other tables where the labels do not.
        unusual = (0.1 if support == 1 else 0.6) * (1 - typical_size(scene, rows, noun))
        return rows, named[rows] * (1 - unusual), support

    def _link(self, fit: Fit, clause: Clause) -> Link:
        link = Link(clause, np.ones(len(fit.rows)))
        if self._by_geometry(fit, link):
            link.score = np.maximum(1 - link.score if clause.negated else link.score, 0.02)
            return link
        link.anchors = [self.fit(anchor) for anchor in clause.anchors]
        for anchor in link.anchors:
            fit.missing += anchor.missing
            fit.idle += anchor.idle
            fit.support *= max(anchor.support * anchor.best, NO_ANCHOR)
        if not len(fit.rows):
            return link
        if not all(len(anchor.rows) for anchor in link.anchors):
            return self._unanchored(fit, link)
        if clause.relation in EXTREMES:
            self._extreme(fit, link)
        elif clause.relation == "between":
            self._between(fit, link)
        else:
            self._pairwise(fit, link)
        if clause.negated:
            link.score, link.partners = np.clip(1.2 - 1.4 * link.score, 0.02, 1.0), []
        return link

    def _by_geometry(self, fit: Fit, link: Link) -> bool:
        """Judge a clause about the floor, a wall or the ceiling, if it needs no such object."""
        clause, scene, rows = link.clause, self.scene, fit.rows
        surface = clause.anchors[0].noun if len(clause.anchors) == 1 else ""
        if surface not in SURROUNDINGS or clause.inverse:
            return False
        if surface == "room" or not len(rows):
            return True
        if clause.relation in ("on", "in"):
            link.score = relations.on_surface(scene, rows, surface)
            return True
        if surface == "wall" or scene.is_any(surface).any():
            return False
        height = scene.z[rows] if surface == "floor" else -scene.z[rows]
        if clause.relation in EXTREMES:
            key = height if clause.relation == "closest" else -height
            link.score = self._rank(fit, key, np.full(len(rows), 0.05), clause.rank)
        elif clause.relation == "near":
            link.score = np.interp(height - height.min(), [0.3, 1.2], [1.0, 0.1])
        return True

    def _unanchored(self, fit: Fit, link: Link) -> Link:
        """With no anchor in the map, keep every guess, but prefer those that could be right."""
        clause, scene = link.clause, self.scene
        seen = [anchor for anchor in link.anchors if len(anchor.rows)]
        if seen:
            side = Link(Clause(relation="near"), link.score, seen)
            self._pairwise(fit, side)
            link.score = 0.5 + 0.5 * side.score
        elif clause.negated:
            pass
        elif clause.relation in ("on", "above") and not clause.inverse:
            low = noun_match("carpet", clause.anchors[0].noun) >= LOOSE
            on_floor = relations.on_surface(scene, fit.rows, "floor")
            link.score = 1 - 0.6 * (1 - on_floor if low else on_floor)
        elif (clause.inverse or clause.relation == "with") and not clause.anchors[0].definite:
            # "Chairs with pillows on them" does not imply that there are pillows.
            link.score = link.score * (0.45 if fit.phrase.plural else 1.0)
        return link

    def _pairwise(self, fit: Fit, link: Link) -> None:
        scene, clause, anchor = self.scene, link.clause, link.anchors[0]
        weight = anchor.as_anchor()
        backwards = clause.inverse or clause.relation == "with"
        items, bases = (anchor, fit) if backwards else (fit, anchor)
        places = scene.nearby(items.rows, bases.rows)
        if not backwards and len(bases.rows) > places.shape[1]:
            best = np.argsort(-weight, kind="stable")[:3]
            places = np.hstack([places, np.broadcast_to(best, (len(places), 3))])
        item, base = items.rows[:, None], bases.rows[places]
        score = _RELATIONS[clause.relation](scene, item, base) * (item != base)
        if clause.relation in ("on", "in") or (clause.relation == "near" and self._counting):
            # A cup at the edge of two tables is on the one that it fits better.
            rival = (score * (bases.named[places] >= HOLDS)).max(axis=1, keepdims=True)
            score = score * np.minimum(score / np.maximum(rival, 1e-9), 1.0) ** 2
        # Where the relation fails, the nearer object is still the better guess.
        score = np.maximum(score, (0.04 + 0.1 / (1 + scene.distance(item, base))) * (item != base))
        if backwards:
            score = score * weight[:, None]
            order = np.argsort(score, axis=None, kind="stable")
            owner, holder = places.ravel()[order], np.unravel_index(order, score.shape)[0]
            link.score, partner = np.full(len(fit.rows), 1e-3), np.full(len(fit.rows), -1)
            last = len(owner) - 1 - np.unique(owner[::-1], return_index=True)[1]
            link.score[owner[last]] = score.ravel()[order[last]]
            partner[owner[last]] = anchor.rows[holder[last]]
            if (wanted := anchor.phrase.number or 1) > 1:
                held = np.bincount(places[score >= HOLDS], minlength=len(fit.rows))
                link.score *= np.where(held == wanted, 1.0, np.where(held > wanted, 0.7, 0.45))
        else:
            score = score * weight[places]
            pick = np.arange(len(score)), score.argmax(axis=1)
            link.score, partner = score[pick], base[pick]
        link.partners = [np.where(partner == fit.rows, -1, partner)]

    def _between(self, fit: Fit, link: Link) -> None:
        scene, item = self.scene, fit.rows[:, None, None]
        sides, weights = [], []
        for anchor in (link.anchors[0], link.anchors[-1]):
            weight = anchor.as_anchor()
            likely = np.flatnonzero(weight >= min(0.1, np.sort(weight)[-2:][0]))
            places = likely[scene.nearby(fit.rows, anchor.rows[likely], limit=6)]
            sides.append(anchor.rows[places])
            weights.append(weight[places])
        first, second = sides[0][:, :, None], sides[1][:, None, :]
        score = relations.between(scene, item, first, second)
        score = score * weights[0][:, :, None] * weights[1][:, None, :]
        score = score * ((first != second) & (item != first) & (item != second))
        each = np.arange(len(score))
        one, other = np.unravel_index(score.reshape(len(score), -1).argmax(axis=1), score.shape[1:])
        found = score[each, one, other] > 0
        # With no pair to stand between, the other side has not been seen, which is no poor fit.
        link.score = np.where(found, np.maximum(score[each, one, other], 1e-3), NO_ANCHOR)
        link.partners = [
            np.where(found, side, -1) for side in (sides[0][each, one], sides[1][each, other])
        ]

    def _extreme(self, fit: Fit, link: Link) -> None:
        scene, rows = self.scene, fit.rows
        if link.anchors:
            anchor = link.anchors[0]
            weight = anchor.as_anchor()
            singled_out = anchor.phrase.definite and not anchor.phrase.plural
            sure = (weight >= HOLDS) & (weight >= 0.8 * weight.max() * singled_out)
            marks = anchor.rows[sure]
            mark = marks[scene.nearby(rows, marks, limit=4)]
            # The challenge ranks by centres, but the centre of a long window means little.
            long = 0.5 * ramp(scene.half_long[mark], 1.5, 3.0)
            apart = (1 - long) * scene.distance(rows[:, None], mark)
            apart += long * scene.gap(rows[:, None], mark)
            apart = np.where(mark == rows[:, None], np.inf, apart)
            pick = np.arange(len(rows)), apart.argmin(axis=1)
            itself = np.isinf(apart[pick])
            link.distance = np.where(itself, 0.0, apart[pick])
            link.partners = [np.where(itself, -1, mark[pick])]
            fit.meets = fit.meets * np.where(itself, 0.01, 1.0)
        else:
            link.distance = np.hypot(
                scene.x[rows] - scene.robot_xy[0], scene.y[rows] - scene.robot_xy[1]
            )
        key = link.distance if link.clause.relation == "closest" else -link.distance
        link.score = self._rank(fit, key, 0.03 + 0.15 * scene.doubt[rows], link.clause.rank)

    def _rank(self, fit: Fit, key: np.ndarray, noise: np.ndarray, rank: int) -> np.ndarray:
        how_many = fit.phrase.number if fit.phrase.plural else 1
        score, chance, contenders = rank_scores(key, fit.value, noise, rank, how_many)
        fit.support *= chance
        fit.idle += contenders < 2
        return score
