"""What each client sends, and what the receipt keeps."""

import json
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import numpy as np
import pytest

from tests.models.examples import COUNT, TOOLS, connected, request
from tests.models.servers import KEY, WIRES, Answer, ModelServer, Raw, settings_for
from tests.models.wires import error
from xiao_hei_vln.errors import InputError
from xiao_hei_vln.models import pacing
from xiao_hei_vln.models.connect import connect
from xiao_hei_vln.models.pacing import Breaker, RateLimit
from xiao_hei_vln.models.receipts import Receipt
from xiao_hei_vln.models.replies import NoReply
from xiao_hei_vln.models.request import ModelRequest, ToolCall, estimate_tokens
from xiao_hei_vln.settings import Settings

RED = np.full((640, 1920, 3), (200, 0, 0), np.uint8)


@pytest.mark.parametrize(
    ("wire", "mode"), [*((wire, "tools") for wire in WIRES), ("vllm", "json"), ("ollama", "json")]
)
def test_the_receipt_holds_exactly_what_the_server_saw(wire, mode, tmp_path):
    kept = []
    with connected(wire, qwen_call_mode=mode) as (server, client):
        client.on_receipt = kept.append
        receipt = client.call(request(images=[RED]))
    (seen,) = server.seen
    assert kept == [receipt]
    assert (receipt.call, receipt.status, receipt.repairs) == (COUNT, "accepted", [])
    assert (receipt.system, receipt.user) == (seen.system, seen.user)
    assert [tool["function"]["name"] for tool in receipt.tools] == list(seen.tools)
    assert seen.json_mode == (mode == "json")
    assert receipt.input_tokens == seen.tokens <= estimate_tokens(request(images=[RED]), 1280)
    assert receipt.served_model.startswith(seen.model)
    assert "A dozen cups." in receipt.attempts[0].raw
    assert seen.images[0].shape == (427, 1280, 3)
    assert np.allclose(seen.images[0][200, 600], (200, 0, 0), atol=3)

    stored = json.loads(receipt.model_dump_json())
    assert receipt.images[0].jpeg == seen.jpegs[0] and "jpeg" not in stored["images"][0]
    assert stored["format_version"] == 1
    assert Receipt.model_validate(stored).call == COUNT


def test_the_estimate_counts_characters_and_patches():
    base = estimate_tokens(ModelRequest("", "", TOOLS))
    assert base > estimate_tokens(ModelRequest("", "", TOOLS[:1]))
    assert estimate_tokens(ModelRequest("abc", "d" * 297, TOOLS)) == base + 100
    assert estimate_tokens(ModelRequest("", "", TOOLS, [RED])) == base + 60 * 20
    assert estimate_tokens(ModelRequest("", "", TOOLS, [RED]), 960) == base + 30 * 10


def test_images_shrink_until_even_a_retry_fits_the_context():
    large = request(images=[np.zeros((1280, 1280, 3), np.uint8)] * 3)
    with connected("vllm") as (server, client):
        server.script("No.")
        assert client.spare_tokens(large) < 0
        assert client.call(large).call == COUNT
    assert 3500 < server.seen[1].tokens + 256 <= 4096


@pytest.mark.parametrize("wire", ["vllm", "ollama"])
def test_qwen_settings_reach_every_request(wire):
    options = {"qwen_temperature": 0.7, "qwen_seed": 5, "qwen_max_output_tokens": 100}
    with connected(wire, **options) as (server, client):
        for purpose in ("decide", "classify", "boxes"):
            client.call(request(purpose=purpose))
    assert [seen.max_tokens for seen in server.seen] == [100, 300, 800]
    sent = server.seen[0].body.get("options", server.seen[0].body)
    wanted = {"temperature": 0.7, "seed": 5, "top_p": 0.8, "top_k": 20, "presence_penalty": 1.5}
    assert wanted.items() <= sent.items()


@pytest.mark.parametrize(
    ("model", "budget", "thinking"),
    [
        ("gemini-3.5-flash-lite", None, "minimal"),
        ("gemini-3.6-flash", None, "minimal"),
        ("gemini-3.8-flash", None, "low"),
        ("gemini-4-hydrogen", None, "low"),
        ("gemini-2.5-pro", None, "128"),
        ("gemini-3.6-flash", 512, "512"),
    ],
)
def test_gemini_thinks_as_little_as_the_model_allows(model, budget, thinking):
    options = {"gemini_model": f"models/{model}", "gemini_thinking_budget": budget}
    with connected("gemini", server={"models": [model]}, **options) as (server, client):
        assert client.call(request()).call == COUNT
    config = server.seen[0].body["generationConfig"]
    assert [str(value).lower() for value in config["thinkingConfig"].values()] == [thinking]
    assert "temperature" not in config


def test_a_refused_thinking_level_is_not_sent_again():
    with connected("gemini") as (server, client):
        server.script(error("gemini", 400, "Thinking level MINIMAL is not supported."))
        assert client.call(request()).call == client.call(request()).call == COUNT
    assert ["MINIMAL" in json.dumps(seen.body) for seen in server.seen] == [True, False, False]


@pytest.mark.parametrize("suffix", ["/", "/v1/"])
@pytest.mark.parametrize("wire", WIRES)
def test_a_base_url_works_in_any_spelling_and_past_a_proxy_setting(wire, suffix, monkeypatch):
    with ModelServer(wire, lambda seen: COUNT) as server, ModelServer(wire) as proxy:
        monkeypatch.setenv("HTTP_PROXY", proxy.url)
        monkeypatch.setenv("NO_PROXY", "")
        monkeypatch.setenv("no_proxy", "")
        with closing(connect(settings_for(wire, server.url + suffix))) as client:
            assert client.call(request()).call == COUNT
    assert not proxy.paths


