import json

import numpy as np
import pytest
import record_transformers as oracle
import tiny_models

EXACT = {"weights": "native", "kv": "f32"}
ALL_MODELS = [*tiny_models.MODELS, oracle.DEFAULT_MODEL]
PROMPT = oracle.prompt_for("tiny", None)


@pytest.fixture
def folder(request, name, tmp_path):
    if name == oracle.DEFAULT_MODEL:
        return request.getfixturevalue("default_model")
    return tiny_models.write_folder(name, tmp_path)


def logits_of(api, model, **options):
    options = {"context": "256"} | options  # With LongRoPE, the default is too short for the prompt.
    return np.array(api(model, [{"run": PROMPT, "positions": oracle.POSITIONS}], **options)[0]["logits"])


@pytest.mark.parametrize("name", ALL_MODELS)
def test_logits_and_greedy_tokens_are_those_recorded_from_transformers(api, name, folder):
    recorded = json.loads(oracle.RECORDING.read_text())[name]
    call = {
        "run": oracle.prompt_for(name, folder),
        "positions": oracle.POSITIONS,
        "greedy": oracle.GREEDY_TOKENS,
    }
    [ours] = api(folder, [call], **EXACT, **oracle.OPTIONS.get(name, {}))
    assert np.abs(oracle.sample(ours["logits"]) - recorded["logits"]).max() < 1e-3
    assert ours["greedy"] == recorded["greedy"]


@pytest.mark.full
@pytest.mark.parametrize("name", ALL_MODELS)
def test_all_logits_and_features_are_those_of_transformers(api, name, folder):
    prompt = oracle.prompt_for(name, folder)
    logits, hidden, greedy = oracle.run(folder, prompt)
    call = {"run": prompt, "positions": list(range(len(prompt))), "layers": [1, 0], "greedy": len(greedy)}
    [ours] = api(folder, [call], **EXACT, **oracle.OPTIONS.get(name, {}))
    print("largest difference", np.abs(ours["logits"] - logits).max())
    assert np.abs(ours["logits"] - logits).max() < 1e-3
    assert np.abs(ours["features"] - hidden[:, [1, 0]].ravel()).max() < 1e-3
    assert ours["greedy"] == greedy


@pytest.mark.parametrize("chunk", ["1", "7", "8", "9", "16", "0"])
def test_gemma_matches_transformers_after_eviction_and_rewind(api, octavo, tmp_path, chunk):
    folder = tiny_models.write_folder("gemma3", tmp_path, max_position_embeddings=1024)
    flags = ["--kv", "f32", "--page-tokens", 16, "--cache-memory", "1200K"]
    cache = octavo("info", "-m", folder, "--json", *flags).json["cache"]
    assert [(group["name"], group["layers"]) for group in cache["groups"]] == [
        ("attention", 1),
        ("sliding_window", 6),
    ]
    assert cache["groups"][1]["capacity_tokens"] < 300 and cache["capacity_tokens"] > 600
    options = {**EXACT, "page_tokens": "16", "cache_memory": "1200K", "chunk": chunk}
    [ours] = api(folder, [{"run": oracle.LONG_PROMPT, "positions": oracle.LONG_POSITIONS}], **options)
    recorded = json.loads(oracle.RECORDING.read_text())["gemma3, long"]
    assert np.abs(oracle.sample(ours["logits"]) - recorded).max() < 1e-3


def test_the_text_model_of_a_gemma_that_also_sees_pictures_is_read(api, tmp_path):
    alone = tiny_models.write_folder("gemma3", tmp_path / "alone")
    text = json.loads((alone / "config.json").read_text())
    weights = {
        f"language_model.{key}": value for key, value in tiny_models.make_weights("gemma3", text).items()
    }
    both = tiny_models.write_folder("gemma3", tmp_path / "both", {**weights, "vision_tower.bias": np.ones(3)})
    del text["tie_word_embeddings"]
    (both / "config.json").write_text(json.dumps({"model_type": "gemma3", "text_config": text}))
    assert np.array_equal(logits_of(api, both), logits_of(api, alone))


@pytest.mark.parametrize(
    ("name", "kind"),
    [
        (name, "F32")
        for name in ["llama-biases", "llama-linear", "llama-llama3", "mistral", "qwen2", "qwen2-yarn"]
    ]
    + [(name, "F32") for name in ["phi3", "phi3-longrope", "phi4-mini", "smollm3", "qwen3-moe"]]
    + [("gemma3", "F32"), ("qwen3", "F16"), ("llama-odd-sizes", "BF16")],
)
def test_a_float_gguf_gives_the_logits_of_its_folder(api, tmp_path, name, kind):
    weights = tiny_models.write_gguf(name, tmp_path / "model.gguf", kind)
    expected = logits_of(api, tiny_models.write_folder(name, tmp_path / "folder", weights), **EXACT)
    assert np.abs(logits_of(api, tmp_path / "model.gguf", **EXACT) - expected).max() < 1e-4


