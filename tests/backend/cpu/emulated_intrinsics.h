#pragma once

// SIMDe's plain-C intrinsics, and the few that Debian's version lacks or misdeclares.
#define SIMDE_ENABLE_NATIVE_ALIASES
#include <simde/x86/avx512.h>
#include <simde/x86/f16c.h>

#include <bit>
#include <cstdint>

#include "base/half.h"

namespace emulated {

template <class Out, class To, class From, class In, class Convert>
Out convert_lanes(In in, Convert convert) {
  constexpr int kLanes = sizeof(In) / sizeof(From);
  From from[kLanes];
  To to[kLanes];
  __builtin_memcpy(from, &in, sizeof(in));
  for (int i = 0; i < kLanes; ++i) to[i] = static_cast<To>(convert(from[i]));
  return std::bit_cast<Out>(to);
}

inline constexpr auto kSame = [](auto value) { return value; };

}  // namespace emulated

#undef _mm512_cvtph_ps
#undef _mm512_cvtps_ph
#undef _mm512_cvtepu16_epi32
#undef _mm512_cvtepu8_epi32
#undef _mm512_cvtepi32_epi8
#undef _mm512_cvtepi32_epi16
#undef _mm512_dpwssd_epi32
#undef _mm256_dpwssd_avx_epi32
#undef _mm512_madd_epi16
#undef _mm256_dpbusd_avx_epi32
#define _mm512_cvtph_ps(v) \
  emulated::convert_lanes<simde__m512, float, std::uint16_t>(v, octavo::base::half_to_float)
#define _mm512_cvtps_ph(v, mode) \
  emulated::convert_lanes<simde__m256i, std::uint16_t, float>(v, octavo::base::float_to_half)
#define _mm512_cvtepu16_epi32(v) emulated::convert_lanes<simde__m512i, int, std::uint16_t>(v, emulated::kSame)
#define _mm512_cvtepu8_epi32(v) emulated::convert_lanes<simde__m512i, int, std::uint8_t>(v, emulated::kSame)
#define _mm512_cvtepi32_epi8(v) emulated::convert_lanes<simde__m128i, std::int8_t, int>(v, emulated::kSame)
#define _mm512_madd_epi16 simde_mm512_madd_epi16
#define _mm256_dpbusd_avx_epi32 simde_mm256_dpbusd_epi32
#define _mm512_cvtepi32_epi16(v) emulated::convert_lanes<simde__m256i, std::int16_t, int>(v, emulated::kSame)
#define _mm512_dpwssd_epi32(sum, a, b) simde_mm512_add_epi32(sum, simde_mm512_madd_epi16(a, b))
#define _mm256_dpwssd_avx_epi32(sum, a, b) simde_mm256_add_epi32(sum, simde_mm256_madd_epi16(a, b))
#undef _mm512_i32gather_epi32
#define _mm512_i32gather_epi32(v, table, scale) \
  emulated::convert_lanes<simde__m512i, int, int>(v, [&](int index) { return (table)[index]; })
