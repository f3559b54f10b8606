#pragma once

#include <type_traits>

#include "backend/cpu/kernels/run_reader.h"
#include "backend/cpu/kernels/weight_stream.h"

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
  WeightStream stream = {};
  F out[T][V] = {};

  OCTAVO_INLINE const ActivationBlock& input(int token) const { return blocks[token * stride]; }
  OCTAVO_INLINE int row(int vector) const { return first_row + vector * S::kLanes; }

  OCTAVO_INLINE I inputs(int token, int step) const {
    return splat<I>(load<std::int32_t>(input(token).values + 4 * step));
  }

  template <class Each>
  OCTAVO_INLINE static void for_outputs(Each each) {
    OCTAVO_UNROLL for (int t = 0; t < T; ++t) { OCTAVO_UNROLL for (int v = 0; v < V; ++v) each(t, v); }
  }

  // What takes a block's bias out of the sum over a part of its run.
  template <class Block>
  OCTAVO_INLINE std::int32_t offset(int token, int part) const {
    const ActivationBlock& in = input(token);
    if constexpr (Block::kScales == 2)
      return (part == 0 ? in.half_offset : in.byte_offset - in.half_offset) >> 2;
    if constexpr (Block::kBits == 8) return S::kDotIsBiased ? in.byte_offset : 0;
    return in.nibble_offset * (Block::kBias / 8);
  }

  template <class Block>
  OCTAVO_INLINE void add_step(Sums& sums, const RunReader<S, Block>& run, int turn) const {
    // Steps that share their bytes come together.
    const int step = Block::kScales == 2 || Block::kBits == 8 ? turn : turn / 2 + turn % 2 * 4;
    stream.fetch<sizeof(Block) / Block::kRuns, 8>(turn);
    if constexpr (Block::kBits == 8) {
      decltype(S::prepare(U{})) prepared[V];
      OCTAVO_UNROLL for (int v = 0; v < V; ++v) prepared[v] = S::prepare(run.levels(step, row(v)));
      for_outputs([&](int t, int v) { sums[t][v] = S::dot(sums[t][v], prepared[v], inputs(t, step)); });
    } else {
      U levels[V];
      OCTAVO_UNROLL for (int v = 0; v < V; ++v) levels[v] = run.levels(step, row(v));
      for_outputs([&](int t, int v) { sums[t][v] = S::dot_nibbles(sums[t][v], levels[v], inputs(t, step)); });
    }
  }

  // The exact sums over the columns that share a scale.
  template <class Block>
  OCTAVO_INLINE void sum_part(Sums& sums, const RunReader<S, Block>& run, int part) const {
    constexpr int kSteps = 8 / Block::kScales;
    for_outputs([&](int t, int v) { sums[t][v] = splat<I>(offset<Block>(t, part)); });
    if constexpr (S::kDotIsBiased || Block::kBits == 8) {
      OCTAVO_UNROLL for (int i = 0; i < kSteps; ++i) add_step(sums, run, part * kSteps + i);
    } else {
      constexpr int kPile = 128 >> Block::kBits;  // steps whose sums fit 16 bits
      OCTAVO_UNROLL for (int first = 0; first < kSteps; first += kPile) {
        Sums narrow = {};
        OCTAVO_UNROLL for (int i = first; i < first + kPile; ++i) add_step(narrow, run, part * kSteps + i);
        for_outputs([&](int t, int v) { sums[t][v] += S::widen(narrow[t][v]); });
      }
    }
  }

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
      stream.fetch<sizeof(block), kBlockColumns>(column);
      F loaded[V];
      OCTAVO_UNROLL for (int v = 0; v < V; ++v) loaded[v] = load_floats<S>(block.columns[column] + row(v));
      for_outputs([&](int t, int v) {
        out[t][v] = S::fma(loaded[v], splat<F>(floats[t * stride * kBlockColumns + column]), out[t][v]);
      });
    }
  }
};

// The first pass over a panel streams it from memory. Each later one finds it cached, and so has time to
// fetch a share of the next panel.
template <class S, class Block, int V, int T>
[[gnu::noinline, gnu::flatten]] void multiply_tile(const PanelProduct& product, int first_token,
                                                   int first_row, int pass) {
  constexpr int kRunBytes = sizeof(Block) / Block::kRuns;
  constexpr int kLines = (kRunBytes + kCacheLine - 1) / kCacheLine;
  constexpr bool kQuantised = requires(Block block) { block.scales; };
  const std::ptrdiff_t count = product.block_count;
  const auto* panel = reinterpret_cast<const Block*>(product.panel);
  const char* next_panel = reinterpret_cast<const char*>(panel) + count * kRunBytes;
  next_panel += lesser(pass - 1, kLines - 1) * count * kCacheLine;

  MatmulTile<S, V, T> tile{nullptr, nullptr, count, first_row};
  if constexpr (T == 1 && S::kDotIsBiased && std::is_same_v<Block, PlainBlock<8>>)
    tile.stream.expect_little_arithmetic();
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
    const auto place = static_cast<std::size_t>(b);
    tile.add(panel[place / Block::kRuns], static_cast<int>(place % Block::kRuns));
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

inline constexpr int kChunkRuns = 16;      // unpacked, they fit the first-level cache
inline constexpr int kLeastToUnpack = 32;  // tokens

// Adds a chunk's runs to a whole tile of tokens' outputs, and meanwhile fetches a line for each from `ahead`.
template <class S, class Block>
[[gnu::noinline, gnu::flatten]] void add_chunk(const Unpacked<Block>* runs, int count,
                                               const ActivationBlock* blocks, int stride, float* out,
                                               int first_row, const std::byte* ahead) {
  MatmulTile<S, S::kTileVectors, S::kTileTokens> tile{blocks, nullptr, stride, first_row};
  tile.for_outputs(
      [&](int t, int v) { tile.out[t][v] = load<typename S::F>(out + t * kPanelRows + tile.row(v)); });
  for (int i = 0; i < count; ++i, ++tile.blocks) {
    __builtin_prefetch(ahead + i * kCacheLine, 0, kIntoL2);
    tile.add(runs[i], 0);
  }
  tile.for_outputs([&](int t, int v) { store(tile.out[t][v], out + t * kPanelRows + tile.row(v)); });
}

// Unpacks each weight once for all the whole tiles of tokens, and returns how many tokens those are.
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
        add_chunk<S>(runs, count, product.blocks + token * product.block_count + first, product.block_count,
                     product.out + token * kPanelRows, row, next_chunk + fetched);
        fetched = lesser(fetched + count * kCacheLine, kChunkRuns * kRunBytes);
      }
    }
  }
  return tokens;
}

// Tokens are spread evenly over the tiles: 7 go as 4 + 3, which is faster than 6 + 1.
template <class S, class Block>
void multiply(const PanelProduct& product) {
  int pass = 0;
  int done = 0;
  if constexpr (requires { requires Block::kBits < 8; }) {
    if (product.tokens >= kLeastToUnpack) done = multiply_unpacked<S, Block>(product);
  }
  for (int tiles = (product.tokens - done + S::kTileTokens - 1) / S::kTileTokens; tiles > 0; --tiles) {
    const int tokens = (product.tokens - done + tiles - 1) / tiles;
    multiply_tokens<S, Block>(product, done, tokens, pass);
    done += tokens;
  }
}

}  // namespace
}  // namespace octavo::cpu
