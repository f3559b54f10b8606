#pragma once

#include "backend/cpu/kernels/kernels.h"
#include "formats/grids.h"

// The layout of packed weights, for each Format.
namespace octavo::cpu {

// A panel is kPanelRows rows of a weight matrix, stored as a sequence of blocks. A block has kRuns runs of 32
// columns, and a run has 8 quads of 4 columns. This type holds one quad for all the rows: one vector of it,
// times four broadcast activations, adds to one output in each lane.
using Quad = std::uint8_t[kPanelRows][4];

// A run's quantised weights ("levels"), unsigned. With fewer than 8 bits they lie in two bit planes: one for
// the low 4 or 2 bits and one for the rest. A plane of N bits takes N elements of the array, and holds the
// run's quad q in its element q % N, from bit q / N * N of each byte.
template <int kBits>
struct Levels {
  static constexpr int kLowBits = kBits == 8 ? 8 : kBits >= 4 ? 4 : 2;
  static constexpr int kHighBits = kBits - kLowBits;
  Quad quads[kBits];
};

// Each block type stores a special case of formats::Run, with kBias added to its levels. A run has kScales
// scales and kMinimums minimums. The `scales` and `min_scales` arrays are float16. A level has kBits bits,
// and takes kStoredBits in memory.
//
// This one is for Q8_0, Q4_0 and Q5_0: a weight is scale * (level - kBias).
template <int kLevelBits>
struct PlainBlock {
  static constexpr int kBits = kLevelBits, kStoredBits = kBits, kBias = 1 << (kBits - 1), kRuns = 1,
                       kScales = 1, kMinimums = 0;
  std::uint16_t scales[kPanelRows];
  Levels<kBits> levels[kRuns];
};

// For Q4_K and Q5_K. Each run has a 6-bit factor for the scale and one for the minimum, and run r keeps their
// bits in nibble r of the three words.
template <int kLevelBits>
struct MinimumBlock {
  static constexpr int kBits = kLevelBits, kStoredBits = kBits, kBias = 0, kRuns = 8, kScales = 1,
                       kMinimums = 1;
  std::uint16_t scales[kPanelRows], min_scales[kPanelRows];
  std::uint32_t low_factors[kPanelRows], low_min_factors[kPanelRows];
  // In each nibble: the scale factor's top two bits, then the minimum factor's.
  std::uint32_t high_factors[kPanelRows];
  Levels<kBits> levels[kRuns];
};

// For Q6_K, whose runs have a scale factor for each half.
struct Q6Block {
  static constexpr int kBits = 6, kStoredBits = kBits, kBias = 32, kRuns = 8, kScales = 2, kMinimums = 0;
  std::uint16_t scales[kPanelRows];
  std::int8_t factors[kRuns][kPanelRows][2];
  Levels<kBits> levels[kRuns];
};

// For Q4_1 and Q5_1: a weight is scale * level + min_scale.
template <int kLevelBits>
struct OffsetBlock {
  static constexpr int kBits = kLevelBits, kStoredBits = kBits, kBias = 0, kRuns = 1, kScales = 1,
                       kMinimums = 1;
  std::uint16_t scales[kPanelRows], min_scales[kPanelRows];
  Levels<kBits> levels[kRuns];
};

// A weight is scale * (level - kBias - zero point). The zero points are float16 too.
template <int kLevelBits>
struct ZeroPointBlock {
  static constexpr int kBits = kLevelBits, kStoredBits = kBits, kBias = kBits == 8 ? 128 : 0, kRuns = 1,
                       kScales = 1, kMinimums = 1;
  std::uint16_t scales[kPanelRows], zero_points[kPanelRows];
  Levels<kBits> levels[kRuns];
};

// For Q2_K. Each half of a run has a 4-bit factor for the scale and one for the minimum, in nibble r for run
// r.
struct Q2Block {
  static constexpr int kBits = 2, kStoredBits = kBits, kBias = 0, kRuns = 8, kScales = 2, kMinimums = 2;
  std::uint16_t scales[kPanelRows], min_scales[kPanelRows];
  std::uint32_t half_factors[2][kPanelRows], half_min_factors[2][kPanelRows];
  Levels<kBits> levels[kRuns];
};

// For Q3_K. Each half of a run has a 6-bit factor with 32 added, whose bits lie as in MinimumBlock.
struct Q3Block {
  static constexpr int kBits = 3, kStoredBits = kBits, kBias = 4, kRuns = 8, kScales = 2, kMinimums = 0;
  std::uint16_t scales[kPanelRows];
  std::uint32_t half_factors[2][kPanelRows], high_factors[kPanelRows];
  Levels<kBits> levels[kRuns];
};

// The next four types store an index into a codebook of 16 levels, which is given here with the bias added.
struct NonLinearLevels {
  static constexpr int kBits = 8, kStoredBits = 4, kBias = 128, kScales = 1, kMinimums = 0;
  static constexpr std::uint8_t kCodebook[16] = {1,   24,  45,  63,  79,  93,  106, 118,
                                                 129, 141, 153, 166, 181, 197, 217, 241};
};

struct Iq4NlBlock : NonLinearLevels {
  static constexpr int kRuns = 1;
  std::uint16_t scales[kPanelRows];
  Levels<kStoredBits> levels[kRuns];
};

// Run r has a 6-bit factor with 32 added: nibble r of `run_factors`, under the pair of bits r of
// `top_factors`.
struct Iq4XsBlock : NonLinearLevels {
  static constexpr int kRuns = 8;
  std::uint16_t scales[kPanelRows], top_factors[kPanelRows];
  std::uint32_t run_factors[kPanelRows];
  Levels<kStoredBits> levels[kRuns];
};

// The scale is 2^(exponent - 128).
struct Mxfp4Block {
  static constexpr int kBits = 5, kStoredBits = 4, kBias = 16, kRuns = 1, kScales = 1, kMinimums = 0;
  static constexpr std::uint8_t kCodebook[16] = {16, 17, 18, 19, 20, 22, 24, 28,
                                                 16, 15, 14, 13, 12, 10, 8,  4};
  std::uint8_t exponents[kPanelRows];
  Levels<kStoredBits> levels[kRuns];
};

// For IQ3_S. This takes a fifth more memory than its grid's indices would, and spares looking them up. Run r
// has the factor 2n + 1, where n is nibble r of `odd_factors`.
struct Iq3SBlock {
  static constexpr int kBits = 5, kStoredBits = 4, kBias = 16, kRuns = 8, kScales = 1, kMinimums = 0;
  static constexpr std::uint8_t kCodebook[16] = {1, 3, 5, 7, 9, 11, 13, 15, 17, 19, 21, 23, 25, 27, 29, 31};
  std::uint16_t scales[kPanelRows];
  std::uint32_t odd_factors[kPanelRows];
  Levels<kStoredBits> levels[kRuns];
};

// The levels of all the types that keep their grid's indices.
struct GridLevels {
  static constexpr int kBits = 7, kStoredBits = kBits, kBias = 64, kRuns = 8, kScales = 2, kMinimums = 0;
};

// For IQ1_S, IQ1_M, the IQ2 types and IQ3_XXS. Each half of a run has a factor, as in Iq3SBlock. There are
// three kinds of plane, in this order:
// - the low bytes of each run's indices;
// - their other bits: byte i has those of each run's index i, one run after another;
// - each run's signs, as a plane of one bit.
template <const auto& kItsGrid>
struct GridBlock : GridLevels {
  static constexpr const auto& kGrid = kItsGrid;
  static constexpr int kLowPlanes = 8 / kGrid.kGroup, kHighBits = kGrid.kBits - 8;
  static constexpr int kFirstHighPlane = kRuns * kLowPlanes, kFirstSignPlane = kFirstHighPlane + kHighBits;
  std::uint16_t scales[kPanelRows];
  std::uint32_t odd_factors[2][kPanelRows];
  Quad planes[kFirstSignPlane + (kGrid.kHasSigns ? kRuns : 0)];
};

template <class... Blocks>
struct BlockList {};

// The blocks of the quantised formats, in the order of Format.
using QuantisedBlocks =
    BlockList<PlainBlock<8>, PlainBlock<4>, PlainBlock<5>, MinimumBlock<4>, MinimumBlock<5>, Q6Block,
              OffsetBlock<4>, OffsetBlock<5>, ZeroPointBlock<8>, ZeroPointBlock<4>, Q2Block, Q3Block,
              Iq4NlBlock, Iq4XsBlock, Mxfp4Block, GridBlock<formats::kIq1Grid>,
              GridBlock<formats::kIq2XxsGrid>, GridBlock<formats::kIq2XsGrid>, GridBlock<formats::kIq2SGrid>,
              GridBlock<formats::kIq3XxsGrid>, Iq3SBlock>;

template <class Element>
struct FloatBlock {
  static constexpr int kRuns = 1;
  Element columns[kBlockColumns][kPanelRows];
};

}  // namespace octavo::cpu
