"""`octavo export-graphs`, and what Intel's NPU compiler makes of its graphs."""

import json
import re
import subprocess
from pathlib import Path
from xml.etree import ElementTree

import newer_models
import pytest
import retrieval_models
import tiny_exports
import tiny_heads
import tiny_models

SCRIPTS = Path(__file__).resolve().parents[2] / "scripts"
PLATFORMS = {"Meteor Lake": "3720", "Lunar Lake": "4000"}
# The other tiny models differ from one of these only in their files, or in tables that the host fills.
FAMILIES = [
    "llama",
    "llama-biases",
    "llama-odd-sizes",
    "mistral-window",
    "qwen2",
    "qwen3",
    "gemma3-rope-parameters",
    "phi4-mini",
    "smollm3-listed",
    "ministral3",
    "qwen3-moe",
]
# The compiler's choices depend on the sizes, so these have one layer of a published model's.
WIDTH_KEYS = ["hidden_size", "intermediate_size", "num_attention_heads", "num_key_value_heads", "head_dim"]
WIDTHS = {
    "SmolLM2-360M": ("llama", [960, 2560, 15, 5, 64]),
    "Qwen2.5-0.5B": ("qwen2", [896, 4864, 14, 2, 64]),
    "Qwen3-0.6B": ("qwen3", [1024, 3072, 16, 8, 128]),
    "Gemma-3-1B": ("gemma3", [1152, 6912, 4, 1, 256]),
}


@pytest.fixture
def export(octavo, tmp_path):
    def run(model, *flags, folder=tmp_path / "graphs"):
        octavo("export-graphs", "-m", model, "-o", folder, *flags)
        return json.loads((folder / "graphs.json").read_text())

    return run


def input_shapes(file):
    layers = ElementTree.parse(file).iter("layer")
    return [each.find("data").get("shape") for each in layers if each.get("type") == "Parameter"]


@pytest.mark.parametrize(
    "flags",
    [[], ["--generate", "hint=best_perf"], ["--prefill", "hint=static"], ["--draft", "ngram"]],
    ids=" ".join,
)
def test_the_export_has_the_graphs_that_a_run_compiles(octavo, export, tiny, tmp_path, flags):
    flags = [*flags, "--page-tokens", 16, "-c", 128]
    graphs = export(tiny, *flags)
    info = octavo("info", "--json", "-m", tiny, "--backend", "openvino", "--cache-dir", "none", *flags).json
    for stage in ("prefill", "generate"):
        own = [each for each in graphs if each["stage"] == stage and each["rows"] == info[stage]["rows"]]
        at_start = [each for each in own if each["tier"] in (None, *info[stage]["tiers"])]
        assert len(at_start) == info[stage]["graphs"]
        assert all(each["properties"] == info[stage]["properties"] for each in own)
        assert max(each["tier"] or 0 for each in own) >= 128
    files = {path.name for path in (tmp_path / "graphs").glob("*.xml")}
    assert sorted(files) == sorted(each["file"] for each in graphs)


def test_each_tier_reads_its_length_and_is_called_for_each_layer(export, deep, tmp_path):
    graphs = export(deep, "--page-tokens", 16, "-c", 100)
    tiers = [each for each in graphs if each["stage"] == "generate" and each["tier"]]
    assert [each["tier"] for each in tiers] == [16, 32, 48, 64, 96, 128]
    for each in tiers:
        assert f"1,1,1,{each['tier'] + 1}" in input_shapes(tmp_path / "graphs" / each["file"])  # The mask.
    for stage, lm_heads in (("prefill", 0), ("generate", 1)):
        step = [each for each in graphs if each["stage"] == stage and each["tier"] in (None, 64)]
        assert sum(each["calls_per_step"] for each in step) == 9 + 10 + lm_heads


def test_an_npus_graphs_hold_no_weights_and_take_few_calls(export, deep, tmp_path):
    graphs = export(deep, "--device", "NPU", "-c", 2048)
    calls = {(each["stage"], each["rows"], each["tier"]): 0 for each in graphs}
    for each in graphs:
        calls[each["stage"], each["rows"], each["tier"]] += each["calls_per_step"]
        assert each["properties"]["NPU_COMPILER_DYNAMIC_QUANTIZATION"] == "YES"
        constants = re.findall(r' size="(\d+)"', (tmp_path / "graphs" / each["file"]).read_text())
        assert max(map(int, constants)) < 100
    prefill = {("prefill", 512, tier): 9 for tier in (128, 512, 1024, 1536, 2048)}
    assert calls == prefill | {("generate", 1, tier): 2 for tier in (1024, 1536, 2048)} | {
        ("generate", 1, None): 1
    }


def test_a_drafters_graphs_are_exported_too(export, tiny):
    graphs = export(tiny, "--draft", tiny, "-c", 128)
    drafters = [each["file"] for each in graphs if each["model"] == "draft"]
    assert drafters == ["draft_" + each["file"] for each in graphs if each["model"] == "target"]


