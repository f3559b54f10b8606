#pragma once

#include "backend/cpu/kernels/avx512.h"

namespace octavo::cpu {
namespace {

struct Avx512Vnni : Avx512 {
  static constexpr bool kDotIsBiased = true;

  static U prepare(U biased) { return biased; }
  // On Zen 4, prefill is bound by the multiplication ports, at 8 dot instructions in 10 cycles, because each
  // block of 32 weights also has scales to apply. Moving some of the sums to vpmaddubsw, which runs on
  // another port, was measured and is no faster. Nor, by more than 3% on Ice Lake, is starting each sum from
  // the bits of a float, which spares its conversion.
  static I dot(I sum, U weights, I inputs) {
    return (I)_mm512_dpbusd_epi32((__m512i)sum, (__m512i)weights, (__m512i)inputs);
  }
  static I dot_small(I sum, U weights, I inputs) { return dot(sum, weights, inputs); }
  static I dot_nibbles(I sum, U nibbles, I inputs) { return dot(sum, nibbles, inputs); }
  static I dot_pairs(I sum, I a, I b) { return (I)_mm512_dpwssd_epi32((__m512i)sum, (__m512i)a, (__m512i)b); }
  static I widen(I sum) { return sum; }
};

}  // namespace
}  // namespace octavo::cpu
