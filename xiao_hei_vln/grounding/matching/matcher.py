"""Scores every object against a phrase, from its innermost anchors outwards."""

from __future__ import annotations

from collections.abc import Iterable, Sequence

import numpy as np

from xiao_hei_vln.grounding.matching.attributes import color_fit
from xiao_hei_vln.grounding.matching.fit import HOLDS, Fit, Link
from xiao_hei_vln.grounding.matching.links import NO_ANCHOR, Linker
from xiao_hei_vln.grounding.matching.measures import quality_fit, size_fit, size_measure
from xiao_hei_vln.grounding.matching.naming import Namer, exact_label_factor, with_near_names
from xiao_hei_vln.grounding.matching.ranking import combined_key, rank_scores
from xiao_hei_vln.grounding.matching.readings import EXTREMES, readings
from xiao_hei_vln.grounding.matching.verdicts import weighed, weighed_adjective
from xiao_hei_vln.grounding.spatial import positions, relations
from xiao_hei_vln.grounding.spatial.fronts import Fronts
from xiao_hei_vln.grounding.spatial.layout import Layout, Rows
from xiao_hei_vln.grounding.spatial.viewer import (
    Viewer,
    assumed_viewer,
    meant,
    robot_viewer,
    stated_viewer,
)
from xiao_hei_vln.language.lexicon import room_kind
from xiao_hei_vln.language.parser.vocabulary import QUALITIES
from xiao_hei_vln.language.task import SIDES, SURROUNDINGS, Clause, Phrase, View

_UNJUDGED = 0.7  # what a word that cannot be judged leaves of the confidence
_TOO_FEW = 0.4  # what is left of it if the words imply more things than are known
_NEXT_DOOR = 0.25  # the fit of a thing in another room than the one that is faced
_RIGHT_THERE = 0.78  # of the best fit
_RANKED = (*EXTREMES, *SIDES, "middle", "end")


