"""Run while the image is built: fetch the detector's weights, and prove that the node imports."""

import importlib
import os
import sys
from importlib.util import find_spec

from dotenv import load_dotenv

from xiao_hei_vln.errors import XiaoHeiError
from xiao_hei_vln.models.detection.factory import detector_kind, local_models
from xiao_hei_vln.perception.detectors.local import LocalDetector
from xiao_hei_vln.ros import require_ros
from xiao_hei_vln.settings import load_settings

MODULES = ("ros.node", "runtime.presets", "models.providers.vllm", "models.providers.gemini")


def prepare(settings_file: str) -> None:
    load_dotenv(settings_file, interpolate=False)
    settings = load_settings()
    require_ros()
    for module in MODULES:
        importlib.import_module(f"xiao_hei_vln.{module}")
    importlib.import_module("matplotlib.font_manager")  # builds its cache now, and not in a run

    if not (find_spec("torch") and find_spec("transformers")):
        if settings.responder != "dummy" and detector_kind(settings) == "local":
            sys.exit("error: the local detector needs `perception` in XIAO_HEI_EXTRA")
        print(
            "warning: without `perception` in XIAO_HEI_EXTRA, there is no detector to fall back on"
        )
        return
    # A build has no GPU, so it cannot tell which of the defaults the node will pick.
    for name in local_models(settings):
        print("Fetching", name, "into", os.environ.get("HF_HOME"), flush=True)
        LocalDetector(name, settings.perception_mask_model).load()


if __name__ == "__main__":
    try:
        prepare(sys.argv[1])
    except XiaoHeiError as error:
        sys.exit(f"error: {error}")
