"""LoRA adapters, against the same weights merged by NumPy, and against PEFT."""

import json
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import newer_models
import numpy as np
import octavo
import pytest
import retrieval_models
import tiny_exports
import tiny_models
from gguf import MODEL_ARCH, GGUFWriter, get_tensor_name_map
from ollama_store import add_model
from safetensors.numpy import load_file, save_file
from serving import CHAT, HELLO, Server

PROMPT = np.random.RandomState(0).randint(3, len(tiny_models.PIECES), 40).tolist()
EXACT = {"weights": "native", "kv": "f32", "threads": 1}
GREEDY = {"temperature": 0, "max_tokens": 8, "ignore_end_tokens": True}


def write_adapter(model, folder, seed=0, rank=5, targets=("_proj", "lm_head"), **config):
    """Writes it as PEFT does, and beside it as `merged` the model with the adapter added."""
    random = np.random.RandomState(seed)
    weights, pairs = load_file(model / "model.safetensors"), {}
    config = {"peft_type": "LORA", "r": rank, "lora_alpha": 12} | config
    for name, values in weights.items():
        module = name.removesuffix(".weight")
        if values.ndim != 2 or not any(target in module for target in targets) or module.startswith("mtp"):
            continue
        down = pairs[f"base_model.model.{module}.lora_A.weight"] = random.normal(
            0, 0.1, (rank, values.shape[1])
        )
        up = pairs[f"base_model.model.{module}.lora_B.weight"] = random.normal(0, 0.1, (len(values), rank))
        alpha = config.get("alpha_pattern", {}).get(module.split(".")[-1], config["lora_alpha"])
        weights[name] = np.float32(
            values + alpha / (rank**0.5 if config.get("use_rslora") else rank) * up @ down
        )
    (folder / "merged").mkdir(parents=True)
    save_file(
        {name: np.float32(values) for name, values in pairs.items()}, folder / "adapter_model.safetensors"
    )
    (folder / "adapter_config.json").write_text(json.dumps(config))
    save_file(weights, folder / "merged/model.safetensors")
    for file in model.glob("*.json"):
        (folder / "merged" / file.name).write_bytes(file.read_bytes())
    return folder


def write_gguf_adapter(folder, architecture="llama"):
    """The adapter of a tiny model with Llama's layers, in llama.cpp's format."""
    writer = GGUFWriter(folder / "adapter.gguf", architecture)
    writer.add_string("adapter.type", "lora")
    writer.add_float32("adapter.lora.alpha", 12)
    names = get_tensor_name_map(MODEL_ARCH.LLAMA, 5)
    for key, values in load_file(folder / "adapter_model.safetensors").items():
        module, half = key.removeprefix("base_model.model.").removesuffix(".weight").rsplit(".", 1)
        if half == "lora_B" and module.endswith(("q_proj", "k_proj")):
            values = values[np.arange(len(values)).reshape(-1, 2, 8).transpose(0, 2, 1).ravel()]
        writer.add_tensor(f"{names.get_name(module)}.weight.{half.lower()}", values)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()
    return folder / "adapter.gguf"


def scores(model, **options):
    return octavo.Engine(model, **EXACT | options).score(PROMPT)


@pytest.mark.parametrize(
    ("name", "settings"),
    [
        ("llama", {}),
        ("llama-odd-sizes", {"rank": 33, "use_rslora": True}),
        ("llama-biases", {"targets": ["q_proj", "down_proj"], "alpha_pattern": {"q_proj": 30}}),
        ("phi3", {}),
        ("gemma3", {}),
        ("qwen3-moe", {"targets": ["self_attn"]}),
        *((name, {}) for name in newer_models.MODELS if newer_models.MODELS[name] is newer_models.QWEN),
    ],
)
def test_an_adapter_equals_its_merged_weights_on_both_backends(tmp_path, name, settings):
    model = (tiny_models if name in tiny_models.MODELS else newer_models).write_folder(
        name, tmp_path / "model"
    )
    adapter = write_adapter(model, tmp_path / "adapter", **settings)
    expected = scores(adapter / "merged")
    assert np.abs(scores(model) - expected).max() > 0.1
    assert np.abs(scores(model, lora=adapter) - expected).max() < 1e-3
    assert np.abs(scores(model, lora=adapter, backend="openvino", cache_dir="none") - expected).max() < 1e-3


