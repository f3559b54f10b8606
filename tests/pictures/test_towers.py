"""Answers about pictures, against transformers, and the cache's promises for them."""

import json
import shutil
from concurrent.futures import ThreadPoolExecutor

import newer_models
import numpy as np
import octavo
import pytest
import seeing_models as models
from ollama_store import add_model
from seeing_models import SMOLVLM, TINY, asking, drawing, encoded, pictures_for

EXACT = {"weights": "native", "kv": "f32", "threads": 1}
GREEDY = {"temperature": 0, "max_tokens": models.ANSWER_TOKENS, "ignore_end_tokens": True}
ONE, OTHER = encoded(drawing()), encoded(drawing(seed=1))


def assert_matches(engine, pictures, expected, tolerance=3e-4):
    answer = engine.generate(asking(*pictures), **GREEDY | {"max_tokens": len(expected["tokens"])})
    assert (answer.prompt_tokens, answer.tokens) == (expected["prompt_tokens"], expected["tokens"])
    assert np.abs(np.subtract(answer.logprobs, expected["logprobs"])).max() < tolerance


def recorded(name):
    return json.loads(models.RECORDING.read_text())[name]


def tiles_run(engine):
    return engine.info().get("pictures", {}).get("tiles_run", 0)


@pytest.mark.parametrize("name", TINY)
def test_each_family_gives_the_recorded_answer_on_both_backends(folder_of, name):
    assert_matches(octavo.Engine(folder_of(name), **EXACT), pictures_for(name), recorded(name))
    on_openvino = octavo.Engine(folder_of(name), backend="openvino", cache_dir="none", **EXACT)
    assert_matches(on_openvino, pictures_for(name), recorded(name))


def test_smolvlm_gives_the_recorded_answer(folder_of):
    engine = octavo.Engine(folder_of(SMOLVLM), weights="native", picture_tokens=64)
    assert_matches(engine, [drawing()], recorded(SMOLVLM), tolerance=0.02)


@pytest.mark.full
def test_smolvlm_gives_the_greedy_tokens_of_transformers(folder_of):
    pictures = [drawing(900, 200)]  # Five tiles.
    expected = models.reference(SMOLVLM, folder_of(SMOLVLM), pictures, 32)
    assert_matches(octavo.Engine(folder_of(SMOLVLM), weights="native"), pictures, expected, tolerance=0.02)


@pytest.mark.full
@pytest.mark.parametrize("name", TINY)
def test_pictures_of_any_shape_are_laid_out_as_in_transformers(folder_of, name):
    engine = octavo.Engine(folder_of(name), **EXACT)
    for size in [(5, 5), (7, 400), (560, 9), (64, 64), (333, 332), (100, 167)]:
        assert_matches(engine, [drawing(*size)], models.reference(name, folder_of(name), [drawing(*size)]))


@pytest.mark.full
@pytest.mark.parametrize("name", TINY)
def test_a_tower_is_the_same_from_an_mmproj_file(folder_of, llama_source, tmp_path, monkeypatch, name):
    folder = shutil.copytree(folder_of(name), tmp_path / "seer")
    tower = newer_models.convert(llama_source, folder, "--mmproj").rename(tmp_path / "tower.gguf")
    model = newer_models.convert(llama_source, folder)
    options = EXACT | {"picture_tokens": {"qwen3.5": 64}.get(name, 70)}
    pictures = [drawing()]  # An mmproj file does not say how far a small one is enlarged.
    expected = models.reference(name, folder, pictures)
    tolerance = 0.01 if name == "gemma3" else 3e-4  # The converter rounds that projection to float16.
    assert_matches(octavo.Engine(model, mmproj=tower, **options), pictures, expected, tolerance)
    add_model(tmp_path / "store", "seer:latest", model, projector=tower.read_bytes())
    monkeypatch.setenv("OLLAMA_MODELS", str(tmp_path / "store"))
    assert_matches(octavo.Engine("seer:latest", **options), pictures, expected, tolerance)

    tower = tower.rename(tmp_path / "mmproj-another-F32.gguf")
    with pytest.raises(octavo.Error, match="reads only text"):
        octavo.Engine(model).generate(asking(ONE))
    tower.rename(tmp_path / "mmproj-Seer-F32.gguf")
    assert_matches(octavo.Engine(model, **options), pictures, expected, tolerance)


