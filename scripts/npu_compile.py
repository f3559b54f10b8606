"""Compiles the graphs that `octavo export-graphs` wrote with Intel's NPU compiler. No NPU is needed.

    scripts/npu-compiler.sh scripts/npu_compile.py PLATFORM FOLDER...

For each folder it writes npu-PLATFORM.json: the entries of graphs.json, each with the size of its blob and
the compiler's estimate of its time, or with the compiler's error. It fails if any graph is rejected.
"""

import io
import json
import os
import re
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any

import openvino

ESTIMATE = re.compile(r"Estimated inference latency: ([\d.]+) us")


@contextmanager
def standard_output_to(log: IO[bytes]) -> Iterator[None]:
    """The compiler gives its estimate, and its reason for a rejection, only in the log that it prints."""
    saved = os.dup(1)
    os.dup2(log.fileno(), 1)
    try:
        yield
    finally:
        os.dup2(saved, 1)
        os.close(saved)


def compile_graph(core: openvino.Core, folder: Path, graph: dict[str, Any], platform: str) -> dict[str, Any]:
    offline = {"NPU_COMPILER_TYPE": "PLUGIN", "NPU_PLATFORM": platform, "LOG_LEVEL": "LOG_INFO"}
    blob = io.BytesIO()
    failure = None
    with tempfile.TemporaryFile() as log:
        try:
            with standard_output_to(log):
                model = core.read_model(folder / graph["file"])
                core.compile_model(model, "NPU", graph["properties"] | offline).export_model(blob)
        except RuntimeError as error:
            failure = str(error).strip()
        log.seek(0)
        printed = log.read().decode(errors="replace")
    if failure:
        return graph | {"error": "\n".join([*re.findall(r"\[ERROR\][^\r\n]*", printed), failure])}
    estimate = ESTIMATE.search(printed)
    return graph | {"blob_bytes": blob.getbuffer().nbytes, "estimated_us": estimate and float(estimate[1])}


def main() -> None:
    if len(sys.argv) < 3:
        sys.exit(__doc__)
    core, platform, errors = openvino.Core(), sys.argv[1], []
    for folder in map(Path, sys.argv[2:]):
        graphs = json.loads((folder / "graphs.json").read_text(encoding="utf-8"))
        results = [compile_graph(core, folder, graph, platform) for graph in graphs]
        (folder / f"npu-{platform}.json").write_text(json.dumps(results, indent=1), encoding="utf-8")
        errors += [f"{folder / each['file']}: {each['error']}" for each in results if "error" in each]
    if errors:
        sys.exit("\n".join(errors))


if __name__ == "__main__":
    main()