@pytest.mark.parametrize("wire", ["vllm", "ollama"])
def test_a_password_in_the_url_is_sent_but_never_shown(wire, caplog):
    caplog.set_level("DEBUG")
    with ModelServer(wire, lambda seen: error(wire, 400, "opensesame?"), key=None) as server:
        url = server.url.replace("//", "//robot:opensesame@")
        with closing(connect(settings_for(wire, url))) as client:
            receipt = client.call(request())
    assert server.seen[0].headers["authorization"] == "Basic cm9ib3Q6b3BlbnNlc2FtZQ=="
    assert "opensesame" not in receipt.model_dump_json() + caplog.text


def test_a_prompt_that_ollama_has_cut_is_not_acted_on():
    call = {"function": {"name": COUNT.name, "arguments": COUNT.args}}
    cut = Raw(200, {"message": {"tool_calls": [call]}, "done": True, "prompt_eval_count": 4096})
    with connected("ollama", lambda seen: cut) as (_, client):
        assert client.call(request()).cause == "context"


def test_an_openai_key_in_the_environment_stays_there(monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", KEY)
    with connected("vllm", server={"key": None}, qwen_api_key=None) as (server, client):
        client.call(request())
    assert KEY not in json.dumps(server.seen[0].headers)


@pytest.mark.parametrize(
    ("options", "named"),
    [
        ({"responder": "gemini"}, "GEMINI_API_KEY"),
        ({"responder": "gemini", "gemini_api_key": "abc\ndef"}, "XIAO_HEI_GEMINI_API_KEY"),
        ({"responder": "qwen", "qwen_ollama_base_url": "http://127.0.0.1:port"}, "OLLAMA_BASE_URL"),
        ({"responder": "qwen", "qwen_vllm_base_url": "http://"}, "VLLM_BASE_URL"),
    ],
)
def test_a_bad_setting_is_named(options, named):
    with pytest.raises(InputError, match=named):
        connect(Settings(**options))


@pytest.mark.slow
def test_the_rules_need_no_client_and_import_no_provider():
    code = (
        "import sys; from xiao_hei_vln.models import connect; from xiao_hei_vln import settings;"
        "assert connect.connect(settings.Settings()) is None;"
        "assert not {'openai', 'ollama', 'google.genai'} & set(sys.modules)"
    )
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0


def test_a_decision_goes_on_without_pictures_that_the_model_cannot_see():
    def blind(seen):
        return error("vllm", 400, "It is not a multimodal model") if seen.images else COUNT

    with connected("vllm", blind) as (server, client):
        receipts = [client.call(request(images=[RED[:64, :64]])) for _ in range(2)]
    assert [(r.call, r.status) for r in receipts] == [(COUNT, "repaired")] * 2
    assert [len(seen.images) for seen in server.seen] == [1, 0, 0]
    assert "No picture" in server.seen[2].user


def test_a_server_that_refuses_two_pictures_is_still_shown_one():
    def limited(seen):
        return (
            error("vllm", 400, "At most 1 image(s) may be provided") if seen.images[1:] else COUNT
        )

    with connected("vllm", limited) as (server, client):
        for count in (2, 1):
            assert client.call(request(images=[RED[:64, :64]] * count)).call == COUNT
    assert [len(seen.images) for seen in server.seen] == [2, 0, 1]


@pytest.mark.parametrize("wire", WIRES)
def test_calls_side_by_side_each_get_their_own_reply(wire):
    def echo(seen):
        return ToolCall("commit_count", {"value": int(seen.user), "rationale": ""})

    with connected(wire, echo) as (_, client), ThreadPoolExecutor(4) as pool:
        receipts = pool.map(client.call, [ModelRequest("", str(n), TOOLS) for n in range(8)])
        assert [receipt.call.args["value"] for receipt in receipts] == list(range(8))


def test_closing_ends_a_call_under_way():
    with connected("vllm", lambda seen: Answer(delay=600), qwen_timeout=600) as (_, client):
        threading.Timer(0.1, client.close).start()
        assert client.call(request()).outage
        assert client.state() == "down"


def test_all_purposes_share_one_rate_limit_that_yields_to_the_deadline():
    with connected("gemini", gemini_rpm=2) as (server, client):
        client.allow(40)
        receipts = [client.call(request(purpose=p)) for p in ("boxes", "classify", "decide")]
    assert [receipt.cause for receipt in receipts] == [None, None, "rate_limit"]
    assert len(server.seen) == 2


@pytest.mark.parametrize("per_minute", [0.5, 5, 7.5])
def test_no_minute_holds_more_than_the_limit(per_minute):
    now, sent = [0.0], []
    limit = RateLimit(per_minute, lambda: now[0])
    while len(sent) < 40:
        if wait := limit.take():
            now[0] += wait
        else:
            sent.append(now[0])
    assert max(sum(t <= other <= t + 60 for other in sent) for t in sent) <= max(1, per_minute)
    assert sent[-1] <= 40 / (int(per_minute) or per_minute) * pacing.MINUTE


def test_the_breaker_pauses_for_longer_each_time_until_a_reply_comes():
    now = [0.0]
    breaker = Breaker(lambda: now[0])

    def pause():
        breaker.record(NoReply("key", ""))
        start = now[0]
        while breaker.failure():
            now[0] += 1
        return now[0] - start

    assert [pause() for _ in range(5)] == [20, 40, 80, 160, 160]
    breaker.reset()
    assert pause() == 20
