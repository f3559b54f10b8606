"""Random models of the families whose layers are not Llama's, with tensors named as in the published folders.

newer_models.py NAME FOLDER CHANGES writes one in bfloat16. CHANGES is a JSON object for its config.
"""

import json
import math
import subprocess
import sys
import zlib
from pathlib import Path

import ml_dtypes
import numpy as np
import tiny_models
from safetensors.numpy import save_file

SLIDING, FULL, LINEAR = "sliding_attention", "full_attention", "linear_attention"
QWEN = {
    "model_type": "qwen3_5_text",
    "architectures": ["Qwen3_5ForCausalLM"],
    "layer_types": [LINEAR, FULL, LINEAR],
    "head_dim": 32,
    "rope_parameters": {
        "rope_type": "default",
        "rope_theta": 900.0,
        "partial_rotary_factor": 0.25,
        "mrope_section": [2, 1, 1],
    },
    "linear_num_key_heads": 2,
    "linear_num_value_heads": 6,
    "linear_key_head_dim": 16,
    "linear_value_head_dim": 16,
    "linear_conv_kernel_dim": 4,
    "mtp_num_hidden_layers": 1,
}
QWEN_MOE = QWEN | {
    "model_type": "qwen3_5_moe_text",
    "architectures": ["Qwen3_5MoeForCausalLM"],
    "num_experts": 5,
    "num_experts_per_tok": 2,
    "moe_intermediate_size": 32,
    "shared_expert_intermediate_size": 40,
}
GEMMA = {
    "model_type": "gemma4_text",
    "architectures": ["Gemma4ForCausalLM"],
    "layer_types": [SLIDING, FULL],
    "head_dim": 16,
    "global_head_dim": 32,
    "sliding_window": 8,
    "rope_parameters": {
        SLIDING: {"rope_type": "default", "rope_theta": 100.0},
        FULL: {"rope_type": "proportional", "rope_theta": 3000.0, "partial_rotary_factor": 0.25},
    },
    "num_kv_shared_layers": 0,
    "hidden_size_per_layer_input": 0,
    "vocab_size_per_layer_input": len(tiny_models.PIECES),
    "final_logit_softcapping": 3.0,
    "tie_word_embeddings": True,
}
GEMMA_SMALL = GEMMA | {
    "layer_types": [SLIDING, SLIDING, FULL, SLIDING, FULL],
    "num_kv_shared_layers": 2,
    "use_double_wide_mlp": True,
    "hidden_size_per_layer_input": 32,
}
GEMMA_12B = GEMMA | {"attention_k_eq_v": True, "num_global_key_value_heads": 1}
GEMMA_MOE = GEMMA_12B | {
    "enable_moe_block": True,
    "num_experts": 5,
    "top_k_experts": 2,
    "moe_intermediate_size": 32,
}
UNIFIED = {"model_type": "gemma4_unified_text", "architectures": ["Gemma4UnifiedForConditionalGeneration"]}
GPT_OSS = {
    "model_type": "gpt_oss",
    "architectures": ["GptOssForCausalLM"],
    "layer_types": [SLIDING, FULL],
    "head_dim": 32,
    "sliding_window": 8,
    "num_local_experts": 5,
    "num_experts_per_tok": 2,
    "rope_theta": 1500.0,
    "rope_scaling": {
        "rope_type": "yarn",
        "truncate": False,
        "beta_fast": 4.0,
        "beta_slow": 1.0,
        **tiny_models.YARN,
    },
}
LFM = {
    "layer_types": ["conv", FULL, "conv"],
    "conv_L_cache": 3,
    "norm_eps": 1e-5,
    "tie_word_embeddings": True,
}
LFM2 = LFM | {
    "model_type": "lfm2",
    "architectures": ["Lfm2ForCausalLM"],
    "rope_theta": 700.0,
    "block_ff_dim": 100,
    "block_multiple_of": 32,
    "block_auto_adjust_ff_dim": True,
    "block_ffn_dim_multiplier": 1.0,
}
LFM2_MOE = LFM | {
    "model_type": "lfm2_moe",
    "architectures": ["Lfm2MoeForCausalLM"],
    "rope_theta": 700.0,
    "num_dense_layers": 1,
    "num_experts": 5,
    "num_experts_per_tok": 2,
    "moe_intermediate_size": 32,
}
LFM3 = LFM | {
    "model_type": "lfm3",
    "architectures": ["Lfm3ForCausalLM"],
    "layer_types": ["conv", FULL, "conv", SLIDING],
    "conv_L_cache": 7,
    "head_dim": 32,
    "sliding_window": 8,
    "rope_parameters": GEMMA["rope_parameters"],
}
FACTORS = {
    "embedding_multiplier": 3.0,
    "attention_multiplier": 0.125,
    "residual_multiplier": 0.4,
    "logits_scaling": 2.0,
}
GRANITE = FACTORS | {
    "model_type": "granitemoehybrid",
    "architectures": ["GraniteMoeHybridForCausalLM"],
    "layer_types": ["mamba", "attention", "mamba"],
    "position_embedding_type": "nope",
    "mamba_n_heads": 8,
    "mamba_d_head": 16,
    "mamba_n_groups": 2,
    "mamba_d_state": 24,
    "mamba_d_conv": 4,
    "mamba_expand": 2,
    "num_local_experts": 5,
    "num_experts_per_tok": 2,
    "intermediate_size": 32,
    "shared_intermediate_size": 64,
    "tie_word_embeddings": True,
}
NO_EXPERTS = {"num_local_experts": 0, "num_experts_per_tok": 0, "intermediate_size": 64}
NEMOTRON = {
    "model_type": "nemotron_h",
    "architectures": ["NemotronHForCausalLM"],
    "hybrid_override_pattern": "M-M*-",
    "head_dim": 32,
    "mamba_num_heads": 8,
    "mamba_head_dim": 16,
    "n_groups": 2,
    "ssm_state_size": 24,
    "conv_kernel": 4,
    "layer_norm_epsilon": 1e-5,
    "time_step_limit": [0.0, math.inf],
}
NEMOTRON_MOE = NEMOTRON | {
    "hybrid_override_pattern": "ME*ME",
    "n_routed_experts": 5,
    "n_shared_experts": 1,
    "num_experts_per_tok": 2,
    "moe_intermediate_size": 32,
    "moe_shared_expert_intermediate_size": 64,
    "norm_topk_prob": True,
    "routed_scaling_factor": 2.5,
    "n_group": 1,
}

