"""From a question, or from a model's clauses, to a task."""

from __future__ import annotations

import unicodedata
from collections.abc import Sequence

from xiao_hei_vln.errors import InputError
from xiao_hei_vln.language.disambiguation import CLAUSE_STARTS, PHRASE_STARTS, settle
from xiao_hei_vln.language.grammar import MAX_CLAUSES, qualify, read
from xiao_hei_vln.language.inflect import plural
from xiao_hei_vln.language.lexicon import is_known
from xiao_hei_vln.language.nouns import ABSTRACT
from xiao_hei_vln.language.route import MAX_STEPS, RouteReader
from xiao_hei_vln.language.task import Phrase, Step, Task
from xiao_hei_vln.language.tokens import Token, at, tokenize
from xiao_hei_vln.messages import QUESTION_TYPES, QuestionType

MAX_QUESTION_CHARS = 2000

_GLUE = ("COMMA", "PERIOD", "IS", "DOES", "FIND", "COUNT", "THAT", "ALSO", "WHILE", "FIRST")
_GENERIC = ("one", "thing", "item", "something", "anything")
_PHRASE_HELP = (
    'Write a noun phrase such as "the red cup on the table closest to the window". Relations: on, '
    'in, above, below, near, between X and Y, closest to, farthest from, "with X on it".'
)
_STEP_HELP = 'Write one place as "near the X", "between the X and the Y" or "stop at the X".'


def check_question(text: str) -> str:
    """The question on one line, without control characters. Refuses an empty or overlong one."""
    if (length := len(text.strip())) > MAX_QUESTION_CHARS:
        raise InputError(f"The question has {length:,} characters; at most {MAX_QUESTION_CHARS:,}.")
    visible = (char for char in text if unicodedata.category(char) != "Cf")
    text = " ".join("".join(char if char.isprintable() else " " for char in visible).split())
    if not text:
        raise InputError('The question is empty. Try "How many chairs are near the table?"')
    return text


def parse_question(text: str) -> Task:
    """Classify and parse a question. What is not understood ends up in `Task.unparsed`.

    Raises:
        InputError: It is empty, too long, or names no object.
    """
    text = check_question(text)
    tokens, rough = settle(tokenize(text))
    task = Task(kind=_classify(tokens))
    if task.kind == "instruction_following":
        route = RouteReader(tokens).read()
        task.steps, task.avoid, unread = route.steps, route.avoid, route.unread
    else:
        tokens = _resolve_pronoun(tokens)
        task.target, unread = _read_target(tokens)
        _pluralise_count(task)
    if not (task.target or task.steps or task.avoid):
        raise InputError(
            f"The question names no object to count, find or go to: {_quote(text)}. "
            'Try "Find the lamp near the sofa."'
        )
    task.unparsed = _stretches(text, tokens, unread, rough)
    return task


def parse_phrase(text: str) -> Phrase:
    """Parse a noun phrase in full, or raise an InputError that says which words are at fault."""
    if not text.strip():
        raise InputError(f"The phrase is empty. {_PHRASE_HELP}")
    text = check_question(text)
    tokens, rough = settle(tokenize(text))
    phrase, unread = _read_target(tokens, cued=True)
    if phrase is None:
        raise InputError(f"{_quote(text)} names no object. {_PHRASE_HELP}")
    _refuse_leftovers(text, _stretches(text, tokens, unread, rough), _PHRASE_HELP)
    return phrase


def task_from_clauses(
    kind: QuestionType, target: str = "", steps: Sequence[str] = (), avoid: Sequence[str] = ()
) -> Task:
    """Build a task from a model's clauses. The InputError tells the model how to mend them."""
    if kind not in QUESTION_TYPES:
        raise InputError(f"kind must be one of {', '.join(QUESTION_TYPES)}.")
    steps, avoid = ([text for text in texts if text.strip()] for texts in (steps, avoid))
    if kind != "instruction_following":
        if steps or avoid:
            raise InputError(f"Kind {kind} has a target only: leave steps and avoid empty.")
        if not target.strip():
            raise InputError(f"Kind {kind} needs a target. {_PHRASE_HELP}")
        task = Task(kind=kind, target=parse_phrase(target))
        _pluralise_count(task)
        return task
    if not steps:
        raise InputError(f"An instruction needs at least one step. {_STEP_HELP}")
    if len(steps) + len(avoid) > MAX_STEPS:
        raise InputError(f"An instruction has at most {MAX_STEPS} steps and keep-outs.")
    task = Task(kind=kind)
    for texts, avoiding in ((steps, False), (avoid, True)):
        for text in texts:
            to_drive, to_avoid = _parse_places(text, avoiding)
            task.steps += to_drive
            task.avoid += to_avoid
    for step in task.steps:
        if step.kind != "between":
            step.kind = "stop" if step is task.steps[-1] else "near"
    return task


def _pluralise_count(task: Task) -> None:
    """A count takes all that fit, even if it is worded "how many of the two chairs"."""
    if task.kind == "numerical" and task.target:
        task.target.plural = plural(task.target.noun) != task.target.noun
        task.target.definite |= not task.target.plural
        task.target.number = None


def _parse_places(text: str, avoiding: bool) -> tuple[list[Step], list[Step]]:
    text = check_question(text)
    tokens, rough = settle(tokenize(text))
    route = RouteReader(tokens, avoiding=avoiding).read()
    _refuse_leftovers(text, _stretches(text, tokens, route.unread, rough), _STEP_HELP)
    if not (route.steps or route.avoid):
        raise InputError(f"{_quote(text)} names no object. {_STEP_HELP}")
    if avoiding and route.steps:
        raise InputError(f"The keep-out {_quote(text)} also holds a step. {_STEP_HELP}")
    return route.steps, route.avoid


