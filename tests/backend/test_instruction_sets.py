"""Emulates the instruction sets that this machine may lack. It must be an x86-64 with AVX2."""

import json
import subprocess
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
import tiny_models

pytestmark = pytest.mark.full

ROOT = Path(__file__).resolve().parents[2]
KERNELS = ROOT / "src/backend/cpu/kernels"
GTEST = Path("/usr/src/googletest/googletest")
COMMON = [
    ROOT / "tests/backend/cpu/kernels_test.cpp",
    ROOT / "tests/backend/cpu/attention_kernels_test.cpp",
    *(ROOT / "src/base/os" / name for name in ("x86_features.cpp", "cgroups.cpp", "linux/system.cpp")),
    ROOT / "src/backend/cpu/instruction_set.cpp",
    ROOT / "src/backend/cpu/packed_matrix.cpp",
    ROOT / "src/formats/tensor.cpp",
    ROOT / "src/formats/quantised.cpp",
    KERNELS / "portable.cpp",
    GTEST / "src/gtest-all.cc",
    GTEST / "src/gtest_main.cc",
]


def build_kernel_tests(folder, flags, sources):
    flags = [
        *flags,
        "-std=c++20",
        "-O1",
        "-ffp-contract=off",
        "-DFMT_HEADER_ONLY",
    ]
    flags += [f"-I{path}" for path in (ROOT / "src", ROOT / "include", ROOT / "tests", GTEST)]

    def compile_one(source):
        target = folder / f"{source.stem}.o"
        subprocess.run(["ccache", "g++", *flags, "-c", source, "-o", target], check=True)
        return target

    with ThreadPoolExecutor(2) as pool:
        objects = list(pool.map(compile_one, [*sources, *COMMON]))
    subprocess.run(["g++", "-static", "-pthread", *objects, "-o", folder / "kernels"], check=True)
    return folder / "kernels"


def sets_that_pass(*command):
    report = subprocess.run(command, stdout=subprocess.PIPE, text=True)
    assert report.returncode == 0, report.stdout
    return {line.split("/")[-1].split()[0] for line in report.stdout.splitlines() if "  OK ]" in line}


def test_every_x86_set_through_simde(tmp_path):
    flags = ["-mavx2", "-mfma", "-mf16c", "-Wno-psabi"]
    flags.append('-DOCTAVO_EMULATED_INTRINSICS="backend/cpu/emulated_intrinsics.h"')
    flags.append('-DOCTAVO_EMULATED_TILES="backend/cpu/emulated_tiles.h"')
    program = build_kernel_tests(tmp_path, flags, [KERNELS / "amx.cpp", *KERNELS.glob("avx*.cpp")])
    assert sets_that_pass(program) == {"amx", "avx2", "avx2_vnni", "avx512", "avx512_vnni"}


@pytest.mark.parametrize(("processor", "expected"), [("Nehalem", "portable"), ("Haswell", "avx2")])
def test_the_one_binary_runs_on_older_processors(build_dir, tmp_path, processor, expected):
    tiny_models.write_folder("llama", tmp_path)
    emulated = ["qemu-x86_64", "-cpu", processor, build_dir / "octavo"]
    flags = ["-m", tmp_path, "--json", "--cache-memory", "16M"]
    assert json.loads(subprocess.check_output([*emulated, "info", *flags]))["backend"]["device"] == expected
    run = ["run", "Hello", "-n", "8", "--seed", "0", *flags]
    native = subprocess.check_output([build_dir / "octavo", *run, "--instruction-set", expected])
    assert (
        json.loads(subprocess.check_output([*emulated, *run]))["token_ids"] == json.loads(native)["token_ids"]
    )
