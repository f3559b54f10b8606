#include "sampling/dry_penalty.h"

#include <algorithm>
#include <utility>

namespace octavo::sampling {
namespace {

// A repetition counts as at most this much longer than is allowed, which bounds the work for each token.
constexpr int kMaxExcessLength = 128;
constexpr double kMaxDryPenalty = 1e30;  // It keeps the logits finite.

}  // namespace

void DryPenalty::apply(std::span<const Token> history, const std::function<bool(Token)>& is_breaker,
                       std::span<int> lengths, std::span<float> logits) const {
  history = last_tokens(history, last_n);
  const int size = static_cast<int>(history.size());
  int longest = 0;
  while (longest < std::min(size, allowed_length + kMaxExcessLength) &&
         !(is_breaker && is_breaker(history[size - 1 - longest])))
    ++longest;
  if (longest < allowed_length) return;

  for (int next = 1; next < size; ++next) {
    int length = 0;
    while (length < std::min(longest, next) && history[next - 1 - length] == history[size - 1 - length])
      ++length;
    lengths[history[next]] = std::max(lengths[history[next]], length);
  }
  for (const Token token : history) {
    const int length = std::exchange(lengths[token], 0);
    if (length < allowed_length || (is_breaker && is_breaker(token))) continue;
    double penalty = multiplier;
    for (int power = allowed_length; power < length; ++power)
      penalty = std::min(penalty * base, kMaxDryPenalty);
    logits[token] -= static_cast<float>(penalty);
  }
}

}  // namespace octavo::sampling
