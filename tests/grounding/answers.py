"""Compares what the solver chose with a case's known answer."""

from xiao_hei_vln.grounding.solve import solve
from xiao_hei_vln.language.parse import parse_question


def chosen_ids(grounding):
    return [object_id for candidate in grounding.chosen for object_id in candidate.object_ids]


def _is_place(expected, kind, ids):
    ((wanted_kind, wanted),) = expected.items()
    if wanted_kind != "between":
        return kind == wanted_kind and ids[0] in wanted
    return kind == "between" and any(a in wanted[0] and b in wanted[1] for a, b in (ids, ids[::-1]))


def _are_places(expected, steps, groundings):
    found = [
        (step.kind, candidate.object_ids)
        for step, grounding in zip(steps, groundings, strict=True)
        for candidate in grounding.chosen
    ]
    return found, len(found) == len(expected)


def is_right(kind, question, answer, objects):
    task = parse_question(question)
    solution = solve(task, objects)
    if task.kind != kind or task.unparsed:
        return False
    if kind == "numerical":
        return len(solution.target.chosen) == answer
    if kind == "object_reference":
        return chosen_ids(solution.target) == [answer["object_id"]]
    steps, all_steps = _are_places(answer["steps"], task.steps, solution.steps)
    avoid, all_avoid = _are_places(answer["avoid"], task.avoid, solution.avoid)
    return (
        all_steps
        and all_avoid
        and all(_is_place(want, *got) for want, got in zip(answer["steps"], steps, strict=True))
        and all(any(_is_place(want, *got) for got in avoid) for want in answer["avoid"])
    )
