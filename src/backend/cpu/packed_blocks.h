#pragma once

#include <cstring>

#include "backend/cpu/kernels/blocks.h"
#include "formats/quantised.h"

// Writes a run of 32 weights of one row into each kind of block, and reads it back. A block starts as zeros.
namespace octavo::cpu::blocks {

using formats::Run;

// Where a run lies in its block.
struct Place {
  int row, run;
};

// A run's 32 levels as bytes. Each word goes into one Quad.
using Words = std::array<std::uint32_t, 8>;

inline constexpr std::uint32_t kEachByte = 0x01010101U;

inline Words biased(const Run& run, int bias) {
  std::array<std::uint8_t, Run::kSize> bytes{};
  for (int i = 0; i < Run::kSize; ++i) bytes[i] = static_cast<std::uint8_t>(run.levels[i] + bias);
  return std::bit_cast<Words>(bytes);
}

inline std::array<std::int8_t, Run::kSize> unbiased(const Words& words, int bias) {
  auto levels = std::bit_cast<std::array<std::int8_t, Run::kSize>>(words);
  for (std::int8_t& level : levels) level = static_cast<std::int8_t>(level - bias);
  return levels;
}

// A plane of N Quads holds N bits of each weight, starting at bit `shift`. Word s goes into plane[s % N].
template <int N>
void put_plane(Quad* plane, int row, const Words& words, int shift = 0) {
  constexpr std::uint32_t kMask = ((1U << N) - 1) * kEachByte;
  std::array<std::uint32_t, N> packed{};
  for (int s = 0; s < 8; ++s) packed[s % N] |= (words[s] >> shift & kMask) << (s / N * N);
  for (int s = 0; s < N; ++s) std::memcpy(plane[s][row], &packed[s], 4);
}

template <int N>
Words get_plane(const Quad* plane, int row, int shift = 0, Words words = {}) {
  constexpr std::uint32_t kMask = ((1U << N) - 1) * kEachByte;
  for (int s = 0; s < 8; ++s)
    words[s] |= (std::bit_cast<std::uint32_t>(plane[s % N][row]) >> (s / N * N) & kMask) << shift;
  return words;
}

template <int kBits>
void put(Levels<kBits>& levels, int row, const Words& words) {
  put_plane<Levels<kBits>::kLowBits>(levels.quads, row, words);
  if constexpr (Levels<kBits>::kHighBits > 0)
    put_plane<Levels<kBits>::kHighBits>(levels.quads + levels.kLowBits, row, words, levels.kLowBits);
}

template <int kBits>
Words get(const Levels<kBits>& levels, int row) {
  const Words low = get_plane<Levels<kBits>::kLowBits>(levels.quads, row);
  if constexpr (Levels<kBits>::kHighBits > 0)
    return get_plane<Levels<kBits>::kHighBits>(levels.quads + levels.kLowBits, row, levels.kLowBits, low);
  return low;
}

template <int kBits>
void put(PlainBlock<kBits>& block, Place at, const Run& run) {
  block.scales[at.row] = run.scale;
  put(block.levels[0], at.row, biased(run, block.kBias));
}

template <int kBits>
Run get(const PlainBlock<kBits>& block, Place at) {
  return {unbiased(get(block.levels[0], at.row), block.kBias), block.scales[at.row]};
}

// Each row has a word, with a nibble for each run.
inline void put_nibble(std::uint32_t* words, Place at, int value) {
  words[at.row] |= (value & 15U) << (4 * at.run);
}
inline int nibble(const std::uint32_t* words, Place at) {
  return static_cast<int>(words[at.row] >> (4 * at.run) & 15U);
}

template <int kBits>
void put(MinimumBlock<kBits>& block, Place at, const Run& run) {
  block.scales[at.row] = run.scale;
  block.min_scales[at.row] = run.min_scale;
  put_nibble(block.low_factors, at, run.factors[0]);
  put_nibble(block.low_min_factors, at, run.min_factors[0]);
  put_nibble(block.high_factors, at, run.factors[0] >> 4 | run.min_factors[0] >> 4 << 2);
  put(block.levels[at.run], at.row, biased(run, 0));
}

template <int kBits>
Run get(const MinimumBlock<kBits>& block, Place at) {
  const int high = nibble(block.high_factors, at);
  const auto factor = static_cast<std::int8_t>(nibble(block.low_factors, at) | (high & 3) << 4);
  const auto min_factor = static_cast<std::int8_t>(nibble(block.low_min_factors, at) | high >> 2 << 4);
  return {unbiased(get(block.levels[at.run], at.row), 0),
          block.scales[at.row],
          block.min_scales[at.row],
          {factor, factor},
          {min_factor, min_factor}};
}

inline void put(Q6Block& block, Place at, const Run& run) {
  block.scales[at.row] = run.scale;
  std::memcpy(block.factors[at.run][at.row], run.factors.data(), 2);
  put(block.levels[at.run], at.row, biased(run, Q6Block::kBias));
}

inline Run get(const Q6Block& block, Place at) {
  const std::int8_t* factors = block.factors[at.run][at.row];
  return {unbiased(get(block.levels[at.run], at.row), Q6Block::kBias),
          block.scales[at.row],
          0,
          {factors[0], factors[1]}};
}

template <int kBits>
void put(OffsetBlock<kBits>& block, Place at, const Run& run) {
  block.scales[at.row] = run.scale;
  block.min_scales[at.row] = run.min_scale;
  put(block.levels[0], at.row, biased(run, 0));
}

template <int kBits>
Run get(const OffsetBlock<kBits>& block, Place at) {
  return {unbiased(get(block.levels[0], at.row), 0),
          block.scales[at.row],
          block.min_scales[at.row],
          {1, 1},
          {-1, -1}};
}

template <int kBits>
void put(ZeroPointBlock<kBits>& block, Place at, const Run& run) {
  block.scales[at.row] = run.scale;
  block.zero_points[at.row] = base::float_to_half(run.min_factors[0]);
  put(block.levels[0], at.row, biased(run, block.kBias));
}

template <int kBits>
Run get(const ZeroPointBlock<kBits>& block, Place at) {
  const auto zero_point = static_cast<std::int8_t>(base::half_to_float(block.zero_points[at.row]));
  return {unbiased(get(block.levels[0], at.row), block.kBias),
          block.scales[at.row],
          block.scales[at.row],
          {1, 1},
          {zero_point, zero_point}};
}

inline void put(Q2Block& block, Place at, const Run& run) {
  block.scales[at.row] = run.scale;
  block.min_scales[at.row] = run.min_scale;
  for (const int half : {0, 1}) {
    put_nibble(block.half_factors[half], at, run.factors[half]);
    put_nibble(block.half_min_factors[half], at, run.min_factors[half]);
  }
  put(block.levels[at.run], at.row, biased(run, 0));
}

inline Run get(const Q2Block& block, Place at) {
  Run run{unbiased(get(block.levels[at.run], at.row), 0), block.scales[at.row], block.min_scales[at.row]};
  for (const int half : {0, 1}) {
    run.factors[half] = static_cast<std::int8_t>(nibble(block.half_factors[half], at));
    run.min_factors[half] = static_cast<std::int8_t>(nibble(block.half_min_factors[half], at));
  }
  return run;
}

inline void put(Q3Block& block, Place at, const Run& run) {
  block.scales[at.row] = run.scale;
  for (const int half : {0, 1}) {
    put_nibble(block.half_factors[half], at, run.factors[half] + 32);
    put_nibble(block.high_factors, at, (run.factors[half] + 32) >> 4 << 2 * half);
  }
  put(block.levels[at.run], at.row, biased(run, Q3Block::kBias));
}

inline Run get(const Q3Block& block, Place at) {
  Run run{unbiased(get(block.levels[at.run], at.row), Q3Block::kBias), block.scales[at.row]};
  for (const int half : {0, 1}) {
    const int high = nibble(block.high_factors, at) >> 2 * half & 3;
    run.factors[half] = static_cast<std::int8_t>((nibble(block.half_factors[half], at) | high << 4) - 32);
  }
  return run;
}

template <class Block>
void put_indices(Block& block, Place at, const Run& run) {
  static constexpr auto kIndices = [] {
    std::array<std::uint8_t, 256> by_level{};
    for (std::uint8_t index = 0; index < 16; ++index) by_level[Block::kCodebook[index]] = index;
    return by_level;
  }();
  auto bytes = std::bit_cast<std::array<std::uint8_t, Run::kSize>>(biased(run, Block::kBias));
  for (std::uint8_t& byte : bytes) byte = kIndices[byte];
  put(block.levels[at.run], at.row, std::bit_cast<Words>(bytes));
}

template <class Block>
std::array<std::int8_t, Run::kSize> look_up_levels(const Block& block, Place at) {
  auto bytes = std::bit_cast<std::array<std::uint8_t, Run::kSize>>(get(block.levels[at.run], at.row));
  for (std::uint8_t& byte : bytes) byte = Block::kCodebook[byte];
  return unbiased(std::bit_cast<Words>(bytes), Block::kBias);
}

inline void put(Iq4NlBlock& block, Place at, const Run& run) {
  block.scales[at.row] = run.scale;
  put_indices(block, at, run);
}

inline Run get(const Iq4NlBlock& block, Place at) {
  return {look_up_levels(block, at), block.scales[at.row]};
}

inline void put(Iq4XsBlock& block, Place at, const Run& run) {
  block.scales[at.row] = run.scale;
  put_nibble(block.run_factors, at, run.factors[0] + 32);
  block.top_factors[at.row] |= (run.factors[0] + 32) >> 4 << 2 * at.run;
  put_indices(block, at, run);
}

inline Run get(const Iq4XsBlock& block, Place at) {
  const int top = block.top_factors[at.row] >> 2 * at.run & 3;
  const auto factor = static_cast<std::int8_t>((nibble(block.run_factors, at) | top << 4) - 32);
  return {look_up_levels(block, at), block.scales[at.row], 0, {factor, factor}};
}

inline void put(Mxfp4Block& block, Place at, const Run& run) {
  block.exponents[at.row] = run.exponent;
  put_indices(block, at, run);
}

inline Run get(const Mxfp4Block& block, Place at) {
  return {.levels = look_up_levels(block, at),
          .scale = base::float_to_half(0.5F),
          .exponent = block.exponents[at.row]};
}

inline std::int8_t odd_factor(const std::uint32_t* words, Place at) {
  return static_cast<std::int8_t>(2 * nibble(words, at) + 1);
}

inline void put(Iq3SBlock& block, Place at, const Run& run) {
  block.scales[at.row] = run.scale;
  put_nibble(block.odd_factors, at, run.factors[0] / 2);
  put_indices(block, at, run);
}

inline Run get(const Iq3SBlock& block, Place at) {
  const std::int8_t factor = odd_factor(block.odd_factors, at);
  return {look_up_levels(block, at), block.scales[at.row], 0, {factor, factor}};
}

template <const auto& kGrid>
void put(GridBlock<kGrid>& block, Place at, const Run& run) {
  block.scales[at.row] = run.scale;
  for (const int half : {0, 1}) put_nibble(block.odd_factors[half], at, run.factors[half] / 2);
  const int first_bit = at.run * block.kHighBits;
  for (int i = 0; i < Run::kSize / kGrid.kGroup; ++i) {
    block.planes[at.run * block.kLowPlanes + i / 4][at.row][i % 4] = run.points[i] & 255;
    if constexpr (kGrid.kBits > 8)
      block.planes[block.kFirstHighPlane + first_bit / 8][at.row][i] |= run.points[i] >> 8 << first_bit % 8;
  }
  if constexpr (kGrid.kHasSigns)
    put_plane<1>(block.planes + block.kFirstSignPlane + at.run, at.row, biased(run, 0), 7);
}

template <const auto& kGrid>
Run get(const GridBlock<kGrid>& block, Place at) {
  Run run{.scale = block.scales[at.row],
          .factors = {odd_factor(block.odd_factors[0], at), odd_factor(block.odd_factors[1], at)}};
  const int first_bit = at.run * block.kHighBits;
  for (int i = 0; i < Run::kSize / kGrid.kGroup; ++i) {
    run.points[i] = block.planes[at.run * block.kLowPlanes + i / 4][at.row][i % 4];
    if constexpr (kGrid.kBits > 8) {
      const int high = block.planes[block.kFirstHighPlane + first_bit / 8][at.row][i] >> first_bit % 8;
      run.points[i] |= (high & ((1 << block.kHighBits) - 1)) << 8;
    }
  }
  std::uint32_t signs = 0;
  if constexpr (kGrid.kHasSigns) {
    for (int i = 0; i < Run::kSize; ++i)
      signs |= (block.planes[block.kFirstSignPlane + at.run][at.row][i % 4] >> i / 4 & 1U) << i;
  }
  run.look_up_points(kGrid, signs);
  return run;
}

}  // namespace octavo::cpu::blocks