@pytest.mark.parametrize("name", ["llama", "smollm3"])  # Some of SmolLM3's layers have no RoPE.
def test_either_format_serves_a_model_of_either_format(name, tmp_path, monkeypatch):
    tiny, gguf = tiny_models.write_folder(name, tmp_path / "tiny"), tmp_path / "tiny.gguf"
    tiny_models.write_gguf(name, gguf)
    adapter = write_adapter(tiny, tmp_path / "adapter")
    expected = scores(adapter / "merged")
    for model in [tiny, gguf]:
        for path in [adapter, adapter / "adapter_model.safetensors", write_gguf_adapter(adapter, name)]:
            assert np.abs(scores(model, lora=path) - expected).max() < 1e-3
    add_model(tmp_path / "store", "tuned:latest", gguf, adapter=(adapter / "adapter.gguf").read_bytes())
    monkeypatch.setenv("OLLAMA_MODELS", str(tmp_path / "store"))
    assert np.abs(scores("tuned:latest") - expected).max() < 1e-3


def test_an_adapter_sees_the_input_before_the_scales_of_awq(tmp_path):
    export, scales = tmp_path / "export", np.linspace(0.2, 3, 256, dtype=np.float32)
    weights = tiny_exports.write("llama", export, "i4", 64, tiny_exports.scale_after("mlp.act_fn", scales))
    weights["model.layers.0.mlp.down_proj.weight"] *= scales
    same = tiny_models.write_folder("llama", tmp_path / "same", weights, **tiny_exports.SIZES)
    adapter = write_adapter(same, tmp_path / "adapter", targets=["0.mlp.down_proj"])
    expected = scores(adapter / "merged")
    change = np.abs(scores(same) - expected).mean()
    for options in [{}, {"backend": "openvino", "cache_dir": "none"}]:
        assert np.abs(scores(export, lora=adapter, **options) - expected).mean() < 0.2 * change


def test_an_adapter_serves_an_encoder_unless_it_changes_padded_heads(tmp_path):
    def ranks(model, **options):
        return octavo.Engine(model, **EXACT | options).rerank("a", ["b c", "d"])

    model = retrieval_models.model_folder("xlm-r-reranker", tmp_path)
    adapter = write_adapter(model, tmp_path / "mlp", targets=["intermediate"])
    assert ranks(model, lora=adapter) == pytest.approx(ranks(adapter / "merged"), abs=1e-4)
    assert ranks(model) != pytest.approx(ranks(adapter / "merged"), abs=1e-3)
    for target in ["query", "value", "attention.output.dense"]:
        with pytest.raises(octavo.Error, match="that Octavo pads"):
            ranks(model, lora=write_adapter(model, tmp_path / target, targets=[target]))


@pytest.mark.parametrize("weights", ["q8", "q4"])
def test_quantised_weights_are_no_worse_with_an_adapter(tiny, tmp_path, weights):
    adapter = write_adapter(tiny, tmp_path / "adapter")
    expected = scores(adapter / "merged")
    error_of_merged = np.abs(scores(adapter / "merged", weights=weights) - expected).mean()
    assert np.abs(scores(tiny, lora=adapter, weights=weights) - expected).mean() < 1.5 * error_of_merged


def test_requests_with_different_adapters_share_steps_but_no_prefix(tiny, tmp_path):
    adapters = {
        "a": write_adapter(tiny, tmp_path / "a"),
        "b": write_adapter(tiny, tmp_path / "b", 1, 20, ["v_proj"]),
    }
    names = ["a", "b", ""]
    expected = [
        octavo.Engine(tiny, draft="none", **({"lora": adapters[name]} if name else {}))
        .generate(PROMPT, **GREEDY)
        .logprobs
        for name in names
    ]
    assert len({tuple(logprobs) for logprobs in expected}) == 3
    for cached in [0, len(PROMPT)]:  # The second engine finds what the first left on the disk.
        engine = octavo.Engine(tiny, adapters=adapters, disk_cache=tmp_path / "pages", chunk=16)
        with ThreadPoolExecutor(3) as pool:
            answers = list(
                pool.map(lambda name, engine=engine: engine.generate(PROMPT, **GREEDY, adapter=name), names)
            )
        assert [answer.logprobs for answer in answers] == expected
        assert [answer.cached_tokens for answer in answers] == [cached] * 3
    # An adapter that has been trained on is another one, though its name and its place are the same.
    for options, name in [({"adapters": {"a": adapters["b"]}}, "a"), ({"lora": adapters["b"]}, "")]:
        engine = octavo.Engine(tiny, **options, disk_cache=tmp_path / "pages")
        assert engine.generate(PROMPT, **GREEDY, adapter=name).logprobs == expected[1]
    with pytest.raises(octavo.Error, match="no adapter 'c'"):
        engine.generate(PROMPT, adapter="c")


