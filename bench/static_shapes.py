"""The OpenVINO backend against OpenVINO GenAI's NPUW pipeline: both on the CPU device, with int8 weights.

The pipelines of a part stay loaded and alternate, each with new prompts. A ratio is the median over rounds.
"""

import json
import sys
from contextlib import ExitStack
from pathlib import Path
from typing import Any

from common import INT8, argument_parser, model_folder, optimum_export, print_table
from workers import Worker, new_tokens, print_times, start, start_octavo

ANSWER = 33
ON_THE_CPU = {"NPUW_DEVICES": "CPU", "NPUW_ONLINE_PIPELINE": "NONE"}
TUNED = {"NPUW_LLM_PREFILL_CHUNK_SIZE": 128, "GENERATE_HINT": "BEST_PERF", "NPUW_LLM_GENERATE_PYRAMID": "YES"}
LONG = {"MAX_PROMPT_LEN": 2176}  # NPUW's default refuses a prompt of 2,000 tokens.
PREFIX_CACHE = {"NPUW_LLM_ENABLE_PREFIX_CACHING": "YES", "NPUW_LLM_PREFIX_CACHING_BLOCK_SIZE": 128}


class Pipelines:
    def __init__(self, size: str, threads: int) -> None:
        self.folder, self.threads = model_folder(size), threads
        self.size = size

    def ours(self, **options: object) -> Any:
        return start_octavo(self.folder, backend="openvino", threads=self.threads, **options)

    def peer(self, **properties: object) -> Any:
        exported = optimum_export(self.size, INT8)
        settings = json.dumps({**ON_THE_CPU, "INFERENCE_NUM_THREADS": self.threads, **properties})
        return start(sys.executable, Path(__file__).with_name("genai_answers.py"), exported, "NPU", settings)


def speed(pipelines: Pipelines, rounds: int) -> None:
    times: dict[str, list[list[float]]] = {}
    with pipelines.ours() as ours, pipelines.peer() as defaults, pipelines.peer(**TUNED) as tuned:
        workers = [ours, defaults, tuned]
        for size in (100, 1000):
            _, *kept = [
                [worker.ask(new_tokens(size), ANSWER) for worker in workers] for _ in range(rounds + 1)
            ]
            times[f"first token after {size}, ms"] = [[one["prefill_ms"] for one in row] for row in kept]
            times[f"each token after {size}, ms"] = [
                [one["decode_ms"] / (ANSWER - 1) for one in row] for row in kept
            ]
        times["peak memory, MB"] = [[worker.megabytes("VmHWM") for worker in workers]]
    print_times(["Octavo", "defaults", "tuned"], times)


def second_turn(pipelines: Pipelines, rounds: int) -> None:
    def wait(worker: Worker) -> float:
        history = new_tokens(2000)
        history += worker.ask(history, 16)["tokens"]
        return float(worker.ask(history + new_tokens(20), 2)["prefill_ms"])

    starts = [pipelines.ours(), pipelines.peer(**LONG), pipelines.peer(**LONG, **TUNED, **PREFIX_CACHE)]
    with ExitStack() as stack:
        workers = [stack.enter_context(one) for one in starts]
        waits = [[wait(worker) for worker in workers] for _ in range(rounds)]
    print_times(["Octavo", "defaults", "prefix cache"], {"first token of a second turn, ms": waits})


def short_chat(pipelines: Pipelines, rounds: int) -> None:
    with ExitStack() as stack:
        workers = [stack.enter_context(pipelines.ours(context=size)) for size in (1024, 8192, 8192)]
        for _ in range(3):
            workers[2].ask(new_tokens(2000), 1)
        _, *kept = [[worker.ask(new_tokens(100), 100) for worker in workers] for _ in range(3 * rounds + 1)]
    totals = [[one["prefill_ms"] + one["decode_ms"] for one in row] for row in kept]
    print_times(["1K", "8K", "8K, 6,000 cached"], {"a chat of 100 + 100 tokens, ms": totals})


def tiers(pipelines: Pipelines, _rounds: int) -> None:
    """Memory beyond the KV cache as graphs are compiled for more tiers, and the time spent on copies."""
    rows = []
    for hint, kv, sizes in [
        ("fast_compile", "f16", (100, 1000, 4000)),
        ("fast_compile", "f32", (4000,)),
        ("best_perf", "f16", (1000, 2000)),
    ]:
        with pipelines.ours(**{"generate.hint": hint, "kv": kv, "PERF_COUNT": "YES"}) as worker:
            for size in sizes:
                info = worker.ask(new_tokens(size), 9)["info"]
                cache = info["cache"]["committed_bytes"] / 1e6
                row = [
                    hint,
                    kv,
                    str(size),
                    str(len(info["prefill"]["tiers"]) + len(info["generate"]["tiers"])),
                ]
                row += [f"{cache:.0f}", f"{worker.megabytes('RssAnon') - cache:.0f}"]
                row += [str(info["cache"]["copied_bytes"])]
                rows.append(row + [copies(info[stage]["profile_ms"]) for stage in ("prefill", "generate")])
    header = ["hint", "kv", "prompt", "tiers", "cache, MB", "the rest, MB", "past bytes copied"]
    print_table([*header, "copies in a chunk", "copies in a token"], rows)


def copies(profile: dict[str, float]) -> str:
    print({name: round(ms, 2) for name, ms in profile.items()}, file=sys.stderr)
    moving = sum(
        profile.get(name, 0) for name in ("Convert", "Reorder", "Concat", "Transpose", "VariadicSplit")
    )
    return f"{moving:.1f} of {sum(profile.values()):.1f} ms"


def main() -> None:
    parts = {part.__name__: part for part in (speed, second_turn, short_chat, tiers)}
    parser = argument_parser(__doc__)
    parser.add_argument("--model", default="360M", choices=["135M", "360M", "1.7B"])
    parser.add_argument("--parts", nargs="+", default=list(parts), choices=list(parts))
    arguments = parser.parse_args()
    for name in arguments.parts:
        parts[name](Pipelines(arguments.model, arguments.threads), arguments.rounds)


if __name__ == "__main__":
    main()
