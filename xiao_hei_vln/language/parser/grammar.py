"""The grammar of noun phrases, and the longest reading that it finds at a place in a question."""

from __future__ import annotations

from collections.abc import Iterator
from functools import cache
from typing import Any

import lark
from lark.lexer import Lexer

from xiao_hei_vln.language.lexicon import KIND_OF, noun_match, room_kind, standard_noun
from xiao_hei_vln.language.lexicon.inflect import singular
from xiao_hei_vln.language.lexicon.nouns import STAND_INS
from xiao_hei_vln.language.parser.disambiguation import CLAUSE_STARTS
from xiao_hei_vln.language.parser.tokens import ADJECTIVES, Token
from xiao_hei_vln.language.task import SIDES, Clause, Phrase

# LALR takes linear time. It settles each conflict by reading on, which hangs a clause on the
# nearest noun; `readings` later offers the solver the other attachments.
GRAMMAR = """
phrase: nominal [clauses]
      | _OPEN phrase _CLOSE                     -> bracketed
nominal: [DET] modifiers noun
       | [DET] modifiers PART modifiers noun    -> partitive
noun: WORD+ (OF WORD+)*
modifiers: modifier*
modifier: NUM | COLOR | NON COLOR | SIZE | QUALITY | INROOM | [ORD] SUPER | [ORD] PLACE

clauses: clause (_ALSO? clause)*
clause: REL phrase                              -> relation
      | [ORD] PLACE                             -> position
      | QUALITY                                 -> predicate_word
      | _PARTOF phrase                          -> part_of
      | _EXCEPT phrase                          -> exception
      | _BETWEEN pair                           -> between
      | [ORD] EXTREME (phrase | _SELF)          -> extreme
      | (HAS | HOLDS) things [BACK]             -> having
      | WHERE phrase                            -> where
      | _THAT quality                           -> predicate
      | _NOT clause                             -> negation
pair: phrase [_AND phrase]
things: phrase (_PLUS phrase)*
quality: [DET] modifier+

%declare DET PART WORD OF NUM COLOR SIZE ORD SUPER REL EXTREME HAS HOLDS BACK WHERE
%declare PLACE QUALITY NON INROOM _PARTOF _EXCEPT
%declare _OPEN _CLOSE _ALSO _BETWEEN _SELF _THAT _NOT _AND _PLUS
"""
_SILENT = {
    "OPEN",
    "CLOSE",
    "ALSO",
    "BETWEEN",
    "SELF",
    "THAT",
    "NOT",
    "AND",
    "PLUS",
    "PARTOF",
    "EXCEPT",
}
_ENDINGS = {"WORD", "BACK", "CLOSE", "SELF", "COLOR", "SIZE", "SUPER", "PLACE", "QUALITY"}
MAX_PHRASE_TOKENS = 60
MAX_NOUN_WORDS = 6
MAX_CLAUSES = 8
MAX_ADJECTIVES = 8
_TOUCHING = 0.3  # metres

Quality = dict[str, Any]


def is_same_kind(first: str, second: str) -> bool:
    return max(noun_match(first, second), noun_match(second, first)) >= KIND_OF


def qualify(phrase: Phrase, parts: list[Clause | Quality]) -> Phrase:
    for part in parts:
        if isinstance(part, Clause):
            phrase.clauses += [part] if part not in phrase.clauses else []
        elif "far" in part:
            # One thing far from the door is the farthest. Many are those that are not near it.
            relation: Any = "near" if phrase.plural else "farthest"
            far = Clause(relation=relation, anchors=[part["far"]], negated=phrase.plural)
            phrase = qualify(phrase, [far])
        elif "of" in part:
            phrase = _part_of(phrase, part["of"])
        elif "color" in part:
            phrase.colors += [part["color"]] if part["color"] not in phrase.colors else []
        elif "quality" in part:
            phrase.qualities += [part["quality"]] if part["quality"] not in phrase.qualities else []
        elif "size" in part and phrase.size not in (None, part["size"]):
            # One size is ranked by, and the others become plain adjectives.
            plain = part["size"]
            if part["size_rank"] and not phrase.size_rank:
                plain, phrase = phrase.size, phrase.model_copy(update=part)
            shade = {"dark": "dark", "light": "pale"}.get(plain)
            phrase = qualify(phrase, [{"color": shade} if shade else {"quality": plain}])
        elif "size" not in part or part["size_rank"] >= phrase.size_rank:
            phrase = phrase.model_copy(update=part)
    return phrase


