"""Octavo's speed against llama.cpp, ik_llama.cpp and OpenVINO GenAI, on the same GGUF files and threads.

Each peer's settings are chosen first, for each type and stage, on the first model; GenAI also runs with its
defaults, and the faster result counts. All alternate, and each ratio is the median over the rounds.
"""

import json
import subprocess
import sys
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from statistics import median

from common import (
    GGUF_TYPES,
    NEW_TOKENS,
    OCTAVO,
    PROMPT_TOKENS,
    STAGES,
    argument_parser,
    bandwidth,
    gguf,
    ik_llama_bench,
    llama_bench_rate,
    llama_programs,
    octavo_rate,
    print_table,
)

GENAI_WORK = {"prefill": (PROMPT_TOKENS, 1), "decode": (1, NEW_TOKENS + 1)}

LLAMA_SETTINGS = {
    stage: [
        f"-fa {flash} -ub {rows}"
        for flash in (0, 1)
        for rows in ((128, 512) if stage == "prefill" else (512,))
    ]
    for stage in STAGES
}
IK_SETTINGS = ["-muge 1", "-rtr 1", "-rtr 1 -muge 1", "-rtr 1 -thp 1", "-rtr 1 -fa 0"]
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
GENAI_DEFAULTS = GENAI_SETTINGS[0]

Runner = Callable[[str], float]  # Runs a stage, and returns tokens per second.
Choices = dict[tuple[str, str], str]  # The best settings for each (peer, stage).


def run_llama(model: Path, threads: int, settings: str, stage: str) -> float:
    return llama_bench_rate(llama_programs() / "llama-bench", model, threads, settings, stage)


@contextmanager
def genai(model: Path, threads: int, settings: str) -> Iterator[Runner | None]:
    """Starts an OpenVINO GenAI worker. Yields None if GenAI cannot open the file."""
    properties = json.dumps({"INFERENCE_NUM_THREADS": threads, **json.loads(settings)})
    command = [sys.executable, str(Path(__file__).with_name("genai_worker.py")), str(model), properties]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as worker:
        assert worker.stdin and worker.stdout
        requests, lines = worker.stdin, worker.stdout

        def run(stage: str) -> float:
            print(*GENAI_WORK[stage], file=requests, flush=True)
            return next((float(line.split()[1]) for line in lines if line.startswith("rate ")), 0)

        yield run if run("prefill") else None  # This first run also compiles its kernels.


def choose_settings(model: Path, threads: int, stages: list[str]) -> Choices:
    rates: dict[tuple[str, str], dict[str, float]] = {}
    for stage in stages:
        for settings in LLAMA_SETTINGS[stage]:
            rate = max(run_llama(model, threads, settings, stage) for _ in range(2))
            rates.setdefault(("llama.cpp", stage), {})[settings] = rate
    if "prefill" in stages:
        rates["ik_llama.cpp", "prefill"] = {
            settings: llama_bench_rate(ik_llama_bench(), model, threads, settings, "prefill")
            for settings in IK_SETTINGS
        }
    for settings in GENAI_SETTINGS:
        with genai(model, threads, settings) as run:
            for stage in GENAI_WORK.keys() & stages:
                rates.setdefault(("GenAI", stage), {})[settings] = max(run(stage), run(stage)) if run else 0
    for (peer, stage), by_settings in rates.items():
        tried = ", ".join(f"{settings}: {rate:.0f}" for settings, rate in by_settings.items())
        print(f"{model.stem}, {peer}, {stage}: {tried}", file=sys.stderr)
    return {key: max(by_settings, key=by_settings.__getitem__) for key, by_settings in rates.items()}


