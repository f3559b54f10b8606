"""lm-evaluation-harness gets the same scores from the server as from its own transformers backend."""

import json

import numpy as np
import pytest

pytestmark = pytest.mark.full

QUESTIONS = [
    {"text": "The capital of France is", "choices": ["Paris", "a small fish", "Berlin"], "answer": 0},
    {"text": "Two plus two equals", "choices": ["seven", "four", "naïveté 🙂"], "answer": 1},
    {"text": "Water freezes at zero degrees", "choices": ["of freedom", "Celsius", "."], "answer": 1},
    {"text": "1, 2, 3, 4,", "choices": ["5, 6", "9, 2", "x"], "answer": 0},
]


def evaluate(model, arguments, folder):
    import lm_eval
    from lm_eval.tasks import TaskManager

    data = {"dataset_path": "json", "dataset_kwargs": {"data_files": {"test": str(folder / "data.jsonl")}}}
    data["dataset_kwargs"]["cache_dir"] = str(folder / "datasets")
    common = data | {"test_split": "test", "doc_to_text": "text"}
    tasks = [
        common
        | {
            "task": "choice",
            "output_type": "multiple_choice",
            "doc_to_choice": "choices",
            "doc_to_target": "answer",
        },
        common | {"task": "rolling", "output_type": "loglikelihood_rolling", "doc_to_target": "text"},
        common
        | {
            "task": "writing",
            "output_type": "generate_until",
            "doc_to_target": "text",
            "generation_kwargs": {"until": ["\n"], "max_gen_toks": 8, "do_sample": False},
        },
    ]
    manager = TaskManager(include_defaults=False)
    return lm_eval.simple_evaluate(
        model, arguments, tasks=tasks, task_manager=manager, device="cpu", bootstrap_iters=0
    )


def test_the_scores_equal_those_of_transformers(serve, small_model, tmp_path):
    (tmp_path / "data.jsonl").write_text("\n".join(map(json.dumps, QUESTIONS)))
    server = serve(small_model, "--weights", "native", "--kv", "f32")
    remote = {"base_url": f"{server.url}/v1/completions", "model": str(small_model), "batch_size": 3}
    own = evaluate("local-completions", remote, tmp_path)
    expected = evaluate("hf", {"pretrained": str(small_model), "dtype": "float32"}, tmp_path)

    def responses(results, task):
        return [sample["filtered_resps"] for sample in results["samples"][task]]

    # A choice has its log-likelihood, and whether greedy decoding would write it.
    choices = np.array(responses(expected, "choice"), dtype=float)
    assert 0 < choices[..., 1].sum() < choices[..., 1].size
    np.testing.assert_allclose(np.array(responses(own, "choice"), dtype=float), choices, atol=2e-3)
    np.testing.assert_allclose(responses(own, "rolling"), responses(expected, "rolling"), atol=2e-3)
    assert responses(own, "writing") == responses(expected, "writing")
    assert own["results"]["choice"]["acc,none"] == expected["results"]["choice"]["acc,none"]
