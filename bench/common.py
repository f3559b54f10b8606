"""What the benchmarks share: the programs, the model files and the text."""

import argparse
import functools
import gzip
import json
import os
import socket
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from statistics import median
from typing import IO, Any
from urllib.error import URLError
from urllib.request import urlopen

from huggingface_hub import snapshot_download

ROOT = Path(__file__).resolve().parent.parent
BUILD = Path(os.environ.get("OCTAVO_BUILD_DIR", ROOT / "build"))
OCTAVO = BUILD / "octavo"
USER_CACHE = Path(os.environ.get("XDG_CACHE_HOME", Path.home() / ".cache"))
CACHE = Path(os.environ.get("OCTAVO_DEV_CACHE", USER_CACHE / "octavo-dev"))

GGUF_TYPES = ["Q8_0", "Q4_0", "Q4_K_M"]
INT8 = "--weight-format int8 --sym"
INT4_BY_ROW = "--weight-format int4 --sym --ratio 1 --group-size -1"  # What Intel advises for an NPU.
PROMPT_TOKENS = 512
NEW_TOKENS = 64
# The flags for each stage, which `octavo bench` and llama-bench share.
STAGES = {
    "prefill": f"-p {PROMPT_TOKENS} -n 0 -r 1",
    "decode": f"-p 0 -n {NEW_TOKENS} -r 1",
    "4 tokens": "-p 4 -n 0 -r 9",
}


def output(*command: object) -> str:
    result = subprocess.run(
        [str(word) for word in command],
        stdin=subprocess.DEVNULL,
        capture_output=True,
        text=True,
        errors="replace",
    )
    if result.returncode != 0:
        sys.exit(f"{command[0]} failed with status {result.returncode}:\n{result.stderr[-2000:]}")
    return result.stdout


def output_json(*command: object) -> Any:
    return json.loads(output(*command))


def octavo_rate(program: Path, stage: str, *flags: object) -> float:
    """Tokens per second for one of STAGES, from `octavo bench` with no drafter."""
    result = output_json(program, "bench", "--draft", "none", "--json", *STAGES[stage].split(), *flags)
    return float(result["decode_tokens_per_second" if stage == "decode" else "prefill_tokens_per_second"])


def bandwidth(threads: int) -> float:
    """The bytes per second at which that many threads can read memory just now."""
    return float(output(BUILD / "bench/bench_bandwidth", threads))


def argument_parser(description: str | None) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("--threads", type=int, default=len(os.sched_getaffinity(0)))
    parser.add_argument("--rounds", type=int, default=5)
    return parser


@functools.cache
def llama_source() -> Path:
    return Path(output(ROOT / "scripts/fetch-llama-source.sh").strip())


@functools.cache
def llama_programs() -> Path:
    return Path(subprocess.check_output([ROOT / "bench/build-llama.sh"], text=True).strip())


@functools.cache
def ik_llama_bench() -> Path:
    return Path(subprocess.check_output([ROOT / "bench/build-ik-llama.sh"], text=True).strip())


def llama_bench_rate(program: Path, model: Path, threads: int, settings: str, stage: str) -> float:
    """Tokens per second for one of STAGES, from the llama-bench of llama.cpp or of its fork."""
    command = [program, "-m", model, "-t", threads, "-o", "json"]
    return float(median(output_json(*command, *settings.split(), *STAGES[stage].split())[0]["samples_ts"]))


def model_name(size: str) -> str:
    return "SmolLM3-3B" if size == "3B" else f"SmolLM2-{size}"


def model_folder(size: str) -> Path:
    repository = f"HuggingFaceTB/{model_name(size)}{'' if size == '3B' else '-Instruct'}"
    patterns = ["*config.json", "special_tokens_map.json", "tokenizer.json", "*.jinja", "model*.safetensors*"]
    return Path(snapshot_download(repository, allow_patterns=patterns))


def export_with_optimum(folder: Path, name: str, task: str, flags: str) -> Path:
    """A model as optimum-intel exports it with these flags, which say how NNCF compresses the weights."""
    path = CACHE / "openvino-models" / f"{name}{flags.replace(' ', '')}"
    if not path.exists():
        partial = path.with_name("partial")
        export = f"-m optimum.commands.optimum_cli export openvino --task {task} {flags}"
        output(ROOT / "scripts/python.sh", "export", *export.split(), "-m", folder, partial)
        partial.rename(path)
    return path


def optimum_export(size: str, flags: str) -> Path:
    return export_with_optimum(model_folder(size), model_name(size), "text-generation-with-past", flags)


def gguf(size: str, kind: str) -> Path:
    """A model as llama.cpp's own tools convert it; `kind` is BF16, or one of llama-quantize's."""
    path = CACHE / "gguf" / f"{model_name(size)}-{kind}.gguf"
    if not path.exists():
        path.parent.mkdir(parents=True, exist_ok=True)
        partial = path.with_suffix(".partial")
        if kind == "BF16":
            converter = llama_source() / "convert_hf_to_gguf.py"
            output(sys.executable, converter, model_folder(size), "--outtype", "bf16", "--outfile", partial)
        else:
            output(llama_programs() / "llama-quantize", gguf(size, "BF16"), partial, kind)
        partial.rename(path)
    return path


def prose() -> str:
    """The essays at the front of the Jargon File, from Debian's jargon-text."""
    with gzip.open(
        "/usr/share/doc/jargon-text/jargon.txt.gz", "rt", encoding="utf-8", errors="replace"
    ) as file:
        return " ".join(file.read().split())[10_000:210_000]


@contextmanager
def serving(*command: object, log: IO[str] | None = None) -> Iterator[str]:
    """Starts a server on a free port, and gives its URL."""
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    words = [str(word) for word in (*command, "--port", port)]
    with subprocess.Popen(words, stdout=subprocess.DEVNULL, stderr=log or subprocess.DEVNULL) as server:
        try:
            while server.poll() is None:
                try:
                    urlopen(f"http://127.0.0.1:{port}/health").close()
                    break
                except URLError:
                    time.sleep(0.1)
            yield f"http://127.0.0.1:{port}"
        finally:
            server.terminate()


def print_table(header: list[str], rows: list[list[str]]) -> None:
    for row in [header, ["---"] * len(header), *rows]:
        print("| " + " | ".join(row) + " |", flush=True)
