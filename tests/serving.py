"""Runs `octavo serve` for a test, and makes models that say what a test needs."""

import contextlib
import http.client
import json
import os
import re
import socket
import subprocess
import tempfile
import time
from pathlib import Path

import anthropic
import numpy as np
import ollama
import openai
import tiny_models
from prometheus_client.parser import text_string_to_metric_families
from tokenizers import pre_tokenizers

CHAT = "/v1/chat/completions"
HELLO = [{"role": "user", "content": "Hello"}]
WEATHER = {
    "name": "weather",
    "description": "The weather in a city.",
    "parameters": {
        "type": "object",
        "properties": {
            "city": {"type": "string", "maxLength": 12},
            "days": {"type": "integer", "minimum": 1, "maximum": 7},
            "unit": {"enum": ["C", "F"]},
            "note": {"type": "string", "minLength": 2, "maxLength": 3},
        },
        "required": ["city", "days"],
        "additionalProperties": False,
    },
}
TEMPLATES = {
    "hermes": "Qwen-Qwen3-0.6B.jinja",
    "qwen-xml": "Qwen3-Coder.jinja",
    "llama3": "meta-llama-Llama-3.2-3B-Instruct.jinja",
}


def wait_until(condition, seconds=120):
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline
        time.sleep(0.02)
    return result


def with_seed(path, body):
    """Gives a request for an answer the seed 0 if it names none, so that tests are repeatable."""
    asks_for_answer = path.endswith(("/completions", "/messages", "/responses"))
    return body | {"seed": 0} if asks_for_answer and isinstance(body, dict) and not has_seed(body) else body


def has_seed(body):
    return "seed" in body and not isinstance(body["seed"], openai.Omit)


class Seeding:
    def post(self, path, *, body=None, **options):
        return super().post(path, body=with_seed(path, body), **options)


class SeededOpenAI(Seeding, openai.OpenAI):
    pass


class SeededAnthropic(Seeding, anthropic.Anthropic):
    pass


class Server(contextlib.AbstractContextManager):
    def __init__(self, program, model, *arguments, key="none", env=None):
        self.folder = tempfile.TemporaryDirectory()
        self.log_file = Path(self.folder.name, "log")
        with self.log_file.open("w") as log:
            command = [program, "serve", *(["-m", model] if model else []), "--port", 0, *arguments]
            self.process = subprocess.Popen([str(word) for word in command], stderr=log, env=env)
        wait_until(lambda: self.process.poll() is not None or re.search(r"^serving .*\n", self.log(), re.M))
        assert self.process.poll() is None, self.log()
        self.port = int(re.search(r"^serving .*:(\d+)$", self.log(), re.M)[1])
        self.url = f"http://127.0.0.1:{self.port}"
        # Strict clients refuse an answer that lacks a field, or has one of the wrong type.
        options = {"api_key": key, "max_retries": 0, "_strict_response_validation": True}
        self.openai = SeededOpenAI(base_url=f"{self.url}/v1", **options)
        self.anthropic = SeededAnthropic(base_url=self.url, **options)

    @property
    def ollama(self):
        return ollama.Client(self.url)

    def loaded(self):
        return sorted(model.model for model in self.ollama.ps().models)

    def __exit__(self, *_):
        was_running = self.process.poll() is None
        self.process.terminate()
        try:
            status = self.process.wait(60)
        finally:
            self.process.kill()
        # Under Wine, SIGTERM ends a program at once.
        expected = -15 if "OCTAVO_TEST_UNDER_WINE" in os.environ else 0
        assert status == expected or (status == -9 and not was_running), self.log()[-6000:]
        self.folder.cleanup()

    def log(self):
        return self.log_file.read_text()

    def request(self, path, body=None, headers=None, method=None):
        """The response, with `text` and, if it is that, `json`."""
        data = body if body is None or isinstance(body, bytes) else json.dumps(with_seed(path, body)).encode()
        with contextlib.closing(
            http.client.HTTPConnection("127.0.0.1", self.port, timeout=300)
        ) as connection:
            connection.request(method or ("GET" if body is None else "POST"), path, data, headers or {})
            response = connection.getresponse()
            response.text = response.read().decode()
        is_json = response.getheader("Content-Type") == "application/json" and response.text
        response.json = json.loads(response.text) if is_json else None
        return response

    def post(self, path, status=200, **body):
        response = self.request(path, body)
        assert response.status == status, response.text
        return response.json

    def chat(self, messages=HELLO, **options):
        return self.openai.chat.completions.create(model="any", messages=messages, **options)

    def rendered(self, **body):
        """The text of a chat's prompt."""
        return self.post("/detokenize", tokens=self.post("/tokenize", **body)["tokens"])["content"]

    def connect(self, data=b""):
        connection = socket.create_connection(("127.0.0.1", self.port), timeout=300)
        connection.sendall(data)
        return connection

    def send(self, path, **body):
        """A socket that has sent the request, and has read nothing."""
        return self.connect(raw_request(path, **body))

    def metrics(self):
        families = text_string_to_metric_families(self.request("/metrics").text)
        return {
            ":".join([sample.name.removeprefix("octavo_"), *sample.labels.values()]): sample.value
            for family in families
            for sample in family.samples
        }


def raw_request(path, **body):
    data = json.dumps(with_seed(path, body)).encode()
    return f"POST {path} HTTP/1.1\r\nHost: localhost\r\nContent-Length: {len(data)}\r\n\r\n".encode() + data


def read_response(connection):
    response = http.client.HTTPResponse(connection)
    response.begin()
    response.text = response.read().decode()
    return response


def write_scripted(folder, pieces):
    """A model whose greedy answer to any prompt is `pieces`, each as one token, and then its end token."""
    first = len(tiny_models.PIECES)
    changes = {"vocab_size": first + len(pieces), "max_position_embeddings": 8192}
    weights = tiny_models.make_weights("llama", {**tiny_models.COMMON, **changes})
    weights = {name: np.full_like(values, "norm" in name) for name, values in weights.items()}
    weights["model.embed_tokens.weight"][:first, 0] = 1
    for place in range(len(pieces) + 1):
        weights["lm_head.weight"][first + place if place < len(pieces) else 2, place] = 8
        weights["model.embed_tokens.weight"][first + place - 1, place] = 1
    tiny_models.write_folder("llama", folder, weights, **changes)

    spell = pre_tokenizers.ByteLevel(add_prefix_space=False, use_regex=False).pre_tokenize_str
    model = json.loads((folder / "tokenizer.json").read_text())["model"]
    for place, piece in enumerate(pieces):
        assert model["vocab"].setdefault(spell(piece)[0][0], first + place) == first + place, piece
    tiny_models.edit_json(folder / "tokenizer.json", model=model)
    return folder
