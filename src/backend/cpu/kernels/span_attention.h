#pragma once

#include "backend/cpu/kernels/kernels.h"
#include "backend/cpu/kernels/kv_streams.h"
#include "base/vector.h"

namespace octavo::cpu {
namespace {

using namespace simd;

inline constexpr int kKvBlockTiles = 4;
inline constexpr int kKvBlockTokens = kKvBlockTiles * kTileTokens;
inline constexpr int kSpanBlocks = kSpanTiles / kKvBlockTiles;

// A quarter of a span, as a group of queries sees it. The tiles that none of them attends to repeat another.
struct KvBlock {
  OCTAVO_INLINE int first_tile() const { return first / kTileTokens; }
  OCTAVO_INLINE int end_tile() const { return (end + kTileTokens - 1) / kTileTokens; }

  int index;       // Within the span.
  int first, end;  // Some query attends to these of its positions.
  int head_size;
  const std::byte* tiles[kKvBlockTiles];
};

// What attention holds for one query. Its size keeps neighbours in different cache sets.
struct alignas(kCacheLine) QueryScratch {
  std::byte query[kMaxHeadSize * sizeof(float)];
  float scores[kSpanTokens];            // They become the softmax weights.
  float mixed[kMaxHeadSize];            // The weighted sum of the span's values.
  std::uint8_t levels[kSpanTokens];     // These two are for quantised weights.
  float level_scales[2 * kSpanBlocks];  // By block, with room to write all four from any block on.
};

// Calls each(query, vector) for a register tile's sums.
template <int Q, int kVectors, class Each>
OCTAVO_INLINE void for_each_sum(const Each& each) {
  OCTAVO_UNROLL for (int q = 0; q < Q; ++q) { OCTAVO_UNROLL for (int v = 0; v < kVectors; ++v) each(q, v); }
}

// Attention's two matrix products for a group of queries, divided into tiles of vector registers.
template <class S, class Tiles>
class VectorProducts {
 public:
  static constexpr int kGroupQueries = kVectorGroupQueries;

  static void score(const KvBlock* blocks, int block_count, QueryScratch* scratch, int count,
                    KvStreams& streams) {
    for (int b = 0; b < block_count; ++b) {
      for_each_register_tile(scratch, count, streams, [&]<int Q>(QueryScratch* own, auto& ahead) {
        constexpr int kTiles = kWidth<Q> / kTileTokens;
        for (int tile = blocks[b].first_tile() / kTiles * kTiles; tile < blocks[b].end_tile(); tile += kTiles)
          Tiles::template score<Q, kTiles>(blocks[b], tile, own, ahead);
      });
    }
  }

  static void mix(const KvBlock* blocks, int block_count, QueryScratch* scratch, int count,
                  KvStreams& streams) {
    for (int b = 0; b < block_count; ++b) {
      for_each_register_tile(scratch, count, streams, [&]<int Q>(QueryScratch* own, auto& ahead) {
        int column = 0;
        for (; column + kWidth<Q> <= blocks[b].head_size; column += kWidth<Q>)
          Tiles::template mix<Q, kWidth<Q>>(blocks[b], column, own, ahead);
        for (; column < blocks[b].head_size; column += 16)
          Tiles::template mix<Q, 16>(blocks[b], column, own, ahead);
      });
    }
  }

 private:
  static constexpr int kQueriesAtOnce = 6;

  // With few queries there are too few independent sums to hide the multipliers' latency, so the register
  // tile is wider.
  template <int Q>
  static constexpr int kWidth = S::kLanes == 16 ? 64
                                : Q <= 2        ? 32
                                                : 16;

