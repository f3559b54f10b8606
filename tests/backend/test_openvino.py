"""The OpenVINO backend as users meet it. OCTAVO_TEST_DEVICE chooses the device, as in the engine's tests."""

import json
import os
import shutil
import subprocess

import numpy as np
import pytest
import record_transformers as oracle
import tiny_models

TESTED = os.environ.get("OCTAVO_TEST_DEVICE", "CPU")
NPUW = {"device": "NPU", "NPU_USE_NPUW": "YES", "NPUW_DEVICES": "CPU", "NPUW_ONLINE_PIPELINE": "NONE"}
DEVICE = {"backend": "openvino", "cache_dir": "none", **(NPUW if TESTED == "NPUW" else {"device": TESTED})}
TOLERANCE = 0.25 if TESTED == "NPU" else 1e-3  # an NPU computes in float16
EXACT = {"weights": "native", "kv": "f32"}
FLOAT32 = {**DEVICE, "weights": "f32", "kv": "f32"}
PROMPT = oracle.prompt_for("tiny", None)
GROUP = "DYNAMIC_QUANTIZATION_GROUP_SIZE"
on_device = pytest.mark.device


@pytest.fixture
def configured(octavo, tmp_path, tiny):
    """Runs a command on OpenVINO, with a --config file."""

    def run(config, *arguments, model=tiny, **options):
        (tmp_path / "config.json").write_text(json.dumps(config))
        command, *rest = arguments or ("info", "--json")
        flags = ["-m", model, "--backend", "openvino", "--config", tmp_path / "config.json"]
        environment = {**os.environ, "XDG_CACHE_HOME": str(tmp_path / "xdg")}
        return octavo(command, *flags, *rest, env=environment, **options)

    return run


def logits_of(api, model, tokens=PROMPT, positions=oracle.POSITIONS, **options):
    return np.array(api(model, [{"run": tokens, "positions": positions}], **options)[0]["logits"])


@on_device
@pytest.mark.parametrize("name", [name for name in tiny_models.MODELS if "moe" not in name])
def test_every_family_gives_the_logits_recorded_from_transformers(api, tmp_path, name):
    folder = tiny_models.write_folder(name, tmp_path)
    options = {**FLOAT32, **oracle.OPTIONS.get(name, {}), "chunk": "40", "page_tokens": "16"}
    ours = logits_of(api, folder, oracle.prompt_for(name, folder), **options)
    recorded = json.loads(oracle.RECORDING.read_text())[name]["logits"]
    assert np.abs(oracle.sample(ours) - recorded).max() < TOLERANCE


def test_experts_are_refused(configured, tmp_path):
    model = tiny_models.write_folder("qwen3-moe", tmp_path / "experts")
    assert "use backend cpu" in configured({}, model=model, status=2).err


@on_device
@pytest.mark.parametrize(("weights", "error"), [("f16", 0.01), ("native", 0.01), ("q8", 0.08), ("q4", 0.6)])
@pytest.mark.parametrize("width", [96, 256])
def test_each_precision_stays_near_float32(api, tmp_path, weights, error, width):
    folder = tiny_models.write_folder(
        "llama", tmp_path, hidden_size=width, intermediate_size=width, head_dim=32
    )
    expected = logits_of(api, folder, **EXACT)
    ours = logits_of(api, folder, **DEVICE, weights=weights)
    assert np.linalg.norm(ours - expected) < error * np.linalg.norm(expected)


@pytest.mark.parametrize(("kind", "head_kind"), [("Q8_0", None), ("Q4_0", "Q6_K")])
def test_a_quantised_gguf_keeps_its_own_levels(api, tmp_path, kind, head_kind):
    sizes = {"hidden_size": 256, "intermediate_size": 256}
    weights = tiny_models.write_gguf("llama", tmp_path / "model.gguf", kind, head_kind, **sizes)
    expected = logits_of(api, tiny_models.write_folder("llama", tmp_path / "same", weights, **sizes), **EXACT)
    options = {"backend": "openvino", "cache_dir": "none", GROUP: "0", **EXACT}
    ours = logits_of(api, tmp_path / "model.gguf", **options)
    assert np.linalg.norm(ours - expected) < 0.002 * np.linalg.norm(expected)


@pytest.mark.parametrize("device", [DEVICE, NPUW], ids=["device", "npuw"])
@on_device
def test_a_real_model_answers(configured, small_model, device):
    question = ["run", "What is the capital of France?", "--temperature", 0, "-n", 12]
    assert "Paris" in configured({**device, "cache_dir": "none"}, *question, model=small_model).out


def test_the_engine_behaves_through_the_npu_plugin(build_dir):
    command = [build_dir / "tests/test_engine", "--gtest_filter=OpenVino.*:Head.Accepted*", "--at-least=11"]
    subprocess.run(command, env={**os.environ, "OCTAVO_TEST_DEVICE": "NPUW"}, check=True)


