"""Model files that are unusual, damaged or of a kind that is not supported."""

import json
import subprocess

import numpy as np
import pytest
import tiny_models
from safetensors.numpy import load_file, save_file
from tiny_models import edit_json


def answer(octavo, model):
    return octavo("run", "-m", model, "hello", "-n", 5, "--json").json["logprobs"]


def refusal(octavo, model):
    return octavo("run", "-m", model, "hello", status=1).err


def change_tensors(folder, changes):
    weights = {**load_file(folder / "model.safetensors"), **changes}
    save_file(
        {key: value for key, value in weights.items() if value is not None}, folder / "model.safetensors"
    )


def test_the_index_rules_and_a_missing_shard_is_named(octavo, tmp_path):
    folder = tiny_models.write_folder("llama-sharded-f16", tmp_path)
    expected = answer(octavo, folder)
    (folder / "consolidated.safetensors").write_bytes(b"stray")
    assert answer(octavo, folder) == expected
    (folder / "model-00002-of-00002.safetensors").unlink()
    assert "model-00002-of-00002.safetensors, which is missing" in refusal(octavo, folder)


def test_a_split_gguf_opens_from_any_part_and_a_wrong_part_is_named(octavo, tmp_path):
    tiny_models.write_gguf("llama", tmp_path / "whole.gguf", "Q8_0")
    tiny_models.write_gguf("llama", tmp_path / "model.gguf", "Q8_0", split=8)
    first, second, third = sorted(tmp_path.glob("model-*-of-00003.gguf"))
    assert answer(octavo, first) == answer(octavo, third) == answer(octavo, tmp_path / "whole.gguf")
    second.write_bytes(third.read_bytes())
    assert f"{second} is not the part" in refusal(octavo, first)
    second.unlink()
    assert f"{second} is missing" in refusal(octavo, first)
    assert "name them like" in refusal(octavo, first.rename(tmp_path / "renamed.gguf"))


def test_a_missing_head_needs_tying_and_a_repeated_one_is_held_once(octavo, tiny):
    embedding = load_file(tiny / "model.safetensors")["model.embed_tokens.weight"]
    change_tensors(tiny, {"lm_head.weight": None})
    assert "lacks tensor lm_head.weight" in refusal(octavo, tiny)
    edit_json(tiny / "config.json", tie_word_embeddings=True)
    tied = answer(octavo, tiny), octavo("info", "-m", tiny, "--json").json["backend"]
    change_tensors(tiny, {"lm_head.weight": embedding})
    assert (answer(octavo, tiny), octavo("info", "-m", tiny, "--json").json["backend"]) == tied


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"model_type": "mamba"}, "architecture 'mamba' is not supported"),
        ({"rope_scaling": {"rope_type": "longrope"}}, "longrope needs a short_factor"),
        ({"rope_parameters": {"rope_type": "dynamic", "factor": 2}}, "'dynamic' is not supported"),
        ({"rope_theta": -1}, "RoPE settings"),
        ({"partial_rotary_factor": 0.5}, "partial_rotary_factor"),
        ({"hidden_act": "gelu"}, "hidden_act"),
        ({"quantization_config": {"bits": 4}}, "quantised safetensors"),
        ({"hidden_size": 128}, "has shape [261, 64], but the model's settings call for [261, 128]"),
        ({"hidden_size": "big"}, "hidden_size"),
        ({"num_hidden_layers": 1}, "model.layers.1."),
        ({"num_hidden_layers": 3}, "lacks tensor model.layers.2."),
        ({"num_attention_heads": 0}, "num_attention_heads is 0"),
        ({"num_attention_heads": 8, "num_key_value_heads": 4}, "multiples of 16"),
    ],
)
def test_a_configuration_that_cannot_be_followed_is_refused_by_name(octavo, tiny, changes, message):
    edit_json(tiny / "config.json", **changes)
    assert message in refusal(octavo, tiny)


