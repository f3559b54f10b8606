"""HTTP requests with every route, field, flag and metric of the release's docs."""

import contextlib
import json
import os
from pathlib import Path

import pytest
from release import models
from serving import CHAT, HELLO, Server, wait_until

COMPLETIONS, RESPONSES, MESSAGES = "/v1/completions", "/v1/responses", "/v1/messages"
SCHEMA = {"type": "object", "properties": {"sure": {"type": "boolean"}}, "required": ["sure"]}
PARAMETERS = {"type": "object", "properties": {"city": {"enum": ["Oslo"]}}, "required": ["city"]}
FUNCTION = {"name": "weather", "description": "The weather.", "parameters": PARAMETERS}
TOOLS = [{"type": "function", "function": FUNCTION}]
ANTHROPIC_TOOLS = [{"name": "weather", "description": "The weather.", "input_schema": PARAMETERS}]
RESPONSE_TOOLS = [{"type": "function", "strict": True, **FUNCTION}]
# It shows all that it is given, and names the markers from which the server tells the format of calls.
TEMPLATE = (
    "{{ tools | tojson if tools else '' }}<tool_call>arguments{{ mood }}{{ messages | tojson }}"
    "{{ '<think></think>' if enable_thinking is defined and not enable_thinking else '' }}"
)

