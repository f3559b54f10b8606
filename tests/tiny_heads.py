"""Writes tiny random EAGLE-3 heads in each layout, for a Llama of 9 layers, and runs them in NumPy."""

import collections
import io
import json
import pickle
import zipfile
import zlib
from dataclasses import dataclass
from pathlib import Path

import ml_dtypes
import numpy as np
from safetensors.numpy import save_file
from tiny_models import LLAMA3, PIECES

TARGET_HIDDEN, IDS = 64, "eagle_aux_hidden_state_layer_ids"
LAYER = {
    "model_type": "llama",
    "vocab_size": len(PIECES),
    "hidden_size": TARGET_HIDDEN,
    "intermediate_size": 80,
    "num_hidden_layers": 1,
    "num_attention_heads": 4,
    "num_key_value_heads": 2,
    "hidden_act": "silu",
    "rms_norm_eps": 1e-5,
    "max_position_embeddings": 2048,
}
YUHUILI = {"architectures": ["LlamaForCausalLM"]}
SPECFORGE = {"architectures": ["LlamaForCausalLMEagle3"]}
ANGELSLIM = {"architectures": ["Eagle3LlamaForCausalLM"], "tie_word_embeddings": True}
SPECULATORS = {"architectures": ["Eagle3Speculator"], "speculators_model_type": "eagle3"}

# By name: the top of the configuration, changes to the layer, and the layers whose inputs it must read.
HEADS = {
    "yuhuili": (YUHUILI, {}, [2, 4, 6]),
    "yuhuili-narrow": (YUHUILI | {"target_hidden_size": 64}, {"hidden_size": 40, "head_dim": 16}, [2, 4, 6]),
    "yuhuili-whole-vocabulary": (
        YUHUILI | {"draft_vocab_size": len(PIECES)},
        {"attention_bias": True},
        [2, 4, 6],
    ),
    "specforge": (SPECFORGE, {"rope_theta": 500.0, "head_dim": 32}, [2, 4, 6]),
    "specforge-outputs": (
        SPECFORGE | {"eagle_config": {IDS: [2, 5, 8]}, "norm_output": False},
        {},
        [3, 6, 9],
    ),
    "specforge-3.1": (SPECFORGE | {"norm_output": True}, {}, [2, 4, 6]),
    "unknown-from-1": (SPECFORGE | {IDS: [1, 3, 7]}, {}, [2, 4, 8]),
    "unknown-from-2": (SPECFORGE | {IDS: [2, 3, 7]}, {}, [2, 3, 7]),
    "angelslim": (
        ANGELSLIM | {IDS: [0, 4, 5]},
        {"rope_scaling": {"rope_type": "llama3", **LLAMA3}},
        [1, 5, 6],
    ),
    "speculators": (SPECULATORS | {"norm_before_residual": True}, {}, [2, 4, 6]),
    "speculators-inputs": (
        SPECULATORS | {IDS: [1, 5, 7, 9], "norm_before_residual": False},
        {},
        [1, 5, 7, 9],
    ),
    "speculators-3.1": (
        SPECULATORS | {"fc_norm": True, "norm_output": True, "norm_before_residual": True},
        {},
        [2, 4, 6],
    ),
    "speculators-qwen3": (
        SPECULATORS | {"norm_before_fc": True, "norm_before_residual": False},
        {
            "model_type": "qwen3",
            "head_dim": 32,
            "num_hidden_layers": 2,
            "rope_parameters": {"rope_theta": 900.0, "rope_type": "default"},
        },
        [2, 4, 6],
    ),
    "speculators-window": (
        SPECULATORS,
        {"num_hidden_layers": 2, "sliding_window": 6, "layer_types": ["full_attention", "sliding_attention"]},
        [2, 4, 6],
    ),
}


