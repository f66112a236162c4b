"""Rooms, spots and shapes, when driven."""

import json
import warnings
from dataclasses import replace

import pytest

from tests.graph.harness import settings
from xiao_hei_vln.episode import run_episode
from xiao_hei_vln.mission.map_picture import map_png
from xiao_hei_vln.scenes.catalog import open_scene
from xiao_hei_vln.scenes.load import parse_object_list
from xiao_hei_vln.scenes.scene import Scene

TABLES = """
0 0 0 -0.05 8 7 0.1 0 floor
1 4 0 1.3 7 0.1 2.6 1.5708 wall
2 -4 0 1.3 7 0.1 2.6 1.5708 wall
3 0 3.5 1.3 8 0.1 2.6 0 wall
4 0 -3.5 1.3 8 0.1 2.6 0 wall
5 1.8 1.4 0.37 1 1 0.74 0 "round table"
6 1.8 -1.4 0.37 1 1 0.74 0.3 table
"""


def drive(question, scene=None, **options):
    return run_episode(scene or open_scene(None), question, settings(), **options)


def test_a_move_is_driven_and_any_title_is_drawn():
    result = drive("Go back 1.5 metres")
    assert result.trajectory[-1][1:] == pytest.approx([-1.5, 0], abs=0.4)
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        assert map_png(result.space, "椅子 \U0001f916", width=200)


@pytest.mark.slow
def test_a_count_in_a_room_ends_in_that_room(cli, tmp_path):
    status, out, _ = cli("ask", "How many chairs are in the kitchen?", "--out", tmp_path, "--json")
    result = json.loads(out)
    assert (status, result["answer"]["value"], result["unparsed"]) == (0, 4, [])
    assert max(x for _, x, _ in result["trajectory"]) < 4.4  # the bedroom lies beyond
    rooms = json.loads((tmp_path / "scene_graph.json").read_text())["rooms"]
    assert {"kitchen", "living room"} <= {room["label"] for room in rooms}


@pytest.mark.slow
def test_a_room_is_a_step_and_the_start_is_a_place():
    result = drive("Go to the kitchen, then go back to where you started")
    assert max(y for *_, y in result.trajectory) > 3.3
    assert result.trajectory[-1][1:] == pytest.approx([0, 0], abs=0.5)


@pytest.mark.slow
def test_a_step_in_a_room():
    result = drive("Go to the trash can in the bedroom")
    assert open_scene(None).objects[76].box.distance_xy(result.trajectory[-1][1:]) < 1.5


@pytest.mark.slow
@pytest.mark.parametrize(("shape", "floor_z", "y"), [("round", -1.4, 1.4), ("square", 2.0, -1.4)])
def test_a_shape_is_measured_on_a_floor_at_any_height(shape, floor_z, y):
    def raised(item):
        center = *item.box.xy, item.box.center[2] + floor_z
        return replace(item, box=replace(item.box, center=center))

    objects = parse_object_list(TABLES.splitlines(), "tables")
    result = drive(f"Find the table that is {shape}", Scene("tables", tuple(map(raised, objects))))
    assert result.answer.center.as_tuple() == pytest.approx((1.8, y, floor_z + 0.37), abs=0.2)
    assert result.space.solution.unused == []


@pytest.mark.slow
def test_unused_words_and_a_low_confidence_are_shown(cli, tmp_path):
    _, out, _ = cli("ask", "How many velvet pillows are on the oak sofa?", "--out", tmp_path)
    assert "Not understood: velvet" in out
    assert "Low confidence" in out
