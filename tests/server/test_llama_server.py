"""llama-server's routes, grammars and flags, and filling in the middle."""

import json
import random
import re
import urllib.request

import pytest
import tiny_models
from serving import CHAT, HELLO
from tokenizers import Tokenizer

COUNTING = {"prompt": "1, 2, 3,", "temperature": 0, "n_predict": 9}
QWEN = ["<|fim_prefix|>", "<|fim_suffix|>", "<|fim_middle|>", "<|repo_name|>", "<|file_sep|>"]


def events(response):
    return [json.loads(line[6:]) for line in response.text.splitlines() if line.startswith("data: ")]


def test_a_completion_is_the_same_whole_and_streamed(real):
    whole = real.post("/completion", **COUNTING, n_probs=3, return_tokens=True)
    assert (whole["content"], whole["stop_type"], whole["tokens_predicted"]) == (" 4, 5, 6,", "limit", 9)
    assert [token["id"] for token in whole["completion_probabilities"]] == whole["tokens"]
    pieces = events(real.request("/completion", COUNTING | {"stream": True}))
    assert "".join(piece["content"] for piece in pieces) == whole["content"]
    assert sum((piece["tokens"] for piece in pieces), []) == whole["tokens"]
    assert [piece["stop"] for piece in pieces] == [False] * 9 + [True]
    fields = ["content", "stopping_word", "generation_settings/n_predict", "absent", "content/absent"]
    stopped = real.post("/completion", **COUNTING, stop=["5"], response_fields=fields)
    assert stopped == {"content": " 4, ", "stopping_word": "5", "generation_settings/n_predict": 9}


def test_the_forms_of_a_prompt_and_of_a_bias(real):
    ids = real.post("/tokenize", content="1, 2,")["tokens"]
    forms = ["1, 2, 3,", [*ids, " 3,"], {"prompt_string": "1, 2, 3,"}]
    assert [one["content"] for one in real.post("/completion", **COUNTING | {"prompt": forms})] == [
        " 4, 5, 6,"
    ] * 3
    [four] = real.post("/tokenize", content="4", with_pieces=True)["tokens"]
    assert four["piece"] == "4"
    for bias in [[[four["id"], False]], [["x4", -100]], {"x4": -100}]:
        assert "4" not in real.post("/completion", **COUNTING, logit_bias=bias)["content"]
    for bias in [[[1]], [[1.5, 1]], [[None, 1]], [[10**9, 1]], {"9" * 30: 1}, {"": 1}, [["a", "b"]]]:
        assert "logit_bias" in real.post("/completion", 400, **COUNTING, logit_bias=bias)["error"]["message"]


def test_its_flags_set_defaults_that_a_request_overrides(serve, random_model):
    flags = "--temp 0.25 --repeat-penalty=1.5 -s 3 --n-predict 4 --ctx-size 300 -np 2 -a mine --jinja --no-ui"
    server = serve(random_model, *flags.split(), "--system-prompt", "--temp", "--ignore-eos")
    props = server.request("/props").json
    defaults = props["default_generation_settings"]
    assert (props["total_slots"], props["model_alias"], defaults["n_ctx"]) == (2, "mine", 300)
    assert props["chat_template"] == tiny_models.TEMPLATE and server.request("/").status == 404
    answer = server.post("/completion", prompt="Hi")
    assert answer["tokens_predicted"] == 4 and answer["generation_settings"] == defaults["params"]
    assert [defaults["params"][key] for key in ("temperature", "repeat_penalty", "seed")] == [0.25, 1.5, 3]
    own = server.post("/completion", prompt="Hi", temperature=1, n_predict=-1)
    assert own["generation_settings"]["temperature"] == 1 and own["truncated"]
    system = [{"role": "system", "content": "--temp"}, *HELLO]
    assert server.post("/apply-template", messages=HELLO)["prompt"] == server.rendered(messages=system)
    assert "--temp" not in server.rendered(messages=[{"role": "system", "content": "Mine"}, *HELLO])


