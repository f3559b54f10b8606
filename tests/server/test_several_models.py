"""Several models behind one port."""

import json
import os
import random
import re
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import ollama
import pytest
import retrieval_models
import tiny_models
from ollama_store import add_model
from serving import CHAT, HELLO, wait_until, write_scripted

LONG = [{"role": "user", "content": "Tell me about rivers. " * 12}]
# Each model takes its cache and a little more, so two fit and three do not.
ROOM_FOR_TWO = ["--cache-memory", "40M", "--memory", "100M"]
ROOM_FOR_ONE = ["--cache-memory", "40M", "--memory", "60M"]


@pytest.fixture
def three(serve, tmp_path, own_home):
    """Serves the models a, b and c. Each always says its name twice."""

    def start(*flags):
        models = [f"{name}={write_scripted(tmp_path / name, [f'{name} {name}'])}" for name in "abc"]
        return serve(None, *(word for model in models for word in ("-m", model)), *flags, env=own_home)

    return start


def ask(server, model, messages=HELLO, **fields):
    return server.post(CHAT, model=model, messages=messages, temperature=0, **fields)


def text(answer):
    return answer["choices"][0]["message"]["content"]


def cached(answer):
    return answer["usage"]["prompt_tokens_details"]["cached_tokens"]


def endless(server, model):
    connection = server.send(CHAT, model=model, messages=HELLO, ignore_eos=True, stream=True, n=128)
    assert connection.recv(12) == b"HTTP/1.1 200"
    return connection


def test_a_model_loads_when_it_is_first_asked_for_in_any_api(three):
    server = three()
    cards = server.openai.models.list().data
    assert [(card.id, card.status) for card in cards] == [(name, "unloaded") for name in "abc"]
    assert server.ollama.show("a").capabilities == ["completion"] and server.loaded() == []
    answer = ask(server, "B:latest")
    assert (text(answer), answer["model"], server.loaded()) == ("b b", "b", ["b"])
    greedy = {"extra_body": {"temperature": 0}}
    message = server.anthropic.messages.create(model="c", messages=HELLO, max_tokens=5, **greedy)
    assert message.content[0].text == "c c"
    assert server.openai.responses.create(model="a", input="Hi", temperature=0).output_text == "a a"
    assert server.loaded() == ["a", "b", "c"] and server.openai.models.retrieve("a").max_model_len == 8192
    assert server.request("/props?model=b").json["model_alias"] == "b"


def test_a_request_cannot_name_a_path_or_start_a_download(three, hub, tmp_path):
    server = three()
    for name in [None, "", "d", str(tmp_path / "a"), "../a", "~/a", "org/tiny", "hf.co/org/tiny"]:
        assert server.post(CHAT, 404, model=name, messages=HELLO)["error"]["code"] == "model_not_found"
        for path in ["/api/chat", "/api/show", "/v1/messages", "/completion", "/tokenize"]:
            server.post(path, 404, model=name)
    assert server.request("/v1/models/d").status == 404
    assert "--allow-pull" in server.post("/api/pull", 403, model="org/tiny")["error"]
    assert hub.requests == [] and server.loaded() == []


def test_allow_pull_downloads_hub_models_and_nothing_else(serve, hub, own_home, tiny):
    server = serve(None, "--allow-pull", env=own_home)
    assert server.ollama.list().models == []
    for name in [str(tiny), "qwen3:4b"]:
        assert "hub name" in server.post("/api/pull", 400, model=name)["error"]
        server.post(CHAT, 404, model=name, messages=HELLO)
    with pytest.raises(ollama.ResponseError, match="org/other"):
        list(server.ollama.pull("org/other", stream=True))
    steps = list(server.ollama.pull("hf.co/org/tiny:latest", stream=True))
    assert steps[-1].status == "success"
    assert any(step.completed == step.total == len(hub.files["model.safetensors"]) for step in steps)
    assert [model.model for model in server.ollama.list().models] == ["org/tiny"]
    assert ask(server, "hf.co/org/tiny", max_tokens=1)["model"] == "org/tiny"
    assert server.openai.models.retrieve("org/tiny").status == "loaded"


