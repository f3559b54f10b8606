#pragma once

#include "backend/cpu/kernels/elementwise.h"
#include "backend/cpu/kernels/span_attention.h"

namespace octavo::cpu {
namespace {

// The parts of a KV tile whose keys have kKeyBytes each, as Span describes them.
template <class S, int kKeyBytes>
struct IntegerTile {
  static std::size_t values_at(std::size_t head_size) { return kKeyBytes * kTileTokens * head_size; }
  static std::size_t scales_at(std::size_t head_size) {
    return values_at(head_size) + kTileTokens * head_size;
  }

  // The keys' scales start at `index` 0, and the values' at kTileTokens.
  OCTAVO_INLINE static typename S::F scales(const std::byte* all, int index) {
    if constexpr (kKeyBytes == 1) return S::load_half(all + 2 * index);
    return load<typename S::F>(all + 4 * index);
  }
};

// Attention over 8-bit values, and keys of 8 or 16 bits. Queries are quantised as the keys are. The softmax
// weights get 7 bits, which is the most that every instruction set can multiply by bytes, with a scale for
// each block of positions. All sums of products are integer sums, and so exact.
template <class S, int kKeyBytes>
class IntegerTiles {
  using Tile = IntegerTile<S, kKeyBytes>;
  using I = typename S::I;
  using U = typename S::U;
  using F = typename S::F;

 public:
  static std::size_t tile_bytes(int head_size) {
    return kTileTokens * ((kKeyBytes + 1) * head_size + 4 * kKeyBytes);
  }
  static float score_scale(const QueryScratch& scratch) { return load<QuantisedVector>(scratch.query).scale; }

  static void copy_query(const void* query, int head_size, std::byte* to) {
    constexpr int kHeader = sizeof(QuantisedVector), kPiece = 16 * kKeyBytes;
    std::memcpy(to, query, kHeader);
    for (int i = kHeader; i < kHeader + kKeyBytes * head_size; i += kPiece)
      std::memcpy(to + i, static_cast<const std::byte*>(query) + i, kPiece);
  }

  template <int Q, int kTiles>
  [[gnu::noinline, gnu::flatten]] static void score(const KvBlock& block, int first_tile,
                                                    QueryScratch* scratch, auto& streams) {
    constexpr int kVectors = kTiles * kTileParts;
    const std::byte* const* tiles = block.tiles + first_tile;
    I sums[Q][kVectors];
    for_each_sum<Q, kVectors>([&](int q, int v) {
      sums[q][v] =
          splat<I>(kKeyBytes == 1 && S::kDotIsBiased ? load<QuantisedVector>(scratch[q].query).offset : 0);
    });
    const std::size_t bytes = block.head_size * kKeyBytes;
    auto ahead = streams.take(kTiles * kTileTokens * bytes);
    std::size_t at = 0;
    do {
      ahead.template prefetch<kVectors * sizeof(I)>(at / 4);
      decltype(load_keys(nullptr)) keys[kVectors];
      OCTAVO_UNROLL for (int v = 0; v < kVectors; ++v) keys[v] =
          load_keys(tiles[v / kTileParts] + at * kTileTokens + v % kTileParts * sizeof(I));
      for_each_sum<Q, kVectors>([&](int q, int v) {
        const auto inputs = load<std::int32_t>(scratch[q].query + sizeof(QuantisedVector) + at);
        sums[q][v] = dot_keys(sums[q][v], keys[v], splat<I>(inputs));
      });
    } while ((at += 4) < bytes);
    const std::size_t first = block.index * kKvBlockTokens + first_tile * kTileTokens,
                      scales_at = Tile::scales_at(block.head_size);
    OCTAVO_UNROLL for (int v = 0; v < kVectors; ++v) {
      const F scales = Tile::scales(tiles[v / kTileParts] + scales_at, v % kTileParts * kLanes);
      OCTAVO_UNROLL for (int q = 0; q < Q; ++q)
          store(__builtin_convertvector(sums[q][v], F) * scales, scratch[q].scores + first + v * kLanes);
    }
  }

  // Each softmax weight is multiplied by its value's scale, and each block's largest product is noted.
  [[gnu::flatten]] static float weigh(const KvBlock* blocks, int count, float max, QueryScratch& scratch) {
    constexpr int kVectors = kKvBlockTokens / kLanes;
    const float steps = score_scale(scratch) * kStepsPerNat;
    const std::size_t first = blocks->index, scales_at = Tile::scales_at(blocks->head_size);
    float* const scores = scratch.scores + first * kKvBlockTokens;
    WideSum<S> sum;
    F largest[kSpanBlocks];
    OCTAVO_UNROLL for (int b = 0; b < kSpanBlocks; ++b) {
      largest[b] = splat<F>(kNegligible);
      if (b >= count) continue;
      OCTAVO_UNROLL for (int v = 0; v < kVectors; ++v) {
        float* at = scores + (b * kVectors + v) * kLanes;
        const F weight = rough_exp(load<F>(at) - max, steps);
        sum.parts[v % kTileParts] += weight;
        const F product = weight * Tile::scales(blocks[b].tiles[v / kTileParts] + scales_at,
                                                kTileTokens + v % kTileParts * kLanes);
        store(product, at);
        largest[b] = greater(product, largest[b]);
      }
    }
    store(fold_each(largest, Greater{}), scratch.level_scales + first);
    return sum.total();
  }

