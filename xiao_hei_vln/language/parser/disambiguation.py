"""Settles what a token means from its neighbours, so that the grammar needs one look ahead."""

from __future__ import annotations

from dataclasses import replace

from xiao_hei_vln.language.lexicon import room_kind
from xiao_hei_vln.language.parser import places, words
from xiao_hei_vln.language.parser.order import name_order
from xiao_hei_vln.language.parser.tokens import (
    ADJECTIVES,
    PHRASE_STARTS,
    VERBS,
    Token,
    at,
    is_path,
    phrase_end,
)
from xiao_hei_vln.language.parser.views import mark_views

CLAUSE_STARTS = (
    "REL",
    "BETWEEN",
    "EXTREME",
    "HAS",
    "HOLDS",
    "WHERE",
    "NOT",
    "PLACE",
    "QUALITY",
    "PARTOF",
    "EXCEPT",
)
_BREAKS = (
    *VERBS,
    "PERIOD",
    "THEN",
    "BEFORE",
    "AFTER",
    "EARLIER",
    "VIA",
    "CUT",
    "MEANWHILE",
    "VIEW",
    "ITIS",
    "IF",
)


def disambiguate(tokens: list[Token], *, route: bool) -> tuple[list[Token], list[Token]]:
    """The tokens for the grammar, and the stretches of text that they leave out or only roughen."""
    rough: list[Token] = []
    tokens = words.drop_fillers(mark_views(tokens, route=route), rough, route=route)
    for rewrite in (
        name_order,
        places.join_measures,
        places.name_referents,
        places.compare_sides,
        places.name_parts,
        places.name_positions,
        words.name_words,
        words.set_aside,
        words.supply_nouns,
    ):
        tokens = rewrite(tokens, rough, route=route)
    tokens = _link_clauses(_name_paths(tokens) if route else tokens)
    return _join_ands(_close_clauses(_move_extremes(tokens)), route=route), rough


def _name_paths(tokens: list[Token]) -> list[Token]:
    """Fold "the narrow gap" into one token where it leads to a place, as in "... between"."""
    result: list[Token] = []
    for index, token in enumerate(tokens):
        leads = at(tokens, index + 1).tag in (
            "REL",
            "BETWEEN",
            "PAST",
            "TO",
            "PART",
            "THAT",
            "GOING",
        )
        entered = at(tokens, index - 2).tag == "TO" or at(tokens, index - 2).value == "in"
        if is_path(token) and leads and not (room_kind(token.value) and entered):
            while at(result, len(result) - 1).tag in ("DET", "SIZE", "SUPER"):
                token = replace(token, start=result.pop().start)
            token = token.retag("PATH")
        result.append(token)
    return result


def _link_clauses(tokens: list[Token]) -> list[Token]:
    """Drop "that is" where a clause follows. A bare "are" stays: its clause is the subject's."""
    result: list[Token] = []
    for index, token in enumerate(tokens):
        before, after = at(result, len(result) - 1), at(tokens, index + 1)
        ahead = index + 1 + (after.tag == "ORD")
        following = at(tokens, ahead + 1).tag
        extreme = at(tokens, ahead).tag == "EXTREME" and following not in (
            "WORD",
            "PART",
            *ADJECTIVES,
        )
        if (
            token.tag == "DET"
            and extreme
            and before.tag in ("IS", "THAT", "WORD", "ITIS", "COMMA", "FIND")
        ):
            continue
        if token.tag == "IS" and before.tag == "THAT":
            result[-1] = before.retag("THAT", "is")
            continue
        if token.tag == "THAT" and before.tag == "COMMA":
            result.pop()
        elif token.tag in ("THAT", "IS") and before.tag == "AND":
            result[-1] = before.retag("ALSO")
            continue
        elif token.tag == "PART" and before.tag == "WORD":
            result += [token.retag("PARTOF"), token.retag("DET", "the")]
            continue
        elif token.tag == "OF" and before.tag == "WORD" and after.tag == "NUM":
            token = token.retag("PARTOF")
        elif token.tag == "OF" and before.tag != "WORD":
            token = token.retag("PART")
        elif token.tag == "DET" and before.tag == "OF":
            continue
        result.append(token)
    return [
        token
        for index, token in enumerate(result)
        if token.tag != "THAT" or at(result, index + 1).tag not in (*CLAUSE_STARTS, "ORD")
    ]


