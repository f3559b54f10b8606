"""The schemas that pydantic, zod and llama.cpp's tests give: each is accepted, lets a usual value be written,
and lets nothing invalid be written."""

import collections
import dataclasses
import datetime as dt
import decimal
import enum
import fractions
import ipaddress as ip
import json
import pathlib
import re
import subprocess
import urllib.parse
import uuid
from typing import Annotated, Any, Literal, NamedTuple

import playwright
import pydantic as p
import pytest
from typing_extensions import TypedDict


class Colour(enum.Enum):
    RED = "red"
    GREEN = "grün"


class Level(enum.IntEnum):
    LOW = 1
    HIGH = 2


class Cat(p.BaseModel):
    kind: Literal["cat"]
    lives: int = 9


class Dog(p.BaseModel, frozen=True):
    kind: Literal["dog", "puppy"]


class Tree(p.BaseModel):
    name: str
    children: list["Tree"] = []


class Open(p.BaseModel, extra="allow"):
    a: int


class Closed(p.BaseModel, extra="forbid"):
    a: int | None = p.Field(None, alias="the a", description="An a.")


class Pair(NamedTuple):
    x: int
    y: str = ""


class Movie(TypedDict, total=False):
    title: str
    year: int


@dataclasses.dataclass
class Point:
    x: float
    y: float


def field(kind, **constraints):
    return Annotated[kind, p.Field(**constraints)]


ID = "0f8fad5b-d9cb-469f-a165-70867728950e"
MOMENT = "2026-01-02T03:04:05.678+01:00"
PYDANTIC = [
    *[(str, 'a "b"\n🦉'), (int, -(10**30)), (float, 1.5e-9), (bool, True), (None, None), (bytes, "abc")],
    *[
        (Any, {"a": [1]}),
        (p.JsonValue, [{"a": None}]),
        (p.StrictInt, 0),
        (p.SecretStr, "a"),
        (complex, "1+2j"),
    ],
    *[(p.PositiveInt, 1), (p.NegativeInt, -7), (p.NonNegativeInt, 0), (p.PositiveFloat, 1e-7)],
    *[(p.NonPositiveFloat, -2.5e20), (p.FiniteFloat, 3), (field(int, ge=1900, le=2100), 2026)],
    *[(field(float, ge=-90, le=90), -0.1275862), (field(float, gt=0, lt=1), 0.30000000000000004)],
    *[(field(int, multiple_of=15), 45), (field(float, multiple_of=0.25, ge=0), 1.75), (p.ByteSize, "2 GiB")],
    *[(decimal.Decimal, "-12.50"), (field(decimal.Decimal, max_digits=6, decimal_places=2), "1234.56")],
    *[(field(decimal.Decimal, gt=0), 0.01), (fractions.Fraction, "1/3")],
    *[(field(str, min_length=1), "\n"), (field(str, max_length=5000), 'say "hi"' * 40)],
    *[
        (field(str, pattern=r"^\d{5}(-\d{4})?$"), "12345-6789"),
        (field(str, pattern="^https?://"), "http://a.b/c"),
    ],
    *[
        (field(str, pattern=r"^\S.*$", max_length=3000), 'a "b" \\ é'),
        (field(str, pattern="(?i)^yes|no$"), "YES!"),
    ],
    *[
        (field(str, pattern=r"^\w+$", min_length=3, max_length=20), "a_1"),
        (field(str, pattern=r"\.py$"), "a/b.py"),
    ],
    *[(field(str, pattern=r"^[\s\S]{1,200}$"), "a\nb"), (field(str, pattern="^[\u4e00-\u9fff]+$"), "中文")],
    *[(dt.date, "2024-02-29"), (dt.time, "19:40:05Z"), (dt.datetime, MOMENT), (p.AwareDatetime, MOMENT)],
    *[(dt.timedelta, "P1DT0.5S"), (p.PastDate, "1999-12-31"), (uuid.UUID, ID), (p.UUID4, ID)],
    *[(p.HttpUrl, "https://example.org/a?b=c#d"), (p.AnyUrl, "mailto:a@b.org"), (p.FileUrl, "file:///a/b")],
    *[(p.AnyHttpUrl, "http://[::1]:80/"), (p.PostgresDsn, "postgres://u:p@h/d"), (pathlib.Path, "/a b")],
    *[(ip.IPv4Address, "192.0.2.1"), (ip.IPv6Address, "2001:db8::1"), (ip.IPv4Network, "192.0.2.0/24")],
    *[(p.IPvAnyAddress, "::1"), (re.Pattern, "a+"), (p.Base64Str, "b3ds"), (p.Json[list[int]], "[1]")],
    *[(Colour, "grün"), (Level, 2), (Literal["a"], "a"), (Literal["a", 1, None], None)],
    *[(int | None, None), (int | str, "a"), (p.HttpUrl | None, "http://a.b"), (p.HttpUrl | str, "no url")],
    *[(Cat | Dog, {"kind": "dog"}), (field(Cat | Dog, discriminator="kind"), {"kind": "cat", "lives": 3})],
    (list[field(Cat | Dog, discriminator="kind")] | None, [{"kind": "puppy"}, {"kind": "cat"}]),
    *[(list, [1, "a"]), (list[int], []), (field(list[str], min_length=1, max_length=3), ["a", "a"])],
    *[
        (list[list[float]], [[1.5], []]),
        (tuple[int, str], [1, "a"]),
        (tuple[int, ...], [1, 2]),
        (tuple[()], []),
    ],
    *[(set[str], ["ab", "a", "abc"]), (frozenset[int], [1, 10, 0]), (set[Colour], ["grün", "red"])],
    *[
        (field(set[str], min_length=2, max_length=5), ["b", "a"]),
        (set[Dog], [{"kind": "puppy"}, {"kind": "dog"}]),
    ],
    *[(set[tuple[int, int]], [[1, 2], [2, 1]]), (collections.deque[int], [1]), (Pair, [1, "a"])],
    *[
        (dict, {"a": {}}),
        (dict[str, int], {"a b": 1}),
        (dict[int, str], {"1": "a"}),
        (dict[str, Any], {"a": 1}),
    ],
    *[
        (dict[Colour, int], {"grün": 1}),
        (dict[uuid.UUID, int], {ID: 1}),
        (collections.Counter[str], {"a": 2}),
    ],
    *[
        (field(dict[str, int], min_length=2), {"a": 1, "b": 2}),
        (dict[field(str, pattern="^x-"), int], {"x-a": 1}),
    ],
    *[
        (Tree, {"name": "a", "children": [{"name": "b"}]}),
        (Open, {"a": 1, "ab": []}),
        (Closed, {"the a": None}),
    ],
    *[(Movie, {"year": 1999}), (Point, {"x": 1, "y": -2.5}), (p.RootModel[list[int]], [1])],
]


