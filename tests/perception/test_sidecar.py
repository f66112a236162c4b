import base64
import io
import json
import socket
import subprocess
import sys
import threading
import time
from contextlib import contextmanager

import httpx
import numpy as np
import pytest
import uvicorn
from fastapi import FastAPI, Request, Response
from PIL import Image

from xiao_hei_vln.detection import Detection
from xiao_hei_vln.errors import DetectorError, InputError
from xiao_hei_vln.messages import ImageFrame, Stamp
from xiao_hei_vln.perception.detectors.inputs import MAX_IMAGE_BYTES
from xiao_hei_vln.perception.sidecar.client import SidecarDetector
from xiao_hei_vln.perception.sidecar.protocol import decode_rle, encode_rle, from_reply, to_reply
from xiao_hei_vln.perception.sidecar.server import create_app, serve

RNG = np.random.default_rng(0)
FRAME = ImageFrame.from_rgb(RNG.integers(0, 255, (32, 96, 3)))
SEAM = Detection("sofa", 0.7, (1900.5, 300.0, 1950.0, 330.2), RNG.random((31, 50)) < 0.5)


class Echo:
    """Finds each label once, and remembers what it was shown."""

    error = None

    def detect(self, image, labels):
        if self.error:
            raise self.error
        self.image, self.labels = image, list(labels)
        return [
            SEAM if label == "sofa" else Detection(label, 0.4, (10.0, 20.0, 30.0, 40.0))
            for label in labels
        ]


@contextmanager
def running(app, port=0):
    """Serve an ASGI application on loopback. Yields its URL."""
    with socket.create_server(("127.0.0.1", port)) as listener:
        url = f"http://127.0.0.1:{listener.getsockname()[1]}"
        server = uvicorn.Server(uvicorn.Config(app, log_level="critical"))
        thread = threading.Thread(target=server.run, args=([listener],), daemon=True)
        thread.start()
        while not server.started and thread.is_alive():
            time.sleep(0.01)
        try:
            yield url
        finally:
            server.should_exit = True
            thread.join()


@pytest.fixture
def sidecar():
    detector = Echo()
    with running(create_app(detector)) as url:
        yield url, detector


def jpeg(size=(96, 32)):
    data = io.BytesIO()
    Image.new("RGB", size, "red").save(data, "JPEG")
    return data.getvalue()


def post(url, image=None, **form):
    files = {"image": ("a.jpg", jpeg() if image is None else image)}
    return httpx.post(f"{url}/detect", files=files, data=form, trust_env=False, timeout=30)


def test_masks_use_the_code_of_pycocotools():
    mask = np.zeros((640, 1920), bool)
    mask[100:110, 5:8] = mask[0, 0] = mask[639, 1919] = True
    assert encode_rle(mask) == b"01SW39c\\M000klZU1G"  # From pycocotools 2.0.
    assert (decode_rle(encode_rle(mask)) == mask).all()


def test_detections_and_the_frame_cross_unchanged(sidecar):
    url, detector = sidecar
    frame = FRAME.model_copy(deep=True)
    frame.header.stamp = Stamp(sec=1_800_000_000, nanosec=12_345_679)
    labels = ["sofa", "salt, pepper", 'a "vase"', "花瓶"]
    found = SidecarDetector(url + "/v1/").detect(frame, labels)
    assert [item.label for item in found] == detector.labels == labels
    assert (found[0].bbox_xyxy, found[0].score) == (SEAM.bbox_xyxy, SEAM.score)
    assert (found[0].mask == SEAM.mask).all()
    assert found[1].mask is None
    assert detector.image.header.stamp == frame.header.stamp
    assert (detector.image.rgb() == frame.rgb()).all()


def test_a_plain_client_gets_the_documented_replies(sidecar):
    url, _ = sidecar
    health = SidecarDetector(url).health()
    assert set(health) == {"model_loaded", "gpu_available", "schema_version", "notes"}
    assert post(url).status_code == 409
    for _ in range(2):
        reply = httpx.post(f"{url}/reload_classes", json={"classes": ["cup"]}, trust_env=False)
        assert reply.status_code == 200
    body = post(url).json()
    assert body["schema_version"] == "2.0.0" and body["inference_ms"] >= 0
    mask = decode_rle(base64.b64decode(body["detections"][0]["mask_rle"]))
    assert mask.sum() == mask[20:40, 10:30].sum() == 400
    body = post(url, classes="sofa, cup", score_threshold="0.5", iou_threshold="0.5").json()
    assert [item["label"] for item in body["detections"]] == ["sofa"]
    assert post(url).json()["detections"][0]["label"] == "cup"


