"""The agent as a ROS 2 node: wires rclpy to the loop and the responder."""

from __future__ import annotations

import logging
import os
import time
from collections.abc import Sequence
from contextlib import closing, suppress
from typing import TYPE_CHECKING, Any

from rcl_interfaces.msg import ParameterDescriptor
from rclpy.utilities import get_rmw_implementation_identifier

from xiao_hei_vln.errors import DetectorError
from xiao_hei_vln.robot.profile import RobotProfile, load_profile
from xiao_hei_vln.ros.config import RosSettings, resolve, with_fallback
from xiao_hei_vln.ros.logs import Throttle, start_logging, writable_folder
from xiao_hei_vln.ros.loop import NodeLoop
from xiao_hei_vln.ros.reports import QUESTION_TOPIC
from xiao_hei_vln.ros.rgbd import require_nav2
from xiao_hei_vln.ros.session import (
    given_parameters,
    interrupt_on_signal,
    ros_node,
    spinning,
    stop_on_signal,
)
from xiao_hei_vln.ros.topics import RosPublishers, subscribe, subscribe_to_talk
from xiao_hei_vln.ros.workers import Workers, exit_without_teardown
from xiao_hei_vln.settings import Settings

if TYPE_CHECKING:
    from xiao_hei_vln.ros.rgbd.loop import Agent

log = logging.getLogger(__name__)


def run_node(ros_args: Sequence[str], *, launched: float, **flags: Any) -> None:
    """Run until SIGINT or SIGTERM. `launched` is time.monotonic() at the process's start."""
    interrupt_on_signal()
    with exit_without_teardown(), suppress(KeyboardInterrupt):
        _run(ros_args, launched, flags)


def _run(ros_args: Sequence[str], launched: float, flags: dict[str, Any]) -> None:
    with ros_node("xiao_hei", ros_args) as node:
        settings, config = resolve(given_parameters(node), **flags)
        folder = writable_folder(settings.vlm_log_dir)
        settings = with_fallback(settings, config).model_copy(update={"vlm_log_dir": folder})
        start_logging(folder, settings.secrets())
        _show_as_parameters(node, settings, config)
        if (profile := load_profile(settings.robot)).kind == "rgbd":
            _run_rgbd(node, settings, config, profile)
            return

        publishers = RosPublishers(node, config)
        loop = NodeLoop(
            settings, config, publishers, launched=launched, latest_save=lambda: _latest(settings)
        )
        # The queues fill during the slow loading, so a question that is sent once is not missed.
        # Callbacks wait until it is over, since they would fight the imports for the GIL.
        subscribe(node, config, loop)
        if not config.competition and config.question_topic != f"/{QUESTION_TOPIC}":
            subscribe_to_talk(node, loop.talk)
        log.info("Loading the %s responder", settings.responder)
        agent, detector = _build(settings, talks=not config.competition)
        workers = Workers(stop_on_signal())
        _announce(settings, config)
        workers.start(lambda: _await_detector(detector))
        with spinning(node):
            loop.run(agent, workers.stopped)
    workers.raise_failure()


def _run_rgbd(node: Any, settings: Settings, config: RosSettings, profile: RobotProfile) -> None:
    require_nav2()
    from xiao_hei_vln.ros.rgbd.node import RobotNode

    with closing(RobotNode(node, profile, config, settings.vlm_tick_hz)) as robot:
        log.info("Loading the %s responder", settings.responder)
        agent, detector = _build(settings, talks=True)
        workers = Workers(stop_on_signal())
        limit = settings.time_limit
        log.info("The %s responder is ready. It has %g s a question", settings.responder, limit)
        _announce_middleware(settings)
        workers.start(lambda: _await_detector(detector))
        with spinning(node):
            robot.run(agent, workers.stopped)
    workers.raise_failure()


def _build(settings: Settings, *, talks: bool) -> tuple[Agent, Any]:
    """The responder, and its detector unless it needs none or makes its own from the model."""
    from xiao_hei_vln.conversation.agent import Conversation
    from xiao_hei_vln.graph.events import DecisionLog
    from xiao_hei_vln.models.detection.factory import build_detector, detector_kind
    from xiao_hei_vln.models.providers.vllm_process import starts_vllm
    from xiao_hei_vln.runtime.presets import build_responder
    from xiao_hei_vln.runtime.responder import Responder

    separate = settings.responder != "dummy" and detector_kind(settings) != "vlm"
    detector: Any = build_detector(settings) if separate else None
    if starts_vllm(settings) and hasattr(detector, "load"):
        # In turn: vLLM checks the GPU's free memory once, and then counts on it.
        detector.load()
    responder = build_responder(settings, detector=detector, live=True, listeners=[DecisionLog()])
    if talks and isinstance(responder, Responder):
        return Conversation(responder), detector
    return responder, detector


def _await_detector(detector: Any) -> None:
    """Without `fallback`, weights that cannot be loaded end the node. A sidecar may be late."""
    if detector is None:
        return
    if hasattr(detector, "load"):
        detector.load()
    reminders = Throttle(10.0)
    while True:
        ready, notes = _health(detector)
        if ready:
            break
        if reminders.due("waiting", time.monotonic()):
            log.warning("Waiting for the detector: %s", notes)
        time.sleep(1.0)
    # The notes name the device: a driver that torch cannot use leaves it on the CPU, unasked.
    log.info("The detector is ready: %s", notes)


def _health(detector: Any) -> tuple[bool, str]:
    try:
        health = detector.health()
    except DetectorError as error:
        return False, str(error)
    return bool(health.get("model_loaded")), repr(health.get("notes") or detector.name)[:300]


def _latest(settings: Settings) -> Any:
    from xiao_hei_vln.runtime.runs import SavedRun

    return SavedRun.latest(settings.vlm_log_dir)


def _show_as_parameters(node: Any, settings: Settings, config: RosSettings) -> None:
    """Let `ros2 param dump` show what is in force. Nothing is read again, so all is read-only."""
    shared = settings.model_dump(include={"responder", "robot", "camera", "time_limit"})
    for name, value in {**shared, **config.model_dump()}.items():
        if node.has_parameter(name):
            node.undeclare_parameter(name)
        node.declare_parameter(
            name, value, ParameterDescriptor(read_only=True), ignore_override=True
        )


def _announce(settings: Settings, config: RosSettings) -> None:
    start = f"{config.launch_margin:g} s before launch" if config.competition else "the question"
    log.info(
        "The %s responder is ready. It has %g s from %s, and the camera is at %s",
        settings.responder,
        settings.time_limit,
        start,
        settings.camera_offset,
    )
    _announce_middleware(settings)


def _announce_middleware(settings: Settings) -> None:
    log.info(
        "Using %s on domain %s, and recording in %s",
        get_rmw_implementation_identifier(),
        os.environ.get("ROS_DOMAIN_ID") or 0,
        settings.vlm_log_dir,
    )
