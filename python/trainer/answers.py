"""Reads the training data that the engine generated. docs/training.md describes the files."""

import json
from dataclasses import dataclass
from pathlib import Path

import torch
from safetensors import safe_open
from torch import Tensor


@dataclass(frozen=True)
class Answer:
    """A prompt and its answer. The teacher is the target model, and its row t predicts token t + 1."""

    file: Path
    start: int  # The index of its first row in `file`.
    prompt_size: int
    tokens: Tensor  # [rows]
    teacher_tokens: Tensor  # [rows, k]: the teacher's top-k next tokens.
    teacher_probs: Tensor  # [rows, k]: their probabilities.

    def __len__(self) -> int:
        """The number of answer tokens, which are the rows that the loss is computed on."""
        return len(self.tokens) - self.prompt_size

    def features(self) -> Tensor:
        """The hidden states, [rows, layers, hidden]. They are most of the data, so they stay on disk."""
        with safe_open(self.file, "pt") as file:
            return file.get_slice("features")[self.start : self.start + len(self.tokens)]


class Answers:
    def __init__(self, folder: Path) -> None:
        index = json.loads((folder / "index.json").read_text(encoding="utf-8"))
        self.model: str = index["model"]
        self.layers: list[int] = index["layers"]
        self.training: list[Answer] = []
        self.held_out: list[Answer] = []
        for batch in range(index["batches"]):
            self._read(folder / f"batch-{batch:05}.safetensors")
        with safe_open(folder / "target.safetensors", "pt") as target:
            self.norm: Tensor = target.get_tensor("norm")
            self.embedding: Tensor = target.get_tensor("embedding")
            names = target.keys()
            self.lm_head: Tensor = target.get_tensor("head") if "head" in names else self.embedding

    def _read(self, path: Path) -> None:
        with safe_open(path, "pt") as file:
            tokens, top_k = file.get_tensor("tokens").long(), file.get_tensor("teacher_tokens").long()
            probs = file.get_tensor("teacher_logprobs").exp()
            start = 0
            for size, prompt_size, held_out in file.get_tensor("answers").tolist():
                rows = slice(start, start + size)
                answer = Answer(path, start, prompt_size, tokens[rows], top_k[rows], probs[rows])
                if len(answer) > 0:
                    (self.held_out if held_out else self.training).append(answer)
                start += size

    def most_frequent_tokens(self, count: int) -> Tensor:
        """The `count` tokens with the most teacher probability, sampled or not, sorted by id."""
        mass = torch.zeros(len(self.embedding))
        for answer in self.training:
            rows = slice(answer.prompt_size, None)
            mass.index_add_(0, answer.teacher_tokens[rows].flatten(), answer.teacher_probs[rows].flatten())
        return mass.argsort(descending=True, stable=True)[:count].sort().values

    def bigrams(self) -> dict[int, int]:
        """The baseline drafter: maps each token to the teacher's most frequent top-1 token after it."""
        pairs = [
            torch.stack([answer.tokens, answer.teacher_tokens[:, 0]], 1)[answer.prompt_size :]
            for answer in self.training
        ]
        distinct, counts = torch.cat(pairs).unique(dim=0, return_counts=True)
        return dict(distinct[counts.argsort(stable=True)].tolist())
