"""XAttention on SmolLM2 360M: first token, density, perplexity and needles, by length and threshold.

A haystack is prose with ten made-up facts between 10% and 90% of it. Each is then asked for by its first
words, on the cached haystack. Dense attention and the default alternate on three haystacks at full length.
"""

import random
from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import dataclass, field
from statistics import geometric_mean, mean, median

import matplotlib.pyplot as plt
from common import OCTAVO, ROOT, argument_parser, model_folder, output_json, print_table, prose
from tokenizers import Tokenizer
from workers import Worker, start_octavo

LENGTHS = [7700, 5120, 2560]
LARGER_LENGTH = 16_000
SPARSE = {"sparse": "xattention"}
SETTINGS = {
    "dense": {},
    "peak 0.9 (default)": SPARSE,
    "peak 0.8": {**SPARSE, "sparse_threshold": "0.8"},
    "published 0.9": {**SPARSE, "sparse_selection": "published"},
}
FACTS = [
    "The lighthouse at Port Velmora is guarded by a",
    "Captain Orvane keeps a tame",
    "The password of the Zimbral vault is",
    "Every morning Duchess Quillet eats one",
    "The flag of Tarnovia shows a golden",
    "Professor Haldrick named his submarine",
    "The lost key of Brumhold lies under a",
    "The mayor of Okkervale collects every kind of",
    "The wizard Pellomar turned his cousin into a",
    "The ninth moon of Xandrel is shaped like a",
]
WORDS = [
    "walrus",
    "pumpkin",
    "violin",
    "cactus",
    "falcon",
    "lantern",
    "turnip",
    "otter",
    "anchor",
    "tulip",
    "marble",
    "giraffe",
    "kettle",
]


@dataclass
class Result:
    seconds: list[float] = field(default_factory=list)
    densities: list[float] = field(default_factory=list)
    perplexities: list[float] = field(default_factory=list)
    found: list[bool] = field(default_factory=list)


class Haystack:
    def __init__(self, tokenizer: Tokenizer, text: list[int], length: int, seed: int) -> None:
        generator = random.Random(seed)
        self.tokenizer = tokenizer
        self.facts = list(zip(generator.sample(FACTS, 10), generator.sample(WORDS, 10), strict=True))
        self.tokens = text[:length]
        for index, (fact, word) in enumerate(self.facts):
            place = int(length * (0.1 + 0.8 * index / 9.2))
            self.tokens[place:place] = tokenizer.encode(f"\n\n{fact} {word}.\n\n").ids
        del self.tokens[length:]

    def ask(self, worker: Worker, result: Result) -> None:
        first = worker.ask(self.tokens, 1)
        result.seconds.append(first["prefill_ms"] / 1000)
        result.densities.append(first["density"])
        for fact, word in self.facts:
            question = self.tokenizer.encode(f"\n\nAs the text above says:\n\n{fact}").ids
            result.found.append(
                word in self.tokenizer.decode(worker.ask(self.tokens + question, 4)["tokens"])
            )


def plot(results: dict[tuple[int, str], Result]) -> None:
    measures: dict[str, Callable[[Result, Result], float]] = {
        "first token, s": lambda result, _: median(result.seconds),
        "density": lambda result, _: mean(result.densities),
        "perplexity over dense, %": lambda result, dense: 100 * perplexity_change(result, dense),
        "needles found, %": lambda result, _: 100 * mean(result.found),
    }
    figure, plots = plt.subplots(2, 2, figsize=(8, 5.5), layout="constrained")
    for one, (title, measure) in zip(plots.flat, measures.items(), strict=True):
        for name in SETTINGS:
            values = [measure(results[length, name], results[length, "dense"]) for length in LENGTHS]
            one.plot(LENGTHS, values, marker="o", label=name)
        one.set(title=title, xlabel="prompt, tokens")
        one.set_ylim(bottom=min(0, one.get_ylim()[0]))
    plots[0, 0].legend()
    figure.savefig(ROOT / "docs/sparse.png", dpi=90)


def perplexity_change(result: Result, dense: Result) -> float:
    return geometric_mean(a / b for a, b in zip(result.perplexities, dense.perplexities, strict=False)) - 1


def row(length: int, name: str, result: Result, dense: Result) -> list[str]:
    gain = median(b / a for a, b in zip(result.seconds, dense.seconds, strict=False))
    cells = [
        f"{length:,}",
        name,
        f"{median(result.seconds):.1f}",
        f"{gain:.2f}",
        f"{mean(result.densities):.2f}",
    ]
    return [*cells, f"{perplexity_change(result, dense):+.1%}", f"{sum(result.found)} of {len(result.found)}"]


def larger_model(threads: int) -> None:
    folder = model_folder("3B")
    tokenizer = Tokenizer.from_file(str(folder / "tokenizer.json"))
    haystack = Haystack(tokenizer, tokenizer.encode(prose()).ids, LARGER_LENGTH, 0)
    for name in list(SETTINGS)[:2]:
        with start_octavo(folder, threads=threads, context=LARGER_LENGTH + 100, **SETTINGS[name]) as worker:
            result = Result()
            haystack.ask(worker, result)
        [seconds], [density] = result.seconds, result.densities
        print(f"{name}: {seconds:.1f} s, density {density:.2f}, {sum(result.found)} of 10 needles")


def main() -> None:
    parser = argument_parser(__doc__)
    parser.add_argument(
        "--larger", action="store_true", help="runs SmolLM3-3B on one longer haystack instead"
    )
    arguments = parser.parse_args()
    threads = arguments.threads
    if arguments.larger:
        return larger_model(threads)
    folder = model_folder("360M")
    tokenizer = Tokenizer.from_file(str(folder / "tokenizer.json"))
    text = tokenizer.encode(prose()).ids

    def perplexity(part: list[int], length: int, options: dict[str, str]) -> float:
        flags = [word for key, value in options.items() for word in ("--" + key.replace("_", "-"), value)]
        command = [
            OCTAVO,
            "perplexity",
            "-m",
            folder,
            "-t",
            threads,
            "--window",
            length,
            "--windows",
            1,
            "--json",
        ]
        return float(output_json(*command, *flags, "--", tokenizer.decode(part))["perplexity"])

    results = {(length, name): Result() for length in LENGTHS for name in SETTINGS}
    header = ["prompt", "setting", "first token, s", "speed-up", "density", "perplexity", "needles"]
    with ExitStack() as stack:
        workers = {
            name: stack.enter_context(start_octavo(folder, threads=threads, **options))
            for name, options in SETTINGS.items()
        }
        trials = [(LENGTHS[0], list(SETTINGS)), *[(LENGTHS[0], list(SETTINGS)[:2])] * 2]
        trials += [(length, list(SETTINGS)) for length in LENGTHS[1:]]
        for seed, (length, names) in enumerate(trials):
            part = text[seed * 8000 : (seed + 1) * 8000]
            haystack = Haystack(tokenizer, part, length, seed)
            for name in names:
                haystack.ask(workers[name], results[length, name])
                results[length, name].perplexities.append(perplexity(part, length, SETTINGS[name]))
                print(length, name, results[length, name], flush=True)
    print_table(header, [row(*key, result, results[key[0], "dense"]) for key, result in results.items()])
    plot(results)


if __name__ == "__main__":
    main()
