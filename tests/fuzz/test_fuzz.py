"""Runs each libFuzzer target from real seeds, for OCTAVO_FUZZ_SECONDS. `make fuzz` builds them first."""

import os
import struct
import subprocess
from pathlib import Path

import numpy as np
import pytest
import tiny_models
from safetensors.numpy import save

BUILD = Path(__file__).resolve().parents[2] / "build-fuzz/tests"
SMALLEST = {
    "hidden_size": 32,
    "intermediate_size": 32,
    "moe_intermediate_size": 32,
    "num_hidden_layers": 1,
    "tie_word_embeddings": True,
}


def seeds(target, scratch, llama_source):
    if target == "gguf":
        for name, kind in [
            ("llama-llama3", "Q8_0"),
            ("qwen2-yarn", "Q5_0"),
            ("gemma3", "Q4_0"),
            ("phi3", "IQ4_NL"),
            ("qwen3-moe", "Q4_1"),
        ]:
            tiny_models.write_gguf(name, scratch / "seed", kind, **SMALLEST)
            yield (scratch / "seed").read_bytes()
    elif target == "safetensors":
        tensors = {"a": np.ones((2, 3), np.float32), "b": np.ones(4, np.float16), "c": np.ones(1, np.int64)}
        yield save(tensors, metadata={"format": "pt"})
    elif target == "template":
        templates = (path.read_bytes() for path in (llama_source / "models/templates").glob("*.jinja"))
        yield from (text for text in templates if len(text) < 5000)  # longer ones leave time for few runs
        yield b"{{ range(3)|map('string')|join('-') * 2 }}{{ '%s' % 1.5 }}"
        yield b"{{ 'ab'[::-1].split('a') }}{{ 2**3//1 }}"
    elif target == "cache_file":
        yield struct.pack("<12sI32xQ4i3i8x", b"octavo-slots", 1, 4, 3, 0, 2, 2**31 - 1, 5, 6, 7)
        yield struct.pack("<12sI32x2Q2i8x", b"octavo-page", 2, 2, 4, 5, 6)
    elif target == "schema":
        yield rb"(?i)^(?!a|$)(?<n>[^b-d\\s]{1,3}|\\u00e9)+?\\b.\\x41*"
        yield b'{"oneOf":[{"enum":[1,"a",[{}]]},{"type":"number","exclusiveMinimum":2.5,"multipleOf":0.5}]}'
        yield b'{"properties":{"a":{"$ref":"#"}},"patternProperties":{"b":{"not":{}}},"minProperties":2}'
        yield b'{"allOf":[{"prefixItems":[{"format":"uri","maxLength":99}]},{"uniqueItems":true}]}'
    else:
        yield b'\x04<think>a</think> b <tool_call>{"name": "f", "arguments": {"a": "\\""}}</tool_call>'
        yield b"\x06<tool_call>\n<function=f>\n<parameter=a>\n1\n</parameter>\n</function>\n</tool_call>"
        yield b'\x09<|python_tag|>{"name": "f", "parameters": {}}; {"name": "f"}'


@pytest.mark.full
@pytest.mark.fuzz
@pytest.mark.parametrize("target", ["gguf", "safetensors", "template", "cache_file", "reply", "schema"])
def test_no_input_crashes(tmp_path, llama_source, target):
    corpus = tmp_path / "corpus"
    corpus.mkdir()
    for index, seed in enumerate(seeds(target, tmp_path, llama_source)):
        (corpus / str(index)).write_bytes(seed)
    seconds = os.environ.get("OCTAVO_FUZZ_SECONDS", "20")
    command = [BUILD / f"{target}_fuzzer", corpus, f"-max_total_time={seconds}", "-seed=1", "-timeout=60"]
    result = subprocess.run(
        [*command, "-rss_limit_mb=4096"], cwd=tmp_path, capture_output=True, text=True, errors="replace"
    )
    assert result.returncode == 0, f"the input is in {tmp_path}\n{result.stderr[-6000:]}"
    print(target, result.stderr.splitlines()[-1])
    assert len(list(corpus.iterdir())) > index + 3  # The fuzzer has found new code paths.
