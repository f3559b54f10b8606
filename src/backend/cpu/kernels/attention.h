#pragma once

#include "backend/cpu/kernels/kernels.h"
#include "base/vector.h"

namespace octavo::cpu {
namespace {

using namespace simd;

// Q queries against one span. The span's softmax is worked out by itself and then merged into each query's,
// so that the result cannot depend on which queries went together. A masked position has weight exactly 0.
template <class S, class Element, int Q>
class SpanAttention {
 public:
  SpanAttention(const Span& span, Query* queries) : span_(span), queries_(queries) {
    for (int q = 0; q < Q; ++q) {
      if (first_of(q) >= end_of(q)) continue;
      first_ = lesser(first_, first_of(q));
      end_ = greater(end_, end_of(q));
    }
  }

  void run() {
    if (first_ >= end_) return;
    int tile = first_tile();
    for (; tile + kTilesAtOnce <= end_tile(); tile += kTilesAtOnce) score<kTilesAtOnce>(tile);
    for (; tile < end_tile(); ++tile) score<1>(tile);
    mask();
    softmax();
    int column = 0;
    for (; column + kColumnsAtOnce <= span_.head_size; column += kColumnsAtOnce) mix<kColumnsAtOnce>(column);
    for (; column < span_.head_size; column += 16) mix<16>(column);
  }

 private:
  using F = typename S::F;
  using I = typename S::I;
  static constexpr int kLanes = S::kLanes;
  static constexpr int kTileParts = kTileTokens / kLanes;
  // A few queries alone would leave the multipliers waiting for each other, so they take a wider tile.
  static constexpr int kColumnsAtOnce = kLanes == 16 ? 64 : Q <= 2 ? 32 : 16;
  static constexpr int kTilesAtOnce = kColumnsAtOnce / kTileTokens;
  static constexpr float kNoScore = -__builtin_inff();
  static constexpr float kLowestScore = -1e38F;  // the maximum for a query that sees nothing here

  int first_of(int q) const { return greater(queries_[q].first - span_.start, 0); }
  int end_of(int q) const { return lesser(queries_[q].end - span_.start, kSpanTokens); }
  int first_tile() const { return first_ / kTileTokens; }
  int end_tile() const { return (end_ + kTileTokens - 1) / kTileTokens; }
  const Element* keys(int tile) const { return reinterpret_cast<const Element*>(span_.tiles[tile]); }
  const Element* values(int tile) const { return keys(tile) + kTileTokens * span_.head_size; }

  template <int kTiles>
  void score(int tile) {
    constexpr int kVectors = kTiles * kTileParts;
    const int value_offset = kTileTokens * span_.head_size;
    F sums[Q][kVectors] = {};
    for (int d = 0; d < span_.head_size; ++d) {
      F key[kVectors];
      OCTAVO_UNROLL for (int v = 0; v < kVectors; ++v) {
        const Element* from = keys(tile + v / kTileParts) + d * kTileTokens + v % kTileParts * kLanes;
        key[v] = load_floats<S>(from);
        if (Q < 4 && v % kTileParts == 0) __builtin_prefetch(from + value_offset);
      }
      OCTAVO_UNROLL for (int q = 0; q < Q; ++q) {
        const F query = splat<F>(queries_[q].values[d]);
        OCTAVO_UNROLL for (int v = 0; v < kVectors; ++v) sums[q][v] = S::fma(key[v], query, sums[q][v]);
      }
    }
    OCTAVO_UNROLL for (int q = 0; q < Q; ++q) {
      OCTAVO_UNROLL for (int v = 0; v < kVectors; ++v) {
        store(sums[q][v], scores_[q] + tile * kTileTokens + v * kLanes);
      }
    }
  }

  void mask() {
    const int from = first_tile() * kTileTokens;
    const int to = end_tile() * kTileTokens;
    constexpr int kCounting[16] = {0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15};
    for (int q = 0; q < Q; ++q) {
      const auto hide = [&](int i) {
        const I position = load<I>(kCounting) + i;
        const F scores = position < first_of(q) ? splat<F>(kNoScore) : load<F>(scores_[q] + i);
        store(position < end_of(q) ? scores : splat<F>(kNoScore), scores_[q] + i);
      };
      for (int i = from; i < lesser(first_of(q), to); i += kLanes) hide(i);
      for (int i = to - kLanes; i >= from && i + kLanes > end_of(q); i -= kLanes) hide(i);
    }
  }

