"""The OpenVINO backend as users meet it. OCTAVO_TEST_DEVICE chooses the device, as in the engine's tests."""

import json
import os
import shutil
import subprocess
import sys

import numpy as np
import octavo as octavo_package
import pytest
import record_transformers as oracle
import tiny_models
from safetensors.numpy import load_file, save_file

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
@pytest.mark.parametrize("name", tiny_models.MODELS)
def test_every_family_gives_the_logits_recorded_from_transformers(api, tmp_path, name):
    folder = tiny_models.write_folder(name, tmp_path)
    options = {**FLOAT32, **oracle.OPTIONS.get(name, {}), "chunk": "40", "page_tokens": "16"}
    ours = logits_of(api, folder, oracle.prompt_for(name, folder), **options)
    recorded = json.loads(oracle.RECORDING.read_text())[name]["logits"]
    assert np.abs(oracle.sample(ours) - recorded).max() < TOLERANCE


@on_device
@pytest.mark.parametrize(("weights", "error"), [("f16", 0.01), ("native", 0.01), ("q8", 0.08), ("q4", 0.5)])
@pytest.mark.parametrize("width", [96, 256])
@pytest.mark.parametrize(
    "device", [DEVICE, NPUW | {"backend": "openvino", "cache_dir": "none"}], ids=["device", "npuw"]
)
def test_each_precision_stays_near_float32(api, tmp_path, device, weights, error, width):
    folder = tiny_models.write_folder(
        "llama", tmp_path, hidden_size=width, intermediate_size=width, head_dim=32
    )
    expected = logits_of(api, folder, **EXACT)
    ours = logits_of(api, folder, **device, weights=weights)
    assert np.linalg.norm(ours - expected) < error * np.linalg.norm(expected)


@pytest.mark.parametrize(
    ("kind", "bits"),
    [("Q4_0", 4.5), ("Q4_1", 5), ("Q2_K", 6), ("Q3_K", 5), ("Q4_K", 5)]
    + [
        (kind, 8.1)
        for kind in [
            "Q8_0",
            "Q5_1",
            "Q5_K",
            "Q6_K",
            "IQ4_XS",
            "IQ1_S",
            "IQ1_M",
            "IQ2_XXS",
            "IQ2_S",
            "IQ3_S",
            "MXFP4",
        ]
    ],
)
def test_a_quantised_gguf_keeps_its_own_levels(api, configured, tmp_path, kind, bits):
    sizes, file = {"hidden_size": 256, "intermediate_size": 256}, tmp_path / "model.gguf"
    weights = tiny_models.write_gguf("llama", file, kind, **sizes)
    expected = logits_of(api, tiny_models.write_folder("llama", tmp_path / "same", weights, **sizes), **EXACT)
    ours = logits_of(api, file, **{"backend": "openvino", "cache_dir": "none", GROUP: "0"}, **EXACT)
    assert np.linalg.norm(ours - expected) < 0.004 * np.linalg.norm(expected)
    count = sum(each.size for name, each in weights.items() if each.ndim == 2 and "embed" not in name)
    assert configured({"cache_dir": "none"}, model=file).json["backend"]["weight_bytes"] * 8 <= bits * count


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


@pytest.mark.full
@pytest.mark.parametrize(
    "config", [{"backend": "cpu"}, DEVICE, NPUW | {"cache_dir": "none"}], ids=["cpu", "device", "npuw"]
)
def test_calibration_halves_the_loss_of_plain_rounding(octavo, small_model, prose, tmp_path, config):
    """Rounding alone raises this perplexity by 27%, and in the groups that OpenVINO takes by 37%."""
    command = [
        "perplexity",
        " ".join(prose.split())[10_000:50_000],
        "-m",
        small_model,
        "--windows",
        4,
        "--json",
    ]
    exact = octavo(*command, "--weights", "native").json["perplexity"]
    (tmp_path / "config.json").write_text(
        json.dumps({"backend": "openvino", "generate": {"chunk": 64}} | config)
    )
    ours = octavo(*command, "--config", tmp_path / "config.json", "--weights", "q4").json["perplexity"]
    assert 1 < ours / exact < (1.18 if "NPUW_DEVICES" in config else 1.13)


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


def test_an_npus_start_compiles_the_tiers_of_its_longest_prompt(configured):
    for limit, tiers in [({}, [128, 512, 1024]), ({"MAX_PROMPT_LEN": 1500}, [128, 512, 1024, 1536])]:
        prefill = configured(NPUW | limit | {"context": 2000}).json["prefill"]
        assert (prefill["rows"], prefill["tiers"], prefill["graphs"]) == (512, tiers, len(tiers))


