import json

import numpy as np
import pytest
from PIL import Image

from tests.evals.fixtures import LINES
from xiao_hei_vln.perception.detectors.inputs import read_panorama
from xiao_hei_vln.perception.seam import NotPanorama, check_seam


def photo(height, width):
    """Darker on the left than on the right, with grain."""
    shade = np.linspace(60, 160, width)[:, None]
    return (shade + np.random.default_rng(0).normal(0, 2, (height, width, 3))).astype(np.uint8)


@pytest.mark.parametrize(
    ("size", "degrees"), [((75, 248), 0), ((100, 200), 0), ((80, 240), 0), ((120, 160), 60)]
)
def test_a_pinhole_image_of_any_shape_is_refused_on_ros(size, degrees):
    from tests.ros.fakes import image
    from xiao_hei_vln.ros.convert import to_image

    with pytest.raises(NotPanorama):
        to_image(image(photo(*size)), degrees)


@pytest.mark.parametrize("size", [(100, 200), (80, 240), (120, 160)])
def test_detect_and_the_benchmark_refuse_a_pinhole_picture(cli, tmp_path, size):
    (tmp_path / "s/views").mkdir(parents=True)
    Image.fromarray(photo(*size)).save("s/views/a.jpg")
    (tmp_path / "s/object_list.txt").write_text("\n".join(LINES))
    views = [{"image": "a.jpg", "x": 0, "y": 0, "yaw": 0}]
    (tmp_path / "s/views/views.json").write_text(json.dumps(views))
    for words in ("detect s/views/a.jpg --labels sofa", "eval perception s --boxes true"):
        status, _, err = cli(*words.split())
        assert status == 2 and "a.jpg" in err and "not a panorama" in err


def test_a_door_that_begins_on_the_seam_is_still_a_panorama():
    pixels = np.full((80, 240, 3), 200, np.uint8)
    pixels[:, :30] = 40
    check_seam(pixels, "door")
    pixels[:, 30:] = np.linspace(40, 200, 210)[:, None]
    with pytest.raises(NotPanorama):
        check_seam(pixels, "door")


def test_real_panoramas_pass_and_their_halves_do_not(data):
    for path in sorted((data / "scenes/livingroom_3/views").glob("*.jpg"))[:6]:
        pixels = read_panorama(path)
        for turn in range(0, 1920, 240):
            check_seam(np.roll(pixels, turn, axis=1), path.name)
        with pytest.raises(NotPanorama):
            check_seam(pixels[200:440, 700:1180], path.name)