  // Only the first register tile prefetches, so that the streams advance at the pace of the blocks.
  template <int Q = kQueriesAtOnce, class Each>
  static void for_each_register_tile(QueryScratch* scratch, int count, KvStreams& streams, const Each& each) {
    KvStreams none, *ahead = &streams;
    for (; count >= Q; count -= Q, scratch += Q, ahead = &none) {
      if constexpr (Q == kQueriesAtOnce) {
        if (NoKvStreams nothing; ahead->have_ended()) {
          each.template operator()<Q>(scratch, nothing);
          continue;
        }
      }
      each.template operator()<Q>(scratch, *ahead);
    }
    if constexpr (Q > 1) for_each_register_tile<Q - 1>(scratch, count, *ahead, each);
  }
};

// Attention of a group of queries over one span of the KV cache. The span's softmax is computed by itself and
// then merged into each query's online softmax, so the result does not depend on which queries are batched
// together. A masked position has a weight of exactly 0.
//
// `Tiles` has the arithmetic for one KV type:
//   copy_query, tile_bytes      copies a query into its scratch; the size of a KV tile
//   score, score_scale          queries times keys, and a factor that those scores still lack
//   weigh                       turns one query's scores into softmax weights, and returns their sum
//   prepare_weights             puts them into the form that `mix` reads
//   mix                         adds the weights times the values to `mixed`
//
// `Products` runs `score` and `mix` for a whole group.
template <class S, class Tiles, class Products>
class SpanAttention {
 public:
  SpanAttention(const Span& span, Query* queries, int count) : span_(span), queries_(queries), count_(count) {
    int first = kSpanTokens, end = 0;
    for (int q = 0; q < count; ++q) {
      if (first_of(q) >= end_of(q)) continue;
      first = lesser(first, first_of(q));
      end = greater(end, end_of(q));
    }
    for (int index = first / kKvBlockTokens; index * kKvBlockTokens < end; ++index) {
      KvBlock& block = blocks_[block_count_++];
      block.index = index;
      block.first = greater(first - index * kKvBlockTokens, 0);
      block.end = lesser(end - index * kKvBlockTokens, kKvBlockTokens);
      block.head_size = span.head_size;
      for (int i = 0; i < kKvBlockTiles; ++i) {
        const int tile = lesser(greater(i, block.first_tile()), block.end_tile() - 1);
        block.tiles[i] = span.tiles[index * kKvBlockTiles + tile];
      }
    }
  }

  // The products prefetch from `paced` as they read. The softmax leaves memory idle, so it prefetches
  // `query_bytes` from `streams` for each query.
  void run(Products& products, KvStreams& paced, KvStreams& streams, std::size_t query_bytes) {
    if (block_count_ == 0) return;
    const std::ptrdiff_t size = span_.head_size;
    for (int q = 0; q < count_; ++q) {
      Tiles::copy_query(queries_[q].values, span_.head_size, scratch_[q].query);
      for (std::ptrdiff_t i = 0; i < size; i += kLanes) store(F{}, scratch_[q].mixed + i);
    }
    products.score(blocks_, block_count_, scratch_, count_, paced);
    softmax(streams, query_bytes);
    products.mix(blocks_, block_count_, scratch_, count_, paced);
    for (int q = 0; q < count_; ++q) {
      float* out = queries_[q].out;
      const F own = splat<F>(new_rescales_[q]), earlier = splat<F>(old_rescales_[q]);
      for (std::ptrdiff_t i = 0; i < size; i += kLanes)
        store(S::fma(load<F>(scratch_[q].mixed + i), own, load<F>(out + i) * earlier), out + i);
    }
  }

 private:
  using F = typename S::F;
  using I = typename S::I;
  static constexpr int kLanes = S::kLanes, kGroupQueries = Products::kGroupQueries;
  static constexpr float kNoScore = -__builtin_inff();
  // The maximum score of a query that attends to nothing in this span. It is finite, to avoid infinity minus
  // infinity.
  static constexpr float kLowestScore = -1e38F;

  int first_of(int q) const { return greater(queries_[q].first - span_.start, 0); }
  int end_of(int q) const { return lesser(queries_[q].end - span_.start, kSpanTokens); }
  int first_position() const { return blocks_[0].index * kKvBlockTokens; }
  int end_position() const { return first_position() + block_count_ * kKvBlockTokens; }