MODELS = {
    "qwen3.5": QWEN,
    "qwen3.5-moe": QWEN_MOE,
    "gemma4-small": GEMMA_SMALL,
    "gemma4-unified": GEMMA_12B | UNIFIED,
    "gemma4-moe": GEMMA_MOE,
    "gpt-oss": GPT_OSS,
    "lfm2": LFM2,
    "lfm2-moe": LFM2_MOE,
    "lfm3": LFM3,
    "granite": GRANITE | NO_EXPERTS | {"layer_types": ["attention"] * 2, "position_embedding_type": "rope"},
    "granite-hybrid": GRANITE | NO_EXPERTS,
    "granite-moe": GRANITE,
    "nemotron-h": NEMOTRON,
    "nemotron-h-moe": NEMOTRON_MOE,
}


def widths(hidden, mlp, heads, kv_heads, **others):
    sizes = {"hidden_size": hidden, "intermediate_size": mlp, "num_attention_heads": heads}
    return sizes | {"num_key_value_heads": kv_heads} | others


QWEN_HEADS = {"head_dim": 256, "linear_num_key_heads": 16, "linear_num_value_heads": 32}
QWEN_HEADS |= {"linear_key_head_dim": 128, "linear_value_head_dim": 128}
QWEN_HEADS["rope_parameters"] = QWEN["rope_parameters"] | {"mrope_section": [11, 11, 10]}
GEMMA_HEADS = {"head_dim": 256, "global_head_dim": 512}
MAMBA_HEADS = {"mamba_num_heads": 64, "mamba_head_dim": 64, "n_groups": 8, "ssm_state_size": 128}

