#pragma once

#include <array>

#include "base/half.h"
#include "formats/tensor.h"

namespace octavo::formats {

// 32 neighbouring weights, in the one form that every block type is a case of. In each half h of them, a
// weight is scale * factors[h] * level - min_scale * min_factors[h].
struct Run {
  static constexpr int kSize = 32;

  float step(int half) const { return base::half_to_float(scale) * static_cast<float>(factors[half]); }
  float minimum(int half) const {
    return base::half_to_float(min_scale) * static_cast<float>(min_factors[half]);
  }

  void decode(float* __restrict out) const {
    for (int half = 0; half < 2; ++half) {
      const float times = step(half);
      const float less = minimum(half);
      for (int i = 0; i < 16; ++i)
        out[16 * half + i] = times * static_cast<float>(levels[16 * half + i]) - less;
    }
  }

  std::array<std::int8_t, kSize> levels{};
  std::uint16_t scale = 0, min_scale = 0;  // f16
  std::array<std::int8_t, 2> factors{1, 1}, min_factors{0, 0};
};

// Fills `out`, which is a whole number of blocks of a quantised type. `data` may have any alignment.
void to_runs(ElementType type, const std::byte* data, std::span<Run> out);

}  // namespace octavo::formats
