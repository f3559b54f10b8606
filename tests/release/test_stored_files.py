"""Files that the release wrote. A user's file opens whole. A cache may be used or computed again."""

import json
import shutil
import sys
from pathlib import Path

import numpy as np
import pytest
from octavo import Engine
from release import stored_files
from release.recording import STORED, digest
from release.stored_files import CHAT, LONG_TOKENS, PAGES, SMALL, SPARSE, TOKENS, training_command, unpack
from safetensors.numpy import load_file


@pytest.fixture(autouse=True)
def smallest_model(model, tmp_path):
    shutil.copytree(model("smallest"), tmp_path / "model")


def continuation(sequence):
    logits = sequence.logits()
    answer = sequence.generate(max_tokens=6, seed=1, ignore_end_tokens=True)
    return digest(logits, answer.tokens, answer.logprobs)


def loaded(name, **options):
    sequence = Engine("model", **SMALL | options).sequence()
    sequence.load(STORED / f"{name}.sequence")
    return sequence


def fresh(tokens, **options):
    sequence = Engine("model", **SMALL | options).sequence()
    sequence.append(tokens)
    return sequence


@pytest.mark.parametrize(
    ("name", "tokens", "options"),
    [
        pytest.param("plain", TOKENS, {}, id="plain"),
        pytest.param("plain", TOKENS, {"weights": "native", "kv": "q8"}, id="in another precision"),
        pytest.param("plain", TOKENS, {"kv": "auto"}, id="with the default KV"),
        pytest.param("plain", TOKENS, PAGES, id="in other pages"),
        pytest.param("sparse", LONG_TOKENS, SPARSE, id="sparse"),
        pytest.param("sparse", LONG_TOKENS, {"kv": "q8"}, id="sparse, in a dense engine"),
        pytest.param("with-head", TOKENS, {"draft": "head"}, id="with a head"),
        pytest.param("with-head", TOKENS, {}, id="without its head"),
    ],
)
def test_a_saved_sequence(pin, name, tokens, options):
    unpack("trained-head")
    sequence = loaded(name, **options)
    assert sequence.tokens == tokens
    bits = continuation(sequence)
    assert bits == continuation(fresh(tokens, **options))
    pin("bits", bits)


def test_the_sparse_sequence_did_skip_attention():
    assert continuation(loaded("sparse", **SPARSE)) != continuation(loaded("sparse", kv="q8"))


@pytest.mark.parametrize("name", ["reordered", "reordered-with-head"])
def test_a_reordered_sequence_keeps_its_stored_kv(pin, name):
    unpack("trained-head")
    options = {"draft": "head"} if "head" in name else {}
    sequence, again = loaded(name, **options), fresh(TOKENS, **options)
    again.reorder(*stored_files.REORDER)
    assert sequence.tokens == again.tokens != TOKENS
    recomputed = continuation(fresh(sequence.tokens, **options))
    bits = continuation(sequence)
    assert bits == continuation(again) != recomputed
    pin("bits", bits)


@pytest.mark.parametrize("name", ["reordered", "reordered-with-head"])
def test_a_reordered_sequence_is_converted_to_the_default_kv(name):
    unpack("trained-head")
    options = {"draft": "head"} if "head" in name else {}
    stored, converted = loaded(name, **options), loaded(name, kv="auto", **options)
    assert converted.tokens == stored.tokens
    recomputed = fresh(stored.tokens, **options)
    errors = [np.abs(other.logits() - stored.logits()).max() for other in (converted, recomputed)]
    assert errors[0] < errors[1] / 5
    converted.save("again")
    again = Engine("model", **SMALL | {"kv": "auto"} | options).sequence()
    again.load("again")
    assert continuation(again) == continuation(converted)


def test_a_saved_chat(octavo, pin):
    for name in ("chat.json", "chat.json.kv"):
        shutil.copyfile(STORED / name, name)
    result = octavo(*CHAT, "-m", "model", stdin=b"/load chat.json\nAnd?\n/save longer.json\n")
    assert "computed again" not in result.err
    before, after = (json.loads(Path(name).read_bytes())["messages"] for name in ("chat.json", "longer.json"))
    assert after[:3] == before
    pin("messages", after)


