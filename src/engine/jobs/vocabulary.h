#pragma once

#include <functional>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "sampling/sampler.h"

namespace octavo::engine {

// What generation needs to know about a model's tokens, and the model's own defaults for an answer.
struct Vocabulary {
  // Whether the text of `tokens` ends with `text`. White space is ignored, because tokenizers add and drop it
  // around special tokens. A blank `text` never matches.
  bool ends_with(std::span<const Token> tokens, std::string_view text) const;

  int size = 0;
  std::function<std::string_view(Token)> bytes;
  std::vector<Token> end_tokens;
  sampling::Parameters default_sampling;
  std::function<bool(Token)> is_special = [](Token) { return false; };
  std::vector<std::string> default_stops;
  std::optional<int> default_max_tokens;
  std::vector<Token> barred_tokens;

  // A SentencePiece vocabulary marks a text's first word with a space, which decoding drops. For such a
  // vocabulary, these are the endings of a prompt after which the chat template starts a new text.
  std::vector<std::string> answer_openings;

  std::function<std::vector<Token>(std::string_view)> encode;  // Special tokens' names become those tokens.
};

}  // namespace octavo::engine
