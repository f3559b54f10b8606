"""Command lines with every command, flag, option key and variable of the release's docs."""

import json
import shlex
import shutil
from pathlib import Path

import pytest
from release.hub import hub_environment
from release.recording import types_of

TEXT = "The quick brown fox jumps over the lazy dog. " * 3
TOOLS = [{"type": "function", "function": {"name": "clock"}}]
# Without these, results would show the machine's cores and memory, and the tuner's timing.
FIXED = "-t 1 --cache-memory 8M --draft none"
RELEASE_SEED = "--seed 0"  # The release took this one if none was given.
RELEASE_KV = "--kv f16"  # And this.

RUNS = {
    "plain": "'Why is the sky blue?'",
    "file and system": "-f report.txt --system 'Summarise in one line.'",
    "utf-16": "--file utf16.txt",
    "standard input": "",
    "raw": "--raw 'Once<|im_end|>' --temperature 0 --stop . --stop x",
    "tools": "hi --tools tools.json --chat-template-file tools.jinja",
    "schema": "hi --json-schema '{\"enum\": [1, 2]}'",
    "schema file": "hi --json-schema schema.json",
    "sampling": "hi --repetition-penalty 1.2 --presence-penalty 0.3 --frequency-penalty 0.2 "
    "--temperature 1.1 --top-k 20 --top-p 0.9 --min-p 0.02 --seed 5 --ignore-eos",
    "sparse": "-f report.txt --kv q8 --sparse xattention --sparse-threshold 0.3 --sparse-selection published "
    "--sparse-stride 4 --sparse-block 16 --sparse-tail 8 --sparse-min-prompt 32",
    "leading dash": "-- -5",
}
OPTIONS = {
    "threads": 2,
    "chunk": 48,
    "context": 200,
    "weights": "q4",
    "kv": "q8",
    "cache_memory": "4M",
    "disk_cache": "pages",
    "disk_cache_size": "1G",
    "weight_cache": "weights",
    "weight_cache_size": "2G",
    "page_tokens": 48,
    "chat_template_file": "tools.jinja",
    "pooling": "max",
    "instruction_set": "portable",
    "draft": "ngram",
    "draft_tokens": 5,
    "draft_depth": 3,
    "sparse": "xattention",
    "sparse_threshold": 0.5,
    "sparse_selection": "peak",
    "sparse_stride": 16,
    "sparse_block": 48,
    "sparse_tail": 64,
    "sparse_min_prompt": 100,
    "backend": "cpu",
    "device": "CPU",
}
OPENVINO_CONFIGS = {
    "own names": {
        "weights": "f16",
        "page_tokens": 24,
        "max_prompt_len": 64,
        "min_response_len": 16,
        "pad_token_id": 1,
        "cache_dir": "graphs",
        "prefill": {"device": "CPU", "chunk": 16, "hint": "dynamic", "kv": "f32"},
        "generate": {"device": "CPU", "chunk": 2, "hint": "fast_compile", "kv": "f16"},
    },
    "NPUW's names": {
        "weights": "f32",
        "kv": "f32",
        "NPUW_LLM_MAX_PROMPT_LEN": 32,
        "MIN_RESPONSE_LEN": 8,
        "NPUW_LLM_PREFILL_HINT": "STATIC",
        "GENERATE_HINT": "BEST_PERF",
        "PAD_TOKEN_ID": 1,
        "CACHE_DIR": "none",
    },
    "properties": {
        "device": "CPU",
        "cache_dir": "none",
        "PREFILL_CHUNK_SIZE": 16,
        "PERF_COUNT": True,
        "PREFILL_CONFIG": {"INFERENCE_PRECISION_HINT": "f32"},
        "GENERATE_CONFIG": {"INFERENCE_PRECISION_HINT": "f32"},
        "++PREFILL_CONFIG": {"ENABLE_CPU_PINNING": False},
        "++GENERATE_CONFIG": {"DYNAMIC_QUANTIZATION_GROUP_SIZE": 32},
    },
}


@pytest.fixture
def shell(octavo, model):
    """Runs a command line in a folder that has the tiny Llama and the files that the lines name."""
    shutil.copytree(model("llama"), "llama")
    Path("report.txt").write_text(TEXT)
    Path("utf16.txt").write_text("Hé\r\n", encoding="utf-16")
    Path("tools.json").write_text(json.dumps(TOOLS))
    Path("tools.jinja").write_text("{{ tools | tojson }}{{ messages[0].content }}")
    Path("schema.json").write_text('{"type": "boolean"}')
    return lambda line, **options: octavo(*shlex.split(line), **options)


@pytest.mark.parametrize("name", RUNS)
def test_run(shell, pin, name):
    seed = "" if "--seed" in RUNS[name] else RELEASE_SEED
    kv = "" if "--kv" in RUNS[name] else RELEASE_KV
    command = f"run -m llama {FIXED} {seed} {kv} -n 12"
    stdin = b"From a pipe" if name == "standard input" else b""
    answer = shell(f"{command} --json {RUNS[name]}", stdin=stdin).json
    pin("json", answer)
    assert shell(f"{command} {RUNS[name]}", stdin=stdin).out.rstrip("\n") == answer["text"].rstrip("\n")


def test_run_takes_the_models_sampling_defaults(shell, pin):
    Path("llama/generation_config.json").write_text('{"do_sample": false, "repetition_penalty": 1.5}')
    pin("json", shell(f"run --model llama {FIXED} {RELEASE_KV} --max-tokens 6 --json hi").json)


