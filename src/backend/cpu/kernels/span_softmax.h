#pragma once

#include "backend/cpu/kernels/kernels.h"
#include "base/vector.h"

namespace octavo::cpu {
namespace {

using namespace simd;

// Attention of Q queries over one span of the KV cache. The span's softmax is computed by itself and then
// merged into each query's online softmax, so the result does not depend on which queries are batched
// together. A masked position has a weight of exactly 0.
//
// `Tiles` derives from this class (CRTP) for one KV type. It supplies score (queries times keys),
// prepare_weights and mix (softmax weights times values).
template <class S, int Q, class Tiles>
class SpanSoftmax {
 public:
  SpanSoftmax(const Span& span, Query* queries, bool prefetches)
      : span_(span), queries_(queries), prefetches_(prefetches) {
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
  // With few queries there are too few independent sums to hide the multipliers' latency, so the register
  // tile is wider.
  static constexpr int kColumnsAtOnce = kLanes == 16 ? 64 : Q <= 2 ? 32 : 16;
  static constexpr int kTilesAtOnce = kColumnsAtOnce / kTileTokens;
  static constexpr float kNoScore = -__builtin_inff();
  // The maximum score of a query that attends to nothing in this span. It is finite, to avoid infinity minus
  // infinity.
  static constexpr float kLowestScore = -1e38F;

  int first_of(int q) const { return greater(queries_[q].first - span_.start, 0); }
  int end_of(int q) const { return lesser(queries_[q].end - span_.start, kSpanTokens); }
  int first_tile() const { return first_ / kTileTokens; }
  int end_tile() const { return (end_ + kTileTokens - 1) / kTileTokens; }

  // Prefetches the next span's cache line at the same offset as the one being read, to keep memory busy.
  OCTAVO_INLINE void prefetch_next_span(int tile, std::size_t offset) const {
    if (prefetches_) __builtin_prefetch(span_.ahead[tile] + offset, 0, 2);
  }

  OCTAVO_INLINE void add_to_output(int q, int column, F sums) {
    float* out = queries_[q].out + column;
    store(S::fma(sums, splat<F>(rescales_[Q + q]), load<F>(out) * rescales_[q]), out);
  }

  void mask() {
    const int from = first_tile() * kTileTokens;
    const int to = end_tile() * kTileTokens;
    constexpr int kLaneIndices[16] = {0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15};
    for (int q = 0; q < Q; ++q) {
      const auto mask_vector = [&](int i) {
        const I position = load<I>(kLaneIndices) + i;
        const F scores = position < first_of(q) ? splat<F>(kNoScore) : load<F>(scores_[q] + i);
        store(position < end_of(q) ? scores : splat<F>(kNoScore), scores_[q] + i);
      };
      for (int i = from; i < lesser(first_of(q), to); i += kLanes) mask_vector(i);
      for (int i = to - kLanes; i >= from && i + kLanes > end_of(q); i -= kLanes) mask_vector(i);
    }
  }

  // Converts the scores to softmax weights, and computes the factors that rescale each query's earlier output
  // and this span's. The queries are interleaved, since each alone is one long chain of dependent
  // instructions.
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
      rescales_[q] = queries_[q].max - merged;
      rescales_[Q + q] = max[q] - merged;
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
    for (int i = 0; i < 2 * Q; i += kLanes) store(exp<S>(load<F>(rescales_ + i)), rescales_ + i);
    OCTAVO_UNROLL for (int q = 0; q < Q; ++q) {
      queries_[q].sum = queries_[q].sum * rescales_[q] + sums[q].total() * rescales_[Q + q];
    }
  }

  const Span& span_;
  Query* queries_;
  bool prefetches_;
  // [first_, end_) covers all the queries' positions in the span.
  int first_ = kSpanTokens;
  int end_ = 0;
  // Q factors for the queries' earlier outputs, followed by Q factors for this span's.
  float rescales_[16] = {};
  alignas(64) float scores_[Q][kSpanTokens];
};

// Merges `part`, the result of attending to one span alone, into `query`. It gives the same bits as attending
// to that span with `query` itself.
template <class S>
void merge(const Query& part, int head_size, Query& query) {
  using F = typename S::F;
  if (part.sum == 0) return;  // It attended to no position.
  const float max = greater(query.max, part.max);
  const F old_rescale = exp<S>(splat<F>(query.max - max));
  const F new_rescale = exp<S>(splat<F>(part.max - max));
  query.max = max;
  query.sum = query.sum * old_rescale[0] + part.sum * new_rescale[0];
  for (int i = 0; i < head_size; i += S::kLanes)
    store(S::fma(load<F>(part.out + i), new_rescale, load<F>(query.out + i) * old_rescale), query.out + i);
}

inline constexpr int kQueriesAtOnce = 6;

template <template <int> class Tiles, int Q = kQueriesAtOnce>
void attend_in_batches(const Span& span, Query* queries, int count, bool prefetches) {
  for (; count >= Q; count -= Q, queries += Q, prefetches = false) Tiles<Q>(span, queries, prefetches).run();
  if constexpr (Q > 1) attend_in_batches<Tiles, Q - 1>(span, queries, count, prefetches);
}

template <template <int> class Tiles>
void attend(const Span& span, Query* queries, int count) {
  attend_in_batches<Tiles>(span, queries, count, span.ahead[0] != nullptr);
}

}  // namespace
}  // namespace octavo::cpu
