"""Holds one OpenVINO GenAI pipeline, and times a run for each line of input: PROMPT_TOKENS NEW_TOKENS."""

import json
import sys

import numpy as np
import openvino
import openvino_genai


def main() -> None:
    pipeline = openvino_genai.LLMPipeline(sys.argv[1], "CPU", **json.loads(sys.argv[2]))
    random = np.random.default_rng()  # GenAI caches prefixes, so every prompt must be new.
    for line in sys.stdin:
        prompt_tokens, new_tokens = map(int, line.split())
        prompt = openvino.Tensor(random.integers(100, 30000, (1, prompt_tokens)))
        metrics = pipeline.generate(prompt, max_new_tokens=new_tokens, ignore_eos=True).perf_metrics
        prefill = new_tokens == 1
        rate = prompt_tokens / metrics.get_ttft().mean if prefill else 1 / metrics.get_tpot().mean
        print("rate", 1000 * rate, flush=True)


if __name__ == "__main__":
    main()
