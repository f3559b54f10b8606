#pragma once

#include "backend/cpu/kernels/avx512_vnni.h"
#include "backend/cpu/kernels/integer_tiles.h"
#include "backend/cpu/kernels/tile_unit.h"

namespace octavo::cpu {
namespace {

// Attention's two matrix products on the matrix unit, over one whole span of a k16v8 KV cache. The integer
// sums are those of IntegerTiles. AMX multiplies only bytes, so each 16-bit number is split into a signed
// high byte and an unsigned low one, and a score takes four products.
//
// The span is laid out for AMX once, for all the groups of queries. Both products are software pipelines: the
// vector unit scales earlier sums between the matrix unit's instructions, since the two overlap only then.
template <int kHeadSize>
class AmxProducts {
 public:
  static constexpr int kGroupQueries = kAmxTokens;  // Every group must be full.

  explicit AmxProducts(const Span& span) {
    shape_tiles(kShapes);
    for (int tile = 0; tile < kSpanTiles; ++tile) {
      const std::byte* from = span.tiles[tile];
      for (unsigned row = 0; row < kHeadSize / 4; ++row, from += 2 * sizeof(U))
        keys_[tile * kParts + row / 16].set_row(row % 16, load<U>(from), load<U>(from + sizeof(U)));
      for (int quad = 0; quad < 4; ++quad) {
        OCTAVO_UNROLL for (int strip = 0; strip < kStrips; ++strip, from += sizeof(U))
            values_[strip * kSpanBlocks + tile / kKvBlockTiles][tile % kKvBlockTiles * 4 + quad] =
                load<U>(from);
      }
      key_scales_[tile] = load<F>(from);
    }
  }

  AmxProducts(const AmxProducts&) = delete;
  AmxProducts& operator=(const AmxProducts&) = delete;
  ~AmxProducts() { release_tiles(); }

  [[gnu::noinline, gnu::flatten]] void score(const KvBlock* /*blocks*/, int /*block_count*/,
                                             QueryScratch* scratch, int /*count*/, KvStreams& /*streams*/) {
    constexpr int kHighSums = 0, kMiddleSums = 1, kLowSums = 2;  // These seven number the tile registers.
    constexpr int kHighQueries = 3, kLowQueries = 4, kHighKeys = 5, kLowKeys = 6;
    for (int q = 0; q < kGroupQueries; ++q) split_query(scratch[q], q);
    load_tile<kHighQueries>(queries_[0].high, sizeof(U));
    load_tile<kLowQueries>(queries_[0].low, sizeof(U));
    load_tile<kHighKeys>(keys_[0].high, sizeof(U));
    load_tile<kLowKeys>(keys_[0].low, sizeof(U));
    for (int tile = 0; tile < kSpanTiles; ++tile) {
      OCTAVO_UNROLL for (int part = 0; part < kParts; ++part) {
        const auto keys_after = [&](int steps) -> const Split& {
          return keys_[lesser(tile * kParts + part + steps, kSpanTiles * kParts - 1)];
        };
        const Split &next_keys = keys_after(1), &next_queries = queries_[(part + 1) % kParts];
        const auto do_vector_work = [&](int product) {
          const auto* lines = reinterpret_cast<const U*>(&keys_after(2));
          OCTAVO_UNROLL for (int i = 0; i < 8; ++i) __builtin_prefetch(lines + 8 * product + i, 0, kIntoL1);
          const int turn = 4 * part + product;
          if (tile > 0 && turn % kParts == 0) store_scores(tile - 1, turn / kParts, scratch);
        };
        if (part == 0) clear_tile<kHighSums>();
        add_tile_product<kHighSums, kHighQueries, kHighKeys>();
        do_vector_work(0);
        if (part == 0) clear_tile<kMiddleSums>();
        add_tile_product<kMiddleSums, kLowQueries, kHighKeys, Bytes::without_sign>();
        do_vector_work(1);
        add_tile_product<kMiddleSums, kHighQueries, kLowKeys, Bytes::with_sign, Bytes::without_sign>();
        load_tile<kHighKeys>(next_keys.high, sizeof(U));
        do_vector_work(2);
        if (part == 0) clear_tile<kLowSums>();
        add_tile_product<kLowSums, kLowQueries, kLowKeys, Bytes::without_sign, Bytes::without_sign>();
        if (kParts > 1) load_tile<kHighQueries>(next_queries.high, sizeof(U));
        do_vector_work(3);
        if (part == kParts - 1) store_tile<kHighSums>(sums_[0]);
        load_tile<kLowKeys>(next_keys.low, sizeof(U));
        if (kParts > 1) load_tile<kLowQueries>(next_queries.low, sizeof(U));
      }
      store_tile<kMiddleSums>(sums_[1]);
      store_tile<kLowSums>(sums_[2]);
    }
    OCTAVO_UNROLL for (int quarter = 0; quarter < 4; ++quarter)
        store_scores(kSpanTiles - 1, quarter, scratch);
  }

