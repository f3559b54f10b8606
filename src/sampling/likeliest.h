#pragma once

#include <array>
#include <limits>
#include <span>

namespace octavo::sampling {

// The places of the N greatest logits, the greatest first. Of equal ones the earlier wins, and where there
// are fewer than N, the rest are 0.
template <int N>
std::array<int, N> likeliest(std::span<const float> logits) {
  std::array<int, N> best{};
  std::array<float, N> values{};
  values.fill(-std::numeric_limits<float>::infinity());
  for (int index = 0; index < std::ssize(logits); ++index) {
    if (logits[index] <= values.back()) continue;
    int place = N - 1;
    for (; place > 0 && logits[index] > values[place - 1]; --place) {
      values[place] = values[place - 1];
      best[place] = best[place - 1];
    }
    values[place] = logits[index];
    best[place] = index;
  }
  return best;
}

}  // namespace octavo::sampling
