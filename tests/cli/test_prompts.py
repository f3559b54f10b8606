"""Where run's prompt and seed come from."""

import json
import os
import re
import shlex
import subprocess

import pytest
from serving import write_scripted


@pytest.fixture
def ids(octavo, tiny):
    def run(*arguments, **options):
        return octavo("run", "-m", tiny, "-n", 1, "--json", *arguments, **options).json["prompt_token_ids"]

    return run


@pytest.fixture
def command(build_dir, tiny):
    return [str(build_dir / "octavo"), "run", "-m", str(tiny), "-n", "1", "--json", "Sum up"]


def test_piped_text_a_file_and_the_prompt_are_all_used(ids, tmp_path):
    (tmp_path / "file").write_text("b")
    assert ids("c", stdin=b"a\n") == ids("c", stdin=b"a") == ids("-f", "-", "c", stdin=b"a") == ids("a\n\nc")
    assert ids("-f", tmp_path / "file", "c", stdin=b"a") == ids("a\n\nb\n\nc")
    assert ids("--raw", "c", stdin=b"a ") == ids("--raw", "a c")
    assert ids("c", stdin=b"\n") == ids("", stdin=b"c") == ids("c")


def test_a_redirected_file_is_used_unless_a_loop_is_reading_it(command, ids, tmp_path):
    (tmp_path / "list").write_text("one\ntwo\n")
    line = shlex.join(command)
    script = f"{line} < list; while read -r _; do {line}; done < list"
    printed = subprocess.check_output(["sh", "-c", script], cwd=tmp_path, timeout=60).splitlines()
    expected = [ids("one\ntwo\n\nSum up"), ids("Sum up"), ids("Sum up")]
    assert [json.loads(result)["prompt_token_ids"] for result in printed] == expected


def test_a_slow_producer_is_awaited_and_an_idle_pipe_is_not(command, ids):
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    idle, never_written = os.pipe()
    with (
        subprocess.Popen(["cat"], stdin=subprocess.PIPE, stdout=subprocess.PIPE) as producer,
        subprocess.Popen(command, stdin=producer.stdout, **pipes) as fed,
        subprocess.Popen(command, stdin=idle, **pipes) as unfed,
    ):
        try:
            assert "waiting for the piped text" in fed.stderr.readline()
            producer.stdin.write(b"late")
            output, errors = unfed.communicate(timeout=60)
        finally:
            producer.stdin.close()
            os.close(idle)
            os.close(never_written)
        assert json.loads(fed.communicate(timeout=60)[0])["prompt_token_ids"] == ids("late\n\nSum up")
        assert json.loads(output)["prompt_token_ids"] == ids("Sum up") and "left out" in errors


def test_text_that_comes_after_the_wait_is_an_error(command, tmp_path):
    os.mkfifo(tmp_path / "template")  # Loading stalls on it, until the late text has been written.
    command += ["--chat-template-file", tmp_path / "template"]
    pipes = dict.fromkeys(["stdin", "stdout", "stderr"], subprocess.PIPE)
    with subprocess.Popen(command, **pipes) as child:
        assert b"left out" in child.stderr.readline()
        child.stdin.write(b"late")
        child.stdin.flush()
        (tmp_path / "template").write_text("{{ messages[0].content }}")
        output, errors = child.communicate(timeout=60)
    assert (child.returncode, output) == (1, b"") and b"too late" in errors


def test_a_fresh_seed_is_reported_and_repeats_the_answer(octavo, tiny):
    run = ["run", "-m", tiny, "hi", "-n", 24, "--ignore-eos", "--temperature", 5]
    answers = [
        octavo(*run, "--json", *flags, seeded=False).json
        for flags in ([], [], ["--seed", -1], ["--seed", -1])
    ]
    assert (
        len({answer["seed"] for answer in answers})
        == len({str(answer["token_ids"]) for answer in answers})
        == 4
    )
    again = octavo(*run, "--seed", answers[0]["seed"])
    assert again.out == answers[0]["text"] + "\n" and again.err.endswith(f"seed: {answers[0]['seed']}\n")


def test_each_chat_answer_draws_a_seed_unless_one_is_given(octavo, tiny):
    def seeds(*flags):
        return re.findall(
            r"seed: (\d+)",
            octavo("chat", "-m", tiny, "-n", 1, *flags, stdin=b"a\nb\n/retry\nc\n", seeded=False).err,
        )

    assert len({*seeds(), *seeds()}) == 8 and seeds("--seed", 5) == ["5", "5", "6", "6"]


def test_a_stop_string_waits_for_the_end_of_thinking_in_a_chat(octavo, tmp_path):
    write_scripted(tmp_path / "model", ["<think>", "Hm; so", "</think>", "Four", "; more"])
    flags = ["-m", tmp_path / "model", "--temperature", 0, "--stop", ";"]
    whole = "<think>Hm; so</think>Four\n"
    assert octavo("run", *flags, "hi").out == octavo("chat", *flags, stdin=b"hi\n").out == whole
    assert octavo("run", *flags, "--raw", "hi").out == "<think>Hm\n"
