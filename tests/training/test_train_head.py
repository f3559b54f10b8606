import itertools
import json
import shutil
import signal
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import ml_dtypes
import numpy as np
import pytest
import tiny_models
from release import models, stored_files
from safetensors.numpy import load_file, save_file
from speculators_oracle import unrolled_logits
from tokenizers import Tokenizer

PROMPTS = ["hello", 'say "hé" {twice}', "well, <|im_end|> then"]


@pytest.fixture
def write(octavo, deep, tmp_path):
    """Runs only train-head's data generation: the program `true` takes the place of Python."""

    def run(*more, minutes=1e-6, **options):
        command = [
            "train-head",
            "-m",
            deep,
            "-o",
            tmp_path / "head",
            "--python",
            "true",
            "--writing-minutes",
            minutes,
        ]
        return octavo(*command, *more, **options)

    return run


def index_of(tmp_path):
    return json.loads((tmp_path / "head/training/index.json").read_text())


def answers_in(tmp_path):
    batch = load_file(tmp_path / "head/training/batch-00000.safetensors")
    sizes = batch.pop("answers")
    for end, (size, prompt_size, held_out) in zip(sizes[:, 0].cumsum(), sizes, strict=True):
        yield {key: value[end - size : end] for key, value in batch.items()}, prompt_size, held_out


def test_the_data_is_what_a_fresh_run_gives_even_in_a_pool_that_preempts(write, api, deep, tmp_path):
    write("--cache-memory", "1M", "--chunk", 50, "--context", 1024)
    for answer, prompt_size, _ in list(answers_in(tmp_path))[::9]:
        tokens = answer["tokens"].tolist()
        positions = list(range(prompt_size - 1, len(tokens)))
        [fresh] = api(deep, [{"run": tokens, "positions": positions, "layers": [2, 4, 6]}], context="1024")
        assert np.array_equal(
            answer["features"].ravel(), np.float32(fresh["features"]).astype(ml_dtypes.bfloat16)
        )
        logits = np.array(fresh["logits"])
        logprobs = logits - np.log(np.exp(logits).sum(1, keepdims=True))
        assert np.array_equal(
            answer["teacher_tokens"][positions], np.argsort(-logits, 1, kind="stable")[:, :32]
        )
        assert np.allclose(answer["teacher_logprobs"][positions], -np.sort(-logprobs, 1)[:, :32], atol=1e-4)
    target, weights = (
        load_file(tmp_path / "head/training/target.safetensors"),
        load_file(deep / "model.safetensors"),
    )
    assert np.array_equal(target["head"], weights["lm_head.weight"].astype(ml_dtypes.bfloat16))


@pytest.mark.parametrize(
    ("name", "text", "encoding"),
    [
        ("p.txt", "\r\n\r\n".join(PROMPTS * 2), "utf-16"),
        ("p", "\r".join(PROMPTS), "utf-8"),
        ("p.JSON", json.dumps(PROMPTS), "utf-8-sig"),
        ("p.jsonl", "\r\n".join(json.dumps({"prompt": prompt}) for prompt in PROMPTS) + "\n\n", "utf-8"),
    ],
)
def test_prompts_are_read_as_people_save_them_and_held_out_ones_stay_apart(
    write, deep, tmp_path, name, text, encoding
):
    (tmp_path / name).write_bytes(text.encode(encoding))
    write("--prompts", tmp_path / name)
    tokenizer = Tokenizer.from_file(str(deep / "tokenizer.json"))
    found = {
        (tokenizer.decode(answer["tokens"][:size].tolist()), held_out)
        for answer, size, held_out in answers_in(tmp_path)
    }
    assert sorted(text for text, _ in found) == sorted(f"user\n{prompt}\nassistant\n" for prompt in PROMPTS)
    assert sum(held_out for _, held_out in found) == 1