def _move_extremes(tokens: list[Token]) -> list[Token]:
    """Turn "the closest chair to the door" into "the chair closest the door"."""
    tokens = list(tokens)
    index = 0
    while index < len(tokens):
        token, after = tokens[index], at(tokens, index + 1)
        first = index - (at(tokens, index - 1).tag == "ORD")
        if token.tag != "EXTREME":
            index += 1
        elif (
            after.tag in ("WORD", "PART", *ADJECTIVES)
            and after.tag != "PLACE"
            and at(tokens, first - 1).tag != "WORD"
        ):
            moved = tokens[first : index + 1]
            del tokens[first : index + 1]
            end = place = phrase_end(tokens, first)
            while at(tokens, place).tag not in (*_BREAKS, "TO", "EDGE", "AND", "COMMA", "EXTREME"):
                place += 1
            place = place if at(tokens, place).tag == "TO" else end
            tokens[place:place] = moved
            index = first + 1 if end > first else place + len(moved)
        else:
            if after.tag == "TO":
                del tokens[index + 1]
            anchor = at(tokens, index + 1)
            placed = anchor.tag == "PLACE" and at(tokens, index + 2).tag != "WORD"
            if placed or anchor.tag not in (*PHRASE_STARTS, "SELF", "EXTREME", "IT"):
                tokens.insert(index + 1, token.retag("SELF"))
            index += 1
    return tokens


def _close_clauses(tokens: list[Token]) -> list[Token]:
    """Mark the preposition that points back, in "with a lamp on it" and "that the lamp is on"."""
    result: list[Token] = []
    opened, owner, spent = False, None, -1
    for index, token in enumerate(tokens):
        before, after = at(result, len(result) - 1), at(tokens, index + 1)
        if index <= spent:
            continue
        if token.tag == "IT" and before.tag == "BACK":
            result[-1] = replace(before, end=token.end)
            continue
        if token.tag == "THAT" and not token.value and after.tag == "DET":
            token = token.retag("HAS")
        elif token.tag == "DOES" and after.tag == "DET":
            token, owner = token.retag("REL", "on"), len(result)
        elif token.tag == "HAS" and after.tag not in PHRASE_STARTS and before.tag == "WORD":
            if owner is not None:
                # "... does the table have (around it)?"
                if after.tag == "REL" and at(tokens, index + 2).tag == "IT":
                    result[owner] = result[owner].retag("REL", after.value)
                    spent = index + 2
                continue
        elif token.tag == "REL" and opened and after.tag not in (*PHRASE_STARTS, "SELF"):
            if before.tag == "IS":
                result.pop()
            token = token.retag("BACK")
        elif token.tag == "IT" and before.tag in (
            "REL",
            "BETWEEN",
            "EXTREME",
            "VIEW",
            "AND",
            "TO",
            "AVOID",
        ):
            token = token.retag("WORD", token.value or "it")
        opened = token.tag in ("HAS", "HOLDS") or (
            opened and token.tag not in (*_BREAKS, "COMMA") and token.value != "there"
        )
        result.append(token)
    return result


def _join_ands(tokens: list[Token], *, route: bool) -> list[Token]:
    """An "and" may join two clauses, two things that something has, or two legs of a route."""
    result: list[Token] = []
    opener = ""
    for index, token in enumerate(tokens):
        after = at(tokens, index + 1)
        if token.tag == "AND" and token.value != "or":
            new_leg = route and (after.tag == "BETWEEN" or after.value == "near")
            closed = at(tokens, phrase_end(tokens, index + 1)).tag == "BACK"
            if after.tag in (*CLAUSE_STARTS, "ORD") and not new_leg:
                token = token.retag("ALSO")
            elif opener == "BACK" and closed:
                # "... with a picture above it and a vase on it".
                result.append(token.retag("ALSO"))
                token = token.retag("HAS", "")
            elif opener in ("HAS", "HOLDS") and after.tag in PHRASE_STARTS:
                paired = any(earlier.tag == "BETWEEN" for earlier in result)
                if closed or not (route or paired):
                    token = token.retag("PLUS")
        if token.tag in (*CLAUSE_STARTS, *_BREAKS, "BACK", "CLOSE"):
            opener = token.tag
        result.append(token)
    return result
