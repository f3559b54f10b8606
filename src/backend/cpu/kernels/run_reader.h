#pragma once

#include <type_traits>

#include "backend/cpu/kernels/blocks.h"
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
    constexpr int kLow = Levels<Block::kStoredBits>::kLowBits, kHigh = Block::kStoredBits - kLow;
    if constexpr (kLow == 8) return plane(quad, row);
    constexpr std::uint32_t kEachByte = 0x01010101U;
    U low = plane(quad % kLow, row) >> (quad / kLow * kLow) & ((1U << kLow) - 1) * kEachByte;
    if constexpr (kLow == 4 && requires { &S::high_nibbles; }) {
      if (quad >= 4) low = S::high_nibbles(plane(quad - 4, row));
    }
    if constexpr (kHigh > 0) {
      const U high = plane(kLow + quad % kHigh, row);
      const int from = quad / kHigh * kHigh;
      return low | ((from < kLow ? high << (kLow - from) : high >> (from - kLow)) &
                    (((1U << kHigh) - 1) << kLow) * kEachByte);
    }
    if constexpr (Block::kStoredBits < Block::kBits) return S::look_up(Block::kCodebook, low);
    return low;
  }

  // Converts byte `which` of each row's pair of signed bytes to a float.
  OCTAVO_INLINE static F signed_factor(const void* pairs, int which) {
    return __builtin_convertvector((I)(S::load_words(pairs) << (24 - 8 * which)) >> 24, F);
  }

  OCTAVO_INLINE static F to_floats(U numbers) { return __builtin_convertvector((I)numbers, F); }
  OCTAVO_INLINE U nibble(const std::uint32_t* words, int row) const {
    return load<U>(words + row) >> (4 * run) & 15U;
  }

  OCTAVO_INLINE U six_bit_factor(const std::uint32_t* low, int high_shift, int row) const {
    const U high = load<U>(block.high_factors + row) >> (4 * run) << high_shift;
    return nibble(low, row) | (high & 48U);
  }

  OCTAVO_INLINE F scale(int part, int row) const {
    if constexpr (std::is_same_v<Block, Mxfp4Block>) {
      return (F)(S::load_bytes(block.exponents + row) << 23U) * 0.5F;
    } else {
      const F common = S::load_half(block.scales + row);
      if constexpr (requires { block.low_factors; }) {
        return common * to_floats(six_bit_factor(block.low_factors, 4, row));
      } else if constexpr (std::is_same_v<Block, Q6Block>) {
        return common * signed_factor(block.factors[run][row], part);
      } else if constexpr (std::is_same_v<Block, Q2Block>) {
        return common * to_floats(nibble(block.half_factors[part], row));
      } else if constexpr (std::is_same_v<Block, Q3Block>) {
        return common * to_floats(six_bit_factor(block.half_factors[part], 4 - 2 * part, row) - 32U);
      } else if constexpr (std::is_same_v<Block, Iq4XsBlock>) {
        const U top = S::load_words(block.top_factors + row) >> (2 * run) << 4U & 48U;
        return common * to_floats((nibble(block.run_factors, row) | top) - 32U);
      } else if constexpr (std::is_same_v<Block, Iq3SBlock>) {
        return common * to_floats(2U * nibble(block.odd_factors, row) + 1U);
      } else {
        return common;
      }
    }
  }

  // Returns the minimum negated, so that a fused multiply-add subtracts it.
  OCTAVO_INLINE F minimum(int part, int row) const {
    if constexpr (requires { block.zero_points; }) {
      return -S::load_half(block.scales + row) * S::load_half(block.zero_points + row);
    } else if constexpr (Block::kRuns == 1) {
      return S::load_half(block.min_scales + row);
    } else if constexpr (Block::kMinimums == 2) {
      return -S::load_half(block.min_scales + row) * to_floats(nibble(block.half_min_factors[part], row));
    } else {
      return -S::load_half(block.min_scales + row) * to_floats(six_bit_factor(block.low_min_factors, 2, row));
    }
  }
};

template <class S, const auto& kGrid>
struct RunReader<S, GridBlock<kGrid>> {
  using F = typename S::F;
  using U = typename S::U;
  using Block = GridBlock<kGrid>;

