"""Fixtures that find the built programs and the real models. Whatever is missing fails the test."""

import gzip
import json
import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import tiny_models
from huggingface_hub import hf_hub_download
from local_hub import Hub
from serving import TEMPLATES, write_scripted

ROOT = Path(__file__).resolve().parent.parent
BUILD = Path(os.environ.get("OCTAVO_BUILD_DIR", ROOT / "build")).resolve()
# A sanitizer's build has no Python package. The tests then import the one in build/; see pyproject.toml.
sys.path.insert(0, str(BUILD / "python"))


def download(name):
    """File by file, because a mirror of the hub may not list a commit's tree."""
    for part in ("config", "generation_config", "special_tokens_map", "tokenizer", "tokenizer_config"):
        hf_hub_download(name, f"{part}.json")
    return Path(hf_hub_download(name, "model.safetensors")).parent


@pytest.fixture(scope="session")
def build_dir():
    """Holds the octavo program, and the probes under tests/."""
    return BUILD


@pytest.fixture(scope="session")
def small_model():
    return download("HuggingFaceTB/SmolLM2-135M-Instruct")


@pytest.fixture(scope="session")
def default_model():
    return download("HuggingFaceTB/SmolLM2-360M-Instruct")


@pytest.fixture(scope="session")
def llama_source():
    """llama.cpp's source, for the real vocabularies and chat templates under models/."""
    return Path(subprocess.check_output([ROOT / "scripts/fetch-llama-source.sh"], text=True).strip())


@pytest.fixture(scope="session")
def octavo(build_dir):
    """Runs the program. It must end with `status`, and a failure must be told in one line.

    So that tests are repeatable, `run` and `chat` get the seed 0, unless they have one or `seeded` is false.
    """

    def run(*arguments, status=0, stdin=b"", seeded=True, **options):
        if seeded and arguments[:1] in [("run",), ("chat",)] and "--seed" not in arguments:
            arguments = (arguments[0], "--seed", 0, *arguments[1:])
        command = [
            build_dir / "octavo",
            *(word if isinstance(word, bytes) else str(word) for word in arguments),
        ]
        options = {"stdout": subprocess.PIPE, "timeout": 900, **options}
        result = subprocess.run(command, input=stdin, stderr=subprocess.PIPE, **options)
        result.out, result.err = (result.stdout or b"").decode(), result.stderr.decode()
        assert result.returncode == status, result.err
        if status != 0:
            assert sum(line.startswith("octavo: ") for line in result.err.splitlines()) == 1, result.err
        result.json = json.loads(result.out) if "--json" in arguments and status == 0 else None
        return result

    return run


@pytest.fixture(scope="session")
def api(build_dir):
    """Makes calls on the public API, as tests/engine/api_probe.cpp describes them."""

    def call(model, calls, **options):
        request = json.dumps({"model": str(model), "options": options, "calls": calls}).encode()
        return json.loads(
            subprocess.check_output([build_dir / "tests/api_probe"], input=request, timeout=900)
        )

    return call


@pytest.fixture(scope="session")
def option_table(build_dir):
    """The tables in src/options, as tests/options/options_probe.cpp describes them."""
    return json.loads(subprocess.check_output([build_dir / "tests/options_probe"]))


@pytest.fixture(scope="session")
def features_of(api):
    """[tokens, layers, hidden], in float32."""

    def call(model, tokens, layers):
        [result] = api(
            model, [{"run": tokens, "positions": [], "layers": layers}], weights="native", kv="f32"
        )
        return np.reshape(result["features"], (len(tokens), len(layers), -1))

    return call


@pytest.fixture(scope="session")
def drafts(build_dir):
    """What a head drafts after a prompt, as tests/engine/head_probe.cpp describes it."""

    def call(model, head, prompt):
        command = [build_dir / "tests/head_probe", model, head, *map(str, prompt)]
        return json.loads(subprocess.check_output(command, timeout=900))

    return call


@pytest.fixture
def deep(tmp_path):
    """A tiny random Llama with layers enough for EAGLE-3's three."""
    return tiny_models.write_folder("llama", tmp_path / "deep", num_hidden_layers=9)


@pytest.fixture
def tiny(tmp_path):
    """A folder with a tiny random Llama, which the test may change."""
    return tiny_models.write_folder("llama", tmp_path / "tiny")


@pytest.fixture
def gguf(tmp_path):
    """The same as a GGUF file."""
    tiny_models.write_gguf("llama", tmp_path / "tiny.gguf")
    return tmp_path / "tiny.gguf"


@pytest.fixture
def caller(tmp_path, llama_source):
    """A model that always thinks, says a word, and asks for the weather in Oslo."""
    call = json.dumps({"name": "get_weather", "arguments": {"city": "Oslo"}})
    pieces = ["<think>", "Hmm.", "</think>", "Wait.", "<tool_call>", call[:40], call[40:], "</tool_call>"]
    folder = write_scripted(tmp_path / "caller", pieces)
    (folder / "chat_template.jinja").write_bytes(
        (llama_source / "models/templates" / TEMPLATES["hermes"]).read_bytes()
    )
    return folder


@pytest.fixture(scope="session")
def prose():
    with gzip.open(
        "/usr/share/doc/jargon-text/jargon.txt.gz", "rt", encoding="utf-8", errors="replace"
    ) as file:
        return file.read()


@pytest.fixture
def hub(tiny):
    files = {file.name: file.read_bytes() for file in tiny.iterdir()}
    with Hub(files | {"pytorch_model.bin": b"unwanted"}) as server:
        yield server


@pytest.fixture
def own_home(hub, tmp_path):
    """An environment in which the caches and Ollama's store are below tmp_path, and `hub` is the hub."""
    return {"HOME": str(tmp_path), "HF_HOME": str(tmp_path / "home"), "HF_ENDPOINT": hub.url}


@pytest.fixture
def client(octavo, own_home, tmp_path):
    """Runs the program in tmp_path/work, with tmp_path/home/hub as its cache and `hub` as its endpoint."""
    (tmp_path / "work").mkdir()

    def run(*arguments, status=0, preexec_fn=None, **variables):
        return octavo(
            *arguments, status=status, preexec_fn=preexec_fn, env=own_home | variables, cwd=tmp_path / "work"
        )

    return run
