"""What `xiao-hei check` says of an RGB-D robot's sensors, once they have been found."""

from __future__ import annotations

import math
from collections.abc import Iterator, Mapping

import numpy as np

from xiao_hei_vln.messages import ImageFrame, VLMInput
from xiao_hei_vln.models.diagnosis import Finding
from xiao_hei_vln.ros.rgbd.sensors import STAMPED, RgbdSensors

LOW_RATE_HZ = 1.7  # The tick rate, less what a short count may be off by.
# Drivers deliver within 0.3 s. Nav2's own tolerance for a transform is of that order too.
OFFSET_SECONDS = 0.5
FEW_READINGS = 0.2


def sensor_findings(
    sensors: RgbdSensors, hertz: Mapping[str, float], lags: Mapping[str, float]
) -> Iterator[Finding]:
    """`lags` has the least seconds by which each sensor's stamps, and TF's, were behind ours."""
    if (frames := sensors.frames) is None:
        return
    snapshot = sensors.latest(0, 0.0)
    lacking = sensors.lacking(snapshot)
    for sensor in STAMPED:
        topic, rate = sensors.topics.get(sensor), hertz.get(sensor, 0.0)
        if topic is None:
            yield Finding("note", sensor, "There is no 2D scan, so only depth shows obstacles.")
        elif sensor in lacking or not rate:
            yield Finding("FAIL", sensor, lacking.get(sensor, f"{topic} has stopped") + ".")
        else:
            yield _working(sensor, f"{topic} at {rate:.1f} Hz", rate, snapshot)
    if snapshot.pose is None or not hertz.get("tf"):
        yield Finding("FAIL", "tf", f"{frames.map} -> {frames.base} is not being updated.")
    elif frames.drifts:
        yield Finding("note", "tf", frames.warning + ".")
    else:
        yield Finding("ok", "tf", f"{frames.map} -> {frames.base}{_mount(snapshot)}.")
    yield _clocks(lags)


def _working(sensor: str, text: str, rate: float, snapshot: VLMInput) -> Finding:
    worry = "That rate is low" if rate < LOW_RATE_HZ else ""
    if sensor == "color" and snapshot.image:
        text += f", {_view(snapshot.image)}"
    if sensor == "depth" and snapshot.depth:
        share = float(np.isfinite(snapshot.depth.metres).mean())
        text += f", with a reading in {share:.0%} of its pixels"
        worry = "It may be covered, or too near a wall" if share < FEW_READINGS else worry
    return (
        Finding("note", sensor, f"{text}. {worry}.") if worry else Finding("ok", sensor, f"{text}.")
    )


def _view(image: ImageFrame) -> str:
    fx = image.intrinsics.fx if image.intrinsics else math.inf
    across = math.degrees(2 * math.atan(image.width / 2 / fx))
    return f"{image.width} x {image.height}, {across:.0f} degrees across"


def _mount(snapshot: VLMInput) -> str:
    if not (snapshot.pose and (camera := snapshot.image_pose)):
        return ""
    q, height = camera.orientation, camera.position.z - snapshot.pose.position.z
    down = math.degrees(math.asin(np.clip(2 * (q.w * q.y - q.z * q.x), -1, 1)))
    return f". The camera is {height:.2f} m above the base, and looks {round(down)} degrees down"


def _clocks(lags: Mapping[str, float]) -> Finding:
    off = {name: lag for name, lag in lags.items() if abs(lag) > OFFSET_SECONDS}
    if not off:
        return Finding("ok", "clock", f"Every stamp is within {OFFSET_SECONDS} s of this clock.")
    text = ", ".join(
        f"{name} {abs(lag):.1f} s {'behind' if lag > 0 else 'ahead'}" for name, lag in off.items()
    )
    if max(lags.values()) - min(lags.values()) <= OFFSET_SECONDS:
        return Finding("note", "clock", f"Against this clock: {text}. They agree, which is enough.")
    advice = "Synchronise the robot's computers, as with chrony, or give every node use_sim_time."
    return Finding("FAIL", "clock", f"Against this clock: {text}. {advice}")
