"""The grammar of noun phrases, and the longest reading that it finds at a place in a question."""

from __future__ import annotations

from collections.abc import Iterator
from functools import cache
from typing import Any

import lark
from lark.lexer import Lexer

from xiao_hei_vln.language.disambiguation import CLAUSE_STARTS
from xiao_hei_vln.language.inflect import singular
from xiao_hei_vln.language.lexicon import standard_noun
from xiao_hei_vln.language.task import Clause, Phrase
from xiao_hei_vln.language.tokens import Token

# LALR takes linear time. It settles each conflict by reading on, which hangs a clause on the
# nearest noun; `readings` later offers the solver the other attachments.
GRAMMAR = """
phrase: nominal [clauses]
      | _OPEN phrase _CLOSE                     -> bracketed
nominal: [DET] modifiers noun
       | [DET] modifiers PART modifiers noun    -> partitive
noun: WORD+ (OF WORD+)*
modifiers: modifier*
modifier: NUM | COLOR | SIZE | [ORD] SUPER

clauses: clause (_ALSO? clause)*
clause: REL phrase                              -> relation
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
%declare _OPEN _CLOSE _ALSO _BETWEEN _SELF _THAT _NOT _AND _PLUS
"""
_SILENT = {"OPEN", "CLOSE", "ALSO", "BETWEEN", "SELF", "THAT", "NOT", "AND", "PLUS"}
_ENDINGS = {"WORD", "BACK", "CLOSE", "SELF", "COLOR", "SIZE", "SUPER"}
MAX_PHRASE_TOKENS = 60
MAX_NOUN_WORDS = 6
MAX_CLAUSES = 8

Quality = dict[str, Any]


class _Unsupported(Exception):
    """The words fit the grammar, but a task cannot hold what they mean."""


def qualify(phrase: Phrase, parts: list[Clause | Quality]) -> Phrase:
    for part in parts:
        if isinstance(part, Clause):
            phrase.clauses.append(part)
        elif "color" in part:
            phrase.colors += [part["color"]] if part["color"] not in phrase.colors else []
        else:
            phrase = phrase.model_copy(update=part)
    return phrase


@lark.v_args(inline=True)
class _Builder(lark.Transformer):
    def phrase(self, nominal: Phrase, clauses: list | None) -> Phrase:
        phrase = qualify(nominal, clauses or [])
        if phrase.number == 1:
            phrase.number = None
        return phrase

    def bracketed(self, phrase: Phrase) -> Phrase:
        return phrase

    def nominal(self, det: str | None, modifiers: list, words: str) -> Phrase:
        many = singular(words) != words
        noun = standard_noun(words)
        phrase = qualify(Phrase(noun=noun, definite=det == "the", plural=many), modifiers)
        if modifiers[:1] == [{"number": 1}]:
            phrase.plural, phrase.number = False, None
        if not phrase.plural and (det != "a" or phrase.size_rank):
            phrase.definite = True
        return phrase

    def partitive(self, det: str | None, outer: list, _: str, inner: list, words: str) -> Phrase:
        """One vase, in "the taller of the two vases"."""
        phrase = self.nominal("the", inner, words)
        phrase.number, phrase.plural = None, False
        phrase = qualify(phrase, outer)
        phrase.plural = (phrase.number or 1) > 1
        return phrase

    def noun(self, *words: lark.Token) -> str:
        return " ".join("of" if word.type == "OF" else word for word in words)

    def modifiers(self, *modifiers: Quality) -> list:
        return list(modifiers)

    def modifier(self, *tokens: Any) -> Quality:
        word = tokens[-1]
        if word.type == "NUM":
            return {"number": int(word) or None}
        if word.type == "COLOR":
            return {"color": str(word)}
        rank = int(tokens[0] or 1) if word.type == "SUPER" else 0
        return {"size": str(word), "size_rank": rank}

    def clauses(self, *groups: list) -> list:
        return [part for group in groups for part in group]

    def relation(self, word: Any, anchor: Phrase) -> list:
        if word == "far":
            return [Clause(relation="near", anchors=[anchor], negated=True)]
        relation: Any = str(word)
        return [Clause(relation=relation, anchors=[anchor])]

    def between(self, anchors: list[Phrase]) -> list:
        if len(anchors) == 1 and not anchors[0].plural:
            # "In the middle of the table".
            return [Clause(relation="on", anchors=anchors)]
        return [Clause(relation="between", anchors=anchors)]

    def extreme(self, rank: str | None, word: Any, *anchor: Phrase) -> list:
        relation: Any = str(word)
        return [Clause(relation=relation, anchors=list(anchor), rank=int(rank or 1))]

    def having(self, word: lark.Token, things: list[Phrase], back: Any) -> list:
        if back == "far":
            raise _Unsupported
        relation: Any = str(back or ("on" if word.type == "HOLDS" else "with"))
        inverse = relation != "with"
        return [
            Clause(relation=relation, anchors=[thing], inverse=inverse, negated=word == "not")
            for thing in things
        ]

    def where(self, word: Any, anchor: Phrase) -> list:
        relation: Any = str(word)
        return [Clause(relation=relation, anchors=[anchor], inverse=True)]

    def predicate(self, quality: list) -> list:
        return quality

    def negation(self, parts: list) -> list:
        if not all(isinstance(part, Clause) for part in parts):
            raise _Unsupported
        return [part.model_copy(update={"negated": not part.negated}) for part in parts]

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
    run = 0
    for index, token in enumerate(ahead[:end]):
        run = run + 1 if token.tag in ("WORD", "OF") else 0
        if run > MAX_NOUN_WORDS:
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
        except lark.exceptions.VisitError as error:
            if not isinstance(error.orig_exc, _Unsupported):
                raise
            end -= 1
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
