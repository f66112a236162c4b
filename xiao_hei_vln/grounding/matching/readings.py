"""The ways in which a phrase's clauses can attach.

In "the cup on the table near the window", either the table or the cup is near the window.
"""

from __future__ import annotations

from xiao_hei_vln.language.lexicon import room_kind
from xiao_hei_vln.language.task import SURROUNDINGS, Clause, Phrase

MAX_READINGS = 8
EXTREMES = ("closest", "farthest")
# People mostly mean the nearest noun, so each move outwards makes a reading less likely.
_MOVE, _MOVE_EXTREME, _MOVE_POSITION = 0.6, 0.75, 0.95


def readings(phrase: Phrase, *, counting: bool = False) -> list[tuple[float, Phrase]]:
    """Each reading with its prior, the likeliest first."""
    found: list[tuple[float, list[Clause]]] = [(1.0, [])]
    for clause in phrase.clauses:
        options = _attachments(clause, counting)
        found = _likeliest([(p * q, done + more) for p, done in found for q, more in options])
    return [(prior, phrase.model_copy(update={"clauses": clauses})) for prior, clauses in found]


def _attachments(clause: Clause, counting: bool) -> list[tuple[float, list[Clause]]]:
    # "With ... on it" encloses its anchor's clauses.
    if (
        not clause.anchors
        or not clause.anchors[-1].clauses
        or clause.inverse
        or clause.relation == "except"
    ):
        return [(1.0, [clause])]
    options = []
    for prior, anchor in readings(clause.anchors[-1]):
        bare_surface = anchor.noun in SURROUNDINGS and clause.relation in ("on", "in")
        if room_kind(anchor.noun) and anchor.clauses:
            # A room is told by what it holds. "In the kitchen by the window" is the thing's place.
            bare_surface = anchor.clauses[0].relation != "with" and not anchor.clauses[0].inverse
        for kept in [0] if bare_surface else range(len(anchor.clauses), -1, -1):
            moved, weight = anchor.clauses[kept:], prior
            for other in [] if bare_surface else moved:
                extreme = other.relation in EXTREMES
                # Nobody asks how many are the closest.
                move = _MOVE_POSITION if other.is_position else _MOVE
                weight *= (0.0 if counting else _MOVE_EXTREME) if extreme else move
            shorter = anchor.model_copy(update={"clauses": anchor.clauses[:kept]})
            inner = clause.model_copy(update={"anchors": [*clause.anchors[:-1], shorter]})
            options.append((weight, [inner, *moved]))
    return _likeliest(options)


def _likeliest(options: list[tuple[float, list[Clause]]]) -> list[tuple[float, list[Clause]]]:
    return sorted((option for option in options if option[0]), key=lambda o: -o[0])[:MAX_READINGS]
