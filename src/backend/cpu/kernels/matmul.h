#pragma once

#include <type_traits>

#include "backend/cpu/kernels/run_reader.h"
#include "backend/cpu/kernels/weight_stream.h"

namespace octavo::cpu {
namespace {

using namespace simd;

// The register tile of a matrix product: V vectors of a panel's rows for T tokens. The outputs stay in
// registers throughout the loop over the blocks.
template <class S, int V, int T>
struct MatmulTile {
  using F = typename S::F;
  using I = typename S::I;
  using U = typename S::U;
  using Sums = I[T][V];

  const ActivationBlock* blocks;  // The first token's current block.
  const float* floats;
  std::ptrdiff_t stride;  // The distance from one token's blocks to the next token's, in blocks.
  int first_row;
  WeightStream stream = {};
  F out[T][V] = {};

  OCTAVO_INLINE const ActivationBlock& input(int token) const { return blocks[token * stride]; }
  OCTAVO_INLINE int row(int vector) const { return first_row + vector * S::kLanes; }

  OCTAVO_INLINE I inputs(int token, int quad) const {
    return splat<I>(load<std::int32_t>(input(token).values + 4 * quad));
  }

  template <class Each>
  OCTAVO_INLINE static void for_outputs(Each each) {
    OCTAVO_UNROLL for (int t = 0; t < T; ++t) { OCTAVO_UNROLL for (int v = 0; v < V; ++v) each(t, v); }
  }

  // The term that cancels the weights' bias in the dot product over one part of a run. A part is the columns
  // that share a scale.
  template <class Block>
  OCTAVO_INLINE std::int32_t offset(int token, int part) const {
    const ActivationBlock& in = input(token);
    if constexpr (Block::kBias == 0) return 0;
    if constexpr (Block::kScales == 2)
      return (part == 0 ? in.half_offset : in.byte_offset - in.half_offset) >> (8 - Block::kBits);
    if constexpr (Block::kBits == 8) return S::kDotIsBiased ? in.byte_offset : 0;
    return in.nibble_offset * (Block::kBias / 8);
  }

  template <class Block>
  OCTAVO_INLINE void add_quad(Sums& sums, const RunReader<S, Block>& run, int order) const {
    // Quads whose nibbles lie in the same bytes are taken one after the other, so that they share a load.
    const int quad = Block::kScales == 2 || Block::kStoredBits == 8 ? order : order / 2 + order % 2 * 4;
    stream.prefetch<sizeof(Block) / Block::kRuns, 8>(order);
    if constexpr (Block::kBits == 8) {
      decltype(S::prepare(U{})) prepared[V];
      OCTAVO_UNROLL for (int v = 0; v < V; ++v) prepared[v] = S::prepare(run.levels(quad, row(v)));
      for_outputs([&](int t, int v) { sums[t][v] = S::dot(sums[t][v], prepared[v], inputs(t, quad)); });
    } else {
      U levels[V];
      OCTAVO_UNROLL for (int v = 0; v < V; ++v) levels[v] = run.levels(quad, row(v));
      for_outputs([&](int t, int v) { sums[t][v] = S::dot_nibbles(sums[t][v], levels[v], inputs(t, quad)); });
    }
  }

  // Computes the exact integer dot products over one part of a run.
  template <class Block>
  OCTAVO_INLINE void sum_part(Sums& sums, const RunReader<S, Block>& run, int part) const {
    constexpr int kQuads = 8 / Block::kScales;
    for_outputs([&](int t, int v) { sums[t][v] = splat<I>(offset<Block>(t, part)); });
    if constexpr (S::kDotIsBiased || Block::kBits == 8) {
      OCTAVO_UNROLL for (int i = 0; i < kQuads; ++i) add_quad(sums, run, part * kQuads + i);
    } else {
      // As many quads as can be summed in 16 bits without overflow.
      constexpr int kNarrowQuads = Block::kBits < 5 ? kQuads : 128 >> Block::kBits;
      OCTAVO_UNROLL for (int first = 0; first < kQuads; first += kNarrowQuads) {
        Sums narrow = {};
        OCTAVO_UNROLL for (int i = first; i < first + kNarrowQuads; ++i)
            add_quad(narrow, run, part * kQuads + i);
        for_outputs([&](int t, int v) { sums[t][v] += S::widen(narrow[t][v]); });
      }
    }
  }

