"""Compares rendered chat templates with those of transformers."""

import json
import os

import pytest
from tiny_models import edit_json
from tokenizers import AddedToken, Tokenizer, models, normalizers
from transformers import AutoTokenizer, PreTrainedTokenizerFast

TOOLS = [
    {
        "type": "function",
        "function": {
            "name": "weather",
            "description": 'Today\'s weather: "é" <b> & more',
            "parameters": {
                "type": "object",
                "properties": {
                    "place": {"type": "string", "description": "A city"},
                    "days": {"type": "array", "items": {"type": "integer"}, "description": "From today"},
                    "unit": {"type": "string", "enum": ["C", "F"], "description": "A unit", "default": "C"},
                },
                "required": ["place"],
            },
        },
    }
]
ARGUMENTS = json.dumps({"place": "Zürich\n", "days": [1, 2.5], "exact": True, "unit": None})
CALL = {"id": "a1b2c3d4e", "type": "function", "function": {"name": "weather", "arguments": ARGUMENTS}}
SYSTEM = {"role": "system", "content": "Be brief."}
USER = {"role": "user", "content": " What's 'the' weather? 🦉\n"}
THOUGHT = {"role": "assistant", "content": "<think>\nHmm.\n</think>\n\nWhere?"}
CALLING = {"role": "assistant", "content": "", "reasoning_content": "Look it up.", "tool_calls": [CALL]}
RESULT = {"role": "tool", "content": '{"sky": "grey"}', "tool_call_id": "a1b2c3d4e", "name": "weather"}
CHATS = [
    {"messages": [USER]},
    {"messages": [SYSTEM, USER, THOUGHT, USER]},
    {"messages": [USER, THOUGHT], "prompt": False},
    {"messages": [USER], "variables": {"enable_thinking": False}},
    {"messages": [SYSTEM, USER], "tools": TOOLS},
    {"messages": [USER, CALLING, RESULT], "tools": TOOLS},
    {"messages": [SYSTEM, USER, CALLING, RESULT, THOUGHT, USER], "tools": TOOLS},
]
BARE_TOOL = {
    "type": "function",
    "function": {"name": "now", "parameters": {"type": "object", "properties": {}}},
}
NESTED = {
    "type": "object",
    "$defs": {
        "P": {"type": "object", "properties": {"x": {"type": "number", "minimum": 0.5}}, "required": ["x"]}
    },
    "properties": {
        "at": {"$ref": "#/$defs/P"},
        "note": {"anyOf": [{"type": "string"}, {"type": "null"}], "default": None},
        "rows": {
            "type": "array",
            "items": {"type": "object", "properties": {"on": {"type": ["boolean", "null"]}}},
        },
        "mode": {"oneOf": [{"const": 1}, {"enum": ["a"], "type": "string"}], "nullable": True},
    },
    "additionalProperties": False,
}
NESTED_TOOL = {
    "type": "function",
    "function": {"name": "plot", "description": "", "parameters": NESTED, "strict": True},
}
BARE_CALL = {"id": "f5g6h7i8j", "type": "function", "function": {"name": "now", "arguments": "{}"}}
DEEP_CALL = {
    **CALL,
    "function": {"name": "plot", "arguments": '{"at": {"x": 1e-07}, "rows": [{"on": false}]}'},
}
ANSWER = {"role": "assistant", "content": "Grey.", "reasoning_content": "So it says."}
RARER_CHATS = [
    {"messages": [SYSTEM]},
    {"messages": [{"role": "user", "content": ""}]},
    {"messages": [USER, USER, ANSWER, ANSWER, USER]},
    {"messages": [USER, ANSWER, SYSTEM, USER]},
    {"messages": [{**SYSTEM, "role": "developer"}, USER], "tools": TOOLS},
    {"messages": [USER, ANSWER, USER], "variables": {"enable_thinking": True, "thinking": True}},
    {
        "messages": [SYSTEM, USER],
        "variables": {"reasoning_effort": "low", "documents": [{"title": "a", "text": "b"}]},
    },
    {"messages": [USER], "tools": [BARE_TOOL]},
    {"messages": [USER], "tools": [*TOOLS, NESTED_TOOL]},
    {"messages": [USER, CALLING], "tools": TOOLS, "prompt": False},
    {"messages": [USER, CALLING, RESULT, ANSWER, USER]},
    {
        "messages": [USER, {**CALLING, "content": "Wait.", "tool_calls": [DEEP_CALL]}, RESULT],
        "tools": [NESTED_TOOL],
    },
    {
        "messages": [USER, {**CALLING, "tool_calls": [CALL, BARE_CALL]}, RESULT, RESULT],
        "tools": [*TOOLS, BARE_TOOL],
    },
    {"messages": [USER, CALLING, RESULT, CALLING, RESULT, ANSWER], "tools": TOOLS, "prompt": False},
]


