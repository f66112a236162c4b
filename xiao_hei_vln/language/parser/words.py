"""Settles single words from their neighbours: fillers, adjectives, and what narrows nothing."""

from __future__ import annotations

from xiao_hei_vln.language.lexicon import NOUN_WORDS, is_known, room_kind
from xiao_hei_vln.language.lexicon.inflect import singular
from xiao_hei_vln.language.parser.tokens import (
    ADJECTIVES,
    PHRASE_STARTS,
    VERBS,
    Token,
    at,
    phrase_end,
)
from xiao_hei_vln.language.parser.vocabulary import QUALITIES, ROOM_WORDS

_BARE = ("cent", "back", "rear", "far", "most")
_LEADS = ("REL", "BETWEEN", "TO", "PAST", "AFTER", "BEFORE", "PLACE", "FACE", "AVERTED", "ITS")


def drop_fillers(tokens: list[Token], rough: list[Token], *, route: bool) -> list[Token]:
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


def name_words(tokens: list[Token], rough: list[Token], *, route: bool) -> list[Token]:
    """Tell adjectives from nouns ("the orange", "the light"), and ordinals from "First, ..."."""
    result: list[Token] = []
    for index, token in enumerate(tokens):
        before, after = at(result, len(result) - 1), at(tokens, index + 1)
        if token.tag == "SHADE" or (token.tag == "COLOR" and token.value in ("dark", "pale")):
            if after.tag == "COLOR":
                rough.append(token)  # a colour is measured by its name, whatever its shade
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


def set_aside(tokens: list[Token], rough: list[Token], *, route: bool) -> list[Token]:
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


def supply_nouns(tokens: list[Token], rough: list[Token], *, route: bool) -> list[Token]:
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
