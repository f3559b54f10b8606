"""The time to the first token about a new picture, on SmolVLM-256M in Q8_0, beside llama-server."""

import base64
import io
import json
import sys
import time
from contextlib import ExitStack
from pathlib import Path
from statistics import median
from urllib.request import Request, urlopen

import numpy as np
from common import CACHE, OCTAVO, argument_parser, llama_programs, llama_source, output, print_table, serving
from huggingface_hub import snapshot_download
from PIL import Image

MODEL = "HuggingFaceTB/SmolVLM-256M-Instruct"


def converted(name: str, *flags: str) -> Path:
    file = CACHE / "gguf" / f"{name}-Q8_0.gguf"
    if not file.exists():
        folder = snapshot_download(MODEL, allow_patterns=["*.json", "*.txt", "model.safetensors"])
        converter = llama_source() / "convert_hf_to_gguf.py"
        output(sys.executable, converter, folder, "--outtype", "q8_0", "--outfile", file, *flags)
    return file


def question(seed: int, width: int, height: int) -> bytes:
    colours = np.random.RandomState(seed).randint(0, 256, (9, 12, 3), np.uint8)
    file = io.BytesIO()
    Image.fromarray(colours).resize((width, height)).save(file, "JPEG")
    url = "data:image/jpeg;base64," + base64.b64encode(file.getvalue()).decode()
    content = [{"type": "image_url", "image_url": {"url": url}}, {"type": "text", "text": "What is this?"}]
    return json.dumps({"messages": [{"role": "user", "content": content}], "max_tokens": 1}).encode()


def ask(url: str, body: bytes) -> tuple[float, int]:
    """The seconds that the answer took, and the prompt's tokens."""
    start = time.perf_counter()
    with urlopen(
        Request(f"{url}/v1/chat/completions", body, {"Content-Type": "application/json"})
    ) as response:
        tokens = json.load(response)["usage"]["prompt_tokens"]
    return time.perf_counter() - start, tokens


def main() -> None:
    parser = argument_parser(__doc__)
    parser.add_argument("--size", type=int, nargs=2, default=[2048, 512], metavar=("WIDTH", "HEIGHT"))
    arguments = parser.parse_args()
    files = ["-m", converted("SmolVLM-256M"), "--mmproj", converted("mmproj-SmolVLM-256M", "--mmproj")]
    commands = {"Octavo": [OCTAVO, "serve"]}
    for choice in ["on", "off"]:
        commands[f"llama.cpp, flash attention {choice}"] = [llama_programs() / "llama-server", "-fa", choice]
    with ExitStack() as servers:
        urls = [
            servers.enter_context(serving(*command, *files, "-t", arguments.threads))
            for command in commands.values()
        ]
        rounds = [
            [ask(url, question(seed, *arguments.size)) for url in urls] for seed in range(arguments.rounds)
        ]
        rows = [
            [
                name,
                str(rounds[0][column][1]),
                f"{median(row[column][0] for row in rounds):.1f}",
                f"{median(row[column][0] / row[0][0] for row in rounds):.2f}",
            ]
            for column, name in enumerate(commands)
        ]
    print_table(["runtime", "prompt tokens", "seconds", "÷ Octavo"], rows)


if __name__ == "__main__":
    main()
