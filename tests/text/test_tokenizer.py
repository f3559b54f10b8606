"""Compares token ids with the tokenizers library's, and with those published with real vocabularies."""

import json
import random
import sysconfig
import unicodedata
from pathlib import Path

import gguf
import pytest
from tiny_models import edit_json
from tokenizers import AddedToken, Regex, Tokenizer, decoders, models, normalizers, processors, trainers
from tokenizers import pre_tokenizers as pre
from transformers import PreTrainedTokenizerFast

QWEN_WORDS = r"(?i:'s|'t|'re|'ve|'m|'ll|'d)|[^\r\n\p{L}\p{N}]?\p{L}+|\p{N}| ?[^\s\p{L}\p{N}]+[\r\n]*|\s*[\r\n]+|\s+(?!\S)|\s+"
EDGES = [
    *[
        "",
        " ",
        "a",
        " a",
        "a ",
        "\n",
        "a\r\n\r\nb",
        "it's IT'S 'LL",
        "1234567 1.5e10 ²½",
        "a\0b\x1c\x85\u180e \u2028",
    ],
    *[
        "<note>cat",
        "<note> cat",
        "cat<note>",
        "a <note>",
        "<note><note>",
        "<no<note>te>",
        "<s>hi</s> there",
        "a𓀀b",
    ],
    *[
        "x  <left>  y",
        "x  <right>  y",
        "word",
        "swordfish word.",
        "<norm> a<norm>b",
        "e\u0301 \u1100\u1161 ﬁ",
        "▁a▁ b",
    ],
]
LONG_RUNS = [letter * 300_000 for letter in "a \n"]