def test_an_answer_follows_its_grammar(quick):
    grammar = '# A list.\nroot ::= item ("," item){1,3} "\\n"\n'
    grammar += 'item ::= [a-cé]{1,2} | "\\x41" [^\\x00-\\x2f:-\\U0010FFFF]'
    for seed in range(8):
        options = {"grammar": grammar, "seed": seed, "temperature": 2}
        chat = quick.post(CHAT, messages=HELLO, **options)["choices"][0]["message"]["content"]
        for text in [chat, quick.post("/completion", prompt="Hi", **options)["content"]]:
            assert re.fullmatch(r"([a-cé]{1,2}|A\d)(,([a-cé]{1,2}|A\d)){1,3}\n", text)
    for bad in [
        "root ::= (",
        'other ::= "a"',
        "root ::= missing",
        'root ::= "a',
        r'root ::= "\q"',
        "root ::= <x>",
        "root ::= @",
        "root ::= " + "(" * 50000,
    ]:
        assert "grammar" in quick.post("/completion", 400, prompt="Hi", grammar=bad)["error"]["message"]
    both = quick.post(CHAT, 400, messages=HELLO, grammar='root ::= "a"', json_schema={})
    assert "leave one out" in both["error"]["message"]


@pytest.mark.parametrize(
    ("grammar", "language"),
    [
        ('root ::= "<" gap ">"\ngap ::= | "a" ( | "b" | ) |\n', "<(ab?)?>"),
        ('root ::= true 1st Token\r\ntrue ::= "t" # "x"\r\n1st ::= "#"\r\nToken ::=\r\n  "."', r"t#\."),
        (r'root ::= "\x41b\[\-\]\u00e9" [+-] [\]^] [^\x00-\x60c-\U0010FFFF]', r"Ab\[-\]é[+-][]^][ab]"),
        ('root ::= . . "!"', "..!"),
        ("root ::= <|im_start|> <[70]> [ab]", r"<\|im_start\|>d[ab]"),
    ],
)
def test_gbnf_means_what_it_does_in_llama_cpp(quick, grammar, language):
    fields = {
        "prompt": "Hi",
        "grammar": grammar,
        "temperature": 5,
        "top_k": 0,
        "top_p": 1,
        "n": 30,
        "n_predict": 30,
    }
    texts = {answer["content"] for answer in quick.post("/completion", **fields)}
    assert all(re.fullmatch(language, text, re.S) for text in texts), texts
    assert len(texts) > 1 or language == r"t#\."


def test_a_grammar_can_exclude_a_token(quick):
    fields = {"prompt": "Hi", "temperature": 0, "logit_bias": [[70, 100], [71, 50]]}
    assert quick.post("/completion", grammar="root ::= . !<[70]>", **fields)["content"] == "de"


def test_the_grammars_that_llama_cpp_ships_compile(quick, llama_source):
    files = list((llama_source / "grammars").glob("*.gbnf"))
    assert len(files) >= 6
    for file in files:
        quick.post("/completion", prompt="Hi", n_predict=8, grammar=file.read_text(encoding="utf-8"))


def test_a_damaged_grammar_gets_an_answer_or_a_400(quick, llama_source):
    whole, generator = (llama_source / "grammars/json.gbnf").read_text(), random.Random(0)
    statuses = set()
    for _ in range(150):
        at = generator.randrange(len(whole))
        damage = generator.choice([*'"[]()|\\{}<>!#.é\n\0', "::=", "", "{9,1}", "<[99999999999999999999]>"])
        grammar = whole[:at] + damage + whole[at + generator.choice([0, 1, 9999]) :]
        statuses.add(
            quick.request("/completion", {"prompt": "Hi", "n_predict": 3, "grammar": grammar}).status
        )
    assert statuses == {200, 400}


def test_dry_and_a_windowed_penalty_break_a_loop(real):
    def goes_on(**options):
        loop = {"prompt": " red green blue" * 6, "temperature": 0, "n_predict": 3}
        return real.post("/completion", **loop, **options)["content"] == " red green blue"

    assert goes_on() and not goes_on(dry_multiplier=0.8)
    assert goes_on(dry_multiplier=0.8, dry_sequence_breakers=["ee", "lu"])
    assert goes_on(repeat_penalty=9, repeat_last_n=2) and not goes_on(repeat_penalty=9, repeat_last_n=3)


