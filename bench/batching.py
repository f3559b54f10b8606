"""Sixteen requests at once to `octavo serve` and llama-server, sampled with top-p, half under a JSON schema.

Every run has a new server. llama-server first tries its settings and keeps the best. Octavo has its defaults.
"""

import json
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from urllib.request import Request, urlopen

from common import OCTAVO, argument_parser, gguf, llama_programs, serving
from workers import print_times

REQUESTS, MAX_TOKENS = 16, 128
LLAMA_SETTINGS = [f"-fa {flash} {cache}" for flash in ("on", "off") for cache in ("-kvu", "-no-kvu")]
STEP = {
    "type": "object",
    "properties": {
        "title": {"type": "string"},
        "details": {"type": "string"},
        "minutes": {"type": "integer"},
    },
    "required": ["title", "details", "minutes"],
    "additionalProperties": False,
}
SCHEMA = {
    "type": "object",
    "properties": {"steps": {"type": "array", "items": STEP, "minItems": 5}},
    "required": ["steps"],
    "additionalProperties": False,
}


def ask(url: str, prompt: str, seed: int) -> int:
    """Returns the number of tokens in the answer. An odd seed asks for JSON."""
    body: dict[str, object] = {"seed": seed, "max_tokens": MAX_TOKENS}
    body |= {"temperature": 0.8, "top_p": 0.9, "top_k": 0, "min_p": 0}
    if seed % 2:
        prompt += " Answer with a list of steps in JSON."
        body["response_format"] = {"type": "json_schema", "json_schema": {"name": "plan", "schema": SCHEMA}}
    body["messages"] = [{"role": "user", "content": prompt}]
    request = Request(
        f"{url}/v1/chat/completions", json.dumps(body).encode(), {"Content-Type": "application/json"}
    )
    with urlopen(request) as response:
        return int(json.load(response)["usage"]["completion_tokens"])


def ms_per_token(command: list[object], first_seed: int) -> float:
    kinds = json.loads(Path(__file__).with_name("prompts.json").read_text())
    prompts = (kinds["chat"] + kinds["knowledge"])[:REQUESTS]
    with serving(*command) as url, ThreadPoolExecutor(REQUESTS) as pool:
        start = time.perf_counter()
        tokens = sum(pool.map(lambda n: ask(url, prompts[n], first_seed + n), range(REQUESTS)))
        seconds = time.perf_counter() - start
    print(*command[1:], f"{tokens} tokens in {seconds:.1f} s", file=sys.stderr)
    return 1000 * seconds / tokens


def main() -> None:
    parser = argument_parser(__doc__)
    parser.add_argument(
        "--models", nargs="+", default=["360M", "1.7B"], choices=["135M", "360M", "1.7B", "3B"]
    )
    arguments = parser.parse_args()
    times, best = {}, ""
    for size in arguments.models:
        shared: list[object] = ["-m", gguf(size, "Q8_0"), "-t", arguments.threads]
        peer = [llama_programs() / "llama-server", *shared, "-np", REQUESTS, "-c", 512 * REQUESTS]
        best = best or min(LLAMA_SETTINGS, key=lambda flags: ms_per_token([*peer, *flags.split()], 0))
        servers = [[OCTAVO, "serve", *shared], [*peer, *best.split()]]
        times[f"{size}, ms for a token"] = [
            [ms_per_token(server, REQUESTS * n) for server in servers] for n in range(arguments.rounds)
        ]
    print_times(["Octavo", "llama-server"], times)


if __name__ == "__main__":
    main()
