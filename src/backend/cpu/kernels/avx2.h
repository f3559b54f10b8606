#pragma once

#include "backend/cpu/kernels/x86.h"

namespace octavo::cpu {
namespace {

using namespace simd;

struct Avx2 : Vectors<8> {
  static constexpr int kTileVectors = 2;
  static constexpr int kTileTokens = 4;
  static constexpr bool kDotIsBiased = false;

  static F fma(F a, F b, F c) { return _mm256_fmadd_ps(a, b, c); }
  static F load_half(const void* from) { return _mm256_cvtph_ps(load<__m128i>(from)); }
  static void store_half(F value, void* to) { store(_mm256_cvtps_ph(value, _MM_FROUND_TO_NEAREST_INT), to); }
  static U load_words(const void* from) { return (U)_mm256_cvtepu16_epi32(load<__m128i>(from)); }
  static U load_bytes(const void* from) {
    return (U)_mm256_cvtepu8_epi32(_mm_cvtsi64_si128(load<std::int64_t>(from)));
  }

  static U look_up(const std::uint8_t* table, U indices) {
    return (U)_mm256_shuffle_epi8(_mm256_broadcastsi128_si256(load<__m128i>(table)), (__m256i)indices);
  }

  static U gather(const std::uint32_t* table, U indices) {
    return (U)_mm256_i32gather_epi32(reinterpret_cast<const int*>(table), (__m256i)indices, 4);
  }

  static void store_bytes(I value, void* to) {
    const __m128i words =
        _mm_packs_epi32(_mm256_castsi256_si128((__m256i)value), _mm256_extracti128_si256((__m256i)value, 1));
    store(_mm_cvtsi128_si64(_mm_packs_epi16(words, words)), to);
  }

  // vpmaddubsw multiplies unsigned by signed bytes, and can saturate if an unsigned byte exceeds 128. So it
  // gets the weights' magnitudes, and their signs are applied to the inputs.
  struct Prepared {
    __m256i weights, magnitudes;
  };

  static Prepared prepare(U biased) {
    const auto weights = (__m256i)(biased ^ 0x80808080U);
    return {weights, _mm256_abs_epi8(weights)};
  }

  static I negative_bytes(const Prepared& prepared) {
    return (I)_mm256_cmpgt_epi8(_mm256_setzero_si256(), prepared.weights);
  }

  static I dot(I sum, const Prepared& prepared, I inputs) {
    sum += widen(
        (I)_mm256_maddubs_epi16(prepared.magnitudes, _mm256_sign_epi8((__m256i)inputs, prepared.weights)));
    OCTAVO_KEEP_ORDER(sum);
    return sum;
  }

  // Accumulates in 16 bits. With 4-bit weights a call adds at most 2 * 15 * 127, so 8 calls cannot overflow.
  static I dot_nibbles(I sum, U nibbles, I inputs) {
    sum = (I)_mm256_add_epi16((__m256i)sum, _mm256_maddubs_epi16((__m256i)nibbles, (__m256i)inputs));
    OCTAVO_KEEP_ORDER(sum);
    return sum;
  }

  static I dot_small(I sum, U weights, I inputs) {
    sum += widen((I)_mm256_maddubs_epi16((__m256i)weights, (__m256i)inputs));
    OCTAVO_KEEP_ORDER(sum);
    return sum;
  }

  static void store_words(I value, void* to) {
    store(
        _mm_packs_epi32(_mm256_castsi256_si128((__m256i)value), _mm256_extracti128_si256((__m256i)value, 1)),
        to);
  }

  static I dot_pairs(I sum, I a, I b) {
    sum = (I)((U)sum + (U)_mm256_madd_epi16((__m256i)a, (__m256i)b));
    OCTAVO_KEEP_ORDER(sum);
    return sum;
  }

  static I widen(I pairs) { return (I)_mm256_madd_epi16((__m256i)pairs, _mm256_set1_epi16(1)); }
};

}  // namespace
}  // namespace octavo::cpu
