"""Requests that lean on the turn before: "go to it", "the other one", "and in the kitchen?"."""

from __future__ import annotations

import re

from xiao_hei_vln.conversation import wording
from xiao_hei_vln.conversation.phrases import one_of, phrase_of, predicate_of
from xiao_hei_vln.conversation.requests import Focus, Request
from xiao_hei_vln.language.lexicon import SAME, noun_match, room_kind
from xiao_hei_vln.language.lexicon.nouns import items
from xiao_hei_vln.language.task import Phrase, Step, Task

_A_MOMENT = 120.0  # seconds within which what was found is not checked again
# A detector finds only what it is asked for, so "what is on the desk" asks for these.
_SMALL_THINGS = items("""laptop, monitor, keyboard, computer mouse, phone, book, magazine, cup,
    bottle, bowl, plate, vase, lamp, potted plant, pillow, tv, tv remote, photo, clock, candle, box,
    kettle, microwave""")
_FURNITURE = items("""chair, table, sofa, bed, desk, cabinet, shelf, nightstand, stool, lamp, tv,
    potted plant, picture, window, door, mirror, clock, trash can, refrigerator, sink, box""")
_OTHER = re.compile(
    r"(?:(?:no|nope|not (?:that|this)(?: \w+)?|wrong \w+|i meant?|i want(?:ed)?|try|what about"
    r"|how about"
    r"|and)[,.!;: -]*)*"
    r"(?:(?P<go>go|drive|head) to |find |show me )?(?:the other|another|a different)(?: "
    r"(?P<noun>[\w ]+))?"
    r"|(?:no[,.! ]+)?(?:not (?:that|this)|(?:that is the )?wrong) one"
)
_ANOTHER = re.compile(r"\b(?:other|another|different)\b(?! (?:side|end)\b)")
_AGAIN = re.compile(r"(?:double[ -]?)?check|(?:re)?count|look|try|are you (?:sure|certain)")
_DOUBTS = re.compile(r"\b(?:still|again|sure|certain|check|recount|any ?more)\b")
_AND = re.compile(
    r"(?:(?P<fix>(?:no[,.! ]+)?i meant?|no,)|and|what about|how about|same for) (?P<rest>.+)"
)


def contents(relation: str, place: str, line: str, *, asks_whether: bool = False) -> Request | None:
    """What is on, in or near something."""
    anchor, about = phrase_of(place, known=True), predicate_of(f"{relation} {place}")
    if not (anchor and about):
        return None
    is_small = about.clauses[0].relation in ("on", "in") and not room_kind(anchor.noun)
    labels = _SMALL_THINGS if is_small else _FURNITURE
    detail = "any" if asks_whether else ""
    return Request(
        act="contents", line=line, task=one_of(anchor), about=about, labels=labels, detail=detail
    )


def elliptical(text: str, line: str, focus: Focus | None, last: Request | None) -> Request | None:
    """The last request again, about another object or in another place."""
    before = _head(last.task) if last and last.task else None
    if not (last and before and focus):
        return None
    drives = last.act != "last_seen"
    again = last.model_copy(update={"line": line, "follows_up": False, "may_drive": drives})
    if last.act == "task":
        again.detail = "rewritten"
    if _AGAIN.fullmatch(text):
        return again
    if (other := _OTHER.fullmatch(text)) and (phrase := _another(other["noun"], focus)):
        if other["go"]:
            return Request(act="task", line=line, task=_stop_at(phrase), detail="rewritten")
        return _with_head(again, phrase)
    is_bare = re.fullmatch(r"(?:the )?\w+ ones?", text) and predicate_of(text.split()[-2])
    if not (found := _AND.fullmatch(f"and {text}" if is_bare else text)):
        return None
    rest = found["rest"]
    if change := predicate_of(re.sub(r"^(?:the )?(\w+) ones?$", r"\1", rest)):
        if last.act == "holds":
            return again.model_copy(update={"about": change})
        kept = {"colors": change.colors} if change.colors else {"clauses": change.clauses}
        # "And the blue one?" is about another object, and "how many are blue?" about the same.
        ids = before.object_ids if len(before.object_ids) > 1 and change.colors else []
        return _with_head(again, before.model_copy(update={**kept, "object_ids": ids}))
    if not (named := phrase_of(wording.spelt_out(rest, focus).text, known=True)):
        return None
    if last.task and (last.task.kind == "numerical" or last.act == "exists") and not named.clauses:
        named = named.model_copy(update={"clauses": before.clauses})
    return _with_head(again, named.model_copy(update={"plural": before.plural}))


