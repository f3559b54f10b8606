"""Dense attention over a long KV cache: against the peers at 4,096 tokens, and Octavo alone up to 32K.

Each peer's settings are tried once, and the fastest kept for each stage. Then all alternate.
"""

import json
import sys
from argparse import Namespace
from collections.abc import Callable
from contextlib import ExitStack
from pathlib import Path
from statistics import median

import matplotlib.pyplot as plt
import openvino
from common import (
    ROOT,
    argument_parser,
    bandwidth,
    gguf,
    llama_programs,
    model_folder,
    output_json,
    print_table,
)
from workers import Worker, new_tokens, print_times, start, start_octavo

DEPTH, PROMPT, CHUNK, ANSWER = 4096, 512, 256, 64
PEERS = ["llama.cpp", "GenAI"]
LLAMA_SETTINGS = ["-fa 1", "-fa 0", "-fa 1 -ctk q8_0 -ctv q8_0"]
GENAI_SETTINGS = [{}, {"INFERENCE_PRECISION_HINT": "f32"}]
# Without bfloat16 in the processor, this setting prefills 15 times as slowly, and would take hours on 1.7B.
if "BF16" in openvino.Core().get_property("CPU", "OPTIMIZATION_CAPABILITIES"):
    GENAI_SETTINGS.append({"KV_CACHE_PRECISION": "bf16"})

Run = Callable[[], tuple[float, float]]  # Returns milliseconds per token for prefill and for decoding.


def at_depth(worker: Worker) -> Run:
    depth = new_tokens(DEPTH)
    worker.ask(depth + new_tokens(1), 1)

    def run() -> tuple[float, float]:
        prefill = worker.ask(depth + new_tokens(PROMPT), 1)["prefill_ms"]
        return prefill / PROMPT, worker.ask(depth + new_tokens(1), ANSWER + 1)["decode_ms"] / ANSWER

    return run


def llama(model: Path, threads: int, settings: str) -> Run:
    def run() -> tuple[float, float]:
        command = [llama_programs() / "llama-bench", "-m", model, "-t", threads, "-r", 1, "-o", "json"]
        prefill, decode = output_json(*command, "-d", DEPTH, "-p", PROMPT, "-n", ANSWER, *settings.split())
        return 1000 / prefill["avg_ts"], 1000 / decode["avg_ts"]

    return run


def fastest(runs: dict[str, Run]) -> Run:
    times = {name: run() for name, run in runs.items()}
    print(times, file=sys.stderr)
    prefills, decodes = (min(times, key=lambda name: times[name][stage]) for stage in (0, 1))
    return runs[prefills] if prefills == decodes else lambda: (runs[prefills]()[0], runs[decodes]()[1])


def beside_peers(size: str, arguments: Namespace) -> None:
    model, threads = gguf(size, "Q8_0"), arguments.threads
    with ExitStack() as stack:

        def genai(settings: dict[str, str]) -> Run:
            properties = json.dumps({"INFERENCE_NUM_THREADS": threads, **settings})
            script = Path(__file__).with_name("genai_answers.py")
            return at_depth(stack.enter_context(start(sys.executable, script, model, "CPU", properties)))

        workers = [stack.enter_context(start_octavo(model, threads=threads, kv=kv)) for kv in arguments.kv]
        runs = {f"kv {kv}": at_depth(worker) for kv, worker in zip(arguments.kv, workers, strict=True)}
        if "llama.cpp" in arguments.peers:
            runs["llama.cpp"] = fastest(
                {settings: llama(model, threads, settings) for settings in LLAMA_SETTINGS}
            )
        if "GenAI" in arguments.peers:
            runs["GenAI"] = fastest({str(settings): genai(settings) for settings in GENAI_SETTINGS})
        [group] = workers[0].ask(new_tokens(1), 1)["info"]["cache"]["groups"]
        token_bytes = model.stat().st_size + DEPTH / group["page_tokens"] * group["page_bytes"]
        results, shares = [], []
        for _ in range(arguments.rounds):
            available = bandwidth(threads)
            results.append([run() for run in runs.values()])
            shares.append(token_bytes / (results[-1][0][1] / 1000) / available)
    times = {
        f"{size}, 1,000 tokens of {work}, ms": [[1000 * each[stage] for each in row] for row in results]
        for stage, work in enumerate(("prefill", "decoding"))
    }
    print_times(list(runs), times)
    print(f"Decoding reads the weights and the KV at {median(shares):.0%} of the bandwidth.\n")


def peers(arguments: Namespace) -> None:
    for size in arguments.models:
        beside_peers(size, arguments)


def growth(arguments: Namespace) -> None:
    """Each round visits every depth of one cached text, so that a slow minute cannot distort the curve."""
    depths = list(range(0, 32_769, 4096))
    text = new_tokens(depths[-1])
    with start_octavo(model_folder("135M"), threads=arguments.threads, context=34_000) as worker:

        def other_megabytes(depth: int) -> float:
            info = worker.ask(text[: max(depth, CHUNK)], 1)["info"]
            [group] = info["cache"]["groups"]
            cache = max(depth, CHUNK) / group["page_tokens"] * group["page_bytes"]
            return float(worker.megabytes("VmRSS") - (cache + info["backend"]["weight_bytes"]) / 1e6)

        memory = [other_megabytes(depth) for depth in depths]
        answers = [
            [worker.ask(text[:depth] + new_tokens(CHUNK), ANSWER + 1) for depth in depths]
            for _ in range(arguments.rounds)
        ]
    prefills, decodes = (
        [median(answer[key] for answer in column) / tokens for column in zip(*answers, strict=True)]
        for key, tokens in (("prefill_ms", CHUNK), ("decode_ms", ANSWER))
    )
    rows = [
        [f"{depth:,}", f"{prefill:.2f}", f"{decode:.1f}", f"{rest:.0f}"]
        for depth, prefill, decode, rest in zip(depths, prefills, decodes, memory, strict=True)
    ]
    print_table(["depth", "prefill, ms", "decoding, ms", "beyond weights and cache, MB"], rows)

    figure, plots = plt.subplots(1, 2, figsize=(8, 3), layout="constrained")
    for plot, title, costs in zip(plots, ("prefill", "decoding"), (prefills, decodes), strict=True):
        plot.plot([depth / 1024 for depth in depths], costs, marker="o")
        plot.set(title=title, xlabel="depth, K tokens", ylabel="ms for a token", ylim=0)
    figure.savefig(ROOT / "docs/depth.png", dpi=90)


def main() -> None:
    parts = {part.__name__: part for part in (peers, growth)}
    parser = argument_parser(__doc__)
    parser.add_argument("--parts", nargs="+", default=list(parts), choices=list(parts))
    parser.add_argument("--models", nargs="+", default=["360M", "1.7B"], choices=["135M", "360M", "1.7B"])
    parser.add_argument("--peers", nargs="*", default=PEERS, choices=PEERS)
    parser.add_argument("--kv", nargs="+", default=["auto", "f16", "q8"], help="the ratios are to the first")
    arguments = parser.parse_args()
    for name in arguments.parts:
        parts[name](arguments)


if __name__ == "__main__":
    main()
