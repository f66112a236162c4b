import itertools
from contextlib import ExitStack

import pytest


@pytest.fixture
def new_stage(tmp_path):
    """Makes stages that cannot hear each other, for tests that mostly wait."""
    pytest.importorskip("rclpy", reason="needs rclpy; run `make test-ros`")
    from tests.ros.live import Stage

    numbers = itertools.count()
    with ExitStack() as stack:

        def make():
            folder = tmp_path / str(next(numbers))
            folder.mkdir()
            stage = Stage(folder, stack)
            stack.callback(lambda: print(stage.logs()))  # shown if the test fails
            return stage

        yield make


@pytest.fixture
def stage(new_stage):
    return new_stage()