  // Turns the scores into weights, and works out the shares of the old and the new in each output. The
  // queries go side by side, since each alone is one long chain of dependent steps.
  void softmax() {
    const int from = first_tile() * kTileTokens;
    const int to = end_tile() * kTileTokens;
    F maxima[Q];
    OCTAVO_UNROLL for (int q = 0; q < Q; ++q) maxima[q] = splat<F>(kLowestScore);
    for (int i = from; i < to; i += kLanes) {
      OCTAVO_UNROLL for (int q = 0; q < Q; ++q) maxima[q] = greater(maxima[q], load<F>(scores_[q] + i));
    }
    float max[Q];
    OCTAVO_UNROLL for (int q = 0; q < Q; ++q) {
      max[q] = fold(maxima[q], Greater{});
      const float merged = greater(queries_[q].max, max[q]);
      shares_[q] = queries_[q].max - merged;
      shares_[Q + q] = max[q] - merged;
      queries_[q].max = merged;
    }
    WideSum<S> sums[Q];
    for (int i = from; i < to; i += kTileTokens) {
      OCTAVO_UNROLL for (int q = 0; q < Q; ++q) {
        OCTAVO_UNROLL for (int part = 0; part < kTileParts; ++part) {
          float* scores = scores_[q] + i + part * kLanes;
          const F weight = exp<S>(load<F>(scores) - max[q]);
          store(weight, scores);
          sums[q].parts[part] += weight;
        }
      }
    }
    for (int i = 0; i < 2 * Q; i += kLanes) store(exp<S>(load<F>(shares_ + i)), shares_ + i);
    OCTAVO_UNROLL for (int q = 0; q < Q; ++q) {
      queries_[q].sum = queries_[q].sum * shares_[q] + sums[q].total() * shares_[Q + q];
    }
  }

  template <int kColumns>
  void mix(int column) {
    constexpr int kVectors = kColumns / kLanes;
    F sums[Q][kVectors] = {};
    for (int tile = first_tile(); tile < end_tile(); ++tile) {
      const int first = greater(first_, tile * kTileTokens);
      const int end = lesser(end_, (tile + 1) * kTileTokens);
      const Element* row = values(tile) + first % kTileTokens * span_.head_size + column;
      for (int i = first; i < end; ++i, row += span_.head_size) {
        F value[kVectors];
        OCTAVO_UNROLL for (int v = 0; v < kVectors; ++v) value[v] = load_floats<S>(row + v * kLanes);
        OCTAVO_UNROLL for (int q = 0; q < Q; ++q) {
          const F weight = splat<F>(scores_[q][i]);
          OCTAVO_UNROLL for (int v = 0; v < kVectors; ++v) sums[q][v] = S::fma(value[v], weight, sums[q][v]);
        }
      }
    }
    OCTAVO_UNROLL for (int q = 0; q < Q; ++q) {
      OCTAVO_UNROLL for (int v = 0; v < kVectors; ++v) {
        float* out = queries_[q].out + column + v * kLanes;
        store(S::fma(sums[q][v], splat<F>(shares_[Q + q]), load<F>(out) * shares_[q]), out);
      }
    }
  }

  const Span& span_;
  Query* queries_;
  int first_ = kSpanTokens;  // of the positions in the span that any query sees
  int end_ = 0;
  float shares_[16] = {};  // each query's share of the old, then each one's of the new
  alignas(64) float scores_[Q][kSpanTokens];
};

inline constexpr int kQueriesAtOnce = 6;

template <class S, class Element, int Q = kQueriesAtOnce>
void attend(const Span& span, Query* queries, int count) {
  for (; count >= Q; count -= Q, queries += Q) SpanAttention<S, Element, Q>(span, queries).run();
  if constexpr (Q > 1) attend<S, Element, Q - 1>(span, queries, count);
}

}  // namespace
}  // namespace octavo::cpu
