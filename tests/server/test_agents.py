"""Tools and thinking in each protocol, through the official clients."""

import json

import anthropic
import jsonschema
import openai
import pytest
from serving import CHAT, HELLO, TEMPLATES, WEATHER

TOOLS = [{"type": "function", "function": WEATHER}]
ANTHROPIC_TOOLS = [
    {"name": "weather", "description": WEATHER["description"], "input_schema": WEATHER["parameters"]}
]
RESPONSE_TOOLS = [{"type": "function", "strict": False, **WEATHER}]
ARGUMENTS = [{"city": "Oslo", "days": 1}, {"city": "12", "days": 2}]
THOUGHT = ["<thi", "nk>\nHm", ", well.\n</think>\n\nLet me", " see."]
CALLS = {
    "hermes": [
        '\n<tool_call>\n{"name": "weather", "argu',
        'ments": {"city": "Oslo", "days": 1}}\n</tool_',
        'call>\n<tool_call>\n{"name": "weather", "arguments": {"city": "12",',
        ' "days": 2}}\n</tool_call>',
    ],
    "qwen-xml": [
        f"\n<tool_call>\n<function=weather>\n<parameter=city>\n{one['city']}\n</parameter>\n"
        f"<parameter=days>\n{one['days']}\n</parameter>\n</function>\n</tool_call>"
        for one in ARGUMENTS
    ],
    "llama3": [f'<|python_tag|>{{"name": "weather", "parameters": {json.dumps(one)}}}' for one in ARGUMENTS],
}


@pytest.mark.parametrize("name", TEMPLATES)
def test_two_calls_whole_and_streamed_and_sent_back(scripted, template, name):
    server = scripted(THOUGHT + CALLS[name], *template(name))
    with server.openai.chat.completions.stream(model="any", messages=HELLO, tools=TOOLS) as stream:
        deltas = [event.chunk.choices[0].delta for event in stream if event.type == "chunk"]
        streamed = stream.get_final_completion()
    assert [call.index for delta in deltas for call in delta.tool_calls or [] if call.id] == [0, 1]
    for [choice] in (streamed.choices, server.chat(tools=TOOLS).choices):
        message = choice.message
        assert (message.reasoning_content, message.content, choice.finish_reason) == (
            "Hm, well.",
            "Let me see.",
            "tool_calls",
        )
        assert [json.loads(call.function.arguments) for call in message.tool_calls] == ARGUMENTS
        assert len({call.id for call in message.tool_calls}) == 2

    results = [
        {"role": "tool", "tool_call_id": call.id, "content": f"rain {n}"}
        for n, call in enumerate(message.tool_calls)
    ]
    prompt = server.rendered(messages=[*HELLO, message.to_dict(), *results], tools=TOOLS)
    assert prompt.index("Oslo") < prompt.index("rain 0") < prompt.index("rain 1")
    assert len(server.chat(tools=TOOLS, parallel_tool_calls=False).choices[0].message.tool_calls) == 1
    assert server.chat(tools=TOOLS, tool_choice="none").choices[0].message.tool_calls is None


@pytest.mark.parametrize("name", TEMPLATES)
def test_a_forced_call_is_valid_whatever_the_model(serve, random_model, template, name):
    server = serve(random_model, "-t", 1, *template(name))
    tools = [{"type": "function", "function": {"name": "clock"}}, *TOOLS]
    schemas = {"clock": {"const": {}}, "weather": WEATHER["parameters"]}
    only_weather = {
        "type": "allowed_tools",
        "allowed_tools": {
            "mode": "required",
            "tools": [{"type": "function", "function": {"name": "weather"}}],
        },
    }
    for choice, names in [
        ("required", {"clock", "weather"}),
        ({"type": "function", "function": {"name": "clock"}}, {"clock"}),
        (only_weather, {"weather"}),
    ]:
        answer = server.chat(
            tools=tools,
            tool_choice=choice,
            n=24,
            temperature=5,
            reasoning_effort="none",
            extra_body={"top_k": 0},
        )
        assert {(one.finish_reason, one.message.content) for one in answer.choices} == {("tool_calls", None)}
        calls = [call.function for one in answer.choices for call in one.message.tool_calls]
        assert {call.name for call in calls} == names
        for call in calls:
            jsonschema.validate(json.loads(call.arguments), schemas[call.name])
    cut = server.chat(tools=TOOLS, tool_choice="required", max_tokens=5).choices[0]
    assert (cut.finish_reason, cut.message.tool_calls) == ("length", None)


