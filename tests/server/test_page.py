"""The chat page, in headless Chromium. Screenshots go to build/screenshots."""

import json
import re
import shutil

import pytest
from playwright.sync_api import expect, sync_playwright
from serving import wait_until, write_scripted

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
MATHEMATICS = [
    r"""The roots of $ax^2 + bx + c = 0$ are
$$x_{1,2} = \frac{-b \pm \sqrt{b^2 - 4ac}}{2a}$$
and **for \(x \in \mathbb{R}^n\)** a book costs $5 and $10 with $\hat{y}, \vec{v}, \bar{x}, \widehat{ABC}$.

\[
\begin{aligned}
f'(x) &= \lim_{h \to 0} \frac{\sin(x + h) - \sin x}{h}
+ \sum_{k=1}^{\infty} \binom{n}{k} \\
&= -\int_0^1 \left( \frac{\alpha}{\sqrt[3]{t}} \right)^2 \, dt
\end{aligned}
\]
""",
    r"""
$$\mathbf{A} = \begin{pmatrix} 1 & -2 \\ 30 & 4 \end{pmatrix}, \quad
|x| = \begin{cases} x & \text{if } x \geq 0 \\ -x & \text{otherwise} \end{cases}, \quad
\left[\begin{array}{cr|c} 1 & 200 & 3 \\ \hline 4 & 5 & 6 \end{array}\right]$$

| norm | price |
|---|---|
| $|x|$ | $5 |

$$\underbrace{1 + \cdots + 1}_{n} \xrightarrow{n \to 9} \overline{z} \cdot \cancel{2} \Big( a \Big)
\equiv 1{,}000 \pmod{7} \implies \boxed{\mathcal{L} \approx 3.14}$$""",
]
# Each formula's MathML, as `outline` writes it.
FORMULAS = {
    r"$x_i^2$": "msubsup(x i 2)",
    r"\(\frac12 x^23\)": "mfrac(1 2) msup(x 2) 3",
    r"$ a - 3.14 $": "a − 3.14",
    r"$a*b*c_1 + d_2$": "a ∗ b ∗ msub(c 1) + msub(d 2)",
    r"$$\sqrt[n]{x} \sqrt y$$": "mroot(x n) msqrt(y)",
    r"\[\sum_{i}^n \int_0 f''\]": "munderover(∑ i n) msub(∫ 0) f ′′",
    r"$\alpha \Omega \leq \not\in$": "α Ω ≤ ∉",
    r"$\mathbb{RE} \mathbf{v1} w \boldsymbol\beta$": "ℝ 𝔼 𝐯 𝟏 w 𝜷",
    r"\(\text{if $n$ costs \$5}\)": "if\xa0 n \xa0costs\xa0$5",
    r"$\left\{ a \middle| b \right.$": "{ a | b",
    r"$\operatorname{rank} A \log x$": "rank A log x",
    r"$\begin{bmatrix} a & b \\[2pt] c & d \\ \end{bmatrix}$": "[ mtable(mtr(a b) mtr(c d)) ]",
    r"$\tilde n \color{red} {a \over b}$": "mover(n ˜) mfrac(a b)",
    "$$\na\n- b\n+ c\n$$": "a − b + c",
    "1. So\n   \\[\n   a \\\\ b\n   \\]": "mtable(mtr(a) mtr(b))",
    "It is $5 for $n$ days": "n",
}
NOT_FORMULAS = [
    "It costs $5 and $10.",
    "From $5-$10, or $ 5 - $ 10, or 5$ and 6$, or $5 or US$ 7.",
    "Set $HOME/$USER and $PATH, in a $$ cafe or a $$$ one.",
    r"$\unknown{x}$ and \(\constructor\) and \(\begin{toString}x\end{toString}\)",
    r"$\frac{1}$ and $x^1^2$ and $a}$ and $\left( x$ and \(\begin{matrix} a \end{cases}\)",
    "$$\n\\begin{aligned} a *b* \\\\\n- c",
    r"\[ \frac{a_1}{b",
    "$" + "{" * 900 + "x" + "}" * 900 + "$",
    "$" + r"\sqrt" * 500 + " x$",
    "$" + r"a\over " * 500 + "b$",
    "$" + "x+" * 3000 + "x$",
    r"$\begin{matrix}" + "a&" * 500 + r"\end{matrix}$",
]
RENDER = """async (texts) => {
  const { markdown } = await import("./markdown.js");
  const outline = (node) => {
    if (node.childElementCount === 0) return node.textContent;
    const inner = [...node.children].map(outline).filter(Boolean).join(" ");
    return ["math", "mrow", "mtd"].includes(node.localName) ? inner : `${node.localName}(${inner})`;
  };
  return texts.map((text) => {
    const box = document.createElement("div");
    box.append(...markdown(text));
    return { text: box.textContent, formulas: [...box.querySelectorAll("math")].map(outline) };
  });
}"""
TIMINGS = {
    "cache_n": 12,
    "prompt_n": 30,
    "prompt_ms": 40,
    "predicted_n": 9,
    "draft_n_accepted": 2,
    "predicted_per_second": 50,
}
STORED = "octavo.conversation."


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
    assert not strays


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


