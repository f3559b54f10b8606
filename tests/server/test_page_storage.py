"""The chat page's saved conversations."""

import json
import shutil

from playwright.sync_api import expect
from server.chat_page import (
    TIMINGS,
    MockApi,
    ask,
    expect_texts,
    expect_titles,
    last_answer,
    lasting_storage,
    listed,
    press,
    press_in_list,
    say,
    set_setting,
)
from serving import wait_until

pytest_plugins = ["server.chat_page"]

STORED = "octavo.conversation."


def rename(page, title, new_title):
    press_in_list(page, title, "Rename")
    page.get_by_label("Title").fill(new_title)
    page.keyboard.press("Enter")


def test_conversations_outlast_the_browser(visit, quick, chromium, tmp_path):
    def start():
        return chromium.launch_persistent_context(tmp_path, executable_path=shutil.which("chromium"))

    with start() as context:
        MockApi(context)
        page = visit(quick, context)
        set_setting(page, "System message", "Be brief.")
        for text in ("Apples", "Pears", "Plums"):
            ask(page, text)
            press(page, "New chat")
            set_setting(page, "System message", "")
        rename(page, "Apples", "Fruit")
        press_in_list(page, "Pears", "Delete")
        expect_titles(page, "Plums", "Fruit")
    with start() as context:
        mock = MockApi(context)
        page = visit(quick, context)
        expect_titles(page, "Plums", "Fruit")
        press(page, "Fruit")
        ask(page, "More")
        sent = [message["content"] for message in mock.requests[0]["messages"]]
        assert sent == ["Be brief.", "Apples", "Answer 1", "More"]
        expect_titles(page, "Fruit", "Plums")


def test_an_answer_goes_on_in_the_background_unless_it_is_deleted(visit, quick, mock):
    page = visit(quick)
    mock.holding = True
    say(page, "Kept")
    mock.wait_for_held(page, 1)
    press(page, "New chat")
    say(page, "Dropped")
    mock.wait_for_held(page, 2)
    press_in_list(page, "Dropped", "Delete")
    mock.release()
    press(page, "Kept")
    assert last_answer(page)[0] == "Answer 1"
    assert "Dropped" not in str(lasting_storage(page))


def test_two_tabs_keep_each_others_work(visit, quick, mock):
    first, second = visit(quick), visit(quick)
    ask(first, "Shared")
    ask(second, "Own")
    expect_titles(first, "Own", "Shared")

    # A tab that the browser has put to sleep hears of no change, and still must not undo one.
    sleeper = visit(quick)
    sleeper.add_init_script("addEventListener('storage', (event) => event.stopImmediatePropagation())")
    sleeper.reload()
    press(sleeper, "Shared")
    ask(first, "From the first")
    rename(first, "Shared", "Renamed")
    sleeper.wait_for_function("() => JSON.stringify(localStorage).includes('Renamed')")
    ask(sleeper, "From the sleeper")
    expect(first.locator(".branches")).to_have_text(["‹1/2›"])
    expect_texts(first, "Shared", "Answer 1", "From the first", "Answer 3")
    press(first, "Next branch")
    expect_texts(first, "Shared", "Answer 1", "From the sleeper", "Answer 4")
    expect_titles(second, "Renamed", "Own")

    press_in_list(first, "Own", "Delete")
    expect(second.get_by_role("status")).to_contain_text("deleted in another tab")
    expect_texts(second, "Own", "Answer 2")
    ask(second, "Still here")
    expect_titles(first, "Own", "Renamed")


def test_a_save_that_another_tab_undoes_is_made_again(visit, quick, mock):
    page = visit(quick)
    mock.holding = True
    say(page, "Hello")
    mock.wait_for_held(page, 1)
    stale = lasting_storage(page)
    mock.release()
    last_answer(page)
    other = visit(quick)
    other.evaluate("(entries) => void Object.assign(localStorage, entries)", stale)
    assert "Answer 1" not in str(stale)
    wait_until(lambda: "Answer 1" in str(lasting_storage(other)))


