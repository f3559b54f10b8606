"""Answers under a JSON schema, judged by the jsonschema package."""

import json

import jsonschema
import pydantic
import pytest
import tiny_models
from serving import CHAT, HELLO, write_scripted


def record(**properties):
    return {
        "type": "object",
        "properties": properties,
        "required": list(properties),
        "additionalProperties": False,
    }


WORD = {"type": "string", "maxLength": 8}
SMALL = {"type": "integer", "minimum": -5, "maximum": 120}
SCHEMAS = {
    "record": record(name=WORD, age=SMALL, alive={"type": "boolean"}),
    "optional": {
        "type": "object",
        "properties": {"a": WORD, "b": SMALL, "c": {"type": "null"}},
        "required": ["b"],
    },
    "enum": {"enum": ["red", "grün", 'say "hi"\n', 3, None, [1, {"a": 2}]]},
    "typed enum": {"type": "string", "enum": ["a", 1, None, "b"]},
    "const": record(version={"const": 2}, kind={"type": "string", "const": "é/\\"}),
    "integer": {"type": "integer", "exclusiveMinimum": 990, "exclusiveMaximum": 1010},
    "multiple": {"type": "integer", "minimum": 0, "maximum": 100, "multipleOf": 7},
    "number": record(x={"type": "number", "minimum": -1.5, "maximum": 2.25}),
    "lengths": {"type": "string", "minLength": 3, "maxLength": 5},
    "pattern": record(code={"type": "string", "pattern": "^[A-Z]{2}-\\d{3}(x|yz)?$"}),
    "wide pattern": {"type": "array", "items": {"type": "string", "pattern": "^[^é]{2,30}ü$"}, "maxItems": 2},
    "plain": record(text={"type": "string"}, mail={"type": "string", "format": "ipv4"}),
    "formats": record(day={"type": "string", "format": "date"}, id={"type": "string", "format": "uuid"}),
    "list": {"type": "array", "items": SMALL, "minItems": 2, "maxItems": 4},
    "tuple": {
        "type": "array",
        "prefixItems": [WORD, SMALL, {"type": "boolean"}],
        "items": False,
        "minItems": 3,
    },
    "nested": record(rows={"type": "array", "maxItems": 2, "items": record(cell=record(v=SMALL))}),
    "nullable": record(
        a={"type": ["string", "null"], "maxLength": 4}, b={"anyOf": [SMALL, {"type": "null"}]}
    ),
    "one of": {
        "type": "object",
        "oneOf": [record(pet={"const": "cat"}, lives=SMALL), record(pet={"const": "dog"})],
    },
    "references": {
        "$defs": {"a b": record(x=SMALL), "unused": {"not": {}}},
        **record(start={"$ref": "#/$defs/a%20b"}, end={"allOf": [{"$ref": "#/$defs/a%20b"}]}),
    },
    "recursive": record(value=SMALL, next={"anyOf": [{"type": "null"}, {"$ref": "#"}]}),
    "map": {
        "type": "object",
        "patternProperties": {"^k[0-9]{3}$": {"type": "boolean"}},
        "additionalProperties": False,
        "maxProperties": 2,
    },
    "set": {"type": "array", "items": {"enum": ["a", "ab", 1, 12]}, "minItems": 3, "uniqueItems": True},
    "all of": {"allOf": [{"type": "string", "pattern": "^[a-z]+$"}, {"minLength": 2, "maxLength": 4}]},
    "undescribed": {"required": ["id"], "additionalProperties": SMALL, "maxProperties": 1},
    "keywords as names": record(
        type=WORD, json_schema=SMALL, **{"not": SMALL, "ü 🦉": {"minLength": 1, "maxLength": 2}}
    ),
}


def as_format(schema):
    return {"type": "json_schema", "json_schema": {"name": "answer", "schema": schema, "strict": True}}


def test_schemas_hold_with_and_without_a_drafter(serve, small_model):
    answers = {}
    for draft in (["none"], ["ngram", "--draft-tokens", 3], ["recycle", "--draft-tokens", 9]):
        server = serve(small_model, "--draft", *draft)
        for name, schema in SCHEMAS.items():
            messages = [
                {
                    "role": "user",
                    "content": "Answer in JSON like " + json.dumps(list(schema.get("properties", name))),
                }
            ]
            options = {"response_format": as_format(schema), "max_tokens": 300, "frequency_penalty": 0.5}
            [choice] = server.chat(messages, **options).choices
            assert choice.finish_reason == "stop", name
            jsonschema.validate(json.loads(choice.message.content), schema)
            assert answers.setdefault(name, choice.message.content) == choice.message.content
    assert server.metrics()["draft_accepted_tokens_total"] > 0


@pytest.mark.parametrize("name", SCHEMAS)
def test_a_random_model_cannot_break_the_schemas(quick, name):
    answer = quick.chat(
        response_format=as_format(SCHEMAS[name]), n=24, temperature=5, extra_body={"top_k": 0}
    )
    for choice in answer.choices:
        assert choice.finish_reason == "stop"
        jsonschema.validate(json.loads(choice.message.content), SCHEMAS[name])
    assert len({choice.message.content for choice in answer.choices}) > 1


def test_a_model_as_drafter_changes_nothing(serve, quick, random_model):
    server = serve(random_model, "-t", 1, "--draft", random_model, "--draft-tokens", 4)
    for schema in SCHEMAS.values():
        options = {"response_format": as_format(schema), "logprobs": True, "top_logprobs": 2}
        assert server.chat(**options).choices == quick.chat(**options).choices
    assert server.metrics()["draft_accepted_tokens_total"] > 0