def rename(page, title, new_title):
    press_in_list(page, title, "Rename")
    page.get_by_label("Title").fill(new_title)
    page.keyboard.press("Enter")


def lasting_storage(page):
    return page.evaluate("({ ...localStorage })")


class MockApi:
    """Answers a browser context's API calls. The answers are "Answer 1", "Answer 2" and so on."""

    def __init__(self, context):
        self.models = {"small": "loaded"}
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
        route.fulfill(json={"data": [{"id": name, "status": status} for name, status in self.models.items()]})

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
    assert fits_width(page)


def test_what_the_model_writes_stays_text(visit, scripted):
    page = visit(scripted(HOSTILE))
    say(page, HOSTILE[0])
    assert HOSTILE[0].strip() in last_answer(page)[0]
    assert page.locator("main :is(img, script, i, a[href^=javascript])").count() == 0
    assert page.evaluate("window.ran") is None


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


def test_mathematics_in_light_and_dark(visit, scripted, build_dir):
    page = visit(scripted(MATHEMATICS, "--alias", "scripted-model"))
    text = ask(page, "Show me some $mathematics$.")
    assert "costs $5 and $10 with" in text and "\\" not in text
    assert [page.locator(f"math[display={kind}]").count() for kind in ("inline", "block")] == [4, 4]
    top, bottom = (part.bounding_box() for part in page.locator("mfrac").first.locator("> *").all())
    assert top["y"] + top["height"] <= bottom["y"]
    expect(page.locator("td")).to_have_text(["|x|", "$5"])
    for scheme in ("light", "dark"):
        page.emulate_media(color_scheme=scheme)
        page.screenshot(path=build_dir / f"screenshots/mathematics-{scheme}.png")
    page.set_viewport_size({"width": 360, "height": 700})
    page.screenshot(path=build_dir / "screenshots/mathematics-narrow.png")
    assert fits_width(page)


def test_what_is_a_formula_and_what_stays_text(visit, quick):
    page = visit(quick)
    found = [one["formulas"] for one in page.evaluate(RENDER, list(FORMULAS))]
    assert found == [[outline] for outline in FORMULAS.values()]
    assert page.evaluate(RENDER, NOT_FORMULAS) == [{"text": text, "formulas": []} for text in NOT_FORMULAS]
    others = page.evaluate(RENDER, ["`$x$`", "```\n$$x$$\n```", r"\$x\$ \[1\]", r"$\text{<img src=x>}$"])
    assert [one["text"] for one in others] == ["$x$", "$$x$$", "$x$ [1]", "<img\xa0src=x>"]

    # At each point of a stream, a formula is either whole or shown as its source.
    formula = r"$$\left( \frac{a_1}{\sqrt[3]{b}} \right) \begin{cases} x & \text{if} \\ y \end{cases}$$"
    beginnings = [formula[:end] for end in range(1, len(formula))]
    assert page.evaluate(RENDER, beginnings) == [{"text": text, "formulas": []} for text in beginnings]
    assert len(page.evaluate(RENDER, [formula])[0]["formulas"]) == 1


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