def blobs_in(folder):
    return {path: path.stat().st_mtime_ns for path in folder.glob("*/*.blob")}


@pytest.mark.parametrize("name", ["CACHE_DIR", "NPUW_LLM_CACHE_DIR", None])
def test_graphs_are_cached_on_disk_and_a_damaged_one_is_compiled_again(configured, tmp_path, name):
    folder = tmp_path / ("graphs" if name else "xdg/octavo/openvino")
    config = {"page_tokens": 16, **({name: str(folder)} if name else {})}
    command = ["run", "--raw", "a b c " * 12, "-n", 20, "--ignore-eos"]
    first = configured(config).json
    at_start = len(blobs_in(folder))
    assert first["prefill"]["graphs"] + first["generate"]["graphs"] == at_start
    assert first["prefill"]["graphs_from_disk"] == 0
    answer = configured(config, *command).out
    blobs = blobs_in(folder)
    assert len(blobs) > at_start  # It has compiled more tiers.
    assert configured(config, *command).out == answer
    assert blobs_in(folder) == blobs
    assert configured(config).json["prefill"]["graphs_from_disk"] == first["prefill"]["graphs"]

    for index, path in enumerate(blobs):
        path.chmod(0o600)
        os.truncate(path, path.stat().st_size * (index % 4) // 4)
    assert configured(config, *command).out == answer


# A processor's own choice is one of the two precisions, so a graph that has lost the other one shows.
@pytest.mark.parametrize("precision", ["f32", "bf16"])
@pytest.mark.parametrize("device", [{}, NPUW], ids=["cpu", "npuw"])
def test_a_graph_from_the_cache_computes_what_a_fresh_one_does(configured, tmp_path, device, precision):
    config = {**device, "weights": "f32", "kv": "f32", "INFERENCE_PRECISION_HINT": precision}
    command = ["run", "--raw", "a b c " * 12, "-n", 8, "--ignore-eos", "--json"]
    fresh = configured(config, *command).json["logprobs"]
    blobs = blobs_in(tmp_path / "xdg/octavo/openvino")
    assert configured(config, *command).json["logprobs"] == fresh
    assert blobs_in(tmp_path / "xdg/octavo/openvino") == blobs
    for stage in map(configured(config).json.get, ("prefill", "generate")):
        assert stage["graphs_from_disk"] == stage["graphs"]


def test_the_graph_cache_drops_the_models_used_longest_ago_and_no_other_file(configured, tmp_path):
    folder = tmp_path / "graphs"
    (folder / "other").mkdir(parents=True)
    foreign = [folder / "123.blob", folder / "other/456.bin"]
    for file in foreign:
        file.write_bytes(bytes(10**7))
    models = [
        tiny_models.write_folder("llama", tmp_path / str(base), rope_theta=base) for base in (100, 200, 300)
    ]

    def is_cached(model, limit):
        info = configured({"cache_dir": str(folder), "cache_dir_size": int(limit)}, model=model).json
        assert sum(path.stat().st_size for path in blobs_in(folder)) <= limit
        return all(info[stage]["graphs_from_disk"] > 0 for stage in ("prefill", "generate"))

    assert not is_cached(models[0], 10**9)
    limit = 2.1 * sum(path.stat().st_size for path in blobs_in(folder))
    assert [is_cached(models[index], limit) for index in (1, 0, 2, 0, 1)] == [False, True, False, True, False]
    assert not is_cached(models[2], 100)
    assert all(file.exists() for file in foreign)


LIMITS = {"MAX_PROMPT_LEN": 32, "NPUW_LLM_MIN_RESPONSE_LEN": 16, "++GENERATE_CONFIG": {"PERF_COUNT": True}}


@pytest.mark.parametrize(
    "nest", [lambda sections: {"DEVICE_PROPERTIES": sections}, dict], ids=["genai", "onnx"]
)
def test_options_nested_by_device_apply_to_the_stages_on_that_device(configured, tiny, nest):
    sections = nest({"NPU": LIMITS | {"CACHE_DIR": None}, "GPU": {"NPUW_LLM_ANYTHING": 1}})
    on_npu = configured(NPUW | sections)
    for info in (on_npu.json, octavo_package.Engine(tiny, backend="openvino", **NPUW, **sections).info()):
        assert (info["cache"]["max_prompt_len"], info["cache"]["context"]) == (32, 48)
        assert info["generate"]["properties"]["PERF_COUNT"] == "YES"
        assert not {"PERF_COUNT", "CACHE_DIR"} & set(info["prefill"]["properties"])
    assert "warning" not in on_npu.err
    on_cpu = configured(sections)
    assert on_cpu.json["cache"]["context"] > 48 and "options for NPU and GPU have no effect" in on_cpu.err

    npuw = {key: value for key, value in NPUW.items() if key != "device"}
    split = {"generate": {"device": "NPU"}, GROUP: 8} | nest({"NPU": npuw, "cpu": {GROUP: 16, "threads": 1}})
    info = configured(split | {"threads": 2}).json
    assert [info[stage]["properties"][GROUP] for stage in ("prefill", "generate")] == ["16", "8"]
    assert [info[stage]["threads"] for stage in ("prefill", "generate")] == [1, 2]


@pytest.mark.parametrize("options", [{}, {"GENERATE_HINT": "BEST_PERF"}, {"PREFILL_HINT": "STATIC"}], ids=str)
def test_a_model_file_that_is_overwritten_changes_no_answer(tiny, tmp_path, options):
    """The prompt needs graphs that the start has not compiled, and saving needs the model's fingerprint."""
    tiny_models.edit_json(tiny / "config.json", max_position_embeddings=1200)
    prompt, file = [3 + index % 50 for index in range(1100)], tiny / "model.safetensors"
    engines = [octavo_package.Engine(tiny, **FLOAT32, **options) for _ in range(2)]
    expected = engines[0].generate(prompt, max_tokens=4, temperature=0, ignore_end_tokens=True)
    file.write_bytes(bytes(file.stat().st_size))
    sequence = engines[1].sequence()
    sequence.append(prompt)
    os.truncate(file, 0)
    answer = sequence.generate(max_tokens=4, temperature=0, ignore_end_tokens=True)
    assert answer.tokens == expected.tokens and answer.logprobs == pytest.approx(expected.logprobs, abs=1e-4)
    sequence.save(tmp_path / "saved")


@pytest.mark.parametrize("order", [(0, 1), (1, 0)], ids=str)
def test_signals_still_arrive_after_engines_are_destroyed_in_any_order(build_dir, tiny, order):
    script = f"""import octavo, signal
engines = [octavo.Engine({str(tiny)!r}, backend="openvino", cache_dir="none") for _ in range(2)]
signal.signal(signal.SIGUSR1, lambda *_: print("signal"))
for index in {order}:
    engines[index] = None
    signal.raise_signal(signal.SIGUSR1)"""
    environment = {**os.environ, "PYTHONPATH": str(build_dir / "python")}
    assert subprocess.check_output([sys.executable, "-c", script], env=environment) == b"signal\n" * 2


@pytest.mark.full
@pytest.mark.parametrize("scope", ["RTLD_GLOBAL", "RTLD_LOCAL"])
def test_another_openvino_in_the_process_is_used_if_its_symbols_are_global(build_dir, tiny, tmp_path, scope):
    install = [
        "install",
        "-q",
        "--no-deps",
        "--no-compile",
        "--target",
        tmp_path / "other",
        "openvino==2025.4.1",
    ]
    subprocess.run([sys.executable, "-m", "pip", *install], check=True)
    [library] = (tmp_path / "other/openvino/libs").glob("libopenvino.so.*")
    script = f"""import ctypes, octavo
ctypes.CDLL({str(library)!r}, ctypes.{scope})
engine = octavo.Engine({str(tiny)!r}, backend="openvino", cache_dir="none")
assert abs(sum(engine.score("a b c")) - sum(octavo.Engine({str(tiny)!r}).score("a b c"))) < 0.5
print(engine.info()["backend"]["openvino"])"""
    environment = {**os.environ, "PYTHONPATH": str(build_dir / "python")}
    result = subprocess.run([sys.executable, "-c", script], env=environment, capture_output=True, text=True)
    assert result.returncode == 0, result.stderr
    assert result.stdout.startswith("2025.4.1") == (scope == "RTLD_GLOBAL")


@on_device
@pytest.mark.parametrize("weights", ["q8", "q4"])
@pytest.mark.full
def test_check_device_passes_on_a_real_model(configured, small_model, weights):
    report = configured({**DEVICE, "weights": weights}, "check-device", "--json", model=small_model).json
    print(report["checks"])
    assert report["passed"] and report["decode_tokens_per_second"] > 0
    assert [0 < check["kl_divergence"] < check["limit"] for check in report["checks"]] == [True] * 3


def test_check_device_fails_if_the_device_computes_something_else(configured, tiny):
    text = configured({}, "check-device").out
    assert text.count("passed") == 3 and "tokens/s" in text
    # One scale for each row rounds all but a huge weight to zero. Its input is zero, so float32 is unharmed.
    weights = load_file(tiny / "model.safetensors")
    weights["model.norm.weight"][0] = 0
    weights["lm_head.weight"] *= 5
    weights["lm_head.weight"][:, 0] = 1e4
    save_file(weights, tiny / "model.safetensors")
    assert configured({"weights": "f32"}, "check-device", "--json").json["passed"]
    assert json.loads(configured({}, "check-device", "--json", status=1).out)["passed"] is False
    assert "FAILED" in configured({}, "check-device", status=1).out


@pytest.mark.parametrize(
    ("config", "message"),
    [
        ({"device": "TPU"}, "no device 'TPU' here, only CPU"),
        ({"generate": {"device": "GPU.99"}}, "no device 'GPU.99' here, only CPU"),
        ({"NPUW_LLM_GENERATE_PYRAMID": "YES"}, "NPUW_LLM_GENERATE_PYRAMID belongs to NPUW"),
        ({"++NPUW_LLM_SHARED_HEAD_CONFIG": {}}, "++NPUW_LLM_SHARED_HEAD_CONFIG belongs to NPUW"),
        ({"PREFILL_CONFIG": {"NPUW_LLM_CACHE_ROPE": "NO"}}, "NPUW_LLM_CACHE_ROPE belongs to NPUW"),
        ({"device": "NPU.99"}, "intel-level-zero-npu"),
        ({"device": "GPU.99"}, "intel-opencl-icd"),
        ({"EXPORT_BLOB": "YES"}, "EXPORT_BLOB has no effect"),
        ({"CPU": {"BLOB_PATH": "model.blob"}}, "kept in cache_dir"),
        ({**NPUW, "MAX_PROMT_LEN": 8}, "MAX_PROMT_LEN is neither an option nor a property of CPU"),
        ({**NPUW, "NPU_TURBO": True}, "NPU_TURBO is neither"),
        ({**NPUW, "NPUW_NO_SUCH": 1}, "NPUW_NO_SUCH"),
        ({"DEVICE_PROPERTIES": {"TPU": {}}}, "must be the name of a device"),
        ({"CPU": 1}, "with a JSON object of its options"),
        ({"CPU": {"device": "GPU"}}, "move it out of that section"),
        ({"CPU": {"MAX_PROMPT_LEN": 8}, "max_prompt_len": 9}, "keep one of them"),
        ({"CPU": {"thraeds": 8}}, "did you mean 'threads'"),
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


def test_the_program_needs_openvino_only_to_run_its_graphs(octavo, tiny, tmp_path, monkeypatch):
    monkeypatch.setenv("OCTAVO_OPENVINO", str(tmp_path))
    command = ["run", "-m", tiny, "--raw", "a", "-n", "1"]
    octavo(*command)
    octavo("export-graphs", "-m", tiny, "-o", tmp_path / "graphs")
    assert (
        f"{tmp_path}, which has no libopenvino_c.so"
        in octavo(*command, "--backend", "openvino", status=1).err
    )
    (tmp_path / "libopenvino_c.so.1").write_text("damaged")
    assert "make build" in octavo(*command, "--backend", "openvino", status=1).err


def test_an_openvino_beside_the_program_comes_before_the_builds(build_dir, tiny, tmp_path):
    program = shutil.copy(build_dir / "octavo", tmp_path)
    (tmp_path / "openvino").mkdir()
    (tmp_path / "openvino/libopenvino_c.so").write_text("damaged")
    flags = ["info", "-m", tiny, "--backend", "openvino", "--cache-dir", "none"]
    assert f"{tmp_path}/openvino/" in subprocess.run([program, *flags], capture_output=True, text=True).stderr
    subprocess.run(
        [build_dir / "octavo", *flags], cwd=tmp_path, check=True
    )  # The working folder does not count.


def test_a_property_that_the_c_api_takes_for_a_pointer_is_refused(configured):
    options = {"backend": "openvino", "cache_dir": "none", "CACHE_ENCRYPTION_CALLBACKS": "x"}
    assert "cannot be given as text" in configured(options, "info", status=2).err
