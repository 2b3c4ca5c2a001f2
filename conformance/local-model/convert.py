"""Usage: convert.py OUT.gguf [SIZE]

Downloads SmolLM2-135M-Instruct, or its size 360M or 1.7B, from its publisher, who has it as safetensors.
It writes it in llama.cpp's format. llama.cpp's own converter is not in its conda package, and needs PyTorch.
"""

import json
import sys
from pathlib import Path

import gguf
import numpy as np
import safetensors
from huggingface_hub import snapshot_download

REPOSITORY = f"HuggingFaceTB/SmolLM2-{sys.argv[2] if len(sys.argv) > 2 else '135M'}-Instruct"
FILES = ["config.json", "tokenizer.json", "tokenizer_config.json", "model.safetensors"]
ARCHITECTURE = gguf.MODEL_ARCH.LLAMA
QUANTIZATION = gguf.GGMLQuantizationType.Q8_0


def add_settings(writer: gguf.GGUFWriter, config: dict) -> None:
    writer.add_name(REPOSITORY)
    writer.add_block_count(config["num_hidden_layers"])
    writer.add_context_length(config["max_position_embeddings"])
    writer.add_embedding_length(config["hidden_size"])
    writer.add_feed_forward_length(config["intermediate_size"])
    writer.add_head_count(config["num_attention_heads"])
    writer.add_head_count_kv(config["num_key_value_heads"])
    writer.add_layer_norm_rms_eps(config["rms_norm_eps"])
    writer.add_rope_freq_base(config["rope_theta"])


def add_tokenizer(writer: gguf.GGUFWriter, folder: Path) -> None:
    tokenizer = json.loads((folder / "tokenizer.json").read_bytes())
    ids = tokenizer["model"]["vocab"]
    tokens = sorted(ids, key=ids.get)
    special = {token["content"] for token in tokenizer["added_tokens"]}
    writer.add_tokenizer_model("gpt2")
    writer.add_tokenizer_pre("smollm")
    writer.add_token_list(tokens)
    writer.add_token_types([gguf.TokenType.CONTROL if token in special else gguf.TokenType.NORMAL for token in tokens])
    writer.add_add_bos_token(False)
    gguf.SpecialVocab(folder, load_merges=True).add_to_gguf(writer)


def interleave_heads(weights: np.ndarray, heads: int) -> np.ndarray:
    """Rotary embeddings pair the two halves of a head in Transformers, but neighbouring rows in llama.cpp."""
    return weights.reshape(heads, 2, -1, weights.shape[1]).swapaxes(1, 2).reshape(weights.shape)


def add_weights(writer: gguf.GGUFWriter, folder: Path, config: dict) -> None:
    names = gguf.get_tensor_name_map(ARCHITECTURE, config["num_hidden_layers"])
    heads = {"q_proj": config["num_attention_heads"], "k_proj": config["num_key_value_heads"]}
    for name, tensor in sorted(safetensors.deserialize((folder / "model.safetensors").read_bytes())):
        data = np.frombuffer(tensor["data"], np.uint8)
        weights = gguf.dequantize(data, gguf.GGMLQuantizationType[tensor["dtype"]]).reshape(tensor["shape"])
        if count := heads.get(name.split(".")[-2]):
            weights = interleave_heads(weights, count)
        kind = QUANTIZATION if weights.ndim == 2 else gguf.GGMLQuantizationType.F32
        writer.add_tensor(names.get_name(name, [".weight"]), gguf.quantize(weights, kind), raw_dtype=kind)


def main(out: str) -> None:
    folder = Path(snapshot_download(REPOSITORY, allow_patterns=FILES))
    config = json.loads((folder / "config.json").read_bytes())
    writer = gguf.GGUFWriter(out, gguf.MODEL_ARCH_NAMES[ARCHITECTURE])
    add_settings(writer, config)
    add_tokenizer(writer, folder)
    add_weights(writer, folder, config)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()


if __name__ == "__main__":
    main(sys.argv[1])
