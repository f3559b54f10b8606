#include "backend/openvino/kv_cache.h"

#include <gtest/gtest.h>

#include <cmath>
#include <list>
#include <numeric>
#include <random>

#include "backend/openvino/tiers.h"
#include "base/half.h"

namespace octavo::openvino {
namespace {

constexpr int kPages = 24, kPageTokens = 4;
constexpr int kKvSize = 4;  // Two heads of two elements.
constexpr int kSlotFloats = 2 * 2 * kKvSize;

// Two layers, of which the second has `window`.
struct Cache {
  explicit Cache(const Settings& settings, int window = 0)
      : kv(spec_with(window), settings, [this](const KvBlock& block) {
          const auto elements =
              std::accumulate(block.shape.begin(), block.shape.end(), std::int64_t{1}, std::multiplies());
          return blocks.emplace_back(elements * sizeof(float)).data();
        }) {
    kv.reserve(kPages);
  }

  static model::ModelSpec spec_with(int window) {
    model::ModelSpec spec;
    for (const int own : {0, window}) spec.layers.push_back({.mixer = model::Attention{2, 2, 2, own}});
    return spec;
  }

  // Element i of the exported slot becomes value + i.
  bool write(int page, int row, float value) {
    std::array<float, kKvSize> vectors{};
    const auto source = [&](int layer, KvHalf half) {
      for (int i = 0; i < kKvSize; ++i)
        vectors[i] = value + static_cast<float>(layer * 8 + (i & 2) * 2 + static_cast<int>(half) * 2 + i % 2);
      return NewRows{reinterpret_cast<const std::byte*>(vectors.data()), KvType::f32, 1};
    };
    return kv.write(page, row, source, 0, 1);
  }

  std::list<std::vector<std::byte>> blocks;
  KvCache kv;
};

Settings on(const char* device, KvType generate = KvType::f32) {
  return {.prefill = {.device = device, .kv = KvType::f32},
          .generate = {.kv = generate},
          .page_tokens = kPageTokens};
}

TEST(Tiers, EachIsTheSmallestThatHolds) {
  const std::vector<int> ladder{1, 2, 3, 4, 6, 8, 12, 16, 24, 32, 48};
  for (int pages = 0; pages <= 48; ++pages)
    EXPECT_EQ(tier_for(pages), *std::ranges::lower_bound(ladder, pages));
}

void expect_contents(const KvCache& cache, const std::vector<std::vector<float>>& contents) {
  for (int id = 0; id < kPages; ++id) {
    std::vector<float> stored(contents[id].size() * kSlotFloats);
    cache.read_page(id, static_cast<int>(contents[id].size()), std::as_writable_bytes(std::span(stored)));
    for (std::size_t i = 0; i < stored.size(); ++i)
      ASSERT_EQ(stored[i], contents[id][i / kSlotFloats] + i % kSlotFloats);
  }
}

TEST(KvCache, RunningPagesLieLowAndStayPutAndNoPageLosesItsContents) {
  for (const char* device : {"CPU", "NPU"}) {
    std::mt19937 random(3);
    Cache cache(on(device));
    PlacedPages& pages = cache.kv.pages_of(KvGroup::full);
    std::vector<std::vector<float>> contents(kPages);
    std::vector<backend::PageId> ids(kPages);
    std::iota(ids.begin(), ids.end(), 0);
    for (int request = 0; request < 200; ++request) {
      // Some cached pages, and then some that the engine has recycled.
      std::ranges::shuffle(ids, random);
      const int size = 1 + static_cast<int>(random() % kPages);
      int cached = 0;
      while (cached < size - 1 && contents[ids[cached]].size() == kPageTokens) ++cached;
      std::vector<int> places;
      for (int held = cached + 1; held <= size; ++held) {
        const backend::Holding holding{std::span(ids).first(held), (held - 1) * kPageTokens,
                                       held == cached + 1};
        cache.kv.arrange({&holding, 1});
        for (int i = 0; i < held; ++i) {
          if (i == std::ssize(places)) places.push_back(pages.place_of(ids[i]));
          ASSERT_EQ(pages.place_of(ids[i]), places[i]);
          ASSERT_LT(places[i], tier_for(held));
        }
        std::vector<float>& page = contents[ids[held - 1]];
        page.resize(held < size ? kPageTokens : 1 + random() % kPageTokens);
        for (int row = 0; row < std::ssize(page); ++row)
          cache.write(ids[held - 1], row, page[row] = static_cast<float>(random() % 1000));
      }
      cache.kv.arrange({});
      expect_contents(cache.kv, contents);
    }
    EXPECT_GT(cache.kv.traffic().compacted, 0U);
    EXPECT_EQ(cache.kv.traffic().copied, 0U);
  }
}

TEST(KvCache, AWindowStaysInTheLowestPlacesAndEvictedPagesGiveTheirsBack) {
  constexpr int kWindow = 2 * kPageTokens, kKeptPages = 6;
  Cache cache(on("CPU"), kWindow);
  PlacedPages& windowed = cache.kv.pages_of(KvGroup::windowed);
  std::vector<backend::PageId> ids(kPages);
  std::iota(ids.begin(), ids.end(), 0);
  for (int page = 0; page < kPages; ++page) {
    if (page >= kKeptPages) cache.kv.discard_window(page - kKeptPages);
    const backend::Holding holding{std::span(ids).first(page + 1), page * kPageTokens, false};
    cache.kv.arrange({&holding, 1});
    for (int row = 0; row < kPageTokens; ++row) cache.write(page, row, static_cast<float>(100 * page));
    for (int kept = std::max(page - kKeptPages + 1, 0); kept <= page; ++kept) {
      EXPECT_LT(windowed.place_of(kept), page - kept <= 2 ? 3 : kKeptPages);
      std::array<float, kSlotFloats> slot{};
      cache.kv.read_page(kept, 1, std::as_writable_bytes(std::span(slot)));
      EXPECT_EQ(slot.back(), 100 * kept + kSlotFloats - 1);
    }
  }
  EXPECT_FALSE(windowed.stored_slot(0, 0));
}

TEST(KvCache, ReportsWhatIsOutOfRangeAndStoresNothingThatAZeroWeightWouldTurnIntoNan) {
  Cache cache(on("CPU", KvType::f16));
  EXPECT_TRUE(cache.write(0, 0, 65000));
  for (const float value : {INFINITY, -INFINITY, NAN, 1e30F}) {
    EXPECT_FALSE(cache.write(0, 0, value));
    struct {
      std::array<float, kSlotFloats> floats;
      std::array<std::uint16_t, kSlotFloats> halves;
    } slot{};
    cache.kv.read_page(0, 1, std::as_writable_bytes(std::span(&slot, 1)));
    EXPECT_TRUE(std::isfinite(slot.floats.back()) && std::isfinite(base::half_to_float(slot.halves.back())));
  }
}

}  // namespace
}  // namespace octavo::openvino
