from pathlib import Path

import pytest

from tests.scenes.floor import ORIGIN, Floor
from xiao_hei_vln.errors import InputError
from xiao_hei_vln.messages import QUESTION_TYPES
from xiao_hei_vln.scenes.catalog import bundled_cases, open_scene
from xiao_hei_vln.scenes.generate import generate


def boxes(scene):
    return [item.box for item in scene.objects]


def test_the_flat_is_the_default():
    assert open_scene(None).name == "flat"
    assert boxes(open_scene(None)) == boxes(open_scene("Flat")) == boxes(open_scene(Path("flat")))


def test_a_users_own_folder_may_be_called_flat():
    Path("flat").mkdir()
    Path("flat/object_list.txt").write_text('1 2 0 0.5 1 1 1 0 "box"')
    assert len(open_scene("./flat").objects) == len(open_scene(Path("flat")).objects) == 1
    assert len(open_scene("flat").objects) > 50


@pytest.mark.parametrize("rooms", [None, 1, 7])
def test_a_generated_case_names_its_scene(rooms):
    scene, cases = generate(12, rooms)
    assert boxes(open_scene(cases[0].scene)) == boxes(scene)


@pytest.mark.parametrize(
    "name",
    ["", "generated:", "generated:x", "generated:-1", "generated:1:0", "generated:1:41", "no"],
)
def test_bad_names_are_refused(name):
    with pytest.raises(InputError):
        open_scene(name)


def test_the_demo_has_one_case_of_each_kind():
    assert tuple(case.type for case in bundled_cases()[:3]) == QUESTION_TYPES


def test_the_flat_can_be_driven_and_its_cases_met():
    scene = open_scene(None)
    floor = Floor(scene)
    assert floor.obstacles.distance(ORIGIN) >= 1.0
    assert floor.reachable().area > 0.97 * floor.free.area
    labels = {item.object_id: item.label for item in scene.objects}
    for case in bundled_cases():
        if case.type == "object_reference":
            assert labels[case.answer["object_id"]] == case.answer["label"]
        elif case.type == "instruction_following":
            floor.check_instruction(case)


def test_no_bundled_question_is_a_benchmark_question(data):
    names = "official_questions.json", "official.jsonl", "model_labelled.jsonl"
    theirs = "".join((data / name).read_text() for name in names)
    assert [case.question for case in bundled_cases() if case.question in theirs] == []
