"""Seeded random schemas, patterns and bounds, judged by jsonschema, `re` and exact fractions."""

import itertools
import json
import random
import re
from fractions import Fraction

import pytest

SEEDS = range(8)
SCALARS = [None, True, False, 0, 1, 2, -3, 12, 0.5, -1.25, "", "a", "b", "ab", "abc", 'a"', "é\n"]
NAMES = ["a", "b", "ab"]


def random_pattern(rng, depth=0):
    def atom():
        if depth < 2 and rng.random() < 0.3:
            return rng.choice(["(", "(?:"]) + random_pattern(rng, depth + 1) + ")"
        return rng.choice(["a", "b", '"', "é", ".", "[ab]", "[^a]", r"\\", r"\s", r"[\x00-a]", r"\S"])

    def piece():
        if rng.random() < 0.15:
            return rng.choice(["^", "$", f"(?={atom()}+$)", f"(?!{atom()}{atom()})", f"(?!.*{atom()})"])
        return atom() + rng.choice(["", "", "", "?", "*", "+", "+?", "{2}", "{1,2}", "{2,}"])

    return "|".join("".join(piece() for _ in range(rng.randint(1, 3))) for _ in range(rng.choice([1, 1, 2])))


@pytest.mark.parametrize("seed", SEEDS)
def test_a_pattern_allows_exactly_what_python_finds(grammars, seed):
    rng = random.Random(seed)
    words = ["".join(word) for size in range(4) for word in itertools.product('ab"\\\té', repeat=size)]
    too_large = 0
    for _ in range(20):
        pattern = rng.choice(["{}", "^(?:{})$"]).format(random_pattern(rng))
        # The largest maximum is left to a check, and the others are counted by the grammar.
        lengths = rng.choice([{}, {}, {"minLength": 2}, {"maxLength": 2}, {"maxLength": 900}])
        schema = {"type": "string", "pattern": pattern, **lengths}
        texts = {json.dumps(word, ensure_ascii=rng.random() < 0.5): word for word in rng.sample(words, 80)}
        expected = [text for text, word in texts.items() if grammars.validator(schema).is_valid(word)]
        reply = grammars.ask(texts, 4, schema=schema)
        if "too many states" in reply.get("error", ""):
            too_large += 1
            continue
        assert "no value" in reply.get("error", "no value")
        assert reply.get("allowed", []) == expected, schema
        assert all(grammars.validator(schema).is_valid(json.loads(text)) for text in reply.get("walks", []))
    assert too_large <= 1


def test_word_boundaries_are_those_of_python(grammars):
    words = ["".join(word) for size in range(1, 5) for word in itertools.product("ab-", repeat=size)]
    for pattern in (r"\ba\b", r"^a\B", r"-\b.\B", r"(\b.)+$"):
        allowed = grammars.allowed({"type": "string", "pattern": pattern}, map(json.dumps, words))
        assert allowed == [json.dumps(word) for word in words if re.search(pattern, word)]


@pytest.mark.parametrize(
    "pattern",
    [
        *[r"[\x00-\udfff]", r"[^\ud800-\udfff]", r"[\udc00-\uffff]", r"[\ud800\u0061]", r"[\d+-]"],
        *["(?i)É", "(?i)[^é]", "(?i)[а-я]", "(?i)[a-z]", "(?i)(?!Ж)."],
    ],
)
def test_ranges_with_surrogates_and_letters_in_both_cases_are_those_of_python(grammars, pattern):
    letters = "-+7aAéÉжЖ\ue000"
    allowed = grammars.allowed({"type": "string", "pattern": pattern}, map(json.dumps, letters))
    assert allowed == [json.dumps(letter) for letter in letters if re.search(pattern, letter)]


@pytest.mark.parametrize(
    ("closed", "described", "values"),
    [
        ({"type": "object", "unevaluatedProperties": False}, {"properties": {"x": True}}, [{}, {"x": 1}]),
        ({"type": "array", "unevaluatedItems": False}, {"prefixItems": [True]}, [[], [1]]),
    ],
)
def test_only_an_enclosed_schema_evaluates_for_another(grammars, closed, described, values):
    texts = [json.dumps({"a": value}) for value in values]
    for parts in [(closed, described), (described, closed), (closed | {"allOf": [described]}, {})]:
        schema = {"allOf": [{"properties": {"a": part}} for part in parts]}
        expected = [text for text in texts if grammars.validator(schema).is_valid(json.loads(text))]
        assert grammars.allowed(schema, texts) == expected


