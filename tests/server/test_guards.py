"""The requests that the server refuses, and that it still works afterwards."""

import copy
import json
import os
import random
import socket
import struct

import anthropic
import h11
import openai
import pytest
from serving import CHAT, HELLO, WEATHER, raw_request, read_response, wait_until

SHORT = {"seed": 0, "messages": HELLO, "max_tokens": 8}
ENDLESS = {"messages": HELLO, "ignore_eos": True, "stream": True}
REQUEST_START = b"POST /v1/chat/completions HTTP/1.1\r\nHost: localhost\r\n"


@pytest.fixture
def unharmed(quick):
    before = quick.post(CHAT, **SHORT)["choices"]
    yield quick
    assert quick.post(CHAT, **SHORT)["choices"] == before


@pytest.mark.parametrize(
    ("body", "reason"),
    [
        (b"", "not valid JSON"),
        (b'{"messages": [', "not valid JSON"),
        (b"[]", "must be a JSON object"),
        (b'{"temperature": NaN}', "not valid JSON"),
        (b'{"temperature": 1e999}', "not valid JSON"),
        (b"{}\0{}", "NUL"),
        (b"[" * 1000000, "200 levels"),
        (json.dumps({str(n): 0 for n in range(500000)}).encode(), "too many keys"),
    ],
    ids=range(8),
)
def test_a_malformed_body(unharmed, body, reason):
    for path in (CHAT, "/v1/messages", "/v1/responses", "/v1/embeddings", "/tokenize"):
        response = unharmed.request(path, body)
        assert response.status == 400 and reason in response.json["error"]["message"]


def test_a_vast_list_is_refused(quick):
    assert "65536 items" in quick.post(CHAT, 400, messages=HELLO * 65537)["error"]["message"]


def json_paths(value, path=()):
    yield path
    for key in value if isinstance(value, dict) else range(len(value)) if isinstance(value, list) else ():
        yield from json_paths(value[key], (*path, key))


def test_no_value_in_any_place_brings_a_server_error(serve, random_model, template):
    server = serve(random_model, "-t", 1, "-c", 1500, "--pooling", "mean", *template("hermes"))
    text = [{"type": "text", "text": "a"}]
    call = {"id": "1", "function": {"name": "weather", "arguments": "{}"}}
    sampling = {
        "temperature": 1,
        "top_k": 2,
        "top_p": 1,
        "seed": 1,
        "logit_bias": {"2": 9},
        "stream": False,
        "cache_salt": "a",
        "model": "a",
    }
    schema = {
        "type": "object",
        "required": ["b"],
        "properties": {"a": {"$ref": "#/$defs/a"}, "c": {"anyOf": [{"enum": [1]}]}},
        "$defs": {"a": {"items": {"maxLength": 2}}},
    }
    requests = {
        CHAT: {
            "messages": [
                {"role": "user", "content": text},
                {"role": "assistant", "tool_calls": [call]},
                {"role": "tool", "content": "a"},
            ],
            "tools": [{"type": "function", "function": WEATHER}],
            "tool_choice": {"type": "function", "function": {"name": "weather"}},
            "chat_template_kwargs": {"enable_thinking": True},
            "stream_options": {"include_usage": True},
            "n": 1,
            "max_tokens": 2,
            **sampling,
        },
        "/v1/completions": {
            "prompt": [[5], "a"],
            "stop": [],
            "logprobs": 1,
            "max_tokens": 2,
            "response_format": {"type": "json_schema", "json_schema": {"schema": schema}},
        },
        "/v1/messages": {
            "system": text,
            "max_tokens": 2,
            "stop_sequences": ["a"],
            "thinking": {"type": "enabled"},
            "tools": [{"name": "f", "input_schema": {}}],
            "tool_choice": {"type": "auto"},
            "messages": [
                {"role": "assistant", "content": [{"type": "tool_use", "id": "1", "name": "f", "input": {}}]},
                {"role": "user", "content": [{"type": "tool_result", "tool_use_id": "1", "content": text}]},
            ],
        },
        "/v1/responses": {
            "input": [
                *HELLO,
                {"type": "reasoning", "summary": []},
                {"type": "function_call", "call_id": "1", "name": "f", "arguments": "{}"},
            ],
            "tools": [{"type": "function", "name": "f"}],
            "text": {"format": {"type": "json_object"}},
            "reasoning": {"effort": "low"},
            "max_output_tokens": 2,
        },
        "/v1/embeddings": {"input": ["a", [5]], "dimensions": 3, "encoding_format": "base64"},
        "/detokenize": {"tokens": [5]},
    }
    for route, good in requests.items():
        expected = server.post(route, **good)
        refused = 0
        for *parents, last in list(json_paths(good))[1:]:
            for wrong in (None, True, -2, 2**63, 1e300, 0.5, "", "é", [], [None], [[]], {}, {"type": {}}):
                body = inner = copy.deepcopy(good)
                for key in parents:
                    inner = inner[key]
                inner[last] = wrong
                response = server.request(route, body)
                assert response.status in (200, 400), (route, parents, last, wrong, response.text)
                refused += response.status == 400
        assert refused > 10
        again = server.post(route, **good)
        assert all(again.get(key) == expected.get(key) for key in ("choices", "content", "data"))


