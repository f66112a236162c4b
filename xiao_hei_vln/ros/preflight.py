"""What `xiao-hei check` finds out about the machine: its GPU, weights, ROS and topics."""

from __future__ import annotations

import json
import os
import subprocess
import sys
from collections.abc import Iterator
from importlib import metadata
from importlib.util import find_spec
from pathlib import Path

from xiao_hei_vln.models.detection.factory import detector_kind, detector_may_use_gpu, local_models
from xiao_hei_vln.models.diagnosis import Finding, Level
from xiao_hei_vln.models.providers.vllm_process import DEFAULT_MODEL, cache_bytes, starts_vllm
from xiao_hei_vln.models.providers.weights import local_copy
from xiao_hei_vln.robot.profile import RobotProfile, RosNames
from xiao_hei_vln.ros.config import RosSettings
from xiao_hei_vln.ros.reliability import LOW_RATE_HZ
from xiao_hei_vln.ros.sensors import NEEDED
from xiao_hei_vln.settings import Settings

GIB = 2**30
# Estimates: the CUDA context, activations and graphs, and the local detector with its own.
VLLM_OVERHEAD_GIB = 1.5
DETECTOR_GIB = 2.0
# The oldest NVIDIA driver for each CUDA, by the name of the runtime's package that torch needs.
_DRIVERS = {"nvidia-cuda-runtime-cu12": 525, "nvidia-cuda-runtime": 580}
_ASK_GPU = "--query-gpu=name,driver_version,memory.total,memory.free"

RMEM_MAX = Path("/proc/sys/net/core/rmem_max")
PANORAMA_BYTES = 1920 * 640 * 3
PROBE_SECONDS = 60
KIT_RMW = "rmw_cyclonedds_cpp"
# In processes of their own, since a wrong RMW_IMPLEMENTATION makes the import exit.
_ASK_ROS = (
    "from xiao_hei_vln.ros import require_ros; require_ros(); "
    "from rclpy.utilities import get_rmw_implementation_identifier as rmw; print(rmw())"
)
_ASK_RATES = "from xiao_hei_vln.ros.rates import main; main()"
_ASK_ROBOT = (
    "from xiao_hei_vln.ros.rgbd import require_nav2; require_nav2(); "
    "from xiao_hei_vln.ros.rgbd.probe import main; main()"
)


def check_gpu(settings: Settings) -> Iterator[Finding]:
    """Call it before any model is loaded, and with Unity running."""
    detects = _has_local_detector(settings)
    if not (detects or starts_vllm(settings)):
        return
    try:
        listed = _run("nvidia-smi", _ASK_GPU, "--format=csv,noheader,nounits").stdout
        name, driver, *mebibytes = (cell.strip() for cell in listed.splitlines()[0].rsplit(",", 3))
        total, free = (float(value) / 1024 for value in mebibytes)
        driver_series = int(driver.partition(".")[0])
    except (OSError, subprocess.TimeoutExpired, ValueError, IndexError):
        lost = "vLLM cannot start, and " if starts_vllm(settings) else ""
        text = f"nvidia-smi finds no GPU, so {lost}a local detector uses the CPU."
        yield Finding("note", "gpu", f"{text} In Docker, start the kit's GPU Compose file.")
        return
    oldest = max((series for package, series in _DRIVERS.items() if _has(package)), default=0)
    if driver_series < oldest:
        text = f"{name} has driver {driver}, and this torch needs {oldest} or later."
        yield Finding("FAIL", "gpu", f"{text} Update it, or build with an older TORCH_VERSION.")
    else:
        yield Finding("ok", "gpu", f"{name}, with driver {driver}.")

    budget = {"vLLM": _vllm_gib(settings, total)} if starts_vllm(settings) else {}
    if detects and detector_may_use_gpu(settings):
        budget["the detector"] = DETECTOR_GIB
    needs = " and ".join(f"{gib:.1f} for {user}" for user, gib in budget.items())
    text = f"{free:.1f} of {total:.1f} GiB are free, and the budget is {needs}."
    if free >= sum(budget.values()):
        yield Finding("ok", "memory", text)
    else:
        advice = "Close other programs on the GPU, or choose a smaller model"
        advice += " and lower XIAO_HEI_QWEN_GPU_MEM_UTIL." if starts_vllm(settings) else "."
        yield Finding("FAIL", "memory", f"{text} {advice}")


def check_weights(settings: Settings, config: RosSettings) -> Iterator[Finding]:
    models = [settings.qwen_model or DEFAULT_MODEL] if starts_vllm(settings) else []
    if _has_local_detector(settings):
        models += [*local_models(settings), *filter(None, [settings.perception_mask_model])]
    if absent := [model for model in models if not local_copy(model)]:
        level: Level = "FAIL" if config.competition else "note"
        text = f"Not on this machine, so fetched during the run if needed: {', '.join(absent)}."
        advice = " Choose models with `xiao-hei kit`, and rebuild." if config.competition else ""
        yield Finding(level, "weights", text + advice)
    elif models:
        yield Finding("ok", "weights", f"On this machine: {', '.join(models)}.")


def check_compile_cache(settings: Settings) -> Iterator[Finding]:
    """Call it before vLLM is started, since that fills the cache."""
    if not starts_vllm(settings):
        return
    root = Path(os.environ.get("VLLM_CACHE_ROOT") or "~/.cache/vllm").expanduser()
    if any(path.is_file() for path in (root / "torch_compile_cache").rglob("*")):
        yield Finding("ok", "cache", f"vLLM has compiled kernels in {root}.")
    else:
        text = f"{root} has no compiled kernels, so vLLM's start takes minutes longer."
        advice = "This check compiles them. In Docker, keep them with `docker commit` afterwards."
        yield Finding("note", "cache", f"{text} {advice}")


