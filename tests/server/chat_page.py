"""Fixtures and helpers that drive the chat page in headless Chromium. Screenshots go to build/screenshots.

A test module imports this before pytest loads it as a plugin, hence PYTEST_DONT_REWRITE.
"""

import json
import re
import shutil

import pytest
from playwright.sync_api import expect, sync_playwright
from serving import wait_until

expect.set_options(timeout=120_000)

TIMINGS = {
    "cache_n": 12,
    "prompt_n": 30,
    "prompt_ms": 40,
    "predicted_n": 9,
    "draft_n_accepted": 2,
    "predicted_per_second": 50,
}


@pytest.fixture(scope="module")
def chromium():
    with sync_playwright() as playwright:
        yield playwright.chromium


@pytest.fixture(scope="module")
def browser(chromium):
    return chromium.launch(executable_path=shutil.which("chromium"))


@pytest.fixture
def context(browser):
    """A browser profile, whose tabs share their lasting storage."""
    with browser.new_context(viewport={"width": 1100, "height": 800}) as context:
        yield context


@pytest.fixture
def visit(context):
    """Opens a server's page in a new tab. It must ask no other host, keep the policy and throw nothing."""
    strays = []

    def open_page(server, context=context):
        page = context.new_page()
        page.on("pageerror", lambda error: strays.append(error))
        page.on("request", lambda request: request.url.startswith(server.url) or strays.append(request.url))
        page.on("console", lambda line: "Content Security Policy" in line.text and strays.append(line.text))
        page.on("dialog", lambda dialog: dialog.accept())
        page.goto(server.url)
        return page

    yield open_page
    assert not strays, strays


@pytest.fixture
def mock(context):
    return MockApi(context)


def press(scope, name):
    scope.get_by_role("button", name=name, exact=True).last.click()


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


def ask(page, text):
    say(page, text)
    return last_answer(page)[0]


def set_setting(page, label, value):
    press(page, "Settings")
    page.get_by_label(label).fill(str(value))
    press(page, "Done")


def fits_width(page):
    return page.evaluate(
        "[...document.querySelectorAll('body, main')].every((node) => node.scrollWidth <= innerWidth)"
    )


def expect_texts(page, *texts):
    expect(page.locator("article .text")).to_have_text(list(texts))


def expect_titles(page, *titles):
    expect(page.locator("nav .title")).to_have_text(list(titles))


def listed(page, text):
    return page.locator("nav li").filter(has_text=text)


def press_in_list(page, text, name):
    listed(page, text).hover()
    press(listed(page, text), name)


def lasting_storage(page):
    return page.evaluate("({ ...localStorage })")


class MockApi:
    """Answers a browser context's API calls. The answers are "Answer 1", "Answer 2" and so on."""

    def __init__(self, context):
        self.models = {"small": "loaded"}
        self.traits = {}  # By model, where its card differs from a text model's.
        self.timings = TIMINGS
        self.requests = []
        self.holding = False  # While it is true, answers wait for `release`.
        self.held = []
        context.route("**/v1/models", self._list_models)
        context.route("**/v1/chat/completions", self._chat)

    def wait_for_held(self, page, count):
        """Playwright runs a route's handler only during a call to the browser."""
        wait_until(lambda: page.title() and len(self.held) == count)

    def release(self):
        self.holding = False
        while self.held:
            self._answer(*self.held.pop())

    def _list_models(self, route):
        cards = [
            {"id": name, "status": status, "sees": False, "generates": True} | self.traits.get(name, {})
            for name, status in self.models.items()
        ]
        route.fulfill(json={"data": cards})

    def _chat(self, route):
        self.requests.append(route.request.post_data_json)
        if self.holding:
            self.held.append((route, len(self.requests)))
        else:
            self._answer(route, len(self.requests))

    def _answer(self, route, number):
        model = route.request.post_data_json["model"]
        if model not in self.models:
            route.fulfill(status=404, json={"error": {"message": f"there is no model {model}"}})
            return
        self.models[model] = "loaded"
        choice = {"delta": {"content": f"Answer {number}"}, "finish_reason": "stop"}
        chunk = {"model": model, "choices": [choice], "timings": self.timings}
        route.fulfill(content_type="text/event-stream", body=f"data: {json.dumps(chunk)}\n\ndata: [DONE]\n\n")
