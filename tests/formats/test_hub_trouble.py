"""Retries, and the cache as the fallback, against a hub on loopback that misbehaves."""

import itertools
import json
import time
from email.utils import formatdate

import huggingface_hub
import pytest
from local_hub import HANG_UP, Hub

INFO = ["info", "-m", "org/tiny", "--json"]
AT_ONCE = {"Retry_After": 0}
REQUESTS = [("GET", "/main"), ("HEAD", "model.safetensors"), ("GET", "model.safetensors")]


@pytest.mark.parametrize("request_kind", REQUESTS)
def test_each_request_is_tried_five_more_times(client, hub, request_kind):
    hub.answer_with(*request_kind, itertools.repeat((503, AT_ONCE)))
    assert "HTTP 503" in client(*INFO, status=1).err.splitlines()[-1] and hub.count(*request_kind) == 6
    hub.answer_with(*request_kind, [(status, AT_ONCE) for status in (408, 429, 500, 502, 504)])
    assert "retry 5 of 5" in client(*INFO).err


@pytest.mark.parametrize("status", [400, 403, 404])
def test_a_refusal_is_final(client, hub, status):
    hub.answer_with("GET", "model.safetensors", itertools.repeat((status, AT_ONCE)))
    client(*INFO, status=1)
    assert hub.count("GET", "model.safetensors") == 1


def test_progress_earns_new_retries_after_failed_reconnections(client, hub):
    hub.breaks_after = len(hub.files["model.safetensors"]) // 8
    hub.answer_with("GET", "model.safetensors", [None, (HANG_UP, {})] + [None, (503, AT_ONCE)] * 6)
    assert "retry 2 of 5" not in client(*INFO).err


def test_the_wait_is_the_one_that_the_hub_asks_for(client, hub):
    limited = {"RateLimit": '"api";r=0;t=0', "Retry_After": 0}
    hub.answer_with(
        "GET", "/main", [(429, limited), (429, {"Retry_After": 1}), (503, {"Retry_After": formatdate(0)})]
    )
    waits = [line.split("; retry ")[1] for line in client(*INFO).err.splitlines() if "; retry " in line]
    assert waits == ["1 of 5 in 1 s", "2 of 5 in 1 s", "3 of 5 in 0 s"]
    for too_long in (86400, formatdate(time.time() + 86400, usegmt=True)):
        hub.answer_with("GET", "/main", [(429, {"Retry_After": too_long})])
        assert "try again in 86" in client("pull", "org/tiny", status=1).err


@pytest.mark.full
def test_no_network_is_reported_after_the_retries(client):
    with Hub({}) as gone:
        pass
    error = client(*INFO, status=1, HF_ENDPOINT=gone.url).err
    assert "retry 5 of 5 in 8 s" in error and "check the network" in error


@pytest.fixture
def cached_by_another_tool(hub, tmp_path):
    """All but generation_config.json, of which the cache does not know that it exists."""
    hub.files["generation_config.json"] = b'{"top_k": 7}'
    for name in sorted(set(hub.files) - {"generation_config.json", "pytorch_model.bin"}):
        huggingface_hub.hf_hub_download(
            "org/tiny", name, endpoint=hub.url, cache_dir=tmp_path / "home/hub", token=False
        )
    hub.requests.clear()


@pytest.mark.usefixtures("cached_by_another_tool")
def test_another_tools_copy_serves_at_the_first_failure(client, hub):
    for request_kind, status in itertools.product(
        [("GET", "/main"), ("HEAD", ".json")], [HANG_UP, 401, 404, 503]
    ):
        hub.requests.clear()
        hub.answer_with(*request_kind, itertools.repeat((status, {})))
        assert client(*INFO).json["sampling"]["top_k"] != 7 and hub.count(*request_kind) == 1


@pytest.mark.usefixtures("cached_by_another_tool")
def test_another_tools_copy_is_completed_and_only_pull_updates_it(client, hub):
    hub.refs["main"] = "2" * 40
    hub.other_commits["2" * 40] = hub.files | {"generation_config.json": b'{"top_k": 9}'}
    assert client(*INFO).json["sampling"]["top_k"] == 7 and hub.count("HEAD", "model.safetensors") == 0
    hub.requests.clear()
    assert client(*INFO).json["sampling"]["top_k"] == 7 and not hub.requests
    client("pull", "org/tiny")
    assert client(*INFO).json["sampling"]["top_k"] == 9


@pytest.mark.parametrize("command", [INFO, ["pull", "org/tiny"]])
@pytest.mark.parametrize(
    ("file", "changes", "named"),
    [
        ("config.json", {"model_type": "mamba"}, "mamba"),
        ("adapter_config.json", {"peft_type": "LORA"}, "adapter"),
        ("tokenizer.json", {"model": {"type": "Unheard"}}, "tokenizer.json"),
    ],
)
def test_a_model_that_cannot_run_is_refused_before_its_weights(client, hub, command, file, changes, named):
    hub.files[file] = json.dumps(json.loads(hub.files.get(file, "{}")) | changes).encode()
    assert named in client(*command, status=1).err.splitlines()[-1]
    assert not any("safetensors" in path for _, path, _ in hub.requests)
