"""A series of questions to one agent while the building changes, against a fresh agent on each."""

from __future__ import annotations

import math
import statistics
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing
from dataclasses import asdict, dataclass
from itertools import pairwise
from random import Random

import numpy as np
from pydantic import BaseModel

from xiao_hei_vln.episode import EpisodeResult, Session, WorldOptions, run_episode
from xiao_hei_vln.errors import InputError
from xiao_hei_vln.evals.core.scoring import score_case
from xiao_hei_vln.evals.drive.changes import KINDS, Kind, changes
from xiao_hei_vln.evals.gate.questions import case_of, make_questions
from xiao_hei_vln.language.lexicon import KIND_OF, noun_match
from xiao_hei_vln.language.parse import parse_question
from xiao_hei_vln.scenes.scene import Case, Scene
from xiao_hei_vln.settings import Settings

WARM_UP = 5  # questions before the first change, and before the comparison begins
_CHANGE_EVERY = 3
_POOL = 12  # of each kind


@dataclass(frozen=True)
class Asked:
    """`change` is what was done just before, to something that the answer rests on."""

    case: Case
    scene: Scene
    change: Kind | None = None


class Outcome(BaseModel):
    points: float
    metres: float
    seconds: float
    confidence: float | None
    collisions: int
    late: bool


class SeriesRow(BaseModel):
    """A line of series.jsonl.

    Attributes:
        mapped, true: The tracks in the map, and the true objects of the kinds asked about so far.
        tick_ms: The mean CPU time of a tick, the simulator's included.
    """

    version: int = 1
    scene: str
    number: int
    question: str
    change: Kind | None
    max_points: int
    remembering: Outcome
    fresh: Outcome | None
    mapped: int
    true: int
    keyframes: int
    tick_ms: float
    memory_mb: float


def plan_series(scene: Scene, length: int, seed: int) -> list[Asked]:
    """Counts and references that the true boxes settle. Every third follows a change."""
    rng, asked = Random(f"series {scene.name} {seed}"), list[Asked]()
    pool = [case.question for case in make_questions(scene, _POOL, _POOL, _ids(scene), seed)]
    for number in range(length):
        due = number >= WARM_UP and (number - WARM_UP) % _CHANGE_EVERY == 1
        turn = (number // _CHANGE_EVERY) % len(KINDS)
        after = (
            _after_a_change(scene, kind, asked, pool, rng) for kind in (KINDS * 2)[turn:][:3] if due
        )
        if found := next(filter(None, after), None):
            scene = found.scene
        else:
            times = {text: sum(each.case.question == text for each in asked) for text in pool}
            cases = (
                case_of(scene, text, "", _ids(scene))
                for text in sorted(rng.sample(pool, len(pool)), key=times.__getitem__)
            )
            if not (case := next(filter(None, cases), None)):
                raise InputError(f"{scene.name} has too few things to ask a series about")
            found = Asked(case, scene)
        asked.append(found)
    return asked


def _ids(scene: Scene) -> set[int]:
    return {item.object_id for item in scene.objects}


def _after_a_change(
    scene: Scene, kind: Kind, asked: Sequence[Asked], pool: Sequence[str], rng: Random
) -> Asked | None:
    """A change to a kind of thing that has been asked about, which changes a question's answer."""
    known = {noun for each in asked for noun in parse_question(each.case.question).things()}
    for change in changes(scene, kind, known, rng):
        made = make_questions(change.scene, _POOL, _POOL, _ids(change.scene), about=change.label)
        for text in [
            *(text for text in pool if change.label in text),
            *(case.question for case in made),
        ]:
            before, after = (
                case_of(scene, text, "", _ids(scene)),
                case_of(change.scene, text, "", _ids(change.scene)),
            )
            is_it = (
                after
                and after.type == "object_reference"
                and after.answer["object_id"] in change.object_ids
            )
            if after and (is_it or (before and before.answer != after.answer)):
                return Asked(after, change.scene, kind)
    return None


def play_series(
    series: Sequence[Asked], settings: Settings, options: WorldOptions, *, against_fresh: bool
) -> Iterator[SeriesRow]:
    """A fresh agent starts from the scene's origin, and keeps no memory."""
    settings, nouns = settings.model_copy(update={"guess": True}), set[str]()
    alone = settings.model_copy(update={"memory_dir": None})
    with closing(Session(series[0].scene, settings, options)) as session:
        for number, each in enumerate(series, 1):
            if each.scene is not session.simulator.scene:
                session.simulator.change_scene(each.scene)
            began = time.thread_time()
            result = session.play(session.responder, each.case.question)
            ticks = max(result.sim_seconds * settings.vlm_tick_hz, 1)
            tick_ms, objects = (
                1000 * (time.thread_time() - began) / ticks,
                result.space.maps.objects,
            )
            nouns.update(result.state.get("labels", ()))
            outcome, mapped = _outcome(each, result), len(objects.objects())
            session.responder.reset()
            fresh = None
            if against_fresh and number > WARM_UP:
                fresh = _outcome(
                    each, run_episode(each.scene, each.case.question, alone, **asdict(options))
                )
            files = settings.memory_dir.iterdir() if settings.memory_dir else ()
            yield SeriesRow(
                scene=each.scene.name,
                number=number,
                question=each.case.question,
                change=each.change,
                max_points=1 if each.case.type == "numerical" else 2,
                remembering=outcome,
                fresh=fresh,
                mapped=mapped,
                true=sum(
                    any(noun_match(n, o.label) >= KIND_OF for n in nouns)
                    for o in each.scene.objects
                ),
                keyframes=len(objects.keyframes.kept),
                tick_ms=round(tick_ms, 1),
                memory_mb=round(sum(file.stat().st_size for file in files) / 1e6, 1),
            )


def _outcome(asked: Asked, result: EpisodeResult) -> Outcome:
    score = score_case(asked.case, asked.scene, result.answer, seconds=result.sim_seconds)
    metres = sum(math.dist(a[1:], b[1:]) for a, b in pairwise(result.trajectory))
    return Outcome(
        points=score.points,
        metres=round(metres, 1),
        seconds=result.sim_seconds,
        confidence=result.state.get("confidence"),
        collisions=result.collisions,
        late=score.late,
    )


def summary(rows: Sequence[SeriesRow]) -> dict[str, object]:
    """The questions after the warm-up, and apart from them those that followed a change."""

    def figures(some: Sequence[SeriesRow], pick: Callable[[SeriesRow], Outcome | None]) -> object:
        outcomes = [outcome for row in some if (outcome := pick(row))]
        sure_and_wrong = sum(not o.points and (o.confidence or 0) > 0.8 for o in outcomes)
        return outcomes and {
            "points": sum(each.points for each in outcomes),
            "metres": round(sum(each.metres for each in outcomes)),
            "median_seconds": statistics.median(each.seconds for each in outcomes),
            "wrong_at_over_0.8": sure_and_wrong,
            "collisions": sum(each.collisions for each in outcomes),
        }

    def both(some: Sequence[SeriesRow]) -> dict[str, object]:
        return {
            "questions": len(some),
            "max_points": sum(row.max_points for row in some),
            "remembering": figures(some, lambda row: row.remembering) or None,
            "fresh": figures(some, lambda row: row.fresh) or None,
        }

    later = [row for row in rows if row.number > WARM_UP]
    ends = [row for row in rows if row.number == max(each.number for each in rows)]
    return {
        "later": both(later),
        "changed": both([row for row in later if row.change]),
        "mapped_for_each_true": round(
            float(np.mean([row.mapped / max(row.true, 1) for row in ends])), 2
        ),
    }
