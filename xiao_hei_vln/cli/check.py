"""`xiao-hei check`: are this machine, the model, the detector and ROS ready for a run?"""

import json
import logging
import sys
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import asdict, replace
from importlib.util import find_spec
from typing import Annotated

import numpy as np
import typer

from xiao_hei_vln.detection import PANORAMA_HEIGHT, PANORAMA_WIDTH, Detector
from xiao_hei_vln.errors import XiaoHeiError
from xiao_hei_vln.messages import ImageFrame
from xiao_hei_vln.models.client import THINKING_TOKENS, ModelClient
from xiao_hei_vln.models.connect import connect
from xiao_hei_vln.models.detection.factory import build_detector, detector_kind
from xiao_hei_vln.models.detection.fallback import FallbackChain
from xiao_hei_vln.models.diagnosis import Finding, diagnose, trial_call
from xiao_hei_vln.models.providers.vllm_process import starts_vllm
from xiao_hei_vln.models.quota import check_quota
from xiao_hei_vln.models.scrub import Scrubber, one_line
from xiao_hei_vln.models.warm_up import WARM_UP_SECONDS
from xiao_hei_vln.perception.sidecar.client import SidecarDetector
from xiao_hei_vln.robot.profile import RobotProfile, load_profile
from xiao_hei_vln.ros.config import RosSettings, load_ros_settings, with_fallback
from xiao_hei_vln.ros.preflight import check_compile_cache, check_gpu, check_ros, check_weights
from xiao_hei_vln.settings import Settings, load_settings


def command(
    robot: Annotated[
        str | None, typer.Option(help="challenge, rgbd, turtlebot4, realsense, zed or a profile.")
    ] = None,
    responder: Annotated[str | None, typer.Option(help="The responder to check.")] = None,
    think: Annotated[
        bool, typer.Option("--think", help="Turn thinking on and show the raw reply.")
    ] = False,
    as_json: Annotated[bool, typer.Option("--json", help="Print one JSON object.")] = False,
) -> None:
    """Look at the GPU and the weights, try the model and the detector, and time the topics."""
    config = load_ros_settings()
    settings = with_fallback(load_settings(responder=responder, robot=robot), config)
    profile = load_profile(settings.robot)
    if think:
        cap = max(settings.qwen_max_output_tokens, THINKING_TOKENS)
        settings = settings.model_copy(update={"qwen_max_output_tokens": cap})
    scrub, findings = Scrubber(settings.secrets()), []
    for finding in _findings(settings, config, profile, think):
        findings.append(Finding(finding.level, finding.part, scrub.text(finding.text)))
        if not as_json:
            print(f"{finding.level:<5}{finding.part:<9}{one_line(findings[-1].text, 8000)}")
    failed = any(finding.level == "FAIL" for finding in findings)
    if as_json:
        print(json.dumps({"ok": not failed, "findings": [asdict(item) for item in findings]}))
    raise typer.Exit(int(failed))


def _findings(
    settings: Settings, config: RosSettings, profile: RobotProfile, think: bool
) -> Iterator[Finding]:
    machine = [*check_gpu(settings), *check_weights(settings, config)]
    machine += check_compile_cache(settings)
    with ExitStack() as stack:
        stack.enter_context(_quiet_models())
        client = connect(settings, think=think)
        if client:
            stack.callback(client.close)
        yield from machine
        model = [Finding("ok", "model", "None is needed: the built-in rules decide.")]
        if client:
            model = list(_model(settings, client, think))
        yield from model
        yield from check_quota(settings, competition=config.competition)
        sees = all(finding.level != "FAIL" for finding in model)
        detectors, eyes = _detectors(settings, client, model_sees=sees)
        yield from detectors
    yield from check_ros(config, profile)
    if settings.fallback and settings.responder != "dummy":
        decides = client and all(f.level != "FAIL" for f in model if f.part == "model")
        who = f"{client.name} deciding" if client and decides else "the rules deciding"
        first_choice = sees and detectors[0].level != "FAIL"
        text = f"The node would run with {who}, and look with {eyes or 'nothing'}."
        yield Finding("ok" if first_choice else "note", "ladder", text)


