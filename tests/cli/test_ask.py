import json
from itertools import pairwise

import pytest
from PIL import Image

from tests.graph.harness import COUNT


def test_json_is_one_object_and_the_run_has_a_map(cli, tmp_path):
    status, out, err = cli("ask", COUNT, "--json", "--out", tmp_path / "run")
    result = json.loads(out)
    assert status == 0
    assert (result["type"], result["answer"]["value"]) == ("numerical", 2)
    assert (result["collisions"], result["model_calls"], result["fallbacks"]) == (0, 0, 0)
    assert all(0 < b[0] - a[0] <= 0.5 for a, b in pairwise(result["trajectory"]))
    assert result["trajectory"][-1][0] >= result["sim_seconds"]
    assert "go_to_viewpoint" in err
    assert Image.open(tmp_path / "run" / "map.png").width > 500
    graph = json.loads((tmp_path / "run" / "scene_graph.json").read_text())
    assert "sofa" in {item["label"] for item in graph["objects"]}
    assert "settings" in json.loads((tmp_path / "run" / "session.json").read_text())


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ([""], "empty"),
        ([], "empty"),
        (["hello there"], "object"),
        (["Find the cup. " * 200], "2,000"),
        ([COUNT, "--scene", "nowhere.txt"], "nowhere.txt"),
        ([COUNT, "--scene", "bad.txt"], "line 1"),
        ([COUNT, "--faults", "some"], "faults"),
        ([COUNT, "--fault-scale", "-1"], "scale"),
        ([COUNT, "--responder", "gpt"], "RESPONDER"),
        ([COUNT, "--responder", "gemini"], "API_KEY"),
        (["--resume", "."], "not a recorded run"),
    ],
)
def test_bad_input_is_one_line_and_leaves_nothing_behind(cli, tmp_path, arguments, cause):
    (tmp_path / "bad.txt").write_text("0 1 2 three\n")
    status, out, err = cli("ask", *arguments)
    assert (status, out, err.count("\n")) == (2, "", 1)
    assert cause in err
    assert not (tmp_path / "runs").exists()


def test_a_question_is_shown_as_text_and_an_earlier_run_is_kept(cli, tmp_path, monkeypatch):
    monkeypatch.setenv("XIAO_HEI_TIME_LIMIT", "5")
    question = "Find the sofa [/bold] $\\frac{$ \x1b[2J"
    for _ in range(2):
        status, out, err = cli("ask", question, "--out", "run")
        assert status == 0, err
        assert "\x1b" not in out
    assert json.loads((tmp_path / "run/earlier/latest/session.json").read_text())["question"]


def test_the_dummy_responder_answers_five(cli):
    _, out, _ = cli("ask", COUNT, "--responder", "dummy", "--json")
    assert json.loads(out)["answer"]["value"] == 5
