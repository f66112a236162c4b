"""The JSON of the answer topic, which both robots' nodes write and `talk_client` reads."""

from __future__ import annotations

from typing import Any

from xiao_hei_vln.conversation.requests import Reply
from xiao_hei_vln.messages import (
    NotFoundResponse,
    NumericalResponse,
    ObjectReferenceResponse,
    VLMOutput,
    WaypointPathResponse,
)
from xiao_hei_vln.ros.questions import Question

ANSWER_VERSION = 1
QUESTION_TOPIC, ANSWER_TOPIC = "xiao_hei/question", "xiao_hei/answer"
REPLACED = "Another question came."


def answer_report(
    agent: object,
    question: Question,
    answer: VLMOutput | None,
    *,
    why: str,
    frame_id: str | None,
    seconds: float,
) -> dict[str, Any]:
    """`why` is the rationale if there is no answer. Call it before the agent is reset."""
    report = {
        "version": ANSWER_VERSION,
        "question": question.text,
        "answer": _fields(answer) if answer else None,
        "rationale": answer.rationale if answer else why,
        "confidence": None,
        "frame_id": frame_id,
        "seconds": round(seconds, 1),
    }
    if question.id is not None:
        report["id"] = question.id
    if answer and isinstance(reply := getattr(agent, "reply", None), Reply):
        report["confidence"] = None if reply.confidence is None else round(reply.confidence, 3)
        extras = {"objects", "picture"}
        report |= reply.model_dump(mode="json", include=extras, exclude_defaults=True)
    return report


def as_said(report: dict[str, Any]) -> dict[str, Any]:
    """A report, shaped as `chat --json` prints a turn. A dropped question has a text answer."""
    answer = report["answer"] or {"kind": "text", "value": "No answer."}
    kind = answer["kind"]
    if kind == "route":
        end = {"x": answer["x"], "y": answer["y"], "heading": 0.0}
        kind, answer = "instruction_following", {"kind": "waypoint_path", "waypoints": [end]}
    kept = ("confidence", "seconds", "frame_id", "objects", "picture")
    return {
        "type": kind,
        "answer": answer | {"rationale": report["rationale"]},
        **{name: report[name] for name in kept if name in report},
    }


def describe(answer: VLMOutput | None) -> str:
    """For the log."""
    if isinstance(answer, NumericalResponse):
        return f"the count is {answer.value}"
    if isinstance(answer, ObjectReferenceResponse):
        x, y, z = answer.center.as_tuple()
        return f"{answer.label!r} at ({x:.2f}, {y:.2f}, {z:.2f})"
    if isinstance(answer, WaypointPathResponse):
        return f"the route ends at ({answer.waypoints[0].x:.2f}, {answer.waypoints[0].y:.2f})"
    if isinstance(answer, NotFoundResponse):
        return "not found"
    return "none" if answer is None else f"{answer.value!r:.300}"


def _fields(answer: VLMOutput) -> dict[str, Any]:
    if isinstance(answer, WaypointPathResponse):
        return {"kind": "route", "x": answer.waypoints[-1].x, "y": answer.waypoints[-1].y}
    return answer.model_dump(mode="json", exclude={"rationale"})
