"""A wheel, a git URL and the shared library, each installed and then used from outside the checkout."""

import json
import os
import re
import shlex
import subprocess
import sys
from pathlib import Path

import pytest
import tiny_models
from release import users_program
from release.recording import Recording

ROOT = Path(__file__).resolve().parents[2]
QUESTION = "What is the capital of France?"
# The libraries that the manylinux standard lets a wheel expect on any system.
EXPECTED_OF_LINUX = r"(ld-linux.*|lib(c|m|dl|rt|pthread|resolv|z|gcc_s|stdc\+\+))\.so"


def install(folder, requirement):
    subprocess.run([sys.executable, "-m", "venv", folder / "venv"], check=True)
    subprocess.run(
        [folder / "venv/bin/pip", "install", "--quiet", "--no-compile", requirement], check=True, cwd=folder
    )
    return lambda program, *words: subprocess.check_output(
        [folder / "venv/bin" / program, *map(str, words)], cwd=folder, text=True
    )


def check_that_it_answers(run, small_model):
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
    name, in_metadata, in_module = run("python", "-c", versions).split()
    assert in_metadata == in_module and run("python", "-m", "octavo", "--version") == f"{name} {in_module}\n"


def test_the_wheel_needs_no_system_packages(tmp_path, small_model):
    subprocess.run([ROOT / "scripts/build-wheel.sh", tmp_path], check=True)
    [wheel] = tmp_path.glob("*manylinux*.whl")
    run = install(tmp_path, f"{wheel}[openvino]")
    check_that_it_answers(run, small_model)
    [package] = tmp_path.glob("venv/lib/*/site-packages/octavo")
    assert (package / "py.typed").exists() and (package / "__init__.pyi").exists()
    for program in (package / "bin/octavo", *package.glob("_core*.so")):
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
    check_that_it_answers(install(tmp_path, f"git+{ROOT.as_uri()}"), small_model)


@pytest.fixture
def system_without_fmt(tmp_path, monkeypatch):
    """Makes the user root on a Debian that lacks libfmt-dev. Returns the log of attempts to install."""
    log, folder = tmp_path / "attempts", tmp_path / "bin"
    scripts = dict.fromkeys(["apt-get", "apt", "dpkg", "sudo"], f'echo "$0 $*" >> {log}')
    scripts |= {"id": "echo 0", "dpkg-query": 'case "$*" in *libfmt-dev*|*ccache*) exit 1;; esac; echo ii'}
    folder.mkdir()
    for name, script in scripts.items():
        (folder / name).write_text(f"#!/bin/sh\n{script}\n")
        (folder / name).chmod(0o755)
    monkeypatch.setenv("PATH", str(folder), prepend=os.pathsep)
    return log


def test_pip_names_missing_packages_and_installs_none_even_as_root(system_without_fmt, tmp_path):
    command = [sys.executable, "-m", "pip", "install", "--no-build-isolation", "--no-deps", "--no-index"]
    result = subprocess.run([*command, "--target", tmp_path / "site", ROOT], capture_output=True, text=True)
    assert result.returncode != 0 and "As root, run: apt-get install libfmt-dev\n" in result.stderr
    assert not system_without_fmt.exists()


def test_the_script_that_make_runs_does_install_them(system_without_fmt):
    subprocess.run([ROOT / "scripts/install-packages.sh", "build"], check=True)
    assert re.search(r"apt-get install .* libfmt-dev ccache$", system_without_fmt.read_text())


def test_a_program_on_the_shared_library_gives_the_releases_results(build_dir, tmp_path):
    """The program calls the whole API, catches errors by their type, and uses the OpenVINO backend."""
    without_dependencies = [
        f"-DCMAKE_DISABLE_FIND_PACKAGE_{name}=ON" for name in ("fmt", "CURL", "PkgConfig")
    ]
    program = users_program.build(build_dir, tmp_path, "-DSHARED=ON", *without_dependencies)
    linked = dict(re.findall(r"(\S+) => (\S+)", subprocess.check_output(["ldd", program], text=True)))
    [soname] = [name for name in linked if "octavo" in name]
    assert re.fullmatch(r"liboctavo\.so\.\d+\.\d+", soname) and linked[soname].startswith(
        f"{tmp_path}/prefix"
    )
    users_program.check_results(program, Recording())


def test_the_systemd_unit_names_the_installed_program_and_flags_that_it_takes(build_dir, tmp_path):
    subprocess.run(["cmake", "--install", build_dir, "--prefix", tmp_path / "my prefix"], check=True)
    unit = (tmp_path / "my prefix/share/systemd/user/octavo.service").read_text()
    program, command, _ = shlex.split(re.search(r"^ExecStart=(.*)", unit, re.M)[1])
    assert Path(program) == tmp_path / "my prefix/bin/octavo"
    flags = subprocess.check_output([program, command, "--help"], text=True)
    assert re.search(r"^Environment=OCTAVO_FLAGS=(.*)", unit, re.M)[1] in flags


def defined_symbols(*arguments):
    """Maps each demangled name to nm's letter for its kind."""
    listing = subprocess.check_output(["nm", "--demangle", "--defined-only", *arguments], text=True)
    return {name: kind for kind, name in re.findall(r"^[0-9a-f]+ (\w) (.+)$", listing, re.M)}


def test_the_shared_library_exports_the_public_api_and_nothing_else(build_dir):
    headers = re.sub("//.*", "", "".join(path.read_text() for path in (ROOT / "include/octavo").glob("*.h")))
    classes = "|".join(re.findall(r"^(?:class|struct) (\w+) .*{", headers, re.M))
    functions = "|".join(re.findall(r"^\w\S* (\w+)\(", headers, re.M))
    is_public = re.compile(rf"octavo::(({classes})::(~?\w+|operator=)|{functions})(\[abi:\w+])?\(").match

    exported = set(defined_symbols("--dynamic", build_dir / "liboctavo.so"))
    error_type = {"typeinfo for octavo::Error", "typeinfo name for octavo::Error"}
    in_c = set(re.findall(r"^\w.* (octavo_\w+)\(", headers, re.M))
    assert {name for name in exported if not is_public(name)} == error_type | in_c
    in_layers = defined_symbols(*build_dir.glob("src/liboctavo_*.a"))
    public = {name for name, kind in in_layers.items() if kind == "T" and is_public(name)}
    assert len(public) > 30 and public <= exported