  const Block& block;
  int run;

  OCTAVO_INLINE U plane(int index, int row) const { return load<U>(block.planes[index][row]); }

  OCTAVO_INLINE U points(int group, int row) const {
    U indices = plane(run * Block::kLowPlanes + group / 4, row) >> (group % 4 * 8) & 255U;
    if constexpr (Block::kHighBits > 0) {
      const int first_bit = run * Block::kHighBits;
      const U high = plane(Block::kFirstHighPlane + first_bit / 8, row) >> (first_bit % 8);
      indices |= (group == 0 ? high << 8U : high >> (8 * group - 8)) & ((1U << Block::kHighBits) - 1) << 8U;
    }
    return S::gather(kGrid.points, indices);
  }

  // `points` are those of the quad's group.
  OCTAVO_INLINE U levels(U points, int quad, int row) const {
    U nibbles = kGrid.kGroup == 4 ? points : points >> (quad % 2 * 4) & 0x0f0f0f0fU;
    if constexpr (kGrid.kHasSigns) {
      const U signs = plane(Block::kFirstSignPlane + run, row);
      nibbles |= (quad < 3 ? signs << (3 - quad) : signs >> (quad - 3)) & 0x08080808U;
    }
    return S::look_up(kCodebook.levels, nibbles);
  }

  OCTAVO_INLINE F scale(int part, int row) const {
    constexpr float kPower = 1.0F / static_cast<float>(1U << (127 - kGrid.exponent));
    const U factor = (load<U>(block.odd_factors[part] + row) >> (4 * run) & 15U) * 2U + 1U;
    return S::load_half(block.scales + row) * kPower * __builtin_convertvector((typename S::I)factor, F);
  }

  struct Codebook {
    std::uint8_t levels[16];
  };
  static constexpr Codebook kCodebook = [] {
    Codebook biased{};
    for (int i = 0; i < 16; ++i) biased.levels[i] = kGrid.levels[i] + Block::kBias;
    return biased;
  }();
};

// All of a run's quads at once, so that a grid's point is looked up once for both of its quads.
template <class S, class Block>
OCTAVO_INLINE void read_levels(const RunReader<S, Block>& run, int row, typename S::U (&levels)[8]) {
  typename S::U points{};
  OCTAVO_UNROLL for (int quad = 0; quad < 8; ++quad) {
    if constexpr (std::is_base_of_v<GridLevels, Block>) {
      if (quad * 4 % Block::kGrid.kGroup == 0) points = run.points(quad * 4 / Block::kGrid.kGroup, row);
      levels[quad] = run.levels(points, quad, row);
    } else {
      levels[quad] = run.levels(quad, row);
    }
  }
}

// One run expanded to a byte for each level and float scales, so that many tokens can read it without
// unpacking it again.
template <int kLevelBits, int kLevelBias, int kScaleCount, int kMinimumCount>
struct alignas(64) UnpackedRun {
  static constexpr int kBits = kLevelBits, kStoredBits = 8, kBias = kLevelBias, kRuns = 1,
                       kScales = kScaleCount, kMinimums = kMinimumCount;

  template <class S, class Stored>
  OCTAVO_INLINE void assign(const RunReader<S, Stored>& run) {
    OCTAVO_UNROLL for (int row = 0; row < kPanelRows; row += S::kLanes) {
      typename S::U levels[8];
      read_levels(run, row, levels);
      OCTAVO_UNROLL for (int quad = 0; quad < 8; ++quad) store(levels[quad], quads[quad][row]);
      assign_scales(run, row);
    }
  }

  template <class S, class Stored>
  OCTAVO_INLINE void assign_scales(const RunReader<S, Stored>& run, int row) {
    OCTAVO_UNROLL for (int part = 0; part < kScales; ++part) store(run.scale(part, row), scales[part] + row);
    if constexpr (kMinimums > 0) {
      OCTAVO_UNROLL for (int part = 0; part < kMinimums; ++part)
          store(run.minimum(part, row), scales[kScales + part] + row);
    }
  }

  Quad quads[8];
  float scales[kScales + kMinimums][kPanelRows];  // The scales, followed by the minimums.
};

