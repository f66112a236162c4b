"""From a line to a request, by rules. The noun phrases are left to the grammar."""

from __future__ import annotations

import re
from dataclasses import dataclass, replace

from xiao_hei_vln.conversation import follow_ups, wording
from xiao_hei_vln.conversation.gist import Gist, gist_of
from xiao_hei_vln.conversation.mentions import is_noun
from xiao_hei_vln.conversation.orders import is_handling, is_stop, orders_handling, without_stay
from xiao_hei_vln.conversation.patterns import HELP, by_rule, cannot
from xiao_hei_vln.conversation.phrases import is_familiar, one_of, phrase_of, predicate_of
from xiao_hei_vln.conversation.requests import AT_ONCE, Focus, Request
from xiao_hei_vln.conversation.wording import PREPOSITION
from xiao_hei_vln.errors import InputError
from xiao_hei_vln.language.lexicon import is_known
from xiao_hei_vln.language.parse import parse_question
from xiao_hei_vln.language.parser.tokens import tokenize
from xiao_hei_vln.language.task import Task
from xiao_hei_vln.policy.reading import draft_of

DANGLING = "I do not know which object you mean. Please name it."
_NOT_UNDERSTOOD = f"I do not understand. {HELP}"
_NO_HANDS = f"I cannot do that: I can only drive and look. {HELP}"
_ASKS = r"(?:is|are|was|were|does|do(?! not)|did|has|have|can|could|should|will|would|am)\b"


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
    if spelt.dangles and by_rule(wording.spelt_out(text, Focus(noun="box")).text, line):
        return cannot(line, DANGLING)  # with any noun for its "it", it would be understood
    request = by_rule(spelt.text, line) or _other(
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
