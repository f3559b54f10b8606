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
    "chat",
    "training",
]
# Front ends reach models through the public API. The rest is for their own files, messages and protocols.
SHARED = ["octavo/", "base/", "formats/"]
FRONT_ENDS = {
    "c": [*SHARED, "c/", "options/"],
    "server": [*SHARED, "server/", "chat/", "options/", "text/reply/", "page_files.inc"],
    "cli": [
        *SHARED,
        "cli/",
        "chat/",
        "options/",
        "text/reply/",
        "training/",
        "server/server.h",
        "server/settings.h",
        "engine/load/graph_export.h",
    ],
}
# The prefixes of headers that are the same on every system: those of libraries, and processors' intrinsics.
PORTABLE_HEADERS = (
    *("boost/", "CLI/", "curl/", "fmt/", "nlohmann/", "openssl/", "rapidjson/", "xgrammar/"),
    *(
        "histedit.h",
        "libexif/",
        "spng.h",
        "turbojpeg.h",
        "webp/",
        "hwloc.h",
        "pcre2.h",
        "pugixml.hpp",
        "utf8proc.h",
        "xxhash.h",
        "zip.h",
        "arm_neon.h",
        "immintrin.h",
    ),
)


def test_no_layer_includes_a_higher_one():
    files = [path for path in SOURCE.rglob("*") if path.suffix in (".h", ".cpp")]
    assert {path.relative_to(SOURCE).parts[0] for path in files} == {*LAYERS, *FRONT_ENDS}
    for path in files:
        layer = path.relative_to(SOURCE).parts[0]
        allowed = FRONT_ENDS.get(layer) or [
            "octavo/",
            *(f"{name}/" for name in LAYERS[: LAYERS.index(layer) + 1]),
        ]
        for header in re.findall(r'#include "(.+)"', path.read_text(encoding="utf-8")):
            assert header.startswith(tuple(allowed)), f"{path} includes {header}"
            assert layer in ("engine", "chat", *FRONT_ENDS) or header not in (
                "octavo/conversation.h",
                "octavo/engine.h",
                "octavo/generator.h",
                "octavo/sequence.h",
            ), path


def test_only_base_os_includes_system_headers():
    def is_system(header):
        # Two standard headers are listed, because most of what they declare comes from POSIX.
        return header in ("cerrno", "csignal") or not (
            re.fullmatch(r"[a-z_]+", header) or header.startswith(PORTABLE_HEADERS)
        )

    includes = [
        (path.relative_to(SOURCE), header)
        for path in SOURCE.rglob("*")
        if path.suffix in (".h", ".cpp")
        for header in re.findall(r"#\s*include <(.+?)>", path.read_text(encoding="utf-8"))
        if is_system(header)
    ]
    assert "sys/mman.h" in {header for _, header in includes}
    assert [f"{path}: {header}" for path, header in includes if not path.is_relative_to("base/os")] == []


def test_the_scheduler_knows_no_model_drafter_or_backend():
    headers = {
        header
        for path in (SOURCE / "engine/schedule").iterdir()
        for header in re.findall(r'#include "(.+)"', path.read_text(encoding="utf-8"))
    }
    # batch.h is for the names of the two stages.
    assert {name for name in headers if not name.startswith(("base/", "cache/", "engine/schedule/"))} == {
        "backend/batch.h"
    }


def test_nothing_uses_the_c_librarys_inexact_functions():
    """Their last bits differ between systems, so base/math.h has Octavo's own."""
    names = "(exp|log)(2|10|m1|1p)?|pow|a?(sin|cos|tan)h?|erfc?|cbrt"
    inexact = rf"(std::|__builtin_|(?<![\w:])::)({names})[fl]?\("
    users = {
        str(path.relative_to(SOURCE))
        for path in SOURCE.rglob("*")
        if path.suffix in (".h", ".cpp") and re.search(inexact, path.read_text(encoding="utf-8"))
    }
    # A template's `**` and `round` must print what Python prints, which is the C library's result.
    assert users == {"text/jinja/operators.cpp", "text/jinja/filters.cpp"}
