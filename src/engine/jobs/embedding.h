#pragma once

#include <vector>

#include "engine/runtime.h"

namespace octavo::engine {

struct PooledText {
  std::vector<Token> tokens;
  int unpooled = 0;                                   // So many leading tokens are left out of the pooling.
  int second_text = std::numeric_limits<int>::max();  // In a pair, the tokens from this one on have type 1.
};

// Each text's pooled states, after the model's dense layers. Empty after a stop request.
std::vector<std::vector<double>> pool_texts(const std::shared_ptr<Runtime>& runtime,
                                            std::span<const PooledText> texts, const std::string& cache_salt,
                                            const std::stop_token& cancel);

}  // namespace octavo::engine
