"""What a question asks for, as plain data that survives a round trip through JSON."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Literal

from pydantic import BaseModel, Field

from xiao_hei_vln.language.lexicon import SAME, noun_match, room_kind, room_landmarks
from xiao_hei_vln.language.lexicon.inflect import plural
from xiao_hei_vln.messages import QuestionType

StepKind = Literal["near", "between", "stop"]
Relation = Literal[
    "on",
    "in",
    "above",
    "below",
    "near",
    "between",
    "with",
    "closest",
    "farthest",
    "left",
    "right",
    "front",
    "behind",
    "opposite",
    "facing",
    "middle",
    "end",
    "corner",
    "away",
    "except",
]
Size = Literal[
    "big", "small", "tall", "short", "long", "wide", "narrow", "high", "low", "dark", "light"
]

# These are judged from geometry, so no detector is asked for them.
SURROUNDINGS = frozenset({"floor", "wall", "ceiling", "room"})
SHAPES = ("round", "square", "rectangular")
SIDES = ("left", "right", "front", "behind")
# Nouns for a patch of floor: where the robot was asked, and one that a clause locates.
START, SPOT = "starting point", "spot"
ORDINALS = ("first", "second", "third", "fourth", "fifth", "sixth", "seventh", "eighth", "ninth")
_MEASURED = ("closest", "farthest", "except")
_SUPERLATIVES = {"big": "biggest", "wide": "widest"}
_WORDING = {
    "closest": "closest to",
    "farthest": "farthest from",
    "left": "to the left of",
    "right": "to the right of",
    "front": "in front of",
    "middle": "in the middle of",
    "end": "at the end of",
    "corner": "in the corner of",
    "away": "from",
}
_POSITIONS = {
    "left": "on the left",
    "right": "on the right",
    "front": "at the front",
    "behind": "at the back",
    "middle": "in the middle",
    "end": "at the end",
    "corner": "in the corner",
}


class Clause(BaseModel):
    """A relation between a phrase and its anchors.

    Attributes:
        anchors: One. "between" has two, or one plural. With none, "closest" means to the viewer,
            and "left", "middle" and the like are positions among the others of the kind.
        rank: 2 for "second closest" and "second from the left".
        inverse: The anchor bears the relation, as in "with a lamp on it".
        own: The side is the anchor's own, or with no anchor the viewer's: "on your left".
        distance: In metres: the most for "near", and about that much for the others.
    """

    relation: Relation
    anchors: list[Phrase] = Field(default_factory=list, max_length=2)
    rank: int = Field(default=1, ge=1, le=len(ORDINALS))
    inverse: bool = False
    negated: bool = False
    own: bool = False
    distance: float | None = Field(default=None, ge=0)

    @property
    def is_position(self) -> bool:
        return not self.anchors and self.relation in _POSITIONS

    @property
    def words(self) -> str:
        """What is said before the anchors."""
        words = _WORDING.get(self.relation, self.relation)
        if self.distance is None:
            return words
        metres = f"{self.distance:g} m"
        return f"within {metres} of" if self.relation == "near" else f"{metres} {words}"

    @property
    def gist(self) -> str:
        """Its wording with bare anchors, which is the same in every reading of the question."""
        bare = [Phrase(noun=each.noun, plural=each.plural) for each in self.anchors]
        return self.model_copy(update={"anchors": bare}).describe()

    def describe(self, *, followed: bool = False, pronoun: str = "it") -> str:
        """`followed`: more text comes next, which must not be read as part of the last anchor."""
        anchors = _join(self.anchors, followed or self.inverse) or "you"
        words = self.words
        if self.inverse or self.relation == "with":
            tail = f" {words} {pronoun}" if self.inverse else ""
            return f"{'without' if self.negated else 'with'} {anchors}{tail}"
        text = f"{_ranked(self.rank, words)} {anchors}"
        if self.own and self.anchors:
            text = f"on {anchors}'s {self.relation}"
        elif self.is_position and not self.own:
            text = _POSITIONS[self.relation]
            text = text if self.rank == 1 else _ranked(self.rank, f"from the {text.split()[-1]}")
        return f"not {text}" if self.negated else text


class View(BaseModel):
    """Where the speaker imagines the listener, which decides what is left and right.

    Attributes:
        origin: What they look from: the door that they came in by, or the sofa that they sit on.
    """

    origin: Phrase | None = None
    facing: Phrase | None = None

    @property
    def phrases(self) -> list[Phrase]:
        return [phrase for phrase in (self.origin, self.facing) if phrase]

    def describe(self) -> str:
        cues = (("as seen from", self.origin), ("when facing", self.facing))
        return ", ".join(f"{cue} {phrase.describe()}" for cue, phrase in cues if phrase)


class Phrase(BaseModel):
    """A noun with all that narrows it down.

    A clause hangs on the nearest noun before it. The solver also tries it on the nouns further out.

    Attributes:
        noun: Singular, with typos mended.
        number: 2 for "the two vases".
        size_rank: 0 for "tall", 1 for "tallest", 2 for "second tallest".
        qualities: Other adjectives, such as "round" or "empty".
        among: 3 for "the middle one of the three".
        object_ids, other_than: The mapped objects that "it" or "them" means, or that "the other
            one" leaves out. A conversation sets these, and no wording shows them.
    """

    noun: str = Field(min_length=1)
    definite: bool = True
    plural: bool = False
    number: int | None = None
    colors: list[str] = Field(default_factory=list)
    size: Size | None = None
    size_rank: int = Field(default=0, ge=0, le=len(ORDINALS))
    qualities: list[str] = Field(default_factory=list)
    among: int | None = None
    clauses: list[Clause] = Field(default_factory=list)
    view: View | None = None
    object_ids: list[int] = Field(default_factory=list)
    other_than: list[int] = Field(default_factory=list)

    def walk(self) -> Iterator[Phrase]:
        """This phrase, then every phrase nested in it."""
        yield self
        for clause in self.clauses:
            for anchor in clause.anchors:
                yield from anchor.walk()
        for phrase in self.view.phrases if self.view else ():
            yield from phrase.walk()

    def describe(self) -> str:
        """The canonical wording, which parses back to an equal phrase."""
        words = [str(self.number)] if self.number else []
        if self.size and self.size_rank:
            words.append(_ranked(self.size_rank, _SUPERLATIVES.get(self.size, f"{self.size}est")))
        elif self.size:
            words.append(self.size)
        words += self.qualities
        if self.colors:
            words.append(" and ".join(self.colors))
        words.append(plural(self.noun) if self.plural else self.noun)
        if self.definite:
            words.insert(0, "the")
        elif not self.plural:
            words.insert(0, "an" if words[0][0] in "aeiou" else "a")
        words += [f"of the {self.among}"] if self.among else []
        for index, clause in enumerate(self.clauses):
            words += ["and also"] if index else []
            followed = index + 1 < len(self.clauses)
            words.append(
                clause.describe(followed=followed, pronoun="them" if self.plural else "it")
            )
        return " ".join(words) + (f", {self.view.describe()}" if self.view else "")


class Step(BaseModel):
    """A place on a route, or one to keep out of.

    Attributes:
        anchors: One: an object, a room, `START` or a `SPOT`. "between" has two, or one plural.
        distance: How far to stay from a keep-out, in metres, if the question says.
    """

    kind: StepKind
    anchors: list[Phrase] = Field(min_length=1, max_length=2)
    distance: float | None = Field(default=None, ge=0)

    def describe(self) -> str:
        """The canonical wording, which parses back to an equal step."""
        cue: str = "stop at" if self.kind == "stop" else self.kind
        cue = f"within {self.distance:g} m of" if self.distance else cue
        return f"{cue} {_join(self.anchors, False)}"


class Task(BaseModel):
    """A count or a reference has a `target`; an instruction has `steps` and may have keep-outs.

    Attributes:
        unparsed: The parts of the question that were not understood, or only roughly.
        other_targets: What else a rambling description may be about, if `target` fits badly.
        mentioned: Nouns in the unparsed parts. What people mention tends to be near the target.
    """

    kind: QuestionType
    target: Phrase | None = None
    steps: list[Step] = Field(default_factory=list)
    avoid: list[Step] = Field(default_factory=list)
    unparsed: list[str] = Field(default_factory=list)
    other_targets: list[Phrase] = Field(default_factory=list)
    mentioned: list[str] = Field(default_factory=list)

    def phrases(self) -> Iterator[Phrase]:
        """Every phrase, nested ones too, in the order of the question."""
        for head in self._heads():
            yield from head.walk()

    def _heads(self) -> list[Phrase]:
        heads = [self.target, *self.other_targets] if self.target else []
        return heads + [anchor for step in self.steps + self.avoid for anchor in step.anchors]

    def rooms(self) -> list[str]:
        """The kinds of room that it names, and "room" for "the room with the piano"."""
        kinds = (room_kind(phrase.noun) for phrase in self.phrases())
        named = [kind for kind in kinds if kind and kind != "room"]
        described = any(phrase.noun == "room" and phrase.clauses for phrase in self.phrases())
        return list(dict.fromkeys(named + ["room"] * described))

    def conditions(self) -> list[str]:
        """The colours, qualities and relations that a picture can settle. Rankings are measured."""
        found: list[str] = []
        for phrase in self.phrases():
            plain = (c for c in phrase.clauses if c.anchors and c.relation not in _MEASURED)
            found += [*phrase.colors, *phrase.qualities, *(clause.gist for clause in plain)]
        return list(dict.fromkeys(found))

    def names_a_shape(self) -> bool:
        words = {word for part in self.phrases() for word in (*part.qualities, *part.noun.split())}
        return not words.isdisjoint(SHAPES)

    def things(self) -> list[str]:
        """The nouns of the objects that it names, in the order of the question."""
        return [
            phrase.noun
            for head in self._heads()
            for phrase in head.walk()
            # A wall that is itself the goal has to be seen like anything else.
            if phrase.noun not in SURROUNDINGS or phrase is head
            if phrase.noun not in (START, SPOT) and not room_kind(phrase.noun)
        ]

    def nouns(self) -> list[str]:
        """What a detector must look for."""
        nouns = self.things()
        # A room is told by its furniture, and by the absence of another room's.
        for landmark in room_landmarks(self.rooms()):
            if all(noun_match(landmark, noun) < SAME for noun in nouns):
                nouns.append(landmark)
        # "Forward 2 m" names nothing, and the robot still looks before it drives.
        return list(dict.fromkeys(nouns or ["chair", "table"] * bool(self._heads())))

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
View.model_rebuild()
