"""Ollama's API, through its official client."""

import json

import jsonschema
import numpy as np
import ollama
import pytest
from ollama_store import add_model
from serving import CHAT, HELLO, WEATHER

GREEDY = {"temperature": 0, "num_predict": 12}
CALL = [
    "<tool_call>",
    '\n{"name": "weather", "arguments": {"city": ',
    '"Oslo", "days": 2}}\n',
    "</tool_call>",
]
TOOLS = [{"type": "function", "function": WEATHER}]


def test_chat_and_generate_give_the_answer_of_the_other_apis(real):
    options = {"temperature": 0.9, "top_k": 20, "seed": 7, "num_predict": 12}
    expected = real.post(CHAT, messages=HELLO, max_tokens=12, temperature=0.9, top_k=20, seed=7)
    text, usage = expected["choices"][0]["message"]["content"], expected["usage"]
    whole = real.ollama.chat("any:1b", HELLO, options=options)
    assert (whole.message.content, whole.model, whole.done) == (text, "any:1b", True)
    assert (whole.prompt_eval_count, whole.eval_count) == (usage["prompt_tokens"], usage["completion_tokens"])
    assert whole.total_duration > whole.prompt_eval_duration > 0 and whole.eval_duration > 0
    lines = list(real.ollama.chat("any", HELLO, options=options, stream=True))
    assert "".join(line.message.content for line in lines) == text
    assert [line.done for line in lines] == [False] * (len(lines) - 1) + [True] and len(lines) > 3
    assert real.ollama.generate("any", "Hello", options=options).response == text
    stream = real.request("/api/generate", {"prompt": "Hello", "options": options})
    assert stream.getheader("Content-Type") == "application/x-ndjson"
    assert "".join(json.loads(line)["response"] for line in stream.text.splitlines()) == text


def test_generate_takes_a_system_prompt_raw_text_and_a_context(real):
    first = real.ollama.generate("any", "My name is Ada.", system="Be brief.", options=GREEDY)
    opening = real.rendered(messages=[{"role": "system", "content": "Be brief."}, *HELLO]).split("Hello")[0]
    assert real.post("/detokenize", tokens=first.context)["content"].startswith(opening + "My name is Ada.")
    second = real.post(
        "/api/generate", prompt="Who am I?", context=first.context, options=GREEDY, stream=False
    )
    assert second["context"][: len(first.context)] == first.context
    assert second["prompt_eval_cached_count"] >= len(first.context) - 1
    raw = real.ollama.generate("any", "1, 2, 3,", raw=True, options=GREEDY | {"stop": ["6"]})
    assert (raw.response, raw.context, raw.done_reason) == (" 4, 5, ", None, "stop")


def test_format_and_logprobs(real):
    answer = real.ollama.chat("any", HELLO, format=WEATHER["parameters"], options={"seed": 1})
    jsonschema.validate(json.loads(answer.message.content), WEATHER["parameters"])
    assert real.ollama.generate("any", "Hi", format="json", options=GREEDY).response.lstrip().startswith("{")
    scored = real.ollama.chat("any", HELLO, options=GREEDY, logprobs=True, top_logprobs=2)
    assert "".join(token.token for token in scored.logprobs) == scored.message.content
    assert all(token.top_logprobs[0].logprob == token.logprob for token in scored.logprobs)


@pytest.mark.parametrize("stream", [False, True])
def test_thinking_and_calls(scripted, template, stream):
    server = scripted(["<think>", "Cold?", "</think>", *CALL], *template("hermes"))
    assert server.ollama.show("any").capabilities == ["completion", "tools", "thinking"]
    answer = server.ollama.chat("any", HELLO, tools=TOOLS, think=True, options=GREEDY, stream=stream)
    messages = [line.message for line in (answer if stream else [answer])]
    assert "".join(message.thinking or "" for message in messages) == "Cold?"
    [call] = [call for message in messages for call in message.tool_calls or []]
    assert (call.function.name, call.function.arguments) == ("weather", {"city": "Oslo", "days": 2})

    result = {"role": "tool", "tool_name": "weather", "content": "Snow"}
    history = [*HELLO, {"role": "assistant", "tool_calls": [call.model_dump()]}, result]
    prompt = server.post("/tokenize", messages=history, tools=TOOLS)["tokens"]
    later = server.request(
        "/api/chat", {"messages": history, "tools": TOOLS, "options": GREEDY, "stream": False}
    )
    assert later.json["prompt_eval_count"] == len(prompt) and later.getheader("Octavo-Ignored") is None