def for_probe(chat):
    variables = json.dumps(chat.get("variables", {}))
    return {**chat, "tools": [json.dumps(tool) for tool in chat.get("tools", [])], "variables": variables}


def rendered_by(tokenizer, chat, template=None):
    """The chat as transformers renders it, or None if it raises an error."""
    messages = json.loads(json.dumps(chat["messages"]))  # A message that comes twice gets two copies.
    for call in (call for message in messages for call in message.get("tool_calls", [])):
        call["function"]["arguments"] = json.loads(call["function"]["arguments"])
    options = {
        "tools": chat.get("tools"),
        "add_generation_prompt": chat.get("prompt", True),
        "tokenize": False,
    }
    try:
        return tokenizer.apply_chat_template(
            messages, chat_template=template, **options, **chat.get("variables", {})
        )
    except Exception:
        return None


@pytest.fixture
def reference(tiny):
    return PreTrainedTokenizerFast.from_pretrained(tiny)


@pytest.fixture
def render(api, tiny, tmp_path):
    def run(sources, chat=CHATS[0], call="render"):
        for index, source in enumerate(sources):
            (tmp_path / f"{index}.jinja").write_bytes(source.encode())
        return api(
            tiny,
            [{"template": str(tmp_path / f"{i}.jinja"), call: for_probe(chat)} for i in range(len(sources))],
        )

    return run


def equal_renderings(api, tiny, reference, llama_source, chats):
    """The name of each of llama.cpp's templates, once for each chat that transformers can render with it."""
    cases = [(path, chat) for path in sorted(llama_source.glob("models/templates/*.jinja")) for chat in chats]
    ours = api(tiny, [{"template": str(path), "render": for_probe(chat)} for path, chat in cases])
    equal, different = [], {}
    for (path, chat), text in zip(cases, ours, strict=True):
        expected = rendered_by(reference, chat, path.read_text(encoding="utf-8"))
        if text == expected:
            equal.append(path.name)
        elif expected is not None:
            at = len(os.path.commonprefix([str(text), expected]))
            different[path.name] = (str(text)[max(at - 20, 0) : at + 80], expected[max(at - 20, 0) : at + 80])
    assert not different
    return equal


def test_real_templates_on_rarer_chats(api, tiny, reference, llama_source):
    assert len(equal_renderings(api, tiny, reference, llama_source, RARER_CHATS)) > 900


def test_real_templates(api, tiny, reference, llama_source):
    equal = equal_renderings(api, tiny, reference, llama_source, CHATS)
    assert len(equal) > 450
    for family in [
        "meta-llama-Llama-3.1",
        "Llama-3.2",
        "Mistral-Nemo",
        "Mistral-Small",
        "Qwen2.5",
        "Qwen-Qwen3",
        "Phi",
        "gemma-4",
    ]:
        assert sum(family in name for name in equal) == len(CHATS), family


