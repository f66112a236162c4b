"""From a question, or from a model's clauses, to a task."""

from __future__ import annotations

import unicodedata
from collections.abc import Sequence

from xiao_hei_vln.errors import InputError
from xiao_hei_vln.language.lexicon import is_known
from xiao_hei_vln.language.lexicon.inflect import singular
from xiao_hei_vln.language.lexicon.nouns import COLLECTIVES
from xiao_hei_vln.language.parser.description import DescriptionReader, nouns_among
from xiao_hei_vln.language.parser.disambiguation import disambiguate
from xiao_hei_vln.language.parser.intent import classify
from xiao_hei_vln.language.parser.route import MAX_STEPS, RouteReader
from xiao_hei_vln.language.parser.target import readings_of
from xiao_hei_vln.language.parser.tokens import ADJECTIVES, VERBS, Token, at, tokenize
from xiao_hei_vln.language.task import Phrase, Task
from xiao_hei_vln.messages import QUESTION_TYPES, QuestionType

MAX_QUESTION_CHARS = 2000

_PHRASE_HELP = (
    'Write a noun phrase such as "the red cup on the table closest to the window". Relations: on, '
    'in, above, below, near, between X and Y, closest to, farthest from, "with X on it", to the '
    "left of, in front of, behind, within 2 m of, in the kitchen."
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
    tokens = tokenize(text)
    task = _parse(text, tokens, classify(tokens))
    if not (task.target or task.steps or task.avoid):
        raise InputError(
            f"The question names no object to count, find or go to: {_quote(text)}. "
            'Try "Find the lamp near the sofa."'
        )
    return task


def clean_parse(text: str) -> Task | None:
    """The question's task, if the grammar has read every word of it in only one way.

    Any words pass for the name of an object, in any language. So it must also be worded as a
    request, and an unknown word must stand where English puts a noun.
    """
    try:
        task = parse_question(text)
    except InputError:
        return None
    tokens = tokenize(check_question(text))
    is_plain = tokens[0].tag in ("DET", "THAT") or any(token.tag in VERBS for token in tokens)
    lead = ""
    for token in tokens:
        lead = lead if token.tag == "WORD" else token.tag
        if token.tag == "WORD" and not is_known(singular(token.value)):
            is_plain &= lead in ("DET", "COUNT", "PART", "OF", *ADJECTIVES)
    return task if is_plain and not task.unparsed and not task.other_targets else None


def parse_phrase(text: str) -> Phrase:
    """Parse a noun phrase in full, or raise an InputError that says which words are at fault."""
    task = _parse_target(text, "object_reference")
    if task.unparsed:
        raise InputError(
            f"In {_quote(text)}, {_quote(task.unparsed[0])} is not understood. {_PHRASE_HELP}"
        )
    assert task.target is not None
    return task.target


def task_from_clauses(
    kind: QuestionType, target: str = "", steps: Sequence[str] = (), avoid: Sequence[str] = ()
) -> Task:
    """Build a task from a model's clauses. Words that it cannot hold go to `Task.unparsed`.

    Raises:
        InputError: The clauses do not suit the kind, or one names no object.
    """
    if kind not in QUESTION_TYPES:
        raise InputError(f"kind must be one of {', '.join(QUESTION_TYPES)}.")
    steps, avoid = ([text for text in texts if text.strip()] for texts in (steps, avoid))
    if kind != "instruction_following":
        if steps or avoid:
            raise InputError(f"Kind {kind} has a target only: leave steps and avoid empty.")
        if not target.strip():
            raise InputError(f"Kind {kind} needs a target. {_PHRASE_HELP}")
        return _parse_target(target, kind)
    if not steps:
        raise InputError(f"An instruction needs at least one step. {_STEP_HELP}")
    if len(steps) + len(avoid) > MAX_STEPS:
        raise InputError(f"An instruction has at most {MAX_STEPS} steps and keep-outs.")
    task = Task(kind=kind)
    for texts, avoiding in ((steps, False), (avoid, True)):
        for text in texts:
            part = _parse_places(text, avoiding)
            task.steps += part.steps
            task.avoid += part.avoid
            task.unparsed += part.unparsed
    for step in task.steps:
        if step.kind != "between":
            step.kind = "stop" if step is task.steps[-1] else "near"
    return task


def _parse(
    text: str, words: list[Token], kind: QuestionType, *, cued: bool = False, avoiding: bool = False
) -> Task:
    task = Task(kind=kind)
    tokens, rough = disambiguate(words, route=kind == "instruction_following")
    if kind == "instruction_following":
        route = RouteReader(tokens, avoiding=avoiding).read()
        task.steps, task.avoid, unread = route.steps, route.avoid, route.unread
    else:
        counting = kind == "numerical"
        description = DescriptionReader(tokens, counting=counting, cued=cued).read()
        if not (readings := readings_of(description, counting=counting)):
            return task
        task.target, unread = readings[0].target, readings[0].unread
        task.other_targets = [reading.target for reading in readings[1:]]
        if counting:
            rough += _groups_counted(tokens)
        else:
            used = {phrase.noun for phrase in task.target.walk()}
            task.mentioned = [noun for noun in nouns_among(unread) if noun not in used][:4]
    task.unparsed = _stretches(text, tokens, unread, rough)
    return task


def _groups_counted(tokens: list[Token]) -> list[Token]:
    """The solver counts shoes, and not "pairs of" them."""
    return [
        token.through(at(tokens, index + 1))
        for index, token in enumerate(tokens)
        if token.value not in COLLECTIVES and singular(token.value) in COLLECTIVES
        if at(tokens, index - 1).tag == "COUNT" and at(tokens, index + 1).tag == "OF"
    ]


def _parse_target(text: str, kind: QuestionType) -> Task:
    if not text.strip():
        raise InputError(f"The phrase is empty. {_PHRASE_HELP}")
    text = check_question(text)
    task = _parse(text, tokenize(text), kind, cued=True)
    if task.target is None:
        raise InputError(f"{_quote(text)} names no object. {_PHRASE_HELP}")
    return task


def _parse_places(text: str, avoiding: bool) -> Task:
    text = check_question(text)
    task = _parse(text, tokenize(text), "instruction_following", avoiding=avoiding)
    if not (task.steps or task.avoid):
        raise InputError(f"{_quote(text)} names no object. {_STEP_HELP}")
    if avoiding and task.steps:
        raise InputError(f"The keep-out {_quote(text)} also holds a step. {_STEP_HELP}")
    return task


def _quote(text: str) -> str:
    return f'"{text}"' if len(text) <= 100 else f'"{text[:97]}..."'


def _stretches(
    text: str, tokens: list[Token], unread: list[Token], rough: list[Token]
) -> list[str]:
    """The user's own words for each unbroken run of unread tokens, and for each rough one."""
    left = set(unread)
    spans = [(token.start, token.end) for token in rough]
    for index, token in enumerate(tokens):
        if token in left:
            before = at(tokens, index - 1)
            spans.append(
                (min(before.start, token.start) if before in left else token.start, token.end)
            )
    joined: list[list[int]] = []
    for start, end in sorted(spans):
        if joined and start <= joined[-1][1] + 1:
            joined[-1][1] = max(joined[-1][1], end)
        else:
            joined.append([start, end])
    return list(dict.fromkeys(text[start:end] for start, end in joined))
