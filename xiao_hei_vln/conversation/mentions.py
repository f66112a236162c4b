"""The words of a loosely worded clause that describe an object, without the talk round them."""

from __future__ import annotations

import re
from dataclasses import replace
from itertools import takewhile
from typing import NamedTuple

from xiao_hei_vln.language.lexicon import is_known, room_kind
from xiao_hei_vln.language.lexicon.inflect import singular
from xiao_hei_vln.language.parser.tokens import ADJECTIVES, Token, at, tokenize
from xiao_hei_vln.language.task import SURROUNDINGS

_LINKS = ("REL", "BETWEEN", "EXTREME", "HAS", "HOLDS", "AND", "OF", "TO", "OWNS", "LIMIT")
# Leaving one of these out would change which object is meant.
_RESTRICTS = (*ADJECTIVES, "SHADE", "NOT", "EXCEPT", "CUT", "AVOID", "MEASURE", "FACE", "ITS")
_PRONOUNS = {"it": "it", "that": "it", "this": "it", "itself": "it"}
_PRONOUNS |= dict.fromkeys(("them", "they", "these", "those"), "them")
# Function words and common verbs, which end a noun phrase.
_NO_NOUN = re.compile(
    r"am|been|being|did|had|could|might|may|must|shall|should|will|would|can|gone|lost|left|said"
    r"|says?|comes?|saw|see|seen|seem|think|hold|own|he|she|her|him|his|how|why|who|when|whether|if|no"
    r"|instead|anyway|earlier|rn|even|today|home|ill|ive|id|cant|wont|didnt|\w{3,}(?:ed|ly)|\w{3,}ing"
)


class Mention(NamedTuple):
    """`is_whole`: nothing but function words came after its start and was left out."""

    words: str
    is_whole: bool

    @property
    def is_pronoun(self) -> bool:
        return self.words.partition(" ")[0] in ("it", "them")


def mention_in(clause: str, *, bare: bool = False) -> Mention:
    """Its noun phrases, with the words that link or restrict them. Empty if it has none.

    With `bare`, an unknown noun may open the clause, as one does after "how many".
    """
    tokens = _tokens(clause)
    spans = _noun_phrases(tokens, bare)
    known = [span for span in spans if any(map(_names, tokens[slice(*span)]))]
    known += [span for span in spans if tokens[span[1] - 1].text in ("one", "ones")]
    if known:  # "did my son put the mirror" is not about a son
        spans = [span for span in spans if span in known or _is_linked(span, tokens)]
    inside = {index for span in spans for index in range(*span)}
    words: list[str] = []
    links: list[str] = []
    is_whole = True
    for index, token in enumerate(tokens):
        text = token.text.removesuffix(" is").removeprefix("of ")
        pronoun = index not in inside and _PRONOUNS.get(text)
        if pronoun and words and not links:
            continue  # "the vase that ...", or "the laptop, you saw it"
        if index in inside or pronoun or token.tag in _RESTRICTS:
            if words in (["it"], ["them"]) and index in inside and not links:
                words = []  # "where was it that you saw a cup"
            words += [*links * bool(words), pronoun or token.text]
            links = []
        elif token.tag in _LINKS:
            links = [*links[-1:] * (token.tag in ("TO", "OF")), token.text]
        elif words and token.tag in ("WORD", "VAGUE"):
            is_whole = False
    return Mention(" ".join(words), is_whole)


def _is_linked(span: tuple[int, int], tokens: list[Token]) -> bool:
    """Whether a preposition ties it to the phrase before, or to the next."""
    between = takewhile(lambda token: not _names(token), tokens[span[1] :])
    return any(token.tag in _LINKS for token in (at(tokens, span[0] - 1), *between))


def is_noun(words: str) -> bool:
    """The grammar takes any run of words for one, even "desk could work" or "sofa working"."""
    first, *rest = words.split()
    if not rest:  # it may be a rare noun that looks like a verb form: "wiring"
        return (
            first.endswith(("ed", "ly", "ing")) or is_known(first) or not _NO_NOUN.fullmatch(first)
        )
    return not any(_NO_NOUN.fullmatch(each) and not is_known(each) for each in rest)


def names_a_thing(clause: str) -> bool:
    return any(map(_names, _tokens(clause)))


def _tokens(clause: str) -> list[Token]:
    """A word is taken for a misspelt noun only after a determiner: "state" is no statue."""
    text = re.sub(r"\b(?:his|her)\b(?= \w)", "the", clause)
    tokens = tokenize(text)
    for index, token in enumerate(tokens):
        typed = text[token.start : token.end]
        if token.tag == "WORD" and typed != token.text and at(tokens, index - 1).tag != "DET":
            tokens[index] = replace(token, value=typed, text=typed)
        elif token.text == "no" and _names(at(tokens, index + 1)):
            tokens[index] = token.retag("NOT")
    return tokens


def _names(token: Token) -> bool:
    noun = singular(token.value)
    is_named = is_known(noun) or room_kind(noun) or noun in SURROUNDINGS
    is_word = token.tag == "WORD"
    return is_word and bool(is_named) and token.value not in ("can", "left", "might")


def _noun_phrases(tokens: list[Token], bare: bool) -> list[tuple[int, int]]:
    spans, index = [], 0
    while index < len(tokens):
        end = index + (tokens[index].tag in ("DET", "OTHER", "PART") or _points(tokens, index))
        is_led = end > index or (bare and index == 0)
        while at(tokens, end).tag in ADJECTIVES and at(tokens, end).text != "one":
            end += 1
        head = end
        while _goes_on(at(tokens, end), at(tokens, end + 1), is_led or end > head):
            end += 1
        if end > head:
            spans.append((index, end))
        index = end if end > head else index + 1
    return spans


def _goes_on(token: Token, following: Token, is_led: bool) -> bool:
    """Whether a token is part of a noun. An unknown word is so only after a determiner or noun."""
    if _names(token) or (is_led and token.text in ("one", "ones")):
        return True
    is_word = is_led and token.tag == "WORD" and token.text not in _PRONOUNS
    is_compound = token.text.endswith("ing") and _names(following)
    return is_word and (is_compound or not _NO_NOUN.fullmatch(token.text))


def _points(tokens: list[Token], index: int) -> bool:
    """Whether it is "that" as a determiner."""
    return tokens[index].text == "that" and at(tokens, index + 1).tag in ("WORD", *ADJECTIVES)
