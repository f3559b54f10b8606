"""Processes that keep a model loaded and answer one line at a time, so that runtimes can alternate."""

import json
import random
import subprocess
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from pathlib import Path
from statistics import median
from typing import Any

from common import BUILD, print_table


class Worker:
    def __init__(self, process: "subprocess.Popen[str]") -> None:
        self.process = process

    def ask(self, prompt: list[int], tokens: int) -> Any:
        assert self.process.stdin and self.process.stdout
        print(json.dumps({"prompt": prompt, "tokens": tokens}), file=self.process.stdin, flush=True)
        return json.loads(next(line for line in self.process.stdout if line.startswith("{")))

    def megabytes(self, field: str) -> float:
        status = Path(f"/proc/{self.process.pid}/status").read_text()
        return int(status.split(field + ":")[1].split()[0]) * 1024 / 1e6


@contextmanager
def start(*command: object) -> Iterator[Worker]:
    words = [str(word) for word in command]
    with subprocess.Popen(words, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as process:
        yield Worker(process)


def start_octavo(model: Path, build: Path = BUILD, /, **options: object) -> AbstractContextManager[Worker]:
    return start(build / "bench/bench_decode", model, *sum({"draft": "none", **options}.items(), ()))


def new_tokens(count: int) -> list[int]:
    return [random.randrange(100, 30_000) for _ in range(count)]


def print_times(names: list[str], times: dict[str, list[list[float]]]) -> None:
    """`times` has, for each kind of work, a row for each round and a column for each name."""
    rows = []
    for work, rounds in times.items():
        medians = [f"{median(column):,.1f}" for column in zip(*rounds, strict=True)]
        ratios = [f"{median(row[i] / row[0] for row in rounds):.2f}" for i in range(1, len(names))]
        rows.append([work, *medians, *ratios])
    print_table(["", *names, *(f"{name} ÷ {names[0]}" for name in names[1:])], rows)