def test_bad_requests_get_4xx_and_a_reason(sidecar):
    url, _ = sidecar
    for image, form, status, reason in [
        (b"not a picture", {}, 400, "not a PNG or JPEG"),
        (jpeg((960, 320))[:900], {}, 400, "damaged"),
        (jpeg((64, 48)), {}, 400, "not a panorama"),
        (bytes(MAX_IMAGE_BYTES + 1), {}, 413, "32 MiB"),
        (None, {"score_threshold": "nan"}, 422, "score_threshold"),
        (None, {"stamp": "soon"}, 422, "stamp"),
        (None, {"stamp": "nan"}, 422, "stamp"),
        (None, {"classes_json": "{}"}, 400, "classes_json"),
        (None, {"classes": "x" * 300}, 400, "200 characters"),
    ]:
        reply = post(url, image, **{"classes": "cup", **form})
        assert (reply.status_code, reason in reply.json()["detail"]) == (status, True), reply.text
    chunks = (bytes(2**20) for _ in range(33))
    assert httpx.post(f"{url}/reload_classes", content=chunks, trust_env=False).status_code == 413
    assert post(url, classes="cup").status_code == 200


@pytest.mark.parametrize("error", [DetectorError("out of memory"), RuntimeError("bug")])
def test_a_failing_detector_is_an_outage(sidecar, error):
    url, detector = sidecar
    detector.error = error
    with pytest.raises(DetectorError, match=r"503: (out of memory|.*RuntimeError)"):
        SidecarDetector(url).detect(FRAME, ["cup"])


def test_the_client_outlives_a_restart_and_keeps_its_password():
    with running(create_app(Echo())) as url:
        client = SidecarDetector(url.replace("//", "//me:secret@"))
        assert len(client.detect(FRAME, ["cup"])) == 1
    with pytest.raises(DetectorError, match="cannot be reached") as raised:
        client.detect(FRAME, ["cup"])
    assert "secret" not in str(raised.value)
    with running(app := create_app(Echo()), httpx.URL(url).port):
        assert len(client.detect(FRAME, ["cup"])) == 1
        assert app.state.classes == ["cup"]


def older_sidecar(reply):
    """One that takes only JPEG, and its classes only through /reload_classes."""
    app = FastAPI()
    app.state.classes = None

    @app.post("/reload_classes")
    async def reload_classes(request: Request):
        app.state.classes = (await request.json())["classes"]

    @app.post("/detect")
    async def detect(request: Request):
        picture = Image.open(io.BytesIO(await (await request.form())["image"].read()))
        assert (picture.format, picture.size) == ("JPEG", (1920, 640))
        return Response(reply, 200 if app.state.classes else 400)

    return app


def test_classes_are_sent_again_after_an_unnoticed_restart():
    with running(app := older_sidecar(json.dumps(to_reply([SEAM], 1)))) as url:
        client = SidecarDetector(url)
        assert len(client.detect(FRAME, ["sofa"])) == 1
        app.state.classes = None
        assert len(client.detect(FRAME, ["sofa"])) == 1
        assert client.detect(FRAME, ["cup"]) == []


@pytest.mark.parametrize(
    "reply",
    [
        "<html>",
        "{}",
        '{"detections": [], "schema_version": "3.0.0"}',
        '{"detections": [{"label":"a", "score":1, "bbox_xyxy":[0,0,5,5], "mask_rle":"MTE="}]}',
    ],
)
def test_a_bad_reply_is_never_nothing_seen(reply):
    with running(older_sidecar(reply)) as url, pytest.raises(DetectorError, match="bad reply"):
        SidecarDetector(url).detect(FRAME, ["a"])


def test_a_silent_sidecar_times_out():
    with socket.create_server(("127.0.0.1", 0)) as silent:
        port = silent.getsockname()[1]
        with pytest.raises(DetectorError, match="XIAO_HEI_PERCEPTION_TIMEOUT"):
            SidecarDetector(f"http://127.0.0.1:{port}", timeout=0.1).detect(FRAME, ["cup"])
        with pytest.raises(InputError, match="in use"):
            serve(Echo(), "127.0.0.1", port)


@pytest.mark.parametrize("box", [[-20, 5, 30, 9], [1900, 5, 30, 9], [1900, 5, 1950, 9]])
def test_every_spelling_of_a_seam_box_is_read(box):
    (found,) = from_reply({"detections": [{"label": "a", "score": 1, "bbox_xyxy": box}]})
    assert found.bbox_xyxy == (1900, 5, 1950, 9)


@pytest.mark.parametrize(
    ("columns", "wanted"),
    [((0, 30, 1900, 1920), (1900, 1950)), ((3, 30, 1890, 1917), (1890, 1950)), ((0, 1920), None)],
)
def test_a_full_width_box_across_the_seam_is_taken_from_its_mask(columns, wanted):
    mask = np.zeros((640, 1920), bool)
    for first, last in zip(columns[::2], columns[1::2], strict=True):
        mask[5:9, first:last] = True
    box = [columns[0], 5, columns[-1], 9]
    row = {"label": "a", "score": 1, "bbox_xyxy": box}
    row["mask_rle"] = base64.b64encode(encode_rle(mask)).decode()
    (found,) = from_reply({"detections": [row]})
    assert found.bbox_xyxy[::2] == (wanted or columns)
    assert found.mask.sum() == mask.sum()


def test_the_server_does_not_import_torch():
    code = "import sys, xiao_hei_vln.perception.sidecar.server; sys.exit('torch' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0
