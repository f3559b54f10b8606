"""The docs, the flags and the engine agree with the tables in src/options."""

import json
import re
from pathlib import Path

DOCS = Path(__file__).resolve().parents[2] / "docs"


def rows_under(page, header):
    """The rows of all the page's tables that have this header, without backticks and link targets."""
    text = re.sub(r"\[([^]]*)\]\([^)]*\)", r"\1", (DOCS / page).read_text(encoding="utf-8")).replace("`", "")
    tables = re.findall(rf"^{re.escape(header)}\n\|[-|]+\n((?:\|.*\n)+)", text, re.MULTILINE)
    return [[cell.strip() for cell in line.split("|")[1:-1]] for line in "".join(tables).splitlines()]


def test_the_docs_give_each_option_as_the_table_does(option_table):
    options = option_table["options"]
    assert rows_under("options.md", "| key | meaning | values | default | backend |") == [
        [option["keys"][0], option["help"], option["values"], option["default"], option["backends"][0] or ""]
        for option in options
    ]
    assert rows_under("options.md", "| NPUW's name | key |") == [
        [option["npuw_name"], option["npuw_key"]] for option in options if option["npuw_name"]
    ]
    assert rows_under("options.md", "| key of a stage | backend |") == [
        [", ".join(option["keys"][1:]), option["backends"][1] or ""]
        for option in options
        if option["keys"][1:]
    ]


def test_the_docs_give_each_sampling_flag(option_table):
    rows = rows_under("commands.md", "| flag | meaning | if the model has no default |")
    documented = {flag for row in rows for flag in row[0].split(", ")}
    assert {"--" + key.replace("_", "-") for key in option_table["sampling"]} <= documented


def test_the_help_lists_each_flag_with_its_default(octavo, option_table):
    section = octavo("info", "--help").out.split("\nModel:")[1]
    lines = {
        flag: line for line, flag in re.findall(r"^  ((?:-\w,)?(--[\w-]+).*(?:\n {4}.*)?)", section, re.M)
    }
    flagged = {
        "--" + option["keys"][0].replace("_", "-"): option
        for option in option_table["options"]
        if option["has_flag"] and "." not in option["keys"][0]
    }
    assert set(lines) == {*flagged, "--model", "--lora", "--config", "--prefill", "--generate"}
    for flag, option in flagged.items():
        assert option["help"] in lines[flag] and option["default"] in lines[flag]


def test_the_engine_reads_every_key_on_each_backend_that_takes_it(octavo, option_table, tiny, tmp_path):
    """A value is only checked when it is read, so a key that nothing reads would let a bad one pass."""
    for option in option_table["options"]:
        bad = "true" if option["values"] == "a folder or none" else ""
        for key, only_on in zip(option["keys"], option["backends"], strict=True):
            for backend in [only_on] if only_on else ["cpu", "openvino"]:
                needed = {"sparse": "xattention"} if key.startswith("sparse_") else {}
                (tmp_path / "config.json").write_text(json.dumps({"backend": backend, **needed, key: bad}))
                error = octavo(
                    "tokenize", "a", "-m", tiny, "--config", tmp_path / "config.json", status=2
                ).err
                assert f"{key} is empty" in error or f"{key} is 'true'" in error
