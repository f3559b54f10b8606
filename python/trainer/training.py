"""One head's training: its schedule, its checkpoint and its published files."""

import json
import os
import random
import sys
import time
import timeit
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import safetensors.torch
import torch
import unrolling
from answers import Answer, Answers
from head import Head

DRAFT_VOCABULARY = 8192
HELD_OUT_TOKENS = 8000  # measuring takes from the budget
REPORTS = 6
SECONDS_BETWEEN_SAVES = 120
SECONDS_BETWEEN_LINES = 15


class TrainingError(Exception):
    pass


def replace_file(path: Path, data: bytes) -> None:
    partial = path.with_name(path.name + ".partial")
    with partial.open("wb") as file:
        file.write(data)
        file.flush()
        os.fsync(file.fileno())
    partial.replace(path)


def take_tokens(answers: Iterator[Answer], tokens: int) -> list[Answer]:
    taken = []
    for answer in answers:
        taken.append(answer)
        tokens -= len(answer)
        if tokens <= 0:
            break
    return taken


def rate_factor(share: float, step: int) -> float:
    """Up over the first steps, level, then down to nothing as the time runs out."""
    return min((step + 1) / 30, 1.0, max(1 - share, 0) / 0.6)


def bfloat16_pays(device: torch.device, hidden: int) -> bool:
    """Not where the processor emulates it, nor for a narrow head: each new shape compiles a kernel."""
    width = min(hidden, 1024)

    def seconds(dtype: torch.dtype) -> float:
        weights, rows = torch.ones(2 * width, width, dtype=dtype), iter(range(300, 305))
        return min(timeit.repeat(lambda: weights.new_ones(next(rows), width) @ weights.T, number=1, repeat=5))

    return device.type == "cpu" and seconds(torch.bfloat16) < 0.8 * seconds(torch.float32)


class Training:
    def __init__(self, folder: Path, device: torch.device) -> None:
        self.folder, self.device = folder, device
        self.checkpoint = folder / "training/checkpoint.safetensors"
        self.answers = answers = Answers(folder / "training")
        if not answers.training or not answers.held_out:
            raise TrainingError("the model's answers are empty; give other prompts, and a new folder")
        self.held_out = take_tokens(iter(answers.held_out), HELD_OUT_TOKENS)
        self.progress: dict[str, Any] = {"seconds": 0.0, "steps": 0, "tokens": 0, "history": []}

        torch.manual_seed(0)
        saved = safetensors.torch.load(self.checkpoint.read_bytes()) if self.checkpoint.exists() else {}
        tokens = saved["head.tokens"] if saved else answers.commonest_tokens(DRAFT_VOCABULARY)
        self.head = Head(answers.embedding, answers.output_rows, tokens, len(answers.layers))
        if not saved:
            self.head.start_from(
                answers.norm, torch.cat([a.features() for a in answers.training[:16]]).float()
            )
        self.head.to(device)
        self.mixed_precision = bfloat16_pays(device, self.head.hidden)
        self.peak_rate = min(0.025 / self.head.hidden**0.5, 3e-3)
        groups = [
            {"params": [p for p in self.head.parameters() if p.ndim == ndim], "weight_decay": decay}
            for ndim, decay in [(2, 0.1), (1, 0.0)]
        ]
        self.optimizer = torch.optim.AdamW(groups, betas=(0.9, 0.95), fused=True)
        if saved:
            self._restore(saved)

    def _restore(self, saved: dict[str, torch.Tensor]) -> None:
        self.progress = json.loads(bytes(saved["progress"].tolist()))
        self.head.load_state_dict({name: saved[f"head.{name}"] for name in self.head.state_dict()})
        for name, parameter in self.head.named_parameters():
            moments = {
                key: saved[f"{key}.{name}"].to(self.device) for key in ("step", "exp_avg", "exp_avg_sq")
            }
            self.optimizer.state[parameter] = moments

    def save(self) -> None:
        tensors = {f"head.{name}": value for name, value in self.head.state_dict().items()}
        for name, parameter in self.head.named_parameters():
            tensors |= {f"{key}.{name}": value for key, value in self.optimizer.state[parameter].items()}
        tensors["progress"] = torch.tensor(list(json.dumps(self.progress).encode()), dtype=torch.uint8)
        replace_file(self.checkpoint, safetensors.torch.save({name: t.cpu() for name, t in tensors.items()}))

    def _shuffled(self) -> Iterator[Answer]:
        chance = random.Random(self.progress["steps"])
        while True:
            yield from chance.sample(self.answers.training, len(self.answers.training))

    def _step(self, answers: list[Answer], share: float) -> float:
        for group in self.optimizer.param_groups:
            group["lr"] = self.peak_rate * rate_factor(share, self.progress["steps"])
        with torch.autocast("cpu", torch.bfloat16, enabled=self.mixed_precision):
            loss = unrolling.loss(self.head, unrolling.Batch(answers, self.device))
        if not loss.isfinite():
            raise TrainingError(
                "the loss is not a number; the model or the data is damaged, so use a new folder"
            )
        self.optimizer.zero_grad()
        loss.backward()
        torch.nn.utils.clip_grad_norm_(self.head.parameters(), 0.5)
        self.optimizer.step()
        self.progress["steps"] += 1
        self.progress["tokens"] += sum(map(len, answers))
        return float(loss.detach())

    def _measure(self) -> None:
        rates = unrolling.acceptance(self.head, self.held_out, self.device)
        self.progress["history"].append({"training_tokens": self.progress["tokens"], "acceptance": rates})
        shown = ", ".join(f"{rate:.1%}" for rate in rates)
        print(f"held-out acceptance after {self.progress['tokens']} tokens: {shown}", file=sys.stderr)

    def run(self, seconds: float, stopping: list[int]) -> None:
        """Until `seconds` are spent over all runs, or `stopping` gets an entry."""
        progress, shuffled = self.progress, self._shuffled()
        began = time.monotonic() - progress["seconds"]
        saved_at = shown_at = progress["seconds"]
        while progress["steps"] == 0 or (progress["seconds"] < seconds and not stopping):
            before = progress["seconds"] / seconds
            loss = self._step(take_tokens(shuffled, 640 if self.device.type == "cpu" else 4096), before)
            now = progress["seconds"] = time.monotonic() - began
            if int(now / seconds * REPORTS) > int(before * REPORTS) or now >= seconds:
                self._measure()
            if now - shown_at >= SECONDS_BETWEEN_LINES:
                shown_at = now
                spent = f"{now / seconds:.0%} ({now:.0f} of {seconds:.0f} s)"
                print(f"training: {spent}, {progress['tokens']} tokens, loss {loss:.2f}", file=sys.stderr)
            if now - saved_at >= SECONDS_BETWEEN_SAVES:
                saved_at = now
                self.save()
        self.save()

    def publish(self) -> dict[str, Any]:
        """Writes the head, and returns its report."""
        bigrams = self.answers.bigrams()
        report = {
            "written_tokens": sum(map(len, self.answers.training)),
            "held_out_tokens": sum(map(len, self.held_out)),
            "training_seconds": self.progress["seconds"],
            "bigram_acceptance": unrolling.bigram_acceptance(bigrams, self.held_out),
            "history": self.progress["history"],
        }
        weights = safetensors.torch.save(self.head.published_tensors(), {"format": "pt"})
        replace_file(self.folder / "model.safetensors", weights)
        config = self.head.published_config(self.answers.model, self.answers.layers)
        for name, value in {
            "config.json": config,
            "report.json": report,
            "training/bigrams.json": bigrams,
        }.items():
            replace_file(self.folder / name, json.dumps(value, indent=1).encode())
        return report
