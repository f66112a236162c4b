"""Counts and references made from any scene's true boxes, where those settle the answer."""

from __future__ import annotations

from collections import Counter
from collections.abc import Collection, Iterator
from itertools import permutations
from random import Random

from xiao_hei_vln.errors import InputError
from xiao_hei_vln.grounding.solution import Grounding
from xiao_hei_vln.grounding.solve import solve
from xiao_hei_vln.language.lexicon.inflect import plural
from xiao_hei_vln.language.parse import parse_question
from xiao_hei_vln.scenes.scene import Case, Scene

_NOT_ASKED = ("wall", "floor", "ceiling", "unknown", "door frame", "ceiling lamp", "carpet")
_COUNTS = ("on", "on", "above", "near", "below")
_REFERENCES = ("on", "above", "near", "below", "closest to", "farthest from", "with")
_CLEAR = 0.85  # the solver's confidence on the true boxes
_MOST_COUNT = 8
_MOST_TRIES = 4000


def make_questions(
    scene: Scene,
    counts: int,
    references: int,
    visible: Collection[int],
    seed: int = 0,
    about: str = "",
) -> list[Case]:
    """Up to so many of each kind, with as many different nouns as the scene allows.

    The solver gives the answers, so these cases test perception and not language.

    Args:
        visible: The ids of the objects that an answer may rest on.
        about: If given, the label of every target.
    """
    wanted = {"numerical": counts, "object_reference": references}
    cases: list[Case] = []
    asked: Counter[tuple[str, str]] = Counter()
    every = _drafts(scene, visible, Random(f"questions {scene.name} {seed}"))
    drafts = [draft for draft in every if about in ("", draft[1])][:_MOST_TRIES]
    for repeats in range(3):
        for kind, noun, text in drafts:
            if not wanted[kind] or asked[kind, noun] > repeats:
                continue
            if all(case.question != text for case in cases) and (
                case := case_of(scene, text, f"{scene.name}-b{len(cases) + 1}", visible)
            ):
                cases.append(case)
                wanted[kind] -= 1
                asked[kind, noun] += 1
    return cases


def _drafts(scene: Scene, visible: Collection[int], rng: Random) -> Iterator[tuple[str, str, str]]:
    """The kind, the target's noun and the text of each question that is worth solving."""
    number = Counter(item.label for item in scene.objects)
    things = [o for o in scene.objects if o.object_id in visible and o.label not in _NOT_ASKED]
    pairs = [(a, b) for a, b in permutations(things, 2) if a.label != b.label]
    for target, anchor in rng.sample(pairs, len(pairs)):
        noun, other = target.label, anchor.label
        beside = anchor.box.distance_xy(target.box.xy) < 1.0
        if beside and number[noun] > 1:
            article = "the" if number[other] == 1 else "a"
            place = f"{rng.choice(_COUNTS)} {article} {other}"
            yield "numerical", noun, f"How many {plural(noun)} are {place}?"
        relation = rng.choice(_REFERENCES)
        if " " in relation:
            if number[noun] > 1 and number[other] == 1:
                yield "object_reference", noun, f"Find the {noun} {relation} the {other}."
        elif beside:
            ending = " on it" if relation == "with" else ""
            yield "object_reference", noun, f"Find the {noun} {relation} the {other}{ending}."


def case_of(scene: Scene, text: str, case_id: str, visible: Collection[int]) -> Case | None:
    """The question with its answer, if the true boxes settle it."""
    try:
        task = parse_question(text)
    except InputError:
        return None
    found = solve(task, scene.objects).target
    if found is None or task.unparsed or not _is_clear(found, visible):
        return None
    answer: object = len(found.chosen)
    if task.kind == "object_reference":
        (item,) = (o for o in scene.objects if o.object_id == found.chosen[0].object_ids[0])
        answer = {"object_id": item.object_id, "label": item.label}
    return Case(case_id, scene.name, task.kind, text, answer, source="solved on the true boxes")


def _is_clear(found: Grounding, visible: Collection[int]) -> bool:
    ids = [i for each in found.chosen for i in (*each.object_ids, *each.anchor_ids)]
    return (
        found.confidence >= _CLEAR
        and not (found.missing or found.unused)
        and 0 < len(found.chosen) <= _MOST_COUNT
        and all(object_id in visible for object_id in ids)
    )
