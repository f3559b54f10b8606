"""The path of a token in docs/architecture.md names functions that exist."""

import re
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent


def test_each_function_on_the_path_of_a_token_is_defined_where_the_page_says():
    page = (ROOT / "docs/architecture.md").read_text(encoding="utf-8")
    rows = re.findall(r"^\| \d+ \| `(.+?)` \| `(.+?)` \|", page, re.MULTILINE)
    assert len(rows) > 10
    for function, file in rows:
        source = (ROOT / "src" / file).read_text(encoding="utf-8")
        assert re.search(rf"^\S.* {function}\(", source, re.MULTILINE), f"{file} lacks {function}"
