#pragma once

#include <memory>

#include "draft/drafter.h"

namespace octavo::draft {

// The longest earlier occurrence of a sequence's last tokens, or the latest of several. A scan takes a few
// microseconds for each thousand tokens, so there is no index.
class NgramMatch {
 public:
  static constexpr int kLongest = 24;

  explicit NgramMatch(std::span<const Token> tokens);

  bool exists() const { return length_ > 0; }

  // The token that comes next once `accepted` more tokens have followed the match, and its probability. A
  // continuation that reaches the end of the sequence wraps around, which continues a repeating pattern.
  Token next(int accepted) const { return continuation_[accepted % continuation_.size()]; }
  float probability(int accepted) const;

 private:
  int length_ = 0;
  std::span<const Token> continuation_;
};

// Proposes what followed the match. Given another drafter, it adds that path to the other's tree: a head
// drafts new text well, but copies a passage badly.
class NgramDrafter final : public Drafter {
 public:
  explicit NgramDrafter(std::unique_ptr<Drafter> other = {}) : other_(std::move(other)) {}

  int propose(std::span<const Token> tokens, TokenTree& tree, const std::stop_token& interrupt) override;

 private:
  std::unique_ptr<Drafter> other_;
};

}  // namespace octavo::draft
