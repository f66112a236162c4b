"""The Qwen image, built by the Dockerfile's own steps. It fetches packages from the index.

vLLM is a stand-in. torch is borrowed from this environment. Without one, there is no detector.
"""

import json
from importlib import metadata
from importlib.util import find_spec

import pytest

from tests.ros.rehearsal import PYTHON, Image, hub, write_wheel
from tests.ros.stand_in import vllm_program
from xiao_hei_vln.models.providers.vllm_process import DEFAULT_MODEL, VLLM_VERSION
from xiao_hei_vln.perception.detectors.loading import CPU_MODEL

pytestmark = pytest.mark.slow

HAS_TORCH = bool(find_spec("torch") and find_spec("transformers"))
QWEN = {"config.json": b"{}", "model.safetensors": b"weights" * 1000}
FETCH = "import huggingface_hub as hub; hub.snapshot_download('Qwen/Qwen3.5-4B', cache_dir='again')"


def tiny_detector(folder):
    import transformers

    from tests.perception.test_model_families import save_owl

    save_owl(transformers, "OwlViT", folder)
    return {path.name: path.read_bytes() for path in folder.iterdir()}


def lend_torch(image, wheels):
    """As a wheel of the version that the Dockerfile asks for, which only points at the real one."""
    files = {}
    if HAS_TORCH:
        (lent := image.root / "lent").mkdir()
        for name in ("torch", "sympy", "mpmath"):
            package = metadata.distribution(name)
            for top in {file.parts[0] for file in package.files if file.suffix == ".py"} - {".."}:
                (lent / top).symlink_to(package.locate_file(top))
        files["lent.pth"] = str(lent)
    write_wheel(wheels, "torch", "2.10.999", files)


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    from xiao_hei_vln.cli.main import main

    folder = tmp_path_factory.mktemp("rehearsal")
    image, context, wheels = Image(folder / "image"), folder / "kit/ai_module", folder / "wheels"
    for path in (wheels, context / "src/broken"):
        path.mkdir(parents=True)
    (context / "src/broken/setup.py").write_text("raise SystemExit('needs a library')")
    (context / "src/broken/package.xml").write_text("<package><name>broken</name>")
    with pytest.MonkeyPatch.context() as patch, pytest.raises(SystemExit, match="0"):
        patch.chdir(folder)
        main(["kit", "kit", "--responder", "qwen"])
    launcher = context / "src/dummy_vlm/scripts/dummyVLM"
    launcher.write_text(image.here(launcher.read_text()))

    program = {f"vllm-{VLLM_VERSION}.data/scripts/vllm": vllm_program()}
    write_wheel(wheels, "vllm", VLLM_VERSION, program)
    lend_torch(image, wheels)
    (wheels / "no-index.toml").write_text(f"no-index = true\nfind-links = [{str(wheels)!r}]")
    models = {DEFAULT_MODEL: QWEN, CPU_MODEL: tiny_detector(folder / "owl") if HAS_TORCH else {}}
    with hub(models) as server:
        image.environment |= {
            "HF_ENDPOINT": server.url,
            "PIP_FIND_LINKS": str(wheels),
            "UV_CONFIG_FILE": str(wheels / "no-index.toml"),
        }
        image.build(context)
        yield image, server


def test_the_system_has_the_old_packages_and_our_environment_sees_none_of_them(built):
    image, _ = built
    versions = "import brotli, numpy; print(brotli.__version__, numpy.__version__)"
    assert image.run(f"python3 -c '{versions}'").stdout.split() == ["1.1.0", "1.26.4"]
    ours = "source /opt/ros/jazzy/setup.bash; /opt/xiao-hei/venv/bin/python -c"
    brotli, numpy = image.run(f"{ours} '{versions}'").stdout.split()
    assert (brotli >= "1.2", numpy) == (True, "1.26.4")
    assert "No module named" in image.run(f"{ours} 'import colcon_core'").stdout


def test_the_weights_came_in_brotli_which_the_systems_own_would_have_failed_on(built):
    image, server = built
    assert any(DEFAULT_MODEL in path for path in server.in_brotli)
    (weights,) = image.root.glob("opt/xiao-hei/models/hub/*Qwen*/snapshots/*/model.safetensors")
    assert weights.read_bytes() == QWEN["model.safetensors"]
    system = f"{image.root}/usr/lib/{PYTHON}/site-packages"
    leaking = image.run(f'/opt/xiao-hei/venv/bin/python -c "{FETCH}"', PYTHONPATH=system)
    assert "takes no keyword arguments" in leaking.stdout


def test_with_no_environment_and_no_hub_the_preflight_starts_on_the_top_rung(built):
    image, server = built
    fetched = len(server.in_brotli)
    isolated = f"HOME=$HOME HF_ENDPOINT={server.url} ROS_AUTOMATIC_DISCOVERY_RANGE=LOCALHOST"
    done = image.run(f"env -i {isolated} ROS_DOMAIN_ID=38 /usr/local/bin/xiao-hei check --json")
    rows = json.loads(done.stdout.splitlines()[-1])["findings"]
    fine, failed = ({row["part"] for row in rows if row["level"] == x} for x in ("ok", "FAIL"))
    assert fine >= {"weights", "model", "ros", "ladder"}, rows
    assert (failed, "stand-in" in fine) == (set() if HAS_TORCH else {"stand-in"}, HAS_TORCH), rows
    assert f"look with boxes from {DEFAULT_MODEL}" in rows[-1]["text"]
    assert len(server.in_brotli) == fetched
    assert "'HF_HUB_OFFLINE': '1'" in image.run("cat ~/xiao_hei_runs/vllm.log").stdout