def test_a_trained_head(octavo, pin, drafts):
    unpack("trained-head")
    run = ["run", "-m", "model", "hello", "-n", 12, "--ignore-eos", "--kv", "f16", "--json"]
    answer = octavo(*run, "--draft", "head", "--draft-tokens", 8).json
    assert answer["logprobs"] == octavo(*run, "--draft", "none").json["logprobs"]
    pin("answer", answer)
    rows = sorted(
        (row["root"], row["path"], row["logits"]) for row in drafts("model", "head", TOKENS)["rows"]
    )
    pin("draft logits", [len(rows), digest(*(np.float32(logits) for _, _, logits in rows))])


def test_training_data_is_kept_and_added_to(octavo):
    unpack("training-data")
    index, batch = Path("head/training/index.json"), Path("head/training/batch-00000.safetensors")
    before, first_batch = json.loads(index.read_bytes()), batch.read_bytes()
    command = training_command("true", 1)  # `true` stands in for PyTorch, so only the engine's half runs.
    command[command.index("--writing-minutes") + 1] = before["seconds"] / 60 + 1e-8
    octavo(*command)
    after = json.loads(index.read_bytes())
    assert (after["batches"], after["answers"]) == (2, 2 * before["answers"])
    assert batch.read_bytes() == first_batch


def test_training_data_is_written_as_the_release_wrote_it(octavo):
    unpack("training-data")
    Path("head").rename("release")
    octavo(*training_command("true", 1))
    for name in ("target.safetensors", "batch-00000.safetensors"):
        ours, theirs = (load_file(f"{folder}/training/{name}") for folder in ("head", "release"))
        assert {key: digest(ours[key]) for key in theirs} == {key: digest(theirs[key]) for key in theirs}


@pytest.mark.full
def test_the_trainer_goes_on_from_the_releases_checkpoint(octavo):
    for name in ("training-data", "training-checkpoint", "trained-head"):
        unpack(name)
    before = json.loads(Path("head/report.json").read_bytes())
    octavo(*training_command(sys.executable, (before["training_seconds"] + 1) / 60))
    after = json.loads(Path("head/report.json").read_bytes())
    assert after["history"][: len(before["history"])] == before["history"]
    assert after["history"][-1]["training_tokens"] > before["history"][-1]["training_tokens"]
    for key in ("written_tokens", "held_out_tokens", "bigram_acceptance"):
        assert after[key] == before[key]
    assert octavo("run", "-m", "model", "hello", "-n", 4, "--draft", "head").out


def answer_bits(**options):
    answer = Engine("model", **SMALL, **PAGES, **options).generate(
        TOKENS, max_tokens=6, seed=0, ignore_end_tokens=True
    )
    return digest(answer.tokens, answer.logprobs)


def test_disk_pages(pin):
    unpack("disk-pages")
    assert len(list(Path("pages").iterdir())) == 2
    assert answer_bits(disk_cache="pages") == answer_bits(disk_cache="pages") == answer_bits()
    pin("bits", answer_bits())


def test_packed_weights(pin):
    unpack("packed-weights")
    [file] = Path("weights").iterdir()
    theirs = file.read_bytes()
    assert answer_bits(weight_cache="weights") == answer_bits(weight_cache="weights") == answer_bits()
    pin("bits", answer_bits())

    # A file is tied to its model's path and inode, so the release's file is never used here, though it is
    # after an upgrade. It is safe then if its version differs, or if this build packs the same bytes.
    [ours] = {file.read_bytes() for file in Path("weights").iterdir()} - {theirs}
    version_and_magic, trailer_bytes = slice(-12, None), 32
    source_path_bytes = int.from_bytes(theirs[-16:-12], "little")
    matrices = theirs[: -trailer_bytes - source_path_bytes]
    assert ours[version_and_magic] != theirs[version_and_magic] or ours.startswith(matrices)
