"""The tool of docs/adding-a-tool.md, in an episode with a scripted model."""

import math
import re
import sys
import textwrap
from types import ModuleType

import pytest

from tests.graph.model_harness import COUNT, play
from tests.prompts.reader import call, listed
from xiao_hei_vln.tools import registry


@pytest.fixture
def _offered(root, monkeypatch):
    page = (root / "docs" / "adding-a-tool.md").read_text()
    module = ModuleType("measuring")
    monkeypatch.setitem(sys.modules, "measuring", module)
    exec(textwrap.dedent(re.search(r"```python\n(.*?)```", page, re.DOTALL)[1]), vars(module))
    for tools in (registry.LOOKING, registry.EVERY_TOOL):
        tools.append(module.measure_distance)
    yield
    for tools in (registry.LOOKING, registry.EVERY_TOOL):
        tools.pop()


@pytest.mark.slow
@pytest.mark.usefixtures("_offered")
def test_a_new_tool_is_offered_checked_and_run():
    def measuring(first, second):
        def reply(seen, _):
            ids = listed(seen)
            return call(seen, "measure_distance", first_id=ids[first], second_id=ids[second])

        return reply

    script = [None, measuring(0, 0), measuring(0, 1)]
    result, seen = play(COUNT.question, script=script, qwen_max_ticks=2)
    assert "Give two different ids" in seen[2].user
    first, second = (result.space.item(i).box.center for i in listed(seen[1])[:2])
    assert f"are {math.dist(first, second):.1f} m apart" in seen[3].user
    assert result.fallbacks == 0
