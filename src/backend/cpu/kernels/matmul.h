#pragma once

#include "backend/cpu/kernels/kernels.h"
#include "base/vector.h"

namespace octavo::cpu {
namespace {

using namespace simd;

// The outputs of V vectors of a panel's rows for T tokens, held in registers while the blocks go by.
template <class S, int V, int T>
struct MatmulTile {
  using F = typename S::F;
  using I = typename S::I;
  using U = typename S::U;
  using Sums = I[T][V];

  const ActivationBlock* blocks;  // the first token's current block
  const float* floats;
  std::ptrdiff_t stride;  // blocks from one token to the next
  int first_row;
  F out[T][V] = {};

  OCTAVO_INLINE const ActivationBlock& input(int token) const { return blocks[token * stride]; }
  OCTAVO_INLINE int row(int vector) const { return first_row + vector * S::kLanes; }
  OCTAVO_INLINE U weights(const Step& step, int vector) const { return load<U>(step[row(vector)]); }

  OCTAVO_INLINE I inputs(int token, int step) const {
    return splat<I>(load<std::int32_t>(input(token).values + 4 * step));
  }

  template <class Each>
  OCTAVO_INLINE static void for_outputs(Each each) {
    OCTAVO_UNROLL for (int t = 0; t < T; ++t) { OCTAVO_UNROLL for (int v = 0; v < V; ++v) each(t, v); }
  }

  // `bytes(v)` gives one step's weights + 128.
  template <class Bytes>
  OCTAVO_INLINE void add_step(Sums& sums, int step, Bytes bytes) const {
    decltype(S::prepare(U{})) prepared[V];
    OCTAVO_UNROLL for (int v = 0; v < V; ++v) prepared[v] = S::prepare(bytes(v));
    for_outputs([&](int t, int v) { sums[t][v] = S::dot(sums[t][v], prepared[v], inputs(t, step)); });
  }

  template <class Sum>
  OCTAVO_INLINE void add_scaled(const std::uint16_t* scales, Sum sum) {
    F scale[V];
    OCTAVO_UNROLL for (int v = 0; v < V; ++v) scale[v] = S::load_half(scales + row(v));
    for_outputs([&](int t, int v) { out[t][v] = S::fma(sum(t, v), scale[v] * input(t).scale, out[t][v]); });
  }

  OCTAVO_INLINE static F to_float(I sum) { return __builtin_convertvector(sum, F); }
  OCTAVO_INLINE static I start_at(std::int32_t offset) { return S::kDotIsBiased ? splat<I>(offset) : I{}; }

  OCTAVO_INLINE void add(const Q8Block& block) {
    Sums sums;
    for_outputs([&](int t, int v) { sums[t][v] = start_at(input(t).byte_offset); });
    OCTAVO_UNROLL for (int step = 0; step < 8; ++step) {
      add_step(sums, step, [&](int v) { return weights(block.steps[step], v); });
    }
    add_scaled(block.scales, [&](int t, int v) { return to_float(sums[t][v]); });
  }

  OCTAVO_INLINE void add(const Q4Block& block) {
    Sums sums;
    for_outputs([&](int t, int v) { sums[t][v] = start_at(input(t).nibble_offset); });
    OCTAVO_UNROLL for (int i = 0; i < 8; ++i) {
      U nibbles[V];
      OCTAVO_UNROLL for (int v = 0; v < V; ++v) {
        nibbles[v] = (weights(block.steps[i / 2], v) >> (i % 2 * 4)) & 0x0f0f0f0fU;
      }
      const int step = i / 2 + i % 2 * 4;
      for_outputs(
          [&](int t, int v) { sums[t][v] = S::dot_nibbles(sums[t][v], nibbles[v], inputs(t, step)); });
    }
    add_scaled(block.scales, [&](int t, int v) {
      return to_float(S::kDotIsBiased ? sums[t][v] : S::widen(sums[t][v]) + input(t).nibble_offset);
    });
  }

