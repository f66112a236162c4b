import math
from collections import Counter

import numpy as np
import pytest

from tests.sim.driving import room, scene_of
from xiao_hei_vln.messages import ImageFrame
from xiao_hei_vln.sim.faults import Faults
from xiao_hei_vln.sim.sensors.detector import SimDetector
from xiao_hei_vln.sim.sensors.frames import Camera, surface_colors
from xiao_hei_vln.sim.solids.stage import stage_of
from xiao_hei_vln.sim.vocabulary import best_label, similarity
from xiao_hei_vln.sim.world import World

BLANK = ImageFrame.from_rgb(np.zeros((1, 3, 3)))
# The label asked for, and the object's own.
SAME = """
mug=coffee cup; cushions=pillow; couch=sofa; tv stand=TV cabinet; television=tv;
picture=painting; photo=picture; pillar=column; plant=potted bamboo; trash can=trash bin;
tea table=coffee table; coffee table=table; remote control=tv remote; fridge=refridgerator;
ceiling=celling; night stand=nightstand; bowl=bowl of apples; elephant=elephant decoration;
horse figurine=horse decoration; lamp=desk light; shelves=shelf; book=books; tabel=table;
folding screen=partition wall; cup of coffee=coffee cup; pillow=sofa cushion
"""
DIFFERENT = """
tv=tv cabinet; tv=tv remote; tv cabinet=tv; door=door frame; wall=wall lamp; sofa=sofa pillows;
book=bookcase; light=light switch; table=tablecloth; table=table lamp; bed frame=window frame;
coffee table=coffee cup; can=trash can; plant=plant stand; mouse=house; plate=plane;
chair=stairs; ???=chair
"""


def panel(label, x, y, side, **fields):
    return label, (x, y, 0.85), (0.01, side, side), fields


def look(scene, labels):
    world = World(scene)
    frame = world.snapshot(0).image
    return frame, world.detector.detect(frame, labels), world


def in_the_field(scene, labels, seeds, scale=1.0, pose=(0.1, 0.1, 0.0)):
    """Each seed's detections and reported ids. One camera serves them all."""
    stage = stage_of(scene)
    camera = Camera(stage, Faults())
    for seed in seeds:
        detector = SimDetector(stage, camera, Faults("field", scale, seed), lambda _: pose)
        yield detector.detect(BLANK, labels), detector.reported_ids


def real(detections):
    """Those that rise above the horizon. With no walls, nearly all false ones are on the floor."""
    return [d for d in detections if d.bbox_xyxy[1] < 305]


@pytest.mark.parametrize(
    ("x", "y", "column"), [(3, 0, 960), (0, 3, 480), (0, -3, 1440), (-3, 0, 1920)]
)
def test_bearings_and_the_seam(x, y, column):
    _, (found,), _ = look(scene_of(("box", (x, y, 0.85), (0.4, 0.4, 0.4))), ["box"])
    half = 305.58 * math.atan2(0.2, 2.8)
    assert found.bbox_xyxy == pytest.approx(
        (column - half, 320 - half, column + half, 320 + half), abs=1.5
    )
    assert found.mask.all()


def test_pixels_under_a_mask_have_the_colour_of_its_object():
    colors = {
        "sofa": (20, 40, 200),
        "cup": (250, 200, 0),
        "chair": (128, 0, 0),
        "table": (115, 60, 9),
    }
    scene = scene_of(
        ("sofa", (-3, 0, 0.45), (1, 2, 0.9), {"color_rgb": colors["sofa"]}),
        ("cup", (-2, 0.1, 0.3), (0.08, 0.08, 0.08), {"color_rgb": colors["cup"]}),
        ("chair", (2, 1, 0.45), (0.5, 0.5, 0.9), {"color_name": "maroon"}),
        ("table", (2, -2, 0.4), (1, 1, 0.8), {"color_rgb": colors["table"]}),
        *room(),
    )
    frame, found, world = look(scene, list(colors))
    assert world.reported_ids == {100, 101, 102, 103}
    for detection in found:
        x1, y1, x2, y2 = detection.window
        pixels = frame.rgb()[y1:y2, np.arange(x1, x2) % 1920][detection.mask]
        assert (pixels == colors[detection.label]).all()
    assert len(set(frame.rgb()[300, 960])) == 1  # The wall has no colour, so it is neutral.


def test_nothing_small_hidden_or_unasked_is_reported():
    rows = panel("clock", 3, 0, 0.07), panel("clock", 3, 1, 0.14), panel("clock", 8, 0, 1)
    assert look(scene_of(*rows, panel("map", 3, -1, 1), *room()), ["clock"])[2].reported_ids == {
        101
    }


@pytest.mark.parametrize(
    ("asked", "own"),
    [pair.strip().split("=") for pair in SAME.split(";")],
)
def test_everyday_words_match(asked, own):
    assert similarity(asked, own) > 0


@pytest.mark.parametrize(
    ("asked", "own"),
    [pair.strip().split("=") for pair in DIFFERENT.split(";")],
)
def test_a_shared_word_is_not_enough(asked, own):
    assert similarity(asked, own) == 0


def test_an_object_answers_only_to_its_best_label():
    rows = panel("coffee table", 3, 0, 1), panel("table", 3, 2, 1), panel("photo", 3, -2, 1)
    found = look(scene_of(*rows), ["table", "tea table", "picture", "photo"])[1]
    assert [d.label for d in found] == ["table", "tea table", "photo"]
    (aliased,) = scene_of(panel("thingamy", 3, 0, 1, other_labels={"lamp": 1.0})).objects
    assert best_label(aliased, ("chair", "lamp")) == "lamp"


