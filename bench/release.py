"""This build's speed over another build's, such as the last release's, in prefill and in decoding.

Both keep the model loaded and alternate on short requests, so that a machine's drift cancels out. They swap
their order in each round. A ratio above 1 means that this build is faster.
"""

import argparse
from pathlib import Path
from statistics import median, quantiles

from common import BUILD, GGUF_TYPES, argument_parser, gguf, model_folder, print_table
from workers import new_tokens, start_octavo

LOAD_TYPES = ["q8", "q4"]  # Octavo quantises safetensors to these, so they need no build of llama.cpp.
DECODED_TOKENS = 8


def build_folder(path: str) -> Path:
    if not Path(path, "bench/bench_decode").is_file():
        raise argparse.ArgumentTypeError(f"{path} has no bench/bench_decode; run `make test` in its checkout")
    return Path(path)


def compare(size: str, kind: str, arguments: argparse.Namespace) -> list[list[str]]:
    """A row for each stage: each build's median rate, and the median and quartiles of the rounds' ratios."""
    model, weights = (gguf(size, kind), "auto") if kind in GGUF_TYPES else (model_folder(size), kind)
    # With a weight cache, one build might map its weights and the other pack them.
    options = {"weights": weights, "threads": arguments.threads, "weight_cache": "none"}
    rounds = []
    with (
        start_octavo(model, BUILD, **options) as ours,
        start_octavo(model, arguments.other, **options) as other,
    ):
        for number in range(1 + arguments.rounds):
            prompt = new_tokens(arguments.prompt_tokens)
            order = (ours, other) if number % 2 else (other, ours)
            answers = {worker: worker.ask(prompt, 1 + DECODED_TOKENS) for worker in order}
            rounds.append((answers[ours], answers[other]))
    same_bits = "yes" if all(first["logprobs"] == second["logprobs"] for first, second in rounds) else "no"
    rows = []
    for stage, tokens in (("prefill", arguments.prompt_tokens), ("decode", DECODED_TOKENS)):
        # The first round warms both up, and is not counted.
        rates = [[1000 * tokens / answer[f"{stage}_ms"] for answer in pair] for pair in rounds[1:]]
        low, middle, high = quantiles(first / second for first, second in rates)
        medians = [f"{median(column):.1f}" for column in zip(*rates, strict=True)]
        rows.append(
            [f"{size} {kind}", stage, *medians, f"{middle:.3f}", f"{low:.3f} to {high:.3f}", same_bits]
        )
    return rows


def main() -> None:
    parser = argument_parser(__doc__)
    parser.set_defaults(rounds=20)
    parser.add_argument("--other", type=build_folder, required=True, help="the other build's folder")
    parser.add_argument("--models", nargs="+", default=["360M", "1.7B"], choices=["135M", "360M", "1.7B"])
    parser.add_argument("--types", nargs="+", default=LOAD_TYPES, choices=LOAD_TYPES + GGUF_TYPES)
    parser.add_argument("--prompt-tokens", type=int, default=128)
    arguments = parser.parse_args()
    if arguments.rounds < 2:
        parser.error("--rounds must be at least 2")
    for size in arguments.models:
        rows = [row for kind in arguments.types for row in compare(size, kind, arguments)]
        print_table(
            ["model", "stage", "this build, tokens/s", "other", "median ratio", "quartiles", "same bits"],
            rows,
        )


if __name__ == "__main__":
    main()
