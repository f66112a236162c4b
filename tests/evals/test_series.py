"""A series of questions to one agent, in a building that changes."""

import json
from itertools import pairwise

from tests.conversation.small import THINGS, hasty, room
from xiao_hei_vln.episode import WorldOptions
from xiao_hei_vln.evals.drive.series import WARM_UP, Asked, plan_series, play_series, summary
from xiao_hei_vln.evals.gate.questions import case_of
from xiao_hei_vln.scenes.catalog import open_scene

COUNT = "How many vases are on the table?"


def test_things_change_only_after_the_warm_up_and_in_every_way():
    series = plan_series(open_scene("generated:310"), 20, seed=0)
    assert {each.change for each in series[:WARM_UP]} == {None}
    assert {each.change for each in series} == {None, "moved", "added", "removed"}
    for before, after in pairwise(series):
        gained = len(after.scene.objects) - len(before.scene.objects)
        assert gained == {"added": 1, "removed": -1}.get(after.change, 0)
        assert (after.scene is before.scene) == (after.change is None)


def test_each_answer_is_scored_against_the_scene_as_it_is_then(tmp_path):
    both, one = room(*THINGS), room(*THINGS[:2], THINGS[3])
    scenes = [(both, None)] * WARM_UP + [(one, "removed")]
    series = [Asked(case_of(s, COUNT, "", {1, 2, 3, 4}), s, change) for s, change in scenes]
    settings = hasty(memory_dir=tmp_path)
    rows = list(play_series(series, settings, WorldOptions(), against_fresh=True))
    assert [row.remembering.points for row in rows] == [1] * len(series)
    assert [row.fresh is not None for row in rows] == [False] * WARM_UP + [True]
    assert rows[-1].memory_mb > 0 and rows[-1].mapped == rows[-1].true
    changed = json.loads(json.dumps(summary(rows)))["changed"]
    assert changed["questions"] == changed["fresh"]["points"] == 1


def test_a_series_refuses_options_that_it_cannot_use(cli):
    status, _, error = cli("eval", "drive", "--series", 3, "--seeds", 2)
    assert status == 2 and "--series plays one agent" in error
