#pragma once

#include <span>

namespace octavo::sampling {

struct LogSoftmax {
  // Throws if a logit is NaN or +infinity, which only a damaged model produces.
  explicit LogSoftmax(std::span<const float> logits);

  float logprob(float logit) const { return static_cast<float>(static_cast<double>(logit - max) - log_sum); }

  float max;
  double log_sum;  // The logarithm of the sum of exp(logit - max).
};

}  // namespace octavo::sampling
