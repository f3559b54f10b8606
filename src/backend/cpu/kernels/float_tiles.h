#pragma once

#include "backend/cpu/kernels/span_attention.h"

namespace octavo::cpu {
namespace {

// Attention over a float16 or float32 KV cache. It multiplies in float32, and on Zen 4 reaches about 80% of
// the peak FLOPS, so only narrower arithmetic (see integer_tiles.h) can be much faster.
template <class S, class Element>
struct FloatTiles {
  using F = typename S::F;
  static constexpr int kLanes = S::kLanes;
  static constexpr int kTileParts = kTileTokens / kLanes;

  static std::size_t tile_bytes(int head_size) { return 2 * sizeof(Element) * kTileTokens * head_size; }
  static float score_scale(const QueryScratch& /*scratch*/) { return 1; }

  static void copy_query(const void* query, int head_size, std::byte* to) {
    for (int i = 0; i < 4 * head_size; i += 4 * kLanes)
      store(load<F>(static_cast<const std::byte*>(query) + i), to + i);
  }

  template <int Q, int kTiles>
  [[gnu::noinline, gnu::flatten]] static void score(const KvBlock& block, int tile, QueryScratch* scratch,
                                                    auto& streams) {
    constexpr int kVectors = kTiles * kTileParts;
    constexpr std::size_t kStepBytes = kTiles * kTileTokens * sizeof(Element);
    auto ahead = streams.take(block.head_size * kStepBytes);
    F sums[Q][kVectors] = {};
    for (std::size_t d = 0; d < static_cast<std::size_t>(block.head_size); ++d) {
      ahead.template prefetch<kStepBytes>(d);
      F keys[kVectors];
      OCTAVO_UNROLL for (int v = 0; v < kVectors; ++v) {
        const int own = tile + v / kTileParts;
        keys[v] = load_floats<S>(elements(block.tiles[own]) + d * kTileTokens + v % kTileParts * kLanes);
      }
      OCTAVO_UNROLL for (int q = 0; q < Q; ++q) {
        const F query = splat<F>(load<float>(scratch[q].query + 4 * d));
        OCTAVO_UNROLL for (int v = 0; v < kVectors; ++v) sums[q][v] = S::fma(keys[v], query, sums[q][v]);
      }
    }
    const int first = block.index * kKvBlockTokens + tile * kTileTokens;
    for_each_sum<Q, kVectors>(
        [&](int q, int v) { store(sums[q][v], scratch[q].scores + first + v * kLanes); });
  }

  static float weigh(const KvBlock* blocks, int count, float max, QueryScratch& scratch) {
    WideSum<S> sum;
    float* scores = scratch.scores + blocks->index * kKvBlockTokens;
    for (int i = 0; i < count * kKvBlockTokens; i += kTileTokens) {
      OCTAVO_UNROLL for (int part = 0; part < kTileParts; ++part) {
        const F weight = exp<S>(load<F>(scores + i + part * kLanes) - max);
        store(weight, scores + i + part * kLanes);
        sum.parts[part] += weight;
      }
    }
    return sum.total();
  }

  static void prepare_weights(const KvBlock* /*blocks*/, int /*count*/, QueryScratch& /*scratch*/) {}

  // It reads no slot outside the block's range, because that may hold a NaN.
  template <int Q, int kColumns>
  [[gnu::noinline, gnu::flatten]] static void mix(const KvBlock& block, std::size_t column,
                                                  QueryScratch* scratch, auto& streams) {
    constexpr int kVectors = kColumns / kLanes;
    constexpr std::size_t kStepBytes = kColumns * sizeof(Element);
    auto ahead = streams.take((block.end - block.first) * kStepBytes);
    F sums[Q][kVectors];
    for_each_sum<Q, kVectors>(
        [&](int q, int v) { sums[q][v] = load<F>(scratch[q].mixed + column + v * kLanes); });
    for (int tile = block.first_tile(); tile < block.end_tile(); ++tile) {
      const int first = greater(block.first, tile * kTileTokens),
                end = lesser(block.end, (tile + 1) * kTileTokens);
      const Element* start = elements(block.tiles[tile]);
      std::size_t at = (kTileTokens + first % kTileTokens) * block.head_size + column;
      const std::ptrdiff_t offset = block.index * kKvBlockTokens;
      for (std::ptrdiff_t i = offset + first; i < offset + end; ++i, at += block.head_size) {
        ahead.template prefetch<kStepBytes>(i);
        F values[kVectors];
        OCTAVO_UNROLL for (int v = 0; v < kVectors; ++v) values[v] = load_floats<S>(start + at + v * kLanes);
        for_each_sum<Q, kVectors>([&](int q, int v) {
          sums[q][v] = S::fma(values[v], splat<F>(scratch[q].scores[i]), sums[q][v]);
        });
      }
    }
    for_each_sum<Q, kVectors>(
        [&](int q, int v) { store(sums[q][v], scratch[q].mixed + column + v * kLanes); });
  }

  OCTAVO_INLINE static const Element* elements(const std::byte* tile) {
    return reinterpret_cast<const Element*>(tile);
  }
};

template <class S, class Element>
void unpack_float_keys(const std::byte* tile, int head_size, float* out) {
  for (int i = 0; i < head_size * kTileTokens; i += S::kLanes)
    store(load_floats<S>(reinterpret_cast<const Element*>(tile) + i), out + i);
}

}  // namespace
}  // namespace octavo::cpu