def test_an_export_replaces_an_earlier_one_and_no_other_file(octavo, export, tiny, tmp_path):
    folder = tmp_path / "graphs"
    export(tiny, "-c", 256)
    (folder / "mine.xml").write_text("mine")
    graphs = export(tiny, "-c", 128)
    assert {path.name for path in folder.glob("*.xml")} == {"mine.xml", *(each["file"] for each in graphs)}

    outside = json.dumps([{"file": "../outside.xml", "calls_per_step": 1}])
    (tmp_path / "outside.xml").write_text("mine")
    cases = [
        (graphs[-1]["file"], "mine"),
        ("graphs.json", "{}"),
        ("graphs.json", "[1]"),
        ("graphs.json", outside),
    ]
    for index, (name, text) in enumerate(cases):
        file = tmp_path / f"other{index}" / name
        file.parent.mkdir()
        file.write_text(text)
        assert (
            "not from an earlier export"
            in octavo("export-graphs", "-m", tiny, "-o", file.parent, status=1).err
        )
        assert file.read_text() == text
    assert (tmp_path / "outside.xml").exists()
    assert "cannot write" in octavo("export-graphs", "-m", tiny, "-o", "/dev/null/x", status=1).err
    assert (
        "only backend openvino"
        in octavo("export-graphs", "-m", tiny, "-o", folder, "--backend", "cpu", status=2).err
    )


def compile_for_npu(platform, *folders):
    command = [SCRIPTS / "npu-compiler.sh", SCRIPTS / "npu_compile.py", platform, *folders]
    result = subprocess.run(command, capture_output=True, text=True, errors="replace", timeout=3000)
    return result, [
        each for folder in folders for each in json.loads((folder / f"npu-{platform}.json").read_text())
    ]


@pytest.mark.full
@pytest.mark.parametrize("platform", PLATFORMS.values(), ids=PLATFORMS)
def test_the_npu_compiler_accepts_every_graph(export, deep, tmp_path, platform):
    cases = [[tiny_models.write_folder(name, tmp_path / name)] for name in FAMILIES]
    cases += [[newer_models.write_folder(name, tmp_path / name)] for name in newer_models.MODELS]
    tiny_exports.write("llama", tmp_path / "zero-points", "u4", 64)
    cases += [
        [tmp_path / "zero-points"],
        [cases[0][0], "--weights", "q4", "--generate", "hint=best_perf"],
        [cases[0][0], "--weights", "f16", "--draft", "ngram", "--chunk", 40],
        [deep, "--draft", tiny_heads.write("specforge", tmp_path / "head").folder],
    ]
    cases = [[*case, "-c", 128] for case in cases]
    for name, (family, sizes) in WIDTHS.items():
        changes = dict(zip(WIDTH_KEYS, sizes, strict=True), num_hidden_layers=1)
        cases.append([tiny_models.write_folder(family, tmp_path / name, **changes), "-c", 512])
    cases.append([*cases[-1], "--draft", "ngram"])
    folders = [tmp_path / f"graphs{index}" for index in range(len(cases))]
    for case, folder in zip(cases, folders, strict=True):
        export(*case, "--device", "NPU", folder=folder)
    result, graphs = compile_for_npu(platform, *folders)
    assert result.returncode == 0, result.stderr
    assert {each["model"] for each in graphs} == {"target", "draft"}
    assert all(each["blob_bytes"] > 0 and each["estimated_us"] > 0 for each in graphs)


@pytest.mark.full
@pytest.mark.parametrize("platform", PLATFORMS.values(), ids=PLATFORMS)
def test_the_npu_compiler_accepts_the_encoders(export, tmp_path, platform):
    names = [retrieval_models.MINILM, "xlm-r-reranker", "embedding-gemma"]
    folders = [tmp_path / f"graphs{index}" for index in range(len(names))]
    for name, folder in zip(names, folders, strict=True):
        assert export(retrieval_models.model_folder(name, tmp_path), "--device", "NPU", folder=folder)
    result, graphs = compile_for_npu(platform, *folders)
    assert result.returncode == 0, result.stderr
    assert all(each["blob_bytes"] > 0 and each["estimated_us"] > 0 for each in graphs)


@pytest.mark.full
def test_a_graph_that_the_npu_compiler_rejects_is_reported(export, tiny, tmp_path):
    graphs = export(tiny, "--device", "NPU", "-c", 128)[:1]
    graphs[0]["properties"]["NPU_COMPILATION_MODE_PARAMS"] = "no-such-pass=true"
    (tmp_path / "graphs/graphs.json").write_text(json.dumps(graphs))
    result, [graph] = compile_for_npu("4000", tmp_path / "graphs")
    assert result.returncode != 0 and graph["file"] in result.stderr and "error" in graph
