#pragma once

#include <arm_neon.h>

#include "backend/cpu/kernels/table.h"

namespace octavo::cpu {
namespace {

struct Neon : Vectors<4> {
  static constexpr int kTileVectors = 2;
  static constexpr int kTileTokens = 4;
  static constexpr bool kDotIsBiased = false;
  static constexpr bool kHasWideSums = true;

  static F fma(F a, F b, F c) { return vfmaq_f32(c, a, b); }
  static F load_half(const void* from) { return vcvt_f32_f16(load<float16x4_t>(from)); }
  static void store_half(F value, void* to) { store(vcvt_f16_f32(value), to); }
  static U load_words(const void* from) { return vmovl_u16(load<uint16x4_t>(from)); }
  static U load_bytes(const void* from) {
    return vmovl_u16(vget_low_u16(vmovl_u8(vcreate_u8(load<std::uint32_t>(from)))));
  }
  static U look_up(const std::uint8_t* table, U indices) {
    return (U)vqtbl1q_u8(vld1q_u8(table), (uint8x16_t)indices);
  }

  static U high_nibbles(U bytes) { return (U)((uint8x16_t)bytes >> 4); }

  static U gather(const std::uint32_t* table, U at) {
    return U{table[at[0]], table[at[1]], table[at[2]], table[at[3]]};
  }

  static void store_bytes(I value, void* to) {
    const int16x4_t words = vmovn_s32(value);
    store(vget_lane_s32(vreinterpret_s32_s8(vmovn_s16(vcombine_s16(words, words))), 0), to);
  }

  static U prepare(U biased) { return biased ^ 0x80808080U; }
  static I dot(I sum, U weights, I inputs) { return vdotq_s32(sum, (int8x16_t)weights, (int8x16_t)inputs); }
  static I dot_small(I sum, U weights, I inputs) { return dot(sum, weights, inputs); }

  // The instruction can take its four inputs from any lane, so one load serves four quads.
  struct InputLane {
    int8x16_t sixteen;
    int lane;
  };
  OCTAVO_INLINE static InputLane input_quad(const std::int8_t* values, int quad) {
    return {load<int8x16_t>(values + quad / 4 * 16), quad % 4};
  }
  OCTAVO_INLINE static I dot(I sum, U weights, InputLane inputs) {
    if (inputs.lane == 0) return vdotq_laneq_s32(sum, (int8x16_t)weights, inputs.sixteen, 0);
    if (inputs.lane == 1) return vdotq_laneq_s32(sum, (int8x16_t)weights, inputs.sixteen, 1);
    if (inputs.lane == 2) return vdotq_laneq_s32(sum, (int8x16_t)weights, inputs.sixteen, 2);
    return vdotq_laneq_s32(sum, (int8x16_t)weights, inputs.sixteen, 3);
  }

  template <class Inputs>
  OCTAVO_INLINE static I dot_nibbles(I sum, U nibbles, Inputs inputs) {
    return dot(sum, nibbles, inputs);
  }
  static I widen(I sum) { return sum; }

  static void store_words(I value, void* to) { store(vmovn_s32(value), to); }

  static I dot_pairs(I sum, I a, I b) {
    const int32x4_t low = vmull_s16(vget_low_s16((int16x8_t)a), vget_low_s16((int16x8_t)b));
    return (I)((U)sum + (U)vpaddq_s32(low, vmull_high_s16((int16x8_t)a, (int16x8_t)b)));
  }
};

}  // namespace
}  // namespace octavo::cpu