@pytest.mark.parametrize(
    ("data", "status"),
    [
        (REQUEST_START + b"Content-Length: 99999999999\r\n\r\n", 413),
        (REQUEST_START + b"Content-Length: 17000000\r\n\r\n" + b" " * 17000000, 413),
        (
            REQUEST_START
            + b"Transfer-Encoding: chunked\r\n\r\n"
            + (b"100000\r\n" + b" " * 2**20 + b"\r\n") * 17,
            413,
        ),
        (REQUEST_START + b"Transfer-Encoding: chunked\r\n\r\n1;" + b"a" * 200000, 431),
        (REQUEST_START + b"Transfer-Encoding: chunked\r\n\r\n0\r\nA: " + b"a" * 66000 + b"\r\n\r\n", 431),
        (REQUEST_START + b"Transfer-Encoding: chunked\r\n\r\n0\r\n" + b"a" * 66000 + b": b\r\n\r\n", 431),
        (REQUEST_START + b"Transfer-Encoding: chunked\r\n\r\nzz\r\n", 400),
        (REQUEST_START + b"Content-Length: 2\r\nContent-Length: 3\r\n\r\n{}", 400),
        (REQUEST_START + b"Content-Length: -1\r\n\r\n", 400),
        (REQUEST_START + b"A: " + b"a" * 200000 + b"\r\n\r\n", 431),
        (REQUEST_START + (b"A: " + b"a" * 100 + b"\r\n") * 3000 + b"\r\n", 431),
        (b"\x16\x03\x01\x02\x00\x01\r\n\r\n", 400),
        (b"GET /../../etc/passwd HTTP/1.1\r\n\r\n", 404),
        (b"GET /\xff\xfe HTTP/1.1\r\n\r\n", 404),
        (b"GET /v1/chat/completions HTTP/1.1\r\n\r\n", 405),
    ],
    ids=range(15),
)
def test_bad_http(unharmed, data, status):
    with unharmed.connect(data) as connection:
        response = read_response(connection)
    assert response.status == status and json.loads(response.text)["error"]["message"]


def test_the_forms_of_http_that_clients_use(quick):
    expected = quick.post(CHAT, **SHORT)["choices"]
    body = json.dumps(SHORT).encode()
    with quick.connect(
        REQUEST_START + b"Expect: 100-continue\r\nTransfer-Encoding: chunked\r\n\r\n"
    ) as connection:
        assert connection.recv(99) == b"HTTP/1.1 100 Continue\r\n\r\n"
        for byte in b"%x\r\n\xef\xbb\xbf%s\r\n0\r\nA: trailer\r\n\r\n" % (len(body) + 3, body):
            connection.sendall(bytes([byte]))
        assert json.loads(read_response(connection).text)["choices"] == expected
        connection.sendall(
            raw_request("/chat/completions?a=b", **SHORT) * 2
            + b"\r\nHEAD /health HTTP/1.1\r\nConnection: close\r\n\r\n"
        )
        rest = connection.makefile("rb").read()
        assert rest.count(b"HTTP/1.1 200 OK") == 3 and rest.endswith(b"\r\n\r\n")
    with quick.connect(
        raw_request(CHAT, **SHORT, stream=True).replace(b"HTTP/1.1", b"HTTP/1.0")
    ) as connection:
        assert connection.makefile("rb").read().endswith(b"}\n\ndata: [DONE]\n\n")


