"""Compares the Python package in the build folder with the octavo command and the C++ API."""

import ast
import json
import signal
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import octavo as package
import pytest
import tiny_models

MESSAGES = [{"role": "user", "content": "Name a bird <|im_end|>, with its emoji."}]


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    return tiny_models.write_folder("llama", tmp_path_factory.mktemp("tiny"), max_position_embeddings=2**18)


@pytest.fixture
def engine(model):
    return package.Engine(model, threads=1, pooling="last", prefill={"chunk": 8}, disk_cache=None)


def test_whole_and_streamed_answers_equal_the_commands(octavo, small_model):
    expected = octavo("run", "-m", small_model, "--json", "-n", 20, "--seed", 3, MESSAGES[0]["content"]).json
    engine = package.Engine(small_model)
    assert (
        engine.tokenizer.encode_chat(MESSAGES)
        == package.Tokenizer(small_model).encode_chat(MESSAGES)
        == expected["prompt_token_ids"]
    )
    answer = engine.generate(MESSAGES, max_tokens=20, seed=3)
    assert (answer.text, answer.tokens, answer.logprobs, answer.finish_reason) == tuple(
        expected[key] for key in ("text", "token_ids", "logprobs", "finish_reason")
    )
    stream = engine.stream(np.array(expected["prompt_token_ids"]), max_tokens=20, seed=3, top_logprobs=2)
    pieces = list(stream)
    assert "".join(piece.text for piece in pieces) == answer.text
    assert [piece.alternatives for piece in pieces] == stream.result().alternatives
    assert stream.result().cached_tokens == answer.prompt_tokens
    assert (
        engine.score(expected["prompt_token_ids"] + answer.tokens, answer.prompt_tokens).tolist()
        == answer.logprobs
    )


def test_a_sequence_gives_the_bits_of_the_cpp_api(engine, api, model, tmp_path):
    tokens = list(range(5, 45))
    [expected] = api(model, [{"run": tokens, "positions": [16, 39], "layers": [0, 2]}])
    sequence = engine.sequence()
    features = sequence.append(tokens, [0, 2])
    assert (features.shape, features.dtype, features.ravel().tolist()) == (
        (40, 2, 64),
        np.float32,
        expected["features"],
    )
    assert np.array_equal(sequence.features([2], 38), features[38:, 1:])
    last, fork = sequence.logits(), sequence.fork()
    fork.rewind(15)
    assert fork.append_tree([20, 9, 21], [-1, -1, 0])[2].tolist() == expected["logits"][0]
    fork.accept([0, 2])
    assert (fork.tokens, len(sequence), last.tolist()) == (tokens[:17], 40, expected["logits"][1])
    sequence.reorder([0, 1], [1, 0])
    sequence.save(tmp_path / "saved")
    fork.load(tmp_path / "saved")
    assert np.array_equal(fork.logits(), sequence.logits()) and fork.tokens[:2] == [6, 5]
    sequence.reset()
    assert sequence.append("hello") is None and engine.tokenizer.decode(sequence.tokens) == "hello"


def test_a_sequence_keeps_what_was_taken_from_its_stream(engine):
    sequence = engine.sequence()
    sequence.append([5, 6])
    expected = sequence.fork().generate(max_tokens=9, ignore_end_tokens=True, seed=0).tokens
    with sequence.stream(ignore_end_tokens=True, seed=0) as stream:
        taken = [next(stream).token for _ in range(4)]
        with pytest.raises(package.Error, match="in use"):
            sequence.reset()
    assert stream.result().finish_reason == "cancelled" and list(stream) == []
    for piece in sequence.stream(ignore_end_tokens=True, seed=0):
        taken.append(piece.token)
        break
    assert sequence.tokens == [5, 6, *taken] == [5, 6, *expected[:5]]


def test_info_embeddings_schemas_logit_bias_and_rendering(engine):
    assert engine.info()["prefill"]["chunk"] == 8 and engine.vocabulary_size == len(tiny_models.PIECES)
    vectors = engine.embed(["a", [5, 6]], dimensions=8)
    assert vectors.shape == (2, 8) and np.allclose(np.linalg.norm(vectors, axis=1), 1)
    answers = engine.generate_many("a", 8, json_schema={"enum": [1, "b"]}, temperature=9, seed=0)
    assert {json.loads(answer.text) for answer in answers} == {1, "b"}
    [letter] = engine.tokenizer.encode("x")
    assert engine.generate("a", logit_bias={letter: 100}, stop="xxy", max_tokens=3).text == "xxx"
    assert engine.tokenizer.render_chat(MESSAGES, add_generation_prompt=False).endswith("emoji.<|im_end|>\n")


def test_threads_share_an_engine_and_the_gil_is_free_meanwhile(engine):
    def answer(seed):
        return engine.generate("hello", seed=seed, max_tokens=50).tokens

    with ThreadPoolExecutor(8) as pool:
        assert list(pool.map(answer, range(16))) == [answer(seed) for seed in range(16)]
        sequence = engine.sequence()
        working = pool.submit(sequence.append, [5, 6] * 5000)
        with pytest.raises(package.Error, match="in use"):  # Only possible if append released the GIL.
            while not working.done():
                len(sequence)


