"""Downloads, from a hub of our own on loopback."""

import itertools
import os
import resource

import huggingface_hub
import pytest
import tiny_exports
import tiny_heads
import tiny_models
from local_hub import Hub

RUN = ["run", "-m", "org/tiny", "hello", "-n", 4, "--seed", 0]


def test_a_name_downloads_once_into_the_cache_that_other_tools_read(client, octavo, hub, tiny, tmp_path):
    first = client(*RUN)
    assert first.out == octavo(*RUN[:2], tiny, *RUN[3:]).out and "downloading model.safetensors" in first.err
    hub.requests.clear()
    assert client(*RUN).out == first.out and not hub.requests

    cache = tmp_path / "home/hub"
    found = huggingface_hub.hf_hub_download(
        "org/tiny", "model.safetensors", cache_dir=cache, local_files_only=True
    )
    assert sorted(os.listdir(os.path.dirname(found))) == sorted(file.name for file in tiny.iterdir())
    [repo] = huggingface_hub.scan_cache_dir(cache).repos
    assert [(model["name"], model["bytes"]) for model in client("list", "--json").json] == [
        ("org/tiny", repo.size_on_disk)
    ]
    client("rm", "org/tiny")
    assert (
        client("list", "--json").json == [] and "not in the cache" in client("rm", "org/tiny", status=1).err
    )


def test_a_model_that_huggingface_hub_fetched_is_used(octavo, small_model):
    offline = {**os.environ, "HF_HUB_OFFLINE": "1"}
    result = octavo("info", "-m", "HuggingFaceTB/SmolLM2-135M-Instruct", "--json", env=offline)
    assert result.json["model"]["path"] == str(small_model)


def test_an_export_of_optimum_intel_downloads_without_its_tokenizers_graphs(client, hub, tmp_path):
    tiny_exports.write("llama", tmp_path / "export", "i4")
    hub.files.clear()
    hub.files.update({file.name: file.read_bytes() for file in (tmp_path / "export").iterdir()})
    hub.files["openvino_tokenizer.bin"] = b"unused"
    assert client(*RUN).out and hub.count("GET", "openvino_tokenizer.bin") == 0
    hub.requests.clear()
    assert client(*RUN).out and not hub.requests
    assert [model["name"] for model in client("list", "--json").json] == ["org/tiny"]


def test_tokenize_leaves_the_weights_alone(client, hub):
    hub.files["added_tokens.json"] = b"{}"
    client("tokenize", "-m", "org/tiny", "hello")
    assert hub.count("GET", "added_tokens.json") == 1
    assert not any("safetensors" in path for _, path, _ in hub.requests)


@pytest.mark.parametrize("ranges", [True, False])
def test_a_broken_download_resumes(client, hub, ranges):
    hub.breaks_after = 100_000
    hub.answer_with(
        "GET", ".safetensors", itertools.chain([None], itertools.repeat((503, {"Retry_After": 0})))
    )
    assert "try again" in client("pull", "org/tiny", status=1).err
    hub.breaks_after, hub.ranges = None, ranges
    hub.answer_with("GET", ".safetensors", [])
    hub.requests.clear()
    client(*RUN)
    assert [headers["Range"] for method, path, headers in hub.requests if method == "GET"][
        -1
    ] == "bytes=100000-"


def test_a_wrong_checksum_is_discarded_and_pull_repairs_a_damaged_file(client, hub, tmp_path):
    hub.corrupts = True
    assert "wrong checksum" in client(*RUN, status=1).err
    hub.corrupts = False
    expected = client(*RUN).out
    [weights] = tmp_path.glob("home/hub/*/snapshots/*/model.safetensors")
    weights.write_bytes(weights.read_bytes()[::-1])
    client("pull", "org/tiny")
    assert client(*RUN).out == expected


def test_the_token_goes_to_the_hub_and_not_to_its_storage(client, hub):
    with Hub(hub.files) as storage:
        hub.token, hub.storage = "hf_secret", storage
        assert "set HF_TOKEN" in client(*RUN, status=1).err
        client(*RUN, HF_TOKEN="hf_secret")
        assert storage.requests and not any("Authorization" in headers for *_, headers in storage.requests)


