"""The settings that users of transformers and OpenVINO GenAI bring, and the generator."""

import re

import numpy as np
import octavo
import pytest
import tokenizers
from serving import write_scripted

STORY = "Once upon a time, there was a"
QUESTION = [{"role": "user", "content": "Name one colour."}]


@pytest.fixture(scope="module")
def real(small_model):
    return octavo.Engine(small_model, weights="native", kv="f32")


def test_steps_of_one_token_break_no_character_and_miss_no_stop_string(real):
    tokens = real.tokenizer.encode("Owl: 🦉<END>tail")
    generator = real.generator("Say:", stop="<END>")
    texts = [generator.force(token) for token in tokens if not generator.done]
    assert "".join(texts) == generator.finish().text == "Owl: 🦉" and texts.count("") >= 4

    options = {"max_tokens": 25, "seed": 4, "temperature": 1.3, "frequency_penalty": 0.3}
    expected, generator = real.generate(STORY, **options), real.generator(STORY, **options)
    assert "".join(generator) == expected.text and generator.finish().logprobs == expected.logprobs


def test_changed_logits_count_once(tiny):
    generator = octavo.Engine(tiny).generator([5, 6], temperature=0, ignore_end_tokens=True)
    generator.logits()[9] = 1e4
    assert generator.logits()[9] == 1e4
    generator.step(2)
    assert generator.tokens[0] == 9 and generator.logits().max() < 1e3


def test_the_ends_of_an_answer(tmp_path):
    engine = octavo.Engine(write_scripted(tmp_path / "model", ["One,", " two", "END", " three"]))
    greedy = {"temperature": 0, "max_tokens": 20}
    whole = engine.generate("a", **greedy)
    assert engine.generate("a", stop="oEN", keep_stop_string=True, **greedy).text == "One, twoEN"
    assert "".join(map(str, engine.stream("a", stop="oEN", keep_stop_string=True, **greedy))) == "One, twoEN"
    stopped = engine.generate("a", stop_token_ids={whole.tokens[2]}, ignore_end_tokens=True, **greedy)
    assert (stopped.text, stopped.tokens, stopped.finish_reason) == ("One, two", whole.tokens[:3], "stop")
    assert engine.generate("a", min_new_tokens=4, **greedy).tokens == whole.tokens
    assert len(engine.generate("a", min_new_tokens=5, **greedy).tokens) > 5
    for options, message in [
        ({"min_new_tokens": 21}, "max_tokens only"),
        ({"stop_token_ids": [-1]}, "names token"),
    ]:
        with pytest.raises(octavo.Error, match=message):
            engine.generate("a", **greedy, **options)


@pytest.mark.parametrize("size", [1, 2, 3])
def test_no_ngram_repeats(tiny, size):
    prompt = [5, 6, 7, 8]
    options = {
        "temperature": 0,
        "max_tokens": 60,
        "ignore_end_tokens": True,
        "logit_bias": {5: 50, 6: 40, 7: 30},
    }
    tokens = prompt + octavo.Engine(tiny).generate(prompt, no_repeat_ngram_size=size, **options).tokens
    ngrams = list(zip(*(tokens[at:] for at in range(size)), strict=False))
    assert len(set(ngrams)) == len(ngrams) > 60


def test_an_answer_matches_the_whole_regex(tiny):
    engine = octavo.Engine(tiny)
    for pattern in [r"\d{3}-[a-f]{2,4}", "yes|no", "(?i)é[xy]?", r"(ab|c){1,3}\.\n", r'"[^"\n]{2}"', "^a?$"]:
        for answer in engine.generate_many("a", 6, regex=pattern, temperature=50, top_k=0, seed=1):
            assert re.fullmatch(pattern, answer.text), (pattern, answer.text)
    for pattern in ["a)|(b", r"(a)\1", "a^b", "[a"]:
        with pytest.raises(octavo.Error, match="regex"):
            engine.generate("a", regex=pattern)
    # A constraint wins over bans that would leave it no token.
    assert engine.generate("a", regex="aaaa", no_repeat_ngram_size=1, min_new_tokens=9).text == "aaaa"


