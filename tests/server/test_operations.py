"""Metrics, the log, disconnects, stopping, and replicas behind a router."""

import json
import signal
import socket
import subprocess
import sys
from pathlib import Path

import openai
import pytest
from serving import CHAT, HELLO, read_response, wait_until

LONG = {"prompt": [5, 6, 7] * 4000, "max_tokens": 1}
SLOWLY = ["-t", 1, "--chunk", 1]


def cached_tokens(answer):
    return answer["usage"]["prompt_tokens_details"]["cached_tokens"]


def test_metrics_and_the_log_have_counts_and_no_text(serve, random_model):
    server = serve(random_model, "-t", 1, "--draft", random_model, "--draft-tokens", 2)
    body = {"messages": [{"role": "user", "content": "PRIVATE"}], "max_tokens": 20, "ignore_eos": True}
    answers = [server.post(CHAT, **body), server.post(CHAT, **body)]
    server.post(CHAT, 400, messages=[{"role": "PRIVATE"}])
    server.post(CHAT, 400, **body, json_schema={"$ref": "#/PRIVATE"})
    server.request("/PRIVATE?PRIVATE")
    lines = [line for line in server.log().splitlines() if " ms=" in line]
    assert len(lines) == 5 and "PRIVATE" not in server.log()
    prompt = answers[0]["usage"]["prompt_tokens"]
    assert f"POST {CHAT} 200" in lines[1] and f"prompt={prompt} cached={prompt} generated=20" in lines[1]

    metrics = server.metrics()
    expected = {
        f"requests_total:{CHAT}:200": 2,
        f"requests_total:{CHAT}:400": 2,
        "requests_total:other:404": 1,
        "prompt_tokens_total": 2 * prompt,
        "cached_tokens_total": prompt,
        "generated_tokens_total": 40,
        "draft_proposed_tokens_total": sum(answer["timings"]["draft_n"] for answer in answers),
        "draft_accepted_tokens_total": sum(answer["timings"]["draft_n_accepted"] for answer in answers),
        "time_to_first_token_seconds_count": 2,
        "time_per_output_token_seconds_bucket:+Inf": 2,
        "requests_running": 0,
        "cache_in_use_tokens": 0,
    }
    assert {name: metrics[name] for name in expected} == expected
    assert metrics["draft_accepted_tokens_total"] > 0
    assert prompt + 19 <= metrics["cache_filled_tokens"] < metrics["cache_capacity_tokens"]


@pytest.mark.parametrize("stream", [False, True])
def test_a_disconnect_in_prefill_stops_the_work_and_keeps_what_is_done(serve, random_model, stream):
    server = serve(random_model, *SLOWLY)
    prompt = [5, 6, 7] * 40000  # minutes of work
    with server.send("/v1/completions", prompt=prompt, stream=stream):
        wait_until(lambda: " prefilled " in server.log())  # The metrics count all its pages from the start.
    wait_until(lambda: " 499 " in server.log())
    done = int(server.metrics()["cache_filled_tokens"])
    assert 0 < done < len(prompt)
    assert (
        done - 32
        < cached_tokens(server.post("/v1/completions", prompt=prompt[: done + 50], max_tokens=1))
        <= done
    )


def test_keep_alives_fill_a_long_prefill(serve, random_model):
    server = serve(random_model, *SLOWLY, "--keep-alive", 0.01)
    assert server.request("/completion", LONG | {"stream": True}).text.startswith(": keep-alive\n\n" * 2)
    # OpenAI's Go client fails on an event without data, and Ollama's clients on a line that is not JSON.
    messages = [{"role": "user", "content": "abc" * 2000}]
    for path, body in [("/v1/completions", LONG), (CHAT, {"messages": messages, "max_tokens": 1})]:
        events = server.request(path, body | {"stream": True, "cache_prompt": False}).text.split("\n\n")[:-2]
        assert len(events) > 4 and all(
            json.loads(event.removeprefix("data: "))["choices"] for event in events
        )
    assert len(list(server.ollama.generate("any", "def" * 2000, options={"num_predict": 1}, stream=True))) > 3
    with server.anthropic.messages.stream(model="any", messages=messages, max_tokens=1) as stream:
        assert stream.get_final_message().stop_reason == "max_tokens"


def test_sigterm_drains_and_the_disk_cache_is_whole(serve, random_model, tmp_path):
    server = serve(random_model, *SLOWLY, "--disk-cache", tmp_path, "--parallel", 1)
    with server.connect() as idle, server.send("/v1/completions", **LONG) as running:
        wait_until(lambda: server.metrics()["requests_running"] == 1)
        with server.send(CHAT, messages=HELLO, max_tokens=3, stream=True) as waiting:
            wait_until(lambda: server.metrics()["requests_waiting"] == 1)
            server.process.terminate()
            assert idle.recv(1) == b""
            with pytest.raises(ConnectionRefusedError):
                server.connect()
            answer = json.loads(read_response(running).text)
            assert read_response(waiting).text.endswith("data: [DONE]\n\n")
    assert server.process.wait(60) == 0
    again = serve(random_model, "--disk-cache", tmp_path).post("/v1/completions", **LONG)
    assert (cached_tokens(again), again["choices"]) == (len(LONG["prompt"]), answer["choices"])


def test_a_second_signal_cancels(serve, random_model):
    server = serve(random_model, "-t", 1)
    stream = server.chat(stream=True, extra_body={"ignore_eos": True})
    server.process.terminate()
    wait_until(lambda: "stopping" in server.log())
    server.process.send_signal(signal.SIGINT)
    with pytest.raises(openai.APIError, match="the server is stopping"):
        list(stream)
    assert server.process.wait(60) == 0


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


def test_two_replicas_behind_vllm_router(serve, random_model, tmp_path):
    replicas = [serve(random_model, "-t", 1) for _ in range(2)]
    port = free_port()
    command = [
        Path(sys.executable).with_name("vllm-router"),
        "--policy",
        "consistent_hash",
        "--worker-urls",
        *(one.url for one in replicas),
    ]
    command += [
        "--host",
        "127.0.0.1",
        "--port",
        port,
        "--prometheus-host",
        "127.0.0.1",
        "--prometheus-port",
        free_port(),
    ]
    command += ["--cb-failure-threshold", 2]
    client = openai.OpenAI(base_url=f"http://127.0.0.1:{port}/v1", api_key="none", max_retries=0)

    def is_up():
        try:
            return client.models.list()
        except openai.APIError:
            return None

    def converse(name):
        messages, texts, earlier = [], [], 0
        for turn in range(3):
            messages.append({"role": "user", "content": f"{name} asks question {turn}."})
            answer = client.chat.completions.create(
                model="any", messages=messages, max_tokens=8, seed=0, extra_headers={"X-Session-ID": name}
            )
            assert answer.usage.prompt_tokens_details.cached_tokens >= earlier
            earlier = answer.usage.prompt_tokens
            texts.append(answer.choices[0].message.content)
            messages.append({"role": "assistant", "content": texts[-1]})
        return texts

    with (
        (tmp_path / "log").open("w") as log,
        subprocess.Popen(list(map(str, command)), stdout=log, stderr=log) as router,
    ):
        try:
            wait_until(is_up)
            names = [f"{n} caller" for n in range(24)]
            before = [converse(name) for name in names]
            served = [one.metrics()[f"requests_total:{CHAT}:200"] for one in replicas]
            assert sum(served) == 3 * len(names) and all(count % 3 == 0 for count in served)
            replicas[0].process.kill()
            replicas[0].process.wait()
            assert [converse(name) for name in names] == before
        finally:
            router.kill()
