"""Text to tagged tokens: the longest known wording at each place, with typos mended."""

from __future__ import annotations

import re
import unicodedata
from dataclasses import dataclass, replace
from functools import cache

from xiao_hei_vln.language.lexicon import KNOWN_NOUNS, NOUN_WORDS
from xiao_hei_vln.language.lexicon.inflect import plural, singular
from xiao_hei_vln.language.lexicon.spelling import Speller
from xiao_hei_vln.language.parser.vocabulary import METRES, PATH_WORDS, ROOM_WORDS, UNITS, WORDINGS
from xiao_hei_vln.language.task import START

ADJECTIVES = ("COLOR", "SIZE", "SUPER", "NUM", "ORD", "QUALITY", "PLACE", "NON", "INROOM")
PHRASE_STARTS = ("DET", "WORD", "OPEN", "PART", *ADJECTIVES)
VERBS = ("GO", "GOING", "STOP", "AVOID", "FIND", "COUNT")
_WORD = re.compile(
    r"\d+(?:\.\d+|,\d{1,2}(?= ?c?m))(?![\d.])|\d+(?=(?:[cm]?m|ft)\b)"
    r"|[^\W_]+(?:['\u2019][^\W_]+)*|[,.;:?!()&]|(?<=\s)[-\u2013\u2014]+"
)
_OPENERS = {wording[0] for wording in WORDINGS} - KNOWN_NOUNS | {"side", "can", "part", "half"}
_LONGEST = max(map(len, WORDINGS))
_ALSO_NOUNS = ("stand", "roll", "head", "swing", "cross", "step", "drive")
_MOVES = ("stop", "go")
_SHORTHAND = {
    "&": "and",
    "u": "you",
    "ur": "your",
    "r": "are",
    "n": "and",
    "nxt": "next",
    "w": "with",
}
_FRACTIONS = {("half", "a"): "0.5", ("a", "half"): "0.5", ("a",): "1"}


@dataclass(frozen=True)
class Token:
    """`start` and `end` place it in the text, so that a report quotes the user's own words."""

    tag: str
    value: str = ""
    start: int = 0
    end: int = 0
    text: str = ""

    def retag(self, tag: str, value: str | None = None) -> Token:
        return replace(self, tag=tag, value=self.value if value is None else value)

    def is_bare(self, word: str) -> bool:
        """Whether it begins with that word, and not with a preposition or an article."""
        return self.text.partition(" ")[0] == word

    def through(self, last: Token) -> Token:
        """The same token, standing for the words up to `last` as well."""
        return replace(self, start=min(self.start, last.start), end=max(self.end, last.end))


EDGE = Token("EDGE")


def at(tokens: list[Token], index: int) -> Token:
    return tokens[index] if 0 <= index < len(tokens) else EDGE


@cache
def _speller() -> Speller:
    words = {word for wording in WORDINGS for word in wording}
    return Speller(NOUN_WORDS | words | PATH_WORDS | ROOM_WORDS | UNITS)


@cache
def _compounds() -> frozenset[tuple[str, ...]]:
    forms = (form for noun in KNOWN_NOUNS if " " in noun for form in (noun, plural(noun)))
    return frozenset(tuple(form.split()) for form in forms)


def _words(text: str) -> list[Token]:
    words: list[Token] = []
    for match in _WORD.finditer(text):
        word = unicodedata.normalize("NFKC", match[0]).lower().replace("\u2019", "'")
        if word.endswith("'s") and word[:-2] in NOUN_WORDS and word != "newton's":
            words.append(Token("WORD", word[:-2], match.start(), match.end() - 2))
            words.append(Token("WORD", "'s", match.end() - 2, match.end()))
            continue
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
        while length > 1 and _ends_in_adjective(tag, values[index : index + length + 1], length):
            length, tag, value = _longest(values[index : index + length - 1])
        following = values[index + length : index + length + 1]
        if length == 1 and _is_noun_here(
            tag, values[index], at(tokens, len(tokens) - 1), following
        ):
            tag, value = "WORD", values[index]
        span = words[index].start, words[index + length - 1].end
        tokens.append(Token(tag, value, *span, " ".join(values[index : index + length])))
        index += length
    return tokens


def _ends_in_adjective(tag: str, ahead: tuple[str, ...], length: int) -> bool:
    """As "on the end" does in "on the end table", and "on the left" in "on the left sofa"."""
    if tag in ("WORD", "MEASURE"):
        return False
    following = ahead[length : length + 1]
    noun = following == ("one",) or bool(following and following[0] not in _OPENERS)
    led = WORDINGS.get(ahead[:1], ("",))[0] in ("REL", "TO", "DET")
    placing = tag in ("PLACE", "SUPER", "ITS") and led and noun
    return placing or ahead[length - 1 : length + 1] in _compounds()


def _measure(ahead: tuple[str, ...]) -> tuple[int, str, str] | None:
    """A length in metres, or an amount of something else, which has no value."""
    length = next((n for n in (1, 2) if ahead[n : n + 1] and ahead[n] in UNITS), 0)
    if not length:
        return None
    tag, number = WORDINGS.get(ahead[:length], ("", ""))
    if ahead[:length] in _FRACTIONS and ahead[length] in METRES:
        number = _FRACTIONS[ahead[:length]]
    elif length == 1 and re.fullmatch(r"[0-9]{1,4}([.,][0-9]{1,6})?", ahead[0]):
        number = ahead[0].replace(",", ".")
    elif tag != "NUM" or ahead[length] == "steps":
        return None
    scale = METRES.get(ahead[length])
    return length + 1, "MEASURE", f"{round(float(number) * scale, 2):g}" if scale else ""


def _longest(ahead: tuple[str, ...]) -> tuple[int, str, str]:
    if measure := _measure(ahead):
        return measure
    if ahead[0] == "'s":
        return 1, "OWNS", ""
    for length in range(len(ahead), 0, -1):
        run = ahead[:length]
        if run in _compounds():
            return length, "WORD", " ".join(run)
        if run in WORDINGS:
            return length, *WORDINGS[run]
    if re.fullmatch(r"[0-9]{1,4}(\.[0-9]+)?", ahead[0]):
        return (1, "NUM", ahead[0]) if "." not in ahead[0] else (1, "VAGUE", "")
    return 1, "WORD", ahead[0]


def _is_noun_here(tag: str, word: str, before: Token, following: tuple[str, ...]) -> bool:
    """Whether a word like "stand", "hanging" or "robot" is part of a noun at this place."""
    if tag not in (*VERBS, "POSED", "SKIP", "THEN"):
        return False
    noun_follows = bool(following) and following[0] in NOUN_WORDS and following not in WORDINGS
    opens_noun = before.tag in ("DET", "COLOR", "SIZE", "PART", "COUNT") and before.value != "its"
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


def phrase_end(tokens: list[Token], index: int) -> int:
    """Where the determiner, adjectives and nouns that begin at `index` end."""
    index += at(tokens, index).tag in ("DET", "PART")
    while at(tokens, index).tag in ADJECTIVES:
        index += 1
    while at(tokens, index).tag == "WORD":
        index += 1
    return index


def is_path(token: Token) -> bool:
    named = token.tag == "WORD" and token.value not in (START, "")
    return named and singular(token.value).split()[-1] in PATH_WORDS
