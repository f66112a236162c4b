"""The true answer to a question that was asked in the simulator, and the stage that lost it.

All of this is worked out after the episode has ended, so the agent never sees it.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from xiao_hei_vln.errors import InputError
from xiao_hei_vln.evals.core.answers import clean_answer, constraints
from xiao_hei_vln.evals.core.scoring import score_case
from xiao_hei_vln.evals.drive.blame import Evidence, blame
from xiao_hei_vln.evals.replay.recorded import ObjectRow, Truth
from xiao_hei_vln.grounding.solution import Grounding, Solution
from xiao_hei_vln.grounding.solve import solve
from xiao_hei_vln.language.parse import parse_question
from xiao_hei_vln.language.task import Step, Task
from xiao_hei_vln.scene_graph import SceneObject
from xiao_hei_vln.scenes.scene import Case, Scene
from xiao_hei_vln.sim.sensors.odometry import Drift

if TYPE_CHECKING:
    from xiao_hei_vln.episode import EpisodeResult

_CLEAR = 0.85  # the solver's confidence on the true boxes
_RIVAL = 0.5  # another candidate this probable would be a right answer too


def judge_episode(scene: Scene, result: EpisodeResult, case: Case | None = None) -> Truth | None:
    """Score against `case`, or else against the true boxes. None if those settle nothing."""
    solved = _solved(scene, result.question)
    case = case or (_settled_case(scene, result.question, *solved) if solved else None)
    if case is None:
        return None
    score = score_case(
        case, scene, result.answer, track=result.trajectory, seconds=result.sim_seconds
    )
    evidence = Evidence(
        result.answer, result.task, result.solution, result.objects, result.reported_ids
    )
    objects = {item.object_id: item for item in scene.objects}
    wanted = _true_ids(case, solved[1] if solved else Solution())
    return Truth(
        answer=_in_words(case, objects),
        points=score.points,
        max_points=score.max_points,
        reasons=blame(case, scene, score, evidence).reasons,
        objects=[_as_mapped(objects[i], result.drift) for i in wanted if i in objects],
    )


def _solved(scene: Scene, question: str) -> tuple[Task, Solution] | None:
    try:
        task = parse_question(question)
    except InputError:
        return None
    return task, solve(task, scene.objects)


def _settled_case(scene: Scene, question: str, task: Task, solution: Solution) -> Case | None:
    """The question with the solver's answer, if it read every word and has no doubt."""
    unclear = (p.confidence < _CLEAR or p.missing or p.unused for p in solution.parts)
    if task.unparsed or any(unclear) or any(zone.distance for zone in task.avoid):
        return None
    answer: Any
    if solution.target is None:
        steps = zip(task.steps, solution.steps, strict=True)
        zones = zip(task.avoid, solution.avoid, strict=True)
        answer = {
            "steps": [_constraint(step, _right_picks(found)) for step, found in steps],
            "avoid": [_constraint(z, [c.object_ids]) for z, found in zones for c in found.chosen],
        }
    elif task.kind == "numerical":
        answer = len(solution.target.chosen)
    else:
        picks = _right_picks(solution.target)
        answer = picks[0][0] if len(picks) == 1 else None
    try:
        answer = clean_answer(task.kind, answer, {item.object_id for item in scene.objects})
    except InputError:  # there are several right objects, or a step names a room or a spot
        return None
    return Case("asked", scene.name, task.kind, question, answer)


def _right_picks(found: Grounding) -> list[tuple[int, ...]]:
    return [each.object_ids for each in found.candidates if each.probability >= _RIVAL]


def _constraint(step: Step, picks: Sequence[tuple[int, ...]]) -> dict[str, Any]:
    if step.kind == "between":
        return {"between": [*picks[0]] if len(picks) == 1 else None}
    return {step.kind: [object_id for pick in picks for object_id in pick]}


def _true_ids(case: Case, solution: Solution) -> list[int]:
    if case.type == "object_reference":
        return [case.answer["object_id"]]
    if case.type == "instruction_following":
        return [i for step in constraints(case.answer)[0] for i in step.object_ids]
    counted = solution.target.chosen if solution.target else ()
    return [each.object_ids[0] for each in counted] if len(counted) == case.answer else []


def _in_words(case: Case, objects: dict[int, SceneObject]) -> str:
    """By label and place, since the scene's ids are not those of the robot's map."""

    def name(object_id: int) -> str:
        x, y = objects[object_id].box.xy
        return f"the {objects[object_id].label} at ({x:.2f}, {y:.2f})"

    if case.type == "numerical":
        return str(case.answer)
    if case.type == "object_reference":
        return name(case.answer["object_id"])
    steps, avoid = constraints(case.answer)
    return "; ".join(
        f"{prefix}{'stop at' if part.kind == 'stop' else part.kind} "
        + " and ".join(" or ".join(map(name, side)) for side in part.sides)
        for prefix, parts in (("", steps), ("not ", avoid))
        for part in parts
    )


def _as_mapped(item: SceneObject, drift: Drift) -> ObjectRow:
    box, at = item.box, drift.believed(complex(*item.box.xy))
    return ObjectRow(
        id=item.object_id,
        label=item.label,
        confidence=1.0,
        center=(at.real, at.imag, box.center[2]),
        size=box.size,
        heading=box.heading + drift.turn,
    )
