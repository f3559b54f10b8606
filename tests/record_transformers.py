"""Runs transformers in float32. As a script, it records a sample of the results in model/recorded.json."""

import json
import tempfile
from pathlib import Path

import newer_models
import numpy as np
import tiny_models

RECORDING = Path(__file__).parent / "model/recorded.json"
DEFAULT_MODEL = "HuggingFaceTB/SmolLM2-360M-Instruct"
POSITIONS = [0, 9, 33, 47]
GREEDY_TOKENS = 64
LONG_PROMPT = np.random.RandomState(1).randint(0, len(tiny_models.PIECES), 600).tolist()
LONG_POSITIONS = [599, 540, 333, 100, 5]
OPTIONS = {
    name: {"context": "256"} for name in ("phi3-longrope", "phi4-mini")
}  # For LongRoPE's long factors.
EMBEDDED = [40, 7, 200, 93, 15]
STORY = (
    "The lighthouse keeper climbed the 214 steps every evening, trimmed the wick, and wrote one line in "
    "the log. On the night of the storm he wrote three, and the last of them, which nobody read for forty "
    "years, said that"
)


def prompt_for(name, folder):
    if name != DEFAULT_MODEL:
        return np.random.RandomState(0).randint(0, len(tiny_models.PIECES), 48).tolist()
    from tokenizers import Tokenizer

    return Tokenizer.from_file(str(Path(folder, "tokenizer.json"))).encode(STORY).ids


def sample(logits):
    """Twelve logits of each row, spread over the vocabulary, and the largest."""
    logits = np.asarray(logits)
    return np.column_stack([logits[:, :: logits.shape[1] // 12 + 1], logits.max(axis=1)])


def run(folder, prompt, greedy_tokens=GREEDY_TOKENS):
    """The logits and hidden states of every position, and the greedy continuation."""
    import torch
    from transformers import AutoModelForCausalLM

    model = AutoModelForCausalLM.from_pretrained(folder, dtype=torch.float32, attn_implementation="eager")
    with torch.no_grad():
        whole = step = model(torch.tensor([prompt]), output_hidden_states=True)
        greedy = []
        for _ in range(greedy_tokens):
            greedy.append(int(step.logits[0, -1].argmax()))
            step = model(torch.tensor([greedy[-1:]]), past_key_values=step.past_key_values)
    return whole.logits[0].numpy(), torch.stack(whole.hidden_states, dim=2)[0].numpy(), greedy


def last_states(folder):
    """The hidden states of the tokens in EMBEDDED, after the final norm."""
    import torch
    from transformers import AutoModel

    with torch.no_grad():
        model = AutoModel.from_pretrained(folder, dtype=torch.float32)
        return model(torch.tensor([EMBEDDED])).last_hidden_state[0].numpy()


def main():
    from conftest import download

    lines = []
    with tempfile.TemporaryDirectory() as scratch:
        folders = {name: tiny_models.write_folder(name, Path(scratch, name)) for name in tiny_models.MODELS}
        folders |= {
            name: newer_models.write_folder(name, Path(scratch, name)) for name in newer_models.MODELS
        }
        for name, folder in {**folders, DEFAULT_MODEL: download(DEFAULT_MODEL)}.items():
            logits, _, greedy = run(folder, prompt_for(name, folder))
            record = {"logits": sample(logits[POSITIONS]).astype(float).round(5).tolist(), "greedy": greedy}
            lines.append(f"{json.dumps(name)}: {json.dumps(record)}")
        logits = run(folders["gemma3"], LONG_PROMPT)[0][LONG_POSITIONS]
        lines.append(f'"gemma3, long": {json.dumps(sample(logits).astype(float).round(5).tolist())}')
        states = last_states(folders["qwen3"]).astype(float).round(5)
        lines.append(f'"qwen3, states": {json.dumps(states.tolist())}')
    RECORDING.write_text("{\n" + ",\n".join(lines) + "\n}\n")


if __name__ == "__main__":
    main()
