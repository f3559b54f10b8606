"""The training-time test: a head drafts several tokens from every row, each step on its own last output."""

from collections.abc import Iterator, Sequence

import torch
from answers import Answer
from head import Context, Head
from torch import Tensor

STEP_WEIGHTS = (1.0, 0.5, 0.25)  # steeper than EAGLE-3's 0.8: on a CPU few trees go deep
# The share of the last step's rows that each step takes. A row's later steps touch no other row, so a
# sample of them leaves the loss unbiased, and three steps cost little more than one.
SAMPLED_SHARES = (1.0, 0.35, 0.4)
ALL_ROWS = (1.0, 1.0, 1.0)


class Batch:
    """Answers laid end to end. Row t pairs the features of token t with token t + 1 and its teacher."""

    def __init__(self, answers: Sequence[Answer], device: torch.device) -> None:
        def join(parts: list[Tensor]) -> Tensor:
            return torch.cat(parts).to(device)

        self.sizes = [len(answer.tokens) - 1 for answer in answers]
        self.features = join([answer.features()[:-1] for answer in answers]).float()
        self.tokens = join([answer.tokens[1:] for answer in answers])
        self.teacher_tokens = join([answer.teacher_tokens[1:] for answer in answers])
        self.teacher_odds = join([answer.teacher_odds[1:] for answer in answers])
        self.positions = join([torch.arange(size) for size in self.sizes])
        self.rows_left = join([torch.arange(size).flip(0) for size in self.sizes])
        answered = [torch.arange(1, len(answer.tokens)) >= answer.prompt_size for answer in answers]
        self.answer_rows = join(answered).nonzero()[:, 0]


def unroll(head: Head, batch: Batch, shares: Sequence[float]) -> Iterator[tuple[Tensor, Tensor]]:
    """Each step's logits, and the rows of their teachers. A prompt's rows give only keys and values."""
    pairs = head.pair(batch.tokens, head.fuse(batch.features))
    context = Context(*head.keys_and_values(pairs, batch.positions), batch.sizes)
    rows = batch.answer_rows
    states = head.layer(pairs[rows], batch.positions[rows], rows, context)
    yield head.logits(states), rows
    for step, share in enumerate(shares[1:], 1):
        kept = (batch.rows_left[rows] >= step) & (torch.rand(len(rows), device=rows.device) < share)
        rows = rows[kept]
        if len(rows) == 0:
            return
        pairs, positions = head.pair(batch.tokens[rows + step], states[kept]), batch.positions[rows] + step
        context.own = [(keys[:, kept], values[:, kept]) for keys, values in context.own]
        context.own.append(head.keys_and_values(pairs, positions))
        states = head.layer(pairs, positions, rows, context)
        yield head.logits(states), rows + step


def loss(head: Head, batch: Batch) -> Tensor:
    """Cross-entropy with the teacher inside the draft vocabulary, on rows whose likeliest token is in it."""
    total = torch.zeros((), device=batch.tokens.device)
    for step, (logits, rows) in enumerate(unroll(head, batch, SAMPLED_SHARES)):
        places = head.logit_of[batch.teacher_tokens[rows]]
        odds = batch.teacher_odds[rows] * (places >= 0) * (places[:, :1] >= 0)
        odds = odds / odds.sum(1, keepdim=True).clamp(min=1e-9)
        entropy = -(odds * logits.log_softmax(1).gather(1, places.clamp(min=0))).sum(1).mean()
        total = total + STEP_WEIGHTS[step] * entropy
    return total


@torch.no_grad()
def acceptance(head: Head, answers: Sequence[Answer], device: torch.device) -> list[float]:
    """For each step, how often the head's likeliest token is the model's, if the text before was right."""
    hits, tries = [0] * len(ALL_ROWS), [0] * len(ALL_ROWS)
    for first in range(0, len(answers), 4):
        batch = Batch(answers[first : first + 4], device)
        for step, (logits, rows) in enumerate(unroll(head, batch, ALL_ROWS)):
            hits[step] += int((head.tokens[logits.argmax(1)] == batch.teacher_tokens[rows, 0]).sum())
            tries[step] += len(rows)
    return [hit / max(count, 1) for hit, count in zip(hits, tries, strict=True)]


def bigram_acceptance(table: dict[int, int], answers: Sequence[Answer]) -> float:
    hits = sum(
        table.get(token) == best
        for answer in answers
        for token, best in zip(
            answer.tokens[answer.prompt_size :].tolist(),
            answer.teacher_tokens[answer.prompt_size :, 0].tolist(),
            strict=True,
        )
    )
    return float(hits / sum(map(len, answers)))