def merge(phrase: Phrase, other: Phrase) -> Phrase:
    """Add what is said of `other`, which is the same thing or the group that it belongs to."""
    parts: list[Clause | Quality] = [*other.clauses]
    parts += [{"color": color} for color in other.colors]
    parts += [{"quality": quality} for quality in other.qualities]
    parts += [{"size": other.size, "size_rank": other.size_rank}] if other.size else []
    among = other.among or (other.number if other.plural and not phrase.plural else None)
    parts += [{"among": among}] if among and among > 1 and not phrase.among else []
    narrower = noun_match(phrase.noun, other.noun) == KIND_OF
    if other.noun not in STAND_INS and (phrase.noun in STAND_INS or narrower):
        parts.append({"noun": other.noun})
    return qualify(phrase, parts)


def _part_of(phrase: Phrase, whole: Phrase) -> Phrase:
    """ "The taller vase of the two" is one of them; "the door of the cabinet" is at it."""
    if {phrase.noun, whole.noun} & STAND_INS or is_same_kind(phrase.noun, whole.noun):
        return merge(phrase, whole)
    if room_kind(whole.noun):
        return qualify(phrase, [Clause(relation="in", anchors=[whole])])
    return qualify(phrase, [Clause(relation="near", anchors=[whole], distance=_TOUCHING)])


def negate(parts: list[Clause | Quality]) -> list[Clause | Quality]:
    parts = [
        _clause("far", [part["far"]]) if isinstance(part, dict) and "far" in part else part
        for part in parts
    ]
    clauses = [part for part in parts if isinstance(part, Clause)]
    result: list[Any] = [part.model_copy(update={"negated": not part.negated}) for part in clauses]
    adjectives: list[Clause | Quality] = [part for part in parts if not isinstance(part, Clause)]
    if adjectives:
        result.append(Clause(relation="except", anchors=[qualify(Phrase(noun="one"), adjectives)]))
    return result


def _clause(word: str, anchors: list[Phrase], **fields: Any) -> Clause:
    """From a token's value: a relation, perhaps with "not" or "own" before it and metres after."""
    words = word.split()
    distance = float(words.pop()) if words[-1][0].isdigit() else None
    relation: Any = words[-1]
    negated = ("not" in words) ^ (relation == "far") ^ fields.pop("negated", False)
    return Clause(
        relation="near" if relation == "far" else relation,
        anchors=anchors,
        negated=negated,
        own="own" in words,
        distance=distance,
        **fields,
    )