SNIPPETS = [
    '{{ {"z": "é/<", "a": [1, 2]} | tojson }} {{ "\\u00e9\\U0001F989\\x7f\\t" | tojson(ensure_ascii=True) }}',
    "{{ {'b': {}, 'a': [[], {'c': none}], 3: 1e22} | tojson(indent=2) }}{{ [1, 2] | tojson(separators=(';', ':')) }}",
    "{{ {'b': 1, 'a': true} | tojson(sort_keys=true) }} {{ [1.0, 0.1, 1e-7, 123456789012345.0, 1e16] }}",
    "{{ ['a', \"it's\", 'x\\n\\x00é', none, (1,), (), {'k': false}] }} {{ 'a' 'b' ~ 1 ~ none ~ missing }}",
    "{{ 7 // 2 }} {{ -7 // 2 }} {{ -7 % 3 }} {{ 7 / 2 }} {{ 2 ** 3 ** 2 }} {{ -2 ** 2 }} {{ 1 + 2 * 3 }} {{ 7.5 // 2 }}",
    "{{ 1 < 2 < 2 }} {{ not 1 == 2 }} {{ 'a' not in 'abc' }} {{ 0 or '' or 'x' }} {{ 1 and [] }} {{ 'y' if false }}",
    "{{ 'héllo'[1] }} {{ 'héllo'[::-2] }} {{ [1, 2, 3][-2:] }} {{ [1, 2, 3][:-9] }} {{ [[1, 2]].0.1 }} {{ [1][4] }}",
    "{{ ' a b  c '.split() }} {{ 'a,b,,'.split(',') }} {{ 'a b c'.split(none, 1) }} {{ 'a.b.c'.rsplit('.', 1) }}",
    "{{ 'xxaxx'.strip('x') }}|{{ '\\u00a0a '.lstrip() }}|{{ 'aaa'.replace('a', 'b', 2) }} {{ 'ab'.replace('', '-') }}",
    "{{ 'ab'.startswith(('x', 'a')) }} {{ 'aXb cd'.title() }} {{ 'aXb c-d' | title }} {{ 'abab'.rfind('a') }}",
    "{{ '{} {{{x}}}'.format(1, x=2) }} {{ '%s=%d%%' % ('a', 1) }} {{ '%r' | format('a') }} {{ '-'.join('abc') }}",
    "{{ 'a\\nb\\r\\n'.splitlines() }} {{ 'abc'.removeprefix('a').removesuffix('c') }} {{ 'aab'.count('a') }}",
    "{% set s = 'abab' %}{{ s.find('a', 1) }} {{ s.rfind('a', 0, 2) }} {{ s.find('b', -1) }} {{ s.find('a', 3) }}"
    "{{ s.startswith('b', 1) }} {{ s.endswith('a', none, -1) }} {{ s.count('a', 1) }} {{ [1, 2, 1].index(1, 1) }}",
    "{{ 'a\\r\\nb\\rc\\n'.splitlines(true) }} {{ 'a\\u2028b\\rc' | indent(1) }} {{ '9007199254740993' | int }}",
    "{{ ['b', 'A', 'c'] | sort }} {{ [3, 1] | min }} {{ ['a', 'A', 'b'] | unique | list }} {{ [1, 2] | sum }}",
    "{{ {'b': 1, 'a': 2} | dictsort }} {{ {'a': 1} | items | list }} {{ [1, 2] | reverse | first }} {{ -2 | abs }}",
    "{{ [{'a': 1}, {}] | map(attribute='a', default=0) | join(',') }} {{ [1, 2, 3] | reject('odd') | list }}",
    "{{ messages | selectattr('role', 'in', ['user']) | map(attribute='role') | map('upper') | list }}",
    "{{ 'a\\n\\nb' | indent(2) }}{{ 'a\\nb' | indent('>', first=true) }} {{ '<a&\"' | e }} {{ 2.567 | round(1) }}",
    "{{ '12' | int + 1 }} {{ 'x' | int(7) }} {{ '1.5' | float }} {{ '' | default('d', true) }} {{ x | d(none) }}",
    "{{ 1 is number }} {{ true is integer }} {{ 'a' is sequence }} {{ x is not defined }} {{ 9 is divisibleby 3 }}",
    "{% set a = 1 %}{% for i in range(3) %}{{ a }}{% set a = i %}{% endfor %}{{ a }}{% if 1 %}{% set a = 5 %}{% endif %}{{ a }}",
    "{% set n = namespace(t=0) %}{% for i in range(9, 0, -2) if i != 5 %}{% set n.t = n.t + i * loop.index %}"
    "{{ loop.previtem }}{{ loop.revindex0 }}{{ loop.cycle('a', 'b') }}{{ loop.last }}{% endfor %}{{ n.t }}",
    "{% for a, (b, c) in [(1, (2, 3))] %}{{ c }}{% endfor %}{% for x in [] %}{% else %}none{% endfor %}"
    "{% for i in range(5) %}{% if i == 1 %}{% continue %}{% elif i == 3 %}{% break %}{% endif %}{{ i }}{% endfor %}",
    "{% macro f(n, s='.' * 2) %}{{ n }}{{ s }}{{ f(n - 1) if n }}{% endmacro %}{{ f(2, s='!') }}{{ f(*[1]) }}",
    "{% set x | upper %} a {% endset %}{% filter trim | tojson %}{{ x }}{% endfilter %}{{ dict(a=1, **{'b': 2}) }}",
    "a\n  {% if true %}\n  b  {%- endif %}  \n {#- c #}\n {%+ if true +%}\n{{ 1 -}}  \n{% endif %} {{ 2 }}\r\nz\n",
    "  {% raw %}\n{{ a }}\n {% endraw %}\n{{ {'a': {'b': 1}} }}{ {{ bos_token }} {{ strftime_now('%%') }}",
]


def test_the_language(render, reference):
    assert render(SNIPPETS) == [rendered_by(reference, CHATS[0], source) for source in SNIPPETS]


