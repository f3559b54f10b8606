import json
import math
import os
import resource
import subprocess
from pathlib import Path

import numpy as np
import pytest

ROOT = Path(__file__).resolve().parents[2]


def test_a_real_model_answers_and_streams_what_the_json_holds(octavo, small_model):
    run = ["run", "-m", small_model, "What is the capital of France?", "--temperature", 0, "-n", 40]
    plain, result = octavo(*run), octavo(*run, "--json").json
    assert "Paris" in plain.out and plain.out == result["text"] + "\n" and "tokens" in plain.err
    assert result["usage"] == {
        "prompt_tokens": len(result["prompt_token_ids"]),
        "cached_tokens": 0,
        "replayed_tokens": 0,
        "completion_tokens": len(result["token_ids"]),
    }
    assert all(np.float32(value) == value < 0 for value in result["logprobs"])
    assert set(result["timings"]) == {"load_ms", "prefill_ms", "decode_ms"}
    assert set(result["draft"]) == {"proposed", "accepted", "target_passes"}
    stopped = octavo(*run, "--json", "--stop", "zzz", "--stop", "aris").json
    assert (stopped["text"], stopped["finish_reason"]) == (result["text"].split("aris")[0], "stop")


def test_a_prompt_is_the_same_from_anywhere(octavo, tiny, tmp_path):
    text = "--héllo\r\n$(x) {{ y }}"
    expected = octavo("tokenize", "-m", tiny, "--", text).out
    assert octavo("tokenize", "-m", tiny, stdin=text.encode()).out == expected
    for encoding in ["utf-8", "utf-8-sig", "utf-16", "utf-32"]:
        (tmp_path / "prompt").write_bytes(text.encode(encoding))
        assert octavo("tokenize", "-m", tiny, "-f", tmp_path / "prompt").out == expected
    result = octavo("run", "-m", tiny, "--raw", "-n", 1, "--json", "-f", "-", stdin=text.encode())
    assert result.json["prompt_token_ids"] == json.loads(expected)


def test_each_sampling_flag_has_an_effect_and_a_request_repeats(octavo, tiny):
    def tokens(*flags):
        run = ["run", "-m", tiny, "hi", "-n", 60, "--ignore-eos", "--json"]
        return tuple(octavo(*run, *flags, *([] if "--seed" in flags else ["--seed", 0])).json["token_ids"])

    flags = {"seed": 1, "temperature": 2, "top-k": 3, "top-p": 0.3, "min-p": 0.5}
    flags |= {"repetition-penalty": 3, "presence-penalty": -1, "frequency-penalty": 4}
    assert (
        len({tokens(), tokens(), *(tokens(f"--{name}", value) for name, value in flags.items())})
        == len(flags) + 1
    )


def test_stage_options_come_after_top_level_ones_and_flags_after_the_file(octavo, tiny, tmp_path):
    config = tmp_path / "options.json"
    config.write_text(json.dumps({"threads": 3, "kv": "f32", "weights": "q4", "generate": {"chunk": 5}}))
    flags = [
        "--config",
        config,
        "--prefill",
        "threads=1",
        "--chunk",
        9,
        "--weights",
        "Native",
        "--cache-memory",
        "1.5M",
    ]
    info = octavo("info", "-m", tiny, "--json", "-c", 100, "--page-tokens", 16, *flags).json
    assert (info["prefill"], info["generate"]) == ({"threads": 1, "chunk": 9}, {"threads": 3, "chunk": 5})
    assert (info["backend"]["weights"], info["cache"]["context"], info["cache"]["memory_bytes"]) == (
        "f32",
        100,
        3 << 19,
    )
    assert info["cache"]["groups"] == [
        {"name": "attention", "layers": 2, "page_tokens": 16, "element_type": "f32", "page_bytes": 8192}
    ]
    assert "page_tokens" in octavo("info", "-m", tiny).out


def test_the_default_cache_fits_a_limit_on_address_space(octavo, small_model):
    def limit():
        resource.setrlimit(resource.RLIMIT_AS, (2 << 30, 2 << 30))

    info = octavo("info", "-m", small_model, "-t", 2, "--json", preexec_fn=limit).json
    assert info["cache"]["memory_bytes"] < 1 << 30
    assert (
        "cannot reserve"
        in octavo("info", "-m", small_model, "--cache-memory", "4G", preexec_fn=limit, status=1).err
    )


def test_the_default_threads_respect_affinity(octavo, tiny):
    one = {min(os.sched_getaffinity(0))}
    assert (
        octavo("info", "-m", tiny, "--json", preexec_fn=lambda: os.sched_setaffinity(0, one)).json["prefill"][
            "threads"
        ]
        == 1
    )


