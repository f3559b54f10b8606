"""Gemma 4's assistants: where they are found, what is refused, and their logits."""

import os
import shutil

import newer_models
import numpy as np
import pytest
import record_transformers as oracle
import tiny_models

PROMPT = oracle.prompt_for("tiny", None)
TARGET = newer_models.make_config("gemma4-small")


@pytest.fixture
def model(tmp_path):
    return newer_models.write_folder("gemma4-small", tmp_path / "gemma")


def drafter_of(octavo, model, *flags, **options):
    return octavo("info", "-m", model, "--json", *flags, **options).json["draft"]["drafter"]


def test_an_assistant_beside_its_model_drafts_by_default_and_changes_no_bit(octavo, model, tmp_path):
    assert drafter_of(octavo, model) == "recycle"
    assert "no assistant beside it" in octavo("info", "-m", model, "--draft", "mtp", status=2).err
    assistant = newer_models.write_assistant(TARGET, tmp_path / "gemma-assistant", clusters=4)
    for name, folder in [(model, None), (f"{model}/", None), (".", model), ("gemma", tmp_path)]:
        assert drafter_of(octavo, name, cwd=folder) == "mtp"
    command = ["run", "-m", model, "Hello", "-n", 40, "--seed", 1, "--json"]
    plain = octavo(*command, "--draft", "none").json
    for flags in ([], ["--kv", "q8"], ["--draft", assistant]):
        drafted = octavo(*command, "--draft-tokens", 9, *flags).json
        assert drafted["draft"]["proposed"] > 9 * 20
        assert "--kv" in flags or drafted["logprobs"] == plain["logprobs"]


def test_a_hub_models_assistant_is_used_once_it_is_in_the_cache(octavo, model, tmp_path):
    def put_in_cache(folder, repo):
        cached = tmp_path / "hub" / f"models--org--{repo}"
        shutil.move(folder, cached / "snapshots" / ("1" * 40), copy_function=shutil.copy)
        (cached / "refs").mkdir()
        (cached / "refs/main").write_text("1" * 40)

    env = {**os.environ, "HF_HUB_CACHE": str(tmp_path / "hub"), "HF_HUB_OFFLINE": "1"}
    put_in_cache(model, "gemma")
    assert drafter_of(octavo, "org/gemma", env=env) == "recycle"
    put_in_cache(newer_models.write_assistant(TARGET, tmp_path / "download"), "gemma-assistant")
    assert drafter_of(octavo, "org/gemma", env=env) == "mtp"


@pytest.mark.parametrize(
    ("changes", "named"),
    [
        ({"hidden_size": 96}, "width 96"),
        ({"vocab_size": 4000}, "4000 tokens"),
        ({"global_head_dim": 64}, "size 64 without a window"),
        ({"num_key_value_heads": 1}, "1 KV heads"),
    ],
)
def test_another_models_assistant_is_refused_by_name_and_passed_over_by_default(
    octavo, model, tmp_path, changes, named
):
    assistant = newer_models.write_assistant(TARGET | changes, tmp_path / "gemma-assistant")
    for draft in (assistant, "mtp"):
        assert named in octavo("info", "-m", model, "--draft", draft, status=1).err
    result = octavo("info", "-m", model, "--json")
    assert result.json["draft"]["drafter"] == "recycle" and named in result.err


def test_an_assistant_cannot_run_alone(octavo, tmp_path):
    assistant = newer_models.write_assistant(TARGET, tmp_path / "assistant")
    assert "give it as the draft" in octavo("run", "-m", assistant, "Hi", status=1).err


@pytest.mark.full
@pytest.mark.parametrize(
    ("name", "clusters"), [("gemma4-small", 4), ("gemma4-moe", 0), ("gemma4-unified", 0)]
)
def test_its_logits_are_those_of_transformers(drafts, octavo, llama_source, tmp_path, name, clusters):
    import torch
    from transformers import AutoModelForCausalLM

    size = {"vocab_size": len(tiny_models.PIECES) // 4 * 4 + 4}
    size["vocab_size_per_layer_input"] = size["vocab_size"]
    config = newer_models.make_config(name, **size)
    folder = newer_models.write_folder(name, tmp_path / "model", **size)
    assistant = newer_models.write_assistant(config, tmp_path / "mtp-model", clusters)
    target, head = (
        AutoModelForCausalLM.from_pretrained(each, dtype=torch.float32, attn_implementation="eager")
        for each in (folder, assistant)
    )

    @torch.no_grad()
    def expected(before, path):
        outputs = target.model(torch.tensor([before]), return_shared_kv_states=True)
        state, kv = outputs.last_hidden_state[:, -1:], dict(outputs.shared_kv_states)
        # In decoding, transformers' cache holds this much of a layer with a window.
        kv[newer_models.SLIDING] = [
            part[:, :, -config["sliding_window"] :] for part in kv[newer_models.SLIDING]
        ]
        for token in path:
            both = torch.cat([target.get_input_embeddings()(torch.tensor([[token]])), state], -1)
            outputs = head(
                inputs_embeds=both, position_ids=torch.tensor([[len(before)]]), shared_kv_states=kv
            )
            state = outputs.last_hidden_state
        return outputs.logits[0, 0].numpy()

    files = [newer_models.convert(llama_source, each) for each in (folder, assistant)]
    for pair in ((folder, assistant), files):
        result = drafts(*pair, PROMPT[:20])
        assert max(len(row["path"]) for row in result["rows"]) > 2
        for row in result["rows"][::3]:
            theirs = expected(result["tokens"][: row["root"]], row["path"])
            scored = theirs > theirs.min()  # Outside the chosen clusters, all have one low value.
            assert scored.mean() > 0.7 and np.abs(row["logits"] - theirs)[scored].max() < 1e-3

    (tmp_path / "mtp-another-size.gguf").write_bytes(files[0].read_bytes())
    assert drafter_of(octavo, files[0]) == "mtp"
    (tmp_path / "MTP").mkdir()
    files[1].rename(tmp_path / "MTP/model-Q8_0-MTP.gguf")
    assert drafter_of(octavo, files[0]) == "mtp"
