"""Perplexity in each precision, beside llama.cpp's and NNCF's, on the same text and scored positions."""

import argparse
import json
import re
import subprocess
import tempfile
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from common import (
    GGUF_TYPES,
    INT4_BY_ROW,
    OCTAVO,
    gguf,
    llama_programs,
    model_folder,
    optimum_export,
    output_json,
    print_table,
    prose,
)

OPENVINO = {"backend": "openvino", "cache_dir": "none", "generate": {"chunk": 256}}
# The NPU's graphs and weights, with the CPU doing the work.
NPU = OPENVINO | {
    "device": "NPU",
    "NPU_USE_NPUW": "YES",
    "NPUW_DEVICES": "CPU",
    "NPUW_ONLINE_PIPELINE": "NONE",
}
NNCF = {
    "by row": INT4_BY_ROW,
    "groups of 32, AWQ": "--weight-format int4 --sym --ratio 1 --group-size 32 --awq",
}

Result = tuple[str, float, int]  # A name, a perplexity, and the bytes of the weights.


@dataclass
class Scorer:
    size: str
    text: Path
    windows: int
    window: int

    def ours(self, name: str, model: Path, **options: object) -> Result:
        config = self.text.with_name("config.json")
        config.write_text(json.dumps(options), encoding="utf-8")
        flags = ["-m", model, "--config", config, "--json"]
        scored = output_json(
            OCTAVO, "perplexity", *flags, "-f", self.text, "--windows", self.windows, "--window", self.window
        )
        return name, scored["perplexity"], output_json(OCTAVO, "info", *flags)["backend"]["weight_bytes"]

    def cpu(self) -> Iterator[Result]:
        for weights in ("q8", "q4"):
            yield self.ours(f"`--weights {weights}`", model_folder(self.size), weights=weights)

    def kv(self) -> Iterator[Result]:
        for kv in ("f16", "k16v8", "q8"):
            yield self.ours(f"`--weights q8 --kv {kv}`", model_folder(self.size), weights="q8", kv=kv)

    def openvino(self) -> Iterator[Result]:
        for name, options in (("OpenVINO", OPENVINO), ("OpenVINO, as for an NPU", NPU)):
            for weights in ("q8", "q4"):
                yield self.ours(f"{name}, `{weights}`", model_folder(self.size), weights=weights, **options)

    def nncf(self) -> Iterator[Result]:
        """Octavo runs NNCF's weights unchanged."""
        for name, flags in NNCF.items():
            yield self.ours(f"NNCF's int4, {name}", optimum_export(self.size, flags))

    def llama(self) -> Iterator[Result]:
        for kind in GGUF_TYPES:
            model = gguf(self.size, kind)
            yield self.ours(f"{kind} file, Octavo", model)
            command = [llama_programs() / "llama-perplexity", "-m", model, "-f", self.text, "--no-escape"]
            command += ["-c", self.window, "--chunks", self.windows]
            log = subprocess.check_output(
                [str(word) for word in command], stderr=subprocess.STDOUT, text=True
            )
            yield (
                f"{kind} file, llama.cpp",
                float(re.findall(r"Final estimate: PPL = ([\d.]+)", log)[0]),
                model.stat().st_size,
            )


def main() -> None:
    parts = ["cpu", "kv", "openvino", "nncf", "llama"]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model", default="360M", choices=["135M", "360M", "1.7B", "3B"])
    parser.add_argument("--windows", type=int, default=24)
    parser.add_argument("--window", type=int, default=512)
    parser.add_argument("--parts", nargs="+", default=parts, choices=parts)
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        scorer = Scorer(arguments.model, Path(scratch, "prose.txt"), arguments.windows, arguments.window)
        scorer.text.write_text(prose(), encoding="utf-8")
        exact = scorer.ours(
            "`--weights native --kv f32`", model_folder(scorer.size), weights="native", kv="f32"
        )
        results = [exact, *(result for part in arguments.parts for result in getattr(scorer, part)())]
    rows = [
        [name, f"{size / 1e6:.0f}", f"{value:.3f}", f"{value / exact[1] - 1:+.2%}"]
        for name, value, size in results
    ]
    print_table(["weights", "MB", "perplexity", "change"], rows)


if __name__ == "__main__":
    main()
