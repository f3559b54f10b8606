"""Packed weights on disk: used when they are right, and only then."""

import hashlib
import os
import resource
import shutil

import pytest
import tiny_models


@pytest.fixture
def cache(tmp_path):
    return tmp_path / "cache"


@pytest.fixture
def start(octavo, cache):
    """Returns whether a start found packed weights, and checks that the cache changes no answer."""

    def run(model, *flags):
        cached = ["-m", model, "--json", "--weight-cache", cache, *flags]
        was_mapped = octavo("info", *cached).json["backend"]["weights_mapped"]
        plain = [word if word != cache else "none" for word in cached]
        assert (
            octavo("run", "hello", "-n", 4, *cached).json["logprobs"]
            == octavo("run", "hello", "-n", 4, *plain).json["logprobs"]
        )
        return was_mapped

    return run


def test_each_precision_is_packed_once(start, cache, tiny):
    modes = ["q8", "q4", "native"]
    assert [start(tiny, "--weights", mode) for mode in modes * 2] == [False] * 3 + [True] * 3
    assert [path.stat().st_mode & 0o777 for path in cache.iterdir()] == [0o600] * 4  # One is calibrated.


# If this fails, files that users already have would be misread: raise kWeightFileVersion.
@pytest.mark.parametrize(
    ("name", "digest"), [("qwen3-moe-mixed", "c317218ab7148bcd"), ("phi4-mini", "7ffbee95138f0769")]
)
def test_the_weights_are_laid_out_as_their_version_says(octavo, cache, tmp_path, name, digest):
    model = tiny_models.write_folder(name, tmp_path / name)
    info = octavo("info", "-m", model, "--json", "--weights", "native", "--weight-cache", cache).json
    [file] = cache.iterdir()
    assert hashlib.sha256(file.read_bytes()[: info["backend"]["weight_bytes"]]).hexdigest()[:16] == digest


def test_a_changed_model_is_packed_again_even_with_its_old_size_and_time(start, cache, tiny):
    start(tiny)
    file = tiny / "model.safetensors"
    before = file.stat()
    with file.open("r+b") as opened:
        opened.seek(-2000, os.SEEK_END)
        opened.write(bytes(1000))
    os.utime(file, ns=(before.st_atime_ns, before.st_mtime_ns))
    assert [start(tiny), start(tiny), len(list(cache.iterdir()))] == [False, True, 1]


@pytest.mark.parametrize(
    "damage",
    [
        lambda data: data[:-1],
        lambda data: b"",
        lambda data: bytes(999) + data[999:],
        lambda data: data[:-999] + bytes([data[-999] ^ 1]) + data[-998:],
    ],
)
def test_a_damaged_file_is_replaced(start, cache, tiny, damage):
    start(tiny)
    [file] = cache.iterdir()
    before = file.stat()
    file.write_bytes(damage(file.read_bytes()))
    os.utime(file, ns=(before.st_atime_ns, before.st_mtime_ns))  # As after a bad sector.
    assert [start(tiny), start(tiny)] == [False, True]


def test_the_least_recently_used_go_and_those_of_deleted_models(start, cache, tmp_path):
    a, b, c = (tiny_models.write_folder("llama", tmp_path / name) for name in "abc")
    start(a)
    limit = ["--weight-cache-size", int(next(cache.iterdir()).stat().st_size * 2.5)]
    (cache / "notes.txt").write_text("not ours")
    assert [start(model, *limit) for model in (b, a, c, a, b)] == [False, True, False, True, False]
    shutil.rmtree(b)
    start(a)
    assert sorted(path.suffix for path in cache.iterdir()) == [".octavo-weights", ".txt"]


def test_a_full_disk_is_a_warning(octavo, cache, tiny):
    def limit():
        resource.setrlimit(resource.RLIMIT_FSIZE, (5000, 5000))

    result = octavo("run", "-m", tiny, "hello", "-n", 2, "--weight-cache", cache, preexec_fn=limit)
    assert "not cached" in result.err and not list(cache.iterdir())


def test_by_default_only_a_large_model_is_cached(octavo, tiny, small_model, tmp_path):
    for model, files in [(tiny, 0), (small_model, 1)]:
        octavo("info", "-m", model, env={**os.environ, "XDG_CACHE_HOME": str(tmp_path)})
        assert len(list((tmp_path / "octavo/weights").iterdir())) == files


@pytest.mark.parametrize(
    "backend", [[], ["--backend", "openvino", "--cache-dir", "none"]], ids=["cpu", "openvino"]
)
def test_calibrated_weights_are_kept_and_give_the_bits_of_fresh_ones(octavo, tiny, tmp_path, backend):
    command = ["run", "-m", tiny, "hello", "-n", 6, "--json", "--weights", "q4", *backend]
    fresh = octavo(*command, "--weight-cache", "none", "-t", 1).json["logprobs"]
    folder, inodes = tmp_path / "calibrated", []
    for _ in range(2):
        assert octavo(*command, "--weight-cache", folder, "-t", 1).json["logprobs"] == fresh
        inodes.append({path: path.stat().st_ino for path in folder.iterdir()})
    assert inodes[0] == inodes[1] and len(inodes[0]) == (1 if backend else 2)  # The CPU also packs them.
    for path in inodes[0]:
        path.write_bytes(bytes(100) + path.read_bytes()[100:])
    assert octavo(*command, "--weight-cache", folder, "-t", 1).json["logprobs"] == fresh