  void mask(int q) {
    constexpr int kLaneIndices[16] = {0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15};
    const int first = first_of(q), end = end_of(q);
    const auto mask_vector = [&, scores = scratch_[q].scores](int i) {
      const I position = load<I>(kLaneIndices) + i;
      const F kept = position < first ? splat<F>(kNoScore) : load<F>(scores + i);
      store(position < end ? kept : splat<F>(kNoScore), scores + i);
    };
    for (int i = first_position(); i < lesser(first, end_position()); i += kLanes) mask_vector(i);
    for (int i = end_position() - kLanes; i >= first_position() && i + kLanes > end; i -= kLanes)
      mask_vector(i);
  }

  float largest_score(int q) const {
    F maxima[4];
    OCTAVO_UNROLL for (F& each : maxima) each = splat<F>(kLowestScore);
    for (int i = first_position(); i < end_position(); i += 4 * kLanes) {
      OCTAVO_UNROLL for (int k = 0; k < 4; ++k) maxima[k] =
          greater(maxima[k], load<F>(scratch_[q].scores + i + k * kLanes));
    }
    return fold(greater(greater(maxima[0], maxima[1]), greater(maxima[2], maxima[3])), Greater{});
  }

  // Converts the scores to softmax weights, and computes the factors that rescale each query's earlier output
  // and this span's. Each loop is short, so that the processor overlaps the queries' chains of instructions.
  void softmax(KvStreams& streams, std::size_t query_bytes) {
    float max[kGroupQueries], sums[kGroupQueries];
    for (int q = 0; q < count_; ++q) {
      mask(q);
      max[q] = largest_score(q);
    }
    for (int q = 0; q < count_; ++q) {
      const float own = first_of(q) < end_of(q) ? max[q] * Tiles::score_scale(scratch_[q]) : kLowestScore;
      const float merged = greater(queries_[q].max, own);
      old_rescales_[q] = queries_[q].max - merged;
      new_rescales_[q] = own - merged;
      queries_[q].max = merged;
    }
    for (int q = 0; q < count_; ++q) {
      streams.prefetch(query_bytes);
      sums[q] = Tiles::weigh(blocks_, block_count_, max[q], scratch_[q]);
    }
    for (int q = 0; q < count_; ++q) Tiles::prepare_weights(blocks_, block_count_, scratch_[q]);
    for (int q = 0; q < count_; q += kLanes) {
      store(exp<S>(load<F>(old_rescales_ + q)), old_rescales_ + q);
      store(exp<S>(load<F>(new_rescales_ + q)), new_rescales_ + q);
    }
    for (int q = 0; q < count_; ++q)
      queries_[q].sum = queries_[q].sum * old_rescales_[q] + sums[q] * new_rescales_[q];
  }

  const Span& span_;
  Query* queries_;
  int count_;
  KvBlock blocks_[kSpanBlocks];
  int block_count_ = 0;
  float old_rescales_[16] = {}, new_rescales_[16] = {};
  QueryScratch scratch_[kGroupQueries];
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

template <class S, class Tiles, class Products>
void attend_with(Products& products, const Span& span, Query* queries, int count) {
  constexpr int kGroupQueries = Products::kGroupQueries;
  if (count == 0) return;
  // With few queries memory is the limit, so the products prefetch as they read. That leaves the softmax
  // little more than the scales. With many, the softmax has time enough to prefetch everything.
  constexpr int kRestFraction = 16;
  const bool are_few = count <= kVectorGroupQueries;
  KvStreams streams(span, Tiles::tile_bytes(span.head_size)), none;
  const std::size_t query_bytes = streams.bytes() / (are_few ? kRestFraction * count : count);
  for (int first = 0; first < count; first += kGroupQueries) {
    SpanAttention<S, Tiles, Products> group(span, queries + first, lesser(kGroupQueries, count - first));
    group.run(products, are_few ? streams : none, streams, query_bytes);
  }
  streams.prefetch(streams.bytes());  // Some are left if this span is shorter than the next.
}

template <class S, class Tiles>
void attend(const Span& span, Query* queries, int count) {
  VectorProducts<S, Tiles> products;
  attend_with<S, Tiles>(products, span, queries, count);
}

}  // namespace
}  // namespace octavo::cpu