def compare(model: Path, threads: int, stages: list[str], rounds: int, best: Choices) -> list[list[str]]:
    rows = []
    with ExitStack() as stack:
        chosen = {GENAI_DEFAULTS, *(best["GenAI", stage] for stage in GENAI_WORK.keys() & stages)}
        workers = {settings: stack.enter_context(genai(model, threads, settings)) for settings in chosen}
        for stage in stages:
            ours, llama, fork, shares = [], [], [], []
            tried = {GENAI_DEFAULTS, best["GenAI", stage]} if stage in GENAI_WORK else set()
            genai_rates: dict[Runner, list[float]] = {run: [] for each in tried if (run := workers[each])}
            for _ in range(rounds):
                ours.append(octavo_rate(OCTAVO, stage, "-m", model, "-t", threads))
                if stage == "decode":
                    available = bandwidth(threads)
                    shares.append((ours[-1] * model.stat().st_size / available, available / 1e9))
                if settings := best.get(("ik_llama.cpp", stage)):
                    fork.append(llama_bench_rate(ik_llama_bench(), model, threads, settings, stage))
                llama.append(run_llama(model, threads, best["llama.cpp", stage], stage))
                for runner, rates in genai_rates.items():
                    rates.append(runner(stage))
            openvino = max(genai_rates.values(), key=median, default=[])
            row = [" ".join(model.stem.split("-")[1:]), stage]
            row += [f"{median(rates):.1f}" if rates else "" for rates in (ours, llama, openvino)]
            row += [
                f"{median(a / b for a, b in zip(ours, peer, strict=True)):.2f}" if peer else ""
                for peer in (llama, openvino, fork)
            ]
            medians = [median(column) for column in zip(*shares, strict=True)]
            rows.append([*row, "{:.0%} of {:.0f} GB/s".format(*medians) if shares else ""])
            print(*rows[-1], file=sys.stderr)
    return rows


def draw(rows: list[list[str]], path: Path) -> None:
    from matplotlib.figure import Figure

    figure = Figure(figsize=(10, 3.2), layout="constrained")
    for axes, stage in zip(figure.subplots(1, len(STAGES), sharey=True), STAGES, strict=True):
        own = sorted(row for row in rows if row[1] == stage)
        for shift, column, peer, colour in [
            (-0.2, 5, "llama.cpp", "#b4532a"),
            (0.2, 6, "OpenVINO GenAI", "#3f8f6b"),
        ]:
            bars = axes.barh(
                [n + shift for n in range(len(own))],
                [float(row[column] or 0) for row in own],
                0.4,
                label=peer,
                color=colour,
            )
            axes.bar_label(bars, [row[column] for row in own], padding=2, fontsize=8)
        axes.axvline(1, color="black", linewidth=0.8)
        axes.set(
            title=stage,
            yticks=range(len(own)),
            yticklabels=[row[0] for row in own],
            xlabel="Octavo's speed over the peer's",
        )
        axes.margins(x=0.15)
    figure.legend(*axes.get_legend_handles_labels(), loc="outside upper center", ncols=2, frameon=False)
    figure.savefig(path, dpi=100)


def main() -> None:
    parser = argument_parser(__doc__)
    parser.add_argument(
        "--models", nargs="+", default=["360M", "1.7B"], choices=["135M", "360M", "1.7B", "3B"]
    )
    parser.add_argument("--types", nargs="+", default=GGUF_TYPES, choices=GGUF_TYPES)
    parser.add_argument("--stages", nargs="+", default=list(STAGES), choices=list(STAGES))
    parser.add_argument("--chart", type=Path, help="a PNG file to draw the ratios in")
    arguments = parser.parse_args()
    rows = []
    for kind in arguments.types:
        models = [gguf(size, kind) for size in arguments.models]
        best = choose_settings(models[0], arguments.threads, arguments.stages)
        for model in models:
            rows += compare(model, arguments.threads, arguments.stages, arguments.rounds, best)
    header = ["model", "stage", "Octavo", "llama.cpp", "GenAI", "÷ llama.cpp", "÷ GenAI", "÷ ik_llama.cpp"]
    print_table([*header, "share of bandwidth"], rows)
    if arguments.chart:
        draw(rows, arguments.chart)


if __name__ == "__main__":
    main()
