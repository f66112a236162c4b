"""Scores one clause for each object of a phrase, given the fit of the clause's anchors."""

from __future__ import annotations

import numpy as np

from xiao_hei_vln.grounding.matching.attributes import color_fit
from xiao_hei_vln.grounding.matching.fit import HOLDS, Fit, Link
from xiao_hei_vln.grounding.matching.readings import EXTREMES
from xiao_hei_vln.grounding.spatial import relations, sides
from xiao_hei_vln.grounding.spatial.fronts import Fronts
from xiao_hei_vln.grounding.spatial.layout import Layout, Rows, ramp
from xiao_hei_vln.grounding.spatial.viewer import Viewer
from xiao_hei_vln.language.lexicon import LOOSE, noun_match, room_kind
from xiao_hei_vln.language.task import SIDES, Clause

NO_ANCHOR = 0.15
_ROUND_THE_WALL = 2.0  # metres that a wall adds to the way between two things
_MOST_ANCHORS = 12  # for the relations that are judged one anchor at a time
_RELATIONS = {
    "on": relations.on,
    "in": relations.inside,
    "above": relations.above,
    "below": relations.below,
    "near": relations.near,
    "with": relations.having,
}


class Linker:
    def __init__(self, scene: Layout, fronts: Fronts, *, counting: bool) -> None:
        self.scene = scene
        self._fronts = fronts
        self._counting = counting

    def score(self, fit: Fit, link: Link, viewer: Viewer | None) -> None:
        """Fill in the link's score, or for a ranking its key."""
        clause = link.clause
        if not all(len(anchor.rows) for anchor in link.anchors):
            self._unanchored(fit, link)
            return
        rooms = [side.rows[0] in self.scene.rooms for side in (fit, *link.anchors[:1])]
        if clause.relation in EXTREMES:
            self._extreme(fit, link, viewer)
            return
        if any(rooms) and clause.relation in _RELATIONS and clause.distance is None:
            self._in_room(fit, link)
        elif clause.relation == "between" or (
            clause.relation == "middle" and link.anchors[0].phrase.plural
        ):
            self._between(fit, link)
        elif clause.relation in _RELATIONS and clause.distance is None:
            self._pairwise(fit, link)
        else:
            self._directed(fit, link, viewer)
        if clause.negated and clause.relation != "facing":
            # Of two that both pass, the one that is farther from failing is the better guess.
            link.score = np.clip(1.2 - 1.4 * link.score, 0.02, 1.0) * (1 - 0.1 * link.score)
            link.partners = []

    def _in_room(self, fit: Fit, link: Link) -> None:
        scene, anchor = self.scene, link.anchors[0]
        holders, things = (anchor, fit) if anchor.rows[0] in scene.rooms else (fit, anchor)
        ids = [scene.objects[row].object_id for row in things.rows]
        inside = np.array([[i in scene.rooms[row].object_ids for row in holders.rows] for i in ids])
        score = np.where(inside, 1.0, 0.03)
        if link.clause.relation == "near":
            score = np.maximum(
                score, 0.8 * relations.near(scene, things.rows[:, None], holders.rows)
            )
        score = (score if things is fit else score.T) * anchor.as_anchor()
        link.score, link.partners = score.max(axis=1), [anchor.rows[score.argmax(axis=1)]]

    def _directed(self, fit: Fit, link: Link, viewer: Viewer | None) -> None:
        scene, clause, anchor = self.scene, link.clause, link.anchors[0]
        weight, leaders = anchor.as_anchor(), fit.contenders()[:50]
        gap = scene.gap_xy(anchor.rows[:, None], leaders).min(axis=1)
        places = np.argsort(-weight / (1 + 0.1 * gap), kind="stable")[
            : _MOST_ANCHORS * (8 if self._counting else 1)
        ]
        others = anchor.rows[places]
        if clause.inverse:
            score = np.zeros((len(fit.rows), len(others)))
            for place in np.argsort(-fit.value, kind="stable")[: 8 * _MOST_ANCHORS]:
                score[place] = self._towards(others, int(fit.rows[place]), clause, viewer)
        else:
            score = np.array(
                [self._towards(fit.rows, int(row), clause, viewer) for row in others]
            ).T
        floor = _failing(scene, fit.rows[:, None], others)
        score = np.maximum(score, floor) * weight[places] * (fit.rows[:, None] != others)
        link.score, partner = np.maximum(score.max(axis=1), 1e-3), others[score.argmax(axis=1)]
        link.partners = [np.where(partner == fit.rows, -1, partner)]

    def _towards(
        self, items: Rows, anchor: int, clause: Clause, viewer: Viewer | None
    ) -> np.ndarray:
        scene, fronts = self.scene, self._fronts
        if clause.relation in SIDES:
            towards = sides.direction(fronts, anchor, clause, viewer)
            return sides.beside(scene, items, anchor, towards, clause)
        if clause.relation == "opposite":
            return sides.opposite(scene, fronts, items, anchor)
        if clause.relation == "facing":
            return sides.facing(scene, fronts, items, anchor, away=clause.negated)
        if clause.distance is None:
            return sides.on_part(scene, items, anchor, clause.relation)
        if clause.relation == "away":
            return sides.at_distance(scene.gap_xy(items, np.array(anchor)), clause.distance)
        return sides.within(scene, items, anchor, clause.distance)

    def _unanchored(self, fit: Fit, link: Link) -> None:
        """Score a link whose anchor is not in the map, by which rows could still meet it."""
        clause, scene = link.clause, self.scene
        backwards = clause.inverse or clause.relation == "with"
        seen = [anchor for anchor in link.anchors if len(anchor.rows)]
        if seen and clause.relation == "between":
            side = Link(Clause(relation="near"), link.score, seen)
            self._pairwise(fit, side)
            link.score = 0.5 + 0.5 * side.score
        elif room_kind(clause.anchors[0].noun):
            # What stands in a room of another kind is not in this one.
            named = [room for room in scene.rooms.values() if room.name != "room" and not room.nook]
            elsewhere = frozenset().union(*(room.object_ids for room in named))
            ids = [scene.objects[row].object_id for row in fit.rows]
            link.score = np.where([i in elsewhere and not clause.negated for i in ids], 0.3, 1.0)
        elif clause.negated:
            pass
        elif backwards and clause.anchors[0].colors and not self._counting:
            # "The bed with the blue cover" is at least partly blue.
            fits, _ = color_fit(scene, fit.rows, clause.anchors[0].colors[0], fit.peers)
            link.score = 0.6 + 0.4 * fits
        elif clause.relation in ("on", "above") and not clause.inverse:
            low = noun_match("carpet", clause.anchors[0].noun) >= LOOSE
            on_floor = relations.on_surface(scene, fit.rows, "floor")
            link.score = 1 - 0.6 * (1 - on_floor if low else on_floor)
        elif backwards and not clause.anchors[0].definite:
            # "Chairs with pillows on them" does not imply that there are pillows.
            link.score = link.score * (0.45 if fit.phrase.plural else 1.0)

    def _pairwise(self, fit: Fit, link: Link) -> None:
        scene, clause, anchor = self.scene, link.clause, link.anchors[0]
        weight = anchor.as_anchor(alone=self._counting)
        backwards = clause.inverse or clause.relation == "with"
        items, bases = (anchor, fit) if backwards else (fit, anchor)
        places = scene.nearby(items.rows, bases.rows)
        if not backwards and len(bases.rows) > places.shape[1]:
            best = np.argsort(-weight, kind="stable")[:3]
            places = np.hstack([places, np.broadcast_to(best, (len(places), 3))])
        item, base = items.rows[:, None], bases.rows[places]
        score = scene.tabled(_RELATIONS[clause.relation], item, base) * (item != base)
        if clause.relation in ("on", "in") or (clause.relation == "near" and self._counting):
            # A cup at the edge of two tables is on the one that it fits better.
            rival = (score * bases.peers[places]).max(axis=1, keepdims=True)
            score = score * np.minimum(score / np.maximum(rival, 1e-9), 1.0) ** 2
        score = np.maximum(score, _failing(scene, item, base) * (item != base))
        if backwards:
            score = score * weight[:, None]
            order = np.argsort(score, axis=None, kind="stable")
            owner, holder = places.ravel()[order], np.unravel_index(order, score.shape)[0]
            link.score, partner = np.full(len(fit.rows), 1e-3), np.full(len(fit.rows), -1)
            last = len(owner) - 1 - np.unique(owner[::-1], return_index=True)[1]
            link.score[owner[last]] = score.ravel()[order[last]]
            partner[owner[last]] = anchor.rows[holder[last]]
            if wanted := anchor.phrase.number:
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

    def _extreme(self, fit: Fit, link: Link, viewer: Viewer | None) -> None:
        scene, rows = self.scene, fit.rows
        if link.anchors:
            anchor = link.anchors[0]
            weight = anchor.as_anchor(alone=True)
            singled_out = anchor.phrase.definite and not anchor.phrase.plural
            sure = (weight >= HOLDS) & (weight >= 0.8 * weight.max() * singled_out)
            marks = anchor.rows[sure]
            is_wall = scene.is_any("wall")
            mark = marks[scene.nearby(rows, marks, limit=12 if is_wall[marks[0]] else 4)]
            # The challenge ranks by centres, but the centre of a long window means little.
            long = np.where(is_wall[mark], 1.0, 0.5 * ramp(scene.half_long[mark], 1.5, 3.0))
            apart = (1 - long) * scene.distance(rows[:, None], mark)
            apart += long * scene.gap(rows[:, None], mark)
            parted = (
                scene.tabled(Layout.parted, rows[:, None], mark) > 0
                if len(rows) <= 200
                else np.zeros(apart.shape, bool)
            )
            apart = np.where(mark == rows[:, None], np.inf, apart + _ROUND_THE_WALL * parted)
            pick = np.arange(len(rows)), apart.argmin(axis=1)
            itself = np.isinf(apart[pick])
            link.distance = np.where(itself, 0.0, apart[pick] - _ROUND_THE_WALL * parted[pick])
            key = np.where(itself, 0.0, apart[pick])
            link.partners = [np.where(itself, -1, mark[pick])]
            fit.clause_fit = fit.clause_fit * np.where(itself, 0.01, 1.0)
            if link.clause.relation == "farthest":
                # It is the farthest in the room, if the room has several to choose from.
                here = np.isin(rows, fit.contenders()) & ~parted[pick]
                key = -link.distance + (100 * parted[pick] if here.sum() > 1 else 0)
        else:
            origin = viewer.xy if viewer else scene.robot_xy
            link.distance = np.linalg.norm(scene.xy[rows] - origin, axis=1)
            key = link.distance if link.clause.relation == "closest" else -link.distance
        link.key = key, 0.03 + 0.15 * scene.box_uncertainty[rows]


def _failing(scene: Layout, item: Rows, other: Rows) -> np.ndarray:
    """The least score of a pair whose relation fails. It is higher for a nearer pair."""
    return 0.04 + 0.1 / (1 + scene.distance(item, other))
