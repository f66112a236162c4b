"""The client against real servers. The model is tiny, so this proves the wire and the guards."""

from collections import Counter
from contextlib import closing

import numpy as np
import pytest

from tests.models.examples import TOOLS, Count, request
from tests.models.real_servers import MODEL
from tests.models.servers import KEY, settings_for
from xiao_hei_vln.errors import DetectorError
from xiao_hei_vln.messages import ImageFrame
from xiao_hei_vln.models.connect import connect
from xiao_hei_vln.models.detection.vlm_detector import VlmDetector
from xiao_hei_vln.models.request import ModelRequest

pytestmark = pytest.mark.models

SIGHTS = ["two cups", "one lamp", "three chairs", "no sofas"]


@pytest.mark.parametrize("mode", ["tools", "json"])
def test_every_reply_ends_as_a_valid_call_or_as_none(real_model, mode, request, capsys):
    system = "You count objects. Call commit_count, with a rationale of a few words."
    with closing(connect(real_model(qwen_call_mode=mode, qwen_max_output_tokens=64))) as client:
        assert client.wait_ready(120)
        questions = [f"You see {sight}. How many {sight.split()[1]}?" for sight in SIGHTS]
        receipts = [client.call(ModelRequest(system, user, TOOLS[:1])) for user in questions]
        assert client.state() == "ready"
    for receipt in receipts:
        assert not receipt.outage, receipt.error
        assert receipt.served_model.startswith(MODEL)
        assert receipt.input_tokens > 0
        assert KEY not in receipt.model_dump_json()
        if receipt.call:
            Count.model_validate(receipt.call.args, strict=True)
    if mode == "json":
        assert any(receipt.call for receipt in receipts)
    with capsys.disabled():
        print(f"\n{request.node.callspec.id}: {dict(Counter(r.status for r in receipts))}")


def test_a_reply_cut_at_the_cap_never_acts(real_model):
    with closing(connect(real_model(qwen_call_mode="json", qwen_max_output_tokens=16))) as client:
        receipt = client.call(request())
    assert (receipt.call, receipt.status) == (None, "needs_revision")
    assert receipt.attempts[0].cut_off


def test_a_model_without_vision_is_no_detector(real_model):
    frame = ImageFrame.from_rgb(np.zeros((640, 1920, 3), np.uint8))
    with closing(connect(real_model())) as client, pytest.raises(DetectorError, match="vision"):
        VlmDetector(client).detect(frame, ["chair"])


def test_a_decision_goes_on_without_its_picture(real_model):
    with closing(connect(real_model(qwen_max_output_tokens=16))) as client:
        receipt = client.call(request(images=[np.zeros((64, 64, 3), np.uint8)]))
    assert not receipt.outage, receipt.error
    assert [attempt.images_sent for attempt in receipt.attempts[:2]] == [1, 0]


def test_a_prompt_past_the_context_is_refused_and_not_cut(real_model):
    long = ModelRequest("Count.", "There is 1 cup, and 2 more. " * 900, TOOLS)
    with closing(connect(real_model(qwen_max_output_tokens=16, qwen_max_model_len=1024))) as client:
        assert client.call(long).cause == "context"
        assert client.state() == "ready"


def test_ollama_names_the_model_to_pull(real_ollama):
    with closing(connect(settings_for("ollama", real_ollama))) as client:
        receipt = client.call(request())
    assert receipt.cause == "model"
    assert "ollama pull qwen3.5:9b" in receipt.error
    assert MODEL in receipt.error


def test_llama_server_rejects_a_wrong_key(real_llama_server):
    settings = settings_for("vllm", f"{real_llama_server}/v1", qwen_api_key="not-the-key")
    with closing(connect(settings)) as client:
        assert client.call(request()).cause == "key"
