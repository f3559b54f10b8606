"""A Python program that follows the release's docs/python.md and stubs, with every keyword by its name."""

from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import octavo
import pytest
from release.recording import digest

MESSAGES = [{"role": "user", "content": "Why is the sky blue?"}]
EVERY_KEYWORD = {
    "max_tokens": 6,
    "temperature": 0.9,
    "top_k": 30,
    "top_p": 0.9,
    "min_p": 0.01,
    "repetition_penalty": 1.1,
    "presence_penalty": 0.2,
    "frequency_penalty": 0.1,
    "seed": 7,
    "stop": ["never", "ever"],
    "ignore_end_tokens": True,
    "logit_bias": {40: 2.5},
    "top_logprobs": 2,
    "json_schema": None,
    "cache_salt": "salt",
    "dense": True,
}


@pytest.fixture
def engine(model):
    options = {"weights": "q8", "prefill": {"chunk": 512}, "generate": {"threads": 1}, "pooling": "last"}
    return octavo.Engine(model=model("llama"), cache_memory="8M", draft="none", kv="f16", **options)


def fields(answer):
    assert isinstance(answer, octavo.Generation)
    names = ["text", "tokens", "logprobs", "alternatives", "finish_reason", "prompt_tokens", "cached_tokens"]
    names += ["drafted_tokens", "prefill_ms", "decode_ms", "density"]
    return {name: getattr(answer, name) for name in names}


def array(values):
    assert isinstance(values, np.ndarray)
    return [str(values.dtype), values.shape, digest(values)]


def test_python_engine(engine, pin):
    assert isinstance(octavo.__version__, str)
    pin("facts", [engine.context, engine.vocabulary_size, engine.info()["model"]])
    pin("messages", fields(engine.generate(MESSAGES, max_tokens=6, seed=0)))
    pin("text", fields(engine.generate(prompt="Once", **EVERY_KEYWORD)))
    pin(
        "ids",
        fields(
            engine.generate(np.array([5, 6]), **dict.fromkeys(EVERY_KEYWORD) | {"max_tokens": 3, "seed": 0})
        ),
    )
    pin("many", [one.tokens for one in engine.generate_many(prompt=[5, 6], samples=3, max_tokens=4, seed=0)])
    pin("stop", engine.generate("a", stop="xx", logit_bias={engine.tokenizer.encode("x")[0]: 100}).tokens)
    schemas = [{"enum": ["yes", "no"]}, '{"type": "boolean"}']
    pin("schemas", [engine.generate(MESSAGES, json_schema=schema, seed=0).text for schema in schemas])
    pin("score", [array(engine.score("hello there")), array(engine.score(text=MESSAGES, first=3))])
    pin("embed", [array(engine.embed(["a", [5, 6]])), array(engine.embed(texts=iter(["a"]), dimensions=8))])
    with ThreadPoolExecutor(2) as pool:
        pin("threads", list(pool.map(lambda text: engine.generate(text, max_tokens=4, seed=0).tokens, "ab")))


def test_python_streams(engine, pin):
    pieces = list(engine.stream(prompt=MESSAGES, max_tokens=5, top_logprobs=1, seed=0))
    assert isinstance(pieces[0], octavo.Piece)
    pin("pieces", [[piece.token, piece.logprob, piece.text, piece.alternatives] for piece in pieces])
    with engine.stream(MESSAGES, max_tokens=5, seed=0) as stream:
        assert isinstance(stream, octavo.Stream)
        pin("result", fields(stream.result()))
    sequence = engine.sequence()
    sequence.append("Once")
    stream = sequence.stream(ignore_end_tokens=True, seed=0)
    next(stream)
    stream.close()
    pin("a closed stream's sequence", sequence.tokens)


def test_python_sequence(engine, pin):
    sequence = engine.sequence()
    assert isinstance(sequence, octavo.Sequence)
    assert sequence.append("The colour of the car is") is None
    logits = sequence.logits()
    pin("logits", [array(logits), engine.tokenizer.decode([logits.argmax()]), len(sequence)])
    pin("append", array(sequence.append(tokens=[7, 8], layers=[0, 2])))
    pin("features", [array(sequence.features([1])), array(sequence.features(layers=[1], first=20))])
    other = sequence.fork()
    pin("fork", fields(other.generate(max_tokens=8, seed=1)))
    other.rewind(size=6)
    pin("tree", array(other.append_tree(tokens=[10, 11, 12], parents=[-1, -1, 1])))
    other.accept(path=[1, 2])
    other.reorder(sources=[1, 2], destinations=[2, 1])
    other.save(path=Path("saved"))
    sequence.reset()
    assert len(sequence) == 0
    sequence.load(path="saved")
    pin("loaded", [sequence.tokens, array(sequence.logits())])


def test_python_tokenizer(model, pin):
    Path("all.jinja").write_text(
        "{{ messages | tojson }}{{ tools | tojson }}{{ mood }}{{ add_generation_prompt }}"
    )
    tokenizer = octavo.Tokenizer(model=model("llama"), chat_template_file="all.jinja")
    tokens = tokenizer.encode(text="hello <|im_end|>")
    pin("text", [tokens, tokenizer.encode_prompt(text="hello"), tokenizer.decode(tokens=tokens)])
    call = {"id": "1", "type": "function", "function": {"name": "clock", "arguments": '{"zone": 1}'}}
    chat = {
        "messages": [
            {"role": "assistant", "content": "Wait.", "tool_calls": [call]},
            {"role": "tool", "content": "<|im_end|>", "tool_call_id": "1"},
        ],
        "tools": [{"type": "function", "function": {"name": "clock"}}],
        "add_generation_prompt": False,
        "mood": "calm",
    }
    pin("chat", [tokenizer.render_chat(**chat), digest(tokenizer.encode_chat(**chat))])


def test_python_errors_and_warnings(engine, model, pin):
    kinds = []
    for call in [
        lambda: octavo.Engine(model("llama"), weights="q3"),
        lambda: octavo.Engine(model("llama"), wieghts="q4"),
        lambda: engine.generate(""),
        lambda: engine.generate([5] * 300),
        lambda: engine.sequence().load(model("llama") / "config.json"),
        lambda: engine.sequence().load("missing"),
    ]:
        with pytest.raises(octavo.Error) as caught:
            call()
        assert isinstance(caught.value, RuntimeError)
        kinds.append(caught.value.kind)
    pin("kinds", kinds)
    for keywords in ({"max_tokens": "many"}, {"max_tokns": 1}):
        with pytest.raises(TypeError):
            engine.generate("a", **keywords)
    with pytest.warns(RuntimeWarning):
        octavo.Engine(model("llama"), context=300)
