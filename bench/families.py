"""The newer families beside llama.cpp, on the same GGUF files of random weights.

A model has its published widths and experts, but fewer layers, and as large a share of its vocabulary.
llama.cpp's converter writes it, and its quantiser chooses each tensor's type. llama.cpp runs with and without
flash attention, and the faster counts. The two alternate, and each ratio is the median over the rounds.
"""

import ctypes
import json
import re
import subprocess
import sys
import tempfile
from pathlib import Path
from statistics import median
from typing import Any

import gguf
import numpy as np
from common import (
    BUILD,
    CACHE,
    OCTAVO,
    ROOT,
    argument_parser,
    llama_programs,
    llama_source,
    octavo_rate,
    output,
    print_table,
)
from compare import run_llama

QWEN_PERIOD = ["linear_attention"] * 3 + ["full_attention"]
QWEN = {"mtp_num_hidden_layers": 0}
# By the name in tests/newer_models.py: the quantiser's type, and the changes to the config.
MODELS: dict[str, tuple[str, dict[str, Any]]] = {
    "Qwen3.5-4B": (
        "Q4_K_M",
        QWEN | {"layer_types": QWEN_PERIOD * 2, "vocab_size": 248320 * 8 // 32, "tie_word_embeddings": True},
    ),
    "Gemma-4-E2B": (
        "Q4_K_M",
        {
            "layer_types": (["sliding_attention"] * 4 + ["full_attention"]) * 4,
            "num_kv_shared_layers": 10,
            "sliding_window": 512,
            "vocab_size": 149792,
            "vocab_size_per_layer_input": 149792,
        },
    ),
    "Qwen3.5-35B-A3B": (
        "Q4_K_M",
        QWEN
        | {
            "layer_types": QWEN_PERIOD,
            "vocab_size": 248320 * 4 // 40,
            "num_experts": 256,
            "num_experts_per_tok": 8,
        },
    ),
    "gpt-oss-20b": (
        "MXFP4_MOE",
        {
            "layer_types": ["sliding_attention", "full_attention"] * 2,
            "sliding_window": 128,
            "vocab_size": 33536,
            "num_local_experts": 32,
            "num_experts_per_tok": 4,
            "quantization_config": {"quant_method": "mxfp4"},
        },
    ),
}
SAMPLED_BLOCKS = 4099  # A prime, so that repeating them makes no two rows alike.


def quantised(tensor: gguf.ReaderTensor, kind: gguf.GGMLQuantizationType) -> np.ndarray:
    """Quantises only the tensor's start, and repeats it, which saves minutes."""
    elements, size = gguf.GGML_QUANT_SIZES[kind]
    rows = tensor.data.reshape(-1, tensor.data.shape[-1])[:SAMPLED_BLOCKS]
    floats = np.resize(gguf.dequantize(rows, tensor.tensor_type), (SAMPLED_BLOCKS, elements)).astype(
        np.float32
    )
    blocks = np.empty((SAMPLED_BLOCKS, size), np.uint8)
    library = ctypes.CDLL(str(llama_programs() / "libggml-base.so"))
    library.ggml_quantize_chunk(
        int(kind), floats.ctypes, blocks.ctypes, *map(ctypes.c_int64, (0, *floats.shape)), None
    )
    return np.resize(blocks, (*tensor.data.shape[:-1], int(tensor.shape[0]) // elements * size))


def quantise(source: Path, target: Path, file_type: str) -> None:
    command = [
        str(llama_programs() / "llama-quantize"),
        "--dry-run",
        "--allow-requantize",
        str(source),
        file_type,
    ]
    plan = subprocess.run(command, capture_output=True, text=True, errors="replace", check=True).stderr
    kinds = dict(re.findall(r"\] (\S+) +- \[.*MiB \((\w+)\)", plan))
    reader = gguf.GGUFReader(source)
    writer = gguf.GGUFWriter(target, reader.fields["general.architecture"].contents())
    for key, field in reader.fields.items():
        if not key.startswith(("GGUF.", "general.")):
            writer.add_key_value(key, field.contents(), *field.types)
    for tensor in reader.tensors:
        kind = gguf.GGMLQuantizationType[kinds.get(tensor.name, tensor.tensor_type.name).upper()]
        writer.add_tensor(
            tensor.name,
            tensor.data if kind == tensor.tensor_type else quantised(tensor, kind),
            raw_dtype=kind,
        )
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()


def model_file(name: str, file_type: str) -> Path:
    changes = MODELS[name][1]
    path = CACHE / "gguf" / f"{name}-random-{file_type}.gguf"
    if not path.exists():
        path.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=path.parent) as folder:
            floats, partial = Path(folder, "floats.gguf"), Path(folder, "partial.gguf")
            output(
                sys.executable,
                ROOT / "tests/newer_models.py",
                name,
                folder,
                json.dumps(changes | {"max_position_embeddings": 8192}),
            )
            flags = ["--outtype", "bf16", "--outfile", floats, *["--no-nextn"] * name.startswith("Qwen")]
            output(sys.executable, ROOT / "tests/convert_to_gguf.py", llama_source(), folder, *flags)
            quantise(floats, partial, file_type)
            partial.rename(path)
    return path


def active_bytes(name: str, model: Path) -> float:
    """What one token reads: no table of embeddings unless it is the LM head, and only the chosen experts."""
    tensors = {tensor.name: int(tensor.n_bytes) for tensor in gguf.GGUFReader(model).tensors}
    tensors.pop("per_layer_token_embd.weight", None)
    if "output.weight" in tensors:
        del tensors["token_embd.weight"]
    changes = MODELS[name][1]
    share = changes.get("num_experts_per_tok", 1) / changes.get(
        "num_experts", changes.get("num_local_experts", 1)
    )
    return float(sum(size * (share if "_exps" in key else 1) for key, size in tensors.items()))


def compare(name: str, file_type: str, stage: str, threads: int, rounds: int) -> list[str]:
    model = model_file(name, file_type)
    best = max(["-fa 0", "-fa 1"], key=lambda settings: run_llama(model, threads, settings, stage))
    ours, llama = [], []
    for _ in range(rounds):
        ours.append(octavo_rate(OCTAVO, stage, "-m", model, "-t", threads))
        llama.append(run_llama(model, threads, best, stage))
    row = [
        f"{name} {file_type}",
        stage,
        f"{median(ours):.1f}",
        f"{median(llama):.1f}",
        f"{median(a / b for a, b in zip(ours, llama, strict=True)):.2f}",
        "",
    ]
    if stage == "decode":
        sustained = float(output(BUILD / "bench/bench_bandwidth", threads).split()[1])
        row[-1] = f"{median(ours) * active_bytes(name, model) / 1e9:.0f} of {sustained / 1e9:.0f}"
    print(*row, file=sys.stderr)
    return row


def main() -> None:
    parser = argument_parser(__doc__)
    parser.add_argument("--models", nargs="+", default=list(MODELS), choices=MODELS)
    parser.add_argument("--types", nargs="+", help="llama-quantize's, in place of each model's usual one")
    arguments = parser.parse_args()
    rows = [
        compare(name, file_type, stage, arguments.threads, arguments.rounds)
        for name in arguments.models
        for file_type in arguments.types or [MODELS[name][0]]
        for stage in ("prefill", "decode")
    ]
    print_table(["model", "stage", "Octavo", "llama.cpp", "÷ llama.cpp", "GB/s read, of bandwidth"], rows)


if __name__ == "__main__":
    main()
