"""Requests stay small in the largest scene. The loopback servers refuse any over 4,096 tokens."""

import json
import re
from dataclasses import replace

import numpy as np
import pytest

from tests.graph.harness import settings
from tests.graph.model_harness import play
from tests.grounding.test_solve import put
from tests.prompts.situations import note
from xiao_hei_vln.evals.core.cases import iter_cases
from xiao_hei_vln.geometry import Box
from xiao_hei_vln.language.parse import parse_question
from xiao_hei_vln.mission.clock import Clock
from xiao_hei_vln.mission.observations import Maps, Observations
from xiao_hei_vln.mission.task import start_task
from xiao_hei_vln.mission.workspace import Workspace
from xiao_hei_vln.models.request import tool_schemas
from xiao_hei_vln.policy.briefing import brief
from xiao_hei_vln.policy.model import Policy
from xiao_hei_vln.prompts.render import Prompts


def knowing(question, *items, **state):
    seen = Observations(Maps.empty((0, 0, 0.1)))
    seen.known = {item.object_id: item for item in items}
    space = Workspace(seen, {"question": question, "rationales": []})
    usual = {"decisions": 28, "tallies": [{"xy": [0, 0], "object_ids": []}]}
    return space.after(start_task(space, parse_question(question), 0.0), usual, state)


def briefed(space):
    return brief(space, Policy(settings(), None, Prompts(), Clock(600)))


def test_the_model_is_told_of_the_likeliest_suspects_only():
    faint = [put(i, "cup", 0.1 * i - 0.7, 0, 0.75, confidence=0.04 * i) for i in (3, 4, 5, 6)]
    known = put(1, "table", 0, 0), *faint, put(2, "cup", 0.2, 0, 0.75)
    space = knowing("How many cups are on the table?", *known)
    request = Prompts().decision(briefed(space), [])
    assert {3, 4, 5, 6} <= dict(space.solution.target.uncertain_objects).keys()
    assert [each.object_ids for each in space.solution.target.chosen] == [(2,), (6,)]
    assert re.findall(r"In doubt: id (\d), cup", request.user) == ["5", "4"]


def test_the_model_is_told_what_may_be_the_missing_thing_under_another_name():
    names = {"label_confidence": 0.7, "other_labels": {"calendar": 0.3}}
    picture = put(7, "picture", 3, 0, 1.4, size=(0.4, 0.03, 0.3), **names)
    request = Prompts().decision(briefed(knowing("Find the calendar.", picture)), [])
    assert re.search(r"id 7: picture, .*may be a calendar \(0.30\)", request.user)


@pytest.fixture(scope="module")
def house(data):
    """One case of each kind, and the 423 objects."""
    pairs = [p for p in iter_cases(data / "official.jsonl") if len(p[1].objects) == 423]
    return list({case.type: case for case, _ in pairs}.values()), pairs[0][1]


@pytest.mark.slow
def test_an_episode_in_the_house_fits_with_its_pictures(house):
    cases, scene = house
    route = next(case for case in cases if case.type == "instruction_following")
    options = {"show_images": True, "exploration_max_seconds": 40, "time_limit": 70}
    result, seen = play(route.question, wire="vllm", scene=scene, **options)
    assert result.fallbacks == 0 and len(seen) > 2
    assert all(each.images for each in seen[1:])
    assert max(each.tokens + each.max_tokens for each in seen) <= 4096


@pytest.mark.slow
@pytest.mark.parametrize("copies", [1, 10])
def test_the_text_stays_under_2500_tokens_with_every_object_known(house, copies):
    cases, scene = house
    known = []
    for copy in range(copies):
        for item in scene.objects:
            box = Box(tuple(np.add(item.box.center, (60 * copy, 0, 0))), item.box.size)
            known.append(replace(item, object_id=len(known), box=box))
    said = "view_count=12 running_total=12 action=explore. " + "The far side is still unseen. " * 3
    for case in cases:
        tallies = [{"xy": [i, 0], "object_ids": [0]} for i in range(28)]
        notes = [note(i, said, result=said).model_dump() for i in range(1, 29)]
        situation = briefed(knowing(case.question, *known, tallies=tallies, rationales=notes))
        situation.tools.append("go_to_viewpoint")
        request = Prompts().decision(situation, [np.zeros((640, 1920, 3), np.uint8)])
        tools = json.dumps(tool_schemas(request.tools, strict=True))
        assert len(request.system + request.user + tools) / 3 < 2500
        assert "* id" in request.user and said.strip() in request.user
