"""Ollama itself writes the store, is the oracle for each reply's shape, and is a client."""

import json
import os
import re
import socket
import subprocess
import sys
from pathlib import Path
from urllib.error import HTTPError, URLError
from urllib.request import urlopen

import numpy as np
import octavo
import pytest
import seeing_models
import tiny_models
from ollama_store import add_model
from serving import HELLO, Server, wait_until

pytestmark = pytest.mark.full

SCRIPTS = Path(__file__).resolve().parents[2] / "scripts"
NAME = "bob:135m"
MODELFILE = """FROM ./model.gguf
SYSTEM You are Bob.
PARAMETER temperature 0
PARAMETER repeat_penalty 1
PARAMETER num_ctx 1024
PARAMETER num_predict 6
PARAMETER stop zzz
LICENSE Mine
"""
# Octavo does not list a GGUF's tensors, nor all of its metadata.
LEFT_OUT = {"tensors"}


class Ollama:
    def __init__(self, folder):
        command = [SCRIPTS / "conda-program.sh", "ollama", "ollama=0.24.0=cpu*"]
        self.program, self.folder = subprocess.check_output(command, text=True).strip(), folder
        with socket.create_server(("127.0.0.1", 0)) as probe:
            self.url = f"http://127.0.0.1:{probe.getsockname()[1]}"
        self.env = os.environ | {"HOME": str(folder), "OLLAMA_MODELS": str(folder / "store")}
        self.env |= {"OLLAMA_HOST": self.url, "OLLAMA_NO_CLOUD": "1"}

    def run(self, *words, url=None):
        env = self.env | {"OLLAMA_HOST": url or self.url}
        command = [self.program, *words]
        result = subprocess.run(command, env=env, cwd=self.folder, input="", capture_output=True, text=True)
        assert result.returncode == 0, result.stderr
        return result.stdout


def reply(url, path, body):
    """The status, the type of the content, and the JSON on each line."""
    try:
        response = urlopen(url + path, None if body is None else json.dumps(body).encode())
    except HTTPError as error:
        response = error
    except URLError:
        return None
    with response:
        return response.status, response.headers.get_content_type(), [json.loads(line) for line in response]


@pytest.fixture(scope="module")
def oracle(tmp_path_factory, small_model, llama_source):
    ollama = Ollama(tmp_path_factory.mktemp("ollama"))
    converter = [sys.executable, llama_source / "convert_hf_to_gguf.py", small_model, "--outtype", "q8_0"]
    subprocess.run([*converter, "--outfile", ollama.folder / "model.gguf"], check=True, capture_output=True)
    (ollama.folder / "Modelfile").write_text(MODELFILE)
    with subprocess.Popen([ollama.program, "serve"], env=ollama.env, stderr=subprocess.DEVNULL) as process:
        try:
            wait_until(lambda: reply(ollama.url, "/api/version", None))
            ollama.run("create", NAME)
            yield ollama
        finally:
            process.terminate()


@pytest.fixture(scope="module")
def ours(build_dir, oracle):
    env = oracle.env | {"HF_HOME": str(oracle.folder / "hub"), "HF_HUB_CACHE": str(oracle.folder / "hub")}
    with Server(build_dir / "octavo", None, "--all-models", "--pooling", "last", env=env) as server:
        yield server


def assert_has_shape(own, expected, path=""):
    """Octavo may add fields, but has all of Ollama's, with their types."""
    if isinstance(expected, dict):
        for key in expected.keys() - LEFT_OUT if path != ".model_info" else own.keys() & expected.keys():
            assert key in own, f"{path}.{key}"
            assert_has_shape(own[key], expected[key], f"{path}.{key}")
    elif isinstance(expected, list):
        assert bool(own) == bool(expected), path
        if expected:
            assert_has_shape(own[0], expected[0], path)
    else:
        assert type(own) is type(expected), path


