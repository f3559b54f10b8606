"""Windows and ARM give the bits of x86 Linux, and use what it stored."""

import json

import newer_models
import pytest
import retrieval_models
import seeing_models
from release import models
from release.recording import HERE
from release.stored_files import CHAT

pytestmark = [pytest.mark.full, pytest.mark.systems]

PROMPT = [3 + (37 * n * n + 11 * n) % 250 for n in range(75)]
CALL = {"run": PROMPT, "positions": [0, 40, 74], "layers": [1], "greedy": 4}
PRECISIONS = [("auto", "auto"), ("q4", "q8"), ("native", "f16"), ("q8", "f32")]
MODELS = [*models.MODELS, *newer_models.MODELS]
SMALL = {"threads": "2", "cache_memory": "8M", "context": "100"}
STORY = "Once upon a time, in a land far away, " * 4


def write(name, folder):
    return models.write(name, folder) if name in models.MODELS else newer_models.write_folder(name, folder)


@pytest.mark.parametrize("name", MODELS)
def test_logits(native, windows, arm, tmp_path, name):
    model = write(name, tmp_path / name)
    weights, kv = PRECISIONS[MODELS.index(name) % len(PRECISIONS)]
    expected = native.api(model, [CALL], weights=weights, kv=kv, **SMALL)
    assert len(expected[0]["logits"]) == 3
    for system in (windows, arm("max"), arm("neoverse-n1"), arm("cortex-a72")):
        is_same = system.api(model, [CALL], weights=weights, kv=kv, **SMALL) == expected
        assert is_same, system.emulator


@pytest.mark.parametrize(
    ("processor", "kernels"), [("max", "neon-i8mm"), ("neoverse-n1", "neon"), ("cortex-a72", "portable")]
)
def test_each_arm_processor_gets_its_kernels(arm, tiny, processor, kernels):
    assert arm(processor).octavo("info", "-m", tiny, "--json").json["backend"]["device"] == kernels


def test_a_trained_model_samples_the_same_answer_and_shares_its_disk_cache(
    native, other, small_model, tmp_path
):
    def run(system, cache):
        flags = ["--seed", 5, "--temperature", 1.2, "--top-p", 0.95, "-n", 8, "--json", "--draft", "none"]
        return system.octavo("run", "-m", small_model, "--disk-cache", tmp_path / cache, *flags, STORY).json

    first, second = run(native, "linux"), run(other, "other")
    assert first["usage"]["cached_tokens"] == second["usage"]["cached_tokens"] == 0
    for answer in (second, run(other, "linux"), run(native, "other")):
        assert answer["token_ids"] == first["token_ids"]
        assert answer is second or answer["usage"]["cached_tokens"] == answer["usage"]["prompt_tokens"] > 50


def test_embeddings(native, other, tmp_path):
    model = retrieval_models.model_folder("xlm-r", tmp_path)
    texts = "Où est la gare ?\n東京は大きい。\n".encode()
    expected = native.octavo("embed", "-m", model, "--json", stdin=texts).json
    assert len(expected) == 2 and other.octavo("embed", "-m", model, "--json", stdin=texts).json == expected


@pytest.mark.parametrize("kind", ["PNG", "JPEG", "WEBP"])
def test_pictures(native, other, tmp_path, kind):
    model = seeing_models.model_folder("qwen3.5", tmp_path)
    (tmp_path / "picture").write_bytes(seeing_models.encoded(seeing_models.drawing(), kind))
    flags = ["run", "-m", model, "--image", tmp_path / "picture", "--disk-cache", tmp_path / "cache"]
    flags += ["--seed", 1, "-n", 6, "--json", "What is it?"]
    expected, answer = native.octavo(*flags).json, other.octavo(*flags).json
    assert answer["usage"]["cached_tokens"] >= 64 and answer["token_ids"] == expected["token_ids"]
    flags[flags.index("--disk-cache") + 1] = "none"
    assert other.octavo(*flags).json["token_ids"] == expected["token_ids"]


def test_a_chat_that_the_release_saved_goes_on(native, other, tmp_path):
    model = models.write("smallest", tmp_path / "model")
    saved = HERE / "stored/chat.json"
    script = f"/load {saved}\nAnd then?\n/save {tmp_path}/again\n".encode()
    flags = [*CHAT, "--seed", 0, "-m", model]
    result = other.octavo(*flags, stdin=script)
    assert "computed again" not in result.err
    assert len(json.loads((tmp_path / "again").read_text())["messages"]) > 2
    (tmp_path / "again").unlink()
    (tmp_path / "again.kv").unlink()
    assert result.out == native.octavo(*flags, stdin=script).out
