"""An EAGLE-3 head, with the tensor names and the configuration of the speculators layout."""

import math
from dataclasses import dataclass, field
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional

HEAD_SIZE = 64
EPSILON = 1e-5
ROPE_THETA = 10000.0
FIRST_LOGIT_SPREAD = 2.0
WINDOW = 256  # answers are short, and a head would be lost at distances that it never saw


def rotate(heads: Tensor, positions: Tensor) -> Tensor:
    """[rows, heads * HEAD_SIZE] to [heads, rows, HEAD_SIZE], with RoPE."""
    frequencies = ROPE_THETA ** -(torch.arange(0, HEAD_SIZE, 2, device=heads.device) / HEAD_SIZE)
    angles = positions[:, None] * frequencies
    low, high = split(heads).chunk(2, -1)
    return torch.cat([low * angles.cos() - high * angles.sin(), high * angles.cos() + low * angles.sin()], -1)


def split(heads: Tensor) -> Tensor:
    return heads.float().unflatten(1, (-1, HEAD_SIZE)).transpose(0, 1)


@dataclass
class Context:
    """What rows attend to: their answer's rows up to themselves, and then their own later steps."""

    keys: Tensor  # [heads, all rows, HEAD_SIZE], of the first step
    values: Tensor
    sizes: list[int]  # the rows of each answer
    own: list[tuple[Tensor, Tensor]] = field(default_factory=list)  # of the rows that are still unrolled

    @torch.autocast("cpu", enabled=False)  # its products are small, and of ever new shapes
    def attend(self, queries: Tensor, rows: Tensor) -> Tensor:
        """`rows` ascend."""
        queries = queries / math.sqrt(HEAD_SIZE)
        starts = torch.tensor([0, *self.sizes], device=rows.device).cumsum(0)
        counts = torch.searchsorted(rows, starts).diff().tolist()
        own_scores = torch.stack([(queries * keys).sum(-1) for keys, _ in self.own], -1) if self.own else None
        mixed, own_weights, first = [], [], 0
        for start, some, keys, values in zip(
            starts,
            queries.split(counts, 1),
            self.keys.split(self.sizes, 1),
            self.values.split(self.sizes, 1),
            strict=False,
        ):
            chosen, size = slice(first, first + some.shape[1]), keys.shape[1]
            first = chosen.stop
            distances = (rows[chosen] - start)[:, None] - torch.arange(size, device=rows.device)
            hidden = (distances < 0) | (distances + len(self.own) >= WINDOW)
            scores = some @ keys.mT + torch.where(hidden, -math.inf, 0.0)
            if own_scores is not None:
                scores = torch.cat([scores, own_scores[:, chosen]], -1)
            weights, later = scores.softmax(-1).split([size, len(self.own)], -1)
            mixed.append(weights @ values)
            own_weights.append(later)
        result = torch.cat(mixed, 1)
        for weights, (_, values) in zip(torch.cat(own_weights, 1).unbind(-1), self.own, strict=True):
            result = result + weights[..., None] * values
        return result.transpose(0, 1).flatten(1)


