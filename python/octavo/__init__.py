"""Octavo runs large language models on the machine that you already have. The stubs describe each call."""

import os

import certifi

from octavo._core import (
    Cancel,
    Conversation,
    Engine,
    Error,
    Event,
    Generation,
    Generator,
    Piece,
    Sequence,
    Stream,
    Tokenizer,
    __version__,
)

__all__ = [
    "Cancel",
    "Conversation",
    "Engine",
    "Error",
    "Event",
    "Generation",
    "Generator",
    "Piece",
    "Sequence",
    "Stream",
    "Tokenizer",
    "__version__",
]

# The wheel's libcurl looks for certificates where Debian keeps them.
if not os.path.exists("/etc/ssl/certs/ca-certificates.crt"):
    os.environ.setdefault("SSL_CERT_FILE", certifi.where())
