#pragma once

#include "backend/cpu/kernels/kernels.h"
#include "base/vector.h"

namespace octavo::cpu {
namespace {

using namespace simd;

// Unpacks one run of a block. Each method returns a vector with one lane for each row, starting at `row`.
// Every scale is exactly representable as a float.
template <class S, class Block>
struct RunReader {
  using F = typename S::F;
  using I = typename S::I;
  using U = typename S::U;

  const Block& block;
  int run;

  OCTAVO_INLINE U plane(int index, int row) const { return load<U>(block.levels[run].quads[index][row]); }

  // One quad (four columns) of each row, a byte for each level, with the block's bias still added.
  OCTAVO_INLINE U levels(int quad, int row) const {
    if constexpr (Block::kBits == 8) return plane(quad, row);
    const U low = plane(quad % 4, row) >> (quad / 4 * 4) & 0x0f0f0f0fU;
    constexpr int kHigh = Block::kBits - 4;
    if constexpr (kHigh == 1 || kHigh == 2) {
      const U high = plane(4 + quad % kHigh, row);
      const int from = quad / kHigh * kHigh;
      return low | ((from < 4 ? high << (4 - from) : high >> (from - 4)) &
                    (kHigh == 1 ? 0x10101010U : 0x30303030U));
    }
    return low;
  }

  // Converts byte `which` of each row's pair of signed bytes to a float.
  OCTAVO_INLINE static F signed_factor(const void* pairs, int which) {
    return __builtin_convertvector((I)(S::load_words(pairs) << (24 - 8 * which)) >> 24, F);
  }

  OCTAVO_INLINE F six_bit_factor(const std::uint32_t* low, int high_shift, int row) const {
    const U high = load<U>(block.high_factors + row) >> (4 * run) << high_shift;
    return __builtin_convertvector((I)((load<U>(low + row) >> (4 * run) & 15U) | (high & 48U)), F);
  }

  OCTAVO_INLINE F scale(int part, int row) const {
    const F common = S::load_half(block.scales + row);
    if constexpr (requires { block.low_factors; }) {
      return common * six_bit_factor(block.low_factors, 4, row);
    } else if constexpr (Block::kScales == 2) {
      return common * signed_factor(block.factors[run][row], part);
    } else if constexpr (Block::kMinimums == 2) {
      return common * signed_factor(block.factors[row], 0);
    } else {
      return common;
    }
  }

  // Returns the minimum negated, so that a fused multiply-add subtracts it.
  OCTAVO_INLINE F minimum(int part, int row) const {
    const F common = -S::load_half(block.min_scales + row);
    if constexpr (Block::kMinimums == 2) {
      return common * signed_factor(block.min_factors[row], part);
    } else {
      return common * six_bit_factor(block.low_min_factors, 2, row);
    }
  }
};

// One run expanded to a byte for each level and float scales, so that many tokens can read it without
// unpacking it again.
template <class Block>
struct alignas(64) Unpacked {
  static constexpr int kBits = Block::kBits, kBias = Block::kBias, kRuns = 1, kScales = Block::kScales,
                       kMinimums = Block::kMinimums;

  template <class S>
  OCTAVO_INLINE void assign(const RunReader<S, Block>& run) {
    OCTAVO_UNROLL for (int row = 0; row < kPanelRows; row += S::kLanes) {
      OCTAVO_UNROLL for (int quad = 0; quad < 8; ++quad) store(run.levels(quad, row), quads[quad][row]);
      OCTAVO_UNROLL for (int part = 0; part < kScales; ++part)
          store(run.scale(part, row), scales[part] + row);
      if constexpr (kMinimums == 1) store(run.minimum(0, row), scales[kScales] + row);
    }
  }

  Quad quads[8];
  float scales[kScales + kMinimums][kPanelRows];  // The scales, followed by the minimum.
};

template <class S, class Block>
struct RunReader<S, Unpacked<Block>> {
  using F = typename S::F;

  const Unpacked<Block>& block;
  int run;

  OCTAVO_INLINE auto levels(int quad, int row) const { return load<typename S::U>(block.quads[quad][row]); }
  OCTAVO_INLINE F scale(int part, int row) const { return load<F>(block.scales[part] + row); }
  OCTAVO_INLINE F minimum(int /*part*/, int row) const { return scale(Block::kScales, row); }
};

}  // namespace
}  // namespace octavo::cpu
