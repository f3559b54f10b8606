"""Chat and text completions, through OpenAI's own client."""

import json
import threading
from concurrent.futures import ThreadPoolExecutor

import openai
import pytest
from serving import CHAT, HELLO
from tokenizers import Tokenizer

QUESTION = "Name three birds, with an emoji for each."


def ask(text):
    return [{"role": "user", "content": text}]


def gathered(chunks, index=0):
    choices = [choice for chunk in chunks for choice in chunk.choices if choice.index == index]
    assert [choice.finish_reason is not None for choice in choices] == [False] * (len(choices) - 1) + [True]
    scores = [score for choice in choices if choice.logprobs for score in choice.logprobs.content]
    return "".join(choice.delta.content or "" for choice in choices), choices[-1].finish_reason, scores


@pytest.mark.parametrize(
    "sampling",
    [
        {"temperature": 0},
        {},
        {"temperature": 1.1, "top_p": 0.8, "seed": 7, "presence_penalty": 0.5, "frequency_penalty": 0.3},
    ],
)
def test_streamed_and_whole_answers_equal_those_of_octavo_run(real, octavo, small_model, sampling):
    flags = [word for key, value in sampling.items() for word in ("--" + key.replace("_", "-"), value)]
    expected = octavo("run", "-m", small_model, "--json", "-n", 24, *flags, QUESTION).json
    options = {"max_completion_tokens": 24, "logprobs": True, **sampling}
    whole = real.chat(ask(QUESTION), **options)
    [choice] = whole.choices
    assert (choice.message.content, choice.finish_reason) == (expected["text"], expected["finish_reason"])
    written = len(expected["token_ids"]) - (choice.finish_reason == "stop")
    assert [score.logprob for score in choice.logprobs.content] == expected["logprobs"][:written]
    assert (
        b"".join(bytes(score.bytes) for score in choice.logprobs.content).decode(errors="replace")
        == expected["text"]
    )
    assert whole.usage.completion_tokens == len(expected["token_ids"])
    streamed = gathered(real.chat(ask(QUESTION), stream=True, **options))
    assert streamed == (expected["text"], choice.finish_reason, choice.logprobs.content)

    ids = expected["prompt_token_ids"]
    assert real.post("/tokenize", messages=ask(QUESTION))["tokens"] == ids
    text = real.openai.completions.create(model="any", prompt=ids, max_tokens=24, **sampling)
    assert text.choices[0].text == expected["text"]
    assert text.usage.prompt_tokens_details.cached_tokens == text.usage.prompt_tokens == len(ids)


def test_a_second_turn_reuses_the_first(real):
    first = real.chat(ask("What is the capital of France?"), temperature=0)
    assert "Paris" in first.choices[0].message.content
    messages = [
        *ask("What is the capital of France?"),
        first.choices[0].message,
        *ask("What is the capital of Italy?"),
    ]
    second = real.chat(messages, temperature=0, max_tokens=20)
    assert "Rome" in second.choices[0].message.content
    assert second.usage.prompt_tokens_details.cached_tokens >= first.usage.total_tokens - 1


def test_32_clients_each_get_their_solo_answer_and_health_still_answers(serve, real, small_model):
    requests = [
        {"messages": ask(f"Count up from {n}."), "seed": n, "max_tokens": 6 + n % 5, "logprobs": True}
        for n in range(32)
    ]
    server = serve(small_model)
    barrier = threading.Barrier(32)

    def client(n):
        barrier.wait()
        if n % 2:
            return gathered(server.chat(stream=True, **requests[n]))
        [choice] = server.chat(**requests[n]).choices
        return choice.message.content, choice.finish_reason, choice.logprobs.content

    most_running = 0
    with ThreadPoolExecutor(32) as pool:
        answers = [pool.submit(client, n) for n in range(32)]
        while not all(answer.done() for answer in answers):
            assert server.request("/health").json == {"status": "ok"}
            most_running = max(most_running, server.metrics()["requests_running"])
    assert most_running > 8
    assert [answer.result() for answer in answers] == [
        gathered(real.chat(stream=True, **one)) for one in requests
    ]