  // Adds the products of the block's run `index` to the outputs.
  template <class Block>
  OCTAVO_INLINE void add(const Block& block, int index) {
    const RunReader<S, Block> run{block, index};
    F factors[V];
    OCTAVO_UNROLL for (int part = 0; part < Block::kScales; ++part) {
      Sums sums;
      sum_part(sums, run, part);
      OCTAVO_UNROLL for (int v = 0; v < V; ++v) factors[v] = run.scale(part, row(v));
      for_outputs([&](int t, int v) {
        out[t][v] = S::fma(__builtin_convertvector(sums[t][v], F), factors[v] * input(t).scale, out[t][v]);
      });
    }
    if constexpr (Block::kMinimums > 0) {
      OCTAVO_UNROLL for (int part = 0; part < Block::kMinimums; ++part) {
        OCTAVO_UNROLL for (int v = 0; v < V; ++v) factors[v] = run.minimum(part, row(v));
        for_outputs([&](int t, int v) {
          const ActivationBlock& in = input(t);
          const std::int32_t half = part == 0 ? in.half_offset : in.byte_offset - in.half_offset;
          const float total = Block::kMinimums == 1 ? in.total : in.scale * (static_cast<float>(half) / -128);
          out[t][v] = S::fma(factors[v], splat<F>(total), out[t][v]);
        });
      }
    }
  }

