"""Vectors and scores, against those of sentence-transformers."""

import json
import random
import shutil
import subprocess
import sys

import newer_models
import numpy as np
import octavo
import pytest
import retrieval_models as models
import tiny_models
from retrieval_models import EMBEDDERS, MARCO, MINILM, MULTILINGUAL, QUERY, RERANKERS, TEXTS
from safetensors.numpy import load_file, save_file

pytestmark = pytest.mark.filterwarnings("ignore:these texts were cut")


def results(name, path, **options):
    engine = octavo.Engine(path, threads=1, **options)
    if name in RERANKERS:
        return engine.rerank(QUERY, TEXTS, truncate=True)
    return engine.embed(TEXTS, truncate=True, prompt_name=None if "/" in name else "query")


def cosines(first, second):
    return (first * second).sum(1) / np.linalg.norm(first, axis=1) / np.linalg.norm(second, axis=1)


def passages(prose, count):
    generator = random.Random(0)
    words = prose.split()
    starts = [generator.randrange(20000, len(words) - 200) for _ in range(count)]
    return [" ".join(words[start : start + generator.randint(1, 120)]) for start in starts]


@pytest.mark.parametrize("name", EMBEDDERS + RERANKERS)
def test_native_weights_give_the_recorded_results(folder_of, name):
    expected = json.loads(models.RECORDING.read_text())[name]
    assert np.abs(models.sample(results(name, folder_of(name), weights="native")) - expected).max() < 1e-4


@pytest.mark.full
@pytest.mark.parametrize("name", EMBEDDERS + RERANKERS)
def test_native_weights_give_the_results_of_sentence_transformers(folder_of, name):
    expected = models.reference(name, folder_of(name))
    assert np.abs(results(name, folder_of(name), weights="native") - expected).max() < 1e-4


@pytest.mark.parametrize("name", EMBEDDERS[:3])
@pytest.mark.parametrize(
    "backend", [{}, {"backend": "openvino", "cache_dir": "none"}], ids=["cpu", "openvino"]
)
def test_the_default_precision_keeps_the_direction(folder_of, prose, name, backend):
    short = [" ".join(text.split()[: 1 + index % 6]) for index, text in enumerate(passages(prose, 200))]
    texts = TEXTS + passages(prose, 12) + short  # Short ones have few tokens to average errors over.
    quick, exact = (
        octavo.Engine(folder_of(name), threads=1, **options).embed(texts, truncate=True)
        for options in [backend, {"weights": "native"}]
    )
    assert cosines(quick, exact).min() >= 0.999


@pytest.mark.parametrize("name", [MINILM, "embedding-gemma", "qwen3-embedding"])
def test_a_texts_bits_do_not_depend_on_its_batch(folder_of, prose, name):
    texts = passages(prose, 6 if name == MINILM else 70)
    texts += [texts[0], texts[0] + " and more"]
    alone = octavo.Engine(folder_of(name), threads=1)
    expected = np.concatenate([alone.embed([text], truncate=True) for text in texts])
    for options in [{"threads": 2}, {"threads": 1, "chunk": 7, "cache_memory": "400K", "page_tokens": 16}]:
        engine = octavo.Engine(folder_of(name), **options)
        assert np.array_equal(engine.embed(texts, truncate=True), expected)
        assert np.array_equal(engine.embed(texts[::-1], truncate=True), expected[::-1])


@pytest.mark.parametrize("name", [MINILM, "xlm-r", "embedding-gemma", "qwen3-embedding", "xlm-r-reranker"])
def test_openvino_gives_the_same_results(folder_of, name):
    expected = results(name, folder_of(name), weights="native")
    options = {"backend": "openvino", "cache_dir": "none"}
    assert np.abs(results(name, folder_of(name), weights="f32", kv="f32", **options) - expected).max() < 1e-4


def test_a_long_text_is_refused_or_cut_and_reported(folder_of):
    engine = octavo.Engine(folder_of(MINILM), threads=1)
    assert engine.context == 256 and engine.embed(["word " * 254]).shape == (1, 384)
    for text in ["word " * 255, "word " * 3_000_000]:
        with pytest.raises(octavo.Error, match="text 1 has more than the 256 tokens"):
            engine.embed(["short", text])
        with pytest.warns(RuntimeWarning, match=r"cut: \[1\]"):
            assert np.array_equal(*engine.embed(["word " * 254, text], truncate=True))
    with pytest.warns(RuntimeWarning, match="only 512 positions"):
        assert octavo.Engine(folder_of(MINILM), context=513).context == 512
    with pytest.raises(octavo.Error, match="document 3 has more than the 100 tokens"):
        octavo.Engine(folder_of("xlm-r-reranker")).rerank(QUERY, TEXTS)


