#pragma once

#include "backend/cpu/kernels/x86.h"

namespace octavo::cpu {
namespace {

using namespace simd;

struct Avx512 : Vectors<16> {
  static constexpr int kTileVectors = 2;
  static constexpr int kTileTokens = 6;
  static constexpr bool kDotIsBiased = false;

  static F fma(F a, F b, F c) { return _mm512_fmadd_ps(a, b, c); }
  static F load_half(const void* from) { return _mm512_cvtph_ps(load<__m256i>(from)); }
  static void store_half(F value, void* to) { store(_mm512_cvtps_ph(value, _MM_FROUND_TO_NEAREST_INT), to); }
  static U load_words(const void* from) { return (U)_mm512_cvtepu16_epi32(load<__m256i>(from)); }
  static void store_bytes(I value, void* to) { store(_mm512_cvtepi32_epi8((__m512i)value), to); }
  static U load_bytes(const void* from) { return (U)_mm512_cvtepu8_epi32(load<__m128i>(from)); }

  static U look_up(const std::uint8_t* table, U indices) {
    return (U)_mm512_shuffle_epi8(_mm512_broadcast_i32x4(load<__m128i>(table)), (__m512i)indices);
  }

  static U gather(const std::uint32_t* table, U indices) {
    return (U)_mm512_i32gather_epi32((__m512i)indices, table, 4);
  }

  // Applies the weights' signs to the inputs as Avx2 does, but with a mask, since AVX-512 has no vpsignb.
  struct Prepared {
    __m512i magnitudes;
    __mmask64 negative;
  };

  static Prepared prepare(U biased) {
    const auto weights = (__m512i)(biased ^ 0x80808080U);
    return {_mm512_abs_epi8(weights), _mm512_movepi8_mask(weights)};
  }

  static I dot(I sum, const Prepared& prepared, I inputs) {
    const __m512i signed_inputs =
        _mm512_mask_sub_epi8((__m512i)inputs, prepared.negative, _mm512_setzero_si512(), (__m512i)inputs);
    sum += widen((I)_mm512_maddubs_epi16(prepared.magnitudes, signed_inputs));
    OCTAVO_KEEP_ORDER(sum);
    return sum;
  }

  static I dot_nibbles(I sum, U nibbles, I inputs) {
    sum = (I)_mm512_add_epi16((__m512i)sum, _mm512_maddubs_epi16((__m512i)nibbles, (__m512i)inputs));
    OCTAVO_KEEP_ORDER(sum);
    return sum;
  }

  static I dot_small(I sum, U weights, I inputs) {
    sum += widen((I)_mm512_maddubs_epi16((__m512i)weights, (__m512i)inputs));
    OCTAVO_KEEP_ORDER(sum);
    return sum;
  }

  static void store_words(I value, void* to) { store(_mm512_cvtepi32_epi16((__m512i)value), to); }

  static I dot_pairs(I sum, I a, I b) {
    sum = (I)((U)sum + (U)_mm512_madd_epi16((__m512i)a, (__m512i)b));
    OCTAVO_KEEP_ORDER(sum);
    return sum;
  }

  static I widen(I pairs) { return (I)_mm512_madd_epi16((__m512i)pairs, _mm512_set1_epi16(1)); }
};

}  // namespace
}  // namespace octavo::cpu
