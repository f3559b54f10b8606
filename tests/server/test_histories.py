"""An agent's conversation goes on whatever is in its history, and nothing in it is dropped unnamed."""

import json

import pytest
from serving import CHAT, HELLO, WEATHER

TOOLS = [{"type": "function", "function": WEATHER}]
PICTURE = {"type": "image_url", "image_url": {"url": "data:image/png;base64,AAAA"}}
STRICT_TEMPLATES = [
    "mistralai-Mistral-Nemo-Instruct-2407.jinja",
    "hermes",
    "qwen-xml",
    "llama3",
]


def say(role, content, **more):
    return {"role": role, "content": content, **more}


def calling(arguments):
    call = {"id": "call_1", "type": "function", "function": {"name": "weather", "arguments": arguments}}
    return say("assistant", "", tool_calls=[call])


def result(content):
    return say("tool", content, tool_call_id="call_1")


# Each has the words that the prompt must show.
HISTORIES = {
    "a past call": ([*HELLO, calling('{"city": "Lyon"}'), result("fog")], ["Lyon", "fog"]),
    "broken arguments": ([*HELLO, calling('{"city": "Ly'), result("bad JSON")], ["Ly", "bad JSON"]),
    "a picture": ([*HELLO, calling("{}"), result([PICTURE])], ["picture is left out"]),
    "a later system message": (
        [*HELLO, say("assistant", "Hi"), say("system", "Be terse"), say("user", "Why?")],
        ["Be terse", "Why?"],
    ),
    "two user turns": ([say("user", "First"), say("user", "Second")], ["First", "Second"]),
    "a result without a call": ([*HELLO, result("stray")], ["stray"]),
    "a call without a result": ([*HELLO, calling('{"city": "Lyon"}'), say("user", "Stop")], ["Lyon", "Stop"]),
    "half a character": ([say("user", "cut \ud83d")], ["cut \ufffd"]),
}


@pytest.mark.parametrize("name", STRICT_TEMPLATES)
def test_the_prompt_shows_each_history(serve, random_model, template, name):
    server = serve(random_model, "-t", 1, *template(name))
    for case, (messages, words) in HISTORIES.items():
        tokens = server.post("/tokenize", messages=messages, tools=TOOLS)["tokens"]
        prompt = server.post("/detokenize", tokens=tokens)["content"]
        assert all(word in prompt for word in words), (case, prompt)
        answer = server.post(CHAT, messages=messages, tools=TOOLS, max_tokens=1)
        assert answer["usage"]["prompt_tokens"] == len(tokens)
    for change in ["broken_arguments_shown", "picture_left_out", "lone_surrogate_replaced"]:
        assert change in server.log()


def test_a_past_call_is_shown_though_the_template_ignores_calls(serve, random_model, tmp_path):
    (tmp_path / "t.jinja").write_text(
        '{{ tools | tojson }}Write <tool_call>{"name": N, "arguments": A}</tool_call>'
        "{% for m in messages %}{{ m.content }}{% endfor %}"
    )
    server = serve(random_model, "--chat-template-file", tmp_path / "t.jinja")
    prompt = server.rendered(messages=HISTORIES["a past call"][0], tools=TOOLS)
    assert '"arguments": {"city": "Lyon"}}' in prompt


def test_invalid_utf8_is_replaced_and_named(quick):
    response = quick.request("/tokenize", b'{"messages": [{"role": "user", "content": "a\xffb"}]}')
    assert "a\ufffdb" in quick.post("/detokenize", tokens=response.json["tokens"])["content"]
    assert "utf8" in response.getheader("Octavo-Changed")


def test_a_picture_in_the_question_is_refused(quick):
    assert "reads only text" in quick.post(CHAT, 400, messages=[say("user", [PICTURE])])["error"]["message"]


@pytest.mark.parametrize(
    ("field", "neutral", "changing"),
    [
        (
            "samplers",
            ["penalties", "dry", "top_k", "typ_p", "top_p", "min_p", "xtc", "temperature"],
            ["top_k"],
        ),
        ("top_a", 0, 0.5),
        ("tfs_z", 1, 0.5),
        ("mirostat", 0, 2),
        ("lora", [], [{"id": 0}]),
    ],
)
def test_a_field_that_would_change_the_answer_is_refused_on_each_route(quick, field, neutral, changing):
    for path, body in [
        (CHAT, {"messages": HELLO, "max_tokens": 1}),
        ("/v1/completions", {"prompt": "a", "max_tokens": 1}),
        ("/v1/messages", {"messages": HELLO, "max_tokens": 1}),
        ("/v1/responses", {"input": "a", "max_output_tokens": 1}),
    ]:
        quick.post(path, **body, **{field: neutral})
        assert field in quick.post(path, 400, **body, **{field: changing})["error"]["message"]


def test_a_fresh_seed_is_reported_and_repeats_the_answer(quick):
    body = {"messages": HELLO, "max_tokens": 24, "temperature": 5, "ignore_eos": True}
    fresh = [quick.request(CHAT, body | {"seed": seed}) for seed in (None, None, -1, -1)]
    assert len({json.dumps(response.json["choices"]) for response in fresh}) == 4
    seed = fresh[0].json["seed"]
    assert quick.post(CHAT, **body, seed=seed)["choices"] == fresh[0].json["choices"]