  // Quantises those products relative to the largest one in their block.
  static void prepare_weights(const KvBlock* blocks, int count, QueryScratch& scratch) {
    const std::ptrdiff_t first = blocks->index;
    const auto largest = load<Vectors<kSpanBlocks>::F>(scratch.level_scales + first);
    float inverses[kSpanBlocks];
    store(kMaxLevel / largest, inverses);
    store(largest * (1 / kMaxLevel), scratch.level_scales + first);
    for (std::ptrdiff_t b = 0; b < count; ++b) {
      const F inverse = splat<F>(inverses[b]);
      OCTAVO_UNROLL for (int i = 0; i < kKvBlockTokens; i += kLanes) {
        const std::ptrdiff_t at = (first + b) * kKvBlockTokens + i;
        S::store_bytes(
            __builtin_convertvector(S::fma(load<F>(scratch.scores + at), inverse, splat<F>(0.5F)), I),
            scratch.levels + at);
      }
    }
  }

  template <int Q, int kColumns>
  [[gnu::noinline, gnu::flatten]] static void mix(const KvBlock& block, std::size_t column,
                                                  QueryScratch* scratch, auto& streams) {
    constexpr int kVectors = kColumns / kLanes;
    const std::size_t quad_bytes = 4 * block.head_size, values_at = Tile::values_at(block.head_size);
    I sums[Q][kVectors] = {};
    std::size_t quad = block.first_tile() * kTileQuads;
    const std::size_t end = block.end_tile() * kTileQuads, first_level = block.index * kKvBlockTokens;
    auto ahead = streams.take((end - quad) * kVectors * sizeof(I));
    do {
      ahead.template prefetch<kVectors * sizeof(I)>(quad);
      const std::byte* from =
          block.tiles[quad / kTileQuads] + values_at + quad % kTileQuads * quad_bytes + 4 * column;
      I values[kVectors];
      OCTAVO_UNROLL for (int v = 0; v < kVectors; ++v) values[v] = load<I>(from + v * sizeof(I));
      for_each_sum<Q, kVectors>([&](int q, int v) {
        sums[q][v] = S::dot_small(
            sums[q][v], splat<U>(load<std::uint32_t>(scratch[q].levels + first_level + 4 * quad)), values[v]);
      });
    } while (++quad < end);
    const std::size_t index = block.index;
    OCTAVO_UNROLL for (int q = 0; q < Q; ++q) {
      const F scale = splat<F>(scratch[q].level_scales[index]);
      OCTAVO_UNROLL for (int v = 0; v < kVectors; ++v) {
        float* mixed = scratch[q].mixed + column + v * kLanes;
        store(S::fma(__builtin_convertvector(sums[q][v], F), scale, load<F>(mixed)), mixed);
      }
    }
  }

 private:
  static constexpr int kLanes = S::kLanes;
  static constexpr int kTileParts = kTileTokens / kLanes;
  static constexpr int kTileQuads = kTileTokens / 4;
  static constexpr float kMaxLevel = 127;
  static constexpr float kStepsPerNat = 1.44269504F * 0x1p23F;  // A step is one unit in a float's bits.

  OCTAVO_INLINE static auto load_keys(const std::byte* from) {
    if constexpr (kKeyBytes == 1) {
      return S::prepare(load<U>(from));
    } else {
      return load<I>(from);
    }
  }

  template <class Keys>
  OCTAVO_INLINE static I dot_keys(I sum, const Keys& keys, I inputs) {
    if constexpr (kKeyBytes == 1) {
      return S::dot(sum, keys, inputs);
    } else {
      return S::dot_pairs(sum, keys, inputs);
    }
  }

  // exp(x * steps / kStepsPerNat) for x <= 0, within 0.2%, which is finer than the levels. The exponent's
  // whole part goes straight into a float's exponent, and a parabola gives 2^fraction. Below 2^-36 the result
  // is 0, so that no later product is subnormal, which would be slow.
  OCTAVO_INLINE static F rough_exp(F x, float steps) {
    constexpr float kBias = 37 * 0x1p23F, kUnbias = 0x1p90F;
    const U bits = (U) __builtin_convertvector(greater(S::fma(x, splat<F>(steps), splat<F>(kBias)), F{}), I);
    const F mantissa = (F)((bits & 0x007fffffU) | 0x3f800000U);  // 1 + fraction
    const F slope = S::fma(mantissa, splat<F>(0.33718944F * kUnbias), splat<F>(-0.01674260F * kUnbias));
    return S::fma(slope, mantissa, splat<F>(0.68127792F * kUnbias)) * (F)(bits & 0x7f800000U);
  }
};

template <class S, int kKeyBytes>
void unpack_integer_keys(const std::byte* tile, int head_size, float* out) {
  using I = typename S::I;
  using Tile = IntegerTile<S, kKeyBytes>;
  constexpr int kBits = 8 * kKeyBytes, kInLane = 4 / kKeyBytes;
  for (int lane = 0; lane < kTileTokens; lane += S::kLanes) {
    const auto scales = Tile::scales(tile + Tile::scales_at(head_size), lane);
    for (int d = 0; d < head_size; d += kInLane) {
      const auto keys = load<typename S::U>(tile + d * kKeyBytes * kTileTokens + 4 * lane) ^
                        (kKeyBytes == 1 ? 0x80808080U : 0U);
      OCTAVO_UNROLL for (int i = 0; i < kInLane; ++i) {
        const I levels = (I)(keys << (32 - kBits * (i + 1))) >> (32 - kBits);
        store(__builtin_convertvector(levels, typename S::F) * scales, out + (d + i) * kTileTokens + lane);
      }
    }
  }
}

}  // namespace
}  // namespace octavo::cpu
