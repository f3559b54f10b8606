"""Includes point one way, as docs/architecture.md says."""

import re
from pathlib import Path

SOURCE = Path(__file__).resolve().parent.parent / "src"
LAYERS = ["base", "formats", "text", "model", "kv", "backend", "sampling", "draft", "engine", "training"]
FRONT_END_MAY_USE = {
    "cli",
    "octavo",
    "training",
    "base",
    "formats",
}  # the last two for its own files and messages


def test_no_layer_includes_a_higher_one():
    files = [path for path in SOURCE.rglob("*") if path.suffix in (".h", ".cpp")]
    assert {path.relative_to(SOURCE).parts[0] for path in files} == {*LAYERS, "cli"}
    for path in files:
        layer = path.relative_to(SOURCE).parts[0]
        allowed = FRONT_END_MAY_USE if layer == "cli" else {"octavo", *LAYERS[: LAYERS.index(layer) + 1]}
        for header in re.findall(r'#include "(.+)"', path.read_text(encoding="utf-8")):
            assert header.split("/")[0] in allowed, f"{path} includes {header}"
            assert layer in ("engine", "cli") or header not in ("octavo/engine.h", "octavo/sequence.h"), path
