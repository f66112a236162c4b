"""Grounds the steps and keep-outs of an instruction."""

from __future__ import annotations

import math
from dataclasses import replace
from itertools import pairwise, takewhile

import numpy as np
from shapely import LineString, Point

from xiao_hei_vln.geometry import Vec2
from xiao_hei_vln.grounding.distribution import Grounder
from xiao_hei_vln.grounding.places.boxes import inside_room, margin, spot
from xiao_hei_vln.grounding.places.ids import spot_id
from xiao_hei_vln.grounding.solution import Candidate, Grounding, Solution
from xiao_hei_vln.grounding.spatial import sides
from xiao_hei_vln.grounding.spatial.fronts import unit
from xiao_hei_vln.grounding.spatial.viewer import robot_viewer
from xiao_hei_vln.language.task import SIDES, SPOT, Phrase, Step, Task
from xiao_hei_vln.scene_graph import SceneObject

# Candidates within this share of the best score are equal as far as the words go.
TIE = 0.93
_ARMS_LENGTH = 0.8  # metres from an object at which one is beside it


class RouteSolver:
    """Grounds the steps in order, each from where the one before it ends.

    `places` gains the spots that the steps name, and the part of a room that is driven to.
    """

    def __init__(self, grounder: Grounder, places: dict[int, SceneObject]) -> None:
        self._grounder, self._scene, self._places = grounder, grounder.matcher.scene, places
        self._rows = {item.object_id: row for row, item in enumerate(self._scene.objects)}
        self._xy = {item.object_id: item.box.xy for item in self._scene.objects}
        self._stand = np.array(self._scene.robot_xy)  # Where the robot will be by now.

    def solve(self, task: Task) -> Solution:
        scene, start, yaw = self._scene, self._scene.robot_xy, self._scene.robot_yaw
        steps = []
        for index, step in enumerate(task.steps):
            steps.append(self._place(step, index))
            if steps[-1].chosen:
                self._move_on(steps[-1].chosen[0])
        steps = _shortest_route(steps, self._xy, start)
        scene.robot_xy, scene.robot_yaw, self._stand = start, yaw, np.array(start)
        for place_id in {i for step in steps for each in step.candidates for i in each.object_ids}:
            if room := scene.rooms.get(self._rows.get(place_id, -1)):
                self._places[place_id] = inside_room(room, scene.plan, scene.floor_z)
        track = [start, *(_middle(step.chosen[0], self._xy) for step in steps if step.chosen)]
        avoid = [
            self._keep_out(step, index, track) for index, step in enumerate(task.avoid, len(steps))
        ]
        return Solution(steps=tuple(steps), avoid=tuple(avoid))

    def _move_on(self, reached: Candidate) -> None:
        """Move the robot's assumed pose to a step, so that "then the nearest" is from there."""
        scene, goal = self._scene, np.array(_middle(reached, self._xy))
        way = goal - self._stand
        if way.any():
            scene.robot_yaw = math.atan2(way[1], way[0])
        scene.robot_xy = (float(goal[0]), float(goal[1]))
        if len(reached.object_ids) == 1 and reached.object_ids[0] >= 0:
            row = np.array(self._rows[reached.object_ids[0]])
            short = min(float(scene.reach(row, *unit(way))) + _ARMS_LENGTH, float(np.hypot(*way)))
            goal -= short * unit(way)
        self._stand = goal

    def _place(self, step: Step, index: int) -> Grounding:
        phrase = step.anchors[0]
        if step.kind == "between":
            return self._grounder.passage(step.anchors)
        if phrase.noun == SPOT and phrase.clauses and phrase.clauses[0].relation in SIDES:
            return self._spot(phrase, index)
        return self._grounder.one(phrase)

    def _spot(self, phrase: Phrase, index: int) -> Grounding:
        """So many metres from the robot, or on one side of an object."""
        scene, clause = self._scene, phrase.clauses[0]
        if clause.anchors:
            anchor = clause.anchors[0].model_copy(update={"view": phrase.view})
            found = self._grounder.one(anchor)
            if not found.chosen:
                return found
            row = self._rows[found.chosen[0].object_ids[0]]
            viewer = self._grounder.matcher.viewer(np.array([row]))
            towards = sides.direction(self._grounder.matcher.fronts, row, clause, viewer)
            out = scene.reach(np.array(row), *towards) + (clause.distance or _ARMS_LENGTH)
            x, y = (scene.xy[row] + out * towards).tolist()
            anchors = tuple(i for i in found.chosen[0].object_ids if i >= 0)
            why = f"{clause.words} {scene.name(row)}"
            best = replace(
                found.chosen[0], object_ids=(spot_id(index),), anchor_ids=anchors, why=why
            )
        else:
            towards = robot_viewer(scene).own(clause.relation)
            x, y = (self._stand + (clause.distance or 1.0) * towards).tolist()
            found = Grounding(confidence=1.0)
            best = Candidate((spot_id(index),), 1.0, why=clause.describe(), probability=1.0)
        self._places[spot_id(index)] = spot(spot_id(index), SPOT, (x, y), scene.floor_z)
        self._xy[spot_id(index)] = x, y
        return replace(found, candidates=(best,), chosen=(best,))

    def _keep_out(self, step: Step, index: int, track: list[Vec2]) -> Grounding:
        phrase = step.anchors[0]
        if step.kind != "between" and (phrase.plural or not phrase.definite):
            found = self._grounder.every(phrase)
        else:
            found = _nearest_to_track(self._place(step, index), self._xy, track)
        if not step.distance or step.kind == "between":
            return found
        chosen = []
        for each in found.chosen:
            (object_id,) = each.object_ids
            item = self._places.get(object_id) or self._scene.objects[self._rows[object_id]]
            zone = margin(item, step.distance)
            self._places[zone.object_id] = zone
            chosen.append(replace(each, object_ids=(zone.object_id,)))
        return replace(
            found, candidates=(*chosen, *found.candidates[len(chosen) :]), chosen=tuple(chosen)
        )


def _middle(candidate: Candidate, places: dict[int, Vec2]) -> Vec2:
    xs, ys = zip(*(places[object_id] for object_id in candidate.object_ids), strict=True)
    return sum(xs) / len(xs), sum(ys) / len(ys)


def _tied(grounding: Grounding) -> list[Candidate]:
    least = TIE * grounding.candidates[0].score
    return list(takewhile(lambda each: each.score >= least, grounding.candidates))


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
    """Of a keep-out's tied candidates, put the one nearest to the route first.

    A keep-out is worth mentioning only if the robot might otherwise go there.
    """
    if not grounding.candidates:
        return grounding
    line = LineString([track[0], *track])
    away = [line.distance(Point(_middle(candidate, places))) for candidate in _tied(grounding)]
    return _prefer(grounding, int(np.argmin(away)))
