"""The families with recurrent layers, shared KV or sinks, in each form in which they are published."""

import json

import gguf
import ml_dtypes
import newer_models
import numpy as np
import octavo as octavo_package
import pytest
import record_transformers as oracle
import tiny_models
from newer_models import convert
from serving import CHAT, Server

EXACT = {"weights": "native", "kv": "f32"}
PROMPT = oracle.prompt_for("tiny", None)
MXFP4 = {"quantization_config": {"quant_method": "mxfp4"}}
each_model = pytest.mark.parametrize("name", newer_models.MODELS)


def logits_of(api, model, **options):
    [result] = api(model, [{"run": PROMPT, "positions": oracle.POSITIONS}], **options)
    assert "error" not in result, result["error"]
    return np.array(result["logits"])


def is_near(ours, expected, share):
    """Rounding may make a token choose another expert, so the median position counts."""
    return np.median(np.linalg.norm(ours - expected, axis=1) / np.linalg.norm(expected, axis=1)) < share


@each_model
def test_logits_and_greedy_tokens_are_those_recorded_from_transformers(api, tmp_path, name):
    recorded = json.loads(oracle.RECORDING.read_text())[name]
    call = {"run": PROMPT, "positions": oracle.POSITIONS, "greedy": oracle.GREEDY_TOKENS}
    [ours] = api(newer_models.write_folder(name, tmp_path), [call], **EXACT)
    assert np.abs(oracle.sample(ours["logits"]) - recorded["logits"]).max() < 1e-3
    assert ours["greedy"] == recorded["greedy"]


@each_model
def test_the_bits_are_the_same_however_it_is_run(api, tmp_path, name):
    folder = newer_models.write_folder(name, tmp_path)
    call = {"run": PROMPT, "positions": oracle.POSITIONS, "greedy": 40}
    expected = api(folder, [call], chunk="0", threads="1", draft="none")
    assert "error" not in expected[0]
    drafting = {"draft": str(folder), "draft_tokens": "4"}
    for options in ({"chunk": "1"}, {"chunk": "19", "threads": "3", "page_tokens": "16"}, drafting):
        assert api(folder, [call, call], **options) == expected * 2


@pytest.mark.full
@pytest.mark.parametrize("name", [*newer_models.MODELS, *newer_models.PUBLISHED])
def test_all_logits_are_those_of_transformers_also_at_published_widths(api, tmp_path, name):
    folder = newer_models.write_folder(name, tmp_path / "model", dtype=ml_dtypes.bfloat16)
    logits = oracle.run(folder, PROMPT, 0)[0]
    call = {"run": PROMPT, "positions": list(range(len(PROMPT)))}
    assert np.abs(api(folder, [call], **EXACT)[0]["logits"] - logits).max() < 1e-3
    # A random DeltaNet magnifies rounding. A kernel that failed at some width would give an error near 1.
    share = 0.3 if name.lower().startswith("qwen") else 0.1
    assert is_near(api(folder, [call], weight_cache="none")[0]["logits"], logits, share)
    (folder / "model.safetensors").unlink()


@pytest.mark.parametrize(("name", "whole_type"), [("qwen3.5-moe", "qwen3_5_moe"), ("gemma4-small", "gemma4")])
def test_a_model_with_towers_opens_as_its_text_model(api, tmp_path, name, whole_type):
    text = newer_models.make_config(name)
    weights = newer_models.make_weights(name, text)
    weights = {key.replace("model.", "model.language_model.", 1): value for key, value in weights.items()}
    weights |= {f"model.{tower}.weight": np.ones(3) for tower in ("visual", "audio_tower")}
    both = newer_models.write_folder(name, tmp_path / "both", weights)
    (both / "config.json").write_text(json.dumps({"model_type": whole_type, "text_config": text}))
    assert np.array_equal(
        logits_of(api, both), logits_of(api, newer_models.write_folder(name, tmp_path / "text"))
    )


