"""Compares results with those that the pinned release gave, or records them for record.py."""

import difflib
import hashlib
import json
import os
from pathlib import Path

import numpy as np

HERE = Path(__file__).resolve().parent
RECORDING = HERE / "recorded.json"
STORED = HERE / "stored"
IS_RECORDING = "OCTAVO_RECORD_RELEASE" in os.environ

# The values of these keys depend on the clock, the machine or the wording, so only their types are pinned.
VARYING_KEYS = {
    *("id", "item_id", "call_id", "created", "created_at", "completed_at", "system_fingerprint"),
    *("load_ms", "prefill_ms", "decode_ms", "prefill_tokens_per_second", "decode_tokens_per_second"),
    *("prompt_ms", "prompt_per_second", "prompt_per_token_ms"),
    *("predicted_ms", "predicted_per_second", "predicted_per_token_ms"),
    *("path", "folder", "device", "weight_bytes", "weights_mapped"),
}


def digest(*parts):
    """A short hash of byte strings and of arrays' exact bits."""
    hasher = hashlib.sha256()
    for part in parts:
        hasher.update(part if isinstance(part, bytes) else np.asarray(part).tobytes())
    return hasher.hexdigest()[:16]


def types_of(value):
    """Keeps a JSON value's keys, and puts the name of its type in place of everything else."""
    if isinstance(value, dict):
        return {key: types_of(part) for key, part in value.items()}
    names = {bool: "boolean", int: "number", float: "number", str: "string", list: "list", type(None): "null"}
    return f"<{names[type(value)]}>"


def without_varying_values(value):
    if isinstance(value, list):
        return [without_varying_values(part) for part in value]
    if not isinstance(value, dict):
        return value
    return {
        key: types_of(part) if key in VARYING_KEYS else without_varying_values(part)
        for key, part in value.items()
    }


def without_new_keys(value, recorded):
    """A later release may add keys to an object, since that breaks no program."""
    if isinstance(value, dict) and isinstance(recorded, dict):
        return {key: without_new_keys(part, recorded[key]) for key, part in value.items() if key in recorded}
    if isinstance(value, list) and isinstance(recorded, list) and len(value) == len(recorded):
        return [without_new_keys(*pair) for pair in zip(value, recorded, strict=True)]
    return value


def difference(recorded, value):
    lines = (json.dumps(side, indent=1, sort_keys=True).splitlines() for side in (recorded, value))
    return "\n".join(difflib.unified_diff(*lines, "the release", "this build", lineterm=""))


class Recording:
    def __init__(self):
        self.entries = json.loads(RECORDING.read_text(encoding="utf-8"))

    def check(self, name, value, complaint="differs from the release's result"):
        value = without_varying_values(json.loads(json.dumps(value)))
        if IS_RECORDING:
            self.entries.setdefault(name, value)
        assert name in self.entries, f"'{name}' is not recorded; see tests/release/record.py"
        recorded = self.entries[name]
        value = without_new_keys(value, recorded)
        assert value == recorded, f"'{name}' {complaint}:\n{difference(recorded, value)}"

    def save(self):
        lines = (f"{json.dumps(name)}: {json.dumps(value)}" for name, value in sorted(self.entries.items()))
        RECORDING.write_text("{\n" + ",\n".join(lines) + "\n}\n", encoding="utf-8")