def check_ros(config: RosSettings, profile: RobotProfile | None = None) -> Iterator[Finding]:
    names = profile.ros if profile and profile.kind == "rgbd" else None
    wanted = os.environ.get("RMW_IMPLEMENTATION")
    setting = f"RMW_IMPLEMENTATION is {wanted or 'not set'}"
    try:
        probe = _run(sys.executable, "-c", _ASK_ROS)
    except subprocess.TimeoutExpired:
        yield Finding("FAIL", "ros", f"Importing rclpy took over {PROBE_SECONDS} s. {setting}.")
        return
    if probe.returncode:
        reason = _last_line(probe.stderr).rpartition("InputError: ")[2].removesuffix(".")
        if wanted and wanted in probe.stderr:
            yield Finding("FAIL", "ros", f"{setting}, which does not load. Install it or unset it.")
        else:
            needed = "Only `xiao-hei node` and `xiao-hei sim` need ROS."
            level: Level = "FAIL" if config.competition or names else "note"
            yield Finding(level, "ros", f"{needed} {reason}. {setting}.")
        return
    rmw, domain = _last_line(probe.stdout), os.environ.get("ROS_DOMAIN_ID", "0")
    yield Finding("ok", "ros", f"rclpy imports, with {rmw} on domain {domain}. {setting}.")
    if names:
        yield from _check_robot(names, config)
        return
    if rmw != KIT_RMW and os.environ.get("FASTDDS_BUILTIN_TRANSPORTS") != "UDPv4":
        yield Finding(
            "note",
            "ros",
            f"The challenge kit uses {KIT_RMW}. Between containers, Fast DDS lists topics but "
            "delivers nothing unless FASTDDS_BUILTIN_TRANSPORTS=UDPv4 is set.",
        )
    yield from _check_buffer(rmw)
    yield from _check_topics(config)


def _check_robot(names: RosNames, config: RosSettings) -> Iterator[Finding]:
    try:
        probe = _run(sys.executable, "-c", _ASK_ROBOT, names.model_dump_json(), config.sensor_qos)
        yield from [Finding(**fields) for fields in json.loads(_last_line(probe.stdout))]
    except subprocess.TimeoutExpired:
        yield Finding("FAIL", "topics", f"Listening to them took over {PROBE_SECONDS} s.")
    except ValueError:
        yield Finding("FAIL", "ros", _last_line(probe.stderr).rpartition("InputError: ")[2])


def _check_buffer(rmw: str) -> Iterator[Finding]:
    if not RMEM_MAX.is_file():
        return
    allowed = int(RMEM_MAX.read_bytes())
    text = f"The host allows socket buffers of {allowed / 1e6:.1f} MB, and a panorama is 3.7 MB."
    if allowed < PANORAMA_BYTES:
        advice = "Images must be resent. On the host, run: sudo sysctl net.core.rmem_max=10485760"
        yield Finding("note", "buffer", f"{text} {advice}")
    elif rmw == KIT_RMW and not os.environ.get("CYCLONEDDS_URI"):
        advice = "Cyclone asks for less, unless CYCLONEDDS_URI names ai_module's cyclonedds.xml."
        yield Finding("note", "buffer", f"{text} {advice}")
    else:
        yield Finding("ok", "buffer", text)


def _check_topics(config: RosSettings) -> Iterator[Finding]:
    try:
        probe = _run(sys.executable, "-c", _ASK_RATES)
        rates: dict[str, float] = json.loads(_last_line(probe.stdout))
    except subprocess.TimeoutExpired:
        yield Finding("FAIL", "topics", f"Listening to them took over {PROBE_SECONDS} s.")
        return
    except ValueError:
        yield Finding("FAIL", "topics", f"They cannot be listened to: {_last_line(probe.stderr)}")
        return
    camera = rates.pop("camera", None)
    if not any(hertz for name, hertz in rates.items() if name != "question"):
        text = "No sensor is arriving. Is the system running, on this domain and middleware?"
        yield Finding("note", "topics", text)
        return
    for name, hertz in rates.items():
        text = f"{config.topic(name)} at {hertz:.1f} Hz"
        if name not in NEEDED:
            yield Finding("ok" if hertz else "note", "topics", f"{text}.")
        elif not hertz:
            yield Finding("FAIL", "topics", f"{text}, and the agent needs it.")
        elif hertz < LOW_RATE_HZ:
            yield Finding("note", "topics", f"{text}, which is low: 3 Hz or more is usual.")
        else:
            yield Finding("ok", "topics", f"{text}.")
    if camera:
        yield Finding("ok", "camera", f"Against the lidar: {camera}. The agent corrects for both.")


def _has_local_detector(settings: Settings) -> bool:
    wanted = settings.fallback or detector_kind(settings) == "local"
    return wanted and settings.responder != "dummy" and find_spec("torch") is not None


def _vllm_gib(settings: Settings, total: float) -> float:
    """What it demands to find free, or what it then takes, if that is more."""
    folder = local_copy(settings.qwen_model or DEFAULT_MODEL)
    weights = sum(file.stat().st_size for file in folder.glob("*.safetensors")) if folder else 0
    takes = (weights + cache_bytes(settings)) / GIB + VLLM_OVERHEAD_GIB
    return max(takes, settings.qwen_gpu_mem_util * total)


def _has(package: str) -> bool:
    return any(metadata.distributions(name=package))


def _run(*command: str) -> subprocess.CompletedProcess[str]:
    return subprocess.run(
        command, capture_output=True, text=True, errors="replace", timeout=PROBE_SECONDS
    )


def _last_line(text: str) -> str:
    return "".join(text.strip().splitlines()[-1:])
