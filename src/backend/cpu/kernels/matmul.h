#pragma once

#include <type_traits>

#include "backend/cpu/kernels/run_reader.h"
#include "backend/cpu/kernels/weight_stream.h"

namespace octavo::cpu {
namespace {

using namespace simd;

template <class Block>
inline constexpr int kRunBytes = sizeof(Block) / Block::kRuns;

// The most groups of prefetches that a pass issues for a run. Unpacked runs have so many passes that one is
// enough.
template <class Block>
inline constexpr int kRunGroups = WeightStream::groups_in(kRunBytes<Block>);
template <IsUnpacked Block>
inline constexpr int kRunGroups<Block> = 1;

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
  WeightStream stream;
  F out[T][V] = {};

  OCTAVO_INLINE const ActivationBlock& input(int token) const { return blocks[token * stride]; }
  OCTAVO_INLINE int row(int vector) const { return first_row + vector * S::kLanes; }

  OCTAVO_INLINE auto inputs(int token, int quad) const {
    if constexpr (requires { &S::input_quad; }) {
      return S::input_quad(input(token).values, quad);
    } else {
      return splat<I>(load<std::int32_t>(input(token).values + 4 * quad));
    }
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
  OCTAVO_INLINE void add_quad(Sums& sums, const RunReader<S, Block>& run, int order) {
    // Quads whose nibbles lie in the same bytes are taken one after the other, so that they share a load.
    const int quad = Block::kScales == 2 || Block::kStoredBits == 8 ? order : order / 2 + order % 2 * 4;
    stream.prefetch<kRunGroups<Block>, 8>(order);
    if constexpr (HasSplitSigns<Block>) {
      U magnitudes[V];
      I flips[V];
      OCTAVO_UNROLL for (int v = 0; v < V; ++v) {
        magnitudes[v] = run.levels(quad, row(v));
        flips[v] = load<I>(run.block.flips[quad][row(v)]);
      }
      for_outputs([&](int t, int v) {
        sums[t][v] = S::dot_small(sums[t][v], magnitudes[v], inputs(t, quad) ^ flips[v]);
      });
    } else if constexpr (Block::kBits == 8) {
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
  OCTAVO_INLINE void sum_part(Sums& sums, const RunReader<S, Block>& run, int part) {
    constexpr int kQuads = 8 / Block::kScales;
    if constexpr (HasSplitSigns<Block>) {
      for_outputs([&](int t, int v) { sums[t][v] = load<I>(run.block.offsets + row(v)); });
    } else {
      for_outputs([&](int t, int v) { sums[t][v] = splat<I>(offset<Block>(t, part)); });
    }
    if constexpr (S::kDotIsBiased || Block::kBits == 8 || requires { S::kHasWideSums; }) {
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

  // The same for pairs of tokens and rows. An odd token is paired with itself.
  template <HasRowPairs Block>
  OCTAVO_INLINE void sum_part(Sums& sums, const RunReader<S, Block>& run, int part) {
    using Halves = std::int64_t __attribute__((vector_size(16)));
    constexpr int kQuads = 8 / Block::kScales;
    stream.prefetch<1, Block::kScales>(part);
    OCTAVO_UNROLL for (int t = 0; t < T; t += 2) {
      const int next = lesser(t + 1, T - 1);
      I low[V] = {}, high[V] = {};  // Each has two rows for token t, and then for the next.
      OCTAVO_UNROLL for (int quad = part * kQuads; quad < (part + 1) * kQuads; quad += 2) {
        const auto first = load<Halves>(input(t).values + quad / 4 * 16);
        const auto second = load<Halves>(input(next).values + quad / 4 * 16);
        const I both = (I)(quad % 4 == 0 ? __builtin_shufflevector(first, second, 0, 2)
                                         : __builtin_shufflevector(first, second, 1, 3));
        OCTAVO_UNROLL for (int v = 0; v < V; ++v) {
          low[v] = S::multiply_pairs(low[v], both, (I)run.levels(quad, row(v)));
          high[v] = S::multiply_pairs(high[v], both, (I)run.levels(quad + 1, row(v)));
        }
      }
      OCTAVO_UNROLL for (int v = 0; v < V; ++v) {
        sums[next][v] = __builtin_shufflevector(low[v], high[v], 2, 3, 6, 7);
        sums[t][v] = __builtin_shufflevector(low[v], high[v], 0, 1, 4, 5);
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
      stream.prefetch<kRunGroups<FloatBlock<Element>>, kBlockColumns>(column);
      F loaded[V];
      OCTAVO_UNROLL for (int v = 0; v < V; ++v) loaded[v] = load_floats<S>(block.columns[column] + row(v));
      for_outputs([&](int t, int v) {
        out[t][v] = S::fma(loaded[v], splat<F>(floats[t * stride * kBlockColumns + column]), out[t][v]);
      });
    }
  }
};

// Some of a panel's runs, which are multiplied by all the tokens while they are in the L1 cache.
template <class Block>
struct Chunk {
  const Block* blocks;  // They start with the chunk's first run.
  int first_run, runs;
};

// Adds a chunk's products to one register tile's outputs.
template <class S, int V, int T, class Block>
[[gnu::noinline, gnu::flatten]] void add_chunk(const PanelProduct& product, const Chunk<Block>& chunk,
                                               int first_token, int first_row, const WeightStream& stream) {
  const std::ptrdiff_t stride = product.block_count, first_input = first_token * stride + chunk.first_run;
  MatmulTile<S, V, T> tile{nullptr, nullptr, stride, first_row, stream};
  float* out = product.out + first_token * kPanelRows;
  tile.for_outputs(
      [&](int t, int v) { tile.out[t][v] = load<typename S::F>(out + t * kPanelRows + tile.row(v)); });
  for (std::size_t run = 0; run < static_cast<std::size_t>(chunk.runs); ++run) {
    if constexpr (requires { Block::kBits; }) {
      tile.blocks = product.blocks + first_input + run;
    } else {
      tile.floats = product.floats + (first_input + run) * kBlockColumns;
    }
    tile.add(chunk.blocks[run / Block::kRuns], static_cast<int>(run % Block::kRuns));
  }
  tile.for_outputs([&](int t, int v) { store(tile.out[t][v], out + t * kPanelRows + tile.row(v)); });
}

// Deals out the prefetches that go with one chunk to the passes over it.
class PrefetchShares {
 public:
  PrefetchShares(const std::byte* start, Prefetching how, int runs, int run_bytes, int passes)
      : start_(start), how_(how), runs_(runs), run_bytes_(run_bytes), passes_(passes) {}

  WeightStream next() {
    const int all = WeightStream::groups_in(run_bytes_), first = dealt_;
    for (owed_ += all; owed_ > 0 && dealt_ < all; owed_ -= passes_) ++dealt_;
    return {start_ + first * runs_ * (run_bytes_ / all), how_, dealt_ - first, run_bytes_};
  }

 private:
  const std::byte* start_;
  Prefetching how_;
  int runs_, run_bytes_, passes_;
  int dealt_ = 0, owed_ = 0;
};

// One token has a register tile that spans the panel.
template <class S>
constexpr int tile_vectors(int tokens) {
  return tokens == 1 ? kPanelRows / S::kLanes : S::kTileVectors;
}

template <class S, int kFewest, int T = S::kTileTokens, class Block>
OCTAVO_INLINE void add_chunk_for(const PanelProduct& product, const Chunk<Block>& chunk, int first_token,
                                 int tokens, PrefetchShares& shares) {
  if constexpr (T > kFewest) {
    if (tokens < T) return add_chunk_for<S, kFewest, T - 1>(product, chunk, first_token, tokens, shares);
  }
  for (int row = 0; row < kPanelRows; row += tile_vectors<S>(T) * S::kLanes)
    add_chunk<S, tile_vectors<S>(T), T>(product, chunk, first_token, row, shares.next());
}

// Unpacks a chunk, so that several register tiles can read it without doing so again.
template <class S, class Block>
[[gnu::noinline]] void unpack(const Chunk<Block>& chunk, Unpacked<S, Block>* out, WeightStream stream) {
  _Pragma("GCC unroll 1") for (int run = 0; run < chunk.runs; ++run) {
    OCTAVO_UNROLL for (int step = 0; step < 8; ++step) stream.prefetch<kRunGroups<Block>, 8>(step);
    out[run].assign(RunReader<S, Block>{chunk.blocks[run / Block::kRuns], run % Block::kRuns});
  }
}

inline constexpr int kChunkRuns = 16;  // This many runs of 8-bit weights fit in the L1 cache.
// With more register tiles than this, unpacking pays, and longer chunks of weights that need none save more
// calls than the L1 cache saves time.
inline constexpr int kFewTiles = 2;
inline constexpr int kTilesToSplitSigns = 8;  // Unpacking only for that gains less, so it needs more tiles.

template <class S, class Block>
[[gnu::flatten]] void multiply(const PanelProduct& product) {
  // Looking a grid's points up costs far more than multiplying, so they are unpacked for any number of
  // tokens.
  constexpr bool kIsGrid = std::is_base_of_v<GridLevels, Block>;
  constexpr bool kGainsByUnpacking = requires {
    Block::kBits;
    requires(Block::kStoredBits < 8 || kMultipliesPairs<S>);
  };
  const int tiles = (product.tokens + S::kTileTokens - 1) / S::kTileTokens;
  const bool unpacks = kIsGrid || (kGainsByUnpacking && tiles > kFewTiles) ||
                       (kSplitsSigns<S, Block> && tiles >= kTilesToSplitSigns);
  const int passes =
      kIsGrid ? 1 : tiles * kPanelRows / (tile_vectors<S>(product.tokens) * S::kLanes) + (unpacks ? 1 : 0);
  const int chunk_runs = unpacks             ? kChunkRuns
                         : passes == 1       ? product.block_count
                         : tiles > kFewTiles ? 4 * kChunkRuns
                                             : kChunkRuns;
  // Tokens are spread evenly over the register tiles: 7 tokens run as 4 + 3, which is faster than 6 + 1.
  const int narrow = product.tokens / greater(tiles, 1), wide_tiles = product.tokens - narrow * tiles;
  const auto for_each_tile = [&](const auto& each) {
    for (int tile = 0; tile < tiles; ++tile)
      each(tile * narrow + lesser(tile, wide_tiles), narrow + (tile < wide_tiles ? 1 : 0));
  };

  std::memset(product.out, 0, sizeof(float) * product.tokens * kPanelRows);
  for (int first = 0; first < product.block_count; first += chunk_runs) {
    const Chunk<Block> chunk{reinterpret_cast<const Block*>(product.panel) + first / Block::kRuns, first,
                             lesser(chunk_runs, product.block_count - first)};
    // The first of several passes needs its whole chunk at once. A short last chunk keeps the same lead, or
    // some of the next panel would never be prefetched.
    const int lead = passes > 1 ? lesser(chunk_runs, product.block_count) : 0;
    PrefetchShares shares(product.panel + (first + lead) * kRunBytes<Block>, product.prefetching, chunk.runs,
                          kRunBytes<Block>, passes);
    if constexpr (kGainsByUnpacking || kSplitsSigns<S, Block>) {
      if (unpacks) {
        Unpacked<S, Block> runs[kChunkRuns];
        unpack<S>(chunk, runs, shares.next());
        for_each_tile([&](int token, int tokens) {
          add_chunk_for<S, kIsGrid ? 1 : (kFewTiles * S::kTileTokens + 1) / (kFewTiles + 1)>(
              product, Chunk<Unpacked<S, Block>>{runs, first, chunk.runs}, token, tokens, shares);
        });
        continue;
      }
    }
    if constexpr (!kIsGrid)
      for_each_tile(
          [&](int token, int tokens) { add_chunk_for<S, 1>(product, chunk, token, tokens, shares); });
  }
}

}  // namespace
}  // namespace octavo::cpu