def test_multiples_are_exact_for_every_64_bit_integer(grammars):
    numbers = [2**64 - 1, 2**64 - 2, 2**63 + 2, 2**63 - 3, -(2**63) + 3, -(2**63)]
    allowed = grammars.allowed({"enum": numbers, "multipleOf": 5}, map(str, numbers))
    assert allowed == [str(number) for number in numbers if number % 5 == 0]


@pytest.mark.parametrize("seed", SEEDS)
def test_bounds_allow_exactly_the_numbers_between_them(grammars, seed):
    rng = random.Random(seed)

    def number():
        return (
            rng.choice([1, -1])
            * rng.choice([0, 1, 5, 9, 10, 99, 101, 1275862])
            / 10 ** rng.choice([0, 0, 1, 2, 9])
        )

    for _ in range(20):
        low, high = sorted([number(), number()])
        schema = {"type": rng.choice(["number", "integer"])}
        schema |= rng.choice([{}, {"minimum": low}, {"exclusiveMinimum": low}])
        schema |= rng.choice([{}, {"maximum": high}, {"exclusiveMaximum": high}])
        step = rng.choice([None, None, "0.25", "3", "0.01", "50"])
        values = [low, high, *(number() + rng.choice([0, 0, 1e-9, -1]) for _ in range(60))]
        texts = [
            re.sub(r"\.?0+$", "", f"{value + 0:.11f}") if abs(value) < 1e4 else str(int(value))
            for value in values
        ]
        is_valid = grammars.validator(schema).is_valid
        expected = [
            t for t in texts if is_valid(json.loads(t)) and (not step or Fraction(t) % Fraction(step) == 0)
        ]
        reply = grammars.ask(texts, 8, schema=schema | ({"multipleOf": json.loads(step)} if step else {}))
        assert reply.get("allowed", []) == expected, (schema, step)
        assert "no value" in reply.get("error", "no value")
        for text in reply.get("walks", []):
            assert is_valid(json.loads(text)) and (not step or Fraction(text) % Fraction(step) == 0), (
                schema,
                text,
            )


def random_schema(rng, depth=0):
    """It names its types and says what else an object or array may hold, so nothing valid is left out."""

    def inner():
        return random_schema(rng, depth + 1)

    def some(**keywords):
        return {name: make() for name, make in keywords.items() if rng.random() < 0.35}

    def count():
        return rng.randint(0, 3)

    def names():
        return rng.sample(NAMES, rng.randint(1, 2))

    kinds = ["enum", "string", "number", "plain"]
    kinds += ["array", "object", "object", "union", "reference"] * (2 - min(depth, 2))
    match rng.choice(kinds):
        case "enum":
            return {"enum": [random_value(rng, 1) for _ in range(4)]} | some(
                type=lambda: ["string", "integer"]
            )
        case "string":
            patterns = ["^a", "b", "^[ab]+$", '"']
            return {"type": "string"} | some(
                minLength=count, maxLength=count, pattern=lambda: rng.choice(patterns)
            )
        case "number":
            bounds = some(
                minimum=lambda: count() - 2, exclusiveMaximum=count, multipleOf=lambda: rng.choice([2, 0.5])
            )
            return {"type": rng.choice(["integer", "number"])} | bounds
        case "plain":
            return rng.choice(
                [{}, {"type": ["null", "boolean"]}, {"not": {"type": "string"}}, {"const": "a"}]
            )
        case "array":
            more = some(
                prefixItems=lambda: [inner(), inner()],
                minItems=count,
                maxItems=count,
                uniqueItems=lambda: True,
            )
            return {"type": "array", "items": inner()} | more
        case "object":
            return {"type": "object", "additionalProperties": rng.choice([False, True, inner()])} | some(
                properties=lambda: {name: inner() for name in names()},
                required=names,
                patternProperties=lambda: {"^a": inner(), "b$": inner()},
                propertyNames=lambda: rng.choice([{"maxLength": 1}, {"pattern": "a"}, {"enum": NAMES}]),
                minProperties=count,
                maxProperties=count,
            )
        case "union":
            return {rng.choice(["anyOf", "oneOf", "allOf"]): [inner(), inner()]} | rng.choice([{}, inner()])
        case _:
            return {"$ref": "#/$defs/shared"} | rng.choice([{}, inner()])


