#pragma once

#include "backend/cpu/kernels/kernels.h"
#include "base/vector.h"

namespace octavo::cpu {
namespace {

using namespace simd;

// Q queries against one span. The span's softmax is worked out by itself and then merged into each query's,
// so that the result cannot depend on which queries went together. A masked position has weight exactly 0.
// `Tiles` derives from this, and multiplies by the keys and values of one type of cache.
template <class S, int Q, class Tiles>
class SpanSoftmax {
 public:
  SpanSoftmax(const Span& span, Query* queries, bool fetches)
      : span_(span), queries_(queries), fetches_(fetches) {
    for (int q = 0; q < Q; ++q) {
      if (first_of(q) >= end_of(q)) continue;
      first_ = lesser(first_, first_of(q));
      end_ = greater(end_, end_of(q));
    }
  }

  void run() {
    if (first_ >= end_) return;
    Tiles& tiles = static_cast<Tiles&>(*this);
    int tile = first_tile();
    for (; tile + kTilesAtOnce <= end_tile(); tile += kTilesAtOnce) tiles.template score<kTilesAtOnce>(tile);
    for (; tile < end_tile(); ++tile) tiles.template score<1>(tile);
    mask();
    softmax();
    tiles.prepare_weights();
    int column = 0;
    for (; column + kColumnsAtOnce <= span_.head_size; column += kColumnsAtOnce)
      tiles.template mix<kColumnsAtOnce>(column);
    for (; column < span_.head_size; column += 16) tiles.template mix<16>(column);
  }

 protected:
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

  // Asks for the line of the next span that matches the one being read, so that memory never idles.
  OCTAVO_INLINE void fetch_ahead(int tile, std::size_t offset) const {
    if (fetches_) __builtin_prefetch(span_.ahead[tile] + offset, 0, 2);
  }

  OCTAVO_INLINE void add_to_output(int q, int column, F sums) {
    float* out = queries_[q].out + column;
    store(S::fma(sums, splat<F>(shares_[Q + q]), load<F>(out) * shares_[q]), out);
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

  const Span& span_;
  Query* queries_;
  bool fetches_;
  int first_ = kSpanTokens;  // of the positions in the span that any query sees
  int end_ = 0;
  float shares_[16] = {};  // each query's share of the old, then each one's of the new
  alignas(64) float scores_[Q][kSpanTokens];
};

// The bits of attending to a span in turn, from `part`, which attended to that span alone.
template <class S>
void merge(const Query& part, int head_size, Query& query) {
  using F = typename S::F;
  if (part.sum == 0) return;  // it saw nothing
  const float max = greater(query.max, part.max);
  const F old_share = exp<S>(splat<F>(query.max - max));
  const F new_share = exp<S>(splat<F>(part.max - max));
  query.max = max;
  query.sum = query.sum * old_share[0] + part.sum * new_share[0];
  for (int i = 0; i < head_size; i += S::kLanes)
    store(S::fma(load<F>(part.out + i), new_share, load<F>(query.out + i) * old_share), query.out + i);
}

inline constexpr int kQueriesAtOnce = 6;

template <template <int> class Tiles, int Q = kQueriesAtOnce>
void attend_in_batches(const Span& span, Query* queries, int count, bool fetches) {
  for (; count >= Q; count -= Q, queries += Q, fetches = false) Tiles<Q>(span, queries, fetches).run();
  if constexpr (Q > 1) attend_in_batches<Tiles, Q - 1>(span, queries, count, fetches);
}

template <template <int> class Tiles>
void attend(const Span& span, Query* queries, int count) {
  attend_in_batches<Tiles>(span, queries, count, span.ahead[0] != nullptr);
}

}  // namespace
}  // namespace octavo::cpu
