"""Situations made by hand, so that most tests need no episode."""

from xiao_hei_vln.prompts.situation import Count, Note, Option, Part, Situation, Viewpoint
from xiao_hei_vln.tools.registry import ANSWERING, LOOKING


def option(number, **fields):
    facts = {"label": "cup", "fit": 0.9, "chosen": True, "metres_away": 2.5, "size": [0.1] * 3}
    return Option(**{"ids": [number], **facts, **fields})


def note(tick, rationale="Looking.", **fields):
    call = {"by": "model", "tool": "go_to_viewpoint", "args": {"viewpoint_id": 1}}
    return Note(**{"tick": tick, "seconds": tick, "rationale": rationale, **call, **fields})


def situation(kind="numerical", **fields):
    role = "step" if kind == "instruction_following" else "target"
    usual = {
        "question": "How many cups are on the desk?",
        "kind": kind,
        "parts": [Part(role=role, clause="the cups on the desk", options=[option(4), option(7)])],
        "labels": ["cup", "desk"],
        "tick": 3,
        "max_ticks": 30,
        "seconds_left": 500,
        "trigger": "the viewpoint is reached",
        "viewpoints": [Viewpoint(id=1, metres=2.0, value=1.4, purpose="another side of desk 2")],
        "count": Count(tallies=[1, 2], in_view=1, new=1) if kind == "numerical" else None,
        "tools": [tool.name for tool in (*LOOKING, *ANSWERING[kind])],
    }
    return Situation(**usual | fields)
