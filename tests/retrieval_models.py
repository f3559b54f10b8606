"""Embedding models and rerankers: trained ones from the hub, and tiny random ones of the other families.

As a script, it records what sentence-transformers gives for them in retrieval/recorded.json.
"""

import json
import tempfile
from pathlib import Path

import numpy as np
import tiny_models
from huggingface_hub import hf_hub_download
from safetensors.numpy import save_file
from tokenizers import Tokenizer, processors

RECORDING = Path(__file__).parent / "retrieval/recorded.json"
MINILM = "sentence-transformers/all-MiniLM-L6-v2"
E5 = "intfloat/e5-small-v2"
MULTILINGUAL = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"
MARCO = "cross-encoder/ms-marco-MiniLM-L6-v2"
EMBEDDERS = [MINILM, E5, MULTILINGUAL, "xlm-r", "embedding-gemma", "qwen3-embedding"]
RERANKERS = [MARCO, "xlm-r-reranker", "qwen3-reranker"]
QUERY = "How many people live in Berlin?"
TEXTS = [
    "Berlin has 3.9 million inhabitants.",
    "Ça s'écrit «naïve», 東京 and ＦＵＬＬ width.",
    "a",
    "The keeper climbed the steps every evening, and wrote one line in the log. " * 40,  # It is too long.
]
JUDGE = (
    "<|im_start|>system\nJudge whether the Document meets the requirements based on the Query and the "
    'Instruct provided. Note that the answer can only be "yes" or "no".<|im_end|>\n<|im_start|>user\n'
    "<Instruct>: Given a web search query, retrieve relevant passages that answer the query\n"
    "<Query>: {}\n<Document>: {}<|im_end|>\n<|im_start|>assistant\n<think>\n\n</think>\n\n"
)


def download(name):
    files = ["config.json", "tokenizer.json", "tokenizer_config.json", "special_tokens_map.json"]
    if name != MARCO:
        files += ["modules.json", "sentence_bert_config.json", "1_Pooling/config.json"]
    for file in files:
        hf_hub_download(name, file)
    return Path(hf_hub_download(name, "model.safetensors")).parent


def write_json(path, value):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(json.dumps(value))


def write_modules(folder, pooling, dense_sizes=(), max_tokens=100, **pooling_settings):
    modules = [("", "Transformer"), ("1_Pooling", "Pooling")]
    flags = {f"pooling_mode_{mode}": mode == pooling for mode in ["cls_token", "mean_tokens", "lasttoken"]}
    write_json(
        folder / "1_Pooling/config.json", {"word_embedding_dimension": 64, **flags, **pooling_settings}
    )
    random = np.random.RandomState(3)
    for columns, rows in zip([64, *dense_sizes], dense_sizes, strict=False):
        modules.append((f"{len(modules)}_Dense", "Dense"))
        own = folder / modules[-1][0]
        settings = {"in_features": columns, "out_features": rows, "bias": False}
        write_json(
            own / "config.json", settings | {"activation_function": "torch.nn.modules.linear.Identity"}
        )
        save_file(
            {"linear.weight": np.float32(random.normal(0, 0.1, (rows, columns)))}, own / "model.safetensors"
        )
    modules.append((f"{len(modules)}_Normalize", "Normalize"))
    listed = [
        {"idx": index, "name": str(index), "path": path, "type": f"sentence_transformers.models.{kind}"}
        for index, (path, kind) in enumerate(modules)
    ]
    write_json(folder / "modules.json", listed)
    write_json(folder / "sentence_bert_config.json", {"max_seq_length": max_tokens})
    write_json(folder / "config_sentence_transformers.json", {"prompts": {"query": "find: ", "document": ""}})


def set_special_tokens(folder, single, pair=None):
    tokenizer = Tokenizer.from_file(str(folder / "tokenizer.json"))
    specials = [(name, index) for index, name in enumerate(tiny_models.SPECIALS)]
    tokenizer.post_processor = processors.TemplateProcessing(single, pair, specials)
    tokenizer.save(str(folder / "tokenizer.json"))
    settings = {
        "tokenizer_class": "PreTrainedTokenizerFast",
        "pad_token": "<|im_start|>",
        "model_max_length": 100,
    }
    write_json(folder / "tokenizer_config.json", settings | {"eos_token": "<|im_end|>"})


