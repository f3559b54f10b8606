"""Writes a store in Ollama's format. tests/server/test_real_ollama.py compares it with Ollama's own."""

import hashlib
import json

LAYER = "application/vnd.ollama.image."


def add_model(store, name, gguf, **layers):
    """`name` is NAME:TAG, with or without a namespace. Each further layer is bytes, a text, or else JSON."""
    contents = {"model": gguf.read_bytes()} | {
        kind: value
        if isinstance(value, bytes)
        else (value if isinstance(value, str) else json.dumps(value)).encode()
        for kind, value in layers.items()
    }
    (store / "blobs").mkdir(parents=True, exist_ok=True)
    entries = []
    for kind, data in contents.items():
        digest = hashlib.sha256(data).hexdigest()
        if not (blob := store / "blobs" / f"sha256-{digest}").exists():
            blob.write_bytes(data)
        entries.append({"mediaType": LAYER + kind, "digest": f"sha256:{digest}", "size": len(data)})
    parts = name.replace(":", "/").split("/")
    manifest = store.joinpath("manifests", *["registry.ollama.ai", "library"][: 4 - len(parts)], *parts)
    manifest.parent.mkdir(parents=True, exist_ok=True)
    manifest.write_text(json.dumps({"schemaVersion": 2, "layers": entries}))
    return manifest
