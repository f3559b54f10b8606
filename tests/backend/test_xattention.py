"""XAttention against a plain NumPy version of the published algorithm, and of the peak selection."""

import json
import subprocess

import numpy as np
import pytest

HEADS, KV_HEADS, SIZE = 4, 2, 32


def softmax(scores):
    weights = np.exp(scores - scores.max(axis=-1, keepdims=True))
    return weights / weights.sum(axis=-1, keepdims=True)


def block_masses(q, k, block, stride, published):
    groups, each = len(q) // stride, block // stride
    reversed_queries = q.reshape(groups, stride, SIZE)[:, ::-1]
    if published:
        scores = reversed_queries.reshape(groups, -1) @ k.reshape(groups, -1).T / stride
    else:
        turned = [np.roll(queries, -(i % each), axis=0) for i, queries in enumerate(reversed_queries)]
        scores = np.einsum("isd,jsd->ijs", turned, k.reshape(groups, stride, SIZE)).max(axis=-1)
    weights = softmax(np.where(np.tri(groups, dtype=bool), scores / np.sqrt(SIZE), -np.inf))
    return weights.reshape(groups // each, each, groups // each, each).sum(axis=(1, 3))


def select(masses, own, threshold, published):
    kept = {0, own} if published else {0, *range(max(own - 2, 0), own + 1)}
    others = sorted(set(range(own)) - kept, key=lambda b: -masses[b])
    mass = masses[list(kept)].sum() if published else 0
    goal = threshold * (masses.sum() if published else masses[others].sum())
    for b in others:
        if mass < goal:
            kept.add(b)
            mass += masses[b]
    return sorted(kept)


def reference(q, k, v, block, stride, threshold, published):
    """The kept blocks as [query block, head], and the result. A last block that is not whole is dense."""
    whole = len(q) // block * block
    kept, out = [[] for _ in range(whole // block)], np.empty_like(q)
    for head in range(HEADS):
        keys, values = k[:, head * KV_HEADS // HEADS], v[:, head * KV_HEADS // HEADS]
        seen = np.tri(len(q), dtype=bool)
        for own, masses in enumerate(block_masses(q[:whole, head], keys[:whole], block, stride, published)):
            kept[own].append(select(masses, own, threshold, published))
            seen[own * block : (own + 1) * block] &= np.isin(np.arange(len(q)) // block, kept[own][-1])
        out[:, head] = softmax(np.where(seen, q[:, head] @ keys.T / np.sqrt(SIZE), -np.inf)) @ values
    return kept, out


def tensors(tokens, block):
    """Each block has its own direction, so that the blocks' attention masses differ widely."""
    random = np.random.RandomState(block)

    def one(heads):
        directions = np.repeat(random.normal(size=(tokens // block + 1, heads, SIZE)), block, axis=0)[:tokens]
        return (directions + random.normal(size=(tokens, heads, SIZE))).round(3)

    return one(HEADS), one(KV_HEADS), one(KV_HEADS)


@pytest.fixture
def probe(build_dir):
    def run(q, k, v, **settings):
        request = {"q": q.tolist(), "k": k.tolist(), "v": v.tolist(), "kv": "f32", "instruction_set": "auto"}
        answer = subprocess.check_output(
            [build_dir / "tests/sparse_probe"], input=json.dumps({**request, **settings}).encode()
        )
        result = json.loads(answer)
        return result["kept"], np.reshape(result["out"], q.shape)

    return run


@pytest.mark.parametrize("published", [True, False])
@pytest.mark.parametrize(
    ("block", "stride", "threshold"), [(16, 16, 0.8), (32, 2, 0.95), (48, 4, 0), (64, 8, 0.9), (256, 16, 0.6)]
)
def test_masks_and_results_are_the_references_whole_or_in_chunks(probe, block, stride, threshold, published):
    tokens = max(700, 7 * block + 5)
    q, k, v = tensors(tokens, block)
    settings = {"block": block, "stride": stride, "threshold": threshold, "published": published}
    expected_kept, expected_out = reference(q, k, v, **settings)
    assert any(len(blocks) <= own for own, heads in enumerate(expected_kept) for blocks in heads)
    for chunk, instruction_set in [(tokens, "auto"), (3 * block, "portable")]:
        kept, out = probe(q, k, v, **settings, chunk=chunk, instruction_set=instruction_set)
        assert kept == expected_kept
        assert np.abs(out - expected_out).max() < 1e-4


@pytest.mark.parametrize("distance", range(256, 264))
def test_the_default_finds_a_head_that_copies_from_any_distance(probe, distance):
    k, v = np.random.RandomState(distance).normal(size=(2, 1024, KV_HEADS, SIZE)).round(3)
    q = 3 * np.roll(k, distance, axis=0).repeat(HEADS // KV_HEADS, axis=1)
    kept, _ = probe(q, k, v, block=64, stride=8, threshold=0.2, published=False, chunk=1024)
    for own in range(12, 16):
        assert kept[own] == [[0, own - 4, own - 2, own - 1, own]] * HEADS


def test_an_8_bit_cache_chooses_nearly_the_same_blocks(probe):
    q, k, v = tensors(700, 32)
    settings = {"block": 32, "stride": 8, "threshold": 0.9, "published": False}
    expected_kept, expected_out = reference(q, k, v, **settings)
    kept, out = probe(q, k, v, **settings, chunk=128, kv="q8")
    same = [a == b for pair in zip(kept, expected_kept, strict=True) for a, b in zip(*pair, strict=True)]
    assert np.mean(same) > 0.9
    assert np.linalg.norm(out - expected_out) < 0.05 * np.linalg.norm(expected_out)


def test_the_commands_report_the_page_size_and_the_density(octavo, tiny):
    sparse = ["-m", tiny, "--sparse", "xattention", "--json"]
    pages = [octavo("info", *flags).json["cache"]["groups"][0] for flags in (["-m", tiny, "--json"], sparse)]
    assert [(page["page_tokens"], page["page_bytes"]) for page in pages] == [(32, 7168), (64, 14336)]
    text = "".join(np.random.RandomState(0).choice(list("abcdefgijk"), 250))
    sparse += ["--sparse-block", 16, "--sparse-tail", 8, "--sparse-threshold", 0.3]
    for command in (["run", "--raw", text, "-n", 1], ["perplexity", text], ["bench", "-p", 200, "-n", 0]):
        assert octavo(*command, *sparse).json["density"] == 1  # too short to gain
        assert 0.3 < octavo(*command, *sparse, "--sparse-min-prompt", 100).json["density"] < 0.9


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["--backend", "openvino", "--cache-dir", "none"], "has no sparse attention"),
        (["--sparse-threshold", "1.1"], "from 0 to 1"),
        (["--sparse-threshold", "nan"], "from 0 to 1"),
        (["--sparse-stride", 3], "2 or 4 or 8 or 16"),
        (["--sparse-block", 24], "multiple of 16"),
        (["--sparse-block", 64, "--page-tokens", 32], "a page is a block"),
    ],
)
def test_a_wrong_setting_is_refused(octavo, tiny, flags, message):
    assert message in octavo("info", "-m", tiny, "--sparse", "xattention", *flags, status=2).err


def test_a_setting_without_the_method_is_refused(octavo, tiny):
    assert "no effect" in octavo("info", "-m", tiny, "--sparse-threshold", 0.5, status=2).err
