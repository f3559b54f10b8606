"""An EAGLE-3 head, with the tensor names and the configuration of the speculators layout."""

import math
from dataclasses import dataclass, field
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional

HEAD_DIM = 64
EPSILON = 1e-5
FEATURE_EPSILON = 1e-4
ROPE_THETA = 10000.0
INITIAL_LOGIT_SPREAD = 2.0
INITIAL_EMBEDDING_GAIN = 2  # These two scale the halves of the value projection.
INITIAL_STATE_GAIN = 0.3
# The sliding window. Training answers are short, and attention would fail at distances that it never saw.
WINDOW = 256


def apply_rope(heads: Tensor, positions: Tensor) -> Tensor:
    """Splits [rows, heads * HEAD_DIM] into attention heads, [heads, rows, HEAD_DIM], and rotates them."""
    frequencies = ROPE_THETA ** -(torch.arange(0, HEAD_DIM, 2, device=heads.device) / HEAD_DIM)
    angles = positions[:, None] * frequencies
    low, high = split_heads(heads).chunk(2, -1)
    return torch.cat([low * angles.cos() - high * angles.sin(), high * angles.cos() + low * angles.sin()], -1)


def split_heads(heads: Tensor) -> Tensor:
    return heads.float().unflatten(1, (-1, HEAD_DIM)).transpose(0, 1)


@dataclass
class Context:
    """The keys and values that a row attends to: its answer's up to itself, then those of its own draft."""

    keys: Tensor  # [attention heads, all rows, HEAD_DIM], from draft depth 0.
    values: Tensor
    sizes: list[int]  # The number of rows in each answer.
    # Keys and values from each later draft depth, for the rows that are still being unrolled.
    drafted: list[tuple[Tensor, Tensor]] = field(default_factory=list)

    # These products are small and keep changing shape, so bfloat16 would only slow them down.
    @torch.autocast("cpu", enabled=False)
    def attend(self, queries: Tensor, rows: Tensor) -> Tensor:
        """`rows` holds each query's row in the batch, in ascending order."""
        queries = queries / math.sqrt(HEAD_DIM)
        starts = torch.tensor([0, *self.sizes], device=rows.device).cumsum(0)
        counts = torch.searchsorted(rows, starts).diff().tolist()
        drafted_scores = (
            torch.stack([(queries * keys).sum(-1) for keys, _ in self.drafted], -1) if self.drafted else None
        )
        mixed, drafted_weights, first = [], [], 0
        for start, answer_queries, keys, values in zip(
            starts,
            queries.split(counts, 1),
            self.keys.split(self.sizes, 1),
            self.values.split(self.sizes, 1),
            strict=False,
        ):
            chosen, size = slice(first, first + answer_queries.shape[1]), keys.shape[1]
            first = chosen.stop
            distances = (rows[chosen] - start)[:, None] - torch.arange(size, device=rows.device)
            masked = (distances < 0) | (distances + len(self.drafted) >= WINDOW)
            scores = answer_queries @ keys.mT + torch.where(masked, -math.inf, 0.0)
            if drafted_scores is not None:
                scores = torch.cat([scores, drafted_scores[:, chosen]], -1)
            weights, later = scores.softmax(-1).split([size, len(self.drafted)], -1)
            mixed.append(weights @ values)
            drafted_weights.append(later)
        result = torch.cat(mixed, 1)
        for weights, (_, values) in zip(torch.cat(drafted_weights, 1).unbind(-1), self.drafted, strict=True):
            result = result + weights[..., None] * values
        return result.transpose(0, 1).flatten(1)


