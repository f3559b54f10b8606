#pragma once

#include <cstddef>
#include <filesystem>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "octavo/token.h"

namespace octavo::text {

struct ByteRange {
  std::size_t begin = 0;
  std::size_t end = 0;
};

// Immutable once loaded, so threads may share it.
class Tokenizer {
 public:
  // From a folder's tokenizer.json and tokenizer_config.json, or from a GGUF file.
  explicit Tokenizer(const std::filesystem::path& model);
  Tokenizer(Tokenizer&&) noexcept;
  ~Tokenizer();

  // Adds no BOS. A special token's name becomes that token, unless it overlaps one of `literal` (sorted).
  std::vector<Token> encode(std::string_view text, std::span<const ByteRange> literal = {}) const;

  // As encode, with what the model puts around plain text. A text that starts with BOS gets no second one.
  std::vector<Token> encode_prompt(std::string_view text) const;

  // Where special tokens' names stand in `text`.
  std::vector<ByteRange> find_special(std::string_view text) const;

  // Valid UTF-8, special tokens included.
  std::string decode(std::span<const Token> tokens) const;

  // What a token adds to the middle of a text; perhaps part of a character. Empty for an id past size().
  std::string_view bytes(Token token) const;

  bool is_special(Token token) const;
  bool adds_space_prefix() const;  // encode puts a space before the text, which decode takes off
  std::optional<Token> bos() const;
  std::span<const Token> end_tokens() const;  // those that the tokenizer's own files mark as ending a turn
  int size() const;

 private:
  struct Parts;
  std::unique_ptr<Parts> parts_;
};

}  // namespace octavo::text
