import numpy as np
import pytest

from tests.sim.driving import room, scene_of, visible_from, wall
from xiao_hei_vln.scenes.catalog import open_scene
from xiao_hei_vln.sim.solids.furniture import BUILDERS
from xiao_hei_vln.sim.solids.shapes import build_shapes
from xiao_hei_vln.sim.solids.stage import stage_of
from xiao_hei_vln.sim.world import World


def spanned(shape):
    spans = np.array([block[:3] for block in shape.blocks])
    return np.column_stack([spans[..., 0].min(0), spans[..., 1].max(0)])


@pytest.mark.parametrize(
    "label", [*BUILDERS, "vase", "door frame", "wardrobe", "window", "wall", "gizmo"]
)
@pytest.mark.parametrize("size", [(1.6, 0.5, 1.1), (2.2, 2.4, 3.0), (0.05, 0.03, 0.06)])
def test_a_shape_spans_its_box_and_no_more(label, size):
    (shape,) = build_shapes(scene_of((label, (3, 1, size[2] / 2), size)).objects)
    assert spanned(shape) == pytest.approx(np.array(shape.whole[:3]), abs=0.005)


@pytest.mark.parametrize("name", ["flat", "generated:1"])
def test_furnished_shapes_still_span_their_boxes(name):
    for shape in build_shapes(open_scene(name).objects):
        if shape.kind not in ("wall", "floor"):
            assert spanned(shape) == pytest.approx(np.array(shape.whole[:3]), abs=0.03), shape.kind


@pytest.mark.parametrize(
    ("host", "guest"),
    [
        (("sofa", (5.4, 0, 0.45), (1, 2.2, 0.9)), ("pillow", (5.5, 0.3, 0.6), (0.2, 0.4, 0.35))),
        (("tv cabinet", (5.6, 0, 0.9), (0.6, 2, 1.8)), ("tv", (5.7, 0, 1), (0.1, 1, 0.6))),
        (("shelf", (5.7, 0, 1), (0.4, 1.2, 2)), ("book", (5.7, 0.2, 0.95), (0.2, 0.15, 0.25))),
        (("bed", (5, 0, 0.55), (1.9, 1.6, 1.1)), ("pillow", (5.6, 0, 0.55), (0.4, 0.6, 0.2))),
        (("table", (5, 0, 0.38), (1, 1.6, 0.76)), ("chair", (4.7, 0, 0.45), (0.5, 0.5, 0.9))),
        (("wall", (5, 0, 1.5), (0.3, 8, 3)), ("window", (5, 0, 1.5), (0.05, 1, 1))),
        (("wall", (5, 0, 1.5), (0.3, 8, 3)), ("picture", (4.9, 0, 1.5), (0.0, 0.6, 0.5))),
        (("wall", (5, 0, 1.5), (1.2, 4, 3)), ("vase", (5, 0, 0.3), (0.3, 0.3, 0.6))),
        (("celling", (2, 0, 3.2), (8, 8, 0.5)), ("spot light", (5, 0, 3), (0.3, 0.3, 0.03))),
    ],
)
def test_a_thing_inside_another_box_is_seen(host, guest):
    assert {100, 101} <= visible_from(scene_of(host, guest, *room()), 3, 0)


def test_a_frame_is_an_opening_until_a_door_shuts_it():
    rows = wall(2, -4, 2, 4), ("door frame", (2, 0, 1.1), (0.15, 1.1, 2.2))
    behind, door = ("vase", (4, 0, 0.5), (0.5, 0.5, 1)), ("door", (2, 0, 1.05), (0.25, 0.9, 2.1))
    assert stage_of(scene_of(*rows)).clearance(2, 0) > 0.45
    assert 102 in visible_from(scene_of(*rows, behind), 0, 0)
    assert visible_from(scene_of(*rows, behind, door), 0, 0) == {100, 101, 103}


@pytest.mark.parametrize("label", ["wall", "unknown", "exterior structure"])
def test_a_box_as_large_as_the_building_is_a_shell(label):
    stage = stage_of(scene_of((label, (1, 0, 1.5), (12, 10, 3))))
    assert stage.clearance(0, 0) == pytest.approx(4.9)


def test_a_corner_window_follows_its_two_walls():
    scene = scene_of(("window", (4.5, 2.5, 1.5), (3.1, 3.1, 2.8)), *room())
    assert stage_of(scene).clearance(4, 2) > 1.8
    assert 100 in visible_from(scene, 0, 0)


def test_the_robot_fits_under_the_high_end_of_stairs():
    stage = stage_of(scene_of(("stairs", (3, 0, 1.5), (4, 1, 3)), *room()))
    assert stage.clearance(1.5, 0) == 0
    assert stage.clearance(4, 0) > 1


def test_a_pot_is_narrower_than_its_leaves():
    stage = stage_of(scene_of(("potted plant", (2, 0, 0.5), (0.9, 0.9, 1))))
    assert stage.clearance(1.55, 0) == pytest.approx(0.3)


@pytest.mark.parametrize(
    "rows", [[], [("table", (2, 0, 0.4), (0, 0, 0)), ("", (1, 1, 1), (1, 1, 1))]]
)
def test_there_is_a_floor_even_in_a_scene_with_next_to_nothing(rows):
    terrain = World(scene_of(*rows)).snapshot(0).terrain_local.points
    assert (terrain[:, 3] < 0.05).sum() > 500
