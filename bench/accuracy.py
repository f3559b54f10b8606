"""Perplexity in each precision, beside llama.cpp's, on the same text, windows and scored positions."""

import argparse
import re
import subprocess
import tempfile
from pathlib import Path

from common import GGUF_TYPES, OCTAVO, gguf, llama_programs, model_folder, output_json, print_table, prose


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model", default="360M", choices=["135M", "360M", "1.7B"])
    parser.add_argument("--windows", type=int, default=24)
    arguments = parser.parse_args()
    folder = model_folder(arguments.model)

    with tempfile.TemporaryDirectory() as scratch:
        text = Path(scratch, "prose.txt")
        text.write_text(prose(), encoding="utf-8")

        def ours(model: Path, *flags: str) -> float:
            command = [
                OCTAVO,
                "perplexity",
                "-m",
                model,
                "-f",
                text,
                "--windows",
                arguments.windows,
                "--json",
            ]
            return float(output_json(*command, *flags)["perplexity"])

        def llama(model: Path) -> float:
            command = [
                llama_programs() / "llama-perplexity",
                "-m",
                model,
                "-f",
                text,
                "--no-escape",
                "-c",
                512,
            ]
            command += ["--chunks", arguments.windows]
            log = subprocess.check_output(
                [str(word) for word in command], stderr=subprocess.STDOUT, text=True
            )
            return float(re.findall(r"Final estimate: PPL = ([\d.]+)", log)[0])

        results = {"Octavo, `--weights native --kv f32`": ours(folder, "--weights", "native", "--kv", "f32")}
        for weights in ("q8", "q4"):
            results[f"Octavo, `--weights {weights}`"] = ours(folder, "--weights", weights)
        for kind in GGUF_TYPES:
            results[f"Octavo, {kind} file"] = ours(gguf(arguments.model, kind))
            results[f"llama.cpp, {kind} file"] = llama(gguf(arguments.model, kind))
    exact = next(iter(results.values()))
    rows = [[name, f"{value:.3f}", f"{value / exact - 1:+.2%}"] for name, value in results.items()]
    print_table(["run", "perplexity", "change"], rows)


if __name__ == "__main__":
    main()
