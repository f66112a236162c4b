"""What one reading of a question has lost or changed against another."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass

from xiao_hei_vln.language.lexicon import KIND_OF, SAME, is_known, noun_match
from xiao_hei_vln.language.lexicon.nouns import STAND_INS
from xiao_hei_vln.language.task import Clause, Phrase, Step, Task


@dataclass(frozen=True)
class _Part:
    """A noun, the words that narrow it, and its `role`: the relation whose anchor it is."""

    role: str
    noun: str
    words: tuple[str, ...]

    @property
    def wording(self) -> str:
        return f"{self.role} the {self.noun}".strip()


def difference(trusted: Task, other: Task) -> str | None:
    """The first thing in which `other` departs from `trusted`, as words that follow "it".

    It may use a synonym, name a plainer noun for one that we do not know, hang a clause on another
    noun, and add words that only a picture can judge.
    """
    if other.kind != trusted.kind:
        return f"has the kind {other.kind}, not {trusted.kind}"
    if trusted.target and other.target:
        return _lost([trusted.target], [other.target]) or _added(trusted, other)
    for name, steps, others in (
        ("step", trusted.steps, other.steps),
        ("keep-out", trusted.avoid, other.avoid),
    ):
        for step in steps:
            if all(_changed(step, each) for each in others):
                found = (each for each in others if _same_noun(step, each))
                why = next((_changed(step, each) for each in found), None)
                return why or f'drops the {name} "{step.describe()}"'
    rest = iter(other.steps)
    in_order = all(any(not _changed(step, each) for each in rest) for step in trusted.steps)
    if not in_order or (trusted.steps and next(rest, None)):
        return "has the steps in another order, or ends at another"
    return _added(trusted, other)


def _added(trusted: Task, other: Task) -> str | None:
    """A colour or an object from nowhere. An unknown noun may need either to be explained."""
    known, told = _all_parts(trusted), _all_parts(other)
    if any(part.noun in STAND_INS or not is_known(part.noun.split()[-1]) for part in known):
        return None
    for part in told:
        if not any(_names(each.noun, part.noun) for each in known):
            return f'adds "{part.wording}"'
    colors = {color for phrase in trusted.phrases() for color in phrase.colors}
    new = (color for phrase in other.phrases() for color in phrase.colors if color not in colors)
    return next((f'adds "{color}"' for color in new), None)


def _all_parts(task: Task) -> list[_Part]:
    anchors = [anchor for step in task.steps + task.avoid for anchor in step.anchors]
    return [
        part for head in ([task.target] if task.target else anchors) for part in _parts(head, "")
    ]


def _same_noun(step: Step, other: Step) -> bool:
    return _names(step.anchors[0].noun, other.anchors[0].noun)


def _changed(step: Step, other: Step) -> str | None:
    if step.kind == "between" and other.kind != "between":
        return 'drops "between"'
    if step.distance and step.distance != other.distance:
        return f'drops "{step.distance:g} m"'
    return _lost(step.anchors, other.anchors, "between" if step.kind == "between" else "")


def _lost(phrases: list[Phrase], others: list[Phrase], role: str = "") -> str | None:
    left = [part for phrase in others for part in _parts(phrase, role)]
    for part in (part for phrase in phrases for part in _parts(phrase, role)):
        named = [each for each in left if _names(part.noun, each.noun)]
        placed = [each for each in named if _same_role(part.role, each.role)]
        if not placed:
            return f'drops "{part.wording}"' if part.role else f"is not about the {part.noun}"
        best = max(placed, key=lambda it: (set(part.words) <= set(it.words), it.noun == part.noun))
        if missing := [word for word in part.words if word not in best.words]:
            return f'drops "{missing[0]}" from the {part.noun}'
        left.remove(best)
    return None


def _parts(phrase: Phrase, role: str) -> Iterator[_Part]:
    words = [*phrase.colors, *phrase.qualities]
    if phrase.size:
        sized = Phrase(noun="one", size=phrase.size, size_rank=phrase.size_rank)
        words.append(sized.describe().removeprefix("the ").removesuffix(" one"))
    if phrase.number and phrase.number > 1 and role != "between":
        words.append(str(phrase.number))
    words += [clause.describe() for clause in phrase.clauses if not clause.anchors]
    yield _Part(role, phrase.noun, tuple(words))
    for clause in phrase.clauses:
        for anchor in clause.anchors:
            yield from _parts(anchor, _role(clause))
    if view := phrase.view:
        for cue, seen in (("as seen from", view.origin), ("when facing", view.facing)):
            yield from _parts(seen, cue) if seen else ()


def _role(clause: Clause) -> str:
    if clause.inverse:
        return f"{'without' if clause.negated else 'with'}, {clause.words} it,"
    alone = clause.model_copy(update={"anchors": [Phrase(noun="it")], "own": False})
    return alone.describe().removesuffix(" the it")


def _same_role(role: str, other: str) -> bool:
    """People say books are "in" or "on" a bookcase, and "with a lamp" leaves open where it is."""
    first, second = (f" {each} ".replace(" in ", " on ") for each in (role, other))
    return first == second or role == other.partition(",")[0]


def _names(noun: str, other: str) -> bool:
    """ "Coffee table" may stand for "table", and not the other way round."""
    if noun in STAND_INS or not is_known(noun.split()[-1]):
        return True
    return noun_match(noun, other) >= KIND_OF and (
        len(other.split()) >= len(noun.split()) or noun_match(other, noun) >= SAME
    )
