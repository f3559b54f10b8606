"""Tool calls in the format of every real template. transformers renders what the scripted model says."""

import contextlib
import copy
import json
import os
import re

import jsonschema
import pytest
from serving import CHAT, HELLO, WEATHER, Server, write_scripted
from transformers import PreTrainedTokenizerFast

SEARCH = {
    "name": "search",
    "description": "Searches.",
    "parameters": {
        "type": "object",
        "properties": {
            "query": {"type": "string", "description": "Words."},
            "year": {"type": "string", "description": "A year."},
            "id": {"type": "integer", "description": "An id."},
            "exact": {"type": "boolean", "description": "Whole words."},
            "sites": {"type": "array", "items": {"type": "string"}, "description": "Where."},
        },
        "required": ["query"],
    },
}
ARGUMENTS = {"query": "Zürich <b>", "year": "1999", "id": 2**63 + 1, "exact": True, "sites": ["a", "b"]}
TOOLS = [{"type": "function", "function": SEARCH}]
# Templates that take tools, but whose calls are refused.
REFUSED = {"MiniMax-M3", "openbmb-MiniCPM5-1B"}


def rendered(reference, template, answer=None):
    """The chat with `answer`, or its prompt. It is None if the template raises an error."""
    with contextlib.suppress(Exception):
        return reference.apply_chat_template(
            HELLO + [{"role": "assistant", **answer}] if answer else HELLO,
            tools=TOOLS,
            chat_template=template,
            add_generation_prompt=not answer,
            tokenize=False,
        )
    return None


def written_call(reference, template):
    """What a model writes for the call: its turn, less the start and end that a turn of text has too."""
    plain = rendered(reference, template, {"content": "TEXT"})
    for arguments in (ARGUMENTS, json.dumps(ARGUMENTS)):
        call = {"id": "a1b2c3d4e", "type": "function", "function": {"name": "search", "arguments": arguments}}
        whole = rendered(reference, template, {"content": "", "tool_calls": [call]})
        if whole and plain and "1999" in whole:
            break
    else:
        return None
    words, plain, prompt = (
        re.findall(r"<[^<>]*>|\[[/A-Z_]+\]|\w+|.", text[text.rindex("Hello") :], re.S)
        for text in (whole, plain, rendered(reference, template))
    )
    start = len(os.path.commonprefix([words, prompt]))
    # A past turn may open in another way than the prompt does, up to the prompt's last marker.
    if start < len(prompt) and prompt[-1].startswith("<") and prompt[-1] in words[start:]:
        start = words.index(prompt[-1], start) + 1
    end = len(os.path.commonprefix([words[::-1], plain[::-1]]))
    return "".join(words[start : len(words) - end])


@pytest.fixture(scope="module")
def templates(llama_source):
    paths = sorted(llama_source.glob("models/templates/*.jinja"))
    return [path for path in paths if "tool" in path.read_text(encoding="utf-8")]


def test_each_template_s_own_call_is_read_or_refused(build_dir, templates, random_model, tmp_path):
    reference = PreTrainedTokenizerFast.from_pretrained(random_model)
    read, refused, misread = [], set(), {}
    for path in templates:
        said = written_call(reference, path.read_text(encoding="utf-8"))
        if said is None:
            continue
        model = write_scripted(tmp_path / path.stem, [said])
        with Server(build_dir / "octavo", model, "-t", 1, "--chat-template-file", path) as server:
            body = {"messages": HELLO, "tools": TOOLS, "temperature": 0}
            response = server.request(CHAT, body)
            strict = [{"type": "function", "function": SEARCH | {"strict": True}}]
            constrained = server.request(CHAT, body | {"tools": strict, "max_tokens": 1})
        if response.status == 400 and response.json["error"]["param"] == "tools":
            refused.add(path.stem)
            assert 'name="probe_tool_1"' in response.json["error"]["message"]
            continue
        assert constrained.status == 200 or "start with no marker" in constrained.text, path.stem
        message = response.json["choices"][0]["message"]
        calls = [call["function"] for call in message.get("tool_calls", [])]
        found = [(call["name"], json.loads(call["arguments"])) for call in calls]
        if found == [("search", ARGUMENTS)] and not message["content"]:
            read.append(path.stem)
        else:
            misread[path.stem] = (said, message)
    assert misread == {}
    assert refused == REFUSED and len(read) >= 60


