"""What a LoRA of rank 16 on every matrix of every layer costs in speed."""

import json
import tempfile
from pathlib import Path
from statistics import median

import numpy as np
from common import OCTAVO, argument_parser, gguf, model_folder, octavo_rate, print_table
from safetensors import safe_open
from safetensors.numpy import save_file

RANK = 16


def write_adapter(model: Path, folder: Path) -> None:
    random, pairs = np.random.RandomState(0), {}
    with safe_open(model / "model.safetensors", "numpy") as weights:
        for name in weights.keys():  # noqa: SIM118
            if name.endswith("_proj.weight"):
                rows, columns = weights.get_slice(name).get_shape()
                for half, shape in [("A", (RANK, columns)), ("B", (rows, RANK))]:
                    key = f"base_model.model.{name.removesuffix('weight')}lora_{half}.weight"
                    pairs[key] = random.normal(0, 0.01, shape).astype(np.float32)
    save_file(pairs, folder / "adapter_model.safetensors")
    (folder / "adapter_config.json").write_text(
        json.dumps({"peft_type": "LORA", "r": RANK, "lora_alpha": RANK})
    )


def main() -> None:
    parser = argument_parser(__doc__)
    parser.add_argument("--models", nargs="+", default=["360M", "1.7B"], choices=["135M", "360M", "1.7B"])
    parser.add_argument("--types", nargs="+", default=["Q8_0", "Q4_0"])
    parser.add_argument("--stages", nargs="+", default=["decode"], choices=["decode", "prefill"])
    arguments = parser.parse_args()
    rows = []
    for size in arguments.models:
        with tempfile.TemporaryDirectory() as adapter:
            write_adapter(model_folder(size), Path(adapter))
            for kind in arguments.types:
                flags = ["-m", gguf(size, kind), "-t", arguments.threads]
                for stage in arguments.stages:
                    rates = [
                        [octavo_rate(OCTAVO, stage, *flags, *more) for more in ([], ["--lora", adapter])]
                        for _ in range(arguments.rounds)
                    ]
                    medians = [f"{median(column):.1f}" for column in zip(*rates, strict=True)]
                    cost = 1 - median(adapted / plain for plain, adapted in rates)
                    rows.append([f"{size} {kind}", stage, *medians, f"{cost:.1%}"])
    print_table(["model", "stage", "tokens a second", "with the adapter", "cost"], rows)


if __name__ == "__main__":
    main()
