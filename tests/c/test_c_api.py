"""The C API from C++, C, Lua and ctypes, against the Python package and the command."""

import ctypes
import json
import os
import re
import subprocess
from pathlib import Path

import octavo as package
import pytest
import retrieval_models

ROOT = Path(__file__).resolve().parents[2]
HEADER = re.sub(r"/\*.*?\*/", "", (ROOT / "include/octavo/c.h").read_text(), flags=re.S)
FUNCTIONS = re.findall(r"^(\w[\w *]*?) (octavo_\w+)\(([^;]*)\);", HEADER, re.M)
LINES = "What is the capital of France?\nAnd of Italy?\n"


def summary(*answers):
    return [{"text": one.content, "thinking": one.thinking, "logprobs": one.logprobs} for one in answers]


def test_every_call_of_the_c_api_gives_pythons_results(build_dir, caller, gguf, tmp_path):
    source = (ROOT / "tests/c/c_probe.cpp").read_text() + (ROOT / "tests/c/c_api_test.cpp").read_text()
    assert len(FUNCTIONS) > 50 and [name for _, name, _ in FUNCTIONS if f"{name}(" not in source] == []
    embedder, reranker = (
        retrieval_models.model_folder(name, tmp_path) for name in ("xlm-r", "xlm-r-reranker")
    )
    command = [build_dir / "tests/c_probe", caller, gguf, embedder, reranker, tmp_path]
    found = json.loads(subprocess.check_output(command))

    chat = found["chat"]
    assert chat["events"] == [[1, "Hmm."], [0, "Wait."], [2, "get_weather"]] and chat["turns"] == [1, 0]
    assert chat["messages"] == ["system: S", "user: Hi", "assistant: Wait.", "tool: snow", "assistant: Wait."]
    assert chat["reply"][0]["thinking"] == "Hmm." and chat["picture refused"]

    engine, prompt, brief = package.Engine(gguf, context=99), [5, 6, 7], {"temperature": 0, "max_tokens": 9}
    sequence, generator, tokenizer = engine.sequence(), engine.generator(prompt, **brief), engine.tokenizer
    sequence.append(prompt)
    generator.force(70)
    generator.logits()[71] = 99
    generator.step(9)
    answer = summary(engine.generate(prompt, **brief))
    assert found["version"] == package.__version__
    assert found["engine"] == {
        "stage": "pack",
        "context": [99, 99],
        "generate": answer,
        "beams": summary(*engine.beam_search(prompt, **brief)),
        "batch": summary(*engine.generate_batch([prompt, [6]], **brief)),
        "finish": 2,
        "tokenizers": [[tokenizer.encode("é<|im_end|>"), "é", "<|im_end|>", len(tokenizer)]] * 2,
        "sequence": {"answer": answer, "logits": sequence.logits().tolist(), "tokens": [5, 6]},
        "generator": [generator.text, summary(generator.finish())],
    }
    texts = ["a cat", "." * 5000]
    with pytest.warns(RuntimeWarning, match="cut"):
        assert found["retrieval"] == {
            "vectors": package.Engine(embedder).embed(texts, truncate=True).ravel().tolist(),
            "cut": [0, 1],
            "scores": package.Engine(reranker).rerank("pets", texts, truncate=True).tolist(),
        }


def test_null_arguments_give_errors_and_never_crash(build_dir):
    library = ctypes.CDLL(str(build_dir / "liboctavo.so"))
    library.octavo_error_message.restype = ctypes.c_char_p
    for result, name, parameters in FUNCTIONS:
        function = getattr(library, name)
        if result == "octavo_error*":
            function.restype = ctypes.c_void_p
        returned = function(*[None] * (re.sub(r"\([^)]*\)", "", parameters).count(",") + 1))
        if result == "octavo_error*":
            error = ctypes.c_void_p(returned)
            assert library.octavo_error_code(error) == 1 and b"NULL" in library.octavo_error_message(error), (
                name
            )
            library.octavo_error_free(error)


@pytest.fixture(scope="module")
def expected(octavo, small_model):
    answers = octavo("chat", "-m", small_model, "--temperature", 0, stdin=LINES.encode()).out
    assert "Paris" in answers and "Rome" in answers
    return answers


def answers_of(command, libraries):
    return subprocess.check_output(
        command, input=LINES, text=True, env=os.environ | {"LD_LIBRARY_PATH": libraries}
    )


def test_the_chat_in_c_and_in_lua_give_the_commands_answers(build_dir, small_model, expected, tmp_path):
    flags = ["-std=c99", "-Wall", "-Wextra", "-pedantic", "-Werror", f"-I{ROOT}/include", f"-L{build_dir}"]
    subprocess.run(["cc", ROOT / "examples/chat.c", *flags, "-loctavo", "-o", tmp_path / "chat"], check=True)
    assert answers_of([tmp_path / "chat", small_model], build_dir) == expected
    assert answers_of(["luajit", ROOT / "examples/chat.lua", small_model], build_dir) == expected


def test_pkg_config_and_a_cmake_project_in_c_find_the_installed_library(
    build_dir, small_model, expected, tmp_path
):
    subprocess.run(["cmake", "--install", build_dir, "--prefix", tmp_path / "first"], check=True)
    prefix = (tmp_path / "first").rename(tmp_path / "moved")
    [file] = prefix.rglob("octavo.pc")
    flags = subprocess.check_output(
        ["pkg-config", "--cflags", "--libs", "octavo"],
        text=True,
        env=os.environ | {"PKG_CONFIG_PATH": file.parent},
    )
    subprocess.run(["cc", ROOT / "examples/chat.c", *flags.split(), "-o", tmp_path / "chat"], check=True)
    assert answers_of([tmp_path / "chat", small_model], file.parents[1]) == expected

    (tmp_path / "CMakeLists.txt").write_text(
        "cmake_minimum_required(VERSION 3.22)\nproject(guest C)\n"
        "find_package(octavo REQUIRED COMPONENTS shared)\n"
        f'add_executable(chat "{ROOT}/examples/chat.c")\ntarget_link_libraries(chat octavo::shared)\n'
    )
    subprocess.run(
        ["cmake", "-S", tmp_path, "-B", tmp_path / "build", f"-DCMAKE_PREFIX_PATH={prefix}"], check=True
    )
    subprocess.run(["cmake", "--build", tmp_path / "build"], check=True)
    assert answers_of([tmp_path / "build/chat", small_model], "") == expected
