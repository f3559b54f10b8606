#pragma once

#include <span>

namespace octavo::sampling {

struct LogSoftmax {
  // Throws if a logit is not finite, which only a damaged model brings about.
  explicit LogSoftmax(std::span<const float> logits);

  float of(float logit) const { return static_cast<float>(static_cast<double>(logit - max) - log_sum); }

  float max;
  double log_sum;  // of exp(logit - max)
};

}  // namespace octavo::sampling
