"""The wordings of the questions that only a conversation has, each with its request."""

from __future__ import annotations

import re
from collections.abc import Callable

from xiao_hei_vln.conversation import follow_ups
from xiao_hei_vln.conversation.mentions import is_noun
from xiao_hei_vln.conversation.phrases import all_of, one_of, phrase_of, predicate_of
from xiao_hei_vln.conversation.requests import COMPARATIVES, Act, Request
from xiao_hei_vln.conversation.wording import PREPOSITION
from xiao_hei_vln.language.lexicon import room_kind
from xiao_hei_vln.language.task import Phrase, Task

HELP = (
    "I can count things, find one, drive to it or along a route, and say whether a thing is there, "
    "where it is, its colour and size, and what is on it."
)
NUMBERS = "zero one two three four five six seven eight nine ten eleven twelve".split()  # noqa: SIM905

_AMOUNT = (
    r"(more than|over|at least|fewer than|less than|exactly|only)? ?"
    rf"(\d{{1,3}}|{'|'.join(NUMBERS)}) (.+)"
)
_COMPARES = "|".join(COMPARATIVES)
_DIMENSIONS = {
    "tall": "height",
    "high": "height",
    "wide": "width",
    "long": "length",
    "deep": "width",
}


Rule = Callable[[re.Match[str], str], Request | None]


def cannot(line: str, why: str) -> Request:
    return Request(act="cannot", line=line, detail=why)


def by_rule(text: str, line: str) -> Request | None:
    for pattern, rule in _RULES:
        if (match := re.fullmatch(pattern, text)) and (request := rule(match, line)):
            return request
    return None


def _about(act: Act, detail: str = "") -> Rule:
    def rule(match: re.Match[str], line: str) -> Request | None:
        phrase, groups = phrase_of(match["x"]), match.groupdict()
        word = groups.get("detail") or detail
        if phrase is None:
            return None
        task = all_of(phrase) if phrase.plural else one_of(phrase)
        return Request(act=act, line=line, task=task, detail=_DIMENSIONS.get(word, word))

    return rule


def _exists(match: re.Match[str], line: str) -> Request | None:
    words = re.sub(
        r" (?:anywhere|somewhere|around|here|in here|nearby|at all|in (?:the|this) (?:building"
        r"|house|flat|apartment|place))\b(?! the)",
        "",
        match["x"],
    )
    if re.match(r"no |not |\w+(?:teen|ty) \w+s\b", words):
        return cannot(line, "I do not understand. Please ask how many there are.")
    if (other := re.match(r"(?:another|a second) (.+)", words)) and (more := phrase_of(other[1])):
        return Request(act="exists", line=line, task=all_of(more), detail="at least", number=2)
    amount = re.match(_AMOUNT, words)
    if amount and (phrase := phrase_of(amount[3])):
        number = int(amount[2]) if amount[2].isdigit() else NUMBERS.index(amount[2])
        return Request(
            act="exists",
            line=line,
            task=all_of(phrase),
            detail=amount[1] or "exactly",
            number=number,
        )
    if thing := re.fullmatch(rf"(?:anything|something) (?:else )?({PREPOSITION}) (.+)", words):
        return follow_ups.contents(thing[1], thing[2], line, asks_whether=True)
    if not (phrase := phrase_of(re.sub(r"^(?:any|some) ", "", words))):
        return None
    if phrase.noun in ("object", "thing"):
        return cannot(line, "I cannot look for just anything. Please name a kind of thing.")
    if phrase.qualities:
        return Request(
            act="open",
            line=line,
            task=one_of(phrase.model_copy(update={"qualities": []})),
            detail=match[0],
        )
    return Request(
        act="exists", line=line, task=one_of(phrase.model_copy(update={"definite": False}))
    )


def _holds(match: re.Match[str], line: str) -> Request | None:
    """The last word is tried first as the predicate, so "near the sofa" stays in the subject."""
    is_any = bool(re.match(r"(?:any|one|either|some) of ", match["x"]))
    words = re.sub(
        r"^(?:any|one|either|some|all|both)(?: of)? (?=the)|(?<= )(?:all|both|still|also) ",
        "",
        match["x"],
    )
    if re.search(r" (?:and|or|not) \w+$", words):
        return None
    starts = [m.start() for m in re.finditer(rf" (?:{PREPOSITION}) ", words)]
    for split in [words.rfind(" "), *starts]:
        subject, predicate = phrase_of(words[:split], known=True), predicate_of(words[split + 1 :])
        if predicate and not all(is_noun(each.noun) for each in predicate.walk()):
            return None
        if split > 0 and subject and predicate and not subject.qualities:
            task = all_of(subject) if subject.plural else one_of(subject)
            labels = all_of(predicate).nouns()[1:]
            detail = "any" if is_any else "all"
            return Request(
                act="holds", line=line, task=task, about=predicate, detail=detail, labels=labels
            )
    return None


def _with_search_for(phrase: Phrase, other: str) -> Task:
    """Asking for the one closest to the other object makes the robot seek both."""
    closest = predicate_of(f"closest to {other}")
    if phrase.clauses or not closest or closest.clauses[0].anchors[0].noun == phrase.noun:
        return one_of(phrase)
    return one_of(phrase.model_copy(update={"clauses": closest.clauses}))