  // Six bits at the top of a byte are 4 * weight + 128, so the 8-bit product serves.
  OCTAVO_INLINE void add(const Q6Block& block) {
    F halves[T][V] = {};
    OCTAVO_UNROLL for (int half = 0; half < 2; ++half) {
      Sums sums;
      for_outputs([&](int t, int v) {
        sums[t][v] = start_at(half == 0 ? input(t).half_offset : input(t).byte_offset - input(t).half_offset);
      });
      OCTAVO_UNROLL for (int i = 0; i < 4; ++i) {
        add_step(sums, half * 4 + i, [&](int v) {
          const U high = weights(block.high[i], v) << (4 - 4 * half);
          const U low =
              i == 0 ? weights(block.low[half], v) << 2 : weights(block.low[half], v) >> (2 * i - 2);
          return (high & 0xf0f0f0f0U) | (low & 0x0c0c0c0cU);
        });
      }
      for_outputs([&](int t, int v) {
        const I factor = (I)(S::load_words(block.half_scales[row(v)]) << (24 - 8 * half)) >> 24;
        halves[t][v] = S::fma(to_float(sums[t][v]), to_float(factor) * 0.25F, halves[t][v]);
      });
    }
    add_scaled(block.scales, [&](int t, int v) { return halves[t][v]; });
  }

  template <class Element>
  OCTAVO_INLINE void add(const FloatBlock<Element>& block) {
    _Pragma("GCC unroll 1") for (int column = 0; column < kBlockColumns; ++column) {
      F loaded[V];
      OCTAVO_UNROLL for (int v = 0; v < V; ++v) loaded[v] = load_floats<S>(block.columns[column] + row(v));
      for_outputs([&](int t, int v) {
        out[t][v] = S::fma(loaded[v], splat<F>(floats[t * stride * kBlockColumns + column]), out[t][v]);
      });
    }
  }
};

inline constexpr int kCacheLine = 64;
inline constexpr int kStreamAhead = 8192;
inline constexpr int kIntoL2 = 2;  // on Zen 4, fetching into L1 is slower than not prefetching at all

// The first pass over a panel streams it from memory. Each later one finds it cached, and so has time to
// fetch a share of the next panel.
template <class S, class Block, int V, int T>
[[gnu::noinline, gnu::flatten]] void multiply_tile(const PanelProduct& product, int first_token,
                                                   int first_row, int pass) {
  constexpr int kLines = sizeof(Block) / kCacheLine;
  constexpr bool kQuantised = requires(Block block) { block.scales; };
  const std::ptrdiff_t count = product.block_count;
  const auto* panel = reinterpret_cast<const Block*>(product.panel);
  const char* next_panel = reinterpret_cast<const char*>(panel + count);
  next_panel += lesser(pass - 1, kLines - 1) * count * kCacheLine;

  MatmulTile<S, V, T> tile{nullptr, nullptr, count, first_row};
  for (std::ptrdiff_t b = 0; b < count; ++b) {
    if (pass == 0) {
      const char* ahead = reinterpret_cast<const char*>(panel + b) + kStreamAhead;
      _Pragma("GCC unroll 64") for (int line = 0; line < kLines; ++line) {
        __builtin_prefetch(ahead + line * kCacheLine, 0, kIntoL2);
      }
    } else {
      __builtin_prefetch(next_panel + b * kCacheLine, 0, kIntoL2);
    }
    if constexpr (kQuantised) {
      tile.blocks = product.blocks + first_token * count + b;
    } else {
      tile.floats = product.floats + (first_token * count + b) * kBlockColumns;
    }
    tile.add(panel[b]);
  }
  float* out = product.out + first_token * kPanelRows;
  tile.for_outputs([&](int t, int v) { store(tile.out[t][v], out + t * kPanelRows + tile.row(v)); });
}

template <class S, class Block, int T = S::kTileTokens>
void multiply_tokens(const PanelProduct& product, int first_token, int tokens, int& pass) {
  if constexpr (T > 1) {
    if (tokens < T) return multiply_tokens<S, Block, T - 1>(product, first_token, tokens, pass);
  }
  constexpr int kVectors = T == 1 ? kPanelRows / S::kLanes : S::kTileVectors;
  for (int row = 0; row < kPanelRows; row += kVectors * S::kLanes) {
    multiply_tile<S, Block, kVectors, T>(product, first_token, row, pass++);
  }
}

// Tokens are spread evenly over the tiles: 7 go as 4 + 3, which is faster than 6 + 1.
template <class S, class Block>
void multiply(const PanelProduct& product) {
  int pass = 0;
  int done = 0;
  for (int tiles = (product.tokens + S::kTileTokens - 1) / S::kTileTokens; tiles > 0; --tiles) {
    const int tokens = (product.tokens - done + tiles - 1) / tiles;
    multiply_tokens<S, Block>(product, done, tokens, pass);
    done += tokens;
  }
}

}  // namespace
}  // namespace octavo::cpu