@pytest.mark.parametrize(
    ("arguments", "status", "message"),
    [
        (["hi", "--prefill", "thread=2"], 2, "did you mean 'prefill.threads'?"),
        (["hi", "--temprature", "1"], 2, "did you mean '--temperature'?"),
        (["hi", "--generate", "threads"], 2, "KEY=VALUE"),
        (["hi", "-t", "0"], 2, "threads is '0'"),
        (["hi", "-n", "many"], 2, "--max-tokens is 'many'"),
        (["hi", "--seed", "-2"], 2, "--seed"),
        (["hi", "--top-p", "2"], 2, "--top-p is '2', but must be a number from 0 to 1"),
        (["hi", "--stop", ""], 2, "stop"),
        (["hi", "--weights", "q5"], 2, "q8 or q4 or native"),
        (["hi", "--cache-memory", "lots"], 2, "a size such as"),
        (["hi", "--cache-memory", "1K"], 2, "one page"),
        (["hi", "--page-tokens", "24"], 2, "multiple of 16"),
        (["hi", "--instruction-set", "mmx"], 2, "portable"),
        (["hi", "--disk-cache-size", "1G"], 2, "without disk_cache"),
        (["hi", "--raw", "--system", "x"], 2, "excludes"),
        (["two", "words"], 2, "quotes"),
        ([""], 1, "the prompt is empty"),
        ([], 1, "the prompt is empty"),
        ([b"caf\xe9"], 1, "not UTF-8"),
        (["-f", "missing.txt"], 1, "missing.txt"),
        (["--raw", "x" * 300], 1, "has 300 tokens, and must fit with its answer in a context of 256"),
    ],
)
def test_mistakes_get_one_clear_message(octavo, tiny, arguments, status, message):
    result = octavo("run", "-m", tiny, *arguments, status=status)
    assert message in result.err and not result.out


def test_commands_and_models_that_do_not_exist(octavo, tmp_path):
    assert "did you mean 'chat'?" in octavo("caht", status=2).err
    assert "give a command" in octavo(status=2).err
    assert "no such file" in octavo("info", "-m", tmp_path / "typo", status=1).err
    assert "has no config.json" in octavo("info", "-m", tmp_path, status=1).err
    assert "--top-k" in octavo("run", "--help").out


def test_a_full_context_and_a_full_disk_are_reported(octavo, tiny):
    assert "cut off" in octavo("run", "-m", tiny, "hi", "-c", 40, "--ignore-eos").err
    with open("/dev/full", "w") as full:
        assert "make room" in octavo("run", "-m", tiny, "hi", stdout=full, status=1).err


def test_tools_reach_the_template_and_are_never_ignored(octavo, tiny, tmp_path):
    (tmp_path / "tools.json").write_text('[{"function": {"name": "zq"}}]')
    run = ["run", "-m", tiny, "a", "--tools", tmp_path / "tools.json", "-n", 1, "--json"]
    assert "no place for tools" in octavo(*run, status=1).err
    optional = "{{ tools[0].function.name if tools }}"
    required = "{% for tool in tools %}{{ tool.function.name }}{% endfor %}"
    for template in (optional, required):
        (tmp_path / "t.jinja").write_text(template + "{{ messages[0].content }}")
        ids = octavo(*run, "--chat-template-file", tmp_path / "t.jinja").json["prompt_token_ids"]
        assert ids == json.loads(octavo("tokenize", "-m", tiny, "zqa").out)


def test_perplexity_scores_the_second_half_of_each_window(octavo, api, tiny):
    text = "Some text of 45 letters, for two full windows"
    ids = json.loads(octavo("tokenize", "-m", tiny, text).out)
    runs = api(tiny, [{"run": ids[at : at + 20], "positions": list(range(10, 19))} for at in (0, 20)])
    logits = np.concatenate([run["logits"] for run in runs])
    logprobs = logits[np.arange(18), ids[11:20] + ids[31:40]] - np.log(np.exp(logits).sum(axis=1))
    result = octavo("perplexity", "-m", tiny, text, "--window", 20, "--json").json
    assert (result["tokens"], result["perplexity"]) == (18, pytest.approx(math.exp(-logprobs.mean()), 1e-5))


def test_bench_reports_both_rates(octavo, tiny):
    result = octavo("bench", "-m", tiny, "-p", 20, "-n", 5, "-d", 100, "--json").json
    assert result["prefill_tokens_per_second"] > 0 and result["decode_tokens_per_second"] > 0
    assert "context holds 256" in octavo("bench", "-m", tiny, status=1).err


def test_a_new_process_reuses_the_disk_cache(octavo, small_model, tmp_path):
    run = ["run", "-m", small_model, "Name three birds.", "-n", 8, "--json", "--disk-cache", tmp_path]
    run += ["--seed", 0]
    cold, warm = octavo(*run).json, octavo(*run).json
    assert (
        warm["usage"]["cached_tokens"] == warm["usage"]["prompt_tokens"]
        and warm["logprobs"] == cold["logprobs"]
    )


def test_the_installed_package_builds_the_examples(build_dir, small_model, tiny, tmp_path):
    for command in [
        ["--install", build_dir, "--prefix", tmp_path / "prefix"],
        [
            "-S",
            ROOT / "examples",
            "-B",
            tmp_path / "build",
            "-G",
            "Ninja",
            f"-DCMAKE_PREFIX_PATH={tmp_path}/prefix",
        ],
        ["--build", tmp_path / "build"],
    ]:
        subprocess.run(["cmake", *command], check=True)
    assert subprocess.check_output([tmp_path / "prefix/bin/octavo", "--version"]).startswith(b"octavo ")
    on_openvino = ["info", "-m", tiny, "--backend", "openvino", "--cache-dir", "none"]
    assert b"share one pool" in subprocess.check_output([tmp_path / "prefix/bin/octavo", *on_openvino])
    assert b"The colour of the car " in subprocess.check_output([tmp_path / "build/branch", small_model])
    answers = subprocess.check_output([tmp_path / "build/answer", small_model])
    assert answers.count(b"prompt tokens cached") == 2 and answers.count(b"(0 of") == 1