def test_what_cannot_be_read_is_reported_and_left_alone(visit, quick, mock, build_dir):
    page = visit(quick)
    ask(page, "Hello")
    [(key, text)] = lasting_storage(page).items()
    good = json.loads(text)
    question = good["messages"][0]
    unreadable = {
        key: json.dumps(good | {"version": 99}),
        f"{STORED}1": text[:-9],
        f"{STORED}2": "null",
        f"{STORED}3": json.dumps(good | {"messages": [question | {"parent": question["id"]}]}),
        f"{STORED}4": json.dumps(good | {"messages": [question | {"timings": {}}]}),
    }
    visit(quick).evaluate("(entries) => void Object.assign(localStorage, entries)", unreadable)
    expect(page.get_by_role("status")).to_contain_text("from another version")
    ask(page, "Go on")
    page.reload()
    expect_texts(page, "Hello", "Answer 1", "Go on", "Answer 2")
    expect(listed(page, "damaged")).to_have_count(4)
    expect(listed(page, "from another version")).to_have_count(1)
    page.screenshot(path=build_dir / "screenshots/unreadable.png")
    assert unreadable.items() < lasting_storage(page).items()
    press_in_list(page, "from another version", "Delete")
    assert key not in lasting_storage(page)


def test_full_storage_loses_nothing_on_screen(visit, quick, mock, build_dir):
    page = visit(quick)
    ask(page, "Old " * 500)
    page.evaluate("""() => {
      for (let size = 2 ** 24; size >= 1; size /= 2) {
        try { localStorage.setItem(size, "x".repeat(size)); } catch {}
      }
    }""")
    press(page, "New chat")
    ask(page, "New")
    expect(page.get_by_role("status")).to_contain_text("storage is full")
    expect(listed(page, "New")).to_contain_text("not saved")
    page.screenshot(path=build_dir / "screenshots/full.png")
    press(page, "New chat")
    press(page, "New")
    expect_texts(page, "New", "Answer 2")
    press_in_list(page, "Old", "Delete")
    expect(page.get_by_role("status")).to_have_count(0)
    page.reload()
    expect_texts(page, "New", "Answer 2")


def test_it_works_without_storage(visit, quick, mock, context):
    context.add_init_script("""for (const name of ["localStorage", "sessionStorage"]) {
      Object.defineProperty(window, name, { get() { throw new DOMException("", "SecurityError"); } });
    }""")
    page = visit(quick)
    ask(page, "One")
    expect(page.get_by_role("status")).to_contain_text("does not let this page save")
    press(page, "New chat")
    ask(page, "Two")
    press_in_list(page, "Two", "Delete")
    press(page, "One")
    expect_texts(page, "One", "Answer 1")


def test_the_single_chat_of_an_earlier_page_opens(visit, quick, mock):
    messages = [
        {"role": "user", "content": "Hello"},
        {"role": "assistant", "content": "Hi", "reasoning_content": "Hm", "timings": TIMINGS},
    ]
    settings = {"system": "Be brief.", "temperature": "0.5", "max_tokens": "", "key": "secret"}
    page = visit(quick)
    store = "(text) => sessionStorage.setItem('octavo.v1', text)"
    page.evaluate(store, "{")
    page.reload()
    expect(page.get_by_role("status")).to_contain_text("damaged")
    assert page.evaluate("sessionStorage.getItem('octavo.v1')") == "{"

    page.evaluate(store, json.dumps({"messages": messages, "settings": settings}))
    for _ in range(2):
        page.reload()
        expect_texts(page, "Hello", "Hi")
        expect_titles(page, "Hello")
    with page.expect_request("**/chat/completions") as sent:
        ask(page, "More")
    assert sent.value.headers["authorization"] == "Bearer secret"
    assert (mock.requests[0]["temperature"], mock.requests[0]["messages"][0]["content"]) == (0.5, "Be brief.")
    assert "secret" not in str(lasting_storage(page))
