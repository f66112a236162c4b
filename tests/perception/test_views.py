import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from xiao_hei_vln.perception.views import View, ViewBox, fuse, group, join, overlaps, ring


def seen(view, box, label="sofa", score=0.5):
    """A panorama box as a detector would report it in this view."""
    return ViewBox(view, label, score, tuple(np.clip(view.box_from_panorama(box), 0, view.size)))


@pytest.mark.parametrize(
    ("yaw", "pitch", "pixel"),
    [(0, 0, (960, 320)), (90, 0, (480, 320)), (-90, 0, (1440, 320)), (0, 30, (960, 160))],
)
def test_a_view_is_centred_where_the_camera_model_says(yaw, pitch, pixel):
    assert View(yaw, pitch).to_panorama(384, 384) == pytest.approx(pixel)


@given(st.floats(-360, 360), st.floats(-40, 40), st.floats(0, 768), st.floats(0, 768))
def test_coordinates_come_back(yaw, pitch, x, y):
    view = View(yaw, pitch)
    assert view.from_panorama(*view.to_panorama(x, y)) == pytest.approx((x, y), abs=1e-5)


@pytest.mark.parametrize("scale", [0.5, 1, 2])
@pytest.mark.parametrize("view", [View(180, 0, 60, 256), View(165, -20, 90, 320)])
def test_a_patch_on_the_seam_is_found_again_at_any_image_size(view, scale):
    panorama = np.zeros((int(640 * scale), int(1920 * scale), 3), np.uint8)
    panorama[int(300 * scale) : int(360 * scale), int(-20 * scale) :, 0] = 255
    panorama[int(300 * scale) : int(360 * scale), : int(40 * scale), 0] = 255
    rows, columns = np.nonzero(view.render(panorama)[..., 0] > 150)
    box = view.box_to_panorama((columns.min(), rows.min(), columns.max() + 1, rows.max() + 1))
    assert box == pytest.approx((1900, 300, 1960, 360), abs=6 if view.pitch else 1.5)


def test_what_the_camera_cannot_see_is_grey():
    picture = View(0, 45, 90, 64).render(np.zeros((64, 192, 3), np.uint8))
    assert picture[0, 32, 0] == 127 and picture[-1, 32, 0] == 0


def test_two_views_of_one_object_join_across_the_seam():
    box = (1890, 300, 1950, 350)
    (found,) = join([seen(View(150), box), seen(View(210), box, score=0.8)])
    assert found.score == 0.8
    assert found.bbox_xyxy == pytest.approx(box, abs=2)


def test_an_object_wider_than_a_view_is_pieced_together():
    pieces = [
        ViewBox(View(60), "sofa", 0.5, (300, 384, 768, 500)),
        ViewBox(View(0), "sofa", 0.4, (0, 384, 768, 500)),
        ViewBox(View(-60), "sofa", 0.6, (0, 384, 450, 500)),
    ]
    left, right = pieces[0].panorama_box[0], pieces[2].panorama_box[2]
    for order in (pieces, pieces[::-1]):
        (found,) = join(order)
        assert found.bbox_xyxy[::2] == pytest.approx((left, right))


def test_neighbours_and_other_labels_stay_apart():
    boxes = [(780, 300, 820, 340), (815, 300, 855, 340), (700, 300, 760, 340)]
    found = [seen(view, box, "pillow") for view in ring()[:2] for box in boxes]
    joined = join([*found, seen(View(0), boxes[0], "box")])
    assert sorted(item.label for item in joined) == ["box", "pillow", "pillow", "pillow"]
    assert (overlaps(boxes, [item.bbox_xyxy for item in joined])[0].max(1) > 0.85).all()


def test_empty_boxes_are_dropped():
    assert join([ViewBox(View(0), "cup", 1, (900, 10, 950, 50))]) == join([]) == []


def test_a_table_does_not_grow_into_the_carpet_round_it():
    table = ViewBox(View(60), "table", 0.5, (330, 490, 700, 768))
    carpet = [
        ViewBox(View(60), "carpet", 0.13, (260, 420, 768, 768)),
        ViewBox(View(0), "carpet", 0.08, (0, 420, 768, 768)),
        ViewBox(View(-60), "carpet", 0.12, (0, 480, 768, 768)),
    ]
    members = group([table, *carpet])[0]
    assert members[:2] == [table, carpet[0]]
    assert fuse(members) == pytest.approx(table.panorama_box, abs=5)


def test_a_faint_cut_box_does_not_stretch_a_sure_one():
    sure = ViewBox(View(0), "window", 0.4, (100, 100, 700, 600))
    faint = ViewBox(View(0), "window", 0.05, (0, 0, 768, 768))
    assert join([sure, faint])[0].bbox_xyxy == pytest.approx(sure.panorama_box)