@pytest.mark.parametrize(
    ("schema", "reason"),
    [
        (record(a={"contains": WORD}), "#/properties/a has contains"),
        ({"not": {"minimum": 3, "maximum": 5}}, "#/not has values in common"),
        ({"oneOf": [{"type": "integer"}, {"type": "number"}]}, "oneOf"),
        ({"allOf": [{"type": "integer"}, {"type": "string"}]}, "no value meets"),
        (record(next={"$ref": "#"}), "no value meets"),
        ({"$ref": "other.json"}, "same schema"),
        ({"$ref": "#/$defs/missing"}, "same schema"),
        ({"$ref": "#"}, "cycle"),
        ({"enum": [1], "not": {"$ref": "#"}}, "cycle"),
        (
            {
                "$defs": {str(n): {"$ref": f"#/$defs/{min(n + 1, 999)}"} for n in range(1000)},
                "$ref": "#/$defs/0",
            },
            "more than 500",
        ),
        ({"type": "string", "pattern": "(a"}, "missing )"),
        ({"type": "string", "pattern": "(?<=a)b"}, "lookbehind"),
        ({"type": "string", "pattern": "a{2}{3}"}, "repeat of a repeat"),
        ({"type": "string", "pattern": "(a)\\1"}, "backreference"),
        ({"type": "string", "pattern": "(" * 1000 + ")" * 1000}, "100 deep"),
        ({"type": "string", "pattern": "((a{999}){999}){999}"}, "too many repeats"),
        ({"type": "string", "pattern": "a.{40}$"}, "too many states"),
        ({"allOf": [{"anyOf": [{"minimum": n}, {"maxLength": n}]} for n in range(40)]}, "1000 choices"),
        ({"patternProperties": {"(" * 100000 + "a" + ")" * 100000: WORD}}, "pattern of more than"),
        ({"properties": {str(n): WORD for n in range(257)}}, "256 optional"),
        ({"enum": list(range(5001))}, "5000 choices"),
        ({"prefixItems": [True] * 20000}, "20000 parts"),
        ({"type": "string", "pattern": 1}, "1 for pattern"),
        ({"type": "array", "minItems": 10**9}, "minItems"),
        ({"type": "wrong"}, "wrong"),
        ({"enum": []}, "enum"),
        (False, "no value meets"),
    ],
)
def test_what_cannot_be_enforced_is_refused_each_time(quick, schema, reason):
    for stream in (False, True):
        assert (
            reason
            in quick.post(CHAT, 400, messages=HELLO, response_format=as_format(schema), stream=stream)[
                "error"
            ]["message"]
        )


def test_options_that_would_break_the_json_are_refused(quick):
    for extra in ({"stop": "}"}, {"ignore_eos": True}):
        quick.post(CHAT, 400, messages=HELLO, response_format={"type": "json_object"}, **extra)
        quick.post("/v1/completions", 400, prompt="a", response_format={"type": "json_object"}, **extra)


def test_each_client_parses_its_own_class(real):
    class City(pydantic.BaseModel):
        capital: str
        is_large: bool

    messages = [{"role": "user", "content": "Give the capital of France as JSON."}]
    options = {"model": "any", "extra_body": {"temperature": 0}}
    cities = [
        real.openai.chat.completions.parse(messages=messages, response_format=City, **options)
        .choices[0]
        .message.parsed,
        real.openai.responses.parse(input=messages, text_format=City, **options).output_parsed,
        real.anthropic.messages.parse(
            messages=messages, output_format=City, max_tokens=99, **options
        ).parsed_output,
    ]
    assert [city.capital for city in cities] == ["Paris"] * 3


def test_json_object_is_any_object(quick):
    [closing] = quick.post("/tokenize", content="}")["tokens"]
    [quote] = quick.post("/tokenize", content='"')["tokens"]
    options = {"n": 24, "temperature": 5, "logit_bias": {closing: 5, quote: 15}, "extra_body": {"top_k": 0}}
    choices = quick.chat(response_format={"type": "json_object"}, **options).choices
    objects = [json.loads(choice.message.content) for choice in choices]
    assert all(isinstance(one, dict) for one in objects) and any(objects)


def test_the_command_takes_a_schema_as_text_or_as_a_file(octavo, quick, random_model, tmp_path):
    schema = SCHEMAS["keywords as names"]
    (tmp_path / "schema.json").write_text(
        json.dumps(schema, indent=1, ensure_ascii=False), "utf-16", newline="\r\n"
    )
    expected = quick.chat(response_format=as_format(schema)).choices[0].message.content + "\n"
    for given in (json.dumps(schema), tmp_path / "schema.json"):
        assert octavo("run", "-m", random_model, "--json-schema", given, "Hello").out == expected
    assert "not valid JSON" in octavo("run", "-m", random_model, "--json-schema", "{", "Hello", status=1).err


def test_a_long_token_cannot_slip_past_a_check(serve, tmp_path):
    """Each text is one token of the model, which opens the value and ends it too."""
    schema = {"uniqueItems": True, "items": {"type": ["number", "string"], "pattern": "^a", "maxLength": 300}}
    valid = ['["a","ab"]', "[1,10]", json.dumps(["a" * 300])]
    texts = [*valid, '["a","a"]', '["a","\\u0061"]', "[1,1.0]", json.dumps(["a" * 301])]
    server = serve(write_scripted(tmp_path / "model", texts), "-t", 1)
    for token, text in enumerate(texts, len(tiny_models.PIECES)):
        options = {"logit_bias": {token: 100}, "temperature": 0, "max_tokens": 1}
        [choice] = server.chat(response_format=as_format(schema), **options).choices
        assert (choice.message.content == text) == (text in valid)
