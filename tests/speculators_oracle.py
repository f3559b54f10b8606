"""Runs a head in the speculators package, the makers of that layout."""

import json
import os
import sys
from unittest.mock import MagicMock

import numpy as np


def unrolled_logits(folder, features, tokens, embedding, steps):
    """[step, row, draft vocabulary]: row t starts from token t's features, and goes on along `tokens`."""
    os.environ["TORCH_COMPILE_DISABLE"] = "1"
    sys.modules.setdefault("speculators.train.data", MagicMock())  # its data loader, which needs servers
    import torch
    from safetensors.torch import load_file
    from speculators.models.eagle3 import Eagle3DraftModel, Eagle3SpeculatorConfig

    config = Eagle3SpeculatorConfig(**json.loads((folder / "config.json").read_text()))
    config.transformer_layer_config._attn_implementation = "eager"
    model = Eagle3DraftModel(config).float()
    weights = {"embed_tokens.weight": torch.as_tensor(embedding)} | load_file(folder / "model.safetensors")
    missing, unexpected = model.load_state_dict(weights, strict=False)
    assert not unexpected and all(name.startswith("verifier_") for name in missing), (missing, unexpected)

    logits = []
    model.lm_head.register_forward_hook(lambda _module, _inputs, output: logits.append(output[0].numpy()))
    ids = torch.tensor([tokens[1:]])
    with torch.no_grad():
        states = torch.tensor(features[:-1], dtype=torch.float32).flatten(1)[None]
        model(states, ids, torch.zeros_like(ids), ttt_steps=steps)
    return np.array(logits)
