"""From a line to a request, by rules. The noun phrases are left to the grammar."""

from __future__ import annotations

import re
from collections.abc import Callable
from dataclasses import dataclass, replace

from xiao_hei_vln.conversation import follow_ups, wording
from xiao_hei_vln.conversation.gist import Gist, gist_of
from xiao_hei_vln.conversation.mentions import is_noun
from xiao_hei_vln.conversation.orders import is_handling, is_stop, orders_handling, without_stay
from xiao_hei_vln.conversation.phrases import all_of, is_familiar, one_of, phrase_of, predicate_of
from xiao_hei_vln.conversation.requests import AT_ONCE, COMPARATIVES, Act, Focus, Request
from xiao_hei_vln.conversation.wording import PREPOSITION
from xiao_hei_vln.errors import InputError
from xiao_hei_vln.language.lexicon import is_known, room_kind
from xiao_hei_vln.language.parse import parse_question
from xiao_hei_vln.language.parser.tokens import tokenize
from xiao_hei_vln.language.task import Phrase, Task
from xiao_hei_vln.policy.reading import draft_of

HELP = (
    "I can count things, find one, drive to it or along a route, and say whether a thing is there, "
    "where it is, its colour and size, and what is on it."
)
DANGLING = "I do not know which object you mean. Please name it."
_NOT_UNDERSTOOD = f"I do not understand. {HELP}"
_NO_HANDS = f"I cannot do that: I can only drive and look. {HELP}"
NUMBERS = "zero one two three four five six seven eight nine ten eleven twelve".split()  # noqa: SIM905

_AMOUNT = (
    r"(more than|over|at least|fewer than|less than|exactly|only)? ?"
    rf"(\d{{1,3}}|{'|'.join(NUMBERS)}) (.+)"
)
_ASKS = r"(?:is|are|was|were|does|do(?! not)|did|has|have|can|could|should|will|would|am)\b"
_COMPARES = "|".join(COMPARATIVES)
_DIMENSIONS = {
    "tall": "height",
    "high": "height",
    "wide": "width",
    "long": "length",
    "deep": "width",
}


@dataclass(frozen=True)
class Situation:
    """What a line is heard in.

    Attributes:
        sees: A model can be shown a close-up.
        reads: A model can read what the grammar cannot.
        now: On the object map's clock.
        may_remark: The line may ask nothing at all, as one in a conversation may.
    """

    focus: Focus | None = None
    last: Request | None = None
    sees: bool = False
    reads: bool = False
    now: float = 0.0
    may_remark: bool = True


Rule = Callable[[re.Match[str], str], Request | None]


def understand(line: str, heard_in: Situation) -> Request:
    if is_stop(line):
        return Request(act="stop", line=line)
    rest = without_stay(line)
    return _read(line, heard_in) if rest is None else without_driving(_read(rest, heard_in))


def without_driving(request: Request) -> Request:
    if request.task and request.task.kind == "instruction_following":
        return cannot(request.line, "I am not allowed to move.")
    return request.model_copy(update={"may_drive": False})


def _read(line: str, heard_in: Situation) -> Request:
    """By the grammar, or by the line's gist where that makes more sense."""
    text = wording.plain(line)
    if not text:
        return Request(act="say", line=line, detail="Ready. " + HELP)
    request, loose = _read_plain(text, line, heard_in), wording.normal(line)
    if orders_handling(loose):
        return cannot(line, _NO_HANDS)
    if (gist := gist_of(loose)) is None:
        return request
    has_remarks = re.search(r"[.!?] \w", text) and not (request.task and request.task.steps[1:])
    if _is_clean(request, gist) and not has_remarks:
        return request
    other = _read_plain(gist.sentence, line, replace(heard_in, may_remark=False))
    if other.act in ("cannot", "open") or (other.task and other.task.unparsed):
        is_misread = request.act == "task" and request.task and request.task.kind != gist.kind
        return other if is_misread and other.act != "task" and not heard_in.reads else request
    if request.act == other.act == "task" and not request.detail:
        # As it was typed, so that a model can have its say, and unread words are reported.
        is_same = request.task and request.task.model_copy(update={"unparsed": []}) == other.task
        return request if heard_in.reads or is_same else other
    return other


def _is_clean(request: Request, gist: Gist) -> bool:
    """Whether every word was read, every noun is known, and a task is of the cue's kind."""
    task = request.task
    if task is None or request.act == "open":
        return request.act not in ("cannot", "open", "task")
    if task.unparsed or not all(
        is_familiar(each) and is_noun(each.noun) for each in task.phrases()
    ):
        return False
    if gist.borrows and any(phrase.object_ids for phrase in task.phrases()):
        return False  # its "it" is in the line itself
    if request.act == "contents":
        return not (request.detail and gist.sentence.startswith("what"))
    return request.act != "task" or task.kind == gist.kind or len(task.steps) > 1