def test_a_requests_model_picks_the_adapter(build_dir, octavo, tiny, gguf, tmp_path):
    first, second = write_adapter(tiny, tmp_path / "a"), write_adapter(tiny, tmp_path / "b", seed=1)
    run = ["run", "-m", tiny, "--temp", 0, "-n", 6, "--json", "Hello"]
    expected = [
        octavo(*run, *flags).json["logprobs"] for flags in [["--lora", first], ["--lora", f"x={second}"], []]
    ]
    for others in [[], ["-m", f"other={gguf}"]]:
        with Server(
            build_dir / "octavo", tiny, *others, "--lora", f"a={first}", "--lora", f"B={second}"
        ) as server:
            for name, logprobs in zip(["a", "b:latest", "tiny"], expected, strict=True):
                reply = server.post(
                    CHAT, model=name, messages=HELLO, temperature=0, max_tokens=6, logprobs=True
                )
                assert [token["logprob"] for token in reply["choices"][0]["logprobs"]["content"]] == logprobs
                replies = [
                    server.post("/v1/messages", model=name, messages=HELLO, max_tokens=1),
                    server.post("/completion", model=name, prompt="a", n_predict=1),
                ]
                assert {one["model"].lower() for one in [reply, *replies]} == {name.removesuffix(":latest")}
            assert [card.id for card in server.openai.models.list()][:3] == ["tiny", "B", "a"]
    assert "only one adapter" in octavo(*run, "--lora", first, "--lora", second, status=2).err


def test_an_adapter_that_does_not_fit_is_refused(tiny, tmp_path):
    wider = tiny_models.write_folder("llama", tmp_path / "wider", hidden_size=128)
    deeper = tiny_models.write_folder("llama", tmp_path / "deeper", num_hidden_layers=3)
    for index, (model, settings, message) in enumerate(
        [
            (wider, {}, "the model that it was trained on"),
            (deeper, {}, "2.attn_k, which the model lacks"),
            (tiny, {"targets": ["embed_tokens"]}, "an embedding"),
            (tiny, {"use_dora": True}, "use_dora"),
            (tiny, {"peft_type": "IA3"}, "peft_type"),
            (tiny, {"lora_alpha": 1e300}, "not finite"),
        ]
    ):
        with np.errstate(over="ignore"), pytest.raises(octavo.Error, match=message):
            octavo.Engine(tiny, lora=write_adapter(model, tmp_path / str(index), **settings))
    with pytest.raises(octavo.Error, match="lacks adapter_model"):
        octavo.Engine(tiny, lora=tiny)
    with pytest.raises(octavo.Error, match="use backend cpu"):
        octavo.Engine(tiny, adapters={"a": tmp_path / "0"}, backend="openvino")


@pytest.mark.full
def test_a_trained_model_gives_pefts_scores(small_model, llama_source, tmp_path):
    import peft
    import torch
    from transformers import AutoModelForCausalLM

    torch.manual_seed(0)
    base = AutoModelForCausalLM.from_pretrained(small_model, dtype=torch.float32)
    model = peft.get_peft_model(
        base, peft.LoraConfig(r=16, lora_alpha=8, target_modules="all-linear", init_lora_weights=False)
    )
    model.save_pretrained(tmp_path)
    with torch.no_grad():
        logprobs = model.eval()(torch.tensor([PROMPT])).logits[0, :-1].log_softmax(1)
    expected = logprobs[range(len(PROMPT) - 1), PROMPT[1:]].numpy()
    assert np.abs(scores(small_model) - expected).max() > 0.1
    converter = [
        sys.executable,
        llama_source / "convert_lora_to_gguf.py",
        "--base",
        small_model,
        "--outtype",
        "f32",
    ]
    subprocess.run(
        [*converter, "--outfile", tmp_path / "adapter.gguf", tmp_path], check=True, capture_output=True
    )
    for path in [tmp_path, tmp_path / "adapter.gguf"]:
        assert np.abs(scores(small_model, lora=path) - expected).max() < 1e-3
