"""previous_response_id, and the scores of an echoed prompt."""

import json

import numpy as np
import openai
import pytest
from serving import WEATHER, write_scripted

TEXT = "The café opens at nine."


def test_a_previous_response_stands_for_the_whole_conversation(real):
    def create(**fields):
        return real.openai.responses.create(model="any", temperature=0, **fields)

    first = create(input="My name is Ada.", instructions="Be kind.")
    second = create(input="Say hello.", previous_response_id=first.id, max_output_tokens=30)
    third = create(input="What is my name?", previous_response_id=second.id, max_output_tokens=8, stream=True)
    third = list(third)[-1].response
    turns = ["My name is Ada.", first.output_text, "Say hello.", second.output_text, "What is my name?"]
    whole = [{"role": ["user", "assistant"][n % 2], "content": text} for n, text in enumerate(turns)]
    expected = create(input=whole, max_output_tokens=8)
    assert (third.output_text, third.usage.input_tokens) == (
        expected.output_text,
        expected.usage.input_tokens,
    )
    assert third.usage.input_tokens_details.cached_tokens >= second.usage.total_tokens - 1
    assert third.previous_response_id == second.id
    assert create(input="Go on.", previous_response_id=third.id, max_output_tokens=1).output_text


def test_a_call_is_answered_by_its_result_alone(scripted, template):
    call = [
        "<tool_call>",
        '\n{"name": "weather", "arguments": {"city": "Oslo", "days": 2}}\n',
        "</tool_call>",
    ]
    server = scripted(call, *template("hermes"))
    common = {"tools": [{"type": "function", **WEATHER}], "temperature": 0}
    first = server.post("/v1/responses", input="Weather?", **common)
    result = {"type": "function_call_output", "call_id": first["output"][0]["call_id"], "output": "Snow"}
    whole = [{"role": "user", "content": "Weather?"}, *first["output"], result]
    count = server.post("/v1/responses/input_tokens", input=whole, **common)["input_tokens"]
    later = server.post("/v1/responses", input=[result], previous_response_id=first["id"], **common)
    assert later["usage"]["input_tokens"] == count


def test_the_store_is_private_and_bounded(serve, random_model):
    server = serve(random_model)

    def create(text="Hi", **fields):
        return server.openai.responses.create(model="any", input=text, max_output_tokens=1, **fields).id

    unknown = [
        create(store=False),
        create(user="other"),
        create(extra_body={"cache_prompt": False}),
        "resp_0",
    ]
    unknown.append(oldest := create())
    create(previous_response_id=oldest)
    for _ in range(5):  # The model never sees a picture in the history, but it is stored.
        picture = {"type": "input_image", "image_url": "data:," + "A" * (14 << 20)}
        newest = create([{"role": "user", "content": [picture]}, {"role": "user", "content": "Hi"}])
    create(previous_response_id=newest)
    for name in unknown:
        with pytest.raises(openai.BadRequestError, match="not stored"):
            create(previous_response_id=name)


def test_an_echo_scores_the_prompt_as_generation_would(real):
    ids = real.post("/tokenize", content=TEXT)["tokens"]
    fields = {"prompt": TEXT, "echo": True, "logprobs": 2, "max_tokens": 2, "temperature": 0}
    [choice] = real.post("/v1/completions", **fields)["choices"]
    scores = choice["logprobs"]
    assert choice["text"].startswith(TEXT) and len(scores["tokens"]) == len(ids) + 2
    assert scores["token_logprobs"][0] is None and scores["top_logprobs"][0] is None
    assert scores["text_offset"][len(ids)] == len(TEXT)
    for at in range(1, len(ids)):
        forced = {"logit_bias": {ids[at]: 100}, "logprobs": 2, "max_tokens": 1, "temperature": 0}
        expected = real.post("/v1/completions", prompt=ids[:at], **forced)["choices"][0]["logprobs"]
        assert [scores[key][at] for key in ("token_logprobs", "top_logprobs")] == [
            expected[key][0] for key in ("token_logprobs", "top_logprobs")
        ]

    stream = real.request("/v1/completions", fields | {"stream": True}).text.split("\n\n")[:-2]
    parts = [json.loads(event[6:])["choices"][0]["logprobs"] for event in stream]
    assert {key: sum((part[key] for part in parts if part), []) for key in scores} == scores
    only = real.post("/v1/completions", **fields | {"prompt": [ids, ids[:1]], "max_tokens": 0})["choices"]
    np.testing.assert_equal(
        [one["logprobs"]["token_logprobs"] for one in only], [scores["token_logprobs"][:-2], [None]]
    )


def test_an_echo_lists_an_end_token_and_keeps_callers_apart(serve, tmp_path):
    server = serve(write_scripted(tmp_path / "silent", []))
    fields = {"prompt": [5] * 100, "max_tokens": 1, "temperature": 0}
    echo = server.post("/v1/completions", **fields, echo=True, logprobs=1, cache_salt="mine")
    assert len(echo["choices"][0]["logprobs"]["tokens"]) == 101
    assert server.post("/v1/completions", **fields)["timings"]["cache_n"] == 0
