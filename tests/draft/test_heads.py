import os
import subprocess
import zipfile

import numpy as np
import pytest
import tiny_heads
import tiny_models
from safetensors.numpy import load_file, save_file
from speculators_oracle import unrolled_logits
from tiny_models import edit_json

PROMPT = np.random.RandomState(0).randint(3, len(tiny_models.PIECES), 21).tolist()


@pytest.mark.parametrize("name", tiny_heads.HEADS)
@pytest.mark.parametrize("openvino_device", ["", "CPU"])
def test_draft_logits_and_tokens_are_those_of_the_specification(
    features_of, drafts, deep, tmp_path, monkeypatch, name, openvino_device
):
    monkeypatch.setenv("OCTAVO_TEST_DEVICE", openvino_device)
    head = tiny_heads.write(name, tmp_path / "head")
    ours = drafts(deep, head.folder, PROMPT)
    features = features_of(deep, ours["tokens"], head.layers)
    embedding = load_file(deep / "model.safetensors")["model.embed_tokens.weight"].astype(np.float64)
    tokens = np.flatnonzero(head.weights.get("t2d", np.ones(len(embedding))))
    likeliest = {}
    for row in ours["rows"]:
        root, path = row["root"], row["path"]
        expected = head.logits(features[:root], ours["tokens"][:root] + path, embedding)
        assert np.abs(expected - row["logits"]).max() < 1e-3
        likeliest[root, *path] = tokens[np.argsort(expected)[-4:]]
        assert path[-1] in likeliest[root, *path[:-1]] if len(path) > 1 else path == [ours["tokens"][root]]
    assert max(len(row["path"]) for row in ours["rows"]) >= 3


@pytest.mark.parametrize("name", ["yuhuili", "angelslim", "speculators-qwen3"])
def test_the_command_takes_a_head_and_changes_no_bit(octavo, deep, tmp_path, name):
    head = tiny_heads.write(name, tmp_path / "head")
    run = ["run", "-m", deep, "hello", "-n", 30, "--ignore-eos", "--json", "--draft"]
    plain, drafted = octavo(*run, "none").json, octavo(*run, head.folder, "--draft-tokens", 5).json
    assert drafted["logprobs"] == plain["logprobs"] and drafted["draft"]["proposed"] > 50
    info = octavo("info", "-m", deep, "--draft", head.folder, "--json").json
    assert info["draft"]["feature_layers"] == head.layers
    assert info["cache"]["groups"][0]["layers"] == 9 + head.config["num_hidden_layers"]


def refusal(octavo, model, folder):
    return octavo("run", "-m", model, "hi", "--draft", folder, status=1).err


def test_a_head_for_another_model_is_refused_with_both_shapes(octavo, tiny, small_model, tmp_path):
    folder = tiny_heads.write("specforge", tmp_path / "head").folder
    error = refusal(octavo, small_model, folder)
    assert "hidden size of 64 and 261 tokens" in error and "hidden size of 576, 49152 tokens" in error
    assert "and 2 layers" in refusal(octavo, tiny, folder)
    assert "is an EAGLE-3 head, not a model" in octavo("run", "-m", folder, "hi", status=1).err
    edit_json(folder / "config.json", draft_vocab_size=None)
    assert "is an EAGLE-3 head, not a model" in octavo("run", "-m", folder, "hi", status=1).err


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda t: t | {"d2t": np.flatnonzero(t["t2d"])}, "it must be an offset"),
        (lambda t: t | {"d2t": t["d2t"][1:]}, "99 entries in d2t"),
        (lambda t: t | {"d2t": t["d2t"].astype(np.float16)}, "must hold integers"),
        (
            lambda t: t | {"fc.weight": t["fc.weight"][:, :128].copy()},
            "[64, 128], but the model's settings call for [64, 192]",
        ),
        (lambda t: t | {"gate.weight": t["norm.weight"]}, "gate.weight"),
        (lambda t: {k: v for k, v in t.items() if "hidden_norm" not in k}, "use an EAGLE-3 head"),
        (lambda t: {k: v for k, v in t.items() if "lm_head" not in k}, "lacks tensor lm_head.weight"),
    ],
)
@pytest.mark.parametrize("name", ["yuhuili", "angelslim"])
def test_a_faulty_head_is_refused(octavo, deep, tmp_path, name, change, message):
    assert message in refusal(octavo, deep, tiny_heads.write(name, tmp_path / "head", change).folder)


def test_a_pickle_is_never_run(octavo, deep, tmp_path):
    class Maker:
        def __reduce__(self):
            return os.mkdir, (str(tmp_path / "made"),)

    folder = tiny_heads.write("yuhuili", tmp_path / "head", lambda t: t | {"extra": Maker()}).folder
    assert "posix.mkdir" in refusal(octavo, deep, folder) and not (tmp_path / "made").exists()