@contextmanager
def _quiet_models() -> Iterator[None]:
    """The findings say all that the models' log would."""
    logger = logging.getLogger("xiao_hei_vln.models")
    level = logger.level
    logger.setLevel(logging.CRITICAL)
    try:
        yield
    finally:
        logger.setLevel(level)


def _model(settings: Settings, client: ModelClient, think: bool) -> Iterator[Finding]:
    started = time.monotonic()
    if not client.wait_ready(3) and client.state() == "warming":
        print(f"Waiting up to {WARM_UP_SECONDS:.0f} s for {client.name} to load.", file=sys.stderr)
        client.wait_ready(WARM_UP_SECONDS)
    if starts_vllm(settings) and client.state() == "ready":
        yield Finding("ok", "model", f"vLLM loaded it in {time.monotonic() - started:.0f} s.")
    receipt = trial_call(client)
    needs_vision = settings.show_images is not False or detector_kind(settings) == "vlm"
    yield from diagnose(client, receipt, needs_vision=needs_vision, think=think)
    if think and receipt.attempts:
        yield Finding("note", "reply", receipt.attempts[-1].raw)


def _detectors(
    settings: Settings, client: ModelClient | None, *, model_sees: bool
) -> tuple[list[Finding], str | None]:
    """The findings on the detector and on its stand-in, and the name of the first that works."""
    chosen = detector_kind(settings) != "local" or any(
        (settings.detector, settings.perception_model, settings.perception_mask_model)
    )
    if settings.responder == "dummy":
        return [Finding("ok", "detector", "The dummy responder needs none.")], None
    if not (chosen or settings.fallback) and find_spec("torch") and find_spec("transformers"):
        text = "A robot would load the default local detector, whose weights are a download. "
        text += "Set XIAO_HEI_DETECTOR=local to try it here."
        return [Finding("note", "detector", text)], None
    try:
        built = build_detector(settings, client)
    except XiaoHeiError as error:
        if chosen:
            return [Finding("FAIL", "detector", str(error))], None
        text = f"The simulator needs none, but a robot does. {error}"
        return [Finding("note", "detector", text)], None
    chain = built if isinstance(built, FallbackChain) else None
    detectors = [built]
    if chain:  # less a stand-in that has to leave the GPU to vLLM
        entries = [*chain.entries[:1], *(each for each in chain.entries[1:] if not each.obstacle())]
        detectors = [entry.detector for entry in entries]

    findings, working = [], []
    if detector_kind(settings) == "vlm" and client:
        name = _name(detectors.pop(0))
        findings.append(Finding("note", "detector", f"A robot would use {name}, with its vision."))
        working += [name] * model_sees
    for detector in detectors:
        finding = _try(detector)
        findings.append(replace(finding, part="stand-in") if findings else finding)
        if finding.level == "ok":
            working.append(_name(detector))
            break
    else:
        missing = chain.missing if chain else []
        findings += [Finding("FAIL", "stand-in" if findings else "detector", m) for m in missing]
    return findings, next(iter(working), None)


def _try(detector: Detector) -> Finding:
    try:
        # The simulator's sidecar knows only its own frames, so a sidecar is not sent one.
        if not isinstance(detector, SidecarDetector):
            grey = np.full((PANORAMA_HEIGHT, PANORAMA_WIDTH, 3), 127, np.uint8)
            detector.detect(ImageFrame.from_rgb(grey), ["chair"])
        elif not detector.health().get("model_loaded"):
            return Finding("FAIL", "detector", f"{detector.name} has no model loaded; see its log.")
        return Finding("ok", "detector", f"It answers: {_name(detector)}.")
    except XiaoHeiError as error:
        return Finding("FAIL", "detector", str(error))
    finally:
        getattr(detector, "close", lambda: None)()


def _name(detector: Detector) -> str:
    return getattr(detector, "name", type(detector).__name__)
