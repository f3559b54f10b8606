"""This checkout's speed over another build's, such as the last release's, in prefill and in decoding.

The two builds alternate, and swap their order in each round. A ratio above 1 means that this one is faster.
"""

import argparse
import shutil
import sys
import tempfile
from pathlib import Path
from statistics import median

from common import CACHE, GGUF_TYPES, OCTAVO, argument_parser, gguf, model_folder, octavo_rate, print_table

LOAD_TYPES = ["q8", "q4"]  # Octavo quantises safetensors to these, so they need no build of llama.cpp.


def program(path: str) -> Path:
    if not shutil.which(Path(path).absolute()):
        raise argparse.ArgumentTypeError(f"{path} is not a program; give the path of a build's octavo")
    return Path(path).absolute()


def model_flags(size: str, kind: str) -> list[object]:
    return ["-m", gguf(size, kind)] if kind in GGUF_TYPES else ["-m", model_folder(size), "--weights", kind]


def compare(programs: list[Path], flags: list[object], rounds: int) -> list[list[str]]:
    """A row for each stage: each program's median rate, and the median and range of the rounds' ratios."""
    CACHE.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=CACHE) as scratch:
        # Each build has its own weight cache, so that neither reads or replaces the other's packed weights.
        def rate(build: int, stage: str) -> float:
            return octavo_rate(programs[build], stage, *flags, "--weight-cache", Path(scratch, str(build)))

        for build in (0, 1):
            rate(build, "4 tokens")  # This run writes the weight cache, and is not counted.
        rows = []
        for stage in ("prefill", "decode"):
            rates: list[list[float]] = [[], []]
            for number in range(rounds):
                for build in (1, 0) if number % 2 else (0, 1):
                    rates[build].append(rate(build, stage))
            ratios = [ours / other for ours, other in zip(*rates, strict=True)]
            medians = [f"{median(column):.1f}" for column in rates]
            rows.append([stage, *medians, f"{median(ratios):.3f}", f"{min(ratios):.3f} to {max(ratios):.3f}"])
    return rows


def main() -> None:
    parser = argument_parser(__doc__)
    parser.add_argument("--other", type=program, required=True, help="the other build's octavo program")
    parser.add_argument("--models", nargs="+", default=["360M", "1.7B"], choices=["135M", "360M", "1.7B"])
    parser.add_argument("--types", nargs="+", default=LOAD_TYPES, choices=LOAD_TYPES + GGUF_TYPES)
    arguments = parser.parse_args()
    if arguments.rounds < 1:
        parser.error("--rounds must be at least 1")
    rows = []
    for size in arguments.models:
        for kind in arguments.types:
            flags = [*model_flags(size, kind), "-t", arguments.threads]
            for row in compare([OCTAVO, arguments.other], flags, arguments.rounds):
                rows.append([f"{size} {kind}", *row])
                print(*rows[-1], file=sys.stderr)
    print_table(["model", "stage", "this build, tokens/s", "other, tokens/s", "median ratio", "range"], rows)


if __name__ == "__main__":
    main()
