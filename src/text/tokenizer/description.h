#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "formats/model_source.h"
#include "octavo/token.h"

namespace octavo::text {

// A token that is matched in the text before the pre-tokenizer splits the text into words.
struct AddedToken {
  std::string name;
  Token id = 0;
  bool special = false;
  bool normalized = false;                         // It is matched in the normalised text.
  bool single_word = false;                        // It is not matched inside a word.
  bool strips_left = false, strips_right = false;  // It absorbs the white space on that side.
};

// One normaliser or pre-tokenizer. It is applied to each word that the ones before it have produced.
struct TextStep {
  enum class Kind {
    nfc,
    nfkc,
    nfd,
    nfkd,
    lower_case,
    map_characters,  // `text` is a CharacterMap.
    surround,        // Puts `text` on both sides of each match of `pattern`.
    replace,         // Replaces each match of `pattern` with `text`.
    prepend,         // Prepends `text`.
    ensure_prefix,   // Prepends `text`, unless the word starts with it.
    first_prefix,    // As ensure_prefix, but only at the very start of the input.
    split,           // Splits at each match of `pattern`.
    map_bytes,       // Maps each byte to a printable character, as GPT-2 does.
  };
  // What a split does with the text that matched: the tokenizers library's SplitDelimiterBehavior.
  enum class Matches { isolated, removed, with_previous, with_next, contiguous };

  Kind kind;
  std::string pattern;  // A regular expression.
  std::string text;
  Matches matches = Matches::isolated;
  bool inverted = false;
};

struct Merge {
  Token left, right, result;
  int rank;  // The merge with the lowest rank is applied first.
};

// A tokenizer as data, whichever file it came from.
struct Description {
  enum class Model { bpe, word_piece, unigram };

  Model model = Model::bpe;
  // Indexed by token id, and spelt as in the merges. Empty for an id that only `added` has.
  std::vector<std::string> pieces;
  std::vector<Merge> merges;
  std::vector<double> scores;             // Unigram's, by token id.
  std::size_t max_word_characters = 100;  // For WordPiece, a longer word is unknown.
  std::vector<AddedToken> added;
  std::vector<TextStep> normalisers, pre_tokenizers;
  bool whole_words_first = false;  // A word that is itself a piece skips the merges (ignore_merges).
  bool byte_fallback = false;
  bool fuse_unknown = false;
  std::optional<Token> unknown, bos;
  std::vector<Token> prompt_prefix, prompt_suffix, end_tokens;
  // A pair of texts has these between them, and the prompt's prefix and suffix around them.
  std::vector<Token> pair_separator;
};

inline constexpr std::string_view kSpaceMark = "\u2581";  // SentencePiece's stand-in for a space
inline constexpr std::string_view kContinuation = "##";   // It starts a WordPiece that is inside a word.
inline constexpr std::string_view kGpt2Words =
    R"('s|'t|'re|'ve|'m|'ll|'d| ?\p{L}+| ?\p{N}+| ?[^\s\p{L}\p{N}]+|\s+(?!\S)|\s+)";

Description describe_folder(const std::filesystem::path& folder);
Description describe_gguf(const formats::ModelSource& source);

}  // namespace octavo::text
