import json
import os
import re

import pexpect
import pytest
from serving import write_scripted


@pytest.fixture
def script(octavo, small_model, tmp_path):
    def run(*lines, flags=(), status=0):
        stdin = "".join(f"{line}\n" for line in lines).encode()
        return octavo(
            "chat", "-m", small_model, "-n", 12, "--seed", 0, *flags, stdin=stdin, status=status, cwd=tmp_path
        )

    return run


def counts(result):
    """Each answer's prompt tokens, and how many of them were cached."""
    return [tuple(map(int, pair)) for pair in re.findall(r"prompt: (\d+) tokens \((\d+) cached", result.err)]


def saved(path):
    return [message["content"] for message in json.loads(path.read_text())["messages"]]


def test_undo_and_retry_cost_nothing_but_the_answer(script, tmp_path):
    result = script(
        "Hi", "Tell a story.", "/save a", "/undo", "Tell a story.", "/save b", "/retry", "/save c"
    )
    first, second, again, retried = counts(result)
    assert second[1] > first[0] and again == retried == (second[0], second[0])
    a, b, c = (saved(tmp_path / name) for name in "abc")
    assert a == b and a[:3] == c[:3] and a[3] != c[3]


def test_a_saved_chat_goes_on_in_a_new_process_with_or_without_its_cache(script, tmp_path):
    script("Hi", "/save my chat.json", "And then?", "/save whole")
    warm = script("/load my chat.json", "And then?", "/save resumed")
    assert saved(tmp_path / "resumed") == saved(tmp_path / "whole") and counts(warm)[0][1] > 30
    (tmp_path / "my chat.json.kv").write_bytes(b"damaged")
    cold = script("/load my chat.json", "And then?")
    assert cold.out == warm.out and "computed again" in cold.err and counts(cold)[0][1] == 0


def test_format_version_one_opens_and_other_files_are_left_alone(script, tmp_path):
    old = '{"format": "octavo-chat", "version": 1, "messages": [{"role": "user", "content": "é"}]}'
    (tmp_path / "old").write_text(old, encoding="utf-16")
    script("/load old", "/save new")
    assert saved(tmp_path / "new") == ["é"]
    (tmp_path / "notes").write_text("mine")
    assert (
        "not a saved chat" in script("/save notes", status=1).err
        and (tmp_path / "notes").read_text() == "mine"
    )
    assert "no question to undo" in script("/undo", status=1).err
    assert "/help" in script("/frobnicate", status=1).err


@pytest.fixture
def tiny_chat(octavo, tiny, tmp_path):
    def run(*lines, flags=(), status=0):
        stdin = "".join(f"{line}\n" for line in lines).encode()
        environment = {**os.environ, "HOME": str(tmp_path / "home")}
        return octavo(
            "chat", "-m", tiny, "-n", 1, *flags, stdin=stdin, status=status, cwd=tmp_path, env=environment
        )

    return run


@pytest.mark.parametrize(
    "before",
    [[], ["other"], ["/load old", "/clear", "other"], ["other", "/save new", "/load old", "/load new"]],
)
def test_save_replaces_another_chat_only_when_told_to(tiny_chat, tmp_path, before):
    tiny_chat("first", "/save old")
    files = [tmp_path / "old", tmp_path / "old.kv"]
    stored = [file.read_bytes() for file in files]
    assert "/save!" in tiny_chat(*before, "/save ./old", status=1).err
    assert [file.read_bytes() for file in files] == stored
    (tmp_path / "new").unlink(missing_ok=True)
    tiny_chat(*before, "/save! old")
    assert "first" not in saved(files[0]) and files[1].read_bytes() != stored[1]


def test_a_conversation_updates_its_own_file(tiny_chat, tmp_path):
    (tmp_path / "home").mkdir()
    tiny_chat("a", "/save ~/chat", "b", "/save home/chat")
    tiny_chat("/load ~/chat", "/undo", "c", "/save home/../home/chat")
    assert saved(tmp_path / "home/chat")[::2] == ["a", "c"]


def test_save_leaves_other_files_alone_under_either_name(tiny_chat, tmp_path):
    tiny_chat("a", "/save orphan")
    (tmp_path / "orphan").unlink()
    for name in ("notes", "app.kv"):
        (tmp_path / name).write_text("mine")
    (tmp_path / "linked.kv").symlink_to("notes")
    stored = {name: (tmp_path / name).read_bytes() for name in ("notes", "app.kv", "orphan.kv")}
    result = tiny_chat(
        "b", "/save app", "/save! app", "/save linked", "/save orphan", "/save! notes", status=1
    )
    assert result.err.count("left alone") == 4 and saved(tmp_path / "app")[0] == "b"
    assert {name: (tmp_path / name).read_bytes() for name in stored} == stored


