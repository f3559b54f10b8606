#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "octavo/token.h"

namespace octavo::text {

// A token that is found in the text before the text is split into words.
struct AddedToken {
  std::string name;
  Token id = 0;
  bool special = false;
  bool normalized = false;   // found after normalisation
  bool single_word = false;  // not inside a word
  bool strips_left = false, strips_right = false;
};

// One rewriting of a text: a normaliser, or a pre-tokenizer's step on each word so far.
struct TextStep {
  enum class Kind {
    nfc,
    nfkc,
    replace,        // `pattern` by `text`
    prepend,        // `text`
    ensure_prefix,  // `text`, unless it is there
    first_prefix,   // the same, only at the very start of the input
    split,          // at `pattern`
    map_bytes,      // each byte to a printable character, as GPT-2 does
  };
  enum class Matches { isolated, removed, with_previous, with_next, contiguous };

  Kind kind;
  std::string pattern;  // a regular expression
  std::string text;
  Matches matches = Matches::isolated;
  bool inverted = false;
};

struct Merge {
  Token left, right, result;
  int rank;  // the lowest goes first
};

// A tokenizer as data, whichever file it came from.
struct Description {
  std::vector<std::string> pieces;  // by id, as the merges see them; empty for an id that only `added` has
  std::vector<Merge> merges;
  std::vector<AddedToken> added;
  std::vector<TextStep> normalisers, pre_tokenizers;
  bool whole_words_first = false;  // a word that is a piece skips the merges
  bool byte_fallback = false;
  bool fuse_unknown = false;
  std::optional<Token> unknown, bos;
  std::vector<Token> prompt_prefix, prompt_suffix, end_tokens;
};

inline constexpr std::string_view kSpaceMark = "\u2581";  // SentencePiece's stand-in for a space
inline constexpr std::string_view kGpt2Words =
    R"('s|'t|'re|'ve|'m|'ll|'d| ?\p{L}+| ?\p{N}+| ?[^\s\p{L}\p{N}]+|\s+(?!\S)|\s+)";

Description describe_folder(const std::filesystem::path& folder);
Description describe_gguf(const std::filesystem::path& path);

}  // namespace octavo::text