def test_another_sites_link_or_picture_loads_nothing(three):
    server = three("--cors-origins", "localhost, https://chat.example:3000/")
    for site in ["cross-site", "same-site"]:
        assert server.request("/props?model=a", headers={"Sec-Fetch-Site": site}).status == 403
        assert server.request("/", headers={"Sec-Fetch-Site": site}).status == 200
    assert server.loaded() == []
    allowed = {"Sec-Fetch-Site": "cross-site", "Origin": "https://chat.example:3000", "Host": "chat.example"}
    assert server.request("/props?model=a", headers=allowed).status == 200


def test_allow_pull_lets_a_chat_download_its_model(serve, hub, own_home):
    server = serve(None, "--allow-pull", env=own_home)
    assert server.request("/props?model=org%2Ftiny").status == 404 and hub.requests == []
    assert ask(server, "org/tiny", max_tokens=1)["model"] == "org/tiny"


def test_all_models_follows_the_cache_and_the_store_without_the_network(
    gguf, serve, client, hub, own_home, tmp_path
):
    store = tmp_path / ".ollama/models"
    hub.files |= {"tiny-Q8_0.gguf": gguf.read_bytes()}
    client("pull", "org/tiny", "org/tiny:Q8_0")
    add_model(store, "small:latest", gguf)
    add_model(store, "broken:1", tmp_path / "tiny/config.json")
    hub.requests.clear()
    server = serve(None, "--all-models", env=own_home)
    names = ["org/tiny", "org/tiny:Q8_0", "small:latest"]
    assert [model.model for model in server.ollama.list().models] == names
    assert [ask(server, name, max_tokens=1)["model"] for name in ["org/tiny", "tiny:q8_0", "small"]] == names
    manifest = add_model(store, "me/later:2b", gguf)
    assert ask(server, "me/later:2b", max_tokens=1)["model"] == "me/later:2b"
    manifest.unlink()
    assert [card.id for card in server.openai.models.list()] == names
    assert server.log().count("broken:1 is not offered") == 1 and hub.requests == []


def test_the_least_recently_used_model_makes_room_and_its_prefixes_come_back(three, tmp_path):
    server = three(*ROOM_FOR_TWO)
    first = ask(server, "a", LONG)
    for name in "bc":
        ask(server, name)
    assert server.loaded() == ["b", "c"]
    ask(server, "b")
    again = ask(server, "a", LONG)
    assert server.loaded() == ["a", "b"] and text(again) == "a a"
    assert cached(first) == 0 and cached(again) >= first["usage"]["prompt_tokens"] - 1

    servers = tmp_path / ".cache/octavo/servers"
    assert servers.stat().st_mode & 0o077 == 0 and len(list(servers.glob("*/*"))) > 0
    server.process.kill()
    server.process.wait()
    survivor = three()
    assert cached(ask(survivor, "a", LONG)) == 0 and len(list(servers.glob("*.lock"))) == 1
    three()
    assert len(list(servers.glob("*.lock"))) == 2


def test_no_prompt_outlives_the_server(three, tmp_path):
    server = three()
    ask(server, "a", LONG)
    server.process.terminate()
    assert server.process.wait() == 0
    assert [file.name for file in (tmp_path / ".cache/octavo/servers").rglob("*")] == ["tidying"]


def test_a_model_is_never_unloaded_under_a_running_request(three):
    server = three(*ROOM_FOR_ONE, "--unload-after", 0, "-t", 1)
    with ThreadPoolExecutor() as pool, endless(server, "a") as running:
        waiting = pool.submit(ask, server, "b")
        server.ollama.generate("a", keep_alive=0)
        for _ in range(50):
            assert running.recv(4096) and server.loaded() == ["a"] and not waiting.done()
        running.close()
        assert text(waiting.result()) == "b b"
    assert server.loaded() == []