SHORT = {"model": "any", "max_tokens": 4}
CHAT_BODY = SHORT | {"messages": HELLO}
SAMPLING = {"temperature": 0.9, "top_k": 30, "top_p": 0.9, "min_p": 0.01, "seed": 7, "ignore_eos": True}
PENALTIES = {"repetition_penalty": 1.3, "presence_penalty": 0.2, "frequency_penalty": 0.1}
PARTS = [{"type": "text", "text": "Hel"}, {"type": "text", "text": "lo"}]
UNFINISHED = [*HELLO, {"role": "assistant", "content": "It is"}]
ANSWERS = {
    "chat": (CHAT, CHAT_BODY),
    "chat again, without /v1": ("/chat/completions", CHAT_BODY | {"stop": None}),
    "chat, salted": (CHAT, CHAT_BODY | {"cache_salt": "salt"}),
    "chat, streamed": (CHAT, CHAT_BODY | {"stream": True, "stream_options": {"include_usage": True}}),
    "sampling": (CHAT, CHAT_BODY | SAMPLING | PENALTIES | {"n": 2, "stop": ["never"]}),
    "repeat_penalty": (CHAT, CHAT_BODY | {"repeat_penalty": 2, "logit_bias": {"40": 3}}),
    "logprobs": (CHAT, {"messages": HELLO, "max_completion_tokens": 2, "logprobs": True, "top_logprobs": 2}),
    "developer": (CHAT, SHORT | {"messages": [{"role": "developer", "content": PARTS}, *HELLO]}),
    "no generation prompt": (CHAT, CHAT_BODY | {"add_generation_prompt": False}),
    "continued": (CHAT, SHORT | {"messages": UNFINISHED, "continue_final_message": True}),
    "response_format": (
        CHAT,
        {"messages": HELLO, "response_format": {"type": "json_schema", "json_schema": {"schema": SCHEMA}}},
    ),
    "completion": (COMPLETIONS, SHORT | {"prompt": "Once", "logprobs": 1}),
    "completion of ids": (COMPLETIONS, SHORT | {"prompt": [5, 6], "echo": True}),
    "completion of lists": (COMPLETIONS, SHORT | {"prompt": [[7, 8], [9]]}),
    "completion, streamed": (COMPLETIONS, SHORT | {"prompt": ["a"], "stream": True}),
    "response": (RESPONSES, {"model": "any", "input": "Hi", "instructions": "S", "max_output_tokens": 4}),
    "response, streamed": (RESPONSES, {"input": HELLO, "max_output_tokens": 1, "stream": True}),
    "text.format": (
        RESPONSES,
        {"input": "Hi", "text": {"format": {"type": "json_schema", "schema": SCHEMA}}},
    ),
    "message": (MESSAGES, CHAT_BODY | {"system": "Be brief.", "stop_sequences": ["never"]}),
    "message, streamed and continued": (MESSAGES, SHORT | {"messages": UNFINISHED, "stream": True}),
    "output_config.format": (
        MESSAGES,
        CHAT_BODY
        | {"max_tokens": 99, "output_config": {"format": {"type": "json_schema", "schema": SCHEMA}}},
    ),
    "count_tokens": (f"{MESSAGES}/count_tokens", {"model": "any", "messages": HELLO}),
    "embeddings": ("/v1/embeddings", {"input": ["a", "bc"], "dimensions": 4, "encoding_format": "float"}),
    "embeddings in base64": ("/v1/embeddings", {"input": "a", "dimensions": 4, "encoding_format": "base64"}),
    "tokenize": ("/tokenize", {"content": "hello", "add_special": True}),
    "tokenize a chat": ("/v1/tokenize", {"messages": HELLO}),
    "detokenize": ("/detokenize", {"tokens": [259, 260, 2]}),
    "models": ("/v1/models", None),
    "health": ("/health", None),
    "an unknown field": (CHAT, CHAT_BODY | {"quite_new_field": 1}),
}
REFUSALS = {
    "picture": (CHAT, {"messages": [{"role": "user", "content": [{"type": "image_url", "image_url": {}}]}]}),
    "audio": (CHAT, CHAT_BODY | {"audio": {"voice": "alloy"}}),
    "suffix": (COMPLETIONS, {"prompt": "a", "suffix": "b"}),
    "best_of": (COMPLETIONS, {"prompt": "a", "best_of": 2}),
    "previous_response_id": (RESPONSES, {"input": "a", "previous_response_id": "b"}),
    "misspelt": (CHAT, CHAT_BODY | {"temperatur": 1}),
    "too long": (COMPLETIONS, {"prompt": [5] * 300}),
    "in Anthropic's form": (MESSAGES, SHORT | {"messages": []}),
    "unknown route": ("/v1/nothing", None),
}
WITH_TOOLS = {"model": "any", "max_tokens": 200, "messages": HELLO, "tools": TOOLS}
ANTHROPIC = WITH_TOOLS | {"tools": ANTHROPIC_TOOLS}
TOOL_ANSWERS = {
    "auto": (CHAT, WITH_TOOLS | {"tool_choice": "auto", "parallel_tool_calls": False}),
    "streamed": (CHAT, WITH_TOOLS | {"stream": True}),
    "none": (CHAT, WITH_TOOLS | {"tool_choice": "none"}),
    "required": (CHAT, WITH_TOOLS | {"tool_choice": "required", "reasoning_effort": "none"}),
    "named": (
        CHAT,
        WITH_TOOLS
        | {"tool_choice": {"type": "function", "function": {"name": "weather"}}, "reasoning_effort": "none"},
    ),
    "response": (RESPONSES, {"input": "Hi", "tools": [*RESPONSE_TOOLS, {"type": "web_search"}]}),
    "thinking": (MESSAGES, ANTHROPIC | {"thinking": {"type": "enabled", "budget_tokens": 1024}}),
    "any": (MESSAGES, ANTHROPIC | {"tool_choice": {"type": "any"}}),
    "template variables": (
        "/tokenize",
        {
            "messages": HELLO,
            "tools": TOOLS,
            "chat_template_kwargs": {"enable_thinking": False, "mood": "calm"},
        },
    ),
}


@pytest.fixture
def serve(build_dir):
    with contextlib.ExitStack() as servers:
        fixed = ["-t", 1, "--cache-memory", "8M", "--draft", "none", "--kv", "f16", "--alias", "tiny"]
        yield lambda model, *flags, **options: servers.enter_context(
            Server(build_dir / "octavo", model, *fixed, *flags, **options)
        )


