"""Tokens are counted here as the loopback servers count them, not by the code under test."""

import json
import math

import numpy as np
import pytest

from tests.prompts.situations import note, option, situation
from xiao_hei_vln.language.parse import parse_question
from xiao_hei_vln.messages import QUESTION_TYPES
from xiao_hei_vln.models.request import RETRY_CHARACTERS, tool_schemas
from xiao_hei_vln.prompts.render import Prompts
from xiao_hei_vln.prompts.situation import Node, Part, Suspect

PROMPTS = Prompts()
PANORAMA, PANORAMA_TOKENS = np.zeros((640, 1920, 3), np.uint8), 30 * 10  # at its smallest


def tokens(request):
    tools = json.dumps(tool_schemas(request.tools, strict=True))
    return math.ceil((len((request.system + request.user + tools).encode()) + RETRY_CHARACTERS) / 3)


def crowded(kind, letter):
    long = letter * 2000
    options = [option(10**6 + i, label=long, why=long, color=long) for i in range(8)]
    roles = ["step"] * 25 + ["avoid"] * 5 if kind == "instruction_following" else ["target"]
    suspects = [Suspect(id=i, label=long, chance=0.5) for i in range(2)]
    findings = {"options": options, "missing": [long], "suspects": suspects}
    parts = [
        Part(role=role, clause=f"{i} {long}", done=role == "step" and i < 12, **findings)
        for i, role in enumerate(roles)
    ]
    return situation(
        kind,
        question=long,
        parts=parts,
        unparsed=[long],
        labels=[long] * 24,
        outage=long,
        notes=[note(i, long[:1000], result=long, warning=long, args={"a": long}) for i in range(8)],
        scene=[Node(id=i, label=long, center=[1, 2, 3], size=[1, 2, 3]) for i in range(200)],
    )


@pytest.mark.parametrize("letter", ["a", "桌", "🪑"])
@pytest.mark.parametrize("kind", QUESTION_TYPES)
def test_the_worst_decision_fits_and_keeps_what_the_next_move_needs(kind, letter):
    request = PROMPTS.decision(crowded(kind, letter), [PANORAMA])
    assert tokens(request) + PANORAMA_TOKENS + 256 <= 4096
    for kept in ("tick 3 of at most 30", "Viewpoint 1", "* id 1000000"):
        assert kept in request.user
    assert ("Step 13: 12 " in request.user) == (kind == "instruction_following")


def test_the_longest_question_is_classified_whole():
    route = ", then ".join(["go to the red cup on the big table closest to the window"] * 30)
    for question, draft in ((route, parse_question(route)), ("桌" * 2000, None)):
        request = PROMPTS.classification(question, draft)
        assert tokens(request) + 768 <= 4096
        assert question in request.user


def test_the_oldest_rationales_go_first_and_none_is_cut():
    said = [f"Reason {i}. " + "Words. " * 60 + "End." for i in range(8)]
    user = PROMPTS.decision(situation(notes=[*map(note, range(8), said)]), [PANORAMA]).user
    kept = [text in user for text in said]
    assert kept == sorted(kept) and 3 <= sum(kept) < 8
    assert user.count("Reason") == sum(kept)
    assert "* id 7" in user
