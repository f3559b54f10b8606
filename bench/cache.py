"""The KV cache on SmolLM2-360M in Q8_0: prefix reuse from memory and disk, batching, and peak memory."""

import json
import tempfile
from statistics import median
from typing import Any

from common import BUILD, argument_parser, gguf, llama_programs, output, output_json, print_table


def llama_batched(threads: int, settings: str) -> float:
    """Tokens per second in llama-batched-bench, which spends no time on sampling, scheduling or HTTP."""
    command = [
        llama_programs() / "llama-batched-bench",
        "-m",
        gguf("360M", "Q8_0"),
        "-t",
        threads,
        "-c",
        4096,
    ]
    command += ["-npp", 128, "-ntg", 128, "-npl", 8, "--output-format", "jsonl", *settings.split()]
    return float(
        json.loads(next(line for line in output(*command).splitlines() if line.startswith("{")))["speed"]
    )


def main() -> None:
    arguments = argument_parser(__doc__).parse_args()

    def measure(*task: object) -> Any:
        return output_json(BUILD / "bench/bench_cache", gguf("360M", "Q8_0"), arguments.threads, *task)

    choices = [f"-fa {flash} {layout}" for flash in ("on", "off") for layout in ("", "-kvu")]
    settings = max(choices, key=lambda choice: llama_batched(arguments.threads, choice))
    cold, memory, disk, ours, llama = [], [], [], [], []
    for seed in range(arguments.rounds):
        with tempfile.TemporaryDirectory() as folder:
            first, restarted = (measure("first-token", seed, folder) for _ in range(2))
        assert (first["first_cached"], first["second_cached"], restarted["first_cached"]) == (0, 4000, 4000)
        cold.append(first["first_ms"])
        memory.append(first["second_ms"])
        disk.append(restarted["first_ms"])
        ours.append(measure("concurrent")["tokens_per_second"])
        llama.append(llama_batched(arguments.threads, settings))

    def ratio(above: list[float], below: list[float]) -> str:
        return f"{median(a / b for a, b in zip(above, below, strict=True)):.2f}"

    churn = measure("churn")
    growth = [f"+{churn[f'growth_after_{count}'] / 2**20:.0f} MiB" for count in (2000, 200)]
    rows = [
        [
            "first token, from memory",
            f"{median(memory):.0f} ms",
            f"{median(cold):.0f} ms cold",
            ratio(cold, memory),
        ],
        [
            "first token, from disk",
            f"{median(disk):.0f} ms",
            f"{median(cold):.0f} ms cold",
            ratio(cold, disk),
        ],
        [
            "8 requests at once",
            f"{median(ours):.0f} tokens/s",
            f"{median(llama):.0f} llama.cpp",
            ratio(ours, llama),
        ],
        ["peak over 2,000 requests, 64 MiB budget", growth[0], f"{growth[1]} over the first 200", ""],
    ]
    print_table(["measurement", "Octavo", "against", "ratio"], rows)


if __name__ == "__main__":
    main()
