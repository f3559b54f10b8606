"""Every relative link in the Markdown files leads to a file, and its anchor to a heading in that file."""

import re
from collections import Counter
from pathlib import Path
from urllib.parse import unquote, urlsplit

from markdown_it import MarkdownIt

ROOT = Path(__file__).resolve().parent.parent


def parse(page):
    return MarkdownIt().enable("table").parse(page.read_text(encoding="utf-8"))


def anchors(page):
    """The ids that GitHub gives the headings: a repeated one gets -1, -2 and so on."""
    tokens, seen = parse(page), Counter()
    for opening, content in zip(tokens, tokens[1:], strict=False):
        if opening.type == "heading_open":
            text = "".join(child.content for child in content.children)
            anchor = re.sub(r"[^\w\- ]", "", text.lower()).replace(" ", "-")
            yield f"{anchor}-{seen[anchor]}" if seen[anchor] else anchor
            seen[anchor] += 1


def broken_links(page):
    for token in (child for block in parse(page) for child in block.children or []):
        link = token.attrs.get("href") or token.attrs.get("src")
        if link is None or (url := urlsplit(link)).scheme:
            continue
        target = page.parent / unquote(url.path) if url.path else page
        if not target.exists() or (url.fragment and unquote(url.fragment) not in anchors(target)):
            yield link


def test_every_relative_link_resolves():
    pages = [*ROOT.glob("*.md"), *ROOT.glob("docs/**/*.md")]
    assert ROOT / "README.md" in pages and ROOT / "docs/architecture.md" in pages
    assert [f"{page.relative_to(ROOT)}: {link}" for page in pages for link in broken_links(page)] == []


def test_broken_links_are_found(tmp_path):
    (tmp_path / "other.md").write_text("# The `kv` flag, in C++\n## Twice\n## Twice\n```\n# code\n```\n")
    page = tmp_path / "page.md"
    page.write_text(
        "# Top\n[a](#top) [b](other.md#the-kv-flag-in-c) [c](other.md#twice-1) [d](https://example.com/#x)\n"
        "`[e](in-code.md)` [f](#bottom) [g](other.md#code) ![h](lost.png)\n\n| x |\n|---|\n| [i](lost.md) |\n"
    )
    assert list(broken_links(page)) == ["#bottom", "other.md#code", "lost.png", "lost.md"]
