#pragma once

#include "backend/cpu/kernels/elementwise.h"
#include "backend/cpu/kernels/span_softmax.h"

namespace octavo::cpu {
namespace {

// Loads a vector of the scales at the end of a q8 KV tile. The keys' start at `lane` 0, and the values' at
// kTileTokens.
template <class S>
OCTAVO_INLINE typename S::F tile_scales(const std::byte* tile, int head_size, int lane) {
  return S::load_half(tile + 2 * kTileTokens * head_size + 2 * lane);
}

// Attention over an 8-bit KV cache. Queries are quantised to 8 bits too. The softmax weights get 15 bits,
// because fewer would round the many small weights beside a large one to zero. All sums are integer sums, and
// so exact.
template <class S, int Q>
class ByteTiles : public SpanSoftmax<S, Q, ByteTiles<S, Q>> {
  using Base = SpanSoftmax<S, Q, ByteTiles>;
  using I = typename S::I;
  using U = typename S::U;
  using F = typename S::F;
  using Base::end_, Base::end_tile, Base::first_, Base::first_tile, Base::kLanes, Base::kTileParts;
  using Base::queries_, Base::scores_, Base::span_;

 public:
  using Base::Base;

  template <int kTiles>
  void score(int tile) {
    constexpr int kVectors = kTiles * kTileParts;
    I sums[Q][kVectors];
    OCTAVO_UNROLL for (int q = 0; q < Q; ++q) {
      OCTAVO_UNROLL for (int v = 0; v < kVectors; ++v) sums[q][v] =
          splat<I>(S::kDotIsBiased ? query(q).offset : 0);
    }
    for (int d = 0; d < span_.head_size; d += 4) {
      decltype(S::prepare(U{})) key[kVectors];
      OCTAVO_UNROLL for (int v = 0; v < kVectors; ++v) {
        const std::byte* from =
            span_.tiles[tile + v / kTileParts] + d * kTileTokens + v % kTileParts * kLanes * 4;
        key[v] = S::prepare(load<U>(from));
        if (v % kTileParts == 0) this->prefetch_next_span(tile + v / kTileParts, d * kTileTokens);
      }
      OCTAVO_UNROLL for (int q = 0; q < Q; ++q) {
        const I inputs =
            splat<I>(load<std::int32_t>(reinterpret_cast<const std::int8_t*>(&query(q) + 1) + d));
        OCTAVO_UNROLL for (int v = 0; v < kVectors; ++v) sums[q][v] = S::dot(sums[q][v], key[v], inputs);
      }
    }
    OCTAVO_UNROLL for (int v = 0; v < kVectors; ++v) {
      const F scales =
          tile_scales<S>(span_.tiles[tile + v / kTileParts], span_.head_size, v % kTileParts * kLanes);
      OCTAVO_UNROLL for (int q = 0; q < Q; ++q) {
        store(__builtin_convertvector(sums[q][v], F) * scales * query(q).scale,
              scores_[q] + tile * kTileTokens + v * kLanes);
      }
    }
  }

  // Multiplies each softmax weight by its value's scale, and quantises the products to 15 bits, relative to
  // the largest one in the span.
  void prepare_weights() {
    const int from = first_tile() * kTileTokens;
    const int to = end_tile() * kTileTokens;
    F largest[Q] = {};
    for (int i = from; i < to; i += kLanes) {
      const F stored =
          tile_scales<S>(span_.tiles[i / kTileTokens], span_.head_size, kTileTokens + i % kTileTokens);
      const F scales = lesser(stored, splat<F>(kLargestHalf));  // A masked slot's scale may be NaN.
      OCTAVO_UNROLL for (int q = 0; q < Q; ++q) {
        const F weight = load<F>(scores_[q] + i) * scales;
        store(weight, scores_[q] + i);
        largest[q] = greater(largest[q], weight);
      }
    }
    float inverses[Q];
    OCTAVO_UNROLL for (int q = 0; q < Q; ++q) {
      const float maximum = fold(largest[q], Greater{});
      weight_scales_[q] = maximum / kMaxLevel;
      inverses[q] = maximum > kNegligible ? kMaxLevel / maximum : 0;
    }
    for (int i = from; i < to; i += kLanes) {
      OCTAVO_UNROLL for (int q = 0; q < Q; ++q)
          S::store_words(round_to_int<S>(load<F>(scores_[q] + i) * inverses[q]), levels_[q] + i);
    }
  }

