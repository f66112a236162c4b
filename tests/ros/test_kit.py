import os
import shutil
import subprocess
import sys
import tomllib
from pathlib import Path

import pytest
from dotenv import dotenv_values

from xiao_hei_vln.ros.kit import contents
from xiao_hei_vln.ros.kit.install import BACKUPS

KEY = "planted-key-0123456789"
STOCK = {
    "docker/Dockerfile": "FROM stock",
    "src/dummy_vlm/CMakeLists.txt": "project(dummy_vlm)",
    "src/dummy_vlm/src/dummyVLM.cpp": "// edited by the team",
}
THEIRS = {"src/their_package/package.xml": "<package/>", "notes.txt": "theirs"}


@pytest.fixture
def kit(tmp_path):
    for name, text in {**STOCK, **THEIRS}.items():
        path = tmp_path / "the kit/ai_module" / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text)
    return tmp_path / "the kit"


def baked(kit):
    values = dotenv_values(kit / "ai_module" / contents.SETTINGS_FILE, interpolate=False)
    return {name.removeprefix("XIAO_HEI_"): value for name, value in values.items()}


def everything(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def test_the_copy_holds_all_that_its_dockerfile_copies_and_imports_by_itself(cli, kit, root):
    assert cli("kit", kit)[0] == 0
    module = kit / "ai_module"
    dockerfile = (module / "docker/Dockerfile").read_text().splitlines()
    copied = [word for line in dockerfile if line.startswith("COPY") for word in line.split()[1:-1]]
    assert all((module / word).exists() for word in copied if not word.startswith("--"))
    assert "ARG XIAO_HEI_EXTRA=sidecar,perception" in dockerfile
    assert os.access(module / "src/dummy_vlm/scripts/dummyVLM", os.X_OK)

    ours, theirs = (
        tomllib.loads((folder / "pyproject.toml").read_text())["project"]
        for folder in (root, module / "xiao_hei")
    )
    assert theirs.items() <= ours.items()
    assert {"dependencies", "optional-dependencies", "scripts"} <= theirs.keys()
    pins = (module / "xiao_hei/constraints.txt").read_text()
    assert pins.startswith("numpy==1.26") and "torch" not in pins
    code = "import xiao_hei_vln.scenes.catalog as c; c.open_scene(); print(c.__file__)"
    where = subprocess.check_output([sys.executable, "-Bc", code], cwd=module / "xiao_hei")
    assert str(module) in where.decode()


def test_replaced_files_are_kept_and_named_and_others_are_left_alone(cli, kit):
    _, output, _ = cli("kit", kit)
    (backup,) = (path for path in (kit / BACKUPS).iterdir() if path.is_dir())
    assert everything(backup) == {backup / name: text.encode() for name, text in STOCK.items()}
    assert all(name in output for name in (*STOCK, str(backup)))
    assert all((kit / "ai_module" / name).read_text() == text for name, text in THEIRS.items())
    assert not (kit / "ai_module/src/dummy_vlm/CMakeLists.txt").exists()


def test_a_second_run_moves_only_what_was_edited_since(cli, kit):
    cli("kit", kit)
    launch = kit / "ai_module/src/dummy_vlm/launch/dummy_vlm.launch"
    launch.write_text("edited")
    output = cli("kit", kit)[1]
    assert "  src/dummy_vlm/launch/dummy_vlm.launch\n" in output
    assert "Dockerfile" not in output
    assert "<launch>" in launch.read_text()


def test_nothing_is_written_through_a_link(cli, kit, tmp_path):
    elsewhere = tmp_path / "elsewhere"
    shutil.move(kit / "ai_module/src/dummy_vlm", elsewhere)
    (kit / "ai_module/src/dummy_vlm").symlink_to(elsewhere)
    before = everything(elsewhere)
    assert "  src/dummy_vlm\n" in cli("kit", kit)[1]
    assert everything(elsewhere) == before


def test_settings_are_baked_and_keys_are_not(cli, kit, monkeypatch):
    Path("my prompts").mkdir()
    Path("my prompts/system.md").write_text("Be brief.")
    Path("my prompts/.env").write_text(KEY)
    Path(".env").write_text(f"GEMINI_API_KEY={KEY}\nXIAO_HEI_PROMPT_DIR=my prompts\n")
    monkeypatch.setenv("XIAO_HEI_QWEN_API_KEY", KEY)
    monkeypatch.setenv("XIAO_HEI_GEMINI_BASE_URL", f"http://me:{KEY}@127.0.0.1:9?key={KEY}")
    monkeypatch.setenv("XIAO_HEI_VLM_LOG_DIR", "here")
    monkeypatch.setenv("XIAO_HEI_ROS_LAUNCH_MARGIN", "45")
    status, output, _ = cli("kit", kit, "--responder", "gemini", "--model", "m", "--camera", "real")
    assert status == 0
    assert baked(kit) == {
        "RESPONDER": "gemini",
        "GEMINI_MODEL": "m",
        "GEMINI_BASE_URL": "http://127.0.0.1:9",
        "DETECTOR": "vlm",
        "CAMERA": "real",
        "PROMPT_DIR": "/opt/xiao-hei/src/local/prompt_dir/my prompts",
        "ROS_COMPETITION": "true",
        "ROS_LAUNCH_MARGIN": "45.0",
    }
    assert (kit / "ai_module/xiao_hei/local/prompt_dir/my prompts/system.md").is_file()
    assert "ARG XIAO_HEI_EXTRA=sidecar\n" in (kit / "ai_module/docker/Dockerfile").read_text()
    assert KEY not in output
    assert not any(KEY.encode() in content for content in everything(kit).values())


def test_servers_default_to_the_ports_of_the_gpu_compose_file(cli, kit):
    cli("kit", kit, "--responder", "qwen", "--detector", "sidecar")
    compose = (kit / "ai_module/docker/compose_gpu.yml").read_text()
    for name in ("QWEN_VLLM_BASE_URL", "PERCEPTION_BASE_URL"):
        assert f"XIAO_HEI_{name}: {baked(kit)[name]}\n" in compose


@pytest.mark.parametrize(
    ("place", "options", "message"),
    [
        ("nowhere", [], "is not a folder"),
        ("ai_module", [], "name the kit itself"),
        (".", ["--responder", "gpt"], "RESPONDER"),
        (".", ["--detector", "vlm"], "needs a model"),
        (".", ["--responder", "qwen", "--model", "a\nGEMINI_API_KEY=b"], "control character"),
    ],
)
def test_bad_input_changes_nothing(cli, kit, place, options, message):
    before = everything(kit)
    status, _, error = cli("kit", kit / place, *options)
    assert (status, everything(kit)) == (2, before)
    assert message in error


def test_it_will_not_overwrite_its_own_template(cli, root, tmp_path, monkeypatch):
    shutil.copytree(root / "ai_module", tmp_path / "ai_module")
    for name in ("pyproject.toml", "constraints.txt", "LICENSE"):
        shutil.copy(root / name, tmp_path)
    monkeypatch.setattr(contents, "_BUNDLED", tmp_path)
    status, _, error = cli("kit", tmp_path)
    assert (status, "own source" in error) == (2, True)
