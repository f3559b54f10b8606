"""Embeds 1,000 passages of mixed length with Octavo, ONNX Runtime, OpenVINO and llama.cpp.

Every time includes tokenising. Accuracy is the least cosine with sentence-transformers' vectors.
"""

import functools
import importlib
import json
import random
import sys
import time
from argparse import Namespace
from collections.abc import Callable
from contextlib import ExitStack
from pathlib import Path
from statistics import median
from typing import Any
from urllib.request import urlopen

import numpy as np
from common import (
    BUILD,
    CACHE,
    argument_parser,
    export_with_optimum,
    llama_programs,
    llama_source,
    output,
    print_table,
    prose,
    serving,
)
from huggingface_hub import snapshot_download
from safetensors.numpy import load_file
from tokenizers import Tokenizer

MODELS = {"MiniLM": "sentence-transformers/all-MiniLM-L6-v2", "e5": "intfloat/e5-small-v2"}
INPUTS = ["input_ids", "attention_mask", "token_type_ids"]
TRIAL_PASSAGES = 64  # Each peer tries its settings on these, and keeps the fastest.

Embedder = Callable[[list[str]], Any]
Network = Callable[[dict[str, Any]], Any]


def make_passages(count: int) -> list[str]:
    """Of 5 to 120 words, which every model takes whole."""
    words, generator = [word for word in prose().split() if word.rstrip(".,;:").isalpha()], random.Random(0)
    starts = [generator.randrange(len(words) - 120) for _ in range(count)]
    return [" ".join(words[start : start + generator.randint(5, 120)]) for start in starts]


def onnx_int8(folder: Path, name: str) -> Path:
    """BERT in ONNX Runtime's fused operations. Its optimiser misses the attention in PyTorch's exports."""
    from onnx import TensorProto, helper, numpy_helper, save
    from onnxruntime.quantization import quantize_dynamic

    weights, config = (
        load_file(folder / "model.safetensors"),
        json.loads((folder / "config.json").read_text()),
    )
    nodes: list[Any] = []
    constants: list[Any] = []

    def node(kind: str, *inputs: Any, outputs: int = 1, **attributes: object) -> Any:
        names = [
            each if isinstance(each, str) else f"weight{len(nodes)}.{at}" for at, each in enumerate(inputs)
        ]
        constants.extend(
            numpy_helper.from_array(each, own)
            for each, own in zip(inputs, names, strict=True)
            if each is not own
        )
        results = [f"value{len(nodes)}.{at}" for at in range(outputs)]
        domain = "" if kind == "MatMul" else "com.microsoft"
        nodes.append(helper.make_node(kind, names, results, f"node{len(nodes)}", domain=domain, **attributes))
        return results if outputs > 1 else results[0]

    def pair(stem: str) -> list[Any]:
        return [weights[f"{stem}.weight"].T.copy(), weights[f"{stem}.bias"]]

    def add_and_norm(branch: str, residual: str, stem: str) -> Any:
        matrix, bias = pair(f"{stem}.dense")
        return node(
            "SkipLayerNormalization",
            node("MatMul", branch, matrix),
            residual,
            *pair(f"{stem}.LayerNorm"),
            bias,
        )

    tables = [weights[f"embeddings.{kind}_embeddings.weight"] for kind in ["word", "position", "token_type"]]
    states, lengths = node(
        "EmbedLayerNormalization",
        INPUTS[0],
        INPUTS[2],
        *tables,
        *pair("embeddings.LayerNorm"),
        INPUTS[1],
        outputs=2,
    )
    for layer in [f"encoder.layer.{index}" for index in range(config["num_hidden_layers"])]:
        parts = [pair(f"{layer}.attention.self.{part}") for part in ["query", "key", "value"]]
        joined = [np.concatenate(three, axis=-1) for three in zip(*parts, strict=True)]
        attended = node("Attention", states, *joined, lengths, num_heads=config["num_attention_heads"])
        states = add_and_norm(attended, states, f"{layer}.attention.output")
        matrix, bias = pair(f"{layer}.intermediate.dense")
        states = add_and_norm(
            node("BiasGelu", node("MatMul", states, matrix), bias), states, f"{layer}.output"
        )
    inputs = [helper.make_tensor_value_info(key, TensorProto.INT32, ["texts", "tokens"]) for key in INPUTS]
    graph = helper.make_graph(
        nodes, name, inputs, [helper.make_tensor_value_info(states, TensorProto.FLOAT, None)], constants
    )
    versions = [helper.make_opsetid("", 17), helper.make_opsetid("com.microsoft", 1)]
    file = CACHE / f"{name}.onnx"
    save(helper.make_model(graph, opset_imports=versions, ir_version=9), file)
    options = {"DefaultTensorType": TensorProto.FLOAT}
    # Without VNNI, sums overflow unless the weights have only seven bits.
    has_vnni = "vnni" in Path("/proc/cpuinfo").read_text()
    quantize_dynamic(
        file,
        file,
        ["MatMul", "Attention"],
        per_channel=True,
        reduce_range=not has_vnni,
        extra_options=options,
    )
    return file


