#pragma once

#include <array>
#include <limits>
#include <span>

namespace octavo::sampling {

// Returns the indices of the top N logits, the largest first. Ties go to the lower index. If there are fewer
// than N logits, the remaining indices are 0.
template <int N>
std::array<int, N> top_k_indices(std::span<const float> logits) {
  std::array<int, N> best{};
  std::array<float, N> values{};
  values.fill(-std::numeric_limits<float>::infinity());
  for (int index = 0; index < std::ssize(logits); ++index) {
    if (logits[index] <= values.back()) continue;
    int rank = N - 1;
    for (; rank > 0 && logits[index] > values[rank - 1]; --rank) {
      values[rank] = values[rank - 1];
      best[rank] = best[rank - 1];
    }
    values[rank] = logits[index];
    best[rank] = index;
  }
  return best;
}

}  // namespace octavo::sampling
