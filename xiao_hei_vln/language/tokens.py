"""Text to tagged tokens: the longest known wording at each place, with typos mended."""

from __future__ import annotations

import re
import unicodedata
from dataclasses import dataclass, replace
from functools import cache

from xiao_hei_vln.language.inflect import plural, singular
from xiao_hei_vln.language.lexicon import KNOWN_NOUNS, NOUN_WORDS
from xiao_hei_vln.language.nouns import ROOMS
from xiao_hei_vln.language.spelling import Speller
from xiao_hei_vln.language.vocabulary import PATH_WORDS, ROOM_WORDS, UNITS, WORDINGS

ADJECTIVES = ("COLOR", "SIZE", "SUPER", "NUM", "ORD")
VERBS = ("GO", "GOING", "STOP", "AVOID", "FIND", "COUNT")
_WORD = re.compile(r"\d+\.\d+|[^\W_]+(?:['\u2019][^\W_]+)*|[,.;:?!()&]|(?<=\s)[-\u2013\u2014]+")
_LONGEST = max(map(len, WORDINGS))
_ALSO_NOUNS = ("stand", "roll", "head", "swing", "cross", "step", "drive")
_MOVES = ("stop", "go")
_SHORTHAND = {"&": "and", "u": "you", "ur": "your", "r": "are", "n": "and", "nxt": "next"}


@dataclass(frozen=True)
class Token:
    """`start` and `end` place it in the text, so that a report quotes the user's own words."""

    tag: str
    value: str = ""
    start: int = 0
    end: int = 0

    def retag(self, tag: str, value: str | None = None) -> Token:
        return replace(self, tag=tag, value=self.value if value is None else value)


EDGE = Token("EDGE")


def at(tokens: list[Token], index: int) -> Token:
    return tokens[index] if 0 <= index < len(tokens) else EDGE


@cache
def _speller() -> Speller:
    words = {word for wording in WORDINGS for word in wording}
    rooms = {word for room in ROOMS for word in room.split()}
    return Speller(NOUN_WORDS | words | rooms | PATH_WORDS | ROOM_WORDS | UNITS)


@cache
def _compounds() -> frozenset[tuple[str, ...]]:
    forms = (form for noun in KNOWN_NOUNS if " " in noun for form in (noun, plural(noun)))
    return frozenset(tuple(form.split()) for form in forms)


def _words(text: str) -> list[Token]:
    words: list[Token] = []
    for match in _WORD.finditer(text):
        word = unicodedata.normalize("NFKC", match[0]).lower().replace("\u2019", "'")
        if word.endswith("'s") and word[:-2] in NOUN_WORDS and word != "newton's":
            word = word[:-2]
        word = "-" if word[0] in "-\u2013\u2014" else word.replace("'", "")
        mended = _speller().mend(_SHORTHAND.get(word, word))
        # After an article, an unknown word is a rare noun sooner than a misspelt verb.
        after_article = at(words, len(words) - 1).value in ("the", "a", "an")
        if not (after_article and WORDINGS.get((mended,), ("",))[0] in (*VERBS, "SKIP", "REL")):
            word = mended
        if word in ("at", "to", "near", "by") and [w.value for w in words[-3:-1]] == ["and", "the"]:
            # "... and the stop at" has lost a letter.
            words[-2] = words[-2].retag("WORD", "then") if words[-1].value in _MOVES else words[-2]
        words.append(Token("WORD", word, *match.span()))
    return words


def tokenize(text: str) -> list[Token]:
    words = _words(text)
    values = tuple(word.value for word in words)
    tokens: list[Token] = []
    index = 0
    while index < len(words):
        length, tag, value = _longest(values[index : index + _LONGEST])
        following = values[index + length : index + length + 1]
        if length == 1 and _is_noun_here(
            tag, values[index], at(tokens, len(tokens) - 1), following
        ):
            tag, value = "WORD", values[index]
        tokens.append(Token(tag, value, words[index].start, words[index + length - 1].end))
        index += length
    return tokens


def _longest(ahead: tuple[str, ...]) -> tuple[int, str, str]:
    for length in range(len(ahead), 0, -1):
        run = ahead[:length]
        if run in _compounds():
            return length, "WORD", " ".join(run)
        if run in WORDINGS:
            return length, *WORDINGS[run]
    if re.fullmatch(r"[0-9]{1,4}(\.[0-9]+)?", ahead[0]):
        if ahead[1:2] and ahead[1] in UNITS:
            return 2, "MEASURE", ""
        return (1, "NUM", ahead[0]) if "." not in ahead[0] else (1, "VAGUE", "")
    return 1, "WORD", ahead[0]


def _is_noun_here(tag: str, word: str, before: Token, following: tuple[str, ...]) -> bool:
    """Whether a word like "stand", "hanging" or "robot" is part of a noun at this place."""
    if tag not in (*VERBS, "POSED", "SKIP", "THEN"):
        return False
    noun_follows = bool(following) and following[0] in NOUN_WORDS and following not in WORDINGS
    opens_noun = before.tag in ("DET", "COLOR", "SIZE", "PART", "COUNT")
    if tag in ("SKIP", "THEN"):
        return word == "robot" and opens_noun
    if tag == "POSED" and noun_follows:
        return True
    if opens_noun:
        return before.tag != "COUNT" or singular(word) in KNOWN_NOUNS or noun_follows
    if before.tag in ("SUPER", "EXTREME", "NUM"):
        return word in KNOWN_NOUNS or noun_follows
    # "The umbrella stand" is a thing, but "the lamp stands on it" and "cups stand on it" are not.
    if before.tag != "WORD" or singular(before.value) != before.value:
        return False
    if word == "stands":
        return following in (("are",), ("can",), ("do",), ("?",))
    return word in _ALSO_NOUNS and WORDINGS.get(following, ("",))[0] not in ("TO", "PAST", "DET")


def is_path(token: Token) -> bool:
    return token.tag == "WORD" and singular(token.value).split()[-1] in PATH_WORDS
