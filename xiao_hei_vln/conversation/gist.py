"""Keyword spotting, for a line that the grammar cannot read as it stands.

A cue says what is asked, and the noun phrase beside it says about what. The two are put into a
plain sentence, which is then read like any other.
"""

from __future__ import annotations

import re
from collections.abc import Iterator
from typing import NamedTuple

from xiao_hei_vln.conversation.mentions import Mention, mention_in, names_a_thing
from xiao_hei_vln.conversation.phrases import phrase_of
from xiao_hei_vln.conversation.wording import PREPOSITION
from xiao_hei_vln.language.lexicon import room_kind
from xiao_hei_vln.messages import QuestionType

_CLAUSE_END = re.compile(
    r" *(?:[.!?,;:()]+(?!\d)| -+ |[\u2013\u2014]| (?:so|because|but|since)(?= (?!far|many))"
    r"|(?<!am) (?=i meant? |no wait |never mind )|(?<=never mind) )"
)
_CORRECTION = re.compile(r"(?:i meant?|no wait)\b")
_MOVES = (
    r"(?:go|going|driv(?:e|ing)|head(?:ing)?|mov(?:e|ing)|come|walk|roll|run|proceed|navigate"
    r"|travel|return|(?:take|lead|bring|guide|walk|get) (?:me|us|yourself)"
    r"|(?:make|find|show) (?:your|me the|us the) way)"
)
_ONWARD = r"(?: (?:on|over|up|back|across|through|along|down|straight|please|now))"
_SEEKS = (
    r"find(?:ing)?|locat(?:e|ion)|position|where(?:abouts)?|search\w*|seek|spot|show"
    r"|point (?:out|to|at)|(?:look(?:ing)?|check|hunt)(?: around| about)? for"
    r"|(?:track|hunt|sniff|dig) (?:down|out)"
)
_SIZES = {"height": "tall", "width": "wide", "length": "long", "depth": "deep"}
_SIZES |= {"size": "big", "dimensions": "big"}
_VAGUE = ("", "it", "them", "one", "this one", "that one")
_WHAT = r"\b(?:what|list|describe)\b"


class Cue(NamedTuple):
    """`sentence` is the plain one, and is empty for a yes-or-no question.

    Attributes:
        kind: That of the task, for a count, a reference or a route.
        looks_on: The pattern may look ahead into later clauses.
    """

    sentence: str
    pattern: str
    kind: QuestionType | None = None
    looks_on: bool = False


