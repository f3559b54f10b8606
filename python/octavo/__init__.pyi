import os
from collections import abc
from typing import Any, Generic, Literal, Self, TypeAlias, TypedDict, Unpack, overload

import numpy as np
from numpy.typing import NDArray
from typing_extensions import Buffer, TypeVar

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
__version__: str

_Path: TypeAlias = str | os.PathLike[str]
_Floats: TypeAlias = NDArray[np.float32]
_Numbers: TypeAlias = abc.Sequence[int] | NDArray[np.integer[Any]]
_Objects: TypeAlias = list[dict[str, Any]]
# Plain text, messages for the chat template, or token ids.
_Prompt: TypeAlias = str | _Objects | _Numbers
# A user's text, a message, several messages, or None to reply to the history as it stands.
_Said: TypeAlias = str | dict[str, Any] | _Objects | None
_Item = TypeVar("_Item", default=Piece)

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
    no_repeat_ngram_size: int | None
    min_new_tokens: int | None
    seed: int | None
    stop: str | abc.Sequence[str] | None
    stop_token_ids: _Numbers | set[int] | None
    keep_stop_string: bool | None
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
    regex: str | None
    shown_markers: abc.Sequence[str] | None
    dense: bool | None
    on_prefill: abc.Callable[[int, int], object] | None
    cancel: Cancel | None

class _ReplyOptions(_GenerateOptions, total=False):
    thinking: bool | None
    tool_choice: Literal["auto", "none", "required"] | None
    parallel_calls: bool | None

class _PromptOptions(_ReplyOptions, total=False):
    """These, and those of a reply, need a list of messages as the prompt."""

    tools: _Objects | None
    template_variables: dict[str, Any] | None

class _BeamOptions(_PromptOptions, total=False):
    beams: int | None
    length_penalty: float | None
    early_stopping: bool | Literal["never"] | None

class Cancel:
    """Ends every call that gets it as `cancel`, a load too. Any thread may use it."""

    def __init__(self) -> None: ...
    def cancel(self) -> None: ...
    @property
    def cancelled(self) -> bool: ...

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
        "cancelled",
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

class Event:
    @property
    def kind(self) -> Literal["text", "thinking", "tool_call"]: ...
    @property
    def text(self) -> str: ...
    @property
    def call(self) -> dict[str, Any] | None:
        """A whole call, in OpenAI's form."""

class Generation:
    @property
    def text(self) -> str:
        """All that the model wrote, with the markers of its thinking and its calls."""
    @property
    def content(self) -> str:
        """For a chat, the text without the thinking and the calls."""
    @property
    def thinking(self) -> str: ...
    @property
    def tool_calls(self) -> _Objects: ...
    @property
    def unfinished_calls(self) -> _Objects:
        """Those whose arguments are no JSON object, as when the answer is cut off."""
    @property
    def message(self) -> dict[str, Any]:
        """The answer as a message for the history."""
    @property
    def dropped_turns(self) -> int: ...
    @property
    def stop_string(self) -> str: ...
    @property
    def score(self) -> float:
        """Only a beam search sets it."""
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

class Stream(Generic[_Item]):
    """An answer as it is written, for `for` or `async for`. Closing or dropping it cancels the rest."""

    def __iter__(self) -> Self: ...
    def __next__(self) -> _Item: ...
    def __aiter__(self) -> Self: ...
    async def __anext__(self) -> _Item: ...
    async def __aenter__(self) -> Self: ...
    async def __aexit__(self, *exception: object) -> None: ...
    def __enter__(self) -> Self: ...
    def __exit__(self, *exception: object) -> None: ...
    def close(self) -> None: ...
    def cancel(self) -> None:
        """Ends what it is writing. Any thread may call it."""
    def result(self) -> Generation:
        """Waits for the answer to end, and returns all of it."""

