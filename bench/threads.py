"""How decoding uses threads: its barriers and serial time, a projection, and its speed beside a busy core."""

import os
import subprocess
import sys
from statistics import median

from common import argument_parser, gguf, print_table
from workers import Worker, new_tokens, start_octavo

PROMPT, ANSWER = 256, 48
PROJECTED_THREADS = [8, 16, 64]
BARRIER_MS = 0.002  # An assumption, for the projection: about ten transfers of a cache line between cores.


def serial_part(worker: Worker) -> tuple[float, float, float]:
    """For one token: its milliseconds, those outside parallel loops, and its barriers."""
    prompt = new_tokens(PROMPT)
    before = worker.ask(prompt, 1)["info"]["thread_pool"]
    answer = worker.ask(prompt, ANSWER)
    parallel_ms, barriers = (
        answer["info"]["thread_pool"][key] - before[key] for key in ("parallel_ms", "barriers")
    )
    total_ms = answer["prefill_ms"] + answer["decode_ms"]
    return total_ms / ANSWER, (total_ms - parallel_ms) / ANSWER, barriers / ANSWER


def times(worker: Worker) -> list[float]:
    answer = worker.ask(new_tokens(PROMPT), ANSWER)
    return [answer["prefill_ms"], answer["decode_ms"]]


def shares_of_fair_speed(worker: Worker, threads: int) -> list[float]:
    """Another process spins on one core. The fair speed is that of the other cores."""
    alone = times(worker)
    with subprocess.Popen([sys.executable, "-c", "while True: pass"]) as rival:
        try:
            os.sched_setaffinity(rival.pid, {max(os.sched_getaffinity(0))})
            disturbed = times(worker)
        finally:
            rival.kill()
    return [a / b * threads / (threads - 1) for a, b in zip(alone, disturbed, strict=True)]


def main() -> None:
    parser = argument_parser(__doc__)
    parser.add_argument(
        "--models", nargs="+", default=["360M", "1.7B"], choices=["135M", "360M", "1.7B", "3B"]
    )
    arguments = parser.parse_args()
    threads, rounds = arguments.threads, range(arguments.rounds)
    rows = []
    for size in arguments.models:
        with start_octavo(gguf(size, "Q8_0"), threads=threads) as worker:
            total, serial, barriers = map(median, zip(*(serial_part(worker) for _ in rounds), strict=True))
            fair = map(median, zip(*(shares_of_fair_speed(worker, threads) for _ in rounds), strict=True))
        fixed, divided = serial + barriers * BARRIER_MS, (total - serial) * threads
        projection = ", ".join(f"{total / (fixed + divided / count):.1f}" for count in PROJECTED_THREADS)
        row = [size, f"{total:.1f}", f"{barriers:.0f}", f"{serial:.2f} ms, {serial / total:.1%}", projection]
        rows.append([*row, *(f"{share:.0%}" for share in fair)])
    header = [
        "model",
        "a token, ms",
        "barriers",
        "serial",
        f"projected speed-up on {PROJECTED_THREADS} threads",
    ]
    print_table([*header, "beside a busy core: prefill", "decoding"], rows)


if __name__ == "__main__":
    main()
