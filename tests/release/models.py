"""The tiny models whose results are pinned. A model that tiny_models.py gains later is not among them.

Run as a module, it prints the digest of each random model's files.
"""

import json
import tempfile
import zipfile
from pathlib import Path

import tiny_heads
import tiny_models
from release.recording import digest

FOLDERS = [
    *("llama", "llama-tied-bf16", "llama-sharded-f16", "llama-biases", "llama-odd-sizes", "llama-linear"),
    *("llama-llama3", "llama-rope-parameters", "mistral", "mistral-window", "qwen2", "qwen2-window"),
    *("qwen2-yarn", "qwen3", "qwen3-layer-types", "qwen3-yarn", "gemma3", "gemma3-rope-parameters"),
    *("phi3", "phi3-longrope", "phi4-mini", "phi4-mini-short", "smollm3", "smollm3-listed"),
    *("qwen3-moe", "qwen3-moe-mixed"),
]
GGUFS = [
    *(("llama-biases", "F32"), ("llama-linear", "F16"), ("llama-llama3", "Q8_0"), ("mistral", "Q4_0")),
    *(("llama-odd-sizes", "BF16"), ("qwen2", "Q4_1"), ("qwen2-yarn", "Q5_0"), ("qwen3", "Q5_1")),
    *(("gemma3", "Q8_0"), ("phi3", "IQ4_NL"), ("phi3-longrope", "F32"), ("phi4-mini", "F16")),
    *(("smollm3", "Q4_0"), ("qwen3-moe", "F32")),
]
# These types have blocks of 256 weights, so their models must be that wide.
WIDE_GGUFS = [
    *(("llama", kind) for kind in ("Q2_K", "Q3_K", "Q4_K", "Q5_K", "Q6_K", "IQ4_XS")),
    ("qwen3-moe", "Q4_K"),
]
WIDE = {
    "hidden_size": 256,
    "intermediate_size": 256,
    "moe_intermediate_size": 256,
    "head_dim": 64,
    "num_hidden_layers": 1,
}
HEADS = [
    *("yuhuili", "yuhuili-narrow", "yuhuili-whole-vocabulary", "specforge", "specforge-outputs"),
    *("unknown-from-1", "unknown-from-2", "angelslim", "speculators", "speculators-inputs"),
    *("speculators-3.1", "speculators-qwen3", "speculators-window"),
]
# The model of the files in stored/, whose sizes follow from these.
SMALLEST = {
    "hidden_size": 4,
    "intermediate_size": 8,
    "head_dim": 16,
    "num_attention_heads": 2,
    "num_key_value_heads": 1,
    "tie_word_embeddings": True,
}
# A model that answers with these pieces thinks, writes and calls a tool, in each format of calls.
THOUGHT = ["<think>\nHm.", "\n</think>\n\nLet me see."]
CALLS = {
    "hermes": '\n<tool_call>\n{"name": "weather", "arguments": {"city": "Oslo"}}\n</tool_call>',
    "qwen-xml": "\n<tool_call>\n<function=weather>\n<parameter=city>\nOslo\n</parameter>\n</function>\n"
    "</tool_call>",
    "llama3": '<|python_tag|>{"name": "weather", "parameters": {"city": "Oslo"}}',
}
MODELS = [*FOLDERS, *(f"{name}-{kind}.gguf" for name, kind in GGUFS + WIDE_GGUFS)]
VARIANTS = {"deep": {"num_hidden_layers": 9}, "smallest": SMALLEST}
RANDOM = [*MODELS, *VARIANTS, *(f"head-{name}" for name in HEADS)]


def write(name, path):
    if name.endswith(".gguf"):
        model, kind = name.removesuffix(".gguf").rsplit("-", 1)
        tiny_models.write_gguf(model, path, kind, **(WIDE if (model, kind) in WIDE_GGUFS else {}))
    elif name.startswith("head-"):
        tiny_heads.write(name.removeprefix("head-"), path)
    elif name.startswith("calls-"):
        from serving import write_scripted  # It imports the HTTP clients, which takes seconds.

        write_scripted(path, [*THOUGHT, CALLS[name.removeprefix("calls-")]])
    elif name in VARIANTS:
        tiny_models.write_folder("llama", path, **VARIANTS[name])
    else:
        tiny_models.write_folder(name, path)
    return path


def contents(file):
    """Leaves out what does not matter to a model: the order of JSON's keys, and the dates in an archive."""
    if file.suffix == ".json":
        return json.dumps(json.loads(file.read_bytes()), sort_keys=True).encode()
    if file.suffix == ".bin":
        with zipfile.ZipFile(file) as archive:
            return b"".join(archive.read(name) for name in sorted(archive.namelist()) if "/data/" in name)
    return file.read_bytes()


def digest_of(path):
    files = sorted(path.iterdir()) if path.is_dir() else [path]
    return digest(*map(contents, files))


def write_as_recorded(name, path, recording):
    complaint = (
        "is not the model that the release ran, so the fault lies in the test's input and not in Octavo. "
        "Restore what tests/tiny_models.py or tests/tiny_heads.py wrote for it, "
        "and give a new model a new name"
    )
    recording.check(f"input {name}", digest_of(write(name, path)), complaint)
    return path


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        print(json.dumps({name: digest_of(write(name, Path(folder, name))) for name in RANDOM}))
