"""Answers a question about a folder of text files. It needs only Python, and this server:

octavo serve -m chat=HuggingFaceTB/SmolLM2-360M-Instruct -m embedder=sentence-transformers/all-MiniLM-L6-v2 \\
  -m reranker=cross-encoder/ms-marco-MiniLM-L6-v2
"""

import argparse
import json
import sys
import textwrap
from pathlib import Path
from typing import Any, NamedTuple
from urllib.error import HTTPError, URLError
from urllib.request import urlopen

PASSAGE_CHARACTERS = 600
BATCH = 256
CANDIDATES = 20  # The embedder finds these quickly, and the reranker then reads each one beside the question.
SHOWN = 3


class Passage(NamedTuple):
    file: Path
    text: str


def post(url: str, **body: object) -> Any:
    try:
        with urlopen(url, json.dumps(body).encode()) as response:
            return json.load(response)
    except HTTPError as error:
        sys.exit(json.load(error)["error"]["message"])
    except URLError as error:
        sys.exit(f"{url}: {error.reason}. {__doc__}")


def read_passages(folder: Path) -> list[Passage]:
    files = sorted(path for path in folder.rglob("*") if path.suffix.lower() in (".txt", ".md"))
    passages = []
    for file in files:
        try:
            text = file.read_text(encoding="utf-8-sig")
        except (UnicodeDecodeError, OSError) as error:
            sys.exit(f"{file} cannot be read as UTF-8 text: {error}")
        passages += [
            Passage(file.relative_to(folder), part) for part in textwrap.wrap(text, PASSAGE_CHARACTERS)
        ]
    return passages


def embed(url: str, texts: list[str]) -> list[list[float]]:
    batches = [texts[first : first + BATCH] for first in range(0, len(texts), BATCH)]
    replies = [
        post(f"{url}/v1/embeddings", model="embedder", input=batch, truncate=True) for batch in batches
    ]
    return [entry["embedding"] for reply in replies for entry in reply["data"]]


def find(url: str, question: str, passages: list[Passage]) -> list[Passage]:
    query, *vectors = embed(url, [question, *(passage.text for passage in passages)])
    likeness = [sum(a * b for a, b in zip(query, vector, strict=True)) for vector in vectors]
    nearest = [
        passage for _, passage in sorted(zip(likeness, passages, strict=True), reverse=True)[:CANDIDATES]
    ]
    documents = [passage.text for passage in nearest]
    ranking = post(
        f"{url}/v1/rerank", model="reranker", query=question, documents=documents, top_n=SHOWN, truncate=True
    )
    return [nearest[result["index"]] for result in ranking["results"]]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("question")
    parser.add_argument("--url", default="http://127.0.0.1:8080")
    arguments = parser.parse_args()
    passages = read_passages(arguments.folder)
    if not passages:
        sys.exit(f"{arguments.folder} has no text in .txt or .md files")
    best = find(arguments.url, arguments.question, passages)
    context = "\n\n".join(passage.text for passage in best)
    message = {"role": "user", "content": f"{context}\n\nAnswer from the text above: {arguments.question}"}
    reply = post(
        f"{arguments.url}/v1/chat/completions",
        model="chat",
        messages=[message],
        temperature=0,
        max_tokens=300,
    )
    print(reply["choices"][0]["message"]["content"])
    print("\nSources:", *dict.fromkeys(passage.file.as_posix() for passage in best))


if __name__ == "__main__":
    main()