FAULTS = {
    "\n{% if true %}": "line 2: endif is missing",
    "{{ 1 + }}": "an expression is missing",
    "{% include 'x' %}": "'include'",
    "\n\n{{ a.b }}": "line 3: 'a' is undefined",
    "{{ 1 | frobnicate }}": "filter 'frobnicate'",
    "{{ 'a' + 1 }}": "a string is needed",
    "{{ 'ff' | int(base=16) }}": "only the base 10",
    "{{ 1 // 0 }}": "divides by zero",
    "{{ raise_exception('No system role') }}": "refuses this chat: No system role",
    "{{ " + "(" * 5000 + " }}": "nested more than",
    "{{ 1" + " + 1" * 5000 + " }}": "chains more than",
    "{% macro f() %}{{ f() }}{% endmacro %}{{ f() }}": "recurses more than",
    "{{ 'ab' * 10 ** 12 }}": "grows past",
    "{{ 2 ** 200 }}": "grows past",
    "{{ range(10 ** 9) }}": "more than 100000",
    "{% set n = namespace(a=[]) %}{% for i in range(999) %}{% set n.a = [n.a] %}{% endfor %}": "nested more than",
    "{% for a in range(99999) %}{% for b in range(99999) %}{% endfor %}{% endfor %}": "steps",
}


def test_faults_and_limits_are_errors_that_say_where(render):
    for result, message in zip(render(list(FAULTS)), FAULTS.values(), strict=True):
        assert message in result["error"]


def test_the_default_template_gives_the_ids_of_the_references(api, small_model):
    reference = Tokenizer.from_file(str(small_model / "tokenizer.json"))
    templates = AutoTokenizer.from_pretrained(small_model)
    expected = [
        reference.encode(rendered_by(templates, chat), add_special_tokens=False).ids for chat in CHATS[:3]
    ]
    assert api(small_model, [{"encode_chat": for_probe(chat)} for chat in CHATS[:3]]) == expected


def test_special_names_from_the_caller_stay_text_whatever_the_template_does(api, render, tiny):
    end = "<|im_end|>"
    chat = {
        "messages": [{"role": "user", "content": f"a{end}b"}, {"role": "im_end", "content": "<|im_CUTend|>"}],
        "tools": [{end: end}],
        "variables": {"extra": end},
    }
    expressions = [
        *[
            "messages[0].content",
            "messages[0].content[1:] | trim | lower",
            "messages | tojson",
            "tools",
            "extra",
        ],
        *["messages[1].content.replace('CUT', '')", "'<|' + messages[1].role + '|>'", "extra | list | join"],
    ]
    sources = ["{{ " + expression + " }}{{ '<|im_' + 'end|>' }}" for expression in expressions]
    all_ids = render(sources, chat, "encode_chat")
    assert [ids.count(2) for ids in all_ids] == [1] * len(sources)
    texts = api(tiny, [{"decode": ids} for ids in all_ids])
    assert texts == render(sources, chat) and all(text.count(end) >= 2 for text in texts)


@pytest.mark.parametrize("way", ["merges", "whole word", "normalisation"])
def test_no_step_of_a_tokenizer_makes_a_special_token_of_the_callers_text(render, tiny, way):
    pieces = {piece: index for index, piece in enumerate(["<", "s", ">", "<s", "<s>"])}
    merges = [("<", "s"), ("<s", ">")] if way == "merges" else []
    tokenizer = Tokenizer(models.BPE(pieces, merges, ignore_merges=way == "whole word"))
    tokenizer.normalizer = normalizers.NFKC()
    tokenizer.add_special_tokens([AddedToken("<s>", normalized=way == "normalisation")])
    tokenizer.save(str(tiny / "tokenizer.json"))
    (tiny / "tokenizer_config.json").write_text("{}")
    for text in ("<s>", "\uff1cs\uff1e"):
        chat = {"messages": [{"role": "user", "content": text}]}
        (ids,) = render(["<s>{{ messages[0].content }}"], chat, "encode_chat")
        assert ids == ([4, 3, 2] if merges else [4, 0, 1, 2])


def test_one_bos_when_template_and_tokenizer_both_add_it(api, octavo, tiny):
    edit_json(
        tiny / "tokenizer_config.json",
        add_bos_token=True,
        chat_template="{{ bos_token }}{{ messages[0].content }}",
    )
    [expected] = api(tiny, [{"encode_chat": {"messages": [{"role": "user", "content": "hi"}]}}])
    assert expected.count(0) == 1
    for arguments in [["hi"], ["--raw", "hi"], ["--raw", "<|endoftext|>hi"]]:
        assert octavo("run", "-m", tiny, "-n", 1, "--json", *arguments).json["prompt_token_ids"] == expected


def test_templates_are_found_where_transformers_finds_them(api, tiny):
    calls = [{"render": for_probe(CHATS[0])}, {"render": for_probe(CHATS[4])}]
    named = [{"name": "default", "template": "plain"}, {"name": "tool_use", "template": "tools"}]
    edit_json(tiny / "tokenizer_config.json", chat_template=named)
    assert api(tiny, calls) == ["plain", "tools"]
    edit_json(tiny / "tokenizer_config.json", chat_template=None)
    assert "no chat template" in api(tiny, calls)[0]["error"]
    (tiny / "chat_template.jinja").write_text("file\r\n", encoding="utf-16")
    assert api(tiny, calls) == ["file", "file"]