@lark.v_args(inline=True)
class _Builder(lark.Transformer):
    def phrase(self, nominal: Phrase, clauses: list | None) -> Phrase:
        return qualify(nominal, clauses or [])

    def bracketed(self, phrase: Phrase) -> Phrase:
        return phrase

    def nominal(self, det: str | None, modifiers: list, words: str) -> Phrase:
        many = singular(words) != words
        noun = standard_noun(words)
        many |= words == "them"
        phrase = qualify(Phrase(noun=noun, definite=det == "the", plural=many), modifiers)
        if modifiers[:1] == [{"number": 1}]:
            phrase.plural = False
        if not phrase.plural and (det not in ("a", "other") or phrase.size_rank):
            phrase.definite = True
        return phrase

    def partitive(self, det: str | None, outer: list, _: str, inner: list, words: str) -> Phrase:
        """One vase, in "the taller of the two vases"."""
        phrase = self.nominal("the", inner, words)
        phrase.among = phrase.number
        phrase.number, phrase.plural = None, False
        phrase = qualify(phrase, outer)
        phrase.plural = (phrase.number or 1) > 1
        phrase.number = phrase.number if phrase.plural else None
        return phrase

    def noun(self, *words: lark.Token) -> str:
        return " ".join("of" if word.type == "OF" else word for word in words)

    def modifiers(self, *modifiers: Quality) -> list:
        return list(modifiers)

    def modifier(self, *tokens: Any) -> Clause | Quality:
        word = tokens[-1]
        if word.type == "PLACE":
            return _clause(word, [], rank=int(tokens[0] or 1))
        if word.type == "INROOM":
            return Clause(relation="in", anchors=[Phrase(noun=str(word))])
        if word.type == "QUALITY":
            return {"quality": str(word)}
        if word.type == "NUM":
            return {"number": int(word) or None}
        if word.type == "COLOR":
            color = {"color": str(word)}
            return negate([color])[0] if len(tokens) == 2 else color
        rank = int(tokens[0] or 1) if word.type == "SUPER" else 0
        return {"size": str(word), "size_rank": rank}

    def clauses(self, *groups: list) -> list:
        return [part for group in groups for part in group]

    def relation(self, word: str, anchor: Phrase) -> list:
        if word == "far":
            return [{"far": anchor}]
        if not (room_kind(anchor.noun) and word in (*SIDES, "middle", "end", "corner")):
            return [_clause(word, [anchor])]
        # "In the corner of the kitchen" is in the kitchen, and in a corner.
        within = [Clause(relation="in", anchors=[anchor])] if anchor.noun != "room" else []
        later, anchor.clauses = ([], anchor.clauses) if within else (anchor.clauses, [])
        return [_clause(word, [Phrase(noun="room")] if word == "middle" else []), *later, *within]

    def position(self, rank: str | None, word: lark.Token) -> list:
        return [self.modifier(rank, word)]

    def predicate_word(self, word: lark.Token) -> list:
        return [self.modifier(word)]

    def part_of(self, whole: Phrase) -> list:
        return [{"of": whole}]

    def exception(self, phrase: Phrase) -> list:
        return [Clause(relation="except", anchors=[phrase])]

    def between(self, anchors: list[Phrase]) -> list:
        if len(anchors) == 1 and not anchors[0].plural:
            return [Clause(relation="middle", anchors=anchors)]
        return [Clause(relation="between", anchors=anchors)]

    def extreme(self, rank: str | None, word: str, *anchor: Phrase) -> list:
        return [_clause(word, list(anchor), rank=int(rank or 1))]

    def having(self, word: lark.Token, things: list[Phrase], back: str | None) -> list:
        relation = back or ("on" if word.type == "HOLDS" else "with")
        inverse = relation != "with"
        return [
            _clause(relation, [thing], inverse=inverse, negated=word == "not") for thing in things
        ]

    def where(self, word: Any, anchor: Phrase) -> list:
        relation: Any = str(word)
        return [Clause(relation=relation, anchors=[anchor], inverse=True)]

    def predicate(self, quality: list) -> list:
        return quality

    def negation(self, parts: list) -> list:
        return negate(parts)

    def pair(self, first: Phrase, second: Phrase | None) -> list[Phrase]:
        return [first, second] if second else [first]

    def things(self, *phrases: Phrase) -> list[Phrase]:
        return list(phrases)

    def quality(self, _: str | None, *modifiers: Quality) -> list:
        return list(modifiers)


class _Tagged(Lexer):
    """Hands lark the tokens that are already tagged."""

    def __init__(self, _: Any) -> None:
        pass

    def lex(self, tokens: list[Token]) -> Iterator[lark.Token]:  # type: ignore[override]
        for index, token in enumerate(tokens):
            name = f"_{token.tag}" if token.tag in _SILENT else token.tag
            yield lark.Token(name, token.value, start_pos=index)


@cache
def _parser() -> lark.Lark:
    starts = ["phrase", "pair", "clauses", "quality"]
    return lark.Lark(GRAMMAR, parser="lalr", lexer=_Tagged, start=starts)


def read(rule: str, tokens: list[Token], start: int) -> tuple[Any, int]:
    """The longest `rule` that begins at `start`, and where it ends. (None, start) if none does."""
    ahead = _end_pairs(tokens[start : start + MAX_PHRASE_TOKENS], rule == "pair")
    openers = [i for i, token in enumerate(ahead) if token.tag in (*CLAUSE_STARTS, "PLUS")]
    end = openers[MAX_CLAUSES] if len(openers) > MAX_CLAUSES else len(ahead)
    words = adjectives = 0
    for index, token in enumerate(ahead[:end]):
        words = words + 1 if token.tag in ("WORD", "OF") else 0
        adjectives = adjectives + 1 if token.tag in ADJECTIVES else 0
        if words > MAX_NOUN_WORDS or adjectives > MAX_ADJECTIVES:
            end = index
            break
    while end:
        if ahead[end - 1].tag not in _ENDINGS:
            end -= 1
            continue
        try:
            tree = _parser().parse(ahead[:end], start=rule)  # type: ignore[arg-type]
            return _Builder().transform(tree), start + end
        except lark.UnexpectedToken as error:
            end = end - 1 if error.token.type == "$END" else error.token.start_pos or 0
    return None, start


def _end_pairs(tokens: list[Token], pair: bool) -> list[Token]:
    """An "and" after "between the two columns" starts something else."""
    first = 0 if pair else None
    for index, token in enumerate(tokens):
        if token.tag == "BETWEEN":
            first = index + 1
        elif token.tag == "AND" and first is not None:
            side = [(word.tag, word.value) for word in tokens[first:index]]
            if ("NUM", "2") in side[:2]:
                return tokens[:index]
            first = None
    return tokens
