"""What a token of 135M costs through C and Python, against C++. All map one file of packed weights."""

import asyncio
import functools
import importlib
import random
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from statistics import median
from typing import Any

from common import BUILD, argument_parser, model_folder, print_table

TOKENS = 128
PROMPT = [100, 200, 300]
OPTIONS = {"temperature": 0, "max_tokens": TOKENS, "ignore_end_tokens": True}


def milliseconds_of(work: Callable[[], object]) -> float:
    start = time.perf_counter()
    work()
    return (time.perf_counter() - start) * 1000


def python_ways(engine: Any) -> dict[str, Callable[[], float]]:
    async def collect() -> list[str]:
        return [piece.text async for piece in engine.stream(PROMPT, **OPTIONS)]

    loop = asyncio.new_event_loop()
    ways: dict[str, Callable[[], object]] = {
        "generate": lambda: engine.generate(PROMPT, **OPTIONS),
        "generator": lambda: list(engine.generator(PROMPT, **OPTIONS)),
        "stream": lambda: [piece.text for piece in engine.stream(PROMPT, **OPTIONS)],
        "async for": lambda: loop.run_until_complete(collect()),
    }
    return {f"Python, {name}": functools.partial(milliseconds_of, work) for name, work in ways.items()}


def main() -> None:
    parser = argument_parser(__doc__)
    parser.set_defaults(rounds=30)
    arguments = parser.parse_args()
    sys.path.insert(0, str(BUILD / "python"))
    model = model_folder("135M")
    with tempfile.TemporaryDirectory() as cache:
        settings = {"threads": str(arguments.threads), "draft": "none", "weight_cache": cache}
        load = functools.partial(importlib.import_module("octavo").Engine, model, **settings)
        load().close()  # It writes the packed weights.
        words = [word for pair in settings.items() for word in pair]
        command = [str(BUILD / "bench/bench_interfaces"), str(model), str(TOKENS), *words]
        with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as program:

            def ask(name: str) -> float:
                assert program.stdin and program.stdout
                print(name, file=program.stdin, flush=True)
                return float(program.stdout.readline())

            ways = python_ways(load())
            ways = {
                name: functools.partial(ask, name) for name in ("C++", "C, events", "C, generator")
            } | ways
            times: dict[str, list[float]] = {name: [] for name in ways}
            for _ in range(arguments.rounds):
                for name in random.sample(list(ways), len(ways)):
                    time.sleep(0.01)  # The engine before it stops spinning.
                    times[name].append(ways[name]())
    rows = []
    for name, own in times.items():
        ratio = median(ms / base for ms, base in zip(own, times["C++"], strict=True))
        rows.append([name, f"{median(own) / TOKENS:.2f}", f"{ratio - 1:+.1%}"])
    print_table(["interface", "ms a token", "against C++"], rows)


if __name__ == "__main__":
    main()
