import os
from collections import abc
from typing import Any, Literal, Self, TypeAlias, TypedDict, Unpack, overload

import numpy as np
from numpy.typing import NDArray

__all__ = ["Engine", "Error", "Generation", "Piece", "Sequence", "Stream", "Tokenizer", "__version__"]
__version__: str

_Path: TypeAlias = str | os.PathLike[str]
_Floats: TypeAlias = NDArray[np.float32]
_Numbers: TypeAlias = abc.Sequence[int] | NDArray[np.integer[Any]]
_Objects: TypeAlias = list[dict[str, Any]]
# Plain text, messages for the chat template, or token ids.
_Prompt: TypeAlias = str | _Objects | _Numbers

class _GenerateOptions(TypedDict, total=False):
    """A keyword that is left out, or None, takes the model's default."""

    max_tokens: int | None
    temperature: float | None
    top_k: int | None
    top_p: float | None
    min_p: float | None
    repetition_penalty: float | None
    presence_penalty: float | None
    frequency_penalty: float | None
    repeat_last_n: int | None
    typical_p: float | None
    xtc_probability: float | None
    xtc_threshold: float | None
    dry_multiplier: float | None
    dry_base: float | None
    dry_allowed_length: int | None
    dry_penalty_last_n: int | None
    dry_sequence_breakers: abc.Sequence[str] | None
    seed: int | None
    stop: str | abc.Sequence[str] | None
    ignore_end_tokens: bool | None
    logit_bias: dict[int, float] | None
    top_logprobs: int | None
    json_schema: dict[str, Any] | str | None
    cache_salt: str | None
    adapter: str | None
    pictures: abc.Iterable[object] | None
    caller: str | None
    shared_tokens: int | None
    retention: Literal["disk", "memory", "none"] | None
    thinking_start: str | None
    thinking_end: str | None
    thinking_budget: int | None
    grammar: str | None
    shown_markers: abc.Sequence[str] | None
    dense: bool | None

class Error(RuntimeError):
    kind: Literal[
        "invalid_argument",
        "invalid_input",
        "context_exceeded",
        "bad_file",
        "io",
        "network",
        "out_of_memory",
        "internal",
    ]

class Piece:
    @property
    def token(self) -> int: ...
    @property
    def logprob(self) -> float: ...
    @property
    def text(self) -> str:
        """Empty while a part of a character, or the start of a stop string, is held back."""
    @property
    def alternatives(self) -> list[tuple[int, float]]: ...

class Generation:
    @property
    def text(self) -> str: ...
    @property
    def tokens(self) -> list[int]:
        """The generated tokens, including the end token if there is one."""
    @property
    def logprobs(self) -> list[float]: ...
    @property
    def alternatives(self) -> list[list[tuple[int, float]]]:
        """For each token, the likeliest `top_logprobs` with their log-probabilities."""
    @property
    def finish_reason(self) -> Literal["stop", "length", "cancelled"]: ...
    @property
    def prompt_tokens(self) -> int: ...
    @property
    def cached_tokens(self) -> int: ...
    @property
    def replayed_tokens(self) -> int: ...
    @property
    def drafted_tokens(self) -> int: ...
    @property
    def prefill_ms(self) -> float: ...
    @property
    def decode_ms(self) -> float: ...
    @property
    def density(self) -> float: ...
    @property
    def seed(self) -> int:
        """With this seed, the same request gives the same answer again."""

class Stream:
    """An answer, token by token. Closing or dropping it cancels the rest."""

    def __iter__(self) -> Self: ...
    def __next__(self) -> Piece: ...
    def __enter__(self) -> Self: ...
    def __exit__(self, *exception: object) -> None: ...
    def close(self) -> None: ...
    def result(self) -> Generation:
        """Waits for the answer to end, and returns all of it."""

class Tokenizer:
    def __init__(self, model: _Path, **options: object) -> None: ...
    def encode(self, text: str) -> list[int]:
        """Adds no BOS. A special token's name in the text becomes that token."""
    def encode_prompt(self, text: str) -> list[int]:
        """Adds the tokens that the model expects around plain text, such as BOS."""
    def decode(self, tokens: _Numbers) -> str: ...
    def encode_chat(
        self,
        messages: _Objects,
        tools: _Objects | None = None,
        add_generation_prompt: bool = True,
        **variables: object,
    ) -> list[int]:
        """Messages and tools are in OpenAI's form. Special tokens' names in them stay text."""
    def render_chat(
        self,
        messages: _Objects,
        tools: _Objects | None = None,
        add_generation_prompt: bool = True,
        **variables: object,
    ) -> str: ...

class Sequence:
    """Tokens and their KV in an engine's cache. One thread or stream uses it at a time."""

    def __len__(self) -> int: ...
    @property
    def tokens(self) -> list[int]: ...
    @overload
    def append(self, tokens: str | _Numbers) -> None:
        """Runs the model on the tokens. A text is encoded without BOS."""
    @overload
    def append(self, tokens: str | _Numbers, layers: _Numbers) -> _Floats:
        """Also returns the new tokens' features."""
    def logits(self) -> _Floats:
        """The logits of the next token."""
    def features(self, layers: _Numbers, first: int = 0) -> _Floats:
        """The hidden states that enter the given layers, as [tokens from `first`, layers, hidden size]."""
    def generate(self, **options: Unpack[_GenerateOptions]) -> Generation: ...
    def stream(self, **options: Unpack[_GenerateOptions]) -> Stream:
        """The sequence keeps the tokens that were taken from the stream."""
    def fork(self) -> Sequence: ...
    def rewind(self, size: int) -> None: ...
    def reset(self) -> None: ...
    def append_tree(self, tokens: _Numbers, parents: _Numbers) -> _Floats:
        """Returns logits as [tokens, vocabulary]. A parent is an earlier index, or -1 for the root."""
    def accept(self, path: _Numbers) -> None: ...
    def reorder(self, sources: _Numbers, destinations: _Numbers) -> None: ...
    def save(self, path: _Path) -> None: ...
    def load(self, path: _Path) -> None: ...

class Engine:
    """A loaded model and its KV cache. Any number of threads may call it at once."""

    def __init__(self, model: _Path, **options: object) -> None:
        """`model` is a folder, a GGUF file or a hub name. `help(Engine)` lists the options."""
    @property
    def tokenizer(self) -> Tokenizer: ...
    @property
    def context(self) -> int: ...
    @property
    def vocabulary_size(self) -> int: ...
    def info(self) -> dict[str, Any]: ...
    def generate(self, prompt: _Prompt, **options: Unpack[_GenerateOptions]) -> Generation: ...
    def generate_many(
        self, prompt: _Prompt, samples: int, **options: Unpack[_GenerateOptions]
    ) -> list[Generation]: ...
    def stream(self, prompt: _Prompt, **options: Unpack[_GenerateOptions]) -> Stream: ...
    def score(self, text: _Prompt, first: int = 1) -> _Floats:
        """The log-probability of each token from `first` on."""
    def embed(
        self,
        texts: abc.Iterable[_Prompt],
        dimensions: int | None = None,
        *,
        truncate: bool = False,
        prompt_name: str | None = None,
    ) -> _Floats:
        """A vector for each text. With `truncate`, a text that is too long is cut, and a warning names it."""
    def rerank(
        self,
        query: str,
        documents: abc.Sequence[str],
        *,
        truncate: bool = False,
        instruction: str | None = None,
    ) -> _Floats:
        """A score for each document. The higher it is, the more relevant the document."""
    def sequence(self) -> Sequence: ...