@pytest.mark.parametrize("limits", [{"max_prompt_len": 64}, {"context": 128, "min_response_len": 64}])
def test_old_turns_can_be_dropped_at_a_limit_on_the_prompt(tiny_chat, tmp_path, limits):
    options = {"backend": "openvino", "cache_dir": "none", "threads": 1, **limits}
    (tmp_path / "options.json").write_text(json.dumps(options))
    tiny_chat("a" * 20, "b" * 20, "y", "/save chat", flags=["--config", "options.json"])
    assert saved(tmp_path / "chat")[::2] == ["b" * 20]


@pytest.fixture
def terminal(build_dir, tmp_path):
    children = []

    def start(model, *flags, command=("chat", "-m")):
        arguments = [*command, str(model), *map(str, flags)]
        environment = {**os.environ, "TERM": "xterm", "LC_ALL": "C", "NO_COLOR": ""}
        child = pexpect.spawn(
            str(build_dir / "octavo"), arguments, cwd=tmp_path, env=environment, encoding="utf-8", timeout=60
        )
        children.append(child)
        child.expect_exact("> ")
        return child

    yield start
    for child in children:
        child.close(force=True)


def say(child, keys, reply):
    child.sendline(keys)
    child.expect(reply)
    child.expect_exact("> ")
    assert not child.getecho(), "the prompt came before the editor had taken over the terminal"


def test_editing_history_and_ctrl_c(terminal, small_model, tmp_path):
    child = terminal(small_model, "--ignore-eos", "--temperature=0")
    child.delaybeforesend, pause = None, child.delaybeforesend
    for _ in range(200):  # Ctrl-C arrives while the editor is still handling the keys before it.
        child.send("dropped")
        child.sendintr()
        child.expect_exact("> ")
    child.delaybeforesend = pause
    for keys in ["ount to tén\x01C", "\x1b[A!"]:  # Ctrl-A goes to the start; the up arrow recalls
        child.sendline(keys)
        child.expect(r"\n.{30}")
        child.sendintr()
        child.expect_exact("Stopped.")
        child.expect_exact("> ")
    say(child, "/nonsense", "/help lists")
    say(child, "/save chat", "Saved 4 messages")
    assert saved(tmp_path / "chat")[::2] == ["Count to tén", "Count to tén!"]
    child.sendeof()
    child.expect(pexpect.EOF)
    assert child.wait() == 0


def test_a_full_context_offers_to_drop_the_oldest_turns(terminal, tiny, tmp_path):
    child = terminal(tiny, "-n", 1, "-c", 110, "--system", "S")
    for letter in "ab":
        say(child, letter * 15, "answer: 1 tokens")
    for reply, outcome in [("n", "Nothing is dropped"), ("y", "answer: 1 tokens")]:
        child.sendline("c" * 15)
        child.expect(r"(?s)context is full.*Drop the oldest 2 turns\? \[y/N\] ")
        say(child, reply, outcome)
    say(child, "/save chat", "Saved 3 messages")
    assert saved(tmp_path / "chat")[:2] == ["S", "c" * 15]


def test_a_paste_is_one_message_and_run_with_a_model_alone_is_a_chat(terminal, tmp_path):
    child = terminal(write_scripted(tmp_path / "model", ["Yes."]), "--temp", 0, command=["run"])
    assert "\x1b[?2004h" in child.before
    pasted = "// café\r\tint a;\r\r/exit\r" + "x" * 3000
    say(child, f"\x1b[200~{pasted}\x1b[201~!", "answer: ")
    say(child, "\x1b[A", "answer: ")
    say(child, "/save chat", "chat")
    assert saved(tmp_path / "chat") == [pasted.replace("\r", "\n") + "!", "Yes."] * 2


def test_a_terminal_gets_wrapped_words_and_dim_thinking(terminal, octavo, tmp_path):
    words = [
        "<think>",
        "Let me see.",
        "</think>",
        "One two thr",
        "ee four fi",
        "ve\n  six 天地玄黄宇宙洪荒 \x07",
    ]
    model = write_scripted(tmp_path / "model", words)
    child = terminal(model, "--temp", 0)
    child.setwinsize(24, 14)

    def answer():
        child.sendline("Hi")
        child.expect(r"\?2004l(.*)\r\nprompt: ")
        shown = child.match[1].replace("\r\n", "\n").replace("\x1b[22m\x1b[2m", "")
        child.expect_exact("> ")
        return shown

    text = "One two three\nfour five\n  six 天地玄黄\n宇宙洪荒 ^G"
    assert answer() == "\x1b[2mLet me see.\n\n\x1b[22m" + text
    say(child, "/think hide", "2004l")
    assert answer() == text
    assert octavo("run", model, "Hi", "--temp", 0).out == "".join(words) + "\n"