_CUES = [  # in order of precedence
    Cue(  # whatever follows, as in "the chair of the same color", describes the thing
        "find {}",
        r"^(?:(?:find|locate)(?= (?:the|an?|my) )|which(?= ))"
        r"(?!(?: \w+)? (?:colors?|shade|size|height|width|length|number|room|place)\b)",
        "object_reference",
    ),
    Cue(
        "where did you last see {}",
        r"(?=.*\b(?:where\w*|place|position|location)\b).*?\b(?:you (?:last )?"
        r"(?:saw|see|spot(?:ted)?|f[io]u?nd(?= .* (?:earlier|before|last)))"
        r"(?<!can you see)|last (?:seen|observed|known)(?: position| location)?)\b",
    ),
    Cue(
        "what color is {}",
        r"(?:\bof )?\b(?:(?:what|which|the|its|their) )?(?:colors?|hue)\b|\b(?:what|which) shade\b",
    ),
    Cue(
        "which room is {} in", r"(?:\bin )?\b(?:which|what|name the) room\b|\bthe room(?= \w.* in$)"
    ),
    Cue(
        "how many {}",
        r"\bhow many\b|\b(?:(?:the|a) )?(?:total )?number\b|\b(?:count|tally)\b"
        r"|(?<=s) total$|\b(?:an?|the) total\b|\b(?:tot|add) up\b",
        "numerical",
    ),
    Cue(
        "how {size} is {}",
        r"\bhow (?:much (?:is )?)?(?P<size>tall|high|wide|long|deep|big|large)\b",
    ),
    Cue(
        "how {size} is {}",
        r"\b(?:(?:the|its|their) )?(?P<size>height|width|length|depth|size|dimensions)\b",
    ),
    Cue(
        "what is under {}",
        r"\bwhat(?: \w+){0,3} (?=(?:is|are) .*\w (?:sitting|standing|lying|resting) on$)",
    ),
    Cue("what is {place} {}", rf"{_WHAT}(?: (?!the |an? )\w+)*? (?P<place>{PREPOSITION})(?= \w)"),
    Cue(
        "what is {place} {}",
        rf"\banything(?: \w+)*? (?P<place>{PREPOSITION})(?= .*\bwhat\b)",
        looks_on=True,
    ),
    Cue(
        "go to {}",
        rf"\b{_MOVES}{_ONWARD}*(?: and (?:\w+ ){{1,3}}?(?:at|by|near)| (?:to|towards?|near|by))\b"
        rf"(?! (?:be|find|count|see|check)\b)"
        rf"|\b(?!its|their|your|the)\w+{_ONWARD}+ to(?= (?:the|it|that|this)\b)"
        r"|\b(?:visit|approach)\b|^(?:now |and )?to(?= the )",
        "instruction_following",
    ),
    Cue("", r"\b(?:whether|(?:check|see|ask|know|wonder\w*|confirm|me) if)\b(?! you)"),
    Cue("find {}", rf"(?<!did you )\b(?:{_SEEKS})\b", "object_reference"),
    Cue("", r"^(?:and )?(?:is|are|do|does|did|has|have)\b(?! you| tell| one)|^(?=we got )"),
    Cue(
        "",
        r"^(?!.*\b(?:wh(?:at|ere|ich|o|y|en)|how|you)\b)(?=[^,]*\b(?:is|are|got|have|has)\b.*\?)",
        looks_on=True,
    ),
    Cue("{}", r"(?=\bthe other\b|^other one)"),
]
_STOPS = re.compile(
    r"(?<!the )(?<!a )(?<!not )(?<!n't )(?<!dont )(?<!never )\b(?:stop|halt|freeze|no more \w+ing"
    r"|(?:hold|stand|keep|stay) (?:still|put))\b"
)
_PLACED = rf"\b{PREPOSITION} (?!once)"
_GOES_ON = re.compile(r"\bones?\b|^(?:it|they) (?:is|are|has|have)\b|^(?:not|the)\b")
_EXISTS = re.compile(r"\b(?:there|have|has|got|any|own|with|present|leave|exists?)\b")
# These lose their meaning once the cue is known.
_IDLE = re.compile(
    r"\b(?:last(?: time)?|at least|end to end|in (?:met(?:re|er)s|centimet(?:re|er)s|cm|feet)"
    r"|(?:off|from) the (?:floor|ground)|the top of|at home|at the moment"
    r"|^right|right(?= now|$)"
    r"|yes or no|or no\w*$"
    r"|(?:the )?(?:place|position|location)|(?:was|is) it(?= that| you|$))\b"
)


class Gist(NamedTuple):
    """`borrows`: the subject comes from another clause than the cue."""

    sentence: str
    kind: QuestionType | None = None
    borrows: bool = False


def clauses_of(text: str) -> list[str]:
    return [each.strip() for each in _CLAUSE_END.split(text) if each.strip()]


def says_stop(text: str) -> bool:
    """Whether it holds a word for stopping, with no place to stop at and no other request."""
    clauses = clauses_of(text)
    for clause in clauses:
        if (stop := _STOPS.search(clause)) and not re.search(_PLACED, clause[stop.end() :]):
            if re.search(rf"\b{_MOVES}\b.* (?:and|then) $", clause[: stop.start()]):
                return False
            return not any(map(names_a_thing, clauses)) and not any(
                any(_cues_in(each, "")) for each in clauses
            )
    return False


