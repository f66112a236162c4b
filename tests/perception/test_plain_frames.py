"""An ordinary camera's frame through the local detector, the sidecar, the cache and the command."""

import json

import numpy as np
import pytest
from PIL import Image

from tests.perception.painted import BLUE, GREEN, RED, PatchModel
from tests.perception.test_detectors import installed  # noqa: F401
from tests.perception.test_sidecar import Echo, jpeg, older_sidecar, post, running
from xiao_hei_vln.detection import Detection
from xiao_hei_vln.errors import DetectorError
from xiao_hei_vln.evals.perception.views import CachedDetector
from xiao_hei_vln.messages import ImageFrame, Intrinsics, Stamp
from xiao_hei_vln.models.detection.fallback import ChainEntry, FallbackChain
from xiao_hei_vln.perception.detectors.box_model import Proposals
from xiao_hei_vln.perception.detectors.local import LocalDetector
from xiao_hei_vln.perception.detectors.plain import find_in_frame
from xiao_hei_vln.perception.sidecar.client import SidecarDetector
from xiao_hei_vln.perception.sidecar.protocol import from_reply, to_reply
from xiao_hei_vln.perception.sidecar.server import create_app

LENS = Intrinsics(fx=500, fy=520, cx=300.5, cy=250.0)
CHAIR, SOFA = (0.2, 0.3, 0.4, 0.7), (0.75, 0.5, 1.0, 0.9)
MASK = np.random.default_rng(0).random((31, 50)) < 0.5
MASKED = Detection("sofa", 0.7, (590.5, 300.0, 640.0, 330.2), MASK, partial=True)


def photograph(width=640, height=480):
    """A red chair, and a green sofa that the right edge cuts."""
    rgb = np.zeros((height, width, 3), np.uint8)
    for channel, box in ((RED, CHAIR), (GREEN, SOFA)):
        x1, y1, x2, y2 = np.rint(np.multiply(box, [width, height] * 2)).astype(int)
        rgb[y1:y2, x1:x2, channel] = 255
    return ImageFrame.from_rgb(rgb, intrinsics=LENS)


def assert_furnished(found, frame, within=0.02):
    chair, sofa = sorted(found, key=lambda item: item.label)
    assert [(it.label, it.partial) for it in (chair, sofa)] == [("chair", False), ("sofa", True)]
    relative = np.divide([chair.bbox_xyxy, sofa.bbox_xyxy], [frame.width, frame.height] * 2)
    assert relative == pytest.approx(np.array([CHAIR, SOFA]), abs=within)


def fields(found):
    return [(d.label, d.score, d.bbox_xyxy, d.partial, np.asarray(d.mask).tolist()) for d in found]


class PlainEcho:
    takes_plain_frames = True

    def detect(self, image, labels):
        self.image = image
        return [MASKED, Detection("cup", 0.4, (10.0, 20.0, 30.0, 40.0))]


class ByColour:
    """A user's detector, which knows only panoramas."""

    def detect(self, image, labels):
        assert image.intrinsics is None and (image.width, image.height) == (1920, 640)
        found = [Detection("chair", 0.5, (100.0, 300.0, 200.0, 400.0))]  # in the grey
        for label, channel in (("chair", RED), ("sofa", GREEN)):
            whole = image.rgb()[..., channel] > 200
            (y1, x1), (y2, x2) = np.min(whole.nonzero(), 1), np.max(whole.nonzero(), 1) + 1
            found.append(Detection(label, 0.9, (x1, y1, x2, y2), whole[y1:y2, x1:x2]))
        return found


@pytest.mark.parametrize("size", [(640, 480), (1280, 720), (480, 640), (500, 500), (3840, 1280)])
@pytest.mark.usefixtures("installed")
def test_boxes_are_in_the_frames_own_pixels(size):
    frame, chain = photograph(*size), FallbackChain([ChainEntry(LocalDetector())])
    assert chain.takes_plain_frames and chain.entries[0].detector.takes_plain_frames
    assert_furnished(chain.detect(frame, ["chair", "sofa", "piano"]), frame)


def test_duplicates_and_boxes_in_the_padding_or_without_numbers_are_dropped():
    class Noisy(PatchModel):
        def predict_frame(self, picture, phrases):
            boxes = [
                (0.1, 0.1, 0.3, 0.3),
                (0.11, 0.1, 0.3, 0.3),
                (0.1, 0.92, 0.3, 1),
                [np.nan] * 4,
            ]
            scores = np.outer([0.5, 0.45, 0.9, 0.9], [phrase == "cup" for phrase in phrases])
            return Proposals(np.array(boxes), scores)

    (cup,) = find_in_frame(Noisy({}), np.zeros((720, 1280, 3), np.uint8), ["cup"])
    assert cup.bbox_xyxy == pytest.approx((128, 80, 384, 240))