@pytest.mark.parametrize("weights", ["q8", "q4", "native"])
@pytest.mark.parametrize(
    "tensor", ["model.layers.0.mlp.up_proj", "model.layers.1.self_attn.k_proj", "lm_head"]
)
def test_weights_that_are_not_numbers_give_an_error_and_no_text(octavo, tiny, tensor, weights):
    values = load_file(tiny / "model.safetensors")[f"{tensor}.weight"]
    values[3, 5] = np.nan
    change_tensors(tiny, {f"{tensor}.weight": values})
    result = octavo("run", "-m", tiny, "hello", "--weights", weights, status=1)
    assert "damaged" in result.err and not result.out


def test_unknown_types_and_architectures_are_named(octavo, tiny, tmp_path):
    change_tensors(tiny, {"model.norm.weight": np.zeros(64, np.int8)})
    assert "model.norm.weight has type 'I8'" in refusal(octavo, tiny)
    tiny_models.write_gguf("llama", tmp_path / "a.gguf", "TQ2_0", hidden_size=256, intermediate_size=256)
    assert "has type TQ2_0" in refusal(octavo, tmp_path / "a.gguf")
    tiny_models.write_gguf("llama", tmp_path / "b.gguf", architecture="rwkv6")
    assert "'rwkv6' is not supported" in refusal(octavo, tmp_path / "b.gguf")


def test_what_a_failed_download_leaves_is_recognised(octavo, tiny, tmp_path):
    tiny_models.write_gguf("llama", tmp_path / "model.gguf")
    for model, file in [(tiny, tiny / "model.safetensors"), (tmp_path / "model.gguf",) * 2]:
        whole = file.read_bytes()
        for contents, message in [
            (whole[:-100], "truncated"),
            (whole[:300], "truncated"),
            (b"", "is empty"),
            (b"version https://git-lfs.github.com/spec/v1\n", "Git LFS pointer"),
            (b"<!DOCTYPE html><html>", "HTML page"),
        ]:
            file.write_bytes(contents)
            assert message in refusal(octavo, model)


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_json_files_may_come_from_a_windows_editor(octavo, tiny, encoding):
    expected = answer(octavo, tiny)
    for file in tiny.glob("*.json"):
        file.write_text(file.read_text(encoding="utf-8"), encoding=encoding, newline="\r\n")
    assert answer(octavo, tiny) == expected


def test_the_generation_config_gives_defaults_and_every_end_token(octavo, tiny):
    run = ["run", "-m", tiny, "hello", "-n", 9, "--json"]
    greedy = octavo(*run, "--temperature", 0).json["token_ids"]
    assert octavo(*run).json["token_ids"] != greedy
    (tiny / "generation_config.json").write_text(json.dumps({"top_k": 1, "eos_token_id": [0, greedy[4]]}))
    result = octavo(*run).json
    assert (result["token_ids"], result["finish_reason"]) == (greedy[: greedy.index(greedy[4]) + 1], "stop")
    assert octavo(*run, "--top-k", 50).json["token_ids"] != result["token_ids"]


@pytest.mark.parametrize("rounds", [150, pytest.param(4000, marks=pytest.mark.full)])
@pytest.mark.parametrize(
    "name", ["config.json", "tokenizer.json", "model.safetensors", "model.gguf", "chat_template.jinja"]
)
def test_random_damage_never_crashes(build_dir, tiny, llama_source, name, rounds):
    tiny_models.write_gguf("llama", tiny / "model.gguf", "Q8_0")
    if name.endswith(".jinja"):
        (tiny / name).write_bytes((llama_source / "models/templates/Qwen-Qwen3-0.6B.jinja").read_bytes())
    model = tiny / name if name.endswith(".gguf") else tiny
    refused = int(
        subprocess.check_output([build_dir / "tests/damage_probe", model, tiny / name, str(rounds)])
    )
    assert rounds / 10 < refused < rounds
