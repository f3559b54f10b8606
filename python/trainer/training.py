"""The training loop for an EAGLE-3 head, with its learning-rate schedule, checkpoint and output files."""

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

RESULTS = ("model.safetensors", "config.json", "report.json")
DRAFT_VOCABULARY = 8192
HELD_OUT_TOKENS = 8000  # Evaluation is kept small, because it spends the time budget too.
EVALUATIONS = 6
SECONDS_BETWEEN_SAVES = 120
SECONDS_BETWEEN_LINES = 15
INITIALISATION_ANSWERS = 16  # The feature scales are measured on this many answers.
CPU_BATCH_TOKENS = 640
GPU_BATCH_TOKENS = 4096

BASE_LEARNING_RATE = 0.025  # It is divided by the square root of the hidden size.
MAX_LEARNING_RATE = 3e-3
WARMUP_STEPS = 30
DECAY_SHARE = 0.6  # The learning rate decays over this last share of the time budget.
MATRIX_WEIGHT_DECAY = 0.1
MAX_GRADIENT_NORM = 0.5


class TrainingError(Exception):
    pass


def replace_file(path: Path, data: bytes) -> None:
    partial = path.with_name(path.name + ".octavo-tmp")
    with partial.open("wb") as file:
        file.write(data)
        file.flush()
        os.fsync(file.fileno())
    partial.replace(path)


def modification_times(folder: Path) -> dict[str, int]:
    return {name: (folder / name).stat().st_mtime_ns for name in RESULTS if (folder / name).exists()}


def take_tokens(answers: Iterator[Answer], tokens: int) -> list[Answer]:
    taken = []
    for answer in answers:
        taken.append(answer)
        tokens -= len(answer)
        if tokens <= 0:
            break
    return taken


def learning_rate_factor(share: float, step: int) -> float:
    """Linear warm-up, a plateau, and linear decay to zero. `share` is how much of the time is spent."""
    return min((step + 1) / WARMUP_STEPS, 1.0, max(1 - share, 0) / DECAY_SHARE)


def bfloat16_is_faster(device: torch.device, hidden: int) -> bool:
    """It is slower where it is emulated, and on small matrices, since each new shape compiles a kernel."""
    width = min(hidden, 1024)

    def seconds(dtype: torch.dtype) -> float:
        weights, rows = torch.ones(2 * width, width, dtype=dtype), iter(range(300, 305))
        return min(timeit.repeat(lambda: weights.new_ones(next(rows), width) @ weights.T, number=1, repeat=5))

    return device.type == "cpu" and seconds(torch.bfloat16) < 0.8 * seconds(torch.float32)


class Training:
    def __init__(self, folder: Path, device: torch.device) -> None:
        self.folder, self.device = folder, device
        self.checkpoint = folder / "training/checkpoint.safetensors"
        # The engine has checked that any results here are an earlier run's. Training takes long, though.
        self.earlier_results = modification_times(folder)
        self.answers = answers = Answers(folder / "training")
        if not answers.training or not answers.held_out:
            raise TrainingError("the model's answers are empty; give other prompts, and a new folder")
        self.held_out = take_tokens(iter(answers.held_out), HELD_OUT_TOKENS)
        self.progress: dict[str, Any] = {"seconds": 0.0, "steps": 0, "tokens": 0, "history": []}

        torch.manual_seed(0)
        saved = safetensors.torch.load(self.checkpoint.read_bytes()) if self.checkpoint.exists() else {}
        tokens = saved["head.tokens"] if saved else answers.most_frequent_tokens(DRAFT_VOCABULARY)
        self.head = Head(answers.embedding, answers.lm_head, tokens, len(answers.layers))
        if not saved:
            self.head.initialise(
                answers.norm,
                torch.cat([a.features() for a in answers.training[:INITIALISATION_ANSWERS]]).float(),
            )
        self.head.to(device)
        self.mixed_precision = bfloat16_is_faster(device, self.head.hidden)
        self.peak_learning_rate = min(BASE_LEARNING_RATE / self.head.hidden**0.5, MAX_LEARNING_RATE)
        groups = [
            {"params": [p for p in self.head.parameters() if p.ndim == ndim], "weight_decay": decay}
            for ndim, decay in [(2, MATRIX_WEIGHT_DECAY), (1, 0.0)]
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
        generator = random.Random(self.progress["steps"])
        while True:
            yield from generator.sample(self.answers.training, len(self.answers.training))

    def _step(self, answers: list[Answer], share: float) -> float:
        for group in self.optimizer.param_groups:
            group["lr"] = self.peak_learning_rate * learning_rate_factor(share, self.progress["steps"])
        with torch.autocast("cpu", torch.bfloat16, enabled=self.mixed_precision):
            loss = unrolling.loss(self.head, unrolling.Batch(answers, self.device))
        if not loss.isfinite():
            raise TrainingError(
                "the loss is not a number; the model or the data is damaged, so use a new folder"
            )
        self.optimizer.zero_grad()
        loss.backward()
        torch.nn.utils.clip_grad_norm_(self.head.parameters(), MAX_GRADIENT_NORM)
        self.optimizer.step()
        self.progress["steps"] += 1
        self.progress["tokens"] += sum(map(len, answers))
        return float(loss.detach())

    def _evaluate(self) -> None:
        rates = unrolling.acceptance(self.head, self.held_out, self.device)
        self.progress["history"].append({"training_tokens": self.progress["tokens"], "acceptance": rates})
        shown = ", ".join(f"{rate:.1%}" for rate in rates)
        print(f"held-out acceptance after {self.progress['tokens']} tokens: {shown}", file=sys.stderr)

    def run(self, seconds: float, signals: list[int]) -> None:
        """Trains until `seconds` are spent, counting earlier runs, or a signal is added to `signals`."""
        progress, shuffled = self.progress, self._shuffled()
        batch_tokens = CPU_BATCH_TOKENS if self.device.type == "cpu" else GPU_BATCH_TOKENS
        began = time.monotonic() - progress["seconds"]
        saved_at = shown_at = progress["seconds"]
        while progress["steps"] == 0 or (progress["seconds"] < seconds and not signals):
            before = progress["seconds"] / seconds
            loss = self._step(take_tokens(shuffled, batch_tokens), before)
            now = progress["seconds"] = time.monotonic() - began
            if int(now / seconds * EVALUATIONS) > int(before * EVALUATIONS) or now >= seconds:
                self._evaluate()
            if now - shown_at >= SECONDS_BETWEEN_LINES:
                shown_at = now
                spent = f"{now / seconds:.0%} ({now:.0f} of {seconds:.0f} s)"
                print(f"training: {spent}, {progress['tokens']} tokens, loss {loss:.2f}", file=sys.stderr)
            if now - saved_at >= SECONDS_BETWEEN_SAVES:
                saved_at = now
                self.save()
        self.save()

    def publish(self) -> dict[str, Any]:
        """Writes the trained EAGLE-3 head and its report, and returns the report."""
        if changed := dict(modification_times(self.folder).items() - self.earlier_results.items()):
            path = self.folder / min(changed)
            raise TrainingError(f"something else has written {path}; move it away, and run this again")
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
        self.earlier_results = modification_times(self.folder)
        return report