# The widths of published models, with the tiny ones' layers, vocabulary and number of experts.
PUBLISHED = {
    "Qwen3.5-4B": QWEN | widths(2560, 9216, 16, 4, **QWEN_HEADS),
    "Qwen3.5-35B-A3B": QWEN_MOE
    | widths(2048, 512, 16, 2, moe_intermediate_size=512, shared_expert_intermediate_size=512, **QWEN_HEADS),
    "Gemma-4-E2B": GEMMA_SMALL | widths(1536, 6144, 8, 1, hidden_size_per_layer_input=256, **GEMMA_HEADS),
    "Gemma-4-26B-A4B": GEMMA_MOE
    | widths(2816, 2112, 16, 8, moe_intermediate_size=704, num_global_key_value_heads=2, **GEMMA_HEADS),
    "gpt-oss-20b": GPT_OSS | widths(2880, 2880, 64, 8, head_dim=64),
    "LFM2-8B-A1B": LFM2_MOE | widths(2048, 7168, 32, 8, moe_intermediate_size=1792),
    "LFM3-1.7B": LFM3 | widths(2048, 7680, 16, 4, head_dim=128),
    "Granite-4-h-tiny": GRANITE
    | widths(
        1536,
        512,
        12,
        4,
        shared_intermediate_size=1024,
        mamba_n_heads=48,
        mamba_d_head=64,
        mamba_n_groups=1,
        mamba_d_state=128,
        attention_multiplier=1 / 128,
    ),
    "Nemotron-3-Nano": NEMOTRON_MOE
    | widths(
        2688,
        1856,
        32,
        2,
        head_dim=128,
        moe_intermediate_size=1856,
        moe_shared_expert_intermediate_size=3712,
        **MAMBA_HEADS,
    ),
}


class Weights(dict):
    """Random tensors by name. Those that the methods add get `prefix` before their names."""

    # A larger tensor repeats this many random numbers. It is a prime, so that no two rows are alike.
    MOST_RANDOM = 1_000_003

    def __init__(self, name, config, dtype):
        self.random = np.random.RandomState(zlib.crc32(name.encode()))
        self.config, self.dtype, self.prefix = config, dtype, ""
        self.hidden = config["hidden_size"]
        self.norm_mean = 0 if config["model_type"].startswith("qwen") else 1

    def add(self, name, shape, spread, mean=0):
        some = self.random.normal(mean, spread, min(math.prod(shape), self.MOST_RANDOM))
        self[self.prefix + name] = np.resize(some.astype(self.dtype), shape)

    def norms(self, *names, size=None):
        for name in names:
            self.add(f"{name}.weight", [size or self.hidden], 0.2, self.norm_mean)

    def matrix(self, name, *shape):
        self.add(name, shape, 1.2 / math.sqrt(shape[-1]))

    def linear(self, name, rows, columns=None, bias=False):
        self.matrix(f"{name}.weight", rows, columns or self.hidden)
        if bias:
            self.add(f"{name}.bias", [rows], 0.3)

    def mlp(self, name, size, parts=("gate_proj", "up_proj", "down_proj")):
        for part in parts[:-1]:
            self.linear(f"{name}.{part}", size)
        self.linear(f"{name}.{parts[-1]}", self.hidden, size)

    def attention(self, name="self_attn", head=None, kv_heads=None, parts="qkv", out="o_proj", bias=False):
        head = head or tiny_models.head_size(self.config)
        queries = self.config["num_attention_heads"] * head
        for part in parts:
            rows = queries if part == "q" else (kv_heads or self.config["num_key_value_heads"]) * head
            self.linear(f"{name}.{part}_proj", rows, bias=bias)
        self.linear(f"{name}.{out}", self.hidden, queries, bias)

    def recurrence(self, name, channels, heads, outputs, norm_size):
        self.add(f"{name}.conv1d.weight", [channels, 1, 4], 0.5)
        self.add(f"{name}.A_log", [heads], 1, -2)
        self.add(f"{name}.dt_bias", [heads], 0.5, -0.5)
        self.add(f"{name}.norm.weight", [norm_size], 0.2, 1)
        self.linear(f"{name}.out_proj", self.hidden, outputs)

    def mamba(self, name, heads, head_size, groups, state_size):
        inner = heads * head_size
        channels = inner + 2 * groups * state_size
        self.linear(f"{name}.in_proj", inner + channels + heads)
        self.add(f"{name}.conv1d.bias", [channels], 0.3)
        self.add(f"{name}.D", [heads], 0.5, 1)
        self.recurrence(name, channels, heads, inner, inner)