def test_a_round_trip_with_a_real_model(serve, small_model, template):
    server = serve(small_model, *template("Qwen-Qwen2.5-7B-Instruct.jinja"))
    messages = [{"role": "user", "content": "What is the weather in Oslo for 2 days?"}]
    first = server.chat(
        messages,
        tools=TOOLS,
        tool_choice={"type": "function", "function": {"name": "weather"}},
        temperature=0,
    )
    [call] = first.choices[0].message.tool_calls
    assert json.loads(call.function.arguments)["city"] == "Oslo"
    messages += [first.choices[0].message, {"role": "tool", "tool_call_id": call.id, "content": "Snow"}]
    second = server.chat(messages, tools=TOOLS, temperature=0, max_tokens=12)
    assert second.choices[0].message.content
    assert second.usage.prompt_tokens_details.cached_tokens > first.usage.prompt_tokens

    # The other protocols make the same prompts, so they find them whole in the cache.
    options = {"model": "any", "tools": ANTHROPIC_TOOLS, "max_tokens": 80, "extra_body": {"temperature": 0}}
    asked = server.anthropic.messages.create(
        messages=messages[:1], tool_choice={"type": "tool", "name": "weather"}, **options
    )
    [use] = asked.content
    assert (asked.stop_reason, use.input, asked.usage.input_tokens) == (
        "tool_use",
        json.loads(call.function.arguments),
        0,
    )
    result = {"role": "user", "content": [{"type": "tool_result", "tool_use_id": use.id, "content": "Snow"}]}
    history = [messages[0], {"role": "assistant", "content": asked.content}, result]
    told = server.anthropic.messages.create(messages=history, **options | {"max_tokens": 12})
    assert (told.content[0].text, told.usage.cache_read_input_tokens) == (
        second.choices[0].message.content,
        second.usage.prompt_tokens,
    )
    counted = server.anthropic.messages.count_tokens(model="any", messages=history, tools=ANTHROPIC_TOOLS)
    assert counted.input_tokens == second.usage.prompt_tokens

    options = {"model": "any", "tools": RESPONSE_TOOLS, "temperature": 0}
    asked = server.openai.responses.create(
        input=messages[0]["content"], tool_choice={"type": "function", "name": "weather"}, **options
    )
    [item] = asked.output
    assert item.arguments == call.function.arguments
    history = [messages[0], item, {"type": "function_call_output", "call_id": item.call_id, "output": "Snow"}]
    told = server.openai.responses.create(input=history, max_output_tokens=12, **options)
    assert (told.output_text, told.usage.input_tokens_details.cached_tokens) == (
        second.choices[0].message.content,
        second.usage.prompt_tokens,
    )


def test_a_strict_tool_is_held_to_its_schema(scripted, template):
    server = scripted(
        [
            "Hm. ",
            '<tool_call>\n{"name": "weather", "arguments": {"city": "Oslo", ',
            '"days": 9}}\n</tool_call>',
        ],
        *template("hermes"),
    )
    for strict, parallel in [(False, False), (True, False), (True, True)]:
        tools = [{"type": "function", "function": {**WEATHER, "strict": strict}}]
        message = server.chat(tools=tools, parallel_tool_calls=parallel, max_tokens=200).choices[0].message
        assert message.content.startswith("Hm.")
        assert (json.loads(message.tool_calls[0].function.arguments)["days"] <= 7) == strict


def test_thinking_follows_the_template(scripted, template):
    server = scripted(["Hm.", "\n</think>\n\n", '{"a": 1}'], *template("Qwen3.5-4B.jinja"))
    for options in ({}, {"response_format": {"type": "json_object"}}):
        answer = server.chat(**options)
        assert (answer.choices[0].message.reasoning_content, answer.choices[0].message.content) == (
            "Hm.",
            '{"a": 1}',
        )
        assert answer.usage.completion_tokens_details.reasoning_tokens == 2
    off = {"chat_template_kwargs": {"enable_thinking": False}}
    assert server.rendered(messages=HELLO, **off).endswith("<think>\n\n</think>\n\n")
    assert server.chat(extra_body=off).choices[0].message.content.startswith("Hm.")


