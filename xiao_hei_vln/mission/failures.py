"""What has failed during a question, and how the answer says so."""

from __future__ import annotations

from collections import Counter
from collections.abc import Mapping

from xiao_hei_vln.messages import NumericalResponse, VLMOutput
from xiao_hei_vln.mission.state import Failure, MissionState, Update

NEVER_ARRIVED = "never arrived"
FAILED_AFTER = 3.0  # seconds. A sensor's shorter gap stops the robot, and is not reported.
SENSORS = ("pose", "terrain", "lidar", "camera")
VISION = ("camera", "detector")

_START_UP_SECONDS = 20.0  # a sensor that starts within this time has not failed
_SENTENCES = {
    "camera": "Vision failed {when}: the camera's images {cause}.",
    "detector": "Vision failed {when}, in the detector: {cause}.",
    "first detector": "A fallback detector looked {when}: {cause}.",
    "model": "The model failed {when}: {cause}.",
    "agent": "Every tick failed {when}, with {cause}; the log has the details.",
    "pose": "The pose {cause}, so the robot stood still {when}.",
    "terrain": "The terrain map {cause}, so the robot stood still {when}.",
    "lidar": "The lidar or depth scans {cause}, so the robot stood still {when}.",
    "doorway": "A doorway was found blocked {when}, {cause}.",
    "drive": "The robot was stuck {when}, {cause}.",
}


def noted(state: MissionState, causes: Mapping[str, str | None], now: float) -> Update:
    """Record the cause with which each part is failing now. None means that it works."""
    before = state.get("failures", {})
    failures, now = dict(before), round(now, 1)
    for part, cause in causes.items():
        known = failures.get(part)
        if cause:
            began = max(now - FAILED_AFTER, 0.0) if part in SENSORS else now
            since = known["since"] if known else began
            times = known["times"] + (known["until"] is not None) if known else 1
            failures[part] = Failure(cause=cause, since=since, until=None, times=times)
        elif known and known["until"] is None:
            failures[part] = {**known, "until": now}
            if known["cause"] == NEVER_ARRIVED and now - known["since"] < _START_UP_SECONDS:
                del failures[part]
            elif known["cause"] == NEVER_ARRIVED:
                failures[part]["cause"] = "started late"
    return {} if failures == before else {"failures": failures}


def failing(state: MissionState) -> list[str]:
    """The parts that have not recovered."""
    return [part for part, each in state.get("failures", {}).items() if each["until"] is None]


def sentences(state: MissionState) -> list[str]:
    """One for each part that has failed at any time."""
    said = []
    for part, failure in state.get("failures", {}).items():
        end = "on" if failure["until"] is None else f"to {failure['until']:.0f} s"
        when, cause = f"from {failure['since']:.0f} s {end}", failure["cause"].rstrip(".")
        when = when if failure["times"] == 1 else f"{failure['times']} times {when}"
        said.append(_SENTENCES[part].format(when=when, cause=cause))
    rows = state.get("rationales", ())
    warnings = Counter(row.get("warning") for row in rows if row["by"] == "rules")
    for warning, count in warnings.items():
        if warning and "warming up" not in warning:
            said.append(warning.replace("decided", f"made {count} of {len(rows)} decisions", 1))
    return said


def with_failures(answer: VLMOutput, state: MissionState) -> VLMOutput:
    """The answer, with every failure named in its rationale."""
    remarks, update = [answer.rationale, *sentences(state)], {}
    if isinstance(answer, NumericalResponse) and answer.value == 0 and is_cut_short(state):
        update["value"] = 1
        remarks.append("None was seen, but the search was cut short, so 1 is a guess.")
    return answer.model_copy(update={**update, "rationale": " ".join(filter(None, remarks))})


def is_cut_short(state: MissionState) -> bool:
    """Whether the search ended because a sensor or the detector had failed."""
    failed = state.get("failures", {}) if state.get("exhausted") else failing(state)
    return any(part in (*SENSORS, *VISION) for part in failed)
