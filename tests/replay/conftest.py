import json
import shutil

import pytest

from tests.replay.make_fixture import FIXTURES


@pytest.fixture
def old_run(tmp_path):
    """A copy of a run of format 1, which was interrupted on the way to its first viewpoint."""
    return shutil.copytree(FIXTURES / "run-format-1", tmp_path / "old run")


@pytest.fixture(scope="session")
def rows():
    return lambda path: [json.loads(line) for line in path.read_text().splitlines()]