def test_a_strict_client_parses_each_kind_of_response_on_one_connection(quick):
    client = h11.Connection(h11.CLIENT)

    def exchange(connection, method, path, body=b""):
        headers = {"Host": "localhost", "Content-Length": str(len(body))}
        request = h11.Request(method=method, target=path, headers=list(headers.items()))
        for event in (request, h11.Data(body), h11.EndOfMessage()):
            connection.sendall(client.send(event))
        events = []
        while not isinstance(event := client.next_event(), h11.EndOfMessage):
            if event is h11.NEED_DATA:
                client.receive_data(connection.recv(65536))
            else:
                events.append(event)
        client.start_next_cycle()
        return events[0].status_code, dict(events[0].headers), b"".join(event.data for event in events[1:])

    with quick.connect() as connection:
        status, headers, text = exchange(
            connection, "POST", CHAT, json.dumps(SHORT | {"stream": True}).encode()
        )
        assert (status, headers[b"transfer-encoding"]) == (200, b"chunked") and text.endswith(b"[DONE]\n\n")
        status, headers, _ = exchange(connection, "OPTIONS", CHAT)
        assert status == 204 and b"content-length" not in headers
        assert exchange(connection, "POST", CHAT, b"{")[0] == 400
        length = exchange(connection, "HEAD", "/health")[1][b"content-length"]
        assert exchange(connection, "GET", "/health")[2] == b'{"status":"ok"}' and length == b"15"


def test_the_longest_header_that_fits_can_be_echoed(serve, random_model):
    server = serve(random_model, "--allow-origin", "*")
    statuses = set()
    for size in range(2**16 - 40, 2**16 + 4):
        with server.connect(b"OPTIONS / HTTP/1.1\r\nOrigin:" + b"a" * size + b"\r\n\r\n") as connection:
            statuses.add(connection.makefile("rb").readline().split()[1])
    assert statuses == {b"204", b"431"}


def test_connections_dropped_at_any_point(unharmed):
    rng = random.Random(0)
    for _ in range(200):
        data = raw_request(CHAT, **ENDLESS | {"stream": rng.random() < 0.5})
        with unharmed.connect(data[: rng.choice([len(data), rng.randrange(len(data))])]) as connection:
            if rng.random() < 0.5:
                connection.setsockopt(
                    socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0)
                )  # sends RST
    wait_until(
        lambda: unharmed.metrics()["requests_running"] == unharmed.metrics()["cache_in_use_tokens"] == 0
    )


def test_only_loopback_by_default(quick):
    with open("/proc/net/tcp") as table:
        listening = [line.split()[1] for line in table if line.split()[3] == "0A"]
    assert [address for address in listening if address.endswith(f":{quick.port:04X}")] == [
        f"0100007F:{quick.port:04X}"
    ]


@pytest.mark.parametrize("by_flag", [True, False])
def test_the_api_key(serve, random_model, by_flag):
    given = {"env": {**os.environ, "OCTAVO_API_KEY": "secret"}}
    server = serve(
        random_model,
        *(["--api-key", "secret"] if by_flag else []),
        key="secret",
        **({} if by_flag else given),
    )
    server.chat(max_tokens=1)
    server.anthropic.messages.create(model="any", messages=HELLO, max_tokens=8)
    for wrong in ("secre", "secrets", "Secret"):
        with pytest.raises(openai.AuthenticationError):
            server.openai.with_options(api_key=wrong).models.list()
        with pytest.raises(anthropic.AuthenticationError):
            server.anthropic.with_options(api_key=wrong).messages.create(
                model="any", messages=HELLO, max_tokens=8
            )
    for path in (
        "/completions",
        "/v1/responses",
        "/v1/embeddings",
        "/v1/messages/count_tokens",
        "/tokenize",
        "/detokenize",
    ):
        assert server.request(path, {}).status == 401
    assert [server.request(path).status for path in ("/metrics", "/v1/models/a", "/health", "/")] == [
        401,
        401,
        200,
        200,
    ]
    assert "secre" not in server.log()


