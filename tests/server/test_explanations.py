"""What the log and the answers say about settings, progress, refusals and cache misses."""

import re
from concurrent.futures import ThreadPoolExecutor

from serving import CHAT, HELLO

STORY = "The quick brown fox jumps over the lazy dog. " * 6


def miss(server, prompt, **fields):
    return server.post("/completion", prompt=prompt, n_predict=1, **fields)["timings"].get("cache_miss")


def test_an_answer_says_why_the_cache_missed(serve, random_model):
    server = serve(random_model, "--cache-memory", "512K")
    assert "No recent prompt" in miss(server, STORY + "Monday, secret one.")
    assert miss(server, STORY + "Monday, secret one.") is None
    differs = miss(server, STORY + "Friday, then.")
    common = len(server.post("/tokenize", content=STORY + "F")["tokens"]) - 1
    assert f"earlier prompt after {common} tokens" in differs and "and 'Friday" in differs
    assert "Monday" not in differs and f"cache_miss=differs_at_{common}" in server.log()
    assert "No recent prompt" in miss(server, STORY + "Sunday", user="other")
    assert "no KV be reused" in miss(server, STORY, cache_prompt=False)
    capacity = int(server.metrics()["cache_capacity_tokens"])
    miss(server, [5] * (capacity - 2))
    assert "raise --cache-memory" in miss(server, STORY + "Friday, then.")
    assert "fox" not in server.log()


def test_requests_that_overlap_do_not_blame_eviction(real):
    with ThreadPoolExecutor(4) as pool:
        misses = list(pool.map(lambda _: miss(real, STORY * 4, user="overlap"), range(4)))
    assert any(misses) and not any("still kept" in (text or "") for text in misses)


def test_a_turn_that_only_adds_tokens_is_no_miss_and_every_api_explains_one(real):
    first = real.post(CHAT, messages=HELLO, user="turns", temperature=0)
    later = [*HELLO, first["choices"][0]["message"], {"role": "user", "content": "And?"}]
    assert "cache_miss" not in real.post(CHAT, messages=later, user="turns", max_tokens=1)["timings"]
    fresh = {"cache_prompt": False}
    assert real.post("/v1/messages", messages=HELLO, max_tokens=1, **fresh)["usage"]["cache_miss"]
    assert real.post("/v1/responses", input="Hi", max_output_tokens=1, **fresh)["cache_miss"]
    assert real.post("/api/generate", prompt="Hi", stream=False, options={"num_predict": 1}, **fresh)[
        "cache_miss"
    ]


def test_the_log_gives_the_settings_and_a_shortened_context(serve, octavo, random_model):
    log = serve(random_model, "--cache-memory", "1M", "--temp", 0.25, "-t", 3).log()
    assert re.search(r"context \d+ \(not 131072, .*--cache-memory\).* 3 threads.*temperature 0.25", log)
    assert "not 131072" in octavo("run", "Hi", "-m", random_model, "-n", 1, "--cache-memory", "1M").err


def test_the_log_follows_a_request_from_its_start(serve, small_model):
    server = serve(small_model, "--log-progress", 0.01, "--chunk", 32)
    server.post("/completion", prompt=STORY * 3, n_predict=30, ignore_eos=True)
    [request] = re.findall(r"(req_\w+) started prompt=\d+", server.log())
    assert re.search(rf"{request} prefilled \d+ of \d+\n(.*\n)*.*{request} generated \d+\n", server.log())


def test_the_log_gives_a_refusals_reason_and_none_of_its_text(serve, random_model, tmp_path):
    (tmp_path / "strict.jinja").write_text("{{ raise_exception(messages[-1].content) }}")
    server = serve(random_model, "-c", 64, "--chat-template-file", tmp_path / "strict.jinja")
    secret = [{"role": "user", "content": "hunter2"}]
    for path, body, reason in [
        (CHAT, {"messages": [{"role": "hunter2", "content": ""}]}, r"messages\[0\].role is"),
        (CHAT, {"messages": secret}, "template"),
        (CHAT, b'{"messages": "hunter2', "request"),
        ("/completion", {"prompt": "hunter2" * 20}, r"\d+ tokens > 63"),
        ("/completion", {"prompt": "a", "grammar": "root ::= hunter2"}, "grammar"),
        ("/completion", {"prompt": "a", "json_schema": {"$ref": "#/hunter2"}}, "schema"),
        (
            "/completion",
            {"prompt": "a", "json_schema": {"properties": {"hunter2": {"not": {"a": 1}, "type": 5}}}},
            "schema",
        ),
    ]:
        assert server.request(path, body).status == 400
        assert re.search(f" 400 .*reason: .*{reason}", server.log().splitlines()[-1])
    assert "hunter2" not in server.log()