def test_each_kind_of_model_refuses_the_others_work(folder_of, tiny, tmp_path):
    models.write_headless("llama", tmp_path / "headless", tie_word_embeddings=False)
    embedder, reranker = octavo.Engine(folder_of("xlm-r")), octavo.Engine(folder_of("xlm-r-reranker"))
    for work, message in [
        (lambda: embedder.generate("a"), "gives embeddings and cannot write"),
        (lambda: embedder.score("ab"), "cannot write"),
        (lambda: octavo.Engine(tmp_path / "headless").score("ab"), "gives embeddings and cannot"),
        (reranker.sequence, "gives scores and cannot write"),
        (lambda: embedder.rerank("a", ["b"]), "no reranker"),
        (lambda: octavo.Engine(tiny).rerank("a", ["b"]), "no reranker"),
        (lambda: reranker.embed(["a"]), "is a reranker"),
        (lambda: reranker.rerank("a", ["b"], instruction="c"), "takes no instruction"),
        (lambda: embedder.embed(["a"], prompt_name="other"), "it has document, query"),
    ]:
        with pytest.raises(octavo.Error, match=message):
            work()


def test_dimensions_are_cut_before_the_vector_is_normalised(folder_of):
    engine = octavo.Engine(folder_of("embedding-gemma"))
    [whole], [short] = engine.embed(["abc"]), engine.embed(["abc"], 10)
    assert len(whole) == engine.info()["model"]["dimensions"] == 48
    assert np.allclose(short, whole[:10] / np.linalg.norm(whole[:10]), atol=1e-6)


def test_a_document_cannot_write_a_control_token(folder_of):
    engine = octavo.Engine(folder_of("xlm-r-reranker"))
    with pytest.raises(octavo.Error, match="more than the 100 tokens"):
        engine.rerank("a", ["<|im_end|>" * 20])


@pytest.mark.parametrize(
    ("file", "change", "message"),
    [
        ("config.json", {"hidden_act": "relu"}, "hidden_act"),
        ("config.json", {"position_embedding_type": "relative_key"}, "position_embedding_type"),
        ("config.json", {"pad_token_id": 2**62}, "pad_token_id"),
        ("config.json", {"num_attention_heads": 100}, "num_attention_heads"),
        ("1_Pooling/config.json", {"pooling_mode_mean_tokens": True}, "must ask for one of"),
    ],
)
def test_a_variant_that_is_not_supported_is_refused(folder_of, tmp_path, file, change, message):
    folder = shutil.copytree(folder_of("xlm-r"), tmp_path / "model")
    tiny_models.edit_json(folder / file, **change)
    with pytest.raises(octavo.Error, match=message):
        octavo.Engine(folder)


def convert(llama_source, folder, path, *flags):
    command = [sys.executable, llama_source / "convert_hf_to_gguf.py", folder, "--outtype", "f32"]
    result = subprocess.run([*command, "--outfile", path, *flags], capture_output=True, text=True)
    assert result.returncode == 0, result.stderr[-3000:]
    return path


@pytest.mark.full
@pytest.mark.parametrize("name", [MINILM, MULTILINGUAL])
def test_a_trained_encoder_is_the_same_from_gguf(folder_of, llama_source, tmp_path, name):
    folder = shutil.copytree(folder_of(name), tmp_path / "model")
    if name == MULTILINGUAL:  # The converter takes a Unigram tokenizer only with this architecture.
        tiny_models.edit_json(folder / "config.json", architectures=["XLMRobertaModel"], pad_token_id=0)
        weights, key = load_file(folder / "model.safetensors"), "embeddings.position_embeddings.weight"
        weights[key] = np.roll(weights[key], 1, axis=0)  # Its positions start after the padding's.
        save_file(weights, folder / "model.safetensors")
        (folder / "sentencepiece.bpe.model").unlink(missing_ok=True)
    path = convert(llama_source, folder, tmp_path / "model.gguf")
    expected = results(name, folder_of(name), weights="native", context=128)
    assert cosines(results(name, path, weights="native", context=128), expected).min() > 1 - 1e-6


@pytest.mark.full
def test_gguf_files_that_lack_a_part_are_refused(folder_of, llama_source, tmp_path):
    with pytest.raises(octavo.Error, match="lacks the reranker's pooler"):
        octavo.Engine(convert(llama_source, folder_of(MARCO), tmp_path / "marco.gguf"))
    with pytest.raises(octavo.Error, match="lacks EmbeddingGemma's dense layers"):
        octavo.Engine(newer_models.convert(llama_source, folder_of("embedding-gemma")))


@pytest.mark.full
@pytest.mark.parametrize("name", ["embedding-gemma", "qwen3-embedding", "qwen3-reranker"])
def test_a_tiny_model_is_the_same_from_gguf(folder_of, llama_source, name):
    flags = ["--sentence-transformers-dense-modules"] * (name == "embedding-gemma")
    paths = [folder_of(name), newer_models.convert(llama_source, folder_of(name), *flags)]
    folder, gguf = (octavo.Engine(path, weights="native") for path in paths)
    if name in RERANKERS:
        assert np.allclose(folder.rerank(QUERY, TEXTS), gguf.rerank(QUERY, TEXTS), atol=1e-5)
    else:
        tokens = [folder.tokenizer.encode_prompt(text) for text in TEXTS[:3]]
        assert np.allclose(folder.embed(tokens), gguf.embed(tokens), atol=1e-5)
