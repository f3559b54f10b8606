#pragma once

#include <filesystem>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "text/tokenizer/added_tokens.h"
#include "text/tokenizer/bpe.h"
#include "text/tokenizer/rewriter.h"

namespace octavo::text {

// Immutable once loaded, so threads may share it.
class Tokenizer {
 public:
  // From a folder's tokenizer.json and tokenizer_config.json, or from a GGUF file.
  explicit Tokenizer(const std::filesystem::path& model);
  Tokenizer(const Tokenizer&) = delete;
  Tokenizer& operator=(const Tokenizer&) = delete;

  // Adds no BOS. A special token's name becomes that token, unless it overlaps one of `literal` (sorted).
  std::vector<Token> encode(std::string_view text, std::span<const ByteRange> literal = {}) const;

  // As encode, with what the model puts around plain text. A text that starts with BOS gets no second one.
  std::vector<Token> encode_prompt(std::string_view text) const;

  // Valid UTF-8, special tokens included.
  std::string decode(std::span<const Token> tokens) const;

  // What a token adds to the middle of a text; perhaps part of a character. Empty for an unknown id.
  std::string_view bytes(Token token) const;

  // Those that the tokenizer's own files mark as ending a turn.
  std::span<const Token> end_tokens() const { return description_.end_tokens; }

 private:
  void encode_normalised(std::string_view text, bool at_start, std::vector<Token>& out) const;

  Description description_;
  Rewriter normaliser_, pre_tokenizer_;
  Bpe bpe_;
  AddedTokenFinder in_raw_text_, in_normalised_text_, all_in_raw_text_;
  std::vector<std::string> bytes_;  // by id
  bool adds_space_ = false;         // encode puts a space before the text, which decode takes off
};

}  // namespace octavo::text
