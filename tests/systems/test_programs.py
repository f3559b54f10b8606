"""The command and the server on other systems, and the packages of `make release`."""

import hashlib
import io
import json
import os
import re
import shutil
import signal
import subprocess
import time
from pathlib import Path

import huggingface_hub
import pexpect
import pytest
from serving import HELLO, Server, wait_until, write_scripted

pytestmark = [pytest.mark.full, pytest.mark.systems]

ROOT = Path(__file__).resolve().parents[2]
ODD = "Ünï 日本 🦉"


def on_drive(path):
    return "Z:" + str(path).replace("/", "\\")


def test_paths_arguments_and_streams_take_any_text(native, other, tiny, tmp_path):
    model = tiny.rename(tmp_path / ODD)
    text = f'{ODD} "quoted" back\\slash * \x1a\r\nend'
    (model / f"{ODD}.txt").write_bytes(text.encode())
    for source, stdin in [
        ([text], b""),
        (["-f", model / f"{ODD}.txt"], b""),
        ([], text.encode()),
        (["*"], b""),
    ]:
        flags = ["tokenize", "-m", model, *source]
        assert other.octavo(*flags, stdin=stdin).stdout == native.octavo(*flags, stdin=stdin).stdout
    assert f"{ODD}.gguf" in other.octavo("run", "-m", model / f"{ODD}.gguf", "Hi", status=1).err

    chat = f"Hi\n/save {model}/{ODD}\nMore\n/save {model}/{ODD}\n".encode()
    other.octavo("chat", "-m", model, "-n", 3, stdin=chat)
    assert len(json.loads((model / ODD).read_text())["messages"]) == 4
    assert not list(model.glob("*.octavo-tmp"))


def test_the_server_answers_streams_and_stops_on_ctrl_c(other, tiny, tmp_path):
    with Server(other.as_program(tmp_path), tiny) as server:
        first = server.chat(max_tokens=5)
        pieces = server.chat(max_tokens=5, stream=True)
        assert (
            "".join(piece.choices[0].delta.content or "" for piece in pieces)
            == first.choices[0].message.content
        )
        assert server.chat(max_tokens=5).usage.prompt_tokens_details.cached_tokens > 0
        schema = {"type": "json_schema", "json_schema": {"name": "n", "schema": {"enum": ["é", "ö"]}}}
        assert json.loads(server.chat(response_format=schema).choices[0].message.content) in ("é", "ö")
        assert (
            server.anthropic.messages.create(model="any", max_tokens=3, messages=HELLO).usage.output_tokens
            == 3
        )
        assert server.ollama.chat("any", HELLO, options={"num_predict": 3}).eval_count == 3
        assert "<html" in server.request("/").text
        nested = b'{"messages": ' + b"[" * 100_000
        assert server.request("/v1/chat/completions", nested).status == 400
        assert "cannot listen" in other.octavo("serve", "-m", tiny, "--port", server.port, status=1).err
        if other.suffix:
            return stop_in_a_terminal(other, tiny, server)
        server.process.send_signal(signal.SIGINT)
        assert server.process.wait(60) == 0


def stop_in_a_terminal(windows, model, piped_server):
    """Wine makes a Ctrl-C of SIGINT only for a program with a console."""
    piped_server.process.kill()
    piped_server.process.wait()
    terminal = in_terminal(windows, "serve", "-m", model, "--port", 0)
    terminal.expect("serving")
    terminal.sendintr()
    terminal.expect("stopping")
    terminal.expect(pexpect.EOF)
    assert terminal.wait() == 0


def in_terminal(system, *arguments):
    program, *words = system.command("octavo", *arguments)
    return pexpect.spawn(program, words, encoding="utf-8", timeout=60, dimensions=(50, 200))


def test_a_windows_console_reads_and_shows_unicode_and_ctrl_c_discards_a_line(windows, tmp_path):
    terminal = in_terminal(
        windows, "chat", "-m", write_scripted(tmp_path / "model", ["Grüß東"]), "--temperature", 0
    )
    terminal.logfile_read = io.StringIO()
    terminal.expect(">")
    terminal.send("Ünï 日本\r")
    terminal.expect("Grüß(\x1b[^hl]+[hl])*東")  # Wine hides and shows the cursor around each write.
    terminal.expect("answer:")
    terminal.expect(">")
    terminal.send("discarded")
    terminal.expect("(?s)d.*i.*s.*c.*a.*r.*d.*e.*d")
    terminal.sendintr()
    time.sleep(1)  # The program's handler runs on a thread of its own, and shows nothing.
    terminal.send("\r")  # Unlike Windows, Wine does not end the read itself.
    terminal.expect(">")
    terminal.send(f"/save {tmp_path}/chat\r")
    wait_until((tmp_path / "chat").exists)
    terminal.expect(">")
    terminal.send("/exit\r")
    terminal.expect(pexpect.EOF)
    assert terminal.wait() == 0
    assert "Stopped" not in terminal.logfile_read.getvalue()
    question, _ = json.loads((tmp_path / "chat").read_text())["messages"]
    assert question["content"] == "Ünï 日本"