  template <int kColumns>
  void mix(int column) {
    constexpr int kVectors = kColumns / kLanes;
    I sums[Q][kVectors] = {};
    for (int tile = first_tile(); tile < end_tile(); ++tile) {
      this->prefetch_next_span(tile, 2 * kTileTokens * span_.head_size);
      const std::byte* pair = span_.tiles[tile] + kTileTokens * span_.head_size + 2 * column;
      for (int i = tile * kTileTokens; i < (tile + 1) * kTileTokens; i += 2, pair += 2 * span_.head_size) {
        OCTAVO_UNROLL for (int line = 0; line < 2 * kColumns;
                           line += 64) this->prefetch_next_span(tile, pair + line - span_.tiles[tile]);
        I value[kVectors];
        OCTAVO_UNROLL for (int v = 0; v < kVectors; ++v) value[v] = S::load_byte_pairs(pair + 2 * v * kLanes);
        OCTAVO_UNROLL for (int q = 0; q < Q; ++q) {
          const I weights = splat<I>(load<std::int32_t>(levels_[q] + i));
          OCTAVO_UNROLL for (int v = 0; v < kVectors; ++v) sums[q][v] =
              S::dot_pairs(sums[q][v], value[v], weights);
        }
      }
    }
    OCTAVO_UNROLL for (int q = 0; q < Q; ++q) {
      OCTAVO_UNROLL for (int v = 0; v < kVectors; ++v) this->add_to_output(
          q, column + v * kLanes, __builtin_convertvector(sums[q][v], F) * weight_scales_[q]);
    }
  }

 private:
  // The largest quantised softmax weight. kSpanTokens * 32767 * 127 fits in 31 bits.
  static constexpr float kMaxLevel = 32767;

  const QuantisedVector& query(int q) const {
    return *static_cast<const QuantisedVector*>(queries_[q].values);
  }

  float weight_scales_[Q];
  alignas(64) std::int16_t levels_[Q][kSpanTokens];
};

template <class S>
void unpack_byte_keys(const std::byte* tile, int head_size, float* out) {
  for (int d = 0; d < head_size; d += 4) {
    for (int lane = 0; lane < kTileTokens; lane += S::kLanes) {
      const auto four = load<typename S::U>(tile + d * kTileTokens + 4 * lane);
      OCTAVO_UNROLL for (int i = 0; i < 4; ++i) {
        const auto levels = (typename S::I)(four >> (8 * i) & 255U) - 128;
        store(__builtin_convertvector(levels, typename S::F) * tile_scales<S>(tile, head_size, lane),
              out + (d + i) * kTileTokens + lane);
      }
    }
  }
}

// Applies an unnormalised Hadamard transform to one attention head's vector, in blocks of the largest power
// of two that divides `size`.
template <class S>
void hadamard_transform(float* head, int size) {
  using F = typename S::F;
  static constexpr std::uint32_t kLaneNumbers[] = {0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15};
  for (int i = 0; i < size; i += S::kLanes) {
    F x = load<F>(head + i);
    OCTAVO_UNROLL for (int distance = 1; distance < S::kLanes; distance *= 2) {
      F partners;
      OCTAVO_UNROLL for (int lane = 0; lane < S::kLanes; ++lane) partners[lane] = x[lane ^ distance];
      // In the upper lane of each pair, this sets the sign bit.
      const auto signs = (load<typename S::U>(kLaneNumbers) & distance) * (0x80000000U / distance);
      x = partners + (F)((typename S::U)x ^ signs);
    }
    store(x, head + i);
  }
  for (int distance = S::kLanes; size % (2 * distance) == 0; distance *= 2) {
    for (int i = 0; i < size; i += S::kLanes) {
      if ((i & distance) != 0) continue;
      const F low = load<F>(head + i);
      const F high = load<F>(head + i + distance);
      store(low + high, head + i);
      store(low - high, head + i + distance);
    }
  }
}

template <class S>
[[gnu::flatten]] void rotate_blocks(const float* in, const float* factors, int factor_stride, int blocks,
                                    float* out) {
  using F = typename S::F;
  for (; blocks > 0; --blocks, in += kBlockColumns, factors += factor_stride, out += kBlockColumns) {
    OCTAVO_UNROLL for (int i = 0; i < kBlockColumns; i += S::kLanes)
        store(load<F>(in + i) * load<F>(factors + i), out + i);
    hadamard_transform<S>(out, kBlockColumns);
  }
}

template <class S>
void quantize_vector(const float* in, int size, QuantisedVector* out) {
  using I = typename S::I;
  I bits{};  // Magnitudes are compared as integers, so that a NaN wins and shows in the scale.
  for (int i = 0; i < size; i += S::kLanes) bits = greater(bits, load<I>(in + i) & 0x7fffffff);
  const std::int32_t maximum = fold(bits, Greater{});
  const float largest = load<float>(&maximum);
  const float inverse = largest > kNegligible ? 127 / largest : 0;
  typename S::U sums{};
  for (int i = 0; i < size; i += S::kLanes) {
    const I levels = round_to_int<S>(load<typename S::F>(in + i) * inverse);
    S::store_bytes(levels, reinterpret_cast<std::int8_t*>(out + 1) + i);
    sums += (typename S::U)levels;
  }
  *out = {largest / 127, static_cast<std::int32_t>(fold(sums, Add{}) * -128U)};
}

}  // namespace
}  // namespace octavo::cpu
