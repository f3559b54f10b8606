#pragma once

#include <bit>
#include <cstdint>

// Conversions between float and IEEE half precision (float16) that need no F16C instructions.
namespace octavo::base {

inline constexpr float kLargestHalf = 65504;  // The largest finite float16.

inline float half_to_float(std::uint16_t half) {
  const std::uint32_t sign = static_cast<std::uint32_t>(half & 0x8000U) << 16U;
  const std::uint32_t shifted = static_cast<std::uint32_t>(half & 0x7fffU) << 13U;
  // The multiplication corrects the exponent's bias, and normalises a subnormal number.
  const std::uint32_t finite = std::bit_cast<std::uint32_t>(std::bit_cast<float>(shifted) * 0x1p112F);
  const bool is_finite = (half & 0x7c00U) != 0x7c00U;
  return std::bit_cast<float>(sign | (is_finite ? finite : shifted | 0x7f800000U));
}

// Rounds to the nearest, ties to even.
inline std::uint16_t float_to_half(float value) {
  const auto bits = std::bit_cast<std::uint32_t>(value);
  const std::uint32_t sign = (bits >> 16U) & 0x8000U;
  const std::uint32_t magnitude = bits & 0x7fffffffU;
  std::uint32_t half = 0;
  if (magnitude >= 0x47800000U) {  // 65,536 and above become infinity, and NaN stays NaN.
    half = magnitude > 0x7f800000U ? 0x7e00U : 0x7c00U;
  } else if (magnitude < 0x38800000U) {  // Subnormal: adding 0.5 rounds to a multiple of 2^-24.
    half = std::bit_cast<std::uint32_t>(std::bit_cast<float>(magnitude) + 0.5F) - 0x3f000000U;
  } else {
    half = (magnitude - 0x38000000U + 0xfffU + ((magnitude >> 13U) & 1U)) >> 13U;
  }
  return static_cast<std::uint16_t>(sign | half);
}

}  // namespace octavo::base
