"""Whole questions with the model as the eyes."""

import threading
import time
from types import SimpleNamespace

import pytest

from benchmarks.stand_ins import SLOW_SECONDS, play_as_eyes
from tests.graph.harness import COUNT, loop, robot
from xiao_hei_vln.scenes.catalog import bundled_cases, open_scene


@pytest.mark.slow
def test_a_count_is_right_and_in_time_with_few_slow_looks():
    entry = SimpleNamespace(case=bundled_cases()[0], scene=open_scene(None))
    row = play_as_eyes(entry, 0, SLOW_SECONDS)
    assert (row["points"], row["late"]) == (row["most"], 0)
    assert row["seconds"] < SLOW_SECONDS * (row["looks"] + row["calls"]) + 60
    assert row["calls"] <= 8


class Held:
    """A slow detector whose second look does not return until it is let go."""

    is_slow = True

    def __init__(self):
        self.inner, self.calls, self.let_go = None, 0, threading.Event()

    def detect(self, image, labels):
        self.calls += 1
        found = self.inner.detect(image, labels)
        if self.calls == 2:
            self.let_go.wait(60)
        return found


@pytest.mark.slow
def test_live_the_robot_decides_and_drives_on_while_a_look_is_in_flight():
    eyes = Held()
    world, responder = robot(detector=eyes, live=True)
    eyes.inner = world.detector

    def until(condition):
        for _ in range(240):
            loop(world, responder, COUNT, 0.5, lambda snapshot: time.sleep(0.05) or snapshot)
            if condition():
                return True
        return False

    try:
        assert until(lambda: eyes.calls == 2)
        decisions = responder.workspace().state["decisions"]
        assert until(lambda: responder.workspace().state["decisions"] > decisions)
        assert eyes.calls == 2 and not responder.is_done()
        eyes.let_go.set()
        assert until(lambda: eyes.calls > 2)
    finally:
        eyes.let_go.set()
        responder.close()
