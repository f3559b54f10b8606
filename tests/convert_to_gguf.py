"""convert_to_gguf.py LLAMA_SOURCE FOLDER ARGUMENT... runs llama.cpp's converter on a random model.

The converter accepts only the tokenizers of published models, so this writes the tiny one in its place.
"""

import json
import runpy
import sys
from pathlib import Path


def write_vocabulary(model):
    import tiny_models

    pieces = tiny_models.padded_pieces(model.hparams["vocab_size"])
    added = json.loads((model.dir_model / "tokenizer.json").read_text())["added_tokens"]
    for token in added:
        pieces[token["id"]] = token["content"]
    settings = json.loads((model.dir_model / "tokenizer_config.json").read_text())
    types = {token["content"]: 3 if token["special"] else 4 for token in added}
    tiny_models.add_gguf_tokenizer(
        model.gguf_writer, pieces, types, settings.get("chat_template", tiny_models.TEMPLATE)
    )


def convert(source, arguments):
    sys.path[1:1] = [str(source), str(source / "gguf-py")]
    import conversion

    find_class = conversion.get_model_class

    def with_tiny_vocabulary(*names, **options):
        found = find_class(*names, **options)
        found.set_vocab = write_vocabulary
        return found

    conversion.get_model_class = with_tiny_vocabulary
    config = json.loads(Path(arguments[0], "config.json").read_text())
    # transformers gives a dense Nemotron-H the defaults for experts, and the converter then takes it for one.
    if "-" in config.get("hybrid_override_pattern", ""):
        conversion.ModelBase.load_hparams = staticmethod(lambda *_, **__: dict(config))
    sys.argv = ["convert_hf_to_gguf.py", *arguments]
    runpy.run_path(str(source / "convert_hf_to_gguf.py"), run_name="__main__")


if __name__ == "__main__":
    convert(Path(sys.argv[1]), sys.argv[2:])
