"""EAGLE-3's training-time test: it drafts several tokens from each row, feeding on its own output."""

from collections.abc import Iterator, Sequence

import torch
from answers import Answer
from head import Context, Head
from torch import Tensor

# The loss's weight at each draft depth. It falls faster than EAGLE-3's factor of 0.8, because on a CPU few
# draft trees go deep.
DEPTH_WEIGHTS = (1.0, 0.5, 0.25)
# The share of the previous depth's rows that each depth continues. One row's draft affects no other row, so
# sampling rows leaves the loss unbiased, and three depths cost little more than one.
SAMPLED_SHARES = (1.0, 0.35, 0.4)
ALL_ROWS = (1.0, 1.0, 1.0)
EVALUATION_BATCH = 4  # In answers.


class Batch:
    """Concatenated answers. Row t has token t's features, token t + 1, and the teacher's next tokens."""

    def __init__(self, answers: Sequence[Answer], device: torch.device) -> None:
        def join(parts: list[Tensor]) -> Tensor:
            return torch.cat(parts).to(device)

        self.sizes = [len(answer.tokens) - 1 for answer in answers]
        self.features = join([answer.features()[:-1] for answer in answers]).float()
        self.tokens = join([answer.tokens[1:] for answer in answers])
        self.teacher_tokens = join([answer.teacher_tokens[1:] for answer in answers])
        self.teacher_probs = join([answer.teacher_probs[1:] for answer in answers])
        self.positions = join([torch.arange(size) for size in self.sizes])
        self.rows_left = join([torch.arange(size).flip(0) for size in self.sizes])
        answered = [torch.arange(1, len(answer.tokens)) >= answer.prompt_size for answer in answers]
        self.answer_rows = join(answered).nonzero()[:, 0]


def unroll(head: Head, batch: Batch, shares: Sequence[float]) -> Iterator[tuple[Tensor, Tensor]]:
    """Yields each depth's logits with the rows of their targets. Prompt rows give only keys and values."""
    pairs = head.pair(batch.tokens, head.fuse(batch.features))
    context = Context(*head.keys_and_values(pairs, batch.positions), batch.sizes)
    rows = batch.answer_rows
    states = head.layer(pairs[rows], batch.positions[rows], rows, context)
    yield head.logits(states), rows
    for depth, share in enumerate(shares[1:], 1):
        kept = (batch.rows_left[rows] >= depth) & (torch.rand(len(rows), device=rows.device) < share)
        rows = rows[kept]
        if len(rows) == 0:
            return
        pairs, positions = head.pair(batch.tokens[rows + depth], states[kept]), batch.positions[rows] + depth
        context.drafted = [(keys[:, kept], values[:, kept]) for keys, values in context.drafted]
        context.drafted.append(head.keys_and_values(pairs, positions))
        states = head.layer(pairs, positions, rows, context)
        yield head.logits(states), rows + depth


def loss(head: Head, batch: Batch) -> Tensor:
    """Cross-entropy against the teacher within the draft vocabulary, on rows whose top-1 token is in it."""
    total = torch.zeros((), device=batch.tokens.device)
    for depth, (logits, rows) in enumerate(unroll(head, batch, SAMPLED_SHARES)):
        draft_ids = head.draft_id_of[batch.teacher_tokens[rows]]
        probs = batch.teacher_probs[rows] * (draft_ids >= 0) * (draft_ids[:, :1] >= 0)
        probs = probs / probs.sum(1, keepdim=True).clamp(min=1e-9)
        entropy = -(probs * logits.log_softmax(1).gather(1, draft_ids.clamp(min=0))).sum(1).mean()
        total = total + DEPTH_WEIGHTS[depth] * entropy
    return total


@torch.no_grad()
def acceptance(head: Head, answers: Sequence[Answer], device: torch.device) -> list[float]:
    """For each depth, how often the draft's top-1 token is the teacher's, given the true earlier tokens."""
    hits, tries = [0] * len(ALL_ROWS), [0] * len(ALL_ROWS)
    for first in range(0, len(answers), EVALUATION_BATCH):
        batch = Batch(answers[first : first + EVALUATION_BATCH], device)
        for depth, (logits, rows) in enumerate(unroll(head, batch, ALL_ROWS)):
            hits[depth] += int((head.tokens[logits.argmax(1)] == batch.teacher_tokens[rows, 0]).sum())
            tries[depth] += len(rows)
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