def test_an_empty_frame_or_a_single_pixel_holds_nothing():
    for shape in ((480, 640, 3), (1, 1, 3), (1, 4000, 3)):
        model = PatchModel({BLUE: {"cup": 0.9}})
        assert find_in_frame(model, np.zeros(shape, np.uint8), ["cup"]) == []


def test_the_frame_its_lens_and_its_stamp_cross_the_sidecar_unchanged():
    frame, detector = photograph(), PlainEcho()
    frame.header.stamp = Stamp(sec=1_800_000_000, nanosec=12_345_679)
    with running(create_app(detector)) as url:
        found = SidecarDetector(url).detect(frame, ["sofa", "cup"])
    assert detector.image == frame
    assert fields(found) == fields(detector.detect(frame, []))


def test_a_panoramas_reply_has_no_new_field():
    reply = to_reply([MASKED], 1, ImageFrame.from_rgb(np.zeros((32, 96, 3))))
    assert set(reply) == {"detections", "inference_ms", "schema_version"}
    assert "partial" not in reply["detections"][0]


def test_a_sidecar_that_knows_only_panoramas_is_sent_one():
    frame = photograph()
    with running(create_app(ByColour())) as url:
        found = SidecarDetector(url).detect(frame, ["chair", "sofa"])
    assert_furnished(found, frame, within=0.03)
    for item in found:
        left, top, right, bottom = item.window
        painted = frame.rgb()[top:bottom, left:right].any(2)
        assert (item.mask == painted).mean() > 0.95


def test_an_older_sidecar_gets_the_jpeg_that_it_expects():
    ahead = Detection("cup", 0.5, (950.0, 310.0, 970.0, 330.0))
    with running(older_sidecar(json.dumps(to_reply([ahead], 1)))) as url:
        (cup,) = SidecarDetector(url).detect(photograph(), ["cup"])
    assert np.reshape(cup.bbox_xyxy, (2, 2)).mean(0) == pytest.approx((301, 250.5))


def test_a_reply_for_another_picture_is_refused():
    reply = json.dumps(to_reply([MASKED], 1, photograph()))
    with running(older_sidecar(reply)) as url, pytest.raises(DetectorError, match="frame_size"):
        SidecarDetector(url).detect(photograph(), ["sofa"])
    with pytest.raises(ValueError, match="over the limit"):
        from_reply({"detections": [], "frame_size": [10**6, 10**6]})


def test_the_server_says_what_is_wrong_with_a_lens():
    picture, lens = jpeg((64, 48)), LENS.model_dump_json()
    with running(create_app(PlainEcho())) as url:
        for bad in ("500", "{", lens.replace("500.0", "0"), lens.replace("250.0", "NaN")):
            reply = post(url, picture, classes="cup", intrinsics=bad)
            assert reply.status_code == 400 and "fx, fy, cx and cy" in reply.text
        reply = post(url, picture, classes="cup", intrinsics=lens, iou_threshold="0.5").json()
        assert [item.label for item in from_reply(reply)] == ["cup"]  # The sofa is outside.
    with running(create_app(Echo())) as url:
        reply = post(url, picture, classes="cup", intrinsics=lens)
        assert reply.status_code == 400 and "only panoramas" in reply.text


def test_the_reply_cache_keeps_a_frames_boxes_apart_from_a_panoramas(tmp_path):
    frame = photograph()
    found = CachedDetector(PlainEcho, tmp_path).detect(frame, ["sofa"])
    assert fields(CachedDetector(None, tmp_path).detect(frame, ["sofa"])) == fields(found)
    (other,) = CachedDetector(Echo, tmp_path).detect(ImageFrame.from_rgb(frame.rgb()), ["sofa"])
    assert other.bbox_xyxy[0] > 1900


@pytest.mark.usefixtures("installed")
def test_detect_takes_a_photograph_when_told_that_it_is_one(cli):
    frame = photograph()
    Image.fromarray(frame.rgb()).save("desk.png")
    arguments = "detect", "desk.png", "--labels", "chair,sofa"
    status, _, error = cli(*arguments)
    assert status == 2 and "add --plain" in error
    assert "2 found" in cli(*arguments, "--plain")[1]
    assert Image.open("desk.detections.png").size == (640, 480)
    assert_furnished(from_reply(json.loads(cli(*arguments, "--plain", "--json")[1])), frame)