@on_device
@pytest.mark.full
def test_a_real_model_in_float32_has_the_cpu_backends_logits(api, small_model, prose):
    [ids] = api(small_model, [{"encode": prose[10_000:40_000]}])
    calls = [
        {"run": ids[start : start + size], "positions": [size - 1]}
        for start, size in enumerate([1, 127, 128, 129, 3000, 20])
    ]
    for ours, expected in zip(
        api(small_model, calls, **FLOAT32), api(small_model, calls, **EXACT), strict=True
    ):
        difference = np.abs(np.array(ours["logits"]) - expected["logits"]).max()
        print("largest difference", difference)
        assert difference < TOLERANCE


@on_device
@pytest.mark.full
def test_perplexity_with_int8_is_within_a_percent(octavo, configured, default_model, prose):
    command = ["perplexity", " ".join(prose.split())[10_000:50_000], "--windows", 6, "--json"]
    expected = octavo(*command, "-m", default_model, "--weights", "native", "--kv", "f32").json["perplexity"]
    ours = configured({**DEVICE, "generate": {"chunk": 16}}, *command, model=default_model).json["perplexity"]
    assert ours == pytest.approx(expected, 0.01)


@pytest.mark.parametrize("draft", ["ngram", "model"])
def test_a_drafter_changes_no_token(configured, tiny, draft):
    command = ["run", "--raw", "a b c a b c a b", "--temperature", 0, "-n", 30, "--ignore-eos", "--json"]
    plain = configured({"weights": "f32"}, *command).json
    config = {"weights": "f32", "draft": str(tiny) if draft == "model" else draft, "draft_tokens": 3}
    drafted = configured(config, *command).json
    assert drafted["token_ids"] == plain["token_ids"]
    assert drafted["draft"]["accepted" if draft == "model" else "proposed"] > 0


@pytest.mark.parametrize("prefix", ["", "NPUW_LLM_"])
@pytest.mark.parametrize(("stage", "other"), [("prefill", "generate"), ("generate", "prefill")])
def test_a_stages_config_replaces_its_defaults_then_the_top_level_applies_then_plus_plus(
    configured, prefix, stage, other
):
    name = f"{prefix}{stage.upper()}_CONFIG"

    def read_back(config, key=GROUP):
        info = configured(config).json
        return info[stage]["read_back"][key], info[other]["read_back"][key]

    usual = read_back({})
    assert read_back({name: {}}) == ("32", usual[1])  # the plugin's own default
    assert "INFERENCE_PRECISION_HINT" not in configured({name: {}}).json[stage]["properties"]
    assert read_back({name: {GROUP: 16}}) == ("16", usual[1])
    assert read_back({name: {GROUP: 16}, GROUP: 8}) == ("8", "8")
    assert read_back({name: {GROUP: 16}, GROUP: 8, f"++{name}": {GROUP: 128}}) == ("128", "8")
    added = {f"++{name}": {GROUP: 16}, "kv": "f32"}  # With f32 KV, AMX does not change the default.
    assert configured(added).json[stage]["properties"]["INFERENCE_PRECISION_HINT"] == "f32"
    merged = {f"++{name}": {"PERF_COUNT": True}}
    assert (read_back(merged), read_back(merged, "PERF_COUNT")) == (usual, ("YES", "NO"))


def test_each_stage_has_its_own_device_and_flags_win_over_any_spelling(configured):
    config = {"++GENERATE_CONFIG": {**NPUW, "device": None}, "NPUW_LLM_PREFILL_CHUNK_SIZE": 32}
    flags = ["--generate", "device=npu", "--prefill", "chunk=48", "--prefill", "threads=1"]
    info = configured(config, "info", "--json", *flags).json
    assert (info["prefill"]["device"], info["generate"]["device"]) == ("CPU", "NPU")
    assert (info["prefill"]["rows"], info["prefill"]["read_back"]["INFERENCE_NUM_THREADS"]) == (48, "1")
    assert info["cache"]["stages"] == "share one pool"
    command = ["run", "--raw", "a b c " * 30, "-n", 5, "--temperature", 0, "--weights", "f32", "--json"]
    assert (
        configured(config, *command, *flags).json["token_ids"] == configured({}, *command).json["token_ids"]
    )
    assert "converted once" in configured({"generate": {"kv": "f32"}}).json["cache"]["stages"]


@pytest.mark.parametrize("prefix", ["", "NPUW_LLM_"])
def test_the_lengths_and_hints_of_npuw_take_effect(configured, prefix):
    def run(*arguments, status=0, **config):
        return configured({prefix + key: value for key, value in config.items()}, *arguments, status=status)

    prompt = ["run", "--raw", "a b c " * 4, "--ignore-eos", "--json"]
    size = run(*prompt, "-n", 1).json["usage"]["prompt_tokens"]
    assert run(*prompt, MAX_PROMPT_LEN=size, MIN_RESPONSE_LEN=9).json["usage"]["completion_tokens"] == 9
    assert f"max_prompt_len is {size - 1}" in run(*prompt, status=1, MAX_PROMPT_LEN=size - 1).err
    assert "an answer of 9" in run(*prompt, "-c", size + 8, status=1, MIN_RESPONSE_LEN=9).err
    assert run(PREFILL_CHUNK_SIZE=24).json["prefill"]["rows"] == 24
    assert run(PREFILL_HINT="STATIC", MAX_PROMPT_LEN=80).json["prefill"]["rows"] == 80
    assert run(PREFILL_HINT="DYNAMIC", MAX_PROMPT_LEN=80).json["prefill"]["rows"] == 128
    assert run(GENERATE_HINT="BEST_PERF").json["generate"]["graphs"] == 2  # The layers, and the LM head.
    assert run(GENERATE_HINT="FAST_COMPILE").json["generate"]["graphs"] > 2
    assert run(PAD_TOKEN_ID=5).json["backend"]["pad_token_id"] == 5


