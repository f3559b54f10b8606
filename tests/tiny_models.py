"""Writes tiny random models from a seed, as Hugging Face folders and as GGUF files."""

import json
import math
import re
import zlib

import gguf
import ml_dtypes
import numpy as np
from safetensors.numpy import save_file
from tokenizers import Tokenizer, decoders, models, pre_tokenizers

SPECIALS = ["<|endoftext|>", "<|im_start|>", "<|im_end|>"]
PIECES = SPECIALS + sorted(pre_tokenizers.ByteLevel.alphabet()) + ["he", "ll"]
MERGES = [("h", "e"), ("l", "l")]
TEMPLATE = (
    "{% for m in messages %}<|im_start|>{{ m.role }}\n{{ m.content }}<|im_end|>\n{% endfor %}"
    "{% if add_generation_prompt %}<|im_start|>assistant\n{% endif %}"
)

COMMON = {
    "vocab_size": len(PIECES),
    "hidden_size": 64,
    "intermediate_size": 96,
    "num_hidden_layers": 2,
    "num_attention_heads": 4,
    "num_key_value_heads": 2,
    "max_position_embeddings": 256,
    "rms_norm_eps": 1e-5,
    "tie_word_embeddings": False,
    "eos_token_id": 2,
    "model_type": "llama",
}
LLAMA3 = {
    "factor": 8.0,
    "low_freq_factor": 1.0,
    "high_freq_factor": 4.0,
    "original_max_position_embeddings": 64,
}
YARN = {"factor": 4.0, "original_max_position_embeddings": 64}
QWEN_WINDOW = {"use_sliding_window": True, "sliding_window": 8}
GEMMA = {"model_type": "gemma3_text", "head_dim": 32, "sliding_window": 8, "tie_word_embeddings": True}
PHI = {"model_type": "phi3", "pad_token_id": 0}
MOE = {
    "model_type": "qwen3_moe",
    "head_dim": 16,
    "num_experts": 6,
    "num_experts_per_tok": 2,
    "moe_intermediate_size": 40,
}

# The published models scale their queries from position 16,384 on.
MINISTRAL_ROPE = {
    "rope_type": "yarn",
    "rope_theta": 2000.0,
    "factor": 16.0,
    "original_max_position_embeddings": 16,
    "mscale": 1.0,
    "mscale_all_dim": 1.0,
    "llama_4_scaling_beta": 0.3,
}


def long_rope(pairs):
    return {
        "type": "longrope",
        "short_factor": [1 + n / 8 for n in range(pairs)],
        "long_factor": [1.5 + n for n in range(pairs)],
    }


# The keys are config.json's, except for `stored`, the weights' type, and `sharded`.
MODELS = {
    "llama": {"rope_theta": 5000.0},
    "llama-tied-bf16": {"tie_word_embeddings": True, "stored": ml_dtypes.bfloat16},
    "llama-sharded-f16": {"stored": np.float16, "sharded": True, "num_key_value_heads": 4},
    "llama-biases": {"attention_bias": True, "mlp_bias": True},
    "llama-odd-sizes": {"hidden_size": 72, "intermediate_size": 50, "head_dim": 48, "num_key_value_heads": 1},
    "llama-linear": {"rope_scaling": {"type": "linear", "factor": 3.0}},
    "llama-llama3": {"rope_theta": 500.0, "rope_scaling": {"rope_type": "llama3", **LLAMA3}},
    "llama-rope-parameters": {"rope_parameters": {"rope_type": "llama3", "rope_theta": 800.0, **LLAMA3}},
    "mistral": {"model_type": "mistral", "sliding_window": None},
    "mistral-window": {"model_type": "mistral", "sliding_window": 8},
    "qwen2": {
        "model_type": "qwen2",
        "sliding_window": 8,
        "max_window_layers": 0,
        "tie_word_embeddings": True,
    },
    "qwen2-window": {"model_type": "qwen2", **QWEN_WINDOW, "max_window_layers": 1},
    "qwen2-yarn": {"model_type": "qwen2", "rope_scaling": {"type": "yarn", **YARN}},
    "qwen3": {"model_type": "qwen3", "head_dim": 32},
    "qwen3-layer-types": {
        "model_type": "qwen3",
        "head_dim": 16,
        **QWEN_WINDOW,
        "layer_types": ["sliding_attention", "full_attention"],
    },
    "qwen3-yarn": {
        "model_type": "qwen3",
        "head_dim": 32,
        "rope_parameters": {
            "rope_type": "yarn",
            "rope_theta": 1000.0,
            **YARN,
            "beta_fast": 8,
            "truncate": False,
        }
        | {"mscale": 1.2, "mscale_all_dim": 0.5},
    },
    "gemma3": {
        **GEMMA,
        "num_hidden_layers": 7,
        "query_pre_attn_scalar": 32,
        "rope_theta": 3000.0,
        "rope_local_base_freq": 100.0,
        "rope_scaling": {"rope_type": "linear", "factor": 8.0},
    },
    "gemma3-rope-parameters": {
        **GEMMA,
        "query_pre_attn_scalar": 20,
        "layer_types": ["sliding_attention", "full_attention"],
        "rope_parameters": {
            "full_attention": {"rope_type": "linear", "factor": 2.0},
            "sliding_attention": {"rope_type": "default", "rope_theta": 50.0},
        },
    },
    "phi3": {**PHI, "sliding_window": 8},
    "phi3-longrope": {**PHI, "original_max_position_embeddings": 32, "rope_scaling": long_rope(8)},
    "phi4-mini": {
        **PHI,
        "partial_rotary_factor": 0.75,
        "sliding_window": 999,
        "tie_word_embeddings": True,
        "original_max_position_embeddings": 32,
        "rope_scaling": long_rope(6),
    },
    "phi4-mini-short": {
        **PHI,
        "partial_rotary_factor": 0.75,
        "original_max_position_embeddings": 128,
        "rope_scaling": long_rope(6),
    },
    "smollm3": {"model_type": "smollm3", "num_hidden_layers": 5, "rope_theta": 900.0, "pad_token_id": 0},
    "smollm3-listed": {"model_type": "smollm3", "no_rope_layers": [0, 1], "pad_token_id": 0},
    "qwen3-moe": {**MOE, "norm_topk_prob": True},
    "qwen3-moe-mixed": {**MOE, "num_hidden_layers": 4, "decoder_sparse_step": 2, "mlp_only_layers": [3]},
    "ministral3": {"model_type": "ministral3", "head_dim": 32, "rope_parameters": MINISTRAL_ROPE},
}