@dataclass
class Head:
    folder: Path
    config: dict  # flat
    layers: list
    weights: dict  # as stored, with the first layer as layers.0

    def norm(self, values, name):
        return values / np.sqrt((values**2).mean(-1, keepdims=True) + 1e-5) * self.weights[f"{name}.weight"]

    def linear(self, values, name):
        return values @ self.weights[f"{name}.weight"].T + self.weights.get(f"{name}.bias", 0)

    def rope(self, heads):
        size = heads.shape[-1]
        theta = self.config.get("rope_parameters", self.config).get("rope_theta", 10000.0)
        frequencies = theta ** -(np.arange(0, size, 2) / size)
        if scaling := self.config.get("rope_scaling"):
            turns = frequencies * scaling["original_max_position_embeddings"] / (2 * np.pi)
            frequencies *= np.interp(turns, [1, scaling["high_freq_factor"]], [1 / scaling["factor"], 1])
        turned = (heads[..., : size // 2] + 1j * heads[..., size // 2 :]) * np.exp(
            1j * np.arange(len(heads))[:, None, None] * frequencies
        )
        return np.concatenate([turned.real, turned.imag], -1)

    def attention(self, inputs, index):
        name, rows = f"layers.{index}.self_attn", len(inputs)
        q, k, v = (
            self.linear(inputs, f"{name}.{part}_proj").reshape(rows, heads, -1)
            for part, heads in [("q", 4), ("k", 2), ("v", 2)]
        )
        if self.config["model_type"] == "qwen3":
            q, k = self.norm(q, f"{name}.q_norm"), self.norm(k, f"{name}.k_norm")
        scores = np.einsum("ahd,bhd->hab", self.rope(q), self.rope(k).repeat(2, 1)) / np.sqrt(q.shape[-1])
        slides = "layer_types" in self.config and self.config["layer_types"][index] == "sliding_attention"
        distances = np.arange(rows)[:, None] - np.arange(rows)
        weights = (
            np.exp(scores)
            * (distances >= 0)
            * (distances < (self.config["sliding_window"] if slides else rows))
        )
        mixed = np.einsum("hab,bhd->ahd", weights / weights.sum(-1, keepdims=True), v.repeat(2, 1))
        return self.linear(mixed.reshape(rows, -1), f"{name}.o_proj")

    def run(self, states, embeddings):
        normed = self.norm(states, "layers.0.hidden_norm")
        inputs = np.concatenate([self.norm(embeddings, "layers.0.input_layernorm"), normed], 1)
        if self.config.get("norm_before_residual", "speculators_model_type" in self.config):
            states = normed
        for index in range(self.config["num_hidden_layers"]):
            name = f"layers.{index}"
            inputs = inputs if index == 0 else self.norm(states, f"{name}.input_layernorm")
            states = states + self.attention(inputs, index)
            normed = self.norm(states, f"{name}.post_attention_layernorm")
            gate, up = (self.linear(normed, f"{name}.mlp.{part}_proj") for part in ("gate", "up"))
            states = states + self.linear(gate / (1 + np.exp(-gate)) * up, f"{name}.mlp.down_proj")
        return states

    def logits(self, features, tokens, embedding):
        """After `tokens`. The target gave `features`, as [tokens, layers, hidden], of some first ones."""
        if self.config.get("fc_norm"):
            features = np.stack(
                [self.norm(features[:, i], f"fc_norm.{i}") for i in range(len(self.layers))], 1
            )
        features = features.reshape(len(features), -1)
        states = self.linear(
            self.norm(features, "input_norm") if self.config.get("norm_before_fc") else features, "fc"
        )
        embeddings = self.weights.get("embed_tokens.weight", embedding)[tokens[1:]]
        while True:
            last = self.run(states, embeddings[: len(states)])[-1]
            if len(states) == len(embeddings):
                return self.linear(self.norm(last, "norm"), "lm_head")
            states = np.vstack([states, self.norm(last, "norm") if self.config.get("norm_output") else last])


def make_weights(name, config, parts):
    random = np.random.RandomState(zlib.crc32(name.encode()))
    hidden, mlp, size = config["hidden_size"], config["intermediate_size"], config.get("head_dim", 16)
    shapes = {"fc": (hidden, parts * TARGET_HIDDEN), "layers.0.hidden_norm": (hidden,), "norm": (hidden,)}
    shapes["lm_head"] = (config["draft_vocab_size"], hidden)
    if hidden != TARGET_HIDDEN or "speculators_model_type" in config:
        shapes["embed_tokens"] = (len(PIECES), hidden)
    if config.get("norm_before_fc"):
        shapes["input_norm"] = (parts * TARGET_HIDDEN,)
    if config.get("fc_norm"):
        shapes |= {f"fc_norm.{part}": (TARGET_HIDDEN,) for part in range(parts)}
    for index in range(config["num_hidden_layers"]):
        inputs = hidden if index else 2 * hidden
        layer = {
            "input_layernorm": (hidden,),
            "post_attention_layernorm": (hidden,),
            "mlp.down_proj": (hidden, mlp),
        }
        layer |= {f"mlp.{part}_proj": (mlp, hidden) for part in ("gate", "up")}
        layer |= {f"self_attn.{part}_proj": (2 * size, inputs) for part in "kv"}
        layer |= {"self_attn.q_proj": (4 * size, inputs), "self_attn.o_proj": (hidden, 4 * size)}
        if config["model_type"] == "qwen3":
            layer |= {f"self_attn.{part}_norm": (size,) for part in "qk"}
        shapes |= {f"layers.{index}.{key}": shape for key, shape in layer.items()}
    weights = {}
    for key, shape in shapes.items():
        mean, spread = (1, 0.2) if len(shape) == 1 else (0, 1.3 / np.sqrt(shape[1]))
        weights[f"{key}.weight"] = random.normal(mean, spread, shape)
        if config.get("attention_bias") and "self_attn" in key:
            weights[f"{key}.bias"] = random.normal(0, 0.3, shape[0])
    stored = np.float16 if name.startswith("yuhuili") else ml_dtypes.bfloat16
    weights = {key: value.astype(stored) for key, value in weights.items()}
    if (count := config["draft_vocab_size"]) < len(PIECES):
        tokens = np.sort(random.choice(len(PIECES), count, replace=False))
        weights |= {"d2t": tokens - np.arange(count), "t2d": np.isin(np.arange(len(PIECES)), tokens)}
    return weights


def save_like_torch(tensors, path, extra=None):
    """The zip file of torch.save, without PyTorch. All tensors of one type share a storage."""
    classes = {"float16": "HalfStorage", "int64": "LongStorage", "bool": "BoolStorage"}
    storages = collections.defaultdict(bytes)

    class Pickler(pickle._Pickler):
        def persistent_id(self, value):
            if isinstance(value, np.dtype):
                return "storage", frozenset(["torch\n" + classes[value.name]]), value.name, "cpu", 0

        def save(self, value, *rest, **named):
            if isinstance(value, frozenset):
                self.write(pickle.GLOBAL + min(value).encode() + b"\n")
            elif isinstance(value, np.ndarray):
                offset = len(storages[value.dtype.name]) // value.itemsize
                storages[value.dtype.name] += value.tobytes("A")
                strides = tuple(stride // value.itemsize for stride in value.strides)
                self.save(frozenset(["torch._utils\n_rebuild_tensor_v2"]))
                self.save((value.dtype, offset, value.shape, strides, False, collections.OrderedDict()))
                self.write(pickle.REDUCE)
            else:
                super().save(value, *rest, **named)

    Pickler(index := io.BytesIO(), 2).dump(collections.OrderedDict(tensors | (extra or {})))
    with zipfile.ZipFile(path, "w") as archive:
        archive.writestr("head/data.pkl", index.getvalue())
        for key, data in storages.items():
            archive.writestr(f"head/data/{key}", data)


def write(name, folder, change=lambda tensors: tensors):
    top, changes, layers = HEADS[name]
    top, layer = {"draft_vocab_size": 100} | top, LAYER | changes
    weights = make_weights(name, layer | top, len(layers))
    nested = "speculators_model_type" in top
    folder.mkdir(exist_ok=True)
    (folder / "config.json").write_text(
        json.dumps(top | ({"transformer_layer_config": layer} if nested else layer))
    )
    tensors = change(
        {key if nested else key.replace("layers.0", "midlayer"): value for key, value in weights.items()}
    )
    if name.startswith("yuhuili"):
        save_like_torch(tensors, folder / "pytorch_model.bin")
    else:
        save_file(tensors, folder / "model.safetensors", {"format": "pt"})
    exact = {
        key: value if key in ("d2t", "t2d") else value.astype(np.float64) for key, value in weights.items()
    }
    return Head(folder, layer | top, layers, exact)
