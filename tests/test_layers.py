"""Includes point one way, as docs/architecture.md says."""

import re
from pathlib import Path

SOURCE = Path(__file__).resolve().parent.parent / "src"
LAYERS = [
    "base",
    "formats",
    "options",
    "text",
    "model",
    "cache",
    "backend",
    "sampling",
    "draft",
    "engine",
    "training",
]
# Front ends reach models through the public API. The rest is for their own files, messages and protocols.
SHARED = ["octavo/", "base/", "formats/"]
FRONT_ENDS = {
    "server": [*SHARED, "server/", "text/reply/", "page_files.inc"],
    "cli": [*SHARED, "cli/", "options/", "training/", "server/server.h", "server/settings.h"],
}


def test_no_layer_includes_a_higher_one():
    files = [path for path in SOURCE.rglob("*") if path.suffix in (".h", ".cpp")]
    assert {path.relative_to(SOURCE).parts[0] for path in files} == {*LAYERS, "server", "cli"}
    for path in files:
        layer = path.relative_to(SOURCE).parts[0]
        allowed = FRONT_ENDS.get(layer) or [
            "octavo/",
            *(f"{name}/" for name in LAYERS[: LAYERS.index(layer) + 1]),
        ]
        for header in re.findall(r'#include "(.+)"', path.read_text(encoding="utf-8")):
            assert header.startswith(tuple(allowed)), f"{path} includes {header}"
            assert layer in ("engine", *FRONT_ENDS) or header not in (
                "octavo/engine.h",
                "octavo/sequence.h",
            ), path
