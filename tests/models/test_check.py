import json

import pytest

from tests.models.faults import as_xml
from tests.models.servers import KEY, WIRES, Answer, ModelServer, closed_url
from tests.models.test_fallback import Local
from tests.models.wires import error
from xiao_hei_vln.cli import check
from xiao_hei_vln.models import warm_up
from xiao_hei_vln.models.detection import factory
from xiao_hei_vln.models.request import ToolCall
from xiao_hei_vln.ros import preflight
from xiao_hei_vln.ros.config import RosSettings
from xiao_hei_vln.settings import Settings

REAL_PROBE = preflight._ASK_ROS


@pytest.fixture(autouse=True)
def _bare_machine(monkeypatch):
    """No ROS and no torch, whatever this machine has."""
    monkeypatch.setattr(preflight, "_ASK_ROS", "raise SystemExit('rclpy cannot be imported')")
    monkeypatch.setattr(preflight, "_ASK_RATES", "print({})")
    for module in (check, preflight, factory):
        monkeypatch.setattr(module, "find_spec", lambda name: None)
    for name in ("RMW_IMPLEMENTATION", "FASTDDS_BUILTIN_TRANSPORTS"):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setattr(warm_up, "PATIENCE_SECONDS", 0.05)


def sighted(seen):
    row = seen.images[0][100] if seen.images else [(0, 0, 9)] * 400
    left, right = (("red", "green", "blue")[list(p).index(max(p))] for p in (row[50], row[350]))
    return ToolCall("report_colours", {"left": left, "right": right})


@pytest.fixture
def run(cli, monkeypatch):
    def against(wire, answer=sighted, *flags, environment=(), **options):
        with ModelServer(wire, answer, **options) as server:
            for name, value in {**server.environment(), **dict(environment)}.items():
                monkeypatch.setenv(name, value)
            status, out, err = cli("check", *flags)
        assert KEY not in out + err
        return status, out, server

    return against


def test_absent_optional_parts_do_not_fail_the_default_responder(cli):
    status, out, _ = cli("check", "--json")
    report = json.loads(out)
    assert (status, report["ok"]) == (0, True)
    notes = {row["part"]: row["text"] for row in report["findings"] if row["level"] == "note"}
    assert "pip install" in notes["detector"]
    assert "xiao-hei node" in notes["ros"]


@pytest.mark.parametrize("wire", WIRES)
def test_a_working_model_passes_in_one_call(run, wire):
    status, out, server = run(wire)
    assert (status, len(server.seen)) == (0, 1)
    assert "valid tool call" in out
    assert "named both colours" in out


@pytest.mark.parametrize("wire", WIRES)
def test_a_bad_key_is_named(run, wire):
    status, out, _ = run(wire, key="another")
    assert status == 1
    assert "rejected the API key" in out


@pytest.mark.parametrize(
    ("wire", "advice"),
    [("vllm", "it serves: other"), ("ollama", "ollama pull mine"), ("gemini", "GEMINI_MODEL")],
)
def test_a_wrong_model_name_is_named(run, wire, advice):
    status, out, _ = run(wire, models=["other"], environment={"XIAO_HEI_QWEN_MODEL": "mine"})
    assert status == 1
    assert advice in out


@pytest.mark.parametrize(
    ("answer", "wanted"),
    [
        (lambda seen: error("vllm", 400, "tool choice requires --tool-call-parser to be set"), 1),
        (lambda seen: "Green and red.", 1),
        (lambda seen: as_xml(sighted(seen)), 0),
    ],
)
def test_a_tool_parser_that_is_off_is_named(run, answer, wanted):
    status, out, _ = run("vllm", answer)
    assert status == wanted
    assert "--tool-call-parser qwen3_coder" in out
    assert "XIAO_HEI_QWEN_CALL_MODE=json" in out


def test_a_model_without_vision_fails_when_it_is_also_the_eyes(run):
    def blind(seen):
        return error("vllm", 400, "not a multimodal model") if seen.images else sighted(seen)

    status, out, _ = run("vllm", blind, environment={"XIAO_HEI_SHOW_IMAGES": "false"})
    assert status == 1
    assert "has no vision" in out


def test_a_model_that_ignores_the_picture_is_doubted(run):
    _, out, _ = run("ollama", lambda s: ToolCall("report_colours", {"left": "a", "right": "b"}))
    assert "may have no vision" in out


@pytest.mark.parametrize(("ends", "wanted"), [(True, 0), (False, 1)])
def test_a_model_that_thinks_although_told_not_to_is_named(run, ends, wanted):
    def answer(seen):
        calls, finish = ([sighted(seen)], None) if ends else ([], "length")
        return Answer(calls, reasoning="Left first.", finish=finish)

    status, out, _ = run("ollama", answer)
    assert (status, "thinks although told not to" in out) == (wanted, True)


