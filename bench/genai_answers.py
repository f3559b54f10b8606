"""Runs an OpenVINO GenAI pipeline with bench_decode's protocol. Arguments: MODEL DEVICE PROPERTIES."""

import json
import sys

import numpy as np
import openvino
import openvino_genai


def main() -> None:
    pipeline = openvino_genai.LLMPipeline(sys.argv[1], sys.argv[2], **json.loads(sys.argv[3]))
    for line in sys.stdin:
        request = json.loads(line)
        prompt = openvino.Tensor(np.array([request["prompt"]]))
        answer = pipeline.generate(prompt, max_new_tokens=request["tokens"], ignore_eos=True, do_sample=False)
        metrics = answer.perf_metrics
        result = {
            "tokens": answer.tokens[0],
            "prefill_ms": metrics.get_ttft().mean,
            "decode_ms": metrics.get_tpot().mean * (request["tokens"] - 1),
        }
        print(json.dumps(result), flush=True)


if __name__ == "__main__":
    main()
