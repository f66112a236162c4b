"""Convert SmolVLM's weights for llama-server: python smolvlm_to_gguf.py WEIGHTS OUT.

Ollama cannot import this architecture, and conda-forge's llama.cpp comes without its converter.
"""

import json
import sys
from pathlib import Path

import gguf
import ml_dtypes  # noqa: F401  (it gives numpy the weights' bfloat16)
import numpy as np
from safetensors.numpy import load_file


def add_tensors(writer: gguf.GGUFWriter, tensors: dict, names: gguf.TensorNameMap) -> None:
    for name, tensor in tensors.items():
        renamed = names.get_name(name, try_suffixes=(".weight", ".bias"))
        tensor = tensor.astype(np.float32)
        if tensor.ndim == 2 and "position" not in name:
            kind = gguf.GGMLQuantizationType.Q8_0
            writer.add_tensor(renamed, gguf.quantize(tensor, kind), raw_dtype=kind)
        else:
            writer.add_tensor(renamed, tensor)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()


def write_language_model(weights: Path, config: dict, tensors: dict, path: Path) -> None:
    heads = {"q_proj": config["num_attention_heads"], "k_proj": config["num_key_value_heads"]}
    writer = gguf.GGUFWriter(path, "llama")
    writer.add_block_count(config["num_hidden_layers"])
    writer.add_context_length(config["max_position_embeddings"])
    writer.add_embedding_length(config["hidden_size"])
    writer.add_feed_forward_length(config["intermediate_size"])
    writer.add_head_count(heads["q_proj"])
    writer.add_head_count_kv(heads["k_proj"])
    writer.add_rope_freq_base(config["rope_theta"])
    writer.add_layer_norm_rms_eps(config["rms_norm_eps"])

    tokenizer = json.loads((weights / "tokenizer.json").read_text())
    special = {token["id"]: token["content"] for token in tokenizer["added_tokens"]}
    tokens = {number: text for text, number in tokenizer["model"]["vocab"].items()} | special
    numbers = range(config["vocab_size"])
    writer.add_tokenizer_model("gpt2")
    writer.add_tokenizer_pre("smollm")
    writer.add_token_list([tokens[number] for number in numbers])
    kinds = gguf.TokenType.NORMAL, gguf.TokenType.CONTROL
    writer.add_token_types([kinds[number in special] for number in numbers])
    gguf.SpecialVocab(weights, load_merges=True).add_to_gguf(writer, quiet=True)

    own = {}
    for name, tensor in tensors.items():
        if count := heads.get(name.split(".")[-2]):  # llama.cpp interleaves the rotary pairs
            tensor = (
                tensor.reshape(count, 2, -1, tensor.shape[1]).swapaxes(1, 2).reshape(tensor.shape)
            )
        own[name.replace("text_model.", "")] = tensor
    add_tensors(writer, own, gguf.TensorNameMap(gguf.MODEL_ARCH.LLAMA, config["num_hidden_layers"]))


def write_projector(config: dict, tensors: dict, path: Path) -> None:
    vision = {"num_hidden_layers": 12, "intermediate_size": 3072} | config["vision_config"]
    writer = gguf.GGUFWriter(path, "clip")
    writer.add_clip_has_vision_encoder(True)
    writer.add_clip_projector_type(gguf.VisionProjectorType.IDEFICS3)
    writer.add_vision_projection_dim(config["text_config"]["hidden_size"])
    writer.add_vision_image_size(vision["image_size"])
    # Its own default cuts a picture into 17 tiles, which takes minutes on a CPU.
    writer.add_vision_preproc_image_size(vision["image_size"])
    writer.add_vision_patch_size(vision["patch_size"])
    writer.add_vision_embedding_length(vision["hidden_size"])
    writer.add_vision_feed_forward_length(vision["intermediate_size"])
    writer.add_vision_block_count(vision["num_hidden_layers"])
    writer.add_vision_head_count(vision["num_attention_heads"])
    writer.add_vision_attention_layernorm_eps(1e-6)
    writer.add_vision_projector_scale_factor(config["scale_factor"])
    writer.add_vision_use_gelu(True)
    writer.add_vision_image_mean([0.5] * 3)
    writer.add_vision_image_std([0.5] * 3)
    names = gguf.TensorNameMap(gguf.MODEL_ARCH.MMPROJ, vision["num_hidden_layers"])
    add_tensors(writer, tensors, names)


def main(weights: Path, out: Path) -> None:
    config = json.loads((weights / "config.json").read_text())
    tensors = load_file(weights / "model.safetensors")
    seeing = {k: v for k, v in tensors.items() if "vision_model" in k or "connector" in k}
    rest = {k: v for k, v in tensors.items() if k not in seeing}
    write_projector(config, seeing, out / "vision-projector.gguf")
    write_language_model(weights, config["text_config"], rest, out / "vision.gguf")


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