class Tokenizer:
    def __init__(self, model: _Path, **options: object) -> None: ...
    def encode(self, text: str) -> list[int]:
        """Adds no BOS. A special token's name in the text becomes that token."""
    def encode_prompt(self, text: str) -> list[int]:
        """Adds the tokens that the model expects around plain text, such as BOS."""
    def encode_text(self, text: str) -> list[int]:
        """As `encode`, but a special token's name stays text."""
    def decode(self, tokens: _Numbers, skip_special_tokens: bool = False) -> str: ...
    def __len__(self) -> int: ...
    def vocabulary(self) -> list[str]:
        """Each token's name, by id."""
    @property
    def special_tokens(self) -> dict[str, int]:
        """Token ids by role, such as "bos", "eos" and "pad"."""
    def is_special(self, token: int) -> bool: ...
    def encode_chat(
        self,
        messages: _Objects,
        tools: _Objects | None = None,
        add_generation_prompt: bool | None = None,
        continue_final_message: bool = False,
        **variables: object,
    ) -> list[int]:
        """Messages and tools are in OpenAI's form. Special tokens' names in them stay text."""
    def render_chat(
        self,
        messages: _Objects,
        tools: _Objects | None = None,
        add_generation_prompt: bool | None = None,
        continue_final_message: bool = False,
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
    def __enter__(self) -> Self: ...
    def __exit__(self, *exception: object) -> None: ...
    def close(self) -> None: ...
    def cancel(self) -> None:
        """Ends what it is writing. Any thread may call it."""

class Generator:
    """An answer that is written step by step. Iterating gives each token's new text."""

    def step(self, tokens: int = 1) -> str:
        """Writes up to this many tokens, and returns the text that is new."""
    def logits(self) -> _Floats:
        """The next token is sampled from what you leave in this array."""
    def force(self, token: int) -> str: ...
    @property
    def done(self) -> bool: ...
    @property
    def text(self) -> str: ...
    @property
    def tokens(self) -> list[int]: ...
    def finish(self) -> Generation: ...
    def __iter__(self) -> Self: ...
    def __next__(self) -> str: ...
    def __enter__(self) -> Self: ...
    def __exit__(self, *exception: object) -> None: ...
    def close(self) -> None: ...
    def cancel(self) -> None:
        """Ends what it is writing. Any thread may call it."""

class Conversation:
    """A chat's history, tools and template variables. To change one of those three, assign to it."""

    messages: abc.Sequence[dict[str, Any]]
    tools: abc.Sequence[dict[str, Any]]
    variables: abc.Mapping[str, Any]
    def send(self, message: _Said = None, **options: Unpack[_ReplyOptions]) -> Generation: ...
    def stream(self, message: _Said = None, **options: Unpack[_ReplyOptions]) -> Stream[Event]: ...
    def add_tool_result(self, call_id: str, result: object) -> None:
        """A result that is no string becomes JSON."""
    @property
    def turns(self) -> int: ...
    def rewind(self, turns: int) -> None: ...
    def fork(self) -> Conversation: ...
    def save(self, path: _Path) -> None: ...
    def load(self, path: _Path) -> None: ...
    def save_kv(self, path: _Path) -> None: ...
    def load_kv(self, path: _Path) -> None: ...
    def __enter__(self) -> Self: ...
    def __exit__(self, *exception: object) -> None: ...
    def close(self) -> None: ...
    def cancel(self) -> None:
        """Ends what it is writing. Any thread may call it."""

class Engine:
    """A loaded model and its KV cache. Any number of threads may call it at once."""

    def __init__(self, model: _Path, **options: object) -> None:
        """`model` is a folder, a GGUF file or a hub name. `help(Engine)` lists the options."""
    @staticmethod
    def from_memory(gguf: Buffer, **options: object) -> Engine:
        """Opens the bytes of a GGUF file, and writes nothing of them to disk."""
    @property
    def tokenizer(self) -> Tokenizer: ...
    @property
    def context(self) -> int: ...
    @property
    def vocabulary_size(self) -> int: ...
    def info(self) -> dict[str, Any]: ...
    def generate(self, prompt: _Prompt, **options: Unpack[_PromptOptions]) -> Generation: ...
    def generate_many(
        self, prompt: _Prompt, samples: int, **options: Unpack[_PromptOptions]
    ) -> list[Generation]: ...
    def generate_batch(
        self, prompts: abc.Iterable[_Prompt], **options: Unpack[_PromptOptions]
    ) -> list[Generation]: ...
    def beam_search(self, prompt: _Prompt, **options: Unpack[_BeamOptions]) -> list[Generation]: ...
    def stream(self, prompt: _Prompt, **options: Unpack[_PromptOptions]) -> Stream: ...
    def generator(self, prompt: _Prompt, **options: Unpack[_PromptOptions]) -> Generator: ...
    def conversation(
        self,
        messages: _Objects | None = None,
        *,
        tools: _Objects | None = None,
        overflow: Literal["refuse", "drop_oldest"] = "refuse",
        tool_format: Literal["hermes", "qwen-xml", "llama3"] | None = None,
        template_variables: dict[str, Any] | None = None,
    ) -> Conversation: ...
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
    def warm_up(
        self,
        *,
        tokens: int | None = None,
        on_progress: abc.Callable[[int, int], object] | None = None,
        cancel: Cancel | None = None,
    ) -> None:
        """Compiles every graph that an answer may need."""
    def trim(self) -> None:
        """Gives the cache's memory back to the system."""
    def cancel(self) -> None:
        """Ends all the answers that are being written. Any thread may call it."""
    def close(self) -> None:
        """Cancels them, and frees the model. It also closes all that was made from this engine."""
    def __enter__(self) -> Self: ...
    def __exit__(self, *exception: object) -> None: ...
