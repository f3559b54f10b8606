"""Chatting in the chat page."""

import re

from playwright.sync_api import expect
from server.chat_page import (
    TIMINGS,
    ask,
    expect_texts,
    fits_width,
    last_answer,
    lasting_storage,
    press,
    say,
    set_setting,
)
from serving import wait_until

pytest_plugins = ["server.chat_page"]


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

    set_setting(page, "Temperature", 5)
    page.get_by_role("button", name="Regenerate").last.click()
    other, again = last_answer(page)
    assert other != story and again["computed"] == 0
    set_setting(page, "Temperature", 0)
    page.get_by_role("button", name="Edit").last.click()
    page.get_by_label("Edited message").fill("And the capital of Italy?")
    page.screenshot(path=build_dir / "screenshots/editing.png")
    page.get_by_role("button", name="Save and send").click()
    assert "Rome" in last_answer(page)[0]
    expect(page.locator(".author")).to_have_text([expected.model] * 2)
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

    press(page, "Regenerate")
    expect(page.locator(".writing .text")).to_contain_text(re.compile(r"\w+ \w+ \w+"))
    page.reload()
    expect(page.locator(".figures")).to_have_text("unfinished")
    expect(page.locator(".assistant .text")).to_contain_text(re.compile(r"\w+ \w+ \w+"))


def test_it_asks_for_the_key_and_shows_errors(visit, scripted):
    server = scripted(["Yes."], "--api-key", "secret", "-c", 128)
    page = visit(server)
    expect(page.get_by_role("alert")).to_contain_text("API key")
    page.get_by_role("button", name="Settings").click()
    page.get_by_label("API key").fill("secret")
    page.get_by_role("button", name="Done").click()
    say(page, "Hello")
    assert last_answer(page)[0] == "Yes."
    assert "Yes." in str(lasting_storage(page)) and "secret" not in str(lasting_storage(page))
    page.reload()
    assert ask(page, "Hi") == "Yes."
    say(page, "a" * 199)
    expect(page.get_by_role("alert")).to_contain_text("too long")
    expect(visit(server).get_by_role("alert")).to_contain_text("API key")


def test_the_thinking_switch_and_the_reason_for_a_cache_miss(visit, quick, mock):
    page = visit(quick)
    for choice in ("on", "", "off"):
        page.get_by_label("Thinking").select_option(choice)
        ask(page, "Hello")
    expect(page.locator(".cache-miss")).to_have_count(0)
    page.reload()
    mock.timings = TIMINGS | {"cache_miss": "The <b>system</b> message changed."}
    ask(page, "Hello")
    expect(page.locator(".cache-miss")).to_have_text("The <b>system</b> message changed.")
    on, off = {"enable_thinking": True}, {"enable_thinking": False}
    assert [request.get("chat_template_kwargs") for request in mock.requests] == [on, None, off, off]


def test_editing_and_regenerating_make_branches(visit, quick, mock, build_dir):
    page = visit(quick)
    ask(page, "One")
    ask(page, "Two")
    press(page, "Regenerate")
    expect_texts(page, "One", "Answer 1", "Two", "Answer 3")
    press(page, "Previous branch")
    ask(page, "Three")
    sent = [message["content"] for message in mock.requests[-1]["messages"]]
    assert sent == ["One", "Answer 1", "Two", "Answer 2", "Three"]
    press(page.locator(".user").first, "Edit")
    page.get_by_label("Edited message").fill("Uno")
    press(page, "Save and send")
    last_answer(page)

    page.reload()
    expect_texts(page, "Uno", "Answer 5")
    expect(page.locator(".branches")).to_have_text(["‹2/2›"])
    press(page, "Previous branch")
    expect_texts(page, *sent, "Answer 4")
    expect(page.locator(".branches")).to_have_text(["‹1/2›", "‹1/2›"])
    page.screenshot(path=build_dir / "screenshots/branches.png")
    press(page, "Next branch")
    expect_texts(page, "One", "Answer 1", "Two", "Answer 3")


def test_the_list_is_a_drawer_on_a_phone(visit, quick, mock, build_dir):
    mock.models = {"an-organisation/a-model-with-a-very-long-name-1.7B-Instruct": "loaded", "b": "unloaded"}
    mock.timings = TIMINGS | {"cache_miss": "The prompt differs from the cached one in its system message."}
    page = visit(quick)
    page.set_viewport_size({"width": 360, "height": 700})
    ask(page, "What is the capital of Spain, and why is it there?")
    press(page, "Regenerate")
    last_answer(page)
    page.screenshot(path=build_dir / "screenshots/phone.png")
    assert fits_width(page)
    expect(page.get_by_role("navigation")).to_be_hidden()
    press(page, "Chats")
    page.screenshot(path=build_dir / "screenshots/drawer.png")
    press(page, "New chat")
    expect(page.get_by_role("navigation")).to_be_hidden()
    expect_texts(page)