def test_the_hubs_cache_needs_no_links_on_windows(windows, hub, tmp_path):
    cache = tmp_path / ODD / "hub"
    environment = os.environ | {"HF_HOME": on_drive(cache.parent), "HF_ENDPOINT": hub.url}
    windows.octavo("run", "-m", "org/tiny", "-n", 1, "Hi", env=environment)
    weights = Path(huggingface_hub.try_to_load_from_cache("org/tiny", "model.safetensors", cache))
    assert not weights.is_symlink() and weights.read_bytes() == hub.files["model.safetensors"]
    assert huggingface_hub.scan_cache_dir(cache).warnings == []
    requests = len(hub.requests)
    windows.octavo("run", "-m", "org/tiny", "-n", 1, "Hi", env=environment)
    assert len(hub.requests) == requests and "org/tiny" in windows.octavo("list", env=environment).out

    (weights.parent / "mine.gguf").write_text("mine")
    (weights.parent / "config.json").write_text("edited")
    windows.octavo("rm", "org/tiny", env=environment)
    assert sorted(file.name for file in weights.parent.iterdir()) == ["config.json", "mine.gguf"]


def test_windows_keeps_packed_weights_in_its_local_application_data(windows, small_model):
    environment = {name: value for name, value in os.environ.items() if name != "XDG_CACHE_HOME"}
    flags = ["info", "-m", small_model, "--json"]
    windows.octavo(*flags, env=environment)
    assert windows.octavo(*flags, env=environment).json["backend"]["weights_mapped"]
    shell = [*windows.emulator, "cmd", "/c", "dir", "/s", "/b", r"%LOCALAPPDATA%\octavo"]
    assert ".octavo-weights" in subprocess.check_output(shell, stdin=subprocess.DEVNULL, text=True)


@pytest.fixture(scope="module")
def packages(tmp_path_factory):
    """Each system's package, unpacked far from the checkout."""
    folder = tmp_path_factory.mktemp("packages")
    for line in (ROOT / "dist/SHA256SUMS").read_text().splitlines():
        checksum, name = line.split()
        assert hashlib.sha256((ROOT / "dist" / name).read_bytes()).hexdigest() == checksum
        if not name.endswith(".whl"):
            shutil.unpack_archive(ROOT / "dist" / name, folder)
    return {path.name.split("-", 2)[2]: path for path in folder.iterdir()}


def test_each_package_answers_by_itself(packages, windows, tmp_path):
    model = write_scripted(tmp_path / "model", ["Hello", " there"])
    # For ARM, the cross compiler's folder has nothing but the C and C++ libraries.
    commands = [
        [packages["linux-x86_64"] / "bin/octavo"],
        ["qemu-aarch64", "-L", "/usr/aarch64-linux-gnu", packages["linux-aarch64"] / "bin/octavo"],
        [*windows.emulator, packages["windows-x86_64"] / "octavo.exe"],
    ]
    for command in commands:
        answer = subprocess.check_output(
            [*command, "run", "-m", model, "--temperature=0", "Hi"], stdin=subprocess.DEVNULL, cwd=tmp_path
        )
        assert answer == b"Hello there\n"
    for name, path in re.findall(
        r"(\S+) => (\S+)", subprocess.check_output(["ldd", *commands[0]], text=True)
    ):
        assert path.startswith(str(packages["linux-x86_64"])) or re.match(
            r"lib(c|m|resolv|gcc_s|stdc\+\+)\.so", name
        )


def test_the_zips_openvino_agrees_with_the_cpu_backend_and_caches_its_graphs(
    packages, windows, small_model, tmp_path
):
    zipped = type(windows)(packages["windows-x86_64"], *windows.emulator, suffix=".exe")
    flags = ["-m", small_model, "--backend", "openvino", "--cache-dir", tmp_path / ODD, "--json"]
    report = zipped.octavo("check-device", *flags).json
    assert report["passed"] and all(check["kl_divergence"] > 0 for check in report["checks"])
    stage = zipped.octavo("info", *flags).json["generate"]
    assert stage["graphs_from_disk"] == stage["graphs"] > 0
    assert "install Intel's NPU driver" in zipped.octavo("info", *flags, "--device", "NPU", status=2).err


def test_windows_finds_an_installed_openvino_on_its_path(windows, tiny, tmp_path):
    alone = type(windows)(tmp_path, *windows.emulator, suffix=".exe")
    shutil.copy(windows.folder / "octavo.exe", tmp_path)
    flags = ["info", "-m", tiny, "--backend", "openvino", "--cache-dir", "none"]
    assert "set OCTAVO_OPENVINO" in alone.octavo(*flags, status=1, cwd=windows.folder / "openvino").err
    for file in (windows.folder / "openvino").glob("*.dll"):
        folder = tmp_path / ("tbb" if file.name.startswith("tbb") else "runtime")
        folder.mkdir(exist_ok=True)
        (folder / file.name).symlink_to(file)
    folders = ";".join(on_drive(tmp_path / name) for name in ("runtime", "tbb"))
    assert "share one pool" in alone.octavo(*flags, env=os.environ | {"WINEPATH": folders}).out


def test_the_c_example_runs_with_the_dll(packages, windows, tmp_path):
    package, model = packages["windows-x86_64"], write_scripted(tmp_path / "model", ["Hello", " there"])
    compiler = [
        "x86_64-w64-mingw32-gcc-posix",
        "-Wall",
        "-Werror",
        ROOT / "examples/chat.c",
        f"-I{package}/include",
    ]
    subprocess.run([*compiler, package / "octavo.dll", "-o", package / "chat.exe"], check=True)
    answer = subprocess.check_output([*windows.emulator, package / "chat.exe", model], input=b"Hi\nAgain\n")
    assert answer.splitlines() == [b"Hello there"] * 2

    listing = subprocess.check_output(["x86_64-w64-mingw32-objdump", "-p", package / "octavo.dll"], text=True)
    declared = set(re.findall(r"(octavo_\w+)\(", (ROOT / "include/octavo/c.h").read_text()))
    assert set(re.findall(r"^\t\[ *\d+\] (\w+)$", listing, re.M)) == declared
