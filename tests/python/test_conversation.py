"""The library's chat, through Python."""

import json
import subprocess
import sys
from pathlib import Path

import octavo
import pytest
import seeing_models
from serving import WEATHER, Server, write_scripted

EXAMPLES = Path(__file__).resolve().parents[2] / "examples"
TOOLS = [{"type": "function", "function": WEATHER}]
HELLO = [{"role": "user", "content": "Hi"}]
BRIEF = {"max_tokens": 6, "seed": 0, "ignore_end_tokens": True}


def test_text_thinking_and_calls_are_separate_events(caller):
    chat = octavo.Engine(caller).conversation(tools=TOOLS)
    stream = chat.stream("Weather?", temperature=0)
    events = list(stream)
    assert [(event.kind, event.text) for event in events] == [
        ("thinking", "Hmm."),
        ("text", "Wait."),
        ("tool_call", ""),
    ]
    call, reply = events[2].call, stream.result()
    assert json.loads(call["function"]["arguments"]) == {"city": "Oslo"} and reply.tool_calls == [call]
    assert (
        chat.messages[-1] == reply.message and reply.message["reasoning_content"] == reply.thinking == "Hmm."
    )

    with pytest.raises(octavo.Error, match="no call with the id"):
        chat.add_tool_result("other", "x")
    chat.add_tool_result(call["id"], {"sky": "snow"})
    again = chat.send(temperature=0)
    assert again.tool_calls[0]["id"] != call["id"] and again.cached_tokens >= reply.prompt_tokens
    assert [message["role"] for message in chat.messages] == ["user", "assistant", "tool", "assistant"]
    cut = chat.send("Again", temperature=0, max_tokens=6)
    assert (cut.tool_calls, len(cut.unfinished_calls), cut.finish_reason) == ([], 1, "length")


def test_generate_a_conversation_and_the_server_agree(caller, build_dir):
    engine = octavo.Engine(caller)
    with Server(build_dir / "octavo", caller, "-t", 1) as server:
        for switch in (True, False):
            options = {"temperature": 0, "thinking": switch}
            fields = {"messages": HELLO, "tools": TOOLS, "temperature": 0, "enable_thinking": switch}
            served = server.post("/v1/chat/completions", **fields)
            message = served["choices"][0]["message"]
            for reply in (
                engine.generate(HELLO, tools=TOOLS, **options),
                engine.stream(HELLO, tools=TOOLS, **options).result(),
                engine.conversation(tools=TOOLS).send(HELLO, **options),
            ):
                assert reply.prompt_tokens == served["usage"]["prompt_tokens"]
                assert (reply.content, reply.thinking) == (
                    message["content"],
                    message.get("reasoning_content", ""),
                )
                assert reply.tool_calls[0]["function"] == message["tool_calls"][0]["function"]
    assert engine.generate(HELLO, tools=TOOLS, tool_choice="none", temperature=0).tool_calls == []


def test_a_real_chat_computes_only_what_is_new_and_forks_rewinds_and_saves(small_model, tmp_path):
    engine = octavo.Engine(small_model)
    chat = engine.conversation([{"role": "system", "content": "Be brief."}])
    first = chat.send("What is the capital of France?", temperature=0, max_tokens=30)
    fork = chat.fork()
    second = chat.send("And of Italy?", temperature=0, max_tokens=30)
    assert "Paris" in first.content and "Rome" in second.content and (chat.turns, fork.turns) == (2, 1)
    assert second.cached_tokens >= first.prompt_tokens + len(first.tokens) - 1
    chat.rewind(1)
    assert chat.messages == fork.messages
    chat.save(tmp_path / "chat")
    chat.save_kv(tmp_path / "kv")

    loaded = octavo.Engine(small_model).conversation()
    loaded.load(tmp_path / "chat")
    loaded.load_kv(tmp_path / "kv")
    again = loaded.send("And of Italy?", temperature=0, max_tokens=30)
    assert again.logprobs == second.logprobs and again.cached_tokens >= second.cached_tokens


def test_a_saved_chat_keeps_everything(caller, tmp_path):
    engine = octavo.Engine(caller)
    chat = engine.conversation(tools=TOOLS, template_variables={"enable_thinking": True})
    chat.add_tool_result(chat.send("é\0", temperature=0).tool_calls[0]["id"], "snow")
    picture = seeing_models.encoded(seeing_models.drawing())
    shown = {"role": "user", "content": [{"type": "image", "image": picture}, {"type": "text", "text": "?"}]}
    chat.messages = [*chat.messages, shown]
    chat.save(tmp_path / "chat")
    loaded = engine.conversation()
    loaded.load(tmp_path / "chat")
    assert (loaded.messages, loaded.tools, loaded.variables) == (chat.messages, chat.tools, chat.variables)
    assert loaded.messages[-1] == shown

    saved = json.loads((tmp_path / "chat").read_text())
    assert saved["version"] == 2
    for damage in [
        {"version": 3},
        {"tools": [1]},
        {"tools": ["{"]},
        {"pictures": ["?"]},
        {"messages": [{"role": "user"}]},
    ]:
        (tmp_path / "damaged").write_text(json.dumps(saved | damage))
        with pytest.raises(octavo.Error, match="damaged"):
            loaded.load(tmp_path / "damaged")
    assert loaded.messages == chat.messages