@pytest.mark.parametrize(
    ("side", "scale", "rate"),
    [(0.066, 1, 0.5), (0.14, 1, 0.7), (0.5, 1, 0.9), (0.5, 3, 0.7), (0.066, 0, 1)],
)
def test_miss_rate(side, scale, rate):
    runs = in_the_field(scene_of(panel("clock", 2.1, 0.1, side)), ["clock"], range(400), scale)
    assert np.mean([len(ids) for _, ids in runs]) == pytest.approx(rate, abs=0.06)


def test_asking_again_from_the_same_cell_gains_nothing():
    scene = scene_of(panel("clock", 3, 0, 0.5))
    first, turned, moved = (
        [ids for _, ids in in_the_field(scene, ["clock"], range(40), 4, pose)]
        for pose in [(0.1, 0.1, 0), (0.4, 0.3, 2), (0.6, 0.1, 0)]
    )
    assert first == turned != moved


@pytest.mark.parametrize(("distance", "rate"), [(2.4, 0), (3, 0.15)])
def test_wrong_labels_come_from_afar_and_go_by_size(distance, rate):
    buried = [("map", (0, 0, -5), (0.6, 0.1, 0.6)), ("sofa", (0, 0, -9), (2, 1, 1))]
    scene = scene_of(panel("clock", distance, 0.1, 0.5), *buried)
    runs = in_the_field(scene, ["clock", "map", "sofa"], range(400))
    labels = Counter(d.label for found, _ in runs for d in real(found)[:1])
    assert labels["map"] / labels.total() == pytest.approx(rate, abs=0.045)
    assert labels["sofa"] < 5  # Only a false detection that lands on the clock.


@pytest.mark.parametrize("scale", [0, 0.5, 1, 2])
def test_false_detections_and_their_scores(scale):
    runs = [found for found, _ in in_the_field(scene_of(*room()), ["cat"], range(100), scale)]
    assert np.mean([len(found) for found in runs]) == pytest.approx(3 * scale, abs=0.15)
    if scale:
        assert np.mean([d.score for found in runs for d in found]) == pytest.approx(3 / 7, abs=0.04)


def test_one_false_detection_recurs_at_a_fixed_place_on_a_surface():
    scene, places = scene_of(*room()), Counter()
    for x, y in [(0, 0), (1, 1), (2, -1), (-1, 2), (-2, -2)]:
        ((found, _),) = in_the_field(scene, ["cat", "dog"], [3], pose=(x, y, 0))
        for detection in found:
            x1, y1, x2, y2 = detection.bbox_xyxy
            azimuth, elevation = (960 - (x1 + x2) / 2) / 305.58, (320 - (y1 + y2) / 2) / 305.58
            ray = np.array([[math.cos(azimuth), math.sin(azimuth), math.tan(elevation)]])
            ray /= np.linalg.norm(ray)
            point = (x, y, 0.85) + ray[0] * stage_of(scene).cast((x, y, 0.85), ray)[1]
            assert np.abs(point).max() < 6
            places[detection.label, *point] += 1
    near = [sum(a[0] == b[0] and math.dist(a[1:], b[1:]) < 0.15 for b in places) for a in places]
    assert sorted(near) == [1] * 10 + [5] * 5


def test_mask_faults_and_true_scores():
    scene = scene_of(("lamp", (2.1, 0.1, 1.4), (0.4, 0.4, 1.0)))
    (clean,) = SimDetector(
        stage_of(scene), Camera(stage_of(scene), Faults()), Faults(), lambda _: (0.1, 0.1, 0.0)
    ).detect(BLANK, ["lamp"])
    runs = [real(found) for found, ids in in_the_field(scene, ["lamp"], range(700)) if ids]
    whole = [found[0] for found in runs if len(found) == 1]
    assert 1 - len(whole) / len(runs) == pytest.approx(0.05, abs=0.025)
    assert np.mean([d.mask.all() for d in whole]) == pytest.approx(0.2, abs=0.045)
    assert {clean.bbox_xyxy[0] - d.bbox_xyxy[0] for d in whole} == {0, 1, 2, 3, 4}
    assert np.mean([d.score for d in whole]) == pytest.approx(4 / 7, abs=0.03)


@pytest.mark.parametrize(("gap", "rate"), [(0, 0.1), (0.1, 0)])
def test_touching_objects_of_one_label_merge(gap, rate):
    scene = scene_of(panel("map", 2, 0.2, 0.4), panel("map", 2, -0.2 - gap, 0.4))
    runs = [real(found) for found, ids in in_the_field(scene, ["map"], range(400)) if len(ids) == 2]
    merged = [any(d.mask.shape[1] > 100 for d in found) for found in runs]
    assert np.mean(merged) == pytest.approx(rate, abs=0.04)


def test_brightness_varies_by_surface():
    stage = stage_of(
        scene_of(*(panel("map", 2, y, 0.4, color_rgb=(100, 200, 50)) for y in range(150)))
    )
    gains = surface_colors(stage, Faults("field"))[:150] / (100, 200, 50)
    assert (gains.min(), gains.max()) == pytest.approx((0.6, 1.2), abs=0.03)
    assert np.ptp(gains, axis=1).max() < 0.02