def test_a_forced_call_is_valid_in_each_format(build_dir, templates, random_model):
    weather = copy.deepcopy(WEATHER)
    for argument in weather["parameters"]["properties"].values():
        argument |= {"description": "Some templates need one.", "type": argument.get("type", "string")}
    wrong, forced = {}, 0
    for path in templates:
        with Server(build_dir / "octavo", random_model, "-t", 1, "--chat-template-file", path) as server:
            body = {"messages": HELLO, "tools": [{"type": "function", "function": weather}]}
            body |= {"tool_choice": "required", "chat_template_kwargs": {"enable_thinking": False}}
            response = server.request(CHAT, body | {"n": 4, "temperature": 5, "top_k": 0, "max_tokens": 400})
        if response.status == 400 and response.json["error"]["param"] == "tools":
            continue
        if response.status != 200:
            wrong[path.stem] = response.text
            continue
        # A template that always opens the thinking lets a random model think until its length limit.
        finished = [one for one in response.json["choices"] if one["finish_reason"] != "length"]
        forced += bool(finished)
        for choice in finished:
            try:
                for call in choice["message"]["tool_calls"]:
                    jsonschema.validate(json.loads(call["function"]["arguments"]), WEATHER["parameters"])
            except (KeyError, ValueError, jsonschema.ValidationError):
                wrong[path.stem] = choice["message"]
    assert wrong == {}
    assert forced >= 50


THOUGHT = "<|channel|>analysis<|message|>Hm.<|end|><|start|>assistant"
PREAMBLE = "<|channel|>commentary<|message|>Wait.<|end|><|start|>assistant"
QUERY = '{"query": "a"}'


@pytest.mark.parametrize(
    ("template", "said", "thinking", "text", "is_call"),
    [
        ("openai-gpt-oss-120b", start + head + QUERY, thinking, text, True)
        for start, thinking, text in [
            (THOUGHT, "Hm.", None),
            ("", None, None),
            (THOUGHT + PREAMBLE, "Hm.", "Wait."),
        ]
        for head in [
            "<|channel|>commentary to=functions.search <|constrain|>json<|message|>",
            "<|channel|>analysis to=functions.search code<|message|>",
            " to=functions.search<|channel|>commentary<|message|>",
        ]
    ]
    + [
        ("openai-gpt-oss-120b", THOUGHT + "<|channel|>final<|message|>Yes.", "Hm.", "Yes.", False),
        (
            "openai-gpt-oss-120b",
            THOUGHT + "<|channel|>final <|constrain|>JSON<|message|>{}",
            "Hm.",
            "{}",
            False,
        ),
        (
            "openai-gpt-oss-120b",
            THOUGHT + PREAMBLE + THOUGHT + "<|channel|>final<|message|>Yes.",
            "Hm.Hm.",
            "Wait.Yes.",
            False,
        ),
        (
            "google-gemma-4-31B-it",
            '<|channel>thought\nHm.<channel|><|tool_call>call:search{query:<|"|>a<|"|>}<tool_call|>',
            "Hm.",
            None,
            True,
        ),
        ("google-gemma-4-31B-it", "<|channel>thought\nHm.<channel|>Yes.", "Hm.", "Yes.", False),
        (
            "Qwen3.5-4B",
            "Hm.\n</think>\n\n<tool_call>\n<function=search>\n<parameter=query>\na\n</parameter>\n</function>\n</tool_call>",
            "Hm.",
            None,
            True,
        ),
        ("NVIDIA-Nemotron-3-Nano-30B-A3B-BF16", "Hm.\n</think>\nYes.", "Hm.", "Yes.", False),
        ("LFM3", "Hm.</think>Yes.", "Hm.", "Yes.", False),
        ("LFM2.5-Instruct", '<|tool_call_start|>[search(query="a")]<|tool_call_end|>', None, None, True),
        ("LFM2-8B-A1B", '<|tool_call_start|>[search(query="a")]<|tool_call_end|>', None, None, True),
    ],
)
def test_the_newer_families_answers_are_read_in_the_forms_that_they_write(
    build_dir, llama_source, tmp_path, template, said, thinking, text, is_call
):
    path = llama_source / f"models/templates/{template}.jinja"
    with Server(
        build_dir / "octavo", write_scripted(tmp_path, [said]), "-t", 1, "--chat-template-file", path
    ) as server:
        body = {
            "messages": HELLO,
            "tools": TOOLS,
            "temperature": 0,
            "chat_template_kwargs": {"enable_thinking": True},
        }
        response = server.request(CHAT, body)
    assert response.status == 200, response.text
    message = response.json["choices"][0]["message"]
    assert (message.get("reasoning_content") or None, message["content"] or None) == (thinking, text)
    calls = [
        (call["function"]["name"], json.loads(call["function"]["arguments"]))
        for call in message.get("tool_calls", [])
    ]
    assert calls == ([("search", {"query": "a"})] if is_call else [])
