#pragma once

#include "base/fail.h"
#include "octavo/generation.h"
#include "sampling/log_softmax.h"
#include "sampling/top_k.h"

namespace octavo::engine {

inline void check_top_logprobs(int count, int vocabulary_size) {
  const int limit = std::min(GenerateOptions::kMaxTopLogprobs, vocabulary_size);
  if (count < 0 || count > limit)
    fail(ErrorKind::invalid_argument, "top_logprobs is {}, but must be from 0 to {}", count, limit);
}

// Appends the `count` likeliest tokens, from the likeliest down.
inline void add_alternatives(std::span<const float> logits, const sampling::LogSoftmax& softmax, int count,
                             std::vector<Alternative>& alternatives) {
  if (count == 0) return;
  const auto best = sampling::top_k_indices<GenerateOptions::kMaxTopLogprobs>(logits);
  for (const Token token : std::span(best).first(count))
    alternatives.push_back({token, softmax.logprob(logits[token])});
}

}  // namespace octavo::engine