@pytest.mark.parametrize("name", ["CACHE_DIR", "NPUW_LLM_CACHE_DIR", None])
def test_graphs_are_cached_on_disk_and_a_damaged_one_is_compiled_again(configured, tmp_path, name):
    folder = tmp_path / ("graphs" if name else "xdg/octavo/openvino")
    config = {"page_tokens": 16, **({name: str(folder)} if name else {})}
    command = ["run", "--raw", "a b c " * 12, "-n", 20, "--ignore-eos"]
    first = configured(config).json
    at_start = len(list(folder.iterdir()))
    assert first["prefill"]["graphs"] + first["generate"]["graphs"] == at_start
    assert first["prefill"]["graphs_from_disk"] == 0
    answer = configured(config, *command).out
    blobs = {path: path.stat().st_mtime_ns for path in folder.iterdir()}
    assert len(blobs) > at_start  # It has compiled more tiers.
    assert configured(config, *command).out == answer
    assert {path: path.stat().st_mtime_ns for path in folder.iterdir()} == blobs
    assert configured(config).json["prefill"]["graphs_from_disk"] == first["prefill"]["graphs"]

    for index, path in enumerate(blobs):
        path.chmod(0o600)
        os.truncate(path, path.stat().st_size * (index % 4) // 4)
    assert configured(config, *command).out == answer


@pytest.mark.parametrize(
    ("config", "message"),
    [
        ({"device": "TPU"}, "no device 'TPU' here, only CPU"),
        ({"generate": {"device": "GPU.99"}}, "no device 'GPU.99' here, only CPU"),
        ({"NPUW_LLM_GENERATE_PYRAMID": "YES"}, "NPUW_LLM_GENERATE_PYRAMID belongs to NPUW"),
        ({"++NPUW_LLM_SHARED_HEAD_CONFIG": {}}, "++NPUW_LLM_SHARED_HEAD_CONFIG belongs to NPUW"),
        ({"PREFILL_CONFIG": {"NPUW_LLM_CACHE_ROPE": "NO"}}, "NPUW_LLM_CACHE_ROPE belongs to NPUW"),
        ({"KV_CACHE_PRECISION": "u8"}, "set kv"),
        (
            {"++GENERATE_CONFIG": {"NO_SUCH": 1}},
            "generate stage for CPU: NotFound: Unsupported property NO_SUCH",
        ),
        ({"PERF_COUNT": "perhaps"}, "prefill stage for CPU"),
        ({"PREFILL_CONFIG": "fast"}, "must be a JSON object"),
        ({"++PREFILL_CONFIG": 3}, "must be a JSON object"),
        ({"MAX_PROMPT_LEN": 8, "NPUW_LLM_MAX_PROMPT_LEN": 9}, "are one option"),
        ({"MAX_PROMPT_LEN": -1}, "a whole number"),
        ({"MAX_PROMPT_LEN": 90, "MIN_RESPONSE_LEN": 20, "context": 100}, "need 110 tokens"),
        ({"PREFILL_HINT": "STATIC", "PREFILL_CHUNK_SIZE": 64}, "never cuts"),
        ({"GENERATE_HINT": "FASTEST"}, "fast_compile or best_perf"),
        ({"instruction_set": "avx2"}, "only with backend cpu"),
        ({"THREADS": 2}, "did you mean 'threads'"),
    ],
)
def test_a_wrong_option_is_refused_by_name(configured, config, message):
    assert message in configured(config, status=2).err


def test_openvinos_options_are_not_ignored_by_the_cpu_backend(octavo, tiny):
    for flags in (["--device", "NPU"], ["--prefill", "PERF_COUNT=YES"], ["--generate", "hint=best_perf"]):
        assert "openvino" in octavo("info", "-m", tiny, *flags, status=2).err


def test_the_program_runs_without_openvino_and_says_how_to_get_it(build_dir, tiny, tmp_path):
    program = shutil.copy(build_dir / "octavo", tmp_path)
    command = [program, "run", "-m", tiny, "--raw", "a", "-n", "1"]
    subprocess.run(command, check=True)
    result = subprocess.run(
        [*command, "--backend", "openvino"], capture_output=True, text=True, cwd=build_dir
    )
    assert result.returncode == 1 and "make build" in result.stderr
