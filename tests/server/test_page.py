"""The chat page, in headless Chromium. Screenshots go to build/screenshots."""

import re
import shutil

import pytest
from playwright.sync_api import expect, sync_playwright
from serving import wait_until

expect.set_options(timeout=120_000)

MARKDOWN = [
    "<think>They want a *sorted* list.</think>\n\n## Sorting in Python\n\n",
    "Use **`sorted`** for a _new_ list, as [the manual](https://docs.example/sort) says. ",
    "Keep snake_case_names and 2 * 3 * 4.\n\n1. Pick a key\n   - by length\n   - by ~~size~~ date\n",
    "2. Call it\n\n```python\nwords = sorted(words, key=len)  # <b>stable</b>\n```\n\n",
    "| call | in place |\n|---|---|\n| `sorted` | no |\n| `list.sort` | yes |\n\n> Both are stable.",
]
HOSTILE = [
    '<img src=x onerror="window.ran=1"><script>window.ran=1</script>\n\n',
    "[a](javascript:window.ran=1) ![b](https://pictures.example/b.png) **<i>c</i>**\n\n",
    ">" * 5000 + "\n\n" + "**a [" * 5000,
]


@pytest.fixture(scope="module")
def browser():
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=shutil.which("chromium"))


@pytest.fixture
def visit(browser):
    """Opens a server's page, which must make no request to another host and throw no exception."""
    page = browser.new_page(viewport={"width": 1000, "height": 800})
    strays, homes = [], []
    page.on("pageerror", lambda error: strays.append(error))
    page.on("request", lambda request: request.url.startswith(tuple(homes)) or strays.append(request.url))

    def open_page(server):
        homes.append(server.url)
        page.goto(server.url)
        return page

    yield open_page
    page.close()
    assert not strays


def say(page, text):
    page.get_by_label("Message", exact=True).fill(text)
    page.keyboard.press("Enter")


def last_answer(page):
    """Waits for the answer to end. Returns its text, and its statistics by name."""
    expect(page.locator(".assistant .figures").last).to_contain_text("tokens/s")
    figures = page.locator(".figures").last.inner_text()
    return page.locator(".assistant .text").last.inner_text(), {
        name: float(n) for n, name in re.findall(r"([\d.]+) (\S+)", figures)
    }


def set_temperature(page, value):
    page.get_by_role("button", name="Settings").click()
    page.get_by_label("Temperature").fill(str(value))
    page.get_by_role("button", name="Done").click()


def test_a_conversation_with_edit_and_regenerate(visit, real, build_dir):
    page = visit(real)
    expect(page.locator("#model")).to_have_text(real.openai.models.list().data[0].id)
    page.screenshot(path=build_dir / "screenshots/empty.png")
    page.get_by_role("button", name="Settings").click()
    page.get_by_label("Longest answer").fill("30")
    page.get_by_label("Temperature").fill("0")
    page.screenshot(path=build_dir / "screenshots/settings.png")
    page.get_by_role("button", name="Done").click()

    messages = [{"role": "user", "content": "What is the capital of Spain?"}]
    say(page, messages[0]["content"])
    text, first = last_answer(page)
    expected = real.chat(messages, max_tokens=30, temperature=0)
    assert (text, first["reused"] + first["computed"], first["written"]) == (
        expected.choices[0].message.content,
        expected.usage.prompt_tokens,
        expected.usage.completion_tokens,
    )
    say(page, "Tell me a story about it.")
    story, second = last_answer(page)
    assert second["reused"] > expected.usage.prompt_tokens and second["tokens/s"] > 0 and "drafted" in second

    set_temperature(page, 5)
    page.get_by_role("button", name="Regenerate").last.click()
    other, again = last_answer(page)
    assert other != story and again["computed"] == 0
    set_temperature(page, 0)
    page.get_by_role("button", name="Edit").last.click()
    page.get_by_label("Edited message").fill("And the capital of Italy?")
    page.screenshot(path=build_dir / "screenshots/editing.png")
    page.get_by_role("button", name="Save and send").click()
    assert "Rome" in last_answer(page)[0]
    page.reload()
    expect(page.locator(".user .text")).to_have_text([messages[0]["content"], "And the capital of Italy?"])
    page.get_by_role("button", name="New chat").click()
    expect(page.locator("article")).to_have_count(0)


def test_text_streams_and_stop_cancels(visit, real):
    page = visit(real)
    hang_ups = real.log().count(" 499 ")
    say(page, "Write a very long story about a lighthouse, in ten chapters.")
    expect(page.locator(".writing .text")).to_contain_text(re.compile(r"\w+ \w+ \w+"))
    page.get_by_role("button", name="Stop").click()
    expect(page.locator(".figures")).to_have_text("stopped")
    expect(page.locator(".assistant .text")).not_to_be_empty()
    wait_until(lambda: real.log().count(" 499 ") > hang_ups)


def test_markdown_in_light_and_dark(visit, scripted, build_dir):
    page = visit(scripted(MARKDOWN, "--alias", "scripted-model"))
    say(page, "How do I sort a list?")
    assert "Keep snake_case_names and 2 * 3 * 4." in last_answer(page)[0]
    for selector, texts in {
        "details div": ["They want a *sorted* list."],
        "h2": ["Sorting in Python"],
        "strong code, em, del": ["sorted", "new", "size"],
        "a[href='https://docs.example/sort']": ["the manual"],
        "ol > li > ul > li": ["by length", "by size date"],
        "ol > li > p": ["Pick a key", "Call it"],
        "pre": ["words = sorted(words, key=len)  # <b>stable</b>"],
        "td": ["sorted", "no", "list.sort", "yes"],
        "blockquote": ["Both are stable."],
    }.items():
        assert page.locator(".assistant").locator(selector).all_text_contents() == texts
    backgrounds = set()
    for scheme in ("light", "dark"):
        page.emulate_media(color_scheme=scheme)
        backgrounds.add(page.evaluate("getComputedStyle(document.body).backgroundColor"))
        page.screenshot(path=build_dir / f"screenshots/{scheme}.png")
    assert len(backgrounds) == 2
    page.set_viewport_size({"width": 360, "height": 700})
    page.screenshot(path=build_dir / "screenshots/narrow.png")
    assert page.evaluate(
        "[document.body, document.querySelector('main')].map((node) => node.scrollWidth <= 360)"
    ) == [True, True]


def test_what_the_model_writes_stays_text(visit, scripted):
    page = visit(scripted(HOSTILE))
    say(page, HOSTILE[0])
    assert HOSTILE[0].strip() in last_answer(page)[0]
    assert page.locator("main :is(img, script, i, a[href^=javascript])").count() == 0
    assert page.evaluate("window.ran") is None


def test_it_asks_for_the_key_and_shows_errors(visit, scripted):
    page = visit(scripted(["Yes."], "--api-key", "secret", "-c", 64))
    expect(page.get_by_role("alert")).to_contain_text("API key")
    page.get_by_role("button", name="Settings").click()
    page.get_by_label("API key").fill("secret")
    page.get_by_role("button", name="Done").click()
    say(page, "Hello")
    assert last_answer(page)[0] == "Yes."
    say(page, "a" * 99)
    expect(page.get_by_role("alert")).to_contain_text("too long")