def _read_plain(text: str, line: str, heard_in: Situation) -> Request:
    focus, last = heard_in.focus, heard_in.last
    if last and last.act == "contents" and re.search(r"\b(?:they|them|th[eo]se)$", text):
        return cannot(line, DANGLING)  # the focus is what they are on
    text = _as_a_question(text) if line.rstrip().endswith("?") else text
    if request := follow_ups.elliptical(text, line, focus, last):
        return follow_ups.settled(request, focus, heard_in.now)
    spelt = wording.spelt_out(re.sub(r"^no[,.! ]+", "", text), focus)
    if spelt.dangles and _by_rule(wording.spelt_out(text, Focus(noun="box")).text, line):
        return cannot(line, DANGLING)  # with any noun for its "it", it would be understood
    request = _by_rule(spelt.text, line) or _other(
        spelt.text, line, heard_in, is_rewritten=spelt.text != text
    )
    if request.act in AT_ONCE and request.detail != _NOT_UNDERSTOOD:
        return request
    if spelt.dangles:
        return cannot(line, DANGLING)
    if request.act == "open" and not heard_in.sees:
        return cannot(line, f"I cannot tell that without a vision model. {HELP}")
    return follow_ups.settled(follow_ups.pinned(request, focus, spelt.refers), focus, heard_in.now)


def _as_a_question(text: str) -> str:
    """A terse one in full: "kettle red?", "lamp on it?" or "above the sofa?"."""
    noun, _, word = text.rpartition(" ")
    if 0 < text.count(" ") < 4 and phrase_of(noun, known=True) and predicate_of(word):
        return f"is the {noun.removeprefix('the ')} {word}"
    if (thing := re.fullmatch(rf"(\w+(?: \w+)?) {PREPOSITION} it", text)) and is_known(thing[1]):
        return f"is there a {text}"
    return f"is it {text}" if re.match(rf"(?!in |at ){PREPOSITION} the ", text) else text


def cannot(line: str, why: str) -> Request:
    return Request(act="cannot", line=line, detail=why)


def _by_rule(text: str, line: str) -> Request | None:
    for pattern, rule in _RULES:
        if (match := re.fullmatch(pattern, text)) and (request := rule(match, line)):
            return request
    return None


def _other(text: str, line: str, heard_in: Situation, *, is_rewritten: bool) -> Request:
    """A count, a reference or a route, or else something that has to be declined."""
    if is_handling(text, line):
        return cannot(line, _NO_HANDS)
    is_question = re.match(rf"{_ASKS}|wh(?:at|y|o|en|ose)\b|how\b(?! many)", text)
    is_reference = re.match(
        r"what (?:is the (?:number|count|total)\b|\w+(?: \w+)? is (?:the )?\w+est\b)", text
    )
    if is_question and not is_reference:
        subject = _subject_in(text)
        if subject is None or re.match(r"wh(?:y|o|en|ose)\b|how (?:much|old)\b", text):
            return cannot(line, f"I cannot answer that. {HELP}")
        return Request(act="open", line=line, task=subject, detail=text)
    text = re.sub(r"^which (?:one )?of the (\w[\w ]*?)s (?=is|has)", r"which \1 ", text)
    text = re.sub(r"^(how many|count) of the ", r"\1 ", text)
    try:
        task = parse_question(text)
        # As it was typed, unless that reads differently, so that a model can have its say.
        is_rewritten = is_rewritten or draft_of(line) != task
    except InputError:
        return Request(act="task", line=line) if heard_in.reads else cannot(line, _NOT_UNDERSTOOD)
    is_garbled = not heard_in.reads and not all(is_noun(each.noun) for each in task.phrases())
    if heard_in.may_remark and (is_garbled or _is_a_remark(line, task)):
        return cannot(line, _NOT_UNDERSTOOD)
    return Request(act="task", line=line, task=task, detail="rewritten" * is_rewritten)


def _is_a_remark(line: str, task: Task) -> bool:
    """Whether it is a statement. Any line with a noun would otherwise start a search for that."""
    text = wording.normal(line)
    tokens = tokenize(text)
    tags = [token.tag for token in tokens]
    if task.steps or {"FIND", "COUNT"} & set(tags) or re.search(r"\bone$|\bone\b(?! of)", text):
        return False
    verb = next((token for token in tokens if token.tag in ("IS", "THAT")), None)
    states = verb and verb.tag == "IS" and not re.search(r"\b(?:it|there) is\b", text)
    return bool(states or (task.unparsed and re.match(r"(?:i|we|my|our)\b", text)))


def _subject_in(text: str) -> Task | None:
    """The longest run of words after a "the" that names a known thing."""
    for start in re.finditer(r"\bthe ", text):
        words = text[start.start() :].split()
        for end in range(min(len(words), 12), 1, -1):
            if (phrase := phrase_of(" ".join(words[:end]), known=True)) and not phrase.qualities:
                return one_of(phrase)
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
    return _by_rule(f"is there {match['x']} {relation} {match['y']}", line)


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
        lambda m, line: _by_rule(f"is there {m['x']} {m['p']} {m['y']}", line),
    ),
    (r"does (?P<y>the .+?) have (?P<x>(?:an?|any) .+)", _has),
    (r"(?:is|are) (?P<x>.+) (?P<a>\w+) or (?P<b>\w+)", _which_color),
    (r"(?:is|are) (?P<x>.+)", _holds),
]
