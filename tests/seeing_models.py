"""Models that see: SmolVLM-256M, and tiny random ones of each family.

As a script, it records what transformers gives for them in pictures/recorded.json.
"""

import io
import json
import tempfile
from pathlib import Path

import newer_models
import numpy as np
import tiny_models
from huggingface_hub import hf_hub_download
from PIL import Image, ImageDraw
from safetensors.numpy import save_file
from tokenizers import Tokenizer

RECORDING = Path(__file__).parent / "pictures/recorded.json"
SMOLVLM = "HuggingFaceTB/SmolVLM-256M-Instruct"
TINY = ["smolvlm", "gemma3", "gemma4-small", "gemma4-large", "qwen3.5"]
QUESTION = "What shapes and colours do you see?"
ANSWER_TOKENS = 6
HIDDEN, MLP, HEADS, PATCH = 48, 40, 2, 4  # Of the towers. Their heads need padding, as the published ones do.
FIRST_ADDED = len(tiny_models.PIECES)
# The first of each is the token that a picture's vectors replace.
TOKENS = {
    "smolvlm": ["<image>", "<fake_token_around_image>", "<global-img>"]
    + [f"<row_{row}_col_{column}>" for row in (1, 2, 3) for column in (1, 2, 3)],
    "gemma3": ["<image_soft_token>", "<start_of_image>", "<end_of_image>"],
    "gemma4": ["<|image|>", "<|image>", "<image|>"],
    "qwen3.5": ["<|image_pad|>", "<|vision_start|>", "<|vision_end|>"],
}
PLACEHOLDERS = {"gemma3": "<start_of_image>", "qwen3.5": "<|vision_start|><|image_pad|><|vision_end|>"}