@pytest.mark.parametrize("wire", WIRES)
def test_think_turns_thinking_on_and_shows_it(run, wire):
    def answer(seen):
        return Answer([sighted(seen)], reasoning="Left looks grassy.\x1b[2J")

    status, out, server = run(wire, answer, "--think", think=True)
    assert (status, server.seen[0].max_tokens) == (0, 2048)
    assert "Left looks grassy." in out
    assert "\x1b" not in out


@pytest.mark.parametrize("name", ["QWEN_VLLM_BASE_URL", "PERCEPTION_BASE_URL"])
def test_a_configured_server_that_is_absent_fails(cli, monkeypatch, name):
    url = closed_url()
    monkeypatch.setenv(f"XIAO_HEI_{name}", url)
    status, out, _ = cli("check", "--responder", "qwen" if "QWEN" in name else "perception")
    assert status == 1
    assert url in out


def test_a_missing_key_is_bad_input(cli):
    status, _, err = cli("check", "--responder", "gemini")
    assert status == 2
    assert "GEMINI_API_KEY" in err


def test_the_rmw_is_reported_and_one_that_does_not_load_fails(cli, monkeypatch):
    monkeypatch.setattr(preflight, "_ASK_ROS", "print('rmw_fastrtps_cpp')")
    assert "FASTDDS_BUILTIN_TRANSPORTS=UDPv4" in cli("check")[1]
    monkeypatch.setenv("RMW_IMPLEMENTATION", "rmw_absent")
    monkeypatch.setattr(preflight, "_ASK_ROS", "raise SystemExit('cannot load librmw_absent.so')")
    status, out, _ = cli("check")
    assert status == 1
    assert "rmw_absent, which does not load" in out


def findings(cli, *flags):
    status, out, _ = cli("check", "--json", *flags)
    rows = json.loads(out)["findings"]
    return status, [f"{row['level']} {row['part']} {row['text']}" for row in rows]


@pytest.fixture
def gpu(tmp_path, monkeypatch):
    """A machine whose `nvidia-smi` prints what it is given, and which has torch for CUDA 13."""
    monkeypatch.setenv("PATH", str(tmp_path))
    monkeypatch.setattr(preflight, "find_spec", lambda name: True)
    monkeypatch.setattr(preflight, "_has", lambda package: package == "nvidia-cuda-runtime")

    def report(line, **settings):
        (tmp_path / "nvidia-smi").write_text(f"#!/bin/sh\necho '{line}'\n")
        (tmp_path / "nvidia-smi").chmod(0o755)
        return {row.part: row for row in preflight.check_gpu(Settings(**settings))}

    return report


def test_the_driver_is_held_against_torchs_cuda(gpu):
    assert gpu("RTX 4090 Laptop GPU, 580.65, 16384, 13000")["gpu"].level == "ok"
    assert "needs 580 or later" in gpu("RTX 4090 Laptop GPU, 570.86, 16384, 13000")["gpu"].text
    assert "vLLM cannot start" in gpu("No devices were found", responder="qwen")["gpu"].text


@pytest.mark.parametrize(
    ("choice", "level", "budget"),
    [
        ({}, "ok", "is 11.5 for vLLM."),
        ({"detector": "local"}, "FAIL", "is 11.5 for vLLM and 2.0 for the detector."),
        ({"qwen_gpu_mem_util": 0.85}, "FAIL", "is 13.6 for vLLM."),
    ],
)
def test_free_memory_is_held_against_the_budget(gpu, tmp_path, choice, level, budget):
    with (tmp_path / "model.safetensors").open("wb") as sparse:
        sparse.truncate(9 * 2**30)
    qwen = {"responder": "qwen", "qwen_model": str(tmp_path), "qwen_gpu_mem_util": 0.65}
    memory = gpu("A GPU, 580.65, 16384, 13312", fallback=True, **qwen | choice)["memory"]
    assert (memory.level, budget in memory.text, "13.0 of 16.0" in memory.text) == (level, 1, 1)


def test_a_download_with_a_shard_missing_is_no_copy_of_the_weights(tmp_path, monkeypatch):
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_CACHE", str(tmp_path))
    repository = tmp_path / "models--Qwen--Qwen3.5-4B"
    (snapshot := repository / "snapshots/abc").mkdir(parents=True)
    (repository / "refs").mkdir()
    (repository / "refs/main").write_text("abc")
    (snapshot / "config.json").write_text("{}")
    (snapshot / "model.safetensors.index.json").write_text('{"weight_map": {"w": "one"}}')
    asked = Settings(responder="qwen"), RosSettings(competition=True)
    assert [row.level for row in preflight.check_weights(*asked)] == ["FAIL"]
    (snapshot / "one").touch()
    assert [row.level for row in preflight.check_weights(*asked)] == ["ok"]