def qwen_layer(weights, config, _, kind):
    weights.norms("input_layernorm", "post_attention_layernorm")
    if kind == FULL:
        weights.attention()
        weights.linear("self_attn.q_proj", 2 * config["num_attention_heads"] * config["head_dim"])
        weights.norms("self_attn.q_norm", "self_attn.k_norm", size=config["head_dim"])
    else:
        heads, size = config["linear_num_value_heads"], config["linear_value_head_dim"]
        channels = 2 * config["linear_num_key_heads"] * config["linear_key_head_dim"] + heads * size
        for part, rows in [("qkv", channels), ("z", heads * size), ("a", heads), ("b", heads)]:
            weights.linear(f"linear_attn.in_proj_{part}", rows)
        weights.recurrence("linear_attn", channels, heads, heads * size, size)
    if "num_experts" not in config:
        weights.mlp("mlp", config["intermediate_size"])
        return
    count, size = config["num_experts"], config["moe_intermediate_size"]
    weights.linear("mlp.gate", count)
    weights.matrix("mlp.experts.gate_up_proj", count, 2 * size, weights.hidden)
    weights.matrix("mlp.experts.down_proj", count, weights.hidden, size)
    weights.mlp("mlp.shared_expert", config["shared_expert_intermediate_size"])
    weights.linear("mlp.shared_expert_gate", 1)


def gemma_layer(weights, config, index, kind):
    weights.norms(
        "input_layernorm",
        "post_attention_layernorm",
        "pre_feedforward_layernorm",
        "post_feedforward_layernorm",
    )
    weights.add("layer_scalar", [1], 0.1, 0.8)
    shares_kv = index >= config["num_hidden_layers"] - config["num_kv_shared_layers"]
    lacks_v = kind == FULL and config.get("attention_k_eq_v")
    head = config["global_head_dim" if kind == FULL else "head_dim"]
    kv_heads = config["num_global_key_value_heads"] if lacks_v else None
    weights.attention(head=head, kv_heads=kv_heads, parts="q" if shares_kv else "qk" if lacks_v else "qkv")
    for part in "q" if shares_kv else "qk":
        weights.add(
            f"self_attn.{part}_norm.weight", [head], 0.2 * head**-0.25, head**-0.25
        )  # Scores are not scaled.
    weights.mlp(
        "mlp", config["intermediate_size"] * (2 if shares_kv and config["use_double_wide_mlp"] else 1)
    )
    if size := config["hidden_size_per_layer_input"]:
        weights.linear("per_layer_input_gate", size)
        weights.linear("per_layer_projection", weights.hidden, size)
        weights.norms("post_per_layer_input_norm")
    if count := config.get("num_experts"):
        weights.norms(
            "pre_feedforward_layernorm_2", "post_feedforward_layernorm_1", "post_feedforward_layernorm_2"
        )
        weights.linear("router.proj", count)
        weights.add("router.scale", [weights.hidden], 1, math.sqrt(weights.hidden))
        weights.add("router.per_expert_scale", [count], 0.3, 1)
        weights.matrix("experts.gate_up_proj", count, 2 * config["moe_intermediate_size"], weights.hidden)
        weights.matrix("experts.down_proj", count, weights.hidden, config["moe_intermediate_size"])


