"""How long statistics and a cancel take while the engine is in the middle of a long prefill.

It measures the build that OCTAVO_BUILD_DIR names, with the default chunk and with `--chunk 0`.
"""

import importlib
import json
import random
import sys
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from http.client import HTTPConnection
from statistics import median
from urllib.request import urlopen

from common import BUILD, OCTAVO, argument_parser, model_folder, print_table, serving

PROMPT_TOKENS = 2000
HEAD_START_SECONDS = 0.5  # By then the prefill is running.


def new_prompt() -> list[int]:
    return [random.randrange(100, 30_000) for _ in range(PROMPT_TOKENS)]


def milliseconds_of(work: Callable[[], object]) -> float:
    start = time.perf_counter()
    work()
    return (time.perf_counter() - start) * 1000


def is_running(url: str) -> bool:
    with urlopen(f"{url}/metrics") as response:
        return b"\noctavo_requests_running 0\n" not in response.read()


def wait_until_idle(url: str) -> None:
    while is_running(url):
        time.sleep(0.002)


def time_server(url: str, hangs_up_first: bool) -> float:
    """The time of one scrape of /metrics, or that from a hang-up until /metrics shows no running request."""
    connection = HTTPConnection(url.removeprefix("http://"))
    body = json.dumps({"prompt": new_prompt(), "max_tokens": 1})
    connection.request("POST", "/v1/completions", body, {"Content-Type": "application/json"})
    time.sleep(HEAD_START_SECONDS)
    if hangs_up_first:
        connection.close()
        return milliseconds_of(lambda: wait_until_idle(url))
    scrape = milliseconds_of(lambda: is_running(url))
    connection.close()
    wait_until_idle(url)
    return scrape


def time_info(model: str, chunk: int, threads: int, rounds: int) -> list[float]:
    sys.path.insert(0, str(BUILD / "python"))
    engine = importlib.import_module("octavo").Engine(model, chunk=chunk, threads=threads)
    times = []
    for _ in range(rounds):
        with ThreadPoolExecutor(1) as caller:
            answer = caller.submit(engine.generate, new_prompt(), max_tokens=1)
            time.sleep(HEAD_START_SECONDS)
            times.append(milliseconds_of(engine.info))
            answer.result()
    return times


def main() -> None:
    parser = argument_parser(__doc__)
    parser.add_argument("--model", default="360M", choices=["135M", "360M", "1.7B"])
    arguments = parser.parse_args()
    model, rounds = model_folder(arguments.model), range(arguments.rounds)
    rows = []
    for chunk in (256, 0):
        with serving(OCTAVO, "serve", "-m", model, "--chunk", chunk, "-t", arguments.threads) as url:
            scrapes = [time_server(url, hangs_up_first=False) for _ in rounds]
            cancels = [time_server(url, hangs_up_first=True) for _ in rounds]
        infos = time_info(str(model), chunk, arguments.threads, arguments.rounds)
        rows.append([str(chunk), *(f"{median(times):.1f}" for times in (scrapes, infos, cancels))])
    print_table(["chunk", "/metrics, ms", "info, ms", "cancel, ms"], rows)


if __name__ == "__main__":
    main()
