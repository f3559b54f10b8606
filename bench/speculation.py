"""Decoding with each drafter against Octavo's own plain decoding, greedy, in Q8_0.

Each drafter has an engine of its own for the whole run, and they alternate on each prompt. No prompt is
asked twice, because the default drafter would remember the answer.
"""

import argparse
import json
import os
import subprocess
import sys
import sysconfig
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from statistics import median
from typing import Any

from common import BUILD, gguf, print_table, prose

Decoder = Callable[[str], Any]  # Takes a prompt, and returns what bench/decode.cpp prints.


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


@contextmanager
def decoder(size: str, tokens: int, **options: object) -> Iterator[Decoder]:
    words = [
        BUILD / "bench/bench_decode",
        gguf(size, "Q8_0"),
        *(word for pair in options.items() for word in pair),
    ]
    with subprocess.Popen(
        list(map(str, words)), stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True
    ) as worker:

        def decode(prompt: str) -> Any:
            assert worker.stdin and worker.stdout
            print(json.dumps({"prompt": prompt, "tokens": tokens}), file=worker.stdin, flush=True)
            return json.loads(worker.stdout.readline())

        yield decode


def loops(tokens: list[int]) -> bool:
    """Whether more than 30% of the answer's 6-grams are repeats."""
    ngrams = [tuple(tokens[at : at + 6]) for at in range(len(tokens) - 5)]
    return len(set(ngrams)) < 0.7 * len(ngrams)


def speedups(decoders: dict[str, Decoder], prompts: list[str]) -> dict[str, list[float]]:
    """Each drafter's speed-up on each prompt. An answer that loops is too easy to draft, and is left out."""
    ratios: dict[str, list[float]] = {name: [] for name in decoders if name != "none"}
    for number, prompt in enumerate(prompts):
        results = {name: decoders[name](prompt) for name in list(decoders)[:: -1 if number % 2 else 1]}
        plain = results.pop("none")
        if loops(plain["tokens"]):
            print(f"left out, as its answer loops: {prompt[:50]!r}", file=sys.stderr)
            continue
        for name, result in results.items():
            assert result["logprobs"] == plain["logprobs"]
            ratios[name].append(plain["decode_ms"] / result["decode_ms"])
            drafts = f"{result['accepted']} of {result['proposed']} drafts in {len(result['tokens'])} tokens"
            print(f"{name}: {ratios[name][-1]:.2f}, {drafts}, for {prompt[:50]!r}", file=sys.stderr)
    return ratios


def acceptance_rates(decode: Decoder, bigrams: dict[str, int], prompts: list[str]) -> list[str]:
    """The acceptance rate of one-token drafts: the EAGLE-3 head's, and a bigram table's on the same text."""
    results = [decode(prompt) for prompt in prompts]
    hits = []
    for tokens in (result["tokens"] for result in results):
        at = 0
        while at < len(tokens) - 2:
            hits.append(bigrams.get(str(tokens[at])) == tokens[at + 1])
            at += 1 + hits[-1]
    accepted, proposed = (sum(result[key] for result in results) for key in ("accepted", "proposed"))
    return [f"{accepted / proposed:.0%}", f"{sum(hits) / len(hits):.0%}"]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--threads", type=int, default=len(os.sched_getaffinity(0)))
    parser.add_argument("--models", nargs="+", default=["360M", "1.7B"], choices=["360M", "1.7B"])
    parser.add_argument("--tokens", type=int, default=256)
    parser.add_argument("--instruction-set", default="auto")
    parser.add_argument("--every", type=int, default=1, help="takes only one in this many prompts")
    parser.add_argument("--head", type=Path, help="a folder that octavo train-head wrote for 360M")
    arguments = parser.parse_args()
    options = {"threads": arguments.threads, "instruction_set": arguments.instruction_set}
    prompts = {kind: texts[:: arguments.every] for kind, texts in workloads().items()}
    rows = []
    for size in arguments.models:
        drafters: dict[str, object] = {"none": "none", "recycle": "recycle"}
        if size == "1.7B":
            drafters["135M"] = gguf("135M", "Q8_0")
        elif arguments.head:
            drafters["head"] = arguments.head
        with ExitStack() as stack:
            decoders = {
                name: stack.enter_context(decoder(size, arguments.tokens, draft=draft, **options))
                for name, draft in drafters.items()
            }
            measured = [speedups(decoders, texts) for texts in prompts.values()]
        for name in measured[0]:
            *usual, editing = (by_drafter[name] for by_drafter in measured)
            together = [ratio for kind in usual for ratio in kind]
            medians = [f"{median(kind):.2f}" if kind else "" for kind in (*usual, together, editing)]
            rows.append([size, name, *medians, f"{min(together):.2f}", str(len(together))])
    print_table(
        ["model", "drafter", *list(prompts)[:-1], "all those", "editing", "the worst", "prompts"], rows
    )

    if arguments.head:
        bigrams = json.loads((arguments.head / "training/bigrams.json").read_text())
        with decoder("360M", arguments.tokens, draft=arguments.head, draft_tokens=1) as decode:
            rows = [[name, *acceptance_rates(decode, bigrams, texts)] for name, texts in prompts.items()]
        print()
        print_table(["one-token drafts accepted", "head", "bigram table"], rows)


if __name__ == "__main__":
    main()