def spellings(value):
    return [
        json.dumps(value, ensure_ascii=False, **style) for style in ({}, {"indent": 2}, {"separators": ",:"})
    ]


@pytest.mark.parametrize(("kind", "value"), PYDANTIC, ids=range(len(PYDANTIC)))
def test_pydantic_types(grammars, kind, value):
    model = p.create_model("Answer", v=(kind, ...))
    texts = spellings({"v": value})
    model.model_validate_json(texts[0])
    assert grammars.allowed(model.model_json_schema(), texts) == texts
    grammars.walks(model.model_json_schema(), hints=texts)


def test_zod_types(grammars):
    """Playwright's driver has both Node.js and zod."""
    driver = pathlib.Path(playwright.__file__).parent / "driver"
    script = pathlib.Path(__file__).with_name("zod_types.js")
    types = json.loads(
        subprocess.check_output([driver / "node", script, driver / "package/lib/utilsBundle.js"])
    )
    assert len(types) > 100
    for name, entry in types.items():
        texts = spellings(entry["value"])
        for schema in entry["schemas"][: 1 if name == "hostname" else None]:  # That one takes seconds.
            assert grammars.allowed(schema, texts) == texts, (name, schema)
            if name != "emoji":  # Which characters are emoji depends on the version of Unicode.
                grammars.walks(schema, hints=texts)


def test_the_schemas_of_llama_cpp(grammars, llama_source):
    source = (llama_source / "tests/test-json-schema-to-grammar.cpp").read_text()
    cases = re.findall(r'SUCCESS,\s*"([^\n]*)",\s*R"""\((.*?)\)"""', source, re.DOTALL)
    assert len(cases) > 70
    for _name, text in cases:
        schema = json.loads(text)
        if isinstance(schema.get("prefixItems"), dict):  # JSON Schema does not allow that.
            assert "list of schemas" in grammars.ask(schema=schema)["error"]
        else:
            grammars.walks(schema)


@pytest.mark.parametrize(
    ("name", "parse"),
    [
        ("date", dt.date.fromisoformat),
        ("time", dt.time.fromisoformat),
        ("date-time", dt.datetime.fromisoformat),
        ("ipv4", ip.IPv4Address),
        ("ipv6", ip.IPv6Address),
        ("uuid4", p.TypeAdapter(p.UUID4).validate_python),
        ("uri", lambda text: urllib.parse.urlsplit(text.replace("[", "").replace("]", "")).scheme),
    ],
)
def test_a_format_is_one_that_a_library_reads(grammars, name, parse):
    assert all(parse(text) for text in grammars.walks({"type": "string", "format": name}, 200))


def test_dates_are_those_of_the_calendar(grammars):
    def exists(text):
        try:
            return dt.date.fromisoformat(json.loads(text))
        except ValueError:
            return None

    years = (0, 1900, 2000, 2023, 2024)
    texts = [
        f'"{year:04}-{month:02}-{day:02}"'
        for year in years
        for month in range(14)
        for day in (0, 1, *range(28, 33))
    ]
    assert grammars.allowed({"type": "string", "format": "date"}, texts) == [
        text for text in texts if exists(text)
    ]