def drawing(width=301, height=203, seed=0):
    """A red disc and a blue square, on a faint noise."""
    noise = np.random.RandomState(seed).randint(215, 256, (height, width, 3), np.uint8)
    image = Image.fromarray(noise)
    side = min(width, height) // 2
    pen = ImageDraw.Draw(image)
    pen.ellipse([side // 4, side // 4, side, side], fill=(220, 20, 20))
    pen.rectangle([width - side, height - side, width - side // 4, height - side // 4], fill=(20, 20, 220))
    return image


def encoded(image, kind="PNG", **settings):
    file = io.BytesIO()
    image.save(file, kind, **settings)
    return file.getvalue()


def asking(*pictures, text=QUESTION):
    parts = [{"type": "image", "image": picture} for picture in pictures]
    return [{"role": "user", "content": [*parts, {"type": "text", "text": text}]}]


def pictures_for(name):
    return [drawing()] if name == SMOLVLM else [drawing(), drawing(30, 75, seed=1)]


class Tower(dict):
    def __init__(self):
        self.random = np.random.RandomState(5)

    def table(self, name, *shape, mean=0.0, deviation=0.5):
        self[name] = np.array(self.random.normal(mean, deviation, shape), np.float32)

    def linear(self, name, rows, *columns, bias=True):
        self.table(f"{name}.weight", rows, *columns, deviation=1.5 / np.prod(columns) ** 0.5)
        if bias:
            self.table(f"{name}.bias", rows, deviation=0.2)

    def norm(self, name, size=HIDDEN, bias=True):
        self.table(f"{name}.weight", size, mean=1, deviation=0.2)
        if bias:
            self.table(f"{name}.bias", size, deviation=0.2)


def siglip(prefix, side):
    tower = Tower()
    tower.linear(f"{prefix}.embeddings.patch_embedding", HIDDEN, 3, PATCH, PATCH)
    tower.table(f"{prefix}.embeddings.position_embedding.weight", (side // PATCH) ** 2, HIDDEN)
    for layer in [f"{prefix}.encoder.layers.{index}" for index in range(2)]:
        for part in ["q", "k", "v", "out"]:
            tower.linear(f"{layer}.self_attn.{part}_proj", HIDDEN, HIDDEN)
        tower.linear(f"{layer}.mlp.fc1", MLP, HIDDEN)
        tower.linear(f"{layer}.mlp.fc2", HIDDEN, MLP)
        tower.norm(f"{layer}.layer_norm1")
        tower.norm(f"{layer}.layer_norm2")
    tower.norm(f"{prefix}.post_layernorm")
    return tower


def vision_config(**others):
    sizes = {"hidden_size": HIDDEN, "intermediate_size": MLP, "patch_size": PATCH}
    return sizes | {"num_hidden_layers": 2, "num_attention_heads": HEADS} | others


def smolvlm(_):
    tower = siglip("model.vision_model", 16)
    tower.linear("model.connector.modality_projection.proj", 64, 4 * HIDDEN, bias=False)
    config = {
        "model_type": "idefics3",
        "architectures": ["Idefics3ForConditionalGeneration"],
        "scale_factor": 2,
    }
    processor = {"size": {"longest_edge": 48}, "max_image_size": {"longest_edge": 16}}
    return tower, config | {"vision_config": vision_config(image_size=16)}, processor


def gemma3(_):
    tower = siglip("vision_tower.vision_model", 64)
    tower.table("multi_modal_projector.mm_input_projection_weight", HIDDEN, 64, deviation=0.2)
    tower.table("multi_modal_projector.mm_soft_emb_norm.weight", HIDDEN, deviation=0.2)
    config = {
        "model_type": "gemma3",
        "architectures": ["Gemma3ForConditionalGeneration"],
        "mm_tokens_per_image": 16,
    }
    config |= {
        "image_token_index": FIRST_ADDED,
        "vision_config": vision_config(image_size=64, vision_use_head=False),
    }
    return tower, config, {"size": {"height": 64, "width": 64}, "image_seq_length": 16}


def gemma4(name):
    is_small, tower, prefix = name.endswith("small"), Tower(), "model.vision_tower"
    tower.linear(f"{prefix}.patch_embedder.input_proj", HIDDEN, 3 * PATCH * PATCH, bias=False)
    tower.table(f"{prefix}.patch_embedder.position_embedding_table", 2, 840, HIDDEN)
    shapes = {f"self_attn.{part}": (HIDDEN, HIDDEN) for part in "qkvo"}
    shapes |= {"mlp.gate": (MLP, HIDDEN), "mlp.up": (MLP, HIDDEN), "mlp.down": (HIDDEN, MLP)}
    for layer in [f"{prefix}.encoder.layers.{index}" for index in range(2)]:
        for part, shape in shapes.items():
            tower.linear(f"{layer}.{part}_proj.linear", *shape, bias=False)
            bounds = {"input_min": -1.5, "input_max": 1.2, "output_min": -2, "output_max": 1.8}
            for bound, value in bounds.items() if is_small else ():
                tower.table(f"{layer}.{part}_proj.{bound}", mean=value, deviation=0)
        for part in ["input", "post_attention", "pre_feedforward", "post_feedforward"]:
            tower.norm(f"{layer}.{part}_layernorm", bias=False)
        for part in "qk":
            tower.table(f"{layer}.self_attn.{part}_norm.weight", HIDDEN // HEADS, mean=0.5, deviation=0.1)
    for part in () if is_small else ["std_bias", "std_scale"]:
        tower.table(f"{prefix}.{part}", HIDDEN, mean=1)
    tower.linear("model.embed_vision.embedding_projection", 64, HIDDEN, bias=False)
    vision = vision_config(head_dim=HIDDEN // HEADS, num_key_value_heads=HEADS, position_embedding_size=840)
    vision |= {"use_clipped_linears": is_small, "standardize": not is_small}
    config = {
        "model_type": "gemma4",
        "architectures": ["Gemma4ForConditionalGeneration"],
        "audio_config": None,
    }
    return tower, config | {"vision_config": vision}, {"patch_size": PATCH, "max_soft_tokens": 70}


def qwen(_):
    tower, prefix = Tower(), "model.visual"
    tower.linear(f"{prefix}.patch_embed.proj", HIDDEN, 3, 2, PATCH, PATCH)
    tower.table(f"{prefix}.pos_embed.weight", 25, HIDDEN)
    for layer in [f"{prefix}.blocks.{index}" for index in range(2)]:
        tower.linear(f"{layer}.attn.qkv", 3 * HIDDEN, HIDDEN)
        tower.linear(f"{layer}.attn.proj", HIDDEN, HIDDEN)
        tower.linear(f"{layer}.mlp.linear_fc1", MLP, HIDDEN)
        tower.linear(f"{layer}.mlp.linear_fc2", HIDDEN, MLP)
        tower.norm(f"{layer}.norm1")
        tower.norm(f"{layer}.norm2")
    tower.norm(f"{prefix}.merger.norm")
    tower.linear(f"{prefix}.merger.linear_fc1", 4 * HIDDEN, 4 * HIDDEN)
    tower.linear(f"{prefix}.merger.linear_fc2", 64, 4 * HIDDEN)
    vision = {
        "hidden_size": HIDDEN,
        "intermediate_size": MLP,
        "patch_size": PATCH,
        "depth": 2,
        "num_heads": HEADS,
    }
    vision |= {
        "num_position_embeddings": 25,
        "out_hidden_size": 64,
        "spatial_merge_size": 2,
        "temporal_patch_size": 2,
    }
    config = {"model_type": "qwen3_5", "architectures": ["Qwen3_5ForConditionalGeneration"]}
    config |= {"vision_config": vision, "vision_start_token_id": FIRST_ADDED + 1}
    return tower, config, {"patch_size": PATCH, "size": {"shortest_edge": 256, "longest_edge": 4096}}


def text_model(name):
    """Its config, its weights, and what replaces the "model." of their names."""
    vocabulary = FIRST_ADDED + len(TOKENS[name.split("-")[0]])
    changes = {"vocab_size": vocabulary, "max_position_embeddings": 2048, "pad_token_id": 0}
    if name in ("smolvlm", "gemma3"):
        base = "llama" if name == "smolvlm" else name
        config = tiny_models.COMMON | tiny_models.MODELS[base] | changes
        if name == "gemma3":  # The converters take these for granted.
            config |= {"rope_theta": 1e6, "rope_local_base_freq": 1e4, "rms_norm_eps": 1e-6}
        prefix = "model.text_model." if name == "smolvlm" else "language_model.model."
        return config, tiny_models.make_weights(base, config), prefix
    base = {"qwen3.5": newer_models.QWEN, "gemma4-small": newer_models.GEMMA_SMALL}.get(name)
    base = base or newer_models.GEMMA_12B | {"use_bidirectional_attention": "vision"}
    config = tiny_models.COMMON | base | changes | {"num_hidden_layers": len(base["layer_types"])}
    config |= {"vocab_size_per_layer_input": vocabulary} if "gemma" in name else {}
    return config, newer_models.make_weights(name, config), "model.language_model."


def write_folder(name, folder):
    family = name.split("-")[0]
    tower, config, processor = {"smolvlm": smolvlm, "gemma3": gemma3, "gemma4": gemma4, "qwen3.5": qwen}[
        family
    ](name)
    text, weights, prefix = text_model(name)
    text.pop("architectures", None)
    text |= {"architectures": ["LlamaForCausalLM"]} if family == "smolvlm" else {}
    weights = {key.replace("model.", prefix, 1): values for key, values in weights.items()}
    folder.mkdir(parents=True)
    save_file(weights | tower, folder / "model.safetensors", metadata={"format": "pt"})
    config |= {
        "text_config": text,
        "image_token_id": FIRST_ADDED,
        "tie_word_embeddings": text["tie_word_embeddings"],
    }
    (folder / "config.json").write_text(json.dumps(config))
    mean, deviation = (0.0, 1.0) if family == "gemma4" else (0.5, 0.5)
    processor |= {"image_mean": [mean] * 3, "image_std": [deviation] * 3}
    (folder / "preprocessor_config.json").write_text(json.dumps(processor))
    tiny_models.write_tokenizer(folder)
    tokenizer = Tokenizer.from_file(str(folder / "tokenizer.json"))
    tokenizer.add_special_tokens(TOKENS[family])
    tokenizer.save(str(folder / "tokenizer.json"))
    parts = "{% if m.content is string %}{{ m.content }}{% else %}"
    parts += "{% for p in m.content %}{% if p.type == 'image' %}" + PLACEHOLDERS.get(
        family, TOKENS[family][0]
    )
    parts += "{% else %}{{ p.text }}{% endif %}{% endfor %}{% endif %}"
    tiny_models.edit_json(
        folder / "tokenizer_config.json", chat_template=tiny_models.TEMPLATE.replace("{{ m.content }}", parts)
    )
    return folder


def model_folder(name, parent):
    if name != SMOLVLM:
        return write_folder(name, parent / name)
    for part in ["config", "generation_config", "special_tokens_map", "tokenizer", "tokenizer_config"]:
        hf_hub_download(name, f"{part}.json")
    for part in ["chat_template", "preprocessor_config", "processor_config"]:
        hf_hub_download(name, f"{part}.json")
    return Path(hf_hub_download(name, "model.safetensors")).parent


def transformers_inputs(name, folder, pictures, **settings):
    """From the family's own processor, with Pillow's resizing."""
    import transformers as library

    family = "smolvlm" if name == SMOLVLM else name.split("-")[0]
    kind = {"smolvlm": "Idefics3", "gemma3": "Gemma3", "gemma4": "Gemma4", "qwen3.5": "Qwen2VL"}[family]
    image_processor = getattr(library, f"{kind}ImageProcessorPil").from_pretrained(folder, **settings)
    tokenizer = library.PreTrainedTokenizerFast(tokenizer_file=str(folder / "tokenizer.json"))
    template = json.loads((folder / "tokenizer_config.json").read_text())["chat_template"]
    text = tokenizer.apply_chat_template(
        asking(*pictures), chat_template=template, tokenize=False, add_generation_prompt=True
    )
    if family == "smolvlm":
        processor = library.Idefics3Processor(
            image_processor, tokenizer, image_seq_len=64 if name == SMOLVLM else 4
        )
        return dict(processor(text=text, images=[pictures], return_tensors="pt"))
    inputs = dict(image_processor(pictures, return_tensors="pt"))
    token, start, end = TOKENS[family]
    if family == "gemma3":
        inputs.pop("num_crops", None)
        text = text.replace(start, f"\n\n{start}{token * 16}{end}\n\n")
    else:
        counts = (
            inputs.pop("num_soft_tokens_per_image")
            if family == "gemma4"
            else inputs["image_grid_thw"].prod(1) // 4
        )
        spelling = f"{start}{{}}{end}" if family == "gemma4" else "{}"
        text = text.replace(token, spelling).format(*(token * int(count) for count in counts))
    ids = tokenizer(text, return_tensors="pt").input_ids
    types = "token_type_ids" if family == "gemma3" else "mm_token_type_ids"
    return inputs | {"input_ids": ids, types: (ids == FIRST_ADDED).long()}


def reference(name, folder, pictures, tokens=ANSWER_TOKENS, **settings):
    """The prompt's length, and the greedy answer's tokens and log-probabilities."""
    import torch
    from transformers import AutoModelForImageTextToText

    inputs = transformers_inputs(name, folder, pictures, **settings)
    model = AutoModelForImageTextToText.from_pretrained(folder, dtype=torch.float32)
    model.generation_config.eos_token_id = None
    output = model.generate(
        **inputs, max_new_tokens=tokens, do_sample=False, output_logits=True, return_dict_in_generate=True
    )
    length = inputs["input_ids"].shape[1]
    logprobs = [round(float(logits[0].log_softmax(0).max()), 5) for logits in output.logits]
    return {"prompt_tokens": length, "tokens": output.sequences[0, length:].tolist(), "logprobs": logprobs}


def record():
    with tempfile.TemporaryDirectory() as parent:
        results = {
            name: reference(name, model_folder(name, Path(parent)), pictures_for(name)) for name in TINY
        }
    results[SMOLVLM] = reference(
        SMOLVLM, model_folder(SMOLVLM, None), [drawing()], 24, size={"longest_edge": 512}
    )
    RECORDING.write_text(
        "{\n" + ",\n".join(f'"{name}": {json.dumps(one)}' for name, one in results.items()) + "\n}\n"
    )


if __name__ == "__main__":
    record()
