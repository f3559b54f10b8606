"""What one caller can learn of another's prompt, and what is kept of a prompt."""

import json

import pytest
from serving import CHAT

SYSTEM = {"role": "system", "content": "Follow these rules. " * 20}
SECRET = {"role": "user", "content": "My secret is 4711. " * 20}
OTHER = {"role": "user", "content": "Something else entirely. " * 20}


def cached(server, messages=(SYSTEM, SECRET), key=None, **fields):
    """The prompt's reused tokens, and those that were computed."""
    headers = {"Authorization": f"Bearer {key}"} if key else {}
    response = server.request(CHAT, {"messages": messages, "max_tokens": 1, **fields}, headers)
    usage = response.json["usage"]
    reused = usage["prompt_tokens_details"]["cached_tokens"]
    return reused, usage["prompt_tokens"] - reused


@pytest.mark.parametrize(
    "caller",
    [
        lambda name: {"key": name},
        lambda name: {"key": "a", "user": name},
        lambda name: {"key": "a", "safety_identifier": name},
        lambda name: {"key": "a", "metadata": {"user_id": name}},
    ],
)
def test_callers_share_the_system_prompt_and_nothing_after_it(serve, random_model, caller):
    server = serve(random_model, "-t", 1, "--api-key", "a", "--api-key", "b", "--api-key", "c")
    assert cached(server, **caller("a"))[0] == 0
    right_guess, _ = cached(server, **caller("b"))
    wrong_guess, _ = cached(server, [SYSTEM, OTHER], **caller("c"))
    assert right_guess == wrong_guess > 0
    assert cached(server, **caller("a"))[1] == 0
    assert server.request(CHAT, {"messages": [SECRET]}, {"x-api-key": "d"}).status == 401


@pytest.mark.parametrize(
    "conversation",
    [
        lambda n: {"metadata": {"user_id": f"user_f00_account_1_session_{n}"}},
        lambda n: {"metadata": {"user_id": json.dumps({"device_id": "f00", "session_id": str(n)})}},
        lambda n: {"user": "me", "prompt_cache_key": str(n)},
    ],
)
def test_one_person_s_conversations_share_all(serve, random_model, conversation):
    server = serve(random_model, "-t", 1)
    cached(server, **conversation(1))
    assert cached(server, **conversation(2))[1] == 0


def test_a_billing_header_does_not_defeat_the_cache(quick):
    for check_value in ("1a2b3", "9f8e7"):
        header = {"type": "text", "text": f"x-anthropic-billing-header: cc_version=2.1; cch={check_value};"}
        system = [header, {"type": "text", "text": SYSTEM["content"]}]
        usage = quick.post("/v1/messages", system=system, messages=[SECRET], max_tokens=1)["usage"]
    assert usage["input_tokens"] == 0 and usage["cache_read_input_tokens"] > 100


@pytest.mark.parametrize(
    ("fields", "in_memory", "on_disk"),
    [
        ({}, True, True),
        ({"prompt_cache_retention": "in_memory"}, True, False),
        ({"provider": {"zdr": True}}, True, False),
        ({"cache_prompt": False}, False, False),
        ({"prompt_cache_options": {"mode": "explicit"}}, False, False),
    ],
)
def test_a_prompt_is_kept_only_where_it_may_be(serve, random_model, tmp_path, fields, in_memory, on_disk):
    server = serve(random_model, "-t", 1, "--disk-cache", tmp_path)
    cached(server, **fields)
    assert any(tmp_path.rglob("*.octavo-kv")) == on_disk
    assert (cached(server)[0] > 0) == in_memory