def gist_of(text: str) -> Gist | None:
    """None if it has no cue, or if the sentence would leave out what may matter."""
    clauses, mark = clauses_of(text), "?" * text.endswith("?")
    cued = [
        (index, cue, match)
        for index, clause in enumerate(clauses)
        for cue, match in _cues_in(clause, ", ".join(["", *clauses[index + 1 :]]) + mark)
    ]
    if not cued:
        return None
    index, cue, match = min(cued, key=lambda each: (_CUES.index(each[1]), -each[0]))
    if any(other.kind == "instruction_following" and place != index for place, other, _ in cued):
        return None  # it is a route, or an errand with a question
    clause, counts = clauses[index], cue.kind == "numerical"
    before, after = clause[: match.start()], clause[match.end() :]
    if cue.sentence.startswith("where"):
        before, after = clause, ""
    own = mention_in(_IDLE.sub("", f"{before} {after}"))
    if counts and (
        re.match(r" (?!(?:is|are|of|for|has|have|do|does)\b)\w+", after)
        or not mention_in(before).words
    ):
        own = mention_in(_IDLE.sub("", after).strip(), bare=True)
    if not (subject := _subject(own, clauses[:index], clauses[index + 1 :])):
        return None
    sentence = _sentence(cue, match, subject) if cue.sentence else _yes_or_no(subject, clause)
    borrows = own.words in _VAGUE and not subject.is_pronoun
    return Gist(sentence, cue.kind, borrows) if sentence else None


def _cues_in(clause: str, after: str) -> Iterator[tuple[Cue, re.Match[str]]]:
    for cue in _CUES:
        match = re.search(cue.pattern, clause + after * cue.looks_on)
        if match and match.end() <= len(clause):
            yield cue, match


def _sentence(cue: Cue, match: re.Match[str], subject: Mention) -> str:
    words, parts = _room_last(subject.words), match.groupdict()
    if cue.kind == "numerical":
        words = re.sub(r"^(?:the|an?) ", "", re.sub(r"^(?:it|them)\b", "of them are", words))
        words = re.sub(r"^of them are (?:holds?|ha(?:s|ve)|contains?) (.+)", r"\1 on it", words)
        words = words.removesuffix(" are")
    size = parts.get("size", "")
    return cue.sentence.format(words, size=_SIZES.get(size, size), place=parts.get("place"))


def _naming(clauses: list[str]) -> list[str]:
    return [each for each in clauses if _names_one(mention_in(each), known=True)]


def _names_one(mention: Mention, *, known: bool = False) -> bool:
    words = re.sub(r"\bones?\b", "box", mention.words)
    return bool(words) and not mention.is_pronoun and bool(phrase_of(words, known=known))


def _subject(own: Mention, before: list[str], after: list[str]) -> Mention | None:
    """The cue's own phrase, or what its pronoun stands for in another clause of the line."""
    if corrected := [mention_in(each) for each in after if _CORRECTION.match(each)]:
        return corrected[-1] if _names_one(corrected[-1]) else None
    if len([each for each in after if names_a_thing(each) or _GOES_ON.search(each)]) > (
        not own.words
    ):
        return None  # what follows may narrow it down
    if before and re.match(rf"(?:and )?{PREPOSITION} ", before[-1]) and _naming(before[-1:]):
        return Mention(f"{own.words or 'it'} {before[-1].removeprefix('and ')}", own.is_whole)
    if own.words not in _VAGUE:
        return own
    for clause in [*reversed(before), *_naming(after)]:
        other = mention_in(_IDLE.sub("", clause))
        if not _names_one(other) and (last := re.search(r"\bthe (?!.*\bthe ).+", other.words)):
            other = Mention(last[0], other.is_whole)
        is_thing = _names_one(other, known=not re.search(r"\b(?:my|the|an?) \w+", clause))
        if is_thing and not re.search(r"\b(?:for|with) it$|\b(?:eyes|question|thing)$", clause):
            return other
    return Mention("them" if own.words == "them" else "it", own.is_whole)


def _room_last(words: str) -> str:
    """ "The bedroom has a bed" and "windows the bedroom" both put a thing in a room."""
    if match := re.fullmatch(r"(the \w+(?: room)?) (?:(?:has|have|with) )?(an?y? .+)", words):
        return f"{match[2]} in {match[1]}" if room_kind(match[1][4:]) else words
    match = re.fullmatch(rf"(.+?) (?:(?:has|have|{PREPOSITION}) )?(the \w+(?: room)?)", words)
    return f"{match[1]} in {match[2]}" if match and room_kind(match[2][4:]) else words


def _yes_or_no(subject: Mention, clause: str) -> str | None:
    words = _room_last(subject.words)
    if re.match(r"(?:the|my|that|this|it|them)\b", words) and "there" not in clause.split():
        # A word that was left out may be the very thing that is asked: "is the lamp working?"
        return f"is {words}" if subject.is_whole else None
    return f"is there {words}" if _EXISTS.search(clause) else None