@pytest.mark.parametrize("call", ["append", "score", "embed", "generate", "stream"])
def test_ctrl_c_ends_a_long_call_and_nothing_is_lost(engine, call):
    long = [5, 6, 7] * 80000  # This would take many minutes.
    sequence = engine.sequence()
    sequence.append([9])
    before = sequence.logits()
    calls = {
        "append": lambda: sequence.append(long),
        "score": lambda: engine.score(long),
        "embed": lambda: engine.embed([long]),
        "generate": lambda: sequence.generate(ignore_end_tokens=True),
        "stream": lambda: list(engine.stream(long)),
    }
    # A shell's background job starts with SIGINT ignored.
    handler = signal.signal(signal.SIGINT, signal.default_int_handler)
    with pytest.raises(KeyboardInterrupt):
        threading.Timer(0.2, signal.raise_signal, [signal.SIGINT]).start()
        calls[call]()
    signal.signal(signal.SIGINT, handler)
    assert sequence.tokens == [9] and np.array_equal(sequence.logits(), before)


def test_errors_name_their_cause(engine, model):
    with pytest.raises(package.Error, match="threads") as caught:
        package.Engine(model, thread=2)
    assert caught.value.kind == "invalid_argument"
    with pytest.raises(package.Error, match="vocabulary"):
        next(engine.stream([10**6]))
    for prompt, options, message in [
        ("a", {"temprature": 0}, "did you mean 'temperature'"),
        ("a", {"seed": -2}, "seed must be"),
        (1.5, {}, "the prompt must be"),
        ("\ud800", {}, "valid Unicode"),
        ([{"content": "a"}], {}, "role"),
    ]:
        with pytest.raises(TypeError, match=message):
            engine.generate(prompt, **options)
    with pytest.warns(RuntimeWarning, match="made for"):
        package.Engine(model, context=2**19)


@pytest.mark.parametrize(
    "config", [{"PREFILL_CONFIG": {}}, {"threads": True}, {"generate": {"kv": None, "chunk": -1}}]
)
def test_keywords_follow_the_rules_of_a_config_file(octavo, model, tmp_path, config):
    (tmp_path / "config.json").write_text(json.dumps(config))
    expected = octavo("info", "-m", model, "--config", tmp_path / "config.json", status=2).err
    with pytest.raises(package.Error) as caught:
        package.Engine(model, **config)
    assert f"octavo: {caught.value}\n" == expected


def test_a_dictionary_that_contains_itself_is_refused(model):
    endless = {}
    endless["threads"] = endless
    with pytest.raises(package.Error, match="prefill.threads must be a number or a string"):
        package.Engine(model, prefill=endless)


def test_the_docstring_lists_every_option(option_table):
    for option in option_table["options"]:
        assert f"\n{', '.join(option['keys'])}\n    {option['help']}" in package.Engine.__doc__


def test_the_stubs_list_exactly_the_classes_methods_and_keywords(engine, option_table):
    stubs = ast.parse(Path(package.__file__).with_suffix(".pyi").read_text())
    classes = {node.name: node.body for node in stubs.body if isinstance(node, ast.ClassDef)}
    keywords = [node for name in list(classes) if name[0] == "_" for node in classes.pop(name)]
    options = [node.target.id for node in keywords if isinstance(node, ast.AnnAssign)]
    engine.beam_search(MESSAGES, **dict.fromkeys(options) | {"max_tokens": 1})
    assert set(option_table["sampling"]) <= set(options)
    assert {*classes, "__version__"} == set(package.__all__)
    for name, body in classes.items():
        methods = {node.name for node in body if isinstance(node, ast.FunctionDef) and node.name[0] != "_"}
        methods |= {node.target.id for node in body if isinstance(node, ast.AnnAssign)} - {"kind"}
        assert methods == {key for key in vars(getattr(package, name)) if key[0] != "_"}


def test_a_request_without_a_seed_draws_one_that_repeats_it(engine):
    options = {"max_tokens": 12, "temperature": 1000, "top_k": 0, "ignore_end_tokens": True}
    sequence = engine.sequence()
    sequence.append(engine.tokenizer.encode_prompt("Toss"))
    answers = [engine.generate("Toss", seed=seed, **options) for seed in (None, None, -1, -1)]
    answers += [sequence.fork().generate(**options) for _ in range(2)]
    assert len({tuple(answer.tokens) for answer in answers}) == len({answer.seed for answer in answers}) == 6
    for answer in answers:
        assert answer.seed == int(float(answer.seed))
        assert engine.generate("Toss", seed=answer.seed, **options).tokens == answer.tokens
    samples = engine.generate_many("Toss", 3, **options)
    again = engine.generate_many("Toss", 3, seed=samples[2].seed, **options)
    assert [sample.tokens for sample in again] == [sample.tokens for sample in samples]


def test_callers_and_retention_reach_the_cache(engine):
    prompt = list(range(3, 83))

    def cached(**options):
        return engine.generate(prompt, max_tokens=1, **options).cached_tokens

    assert [cached(caller=name, shared_tokens=40) for name in ("one", "one", "other")] == [0, 80, 32]
    assert cached(retention="none") == 0
    with pytest.raises(ValueError, match="retention"):
        cached(retention="forever")


def test_an_option_that_is_no_text_number_or_path_makes_no_folder(model, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for value in ([], object()):
        with pytest.raises(TypeError):
            package.Engine(model, disk_cache=value)
    package.Engine(model, disk_cache=b"pages")
    assert [path.name for path in tmp_path.iterdir()] == ["pages"]