def write_xlm_r(folder, is_reranker):
    """Its heads have 20 elements, which the kernels must pad."""
    hidden, mlp, positions = 64 if not is_reranker else 80, 72, 102
    random = np.random.RandomState(4)
    shapes = {"word": len(tiny_models.PIECES), "position": positions, "token_type": 1}
    weights = {
        f"embeddings.{name}_embeddings.weight": random.normal(0, 1, (rows, hidden))
        for name, rows in shapes.items()
    }

    def add(name, rows, columns=None):
        weights[f"{name}.weight"] = (
            random.normal(0, 1.5 / columns**0.5, (rows, columns)) if columns else random.normal(1, 0.2, rows)
        )
        weights[f"{name}.bias"] = random.normal(0, 0.2, rows)

    add("embeddings.LayerNorm", hidden)
    for layer in ["encoder.layer.0", "encoder.layer.1"]:
        for part in ["self.query", "self.key", "self.value", "output.dense"]:
            add(f"{layer}.attention.{part}", hidden, hidden)
        add(f"{layer}.intermediate.dense", mlp, hidden)
        add(f"{layer}.output.dense", hidden, mlp)
        add(f"{layer}.attention.output.LayerNorm", hidden)
        add(f"{layer}.output.LayerNorm", hidden)
    config = {"model_type": "xlm-roberta", "architectures": ["XLMRobertaModel"], "pad_token_id": 1}
    config |= {
        "vocab_size": shapes["word"],
        "hidden_size": hidden,
        "intermediate_size": mlp,
        "type_vocab_size": 1,
    }
    config |= {"num_hidden_layers": 2, "num_attention_heads": 4, "max_position_embeddings": positions}
    if is_reranker:
        weights = {f"roberta.{name}": values for name, values in weights.items()}
        add("classifier.dense", hidden, hidden)
        add("classifier.out_proj", 1, hidden)
        config |= {"architectures": ["XLMRobertaForSequenceClassification"], "id2label": {"0": "score"}}
    write_json(folder / "config.json", config)
    save_file({name: np.float32(values) for name, values in weights.items()}, folder / "model.safetensors")
    tiny_models.write_tokenizer(folder)
    set_special_tokens(
        folder, "<|endoftext|> $A <|im_end|>", "<|endoftext|> $A <|im_end|> <|im_end|> $B:0 <|im_end|>"
    )
    if not is_reranker:
        write_modules(folder, "cls_token")


def write_headless(base, folder, **changes):
    config = {**tiny_models.COMMON, **tiny_models.MODELS[base], **changes}
    weights = tiny_models.make_weights(base, config)
    weights = {
        name.removeprefix("model."): values for name, values in weights.items() if "lm_head" not in name
    }
    tiny_models.write_folder(base, folder, weights, **changes)


def write_qwen3_reranker(folder):
    size = len(tiny_models.PIECES) + 2
    tiny_models.write_folder(
        "qwen3", folder, vocab_size=size, max_position_embeddings=4096, architectures=["Qwen3ForCausalLM"]
    )
    tokenizer = Tokenizer.from_file(str(folder / "tokenizer.json"))
    tokenizer.add_tokens(["yes", "no"])
    tokenizer.save(str(folder / "tokenizer.json"))


def model_folder(name, parent):
    if "/" in name:
        return download(name)
    folder = parent / name
    if name.startswith("xlm-r"):
        write_xlm_r(folder, name in RERANKERS)
    elif name == "embedding-gemma":
        write_headless("gemma3", folder, use_bidirectional_attention=True, architectures=["Gemma3TextModel"])
        set_special_tokens(folder, "<|endoftext|> $A <|im_end|>")
        write_modules(folder, "mean_tokens", [96, 48], include_prompt=False)
    elif name == "qwen3-embedding":
        write_headless("qwen3", folder, max_position_embeddings=100, architectures=["Qwen3ForCausalLM"])
        set_special_tokens(folder, "$A <|endoftext|>")
        write_modules(folder, "lasttoken")
    else:
        write_qwen3_reranker(folder)
    return folder


def reference(name, folder):
    """The vectors of TEXTS, with the prompt "query" if the model is tiny, or their scores for QUERY."""
    import sentence_transformers
    import torch
    from transformers import AutoModelForCausalLM

    if name in EMBEDDERS:
        model = sentence_transformers.SentenceTransformer(str(folder), device="cpu")
        return model.encode(TEXTS, prompt_name=None if "/" in name else "query", batch_size=1)
    if name != "qwen3-reranker":
        return sentence_transformers.CrossEncoder(str(folder), device="cpu").predict(
            [(QUERY, text) for text in TEXTS]
        )
    model, tokenizer = (
        AutoModelForCausalLM.from_pretrained(folder),
        Tokenizer.from_file(str(folder / "tokenizer.json")),
    )
    with torch.no_grad():
        rows = [
            model(torch.tensor([tokenizer.encode(JUDGE.format(QUERY, text)).ids])).logits[0, -1]
            for text in TEXTS
        ]
    return np.array([float((row[-2] - row[-1]).sigmoid()) for row in rows])


def sample(values):
    """Of vectors, only the first twelve numbers."""
    values = np.asarray(values, dtype=np.float64)
    return values[:, :12] if values.ndim == 2 else values


def record():
    with tempfile.TemporaryDirectory() as parent:
        results = {name: reference(name, model_folder(name, Path(parent))) for name in EMBEDDERS + RERANKERS}
    lines = [f'"{name}": {json.dumps(sample(values).round(6).tolist())}' for name, values in results.items()]
    RECORDING.write_text("{\n" + ",\n".join(lines) + "\n}\n")


if __name__ == "__main__":
    record()