def random_value(rng, depth=0):
    kind = rng.random() + depth / 3
    if kind < 0.3:
        return [random_value(rng, depth + 1) for _ in range(rng.randint(0, 3))]
    if kind < 0.6:
        return {name: random_value(rng, depth + 1) for name in rng.sample(NAMES, rng.randint(0, 2))}
    return rng.choice(SCALARS)


def in_every_order(value):
    if isinstance(value, list):
        return [list(items) for items in itertools.product(*map(in_every_order, value))]
    if not isinstance(value, dict):
        return [value]
    orders = itertools.permutations(value)
    return [
        dict(zip(names, values, strict=True))
        for names in orders
        for values in itertools.product(*(in_every_order(value[name]) for name in names))
    ]


@pytest.mark.parametrize("seed", SEEDS)
def test_a_schema_allows_exactly_the_valid_values(grammars, seed):
    rng = random.Random(seed)
    accepted = 0
    for _ in range(100):
        shared = {"anyOf": [random_schema(rng, 2), {"type": "array", "items": {"$ref": "#"}, "maxItems": 2}]}
        schema = {"$defs": {"shared": shared}} | random_schema(rng)
        is_valid = grammars.validator(schema).is_valid
        values = SCALARS + [random_value(rng) for _ in range(40)]
        texts = [[json.dumps(one, ensure_ascii=False) for one in in_every_order(value)] for value in values]
        reply = grammars.ask(itertools.chain(*texts), 6, schema=schema)
        if re.search("oneOf or not|propertyNames rules out", reply.get("error", "")):
            continue
        assert "no value" in reply.get("error", "no value"), schema
        accepted += "error" not in reply
        for value, orders in zip(values, texts, strict=True):
            assert any(text in reply.get("allowed", []) for text in orders) == is_valid(value), (
                schema,
                value,
            )
        for text in reply.get("walks", []):
            assert is_valid(json.loads(text)), (schema, text)
    assert accepted > 60


def test_an_escape_is_one_character_of_a_bounded_string(grammars):
    valid = [json.dumps(text) for text in ['a"', "\\\n\t", "éé\x01", "🦉🦉🦉"]]
    invalid = [json.dumps(text) for text in ['"', "\n\n\n\n", "🦉"]] + ['"a\tb"', '"a\\qb"', '"a\\ud83e"']
    for more in ({}, {"pattern": "^[^z]*$"}):
        assert (
            grammars.allowed({"type": "string", "minLength": 2, "maxLength": 3, **more}, valid + invalid)
            == valid
        )


def test_a_long_string_ends_in_time_to_fit_its_pattern(grammars):
    schema = {"type": "string", "pattern": r'^[^"]*é"{40}$', "minLength": 30, "maxLength": 50}
    assert max(map(len, grammars.walks(schema, 30))) == 50


def test_no_key_comes_twice(grammars):
    texts = ['{"a":1,"ab":{"a":1}}', '{"a":1,"a":2}', '{"a":{"b":1,"b":1}}', '{"a":1,"\\u0061":2}']
    assert grammars.allowed({"type": "object"}, texts) == texts[:1]


def test_arguments_in_xml_hold_bare_strings(grammars):
    properties = {
        "a": {"type": "string", "pattern": '^ "', "maxLength": 4},
        "b": {"items": {}, "uniqueItems": True},
    }
    schema = {"properties": properties, "required": ["a"]}
    tag = {
        "type": "structural_tag",
        "format": {"type": "json_schema", "json_schema": schema, "style": "qwen_xml"},
    }

    def written(**values):
        return "".join(f"\n<parameter={name}>\n{text}\n</parameter>" for name, text in values.items())

    valid = [written(a=' "\n<'), written(a=' "', b="[1, 2]")]
    invalid = [written(a=' "abc'), written(a='"'), written(b="[]"), written(a=' "', b="[1, 1]")]
    assert grammars.ask(valid + invalid, tag=tag)["allowed"] == valid


def test_another_style_is_left_to_xgrammar_unless_it_would_ignore_a_constraint(grammars):
    def ask(schema):
        tag = {
            "type": "json_schema",
            "json_schema": {"properties": {"a": schema}, "required": ["a"]},
            "style": "glm_xml",
        }
        return grammars.ask(walks=3, tag={"type": "structural_tag", "format": tag})

    assert "<arg_key>a</arg_key>" in "".join(ask({"type": "boolean"})["walks"])
    assert "use the style json" in ask({"uniqueItems": True})["error"]
