#include "cache/cache.h"

#include <gtest/gtest.h>

#include <deque>
#include <random>

namespace octavo::cache {
namespace {

class CacheTest : public ::testing::Test {
 protected:
  KvSequence& sequence(std::string_view letters) {
    return sequences.emplace_back(KvSequence{{letters.begin(), letters.end()}});
  }

  // Stores the KV of all its tokens, and returns how many of them were cached.
  int fill(KvSequence& one) {
    cache.reuse_prefix(one);
    const int cached = one.stored;
    EXPECT_TRUE(cache.reserve(one, one.size()));
    cache.commit(one, one.size());
    cache.end_writing(one);
    return cached;
  }

  int request(std::string_view letters) {
    KvSequence& one = sequence(letters);
    const int cached = fill(one);
    cache.truncate(one, 0);
    return cached;
  }

  void TearDown() override {
    std::vector<const KvSequence*> all;
    for (const KvSequence& one : sequences) all.push_back(&one);
    cache.check(all);
  }

  std::size_t copied = 0;
  Cache cache{6, 4, [this](std::span<const SlotCopy> copies) { copied += copies.size(); }};
  std::deque<KvSequence> sequences;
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
  KvSequence& parent = sequence("abcdefghij");
  fill(parent);
  KvSequence& child = sequence("");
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
  fill(sequence("aaaaaaaaaaaaaaaa"));
  request("bbbb");
  EXPECT_FALSE(cache.reserve(sequence("cccccccccccc"), 12));
  EXPECT_EQ(request("bbbb"), 4);
}

TEST_F(CacheTest, OffersOnlyWhatIsWrittenAndKeepsOneCopyOfIt) {
  KvSequence& first = sequence("abcdefgh");
  KvSequence& second = sequence("abcdefgh");
  ASSERT_TRUE(cache.reserve(first, 8) && cache.reserve(second, 8));
  cache.commit(first, 3);
  EXPECT_EQ(request("abcd"), 3);
  cache.commit(first, 8);
  cache.commit(second, 8);
  EXPECT_EQ(first.pages, second.pages);
}

// A commit that walked from the root would file the new page under the changed tokens.
TEST_F(CacheTest, ACommitDoesNotLookAtThePagesBeforeItsNewTokens) {
  KvSequence& one = sequence("abcdefgh");
  fill(one);
  one.tokens.assign({'?', '?', '?', '?', '?', '?', '?', '?', 'i', 'j'});
  EXPECT_EQ(fill(one), 8);
  EXPECT_EQ(request("abcdefghij"), 10);
}

TEST_F(CacheTest, ASequenceOffersItsPagesAgainAfterTheTreeHasLostThem) {
  KvSequence& one = sequence("abcdefgh");
  fill(one);
  cache.forget_prefixes();
  one.tokens.push_back('i');
  fill(one);
  EXPECT_EQ(request("abcdefghi"), 9);
}

TEST_F(CacheTest, APageThatGrowsIntoACopyOfAShorterSiblingReplacesIt) {
  KvSequence& longer = sequence("abc");
  ASSERT_TRUE(cache.reserve(longer, 3));
  request("ab");
  cache.commit(longer, 3);
  EXPECT_EQ(cache.filled_pages(), 1);
}

TEST_F(CacheTest, MovingASlotDropsTheFeaturesThatWereComputedFromIt) {
  KvSequence& one = sequence("abcdef");
  fill(one);
  one.features_end = 4;
  ASSERT_TRUE(cache.move_slots(one, std::array{0}, std::array{4}));
  EXPECT_EQ(one.features_end, 4);
  ASSERT_TRUE(cache.move_slots(one, std::array{0}, std::array{3}));
  EXPECT_EQ(one.features_end, 0);
}

TEST_F(CacheTest, CountsThePagesThatAreFilledAndThoseInUse) {
  request("aaaaaaaa");
  KvSequence& one = sequence("aaaab");
  fill(one);
  EXPECT_EQ(std::pair(cache.filled_pages(), cache.pages_in_sequences()), std::pair(3, 2));
  cache.truncate(one, 0);
  EXPECT_EQ(std::pair(cache.filled_pages(), cache.pages_in_sequences()), std::pair(3, 0));
}

TEST(PrefixTree, FindsTheLongestPrefixAmongManySiblingsAsAPlainSearchDoes) {
  std::mt19937 random(3);
  Cache cache(4000, 4, [](std::span<const SlotCopy>) {});
  std::vector<KvSequence> earlier;
  for (int round = 0; round < 600; ++round) {
    KvSequence one{std::vector<Token>(1 + random() % 14)};
    for (Token& token : one.tokens) token = static_cast<Token>(random() % 3);
    one.salt = {random() % 2, 0};
    std::ptrdiff_t expected = 0;
    for (const KvSequence& other : earlier) {
      const auto common = std::ranges::mismatch(one.tokens, other.tokens).in1 - one.tokens.begin();
      if (other.salt == one.salt) expected = std::max(expected, common);
    }
    cache.reuse_prefix(one);
    ASSERT_EQ(one.stored, expected) << round;
    ASSERT_TRUE(cache.reserve(one, one.size()));
    while (one.stored < one.size()) cache.commit(one, one.stored + 1);
    cache.truncate(one, 0);
    earlier.push_back(one);
  }
  cache.check({});
}

TEST(PrefixTree, EvictsAReplacedParentWhoseChildIsStillInUse) {
  Cache cache(4, 4, [](std::span<const SlotCopy>) {}, {.window = 2, .pages = 3, .discard = [](PageId) {}});
  const auto compute = [&](KvSequence& one, bool with_window) {
    ASSERT_TRUE(cache.reserve(one, one.size()));
    ASSERT_TRUE(!with_window || cache.windows().reserve(one, 0, one.size(), [] {}));
    cache.commit(one, one.size());
    cache.end_writing(one);
  };
  KvSequence holder{{1, 1, 1, 1, 2, 2, 2, 2}};
  KvSequence rebuilt{{1, 1, 1, 1}};
  KvSequence other{std::vector<Token>(8, 3)};
  compute(holder, false);
  compute(rebuilt, true);
  ASSERT_NE(rebuilt.pages[0], holder.pages[0]);
  cache.truncate(rebuilt, 0);
  compute(other, false);
  cache.check(std::array<const KvSequence*, 2>{&holder, &other});
}

TEST_F(CacheTest, TheCheckFindsALostPage) {
  fill(sequence("abcd"));
  EXPECT_ANY_THROW(cache.check({}));
}

}  // namespace
}  // namespace octavo::cache
