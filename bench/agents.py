"""Replays agent traffic against `octavo serve` and llama-server, with its prompt cache on.

Four clients start together, with one system prompt of 2,000 tokens. Each takes four turns, retries one and
edits one. Every run has a new server and new text. llama-server first tries its settings and keeps the best.
"""

import json
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from statistics import median
from typing import NamedTuple
from urllib.request import Request, urlopen

from common import OCTAVO, argument_parser, gguf, llama_programs, model_folder, prose, serving
from tokenizers import Tokenizer
from workers import print_times

CLIENTS = 4
SYSTEM_TOKENS = 2000
TURN_TOKENS = 100
ANSWER_TOKENS = 48
RUN_TOKENS = 4500  # Each run takes its texts from a new stretch of the prose, of this length.
ACTIONS = ["turn", "turn", "retry", "turn", "edit", "turn"]
LLAMA_SETTINGS = [f"-fa {flash} {cache}" for flash in ("on", "off") for cache in ("-kvu", "-no-kvu")]


class Answer(NamedTuple):
    text: str
    first_token_ms: float
    token_ms: float  # The mean time for each token after the first.
    computed: int  # Prompt tokens that were not in the KV cache.


def ask(url: str, messages: list[dict[str, str]], seed: int) -> Answer:
    body = {
        "messages": messages,
        "seed": seed,
        "max_tokens": ANSWER_TOKENS,
        "ignore_eos": True,
        "stream": True,
    }
    body |= {"temperature": 0.7, "top_k": 40, "top_p": 0.95, "min_p": 0, "cache_prompt": True}
    start = time.perf_counter()
    text, times = "", []
    with urlopen(
        Request(f"{url}/v1/chat/completions", json.dumps(body).encode(), {"Content-Type": "application/json"})
    ) as response:
        for line in response:
            if line.startswith(b"data: {"):
                chunk = json.loads(line.removeprefix(b"data: "))
                if piece := chunk["choices"][0]["delta"].get("content"):
                    text += piece
                    times.append(1000 * (time.perf_counter() - start))
    assert chunk["timings"]["predicted_n"] == ANSWER_TOKENS
    return Answer(text, times[0], (times[-1] - times[0]) / (ANSWER_TOKENS - 1), chunk["timings"]["prompt_n"])


def converse(url: str, system: str, texts: list[str]) -> list[Answer]:
    messages, answers = [{"role": "system", "content": system}], []
    for seed, (action, text) in enumerate(zip(ACTIONS, texts, strict=True)):
        if action == "turn":
            messages.append({"role": "user", "content": text})
        else:
            messages.pop()
        if action == "edit":
            old = messages[-1]["content"]
            messages[-1]["content"] = old[: len(old) // 2] + text[len(text) // 2 :]
        answers.append(ask(url, messages, seed))
        messages.append({"role": "assistant", "content": answers[-1].text})
    return answers


def replay(command: list[object], texts: list[str]) -> dict[str, float]:
    with serving(*command) as url, ThreadPoolExecutor(CLIENTS) as pool:
        start = time.perf_counter()
        clients = list(pool.map(lambda n: converse(url, texts[0], texts[1 + n :: CLIENTS]), range(CLIENTS)))
        seconds = time.perf_counter() - start
    answers = sum(clients, [])
    print(*command[1:], f"{seconds:.1f} s", file=sys.stderr)
    return {
        "total time, s": seconds,
        "first token, median, ms": median(answer.first_token_ms for answer in answers),
        "first token, worst, ms": max(answer.first_token_ms for answer in answers),
        "each token, median, ms": median(answer.token_ms for answer in answers),
        "each token, worst answer, ms": max(answer.token_ms for answer in answers),
        "prompt tokens computed": sum(answer.computed for answer in answers),
    }


def main() -> None:
    parser = argument_parser(__doc__)
    parser.add_argument("--llama", help="llama-server's flags, to skip the slow search for the best")
    arguments = parser.parse_args()
    tokenizer = Tokenizer.from_file(str(model_folder("360M") / "tokenizer.json"))
    tokens = tokenizer.encode(prose()).ids

    def texts(number: int) -> list[str]:
        rest = iter(tokens[number * RUN_TOKENS % (len(tokens) - RUN_TOKENS) :])
        sizes = [SYSTEM_TOKENS] + [TURN_TOKENS] * CLIENTS * len(ACTIONS)
        return [tokenizer.decode([next(rest) for _ in range(size)]) for size in sizes]

    shared: list[object] = ["-m", gguf("360M", "Q8_0"), "-t", arguments.threads]
    peer = [llama_programs() / "llama-server", *shared, "-np", CLIENTS, "-c", 4096 * CLIENTS]
    best = arguments.llama or min(
        LLAMA_SETTINGS, key=lambda flags: replay([*peer, *flags.split()], texts(0))["total time, s"]
    )
    servers = [[OCTAVO, "serve", *shared, "--draft", "none"], [*peer, *best.split()]]
    rounds = [[replay(server, texts(1 + n)) for server in servers] for n in range(arguments.rounds)]
    times = {name: [[result[name] for result in both] for both in rounds] for name in rounds[0][0]}
    print_times(["Octavo", "llama-server"], times)


if __name__ == "__main__":
    main()
