"""From a model's name or folder to its adapter. A failure says which setting to change."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any

from xiao_hei_vln.errors import InputError, require
from xiao_hei_vln.perception.detectors.box_model import (
    BoxModel,
    Runtime,
    pretrained,
    pretrained_tokenizer,
)

if TYPE_CHECKING:
    from xiao_hei_vln.perception.detectors.sam import Sam

# OWLv2 is much the better on rare nouns and small objects, but has six times the patches.
GPU_MODEL = "google/owlv2-base-patch16-ensemble"
CPU_MODEL = "google/owlvit-base-patch32"
MASK_MODEL = "facebook/sam2.1-hiera-tiny"
# SAM was trained at 1024 pixels, but a tile of the panorama has no more than this to show it.
CPU_MASK_SIZE = 640


def default_model(runtime: Runtime) -> str:
    return GPU_MODEL if runtime.device == "cuda" else CPU_MODEL


def is_yolo(name: str | None) -> bool:
    return name is not None and name.lower().endswith(".pt")


def load_box_model(name: str, runtime: Runtime, cache: Path | None = None) -> BoxModel:
    example = GPU_MODEL if name == CPU_MODEL else CPU_MODEL
    with _explained(name, "XIAO_HEI_PERCEPTION_MODEL", example) as source:
        if is_yolo(name):
            from xiao_hei_vln.perception.detectors.yolo_world import YoloWorld

            return YoloWorld(source, runtime)
        from xiao_hei_vln.perception.detectors.grounding_dino import GroundingDino
        from xiao_hei_vln.perception.detectors.owl import Owl

        transformers = require("transformers", "perception")
        family = pretrained(transformers.AutoConfig, source).model_type
        if family not in ("owlvit", "owlv2", "grounding-dino", "mm-grounding-dino"):
            raise ValueError(f"it is a {family} model, not OWL-ViT, OWLv2 or Grounding DINO")
        model = _whole(transformers.AutoModelForZeroShotObjectDetection, source)
        if family.startswith("owl"):
            return Owl(model, pretrained_tokenizer(source), runtime, cache)
        return GroundingDino(model, pretrained_tokenizer(source), runtime)


def load_mask_model(name: str, runtime: Runtime) -> Sam:
    with _explained(name, "XIAO_HEI_PERCEPTION_MASK_MODEL", MASK_MODEL) as source:
        from xiao_hei_vln.perception.detectors.sam import Sam

        transformers = require("transformers", "perception")
        family = pretrained(transformers.AutoConfig, source).model_type
        if not family.startswith("sam2"):
            raise ValueError(f"it is a {family} model, not SAM 2")
        config = pretrained(transformers.Sam2Config, source)
        if runtime.device == "cpu":
            config.prompt_encoder_config.image_size = CPU_MASK_SIZE
            config.vision_config.backbone_feature_sizes = [
                [CPU_MASK_SIZE // stride] * 2 for stride in (4, 8, 16)
            ]
        return Sam(_whole(transformers.Sam2Model, source, config=config), runtime)


def _whole(loader: Any, name: str, **options: Any) -> Any:
    """The model in float32. transformers would fill missing weights with noise, and only warn."""
    model, report = pretrained(loader, name, output_loading_info=True, **options)
    if report["missing_keys"]:
        raise ValueError(f"it has no weights for {min(report['missing_keys'])}")
    return model.float()


@contextmanager
def _explained(name: str, setting: str, example: str) -> Iterator[str]:
    """Yields the name with ~ expanded, and turns whatever the libraries raise into one line."""
    logs = require("transformers", "yolo" if is_yolo(name) else "perception").logging
    logs.disable_progress_bar()
    verbosity = logs.get_verbosity()
    logs.set_verbosity_error()
    try:
        path = Path(name).expanduser()
        if name.startswith(("/", ".", "~")) and not path.exists():
            raise OSError("there is no such file or folder")
        yield str(path) if name.startswith("~") else name
    except InputError:
        raise
    except Exception as error:
        reason = (str(error).strip() or type(error).__name__).splitlines()[0][:200].rstrip(".")
        raise InputError(
            f"cannot load {name}: {reason}. Set {setting} to a downloaded model's folder, "
            f"or to a name that this machine can fetch from Hugging Face, such as {example}"
        ) from error
    finally:
        logs.set_verbosity(verbosity)
