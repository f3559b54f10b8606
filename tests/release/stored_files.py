"""How the files in stored/ were made from the model `smallest`, and how to read them."""

import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

import octavo
from release.recording import STORED

TOKENS = [3 + (13 * n * n + 5 * n) % 258 for n in range(20)]
LONG_TOKENS = [3 + (17 * n * n + 3 * n) % 258 for n in range(70)]
REORDER = ([2, 9, 17], [9, 17, 2])
SMALL = {"threads": 1, "cache_memory": "8M", "kv": "f16"}
PAGES = {"page_tokens": 16}
SPARSE = {
    "kv": "q8",
    "sparse": "xattention",
    "sparse_selection": "published",
    "sparse_threshold": 0.1,
    "sparse_block": 16,
    "sparse_tail": 4,
    "sparse_min_prompt": 0,
}
CHAT = ["chat", "-n", "4", "--system", "S", "--kv", "f16"]


def training_command(python, minutes):
    """For a folder with the model in `model`. Prompts of one token in a context of 4 keep the data small."""
    Path("prompts.txt").write_text("a\nb\nc\n")
    Path("bare.jinja").write_text("{{ messages[0].content }}")
    inputs = ["-m", "model", "--prompts", "prompts.txt", "--chat-template-file", "bare.jinja", "-c", "4"]
    budget = ["--minutes", str(minutes), "--writing-minutes", "0"]
    return ["train-head", "-o", "head", "-t", "1", "--kv", "f16", "--python", python, *inputs, *budget]


def pack(name, files):
    with zipfile.ZipFile(STORED / f"{name}.zip", "w", zipfile.ZIP_LZMA) as archive:
        for file in sorted(files):
            archive.write(file)


def unpack(name):
    """Into the working folder."""
    shutil.unpack_archive(STORED / f"{name}.zip")


def save_sequence(name, tokens, reorder=None, **options):
    sequence = octavo.Engine("model", **SMALL | options).sequence()
    sequence.append(tokens)
    if reorder:
        sequence.reorder(*reorder)
    sequence.save(STORED / f"{name}.sequence")


def write_all(program):
    """Needs PyTorch, and a scratch working folder with the model in `model`."""
    shutil.rmtree(STORED, ignore_errors=True)
    STORED.mkdir()
    subprocess.run([program, *training_command(sys.executable, 0.02)], check=True)
    data = ["index.json", "target.safetensors", "batch-00000.safetensors"]
    pack("training-data", [f"head/training/{name}" for name in data])
    pack("training-checkpoint", ["head/training/checkpoint.safetensors"])
    pack("trained-head", [file for file in Path("head").iterdir() if file.is_file()])

    save_sequence("plain", TOKENS)
    save_sequence("reordered", TOKENS, REORDER)
    save_sequence("sparse", LONG_TOKENS, **SPARSE)
    save_sequence("with-head", TOKENS, draft="head")
    save_sequence("reordered-with-head", TOKENS, REORDER, draft="head")

    lines = "Hé\n/save chat.json\n".encode()
    subprocess.run([program, *CHAT, "-m", "model"], input=lines, check=True)
    for name in ("chat.json", "chat.json.kv"):
        shutil.copyfile(name, STORED / name)

    engine = octavo.Engine("model", disk_cache="pages", weight_cache="weights", **SMALL, **PAGES)
    engine.generate(TOKENS, max_tokens=1)
    pack("disk-pages", Path("pages").iterdir())
    pack("packed-weights", Path("weights").iterdir())