def exchange(server, path, body, headers=None):
    """The parts of a response that a program reads. An error's wording is not among them."""
    response = server.request(path, body, headers)
    kind = response.getheader("Content-Type").split(";")[0]
    content = response.json
    if kind == "text/event-stream":
        lines = [line for line in response.text.splitlines() if line and not line.startswith(":")]
        content = [json.loads(line[6:]) if line.startswith("data: {") else line for line in lines]
    if response.status != 200:
        assert content["error"].pop("message")
    return {
        "status": response.status,
        "type": kind,
        "ignored": response.getheader("Octavo-Ignored"),
        "body": content,
    }


def test_http_answers(serve, model, pin):
    server = serve(model("llama"), "--pooling", "last")
    for name, (path, body) in ANSWERS.items():
        result = exchange(server, path, body)
        assert result["status"] == 200, name
        pin(name, result)
    pin("models by name", server.request("/models").json["data"][0]["id"])
    page = server.request("/")
    assert page.status == 200 and page.getheader("Content-Type").startswith("text/html")


def test_http_refusals(serve, model, pin):
    server = serve(model("llama"))
    for name, (path, body) in REFUSALS.items():
        pin(name, exchange(server, path, body))


def test_http_tools_and_thinking(serve, model, pin):
    Path("template.jinja").write_text(TEMPLATE)
    server = serve(model("calls-hermes"), "--chat-template-file", "template.jinja")
    for name, (path, body) in TOOL_ANSWERS.items():
        result = exchange(server, path, body)
        assert result["status"] == 200, (name, result)
        pin(name, result)


@pytest.mark.parametrize("name", models.CALLS)
def test_http_tool_formats(serve, model, pin, name):
    Path("template.jinja").write_text(TEMPLATE)
    server = serve(model(f"calls-{name}"), "--chat-template-file", "template.jinja", "--tool-format", name)
    [choice] = server.chat(tools=TOOLS).choices
    assert json.loads(choice.message.tool_calls[0].function.arguments) == {"city": "Oslo"}
    pin("answer", [choice.message.reasoning_content, choice.message.content, choice.finish_reason])


def test_http_metrics(serve, model, pin):
    server = serve(model("llama"))
    server.chat(max_tokens=4)
    assert server.chat(max_tokens=4).usage.prompt_tokens_details.cached_tokens > 0
    wait_until(lambda: server.metrics().get(f"requests_total:{CHAT}:200") == 2)
    metrics = server.metrics()
    pin("names", dict.fromkeys(metrics, True))
    counts = ["prompt_tokens_total", "cached_tokens_total", "generated_tokens_total", "cache_capacity_tokens"]
    pin("counts", {name: metrics[name] for name in counts})


def test_http_access_and_limits(serve, model, pin):
    access = [
        "--host",
        "127.0.0.1",
        "--allow-origin",
        "https://app.example",
        "--allow-host",
        "octavo.example",
    ]
    limits = ["--parallel", 2, "--max-queue", 4, "--max-connections", 16, "--max-body-mb", 1]
    times = ["--client-timeout", 30, "--keep-alive", 10]
    server = serve(model("llama"), "--api-key", "key", *access, *limits, *times)
    key = {"Authorization": "Bearer key"}
    requests = {
        "no key": ("/v1/models", None, {}),
        "health without a key": ("/health", None, {}),
        "bearer": ("/v1/models", None, key),
        "x-api-key": ("/v1/models", None, {"x-api-key": "key"}),
        "allowed origin": ("/v1/models", None, key | {"Origin": "https://app.example"}),
        "other origin": ("/v1/models", None, key | {"Origin": "https://other.example"}),
        "allowed host": ("/v1/models", None, key | {"Host": "octavo.example"}),
        "other host": ("/v1/models", None, key | {"Host": "other.example"}),
        "large body": (CHAT, b"", key | {"Content-Length": str(2 << 20)}),
        "large headers": ("/v1/models", None, key | {"X-Padding": "a" * (65 << 10)}),
        "deep JSON": (CHAT, b"[" * 300 + b"]" * 300, key),
    }
    pin("statuses", {name: server.request(*request).status for name, request in requests.items()})
    server = serve(model("llama"), env=os.environ | {"OCTAVO_API_KEY": "key"})
    assert [server.request("/v1/models", None, headers).status for headers in ({}, key)] == [401, 200]