@pytest.mark.parametrize(
    ("kind", "head_kind"),
    [("Q4_0", "Q6_K"), ("Q6_K", "F16")]
    + [(kind, None) for kind in ["Q8_0", "Q4_1", "Q5_0", "Q5_1", "MXFP4", *tiny_models.SCALE_PLACES]],
)
def test_a_quantised_gguf_is_read_as_the_gguf_package_reads_it(api, tmp_path, kind, head_kind):
    sizes = {"hidden_size": 256, "intermediate_size": 256}
    weights = tiny_models.write_gguf("llama", tmp_path / "model.gguf", kind, head_kind, **sizes)
    folder = tiny_models.write_folder("llama", tmp_path / "folder", weights, **sizes)
    # Layer 0's features are the embedding's rows, untouched by 8-bit activations.
    [ours] = api(tmp_path / "model.gguf", [{"run": PROMPT, "positions": oracle.POSITIONS, "layers": [0]}])
    assert np.array_equal(ours["features"], weights["model.embed_tokens.weight"][PROMPT].ravel())
    expected = logits_of(api, folder, **EXACT)
    assert np.linalg.norm(ours["logits"] - expected) < 0.06 * np.linalg.norm(expected)


@pytest.mark.parametrize("kind", [kind for kind in tiny_models.SCALE_PLACES if kind.startswith("IQ")])
def test_every_point_of_a_grid_is_the_gguf_packages_and_memory_stays_near_the_files_size(
    api, octavo, tmp_path, kind
):
    # The embedding has 65,536 groups of 8, so the chance of missing one of IQ1's 4,096 points is 0.05%.
    path, sizes = tmp_path / "model.gguf", {"hidden_size": 2048, "intermediate_size": 256, "head_dim": 64}
    weights = tiny_models.write_gguf("llama", path, kind, **sizes)
    [ours] = api(path, [{"run": list(range(256)), "positions": [0], "layers": [0]}], context="256")
    assert np.array_equal(ours["features"], weights["model.embed_tokens.weight"][:256].ravel())
    assert octavo("info", "-m", path, "--json").json["backend"]["weight_bytes"] < 1.25 * path.stat().st_size


def test_stacked_experts_are_those_stored_one_by_one(api, tmp_path):
    apart = tiny_models.write_folder("qwen3-moe", tmp_path / "apart")
    weights = tiny_models.make_weights("qwen3-moe", json.loads((apart / "config.json").read_text()))
    for layer in range(2):
        prefix = f"model.layers.{layer}.mlp.experts"
        gate, up, down = (
            np.stack([weights.pop(f"{prefix}.{n}.{part}_proj.weight") for n in range(6)])
            for part in ("gate", "up", "down")
        )
        weights |= {f"{prefix}.gate_up_proj": np.concatenate([gate, up], 1), f"{prefix}.down_proj": down}
    assert np.array_equal(
        logits_of(api, tiny_models.write_folder("qwen3-moe", tmp_path / "stacked", weights)),
        logits_of(api, apart),
    )


@pytest.mark.parametrize(
    ("name", "kind"), [("qwen3-moe", "Q4_K"), ("phi4-mini", "Q5_K"), ("smollm3", "Q5_0")]
)
def test_the_newer_families_and_types_give_the_same_bits_however_they_are_run(api, tmp_path, name, kind):
    sizes = {
        "hidden_size": 256,
        "intermediate_size": 256,
        "moe_intermediate_size": 256,
        "num_attention_heads": 16,
    }
    tiny_models.write_gguf(name, tmp_path / "model.gguf", kind, "Q6_K", **sizes)
    expected = logits_of(api, tmp_path / "model.gguf", chunk="0", threads="1")
    for options in ({"chunk": "1"}, {"chunk": "19", "threads": "3"}, {"instruction_set": "avx2"}):
        assert np.array_equal(logits_of(api, tmp_path / "model.gguf", **options), expected)


@pytest.mark.parametrize("weights", ["q8", "q4", "native"])
def test_a_real_model_gives_the_same_bits_however_it_is_run(octavo, small_model, prose, weights):
    def answer(chunk, threads, page):
        flags = [
            "--weights",
            weights,
            "--chunk",
            chunk,
            "-t",
            threads,
            "--page-tokens",
            page,
            "-n",
            6,
            "--json",
        ]
        result = octavo("run", "-m", small_model, " ".join(prose[20_000:].split()[:60]), *flags).json
        return result["token_ids"], result["logprobs"]

    assert answer(0, 1, 32) == answer(1, 2, 16) == answer(7, 3, 64) == answer(64, 2, 32)


@pytest.mark.full
def test_perplexity_is_that_of_transformers_and_q8_is_within_a_percent(octavo, default_model, prose):
    import torch
    from tokenizers import Tokenizer
    from transformers import AutoModelForCausalLM

    text = " ".join(prose.split())[10_000:50_000]
    ids = Tokenizer.from_file(str(default_model / "tokenizer.json")).encode(text).ids
    windows = torch.tensor(ids[: 6 * 512]).view(6, 512)
    model = AutoModelForCausalLM.from_pretrained(default_model, dtype=torch.float32)
    with torch.no_grad():
        losses = [
            torch.nn.functional.cross_entropy(model(w[None]).logits[0, 256:-1], w[257:]) for w in windows
        ]
    expected = float(torch.stack(losses).mean().exp())
    command = ["perplexity", "-m", default_model, text, "--windows", 6, "--json"]
    assert octavo(*command, "--weights", "native", "--kv", "f32").json["perplexity"] == pytest.approx(
        expected, 1e-4
    )
    for kv in ("f16", "q8"):
        assert octavo(*command, "--kv", kv).json["perplexity"] == pytest.approx(expected, 0.01)
