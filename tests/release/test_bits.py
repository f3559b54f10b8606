"""The exact bits of every family's logits. They are the same for every instruction set but `portable`."""

import json
import os
import subprocess
import sys

import numpy as np
import octavo
import pytest
from release import models
from release.recording import HERE, digest, without_new_keys

# It spans several pages and sliding windows, and ends inside a page.
PROMPT = [3 + (37 * n * n + 11 * n) % 258 for n in range(75)]
LONG_PROMPT = [3 + (29 * n * n + 7 * n) % 258 for n in range(230)]
# Every model runs with each type of weights and each type of KV. How they are paired varies with the model.
WEIGHTS, KV = ["q8", "q4", "native"], ["f16", "q8", "f32"]
SMALL = {"threads": 1, "cache_memory": "8M", "draft": "none"}
RELEASE_DEFAULTS = {"kv": "f16", **SMALL}


def bits_of(engine, prompt):
    sequence = engine.sequence()
    features = sequence.append(prompt, [0, 1])
    prefill = digest(sequence.logits(), engine.score(prompt))
    tree = sequence.append_tree([5, 6, 7, 8], [-1, -1, 0, 2])
    answer = sequence.generate(max_tokens=6, temperature=0, ignore_end_tokens=True)
    decoding = digest(answer.tokens, answer.logprobs, sequence.logits())
    return f"prefill {prefill}, decoding {decoding}, features and tree {digest(features, tree)}"


@pytest.mark.parametrize("name", models.MODELS)
def test_logits(model, pin, name):
    context = {"context": 256} if name.startswith("phi") else {}  # It chooses LongRoPE's long factors.
    shift = models.MODELS.index(name)
    precisions = [(WEIGHTS[n], KV[(n + shift) % 3]) for n in (0, 2)]  # q4 has other bits.
    for weights, kv in precisions:
        engine = octavo.Engine(model(name), weights=weights, kv=kv, **context, **SMALL)
        pin(f"weights {weights}, kv {kv}", bits_of(engine, PROMPT))
    for kv in ("f16", "auto"):
        for instruction_set in ("auto", "avx2"):
            engine = octavo.Engine(model(name), kv=kv, instruction_set=instruction_set, **context, **SMALL)
            pin(f"weights auto, kv {kv}", bits_of(engine, PROMPT))


def test_short_longrope_factors(model, pin):
    pin("bits", bits_of(octavo.Engine(model("phi3-longrope"), context=32, **RELEASE_DEFAULTS), PROMPT[:20]))


@pytest.mark.parametrize("name", ["llama", "gemma3", "qwen3-moe"])
@pytest.mark.parametrize("selection", ["peak", "published"])
def test_sparse_prefill(model, pin, name, selection):
    sparse = {"sparse": "xattention", "sparse_selection": selection, "sparse_threshold": 0.4}
    sizes = {"sparse_block": 16, "sparse_stride": 4, "sparse_tail": 16, "sparse_min_prompt": 0}
    for kv in [*KV, "auto"]:
        engine = octavo.Engine(model(name), kv=kv, **sparse, **sizes, **SMALL)
        answer = engine.generate(LONG_PROMPT, max_tokens=4, temperature=0, cache_salt="its own")
        assert answer.density < 1
        pin(f"kv {kv}", [answer.density, digest(answer.logprobs), bits_of(engine, LONG_PROMPT)])


@pytest.mark.parametrize("pooling", ["last", "mean", "weighted_mean", "max", "first"])
def test_embeddings(model, pin, pooling):
    pin(
        "bits",
        digest(
            octavo.Engine(model("qwen3"), pooling=pooling, **RELEASE_DEFAULTS).embed([PROMPT, PROMPT[:3]])
        ),
    )


# The release misread `norm_output: false`.
@pytest.mark.parametrize("name", [name for name in models.HEADS if name != "specforge-outputs"])
def test_draft_logits(model, pin, drafts, name):
    result = drafts(model("deep"), model(f"head-{name}"), PROMPT[:21])
    rows = sorted((row["root"], row["path"], row["logits"]) for row in result["rows"])
    pin("bits", [len(rows), digest(result["tokens"], *(np.float32(logits) for _, _, logits in rows))])


def test_the_models_do_not_depend_on_numpys_choice_of_instructions(recording):
    optional_features = np.show_config("dicts")["SIMD Extensions"]["found"]
    environment = {"NPY_DISABLE_CPU_FEATURES": " ".join(optional_features)}
    output = subprocess.check_output(
        [sys.executable, "-m", "release.models"], cwd=HERE.parent, env=os.environ | environment
    )
    for name, value in json.loads(output).items():
        recording.check(f"input {name}", value, "has other bytes with NumPy's baseline instructions")


def test_the_comparison_forgives_new_keys_and_nothing_else():
    recorded = {"a": [{"b": 1}], "c": None}
    assert without_new_keys({"a": [{"b": 1, "new": 2}], "c": None, "new": 3}, recorded) == recorded
    for changed in ({"a": [{"b": 2}], "c": None}, {"a": [{"b": 1}] * 2, "c": None}, {"a": [{"b": 1}]}):
        assert without_new_keys(changed, recorded) != recorded
