"""The chat page's choice of a model."""

from playwright.sync_api import expect
from server.chat_page import ask, last_answer, press, say
from serving import write_scripted

pytest_plugins = ["server.chat_page"]


def test_each_conversation_remembers_its_model(visit, quick, mock, build_dir):
    mock.models = {"large": "unloaded", "small": "loaded"}
    page = visit(quick)
    picker = page.get_by_label("Model", exact=True)
    expect(picker.locator("option")).to_have_text(["large (not loaded)", "small"])
    ask(page, "First")
    picker.select_option("large")
    mock.holding = True
    say(page, "Again")
    expect(page.locator(".writing")).to_contain_text("Loading the model")
    mock.wait_for_held(page, 1)
    mock.release()
    last_answer(page)
    expect(page.locator(".author")).to_have_text(["small", "large"])
    expect(picker.locator("option")).to_have_text(["large", "small"])

    press(page, "New chat")
    picker.select_option("small")
    ask(page, "Second")
    page.reload()
    expect(picker).to_have_value("small")
    press(page, "First")
    expect(picker).to_have_value("large")

    del mock.models["large"]
    say(page, "Once more")
    expect(page.get_by_role("alert")).to_contain_text("no model large")
    expect(page.get_by_role("status")).to_contain_text("no longer has large")
    expect(page.locator("#model")).to_have_text("small")
    expect(picker).to_be_hidden()
    page.screenshot(path=build_dir / "screenshots/model-gone.png")
    press(page, "Regenerate")
    last_answer(page)
    expect(page.get_by_role("status")).to_have_count(0)
    assert [request["model"] for request in mock.requests] == ["small", "large", "small", "large", "small"]


def test_the_picker_chooses_among_a_real_servers_models(visit, serve, tmp_path, own_home):
    one, two = (write_scripted(tmp_path / name, [f"I am {name}."]) for name in ("one", "two"))
    page = visit(serve(one, "-m", two, env=own_home))
    picker = page.get_by_label("Model", exact=True)
    expect(picker.locator("option")).to_have_text(["one (not loaded)", "two (not loaded)"])
    picker.select_option("two")
    assert ask(page, "Who are you?") == "I am two."
    expect(page.locator(".author")).to_have_text(["two"])
    expect(page.locator(".cache-miss")).to_contain_text("No recent prompt")


def test_a_server_without_models(visit, quick, mock):
    mock.models = {}
    page = visit(quick)
    expect(page.get_by_role("status")).to_contain_text("no model")
    say(page, "Hello")
    expect(page.locator(".figures")).to_have_text("failed")
    assert mock.requests == []
    mock.models = {"late": "loaded"}
    press(page, "Regenerate")
    assert last_answer(page)[0] == "Answer 1"


def test_models_that_do_not_generate_are_left_out(visit, quick, mock):
    mock.models = {"embedder": "loaded", "small": "unloaded", "adapter": "unloaded"}
    mock.traits = {"embedder": {"generates": False}}
    page = visit(quick)
    expect(page.locator("#models option")).to_have_text(["small (not loaded)", "adapter (not loaded)"])
    ask(page, "Hello")
    assert mock.requests[0]["model"] == "small"
    mock.models = {"embedder": "loaded"}
    page.reload()
    expect(page.get_by_role("status")).to_contain_text("no model to chat with")
