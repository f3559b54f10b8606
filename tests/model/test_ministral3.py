"""Ministral 3. The tests of every family compare its plain folder with transformers, on both backends."""

import json
import os
import subprocess
import sys

import numpy as np
import pytest
import record_transformers as oracle
import tiny_models

CPU = {"weights": "native", "kv": "f32"}
OPENVINO = {"backend": "openvino", "cache_dir": "none", "weights": "f32", "kv": "f32", "chunk": "20"}
PROMPT = oracle.prompt_for("ministral3", None)
CONFIG = {**tiny_models.COMMON, **tiny_models.MODELS["ministral3"]}


@pytest.fixture
def folder(tmp_path):
    return tiny_models.write_folder("ministral3", tmp_path / "plain")


def logits_of(api, model, **options):
    return np.array(api(model, [{"run": PROMPT, "positions": oracle.POSITIONS}], **options)[0]["logits"])


def distance_from_transformers(logits):
    recorded = json.loads(oracle.RECORDING.read_text())["ministral3"]["logits"]
    return np.abs(oracle.sample(logits) - recorded).max(axis=1)


def test_the_query_scale_matters_from_the_original_context_on(api, tmp_path):
    rope = {**tiny_models.MINISTRAL_ROPE, "llama_4_scaling_beta": 0}
    unscaled = tiny_models.write_folder("ministral3", tmp_path, rope_parameters=rope)
    is_wrong = distance_from_transformers(logits_of(api, unscaled, **CPU)) > 1e-3
    assert (
        is_wrong.tolist() == [position >= 16 for position in oracle.POSITIONS] == [False, False, True, True]
    )


@pytest.mark.parametrize("options", [CPU, OPENVINO], ids=["cpu", "openvino"])
def test_a_gguf_gives_the_logits_of_transformers(api, tmp_path, options):
    tiny_models.write_gguf("ministral3", tmp_path / "model.gguf")
    assert distance_from_transformers(logits_of(api, tmp_path / "model.gguf", **options)).max() < 1e-3


@pytest.mark.parametrize(
    ("body", "lm_head", "tower"),
    [("language_model.model.", "language_model.", ""), ("model.language_model.", "", "model.")],
)
@pytest.mark.parametrize("tied", [False, True])
def test_the_text_model_of_a_mistral3_is_read(api, tmp_path, body, lm_head, tower, tied):
    weights = tiny_models.make_weights("ministral3", {**CONFIG, "tie_word_embeddings": tied})
    plain = tiny_models.write_folder("ministral3", tmp_path / "plain", weights, tie_word_embeddings=tied)
    renamed = {
        lm_head + key if key == "lm_head.weight" else body + key.removeprefix("model."): value
        for key, value in weights.items()
    }
    for name in ("vision_tower.ln_pre.weight", "multi_modal_projector.norm.weight"):
        renamed[tower + name] = np.ones(3)
    wrapped = tiny_models.write_folder("ministral3", tmp_path / "wrapped", renamed)
    (wrapped / "config.json").write_text(json.dumps({"model_type": "mistral3", "text_config": CONFIG}))
    assert np.array_equal(logits_of(api, wrapped), logits_of(api, plain))


def test_chunks_cache_hits_and_draft_trees_change_no_bit(api, octavo, folder):
    expected = logits_of(api, folder, chunk="0")
    for chunk in ("1", "7"):
        assert np.array_equal(logits_of(api, folder, chunk=chunk), expected)
    calls = [{"run": PROMPT[:35], "positions": []}, {"run": PROMPT, "positions": oracle.POSITIONS}]
    assert np.array_equal(api(folder, calls, page_tokens="16")[1]["logits"], expected)

    run = ["run", "-m", folder, "--raw", "a b c a b", "-n", 45, "--temperature", 0, "--ignore-eos", "--json"]
    drafted = octavo(*run, "--draft", folder, "--draft-tokens", 12).json
    assert drafted["draft"]["proposed"] > drafted["draft"]["accepted"] > 0
    assert drafted["logprobs"] == octavo(*run, "--draft", "none").json["logprobs"]


@pytest.mark.parametrize(
    ("config", "message"),
    [
        ({"text_config": {**CONFIG, "model_type": "mistral4"}}, "must be ministral3"),
        ({"text_config": {**CONFIG, "is_causal": False}}, "is_causal"),
        ({"text_config": CONFIG, "quantization_config": {"quant_method": "gptq"}}, "quantised safetensors"),
    ],
)
def test_other_variants_are_refused_by_name(octavo, folder, config, message):
    (folder / "config.json").write_text(json.dumps({"model_type": "mistral3", **config}))
    assert message in octavo("run", "-m", folder, "hello", status=1).err


# The converter recognises a pre-tokenizer by a hash of real vocabularies, so it is told this one's name.
CONVERT = """
import conversion.base, convert_hf_to_gguf
conversion.base.TextModel.get_vocab_base_pre = lambda self, tokenizer: "tekken"
convert_hf_to_gguf.main()
"""


@pytest.mark.full
def test_what_transformers_saves_and_what_llama_cpp_converts_it_to(api, folder, llama_source, tmp_path):
    from transformers import AutoModelForCausalLM, Mistral3Config, Mistral3ForConditionalGeneration

    vision = {"model_type": "pixtral", "hidden_size": 16, "num_hidden_layers": 1, "num_attention_heads": 2}
    config = Mistral3Config(text_config=dict(CONFIG), vision_config=vision, tie_word_embeddings=False)
    whole, text = Mistral3ForConditionalGeneration(config), AutoModelForCausalLM.from_pretrained(folder)
    whole.model.language_model.load_state_dict(text.model.state_dict())
    whole.lm_head.load_state_dict(text.lm_head.state_dict())
    for name in ("original", "renamed"):
        whole.save_pretrained(tmp_path / name, save_original_format=name == "original")
        tiny_models.write_tokenizer(tmp_path / name)
    converted = tmp_path / "model.gguf"
    flags = [tmp_path / "original", "--outfile", converted, "--outtype", "f32"]
    environment = {**os.environ, "PYTHONPATH": f"{llama_source}:{llama_source / 'gguf-py'}"}
    subprocess.run([sys.executable, "-B", "-c", CONVERT, *flags], env=environment, check=True)

    for model in (tmp_path / "original", tmp_path / "renamed", converted):
        assert distance_from_transformers(logits_of(api, model, **CPU)).max() < 1e-3
    pieces = [tiny_models.PIECES.index(piece) for piece in ("he", "ll", "o")]
    assert api(converted, [{"encode": "hello"}])[0][-3:] == pieces
