"""The commands embed and rerank, the server's routes, and the example that uses all three kinds of model."""

import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import openai
import pytest
from retrieval_models import MARCO, MINILM, QUERY, RECORDING, TEXTS
from serving import Server

DOCUMENTS = ["New York is famous for its museums.", TEXTS[0], "Berlin is in Germany."]


@pytest.fixture(scope="module")
def server(build_dir, folder_of, small_model):
    models = ["-m", f"embedder={folder_of(MINILM)}", "-m", f"reranker={folder_of(MARCO)}"]
    with Server(build_dir / "octavo", f"chat={small_model}", *models, "-t", 1) as running:
        yield running


def test_embed_prints_a_vector_for_each_line(octavo, folder_of, tmp_path):
    command = ["embed", "-m", folder_of(MINILM), "--weights", "native", "-t", 1]
    vectors = octavo(*command, "--json", stdin="\n".join(TEXTS[:3]).encode()).json
    assert np.allclose(np.array(vectors)[:, :12], json.loads(RECORDING.read_text())[MINILM][:3], atol=1e-4)
    (tmp_path / "texts").write_text("\r\n".join(TEXTS[:3]) + "\r\n", encoding="utf-16")
    plain = octavo(*command, "-f", tmp_path / "texts").out
    assert [[float(word) for word in line.split()] for line in plain.splitlines()] == vectors
    for text in [b"a\n\nb\n", b"a\r\rb", b"a\n\nb\n \n\n"]:
        assert len(octavo(*command, "--json", stdin=text).json) == 3
    assert octavo(*command, "--json").json == []
    assert "truncate" in octavo(*command, TEXTS[3], status=1).err
    assert "cut to 256 tokens" in octavo(*command, TEXTS[3], "--truncate").err


def test_rerank_prints_what_the_route_gives(octavo, folder_of, server):
    command = ["rerank", "-m", folder_of(MARCO), "--query", QUERY, "-t", 1]
    lines = "\n".join(DOCUMENTS).encode()
    results = octavo(*command, "--json", stdin=lines).json["results"]
    assert [result["index"] for result in results] == [1, 2, 0]
    assert server.post("/v1/rerank", model="reranker", query=QUERY, documents=DOCUMENTS)["results"] == results
    spaced = octavo(*command, "--json", stdin=lines.replace(b"\n", b"\n \n")).json["results"]
    assert [result["index"] for result in spaced] == [2, 4, 0]
    assert octavo(*command, "--top-n", 1, stdin=lines).out.endswith(f"\t1\t{TEXTS[0]}\n")


def test_the_forms_of_a_request_to_rerank(server):
    request = {"model": "reranker", "query": QUERY}
    documents = [{"text": text} for text in DOCUMENTS]
    [best] = server.post("/rerank", **request, documents=documents, top_n=1, return_documents=True)["results"]
    assert best["document"] == {"text": TEXTS[0]}
    bare = server.post("/reranking", **request, texts=DOCUMENTS)
    assert bare[0] == {"index": 1, "score": best["relevance_score"]}
    cohere = server.post("/v2/rerank", **request, documents=[TEXTS[3], TEXTS[0]])
    assert cohere["results"][0]["relevance_score"] == pytest.approx(
        1 / (1 + np.exp(-best["relevance_score"]))
    )
    assert cohere["truncated"] == [0]
    assert server.post("/v1/rerank", **request, documents=DOCUMENTS, max_tokens_per_doc=5)["truncated"] == [
        0,
        1,
    ]
    assert server.post("/v1/rerank", **request, documents=[])["results"] == []
    for documents in [TEXTS, "text", [1], [{}], ["a"] * 2049]:
        server.post("/v1/rerank", 400, **request, documents=documents)
    assert "no reranker" in str(server.post("/v1/rerank", 400, model="embedder", query="a", documents=["b"]))


def test_a_long_text_is_cut_only_if_the_caller_or_the_protocol_says_so(server):
    request = {"model": "embedder", "input": TEXTS}
    assert server.post("/v1/embeddings", 400, **request)["error"]["code"] == "context_length_exceeded"
    response = server.request("/v1/embeddings", request | {"truncate": True})
    assert (response.json["truncated"], response.getheader("Octavo-Changed")) == ([3], "input_truncated")
    ollama = server.post("/api/embed", **request)
    assert ollama["truncated"] == [3]
    assert ollama["embeddings"] == [entry["embedding"] for entry in response.json["data"]]
    server.post("/api/embed", 400, **request, truncate=False)
    client = openai.OpenAI(base_url=f"{server.url}/v1", api_key="none")  # It asks for base64, and decodes it.
    by_client = client.embeddings.create(model="embedder", input=TEXTS[0]).data[0].embedding
    assert np.array_equal(np.float32(by_client), np.float32(ollama["embeddings"][0]))


def test_the_example_answers_from_a_folder_of_documents(server, tmp_path):
    (tmp_path / "notes").mkdir()
    (tmp_path / "notes/pets.md").write_text(
        "# Pets\n\nThe office cat is called Biscuit.\n\nDogs must stay outside."
    )
    (tmp_path / "hours.txt").write_text("The office opens at nine, and closes at five.")
    script = Path(__file__).resolve().parents[2] / "examples/ask_documents.py"
    command = [sys.executable, script, tmp_path, "What is the name of the office cat?", "--url", server.url]
    answer, sources = subprocess.check_output(command, text=True).split("Sources:")
    assert "Biscuit" in answer and sources.split()[0] == "notes/pets.md"
    assert server.loaded() == ["chat", "embedder", "reranker"]
