"""Estimates of the time on an NPU, beside NPUW's, from Intel's NPU compiler. Nothing here runs on an NPU.

Both sides get the compiler's estimate for each graph that they would run, a cost for each call, and
a cost for each byte that the host copies.
"""

import argparse
import json
import tempfile
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from common import CACHE, INT4_BY_ROW, INT8, OCTAVO, ROOT, model_folder, optimum_export, output, print_table

CALL_US = 100  # Assumed: to submit a graph, and to wake when it is done.
BYTE_US = 1e-4  # Assumed: 10 GB/s.
LENGTHS = (1024, 4096)
NPUW_CHUNK = 1024
COMPILER = ROOT / "scripts/npu-compiler.sh"


@dataclass
class Cost:
    device_us: float = 0
    calls: int = 0
    copied_bytes: int = 0

    def add(self, estimate: float, calls: int = 1) -> None:
        self.device_us += estimate * calls
        self.calls += calls

    def milliseconds(self) -> float:
        return (self.device_us + self.calls * CALL_US + self.copied_bytes * BYTE_US) / 1000


class Shape:
    def __init__(self, size: str) -> None:
        config = json.loads((model_folder(size) / "config.json").read_text(encoding="utf-8"))
        self.layers: int = config["num_hidden_layers"]
        head_size = config["hidden_size"] // config["num_attention_heads"]
        self.kv_bytes: int = 2 * 2 * self.layers * config["num_key_value_heads"] * head_size  # Of a token.


Costs = dict[tuple[str, int], Cost]  # By stage and length.


def ours(size: str, weights: str, platform: str, stages: list[str], flags: list[str]) -> Costs:
    with tempfile.TemporaryDirectory() as scratch:
        options = ["--device", "NPU", "--weights", weights, "-c", max(LENGTHS), *flags]
        output(OCTAVO, "export-graphs", "-m", model_folder(size), "-o", scratch, *options)
        listing = Path(scratch, "graphs.json")
        graphs = json.loads(listing.read_text(encoding="utf-8"))
        wanted = [each for each in graphs if each["tier"] in (None, *LENGTHS) or each["stage"] == "prefill"]
        listing.write_text(
            json.dumps([each for each in wanted if each["stage"] in stages or each["tier"] is None])
        )
        output(COMPILER, ROOT / "scripts/npu_compile.py", platform, scratch)
        graphs = json.loads(Path(scratch, f"npu-{platform}.json").read_text(encoding="utf-8"))

    def add_step(cost: Cost, stage: str, past: int) -> None:
        own: list[dict[str, Any]] = [
            each for each in graphs if each["stage"] == stage and each["tier"] is not None
        ]
        tier = min(each["tier"] for each in own if each["tier"] >= past)
        for each in own:
            if each["tier"] == tier:
                cost.add(each["estimated_us"], each["calls_per_step"])
        width = own[0]["rows"]
        cost.copied_bytes += width * (Shape(size).kv_bytes + 2 * (tier + width))  # The new KV, and the mask.

    [lm_head] = [each["estimated_us"] for each in graphs if each["tier"] is None]
    rows = {each["stage"]: each["rows"] for each in graphs}
    costs = {(stage, length): Cost(lm_head, 1) for stage in stages for length in LENGTHS}
    for (stage, length), cost in costs.items():
        for past in range(0, length, rows[stage]) if stage == "prefill" else [length]:
            add_step(cost, stage, past)
    return costs


def npuw(size: str, weights: str, platform: str) -> Costs:
    stored = CACHE / "npuw-estimates" / f"{size}-{weights}-{platform}.json"
    if not stored.exists():
        stored.parent.mkdir(parents=True, exist_ok=True)
        model = optimum_export(size, INT8 if weights == "q8" else INT4_BY_ROW)
        output(COMPILER, Path(__file__).with_name("npuw_compile.py"), model, platform, max(LENGTHS), stored)
    # Decoding has three graphs for each of 1,024, 2,048 and 4,096 tokens: the first layers, one that repeats,
    # and the last. Prefill has a first graph, attention for 4 chunks and then for 1, 2 and 3, the rest of a
    # layer, and a last graph.
    *decoding, first, attention_4, attention_1, attention_2, attention_3, between, last, lm_head = json.loads(
        stored.read_text(encoding="utf-8")
    )
    if len(decoding) != 9 or not attention_1 < attention_2 < attention_3 < attention_4:
        raise SystemExit(f"NPUW has compiled other graphs than this benchmark knows; see {stored}")
    shape, costs = Shape(size), {}
    for length, graphs in zip(LENGTHS, (decoding[:3], decoding[6:]), strict=True):
        token = costs["generate", length] = Cost(lm_head, 1, shape.kv_bytes)
        for estimate, calls in zip(graphs, (1, shape.layers - 2, 1), strict=True):
            token.add(estimate, calls)
        # Each chunk's KV but the last goes to prefill's past, and then all of it to generation's.
        prompt = costs["prefill", length] = Cost(lm_head, 1, shape.kv_bytes * (2 * length - NPUW_CHUNK))
        for attention in (attention_1, attention_2, attention_3, attention_4)[: length // NPUW_CHUNK]:
            for estimate, calls in (
                (first, 1),
                (attention, shape.layers),
                (between, shape.layers - 1),
                (last, 1),
            ):
                prompt.add(estimate, calls)
    return costs


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--models", nargs="+", default=["360M", "1.7B"])
    parser.add_argument("--weights", nargs="+", default=["q8", "q4"], choices=["q8", "q4"])
    parser.add_argument(
        "--stages", nargs="+", default=["generate", "prefill"], choices=["generate", "prefill"]
    )
    parser.add_argument("--platform", default="5010")
    parser.add_argument("--flags", default="", help="more flags for Octavo, such as --flags='--chunk 512'")
    arguments = parser.parse_args()
    rows = []
    for size in arguments.models:
        for weights in arguments.weights:
            theirs = npuw(size, weights, arguments.platform)
            for key, own in ours(
                size, weights, arguments.platform, arguments.stages, arguments.flags.split()
            ).items():
                work = f"a token after {key[1]}" if key[0] == "generate" else f"a prompt of {key[1]}"
                times = own.milliseconds(), theirs[key].milliseconds()
                ratios = times[0] / times[1], own.device_us / theirs[key].device_us
                rows.append(
                    [
                        size,
                        weights,
                        work,
                        *(f"{each:.1f}" for each in times),
                        *(f"{each:.2f}" for each in ratios),
                    ]
                )
    print_table(["model", "weights", "work", "Octavo, ms", "NPUW, ms", "ratio", "graphs alone"], rows)


if __name__ == "__main__":
    main()