def test_a_conversation_sees_a_picture_once(tmp_path):
    reports, folder = [], seeing_models.write_folder("smolvlm", tmp_path / "seeing")
    engine = octavo.Engine(folder, on_progress=lambda *report: reports.append(report))
    reports.clear()
    picture = {"type": "image", "image": seeing_models.encoded(seeing_models.drawing())}
    message = {"role": "user", "content": [picture, {"type": "text", "text": "What?"}]}
    chat = engine.conversation()
    first = chat.send(message, **BRIEF)
    tiles = engine.info()["pictures"]["tiles_run"]
    assert chat.send("And?", **BRIEF).cached_tokens >= first.prompt_tokens
    assert engine.info()["pictures"]["tiles_run"] == tiles
    assert reports == [], "the load's callback must not outlive it, though the tower is packed later"
    engine.trim()
    assert engine.generator([message], **BRIEF).step(6) == first.text
    greedy = engine.generate([message], **BRIEF, temperature=0)
    assert engine.beam_search([message], beams=1, **BRIEF)[0].logprobs == greedy.logprobs


def test_a_full_context_refuses_or_drops_as_the_caller_chose(tmp_path):
    engine = octavo.Engine(write_scripted(tmp_path / "yes", ["Yes."]), context=200)
    system = [{"role": "system", "content": "S"}]
    refusing, dropping = engine.conversation(system), engine.conversation(system, overflow="drop_oldest")
    with pytest.raises(octavo.Error) as caught:
        for _ in range(20):
            before = refusing.messages
            refusing.send("x" * 9, temperature=0)
    assert caught.value.kind == "context_exceeded" and refusing.messages == before

    dropped = [dropping.send(f"question{number}", temperature=0).dropped_turns for number in range(20)]
    assert sum(dropped) + dropping.turns == 20 and dropped.count(0) > 10 and max(dropped) > 1
    assert dropping.messages[:2] == (system[0], {"role": "user", "content": f"question{sum(dropped)}"})
    before = dropping.messages
    with pytest.raises(octavo.Error, match="must fit"):
        dropping.send("x" * 300)
    assert dropping.messages == before


def test_what_cannot_be_served_is_refused_and_changes_nothing(tiny, caller):
    plain, calling = octavo.Engine(tiny), octavo.Engine(caller)
    for chat, options, message in [
        (plain.conversation(tools=TOOLS), {}, "no place for tools"),
        (plain.conversation(), {"thinking": True}, "has no thinking"),
        (calling.conversation(), {"tool_choice": "required"}, "no tools"),
        (calling.conversation(tools=[{"function": {}}]), {}, "tool 0 must be"),
        (calling.conversation(tools=[5]), {}, "tool 0 must be"),
        (calling.conversation(tools=TOOLS * 2), {}, "two tools"),
        (calling.conversation(tools=TOOLS), {"regex": "a"}, "regex is given beside"),
        (calling.conversation(), {"json_schema": "{"}, "JSON schema"),
    ]:
        with pytest.raises(octavo.Error, match=message):
            chat.send("Hi", **options)
        assert chat.messages == ()
    with pytest.raises(octavo.Error, match="tool_format"):
        plain.conversation(tool_format="x")
    with pytest.raises(TypeError, match="list of messages"):
        plain.generate("text", tools=TOOLS)


def test_the_examples_run(default_model, caller, build_dir):
    def python(name):
        command = [sys.executable, EXAMPLES / name, default_model]
        return subprocess.check_output(
            command, text=True, env={"PYTHONPATH": build_dir / "python"}
        ).splitlines()

    place, year = python("structured.py")
    assert "Paris" in place and year.isdigit() and len(year) == 4
    scores = [float(line.split()[0]) for line in python("beams.py")]
    assert len(scores) == 4 and scores == sorted(scores, reverse=True)
    shown = subprocess.check_output([build_dir / "examples/tools", caller], text=True)
    assert shown.count('[get_weather {"city":"Oslo"}]') == 2


@pytest.mark.full
def test_a_trained_model_calls_the_examples_tool(build_dir):
    shown = subprocess.check_output([build_dir / "examples/tools"], text=True)
    call, answer = shown.split("]\n")
    assert "get_weather" in call and "Oslo" in call and "snow" in answer.lower()


def test_the_command_saves_a_chats_kv_once_its_picture_is_undone(build_dir, tmp_path):
    folder = seeing_models.write_folder("smolvlm", tmp_path / "seeing")
    chat = octavo.Engine(folder).conversation()
    chat.send("Hi", **BRIEF)
    picture = {"type": "image", "image": seeing_models.encoded(seeing_models.drawing())}
    chat.send({"role": "user", "content": [picture]}, **BRIEF)
    chat.save(tmp_path / "chat")
    lines = b"/load chat\n/save with\n/undo\n/save without\n"
    subprocess.run([build_dir / "octavo", "chat", "-m", folder], input=lines, cwd=tmp_path, check=True)
    assert [file.name for file in tmp_path.glob("*.kv")] == ["without.kv"]