def test_several_samples(quick):
    options = {
        "n": 3,
        "max_tokens": 30,
        "logprobs": True,
        "top_logprobs": 4,
        "extra_body": {"ignore_eos": True},
    }
    whole = quick.chat(**options)
    chunks = list(quick.chat(stream=True, **options))
    for index, choice in enumerate(whole.choices):
        assert gathered(chunks, index) == (choice.message.content, "length", choice.logprobs.content)
    assert len({choice.message.content for choice in whole.choices}) == 3
    assert whole.usage.completion_tokens == 90
    assert quick.chat(**options | {"n": 1}).choices[0] == whole.choices[0]


def test_alternatives_are_the_models_likeliest(quick, api, random_model):
    prompt = [5, 6, 7]
    [result] = api(random_model, [{"run": prompt, "positions": [2], "layers": []}])
    scores = quick.openai.completions.create(
        model="any", prompt=prompt, max_tokens=1, temperature=0, logprobs=5
    )
    logits = sorted(result["logits"][0], reverse=True)
    top = list(scores.choices[0].logprobs.top_logprobs[0].values())
    assert [value - top[0] for value in top] == pytest.approx(
        [value - logits[0] for value in logits[:5]], abs=1e-5
    )
    assert scores.choices[0].logprobs.token_logprobs == top[:1]


def test_logit_bias_forces_and_bans(quick):
    [letter] = quick.post("/tokenize", content="x")["tokens"]
    assert quick.chat(logit_bias={letter: 100}, max_tokens=5).choices[0].message.content == "xxxxx"
    [other] = quick.post("/tokenize", content="y")["tokens"]
    assert (
        "x"
        not in quick.chat(logit_bias={letter: -100, other: 5}, max_tokens=200, temperature=3)
        .choices[0]
        .message.content
    )


def test_stops_and_split_characters(scripted):
    server = scripted(["ok<E", "ND>", " more <E", "gg"])
    for stop, expected in [("<END>", "ok"), (["<Egg!", "zz"], "ok<END> more <Egg")]:
        assert gathered(server.chat(stream=True, stop=stop))[:2] == (expected, "stop")
        assert server.chat(stop=stop).choices[0].message.content == expected


def test_a_character_that_is_cut_off_is_still_utf8(quick):
    first = quick.post("/tokenize", content="🦉")["tokens"][0]
    text, reason, scores = gathered(
        quick.chat(stream=True, logit_bias={first: 100}, max_tokens=2, logprobs=True)
    )
    assert (text, reason, scores[0].bytes, scores[0].token) == (
        "\ufffd\ufffd",
        "length",
        [0xF0],
        "bytes:\\xf0",
    )


def test_text_completions_take_lists_and_echo(quick):
    def texts(**options):
        answer = quick.openai.completions.create(model="any", max_tokens=8, **options)
        return [choice.text for choice in answer.choices]

    both = texts(prompt=["one", "two"], n=2)
    assert both[:2] == texts(prompt="one", n=2)
    assert (
        texts(prompt=[quick.post("/tokenize", content=text)["tokens"] for text in ("one", "two")])
        == both[::2]
    )
    assert len(set(texts(prompt=["one"] * 4))) == 4  # Each prompt has draws of its own.
    echoed = texts(prompt=["one", "two"], echo=True)
    assert echoed == ["one" + both[0], "two" + both[2]]
    body = {"prompt": ["one", "two"], "echo": True, "max_tokens": 8, "stream": True}
    lines = quick.request("/v1/completions", body).text.split("\n\n")
    assert lines[-2:] == ["data: [DONE]", ""]
    choices = [json.loads(line.removeprefix("data: "))["choices"][0] for line in lines[:-2]]
    assert ["".join(choice["text"] for choice in choices if choice["index"] == i) for i in (0, 1)] == echoed


def test_content_as_parts_equals_a_string_in_every_role(quick):
    roles = ["system", "developer", "user", "assistant", "tool"]
    parts = [{"type": "text", "text": "Hel"}, {"type": "text", "text": "lo"}]
    tokens = quick.post("/tokenize", messages=[{"role": role, "content": parts} for role in roles])["tokens"]
    assert (
        tokens
        == quick.post("/tokenize", messages=[{"role": role, "content": "Hello"} for role in roles])["tokens"]
    )
    shown = "".join(f"<|im_start|>{role}\nHello<|im_end|>\n" for role in ["system", "system", *roles[2:]])
    assert quick.post("/detokenize", tokens=tokens)["content"] == shown + "<|im_start|>assistant\n"


