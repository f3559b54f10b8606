#include "engine/rig.h"

namespace octavo::testing {
namespace {

using Ints = std::vector<int>;

TEST(Sequence, RewindsToAnyLengthAtTheCostOfOneRow) {
  Rig rig;
  Sequence sequence = rig.sequence(rig.tokens(40));
  sequence.rewind(17);
  EXPECT_TRUE(rig.is_fresh(sequence));
  EXPECT_EQ(rig.backend->written_rows, 40);
  EXPECT_EQ(rig.backend->rerun_rows, 1);
  EXPECT_TRUE(refuses("has 17", [&] { sequence.rewind(18); }));
  sequence.rewind(0);
  EXPECT_TRUE(refuses("no logits", [&] { sequence.logits(); }));
}

TEST(Sequence, TheLastSampledTokenIsNotLost) {
  Rig rig;
  Sequence sequence = rig.sequence(rig.tokens(5));
  sequence.generate({.max_tokens = 3});
  sequence.append(rig.tokens(2));
  EXPECT_EQ(sequence.size(), 10);
  EXPECT_TRUE(rig.is_fresh(sequence));
  EXPECT_EQ(rig.backend->written_rows, 10);
}

TEST(Sequence, AForkComputesNothingAndCopiesLessThanAPage) {
  Rig rig;
  Sequence parent = rig.sequence(rig.tokens(100));
  Sequence child = parent.fork();
  parent.append(Ints{1});
  child.append(Ints{2});
  EXPECT_TRUE(rig.is_fresh(parent) && rig.is_fresh(child));
  EXPECT_EQ(rig.backend->written_rows, 102);
  EXPECT_EQ(rig.backend->copied_slots, 100 % 16);
}

TEST(Sequence, AppendsItsOwnTokensAndOutlivesItsEngine) {
  Rig rig;
  Sequence sequence = rig.sequence(rig.tokens(9));
  rig.runtime.reset();
  sequence.append(sequence.tokens());
  EXPECT_EQ(sequence.size(), 18);
  EXPECT_TRUE(rig.is_fresh(sequence));
}

TEST(Sequence, AReorderWithNoStepAfterItNeverReachesTheNextConversation) {
  Rig rig;
  const std::vector<Token> prompt = rig.tokens(20);
  Sequence sequence = rig.sequence(prompt);
  sequence.reorder(Ints{1, 18}, Ints{18, 1});
  const std::vector<Token> swapped(sequence.tokens().begin(), sequence.tokens().end());
  for (const std::vector<Token>& next : {swapped, prompt, rig.tokens(20)}) {
    sequence.rewind(0);
    sequence.append(next);
    EXPECT_TRUE(rig.is_fresh(sequence));
  }
}

TEST(Sequence, ASwapChangesTheBitsAndASecondOneRestoresThem) {
  Rig rig;
  Sequence sequence = rig.sequence(rig.tokens(20));
  sequence.reorder(Ints{1, 18}, Ints{18, 1});
  EXPECT_FALSE(rig.is_fresh(sequence));
  sequence.reorder(Ints{1, 18}, Ints{18, 1});
  EXPECT_TRUE(rig.is_fresh(sequence));
}

TEST(Sequence, BadArgumentsAreRefusedAndChangeNothing) {
  Rig rig(Options{{"context", "30"}});
  Sequence sequence = rig.sequence(rig.tokens(20));
  EXPECT_TRUE(refuses("destination 3 twice", [&] { sequence.reorder(Ints{1, 2}, Ints{3, 3}); }));
  EXPECT_TRUE(refuses("2 sources and 1", [&] { sequence.reorder(Ints{1, 2}, Ints{3}); }));
  EXPECT_TRUE(refuses("slot 20", [&] { sequence.reorder(Ints{1, 20}, Ints{3, 4}); }));
  EXPECT_TRUE(refuses("slot -1", [&] { sequence.reorder(Ints{1}, Ints{-1}); }));
  EXPECT_TRUE(refuses("token 67", [&] { sequence.append(Ints{1, 67}); }));
  EXPECT_TRUE(
      refuses("31 tokens, and must fit in a context of 30", [&] { sequence.append(rig.tokens(11)); }));
  EXPECT_TRUE(refuses("layer 3", [&] { sequence.features(Ints{3}); }));
  EXPECT_TRUE(refuses("parent 1", [&] { sequence.append_tree(Ints{1, 2}, Ints{-1, 1}); }));
  EXPECT_TRUE(refuses("must directly follow", [&] { sequence.accept(Ints{0}); }));
  sequence.append_tree(Ints{1, 2, 3}, Ints{-1, -1, 0});
  EXPECT_TRUE(refuses("no child", [&] { sequence.accept(Ints{1, 2}); }));
  EXPECT_TRUE(refuses("no child", [&] { sequence.accept(Ints{3}); }));
  sequence.accept(Ints{0, 2});
  EXPECT_EQ(sequence.size(), 22);
  EXPECT_TRUE(rig.is_fresh(sequence));
}

TEST(Sequence, AnAcceptedBranchIsAnOrdinaryPrefix) {
  Rig rig;
  Sequence sequence = rig.sequence(rig.tokens(15));
  sequence.append_tree(Ints{1, 2, 3, 4}, Ints{-1, -1, 0, 1});
  sequence.accept(Ints{1, 3});
  EXPECT_EQ(rig.generate(sequence.tokens(), {.max_tokens = 1}).cached_tokens, 17);
}

TEST(Sequence, IdleSequencesGiveWayUnlessTheyWereReordered) {
  Rig rig(Options{{"cache_memory", "16K"}});
  Sequence idle = rig.sequence(rig.tokens(60));
  EXPECT_EQ(rig.generate(rig.tokens(60), {}).tokens.size(), 4U);
  EXPECT_TRUE(rig.is_fresh(idle));
  idle.reorder(Ints{0}, Ints{1});
  EXPECT_TRUE(refuses("cannot be recomputed", [&] { rig.generate(rig.tokens(5), {}); }));
  idle.rewind(1);
  EXPECT_EQ(rig.generate(rig.tokens(5), {}).tokens.size(), 59U);
}

TEST(Sequence, AForkKnowsItsLogitsWithoutAStep) {
  Rig rig;
  Sequence child = rig.sequence(rig.tokens(10)).fork();
  EXPECT_TRUE(rig.is_fresh(child));
  EXPECT_EQ(rig.backend->steps, 1);
}

TEST(Sequence, TheLeastRecentlyUsedIdleSequenceIsPreemptedFirst) {
  Rig rig(Options{{"cache_memory", "32K"}});
  Sequence older = rig.sequence(Ints(40, 1));
  const Sequence newer = rig.sequence(Ints(40, 2));
  older.logits();
  rig.generate(Ints(60, 3), {.max_tokens = 1});
  older.append(Ints{1});
  EXPECT_EQ(rig.backend->written_rows, 40 + 40 + 60 + 1);
}

}  // namespace
}  // namespace octavo::testing
