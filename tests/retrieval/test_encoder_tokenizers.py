"""WordPiece and Unigram, against the tokenizers library and llama.cpp's real vocabularies."""

import random

import octavo
import pytest
from retrieval_models import MINILM, MULTILINGUAL
from tokenizers import Tokenizer

ODD = "\t\n\r \x00\x07\x85\xa0\u200b\u200d\u2028\u3000\ufeff\ufffd\ue000\u0301\u0308\u0327"
ODD += "▁#$^`|~İıßΣςǅﬁ①Ａ㌀¨´…—"
RANGES = [(0x20, 0x24F), (0x370, 0x52F), (0x5D0, 0x64A), (0x900, 0x97F), (0xE01, 0xE3A), (0x1100, 0x11FF)]
RANGES += [(0x3041, 0x30FF), (0x4E00, 0x4FFF), (0xAC00, 0xACFF), (0x1F600, 0x1F64F), (0x20000, 0x2000F)]


def odd_texts(prose):
    generator = random.Random(0)

    def piece():
        start = generator.randrange(len(prose) - 30)
        choices = [
            prose[start : start + 30],
            generator.choice(ODD),
            chr(generator.randint(*generator.choice(RANGES))),
        ]
        return generator.choices(choices, [1, 3, 3])[0]

    texts = ["".join(piece() for _ in range(generator.randint(1, 12))) for _ in range(2000)]
    return [*texts, "", " ", "x" * 100, "x" * 101, "é" * 100, "a [SEP] b </s> c<mask> [MASK]", prose[:50000]]


@pytest.mark.parametrize("name", [MINILM, MULTILINGUAL])
def test_ids_equal_those_of_the_tokenizers_library(folder_of, prose, name):
    theirs = Tokenizer.from_file(str(folder_of(name) / "tokenizer.json"))
    theirs.no_truncation()
    theirs.no_padding()
    own = octavo.Tokenizer(folder_of(name))
    for text in odd_texts(prose):
        assert own.encode_prompt(text) == theirs.encode(text).ids, repr(text)
    assert own.decode(own.encode("unbelievably quick")) == "unbelievably quick"


def test_a_word_piece_vocabulary_in_gguf_gives_llama_cpps_ids(llama_source):
    path = llama_source / "models/ggml-vocab-bert-bge.gguf"
    texts = path.with_suffix(".gguf.inp").read_text(encoding="utf-8").split("\n__ggml_vocab_test__\n")[:-1]
    expected = path.with_suffix(".gguf.out").read_text().split("\n")
    tokenizer = octavo.Tokenizer(path)
    assert len(texts) > 40
    for text, ids in zip(texts, expected, strict=False):
        assert tokenizer.encode(text) == [int(word) for word in ids.split()], repr(text)
    assert tokenizer.encode_prompt("") == [101, 102]
