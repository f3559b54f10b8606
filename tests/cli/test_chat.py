import json
import os
import re

import pexpect
import pytest


@pytest.fixture
def script(octavo, small_model, tmp_path):
    def run(*lines, flags=(), status=0):
        stdin = "".join(f"{line}\n" for line in lines).encode()
        return octavo("chat", "-m", small_model, "-n", 12, *flags, stdin=stdin, status=status, cwd=tmp_path)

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
def terminal(build_dir, tmp_path):
    children = []

    def start(model, *flags):
        arguments = ["chat", "-m", str(model), *map(str, flags)]
        environment = {**os.environ, "TERM": "xterm", "LC_ALL": "C"}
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
    child = terminal(tiny, "-n", 1, "-c", 120, "--system", "S")
    for letter in "ab":
        say(child, letter * 15, "answer: 1 tokens")
    for reply, outcome in [("n", "Nothing is dropped"), ("y", "answer: 1 tokens")]:
        child.sendline("c" * 15)
        child.expect(r"(?s)context is full.*Drop the oldest 2 turns\? \[y/N\] ")
        say(child, reply, outcome)
    say(child, "/save chat", "Saved 3 messages")
    assert saved(tmp_path / "chat")[:2] == ["S", "c" * 15]
