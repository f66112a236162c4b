"""Settles what a token means from its neighbours, so that the grammar needs one look ahead."""

from __future__ import annotations

from dataclasses import replace

from xiao_hei_vln.language.inflect import singular
from xiao_hei_vln.language.lexicon import KNOWN_NOUNS, NOUN_WORDS, is_known
from xiao_hei_vln.language.nouns import ROOMS
from xiao_hei_vln.language.tokens import ADJECTIVES, VERBS, Token, at, is_path
from xiao_hei_vln.language.vocabulary import ROOM_WORDS, UNITS

PHRASE_STARTS = ("DET", "WORD", "OPEN", "PART", *ADJECTIVES)
CLAUSE_STARTS = ("REL", "BETWEEN", "EXTREME", "HAS", "HOLDS", "WHERE", "NOT")
_PLACINGS = {
    "top": ("SUPER", "high"),
    "bottom": ("SUPER", "low"),
    **dict.fromkeys(("right", "middle", "far"), ("VAGUE", "")),
}
_BREAKS = (*VERBS, "PERIOD", "THEN", "BEFORE", "AFTER", "EARLIER", "VIA", "CUT", "MEANWHILE")


def settle(tokens: list[Token]) -> tuple[list[Token], list[Token]]:
    """The tokens for the grammar, and the stretches of text that they leave out or only roughen."""
    tokens = _name_words(_drop_fillers(tokens))
    tokens, rough = _set_aside(tokens)
    tokens = _link_clauses(_name_paths(tokens))
    return _join_ands(_close_clauses(_move_extremes(tokens))), rough


def _drop_fillers(tokens: list[Token]) -> list[Token]:
    kept: list[Token] = []
    depth = 0
    for index, token in enumerate(tokens):
        before, after = at(kept, len(kept) - 1), at(tokens, index + 1)
        if token.tag == "SKIP" or (token.tag == "OPEN" and after.tag in ("THAT", *CLAUSE_STARTS)):
            continue
        if token.tag == "NUM" and after.tag in ("PERIOD", "CLOSE") and before.tag != "DET":
            # The number of an item in a list.
            token = token.retag("THEN", "") if at(tokens, index + 2).tag in VERBS else token
        elif (before.tag, token.value, after.tag) == ("GO", "2", "DET"):
            token = token.retag("TO", "to")
        if token.tag == "CLOSE" and not depth:
            continue
        depth += (token.tag == "OPEN") - (token.tag == "CLOSE")
        if token.tag == "SELF" and before.tag not in ("TO", "EXTREME", "REL"):
            continue
        if token.tag == "WORD" and token.value == "right" and after.tag != "WORD":
            if after.tag not in ("REL", "ROUGH", "BETWEEN", "TO", "PAST", "AFTER", "BEFORE"):
                kept.append(token.retag("VAGUE"))
            continue
        if token.tag == "WORD" and token.value not in NOUN_WORDS:
            if token.value.endswith("ly") and before.tag != "DET":
                continue
            if token.value.endswith(("ed", "ing")) and after.tag in ("REL", "BETWEEN", "ROUGH"):
                posed = before.tag == "IS" or (
                    before.tag == "WORD" and is_known(singular(before.value))
                )
                token = token.retag("POSED") if posed else token
        if token.tag == "STOP" and before.tag in ("WORD", "THAT") and after.tag == "REL":
            asked = any(earlier.tag in ("COUNT", "FIND") for earlier in kept)
            token = token.retag("POSED") if asked else token
        if (token.tag, token.value) == ("AVOID", "not") and after.tag == "POSED":
            # "... do not sit on the table" describes; it forbids nothing.
            asked = any(earlier.tag in ("COUNT", "FIND") for earlier in kept)
            token = token.retag("NOT", "") if asked else token
        if token.tag != "POSED":
            kept.append(token)
    return kept


def _name_words(tokens: list[Token]) -> list[Token]:
    """Tell adjectives from nouns ("the orange", "the light"), and ordinals from "First, ..."."""
    result: list[Token] = []
    for index, token in enumerate(tokens):
        before, after = at(result, len(result) - 1), at(tokens, index + 1)
        if token.tag == "SHADE" or token.value in ("dark", "pale"):
            if after.tag == "COLOR":
                continue
            if token.tag == "SHADE":
                token = token.retag("WORD", "light")
        if token.tag == "COLOR" and token.value == "orange" and before.tag in ("DET", "OF"):
            token = (
                token if after.tag in ("WORD", "AND", "NUM", *ADJECTIVES) else token.retag("WORD")
            )
        elif token.tag in ("AND", "COMMA") and before.tag in ("COLOR", "SIZE"):
            if after.tag in ("COLOR", "SIZE"):
                continue
        elif token.tag == "THEN" and before.tag == "DET":
            second = after.tag in ("EXTREME", "SUPER") and not token.value
            token = token.retag("ORD", "2") if second else token.retag("VAGUE")
        elif token.tag == "ORD" and after.tag not in ("EXTREME", "SUPER"):
            if before.tag == "DET":
                token = token.retag("VAGUE")
            else:
                token = token.retag("FIRST" if token.value == "1" else "THEN", "")
        elif token.tag == "NUM" and after.value in UNITS:
            token = token.retag("MEASURE")
        elif token.tag == "WORD" and token.value in UNITS and before.tag == "MEASURE":
            result[-1] = replace(before, end=token.end)
            continue
        elif token.tag == "NUM" and token.value == "1" and after.tag not in ("WORD", *ADJECTIVES):
            token = token.retag("WORD", "one")
        elif token.tag == "THAT" and after.tag in ("WORD", "COLOR", "SIZE", "NUM"):
            if before.tag != "WORD":
                token = token.retag("DET", "the")
        elif token.tag == "THAT" and before.tag in ("EDGE", "FIND", "COMMA", "PERIOD"):
            if after.tag in ("PART", "DET"):
                token = token.retag("FIND")
        elif token.tag == "WORD" and token.value in _PLACINGS and before.tag == "DET":
            token = token.retag(*_PLACINGS[token.value]) if after.tag == "WORD" else token
        result.append(token)
    return result


