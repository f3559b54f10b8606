"""Decoding with each drafter against Octavo's own plain decoding, greedy, in Q8_0.

Each run is a new process, so the tuner starts from nothing. The runs of a round take turns on one prompt.
"""

import json
import sysconfig
from pathlib import Path
from statistics import geometric_mean, median

from common import OCTAVO, argument_parser, gguf, output_json, print_table, prose

CASES = {"360M": ["ngram"], "1.7B": ["ngram", "135M"]}


def workloads() -> dict[str, list[str]]:
    prompts: dict[str, list[str]] = json.loads(Path(__file__).with_name("prompts.json").read_text())
    text = prose()
    prompts["summary"] = [
        f"{text[at : at + 900]}\n\nSummarise this text." for at in range(8_000, 58_000, 10_000)
    ]
    functions = (
        Path(sysconfig.get_path("stdlib"), "colorsys.py").read_text(encoding="utf-8").split("\ndef ")[1:6]
    )
    prompts["editing"] = [
        f"```python\ndef {function.strip()}\n```\nRename this function to convert, and change nothing else. "
        "Reply with the whole function."
        for function in functions
    ]
    return prompts


def main() -> None:
    parser = argument_parser(__doc__)
    parser.set_defaults(rounds=15)
    parser.add_argument("--models", nargs="+", default=list(CASES), choices=list(CASES))
    parser.add_argument("--tokens", type=int, default=96)
    arguments = parser.parse_args()
    prompts = workloads()
    rows = []
    for size in arguments.models:
        ratios: dict[str, dict[str, list[float]]] = {drafter: {} for drafter in CASES[size]}
        for name, texts in prompts.items():
            for index in range(arguments.rounds):
                run = [
                    OCTAVO,
                    "run",
                    texts[index % len(texts)],
                    "-m",
                    gguf(size, "Q8_0"),
                    "-t",
                    arguments.threads,
                ]
                run += ["-n", arguments.tokens, "--temperature", 0, "--json", "--draft"]
                results = {
                    drafter: output_json(*run, gguf(drafter, "Q8_0") if drafter[0].isdigit() else drafter)
                    for drafter in ["none", *CASES[size]][:: 1 if index % 2 == 0 else -1]
                }
                plain = results.pop("none")
                for drafter, result in results.items():
                    assert result["logprobs"] == plain["logprobs"]
                    ratio = plain["timings"]["decode_ms"] / result["timings"]["decode_ms"]
                    ratios[drafter].setdefault(name, []).append(ratio)
        for drafter, by_workload in ratios.items():
            *usual, editing = (median(values) for values in by_workload.values())
            rows.append(
                [size, drafter, *(f"{ratio:.2f}" for ratio in (*usual, geometric_mean(usual), editing))]
            )
    print_table(["model", "drafter", *list(prompts)[:-1], "their geometric mean", "editing"], rows)


if __name__ == "__main__":
    main()