def _distance(match: re.Match[str], line: str) -> Request | None:
    phrase, other = phrase_of(match["x"]), match["y"]
    end = None if other in (None, "you", "here", "me", "us") else phrase_of(other)
    if phrase is None or (end is None and other not in (None, "you", "here", "me", "us")):
        return None
    labels = [part.noun for part in end.walk()] if end else []
    task = _with_search_for(phrase, other) if end else one_of(phrase)
    return Request(act="distance", line=line, task=task, about=end, labels=labels)


def _larger(match: re.Match[str], line: str) -> Request | None:
    phrase, other = phrase_of(match["x"]), phrase_of(match["y"])
    if phrase is None or other is None:
        return None
    labels = [part.noun for part in other.walk()]
    act: Act = "which_larger" if match[0].startswith("which") else "larger"
    return Request(
        act=act,
        line=line,
        task=_with_search_for(phrase, match["y"]),
        about=other,
        labels=labels,
        detail=match["how"],
    )


def _has(match: re.Match[str], line: str) -> Request | None:
    place = phrase_of(match["y"], known=True)
    relation = "in" if place and room_kind(place.noun) else "on"
    return by_rule(f"is there {match['x']} {relation} {match['y']}", line)


def _which_color(match: re.Match[str], line: str) -> Request | None:
    options = [predicate_of(match[name]) for name in "ab"]
    return _about("color")(match, line) if all(each and each.colors for each in options) else None


def _last_seen(match: re.Match[str], line: str) -> Request | None:
    request = _about("last_seen")(match, line)
    return request and request.model_copy(update={"may_drive": False})


def _fixed(act: Act, detail: str = "") -> Rule:
    return lambda _, line: Request(act=act, line=line, detail=detail)


_RULES: list[tuple[str, Rule]] = [
    (r"help|what (?:can|do) you do|who are you|what are you", _fixed("say", HELP)),
    (
        r"(?:good ?)?bye|see you|that is all|(?:very much|a lot)|well done|job|morning"
        r"|that is (?:great|good|fine|perfect|helpful)",
        _fixed("say", "Glad to help."),
    ),
    (
        r"what (?:objects |things )?(?:do|have|can) you (?:know|see|seen|found|mapped|remember)"
        r"(?: so far| about)?|list (?:what you know|(?:all )?(?:the )?objects|everything)",
        _fixed("inventory"),
    ),
    (
        r"show (?:me )?(?:object|id) #?(\d{1,9})",
        lambda m, line: Request(act="show", line=line, number=int(m[1])),
    ),
    (
        r"(?:where|when) (?:did|have) you (?:last )?(?:see|seen|spot|find) (?P<x>.+?)(?: last"
        r"| before| earlier)?",
        _last_seen,
    ),
    (
        r"where was (?P<x>.+?)(?: last(?: seen| time)?| (?:the last time|when) you (?:last )?"
        r"(?:saw|looked).*)?",
        _last_seen,
    ),
    (r"wh(?:at|ich) colors? (?:is|are|was|were) (?P<x>.+)", _about("color")),
    (r"(?:what (?:is|are) |give me )?the colors? of (?P<x>.+)", _about("color")),
    (
        r"how (?P<detail>big|large|small|tall|high|wide|long|deep) (?:is|are|was) (?P<x>.+)",
        _about("size"),
    ),
    (rf"is (?P<x>.+) (?P<how>{_COMPARES}) than (?P<y>.+)", _larger),
    (rf"which(?: [\w ]+)? is (?P<how>{_COMPARES})[,:]? (?P<x>.+) or (?P<y>.+)", _larger),
    (r"what size (?:is|are) (?P<x>.+)", _about("size")),
    (
        r"(?:what (?:is|are) |give me )?the (?P<detail>size|dimensions|height|width|length) of "
        r"(?P<x>.+)",
        _about("size"),
    ),
    (r"(?:in )?wh(?:at|ich) room (?:is|are|has|contains) (?P<x>.+?)(?: in)?", _about("room")),
    (
        r"how far(?: away)? (?:is|are)(?: it to)? (?P<x>.+?)(?: (?:away )?from (?P<y>.+)| away)?",
        _distance,
    ),
    (
        rf"(?:what(?: else)?|wh(?:at|ich)(?: else)? (?:things?|objects?|items?|stuff))"
        rf" (?:is|are|do you see|can you see)"
        rf"(?: there| sitting| lying| standing)? ({PREPOSITION}) (.+)",
        lambda m, line: follow_ups.contents(m[1], m[2], line),
    ),
    (
        rf"(?:list|describe) (?:what is|everything|the (?:things|objects"
        rf"|items)) ({PREPOSITION}) (.+)",
        lambda m, line: follow_ups.contents(m[1], m[2], line),
    ),
    (
        r"(?:(?:is|are) there|(?:do|can|did) you (?:see|spot|find|notice)|"
        r"have you (?:seen|found|spotted|noticed|come across)"
        r"|(?:do|have) (?:we|i)(?: have| got)|got) (?P<x>.+)",
        _exists,
    ),
    (r"(?P<x>any(?:thing)? .+)", _exists),
    (
        r"does (?P<y>the .+?) have (?P<x>(?:an?|any) .+?) (?P<p>on|in|under|above|next to) it",
        lambda m, line: by_rule(f"is there {m['x']} {m['p']} {m['y']}", line),
    ),
    (r"does (?P<y>the .+?) have (?P<x>(?:an?|any) .+)", _has),
    (r"(?:is|are) (?P<x>.+) (?P<a>\w+) or (?P<b>\w+)", _which_color),
    (r"(?:is|are) (?P<x>.+)", _holds),
]
