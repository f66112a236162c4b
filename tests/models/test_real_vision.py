"""Real pictures to a real vision model. It is tiny, so this proves the wire and the guards."""

from collections import Counter
from contextlib import closing, suppress

import numpy as np
import pytest
from PIL import Image

from tests.models.real_servers import CALL_SECONDS, real_vision_server  # noqa: F401
from tests.models.servers import settings_for
from xiao_hei_vln.errors import DetectorError
from xiao_hei_vln.evals.regression.points import PICTURED, load_points
from xiao_hei_vln.messages import ImageFrame
from xiao_hei_vln.models.connect import connect
from xiao_hei_vln.models.detection.vlm_detector import VlmDetector
from xiao_hei_vln.prompts.render import Prompts

pytestmark = pytest.mark.models

# A picture takes 20 s of one core.
CASES = ("naming-1", "naming-4", "sound-1", "looks-1", "door-1", "doubled-1")


@pytest.fixture
def client(real_vision_server):  # noqa: F811
    # Its template has no tools, so calls are asked for as JSON.
    options = {
        "qwen_call_mode": "json",
        "qwen_timeout": 4 * CALL_SECONDS,
        "qwen_max_output_tokens": 48,
    }
    with closing(connect(settings_for("vllm", real_vision_server, **options))) as client:
        assert client.wait_ready(120)
        yield client


def report(what, receipts, capsys):
    for receipt in receipts:
        assert not receipt.outage, receipt.error
        assert all(attempt.images_sent == len(receipt.images) > 0 for attempt in receipt.attempts)
    with capsys.disabled():
        print(f"\nSmolVLM, {what}: {dict(Counter(receipt.status for receipt in receipts))}")


def test_marked_pictures_get_a_valid_call_or_none(client, capsys):
    assert client.context_tokens == 8192
    points = [point for point in load_points([PICTURED]) if point.id in CASES]
    receipts = [client.call(point.request(Prompts(), client)) for point in points]
    right = sum(point.accepts(r.call) for point, r in zip(points, receipts, strict=True))
    report(f"{len(points)} prompt cases, {right} right", receipts, capsys)
    assert any(receipt.call for receipt in receipts)


def test_a_real_panorama_gives_boxes_or_a_clear_error(client, data, capsys):
    receipts = []
    client.on_receipt = receipts.append
    rgb = np.asarray(Image.open(data / "scenes/livingroom_3/views/view_1.jpg").convert("RGB"))
    with suppress(DetectorError):
        found = VlmDetector(client).detect(ImageFrame.from_rgb(rgb), ["sofa"])
        assert {item.label for item in found} <= {"sofa"}
    assert receipts
    report("boxes", receipts, capsys)
