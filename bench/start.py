"""The time from starting a process to the first token of a short prompt, with the files in the page cache.

Octavo runs with its weight cache from an earlier start, and without one. llama.cpp runs with and without its
own repacking, and the faster result counts.
"""

import subprocess
import tempfile
import time

from common import GGUF_TYPES, OCTAVO, argument_parser, gguf, llama_programs
from workers import print_times

PROMPT = "The quick brown fox jumps over the lazy"


def first_token_ms(*command: object) -> float:
    start = time.perf_counter()
    words = [str(word) for word in command]
    with subprocess.Popen(
        words, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL
    ) as process:
        assert process.stdout and process.stdout.read(1)
        return 1000 * (time.perf_counter() - start)


def main() -> None:
    arguments = argument_parser(__doc__).parse_args()
    times = {}
    for kind in GGUF_TYPES:
        shared: list[object] = ["-m", gguf("1.7B", kind), "-t", arguments.threads, "-n", 1]
        ours = [OCTAVO, "run", "--raw", PROMPT, *shared, "--weight-cache"]
        peer = [
            llama_programs() / "llama-completion",
            "-p",
            PROMPT,
            *shared,
            "-c",
            512,
            "-no-cnv",
            "--no-display-prompt",
            "--no-warmup",
        ]
        with tempfile.TemporaryDirectory(dir=gguf("1.7B", kind).parent) as cache:
            print(f"{kind}: the start that writes the cache takes {first_token_ms(*ours, cache):.0f} ms")
            times[kind] = [
                [
                    first_token_ms(*ours, cache),
                    min(first_token_ms(*peer), first_token_ms(*peer, "--no-repack")),
                    first_token_ms(*ours, "none"),
                ]
                for _ in range(arguments.rounds)
            ]
    print_times(["Octavo", "llama.cpp", "without the cache"], times)


if __name__ == "__main__":
    main()