def test_origins_and_hosts(quick, serve, random_model):
    def status(server, **headers):
        return server.request(CHAT, SHORT, headers).status

    assert (
        status(quick, Origin=quick.url)
        == status(quick, Host="LocalHost:1")
        == status(quick, Host="[::1]:80")
        == 200
    )
    for origin in ("http://chat.example", "null", "http://127.0.0.1:1", quick.url + ".example"):
        response = quick.request(CHAT, SHORT, {"Origin": origin})
        assert (response.status, response.getheader("Access-Control-Allow-Origin")) == (403, None)
    for host in ("llm.example", "localhost.example", "127.0.0.1.example:80", ""):
        assert (
            status(quick, Host=host, Origin=f"http://{host}")
            == quick.request("/", headers={"Host": host}).status
            == 403
        )

    server = serve(
        random_model,
        "--allow-origin",
        "http://Chat.example/",
        "--allow-host",
        "llm.example",
        "--api-key",
        "k",
    )
    asking = {"Origin": "http://chat.example", "Access-Control-Request-Headers": "authorization"}
    preflight = server.request(CHAT, headers=asking, method="OPTIONS")
    assert (preflight.status, preflight.getheader("Access-Control-Allow-Headers")) == (204, "authorization")
    response = server.request(
        CHAT, SHORT | {"stream": True}, {**asking, "Host": "llm.example:8", "x-api-key": "k"}
    )
    assert (response.status, response.getheader("Access-Control-Allow-Origin")) == (
        200,
        "http://chat.example",
    )
    assert status(server, Origin="http://other.example") == status(server, Host="other.example") == 403


def test_a_full_queue_is_429_and_a_disconnect_frees_its_place(serve, random_model):
    server = serve(random_model, "-t", 1, "--parallel", 1, "--max-queue", 1, "--keep-alive", 0.05)
    with server.send(CHAT, **ENDLESS | {"stream": False}) as running:
        wait_until(lambda: server.metrics()["requests_running"] == 1)
        with server.send(CHAT, **ENDLESS):
            wait_until(lambda: server.metrics()["requests_waiting"] == 1)
            response = server.request(CHAT, SHORT | {"stream": True})
            assert (response.status, response.getheader("Retry-After")) == (429, "1")
            assert server.request("/health").status == 200
        wait_until(lambda: server.metrics()["requests_waiting"] == 0)
        # Keep-alives start its stream while it waits in the queue, so its error can only come as an event.
        late = server.chat(stream=True, top_p=7)
        running.close()
        with pytest.raises(openai.APIError, match="top_p is 7"):
            list(late)
    for _ in range(50):
        server.post(CHAT, **SHORT)


def test_slow_clients_and_too_many(serve, random_model):
    server = serve(random_model, "-t", 1, "--client-timeout", 1)
    with (
        server.connect() as idle,
        server.connect(REQUEST_START) as slow_header,
        server.connect(raw_request(CHAT, **SHORT)[:-1]) as slow_body,
    ):
        assert idle.recv(1) == b""
        assert read_response(slow_header).status == read_response(slow_body).status == 408
    with server.send(CHAT, **ENDLESS, logprobs=True, top_logprobs=20, n=8):  # The client never reads.
        wait_until(lambda: " 499 " in server.log())

    server = serve(random_model, "--max-connections", 2)
    with server.connect(), server.connect():
        assert server.request("/health").status == 429
    wait_until(lambda: server.request("/health").status == 200)


def test_a_request_names_no_file(quick, tmp_path):
    (tmp_path / "template").write_text("PRIVATE")
    path = str(tmp_path / "template")
    expected = quick.post("/tokenize", messages=HELLO)["count"]
    assert (
        quick.post(CHAT, **SHORT, model=path, chat_template_file=path)["usage"]["prompt_tokens"] == expected
    )
    quick.post(CHAT, 400, **SHORT, chat_template=path)
    quick.post(CHAT, 400, **SHORT, json_schema=path)


def test_cache_salt_keeps_prefixes_apart_in_memory_and_on_disk(serve, random_model, tmp_path):
    def cached(server, salt):
        answer = server.post("/v1/completions", prompt="a secret " * 20, max_tokens=1, cache_salt=salt)
        return answer["usage"]["prompt_tokens_details"]["cached_tokens"]

    server = serve(random_model, "--disk-cache", tmp_path)
    assert [cached(server, salt) for salt in ("ann", "bob", None, "ann", "")] == [0, 0, 0, 180, 180]
    server = serve(random_model, "--disk-cache", tmp_path)
    assert [cached(server, salt) for salt in ("cy", "bob", None)] == [0, 180, 180]


def test_wrong_flags(octavo, quick, random_model):
    assert "another --port" in octavo("serve", "-m", random_model, "--port", quick.port, status=1).err
    for flag, value in [
        ("--port", 70000),
        ("--host", "a b"),
        ("--api-key", ""),
        ("--allow-origin", "chat.example"),
        ("--allow-host", "http://a"),
        ("--client-timeout", "nan"),
        ("--tool-format", "x"),
    ]:
        assert flag in octavo("serve", "-m", random_model, flag, value, status=2).err