REQUESTS = [
    ("/api/version", None),
    ("/api/tags", None),
    ("/api/show", {}),
    ("/api/show", {"model": "absent"}),
    ("/api/chat", {}),
    ("/api/chat", {"messages": HELLO}),
    ("/api/chat", {"messages": HELLO, "stream": False, "logprobs": True, "top_logprobs": 2}),
    ("/api/chat", {"messages": HELLO, "think": True}),
    ("/api/chat", {"messages": HELLO, "model": "absent"}),
    ("/api/ps", None),
    ("/api/generate", {}),
    ("/api/generate", {"prompt": "Hello"}),
    ("/api/generate", {"prompt": "1, 2, 3,", "raw": True, "stream": False}),
    ("/api/generate", {"prompt": "Hello", "suffix": "!"}),
    ("/api/embed", {"input": ["a", "b"]}),
    ("/api/embeddings", {"prompt": "a"}),
    ("/api/generate", {"keep_alive": 0}),
    ("/api/chat", {"keep_alive": 0}),
]


def test_each_reply_has_ollamas_shape_and_values(oracle, ours):
    for path, fields in REQUESTS:
        body = None if fields is None else {"model": NAME} | fields
        (*heading, expected), (*own_heading, own) = reply(oracle.url, path, body), reply(ours.url, path, body)
        assert (own_heading, len(own)) == (heading, len(expected)), (path, fields)
        for own_line, line in zip(own, expected, strict=True):
            assert_has_shape(own_line, line)
            same = {"model", "done", "done_reason", "message", "response", "context", "version", "system"}
            for key in line.keys() & (same | {"prompt_eval_count", "eval_count"}):
                assert own_line[key] == line[key], (path, fields, key)


def test_ollamas_own_commands_work(oracle, ours):
    def both(*words):
        return oracle.run(*words), oracle.run(*words, url=ours.url)

    expected, own = both("run", NAME, "Hello")
    assert own == expected != ""
    expected, own = both("list")
    assert own.splitlines()[1].split()[:4] == expected.splitlines()[1].split()[:4]
    assert re.search(rf"{NAME} .*100% CPU +1024 +\d minutes from now", oracle.run("ps", url=ours.url))
    shown = oracle.run("show", NAME, url=ours.url)
    for fact in ["architecture +llama", "parameters +134.52M", "quantization +Q8_0", 'stop +"zzz"', "Bob"]:
        assert re.search(fact, shown), shown
    oracle.run("stop", NAME, url=ours.url)
    assert ours.loaded() == []


def test_the_quick_tests_write_a_store_as_ollama_does(oracle, tmp_path):
    own = add_model(tmp_path, NAME, oracle.folder / "model.gguf", system="You are Bob.")
    real = json.loads((oracle.folder / "store" / own.relative_to(tmp_path)).read_text())["layers"]
    for layer in json.loads(own.read_text())["layers"]:
        assert any(layer.items() <= other.items() for other in real)


def write_sentencepiece(folder, pieces):
    from sentencepiece.sentencepiece_model_pb2 import ModelProto

    model, kinds = ModelProto(), ModelProto.SentencePiece
    for piece in pieces:
        model.pieces.add(piece=piece, type=kinds.CONTROL if len(piece) > 4 else kinds.NORMAL)
    (folder / "tokenizer.model").write_bytes(model.SerializeToString())


@pytest.mark.parametrize("name", ["gemma3", "gemma4-small", "qwen3.5"])
def test_a_tower_that_ollama_bundled_gives_the_folders_answer(oracle, monkeypatch, name):
    folder = seeing_models.write_folder(name, oracle.folder / name)
    if name == "gemma3":  # Ollama knows the heads of the published sizes, and looks for others here.
        tiny_models.edit_json(folder / "config.json", num_attention_heads=4, num_key_value_heads=2)
        write_sentencepiece(folder, tiny_models.PIECES + seeing_models.TOKENS[name])
    (folder / "Modelfile").write_text("FROM .\n")
    oracle.run("create", "seer", "-f", folder / "Modelfile")
    monkeypatch.setenv("OLLAMA_MODELS", oracle.env["OLLAMA_MODELS"])
    options = {"weights": "native", "picture_tokens": {"qwen3.5": 64}.get(name, 70)}
    engines, picture = (
        [octavo.Engine(model, **options) for model in [folder, "seer:latest"]],
        seeing_models.drawing(),
    )
    prompt = engines[0].tokenizer.encode_chat(seeing_models.asking(picture))
    expected, own = (
        engine.generate(prompt, pictures=[picture], temperature=0, max_tokens=3, ignore_end_tokens=True)
        for engine in engines
    )
    assert own.tokens == expected.tokens
    assert np.abs(np.subtract(own.logprobs, expected.logprobs)).max() < 0.02  # Ollama stores float16.
