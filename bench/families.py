"""The newer families beside llama.cpp and ik_llama.cpp, on the same GGUF files of random weights.

A model has its published widths and experts, but fewer layers, and as large a share of its vocabulary.
llama.cpp's converter writes it, and its quantiser chooses each tensor's type. Each peer runs at the fastest
of its settings. The programs and the bandwidth probe alternate, and each ratio is the median over the rounds.
"""

import argparse
import ctypes
import json
import re
import subprocess
import sys
import tempfile
from collections import defaultdict
from collections.abc import Callable
from functools import partial
from pathlib import Path
from statistics import median
from typing import Any

import gguf
import numpy as np
from common import (
    CACHE,
    OCTAVO,
    ROOT,
    argument_parser,
    bandwidth,
    ik_llama_bench,
    llama_bench_rate,
    llama_programs,
    llama_source,
    octavo_rate,
    output,
    print_table,
)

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
PEERS = {
    "llama.cpp": ["-fa 0", "-fa 1"],
    "ik_llama.cpp": ["-muge 1", "-rtr 1", "-rtr 1 -muge 1", "-rtr 1 -thp 1"],
}
NEED_IMPORTANCES = ("IQ1", "IQ2")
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
    importances = np.ones(elements, np.float32).ctypes if kind.name[:3] in NEED_IMPORTANCES else None
    library.ggml_quantize_chunk(
        int(kind), floats.ctypes, blocks.ctypes, *map(ctypes.c_int64, (0, *floats.shape)), importances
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
            floats, unfinished = Path(folder, "floats.gguf"), Path(folder, "partial.gguf")
            output(
                sys.executable,
                ROOT / "tests/newer_models.py",
                name,
                folder,
                json.dumps(changes | {"max_position_embeddings": 8192}),
            )
            flags = ["--outtype", "bf16", "--outfile", floats, *["--no-nextn"] * name.startswith("Qwen")]
            output(sys.executable, ROOT / "tests/convert_to_gguf.py", llama_source(), folder, *flags)
            quantise(floats, unfinished, file_type)
            unfinished.rename(path)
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


def peer_runner(peer: str, model: Path, stage: str, threads: int) -> Callable[[], float]:
    program = llama_programs() / "llama-bench" if peer == "llama.cpp" else ik_llama_bench()
    runners = [partial(llama_bench_rate, program, model, threads, each, stage) for each in PEERS[peer]]
    return max(runners, key=lambda run: run())


def compare(name: str, file_type: str, stage: str, arguments: argparse.Namespace) -> list[str]:
    model, threads = model_file(name, file_type), arguments.threads
    # This ik_llama.cpp cannot open the two dense models' files.
    peers = [
        peer for peer in arguments.peers if peer == "llama.cpp" or "num_experts_per_tok" in MODELS[name][1]
    ]
    runners = {peer: peer_runner(peer, model, stage, threads) for peer in peers}
    active = active_bytes(name, model)
    ours, ratios = [], defaultdict(list)
    for _ in range(arguments.rounds):
        ours.append(octavo_rate(OCTAVO, stage, "-m", model, "-t", threads))
        if stage == "decode":
            sustained = bandwidth(threads)
            ratios["bandwidth"].append(ours[-1] * active / sustained)
        for peer, run in runners.items():
            ratios[peer].append(ours[-1] / run())
    row = [f"{name} {file_type}", stage, f"{median(ours):.1f}"]
    row += [f"{median(ratios[peer]):.2f}" if peer in peers else "" for peer in arguments.peers]
    row.append(f"{median(ratios['bandwidth']):.0%}" if stage == "decode" else "")
    print(*row, file=sys.stderr)
    return row


def main() -> None:
    parser = argument_parser(__doc__)
    parser.add_argument("--models", nargs="+", default=list(MODELS), choices=MODELS)
    parser.add_argument("--types", nargs="+", help="llama-quantize's, in place of each model's usual one")
    parser.add_argument("--peers", nargs="*", default=list(PEERS), choices=PEERS)
    arguments = parser.parse_args()
    rows = [
        compare(name, file_type, stage, arguments)
        for name in arguments.models
        for file_type in arguments.types or [MODELS[name][0]]
        for stage in ("prefill", "decode")
    ]
    print_table(
        ["model", "stage", "Octavo", *(f"÷ {peer}" for peer in arguments.peers), "of bandwidth"], rows
    )


if __name__ == "__main__":
    main()