def test_the_token_can_be_kept_back(client, hub):
    client("tokenize", "-m", "org/tiny", "a", HF_TOKEN="hf_secret", HF_HUB_DISABLE_IMPLICIT_TOKEN="yes")
    hub.token = "hf_secret"
    refused = client(*RUN, status=1, HF_TOKEN="hf_secret", HF_HUB_DISABLE_IMPLICIT_TOKEN="1")
    assert "HF_HUB_DISABLE_IMPLICIT_TOKEN" in refused.err
    assert not any("Authorization" in headers for *_, headers in hub.requests)
    client(*RUN, HF_TOKEN="hf_secret", HF_HUB_DISABLE_IMPLICIT_TOKEN="0")


def test_a_group_can_share_the_locks(client, tmp_path):
    client("pull", "org/tiny", preexec_fn=lambda: os.umask(0o022))
    assert {lock.stat().st_mode & 0o777 for lock in tmp_path.glob("home/hub/.locks/*/*")} == {0o664}


@pytest.mark.parametrize("variable", ["http_proxy", "HTTP_PROXY"])
def test_a_proxy_is_used(client, hub, variable):
    with Hub(hub.files) as proxy:
        client(*RUN, **{variable: proxy.url})
        assert not hub.requests and proxy.requests[0][1].startswith(hub.url)


def test_offline_no_network_and_no_such_model(client, hub):
    assert "HF_HUB_OFFLINE" in client(*RUN, status=1, HF_HUB_OFFLINE="1").err and not hub.requests
    assert "has no model org/typo" in client("pull", "org/typo", status=1).err
    with Hub({}) as gone:
        pass
    assert client(*RUN).out == client(*RUN, HF_HUB_OFFLINE="1").out == client(*RUN, HF_ENDPOINT=gone.url).out


def test_a_full_disk_is_one_message_and_can_be_resumed(client):
    def limit():
        resource.setrlimit(resource.RLIMIT_FSIZE, (100_000, 100_000))

    assert "make room" in client(*RUN, status=1, preexec_fn=limit).err
    client(*RUN)


def test_a_gguf_is_chosen_by_its_type(client, hub, tmp_path):
    hub.files.clear()
    for kind in ["Q4_0", "Q8_0", "F16"]:
        tiny_models.write_gguf("llama", tmp_path / "made.gguf", kind)
        hub.files[f"tiny-{kind}.gguf"] = (tmp_path / "made.gguf").read_bytes()
    assert client("info", "-m", "org/tiny", "--json").json["backend"]["weights"] == "q8"
    assert client("info", "-m", "org/tiny:q4_0", "--json").json["backend"]["weights"] == "q4"
    assert "it has tiny-F16.gguf" in client("pull", "org/tiny:Q2_K", status=1).err
    client("rm", "org/tiny:Q4_0")
    assert [path.name for path in tmp_path.glob("home/hub/*/snapshots/*/*")] == ["tiny-Q8_0.gguf"]


def test_a_split_k_quant_is_fetched_whole(client, hub, tmp_path):
    tiny_models.write_gguf(
        "llama", tmp_path / "tiny-Q4_K_M.gguf", "Q4_K", split=8, hidden_size=256, intermediate_size=256
    )
    hub.files.clear()
    hub.files.update({f"Q4_K_M/{path.name}": path.read_bytes() for path in tmp_path.glob("tiny-*.gguf")})
    hub.files["tiny-Q4_K_S.gguf"] = b"another"
    assert client("info", "-m", "org/tiny:Q4_K_M", "--json").json["backend"]["weights"] == "q4k"


def test_a_listed_name_cannot_leave_the_cache(client, hub, tmp_path):
    hub.files["additional_chat_templates/../../../../../escaped.jinja"] = b"x"
    client("pull", "org/tiny")
    assert not list(tmp_path.rglob("escaped.jinja"))


@pytest.mark.parametrize("layout", ["yuhuili", "speculators"])
def test_a_head_downloads_without_a_tokenizer(client, hub, deep, tmp_path, layout):
    head = tiny_heads.write(layout, tmp_path / "head").folder
    hub.files = {file.name: file.read_bytes() for file in head.iterdir()}
    run = [
        "run",
        "-m",
        deep,
        "hi",
        "--draft",
        "org/tiny",
        "--draft-tokens",
        2,
        "-n",
        6,
        "--ignore-eos",
        "--json",
    ]
    assert client(*run).json["draft"]["proposed"] > 0
    hub.requests.clear()
    assert client(*run).json["draft"]["proposed"] > 0 and not hub.requests
    client("pull", "org/tiny")