def test_a_batch_equals_its_prompts_alone(tiny):
    engine, options = octavo.Engine(tiny), {"max_tokens": 7, "seed": 2}
    for prompts in (["a", [5, 6], "hello"], [QUESTION, QUESTION * 2], []):
        expected = [engine.generate(prompt, **options).logprobs for prompt in prompts]
        assert [answer.logprobs for answer in engine.generate_batch(prompts, **options)] == expected
    for prompts in ("ab", QUESTION, ["a", QUESTION]):
        with pytest.raises(TypeError):
            engine.generate_batch(prompts)


def test_a_beam_search_refuses_what_it_cannot_apply(tiny):
    engine = octavo.Engine(tiny)
    for name, value in {
        "temperature": 1,
        "top_p": 0.5,
        "regex": "a",
        "beams": 0,
        "length_penalty": np.nan,
    }.items():
        with pytest.raises(octavo.Error, match=name):
            engine.beam_search("a", **{name: value})


@pytest.mark.full
@pytest.mark.parametrize(
    ("prompt", "beams", "settings"),
    [
        (STORY, 4, {}),
        (STORY, 3, {"no_repeat_ngram_size": 2, "repetition_penalty": 1.3}),
        (QUESTION, 4, {}),
        (QUESTION, 5, {"length_penalty": 0.0}),
        (QUESTION, 3, {"length_penalty": 2.0, "early_stopping": "never"}),
        (QUESTION, 4, {"early_stopping": True, "min_new_tokens": 9}),
        (QUESTION, 1, {"min_new_tokens": 20, "no_repeat_ngram_size": 2}),
    ],
)
def test_beams_and_bans_give_the_sequences_of_transformers(real, small_model, prompt, beams, settings):
    import torch
    import transformers

    tokens = real.tokenizer.encode(prompt) if prompt == STORY else real.tokenizer.encode_chat(prompt)
    model = transformers.AutoModelForCausalLM.from_pretrained(small_model, dtype=torch.float32)
    expected = model.generate(
        torch.tensor([tokens]),
        num_beams=beams,
        num_return_sequences=beams,
        max_new_tokens=24,
        do_sample=False,
        return_dict_in_generate=True,
        output_scores=True,
        **settings,
    )
    end = real.tokenizer.special_tokens["eos"]
    rows = [row[len(tokens) :] for row in expected.sequences.tolist()]
    rows = [row[: row.index(end) + 1] if end in row else row for row in rows]
    if beams == 1:
        assert [real.generate(tokens, temperature=0, max_tokens=24, **settings).tokens] == rows
        return
    found = real.beam_search(tokens, beams=beams, max_tokens=24, **settings)
    assert [answer.tokens for answer in found] == rows
    assert np.allclose([answer.score for answer in found], expected.sequences_scores, atol=1e-3)


def test_the_tokenizer_gives_its_vocabulary_and_special_ids(small_model):
    own, other = (
        octavo.Tokenizer(small_model),
        tokenizers.Tokenizer.from_file(f"{small_model}/tokenizer.json"),
    )
    assert {name: token for token, name in enumerate(own.vocabulary())} == other.get_vocab()
    assert len(own) == other.get_vocab_size()
    assert own.special_tokens == {"bos": 1, "eos": 2, "pad": 2, "unk": 0}
    tokens = own.encode_chat(QUESTION)
    for skips in (False, True):
        assert own.decode(tokens, skip_special_tokens=skips) == other.decode(
            tokens, skip_special_tokens=skips
        )


def test_the_final_message_can_be_continued(small_model):
    from transformers import AutoTokenizer

    messages = [*QUESTION, {"role": "assistant", "content": "It is"}]
    expected = AutoTokenizer.from_pretrained(small_model).apply_chat_template(
        messages, tokenize=False, continue_final_message=True
    )
    own = octavo.Tokenizer(small_model)
    assert own.render_chat(messages, continue_final_message=True) == expected
    assert own.encode_chat(messages, continue_final_message=True) == own.encode(expected)
    with pytest.raises(ValueError, match="exclude each other"):
        own.encode_chat(messages, add_generation_prompt=True, continue_final_message=True)