def test_gemma_reads_its_heads_by_layer_and_passes_over_unused_keys(api, tmp_path):
    name = "gemma4-small"
    weights = newer_models.make_weights(name, newer_models.make_config(name))
    weights["model.layers.4.self_attn.k_proj.weight"] = weights["model.layers.2.self_attn.k_proj.weight"]
    by_layer = {"global_head_dim": None, "per_layer_config": {"2": {"head_dim": 32}, "04": {"head_dim": 32}}}
    newer = newer_models.write_folder(name, tmp_path / "newer", weights, **by_layer)
    assert np.array_equal(
        logits_of(api, newer), logits_of(api, newer_models.write_folder(name, tmp_path / "older"))
    )


@pytest.mark.parametrize("name", ["qwen3.5", "qwen3.5-moe"])
def test_the_mtp_head_drafts_by_default_with_the_models_own_lm_head(octavo, tmp_path, name):
    folder = newer_models.write_folder(name, tmp_path, vocab_size=20000)
    draft = octavo("info", "-m", folder, "--json").json["draft"]
    assert draft["drafter"] == "mtp" and draft["weight_bytes"] < 20000 * 64 / 4
    command = ["run", "-m", folder, "Hello", "-n", 40, "--json"]
    drafted, plain = octavo(*command, "--draft-tokens", 3).json, octavo(*command, "--draft", "none").json
    assert drafted["draft"]["proposed"] > 0 and drafted["logprobs"] == plain["logprobs"]


@pytest.mark.parametrize("name", ["qwen3.5", "gemma4-unified", "gemma4-small"])
def test_an_overwritten_file_changes_no_answer_and_no_draft(tmp_path, name):
    folder = newer_models.write_folder(name, tmp_path / "model")
    if name != "qwen3.5":
        newer_models.write_assistant(newer_models.make_config(name), tmp_path / "model-assistant")
    engine = octavo_package.Engine(folder, draft="mtp", draft_tokens=3)

    def answer():
        made = engine.generate("a b c", max_tokens=20, seed=1, retention="none", ignore_end_tokens=True)
        return made.logprobs, made.drafted_tokens

    expected = answer()
    (folder / "config.json").write_text("")
    assert answer() == expected
    (folder / "model.safetensors").write_bytes(b"")
    if name == "gemma4-small":  # It has per-layer embeddings.
        with pytest.raises(octavo_package.Error, match="was overwritten"):
            answer()
    else:
        assert answer() == expected


def test_a_model_with_experts_prefills_in_larger_chunks(octavo, tmp_path):
    for name, chunk in [("qwen3.5", 256), ("qwen3.5-moe", 512)]:
        folder = newer_models.write_folder(name, tmp_path / name)
        assert octavo("info", "-m", folder, "--json").json["prefill"]["chunk"] == chunk


def test_a_model_runs_without_an_mtp_head_that_cannot_be_read(octavo, tmp_path, tiny):
    weights = newer_models.make_weights("qwen3.5", newer_models.make_config("qwen3.5"))
    del weights["mtp.norm.weight"]
    folder = newer_models.write_folder("qwen3.5", tmp_path / "model", weights)
    result = octavo("info", "-m", folder, "--json")
    assert result.json["draft"]["drafter"] == "recycle" and "mtp.norm.weight" in result.err
    assert "mtp.norm.weight" in octavo("info", "-m", folder, "--draft", "mtp", status=1).err
    assert "no MTP head" in octavo("info", "-m", tiny, "--draft", "mtp", status=2).err