def test_tools_that_the_template_cannot_carry_are_refused(quick, serve, random_model, template):
    assert "--chat-template-file" in quick.post(CHAT, 400, messages=HELLO, tools=TOOLS)["error"]["message"]
    flags = template("MiniMax-M3.jinja")
    assert (
        "--tool-format"
        in serve(random_model, *flags).post(CHAT, 400, messages=HELLO, tools=TOOLS)["error"]["message"]
    )
    serve(random_model, *flags, "--tool-format", "hermes").chat(tools=TOOLS, max_tokens=1)


def test_anthropics_blocks_whole_and_streamed(scripted, template):
    server = scripted(THOUGHT + CALLS["hermes"], *template("hermes"))
    options = {
        "model": "any",
        "messages": HELLO,
        "max_tokens": 99,
        "tools": ANTHROPIC_TOOLS,
        "thinking": {"type": "adaptive"},
    }
    with server.anthropic.messages.stream(**options) as stream:
        assert "".join(stream.text_stream) == "Let me see."
        streamed = stream.get_final_message()
    whole = server.anthropic.messages.create(**options)
    for message in (streamed, whole):
        thinking, text, *uses = message.content
        assert (thinking.thinking, text.text, [use.input for use in uses]) == (
            "Hm, well.",
            "Let me see.",
            ARGUMENTS,
        )
        assert (message.stop_reason, message.usage.output_tokens) == ("tool_use", 9)
    assert streamed.usage.input_tokens == whole.usage.cache_read_input_tokens > 0

    stopped = server.anthropic.messages.create(**options, stop_sequences=["no", " see"])
    assert (stopped.stop_reason, stopped.stop_sequence, stopped.content[-1].text) == (
        "stop_sequence",
        " see",
        "Let me",
    )
    assert server.anthropic.messages.create(**options | {"max_tokens": 2}).stop_reason == "max_tokens"
    with pytest.raises(anthropic.BadRequestError) as caught:
        server.anthropic.messages.create(**options | {"messages": []})
    assert (caught.value.body["type"], caught.value.body["error"]["type"]) == (
        "error",
        "invalid_request_error",
    )


def test_a_last_assistant_message_is_continued(quick):
    messages = [*HELLO, {"role": "assistant", "content": "It is<|im_end|>"}]
    assert quick.rendered(messages=messages, continue_final_message=True).endswith(
        "assistant\nIt is<|im_end|>"
    )
    tokens = quick.post(
        "/tokenize",
        messages=[{"role": "system", "content": "Be brief."}, *messages],
        continue_final_message=True,
    )["tokens"]
    assert tokens.count(2) == 2
    system = [{"type": "text", "text": "Be brief.", "cache_control": {"type": "ephemeral"}}]
    answer = quick.anthropic.messages.create(model="any", system=system, messages=messages, max_tokens=9)
    assert (
        answer.content[0].text
        == quick.post("/v1/completions", prompt=tokens, max_tokens=9)["choices"][0]["text"]
    )


def test_responses_whole_and_streamed(scripted, template):
    server = scripted(THOUGHT + CALLS["hermes"], *template("hermes"))
    options = {
        "model": "any",
        "input": "Hello",
        "instructions": "Be brief.",
        "tools": [*RESPONSE_TOOLS, {"type": "web_search"}],
    }
    with server.openai.responses.stream(**options) as stream:
        events = list(stream)
        streamed = stream.get_final_response()
    assert [event.sequence_number for event in events] == list(range(len(events)))
    assert (
        "".join(event.delta for event in events if event.type == "response.output_text.delta")
        == "Let me see."
    )
    assert [event.item.id for event in events if event.type == "response.output_item.done"] == [
        item.id for item in streamed.output
    ]
    raw = server.openai.responses.with_raw_response.create(**options)
    assert raw.headers["Octavo-Ignored"] == "tools.web_search"
    for response in (streamed, raw.parse()):
        reasoning, _, *calls = response.output
        assert (response.status, reasoning.content[0].text, response.output_text) == (
            "completed",
            "Hm, well.",
            "Let me see.",
        )
        assert [json.loads(call.arguments) for call in calls] == ARGUMENTS

    cut = server.openai.responses.create(**options, max_output_tokens=2)
    assert (cut.status, cut.incomplete_details.reason) == ("incomplete", "max_output_tokens")
    with pytest.raises(openai.BadRequestError, match="use previous_response_id"):
        server.openai.responses.create(**options, conversation="conv_1")