class Head(nn.Module):
    """The embedding and LM head are the target model's, and frozen: a short run would only overfit them."""

    def __init__(self, embedding: Tensor, lm_head: Tensor, tokens: Tensor, layers: int) -> None:
        super().__init__()
        self.hidden = hidden = embedding.shape[1]
        self.width = width = max(hidden // HEAD_DIM, 1) * HEAD_DIM
        for name, tensor in {
            "embedding": embedding,
            "lm_head": lm_head[tokens].float(),
            "draft_id_of": torch.full((len(embedding),), -1).index_copy(0, tokens, torch.arange(len(tokens))),
        }.items():
            self.register_buffer(name, tensor, persistent=False)
        self.register_buffer("tokens", tokens)
        self.register_buffer("feature_scales", torch.ones(layers, hidden))
        self.fc = nn.Linear(layers * hidden, hidden, bias=False)
        self.input_layernorm, self.hidden_norm, self.post_attention_layernorm, self.norm = (
            nn.RMSNorm(hidden, EPSILON) for _ in range(4)
        )
        self.q_proj, self.k_proj, self.v_proj = (nn.Linear(2 * hidden, width, bias=False) for _ in range(3))
        self.o_proj = nn.Linear(width, hidden, bias=False)
        self.gate_proj, self.up_proj = (nn.Linear(hidden, 2 * hidden, bias=False) for _ in range(2))
        self.down_proj = nn.Linear(2 * hidden, hidden, bias=False)

    @torch.no_grad()
    def initialise(self, norm: Tensor, features: Tensor) -> None:
        # At the target model's scale the first predictions would be confident and wrong, which takes long to
        # unlearn.
        spread = ((self.lm_head - self.lm_head.mean(0)) * norm).norm(dim=1).mean()
        self.norm.weight.copy_(norm * INITIAL_LOGIT_SPREAD / spread)
        self.down_proj.weight.zero_()
        # A few channels of a real model's hidden states dwarf the rest, so each channel is scaled to unit
        # RMS.
        normed = functional.rms_norm(features, (self.hidden,), eps=EPSILON)
        self.feature_scales.copy_((normed.square().mean(0) + FEATURE_EPSILON).rsqrt())
        for linear in (self.fc, self.q_proj, self.v_proj, self.o_proj):
            nn.init.normal_(linear.weight, std=linear.in_features**-0.5)
        # A row's own token reaches it only through attention to itself. Equal query and key weights make it
        # attend there, and the values start out mostly from the token's embedding.
        self.k_proj.weight.copy_(self.q_proj.weight)
        self.v_proj.weight[:, self.hidden :] *= INITIAL_STATE_GAIN
        self.v_proj.weight[:, : self.hidden] *= INITIAL_EMBEDDING_GAIN

    def fuse(self, features: Tensor) -> Tensor:
        normed = functional.rms_norm(features, (self.hidden,), eps=EPSILON)
        return self.fc((normed * self.feature_scales).flatten(1)).float()

    def pair(self, tokens: Tensor, states: Tensor) -> Tensor:
        return torch.cat([self.input_layernorm(self.embedding[tokens].float()), self.hidden_norm(states)], 1)

    def keys_and_values(self, pairs: Tensor, positions: Tensor) -> tuple[Tensor, Tensor]:
        return apply_rope(self.k_proj(pairs), positions), split_heads(self.v_proj(pairs))

    def layer(self, pairs: Tensor, positions: Tensor, rows: Tensor, context: Context) -> Tensor:
        attended = context.attend(apply_rope(self.q_proj(pairs), positions), rows)
        states = pairs[:, self.hidden :] + self.o_proj(attended)
        normed = self.post_attention_layernorm(states)
        return states + self.down_proj(functional.silu(self.gate_proj(normed)) * self.up_proj(normed))

    def logits(self, states: Tensor) -> Tensor:
        return functional.linear(self.norm(states), self.lm_head).float()

    def published_tensors(self) -> dict[str, Tensor]:
        prefixes = dict.fromkeys(["input_layernorm", "hidden_norm", "post_attention_layernorm"], "layers.0.")
        prefixes |= dict.fromkeys(["q_proj", "k_proj", "v_proj", "o_proj"], "layers.0.self_attn.")
        prefixes |= dict.fromkeys(["gate_proj", "up_proj", "down_proj"], "layers.0.mlp.")
        weights = {
            prefixes.get(name.split(".")[0], "") + name: value for name, value in self.named_parameters()
        }
        weights |= {f"fc_norm.{part}.weight": scales for part, scales in enumerate(self.feature_scales)}
        weights["lm_head.weight"] = self.lm_head
        tensors = {name: value.detach().cpu().bfloat16() for name, value in weights.items()}
        if len(self.tokens) == len(self.embedding):
            return tensors
        return tensors | {
            "d2t": self.tokens.cpu() - torch.arange(len(self.tokens)),
            "t2d": self.draft_id_of.cpu() >= 0,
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
                "num_attention_heads": self.width // HEAD_DIM,
                "num_key_value_heads": self.width // HEAD_DIM,
                "head_dim": HEAD_DIM,
                "hidden_act": "silu",
                "rms_norm_eps": EPSILON,
                "rope_theta": ROPE_THETA,
                "max_position_embeddings": 1 << 17,
                "sliding_window": WINDOW,
                "layer_types": ["sliding_attention"],
            },
        }
