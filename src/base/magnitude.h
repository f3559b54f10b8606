#pragma once

#include <bit>
#include <cstdint>
#include <limits>
#include <span>

namespace octavo::base {

// Whether no value is NaN or has a magnitude above `limit`. The bits are compared as integers, so that the
// compiler vectorises the loop.
inline bool all_within(std::span<const float> values, float limit) {
  constexpr std::size_t kPiece = 16;
  const auto most = std::bit_cast<std::int32_t>(limit);
  const auto room = [most](float value) {
    return static_cast<std::uint32_t>(
        most - static_cast<std::int32_t>(std::bit_cast<std::uint32_t>(value) & 0x7fffffffU));
  };
  std::uint32_t signs = 0;
  for (; values.size() >= kPiece; values = values.subspan(kPiece)) {
    for (std::size_t i = 0; i < kPiece; ++i) signs |= room(values[i]);
  }
  for (const float value : values) signs |= room(value);
  return signs >> 31U == 0;
}

inline bool all_finite(std::span<const float> values) {
  return all_within(values, std::numeric_limits<float>::max());
}

}  // namespace octavo::base
