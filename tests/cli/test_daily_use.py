"""Naming a model, suggestions, and what list and rm say of a model's files."""

import json
from pathlib import Path

import pytest
from ollama_store import add_model


def prompt_of(client, *words, **variables):
    return client("run", "--json", "-n", 1, *words, **variables).json["prompt_token_ids"]


def test_run_takes_a_model_before_its_prompt(gguf, client, tiny, tmp_path):
    add_model(tmp_path / ".ollama/models", "small:latest", gguf)
    expected = prompt_of(client, "-m", tiny, "Hi")
    for model in [tiny, gguf, "org/tiny", "tiny", "TINY@main", "small", "small:latest"]:
        assert prompt_of(client, model, "Hi") == expected
        assert "prompt is empty" in client("run", model, status=1).err
    assert "too many" in client("run", "why", "is", status=2).err
    assert "too many" in client("run", "-m", tiny, "tiny", "Hi", status=2).err
    for missing in ["qwen3:4b", "missing.gguf", "./missing"]:
        assert "cannot open the model" in client("run", missing, "Hi", status=1).err


@pytest.mark.parametrize(
    "words", [["Hi"], ["TCP/IP"], ["12:30"], ["Note:"], ["a b/c-1"], ["."], ["--", "org/tiny-1"]]
)
def test_a_prompt_stays_a_prompt_and_the_default_model_can_be_set(client, hub, tiny, words):
    assert prompt_of(client, *words, OCTAVO_MODEL=str(tiny)) == prompt_of(client, "-m", tiny, *words)
    assert hub.requests == []


def test_a_short_name_must_be_unambiguous(client, tmp_path):
    client("pull", "org/tiny")
    (tmp_path / "home/hub/models--other--Tiny").mkdir()
    assert "org/tiny or other/Tiny" in client("info", "tiny", status=2).err


@pytest.mark.parametrize(
    ("words", "meant"),
    [
        (["ps"], None),
        (["stop"], None),
        (["lsit"], "list"),
        (["server"], "serve"),
        (["perplex"], "perplexity"),
        (["run", "--tempe"], "--temperature"),
        (["run", "--sytem"], "--system"),
        (["run", "--verbose"], None),
        (["serve", "-ngl"], None),
    ],
)
def test_only_what_is_near_is_suggested(octavo, words, meant):
    error = octavo(*words, status=2).err
    assert f"did you mean '{meant}'" in error if meant else "did you mean" not in error


def test_list_and_rm_count_packed_weights(client, tiny, tmp_path):
    cache = ["--weight-cache", tmp_path / "packed"]
    sizes = []
    for model in ["org/tiny", tiny]:
        client("info", model, *cache)
        sizes.append(sum(file.stat().st_size for file in (tmp_path / "packed").iterdir()) - sum(sizes))
    [entry] = client("list", "--json", *cache).json
    assert entry["packed_bytes"] == sizes[0] > 0 and "of packed weights" in client("list", *cache).out
    assert "--all" in client("list", *cache).err
    other = client("list", "--json", "--all", *cache).json[1]
    assert (Path(other["name"]).parent, other["bytes"]) == (tiny, sizes[1])

    client("rm", "org/tiny", *cache)
    assert [file.stat().st_size for file in (tmp_path / "packed").iterdir()] == sizes[1:]
    client("rm", "--packed", tiny, *cache)
    assert list((tmp_path / "packed").iterdir()) == [] and (tiny / "model.safetensors").exists()


def test_a_half_downloaded_model_does_not_look_whole(client, tmp_path):
    weights = Path(client("pull", "org/tiny").out.strip()) / "model.safetensors"
    assert client("list", "--json").json[0]["complete"] and "(" not in client("list").out
    blob = weights.resolve()
    blob.with_suffix(".incomplete").write_bytes(blob.read_bytes()[:1000])
    assert "unfinished download" in client("list").out
    blob.unlink()
    weights.unlink()
    [entry] = json.loads(client("list", "--json").out)
    assert (entry["complete"], entry["unfinished_bytes"]) == (False, 1000) and "incomplete" in client(
        "list"
    ).out