@pytest.mark.parametrize(
    ("names", "layout"),
    [
        (QWEN, "<|fim_prefix|>{0}<|fim_suffix|>{1}<|fim_middle|>"),
        (
            ["<｜fim▁begin｜>", "<｜fim▁hole｜>", "<｜fim▁end｜>"],
            "<｜fim▁begin｜>{0}<｜fim▁hole｜>{1}<｜fim▁end｜>",
        ),  # noqa: RUF001
        (["[PREFIX]", "[SUFFIX]"], "[SUFFIX]{1}[PREFIX]{0}"),
    ],
)
def test_every_api_fills_in_the_middle_with_the_models_own_tokens(serve, tmp_path, names, layout):
    size = len(tiny_models.PIECES) + len(names)
    folder = tiny_models.write_folder("llama", tmp_path / "coder", vocab_size=size)
    tokenizer = Tokenizer.from_file(str(folder / "tokenizer.json"))
    tokenizer.add_special_tokens(names)
    tokenizer.save(str(folder / "tokenizer.json"))
    server = serve(folder)
    options = {"temperature": 0, "max_tokens": 6}
    expected = server.post(
        "/completion", prompt=tokenizer.encode(layout.format("a = ", "\nb")).ids, **options
    )

    infill = server.post("/infill", input_prefix="a", prompt=" = ", input_suffix="\nb", **options)
    assert (infill["prompt"], infill["content"]) == (expected["prompt"], expected["content"])
    completion = server.post("/v1/completions", prompt="a = ", suffix="\nb", **options)
    generated = server.ollama.generate("any", "a = ", "\nb", options={"temperature": 0, "num_predict": 6})
    assert completion["choices"][0]["text"] == generated.response == expected["content"]
    assert "insert" in server.ollama.show("any").capabilities

    # A marker's name in the user's code stays text, and a marker from the model ends the answer.
    quoting = server.post("/infill", input_prefix=names[1], input_suffix="", **options)
    assert quoting["tokens_evaluated"] > expected["tokens_evaluated"]
    ended = server.post("/infill", input_prefix="a", input_suffix="", logit_bias=[[size - 1, 100]], **options)
    assert (ended["content"], ended["tokens_predicted"]) == ("", 1)

    extra = [{"filename": "x.py", "text": "import os\n"}]
    prompt = server.post("/infill", input_prefix="a", input_suffix="b", input_extra=extra, **options)[
        "prompt"
    ]
    assert ("<|file_sep|>" if names == QWEN else "") + "x.py\nimport os\n" in prompt


@pytest.mark.parametrize(
    ("route", "body"),
    [
        ("/completion", {"prompt": "ab " * 90, "n_predict": 4}),
        (CHAT, {"messages": [{"role": "user", "content": "ab " * 90}], "max_tokens": 4}),
        ("/v1/responses", {"input": "ab " * 90, "max_output_tokens": 4}),
    ],
)
def test_a_stream_reports_its_progress_and_timings(serve, random_model, route, body):
    server = serve(random_model, "--chunk", 64, "-t", 1, "--ignore-eos")
    body = body | {"stream": True, "return_progress": True, "timings_per_token": True, "verbose": True}
    for is_cached in [False, True]:
        lines = server.request(route, body).text.splitlines()
        stream = [json.loads(line[6:]) for line in lines if line.startswith("data: {")]
        steps = [event["prompt_progress"] for event in stream if "prompt_progress" in event]
        total, processed = steps[0]["total"], [step["processed"] for step in steps]
        assert {step["cache"] for step in steps} == {processed[0]} == {total - 1 if is_cached else 0}
        assert processed == sorted(set(processed)) and processed[-1] == total
        counts = [event["timings"]["predicted_n"] for event in stream if "timings" in event]
        assert len(counts) > 1 and counts == sorted(counts) and counts[-1] == 4
        assert "ab ab" in stream[-1]["__verbose"]["prompt"]


def test_several_addresses_and_aliases(serve, random_model):
    flags = ["--host", "127.0.0.1, 127.0.0.2", "--alias", "zed,Code", "--tags", "chat, small", "--verbose"]
    server = serve(random_model, *flags, "--allow-pull")
    with urllib.request.urlopen(f"http://127.0.0.2:{server.port}/v1/models") as response:
        [card] = json.load(response)["data"]
    assert (card["id"], card["aliases"], card["tags"]) == ("Code", ["zed", "Code"], ["chat", "small"])
    answer = server.post(CHAT, model="ZED", messages=HELLO, max_tokens=1)
    assert (
        answer["__verbose"]["prompt"] == server.post("/apply-template", model="zed", messages=HELLO)["prompt"]
    )
    assert "__verbose" not in server.post(CHAT, model="code", messages=HELLO, max_tokens=1, verbose=False)
    server.post(CHAT, 404, model="other", messages=HELLO)
