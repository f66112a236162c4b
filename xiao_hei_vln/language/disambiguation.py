"""Settles what a token means from its neighbours, so that the grammar needs one look ahead."""

from __future__ import annotations

from dataclasses import replace

from xiao_hei_vln.language import places
from xiao_hei_vln.language.inflect import singular
from xiao_hei_vln.language.lexicon import NOUN_WORDS, is_known, room_kind
from xiao_hei_vln.language.tokens import ADJECTIVES, VERBS, Token, at, is_path, phrase_end
from xiao_hei_vln.language.views import mark_views
from xiao_hei_vln.language.vocabulary import QUALITIES, ROOM_WORDS

PHRASE_STARTS = ("DET", "WORD", "OPEN", "PART", *ADJECTIVES)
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
_BARE = ("cent", "back", "rear", "far", "most")
_LEADS = ("REL", "BETWEEN", "TO", "PAST", "AFTER", "BEFORE", "PLACE", "FACE", "AVERTED", "ITS")


def settle(tokens: list[Token], *, route: bool) -> tuple[list[Token], list[Token]]:
    """The tokens for the grammar, and the stretches of text that they leave out or only roughen."""
    rough: list[Token] = []
    tokens = _drop_fillers(mark_views(tokens, route=route), rough, route=route)
    for rewrite in (
        places.join_measures,
        places.name_referents,
        places.compare_sides,
        places.name_parts,
        places.name_positions,
        _name_words,
        _set_aside,
        _supply_nouns,
    ):
        tokens = rewrite(tokens, rough, route=route)
    tokens = _link_clauses(_name_paths(tokens) if route else tokens)
    return _join_ands(_close_clauses(_move_extremes(tokens)), route=route), rough


def _drop_fillers(tokens: list[Token], rough: list[Token], *, route: bool) -> list[Token]:
    kept: list[Token] = []
    brackets: list[bool] = []  # For each that is open: whether it encloses an anchor.
    for index, token in enumerate(tokens):
        before, after = at(kept, len(kept) - 1), at(tokens, index + 1)
        if not route:
            token = _as_description(token, before, after)
        if token.tag == "SKIP":
            continue
        if token.tag == "NUM" and after.tag in ("PERIOD", "CLOSE") and before.tag != "DET":
            # The number of an item in a list.
            token = token.retag("THEN", "") if at(tokens, index + 2).tag in VERBS else token
        elif (before.tag, token.value, after.tag) == ("GO", "2", "DET"):
            token = token.retag("TO", "to")
        if token.tag == "OPEN":
            brackets.append(after.tag == "DET" and before.tag not in ("WORD", "PLACE", "CLOSE"))
            brackets[-1] |= after.tag in ("WORD", *ADJECTIVES) and before.tag in (
                *_LEADS,
                "HAS",
                "AND",
            )
        if token.tag in ("OPEN", "CLOSE"):
            anchor = bool(brackets) and (brackets[-1] if token.tag == "OPEN" else brackets.pop())
            if not anchor:
                kept += [] if route or after.tag in ("THAT", "REL") else [token.retag("COMMA", "")]
                continue
        if token.tag == "SELF" and before.tag not in ("TO", "EXTREME", "REL", "FACE"):
            continue
        stressed = after.tag in _LEADS or after.text in ("there", "here", "up")
        if token.text == "right" and stressed and before.tag not in ("DET", "SUPER", "MEASURE"):
            continue
        if token.tag == "WORD" and token.value not in NOUN_WORDS:
            follows_noun = before.tag == "WORD" and is_known(singular(before.value))
            if token.value.endswith("ly") and before.tag != "DET":
                rough.append(token)
                continue
            if token.value.endswith(("ed", "ing")) and after.tag in ("REL", "BETWEEN", "PLACE"):
                token = token.retag("POSED") if follows_noun or before.tag == "IS" else token
            elif (
                (follows_noun or before.tag in ("IS", "THAT")) and after.tag == "DET" and not route
            ):
                # A verb that we do not know, as in "the lamp overlooking the bed".
                rough.append(token)
                token = token.retag("REL", "near")
            elif follows_noun and (
                singular(before.value) != before.value
                or (token.value.endswith(("ed", "ing")) and after.tag == "WORD")
            ):
                # The noun has ended, as in "where the walls meet".
                rough.append(token)
                token = token.retag("COMMA", "")
        if token.tag != "POSED":
            kept.append(token)
    return kept


def _as_description(token: Token, before: Token, after: Token) -> Token:
    """What a word means where no orders are given: "do not sit on the table" forbids nothing."""
    if token.text == "end":
        return token.retag("PLACE", "end")
    if token.tag == "STOP":
        return token.retag("POSED")
    if token.tag == "TURN":
        return token.retag("PLACE", f"own {token.value}")
    if (token.tag, token.value) == ("AVOID", "not"):
        return token.retag("NOT", "")
    if token.text in ("way", "look", "looking") or (token.tag == "FIND" and before.tag == "NOT"):
        return token.retag("SKIP")
    if token.text in ("take", "get", "use") and after.tag in PHRASE_STARTS:
        return token.retag("FIND", "pick")
    if (
        token.text in ("round", "down", "off")
        and before.tag in ("WORD", "NUM")
        and after.tag == "DET"
    ):
        return token.retag("REL", "near")
    if token.tag in ("TO", "PAST") and token.text.startswith(("toward", "past")):
        return token.retag("REL", "near")
    return token


