#pragma once

#include "backend/cpu/kernels/span_softmax.h"

namespace octavo::cpu {
namespace {

// Attention over a float16 or float32 KV cache. It multiplies in float32, and on Zen 4 reaches about 80% of
// the peak FLOPS, so only narrower arithmetic (see byte_tiles.h) can be much faster.
template <class S, class Element, int Q>
class FloatTiles : public SpanSoftmax<S, Q, FloatTiles<S, Element, Q>> {
  using Base = SpanSoftmax<S, Q, FloatTiles>;
  using F = typename S::F;
  using Base::end_, Base::end_tile, Base::first_, Base::first_tile, Base::kLanes, Base::kTileParts;
  using Base::queries_, Base::scores_, Base::span_;

 public:
  using Base::Base;

  template <int kTiles>
  void score(int tile) {
    constexpr int kVectors = kTiles * kTileParts;
    F sums[Q][kVectors] = {};
    for (int d = 0; d < span_.head_size; ++d) {
      if (d * kTileTokens % kLineElements == 0) {
        OCTAVO_UNROLL for (int t = 0; t < kTiles;
                           ++t) this->prefetch_next_span(tile + t, d * kTileTokens * sizeof(Element));
      }
      F key[kVectors];
      OCTAVO_UNROLL for (int v = 0; v < kVectors; ++v) {
        const Element* from = keys(tile + v / kTileParts) + d * kTileTokens + v % kTileParts * kLanes;
        key[v] = load_floats<S>(from);
      }
      OCTAVO_UNROLL for (int q = 0; q < Q; ++q) {
        const F query = splat<F>(static_cast<const float*>(queries_[q].values)[d]);
        OCTAVO_UNROLL for (int v = 0; v < kVectors; ++v) sums[q][v] = S::fma(key[v], query, sums[q][v]);
      }
    }
    OCTAVO_UNROLL for (int q = 0; q < Q; ++q) {
      OCTAVO_UNROLL for (int v = 0; v < kVectors; ++v) {
        store(sums[q][v], scores_[q] + tile * kTileTokens + v * kLanes);
      }
    }
  }

  void prepare_weights() {}

  template <int kColumns>
  void mix(int column) {
    constexpr int kVectors = kColumns / kLanes;
    F sums[Q][kVectors] = {};
    for (int tile = first_tile(); tile < end_tile(); ++tile) {
      const int first = greater(first_, tile * kTileTokens);
      const int end = lesser(end_, (tile + 1) * kTileTokens);
      const Element* row = values(tile) + first % kTileTokens * span_.head_size + column;
      for (int i = first; i < end; ++i, row += span_.head_size) {
        OCTAVO_UNROLL for (int line = 0; line < kColumns; line += kLineElements) this->prefetch_next_span(
            tile, (row + line - keys(tile)) * sizeof(Element));
        F value[kVectors];
        OCTAVO_UNROLL for (int v = 0; v < kVectors; ++v) value[v] = load_floats<S>(row + v * kLanes);
        OCTAVO_UNROLL for (int q = 0; q < Q; ++q) {
          const F weight = splat<F>(scores_[q][i]);
          OCTAVO_UNROLL for (int v = 0; v < kVectors; ++v) sums[q][v] = S::fma(value[v], weight, sums[q][v]);
        }
      }
    }
    OCTAVO_UNROLL for (int q = 0; q < Q; ++q) {
      OCTAVO_UNROLL for (int v = 0; v < kVectors;
                         ++v) this->add_to_output(q, column + v * kLanes, sums[q][v]);
    }
  }

 private:
  static constexpr int kLineElements = 64 / sizeof(Element);

  const Element* keys(int tile) const { return reinterpret_cast<const Element*>(span_.tiles[tile]); }
  const Element* values(int tile) const { return keys(tile) + kTileTokens * span_.head_size; }
};

template <class S, class Element>
void unpack_float_keys(const std::byte* tile, int head_size, float* out) {
  for (int i = 0; i < head_size * kTileTokens; i += S::kLanes)
    store(load_floats<S>(reinterpret_cast<const Element*>(tile) + i), out + i);
}

}  // namespace
}  // namespace octavo::cpu
