import os
import re
import runpy
import shutil
import subprocess
import sys
import tomllib
from importlib.util import find_spec
from pathlib import Path

import pytest
import yaml
from dotenv import dotenv_values

from xiao_hei_vln.models.providers.vllm_process import VLLM_VERSION, serve_flags
from xiao_hei_vln.ros.kit import contents
from xiao_hei_vln.ros.kit.install import BACKUPS
from xiao_hei_vln.ros.kit.keys import KEY_FILE
from xiao_hei_vln.settings import Settings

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


def build_arguments(kit):
    return dict(
        re.findall(r"(?m)^ARG (\w+)=(.*)", (kit / "ai_module/docker/Dockerfile").read_text())
    )


def git(kit, *words):
    return subprocess.run(["git", *words], cwd=kit, capture_output=True, text=True).stdout


def everything(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def test_the_copy_holds_all_that_its_dockerfile_copies_and_imports_by_itself(cli, kit, root):
    assert cli("kit", kit)[0] == 0
    module = kit / "ai_module"
    dockerfile = (module / "docker/Dockerfile").read_text().splitlines()
    copied = [word for line in dockerfile if line.startswith("COPY") for word in line.split()[1:-1]]
    assert all((module / word).exists() for word in copied if not word.startswith("--"))
    assert "ARG XIAO_HEI_EXTRA=sidecar,camera,perception" in dockerfile
    assert "ARG VLLM_VERSION=" in dockerfile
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


def test_the_modules_that_the_image_build_imports_exist(root):
    modules = runpy.run_path(root / "ai_module/docker/prepare.py")["MODULES"]
    assert [name for name in modules if not find_spec(f"xiao_hei_vln.{name}")] == []


def test_nothing_is_written_through_a_link(cli, kit, tmp_path):
    elsewhere = tmp_path / "elsewhere"
    shutil.move(kit / "ai_module/src/dummy_vlm", elsewhere)
    (kit / "ai_module/src/dummy_vlm").symlink_to(elsewhere)
    before = everything(elsewhere)
    assert "  src/dummy_vlm\n" in cli("kit", kit)[1]
    assert everything(elsewhere) == before


def test_settings_are_baked_and_keys_are_not(cli, kit):
    Path("my prompts").mkdir()
    Path("my prompts/system.md").write_text("Be brief.")
    Path("my prompts/.env").write_text(KEY)
    Path("given.env").write_text(
        f"GEMINI_API_KEY={KEY}\nXIAO_HEI_QWEN_API_KEY={KEY}\nXIAO_HEI_PROMPT_DIR=my prompts\n"
        f"XIAO_HEI_GEMINI_BASE_URL=http://me:{KEY}@127.0.0.1:9?key={KEY}\n"
        "XIAO_HEI_VLM_LOG_DIR=here\nXIAO_HEI_ROS_LAUNCH_MARGIN=30\n"
    )
    flags = ["--responder", "gemini", "--model", "m", "--camera", "real"]
    status, output, _ = cli(
        "kit", kit, *flags, "--env-file", "given.env", "--set", "ros_launch_margin=45"
    )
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
    assert "perception" in build_arguments(kit)["XIAO_HEI_EXTRA"]  # to fall back on
    assert KEY not in output
    assert not any(KEY.encode() in content for content in everything(kit).values())


def test_a_qwen_image_holds_its_server_and_weights_unless_a_url_is_set(cli, kit):
    cli("kit", kit, "--responder", "qwen")
    wanted = {"VLLM_VERSION": VLLM_VERSION, "QWEN_MODEL": "Qwen/Qwen3.5-4B"}
    assert wanted.items() <= build_arguments(kit).items()
    assert "QWEN_VLLM_BASE_URL" not in baked(kit)
    assert baked(kit)["QWEN_GPU_MEM_UTIL"] == "0.65"

    Path("tuned").mkdir()
    Path("tuned/config.json").write_text("{}")
    cli("kit", kit, "--model", "tuned")
    assert build_arguments(kit)["QWEN_MODEL"] == ""
    assert baked(kit)["QWEN_MODEL"] == "/opt/xiao-hei/src/local/qwen_model/tuned"

    elsewhere = "--set", "XIAO_HEI_QWEN_OLLAMA_BASE_URL=http://127.0.0.1:9"
    assert "the image holds no server" in cli("kit", kit, *elsewhere)[1]
    assert build_arguments(kit)["VLLM_VERSION"] == ""


def test_compose_and_the_manual_start_vllm_as_the_agent_does(root):
    vllm = yaml.safe_load((root / "ai_module/docker/compose_gpu.yml").read_text())["services"][
        "vllm"
    ]
    defaults = re.sub(r"\$\{\w+:-(.*?)\}", r"\1", " ".join(vllm["command"][3:])).replace("=", " ")
    flags = " ".join(serve_flags(Settings(qwen_gpu_mem_util=0.65)))
    assert (defaults, VLLM_VERSION in vllm["image"]) == (flags, True)
    manual = " ".join(re.sub(r"['\\]", "", (root / "docs/qwen.md").read_text()).split())
    assert flags in manual and f"vllm=={VLLM_VERSION}" in manual


def test_a_second_run_keeps_the_choices_and_says_what_changed(cli, kit):
    Path("prompts").mkdir()
    Path("prompts/system.md").write_text("Be brief.")
    given = "--set", "PROMPT_DIR=prompts", "--set", "ROS_LAUNCH_MARGIN=45"
    cli("kit", kit, "--responder", "gemini", "--model", "m", "--camera", "real", *given)
    first, files = baked(kit), everything(kit)
    assert "No change" in cli("kit", kit)[1]
    assert everything(kit) == files

    output = cli("kit", kit, "--camera", "0,0,1")[1]
    assert baked(kit) == first | {"CAMERA": "0,0,1"}
    assert re.findall(r".* -> .*", output) == ["  XIAO_HEI_CAMERA: real -> 0,0,1"]
    assert (kit / "ai_module/xiao_hei/local/prompt_dir/prompts/system.md").is_file()

    output = cli("kit", kit, "--responder", "perception", "--set", "ROS_LAUNCH_MARGIN=")[1]
    assert "XIAO_HEI_DETECTOR: vlm -> local" in output  # it was never a choice
    assert "XIAO_HEI_ROS_LAUNCH_MARGIN: 45.0 -> unset" in output
    cli("kit", kit, "--fresh")
    assert baked(kit).keys() == {"RESPONDER", "DETECTOR", "CAMERA", "ROS_COMPETITION"}


def test_nothing_is_taken_from_the_shell_or_dotenv(cli, kit, monkeypatch):
    cli("kit", kit, "--responder", "gemini")
    files = everything(kit)
    Path(".env").write_text("XIAO_HEI_ROS_LAUNCH_MARGIN=45\nXIAO_HEI_PATIENCE=not a number")
    monkeypatch.setenv("XIAO_HEI_TIME_LIMIT", "60")
    monkeypatch.setenv("XIAO_HEI_RESPONDER", "dummy")
    status, output, _ = cli("kit", kit)
    assert (status, everything(kit)) == (0, files)
    assert re.search("Not taken from .*RESPONDER.*LAUNCH_MARGIN, XIAO_HEI_TIME_LIMIT", output)


def test_what_an_older_version_took_from_the_shell_is_kept_with_a_warning(cli, kit):
    cli("kit", kit, "--set", "TIME_LIMIT=60")
    record = '{"version": 1, "implied": {"XIAO_HEI_DETECTOR": "local"}, "overruled": {}}'
    (kit / "ai_module" / contents.RECORD_FILE).write_text(record)
    assert "took them from the shell" in cli("kit", kit)[1]
    assert baked(kit)["TIME_LIMIT"] == "60.0"


def test_a_model_whose_free_tier_cannot_last_a_round_is_warned_of(cli, kit):
    output = cli("kit", kit, "--responder", "gemini", "--model", "gemini-3.6-flash")[1]
    assert re.search("WARNING: .* about 280 requests.* 20 a day", output)
    assert "5 requests a minute" in output
    assert "WARNING" not in cli("kit", kit, "--set", "GEMINI_RPD=10000")[1]


def test_a_clone_of_the_public_repository_builds_on_the_pushed_image(cli, kit, monkeypatch):
    Path("tuned").mkdir()
    Path("tuned/model.safetensors").write_text("weights")
    monkeypatch.setenv("XIAO_HEI_QWEN_API_KEY", KEY)
    output = cli("kit", kit, "--responder", "qwen", "--model", "tuned", "--bake-key")[1]
    assert "loses the key, local/qwen_model/tuned, vLLM's compiled kernels" in output
    full = (kit / "ai_module/docker/Dockerfile").read_text()

    assert "keep it private" in cli("kit", kit, "--from-image", "team/xiao-hei:final")[1]
    assert "loses" not in cli("kit", kit, "--camera", "real")[1]
    (kit / ".gitignore").write_text("*.env\n")
    git(kit, "init")
    git(kit, "add", "--all")
    git(kit, "checkout-index", "--all", "--prefix=../clone/")
    clone = kit.parent / "clone"
    assert not any(KEY.encode() in content for content in everything(clone).values())
    assert baked(clone)["CAMERA"] == "real"
    assert (clone / "ai_module/docker/Dockerfile.full").read_text() == full

    lines = (clone / "ai_module/docker/Dockerfile").read_text().splitlines()
    assert [line for line in lines if line.startswith("FROM")] == ["FROM team/xiao-hei:final"]
    copied = [line.split()[-2] for line in lines if line.startswith("COPY")]
    assert copied == ["xiao_hei", "src", "docker/prepare.py"]  # so the image's key stays
    assert all((clone / "ai_module" / name).exists() for name in copied)
    assert not any("pip install" in line or "${" in line for line in lines)


def test_settings_that_the_pushed_image_cannot_serve_are_refused(cli, kit):
    cli("kit", kit, "--from-image", "team/xiao-hei:final")
    before = everything(kit)
    status, _, error = cli("kit", kit, "--responder", "qwen")
    assert (status, everything(kit), "VLLM_VERSION" in error) == (2, before, True)
    assert cli("kit", kit, "--responder", "qwen", "--from-image", "")[0] == 0
    assert build_arguments(kit)["VLLM_VERSION"] == VLLM_VERSION


def test_the_choices_of_a_kit_with_no_record_are_kept_but_not_its_defaults(cli, kit):
    path = kit / "ai_module" / contents.SETTINGS_FILE
    path.parent.mkdir()
    old = ["RESPONDER=qwen", "CAMERA=real", "QWEN_VLLM_BASE_URL=http://127.0.0.1:8000"]
    old += ["DETECTOR=vlm", f"GEMINI_API_KEY={KEY}"]
    path.write_text("".join(f"XIAO_HEI_{line}\r\n" for line in old), encoding="utf-16")
    assert KEY not in cli("kit", kit)[1] + path.read_text()
    assert (baked(kit)["CAMERA"], build_arguments(kit)["VLLM_VERSION"]) == ("real", VLLM_VERSION)


def test_a_key_is_baked_on_request_into_one_file_that_git_never_tracks(cli, kit, monkeypatch):
    def holders():
        return [path for path, content in everything(kit).items() if KEY.encode() in content]

    git(kit, "init")
    (kit / ".gitignore").write_text("!*.env\n")
    path = kit / "ai_module" / KEY_FILE
    monkeypatch.setenv("GOOGLE_API_KEY", KEY)
    output = cli("kit", kit, "--responder", "gemini", "--bake-key")[1]
    assert "Anyone who can pull the image" in output and KEY not in output
    assert dotenv_values(path) == {"XIAO_HEI_GEMINI_API_KEY": KEY}
    assert path.stat().st_mode & 0o077 == 0

    monkeypatch.delenv("GOOGLE_API_KEY")
    assert "Anyone who can pull the image" in cli("kit", kit, "--camera", "real")[1]
    git(kit, "add", "--all")
    assert "docker/keys/.gitignore" in git(kit, "ls-files")
    assert (git(kit, "grep", "--cached", "-l", KEY), holders()) == ("", [path])

    git(kit, "add", "--force", path)
    assert "git tracks" in cli("kit", kit)[2]
    git(kit, "rm", "--cached", path)
    assert "has been removed" in cli("kit", kit, "--no-bake-key")[1]
    assert holders() == []


@pytest.mark.parametrize(
    ("place", "options", "message"),
    [
        ("nowhere", [], "is not a folder"),
        ("ai_module", [], "name the kit itself"),
        (".", ["--responder", "gpt"], "RESPONDER"),
        (".", ["--set", "TIME_LIMT=60"], "Did you mean XIAO_HEI_TIME_LIMIT?"),
        (".", ["--set", "TIME_LIMIT"], "NAME=VALUE"),
        (".", ["--set", "TIME_LIMIT=soon"], "XIAO_HEI_TIME_LIMIT: "),
        (".", ["--set", "TIME_LIMIT=10"], "LAUNCH_MARGIN"),
        (".", ["--set", f"GEMINI_API_KEY={KEY}"], "--bake-key only"),
        (".", ["--set", "VLM_LOG_DIR=here"], "of this machine"),
        (".", ["--env-file", "absent.env"], "absent.env"),
        (".", ["--from-image", "a/b\nRUN true"], "an image's name"),
        (".", ["--model", "m"], "uses neither"),
        (".", ["--bake-key"], "uses no key"),
        (".", ["--responder", "gemini", "--bake-key"], "set XIAO_HEI_GEMINI_API_KEY"),
        (".", ["--responder", "qwen", "--model", "qwen3.5:9b"], "a name on Hugging Face"),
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