def _name_words(tokens: list[Token], rough: list[Token], *, route: bool) -> list[Token]:
    """Tell adjectives from nouns ("the orange", "the light"), and ordinals from "First, ..."."""
    result: list[Token] = []
    for index, token in enumerate(tokens):
        before, after = at(result, len(result) - 1), at(tokens, index + 1)
        if token.tag == "SHADE" or (token.tag == "COLOR" and token.value in ("dark", "pale")):
            if after.tag == "COLOR":
                continue
            if token.tag == "SHADE":
                token = token.retag("WORD", token.text)
        if token.tag == "COLOR" and token.value == "orange" and before.tag in ("DET", "OF"):
            token = (
                token if after.tag in ("WORD", "AND", "NUM", *ADJECTIVES) else token.retag("WORD")
            )
        elif token.tag in ("AND", "COMMA") and before.tag in ("COLOR", "SIZE", "QUALITY", "SUPER"):
            if after.tag in ("COLOR", "SIZE", "QUALITY"):
                continue
        elif token.tag == "THEN" and before.tag == "DET":
            if after.tag in ("EXTREME", "SUPER") and not token.value:
                token = token.retag("ORD", "2")
            else:
                token = token.retag("PLACE", "end") if token.value else token.retag("VAGUE")
        elif token.tag == "ORD" and after.tag not in ("EXTREME", "SUPER", "PLACE"):
            token = token.retag("FIRST" if token.value == "1" else "THEN", "")
        elif token.tag == "NUM" and token.value == "1":
            if after.tag not in ("WORD", "COLOR", "SIZE") or before.tag in ADJECTIVES:
                token = token.retag("WORD", "one")
        elif token.tag == "THAT" and after.tag in ("WORD", "COLOR", "SIZE", "NUM"):
            if before.tag != "WORD" and token.text != "thats":
                token = token.retag("DET", "the")
        elif token.tag == "THAT" and before.tag in ("EDGE", "FIND", "COMMA", "PERIOD"):
            if after.tag in ("PART", "DET") and token.text == "which":
                token = token.retag("FIND")
        elif token.text == "far" and after.tag == "WORD":
            token = token.retag("EXTREME", "farthest")
        elif token.text == "on top" and after.tag not in (*PHRASE_STARTS, "IT"):
            holds = any(earlier.tag == "HAS" for earlier in result[-8:])
            token = token if holds else token.retag("SUPER", "high")
        elif token.tag == "QUALITY" and token.value not in QUALITIES:
            rough.append(token)
        elif token.tag == "NOT" and after.tag == "DET":
            token = token.retag("EXCEPT")
        elif token.tag == "EXCEPT" and after.tag not in PHRASE_STARTS:
            token = token.retag("NOT")
        result.append(token)
    return result


def _set_aside(tokens: list[Token], rough: list[Token], *, route: bool) -> list[Token]:
    """Leave out what narrows nothing, such as "in the room", and report what cannot be used."""
    kept: list[Token] = []
    index = 0
    while index < len(tokens):
        token, after = tokens[index], at(tokens, index + 1)
        index += 1
        end = phrase_end(tokens, index)
        words = [word for word in tokens[index:end] if word.tag != "DET"]
        if token.tag in ("REL", "PART") and token.value in ("in", "near", ""):
            everywhere = len(words) == 1 and words[0].value in ROOM_WORDS and after.value != "other"
            described = any(word.tag == "HAS" for word in tokens[end : end + 2]) or (
                at(tokens, end).text == "where"
            )
            if everywhere and not (described and words[0].value == "room"):
                index = end
                continue
            if after.value == "other" and words and room_kind(words[-1].value) == "room":
                rough.append(token.through(words[-1]))
                index = end
                continue
        if token.tag in ("VAGUE", "MEASURE", "TURN"):
            rough.append(token)
        elif token.text == "than" and after.value == "other":
            index = end
        elif token.tag in ("SUPER", "EXTREME", "COLOR") and after.tag == "CUT":
            compared = at(tokens, index + 1).value != "other"
            kept.append(token.retag("CUT") if compared else token)
        else:
            kept.append(token)
    return kept


def _supply_nouns(tokens: list[Token], rough: list[Token], *, route: bool) -> list[Token]:
    """Give "the tallest" and "of the two" a noun, and "not yellow" a verb."""
    result: list[Token] = []
    opened = False  # An article still waits for its noun.
    for index, token in enumerate(tokens):
        before, after = at(result, len(result) - 1), at(tokens, index + 1)
        if before.tag == "NOT" and token.tag in ("COLOR", "SIZE", "SUPER"):
            result.append(token.retag("THAT", "is"))
        result.append(token)
        opened = token.tag in ("DET", "PART", "OF") or (opened and token.tag in ADJECTIVES)
        # In "the tallest on the left", the position is a clause and no adjective.
        clause = after.tag == "PLACE" and not after.text.startswith((*_BARE, after.value))
        following = at(tokens, index + 2) if after.tag == "EXTREME" else after
        ends = clause or following.tag not in ("WORD", "PART", *ADJECTIVES)
        if opened and ends and token.tag in ADJECTIVES and token.tag != "ORD":
            many = token.tag == "NUM" and token.value != "1"
            result.append(token.retag("WORD", "ones" if many else "one"))
            opened = False
    return result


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
