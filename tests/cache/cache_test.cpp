#include "cache/cache.h"

#include <gtest/gtest.h>

#include <deque>

namespace octavo::cache {
namespace {

class CacheTest : public ::testing::Test {
 protected:
  Track& track(std::string_view letters) {
    return tracks.emplace_back(Track{{letters.begin(), letters.end()}});
  }

  // Stores all its tokens, and returns how many were there already.
  int fill(Track& one) {
    cache.reuse_prefix(one);
    const int cached = one.stored;
    EXPECT_TRUE(cache.reserve(one, one.size()));
    cache.commit(one, one.size());
    cache.end_writing(one);
    return cached;
  }

  int request(std::string_view letters) {
    Track& one = track(letters);
    const int cached = fill(one);
    cache.truncate(one, 0);
    return cached;
  }

  void TearDown() override {
    std::vector<const Track*> all;
    for (const Track& one : tracks) all.push_back(&one);
    cache.check(all);
  }

  std::size_t copied = 0;
  Cache cache{6, 4, [this](std::span<const SlotCopy> copies) { copied += copies.size(); }};
  std::deque<Track> tracks;
};

TEST_F(CacheTest, MatchesToTheTokenAndGoesOnWithoutACopy) {
  EXPECT_EQ(request("abcdef"), 0);
  EXPECT_EQ(request("abcdefghi"), 6);
  EXPECT_EQ(copied, 0U);
  EXPECT_EQ(request("abcdefgX"), 7);
  EXPECT_EQ(copied, 3U);
  EXPECT_EQ(request("abcdefghi"), 9);
  EXPECT_EQ(request("abcdefgX"), 8);
  EXPECT_EQ(request("Xbcd"), 0);
}

TEST_F(CacheTest, AForkOrARewindCopiesAtMostOnePage) {
  Track& parent = track("abcdefghij");
  fill(parent);
  Track& child = track("");
  cache.fork(parent, child);
  EXPECT_EQ(child.pages, parent.pages);
  parent.tokens.push_back('1');
  child.tokens.push_back('2');
  fill(parent);
  fill(child);
  EXPECT_EQ(copied, 2U);

  cache.truncate(parent, 5);
  parent.tokens = {'a', 'b', 'c', 'd', 'e', '3'};
  fill(parent);
  EXPECT_EQ(copied, 3U);
  EXPECT_EQ(child.pages[0], parent.pages[0]);
}

TEST_F(CacheTest, EvictsTheLeastRecentlyUsedFromItsEnd) {
  request("aaaaaaaa");
  request("bbbbbbbb");
  request("cccccccc");
  request("aaaaaaaa");
  request("dddd");
  EXPECT_EQ(request("aaaaaaaa"), 8);
  EXPECT_EQ(request("cccccccc"), 8);
  EXPECT_EQ(request("bbbbbbbb"), 4);
}

TEST_F(CacheTest, ARefusedReservationEvictsNothing) {
  fill(track("aaaaaaaaaaaaaaaa"));
  request("bbbb");
  EXPECT_FALSE(cache.reserve(track("cccccccccccc"), 12));
  EXPECT_EQ(request("bbbb"), 4);
}

TEST_F(CacheTest, OffersOnlyWhatIsWrittenAndKeepsOneCopyOfIt) {
  Track& first = track("abcdefgh");
  Track& second = track("abcdefgh");
  ASSERT_TRUE(cache.reserve(first, 8) && cache.reserve(second, 8));
  cache.commit(first, 3);
  EXPECT_EQ(request("abcd"), 3);
  cache.commit(first, 8);
  cache.commit(second, 8);
  EXPECT_EQ(first.pages, second.pages);
}

TEST_F(CacheTest, TheCheckFindsALostPage) {
  fill(track("abcd"));
  EXPECT_ANY_THROW(cache.check({}));
}

}  // namespace
}  // namespace octavo::cache
