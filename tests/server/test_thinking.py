"""Thinking is turned off, hidden and limited in every API, and by flags."""

import json

import pytest
import tiny_models
from serving import CHAT, HELLO, WEATHER

THINKS = ["<think>", "Hmm.", "</think>", "Yes."]
OPENS_THINKING = "deepseek-ai-DeepSeek-R1-Distill-Llama-8B.jinja"  # It has no switch for that.


def chat(server, **fields):
    message = server.post(CHAT, messages=HELLO, **fields)["choices"][0]["message"]
    return message.get("reasoning_content", ""), message["content"]


def messages(server, **fields):
    fields = {"max_tokens": 60, "thinking": {"type": "enabled"}} | fields
    blocks = server.post("/v1/messages", messages=HELLO, **fields)["content"]
    return tuple("".join(block.get(key, "") for block in blocks) for key in ("thinking", "text"))


def responses(server, **fields):
    items = server.post("/v1/responses", input=HELLO, **fields)["output"]
    return tuple(
        "".join(item["content"][0]["text"] for item in items if item["type"] == kind)
        for kind in ("reasoning", "message")
    )


def ollama_chat(server, temperature, **fields):
    options = {"temperature": temperature}
    message = server.post("/api/chat", messages=HELLO, stream=False, options=options, **fields)["message"]
    return message.get("thinking", ""), message["content"]


def test_every_api_hides_thinking(scripted, template):
    server = scripted(THINKS, *template("hermes"))
    for api in [chat, messages, responses, ollama_chat]:
        assert api(server, temperature=0) == ("Hmm.", "Yes.")
        omitted = {"type": "enabled", "display": "omitted"}
        for hiding in [{"include_reasoning": False}, {"reasoning": {"exclude": True}}, {"thinking": omitted}]:
            assert api(server, temperature=0, **hiding) == ("", "Yes.")


@pytest.fixture
def thinker(serve, random_model, template):
    """Its prompts open the thinking, and the model never ends it by itself."""
    return lambda *flags: serve(random_model, *template(OPENS_THINKING), "-t", 1, *flags)


def test_every_api_limits_thinking_and_turns_it_off(thinker):
    server = thinker("-n", 30)
    # The model writes only this letter, so the texts' lengths count tokens.
    only_x = {"temperature": 0, "logit_bias": {"x": 100}}
    limit = {"type": "enabled", "budget_tokens": 5}
    for api in [chat, messages, responses, ollama_chat]:
        assert api(server, **only_x)[1] == ""
        for limiting in [{"thinking": limit}, {"reasoning": {"max_tokens": 5}}, {"reasoning_budget": 5}]:
            thinking, text = api(server, **only_x, **limiting)
            assert thinking == "xxxxx" and set(text) == {"x"}
        for off in [{"thinking": {"type": "disabled"}}, {"reasoning_effort": "none"}, {"thinking_budget": 0}]:
            thinking, text = api(server, **only_x, **off)
            assert thinking == "" and set(text) == {"x"}


def test_a_limit_holds_inside_a_grammar_and_with_any_drafter(thinker):
    fields = {"temperature": 0, "thinking_budget": 7, "json_schema": WEATHER["parameters"], "logprobs": True}
    answers = [
        thinker("--draft", draft).post(CHAT, messages=HELLO, **fields)["choices"]
        for draft in ("none", "recycle")
    ]
    assert answers[0] == answers[1] and "city" in json.loads(answers[0][0]["message"]["content"])


def test_the_servers_flags_apply_where_a_request_is_silent(thinker):
    only_x = {"temperature": 0, "logit_bias": {"x": 100}, "max_tokens": 30}
    limited = thinker("--thinking-budget", 3, "--hide-thinking")
    assert chat(limited, **only_x)[0] == "" and chat(limited, **only_x, include_reasoning=True)[0] == "xxx"
    assert chat(limited, **only_x, include_reasoning=True, reasoning_budget=-1) == ("x" * 30, "")
    off = thinker("--thinking", "off")
    assert chat(off, **only_x) == ("", "x" * 30) and chat(off, **only_x, think=True) == ("x" * 30, "")


def test_run_takes_the_same_flags(octavo, random_model, template):
    def run(*flags):
        flags = ["-m", random_model, *template(OPENS_THINKING), "--ignore-eos", "-n", 40, *flags]
        return octavo("run", "Hi", *flags)

    limited = run("--thinking-budget", 4, "--json").json
    ending = [tiny_models.PIECES.index(piece) for piece in "Ċ</"]
    assert (
        limited["token_ids"][4:7] == ending
        and limited["token_ids"][:4] == run("--json").json["token_ids"][:4]
    )
    answer = limited["text"].split("</think>")[1].lstrip()
    assert run("--thinking-budget", 4, "--hide-thinking").out.strip() == answer.strip() != ""
    assert run("--thinking-budget", 4, "--hide-thinking", "--json").json["text"].strip() == answer.strip()
    closed = run("--thinking", "off", "--json").json["prompt_token_ids"][len(limited["prompt_token_ids"]) :]
    assert "".join(tiny_models.PIECES[token] for token in closed) == "</think>"
    assert "no thinking" in octavo("run", "Hi", "-m", random_model, "--think", "on", status=1).err
