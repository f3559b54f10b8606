"""What Codex, Claude Code and the SDKs depend on, beyond the common forms of the APIs."""

import json

import pytest
from serving import CHAT, HELLO, WEATHER

PIECES = ['<tool_call>\n{"name": "NAME", "arguments": {"ci', 'ty": "Os', 'lo", "days"', ": 1}}\n</tool_call>"]


def calling(name):
    return [piece.replace("NAME", name) for piece in PIECES]


def events(server, path, **body):
    lines = server.request(path, body | {"stream": True}).text.splitlines()
    return [json.loads(line.removeprefix("data: ")) for line in lines if line.startswith("data: {")]


def test_arguments_stream_as_they_are_written_in_each_api(scripted, template):
    server = scripted(calling("weather"), *template("hermes"))
    chat = events(server, CHAT, messages=HELLO, tools=[{"type": "function", "function": WEATHER}])
    responses = events(server, "/v1/responses", input="Hi", tools=[{"type": "function", **WEATHER}])
    tool = {"name": "weather", "input_schema": WEATHER["parameters"]}
    messages = events(server, "/v1/messages", messages=HELLO, max_tokens=9, tools=[tool])
    for pieces in [
        [
            call["function"]["arguments"]
            for one in chat
            for call in one["choices"][0]["delta"].get("tool_calls", [])
        ],
        [one["delta"] for one in responses if one["type"] == "response.function_call_arguments.delta"],
        [one["delta"]["partial_json"] for one in messages if "partial_json" in one.get("delta", {})],
    ]:
        assert len([piece for piece in pieces if piece]) >= 3
        assert json.loads("".join(pieces)) == {"city": "Oslo", "days": 1}


def test_a_tool_in_a_namespace_comes_back_with_its_two_names(scripted, template):
    server = scripted(calling("mcp__sky__weather"), *template("hermes"))
    tools = [{"type": "namespace", "name": "mcp__sky", "tools": [{"type": "function", **WEATHER}]}]
    [call] = server.post("/v1/responses", input="Hi", tools=tools)["output"]
    assert (call["type"], call["namespace"], call["name"]) == ("function_call", "mcp__sky", "weather")
    result = {"type": "function_call_output", "call_id": call["call_id"], "output": "fog"}
    whole, referring = (
        server.post("/v1/responses", input=[*HELLO, item, result], tools=tools)["usage"]["input_tokens"]
        for item in (call, {"type": "item_reference", "id": call["id"]})
    )
    assert whole == referring


def test_a_custom_tool_gets_plain_text(scripted, template):
    said = ['<tool_call>\n{"name": "patch", "arguments": {"input": "a\\', 'nb"}}\n</tool_call>']
    answer = scripted(said, *template("hermes")).post(
        "/v1/responses", input="Hi", tools=[{"type": "custom", "name": "patch"}]
    )
    assert [(item["type"], item["input"]) for item in answer["output"]] == [("custom_tool_call", "a\nb")]


def test_a_full_context_is_reported_as_each_client_expects(serve, random_model):
    server = serve(random_model, "-t", 1, "-c", 64)
    failure = events(server, "/v1/responses", input="word " * 200)[-1]
    assert failure["type"] == "response.failed"
    assert failure["response"]["error"]["code"] == "context_length_exceeded"
    answer = server.post("/v1/messages", messages=HELLO, max_tokens=500, ignore_eos=True)
    assert answer["stop_reason"] == "model_context_window_exceeded"


def test_a_cut_item_is_incomplete(quick):
    answer = quick.post("/v1/responses", input="Hi", max_output_tokens=16, ignore_eos=True)
    assert (answer["status"], answer["output"][-1]["status"]) == ("incomplete", "incomplete")


def test_no_tokens_warm_the_cache(quick):
    source = {"type": "text", "media_type": "text/plain", "data": "A warm report. " * 9}
    messages = [{"role": "user", "content": [{"type": "document", "source": source}]}]
    warming = quick.post("/v1/messages", messages=messages, max_tokens=0, speed="standard")
    assert warming["content"] == [] and warming["usage"]["input_tokens"] > 20
    assert quick.post("/v1/messages", messages=messages, max_tokens=1)["usage"]["input_tokens"] == 0


def test_anthropic_s_client_lists_the_model(quick):
    [model] = quick.anthropic.models.list().data
    assert model.type == "model" and model.display_name and model.created_at


@pytest.mark.parametrize(
    "shows_tools", ["{{ xml_tools | tojson if xml_tools }}", "{{ messages[0].tools if messages[0].tools }}"]
)
def test_tools_reach_a_template_that_takes_them_elsewhere(serve, random_model, tmp_path, shows_tools):
    (tmp_path / "t.jinja").write_text(shows_tools + "{% for m in messages %}{{ m.content }}{% endfor %}")
    server = serve(random_model, "--chat-template-file", tmp_path / "t.jinja", "--tool-format", "hermes")
    tools = [{"type": "function", "function": WEATHER}]
    assert WEATHER["description"] in server.rendered(messages=HELLO, tools=tools)
