#pragma once

#include <cstdint>
#include <vector>

#include "text/tokenizer/piece_index.h"

namespace octavo::text {

// Byte-pair encoding of one word of n characters, in O(n log n). The description must outlive it.
class Bpe {
 public:
  explicit Bpe(const Description& description);

  void encode(std::string_view word, std::vector<Token>& out) const;

 private:
  std::vector<Token> initial_tokens(std::string_view word) const;
  std::size_t slot_of_merge(Token left, Token right) const;
  const Merge* find_merge(Token left, Token right) const;

  const Description& description_;
  PieceIndex pieces_;
  IndexTable merges_;
  std::vector<bool> is_special_;  // No merge or whole word gives these, or a caller's text could spell one.
};

}  // namespace octavo::text