def pinned(request: Request, focus: Focus | None, refers: bool) -> Request:
    """Tie the noun in focus to its objects: always after a pronoun, and else for a bare "the"."""
    if not (focus and request.task):
        return request
    request = request.model_copy(deep=True)
    assert request.task is not None
    phrases = [*request.task.phrases(), *(request.about.walk() if request.about else ())]
    is_predicate = request.act in ("holds", "contents")  # whose own noun means nothing
    alike = [
        each
        for each in phrases
        if noun_match(each.noun, focus.noun) >= SAME
        and not (is_predicate and each is request.about)
    ]
    is_alone = len(alike) == 1 or request.act == "contents"  # which names its anchor twice
    is_other = is_alone and _ANOTHER.search(request.line.lower())
    if not refers and not (is_other and request.act != "exists" and len(focus.ids) == 1):
        alike = [each for each in alike if len(focus.ids) == 1 and each == Phrase(noun=each.noun)]
    elif not focus.ids:
        why = f"I have found no {focus.noun}, so there is none to speak of."
        return Request(act="cannot", line=request.line, detail=why)
    # A pronoun stands for one phrase, the barest. Any other of its kind means another object.
    meant = min(alike, key=lambda each: not each.definite or bool(each.colors), default=None)
    meant = None if is_other else meant
    for each in alike:
        if meant and each is meant:  # if it has gone, it is none of those that were there beside it
            meant.object_ids, meant.other_than = focus.ids, focus.rivals
        else:
            each.other_than = focus.ids
    if alike and request.act == "task":
        request.detail = "rewritten"
    return request


def settled(request: Request, focus: Focus | None, now: float) -> Request:
    """A question about nothing but the objects that were just found needs no drive."""
    task = request.task
    if not (task and task.target and focus) or request.labels or now - focus.said_at > _A_MOMENT:
        return request
    if request.act == "exists" or _DOUBTS.search(request.line.lower()):
        return request
    is_known = all(each.object_ids for each in task.phrases())
    return (
        request.model_copy(update={"follows_up": True, "may_drive": False}) if is_known else request
    )


def _another(words: str | None, focus: Focus) -> Phrase | None:
    """What "the other" and these words mean, if they mean one of the kind in focus."""
    words = re.sub(r" ?\bone$", "", words or "")
    if words and (described := predicate_of(words)):
        return described.model_copy(update={"noun": focus.noun, "other_than": focus.ids})
    rival = Phrase(noun=focus.noun, object_ids=focus.rivals[:1], other_than=focus.ids)
    return rival if not words or noun_match(words, focus.noun) > 0 else None


def _head(task: Task) -> Phrase | None:
    return task.target or (task.steps[-1].anchors[0] if task.steps else None)


def _stop_at(phrase: Phrase) -> Task:
    return Task(kind="instruction_following", steps=[Step(kind="stop", anchors=[phrase])])


def _with_head(request: Request, phrase: Phrase) -> Request:
    assert request.task is not None
    kind = request.task.kind if phrase.plural or request.task.steps else "object_reference"
    update: dict[str, object] = {
        "task": _stop_at(phrase) if request.task.steps else Task(kind=kind, target=phrase)
    }
    if request.act == "contents" and request.about:
        clause = request.about.clauses[0].model_copy(update={"anchors": [phrase]})
        update["about"] = request.about.model_copy(update={"clauses": [clause]})
    return request.model_copy(update=update)
