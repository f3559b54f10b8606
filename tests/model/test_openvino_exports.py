"""Folders that optimum-intel has exported, on both backends."""

import json
import subprocess
from pathlib import Path

import numpy as np
import pytest
import record_transformers as oracle
import tiny_exports
import tiny_models

ROOT = Path(__file__).resolve().parents[2]
EXACT = {"weights": "native", "kv": "f32"}
OPENVINO = {"backend": "openvino", "cache_dir": "none", "kv": "f32", "DYNAMIC_QUANTIZATION_GROUP_SIZE": "0"}
PROMPT = oracle.prompt_for("tiny", None)


def logits_of(api, model, prompt=PROMPT, positions=oracle.POSITIONS, **options):
    [result] = api(model, [{"run": prompt, "positions": positions}], **options)
    assert "error" not in result, result["error"]
    return np.array(result["logits"])


def distance(ours, expected):
    return np.linalg.norm(ours - expected) / np.linalg.norm(expected)


@pytest.mark.parametrize(
    ("name", "kind", "group", "held"),
    [
        ("llama-biases", "i4", 0, "q4+u8"),
        ("qwen3", "u4", 64, "u4+u8"),
        ("gemma3", "i8", 0, "q8+u8"),
        ("phi3", "u8", 0, "u8"),
        ("qwen2", "u4-middle", 128, "q4+u8"),
        ("smollm3-listed", "i4", 32, "q4+u8"),
    ],
)
def test_the_weights_are_those_of_the_export(api, octavo, tmp_path, name, kind, group, held):
    export = tmp_path / "export"
    weights = tiny_exports.write(name, export, kind, group)
    expected = logits_of(
        api, tiny_models.write_folder(name, tmp_path / "same", weights, **tiny_exports.SIZES), **EXACT
    )
    assert distance(logits_of(api, export, **OPENVINO), expected) < 1e-3
    assert distance(logits_of(api, export, kv="f32"), expected) < 0.04  # It rounds the activations to 8 bits.
    assert octavo("info", "-m", export, "--json").json["backend"]["weights"] == held


def test_the_scales_that_awq_puts_into_an_mlp_apply(api, tmp_path):
    export, scales = tmp_path / "export", np.linspace(0.2, 3, 256, dtype=np.float32)
    weights = tiny_exports.write("llama", export, "i4", 64, tiny_exports.scale_after("mlp.act_fn", scales))
    weights["model.layers.0.mlp.down_proj.weight"] *= scales
    expected = logits_of(
        api, tiny_models.write_folder("llama", tmp_path / "same", weights, **tiny_exports.SIZES), **EXACT
    )
    assert distance(logits_of(api, export, **OPENVINO), expected) < 1e-3
    assert distance(logits_of(api, export, kv="f32"), expected) < 0.04


def add_low_rank_correction(graph):
    graph.node("MatMul", "lora_A", graph.input, graph.constant(np.ones((8, 128)), "f16"), transpose_b="true")


@pytest.mark.parametrize(
    ("name", "group", "extend", "message"),
    [
        ("llama", 16, None, "groups of a multiple of 32"),
        ("llama", 0, tiny_exports.scale_after("input_layernorm", np.ones(128)), "awq_mul"),
        ("llama", 0, add_low_rank_correction, "lora_A"),
        ("qwen3-moe", 0, None, "whose graph is not read"),
    ],
)
def test_what_cannot_be_read_is_refused_by_name(octavo, tmp_path, name, group, extend, message):
    tiny_exports.write(name, tmp_path, "f16" if "moe" in name else "i4", group, extend)
    assert message in octavo("info", "-m", tmp_path, status=1).err


def test_broken_files_are_named(octavo, tmp_path):
    tiny_exports.write("llama", tmp_path, "u4", 64)
    graph, constants = tmp_path / "openvino_model.xml", tmp_path / "openvino_model.bin"
    text, expected = graph.read_text(), octavo("run", "-m", tmp_path, "hi", "-n", 4).out
    graph.write_text(text.replace("><", ">\r\n<"), encoding="utf-8-sig")
    assert octavo("run", "-m", tmp_path, "hi", "-n", 4).out == expected
    for file, contents, message in [
        (graph, text[:999].encode(), "is not a graph of OpenVINO"),
        (graph, text.replace('"u4"', '"nf4"').encode(), "as nf4"),
        (constants, constants.read_bytes()[:-9], "truncated"),
        (constants, b"version https://git-lfs.github.com/spec/v1\n", "Git LFS pointer"),
    ]:
        whole = file.read_bytes()
        file.write_bytes(contents)
        assert message in octavo("info", "-m", tmp_path, status=1).err
        file.write_bytes(whole)


@pytest.mark.parametrize("rounds", [150, pytest.param(3000, marks=pytest.mark.full)])
def test_random_damage_to_a_graph_never_crashes(build_dir, tmp_path, rounds):
    tiny_exports.write("llama-biases", tmp_path, "u4", 64)
    command = [build_dir / "tests/damage_probe", tmp_path, tmp_path / "openvino_model.xml", str(rounds)]
    assert rounds / 10 < int(subprocess.check_output(command)) <= rounds


EXPORT_AND_RUN = """
import json, sys, torch
from optimum.intel import OVModelForCausalLM, OVWeightQuantizationConfig
source, target, compression, prompt = sys.argv[1], sys.argv[2], *map(json.loads, sys.argv[3:])
exact = {"INFERENCE_PRECISION_HINT": "f32", "DYNAMIC_QUANTIZATION_GROUP_SIZE": "0"}
exact["KV_CACHE_PRECISION"] = "f32"
config = OVWeightQuantizationConfig(**compression)
model = OVModelForCausalLM.from_pretrained(source, export=True, quantization_config=config, ov_config=exact)
model.save_pretrained(target)
tokens = torch.tensor([prompt])
logits = model(tokens, attention_mask=torch.ones_like(tokens)).logits
json.dump(logits[0, -1].tolist(), open(f"{target}/logits.json", "w"))
"""


@pytest.mark.full
@pytest.mark.parametrize(
    ("name", "compression"),
    [
        ("SmolLM2", {"bits": 4, "group_size": 64}),
        ("llama-biases", {"bits": 4, "sym": True, "group_size": -1, "quant_method": "awq"}),
        ("qwen3", {"bits": 8}),
        ("phi3", {"bits": 8, "sym": True}),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_real_export_gives_the_logits_of_optimum_intel(api, small_model, tmp_path, name, compression):
    source = (
        small_model
        if name == "SmolLM2"
        else tiny_models.write_folder(name, tmp_path / "source", **tiny_exports.SIZES)
    )
    export, prompt = tmp_path / "export", PROMPT[:7]
    arguments = [source, export, json.dumps(compression), json.dumps(prompt)]
    subprocess.run([ROOT / "scripts/python.sh", "export", "-c", EXPORT_AND_RUN, *arguments], check=True)
    (export / "tokenizer.json").write_bytes((source / "tokenizer.json").read_bytes())
    expected = np.array(json.loads((export / "logits.json").read_text()))
    assert distance(logits_of(api, export, prompt, [6], **OPENVINO), expected) < 1e-3
    assert distance(logits_of(api, export, prompt, [6], kv="f32"), expected) < 0.05
