"""What the detector is asked for: more while a search drags on, and less for a closer look."""

from __future__ import annotations

from xiao_hei_vln.geometry import Vec2
from xiao_hei_vln.language.lexicon import SAME, landmarks_for, noun_match, other_names
from xiao_hei_vln.mission.looks import LOOKS
from xiao_hei_vln.mission.workspace import Workspace

MAX_LABELS = 24
_LANDMARKS_AFTER, _OTHER_NAMES_AFTER = 2, 10  # decisions


def labels_to_search_by(space: Workspace) -> list[str]:
    """The labels so far, then the landmarks of the likely rooms, then a missing noun's synonyms."""
    labels, decisions = space.state["labels"], space.state["decisions"]
    missing = [noun for part in space.solution.parts for noun in part.missing]
    new = [
        name
        for name in (landmarks_for(missing) if decisions >= _LANDMARKS_AFTER else ())
        if all(noun_match(name, label) < SAME for label in labels)
    ]
    if decisions >= _OTHER_NAMES_AFTER:
        new += [name for noun in missing for name in other_names(noun) if name not in labels]
    return [*labels, *list(dict.fromkeys(new))[: max(MAX_LABELS - len(labels), 0)]]


def labels_to_look_for(space: Workspace, xy: Vec2) -> list[str]:
    """A closer look leaves out the landmarks, since each is a rival name for the thing in doubt."""
    state, task, goal = space.state, space.task, space.state["goal"]
    ids = goal["object_ids"] if goal and goal["kind"] == "viewpoint" else []
    subjects = (item for object_id in ids if (item := space.item(object_id)))
    is_close = any(item.box.distance_xy(xy) < LOOKS.near_answer for item in subjects)
    if not (task and task.things() and is_close) or state.get("look_again"):
        return state["labels"]
    landmarks = {*task.nouns(), *landmarks_for(task.things())}.difference(task.things())
    return [label for label in state["labels"] if label not in landmarks]
