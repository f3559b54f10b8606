"""Markdown and mathematics in the chat page."""

from playwright.sync_api import expect
from server.chat_page import ask, fits_width, last_answer, say

pytest_plugins = ["server.chat_page"]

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
