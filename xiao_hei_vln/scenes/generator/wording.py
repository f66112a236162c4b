"""Put phrases into English, in varied words."""

from __future__ import annotations

from random import Random

from xiao_hei_vln.scenes.generator.truth import Clause, Phrase

_PREPOSITIONS = {
    "on": ("on", "on", "on", "on top of"),
    "in": ("in", "in", "inside"),
    "above": ("above", "above", "over"),
    "below": ("below", "under", "beneath"),
    "near": ("near", "near", "next to", "beside", "close to"),
    "closest": ("closest to", "closest to", "nearest to"),
    "second closest": ("second closest to",),
    "farthest": ("farthest from", "furthest from"),
}
_SYNONYMS = {
    "bookcase": "bookshelf",
    "computer monitor": "monitor",
    "nightstand": "bedside table",
    "potted plant": "plant",
    "refrigerator": "fridge",
    "sofa": "couch",
    "trash can": "garbage bin",
    "tv": "television",
}
_IRREGULAR = {"bookshelf": "bookshelves"}


def noun_phrase(rng: Random, phrase: Phrase) -> str:
    """With its article and clauses: "the red vase on a cabinet"."""
    words = head(rng, phrase)
    article = "the" if phrase.definite else "an" if words[0] in "aeiou" else "a"
    for clause in phrase.clauses:
        link = " that is " if clause.relation != "with" and rng.random() < 0.15 else " "
        words += link + predicate(rng, clause)
    return f"{article} {words}"


def head(rng: Random, phrase: Phrase, *, plural: bool = False) -> str:
    """The colour and noun alone."""
    noun = _SYNONYMS.get(phrase.noun, phrase.noun) if rng.random() < 0.2 else phrase.noun
    if plural:
        noun = _IRREGULAR.get(noun) or noun + ("es" if noun.endswith(("x", "ch")) else "s")
    noun = noun.replace("tv", "TV")
    return f"{phrase.color} {noun}" if phrase.color else noun


def predicate(rng: Random, clause: Clause) -> str:
    anchors = [noun_phrase(rng, anchor) for anchor in clause.anchors]
    if clause.relation == "between":
        return f"between {anchors[0]} and {anchors[1]}"
    if clause.relation == "with":
        return rng.choice(["with {} on it", "with {} on it", "that has {} on it"]).format(*anchors)
    return f"{rng.choice(_PREPOSITIONS[clause.relation])} {anchors[0]}"


def sentence(text: str) -> str:
    return text[0].upper() + text[1:]
