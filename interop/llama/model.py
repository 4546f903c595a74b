"""Fetches a small chat model at a pinned revision, and writes it to the path given as a GGUF file.

llama.cpp's own converter needs PyTorch, which is many times the size of the model.
"""

import json
import sys
from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import gguf
import huggingface_hub
import numpy as np
from numpy.typing import NDArray

MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"
REVISION = "12fd25f77366fa6b3b4b768ec3050bf629380bac"

Weights = NDArray[np.float32]


def convert(downloads: str, destination: Path) -> None:
    def fetch(name: str) -> Path:
        return Path(huggingface_hub.hf_hub_download(MODEL, name, revision=REVISION, cache_dir=downloads))

    config = json.loads(fetch("config.json").read_bytes())
    writer = gguf.GGUFWriter(destination, arch="llama")
    describe_network(writer, config)
    describe_tokenizer(writer, config, json.loads(fetch("tokenizer.json").read_bytes()))

    names = gguf.TensorNameMap(gguf.MODEL_ARCH.LLAMA, config["num_hidden_layers"])
    for name, weights in read_safetensors(fetch("model.safetensors")):
        if name.endswith(("q_proj.weight", "k_proj.weight")):
            weights = pair_rotary_rows(weights, head_size(config))
        stem = names.get_name(name.removesuffix(".weight"))
        # llama.cpp wants the norms in full precision.
        writer.add_tensor(f"{stem}.weight", weights.astype(np.float16) if weights.ndim > 1 else weights)

    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()


def head_size(config: dict[str, int]) -> int:
    return config["hidden_size"] // config["num_attention_heads"]


def describe_network(writer: gguf.GGUFWriter, config: dict[str, Any]) -> None:
    writer.add_block_count(config["num_hidden_layers"])
    writer.add_context_length(config["max_position_embeddings"])
    writer.add_embedding_length(config["hidden_size"])
    writer.add_feed_forward_length(config["intermediate_size"])
    writer.add_head_count(config["num_attention_heads"])
    writer.add_head_count_kv(config["num_key_value_heads"])
    writer.add_layer_norm_rms_eps(config["rms_norm_eps"])
    writer.add_rope_dimension_count(head_size(config))
    writer.add_rope_freq_base(config["rope_theta"])


def describe_tokenizer(writer: gguf.GGUFWriter, config: dict[str, Any], tokenizer: dict[str, Any]) -> None:
    by_id = {token_id: token for token, token_id in tokenizer["model"]["vocab"].items()}
    controls = {token["id"] for token in tokenizer["added_tokens"]}
    ids = range(config["vocab_size"])
    writer.add_tokenizer_model("gpt2")
    writer.add_tokenizer_pre("smollm")
    writer.add_token_list([by_id[token_id] for token_id in ids])
    writer.add_token_types(
        [gguf.TokenType.CONTROL if token_id in controls else gguf.TokenType.NORMAL for token_id in ids]
    )
    writer.add_token_merges(tokenizer["model"]["merges"])
    writer.add_add_bos_token(False)
    writer.add_bos_token_id(config["bos_token_id"])
    writer.add_eos_token_id(config["eos_token_id"])


def read_safetensors(path: Path) -> Iterator[tuple[str, Weights]]:
    """NumPy has no bfloat16, which is the upper half of a float32."""
    with path.open("rb") as file:
        header = json.loads(file.read(int.from_bytes(file.read(8), "little")))
        data = memoryview(file.read())
    header.pop("__metadata__", None)
    for name, entry in header.items():
        upper_halves = np.frombuffer(data[slice(*entry["data_offsets"])], dtype="<u2").astype(np.uint32)
        yield name, np.left_shift(upper_halves, 16).view(np.float32).reshape(entry["shape"])


def pair_rotary_rows(weights: Weights, head_size: int) -> Weights:
    """Transformers rotates row i of a head with row i + half, and llama.cpp rotates neighbours."""
    half = head_size // 2
    order = [
        head + row + offset
        for head in range(0, len(weights), head_size)
        for row in range(half)
        for offset in (0, half)
    ]
    return weights[order]


if __name__ == "__main__":
    gguf_path = Path(sys.argv[1])
    with TemporaryDirectory(dir=gguf_path.parent) as folder:
        convert(folder, gguf_path)
