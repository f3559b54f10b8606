#pragma once

#include <functional>
#include <span>

#include "octavo/token.h"

namespace octavo::sampling {

// The DRY ("don't repeat yourself") penalty. A token that would extend a repetition of n earlier tokens loses
// multiplier * base^(n - allowed_length), if n is at least allowed_length.
struct DryPenalty {
  // Subtracts the penalties from `logits`. `lengths` has a zero for each token id, and is left that way. No
  // repetition reaches across a breaker, and a breaker is never penalised.
  void apply(std::span<const Token> history, const std::function<bool(Token)>& is_breaker,
             std::span<int> lengths, std::span<float> logits) const;

  float multiplier = 0;
  float base = 1.75F;
  int allowed_length = 2;
  int last_n = -1;  // Repetitions are looked for among this many tokens, or all of them if it is -1.
};

// The last `count` tokens, or all of them if it is negative.
inline std::span<const Token> last_tokens(std::span<const Token> tokens, int count) {
  return count < 0 || count > std::ssize(tokens) ? tokens : tokens.last(count);
}

}  // namespace octavo::sampling
