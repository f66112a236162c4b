import os
import shutil
from pathlib import Path

import pytest
from hypothesis import settings

ROOT = Path(__file__).resolve().parent.parent
DATA = Path(os.environ.get("XIAO_HEI_DATA") or ROOT.parent / "shared" / "data").resolve()

# Set at import so that child processes and wider-scoped fixtures get them too.
os.environ.update(
    LANGSMITH_TRACING="false",
    LANGCHAIN_TRACING_V2="false",
    LANGGRAPH_CLI_NO_ANALYTICS="1",
    LANGGRAPH_NO_VERSION_CHECK="true",
    HF_HUB_DISABLE_TELEMETRY="1",
    OLLAMA_NO_CLOUD="1",
    ROS_AUTOMATIC_DISCOVERY_RANGE="LOCALHOST",
    SE_AVOID_STATS="true",
    SE_OFFLINE="true",
    OPENBLAS_NUM_THREADS="1",
)
for name in list(os.environ):
    if name.startswith("XIAO_HEI_") or name.endswith("_API_KEY"):
        del os.environ[name]

settings.register_profile("quick", derandomize=True, deadline=None, max_examples=60, database=None)
settings.load_profile("quick")


@pytest.fixture(autouse=True)
def _own_working_directory(tmp_path, monkeypatch):
    """Keeps a developer's .env out of the tests, and the tests' runs out of the checkout."""
    monkeypatch.chdir(tmp_path)


@pytest.fixture(scope="session")
def root():
    return ROOT


@pytest.fixture(scope="session")
def data():
    """The challenge scenes and questions, which are other people's and not in this repository."""
    if not (DATA / "official.jsonl").is_file():
        pytest.skip(f"no benchmark data at {DATA}; set XIAO_HEI_DATA")
    return DATA


@pytest.fixture
def cli(capsys):
    """Run xiao-hei in this process. Returns the exit status, standard output and standard error."""
    from xiao_hei_vln.cli.main import main

    def run(*args):
        with pytest.raises(SystemExit) as stopped:
            main([str(arg) for arg in args])
        return (stopped.value.code or 0, *capsys.readouterr())

    return run


_CHROMIUM_FLAGS = (
    "--headless --disable-gpu --disable-quic --no-first-run --disable-background-networking "
    "--disable-component-update --disable-sync"
)


@pytest.fixture
def browser(tmp_path):
    webdriver = pytest.importorskip("selenium.webdriver")
    chromium, driver = shutil.which("chromium"), shutil.which("chromedriver")
    if not (chromium and driver):
        pytest.skip("chromium and chromedriver are not on PATH")
    options = webdriver.ChromeOptions()
    options.binary_location = chromium
    as_root = ["--no-sandbox"] * (hasattr(os, "geteuid") and os.geteuid() == 0)
    for flag in [*_CHROMIUM_FLAGS.split(), *as_root, f"--user-data-dir={tmp_path / 'profile'}"]:
        options.add_argument(flag)
    options.set_capability("goog:loggingPrefs", {"browser": "ALL"})
    with webdriver.Chrome(options, webdriver.ChromeService(driver)) as running:
        yield running