class Head(nn.Module):
    """Its embedding and output rows are the model's, and stay so: short runs would only overfit them."""

    def __init__(self, embedding: Tensor, output_rows: Tensor, tokens: Tensor, parts: int) -> None:
        super().__init__()
        self.hidden = hidden = embedding.shape[1]
        self.width = width = max(hidden // HEAD_SIZE, 1) * HEAD_SIZE
        for name, tensor in {
            "embedding": embedding,
            "output_rows": output_rows[tokens].float(),
            "logit_of": torch.full((len(embedding),), -1).index_copy(0, tokens, torch.arange(len(tokens))),
        }.items():
            self.register_buffer(name, tensor, persistent=False)
        self.register_buffer("tokens", tokens)
        self.register_buffer("feature_scales", torch.ones(parts, hidden))
        self.fc = nn.Linear(parts * hidden, hidden, bias=False)
        self.input_layernorm, self.hidden_norm, self.post_attention_layernorm, self.norm = (
            nn.RMSNorm(hidden, EPSILON) for _ in range(4)
        )
        self.q_proj, self.k_proj, self.v_proj = (nn.Linear(2 * hidden, width, bias=False) for _ in range(3))
        self.o_proj = nn.Linear(width, hidden, bias=False)
        self.gate_proj, self.up_proj = (nn.Linear(hidden, 2 * hidden, bias=False) for _ in range(2))
        self.down_proj = nn.Linear(2 * hidden, hidden, bias=False)

    @torch.no_grad()
    def start_from(self, norm: Tensor, features: Tensor) -> None:
        # At the model's own scale the first guesses would be sure and wrong, which takes long to unlearn.
        spread = ((self.output_rows - self.output_rows.mean(0)) * norm).norm(dim=1).mean()
        self.norm.weight.copy_(norm * FIRST_LOGIT_SPREAD / spread)
        self.down_proj.weight.zero_()
        # A few of a real model's features dwarf the rest.
        normed = functional.rms_norm(features, (self.hidden,), eps=EPSILON)
        self.feature_scales.copy_((normed.square().mean(0) + 1e-4).rsqrt())
        for linear in (self.fc, self.q_proj, self.v_proj, self.o_proj):
            nn.init.normal_(linear.weight, std=linear.in_features**-0.5)
        # A row learns of its own token only by attending to itself. Equal queries and keys make it do so.
        self.k_proj.weight.copy_(self.q_proj.weight)
        self.v_proj.weight[:, self.hidden :] *= 0.3
        self.v_proj.weight[:, : self.hidden] *= 2

    def fuse(self, features: Tensor) -> Tensor:
        normed = functional.rms_norm(features, (self.hidden,), eps=EPSILON)
        return self.fc((normed * self.feature_scales).flatten(1)).float()

    def pair(self, tokens: Tensor, states: Tensor) -> Tensor:
        return torch.cat([self.input_layernorm(self.embedding[tokens].float()), self.hidden_norm(states)], 1)

    def keys_and_values(self, pairs: Tensor, positions: Tensor) -> tuple[Tensor, Tensor]:
        return rotate(self.k_proj(pairs), positions), split(self.v_proj(pairs))

    def layer(self, pairs: Tensor, positions: Tensor, rows: Tensor, context: Context) -> Tensor:
        attended = context.attend(rotate(self.q_proj(pairs), positions), rows)
        states = pairs[:, self.hidden :] + self.o_proj(attended)
        normed = self.post_attention_layernorm(states)
        return states + self.down_proj(functional.silu(self.gate_proj(normed)) * self.up_proj(normed))

    def logits(self, states: Tensor) -> Tensor:
        return functional.linear(self.norm(states), self.output_rows).float()

    def published_tensors(self) -> dict[str, Tensor]:
        places = dict.fromkeys(["input_layernorm", "hidden_norm", "post_attention_layernorm"], "layers.0.")
        places |= dict.fromkeys(["q_proj", "k_proj", "v_proj", "o_proj"], "layers.0.self_attn.")
        places |= dict.fromkeys(["gate_proj", "up_proj", "down_proj"], "layers.0.mlp.")
        weights = {
            places.get(name.split(".")[0], "") + name: value for name, value in self.named_parameters()
        }
        weights |= {f"fc_norm.{part}.weight": scales for part, scales in enumerate(self.feature_scales)}
        weights["lm_head.weight"] = self.output_rows
        tensors = {name: value.detach().cpu().bfloat16() for name, value in weights.items()}
        if len(self.tokens) == len(self.embedding):
            return tensors
        return tensors | {
            "d2t": self.tokens.cpu() - torch.arange(len(self.tokens)),
            "t2d": self.logit_of.cpu() >= 0,
        }

    def published_config(self, model: str, layers: list[int]) -> dict[str, Any]:
        return {
            "architectures": ["Eagle3DraftModel"],
            "speculators_model_type": "eagle3",
            "speculators_config": {
                "algorithm": "eagle3",
                "default_proposal_method": "greedy",
                "proposal_methods": [{"proposal_type": "greedy", "speculative_tokens": 3}],
                "verifier": {"name_or_path": model, "architectures": []},
            },
            "draft_vocab_size": len(self.tokens),
            "eagle_aux_hidden_state_layer_ids": layers,
            "fc_norm": True,
            "norm_before_residual": True,
            "transformer_layer_config": {
                "model_type": "llama",
                "vocab_size": len(self.embedding),
                "hidden_size": self.hidden,
                "intermediate_size": self.up_proj.out_features,
                "num_hidden_layers": 1,
                "num_attention_heads": self.width // HEAD_SIZE,
                "num_key_value_heads": self.width // HEAD_SIZE,
                "head_dim": HEAD_SIZE,
                "hidden_act": "silu",
                "rms_norm_eps": EPSILON,
                "rope_theta": ROPE_THETA,
                "max_position_embeddings": 1 << 17,
                "sliding_window": WINDOW,
                "layer_types": ["sliding_attention"],
            },
        }
