#pragma once

#include <array>
#include <string_view>

namespace octavo::text {

// A GGUF file does not store a byte-level tokenizer's splitting rules, but only names them in
// tokenizer.ggml.pre.
struct WordRules {
  std::string_view names;  // Values of tokenizer.ggml.pre, each with a space on both sides.
  // Regular expressions, up to the first empty one. Each splits the words that those before it have left.
  std::array<std::string_view, 6> splits;
  bool nfc = false;
  bool whole_words_first = false;
  bool adds_bos = false;  // The default for a file without tokenizer.ggml.add_bos_token.
};

// Null if the name is unknown.
const WordRules* find_word_rules(std::string_view name);

}  // namespace octavo::text