def head_size(config):
    return config.get("head_dim", config["hidden_size"] // config["num_attention_heads"])


def make_weights(name, config):
    random = np.random.RandomState(zlib.crc32(name.encode()))  # NumPy keeps this stream stable.
    hidden, mlp, head = config["hidden_size"], config["intermediate_size"], head_size(config)
    q, kv = config["num_attention_heads"] * head, config["num_key_value_heads"] * head
    weights = {}
    is_gemma = config["model_type"] == "gemma3_text"

    def norm(prefix, size):
        weights[f"{prefix}.weight"] = random.normal(0 if is_gemma else 1, 0.2, size)

    def linear(prefix, rows, columns, bias=False):
        weights[f"{prefix}.weight"] = random.normal(0, 1.5 / math.sqrt(columns), (rows, columns))
        if bias:
            weights[f"{prefix}.bias"] = random.normal(0, 0.3, rows)

    linear("model.embed_tokens", config["vocab_size"], hidden)
    for index in range(config["num_hidden_layers"]):
        layer = f"model.layers.{index}"
        norm(f"{layer}.input_layernorm", hidden)
        for part, rows in [("q", q), ("k", kv), ("v", kv)]:
            bias = config.get("attention_bias") or config["model_type"] == "qwen2"
            linear(f"{layer}.self_attn.{part}_proj", rows, hidden, bias)
            if config["model_type"] in ("qwen3", "qwen3_moe", "gemma3_text") and part != "v":
                norm(f"{layer}.self_attn.{part}_norm", head)
        linear(f"{layer}.self_attn.o_proj", hidden, q, config.get("attention_bias"))
        norm(f"{layer}.post_attention_layernorm", hidden)
        for place in ("pre", "post") if is_gemma else ():
            norm(f"{layer}.{place}_feedforward_layernorm", hidden)
        sizes = {f"{layer}.mlp": mlp}
        is_plain = (index + 1) % config.get("decoder_sparse_step", 1) or index in config.get(
            "mlp_only_layers", []
        )
        if "num_experts" in config and not is_plain:
            linear(f"{layer}.mlp.gate", config["num_experts"], hidden)
            sizes = {
                f"{layer}.mlp.experts.{n}": config["moe_intermediate_size"]
                for n in range(config["num_experts"])
            }
        for prefix, size in sizes.items():
            for part, shape in [("gate", (size, hidden)), ("up", (size, hidden)), ("down", (hidden, size))]:
                linear(f"{prefix}.{part}_proj", *shape, config.get("mlp_bias"))
        for place, parts in (
            [("self_attn", ["q", "k", "v"]), ("mlp", ["gate", "up"])]
            if config["model_type"] == "phi3"
            else []
        ):
            joined = [weights.pop(f"{layer}.{place}.{part}_proj.weight") for part in parts]
            weights[f"{layer}.{place}.{'gate_up' if place == 'mlp' else 'qkv'}_proj.weight"] = np.concatenate(
                joined
            )
    norm("model.norm", hidden)
    if not config["tie_word_embeddings"]:
        linear("lm_head", config["vocab_size"], hidden)
    return {key: value.astype(np.float32) for key, value in weights.items()}


def padded_pieces(size):
    return PIECES + [f"[{index}]" for index in range(len(PIECES), size)]


def write_tokenizer(folder, size=0):
    tokenizer = Tokenizer(
        models.BPE({piece: index for index, piece in enumerate(padded_pieces(size))}, MERGES)
    )
    tokenizer.pre_tokenizer = pre_tokenizers.ByteLevel(add_prefix_space=False)
    tokenizer.decoder = decoders.ByteLevel()
    tokenizer.add_special_tokens(SPECIALS)
    tokenizer.save(str(folder / "tokenizer.json"))
    config = {"bos_token": SPECIALS[0], "eos_token": SPECIALS[2], "chat_template": TEMPLATE}
    (folder / "tokenizer_config.json").write_text(json.dumps(config))


def write_folder(name, folder, weights=None, **changes):
    config = {**COMMON, **MODELS[name], **changes}
    stored, sharded = config.pop("stored", np.float32), config.pop("sharded", False)
    weights = {key: value.astype(stored) for key, value in (weights or make_weights(name, config)).items()}
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "config.json").write_text(json.dumps(config, indent=1))
    write_tokenizer(folder)
    places = {key: f"model-0000{1 + index % 2}-of-00002.safetensors" for index, key in enumerate(weights)}
    if sharded:
        (folder / "model.safetensors.index.json").write_text(
            json.dumps({"metadata": {}, "weight_map": places})
        )
    for file in set(places.values()) if sharded else ["model.safetensors"]:
        part = {key: value for key, value in weights.items() if not sharded or places[key] == file}
        save_file(part, folder / file, metadata={"format": "pt"})
    return folder