def test_idle_models_leave_after_their_time(three):
    server = three("--unload-after", 0.2)
    server.ollama.generate("a", keep_alive="1h30m")
    server.ollama.chat("b", keep_alive=-1)
    ask(server, "c")
    wait_until(lambda: server.loaded() == ["a", "b"])
    expiries = {
        model.model: model.expires_at.timestamp() - time.time() for model in server.ollama.ps().models
    }
    assert 5000 < expiries["a"] <= 5400 and expiries["b"] > 1e9
    assert server.ollama.chat("a", keep_alive=0).done_reason == "unload" and server.loaded() == ["b"]
    assert server.ollama.generate("c", keep_alive="0s").done_reason == "unload"
    assert server.log().count("loading c") == 1
    for bad in ["soon", "5 m", "1d", "m", True, "1m-5s", "inf"]:
        assert "keep_alive" in server.post("/api/chat", 400, model="a", keep_alive=bad)["error"]


def test_models_that_compete_for_room_and_threads_give_their_own_answers(serve, tmp_path, own_home):
    folders = {name: tiny_models.write_folder(name, tmp_path / name) for name in ["llama", "qwen2", "qwen3"]}
    flags = [word for folder in folders.values() for word in ("-m", folder)]
    server = serve(None, *flags, *ROOM_FOR_TWO, "-t", 3, env=own_home)

    def answer(name):
        return ask(server, name, max_tokens=20, logprobs=True, ignore_eos=True)["choices"]

    alone = {name: answer(name) for name in folders}
    names = random.Random(0).choices(list(folders), k=60)
    with ThreadPoolExecutor(8) as pool:
        assert list(pool.map(answer, names)) == [alone[name] for name in names]
    loaded = 0
    for event in re.findall(r"^(loading|unloaded) ", server.log(), re.M):
        loaded += 1 if event == "loading" else -1
        assert loaded <= 2


def test_models_share_one_thread_pool(three):
    server = three("-t", 40)
    for name in "abc":
        ask(server, name)
    assert 40 <= len(os.listdir(Path("/proc", str(server.process.pid), "task"))) < 80


def test_a_model_that_cannot_load_harms_no_other(three, tmp_path):
    server = three()
    (tmp_path / "a/model.safetensors").write_bytes(b"damaged")
    message = server.post(CHAT, 500, model="a", messages=HELLO)["error"]["message"]
    assert "model.safetensors" in message and str(tmp_path) not in message
    assert text(ask(server, "b")) == "b b" and server.loaded() == ["b"]
    small = three("--memory", "1K")
    assert "--memory" in small.post(CHAT, 507, model="b", messages=HELLO)["error"]["message"]


def test_wrong_flags_stop_the_start(client, tiny):
    for flags, complaint in [
        (["-m", tiny, "-m", tiny], "two models are called tiny"),
        (["-m", f"a={tiny}", "-m", tiny, "--alias", "x"], "--alias"),
        (["-m", "a="], "NAME=MODEL"),
        (["-m", tiny, "--memory", "lots"], "--memory"),
    ]:
        assert complaint in client("serve", "--port", 0, *flags, status=2).err
    assert "only serve" in client("info", "-m", tiny, "-m", tiny, status=2).err


def test_flags_that_suit_only_some_models_leave_the_others_usable(serve, tiny, tmp_path):
    encoder = retrieval_models.model_folder("xlm-r", tmp_path)
    server = serve(tiny, "-m", encoder, "--context", 200, "--picture-tokens", 64)
    assert len(server.ollama.embed("xlm-r", "a").embeddings) == 1 and "only 100 positions" in server.log()
    assert "completion" in server.ollama.show("tiny").capabilities


@pytest.mark.parametrize("limit", [{"max_prompt_len": 64}, {"context": 128, "min_response_len": 64}])
def test_a_prompt_over_a_limit_of_openvino_is_refused_before_its_stream(serve, tiny, limit):
    (tiny / "options.json").write_text(json.dumps(limit))
    server = serve(tiny, "--backend", "openvino", "--cache-dir", "none", "--config", tiny / "options.json")
    refusal = server.post("/v1/completions", 400, prompt=[5] * 65, max_tokens=1, stream=True)
    assert "too long: 65 tokens > 64 maximum" in refusal["error"]["message"]
    assert server.post("/v1/completions", prompt=[5] * 64, max_tokens=1)["usage"]["prompt_tokens"] == 64