def padded_batches(folder: Path, network: Network, size: int) -> Embedder:
    """Sorts the texts by length, so that batches need little padding."""
    tokenizer = Tokenizer.from_file(str(folder / "tokenizer.json"))
    tokenizer.no_padding()
    tokenizer.no_truncation()

    def embed(texts: list[str]) -> Any:
        tokens = [encoding.ids for encoding in tokenizer.encode_batch_fast(texts)]
        order = np.argsort([-len(ids) for ids in tokens])
        vectors = np.empty((len(texts), 384), np.float32)
        for first in range(0, len(order), size):
            batch = order[first : first + size]
            ids = np.zeros((len(batch), len(tokens[batch[0]])), np.int32)
            for row, index in zip(ids, batch, strict=True):
                row[: len(tokens[index])] = tokens[index]
            mask = (ids != 0).astype(np.int32)
            states = network(dict(zip(INPUTS, [ids, mask, np.zeros_like(ids)], strict=True)))[0]
            vectors[batch] = (mask[:, None].astype(np.float32) @ states)[:, 0]
        return vectors

    return embed


def onnx_runtime(file: Path, threads: int) -> Network:
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads
    return functools.partial(onnxruntime.InferenceSession(file, options).run, None)


def openvino(file: Path, threads: int) -> Network:
    core = importlib.import_module("openvino").Core()
    network: Network = core.compile_model(file, "CPU", {"INFERENCE_NUM_THREADS": threads})
    return network


def llama_server(servers: ExitStack, folder: Path, name: str, kind: str, flags: str) -> Embedder:
    file = CACHE / "gguf" / f"{name}-{kind}.gguf"
    if not file.exists():
        output(
            sys.executable,
            llama_source() / "convert_hf_to_gguf.py",
            folder,
            "--outtype",
            kind,
            "--outfile",
            file,
        )
    url = servers.enter_context(
        serving(llama_programs() / "llama-server", "-m", file, "--embeddings", *flags.split())
    )

    def embed(texts: list[str]) -> Any:
        with urlopen(f"{url}/v1/embeddings", json.dumps({"input": texts}).encode()) as response:
            return [entry["embedding"] for entry in json.load(response)["data"]]

    return embed


def seconds_of(embed: Embedder, texts: list[str]) -> float:
    time.sleep(0.3)  # The runtime before it stops spinning.
    start = time.perf_counter()
    embed(texts)
    return time.perf_counter() - start


def least_cosine(vectors: Any, expected: Any) -> float:
    products = (np.asarray(vectors) * expected).sum(1)
    return float((products / np.linalg.norm(vectors, axis=1) / np.linalg.norm(expected, axis=1)).min())


def compare(name: str, texts: list[str], arguments: Namespace, servers: ExitStack) -> list[list[str]]:
    from sentence_transformers import SentenceTransformer

    threads, rounds = arguments.threads, arguments.rounds
    folder = Path(
        snapshot_download(MODELS[name], allow_patterns=["*.json", "vocab.txt", "model.safetensors"])
    )
    trial = texts[:TRIAL_PASSAGES]
    expected = SentenceTransformer(str(folder), device="cpu").encode(trial)
    networks = {"ONNX Runtime, int8": onnx_runtime(onnx_int8(folder, name), threads)}
    for kind in ["fp32", "int8"]:
        export = export_with_optimum(
            folder, name, "feature-extraction", f"--library transformers --weight-format {kind}"
        )
        networks[f"OpenVINO, {kind}"] = openvino(export / "openvino_model.xml", threads)
    candidates = {
        peer: [padded_batches(folder, network, size) for size in (1, 4, 16)]
        for peer, network in networks.items()
    }
    candidates["llama.cpp, Q8_0"] = [
        llama_server(servers, folder, name, "q8_0", f"-t {threads} {flags}")
        for flags in ["-np 1 -fa off", "-np 1 -fa on", "-np 8 -kvu -fa on"]
    ]
    runtimes = {"Octavo": importlib.import_module("octavo").Engine(folder, threads=threads).embed}
    for peer, settings in candidates.items():
        if arguments.peer not in peer:
            continue
        runtimes[peer] = min(settings, key=lambda embed: min(seconds_of(embed, trial) for _ in range(2)))
    cosines = [least_cosine(embed(trial), expected) for embed in runtimes.values()]
    times = [[seconds_of(embed, texts) for embed in runtimes.values()] for _ in range(rounds)]
    return [
        [
            name,
            runtime,
            f"{len(texts) / median(row[column] for row in times):.0f}",
            f"{cosines[column]:.4f}",
            f"{median(row[column] / row[0] for row in times):.2f}",
        ]
        for column, runtime in enumerate(runtimes)
    ]


def main() -> None:
    parser = argument_parser(__doc__)
    parser.add_argument("--models", nargs="+", default=list(MODELS), choices=list(MODELS))
    parser.add_argument("--passages", type=int, default=1000)
    parser.add_argument("--peer", default="", help="keep only the peers with this in their name")
    arguments = parser.parse_args()
    sys.path.insert(0, str(BUILD / "python"))
    rows = []
    for name in arguments.models:
        with ExitStack() as servers:
            rows += compare(name, make_passages(arguments.passages), arguments, servers)
    print_table(["model", "runtime", "passages a second", "least cosine", "Octavo ÷ it"], rows)


if __name__ == "__main__":
    main()