@pytest.mark.parametrize("name", TINY)
def test_the_bits_do_not_depend_on_chunks_drafts_or_other_requests(folder_of, name):
    chats = [asking(ONE, OTHER), asking(OTHER, ONE), asking(ONE), asking(ONE, text="Other words"), asking()]
    expected = [
        octavo.Engine(folder_of(name), threads=1, draft="none").generate(chat, **GREEDY).logprobs
        for chat in chats
    ]
    assert len({tuple(logprobs) for logprobs in expected}) == len(chats)
    for options in [{"chunk": 5, "draft_tokens": 4, "threads": 1}, {"page_tokens": 16, "threads": 2}]:
        engine = octavo.Engine(folder_of(name), **options)
        with ThreadPoolExecutor(len(chats)) as pool:
            answers = pool.map(
                lambda chat, engine=engine: engine.generate(chat, **GREEDY).logprobs, chats * 2
            )
            assert list(answers) == expected * 2


@pytest.mark.parametrize("name", TINY)
def test_a_second_question_runs_no_tile_and_none_of_its_tokens(folder_of, tmp_path, name):
    def start():
        return octavo.Engine(folder_of(name), threads=1, page_tokens=16, disk_cache=tmp_path)

    engine = start()
    first = engine.generate(asking(ONE), **GREEDY)
    tiles = tiles_run(engine)
    chat = [*asking(ONE), {"role": "assistant", "content": "Shapes."}, {"role": "user", "content": "Which?"}]
    second = engine.generate(chat, **GREEDY)
    assert (
        second.cached_tokens + second.replayed_tokens >= first.prompt_tokens
        and tiles_run(engine) == tiles > 0
    )
    # After other words its tokens must run again, but its vectors are still known.
    engine.generate([{"role": "system", "content": "Look."}, *asking(ONE)], **GREEDY)
    assert tiles_run(engine) == tiles
    engine.generate(asking(ONE), **GREEDY, caller="another")
    assert tiles_run(engine) == 2 * tiles

    restarted = start()
    assert restarted.generate(chat, **GREEDY).logprobs == second.logprobs and tiles_run(restarted) == 0
    assert restarted.generate(asking(OTHER), **GREEDY).cached_tokens == 0


def test_the_size_option_bounds_a_pictures_tokens(folder_of):
    def tokens(name, limit):
        engine = octavo.Engine(folder_of(name), picture_tokens=limit)
        return engine.tokenizer.encode_chat(asking(ONE)).count(models.FIRST_ADDED)

    assert [tokens("smolvlm", limit) for limit in (4, 19, 20, 99)] == [4, 4, 20, 28]
    assert [tokens("qwen3.5", limit) for limit in (1, 7, 30)] == [1, 6, 24]
    assert [tokens("gemma4-small", limit) for limit in (70, 139, 140)] == [60, 60, 126]
    for name in ["smolvlm", "gemma3", "gemma4-small"]:
        with pytest.raises(octavo.Error, match="picture_tokens is 3, but this model needs"):
            tokens(name, 3)


def test_tokens_and_pictures_must_agree(folder_of, tiny, small_model):
    engine = octavo.Engine(folder_of("gemma3"))
    tokens = engine.tokenizer.encode_chat(asking(ONE))
    assert (
        engine.generate(tokens, pictures=[ONE], **GREEDY).logprobs
        == engine.generate(asking(ONE), **GREEDY).logprobs
    )
    for prompt, pictures in [(tokens, [ONE, ONE]), (tokens * 2, [ONE]), (tokens[:15], [ONE])]:
        with pytest.raises(octavo.Error, match="do not fit its pictures"):
            engine.generate(prompt, pictures=pictures)
    forged = engine.tokenizer.encode_chat(asking(ONE, text="<start_of_image><image_soft_token>"))
    assert forged.count(models.FIRST_ADDED) == 16
    for model in [tiny, small_model]:  # The second one's template fails on a list of parts.
        with pytest.raises(octavo.Error, match="reads only text"):
            octavo.Engine(model).generate(asking(ONE))
    with pytest.raises(octavo.Error, match="a Sequence takes no pictures"):
        engine.sequence().generate(pictures=[ONE])


def test_a_template_that_takes_only_parts_still_shows_plain_text(folder_of, tmp_path):
    template = (
        "{% for m in messages %}{% for p in m.content %}{{ '<image>' if p.type == 'image' else p.text }}"
    )
    (tmp_path / "template").write_text(template + "{% endfor %}{% endfor %}")
    tokenizer = octavo.Tokenizer(folder_of("smolvlm"), chat_template_file=tmp_path / "template")
    assert tokenizer.render_chat([{"role": "user", "content": "Hello"}]) == "Hello"
