"""A process's resident memory beyond the weights, before and after Engine.trim."""

import importlib
import multiprocessing
import re
import sys
import tempfile
from pathlib import Path

from common import BUILD, argument_parser, model_folder, print_table, prose

PROMPT_TOKENS = 1500
PROMPTS = 3


def resident_megabytes() -> float:
    return int(re.findall(r"VmRSS:\s*(\d+)", Path("/proc/self/status").read_text())[0]) * 1024 / 1e6


def measure(model: Path, text: str, settings: dict[str, object]) -> list[str]:
    sys.path.insert(0, str(BUILD / "python"))
    before = resident_megabytes()  # The interpreter's own. The library's code counts as the engine's.
    octavo = importlib.import_module("octavo")
    with (
        tempfile.TemporaryDirectory() as folder,
        octavo.Engine(model, disk_cache=folder, **settings) as engine,
    ):
        before += engine.info()["backend"]["weight_bytes"] / 1e6
        tokens = engine.tokenizer.encode(text)
        prompts = [tokens[index * PROMPT_TOKENS :][:PROMPT_TOKENS] for index in range(PROMPTS)]
        engine.generate_batch(prompts, max_tokens=20)
        engine.conversation().send("Name a city.", json_schema={"type": "object"}, max_tokens=20)
        engine.score(prompts[0][:200])
        busy = resident_megabytes() - before
        engine.trim()
        trimmed = resident_megabytes() - before
        return [f"{busy:.0f}", f"{trimmed:.0f}", str(engine.generate(prompts[1], max_tokens=1).cached_tokens)]


def main() -> None:
    parser = argument_parser(__doc__)
    parser.add_argument("--models", nargs="+", default=["135M", "360M", "1.7B"])
    parser.add_argument("--backend", default="cpu")
    arguments = parser.parse_args()
    settings = {"threads": arguments.threads, "backend": arguments.backend}
    rows = []
    for size in arguments.models:
        with multiprocessing.get_context("spawn").Pool(1) as fresh:
            rows.append([size, *fresh.apply(measure, (model_folder(size), prose()[:60000], settings))])
    print_table(
        ["model", "after work, MB", "after trim, MB", f"of {PROMPT_TOKENS} tokens, from the disk"], rows
    )


if __name__ == "__main__":
    main()
