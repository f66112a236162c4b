"""OWL-ViT and SAM 2.1 with their real weights, which the first run downloads."""

from collections import Counter

import numpy as np
import pytest
from PIL import Image, ImageDraw, ImageFont

from tests.replay.real_views import MODEL, posed_scene
from xiao_hei_vln.evals.perception.stages import detected_ids
from xiao_hei_vln.messages import ImageFrame, Intrinsics
from xiao_hei_vln.perception.detectors import loading
from xiao_hei_vln.perception.detectors.box_model import Runtime
from xiao_hei_vln.perception.detectors.inputs import read_panorama
from xiao_hei_vln.perception.detectors.local import LocalDetector
from xiao_hei_vln.perception.panorama import Camera
from xiao_hei_vln.perception.views import overlaps

pytestmark = pytest.mark.perception


@pytest.fixture(scope="module")
def detector():
    pytest.importorskip("transformers", reason="needs the perception extra")
    return LocalDetector(MODEL)


def wall_with_a_clock():
    """The clock is 120 pixels across, and centred on the seam."""
    picture = Image.new("RGB", (1920, 640), (170, 160, 140))
    draw, font = ImageDraw.Draw(picture), ImageFont.load_default(15)
    draw.ellipse((900, 240, 1020, 360), "white", "black", 6)
    for hour in range(1, 13):
        x, y = 960 + 43 * np.sin(hour * np.pi / 6), 300 - 43 * np.cos(hour * np.pi / 6)
        draw.text((x, y), str(hour), "black", font, "mm")
    draw.line([(940, 287), (960, 300), (991, 280)], "black", 3)
    return np.roll(np.array(picture), 960, axis=1)


def look(detector, posed, view):
    """The detections of one real panorama, and the true objects that they fit."""
    frame = ImageFrame.from_rgb(read_panorama(posed.folder / view.image))
    found = detector.detect(frame, posed.labels)
    found = [item for item in found if item.score >= detector.believable_score]
    camera = Camera.at(view.pose(), posed.camera_offset)
    return found, detected_ids(found, camera, posed.scene.objects)


def test_a_clock_on_the_seam_is_found_once_and_masked(detector):
    panorama = wall_with_a_clock()
    (clock,) = detector.detect(ImageFrame.from_rgb(panorama), ["sofa", "clock", "potted plant"])
    assert clock.label == "clock"
    assert overlaps(clock.bbox_xyxy, (1860, 240, 1980, 360))[0] > 0.8

    sam = loading.load_mask_model(loading.MASK_MODEL, Runtime.best())
    (masked,) = sam.add_masks(panorama, [clock])
    assert masked.bbox_xyxy == pytest.approx((1860, 240, 1980, 360), abs=8)
    assert masked.mask.mean() == pytest.approx(np.pi / 4, abs=0.05)


@pytest.mark.parametrize("size", [(640, 480), (360, 640)])
def test_a_clock_in_a_plain_frame_is_found_and_masked(detector, size):
    rgb = np.roll(wall_with_a_clock(), 260, axis=1)[: size[1], : size[0]].copy()
    lens = Intrinsics(fx=500, fy=500, cx=size[0] / 2, cy=size[1] / 2)
    (clock,) = detector.detect(ImageFrame.from_rgb(rgb, intrinsics=lens), ["sofa", "clock"])
    assert (clock.label, clock.partial) == ("clock", False)
    assert clock.bbox_xyxy == pytest.approx((200, 240, 320, 360), abs=8)

    sam = loading.load_mask_model(loading.MASK_MODEL, Runtime.best())
    (masked,) = sam.add_frame_masks(rgb, [clock])
    assert masked.bbox_xyxy == pytest.approx((200, 240, 320, 360), abs=8)
    assert masked.mask.mean() == pytest.approx(np.pi / 4, abs=0.05)


def test_one_real_panorama(data, detector):
    posed = posed_scene(data)
    found, real = look(detector, posed, posed.views[2])
    assert len(real & set(posed.views[2].visible_ids)) >= 0.4 * len(posed.views[2].visible_ids)
    assert len(real) >= 0.33 * len(found)
    # No box is a piece of furniture joined with the floor around it.
    assert all(x2 - x1 < 480 for x1, _, x2, _ in (d.bbox_xyxy for d in found if "table" in d.label))


@pytest.mark.slow
def test_thirteen_real_panoramas(data, detector):
    posed = posed_scene(data)
    found, real = zip(*(look(detector, posed, view) for view in posed.views), strict=True)
    visible = Counter(number for view in posed.views for number in set(view.visible_ids))
    wanted = {number for number, times in visible.items() if times >= 2}
    assert len(wanted & set().union(*real)) >= 0.75 * len(wanted)
    assert sum(map(len, real)) >= 0.38 * sum(map(len, found))
