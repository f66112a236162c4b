"""Reads a count or a reference, however it rambles, into one phrase.

One pass collects every noun phrase with its role in the sentence. The likeliest is taken as the
target, and what the others say is then folded into it.
"""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Literal

from xiao_hei_vln.language.lexicon import is_known
from xiao_hei_vln.language.lexicon.inflect import singular
from xiao_hei_vln.language.lexicon.nouns import ABSTRACT, STAND_INS
from xiao_hei_vln.language.parser.disambiguation import CLAUSE_STARTS
from xiao_hei_vln.language.parser.grammar import Quality, negate, qualify, read
from xiao_hei_vln.language.parser.tokens import ADJECTIVES, PHRASE_STARTS, Token, at
from xiao_hei_vln.language.task import Clause, Phrase

MAX_MENTIONS = 10
# "picked" and "sought" follow a verb such as "choose" and "find". A "setting" follows "there is".
Role = Literal["counted", "picked", "sought", "subject", "setting", "other", "view", "stray"]

_STOPS = ("EDGE", "COMMA", "PERIOD")
_GLUE = (
    "IS",
    "DOES",
    "THAT",
    "ALSO",
    "AND",
    "WHILE",
    "FIRST",
    "THEN",
    "IT",
    "SELF",
    "OF",
    "OPEN",
    "CLOSE",
    "AFTER",
    "IF",
)
_CUES = ("COUNT", "FIND", "ITIS", "VIEW")


@dataclass
class Mention:
    """A noun phrase. For a view, `stance` is the value of its VIEW token."""

    phrase: Phrase
    role: Role
    tokens: list[Token]
    stance: str = ""


@dataclass
class Description:
    """`loose` is what is said of the target away from its noun: "... It is by the door"."""

    mentions: list[Mention] = field(default_factory=list)
    loose: list[Clause | Quality] = field(default_factory=list)
    loose_tokens: list[Token] = field(default_factory=list)
    unread: list[Token] = field(default_factory=list)
    cued: bool = False


class DescriptionReader:
    def __init__(self, tokens: list[Token], *, counting: bool, cued: bool = False) -> None:
        self._tokens = tokens
        self._counting = counting
        self._found = Description(cued=cued)
        self._role: Role | None = "sought" if cued else "subject"  # That of the next noun phrase.
        self._current: Mention | None = None  # What the next clause describes.
        self._denied = False  # A "not" has yet to find its clause.
        self._budget = 3 * MAX_MENTIONS  # Of clauses, so that a task stays small.

    def read(self) -> Description:
        index = 0
        while index < len(self._tokens):
            index = self._advance(index)
        return self._found

    def _advance(self, index: int) -> int:
        token = self._tokens[index]
        if len(self._found.mentions) >= MAX_MENTIONS or self._budget <= 0:
            self._found.unread += self._tokens[index:]
            return len(self._tokens)
        if token.tag == "VIEW":
            return self._view(index)
        if end := self._noun_phrase(index) or self._predicate(index):
            return end
        if token.tag in (*_STOPS, *_CUES, *_GLUE):
            self._cue(index)
            return index + 1
        return self._skip(index)

    def _cue(self, index: int) -> None:
        token, after = self._tokens[index], at(self._tokens, index + 1)
        if token.tag in _STOPS or token.tag in _CUES:
            self._denied = False
        if token.tag == "FIND" and token.value and self._current and after.tag in ("IS", *_STOPS):
            self._current.role = "picked"  # "The chair that you want is ..."
        elif token.tag in _CUES:
            picked = token.tag == "ITIS" or token.value
            role: Role = "counted" if token.tag == "COUNT" else "picked" if picked else "sought"
            self._role = role if self._role != "counted" else self._role
            self._current, self._found.cued = None, self._found.cued or token.tag != "ITIS"
        elif token.tag == "PERIOD":
            self._role, self._current = self._role or "subject", None
        elif self._role in (None, "subject") and token.tag in ("COMMA", "AND", "IS", "THEN"):
            self._role = "setting" if token.value == "there" else "subject"

    def _view(self, index: int) -> int:
        token = self._tokens[index]
        phrase, end = read("phrase", self._tokens, index + 1)
        if phrase is None and token.value != "enter":
            self._found.unread.append(token)
        else:
            words = self._tokens[index:end]
            mention = Mention(phrase or Phrase(noun="room"), "view", words, token.value)
            self._found.mentions.append(mention)
        self._role, self._current = self._role or "subject", None
        return end

    def _noun_phrase(self, index: int) -> int:
        token = self._tokens[index]
        if token.tag not in PHRASE_STARTS:
            return 0
        phrase, end = read("phrase", self._tokens, index)
        if phrase is None:
            return 0
        words = self._tokens[index:end]
        # With no cue and no article, only a known noun tells a question from gibberish.
        announced = token.tag == "DET" or self._role in ("counted", "picked", "sought")
        named = is_known(phrase.noun) or phrase.noun in STAND_INS
        verb = token.tag == "WORD" and at(self._tokens, end).tag == "DET" and not named
        vouched = (
            announced or named or (self._role and any(is_known(p.noun) for p in phrase.walk()))
        )
        if phrase.noun in ABSTRACT or phrase.noun in ("it", "them") or verb or not vouched:
            return 0
        role = self._role or "stray"
        lone_one = token.tag == "WORD" and token.value == "one" and role == "subject"
        if (token.tag, token.value) == ("DET", "other") and role != "counted":
            role = "other"
        elif lone_one and at(self._tokens, end).tag == "IS":
            role = "stray"  # "One is by the door, and ..."
        mention = Mention(phrase, role, words)
        self._found.mentions.append(mention)
        self._budget -= sum(len(part.clauses) for part in phrase.walk())
        self._role, self._denied = None, False
        self._current = mention if role != "stray" or lone_one else self._current
        return end

    def _predicate(self, index: int) -> int:
        token, parts, end = self._tokens[index], None, index
        if token.tag in (*CLAUSE_STARTS, "ORD", "THAT"):
            parts, end = read("clauses", self._tokens, index)
        if not parts and token.tag in ADJECTIVES and token.tag != "NUM":
            parts, end = read("quality", self._tokens, index)
        if not parts:
            return 0
        parts = negate(parts) if self._denied else parts
        self._denied = False
        self._budget -= len(parts) + sum(t.tag in CLAUSE_STARTS for t in self._tokens[index:end])
        if self._current:
            self._current.phrase = qualify(self._current.phrase, parts)
            self._current.tokens += self._tokens[index:end]
        else:
            self._found.loose += parts
            self._found.loose_tokens += self._tokens[index:end]
        return end

    def _skip(self, index: int) -> int:
        token, end = self._tokens[index], index + 1
        if self._counting or token.tag == "CUT":
            # A part of an unread clause could mislead, as in "taller than those on the bed".
            while at(self._tokens, end).tag not in (*_STOPS, *_CUES, "IS"):
                end += 1
        self._denied |= token.tag == "NOT" and not self._counting
        if token.tag not in ("DET", "TO", "REL") or end > index + 1 or self._counting:
            self._found.unread += self._tokens[index:end]
        elif token.tag == "REL" and token.value not in ("on", "in", "near"):
            self._found.unread.append(token)
        known = any(m.role != "view" for m in self._found.mentions)
        self._role = None if known and token.tag != "DET" else self._role
        return end


def nouns_among(tokens: list[Token]) -> list[str]:
    nouns = (singular(token.value) for token in tokens if token.tag == "WORD")
    return list(dict.fromkeys(n for n in nouns if is_known(n) and n not in STAND_INS))
