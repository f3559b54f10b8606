#pragma once

#include <array>
#include <bit>

#include "base/half.h"
#include "formats/tensor.h"

namespace octavo::formats {

// The levels that a 4-bit number stands for in IQ4_NL and IQ4_XS, and in MXFP4, whose own values are half of
// these.
using Codebook = std::array<std::int8_t, 16>;
inline constexpr Codebook kNonLinearLevels{-127, -104, -83, -65, -49, -35, -22, -10,
                                           1,    13,   25,  38,  53,  69,  89,  113};
inline constexpr Codebook kFloat4Levels{0, 1, 2, 3, 4, 6, 8, 12, 0, -1, -2, -3, -4, -6, -8, -12};

// 32 consecutive quantised weights, in a form that can represent every GGUF block type without loss. Weight i
// is 2^(exponent - 127) * scale * factors[h] * levels[i] - min_scale * min_factors[h], where h is i / 16.
struct Run {
  static constexpr int kSize = 32;

  void decode(float* __restrict out) const {
    const float power = std::bit_cast<float>(std::uint32_t{exponent} << 23U);
    for (int half = 0; half < 2; ++half) {
      const float multiplier = power * base::half_to_float(scale) * static_cast<float>(factors[half]);
      const float offset = base::half_to_float(min_scale) * static_cast<float>(min_factors[half]);
      for (int i = 0; i < 16; ++i)
        out[16 * half + i] = multiplier * static_cast<float>(levels[16 * half + i]) - offset;
    }
  }

  // Sets the levels and the exponent of a type with a grid, from `points`. Bit i of `signs` is weight i's.
  template <class Grid>
  void look_up_points(const Grid& grid, std::uint32_t signs) {
    exponent = grid.exponent;
#pragma GCC unroll 32
    for (int i = 0; i < kSize; ++i)
      levels[i] = static_cast<std::int8_t>(
          grid.level(points[i / Grid::kGroup], i % Grid::kGroup, (signs >> i & 1U) != 0));
  }

  std::array<std::int8_t, kSize> levels{};
  std::uint16_t scale = 0, min_scale = 0;  // Both are float16.
  std::array<std::int8_t, 2> factors{1, 1}, min_factors{0, 0};
  std::uint8_t exponent = 127;
  std::array<std::uint16_t, 8> points{};  // In a type with a grid, the index of each group of weights.
};

// Unpacks blocks of a quantised type into `out`, which must cover whole blocks. `data` may have any
// alignment.
void to_runs(ElementType type, const std::byte* data, std::span<Run> out);

// Writes 32 levels as one block of Q4_0, Q8_0, u4 or u8, and returns its end. Only the last two use
// `zero_point`, and their levels are unsigned.
std::byte* write_block(ElementType type, std::span<const int, Run::kSize> levels, std::uint16_t scale,
                       std::uint16_t zero_point, std::byte* out);

}  // namespace octavo::formats
