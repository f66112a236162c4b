"""The gate's rooms and questions. `make gate` holds its score floors."""

import numpy as np
import pytest

from tests.grounding.answers import is_right
from xiao_hei_vln.errors import InputError
from xiao_hei_vln.evals.gate.questions import make_questions
from xiao_hei_vln.evals.gate.replay import calibration
from xiao_hei_vln.evals.gate.rooms import single_room
from xiao_hei_vln.scenes.catalog import open_scene
from xiao_hei_vln.scenes.generate import generate
from xiao_hei_vln.scenes.generator.stock import STOCK
from xiao_hei_vln.scenes.load import load_scene


def test_lived_in_furniture_varies_more_and_its_questions_still_hold():
    def spread(scenes):
        things = [o for scene in scenes for o in scene.objects if o.label in ("vase", "cabinet")]
        return np.std([np.log(o.box.size[2] / STOCK[o.label].size[2]) for o in things])

    generated = [generate(seed, 3, lived_in=True) for seed in range(3)]
    plain = [generate(seed, 3)[0] for seed in range(3)]
    assert spread(scene for scene, _ in generated) > 2 * spread(plain)
    for scene, cases in generated:
        assert [o.box for o in open_scene(scene.name).objects] == [o.box for o in scene.objects]
        assert all(is_right(c.type, c.question, c.answer, scene.objects) for c in cases[:3])


def test_questions_rest_only_on_what_is_visible():
    scene = open_scene("flat")
    visible = {item.object_id for item in scene.objects if item.label != "pillow"}
    cases = make_questions(scene, 3, 4, visible)
    assert sorted(case.type for case in cases) == ["numerical"] * 3 + ["object_reference"] * 4
    assert not any("pillow" in case.question for case in cases)
    assert all(is_right(c.type, c.question, c.answer, scene.objects) for c in cases)


def test_a_scanned_room_stands_on_its_own_floor_round_a_free_start(data):
    house = load_scene(data / "homes" / "00238-j6fHrce9pHR")
    room = single_room(house, 18)
    low = [item.box for item in room.objects if item.box.top > 0.1 and item.box.bottom < 1.2]
    assert room.floor_z == pytest.approx(0, abs=0.01)
    assert min(box.distance_xy((0, 0)) for box in low) > 0.5
    assert "bed" in {item.label for item in room.objects}
    with pytest.raises(InputError, match="no furnished room with the id 999"):
        single_room(house, 999)


def test_calibration_compares_each_third_of_the_answers():
    thirds = calibration([0.9, 0.1, 0.5, 0.7, 0.3, 0.9], [True, False, True, False, False, True])
    assert np.array(thirds) == pytest.approx(np.array([(0.2, 0), (0.6, 0.5), (0.9, 1)]))
