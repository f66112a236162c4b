"""Solves a task against the objects that are known so far. It is cheap enough for every tick."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from itertools import pairwise

import numpy as np
from shapely import LineString, Point

from xiao_hei_vln.geometry import Vec2
from xiao_hei_vln.grounding.layout import Layout
from xiao_hei_vln.grounding.matching import Matcher
from xiao_hei_vln.grounding.passages import select_passage
from xiao_hei_vln.grounding.selection import select
from xiao_hei_vln.grounding.solution import Candidate, Grounding, Solution
from xiao_hei_vln.language.task import Phrase, Step, Task
from xiao_hei_vln.scene_graph import SceneObject

# Candidates within this share of the best score are equal as far as the words go.
TIE = 0.93


def solve(
    task: Task,
    objects: Sequence[SceneObject],
    *,
    floor_z: float = 0.0,
    robot_xy: Vec2 = (0.0, 0.0),
) -> Solution:
    """Ground each part of a task.

    Args:
        floor_z: The height of the floor in the map frame.
        robot_xy: Where the robot stood when it was asked. Routes and "the nearest" start here.
    """
    scene = Layout(objects, floor_z, robot_xy)
    counting = task.kind == "numerical"
    matcher = Matcher(scene, task.nouns(), counting=counting)
    if task.target:
        return Solution(target=select(matcher, task.target, "all" if counting else "one"))
    places = {item.object_id: item.box.xy for item in objects}
    steps = []
    for step in task.steps:
        steps.append(_place(matcher, step))
        if steps[-1].chosen:
            # "... then the nearest chair" means the nearest from there.
            scene.robot_xy = _middle(steps[-1].chosen[0], places)
    steps, scene.robot_xy = _shortest_route(steps, places, robot_xy), robot_xy
    track = [robot_xy, *(_middle(step.chosen[0], places) for step in steps if step.chosen)]
    avoid = []
    for step in task.avoid:
        phrase = step.anchors[0]
        if step.kind != "between" and (phrase.plural or not phrase.definite):
            avoid.append(select(matcher, phrase, "all", wary=True))
        else:
            avoid.append(_nearest_to_track(_place(matcher, step, wary=True), places, track))
    return Solution(steps=tuple(steps), avoid=tuple(avoid))


def ground(
    phrase: Phrase,
    objects: Sequence[SceneObject],
    *,
    floor_z: float = 0.0,
    robot_xy: Vec2 = (0.0, 0.0),
) -> Grounding:
    """Ground one phrase. A plural chooses every object that fits, and a singular the best one."""
    nouns = [part.noun for part in phrase.walk()]
    matcher = Matcher(Layout(objects, floor_z, robot_xy), nouns, counting=phrase.plural)
    return select(matcher, phrase, "all" if phrase.plural else "one")


def _place(matcher: Matcher, step: Step, *, wary: bool = False) -> Grounding:
    if step.kind == "between":
        return select_passage(matcher, step.anchors, wary=wary)
    return select(matcher, step.anchors[0], "one", wary=wary)


def _middle(candidate: Candidate, places: dict[int, Vec2]) -> Vec2:
    xs, ys = zip(*(places[object_id] for object_id in candidate.object_ids), strict=True)
    return sum(xs) / len(xs), sum(ys) / len(ys)


def _tied(grounding: Grounding) -> list[Candidate]:
    return [c for c in grounding.candidates if c.score >= TIE * grounding.candidates[0].score]


def _prefer(grounding: Grounding, index: int) -> Grounding:
    """Move one of the tied candidates to the front."""
    rest = list(grounding.candidates)
    winner = replace(rest.pop(index), score=grounding.candidates[0].score)
    return replace(grounding, candidates=(winner, *rest), chosen=(winner,))


def _shortest_route(
    steps: list[Grounding], places: dict[int, Vec2], start: Vec2
) -> list[Grounding]:
    """Where the words leave a choice, take the objects that make the shortest route as lines."""
    found = [index for index, step in enumerate(steps) if step.candidates]
    layers = [np.array([start])]
    layers += [np.array([_middle(c, places) for c in _tied(steps[index])]) for index in found]
    length, came_from = np.zeros(1), []
    for before, after in pairwise(layers):
        total = length[:, None] + np.linalg.norm(before[:, None] - after, axis=2)
        came_from.append(total.argmin(axis=0))
        length = total.min(axis=0)
    pick = int(length.argmin())
    for index, back in zip(reversed(found), reversed(came_from), strict=True):
        steps[index], pick = _prefer(steps[index], pick), int(back[pick])
    return steps


def _nearest_to_track(
    grounding: Grounding, places: dict[int, Vec2], track: list[Vec2]
) -> Grounding:
    """A keep-out is worth mentioning only if the robot might otherwise go there."""
    if not grounding.candidates:
        return grounding
    line = LineString([track[0], *track])
    away = [line.distance(Point(_middle(candidate, places))) for candidate in _tied(grounding)]
    return _prefer(grounding, int(np.argmin(away)))
