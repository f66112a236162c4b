import json
import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image
from scipy.spatial.transform import Rotation

from xiao_hei_vln.geometry import Box
from xiao_hei_vln.messages import OdomPose, Quaternion
from xiao_hei_vln.perception.panorama import Camera, pixels_to_rays, rays_to_pixels, rotation_matrix
from xiao_hei_vln.scenes.load import load_scene

AT_ORIGIN = Camera(np.zeros(3), np.eye(3))


@pytest.mark.parametrize(
    ("ray", "pixel"),
    [
        ((1, 0, 0), (960, 320)),
        ((0, 1, 0), (480, 320)),
        ((0, -1, 0), (1440, 320)),
        ((-1, 0, 0), (0, 320)),
        ((-1, -0.0, 0), (0, 320)),
        ((1, 0, math.sqrt(3)), (960, 0)),
    ],
)
def test_landmark_directions(ray, pixel):
    assert np.allclose(rays_to_pixels(np.array(ray, float)), pixel)


@given(st.floats(0.001, 0.999), st.floats(0, 1), st.sampled_from([(1920, 640), (1000, 400)]))
def test_pixels_and_rays_are_inverses_at_any_size(across, down, size):
    pixel = across * size[0], down * size[1]
    assert np.allclose(rays_to_pixels(pixels_to_rays(*pixel, size), size), pixel, atol=1e-6)


def test_the_whole_quaternion_counts_even_if_not_of_unit_length():
    rotation = Rotation.from_euler("xyz", [0.2, -0.3, 2.0])
    x, y, z, w = 2 * rotation.as_quat()
    assert np.allclose(rotation_matrix(Quaternion(x=x, y=y, z=z, w=w)), rotation.as_matrix())


def test_the_camera_offset_turns_with_the_robot():
    camera = Camera.at(OdomPose.planar(1, 2, math.pi / 2), (-0.12, -0.075, 0.265))
    assert np.allclose(camera.origin, (1.075, 1.88, 1.015))
    assert np.allclose(camera.project((1.075, 3.88, 1.015)), (960, 320, 2))


def test_a_box_behind_runs_on_past_the_seam():
    x1, _, x2, _ = AT_ORIGIN.project_box(Box((-3, 0, 0), (0.2, 1, 1)))
    assert x1 < 1920 < x2
    assert x2 - x1 == pytest.approx(2 * math.atan2(0.5, 2.9) * 305.58, abs=0.1)


def test_boxes_overhead_and_underfoot():
    assert AT_ORIGIN.project_box(Box((0.3, 0, 2), (0.2, 0.2, 0.1))) is None
    x1, _, x2, y2 = AT_ORIGIN.project_box(Box((0, 0, -0.85), (4, 4, 0.02)))
    assert (x1, x2, y2) == (0, 1920, 640)


def test_true_boxes_land_on_their_objects_in_real_panoramas(data):
    """The mirror image of the view is the control: there a brown door's box finds pale wall."""
    folder = data / "scenes" / "livingroom_3"
    doors = [o for o in load_scene(folder).objects if o.label == "door" and o.box.size[2] > 2]
    brown, mirrored = [], []
    for view in json.loads((folder / "views" / "views.json").read_text()):
        rgb = np.asarray(Image.open(folder / "views" / view["image"]), dtype=int)
        camera = Camera.at(OdomPose.planar(view["x"], view["y"], view["yaw"]), (0, 0, 0.1))
        for door in (door for door in doors if door.object_id in view["visible_ids"]):
            u, v, _ = camera.project((*door.box.xy, 1.9))
            if v < 25:  # above the picture
                continue
            for found, column in ((brown, int(u)), (mirrored, -1 - int(u))):
                red, green, _ = rgb[int(v), column]
                found.append(red > 1.15 * green)
    assert len(brown) > 10
    assert np.mean(brown) > 0.9 > 0.3 > np.mean(mirrored)