// An unpacked run of 8-bit weights, for an instruction set that multiplies only their magnitudes. A negative
// weight flips its input's bits, which is cheaper than negating it. That gives -input - 1, and the row's
// offset makes up the difference.
template <int kMinimumCount>
struct SplitSignRun : UnpackedRun<8, 128, 1, kMinimumCount> {
  template <class S, class Stored>
  OCTAVO_INLINE void assign(const RunReader<S, Stored>& run) {
    OCTAVO_UNROLL for (int row = 0; row < kPanelRows; row += S::kLanes) {
      typename S::I sum{};
      OCTAVO_UNROLL for (int quad = 0; quad < 8; ++quad) {
        const auto weights = S::prepare(run.levels(quad, row));
        const auto negative = S::negative_bytes(weights);
        store(weights.magnitudes, this->quads[quad][row]);
        store(negative, flips[quad][row]);
        sum = S::dot_nibbles(sum, (typename S::U)weights.magnitudes, negative);
      }
      store(-S::widen(sum), offsets + row);
      this->assign_scales(run, row);
    }
  }

  Quad flips[8];                     // All of a byte's bits are set where the weight is negative.
  std::int32_t offsets[kPanelRows];  // The sum of the negative weights' magnitudes.
};

template <class S, class Block>
inline constexpr bool kSplitsSigns = !S::kDotIsBiased && requires {
  requires Block::kBits == 8;
}
&&requires { &S::negative_bytes; };

// An unpacked run for an instruction set that multiplies two tokens by two rows at once. Its levels are
// signed.
template <int kScaleCount, int kMinimumCount>
struct PairedRun : UnpackedRun<8, 0, kScaleCount, kMinimumCount> {
  // A vector's four rows keep the place of quads 2n and 2n + 1. The first now has all eight of those columns
  // for two of the rows, and the second for the other two.
  template <class S, class Stored>
  OCTAVO_INLINE void assign(const RunReader<S, Stored>& run) {
    using U = typename S::U;
    using Bytes = std::uint8_t __attribute__((vector_size(16)));
    constexpr std::uint8_t kStoredBias = Stored::kBias;
    OCTAVO_UNROLL for (int row = 0; row < kPanelRows; row += S::kLanes) {
      U levels[8];
      read_levels(run, row, levels);
      OCTAVO_UNROLL for (int quad = 0; quad < 8; quad += 2) {
        const U first = (U)((Bytes)levels[quad] - kStoredBias),
                second = (U)((Bytes)levels[quad + 1] - kStoredBias);
        store(__builtin_shufflevector(first, second, 0, 4, 1, 5), this->quads[quad][row]);
        store(__builtin_shufflevector(first, second, 2, 6, 3, 7), this->quads[quad + 1][row]);
      }
      this->assign_scales(run, row);
    }
  }

  static constexpr bool kHasRowPairs = true;
};

template <class S>
inline constexpr bool kMultipliesPairs = requires {
  &S::multiply_pairs;
};

// Blocks that unpack to the same form share the code that multiplies it.
template <class S, class Block>
using Unpacked = std::conditional_t<
    kSplitsSigns<S, Block>, SplitSignRun<Block::kMinimums>,
    std::conditional_t<kMultipliesPairs<S>, PairedRun<Block::kScales, Block::kMinimums>,
                       UnpackedRun<Block::kBits, Block::kBias, Block::kScales, Block::kMinimums>>>;

template <class Block>
concept IsUnpacked = requires(Block block) {
  block.quads;
};

template <class Block>
concept HasSplitSigns = requires(Block block) {
  block.flips;
};

template <class Block>
concept HasRowPairs = Block::kHasRowPairs;

template <class S, IsUnpacked Block>
struct RunReader<S, Block> {
  using F = typename S::F;

  const Block& block;
  int run;

  OCTAVO_INLINE auto levels(int quad, int row) const { return load<typename S::U>(block.quads[quad][row]); }
  OCTAVO_INLINE F scale(int part, int row) const { return load<F>(block.scales[part] + row); }
  OCTAVO_INLINE F minimum(int part, int row) const { return scale(Block::kScales + part, row); }
};

}  // namespace
}  // namespace octavo::cpu
