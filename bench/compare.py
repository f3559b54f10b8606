"""Octavo's speed against llama.cpp and OpenVINO GenAI, on the same GGUF files and threads.

Each peer's settings are chosen first, for prefill and for decoding apart, on the first model. Then the three
take turns, and each ratio is the median over the rounds.
"""

import json
import subprocess
import sys
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from statistics import median

from common import BUILD, OCTAVO, argument_parser, gguf, llama_programs, output, output_json, print_table

PROMPT_TOKENS = 512
NEW_TOKENS = 64
STAGES = ["prefill", "decode"]

LLAMA_SETTINGS = [f"-fa {flash} -ub {rows}" for flash in (0, 1) for rows in (128, 512)]
GENAI_SETTINGS = [
    json.dumps(settings)
    for settings in [
        {},
        {"ATTENTION_BACKEND": "SDPA"},
        {"INFERENCE_PRECISION_HINT": "f32"},
        {"INFERENCE_PRECISION_HINT": "f32", "ATTENTION_BACKEND": "SDPA"},
        {"DYNAMIC_QUANTIZATION_GROUP_SIZE": 0},
        {"KV_CACHE_PRECISION": "f16"},
    ]
]

Runner = Callable[[str], float]  # from a stage to tokens per second


def sizes(stage: str) -> list[object]:
    return ["-p", PROMPT_TOKENS, "-n", 0] if stage == "prefill" else ["-p", 0, "-n", NEW_TOKENS]


def run_octavo(model: Path, threads: int, stage: str) -> float:
    result = output_json(
        OCTAVO, "bench", "-m", model, "-t", threads, "-r", 1, "--draft", "none", "--json", *sizes(stage)
    )
    return float(result[f"{stage}_tokens_per_second"])


def run_llama(model: Path, threads: int, settings: str, stage: str) -> float:
    command = [llama_programs() / "llama-bench", "-m", model, "-t", threads, "-r", 1, "-o", "json"]
    return float(output_json(*command, *settings.split(), *sizes(stage))[0]["avg_ts"])


@contextmanager
def genai(model: Path, threads: int, settings: str) -> Iterator[Runner]:
    properties = json.dumps({"INFERENCE_NUM_THREADS": threads, **json.loads(settings)})
    command = [sys.executable, str(Path(__file__).with_name("genai_worker.py")), str(model), properties]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as worker:

        def run(stage: str) -> float:
            assert worker.stdin and worker.stdout
            print(
                *((PROMPT_TOKENS, 1) if stage == "prefill" else (1, NEW_TOKENS + 1)),
                file=worker.stdin,
                flush=True,
            )
            return float(next(line for line in worker.stdout if line.startswith("rate ")).split()[1])

        run("prefill")  # compiles its kernels
        yield run


def choose_settings(model: Path, threads: int) -> dict[tuple[str, str], str]:
    """The fastest settings, by peer and stage."""
    rates: dict[tuple[str, str], dict[str, float]] = {}
    for settings in LLAMA_SETTINGS:
        for stage in STAGES:
            rate = max(run_llama(model, threads, settings, stage) for _ in range(2))
            rates.setdefault(("llama.cpp", stage), {})[settings] = rate
    for settings in GENAI_SETTINGS:
        with genai(model, threads, settings) as run:
            for stage in STAGES:
                rates.setdefault(("GenAI", stage), {})[settings] = max(run(stage) for _ in range(2))
    for (peer, stage), by_settings in rates.items():
        tried = ", ".join(f"{settings}: {rate:.0f}" for settings, rate in by_settings.items())
        print(f"{model.stem}, {peer}, {stage}: {tried}", file=sys.stderr)
    return {key: max(by_settings, key=by_settings.__getitem__) for key, by_settings in rates.items()}


def compare(model: Path, threads: int, rounds: int, best: dict[tuple[str, str], str]) -> list[list[str]]:
    rows = []
    with ExitStack() as stack:
        chosen = {best["GenAI", stage] for stage in STAGES}
        workers = {settings: stack.enter_context(genai(model, threads, settings)) for settings in chosen}
        for stage in STAGES:
            ours, llama, openvino, shares = [], [], [], []
            for _ in range(rounds):
                ours.append(run_octavo(model, threads, stage))
                if stage == "decode":
                    read = ours[-1] * model.stat().st_size
                    peak, sustained = map(float, output(BUILD / "bench/bench_bandwidth", threads).split())
                    shares.append((read / sustained, sustained / 1e9, read / peak, peak / 1e9))
                llama.append(run_llama(model, threads, best["llama.cpp", stage], stage))
                openvino.append(workers[best["GenAI", stage]](stage))
            row = [model.stem.removeprefix("SmolLM2-"), stage]
            row += [f"{median(rates):.1f}" for rates in (ours, llama, openvino)]
            row += [
                f"{median(a / b for a, b in zip(ours, peer, strict=True)):.2f}" for peer in (llama, openvino)
            ]
            medians = [median(column) for column in zip(*shares, strict=True)]
            rows.append([*row, "{:.0%} of {:.0f} GB/s; {:.0%} of {:.0f}".format(*medians) if shares else ""])
            print(*rows[-1], file=sys.stderr)
    return rows


def main() -> None:
    parser = argument_parser(__doc__)
    parser.add_argument("--models", nargs="+", default=["360M", "1.7B"], choices=["135M", "360M", "1.7B"])
    parser.add_argument("--types", nargs="+", default=["Q8_0", "Q4_0"], choices=["Q8_0", "Q4_0"])
    arguments = parser.parse_args()
    rows = []
    for kind in arguments.types:
        models = [gguf(size, kind) for size in arguments.models]
        best = choose_settings(models[0], arguments.threads)
        for model in models:
            rows += compare(model, arguments.threads, arguments.rounds, best)
    header = [
        "model",
        "stage",
        "Octavo",
        "llama.cpp",
        "GenAI",
        "÷ llama.cpp",
        "÷ GenAI",
        "bandwidth: sustained; peak",
    ]
    print_table(header, rows)


if __name__ == "__main__":
    main()