def gpt_oss_layer(weights, config, *_):
    weights.norms("input_layernorm", "post_attention_layernorm")
    weights.attention(bias=True)
    weights.add("self_attn.sinks", [config["num_attention_heads"]], 1, 2)
    count, size, hidden = config["num_local_experts"], config["intermediate_size"], weights.hidden
    weights.linear("mlp.router", count, bias=True)
    # Some of the first results are large enough to be clamped.
    for name, inputs, outputs, spread in [("gate_up", hidden, 2 * size, 4), ("down", size, hidden, 0.1)]:
        name = f"mlp.experts.{name}_proj"
        weights.add(f"{name}_bias", [count, outputs], 0.3)
        if "quantization_config" not in config:
            weights.add(name, [count, inputs, outputs], spread / math.sqrt(inputs))
            continue
        exponent = 127 + round(math.log2(spread / math.sqrt(inputs) / 3))
        for suffix, low, high, last in [("blocks", 0, 256, [16]), ("scales", exponent - 1, exponent + 1, [])]:
            some = weights.random.randint(low, high, weights.MOST_RANDOM, np.uint8)
            weights[f"{weights.prefix}{name}_{suffix}"] = np.resize(
                some, [count, outputs, inputs // 32, *last]
            )


def lfm_layer(weights, config, index, kind):
    weights.norms("operator_norm", "ffn_norm")
    is_lfm3, head = config["model_type"] == "lfm3", tiny_models.head_size(config)
    if is_lfm3:
        weights.norms("post_operator_norm", "post_ffn_norm")
    if kind == "conv":
        weights.linear("conv.in_proj", 3 * weights.hidden)
        weights.add("conv.conv.weight", [weights.hidden, 1, config["conv_L_cache"]], 0.4)
        weights.linear("conv.out_proj", weights.hidden)
    elif is_lfm3:
        weights.attention()
        weights.norms("self_attn.q_norm", "self_attn.k_norm", size=head)
        weights.linear("self_attn.gate_proj", config["num_attention_heads"])
    else:
        weights.attention(out="out_proj")
        weights.norms("self_attn.q_layernorm", "self_attn.k_layernorm", size=head)
    parts = ("w1", "w3", "w2")
    if index < config.get("num_dense_layers", math.inf):
        weights.mlp("feed_forward", config["intermediate_size"], parts)
        return
    weights.linear("feed_forward.gate", config["num_experts"])
    weights.add("feed_forward.expert_bias", [config["num_experts"]], 0.2)
    for expert in range(config["num_experts"]):
        weights.mlp(f"feed_forward.experts.{expert}", config["moe_intermediate_size"], parts)


def granite_layer(weights, config, _, kind):
    weights.norms("input_layernorm", "post_attention_layernorm")
    if kind == "mamba":
        weights.mamba(
            "mamba", *(config[f"mamba_{key}"] for key in ("n_heads", "d_head", "n_groups", "d_state"))
        )
    else:
        weights.attention()
    weights.linear("shared_mlp.input_linear", 2 * config["shared_intermediate_size"])
    weights.linear("shared_mlp.output_linear", weights.hidden, config["shared_intermediate_size"])
    if count := config["num_local_experts"]:
        weights.linear("block_sparse_moe.router.layer", count)
        weights.matrix(
            "block_sparse_moe.input_linear.weight", count, 2 * config["intermediate_size"], weights.hidden
        )
        weights.matrix(
            "block_sparse_moe.output_linear.weight", count, weights.hidden, config["intermediate_size"]
        )


def nemotron_layer(weights, config, _, kind):
    weights.norms("norm")
    parts = ("up_proj", "down_proj")
    if kind == "M":
        weights.mamba("mixer", *(config[key] for key in MAMBA_HEADS))
    elif kind == "*":
        weights.attention("mixer")
    elif kind == "-":
        weights.mlp("mixer", config["intermediate_size"], parts)
    else:
        weights.linear("mixer.gate", config["n_routed_experts"])
        weights.add("mixer.gate.e_score_correction_bias", [config["n_routed_experts"]], 0.2)
        weights.mlp("mixer.shared_experts", config["moe_shared_expert_intermediate_size"], parts)
        for expert in range(config["n_routed_experts"]):
            weights.mlp(f"mixer.experts.{expert}", config["moe_intermediate_size"], parts)


LAYERS = {
    "qwen": qwen_layer,
    "gemma": gemma_layer,
    "gpt_oss": gpt_oss_layer,
    "lfm": lfm_layer,
    "granite": granite_layer,
    "nemotron": nemotron_layer,
}


def layer_kinds(config):
    return config.get("layer_types") or config["hybrid_override_pattern"]


def make_config(name, **changes):
    config = (
        tiny_models.COMMON | {"pad_token_id": 0, "bos_token_id": 0} | (MODELS | PUBLISHED)[name] | changes
    )
    return config | {"num_hidden_layers": len(layer_kinds(config))}


def make_weights(name, config, dtype=np.float32):
    family = next(family for family in LAYERS if config["model_type"].startswith(family))
    weights = Weights(name, config, dtype)
    if not config["tie_word_embeddings"]:
        weights.linear("lm_head", config["vocab_size"])
    body = weights.prefix = "backbone." if family == "nemotron" else "model."
    weights.linear("embeddings" if family == "nemotron" else "embed_tokens", config["vocab_size"])
    weights.norms({"nemotron": "norm_f", "lfm": "embedding_norm"}.get(family, "norm"))
    if size := config.get("hidden_size_per_layer_input"):
        weights.add(
            "embed_tokens_per_layer.weight",
            [config["vocab_size"], size * config["num_hidden_layers"]],
            size**-0.5,
        )
        weights.linear("per_layer_model_projection", size * config["num_hidden_layers"])
        weights.norms("per_layer_projection_norm", size=size)
    for index, kind in enumerate(layer_kinds(config)):
        weights.prefix = f"{body}layers.{index}."
        LAYERS[family](weights, config, index, kind)
    if config.get("mtp_num_hidden_layers"):
        weights.prefix = "mtp."
        weights.linear("fc", weights.hidden, 2 * weights.hidden)
        weights.norms("pre_fc_norm_embedding", "pre_fc_norm_hidden", "norm")
        weights.prefix = "mtp.layers.0."
        qwen_layer(weights, config, 0, FULL)
    return dict(weights)


def write_folder(name, folder, weights=None, dtype=np.float32, **changes):
    config = make_config(name, **changes)
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "config.json").write_text(json.dumps(config, indent=1))
    tiny_models.write_tokenizer(folder, config["vocab_size"])
    save_file(
        weights or make_weights(name, config, dtype), folder / "model.safetensors", metadata={"format": "pt"}
    )
    return folder


