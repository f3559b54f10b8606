"""Estimates the ARM kernels' speed with llvm-mca, beside llama.cpp's. It models pipelines, and no memory."""

import re
import subprocess
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
CORES = {"neoverse-n1": ["dotprod"], "neoverse-v2": ["dotprod", "i8mm"]}  # As in Graviton 2 and Graviton 4.
FLAGS = {"dotprod": "-march=armv8.2-a+dotprod", "i8mm": "-march=armv8.2-a+dotprod+i8mm"}
OWN_FILES = {"dotprod": "neon.cpp", "i8mm": "neon_i8mm.cpp"}
PRODUCTS = {"sdot": 16, "smmla": 32}  # Of 8-bit numbers, in one instruction.

# The work, the extension, a pattern for Octavo's function, and llama.cpp's function.
CASES = [
    ("decode Q4_0", "dotprod", r"add_chunk<\w+, 8, 1, PlainBlock<4> >", "ggml_gemv_q4_0_4x4_q8_0"),
    ("decode Q8_0", "dotprod", r"add_chunk<\w+, 8, 1, PlainBlock<8> >", "ggml_gemv_q8_0_4x4_q8_0"),
    (
        "prefill Q4_0",
        "dotprod",
        r"add_chunk<\w+, \d, 4, UnpackedRun<4, 8, 1, 0> >",
        "ggml_gemm_q4_0_4x4_q8_0",
    ),
    ("prefill Q8_0", "dotprod", r"add_chunk<\w+, \d, 4, PlainBlock<8> >", "ggml_gemm_q8_0_4x4_q8_0"),
    ("prefill Q4_0", "i8mm", r"add_chunk<\w+, \d, 4, PairedRun<1, 0> >", "ggml_gemm_q4_0_4x8_q8_0"),
    ("prefill Q8_0", "i8mm", r"add_chunk<\w+, \d, 4, PairedRun<1, 0> >", "ggml_gemm_q8_0_4x8_q8_0"),
]


def disassemble(source: Path, flags: list[str]) -> dict[str, list[tuple[int, str]]]:
    """Maps each function's name to its instructions, with their addresses."""
    target = ROOT / "build-aarch64" / "arm_kernels.o"
    target.parent.mkdir(exist_ok=True)
    subprocess.run(["ccache", "aarch64-linux-gnu-g++", *flags, "-c", source, "-o", target], check=True)
    listing = subprocess.check_output(
        ["aarch64-linux-gnu-objdump", "-dC", "--no-show-raw-insn", target], text=True
    )
    listing = re.sub(r"octavo::cpu::|\(anonymous namespace\)::", "", listing)
    return {
        name: [(int(at, 16), text) for at, text in re.findall(r"^ *(\w+):\t(.*)$", body, re.M)]
        for name, body in re.findall(r"^\w+ <(.*)>:\n((?: .*\n)*)", listing, re.M)
    }


def products_in(loop: list[str]) -> int:
    return sum(PRODUCTS.get(line.split()[0], 0) for line in loop)


def inner_loop(function: list[tuple[int, str]]) -> list[str]:
    """Of the loops that hold no other loop with products, the one with the most."""
    spans = []
    for at, text in function:
        branch = re.match(r"(?:b|b\.\w+|[ct]bn?z)\t(?:.*, )?(\w+) <", text)
        if branch and int(branch[1], 16) <= at:
            spans.append((int(branch[1], 16), at))
    loops = {span: [text for at, text in function if span[0] <= at <= span[1]] for span in spans}
    loops = {
        span: loop
        for span, loop in loops.items()
        if products_in(loop) and not any("ret" in line for line in loop)
    }
    innermost = [
        loop for (first, last), loop in loops.items() if sum(first <= a and b <= last for a, b in loops) == 1
    ]
    loop = max(innermost, key=products_in)
    assert any(line.startswith("scvtf") for line in loop), "the loop leaves out the scales"
    return [re.sub(r"\w+ <.*", ".", line.split("//")[0]) for line in loop]


def products_per_cycle(loop: list[str], core: str) -> float:
    command = ["llvm-mca-19", "-mtriple=aarch64", f"-mcpu={core}", "-iterations=200"]
    report = subprocess.run(
        command, input="\n".join(loop), stdout=subprocess.PIPE, text=True, check=True
    ).stdout
    return 200 * products_in(loop) / int(re.findall(r"Total Cycles: *(\d+)", report)[0])


def main() -> None:
    subprocess.run([ROOT / "scripts/install-packages.sh", "aarch64", "mca"], check=True)
    ggml = Path(subprocess.check_output(ROOT / "scripts/fetch-llama-source.sh", text=True).strip()) / "ggml"
    own_flags = [
        "-std=c++20",
        "-O2",
        "-ffp-contract=off",
        "-fno-math-errno",
        "-fno-schedule-insns",
        f"-I{ROOT}/src",
    ]
    peer_flags = ["-O3", "-DNDEBUG", *(f"-I{ggml}/{folder}" for folder in ("include", "src", "src/ggml-cpu"))]
    kernels = ROOT / "src/backend/cpu/kernels"
    own = {name: disassemble(kernels / OWN_FILES[name], [*own_flags, flag]) for name, flag in FLAGS.items()}
    peer = {
        name: disassemble(ggml / "src/ggml-cpu/arch/arm/repack.cpp", [*peer_flags, flag])
        for name, flag in FLAGS.items()
    }
    print("| core | work | instructions | Octavo | llama.cpp | ratio |\n|---|---|---|---|---|---|")
    for core, extensions in CORES.items():
        for work, extension, pattern, peer_name in CASES:
            if extension not in extensions:
                continue
            function = next(lines for name, lines in own[extension].items() if re.search(pattern, name))
            ours = products_per_cycle(inner_loop(function), core)
            theirs = products_per_cycle(inner_loop(peer[extension][peer_name]), core)
            print(f"| {core} | {work} | {extension} | {ours:.1f} | {theirs:.1f} | {ours / theirs:.2f} |")


if __name__ == "__main__":
    main()
