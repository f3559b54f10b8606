"""Reads what the engine wrote. docs/training.md describes the files."""

import json
from dataclasses import dataclass
from pathlib import Path

import torch
from safetensors import safe_open
from torch import Tensor


@dataclass(frozen=True)
class Answer:
    """A prompt and its answer. The teacher's row t is about the token after token t."""

    file: Path
    start: int  # its first row there
    prompt_size: int
    tokens: Tensor  # [rows]
    teacher_tokens: Tensor  # [rows, likeliest]
    teacher_odds: Tensor

    def __len__(self) -> int:
        """The rows that a head learns from."""
        return len(self.tokens) - self.prompt_size

    def features(self) -> Tensor:
        """[rows, layers, hidden]. They are most of the data, so they stay on disk."""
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
            self.output_rows: Tensor = target.get_tensor("head") if "head" in names else self.embedding

    def _read(self, path: Path) -> None:
        with safe_open(path, "pt") as file:
            tokens, likeliest = file.get_tensor("tokens").long(), file.get_tensor("teacher_tokens").long()
            odds = file.get_tensor("teacher_logprobs").exp()
            start = 0
            for size, prompt_size, held_out in file.get_tensor("answers").tolist():
                rows = slice(start, start + size)
                answer = Answer(path, start, prompt_size, tokens[rows], likeliest[rows], odds[rows])
                if len(answer) > 0:
                    (self.held_out if held_out else self.training).append(answer)
                start += size

    def commonest_tokens(self, count: int) -> Tensor:
        """By the teacher's odds, which also count tokens that were never drawn. Sorted by id."""
        mass = torch.zeros(len(self.embedding))
        for answer in self.training:
            rows = slice(answer.prompt_size, None)
            mass.index_add_(0, answer.teacher_tokens[rows].flatten(), answer.teacher_odds[rows].flatten())
        return mass.argsort(descending=True, stable=True)[:count].sort().values

    def bigrams(self) -> dict[int, int]:
        """The baseline: after each token, the one that the model most often put first."""
        pairs = [
            torch.stack([answer.tokens, answer.teacher_tokens[:, 0]], 1)[answer.prompt_size :]
            for answer in self.training
        ]
        different, counts = torch.cat(pairs).unique(dim=0, return_counts=True)
        return dict(different[counts.argsort(stable=True)].tolist())