@pytest.mark.full
@pytest.mark.parametrize("name", ["qwen3.5", "qwen3.5-moe"])
def test_the_mtp_heads_logits_are_those_of_transformers(drafts, llama_source, tmp_path, name):
    import torch
    from transformers import AutoModelForCausalLM
    from transformers.modeling_layers import MtpModel

    # transformers takes the classes of the head's modules from the model's last layer.
    changes = {"layer_types": ["linear_attention", "full_attention"], "mtp_layer_types": ["full_attention"]}
    folder = newer_models.write_folder(name, tmp_path / "model", num_mtp_layers=1, **changes)
    model = AutoModelForCausalLM.from_pretrained(folder, dtype=torch.float32, attn_implementation="eager")
    head = MtpModel.from_pretrained(model)

    @torch.no_grad()
    def expected(before, path):
        states = model.model(torch.tensor([before])).last_hidden_state
        for depth in range(1, len(path) + 1):
            tokens = torch.tensor([before[1:] + path[:depth]])
            outputs = head.forward_layer(
                0, states, torch.arange(tokens.shape[1])[None], None, input_ids=tokens
            )
            states = torch.cat([states, outputs[:, -1:]], 1)
        return model.lm_head(states[0, -1]).numpy()

    path = convert(llama_source, folder)
    for source in (folder, path, with_ollamas_mtp_head(path)):
        result = drafts(source, "mtp", PROMPT[:20])
        assert max(len(row["path"]) for row in result["rows"]) > 1
        for row in result["rows"][::3]:
            assert np.abs(row["logits"] - expected(result["tokens"][: row["root"]], row["path"])).max() < 1e-3


def test_a_served_chat_goes_on_from_a_snapshot_and_says_what_was_replayed(build_dir, tmp_path):
    folder = newer_models.write_folder("qwen3.5", tmp_path, max_position_embeddings=2048)
    messages = [{"role": "system", "content": "Be brief. " * 30}, {"role": "user", "content": "Why? " * 40}]
    with Server(build_dir / "octavo", folder, "-t", 1) as server:
        first = server.request(CHAT, {"messages": messages, "max_tokens": 100, "temperature": 0}).json
        messages += [{"role": "assistant", "content": "Another answer."}, {"role": "user", "content": "Oh."}]
        second = server.request(CHAT, {"messages": messages, "max_tokens": 1}).json
    assert first["timings"]["replayed_n"] == 0 < second["timings"]["replayed_n"] <= 64
    assert second["timings"]["cache_n"] + second["timings"]["replayed_n"] >= first["usage"]["prompt_tokens"]


def test_a_models_suppressed_tokens_are_never_sampled(octavo, tmp_path):
    folder = newer_models.write_folder("gemma4-unified", tmp_path)
    command = ["run", "-m", folder, "Hello", "-n", 20, "--temperature", 0, "--json"]
    usual = octavo(*command).json["token_ids"]
    (folder / "generation_config.json").write_text(json.dumps({"suppress_tokens": usual}))
    assert not set(octavo(*command).json["token_ids"]) & set(usual)


def test_mxfp4_experts_are_the_floats_that_they_stand_for(api, octavo, tmp_path):
    packed = newer_models.write_folder("gpt-oss", tmp_path / "packed", **MXFP4)
    weights = newer_models.make_weights("gpt-oss", newer_models.make_config("gpt-oss", **MXFP4))
    for name in [key.removesuffix("_blocks") for key in weights if key.endswith("_blocks")]:
        blocks, scales = weights.pop(f"{name}_blocks"), weights.pop(f"{name}_scales")
        values = np.stack([blocks & 15, blocks >> 4], -1).view(ml_dtypes.float4_e2m1fn).astype(np.float32)
        values *= np.exp2(scales - np.float32(127))[..., None, None]
        weights[name] = values.reshape(*values.shape[:2], -1).transpose(0, 2, 1).copy()
    floats = newer_models.write_folder("gpt-oss", tmp_path / "floats", weights)
    assert is_near(logits_of(api, packed, **EXACT), logits_of(api, floats, **EXACT), 0.02)
    assert "mxfp4" in octavo("info", "-m", packed, "--json").json["backend"]["weights"]