def _refuse_leftovers(text: str, leftovers: list[str], advice: str) -> None:
    if leftovers:
        raise InputError(f"In {_quote(text)}, {_quote(leftovers[0])} is not understood. {advice}")


def _quote(text: str) -> str:
    return f'"{text}"' if len(text) <= 100 else f'"{text[:97]}..."'


def _classify(tokens: list[Token]) -> QuestionType:
    tags = [token.tag for token in tokens]
    if "COUNT" in tags:
        return "numerical"
    banned = any(token.tag == "AVOID" and not token.value for token in tokens)
    if banned or {"GO", "GOING", "STOP"} & set(tags):
        return "instruction_following"
    led = "TO" in tags[:2] or "PAST" in tags[:2] or "THEN" in tags[1:]
    return "instruction_following" if led and "FIND" not in tags else "object_reference"


def _read_target(tokens: list[Token], *, cued: bool = False) -> tuple[Phrase | None, list[Token]]:
    """The phrase that a count or a reference is about, and the tokens that it does not cover."""
    tags = [token.tag for token in tokens]
    cue = next((tags.index(tag) for tag in ("COUNT", "FIND") if tag in tags), None)
    phrase = None
    for start in dict.fromkeys([0 if cue is None else cue + 1, 0]):
        phrase, start, end = _read_head(tokens, start, cued or (cue is not None and start > 0))
        if phrase:
            break
    if phrase is None:
        return None, []
    phrase, unread_before = _read_more(phrase, tokens[:start])
    phrase, unread_after = _read_more(phrase, tokens[end:])
    for part in phrase.walk():
        if part.noun in _GENERIC:
            part.noun = phrase.noun if part.noun == "one" and part is not phrase else "object"
    return phrase, unread_before + unread_after


def _resolve_pronoun(tokens: list[Token]) -> list[Token]:
    """Turn "Find the bed. How many pillows are on it?" into a single question."""
    tags = [token.tag for token in tokens]
    if tags[:1] != ["FIND"] or "COUNT" not in tags or "IT" not in tags:
        return tokens
    end, pronoun = read("phrase", tokens, 1)[1], tags.index("IT")
    if not 1 < end <= tags.index("COUNT") < pronoun:
        return tokens
    return tokens[end:pronoun] + tokens[1:end] + tokens[pronoun + 1 :]


def _read_head(tokens: list[Token], start: int, cued: bool) -> tuple[Phrase | None, int, int]:
    for index in range(start, len(tokens)):
        token = tokens[index]
        if (
            token.tag in ("REL", "BETWEEN", "EXTREME")
            and cued
            and read("clauses", tokens, index)[0]
        ):
            # "What is on the table?"
            return Phrase(noun="object"), index, index
        if token.tag not in PHRASE_STARTS:
            continue
        phrase, end = read("phrase", tokens, index)
        if phrase is None or phrase.noun in ABSTRACT or phrase.noun == "room":
            continue
        bare = not (phrase.clauses or phrase.colors) and at(tokens, end).tag != "IS"
        if bare and phrase.noun in ("one", "something", "anything"):
            continue
        # With no cue and no article, only a known noun tells a question from gibberish.
        named = any(is_known(part.noun) for part in phrase.walk())
        announced = token.tag == "DET" or (cued and at(tokens, index - 1).tag != "WORD")
        unknown_verb = token.tag == "WORD" and at(tokens, end).tag == "DET"
        if (named or announced) and not unknown_verb:
            return phrase, index, end
    return None, start, start


def _read_more(phrase: Phrase, tokens: list[Token]) -> tuple[Phrase, list[Token]]:
    """Hang further clauses on the subject, as in "... near the table are red"."""
    unread: list[Token] = []
    index = 0
    while index < len(tokens):
        token, parts, end = tokens[index], None, index
        # ", the one near the window" goes on about the same thing.
        restated = (token.tag, at(tokens, index + 1).value) == ("DET", "one")
        if restated and at(tokens, index - 1).tag == "COMMA":
            index += 2
            continue
        if token.tag in _GLUE:
            index += 1
            continue
        if token.tag in (*CLAUSE_STARTS, "ORD"):
            parts, end = read("clauses", tokens, index)
        if not parts and at(tokens, index - 1).tag == "IS":
            parts, end = read("quality", tokens, index)
        if parts and sum(len(part.clauses) for part in phrase.walk()) < MAX_CLAUSES:
            phrase, index = qualify(phrase, parts), end
            continue
        # A part of an unread clause could mislead, as in "except those on the bed".
        end = index + 1
        while at(tokens, end).tag not in ("EDGE", "COMMA", "PERIOD", "IS", "COUNT", "FIND"):
            end += 1
        if (at(tokens, end).tag == "FIND" and end > index + 1) or token.tag in ("AND", "THEN"):
            while at(tokens, end).tag not in ("EDGE", "PERIOD", "COUNT"):
                end += 1
        if any(word.tag not in (*_GLUE, "AND", "IT", "DET", "TO") for word in tokens[index:end]):
            unread += tokens[index:end]
        index = end
    return phrase, unread


def _stretches(
    text: str, tokens: list[Token], unread: list[Token], rough: list[Token]
) -> list[str]:
    """The user's own words for each unbroken run of unread tokens, and for each rough one."""
    left = set(unread)
    spans = [[token.start, token.end] for token in rough]
    for index, token in enumerate(tokens):
        if token in left and at(tokens, index - 1) in left:
            spans[-1] = [min(spans[-1][0], token.start), max(spans[-1][1], token.end)]
        elif token in left:
            spans.append([token.start, token.end])
    return list(dict.fromkeys(text[start:end] for start, end in sorted(spans)))
