"""Whether a model's weights are on this machine already."""

from __future__ import annotations

import json
from pathlib import Path


def local_copy(model: str) -> Path | None:
    """The model's own file or folder, or its whole download in Hugging Face's cache."""
    if (path := Path(model).expanduser()).exists():
        return path
    try:
        from huggingface_hub import try_to_load_from_cache

        config = try_to_load_from_cache(model, "config.json")
        folder = Path(config).parent if isinstance(config, str) else None
        return folder if folder and _has_all_weights(folder) else None
    except (ImportError, OSError, ValueError, KeyError):
        return None


def _has_all_weights(folder: Path) -> bool:
    if (index := folder / "model.safetensors.index.json").is_file():
        shards = json.loads(index.read_bytes())["weight_map"].values()
        return all((folder / shard).is_file() for shard in set(shards))
    return any((folder / name).is_file() for name in ("model.safetensors", "pytorch_model.bin"))
