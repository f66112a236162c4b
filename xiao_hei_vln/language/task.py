"""What a question asks for, as plain data that survives a round trip through JSON."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Literal

from pydantic import BaseModel, Field

from xiao_hei_vln.language.inflect import plural
from xiao_hei_vln.messages import QuestionType

StepKind = Literal["near", "between", "stop"]
Relation = Literal["on", "in", "above", "below", "near", "between", "with", "closest", "farthest"]
Size = Literal["big", "small", "tall", "short", "long", "wide", "narrow", "high", "low"]

# These are judged from geometry, so no detector is asked for them.
SURROUNDINGS = frozenset({"floor", "wall", "ceiling", "room"})
ORDINALS = ("first", "second", "third", "fourth", "fifth", "sixth", "seventh", "eighth", "ninth")
_SUPERLATIVES = {"big": "biggest", "wide": "widest"}
_WORDING = {"closest": "closest to", "farthest": "farthest from"}


class Clause(BaseModel):
    """A relation between a phrase and its anchors.

    Attributes:
        anchors: One. "between" has two, or one plural. "closest" with none means to the robot.
        rank: 2 for "second closest".
        inverse: The anchor bears the relation, as in "with a lamp on it".
    """

    relation: Relation
    anchors: list[Phrase] = Field(default_factory=list, max_length=2)
    rank: int = Field(default=1, ge=1, le=len(ORDINALS))
    inverse: bool = False
    negated: bool = False

    def describe(self, *, followed: bool = False, pronoun: str = "it") -> str:
        """`followed`: more text comes next, which must not be read as part of the last anchor."""
        anchors = _join(self.anchors, followed or self.inverse) or "you"
        if self.inverse or self.relation == "with":
            tail = f" {self.relation} {pronoun}" if self.inverse else ""
            return f"{'without' if self.negated else 'with'} {anchors}{tail}"
        words = _ranked(self.rank, _WORDING.get(self.relation, self.relation))
        return f"{'not ' if self.negated else ''}{words} {anchors}"


class Phrase(BaseModel):
    """A noun with all that narrows it down.

    A clause hangs on the nearest noun before it. The solver also tries it on the nouns further out.

    Attributes:
        noun: Singular, with typos mended.
        number: 2 for "the two vases".
        size_rank: 0 for "tall", 1 for "tallest", 2 for "second tallest".
    """

    noun: str = Field(min_length=1)
    definite: bool = True
    plural: bool = False
    number: int | None = None
    colors: list[str] = Field(default_factory=list)
    size: Size | None = None
    size_rank: int = Field(default=0, ge=0, le=len(ORDINALS))
    clauses: list[Clause] = Field(default_factory=list)

    def walk(self) -> Iterator[Phrase]:
        """This phrase, then every phrase nested in it."""
        yield self
        for clause in self.clauses:
            for anchor in clause.anchors:
                yield from anchor.walk()

    def describe(self) -> str:
        """The canonical wording, which parses back to an equal phrase."""
        words = [str(self.number)] if self.number else []
        if self.size and self.size_rank:
            words.append(_ranked(self.size_rank, _SUPERLATIVES.get(self.size, f"{self.size}est")))
        elif self.size:
            words.append(self.size)
        if self.colors:
            words.append(" and ".join(self.colors))
        words.append(plural(self.noun) if self.plural else self.noun)
        if self.definite:
            words.insert(0, "the")
        elif not self.plural:
            words.insert(0, "an" if words[0][0] in "aeiou" else "a")
        for index, clause in enumerate(self.clauses):
            words += ["and also"] if index else []
            followed = index + 1 < len(self.clauses)
            words.append(
                clause.describe(followed=followed, pronoun="them" if self.plural else "it")
            )
        return " ".join(words)


class Step(BaseModel):
    """A place on a route, or one to keep out of. "between" has two anchors, or one plural."""

    kind: StepKind
    anchors: list[Phrase] = Field(min_length=1, max_length=2)

    def describe(self) -> str:
        """The canonical wording, which parses back to an equal step."""
        return f"{'stop at' if self.kind == 'stop' else self.kind} {_join(self.anchors, False)}"


class Task(BaseModel):
    """A count or a reference has a `target`; an instruction has `steps` and may have keep-outs.

    Attributes:
        unparsed: The parts of the question that were not understood, or only roughly.
    """

    kind: QuestionType
    target: Phrase | None = None
    steps: list[Step] = Field(default_factory=list)
    avoid: list[Step] = Field(default_factory=list)
    unparsed: list[str] = Field(default_factory=list)

    def nouns(self) -> list[str]:
        """What a detector must look for, in the order of the question."""
        heads = [self.target] if self.target else []
        heads += [anchor for step in self.steps + self.avoid for anchor in step.anchors]
        nouns = [
            phrase.noun
            for head in heads
            for phrase in head.walk()
            # A wall that is itself the goal has to be seen like anything else.
            if phrase.noun not in SURROUNDINGS or (phrase is head and phrase.noun != "room")
        ]
        return list(dict.fromkeys(nouns))

    def describe(self) -> str:
        """The whole task as one sentence, which parses back to it."""
        if self.target:
            verb = "Count" if self.kind == "numerical" else "Find"
            return f"{verb} {self.target.describe()}."
        legs = [("" if step.kind == "stop" else "go ") + step.describe() for step in self.steps]
        keep_outs = [f"avoid the path {step.describe()}" for step in self.avoid]
        text = "; ".join(filter(None, [", then ".join(legs), *keep_outs]))
        return f"{text[:1].upper()}{text[1:]}."


def _ranked(rank: int, words: str) -> str:
    return words if rank == 1 else f"{ORDINALS[rank - 1]} {words}"


def _join(anchors: list[Phrase], followed: bool) -> str:
    """Brackets close an anchor whose own clauses would otherwise swallow the words after it."""
    return " and ".join(
        f"({anchor.describe()})"
        if anchor.clauses and (followed or index + 1 < len(anchors))
        else anchor.describe()
        for index, anchor in enumerate(anchors)
    )


Clause.model_rebuild()