def edit_json(path, **changes):
    path.write_text(json.dumps({**json.loads(path.read_text()), **changes}))


def add_gguf_rope(writer, config):
    scaling = config.get("rope_scaling") or config.get("rope_parameters", {})
    kind = scaling.get("type") or scaling.get("rope_type")
    theta = scaling.get("rope_theta", config.get("rope_theta", 10000.0))
    writer.add_rope_freq_base(theta)
    if kind in ("linear", "yarn"):
        writer.add_rope_scaling_type(gguf.RopeScalingType(kind))
        writer.add_rope_scaling_factor(scaling["factor"])
    if kind == "yarn":
        writer.add_rope_scaling_orig_ctx_len(scaling["original_max_position_embeddings"])
    if "llama_4_scaling_beta" in scaling:
        writer.add_rope_scaling_yarn_log_mul(scaling["mscale_all_dim"])
        writer.add_attn_temperature_scale(scaling["llama_4_scaling_beta"])
    writer.add_rope_dimension_count(int(head_size(config) * config.get("partial_rotary_factor", 1)))
    if kind == "longrope":
        original = config["original_max_position_embeddings"]
        writer.add_rope_scaling_orig_ctx_len(original)
        writer.add_rope_scaling_attn_factors(math.sqrt(math.log(config["max_position_embeddings"], original)))
        for length in ("long", "short"):
            writer.add_tensor(f"rope_factors_{length}.weight", np.float32(scaling[f"{length}_factor"]))
    if kind == "llama3":
        frequencies = theta ** -(np.arange(0, head_size(config), 2) / head_size(config))
        turns = frequencies * scaling["original_max_position_embeddings"] / (2 * math.pi)
        speeds = np.interp(
            turns, [scaling["low_freq_factor"], scaling["high_freq_factor"]], [1 / scaling["factor"], 1]
        )
        writer.add_tensor("rope_freqs.weight", (1 / speeds).astype(np.float32))


def add_gguf_tokenizer(writer, pieces=PIECES, types=None, template=TEMPLATE):
    writer.add_tokenizer_model("gpt2")
    writer.add_tokenizer_pre("gpt-2")
    writer.add_token_list(pieces)
    writer.add_token_types([3 if piece in SPECIALS else (types or {}).get(piece, 1) for piece in pieces])
    writer.add_token_merges([" ".join(pair) for pair in MERGES])
    writer.add_eos_token_id(2)
    writer.add_chat_template(template)