@pytest.mark.parametrize(
    ("name", "block", "suffix"),
    [
        ("qwen3.5-moe", (24, 40), "_scale_inv"),
        ("granite-moe", (999, 999), "_scale_inv"),
        ("lfm3", (1, 999), "_scale"),
    ],
)
def test_fp8_weights_are_the_floats_that_they_stand_for(api, tmp_path, name, block, suffix):
    floats = newer_models.make_weights(name, newer_models.make_config(name))
    small, random = dict(floats), np.random.RandomState(0)
    for key in [key for key in floats if "_proj" in key or "_linear" in key]:
        *stack, rows, columns = floats[key].shape
        scales = np.float32(
            random.uniform(0.002, 0.01, (*stack, -(-rows // block[0]), -(-columns // block[1])))
        )
        spread = scales.repeat(block[0], -2).repeat(block[1], -1)[..., :rows, :columns]
        small[key], small[key + suffix] = (floats[key] / spread).astype(ml_dtypes.float8_e4m3fn), scales
        floats[key] = small[key].astype(np.float32) * spread
    settings = {"quant_method": "fp8", "weight_block_size": block if block[0] == 24 else None}
    fp8 = newer_models.write_folder(name, tmp_path / "fp8", small, quantization_config=settings)
    plain = newer_models.write_folder(name, tmp_path / "plain", floats)
    for options in (EXACT, {}):
        assert np.array_equal(logits_of(api, fp8, **options), logits_of(api, plain, **options))


@pytest.mark.parametrize(
    ("name", "changes", "named"),
    [
        ("qwen3.5", {"layer_types": ["linear_attention", "full_attention", "other"]}, "layer_types"),
        ("qwen3.5", {"linear_num_key_heads": 4}, "cannot share"),
        ("gemma4-small", {"num_kv_shared_layers": 3}, "whose KV"),
        ("gemma4-moe", {"final_logit_softcapping": 0}, "final_logit_softcapping"),
        ("gpt-oss", {"swiglu_limit": 5}, "swiglu_limit"),
        ("gpt-oss", {"quantization_config": {"quant_method": "awq"}}, "quantised safetensors"),
        ("granite-moe", {"mamba_n_groups": 3}, "groups"),
        ("nemotron-h", {"time_step_limit": [0.1, 5]}, "time_step_limit"),
        ("nemotron-h", {"hybrid_override_pattern": "M-M?-"}, "hybrid_override_pattern"),
        ("nemotron-h-moe", {"moe_latent_size": 8}, "moe_latent_size"),
    ],
)
def test_a_setting_that_cannot_be_obeyed_is_named(octavo, tmp_path, name, changes, named):
    tiny_models.edit_json(newer_models.write_folder(name, tmp_path) / "config.json", **changes)
    assert named in octavo("info", "-m", tmp_path, status=1).err


@each_model
def test_openvino_agrees_with_the_cpu_backend(api, tmp_path, name):
    folder = newer_models.write_folder(name, tmp_path)
    options = {
        "backend": "openvino",
        "cache_dir": "none",
        "weights": "f32",
        "kv": "f32",
        "chunk": "40",
        "page_tokens": "16",
    }
    call = {"run": PROMPT, "positions": oracle.POSITIONS, "greedy": oracle.GREEDY_TOKENS}
    [ours], [expected] = api(folder, [call], **options), api(folder, [call], **EXACT)
    assert np.abs(np.array(ours["logits"]) - expected["logits"]).max() < 1e-3
    assert ours["greedy"] == expected["greedy"]


@pytest.mark.parametrize("name", ["qwen3.5", "qwen3.5-moe", "gemma4-small", "gemma4-unified"])
def test_a_models_own_drafter_on_openvino_agrees_with_the_cpu_backend(drafts, tmp_path, monkeypatch, name):
    folder = newer_models.write_folder(name, tmp_path / "model")
    head = "mtp"
    if name.startswith("gemma"):
        head = newer_models.write_assistant(newer_models.make_config(name), tmp_path / "assistant")
    expected = drafts(folder, head, PROMPT[:20])
    monkeypatch.setenv("OCTAVO_TEST_DEVICE", "CPU")
    ours = drafts(folder, head, PROMPT[:20])
    assert ours["tokens"] == expected["tokens"] and max(len(row["path"]) for row in ours["rows"]) > 1
    for row, other in zip(ours["rows"], expected["rows"], strict=True):
        assert np.abs(np.array(row["logits"]) - other["logits"]).max() < 1e-3


# How Ollama's files differ, by the start of the model's name: in the architecture, in names, and in keys.
OLLAMAS = {
    "qwen3.5": (None, {"ssm_dt.bias": "ssm_dt"}, {"attention.head_count_kv": [0, 2, 0, 2]}),
    "gemma4": (None, {"ffn_down_exps.scale": "ffn_gate_inp.per_expert_scale"}, {}),
    "gpt-oss": (
        "gptoss",
        {"attn_sinks.weight": "attn_sinks", "attn_output": "attn_out", "post_attention_norm": "ffn_norm"},
        {"rope.scaling.type": None, "rope.scaling.yarn_truncate": None},
    ),
    "lfm2": (None, {"token_embd_norm": "output_norm"}, {}),
}


def rewrite_as_ollama(path, architecture, names, keys, tensors=None):
    reader = gguf.GGUFReader(path)
    original = reader.fields["general.architecture"].contents()
    writer = gguf.GGUFWriter(path.with_name("ollama.gguf"), architecture or original)
    for key, field in reader.fields.items():
        own = key.removeprefix(f"{original}.")
        if key.startswith(("GGUF.", "general.")) or keys.get(own, True) is None:
            continue
        key = key.replace(original, architecture or original)
        if isinstance(keys.get(own), list):
            writer.add_array(key, keys[own])
        else:
            writer.add_key_value(key, keys.get(own, field.contents()), field.types[0], *field.types[1:])
    for tensor in reader.tensors:
        name = tensor.name
        for old, new in names.items():
            name = name.replace(old, new)
        for part, data in tensors(name, tensor.data) if tensors else [(name, tensor.data)]:
            writer.add_tensor(part, data, raw_dtype=tensor.tensor_type)
    for tower in ("v", "a", "mm", "mtp"):
        writer.add_tensor(f"{tower}.weight", np.ones(3, np.float32))
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()
    return path.with_name("ollama.gguf")


def with_ollamas_mtp_head(path):
    """Ollama keeps the head of a model of two layers under its original names, without the 1 in its norms."""
    outside = {"eh_proj": "fc", "enorm": "pre_fc_norm_embedding", "hnorm": "pre_fc_norm_hidden"}
    names = {f"blk.2.nextn.{old}": f"mtp.{new}" for old, new in outside.items()}
    names |= {"blk.2.nextn.shared_head_norm": "mtp.norm", "blk.2.": "mtp.layers.0."}

    def tensors(name, data):
        if name.startswith("mtp.") and "_exps" in name:
            return [
                (f"mtp.layers.0.mlp.experts.{n}.{name.split('_')[1]}_proj.weight", one)
                for n, one in enumerate(data)
            ]
        return [(name, data - 1 if name.startswith("mtp.") and "norm" in name else data)]

    return rewrite_as_ollama(path, None, names, {"block_count": 2, "nextn_predict_layers": None}, tensors)


@pytest.mark.full
@pytest.mark.parametrize(
    ("name", "changes", "flags"),
    [(name, {}, []) for name in newer_models.MODELS]
    + [
        ("gpt-oss", MXFP4, []),
        ("qwen3.5-moe", {}, ["--fuse-gate-up-exps"]),
        ("gemma4-moe", {}, ["--fuse-gate-up-exps"]),
    ],
)
def test_llama_cpps_gguf_and_ollamas_give_the_logits_of_their_folder(
    api, llama_source, tmp_path, name, changes, flags
):
    folder = newer_models.write_folder(name, tmp_path / "model", **changes)
    path = convert(llama_source, folder, *flags)
    ours, expected = logits_of(api, path, **EXACT), logits_of(api, folder, **EXACT)
    # With MXFP4 the activations are rounded, so the last bit of RoPE's settings can show.
    assert np.abs(ours - expected).max() < (0.05 if changes else 1e-4)
    differences = next((entry for start, entry in OLLAMAS.items() if name.startswith(start)), (None, {}, {}))
    assert np.array_equal(logits_of(api, rewrite_as_ollama(path, *differences), **EXACT), ours)
