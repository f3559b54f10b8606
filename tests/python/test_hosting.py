"""What an application needs of a library inside it: progress, cancelling, closing, and no traces."""

import asyncio
import os
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import octavo
import pytest
import tiny_models
from serving import wait_until

OPENVINO = {"backend": "openvino", "threads": 1}
ENDLESS = {"ignore_end_tokens": True}
LOADS = {"pack": {}, "calibrate": {"weights": "q4"}, "compile": OPENVINO | {"cache_dir": "none"}}


@pytest.fixture
def endless(tmp_path):
    folder = tiny_models.write_folder("llama", tmp_path / "endless", max_position_embeddings=2**18)
    return octavo.Engine(folder, threads=1)


@pytest.mark.parametrize("stage", LOADS)
def test_each_stage_of_a_load_reports_progress_and_can_be_cancelled(tiny, stage):
    reports, cancel = [], octavo.Cancel()
    engine = octavo.Engine(
        tiny, on_progress=lambda *report: reports.append(report), cancel=cancel, **LOADS[stage]
    )
    own = [(done, total) for name, done, total in reports if name == stage]
    assert len(own) > 2 and own == sorted(own) and own[-1][0] == own[-1][1]
    cancel.cancel()  # The load is over, so this has no effect.
    assert len(engine.generate([5] * 200, max_tokens=2, **ENDLESS).tokens) == 2

    stages, cancel = [], octavo.Cancel()

    def cancel_in_stage(name, done, total):
        stages.append(name)
        if name == stage:
            cancel.cancel()

    with pytest.raises(octavo.Error) as caught:
        octavo.Engine(tiny, on_progress=cancel_in_stage, cancel=cancel, **LOADS[stage])
    assert caught.value.kind == "cancelled" and stages.count(stage) == 1


def test_a_download_can_be_cancelled(own_home, monkeypatch):
    for name, value in own_home.items():
        monkeypatch.setenv(name, value)
    stages, cancel = [], octavo.Cancel()
    with pytest.raises(octavo.Error) as caught:
        octavo.Engine(
            "org/tiny", cancel=cancel, on_progress=lambda name, *_: (stages.append(name), cancel.cancel())
        )
    assert caught.value.kind == "cancelled" and stages == ["download"]
    assert octavo.Engine("org/tiny").generate("a", max_tokens=1).tokens


@pytest.mark.parametrize("family", ["llama", "gemma3"])
def test_after_a_warm_up_no_answer_compiles_a_graph(tmp_path, family):
    folder = tiny_models.write_folder(family, tmp_path / family)
    engine = octavo.Engine(folder, context=200, chunk=64, page_tokens=32, cache_dir="none", **OPENVINO)

    def graphs():
        return sum(engine.info()[stage]["graphs"] for stage in ("prefill", "generate"))

    cancel, reports, at_start = octavo.Cancel(), [], graphs()
    with pytest.raises(octavo.Error, match="cancelled"):
        engine.warm_up(on_progress=lambda done, _: done == 1 and cancel.cancel(), cancel=cancel)
    engine.warm_up(on_progress=lambda *report: reports.append(report))
    warm = graphs()
    assert warm > at_start and reports == [(done, len(reports) - 1) for done in range(len(reports))]
    for length in (1, 40, 70, 130, 199):
        engine.generate([length % 50 + 5] * length, **ENDLESS)
    assert graphs() == warm


def test_a_model_in_memory_gives_the_files_bits_and_is_released(gguf):
    options = {"max_tokens": 9, "seed": 1}
    data = bytearray(gguf.read_bytes())
    engine = octavo.Engine.from_memory(data)
    assert data == gguf.read_bytes()
    expected = octavo.Engine(gguf).conversation().send("Hi", **options)
    assert engine.conversation().send("Hi", **options).logprobs == expected.logprobs
    engine.close()
    data.clear()  # Python refuses this while a view of the bytes is held.

    for broken in (b"", gguf.read_bytes()[:-100], memoryview(b" " + gguf.read_bytes())[1:]):
        with pytest.raises(octavo.Error, match="in memory"):
            octavo.Engine.from_memory(broken)
    for settings in (
        {"weight_cache": "x"},
        OPENVINO | {"cache_dir": "x"},
        OPENVINO | {"PREFILL_CONFIG": {"CACHE_DIR": "x"}},
    ):
        with pytest.raises(octavo.Error, match="to the disk"):
            octavo.Engine.from_memory(gguf.read_bytes(), **settings)