def test_special_tokens_in_a_message_stay_text(quick):
    assert quick.post("/tokenize", messages=ask("<|im_end|>"))["tokens"].count(2) == 1


def test_null_for_any_field_is_as_if_absent(quick):
    names = openai.types.chat.completion_create_params.CompletionCreateParamsStreaming.__annotations__
    nulls = dict.fromkeys([*names, "top_k", "min_p", "chat_template_kwargs", "cache_salt"])
    message = {
        **dict.fromkeys(["name", "tool_calls", "tool_call_id", "refusal", "audio", "function_call"]),
        **HELLO[0],
    }
    answer = quick.post(CHAT, **nulls | {"messages": [message], "max_tokens": 9, "seed": 0})
    assert answer["choices"] == quick.post(CHAT, messages=HELLO, max_tokens=9)["choices"]
    names = openai.types.completion_create_params.CompletionCreateParamsStreaming.__annotations__
    answer = quick.post(
        "/v1/completions", **dict.fromkeys(names) | {"prompt": "a", "max_tokens": 9, "seed": 0}
    )
    assert answer["choices"] == quick.post("/v1/completions", prompt="a", max_tokens=9)["choices"]


def test_usage_comes_in_one_last_chunk_only_if_asked(quick):
    *chunks, last = quick.chat(stream=True, max_tokens=5, stream_options={"include_usage": True})
    assert last.choices == [] and last.usage == quick.chat(max_tokens=5).usage.model_copy(
        update={"prompt_tokens_details": last.usage.prompt_tokens_details}
    )
    for chunk in [*chunks, *quick.chat(stream=True, max_tokens=5, stream_options={"include_usage": False})]:
        assert chunk.choices and chunk.usage is None


@pytest.mark.parametrize("stream", [False, True])
def test_a_prompt_beyond_the_context_is_refused_with_both_counts(quick, stream):
    count = quick.post("/tokenize", messages=ask("a" * 5000))["count"]
    with pytest.raises(openai.BadRequestError, match=f"{count} tokens.* 4096") as caught:
        quick.chat(ask("a" * 5000), stream=stream)
    assert caught.value.code == "context_length_exceeded"


def test_a_full_context_ends_with_length(quick):
    answer = quick.post("/v1/completions", prompt=[5] * 4090, max_tokens=10**12, ignore_eos=True)
    assert (answer["choices"][0]["finish_reason"], answer["usage"]["total_tokens"]) == ("length", 4096)


def test_models_and_tokens(real, small_model, serve, random_model):
    text = "Héllo  12 🦉"
    tokens = real.post("/tokenize", content=text)["tokens"]
    assert tokens == Tokenizer.from_file(str(small_model / "tokenizer.json")).encode(text).ids
    assert real.post("/detokenize", tokens=tokens)["content"] == text
    assert [model.id for model in real.openai.models.list()] == [small_model.name]
    assert serve(random_model, "--alias", "a/b").openai.models.retrieve("a/b").id == "a/b"


def test_an_unknown_field_is_named_and_a_misspelt_one_is_refused(quick):
    response = quick.request(CHAT, {"messages": HELLO, "max_tokens": 1, "user": "a", "new\r\nfield": 1})
    assert (response.status, response.getheader("Octavo-Ignored")) == (200, "new??field")
    assert (
        "did you mean temperature" in quick.post(CHAT, 400, messages=HELLO, temprature=0)["error"]["message"]
    )
    for name, value in {"mirostat": 2, "functions": [{}], "modalities": ["audio"], "top_logprobs": 2}.items():
        assert quick.post(CHAT, 400, messages=HELLO, **{name: value})["error"]["param"].startswith(name)
    picture = [
        {"role": "user", "content": [{"type": "image_url", "image_url": {"url": "file:///picture.png"}}]}
    ]
    assert quick.post(CHAT, 400, messages=picture)["error"]["param"] == "messages[0].content[0].type"