class Matcher:
    """Scores phrases against a scene, and caches the fits. `nouns` are all that the task names.

    Attributes:
        view: Where the listener is told to stand, for the phrase in hand and all its anchors.
        mentioned: Nouns that the task has only in its unread words.
    """

    def __init__(self, scene: Layout, nouns: Iterable[str], *, counting: bool = False) -> None:
        self.scene = scene
        self.fronts = Fronts(scene)
        self.view: View | None = None
        self.mentioned: Sequence[str] = ()
        self._counting = counting
        self._namer = Namer(scene, nouns)
        self._linker = Linker(scene, self.fronts, counting=counting)
        self._present = self._asked = scene.present
        self._fits: dict[tuple[object, ...], Fit] = {}
        # By id, with the phrase itself, so that the id is not used again.
        self._described: dict[int, tuple[Phrase, str, Rows]] = {}
        self._readings: dict[tuple[int, bool], tuple[Phrase, list[tuple[float, Phrase]]]] = {}

    def enter(self, present: np.ndarray, asked: np.ndarray | None = None) -> None:
        """Match in the world of the `present` rows. Any other `asked` rows are scored too."""
        self._present, self._asked = present, present if asked is None else asked

    def rows_of(self, phrase: Phrase) -> list[Rows]:
        """For each noun in the phrase, its own first: the rows that it could mean."""
        return [self._namer.rows(_without_shape(part.noun)[0]) for part in phrase.walk()]

    def readings(self, phrase: Phrase, *, counting: bool) -> list[tuple[float, Phrase]]:
        if (key := (id(phrase), counting)) not in self._readings:
            self._readings[key] = phrase, readings(phrase, counting=counting)
        return self._readings[key][1]

    def fit(self, phrase: Phrase, *, target: bool = False) -> Fit:
        """Score each row that the noun could mean. `target`: the question asks for this one."""
        if id(phrase) not in self._described:
            rows = np.concatenate(self.rows_of(phrase))
            pins = [(part.object_ids, part.other_than) for part in phrase.walk()]
            self._described[id(phrase)] = phrase, f"{phrase.describe()} {pins}", rows
        _, words, rows = self._described[id(phrase)]
        # A fit is shared by the worlds that agree on its own nouns.
        world = self._asked if self.view or (target and self.mentioned) else self._asked[rows]
        view = self.view.describe() if self.view else ""
        key = (
            words,
            self.scene.robot_xy,
            view,
            target,
            world.tobytes(),
            self._present[rows].tobytes(),
        )
        if key not in self._fits:
            self._fits[key] = self._match(phrase, target)
        return self._fits[key]

    def _match(self, phrase: Phrase, target: bool) -> Fit:
        noun, shapes = _without_shape(phrase.noun)
        rows, label_fit, reliability, unused = self._namer.name(noun, self._asked)
        if phrase.object_ids or phrase.other_than:
            meant_rows = self._pinned(phrase, rows)
            rows, label_fit = rows[meant_rows], label_fit[meant_rows]
        peers = (label_fit >= HOLDS) & self._present[rows]
        fit = Fit(
            phrase,
            rows,
            label_fit,
            peers,
            np.ones(len(rows)),
            reliability,
            stood_in=reliability < 1,
        )
        fit.unused = unused
        if not (label_fit >= HOLDS).any() and noun not in SURROUNDINGS:
            fit.missing = (phrase.noun,)
        if len(rows):
            self._adjectives(fit, [*shapes, *phrase.qualities])
            if target and not shapes:
                fit.clause_fit = fit.clause_fit * exact_label_factor(
                    self.scene, noun, rows, label_fit
                )
                fit.label_fit = (
                    with_near_names(label_fit) if phrase.clauses or phrase.size else label_fit
                )
        # A ranking is among the objects that meet the other clauses, so it comes last.
        rankings = [clause for clause in phrase.clauses if self._is_ranking(clause, phrase)]
        for clause in phrase.clauses:
            if clause not in rankings:
                link = self._link(fit, clause)
                if self.scene.has_verdicts:
                    link.score = weighed(self.scene, rows, clause.gist, link.score)
                fit.links.append(link)
                fit.clause_fit = fit.clause_fit * link.score
        if len(rows) and (target or phrase.view):
            self._prefer_near_landmarks(fit)
        if (
            len(rows)
            and not self._counting
            and (phrase.size_rank or any(c.is_position for c in rankings))
        ):
            # "The top book by the vase" is among those right by it, if there are several.
            relative = fit.value / max(fit.best, 1e-9)
            if (relative > _RIGHT_THERE).sum() >= (phrase.among or 2):
                fit.clause_fit = fit.clause_fit * np.where(relative > _RIGHT_THERE, 1.0, 0.7)
        if phrase.among and len(rows):
            fit.reliability *= _TOO_FEW if (label_fit >= HOLDS).sum() < phrase.among else 1
            fit.clause_fit = fit.clause_fit * positions.in_a_group(
                self.scene, rows, fit.contenders(), phrase.among
            )
        ranked = [self._link(fit, clause) for clause in rankings]
        fit.links += ranked
        if len(rows):
            self._rank_all(fit, ranked)
        return fit

    def _pinned(self, phrase: Phrase, rows: Rows) -> np.ndarray:
        """Which rows a pronoun can mean. If its objects have left the map, any of their kind."""
        ids = np.array([self.scene.objects[row].object_id for row in rows], int)
        is_mapped = any(item.object_id in phrase.object_ids for item in self.scene.objects)
        return (np.isin(ids, phrase.object_ids) | (not is_mapped)) & ~np.isin(
            ids, phrase.other_than
        )

    def _is_ranking(self, clause: Clause, phrase: Phrase) -> bool:
        if clause.relation in EXTREMES:
            return True
        every = self._counting and phrase.plural and clause.relation != "end"
        bearing = clause.own and not (self.view and clause.relation in ("left", "right"))
        return clause.is_position and clause.relation in _RANKED and not (every or bearing)

    def _adjectives(self, fit: Fit, qualities: list[str]) -> None:
        scene, phrase, rows, peers = self.scene, fit.phrase, fit.rows, fit.peers
        if phrase.colors:
            fits = [
                weighed_adjective(scene, rows, color, *color_fit(scene, rows, color, peers))
                for color in phrase.colors
            ]
            fit.clause_fit = np.max([scores for scores, _ in fits], axis=0)
            if not phrase.plural:
                # Measured colours are often wrong, so the other words may outweigh this one.
                fit.clause_fit = fit.clause_fit + 0.2 * (fit.clause_fit.max() - fit.clause_fit)
            if not any(told for _, told in fits):
                fit.reliability *= _UNJUDGED
                fit.unused += tuple(phrase.colors)
        if phrase.size and not phrase.size_rank:
            fit.clause_fit = fit.clause_fit * size_fit(scene, rows, phrase.size, peers)
        for word in qualities:
            measured = quality_fit(scene, rows, word, peers)
            scores, told = weighed_adjective(scene, rows, word, *measured)
            fit.clause_fit = fit.clause_fit * scores
            if not told and word in QUALITIES:  # the parser has reported the others
                fit.reliability *= _UNJUDGED
                fit.unused += (word,)

    def _view_fits(self) -> list[Fit | None]:
        """The fits of what the listener looks from, and at."""
        view, self.view = self.view, None
        phrases = (view.origin, view.facing) if view else (None, None)
        marks = [self.fit(phrase) if phrase else None for phrase in phrases]
        self.view = view
        return marks

    def _prefer_near_landmarks(self, fit: Fit) -> None:
        """Lower `clause_fit` for rows far from what the listener faces or the speaker mentions."""
        scene = self.scene
        origin, faced = self._view_fits()
        for mark in filter(None, (origin, faced)):
            fit.missing += mark.missing
            fit.reliability *= 1.0 if len(mark.rows) else _UNJUDGED
        if (setting := faced or origin) and len(setting.rows):
            field = fit.contenders()
            rows = meant(scene, setting, field)
            gap = scene.gap_xy(fit.rows[:, None], rows).min(axis=1)
            parted = scene.parted(fit.rows, rows[0])
            fit.clause_fit = fit.clause_fit * np.where(parted, _NEXT_DOOR, 1.0)
            beyond = gap - np.sort(gap[np.isin(fit.rows, field)])[:2][-1]
            span = [0, 4, 8] if self._counting or origin else [0, 1.5, 4]
            fit.clause_fit = fit.clause_fit * np.interp(beyond, span, [1, 0.9, 0.45])
        for noun in self.mentioned:
            rows, label_fit, *_ = self._namer.name(noun, self._present)
            if len(rows := rows[label_fit >= HOLDS][:50]):
                near = relations.near(scene, fit.rows[:, None], rows) * (fit.rows[:, None] != rows)
                fit.clause_fit = fit.clause_fit * (0.75 + 0.25 * near.max(axis=1))

    def viewer(self, subjects: Rows) -> Viewer | None:
        """The listener as the question places them, if it does and its anchors have been seen."""
        rows = [
            meant(self.scene, mark, subjects) if mark and len(mark.rows) else subjects[:0]
            for mark in self._view_fits()
        ]
        if not any(map(len, rows)):
            return None
        return stated_viewer(self.scene, self.fronts, rows[0], rows[1], subjects)

    def _link(self, fit: Fit, clause: Clause) -> Link:
        link = Link(clause, np.ones(len(fit.rows)))
        if clause.relation == "except":
            self._except(fit, link)
        elif clause.is_position:
            self._position(fit, link)
        elif self._by_geometry(fit, link):
            link.score = np.maximum(1 - link.score if clause.negated else link.score, 0.02)
        else:
            link.anchors = [self.fit(anchor) for anchor in clause.anchors]
            for anchor in link.anchors:
                fit.missing += anchor.missing
                fit.unused += anchor.unused
                fit.idle += anchor.idle
                fit.reliability *= max(anchor.reliability * anchor.best, NO_ANCHOR)
            if len(fit.rows):
                directed = clause.relation in SIDES or not clause.anchors
                self._linker.score(fit, link, self.viewer(fit.contenders()) if directed else None)
        return link

    def _except(self, fit: Fit, link: Link) -> None:
        other = self.fit(link.clause.anchors[0])
        fit.unused += other.unused + other.missing
        if other.unused or other.missing or not len(other.rows):
            fit.reliability *= _UNJUDGED
            return
        clause_fit = other.clause_fit * (other.label_fit >= HOLDS)
        if not other.phrase.plural:
            # "Not the one by the door" sets one aside, however many are somewhat by the door.
            clause_fit = (clause_fit / max(clause_fit.max(), 0.25)) ** 4
        _, own, theirs = np.intersect1d(fit.rows, other.rows, return_indices=True)
        link.score[own] = np.clip(1.25 - 1.51 * clause_fit[theirs], 0.05, 1.0)

    def _position(self, fit: Fit, link: Link) -> None:
        scene, clause, rows = self.scene, link.clause, fit.rows
        if not len(rows):
            return
        field = fit.contenders()
        ranking = self._is_ranking(clause, fit.phrase)
        noise = 0.03 + 0.15 * scene.box_uncertainty[rows]
        if clause.relation in SIDES:
            viewer = self.viewer(field)
            if viewer is None:
                by_robot = clause.own or not ranking
                viewer = (
                    robot_viewer(scene)
                    if by_robot
                    else assumed_viewer(scene, self.fronts, field, _host(fit))
                )
                fit.reliability *= 1.0 if clause.own else 0.85
            if ranking:
                link.key = -scene.xy[rows] @ viewer.towards(clause.relation), noise
            else:
                link.score = positions.to_the_side(scene, rows, viewer, clause)
        elif ranking:
            # The middle one of two on a bed is likelier one of three, with one still unseen.
            fit.reliability *= (
                _TOO_FEW if clause.relation == "middle" and len(field) < 3 and fit.links else 1
            )
            link.key = positions.rank_key(scene, rows, field, clause.relation), noise
        elif clause.relation == "corner":
            link.score = positions.in_a_corner(scene, rows)
        else:
            link.score = positions.in_the_middle(scene, rows)
        if not ranking:
            link.score = np.maximum(1 - link.score if clause.negated else link.score, 0.03)

    def _by_geometry(self, fit: Fit, link: Link) -> bool:
        """Judge a clause about the floor, a wall or the ceiling, if it needs no such object."""
        clause, scene, rows = link.clause, self.scene, fit.rows
        anchor = clause.anchors[0] if len(clause.anchors) == 1 else None
        surface = anchor.noun if anchor else ""
        if anchor is None or surface not in SURROUNDINGS or clause.inverse:
            return False
        if surface == "room" and anchor.clauses:
            return False
        if not len(rows):
            return True
        if surface == "room":
            link.score = (
                positions.in_the_middle(scene, rows) if clause.relation == "middle" else link.score
            )
            return True
        if clause.relation in ("on", "in"):
            link.score = relations.on_surface(scene, rows, surface)
            if surface == "wall" and link.score.max() < HOLDS and scene.plan and not self._counting:
                link.score = positions.by_a_wall(scene, rows)  # "The desk on the wall".
            return True
        unmapped = surface == "wall" and not scene.is_any("wall").any()
        if unmapped and scene.plan and clause.relation in ("near", *EXTREMES):
            link.score = positions.by_a_wall(scene, rows)
            link.score = 1 - link.score if clause.relation == "farthest" else link.score
            return True
        if surface == "wall" or scene.is_any(surface).any():
            return False
        height = scene.z[rows] if surface == "floor" else -scene.z[rows]
        if clause.relation in EXTREMES:
            link.key = height if clause.relation == "closest" else -height, np.full(len(rows), 0.05)
        elif clause.relation == "near":
            link.score = np.interp(height - height.min(), [0.3, 1.2], [1.0, 0.1])
        return True

    def _rank_all(self, fit: Fit, links: list[Link]) -> None:
        """Apply the rankings to `fit`. Several, as in "the top left", are combined into one key."""
        phrase = fit.phrase
        keys = [(link, *link.key, link.clause.rank) for link in links if link.key]
        for link in links:
            fit.clause_fit = fit.clause_fit * (1 if link.key else link.score)
        if phrase.size and phrase.size_rank:
            key = -size_measure(self.scene, fit.rows, phrase.size)
            size = Link(Clause(relation="near"), np.ones(len(fit.rows)))
            keys.append(
                (size, key, 0.02 + 0.15 * self.scene.box_uncertainty[fit.rows], phrase.size_rank)
            )
        together = [each for each in keys if each[3] == 1 and not each[0].clause.negated]
        together = together if len(together) > 1 else []
        if together:
            field = np.isin(fit.rows, fit.contenders())
            key = combined_key([(key, noise) for _, key, noise, _ in together], field)
            score = self._rank(fit, key, np.full(len(key), 0.05), 1)
            for link, *_ in together:
                link.score = score
            fit.clause_fit = fit.clause_fit * score
        for link, key, noise, rank in keys:
            if not any(link is other for other, *_ in together):
                link.score = self._rank(fit, key, noise, rank)
                if link.clause.negated:
                    link.score = np.clip(1.2 - 1.4 * link.score, 0.02, 1.0)
                fit.clause_fit = fit.clause_fit * link.score

    def _rank(self, fit: Fit, key: np.ndarray, noise: np.ndarray, rank: int) -> np.ndarray:
        how_many = fit.phrase.number if fit.phrase.plural else 1
        score, chance, contenders = rank_scores(key, fit.value, noise, rank, how_many)
        fit.reliability *= chance
        fit.idle += contenders < 2
        return score


def _without_shape(noun: str) -> tuple[str, list[str]]:
    """ "round table" as the noun "table" and the quality "round"."""
    shape, _, rest = noun.partition(" ")
    return (rest, [shape]) if rest and shape in QUALITIES else (noun, [])


def _host(fit: Fit) -> int | None:
    """The anchor that the best object is on or at, which one faces to see it."""
    for link in fit.links:
        if link.partners and link.clause.relation in ("on", "in", "near", "above", "below"):
            row = int(link.partners[0][fit.value.argmax()])
            if row >= 0 and not link.clause.inverse and not room_kind(link.anchors[0].phrase.noun):
                return row
    return None
