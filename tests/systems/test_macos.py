"""No Mac is at hand. These tests come as near to one as Linux can."""

import subprocess
import sys
from pathlib import Path

import pytest

pytestmark = [pytest.mark.full, pytest.mark.systems]

ROOT = Path(__file__).resolve().parents[2]


def test_the_macos_side_compiles_with_the_headers_of_macos(tmp_path):
    """Zig's compiler is a Clang that has those headers."""
    subprocess.run(
        [sys.executable, "-m", "pip", "install", "-q", "--target", tmp_path, "ziglang==0.17.1"], check=True
    )
    (tmp_path / "fmt").symlink_to("/usr/include/fmt")
    sources = [
        path for system in ("posix", "macos") for path in (ROOT / "src/base/os" / system).glob("*.cpp")
    ]
    assert len(sources) > 10
    (tmp_path / "all.cpp").write_text("".join(f'#include "{path}"\n' for path in sources))
    compiler = [tmp_path / "ziglang/zig", "c++", "-target", "aarch64-macos", "-std=c++20", "-Wall", "-Werror"]
    flags = ["-Wno-nullability-completeness", f"-I{ROOT}/src", f"-I{ROOT}/include", "-isystem", tmp_path]
    subprocess.run([*compiler, *flags, "-c", "all.cpp"], check=True, cwd=tmp_path)


def test_a_build_with_clang_and_libcxx_gives_the_same_answers(native, small_model):
    clang = type(native)(ROOT / "build-libcxx")
    assert b"NSt3__1" in (clang.folder / "octavo").read_bytes()  # It is libc++'s namespace.
    for flags in ([], ["--weights", "native", "--top-k", 0], ["--regex", "[a-z]{3} [0-9]{4}"]):
        command = [
            "run",
            "-m",
            small_model,
            "--seed",
            5,
            "--temperature",
            1.2,
            "-n",
            30,
            *flags,
            "Tell a story.",
        ]
        assert clang.octavo(*command).out == native.octavo(*command).out != ""