@pytest.mark.parametrize("drafter", ["ngram", "head-specforge", "llama"])
def test_run_with_a_drafter(shell, model, pin, drafter):
    draft = drafter if drafter == "ngram" else model(drafter)
    flags = f"--draft {draft} --draft-tokens 20 --draft-depth 3 --temperature 0 {RELEASE_KV}"
    pin("json", shell(f"run -m {model('deep')} -f report.txt -n 16 --ignore-eos --json {flags}").json)


def test_chat(shell, pin):
    lines = ["Hi\\", "there", "/retry", "//b", "/undo", "/help", "/save a", "/clear", "c", "/load a", "d"]
    stdin = "\n".join([*lines, "/save b", "/exit", "never sent"]).encode()
    pin("output", shell(f"chat -m llama {RELEASE_KV} --system S -n 4 --seed 3", stdin=stdin).out)
    pin("saved", json.loads(Path("b").read_bytes()))
    assert Path("b.kv").exists()


def test_tokenize_perplexity_and_bench(shell, pin):
    pin("tokenize", json.loads(shell("tokenize -m llama 'hello there'").out))
    pin(
        "perplexity",
        shell(f"perplexity -m llama {RELEASE_KV} -f report.txt --window 32 --windows 3 --json").json,
    )
    pin("bench", shell("bench -m llama -p 8 -n 4 -d 16 -r 1 --json").json)


def test_every_option_as_a_flag_and_in_a_file(shell, pin):
    flags = " ".join(f"--{key.replace('_', '-')} {value}" for key, value in OPTIONS.items())
    pin("info", shell(f"info -m llama --json {flags}").json)
    Path("options.json").write_text(json.dumps(OPTIONS))
    pin("info", shell("info -m llama --json --config options.json").json)
    assert shell("info -m llama --json --config options.json -c 100").json["cache"]["context"] == 100


def test_stages(shell, pin):
    from_flags = shell("info -m llama --json -t 8 --prefill chunk=512 --generate threads=4").json
    Path("stages.json").write_text('{"threads": 8, "prefill": {"chunk": 512}, "generate": {"threads": 4}}')
    from_file = shell("info -m llama --json --config stages.json").json
    pin("stages", [info[stage] for info in (from_flags, from_file) for stage in ("prefill", "generate")])


@pytest.mark.parametrize("name", ["llama", "gemma3", "qwen3-moe", "phi3-longrope", "qwen2-yarn-Q5_0.gguf"])
def test_info_with_the_defaults(shell, model, pin, name):
    flags = {"phi3-longrope": "-c 256", "qwen3-moe": "--prefill chunk=256"}.get(name, "")  # See CHANGELOG.md.
    pin(
        "info",
        shell(
            f"info -m {model(name)} --json -t 1 --cache-memory 8M --weight-cache none {RELEASE_KV} "
            f"--draft ngram {flags}"
        ).json,
    )


@pytest.mark.parametrize("name", OPENVINO_CONFIGS)
def test_openvino_options(shell, pin, name):
    Path("options.json").write_text(json.dumps(OPENVINO_CONFIGS[name]))
    flags = "-m llama --backend openvino --config options.json -t 1 --cache-memory 8M --json"
    info = shell(f"info {flags}").json
    for stage in ("prefill", "generate"):
        # The device chooses the default properties by the processor.
        for key in ("properties", "read_back"):
            assert isinstance(info[stage].pop(key), dict)
        pin(stage, {key: info[stage][key] for key in ("chunk", "hint")})
    pin("cache", {key: info["cache"][key] for key in ("context", "max_prompt_len", "min_response_len")})
    pin("keys", types_of(info))


def test_openvino_flags(shell):
    flags = "--backend openvino --device CPU --prefill device=CPU --generate PERF_COUNT=YES --cache-dir none"
    assert len(shell(f"run -m llama {flags} --chunk 32 -n 3 --ignore-eos --json hi").json["token_ids"]) == 3


def test_train_head_flags(shell, monkeypatch):
    Path("prompts.jsonl").write_text('"a"\n{"prompt": "b"}\n')
    monkeypatch.setenv("OCTAVO_PYTHON", "true")  # It stands in for PyTorch.
    shell("train-head -m llama -o head --minutes 1 --writing-minutes 0 --prompts prompts.jsonl --weights q4")
    assert json.loads(Path("head/training/index.json").read_bytes())["batches"] == 1


@pytest.fixture
def environment(model, tmp_path):
    with hub_environment(model("llama"), tmp_path) as variables:
        yield variables


def test_pull_list_and_rm(shell, environment, pin):
    def command(line, status=0, **variables):
        return shell(line, status=status, env=environment | variables)

    command("run -m org/tiny -n 1 hi", status=1, HF_HUB_OFFLINE="1")
    assert Path(command("pull org/tiny").out.strip()).is_relative_to(environment["HF_HOME"])
    pin("run", command(f"run -m org/tiny {RELEASE_SEED} {RELEASE_KV} -n 4 hi", HF_HUB_OFFLINE="1").out)
    pin("list", [types_of(entry) for entry in command("list --json").json])
    assert "org/tiny" in command("list").out
    assert command("list --json", HF_HUB_CACHE="elsewhere").json == []
    command("rm org/tiny")
    assert command("list --json").json == []


def test_help_and_exit_statuses(shell):
    for name in ("run", "chat", "serve", "tokenize", "perplexity", "bench", "info", "train-head"):
        assert "--cache-memory" in shell(f"{name} --help").out
    assert shell("--version").out.startswith("octavo ")
    assert "llama" in shell("info -m llama").out
    shell("run -m llama -f missing.txt", status=1)
    assert "--threads" in shell("run -m llama --thraeds 1 hi", status=2).err
