"""Embeddings, against transformers' last hidden states as recorded and live."""

import json

import numpy as np
import pytest
import record_transformers
import tiny_models

FLOAT = ["--weights", "native", "--kv", "f32"]
FLAGS = {
    "last": "lasttoken",
    "mean": "mean_tokens",
    "weighted_mean": "weightedmean_tokens",
    "max": "max_tokens",
    "first": "cls_token",
}


def write_embedder(folder, kind, modules=("Pooling", "Normalize"), **changes):
    """Stored like Qwen3-Embedding: with no LM head, and no prefix on its tensors' names."""
    weights = tiny_models.make_weights("qwen3", {**tiny_models.COMMON, **tiny_models.MODELS["qwen3"]})
    bare = {
        name.removeprefix("model."): values for name, values in weights.items() if name != "lm_head.weight"
    }
    tiny_models.write_folder("qwen3", folder, bare, **changes)
    listed = [
        {"path": f"{n}_{name}" if n else "", "type": f"sentence_transformers.models.{name}"}
        for n, name in enumerate(["Transformer", *modules])
    ]
    (folder / "modules.json").write_text(json.dumps(listed))
    (folder / "1_Pooling").mkdir()
    (folder / "1_Pooling/config.json").write_text(
        json.dumps({f"pooling_mode_{flag}": name == kind for name, flag in FLAGS.items()})
    )
    return folder


def pooled(states, kind):
    weights = np.arange(1, len(states) + 1) if kind == "weighted_mean" else None
    return {"last": states[-1], "first": states[0], "max": states.max(0)}.get(
        kind, np.average(states, 0, weights)
    )


def unit(vector):
    return vector / np.linalg.norm(vector)


def embed(server, given, **options):
    return np.array(
        [
            item.embedding
            for item in server.openai.embeddings.create(
                model="any", input=given, encoding_format="float", **options
            ).data
        ]
    )


@pytest.fixture(scope="module", params=["recorded", pytest.param("live", marks=pytest.mark.full)])
def states(request, tmp_path_factory):
    if request.param == "recorded":
        return np.array(json.loads(record_transformers.RECORDING.read_text())["qwen3, states"])
    return record_transformers.last_states(write_embedder(tmp_path_factory.mktemp("live"), "last"))


@pytest.mark.parametrize("kind", FLAGS)
def test_each_pooling_matches_transformers(serve, tmp_path, states, kind):
    tokens = record_transformers.EMBEDDED
    server = serve(write_embedder(tmp_path / "a", kind), *FLOAT, "--chunk", 2)
    expected = [unit(pooled(states, kind)), unit(pooled(states[:3], kind))]
    vectors = embed(server, [tokens, tokens[:3]])
    np.testing.assert_allclose(vectors, expected, atol=2e-5)
    np.testing.assert_allclose(embed(server, tokens, dimensions=10)[0], unit(expected[0][:10]), atol=5e-5)
    server = serve(write_embedder(tmp_path / "b", kind, ["Pooling"]), *FLOAT)
    np.testing.assert_allclose(embed(server, tokens)[0], pooled(states, kind), atol=1e-4)


def test_gguf_names_its_pooling(serve, tmp_path, states):
    tiny_models.write_gguf("qwen3", tmp_path / "model.gguf", pooling_type=3)
    vector = embed(serve(tmp_path / "model.gguf", *FLOAT), record_transformers.EMBEDDED)[0]
    np.testing.assert_allclose(vector, unit(states[-1]), atol=2e-5)


def test_a_vector_has_the_same_bits_in_any_batch_and_encoding(quick):
    texts = [f"text number {n} " * (n % 7 + 1) for n in range(150)]
    together = quick.post("/v1/embeddings", input=texts)
    assert together["usage"]["prompt_tokens"] == sum(len(text) for text in texts)
    for n in (0, 64, 149):
        assert together["data"][n] == {
            "object": "embedding",
            "index": n,
            "embedding": quick.post("/v1/embeddings", input=texts[n])["data"][0]["embedding"],
        }
    # The client asks for base64 by itself, which its strict validation would reject.
    lenient = quick.openai.copy(_extra_kwargs={"_strict_response_validation": False})
    assert (
        lenient.embeddings.create(model="any", input=texts[0]).data[0].embedding
        == together["data"][0]["embedding"]
    )


def test_refusals_name_the_remedy(serve, quick, real, tmp_path):
    def refusal(server, path="/v1/embeddings", **body):
        return server.post(path, 400, **body)["error"]["message"]

    assert "set pooling" in refusal(real, input="a")
    assert "text 1 has more than the 4096 tokens" in refusal(quick, input=["a", "a" * 5000])
    assert "input[1] is empty" in refusal(quick, input=["a", ""])
    assert "from 1 to 64" in refusal(quick, input="a", dimensions=65)
    server = serve(write_embedder(tmp_path / "dense", "mean", ["Pooling", "Dense"]))
    assert "2_Dense has neither" in refusal(server, input="a")
    assert "cannot write" in refusal(server, "/v1/completions", prompt="a")