GUEST = """
import re, sys, threading, octavo
def signals():
    return re.findall(r"Sig(?:Blk|Ign|Cgt):.*", open("/proc/self/status").read())
threading.Thread().start()  # The C library takes two signals for itself at the first thread.
before = signals()
load, model = octavo.Engine, sys.argv[1]
if sys.argv[2] == "memory":
    load, model = octavo.Engine.from_memory, open(model, "rb").read()
for settings in ({}, {"weights": "q4"}, {"backend": "openvino"}):
    with load(model, **settings) as engine:
        engine.conversation().send("Hi", max_tokens=3, json_schema={"type": "object"})
        try:
            engine.generate("a", grammar="root ::= (")
        except octavo.Error:
            engine.trim()
        assert signals() == before
"""


@pytest.mark.parametrize("source", ["memory", "file"])
def test_it_prints_nothing_takes_no_signal_and_writes_no_model_that_is_in_memory(gguf, tmp_path, source):
    home = tmp_path / "home"
    home.mkdir()
    environment = {"HOME": home, "TMPDIR": home, "PYTHONPATH": Path(octavo.__file__).parents[1]}
    result = subprocess.run(
        [sys.executable, "-c", GUEST, gguf, source], env=environment, cwd=home, capture_output=True
    )
    assert (result.returncode, result.stdout, result.stderr) == (0, b"", b"")
    assert any(files for _, _, files in os.walk(home)) == (source == "file")


@pytest.mark.parametrize("owner", ["engine", "keyword", "sequence", "conversation", "generator", "close"])
def test_another_thread_cancels(endless, owner):
    cancel, started = octavo.Cancel(), threading.Event()
    options = {"on_prefill": lambda *_: started.set(), **ENDLESS}
    sequence, chat, generator = endless.sequence(), endless.conversation(), endless.generator("a", **options)
    sequence.append("a")
    write, stop = {
        "engine": (lambda: endless.beam_search("a", **options)[0], endless.cancel),
        "keyword": (lambda: endless.generate("a", cancel=cancel, **options), cancel.cancel),
        "sequence": (lambda: sequence.generate(**options), sequence.cancel),
        "conversation": (lambda: chat.send("a", **options), chat.cancel),
        "generator": (lambda: (generator.step(10**6), generator.finish())[1], generator.cancel),
        "close": (lambda: chat.stream("a", **options).result(), endless.close),
    }[owner]
    with ThreadPoolExecutor(1) as pool:
        running = pool.submit(write)
        assert started.wait(60)
        stop()
        assert running.result(60).finish_reason == "cancelled"
    if owner != "close":
        assert chat.send("b", max_tokens=1, **ENDLESS).finish_reason == "length"


def test_closing_an_engine_frees_the_model_whatever_was_made_from_it(tiny):
    earlier = set(os.listdir("/proc/self/task"))
    with octavo.Engine(tiny, threads=3) as engine:
        made = [engine.sequence(), engine.conversation().fork(), engine.generator("a")]
        stream = engine.stream("a", max_tokens=2)
        stream.result()
        assert len(set(os.listdir("/proc/self/task")) - earlier) >= 2
    wait_until(lambda: set(os.listdir("/proc/self/task")) <= earlier)
    for use in (lambda: engine.generate("a"), made[0].reset, made[1].fork, made[2].step):
        with pytest.raises(octavo.Error, match="closed"):
            use()


def test_async_for_leaves_the_loop_free_and_a_timeout_loses_no_piece(endless):
    options = {"max_tokens": 300, "seed": 0, **ENDLESS}
    release = threading.Event()

    async def collect(stream):
        async with stream:
            return [item async for item in stream]

    async def main():
        stream = endless.stream("a", on_prefill=lambda *_: release.wait(), **options)
        with pytest.raises(TimeoutError):
            await asyncio.wait_for(anext(stream), 0.01)
        release.set()
        return await asyncio.gather(collect(stream), collect(endless.conversation().stream("a", **options)))

    pieces, events = asyncio.run(main())
    assert [piece.token for piece in pieces] == endless.generate("a", **options).tokens
    assert "".join(map(str, events)) == endless.conversation().send("a", **options).content
