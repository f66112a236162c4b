"""No detector takes an ordinary camera's picture for a panorama."""

import io

import numpy as np
import pytest
from fastapi.testclient import TestClient
from PIL import Image
from scipy import ndimage

from tests.models.boxes import as_call
from tests.models.examples import connected
from tests.models.servers import closed_url
from xiao_hei_vln.errors import DetectorError
from xiao_hei_vln.messages import ImageFrame
from xiao_hei_vln.models.detection.vlm_detector import VlmDetector
from xiao_hei_vln.perception.detectors.inputs import decode_panorama, frame_pixels, read_panorama
from xiao_hei_vln.perception.detectors.local import LocalDetector
from xiao_hei_vln.perception.sidecar.client import SidecarDetector
from xiao_hei_vln.perception.sidecar.server import create_app
from xiao_hei_vln.perception.views import View

NOISE = np.random.default_rng(0).normal(size=(320, 960, 3))
ROOM = np.clip(128 + 2500 * ndimage.gaussian_filter(NOISE, (14, 14, 0), mode="wrap"), 0, 255)
ROOM = ROOM.astype(np.uint8)


def photograph(panorama, height, yaw=0):
    return View(yaw, size=640).render(panorama)[320 - height // 2 : 320 + height // 2]


def stretched(panorama, size):
    return np.asarray(Image.fromarray(panorama).resize(size))


def jpeg(rgb):
    Image.fromarray(rgb).save(data := io.BytesIO(), "JPEG")
    return data.getvalue()


class SeesNothing:
    def detect(self, image, labels):
        return []


@pytest.mark.parametrize(
    "rgb",
    [photograph(ROOM, 480), photograph(ROOM, 320), np.full((480, 640, 3), 127, np.uint8)],
    ids=["4:3", "2:1", "plain"],
)
def test_each_detector_refuses_a_pinhole_frame(rgb):
    with connected("vllm", lambda seen: as_call(seen, [])) as (_, client):
        for detector in (LocalDetector(), SidecarDetector(closed_url()), VlmDetector(client)):
            with pytest.raises(DetectorError, match="is not a panorama"):
                detector.detect(ImageFrame.from_rgb(rgb), ["chair"])


def test_the_sidecar_tells_a_sphere_from_a_photograph_of_the_same_shape():
    pictures = stretched(ROOM, (640, 320)), photograph(ROOM, 320), photograph(ROOM, 480)
    with TestClient(create_app(SeesNothing())) as http:
        replies = [
            http.post("/detect", data={"classes": "chair"}, files={"image": jpeg(rgb)})
            for rgb in pictures
        ]
    assert [reply.status_code for reply in replies] == [200, 400, 400]
    assert "edges do not meet" in replies[1].text


def test_a_stretched_panorama_is_still_one():
    assert frame_pixels(ImageFrame.from_rgb(stretched(ROOM, (640, 360)))).shape == (360, 640, 3)


def test_real_panoramas_pass_and_photographs_cut_from_them_do_not(data):
    for path in sorted((data / "scenes/livingroom_3/views").glob("*.jpg"))[::3]:
        panorama = read_panorama(path)
        decode_panorama(jpeg(stretched(panorama, (960, 480))), "the sphere")
        with pytest.raises(DetectorError, match="is not a panorama"):
            frame_pixels(ImageFrame.from_rgb(photograph(panorama, 480)))
