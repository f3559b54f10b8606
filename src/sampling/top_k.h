#pragma once

#include <array>
#include <limits>
#include <span>

#include "base/vector.h"

namespace octavo::sampling {

// Calls visit(index) in order, at least for the logits that reach `threshold`, which the visits may raise. It
// passes quickly over blocks that have none.
template <class Visit>
void for_each_reaching(std::span<const float> logits, const float& threshold, const Visit& visit) {
  using F = simd::Vectors<4>::F;
  constexpr int kBlock = 32;
  int index = 0;
  for (; index + kBlock <= std::ssize(logits); index += kBlock) {
    F largest = simd::load<F>(&logits[index]);
    OCTAVO_UNROLL for (int i = 4; i < kBlock; i += 4) largest =
        simd::greater(largest, simd::load<F>(&logits[index + i]));
    if (simd::fold(largest, simd::Greater{}) < threshold) continue;
    for (int i = index; i < index + kBlock; ++i) visit(i);
  }
  for (; index < std::ssize(logits); ++index) visit(index);
}

// Returns the indices of the top N logits, the largest first. Ties go to the lower index. If there are fewer
// than N logits, the remaining indices are 0.
template <int N>
std::array<int, N> top_k_indices(std::span<const float> logits) {
  std::array<int, N> best{};
  std::array<float, N> values{};
  values.fill(-std::numeric_limits<float>::infinity());
  const auto offer = [&](int index) {
    if (logits[index] <= values.back()) return;
    int rank = N - 1;
    for (; rank > 0 && logits[index] > values[rank - 1]; --rank) {
      values[rank] = values[rank - 1];
      best[rank] = best[rank - 1];
    }
    values[rank] = logits[index];
    best[rank] = index;
  };
  for_each_reaching(logits, values.back(), offer);
  return best;
}

}  // namespace octavo::sampling
