"""A wheel and a git URL, each installed into a new environment and used from outside the checkout."""

import json
import os
import re
import subprocess
import sys
from pathlib import Path

import pytest
import tiny_models

ROOT = Path(__file__).resolve().parents[2]
QUESTION = "What is the capital of France?"
# What the manylinux standard lets a wheel expect of any system.
EXPECTED_OF_LINUX = r"(ld-linux.*|lib(c|m|dl|rt|pthread|resolv|z|gcc_s|stdc\+\+))\.so"


def install(folder, requirement):
    subprocess.run([sys.executable, "-m", "venv", folder / "venv"], check=True)
    subprocess.run(
        [folder / "venv/bin/pip", "install", "--quiet", "--no-compile", requirement], check=True, cwd=folder
    )
    return lambda program, *words: subprocess.check_output(
        [folder / "venv/bin" / program, *map(str, words)], cwd=folder, text=True
    )


def check_main_job(run, small_model):
    answer = json.loads(
        run("octavo", "run", "-m", small_model, "--json", "-n", 12, "--temperature", 0, QUESTION)
    )
    script = (
        "import octavo, sys; messages = [{'role': 'user', 'content': sys.argv[2]}]\n"
        "print(octavo.Engine(sys.argv[1]).generate(messages, max_tokens=12, temperature=0))"
    )
    assert (
        "Paris" in answer["text"]
        and run("python", "-c", script, small_model, QUESTION) == answer["text"] + "\n"
    )
    versions = (
        "import importlib.metadata as m, octavo; print('octavo', m.version('octavo'), octavo.__version__)"
    )
    assert (
        len(
            set(run("python", "-c", versions).split())
            | set(run("python", "-m", "octavo", "--version").split())
        )
        == 2
    )


def test_the_wheel_needs_no_system_packages(tmp_path, small_model):
    subprocess.run([ROOT / "scripts/build-wheel.sh", tmp_path], check=True)
    [wheel] = tmp_path.glob("*manylinux*.whl")
    run = install(tmp_path, f"{wheel}[openvino]")
    check_main_job(run, small_model)
    [package] = tmp_path.glob("venv/lib/*/site-packages/octavo")
    assert (package / "py.typed").exists() and (package / "__init__.pyi").exists()
    for program in (package / "bin/octavo", *package.glob("_core*.so"), *package.glob("lib/*.so")):
        for name, path in re.findall(r"(\S+) => (\S+)", subprocess.check_output(["ldd", program], text=True)):
            assert path.startswith(str(tmp_path)) or re.match(EXPECTED_OF_LINUX, name), (program, name, path)

    tiny = tiny_models.write_folder("llama", tmp_path / "tiny")
    assert "share one pool" in run(
        "octavo", "info", "-m", tiny, "--backend", "openvino", "--cache-dir", "none"
    )
    run(
        "python",
        "-c",
        "import octavo; octavo.Engine('tiny', backend='openvino', cache_dir='none').score('ab')",
    )
    trainer = subprocess.run(
        [tmp_path / "venv/bin/octavo", "train-head", "-o", tmp_path / "head"], capture_output=True, text=True
    )
    assert f"'{tmp_path}/venv/bin/python" in trainer.stderr and "pip install torch" in trainer.stderr


@pytest.mark.full
def test_pip_installs_from_a_git_url(tmp_path, small_model, monkeypatch):
    monkeypatch.setenv("CMAKE_BUILD_PARALLEL_LEVEL", str(len(os.sched_getaffinity(0))))
    check_main_job(install(tmp_path, f"git+{ROOT.as_uri()}"), small_model)