def test_embeddings_are_those_of_the_other_api(quick):
    expected = [item["embedding"] for item in quick.post("/v1/embeddings", input=["one", "two"])["data"]]
    np.testing.assert_array_equal(quick.ollama.embed("any", ["one", "two"]).embeddings, expected)
    np.testing.assert_array_equal(quick.ollama.embeddings("any", "two").embedding, expected[1])
    assert quick.ollama.embed("any", "").embeddings == []
    with pytest.raises(ollama.ResponseError, match="4096"):
        quick.ollama.embed("any", "~" * 5000, truncate=False)
    assert quick.ollama.embed("any", "~" * 5000).prompt_eval_count == 4096


@pytest.mark.parametrize(
    ("path", "fields", "named"),
    [
        ("/api/chat", {"think": True}, "does not support thinking"),
        ("/api/chat", {"format": "yaml"}, "format"),
        ("/api/chat", {"options": {"mirostat": 2}}, "options.mirostat"),
        ("/api/chat", {"options": {"temperature": "hot"}}, "options.temperature"),
        ("/api/chat", {"options": []}, "options"),
        ("/api/chat", {"messages": [{"role": "user", "content": "See", "images": ["AAAA"]}]}, "images"),
        ("/api/chat", {"messages": [{"role": "user", "content": "~" * 5000}]}, "too long"),
        ("/api/generate", {"template": "{{ .System }}"}, "template"),
        ("/api/generate", {"raw": True, "system": "Be brief."}, "system"),
        ("/api/generate", {"suffix": "end"}, "filling in the middle"),
        ("/api/generate", {"context": [10**9]}, "context"),
    ],
)
def test_an_error_is_a_string_that_names_its_cause(quick, path, fields, named):
    text = {"messages": HELLO} if path == "/api/chat" else {"prompt": "Hi"}
    assert named in quick.post(path, 400, **text | fields)["error"]


def test_an_option_without_effect_is_reported(quick):
    response = quick.request("/api/chat", {"messages": HELLO, "options": GREEDY | {"num_gpu": 9}})
    assert response.getheader("Octavo-Ignored") == "options.num_gpu"
    assert isinstance(quick.post("/api/create", 404, model="x")["error"], str)


def test_a_stored_model_brings_its_parameters_and_system_prompt(gguf, serve, client, own_home, tmp_path):
    parameters = {"temperature": 1.5, "repeat_penalty": 1.3, "seed": 5, "num_predict": 9, "num_ctx": 200}
    opening = [{"role": "user", "content": "Ping"}, {"role": "assistant", "content": "Pong"}]
    layers = {"system": "Be Bob.", "params": parameters | {"mirostat": 1}, "messages": opening}
    add_model(tmp_path / "store", "bob:1b", gguf, **layers)
    server = serve("Bob:1B", env=own_home | {"OLLAMA_MODELS": str(tmp_path / "store")})
    plain = serve(gguf)
    assert "mirostat" in server.log() and server.ollama.ps().models[0].context_length == 200
    assert "repeat_penalty" in server.ollama.show("bob:1b").parameters

    for system in ["Be Bob.", "Be Eve."]:
        full = [{"role": "system", "content": system}, *opening, *HELLO]
        given = HELLO if system == "Be Bob." else [full[0], *HELLO]
        expected = plain.ollama.chat("any", full, options=parameters)
        assert server.ollama.chat("bob:1b", given).message == expected.message and expected.eval_count == 9
    run = client("run", "bob:1b", "Hello", "--json", "--seed", -1, OLLAMA_MODELS=str(tmp_path / "store")).json
    assert run["text"] == server.ollama.chat("bob:1b", HELLO).message.content and run["seed"] == 5


def test_a_store_that_is_damaged_or_lacks_the_model_says_so(gguf, client, tmp_path):
    store = tmp_path / ".ollama/models"
    assert "ollama pull" in client("run", "qwen3:4b", "Hi", status=1).err
    add_model(store, "tuned:1", gguf, adapter="weights")
    assert "not a GGUF file" in client("info", "tuned:1", status=1).err
    for layers in [{"params": {"stop": 5}}, {"params": {"top_k": "x"}}, {"params": [1]}, {"messages": [{}]}]:
        add_model(store, "odd:1", gguf, **layers)
        assert "damaged" in client("info", "odd:1", status=1).err
    manifest = add_model(store, "odd:1", gguf)
    whole = manifest.read_text()
    for text, complaint in [("{}", "damaged"), (whole.replace("sha256:", "sha256:../"), "malformed digest")]:
        manifest.write_text(text)
        assert complaint in client("info", "odd:1", status=1).err
    manifest.write_text(whole)
    for blob in (store / "blobs").iterdir():
        blob.unlink()
    assert "lacks a part" in client("info", "odd:1", status=1).err