def test_a_small_buffer_and_slow_or_absent_topics_are_named(cli, monkeypatch, tmp_path):
    rates = json.dumps({"image": 0.5, "odometry": 200, "terrain": 0, "terrain_ext": 0})
    monkeypatch.setattr(preflight, "_ASK_ROS", "print('rmw_cyclonedds_cpp')")
    monkeypatch.setattr(preflight, "_ASK_RATES", f"print({rates!r})")
    monkeypatch.setattr(preflight, "RMEM_MAX", tmp_path / "rmem_max")
    preflight.RMEM_MAX.write_text("212992\n")
    status, lines = findings(cli)
    assert status == 1
    assert "sysctl net.core.rmem_max" in lines[-5]
    assert lines[-4:] == [
        "note topics /camera/image at 0.5 Hz, which is low: 3 Hz or more is usual.",
        "ok topics /state_estimation at 200.0 Hz.",
        "FAIL topics /terrain_map at 0.0 Hz, and the agent needs it.",
        "note topics /terrain_map_ext at 0.0 Hz.",
    ]


def test_in_competition_it_says_which_detector_the_node_would_start_on(cli, run, monkeypatch):
    monkeypatch.setenv("XIAO_HEI_ROS_COMPETITION", "true")
    monkeypatch.setattr(preflight, "_ASK_ROS", "print('rmw_cyclonedds_cpp')")
    status, lines = findings(cli, "--responder", "gemini")
    assert (status, lines[0][:31]) == (1, "FAIL model Gemini is not set up")
    assert lines[-1].endswith("the rules deciding, and look with nothing.")

    monkeypatch.setattr(factory, "find_spec", lambda name: True)
    monkeypatch.setattr(factory, "LocalDetector", Local)
    assert findings(cli, "--responder", "gemini")[1][-1].endswith("and look with Local.")
    status, out, _ = run("gemini")
    assert (status, "ok   stand-in It answers: Local" in out) == (0, True)
    assert "with gemini-3.5-flash-lite deciding, and look with boxes from gemini" in out


@pytest.mark.ros
def test_real_rclpy_is_found(cli, monkeypatch):
    monkeypatch.setattr(preflight, "_ASK_ROS", REAL_PROBE)
    assert "rclpy imports, with rmw_" in cli("check")[1]


@pytest.mark.parametrize(
    ("given", "level", "words"),
    [
        ({}, "ok", "about 280 requests, and a free key gets 500 a day"),
        ({"GEMINI_MODEL": "gemini-3.6-flash"}, "FAIL", "a free key gets 20 a day"),
        ({"GEMINI_MODEL": "gemini-3.6-flash", "GEMINI_RPD": "9000"}, "ok", "allows 9000 a day"),
        ({"GEMINI_RPD": "200"}, "FAIL", "allows 200 a day"),
        ({"GEMINI_RPD": "200", "DETECTOR": "local"}, "ok", "about 120 requests"),
        ({"GEMINI_MODEL": "gemini-4-neon"}, "note", "may have no free tier"),
    ],
)
def test_a_rounds_requests_are_held_against_geminis_limits(cli, monkeypatch, given, level, words):
    for name, value in {"ROS_COMPETITION": "true", **given}.items():
        monkeypatch.setenv(f"XIAO_HEI_{name}", value)
    (line, *_) = (row for row in findings(cli, "--responder", "gemini")[1] if " quota " in row)
    assert line.startswith(level) and words in line


def test_an_option_that_the_server_refuses_is_named_and_fails_nothing(run):
    def refuse(body):
        return error("vllm", 404, "No support for tool_choice") if "tool_choice" in body else None

    status, out, _ = run("vllm", software="a gateway", refuse=refuse)
    assert (status, "The server refuses a forced call" in out) == (0, True)


def test_a_cold_compile_cache_is_named(tmp_path, monkeypatch):
    monkeypatch.setenv("VLLM_CACHE_ROOT", str(tmp_path))
    settings = Settings(responder="qwen")
    (compiled := tmp_path / "torch_compile_cache/5f3a").mkdir(parents=True)
    assert [row.level for row in preflight.check_compile_cache(settings)] == ["note"]
    (compiled / "graph.py").touch()
    assert [row.level for row in preflight.check_compile_cache(settings)] == ["ok"]