  template <class Element>
  OCTAVO_INLINE void add(const FloatBlock<Element>& block, int /*index*/) {
    _Pragma("GCC unroll 1") for (int column = 0; column < kBlockColumns; ++column) {
      stream.prefetch<sizeof(block), kBlockColumns>(column);
      F loaded[V];
      OCTAVO_UNROLL for (int v = 0; v < V; ++v) loaded[v] = load_floats<S>(block.columns[column] + row(v));
      for_outputs([&](int t, int v) {
        out[t][v] = S::fma(loaded[v], splat<F>(floats[t * stride * kBlockColumns + column]), out[t][v]);
      });
    }
  }
};

// Multiplies one register tile across the whole panel. The first pass over a panel streams it from memory.
// Later passes find it in the cache, so each of them prefetches a share of the next panel.
template <class S, class Block, int V, int T>
[[gnu::noinline, gnu::flatten]] void multiply_tile(const PanelProduct& product, int first_token,
                                                   int first_row, int pass) {
  constexpr int kRunBytes = sizeof(Block) / Block::kRuns;
  constexpr int kLines = (kRunBytes + kCacheLine - 1) / kCacheLine;
  constexpr bool kQuantised = requires(Block block) { block.levels; };
  const std::ptrdiff_t count = product.block_count;
  const auto* panel = reinterpret_cast<const Block*>(product.panel);
  const char* next_panel = reinterpret_cast<const char*>(panel) + count * kRunBytes;
  next_panel += lesser(pass - 1, kLines - 1) * count * kCacheLine;

  MatmulTile<S, V, T> tile{nullptr, nullptr, count, first_row};
  if constexpr (T == 1 && S::kDotIsBiased && std::is_same_v<Block, PlainBlock<8>>)
    tile.stream.use_short_distance();
  for (std::ptrdiff_t b = 0; b < count; ++b) {
    if (pass == 0) {
      tile.stream.reading = product.panel + b * kRunBytes;
    } else {
      __builtin_prefetch(next_panel + b * kCacheLine, 0, kIntoL2);
    }
    if constexpr (kQuantised) {
      tile.blocks = product.blocks + first_token * count + b;
    } else {
      tile.floats = product.floats + (first_token * count + b) * kBlockColumns;
    }
    const auto run_index = static_cast<std::size_t>(b);
    tile.add(panel[run_index / Block::kRuns], static_cast<int>(run_index % Block::kRuns));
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

inline constexpr int kChunkRuns = 16;          // This many unpacked runs fit in the L1 cache.
inline constexpr int kMinTokensToUnpack = 32;  // With fewer tokens, unpacking the weights does not pay.

// Adds the products of `count` unpacked runs to one register tile's outputs. For each run it prefetches one
// cache line from `ahead`.
template <class S, int V, int T, class Block>
[[gnu::noinline, gnu::flatten]] void add_chunk(const Unpacked<Block>* runs, int count,
                                               const ActivationBlock* blocks, int stride, float* out,
                                               int first_row, const std::byte* ahead) {
  MatmulTile<S, V, T> tile{blocks, nullptr, stride, first_row};
  tile.for_outputs(
      [&](int t, int v) { tile.out[t][v] = load<typename S::F>(out + t * kPanelRows + tile.row(v)); });
  for (int i = 0; i < count; ++i, ++tile.blocks) {
    __builtin_prefetch(ahead + i * kCacheLine, 0, kIntoL2);
    tile.add(runs[i], 0);
  }
  tile.for_outputs([&](int t, int v) { store(tile.out[t][v], out + t * kPanelRows + tile.row(v)); });
}

// Unpacks each weight once, and reuses it for all the tokens that fill whole register tiles. Returns the
// number of those tokens.
template <class S, class Block>
int multiply_unpacked(const PanelProduct& product) {
  constexpr int kRunBytes = sizeof(Block) / Block::kRuns;
  const auto* panel = reinterpret_cast<const Block*>(product.panel);
  const int tokens = product.tokens / S::kTileTokens * S::kTileTokens;
  std::memset(product.out, 0, sizeof(float) * tokens * kPanelRows);
  Unpacked<Block> runs[kChunkRuns];
  for (int first = 0; first < product.block_count; first += kChunkRuns) {
    const int count = lesser(kChunkRuns, product.block_count - first);
    for (int i = 0; i < count; ++i)
      runs[i].assign(RunReader<S, Block>{panel[(first + i) / Block::kRuns], i % Block::kRuns});
    const std::byte* next_chunk = product.panel + (first + count) * kRunBytes;
    for (int token = 0, fetched = 0; token < tokens; token += S::kTileTokens) {
      for (int row = 0; row < kPanelRows; row += S::kTileVectors * S::kLanes) {
        add_chunk<S, S::kTileVectors, S::kTileTokens>(
            runs, count, product.blocks + token * product.block_count + first, product.block_count,
            product.out + token * kPanelRows, row, next_chunk + fetched);
        fetched = lesser(fetched + count * kCacheLine, kChunkRuns * kRunBytes);
      }
    }
  }
  return tokens;
}

// Tokens are spread evenly over the register tiles: 7 tokens run as 4 + 3, which is faster than 6 + 1.
template <class S, class Each>
OCTAVO_INLINE void for_token_tiles(int first, int end, const Each& each) {
  for (int tiles = (end - first + S::kTileTokens - 1) / S::kTileTokens; tiles > 0; --tiles) {
    const int tokens = (end - first + tiles - 1) / tiles;
    each(first, tokens);
    first += tokens;
  }
}

template <class S, int T = S::kTileTokens>
void add_grid_runs(const Unpacked<GridLevels>* runs, const ActivationBlock* blocks, int stride, int tokens,
                   float* out) {
  if constexpr (T > 1) {
    if (tokens < T) return add_grid_runs<S, T - 1>(runs, blocks, stride, tokens, out);
  }
  constexpr int kVectors = T == 1 ? kPanelRows / S::kLanes : S::kTileVectors;
  for (int row = 0; row < kPanelRows; row += kVectors * S::kLanes)
    add_chunk<S, kVectors, T>(runs, GridLevels::kRuns, blocks, stride, out, row,
                              reinterpret_cast<const std::byte*>(runs));
}

// Looking points up costs far more than multiplying, so a grid's weights are unpacked for any number of
// tokens. All the grids then share the code that multiplies.
template <class S, class Block>
void multiply_grid(const PanelProduct& product) {
  std::memset(product.out, 0, sizeof(float) * product.tokens * kPanelRows);
  const auto* block = reinterpret_cast<const Block*>(product.panel);
  Unpacked<GridLevels> runs[Block::kRuns];
  for (int first = 0; first < product.block_count; first += Block::kRuns, ++block) {
    const WeightStream stream{reinterpret_cast<const std::byte*>(block)};
    _Pragma("GCC unroll 1") for (int i = 0; i < Block::kRuns; ++i) {
      stream.prefetch<sizeof(Block), Block::kRuns>(i);
      runs[i].assign(RunReader<S, Block>{*block, i});
    }
    for_token_tiles<S>(0, product.tokens, [&](int token, int tokens) {
      add_grid_runs<S>(runs, product.blocks + token * product.block_count + first, product.block_count,
                       tokens, product.out + token * kPanelRows);
    });
  }
}

template <class S, class Block>
void multiply(const PanelProduct& product) {
  if constexpr (std::is_base_of_v<GridLevels, Block>) {
    multiply_grid<S, Block>(product);
  } else {
    int pass = 0;
    int done = 0;
    if constexpr (requires { requires Block::kStoredBits < 8; }) {
      if (product.tokens >= kMinTokensToUnpack) done = multiply_unpacked<S, Block>(product);
    }
    for_token_tiles<S>(done, product.tokens, [&](int first, int tokens) {
      multiply_tokens<S, Block>(product, first, tokens, pass);
    });
  }
}

}  // namespace
}  // namespace octavo::cpu
