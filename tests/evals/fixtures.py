"""A small room, and rows about it."""

import json
import os
from dataclasses import replace
from types import SimpleNamespace

from xiao_hei_vln.evals.drive.episodes import crashed
from xiao_hei_vln.evals.offline.predictors import Rules
from xiao_hei_vln.grounding.solve import solve
from xiao_hei_vln.language.parse import parse_question
from xiao_hei_vln.messages import Waypoint, WaypointPathResponse
from xiao_hei_vln.scenes.load import parse_object_list
from xiao_hei_vln.scenes.scene import Scene

LINES = [
    '0 3 0 -0.05 10 8 0.1 0 "floor"',
    '1 2 2 0.4 1.2 0.8 0.8 0 "table" "brown"',
    '2 2.2 2 0.9 0.1 0.1 0.2 0 "cup" "red"',
    '3 1.8 2 0.9 0.1 0.1 0.2 0 "cup" "white"',
    '4 6 -2 0.4 2 0.8 0.8 0.5 "sofa" "gray"',
    '5 6 2.5 0.75 0.3 0.3 1.5 0 "lamp"',
    '6 2 -2 0.25 0.4 0.4 0.5 0 "stool"',
]
ROOM = Scene("room", parse_object_list(LINES, "room"))


def row(question, answer, **more):
    kind = "numerical"
    if isinstance(answer, dict):
        kind = "instruction_following" if "steps" in answer else "object_reference"
    fields = {"scene": "room", "type": kind, "question": question, "answer": answer}
    return {**fields, "object_list": LINES, **more}


COUNT = row("How many cups are on the table?", 2, id="cups")
REFERENCE = row("Find the sofa.", {"object_id": 4, "label": "sofa"}, id="sofa")
INSTRUCTION = row("Go to the lamp.", {"steps": [{"stop": [5]}], "avoid": []}, id="lamp")


def write_jsonl(path, rows):
    path.write_text("".join((r if isinstance(r, str) else json.dumps(r)) + "\n" for r in rows))
    return path


def read_jsonl(path):
    return [json.loads(line) for line in path.read_text().splitlines()]


def perfect_result(case, question=None, objects=ROOM.objects, **changes):
    """What an episode returns when the agent's map is `objects`. It has its own ids for them."""
    case = replace(case, question=question or case.question)
    mapped = Scene("map", tuple(replace(o, object_id=o.object_id + 100) for o in objects))
    task = parse_question(case.question)
    route = WaypointPathResponse(waypoints=[Waypoint(x=0, y=0)])
    result = {
        "answer": Rules().predict(case, mapped).prediction or route,
        "task": task,
        "solution": solve(task, mapped.objects),
        "objects": mapped.objects,
        "stand_ins": frozenset(),
        "reported_ids": {item.object_id for item in ROOM.objects},
        "trajectory": [(0, 0, 0), (9, 6, 1.6)],
        "sim_seconds": 30.0,
        "state": {"confidence": 1.0},
        "decisions": [{"seconds": 30.0, "by": "rules", "tool": "commit"}],
        "map_png": lambda: b"a map",
        **dict.fromkeys(["collisions", "model_calls", "fallbacks", "tokens"], 0),
    }
    return SimpleNamespace(**{**result, **changes})


def die_on_seed_one(job):
    """Kept here, since a worker process imports the module that holds it."""
    if job.seed == 1:
        os._exit(9)
    return crashed(job, "lived")