# The gguf package cannot write these types. Random bytes serve, with ordinary scales at these offsets.
SCALE_PLACES = {
    "Q2_K": [80, 82],
    "Q3_K": [108],
    "Q4_K": [0, 2],
    "Q5_K": [0, 2],
    "Q6_K": [208],
    "IQ4_NL": [0],
    "IQ4_XS": [0],
    **dict.fromkeys(["IQ1_S", "IQ2_XXS", "IQ2_XS", "IQ2_S", "IQ3_XXS", "IQ3_S"], (0,)),
    "IQ1_M": [48],
}


def encode(values, kind):
    if kind.name not in SCALE_PLACES:
        return gguf.quantize(values, kind)
    elements, size = gguf.GGML_QUANT_SIZES[kind]
    random = np.random.RandomState(zlib.crc32(values.tobytes()))
    blocks = random.randint(0, 256, (values.size // elements, size)).astype(np.uint8)

    def scaled(factors):
        for place, factor in zip(SCALE_PLACES[kind.name], factors, strict=False):
            scales = np.float16(factor * random.uniform(0.8, 1.2, (len(blocks), 1)))
            if kind.name == "IQ1_M":  # Each of four words has a nibble of the scale at its top.
                words = blocks[:, place:].view(np.uint16)
                words[:] = words & 0xFFF | scales.view(np.uint16) >> np.uint16([0, 4, 8, 12]) << 12
            else:
                blocks[:, place : place + 2] = scales.view(np.uint8)
        return gguf.dequantize(blocks, kind)

    centring = scaled([1, 0]).mean() / -scaled([0, 1]).mean() if len(SCALE_PLACES[kind.name]) == 2 else 0
    scale = values.std() / scaled([1, centring]).std()
    scaled([scale, scale * centring])
    return blocks.reshape(len(values), -1)


# The architectures whose names differ from their model_type.
GGUF_ARCHITECTURES = {
    "mistral": "llama",
    "gemma3_text": "gemma3",
    "qwen3_moe": "qwen3moe",
    "ministral3": "mistral3",
}


def write_gguf(name, path, kind="F32", head_kind=None, architecture=None, split=0, **changes):
    """Returns the weights as the file holds them, under their Hugging Face names."""
    config = {**COMMON, **MODELS[name], **changes}
    family = GGUF_ARCHITECTURES.get(config["model_type"], config["model_type"])
    writer = gguf.GGUFWriter(path, architecture or family, split_max_tensors=split)
    writer.add_context_length(config["max_position_embeddings"])
    writer.add_embedding_length(config["hidden_size"])
    writer.add_feed_forward_length(config["intermediate_size"])
    writer.add_block_count(config["num_hidden_layers"])
    writer.add_head_count(config["num_attention_heads"])
    writer.add_head_count_kv(config["num_key_value_heads"])
    writer.add_key_length(head_size(config))
    writer.add_layer_norm_rms_eps(config["rms_norm_eps"])
    add_gguf_rope(writer, config)
    if "pooling_type" in config:
        writer.add_pooling_type(gguf.PoolingType(config["pooling_type"]))
    if family == "qwen3moe":
        writer.add_expert_count(config["num_experts"])
        writer.add_expert_used_count(config["num_experts_per_tok"])
        writer.add_expert_feed_forward_length(config["moe_intermediate_size"])
    if family == "phi3":
        writer.add_sliding_window(config.get("sliding_window", 0))
    if family == "gemma3":
        writer.add_sliding_window(config["sliding_window"])
        writer.add_rope_freq_base_swa(config["rope_local_base_freq"])
    add_gguf_tokenizer(writer)

    naming = next(number for number, known in gguf.MODEL_ARCH_NAMES.items() if known == family)
    names = gguf.get_tensor_name_map(naming, config["num_hidden_layers"])
    held, stacks = {}, {}
    for key, values in make_weights(name, config).items():
        chosen = "F32" if values.ndim == 1 else head_kind if key == "lm_head.weight" and head_kind else kind
        stored = gguf.GGMLQuantizationType[chosen]
        one = np.float32(family == "gemma3" and "norm" in key)
        data = encode(values + one, stored)
        held[key] = gguf.dequantize(data, stored) - one
        if family in ("llama", "smollm3", "mistral3") and ("q_proj" in key or "k_proj" in key):
            data = data[
                np.arange(len(data)).reshape(-1, 2, head_size(config) // 2).transpose(0, 2, 1).ravel()
            ]
        stacks.setdefault((re.sub(r"experts\.\d+", "experts", key), stored), []).append(data)
    for (key, stored), parts in stacks.items():
        data = np.stack(parts) if "experts" in key else parts[0]
        writer.add_tensor(names.get_name(key, try_suffixes=(".weight", ".bias")), data, raw_dtype=stored)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()
    return held