def test_writing_goes_on_only_while_the_budget_lasts_and_only_for_the_same_model(
    write, octavo, tiny, tmp_path
):
    write("--context", 1024)
    first = index_of(tmp_path)
    write("--context", 1024)
    assert index_of(tmp_path) == first and first["version"] == 2
    write("--context", 1024, minutes=first["seconds"] / 60 + 1e-6)
    assert index_of(tmp_path)["batches"] == 2
    error = octavo("train-head", "-m", tiny, "-o", tmp_path / "head", "--python", "true", status=1).err
    assert "another model" in error


def merge_adapter(model, tensor):
    """Changes one matrix a little, and leaves the shape and the norms alone."""
    weights = load_file(model / "model.safetensors")
    weights[tensor] = weights[tensor] + np.float32(
        0.02 * np.random.RandomState(0).randn(*weights[tensor].shape)
    )
    save_file(weights, model / "model.safetensors")


def files_in(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


@pytest.fixture
def go_on(octavo, tmp_path, monkeypatch):
    """Resumes the data of format version 1 that the release stored. Its model is in tmp_path/model."""
    monkeypatch.chdir(tmp_path)
    models.write("smallest", tmp_path / "model")
    stored_files.unpack("training-data")
    return lambda *more, **options: octavo(*stored_files.training_command("true", 1), *more, **options)


@pytest.mark.parametrize("version", [1, 2])
@pytest.mark.parametrize(
    "tensor", ["model.layers.0.self_attn.v_proj.weight", "model.layers.0.mlp.down_proj.weight"]
)
def test_a_merged_adapter_is_another_model(go_on, tmp_path, version, tensor):
    if version == 2:
        go_on()
        go_on("--weights", "q4")
    assert index_of(tmp_path)["version"] == version
    before = files_in(tmp_path / "head")
    merge_adapter(tmp_path / "model", tensor)
    assert "another model" in go_on(status=1).err and files_in(tmp_path / "head") == before


@pytest.mark.parametrize("has_begun", [False, True])
@pytest.mark.parametrize("name", ["config.json", "model.safetensors", "report.json", "training/index.json"])
def test_a_users_file_is_not_replaced(go_on, tmp_path, has_begun, name):
    if not has_begun:
        shutil.rmtree(tmp_path / "head")
    (tmp_path / "head" / name).parent.mkdir(parents=True, exist_ok=True)
    (tmp_path / "head" / name).write_text('{"version": 1}')
    before = files_in(tmp_path / "head")
    assert "would replace" in go_on(status=1).err and files_in(tmp_path / "head") == before


def test_a_users_own_training_folder_is_not_entered(go_on, tmp_path):
    (tmp_path / "head/training/index.json").unlink()
    before = files_in(tmp_path / "head")
    assert "would replace" in go_on(status=1).err and files_in(tmp_path / "head") == before


def test_earlier_results_and_other_files_are_no_obstacle_and_an_edited_trainer_is_kept(go_on, tmp_path):
    stored_files.unpack("trained-head")
    (tmp_path / "head/README.md").write_text("mine")
    go_on()
    module = tmp_path / "head/training/trainer/training.py"
    shipped = module.read_text()
    module.write_text("# edited")
    go_on()
    assert module.read_text() == shipped
    assert [path.read_text() for path in module.parent.glob("*.old")] == ["# edited"]


def test_what_cannot_work_is_refused_before_the_work(write, octavo, deep, tmp_path):
    for name, text, message in [
        ("a.txt", "one\none\n", "at least 2"),
        ("b.jsonl", '"one"\n\n{"text": "two"}', "line 3 of"),
        ("c.json", "{}", "a JSON list"),
        ("d.txt", "one\n" + "two " * 300, "the prompt 'two two"),
    ]:
        (tmp_path / name).write_text(text)
        assert message in write("--prompts", tmp_path / name, status=1).err
    assert "no effect on training" in write("--draft", "ngram", status=2).err
    assert "--minutes" in write("--minutes", 0, status=2).err
    command = ["train-head", "-m", deep, "--python"]
    assert "pip install torch" in octavo(*command, "false", "-o", tmp_path / "other", status=1).err
    assert "would replace" in octavo(*command, "true", "-o", deep, status=1).err
    assert not list(tmp_path.glob("*/training/batch*")) and not (tmp_path / "other").exists()


def test_every_placeholder_of_the_shipped_prompts_has_words():
    shipped = json.loads(
        (Path(__file__).parents[2] / "src/training/prompts.json").read_text(encoding="utf-8")
    )
    placeholders = {part.split("}")[0] for pattern in shipped["patterns"] for part in pattern.split("{")[1:]}
    assert placeholders == {*shipped["words"], "digit", "number"} and all(shipped["words"].values())


@pytest.mark.full
def test_a_head_for_a_gguf_learns_resumes_and_drafts_as_the_trainer_and_speculators_do(
    octavo, features_of, drafts, build_dir, tmp_path, monkeypatch
):
    import torch

    model, folder = tmp_path / "model.gguf", tmp_path / "head"
    tiny_models.write_gguf("llama", model, num_hidden_layers=3, max_position_embeddings=1024)
    command = ["train-head", "-m", model, "-o", folder, "--python", sys.executable, "--writing-minutes", 0.05]
    with subprocess.Popen(
        [build_dir / "octavo", *map(str, command)], stderr=subprocess.PIPE, text=True
    ) as first:
        next(line for line in first.stderr if line.startswith("training: "))
        first.send_signal(signal.SIGINT)
        assert "interrupted and saved" in first.stderr.read() and first.wait() == 1
    progress = json.loads(load_file(folder / "training/checkpoint.safetensors")["progress"].tobytes())
    assert "--draft" in octavo(*command, "--minutes", 0.05 + (progress["seconds"] + 10) / 60).out
    report = json.loads((folder / "report.json").read_text())
    assert report["history"][0]["training_tokens"] > progress["tokens"]

    monkeypatch.syspath_prepend(folder / "training/trainer")
    import unrolling
    from answers import Answer

    from training import Training, TrainingError

    # This fake clock advances a second for each optimiser step, so the result does not depend on the
    # machine's speed.
    monkeypatch.setattr("training.time", SimpleNamespace(monotonic=itertools.count().__next__))
    training = Training(folder, torch.device("cpu"))
    training.run(600, [])
    report = training.publish()
    (folder / "report.json").write_text("mine")
    with pytest.raises(TrainingError, match="something else has written"):
        training.publish()
    # A random model has little to learn beyond bigrams. Always drafting the most frequent token would reach
    # only half of the bigram table's acceptance.
    assert report["history"][-1]["acceptance"][0] > 0.85 * report["bigram_acceptance"] > 0.05

    head = training.head
    for tensor in [*head.parameters(), head.feature_scales]:
        tensor.data = tensor.data.bfloat16().float()
    embedding = torch.tensor(
        np.reshape(features_of(model, list(range(len(head.embedding))), [0]), (-1, 64))
    ).float()
    head.embedding = embedding
    # The prompt is longer than the EAGLE-3 head's sliding window.
    ours = drafts(model, folder, np.random.RandomState(0).randint(3, 200, 300).tolist())
    for row in [next(row for row in ours["rows"] if len(row["path"]) == depth) for depth in (1, 2, 3)]:
        tokens, root = ours["tokens"][: row["root"]] + row["path"], row["root"]
        given = features_of(model, tokens, [0, 1, 2])
        monkeypatch.setattr(Answer, "features", lambda _, given=given: torch.tensor(given))
        batch = unrolling.Batch([Answer(folder, 0, root, *[torch.tensor(tokens)] * 3)], torch.device("cpu"))
        logits, _ = list(unrolling.unroll(head, batch, unrolling.ALL_ROWS))[len(row["path"]) - 1]
        assert np.abs(logits[0].detach().numpy() - row["logits"]).max() < 1e-3
        # Only depth 1 is comparable: deeper down, speculators does not move its sliding window with the
        # position.
        if len(row["path"]) == 1:
            assert (
                np.abs(unrolled_logits(folder, given, tokens, embedding, 1)[0, -1] - row["logits"]).max()
                < 1e-3
            )