def write_assistant(target, folder, clusters=0, **changes):
    """A Gemma 4 assistant for the config `target`. With `clusters`, it scores only three of so many."""
    text = target | {
        "layer_types": [SLIDING, SLIDING, FULL],
        "num_hidden_layers": 3,
        "num_kv_shared_layers": 3,
    }
    text |= {
        "hidden_size": 48,
        "intermediate_size": 32,
        "num_attention_heads": 2,
        "final_logit_softcapping": None,
    }
    text |= dict.fromkeys(["hidden_size_per_layer_input", "vocab_size_per_layer_input"], 0)
    text |= (
        dict.fromkeys(["use_double_wide_mlp", "enable_moe_block"], False) | {"num_experts": None} | changes
    )
    del text["architectures"]
    weights = Weights("assistant", text, np.float32)
    weights.update(make_weights("assistant's layers", text))
    weights.linear("pre_projection", weights.hidden, 2 * target["hidden_size"])
    weights.linear("post_projection", target["hidden_size"])
    unified = "unified" in text["model_type"]
    config = {
        "model_type": f"gemma4{'_unified' * unified}_assistant",
        "architectures": [f"Gemma4{'Unified' * unified}AssistantForCausalLM"],
        "text_config": text,
        "backbone_hidden_size": target["hidden_size"],
    }
    if clusters:
        config |= {
            "use_ordered_embeddings": True,
            "num_centroids": clusters,
            "centroid_intermediate_top_k": 3,
        }
        weights.linear("masked_embedding.centroids", clusters)
        weights["masked_embedding.token_ordering"] = weights.random.permutation(text["vocab_size"])
    folder.mkdir(parents=True)
    (folder / "config.json").write_text(json.dumps(config))
    tiny_models.write_tokenizer(folder, text["vocab_size"])
    save_file(dict(weights), folder / "model.safetensors", metadata={"format": "pt"})
    return folder


def convert(llama_source, folder, *flags):
    """The folder as a GGUF file, from llama.cpp's converter."""
    path = folder.with_suffix(".gguf")
    script = Path(__file__).with_name("convert_to_gguf.py")
    command = [sys.executable, script, llama_source, folder, "--outtype", "f32", "--outfile", path, *flags]
    result = subprocess.run(command, capture_output=True, text=True)
    assert result.returncode == 0, result.stderr[-3000:]
    return path


if __name__ == "__main__":
    write_folder(sys.argv[1], Path(sys.argv[2]), dtype=ml_dtypes.bfloat16, **json.loads(sys.argv[3]))
