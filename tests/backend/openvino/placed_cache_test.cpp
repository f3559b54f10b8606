#include "backend/openvino/placed_cache.h"

#include <gtest/gtest.h>

#include <cmath>
#include <numeric>
#include <random>

#include "backend/openvino/tiers.h"
#include "base/half.h"

namespace octavo::openvino {
namespace {

constexpr int kPages = 24;
constexpr KvLayout kLayout{.heads = 2, .page_tokens = 4, .head_size = 2, .type = KvType::f32};

void write(PlacedCache& cache, int page, int row, float value) {
  const std::array<float, 4> vectors{value, value, value, value};
  cache.write(page, row, 2, [&](int, KvPool::Half) { return vectors.data(); });
}

TEST(Tiers, EachIsTheSmallestThatHolds) {
  const std::vector<int> ladder{1, 2, 3, 4, 6, 8, 12, 16, 24, 32, 48};
  for (int pages = 0; pages <= 48; ++pages)
    EXPECT_EQ(tier_for(pages), *std::ranges::lower_bound(ladder, pages));
}

TEST(PlacedCache, RunningPagesLieLowAndStayPutAndNoPageLosesItsContents) {
  std::mt19937 random(3);
  PlacedCache cache(kLayout, kLayout, 2);
  cache.reserve(kPages);
  std::vector<std::vector<float>> contents(kPages);
  std::vector<backend::PageId> ids(kPages);
  std::iota(ids.begin(), ids.end(), 0);
  for (int request = 0; request < 200; ++request) {
    // Some cached pages, and then some that the engine has recycled.
    std::ranges::shuffle(ids, random);
    const int size = 1 + static_cast<int>(random() % kPages);
    int cached = 0;
    while (cached < size - 1 && contents[ids[cached]].size() == 4) ++cached;
    std::vector<int> places;
    for (int held = cached + 1; held <= size; ++held) {
      const backend::Holding holding{std::span(ids).first(held), (held - 1) * 4, held == cached + 1};
      cache.arrange({&holding, 1});
      for (int i = 0; i < held; ++i) {
        if (i == std::ssize(places)) places.push_back(cache.place_of(ids[i]));
        ASSERT_EQ(cache.place_of(ids[i]), places[i]);
        ASSERT_LT(places[i], tier_for(held));
      }
      std::vector<float>& page = contents[ids[held - 1]];
      page.resize(held < size ? 4 : 1 + random() % 4);
      for (int row = 0; row < std::ssize(page); ++row)
        write(cache, ids[held - 1], row, page[row] = static_cast<float>(random() % 1000));
    }
    cache.arrange({});
    for (int id = 0; id < kPages; ++id) {
      std::vector<float> stored(contents[id].size() * 16);
      cache.read_page(id, static_cast<int>(contents[id].size()), std::as_writable_bytes(std::span(stored)));
      for (std::size_t i = 0; i < stored.size(); ++i) ASSERT_EQ(stored[i], contents[id][i / 16]);
    }
  }
  EXPECT_GT(cache.traffic().compacted, 0U);
  EXPECT_EQ(cache.traffic().copied, 0U);
}

TEST(PlacedCache, StoresNothingThatAZeroWeightWouldTurnIntoNan) {
  KvLayout halves = kLayout;
  halves.type = KvType::f16;
  PlacedCache cache(kLayout, halves, 1);
  cache.reserve(1);
  for (const float value : {INFINITY, -INFINITY, NAN, 1e30F}) {
    write(cache, 0, 0, value);
    EXPECT_TRUE(std::isfinite(*reinterpret_cast<float*>(cache.pools()[0].tensor(0, KvPool::values))));
    EXPECT_TRUE(std::isfinite(
        base::half_to_float(*reinterpret_cast<std::uint16_t*>(cache.pools()[1].tensor(0, KvPool::values)))));
  }
}

}  // namespace
}  // namespace octavo::openvino