  // A step multiplies one block's weights by one strip of its values. It stores the sums of the step before,
  // and scales those of three steps before.
  [[gnu::noinline, gnu::flatten]] void mix(const KvBlock* /*blocks*/, int /*block_count*/,
                                           QueryScratch* scratch, int /*count*/, KvStreams& /*streams*/) {
    constexpr int kSums = 0, kValues = 2;  // Each has two registers, which are used alternately.
    constexpr int kWeights = 4;            // Each block has a register.
    for_each_block([&]<int kBlock>() {
      load_tile<kWeights + kBlock>(scratch->levels + kBlock * kKvBlockTokens, sizeof(QueryScratch));
    });
    load_tile<kValues>(values_[0], sizeof(U));
    F mixed[kGroupQueries] = {};
    for (int strip = 0; strip < kStrips; ++strip) {
      for_each_block([&]<int kBlock>() {
        constexpr int kOwn = kBlock % 2, kOther = 1 - kOwn;
        const int next = lesser(strip * kSpanBlocks + kBlock + 1, kStrips * kSpanBlocks - 1);
        clear_tile<kSums + kOwn>();
        add_tile_product<kSums + kOwn, kWeights + kBlock, kValues + kOwn, Bytes::without_sign>();
        load_tile<kValues + kOther>(values_[next], sizeof(U));
        if (kBlock == 3) add_block(0, strip, mixed, scratch);
        if (kBlock < 3 && strip > 0) add_block(kBlock + 1, strip - 1, mixed, scratch);
        store_tile<kSums + kOther>(sums_[(kBlock + 3) % kSpanBlocks]);
      });
    }
    store_tile<kSums + 1>(sums_[3]);
    OCTAVO_UNROLL for (int block = 1; block < kSpanBlocks; ++block)
        add_block(block, kStrips - 1, mixed, scratch);
  }

 private:
  using S = Avx512Vnni;
  using F = S::F;
  using U = S::U;
  using TileRows = U[16];

  static constexpr TileShapes kShapes{.row_bytes = {64, 64, 64, 64, 64, 64, 64, 64},
                                      .rows = {16, 16, 16, 16, 16, 16, 16, 16}};
  // One product takes 64 columns of the queries and keys (a part), or 16 of the values (a strip).
  static constexpr int kParts = kHeadSize / 64, kStrips = kHeadSize / 16;

  struct Split {
    TileRows high, low;

    // Each lane of `a` and `b` has two words. They become a lane of four bytes, in the order a0 b0 a1 b1.
    OCTAVO_INLINE void set_row(unsigned row, U a, U b) {
      constexpr std::uint32_t kLowBytes = 0x00ff00ffU;
      high[row] = (a >> 8U & kLowBytes) | (b & ~kLowBytes);
      low[row] = (a & kLowBytes) | (b << 8U & ~kLowBytes);
    }
  };

  template <class Each>
  OCTAVO_INLINE static void for_each_block(const Each& each) {
    static_assert(kSpanBlocks == 4);
    each.template operator()<0>();
    each.template operator()<1>();
    each.template operator()<2>();
    each.template operator()<3>();
  }

  OCTAVO_INLINE void split_query(const QueryScratch& scratch, int q) {
    const std::byte* words = scratch.query + sizeof(QuantisedVector);
    OCTAVO_UNROLL for (int part = 0; part < kParts; ++part, words += 2 * sizeof(U)) {
      const U a = load<U>(words), b = load<U>(words + sizeof(U));
      queries_[part].set_row(
          q, __builtin_shufflevector(a, b, 0, 2, 4, 6, 8, 10, 12, 14, 16, 18, 20, 22, 24, 26, 28, 30),
          __builtin_shufflevector(a, b, 1, 3, 5, 7, 9, 11, 13, 15, 17, 19, 21, 23, 25, 27, 29, 31));
    }
  }

  // For a quarter of the queries. The three terms may wrap around, but their sum fits.
  OCTAVO_INLINE void store_scores(std::ptrdiff_t tile, int quarter, QueryScratch* scratch) const {
    const F scales = key_scales_[tile];
    OCTAVO_UNROLL for (int q = 4 * quarter; q < 4 * quarter + 4; ++q) {
      const U sum = (sums_[0][q] << 16U) + (sums_[1][q] << 8U) + sums_[2][q];
      store(__builtin_convertvector((S::I)sum, F) * scales, scratch[q].scores + tile * kTileTokens);
    }
  }

  OCTAVO_INLINE void add_block(int block, std::ptrdiff_t strip, F (&mixed)[kGroupQueries],
                               QueryScratch* scratch) const {
    OCTAVO_UNROLL for (int q = 0; q < kGroupQueries; ++q) {
      mixed[q] = S::fma(__builtin_convertvector((S::I)sums_[block][q], F),
                        splat<F>(scratch[q].level_scales[block]), block == 0 ? F{} : mixed[q]);
      if (block == kSpanBlocks - 1) store(mixed[q], scratch[q].mixed + 16 * strip);
    }
  }

  TileRows sums_[kSpanBlocks];
  Split queries_[kParts];
  F key_scales_[kSpanTiles];
  Split keys_[kSpanTiles * kParts];
  TileRows values_[kStrips * kSpanBlocks];
};

template <int kHeadSize>
[[gnu::noinline]] void attend_in_tiles(const Span& span, Query* queries, int count) {
  AmxProducts<kHeadSize> products(span);
  attend_with<Avx512Vnni, IntegerTiles<Avx512Vnni, 2>>(products, span, queries, count);
}

// The matrix unit takes whole groups of queries that see the whole span, and the vector unit the rest.
inline void attend_with_amx(const Span& span, Query* queries, int count) {
  int whole = 0;
  while (whole < count && queries[whole].first <= span.start &&
         queries[whole].end >= span.start + kSpanTokens)
    ++whole;
  whole -= whole % kAmxTokens;
  switch (whole > 0 ? span.head_size : 0) {
    case 64:
      attend_in_tiles<64>(span, queries, whole);
      break;
    case 128:
      attend_in_tiles<128>(span, queries, whole);
      break;
    case 256:
      attend_in_tiles<256>(span, queries, whole);
      break;
    default:
      whole = 0;
  }
  kAvx512VnniKernels.attend[static_cast<int>(KvType::k16v8)](span, queries + whole, count - whole);
}

}  // namespace
}  // namespace octavo::cpu