def many_scripts(size, tables=unicodedata):
    """Random words from every script in `tables`, mixed with combining marks, digits and various spaces."""
    generator = random.Random(0)
    letters = [chr(code) for code in range(0x1FB00) if tables.category(chr(code)) not in ("Cn", "Cs")]
    words = []
    for _ in range(size // 12):
        first = generator.randrange(len(letters) - 40) // generator.choice([1, 8])
        words += generator.choices(letters[first : first + 40], k=generator.randint(1, 6))
        words += generator.choices(
            [" ", " ", "", "\n", "\t", "  ", "\u00a0", "\u3000", ", ", "'s", "42", "\u0301"]
        )
    return "".join(words)


@pytest.fixture(scope="module")
def corpus(prose):
    files = sorted(Path(sysconfig.get_path("stdlib")).glob("[a-d]*.py"))
    return [prose, "".join(file.read_text(encoding="utf-8") for file in files), many_scripts(700_000)]


def assert_same_ids(api, model, reference, texts):
    ours = api(model, [{"encode": text} for text in texts])
    for text, ids in zip(texts, ours, strict=True):
        expected = reference.encode(text, add_special_tokens=False).ids
        at = next(
            (i for i, pair in enumerate(zip(ids, expected, strict=False)) if pair[0] != pair[1]), len(ids)
        )
        assert (ids[at : at + 9], len(ids)) == (expected[at : at + 9], len(expected)), repr(text[:60])


def trained(folder, sample, normalizer, pre_tokenizer, byte_level, **model_options):
    tokenizer = Tokenizer(models.BPE())
    tokenizer.normalizer, tokenizer.pre_tokenizer = normalizer, pre_tokenizer
    alphabet = {"initial_alphabet": pre.ByteLevel.alphabet()} if byte_level else {"limit_alphabet": 120}
    specials = ["<unk>", "<s>", "</s>"] + ([] if byte_level else [f"<0x{byte:02X}>" for byte in range(256)])
    trainer = trainers.BpeTrainer(vocab_size=2000, special_tokens=specials, show_progress=False, **alphabet)
    tokenizer.train_from_iterator(sample.splitlines(keepends=True), trainer)
    description = json.loads(tokenizer.to_str())
    description["added_tokens"] = description["added_tokens"][:3]
    description["model"] |= model_options
    tokenizer = Tokenizer.from_str(json.dumps(description))
    tokenizer.add_special_tokens(
        ["<note>", AddedToken("<left>", lstrip=True), AddedToken("<right>", rstrip=True)]
    )
    tokenizer.add_tokens([AddedToken("word", single_word=True, normalized=False), AddedToken("<norm>")])
    tokenizer.post_processor = processors.TemplateProcessing(single="<s> $A", special_tokens=[("<s>", 1)])
    tokenizer.save(str(folder / "tokenizer.json"))
    return tokenizer


def byte_level(*steps):
    return pre.Sequence([*steps, pre.ByteLevel(add_prefix_space=False, use_regex=False)])


FALLBACK = {"byte_fallback": True, "unk_token": "<unk>", "fuse_unk": True}
LEGACY = normalizers.Sequence([normalizers.Prepend("▁"), normalizers.Replace(" ", "▁")])
STYLES = {
    "llama2": (LEGACY, None, False, FALLBACK),
    "mistral": (None, pre.Metaspace(prepend_scheme="first", split=False), False, FALLBACK),
    "split-metaspace": (normalizers.NFKC(), pre.Metaspace(), False, {"unk_token": "<unk>", "fuse_unk": True}),
    "qwen": (normalizers.NFC(), byte_level(pre.Split(Regex(QWEN_WORDS), "isolated")), True, {}),
    "llama3": (None, byte_level(pre.Split(Regex(QWEN_WORDS), "isolated")), True, {"ignore_merges": True}),
    "prefixed": (
        None,
        pre.Sequence([pre.Punctuation("contiguous"), pre.ByteLevel(), pre.Digits()]),
        True,
        {},
    ),
    "behaviours": (
        None,
        byte_level(
            pre.Split(".", "merged_with_previous"),
            pre.Split(Regex("[ e]"), "merged_with_next"),
            pre.Split(Regex("[^z]+"), "removed", invert=True),
        ),
        True,
        {},
    ),
}


def test_the_default_tokenizer_on_megabytes_of_text(api, small_model, corpus):
    assert sum(len(text.encode()) for text in corpus) > 3_000_000
    reference = Tokenizer.from_file(str(small_model / "tokenizer.json"))
    assert_same_ids(api, small_model, reference, corpus + EDGES + LONG_RUNS + ["<|im_end|>a <|im_start|>"])


@pytest.mark.parametrize("style", STYLES)
def test_each_style_of_tokenizer(api, tmp_path, corpus, style):
    *parts, options = STYLES[style]
    reference = trained(tmp_path, corpus[0][:100_000] + corpus[1][:30_000], *parts, **options)
    # The tokenizers library uses an old Unicode version's tables for normalisation and punctuation.
    texts = [corpus[0][-150_000:], corpus[1][-150_000:], many_scripts(150_000, unicodedata.ucd_3_2_0)]
    assert_same_ids(api, tmp_path, reference, texts + EDGES + LONG_RUNS)
    with_bos = reference.encode("hi").ids
    assert [ids[:1] + [ids.count(1)] for ids in api(tmp_path, [{"encode_prompt": "<s>hi"}])] == [[1, 1]]
    assert api(tmp_path, [{"encode_prompt": "hi"}]) == [with_bos]


@pytest.mark.parametrize(
    "name",
    [
        "llama-spm",
        "llama-bpe",
        "qwen2",
        "qwen35",
        "gpt-2",
        "starcoder",
        "refact",
        "command-r",
        "phi-3",
        "falcon",
        "mpt",
        "deepseek-coder",
        "deepseek-llm",
        "gemma-4",
    ],
)
def test_real_vocabularies_give_their_expected_ids_and_round_trip(api, llama_source, name):
    model = llama_source / f"models/ggml-vocab-{name}.gguf"
    separator = "\n__ggml_vocab_test__\n"
    texts = Path(f"{model}.inp").read_bytes().decode().removesuffix(separator).split(separator)
    expected = [
        [int(word) for word in line.split()] for line in Path(f"{model}.out").read_text().splitlines()
    ]
    if name == "qwen35":  # llama.cpp added the rest with its own ids, and it lacks this tokenizer's NFC.
        texts, expected = texts[:46], expected[:46]
    assert len(texts) > 40
    *ours, fallback = api(model, [{"encode": text} for text in [*texts, "a𓀀b"]])
    assert ours == expected
    assert api(model, [{"decode": ids} for ids in [*expected, fallback]]) == [*texts, "a𓀀b"]


@pytest.mark.parametrize("name", ["qwen2", "qwen35", "command-r", "mpt", "gpt-neox"])
def test_a_gguf_composes_letters_where_the_class_in_transformers_does(api, llama_source, name):
    calls = [{"encode": unicodedata.normalize(form, "café 한국어")} for form in ("NFC", "NFD")]
    composed, decomposed = api(llama_source / f"models/ggml-vocab-{name}.gguf", calls)
    assert composed == decomposed and isinstance(composed, list)


def test_a_real_sentencepiece_vocabulary_on_long_text(api, llama_source, corpus):
    """The reference tokenizer gets its merges from the scores, in the way that transformers derives them."""
    model = llama_source / "models/ggml-vocab-llama-spm.gguf"
    fields = gguf.GGUFReader(model).fields
    pieces, scores = (fields[f"tokenizer.ggml.{key}"].contents() for key in ("tokens", "scores"))
    ids = {piece: index for index, piece in enumerate(pieces)}
    merges = [(p[:i], p[i:]) for p in pieces for i in range(1, len(p)) if p[:i] in ids and p[i:] in ids]
    merges.sort(key=lambda pair: -scores[ids["".join(pair)]])
    reference = Tokenizer(models.BPE(ids, merges, **FALLBACK))
    reference.normalizer = LEGACY
    texts = [
        " ".join(corpus[0].split())[:300_000],
        corpus[2][:100_000].replace("  ", " "),
        LONG_RUNS[0],
        "a𓀀b",
    ]
    assert_same_ids(api, model, reference, texts)


def test_any_tokens_decode_as_the_library_decodes_them(api, tiny):
    reference = Tokenizer.from_file(str(tiny / "tokenizer.json"))
    assert isinstance(reference.decoder, decoders.ByteLevel)
    generator = random.Random(1)
    lists = [generator.choices(range(261), k=20) for _ in range(3000)]
    assert api(tiny, [{"decode": ids} for ids in lists]) == reference.decode_batch(
        lists, skip_special_tokens=False
    )


def test_other_kinds_of_tokenizer_are_refused_by_name(octavo, tmp_path):
    Tokenizer(models.WordLevel({"a": 0}, unk_token="a")).save(str(tmp_path / "tokenizer.json"))
    assert "'WordLevel' is not supported" in octavo("tokenize", "a", "-m", tmp_path, status=1).err
    intersecting = Tokenizer(models.BPE({"a": 0}, []))
    intersecting.pre_tokenizer = pre.Split(Regex(r"[\p{L}&&[^\p{Han}]]+"), "isolated")
    intersecting.save(str(tmp_path / "tokenizer.json"))
    assert "intersects classes" in octavo("tokenize", "a", "-m", tmp_path, status=1).err
    writer = gguf.GGUFWriter(tmp_path / "other.gguf", "llama")
    writer.add_tokenizer_model("rwkv")
    writer.add_token_list(["a"])
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.close()
    assert "'rwkv'" in octavo("tokenize", "a", "-m", tmp_path / "other.gguf", status=1).err


def test_a_token_that_only_the_config_lists_is_one_token(api, tiny):
    flags = dict.fromkeys(["lstrip", "rstrip", "normalized", "single_word"], False)
    edit_json(
        tiny / "tokenizer_config.json",
        added_tokens_decoder={"261": {"content": "<|tool|>", "special": True, **flags}},
    )
    expected = PreTrainedTokenizerFast.from_pretrained(tiny).encode("a<|tool|>b", add_special_tokens=False)
    assert api(tiny, [{"encode": "a<|tool|>b"}]) == [expected] and len(expected) == 3


def sentencepiece_gguf(path, words, types):
    writer = gguf.GGUFWriter(path, "llama")
    writer.add_tokenizer_model("llama")
    writer.add_token_list(words)
    writer.add_token_scores([0.0] * len(words))
    writer.add_token_types(types)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.close()
    return path


@pytest.mark.parametrize("marker", ["<end_of_turn>", "<start_of_turn>", "<|im_end|>", "<|eot_id|>"])
def test_a_turn_marker_that_is_typed_normal_is_still_one_token(api, tmp_path, marker):
    model = sentencepiece_gguf(tmp_path / "model.gguf", ["<unk>", marker], [2, 1])
    assert api(model, [{"encode": marker}]) == [[1]]


def test_mistrals_gguf_gets_no_space_after_its_markers(api, tmp_path):
    model = sentencepiece_gguf(tmp_path / "model.gguf", ["<unk>", "[INST]", "▁", "a", "▁a"], [2, 3, 1, 1, 1])
    assert api(model, [{"encode": text} for text in ("[INST] a[INST]a", "a")]) == [[1, 4, 1, 3], [4]]
