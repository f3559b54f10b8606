#pragma once

#include <cstring>

#include "backend/cpu/kernels/kernels.h"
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
    put_plane<Levels<kBits>::kHighBits>(levels.quads + 4, row, words, 4);
}

template <int kBits>
Words get(const Levels<kBits>& levels, int row) {
  const Words low = get_plane<Levels<kBits>::kLowBits>(levels.quads, row);
  if constexpr (Levels<kBits>::kHighBits > 0)
    return get_plane<Levels<kBits>::kHighBits>(levels.quads + 4, row, 4, low);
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

template <int kBits>
void put(MinimumBlock<kBits>& block, Place at, const Run& run) {
  const auto factor = static_cast<std::uint32_t>(run.factors[0] & 63);
  const auto min_factor = static_cast<std::uint32_t>(run.min_factors[0] & 63);
  block.scales[at.row] = run.scale;
  block.min_scales[at.row] = run.min_scale;
  block.low_factors[at.row] |= (factor & 15U) << (4 * at.run);
  block.low_min_factors[at.row] |= (min_factor & 15U) << (4 * at.run);
  block.high_factors[at.row] |= (factor >> 4U | min_factor >> 4U << 2U) << (4 * at.run);
  put(block.levels[at.run], at.row, biased(run, 0));
}

template <int kBits>
Run get(const MinimumBlock<kBits>& block, Place at) {
  const auto nibble = [&](const std::uint32_t* words) { return words[at.row] >> (4 * at.run) & 15U; };
  const auto factor =
      static_cast<std::int8_t>(nibble(block.low_factors) | (nibble(block.high_factors) & 3U) << 4U);
  const auto min_factor =
      static_cast<std::int8_t>(nibble(block.low_min_factors) | nibble(block.high_factors) >> 2U << 4U);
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

// Of the types stored in this block, only Q2_K has a factor for each half of a run. Its levels are small
// enough to be multiplied by those factors.
inline void put(WideBlock& block, Place at, Run run) {
  if (run.factors[0] != run.factors[1]) {
    for (int i = 0; i < Run::kSize; ++i)
      run.levels[i] = static_cast<std::int8_t>(run.levels[i] * run.factors[i / 16]);
    run.factors = {1, 1};
  }
  block.scales[at.row] = run.scale;
  block.min_scales[at.row] = run.min_scale;
  block.factors[at.row][0] = run.factors[0];
  std::memcpy(block.min_factors[at.row], run.min_factors.data(), 2);
  put(block.levels[0], at.row, biased(run, WideBlock::kBias));
}

inline Run get(const WideBlock& block, Place at) {
  const std::int8_t factor = block.factors[at.row][0];
  return {unbiased(get(block.levels[0], at.row), WideBlock::kBias),
          block.scales[at.row],
          block.min_scales[at.row],
          {factor, factor},
          {block.min_factors[at.row][0], block.min_factors[at.row][1]}};
}

}  // namespace octavo::cpu::blocks
