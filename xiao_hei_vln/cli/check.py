"""`xiao-hei check`: are the configured model, detector and ROS set-up working?"""

import json
import logging
import os
import subprocess
import sys
from collections.abc import Iterator
from contextlib import ExitStack
from dataclasses import asdict
from importlib.util import find_spec
from typing import TYPE_CHECKING, Annotated

import numpy as np
import typer

from xiao_hei_vln.detection import PANORAMA_HEIGHT, PANORAMA_WIDTH
from xiao_hei_vln.errors import XiaoHeiError
from xiao_hei_vln.messages import ImageFrame
from xiao_hei_vln.models.connect import connect
from xiao_hei_vln.models.detector_factory import build_detector, detector_kind
from xiao_hei_vln.models.diagnosis import Finding, diagnose, trial_call
from xiao_hei_vln.models.scrub import Scrubber, one_line
from xiao_hei_vln.models.vlm_detector import VlmDetector
from xiao_hei_vln.models.warm_up import WARM_UP_SECONDS
from xiao_hei_vln.perception.sidecar.client import SidecarDetector
from xiao_hei_vln.settings import Settings, load_settings

if TYPE_CHECKING:
    from xiao_hei_vln.models.client import ModelClient

THINKING_TOKENS = 2048
ROS_SECONDS = 60
KIT_RMW = "rmw_cyclonedds_cpp"
# In a process of its own, since a wrong RMW_IMPLEMENTATION makes the import exit.
_ASK_ROS = (
    "from xiao_hei_vln.ros import require_ros; require_ros(); "
    "from rclpy.utilities import get_rmw_implementation_identifier as rmw; print(rmw())"
)


def command(
    responder: Annotated[str | None, typer.Option(help="The responder to check.")] = None,
    think: Annotated[
        bool, typer.Option("--think", help="Turn thinking on and show the raw reply.")
    ] = False,
    as_json: Annotated[bool, typer.Option("--json", help="Print one JSON object.")] = False,
) -> None:
    """Make one real tool call, try the detector, and look for ROS."""
    settings = load_settings(responder=responder)
    if think:
        cap = max(settings.qwen_max_output_tokens, THINKING_TOKENS)
        settings = settings.model_copy(update={"qwen_max_output_tokens": cap})
    scrub, findings = Scrubber(settings.secrets()), []
    for finding in _findings(settings, think):
        findings.append(Finding(finding.level, finding.part, scrub.text(finding.text)))
        if not as_json:
            print(f"{finding.level:<5}{finding.part:<9}{one_line(findings[-1].text, 8000)}")
    failed = any(finding.level == "FAIL" for finding in findings)
    if as_json:
        print(json.dumps({"ok": not failed, "findings": [asdict(item) for item in findings]}))
    raise typer.Exit(int(failed))


def _findings(settings: Settings, think: bool) -> Iterator[Finding]:
    with ExitStack() as stack:
        client = connect(settings, think=think)
        if client is None:
            yield Finding("ok", "model", "None is needed: the built-in rules decide.")
        else:
            stack.callback(client.close)
            # The findings say all that the client's warnings would.
            quiet = logging.getLogger("xiao_hei_vln.models.client")
            stack.callback(quiet.setLevel, quiet.level)
            quiet.setLevel(logging.ERROR)
            yield from _model(settings, client, think)
        yield _detector(settings, client)
    yield from _ros()


def _model(settings: Settings, client: "ModelClient", think: bool) -> Iterator[Finding]:
    if not client.wait_ready(3) and client.state() == "warming":
        print(f"Waiting up to {WARM_UP_SECONDS:.0f} s for {client.name} to load.", file=sys.stderr)
        client.wait_ready(WARM_UP_SECONDS)
    receipt = trial_call(client)
    needs_vision = settings.show_images is not False or detector_kind(settings) == "vlm"
    yield from diagnose(client, receipt, needs_vision=needs_vision, think=think)
    if think and receipt.attempts:
        yield Finding("note", "reply", receipt.attempts[-1].raw)


def _detector(settings: Settings, client: "ModelClient | None") -> Finding:
    chosen = detector_kind(settings) != "local" or any(
        (settings.detector, settings.perception_model, settings.perception_mask_model)
    )
    if not chosen and find_spec("torch") and find_spec("transformers"):
        text = "A robot would load the default local detector, whose weights are a download. "
        return Finding("note", "detector", f"{text}Set XIAO_HEI_DETECTOR=local to try it here.")
    try:
        detector = build_detector(settings, client)
        name = getattr(detector, "name", type(detector).__name__)
        if isinstance(detector, VlmDetector):
            return Finding("note", "detector", f"A robot would use {name}, which needs vision.")
        try:
            # The simulator's sidecar knows only its own frames, so a sidecar is not sent one.
            if isinstance(detector, SidecarDetector):
                if not detector.health().get("model_loaded"):
                    return Finding("FAIL", "detector", f"{name} has no model loaded; see its log.")
            else:
                grey = np.full((PANORAMA_HEIGHT, PANORAMA_WIDTH, 3), 127, np.uint8)
                detector.detect(ImageFrame.from_rgb(grey), ["chair"])
        finally:
            getattr(detector, "close", lambda: None)()
    except XiaoHeiError as error:
        if chosen:
            return Finding("FAIL", "detector", str(error))
        return Finding("note", "detector", f"The simulator needs none, but a robot does. {error}")
    return Finding("ok", "detector", f"It answers: {name}.")


def _ros() -> Iterator[Finding]:
    wanted = os.environ.get("RMW_IMPLEMENTATION")
    setting = f"RMW_IMPLEMENTATION is {wanted or 'not set'}"
    try:
        probe = subprocess.run(
            [sys.executable, "-c", _ASK_ROS], capture_output=True, text=True, timeout=ROS_SECONDS
        )
    except subprocess.TimeoutExpired:
        yield Finding("FAIL", "ros", f"Importing rclpy took over {ROS_SECONDS} s. {setting}.")
        return
    if probe.returncode:
        reason = "".join(probe.stderr.strip().splitlines()[-1:]).rpartition("InputError: ")[2]
        if wanted and wanted in probe.stderr:
            yield Finding("FAIL", "ros", f"{setting}, which does not load. Install it or unset it.")
        else:
            needed = "Only `xiao-hei node` and `xiao-hei sim` need ROS."
            yield Finding("note", "ros", f"{needed} {reason.removesuffix('.')}. {setting}.")
        return
    rmw = "".join(probe.stdout.split()[-1:])
    domain = os.environ.get("ROS_DOMAIN_ID", "0")
    yield Finding("ok", "ros", f"rclpy imports, with {rmw} on domain {domain}. {setting}.")
    if rmw != KIT_RMW and os.environ.get("FASTDDS_BUILTIN_TRANSPORTS") != "UDPv4":
        yield Finding(
            "note",
            "ros",
            f"The challenge kit uses {KIT_RMW}. Between containers, Fast DDS lists topics but "
            "delivers nothing unless FASTDDS_BUILTIN_TRANSPORTS=UDPv4 is set.",
        )
