"""rclpy's start and end, shared by the node and the simulator."""

from __future__ import annotations

import logging
import os
import signal
import tempfile
import threading
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import rclpy
from rclpy.executors import SingleThreadedExecutor
from rclpy.signals import SignalHandlerOptions

from xiao_hei_vln.errors import InputError, XiaoHeiError
from xiao_hei_vln.ros.logs import Throttle

log = logging.getLogger(__name__)

_RCLPYS_OWN = ("use_sim_time", "start_type_description_service")
_SIGNALS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)


@contextmanager
def ros_node(name: str, ros_args: Sequence[str] = ()) -> Iterator[Any]:
    """A node with every parameter that the command line gave it. Its callbacks need `spinning`."""
    # rcl refuses to start unless it can write its own log, which is under the home folder.
    home = os.environ.get("ROS_HOME") or os.environ.get("HOME", "")
    if not os.access(home, os.W_OK):
        os.environ.setdefault("ROS_LOG_DIR", tempfile.gettempdir())
    try:
        # rclpy's own handlers would shut the context down before the robot could be told to stop.
        rclpy.init(args=["xiao-hei", *ros_args], signal_handler_options=SignalHandlerOptions.NO)
    except RuntimeError as error:
        kind = InputError if "pars" in str(error) or "arguments" in str(error) else XiaoHeiError
        raise kind(f"ROS 2 did not start: {str(error).partition(', at ')[0]}") from None
    try:
        node = rclpy.create_node(name, automatically_declare_parameters_from_overrides=True)
        try:
            yield node
        finally:
            node.destroy_node()
    finally:
        rclpy.try_shutdown()


def given_parameters(node: Any) -> dict[str, Any]:
    parameters = node.get_parameters_by_prefix("")
    return {name: given.value for name, given in parameters.items() if name not in _RCLPYS_OWN}


@contextmanager
def spinning(node: Any) -> Iterator[None]:
    """Run the node's callbacks on a thread of their own. One that raises is logged."""
    executor = SingleThreadedExecutor(context=node.context)
    executor.add_node(node)
    nudge = node.create_guard_condition(lambda: None)
    finished, reminders = threading.Event(), Throttle(10.0)

    def spin() -> None:
        while not finished.is_set():
            try:
                executor.spin_once()
            except Exception as error:
                if reminders.due(type(error).__name__, time.monotonic()):
                    log.exception("A callback failed")
                finished.wait(0.01)

    thread = threading.Thread(target=spin, name="ros-callbacks", daemon=True)
    thread.start()
    try:
        yield
    finally:
        # Jazzy's shutdown does not wait for a callback, and takes the executor apart under it.
        finished.set()
        nudge.trigger()
        thread.join(5.0)
        executor.shutdown(timeout_sec=2.0)
        node.destroy_guard_condition(nudge)


def interrupt_on_signal() -> None:
    """While loading, which can take minutes, every signal to stop acts as Ctrl-C."""
    _handle_signals(signal.default_int_handler)


def stop_on_signal() -> threading.Event:
    """From now on a signal only sets this event, so that the shutdown is never cut short."""
    stopped = threading.Event()
    # Event.set takes a lock that the interrupted thread may hold, so another thread calls it.
    _handle_signals(lambda *_: threading.Thread(target=stopped.set, daemon=True).start())
    return stopped


def _handle_signals(handler: Any) -> None:
    for number in _SIGNALS:
        # A closed terminal stops the robot too, unless nohup has said otherwise.
        if number != signal.SIGHUP or signal.getsignal(number) != signal.SIG_IGN:
            signal.signal(number, handler)