def test_torch_files_that_cannot_be_mapped_are_refused(octavo, deep, tmp_path):
    folder = tiny_heads.write(
        "yuhuili", tmp_path / "head", lambda t: t | {"fc.weight": t["fc.weight"].T}
    ).folder
    assert "'fc.weight' is no contiguous tensor" in refusal(octavo, deep, folder)
    with zipfile.ZipFile(folder / "pytorch_model.bin", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("head/data.pkl", b"}.")
    assert "is compressed" in refusal(octavo, deep, folder)
    (folder / "pytorch_model.bin").write_bytes(b"\x80\x02\x8a\nl\xfc\x9cF\xf9 j\xa8P\x19.")
    assert "PyTorch 1.6 or later" in refusal(octavo, deep, folder)


def test_a_torch_file_with_64_bit_sizes_is_read(drafts, deep, tmp_path, monkeypatch):
    expected = drafts(deep, tiny_heads.write("yuhuili", tmp_path / "narrow").folder, PROMPT)
    monkeypatch.setattr(zipfile, "ZIP64_LIMIT", 50)
    assert drafts(deep, tiny_heads.write("yuhuili", tmp_path / "wide").folder, PROMPT) == expected


@pytest.mark.parametrize("rounds", [150, pytest.param(3000, marks=pytest.mark.full)])
@pytest.mark.parametrize(
    ("name", "file"), [("yuhuili", "pytorch_model.bin"), ("speculators-inputs", "config.json")]
)
def test_random_damage_to_a_head_never_crashes(build_dir, deep, tmp_path, name, file, rounds):
    folder = tiny_heads.write(name, tmp_path / "head").folder
    refused = subprocess.check_output(
        [build_dir / "tests/damage_probe", deep, folder / file, str(rounds), folder]
    )
    assert rounds / 10 < int(refused) < rounds


@pytest.mark.full
@pytest.mark.parametrize("protocol", [2, 4])
def test_a_file_that_pytorch_saved_is_read(drafts, deep, tmp_path, protocol):
    import torch

    kept = {}
    folder = tiny_heads.write(
        "yuhuili", tmp_path / "head", lambda tensors: kept.update(tensors) or tensors
    ).folder
    expected = drafts(deep, folder, PROMPT)
    state = torch.nn.Identity().state_dict()
    state.update({key: torch.from_numpy(value) for key, value in kept.items()})
    state["fc.weight"] = torch.nn.Parameter(state["fc.weight"].float())
    torch.save(state, folder / "pytorch_model.bin", pickle_protocol=protocol)
    assert drafts(deep, folder, PROMPT) == expected


@pytest.mark.full
@pytest.mark.parametrize(
    "name", ["speculators", "speculators-inputs", "speculators-3.1", "speculators-qwen3"]
)
def test_draft_logits_are_those_of_the_speculators_package(features_of, drafts, deep, tmp_path, name):
    head = tiny_heads.write(name, tmp_path / "head")
    ours = drafts(deep, head.folder, PROMPT)
    rows = sorted(ours["rows"], key=lambda row: -len(row["path"]))[:6]
    for row in rows + ours["rows"][:6]:
        tokens = ours["tokens"][: row["root"]] + row["path"]
        features = features_of(deep, tokens, head.layers)
        expected = unrolled_logits(
            head.folder, features, tokens, head.weights["embed_tokens.weight"], len(row["path"])
        )
        assert np.abs(expected[-1, row["root"] - 1] - row["logits"]).max() < 1e-3


def test_names_under_model_and_an_overstated_layer_count_change_nothing(drafts, deep, tmp_path):
    expected = drafts(deep, tiny_heads.write("specforge", tmp_path / "plain").folder, PROMPT)
    folder = tiny_heads.write(
        "specforge", tmp_path / "odd", lambda t: {f"model.{k}": v for k, v in t.items()}
    ).folder
    edit_json(folder / "config.json", num_hidden_layers=32)
    assert drafts(deep, folder, PROMPT) == expected


def test_a_padded_vocabulary_changes_nothing(drafts, deep, tmp_path):
    def pad(tensors):
        matrices = ("lm_head.weight", "embed_tokens.weight")
        return {k: np.pad(v, [(0, 11), (0, 0)]) if k in matrices else v for k, v in tensors.items()}

    name = "yuhuili-whole-vocabulary"
    folder = tiny_heads.write(name, tmp_path / "padded", pad).folder
    edit_json(folder / "config.json", vocab_size=272, draft_vocab_size=272)
    assert drafts(deep, folder, PROMPT) == drafts(
        deep, tiny_heads.write(name, tmp_path / "plain").folder, PROMPT
    )


def test_a_head_without_an_lm_head_borrows_the_models(drafts, deep, tmp_path):
    name, own = "yuhuili-whole-vocabulary", load_file(deep / "model.safetensors")["lm_head.weight"]
    lacking = tiny_heads.write(name, tmp_path / "lacking").folder
    tensors = {}
    tiny_heads.write(name, lacking, lambda t: tensors.update(t) or t)
    (lacking / "pytorch_model.bin").unlink()
    del tensors["lm_head.weight"]
    save_file(tensors, lacking / "model.safetensors")
    borrowed = drafts(deep, lacking, PROMPT)
    save_file(tensors | {"lm_head.weight": own}, lacking / "model.safetensors")
    assert borrowed == drafts(deep, lacking, PROMPT)