def _phrase_end(tokens: list[Token], index: int) -> int:
    """Where the determiner, adjectives and nouns that begin at `index` end."""
    index += at(tokens, index).tag == "DET"
    while at(tokens, index).tag in ("WORD", *ADJECTIVES):
        index += 1
    return index


def _set_aside(tokens: list[Token]) -> tuple[list[Token], list[Token]]:
    kept: list[Token] = []
    rough: list[Token] = []
    index = 0
    while index < len(tokens):
        token, before, after = tokens[index], at(kept, len(kept) - 1), at(tokens, index + 1)
        index += 1
        end = _phrase_end(tokens, index) if token.tag in ("REL", "ROUGH") else index
        whole = replace(token, end=tokens[end - 1].end)
        place = " ".join(word.value for word in tokens[index:end] if word.tag == "WORD")
        if token.tag == "REL" and before.tag not in VERBS and place in ROOMS:
            rough.append(whole)
            index = end
        elif token.tag in ("REL", "PART") and token.value in ("in", "near") and place in ROOM_WORDS:
            index = end
        elif token.tag == "ROUGH":
            # A robot that stops in front of something has only to stop near it.
            rough += [] if before.tag == "STOP" else [whole]
            kept.append(token.retag("REL"))
        elif token.tag == "REL" and after.tag == "MEASURE":
            rough.append(replace(token, end=after.end))
            kept.append(token.retag("REL", "near"))
            index += 2 if at(tokens, index + 1).tag in ("OF", "TO") else 1
        elif token.tag in ("VAGUE", "MEASURE"):
            rough.append(token)
        elif token.tag in ("SUPER", "EXTREME", "COLOR") and after.tag == "CUT":
            kept.append(token.retag("CUT"))
        else:
            kept.append(token)
    return kept, rough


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
        if is_path(token) and leads and singular(token.value) not in KNOWN_NOUNS - {"way"}:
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
        extreme = at(tokens, ahead).tag == "EXTREME" and at(tokens, ahead + 1).tag != "WORD"
        if token.tag == "DET" and extreme and before.tag in ("IS", "THAT", "WORD"):
            continue
        predicate = any(earlier.tag == "IS" for earlier in result[-4:])
        if token.value == "one" and before.tag in ("EXTREME", "SUPER") and predicate:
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
            # "The door of the cabinet".
            if before.value != "one":
                result += [token.retag("REL", "near"), token.retag("DET", "the")]
                continue
            result.pop()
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
        elif after.tag in ("WORD", "PART", *ADJECTIVES) and at(tokens, first - 1).tag != "WORD":
            moved = tokens[first : index + 1]
            del tokens[first : index + 1]
            if after.tag == "PART":
                tokens[first] = after.retag("NUM", "1")
            end = place = _phrase_end(tokens, first)
            while at(tokens, place).tag not in (*_BREAKS, "TO", "EDGE", "AND", "COMMA", "EXTREME"):
                place += 1
            place = place if at(tokens, place).tag == "TO" else end
            tokens[place:place] = moved
            index = first + 1 if end > first else place + len(moved)
        else:
            if after.tag == "TO":
                del tokens[index + 1]
            if at(tokens, index + 1).tag not in (*PHRASE_STARTS, "SELF", "EXTREME"):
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
        opened = token.tag in ("HAS", "HOLDS") or (opened and token.tag not in _BREAKS)
        result.append(token)
    return result


def _join_ands(tokens: list[Token]) -> list[Token]:
    """An "and" may join two clauses, two things that something has, or two legs of a route."""
    route = any(token.tag in ("GO", "GOING", "STOP", "AVOID") for token in tokens)
    result: list[Token] = []
    opener = ""
    for index, token in enumerate(tokens):
        after = at(tokens, index + 1)
        if token.tag == "AND" and token.value != "or":
            new_leg = route and (after.tag == "BETWEEN" or after.value == "near")
            closed = at(tokens, _phrase_end(tokens, index + 1)).tag == "BACK"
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
