// A page of this model has 2 KiB for its full-attention layer and 2 KiB for its sliding-window layer. Evicted
// KV reads as zeros or as another page's, so any use of it changes the results.

#include "engine/rig.h"

namespace octavo::testing {
namespace {

model::Model with_window(int context = 1024) {
  model::Model model = random_model(20);
  model.spec.context = context;
  return model;
}

// Gives 64 pages, of which 16 can have their sliding-window KV.
Options tight(Options options = {}) {
  options.values.insert({{"cache_memory", "160K"}, {"kv", is_exact() ? "f16" : "f32"}});
  return options;
}

TEST(Window, ASequenceOutgrowsItsWindowPagesAndStillRewindsAnywhereAtEveryChunkSize) {
  for (const char* chunk : {"1", "7", "20", "0"}) {
    Rig rig(tight({{"chunk", chunk}}), with_window());
    EXPECT_EQ(std::pair(rig.runtime->sizes().pages, rig.runtime->sizes().window_pages), std::pair(64, 16));
    EXPECT_EQ(rig.runtime->sizes().bytes, 160U * 1024 * (is_exact() ? 1 : 2));
    Sequence sequence = rig.sequence(rig.tokens(400));
    EXPECT_TRUE(rig.is_fresh(sequence) && rig.backend->written_rows == 400);
    EXPECT_EQ(rig.backend->discards, 400 / 16 - 16);
    for (const auto& [size, written] : {std::pair(300, 0), std::pair(70, 70)}) {
      const int before = rig.backend->written_rows;
      sequence.rewind(size);
      EXPECT_TRUE(rig.is_fresh(sequence)) << chunk << " " << size;
      EXPECT_EQ(rig.backend->written_rows - before, written);
    }
    rig.check_pages();
  }
}

// The rows that rebuild a recurrent state see further back than the job's own rows do.
TEST(Window, ARecurrentModelNeverReplaysOverEvictedKv) {
  Rig rig(Options{{"cache_memory", "320K"}, {"context", "2048"}}, random_model(random_recurrent_spec(20)));
  Sequence sequence = rig.sequence(rig.tokens(400));
  ASSERT_GT(rig.backend->discards, 0);
  for (const int size : {399, 380, 300, 290, 70}) {
    sequence.rewind(size);
    EXPECT_TRUE(rig.is_fresh(sequence)) << size;
    rig.check_pages();
  }
  const std::vector<Token> prompt = rig.tokens(150);
  const Rig roomy({}, random_model(random_recurrent_spec(20)));
  EXPECT_TRUE(std::ranges::equal(engine::generate_many(rig.runtime, prompt, 4, {.max_tokens = 60}),
                                 engine::generate_many(roomy.runtime, prompt, 4, {.max_tokens = 60}),
                                 same_answer));
}

TEST(Window, WithRoomForAWholeContextOneSequenceLosesNothing) {
  Rig rig(tight(), with_window(400));
  Sequence sequence = rig.sequence(rig.tokens(400));
  sequence.rewind(30);
  EXPECT_TRUE(rig.is_fresh(sequence) && rig.backend->discards == 0 && rig.backend->written_rows == 400);
}

TEST(Window, EditingTheLastTurnOfALongChatRecomputesOnlyThatTurn) {
#ifdef __OPTIMIZE__
  constexpr int kTurns = 20;
#else
  constexpr int kTurns = 2;  // More would take minutes under a sanitizer.
#endif
  Rig rig(tight({{"cache_memory", std::to_string(kTurns * 64 + 64) + "K"}}), with_window(1 << 14));
  std::vector<Token> chat;
  int before_last = 0;
  for (int turn = 0; turn < kTurns; ++turn) {
    before_last = static_cast<int>(chat.size());
    std::ranges::copy(rig.tokens(400), std::back_inserter(chat));
    std::ranges::copy(rig.generate(chat, {.max_tokens = 10}).tokens, std::back_inserter(chat));
  }
  ASSERT_GT(rig.backend->discards, 10 * kTurns);
  chat.resize(before_last);
  std::ranges::copy(rig.tokens(50), std::back_inserter(chat));
  const Generation edited = rig.generate(chat, {.max_tokens = 5});
  EXPECT_GE(edited.cached_tokens, before_last);
  const Rig roomy(tight({{"cache_memory", "8M"}}), with_window(1 << 14));
  EXPECT_TRUE(same_answer(edited, roomy.generate(chat, {.max_tokens = 5})));
}

TEST(Window, OldMessageEndsLeaveRoomForTheEndOfAColdChat) {
  Rig rig(tight({{"chunk", "16"}}), with_window());
  for (int i = 0; i < 10; ++i) rig.generate(rig.tokens(30), {.max_tokens = 1});
  std::vector<Token> chat = rig.tokens(400);
  rig.generate(chat, {.max_tokens = 1});
  chat[340] = (chat[340] + 1) % kVocabulary;
  EXPECT_EQ(rig.generate(chat, {.max_tokens = 1}).cached_tokens, 340);
}

TEST(Window, WhatWasRebuiltServesTheNextRequest) {
  Rig rig(tight(), with_window());
  const std::vector<Token> text = rig.tokens(400);
  rig.generate(text, {.max_tokens = 1});
  for (const int cached : {0, 96})
    EXPECT_EQ(rig.generate(std::span(text).first(96), {.max_tokens = 1}).cached_tokens, cached);
  EXPECT_EQ(rig.generate(text, {.max_tokens = 1}).cached_tokens, 400);
  rig.check_pages();
}

TEST(Window, AReorderThatNeedsMoreWindowPagesThanFitIsRefusedAndChangesNothing) {
  Rig rig(tight(), with_window());
  Sequence sequence = rig.sequence(rig.tokens(300));
  EXPECT_TRUE(
      refuses("256 in its sliding-window layers", [&] { sequence.reorder(std::array{1}, std::array{2}); }));
  EXPECT_TRUE(rig.is_fresh(sequence));
}

TEST(Window, APageWhoseWindowWasEvictedNeverReachesTheDisk) {
  const ScratchFolder disk;
  const Options options = tight({{"disk_cache", disk.path.string()}});
  const std::vector<Token> text = Rig().tokens(400);
  Rig(options, with_window()).generate(text, {.max_tokens = 1});
  Rig restarted(options, with_window());
  Sequence start = restarted.sequence(std::span(text).first(60));
  EXPECT_TRUE(restarted.is_fresh(start));
}

TEST(Window, RandomOperationsKeepTheBits) {
  const model::Model model = with_window();
  const model::Model head = random_head(model);
  for (const bool has_head : {false, true}) {
    const ScratchFolder folder;
    Rig rig(tight({{"chunk", has_head ? "33" : "0"},
                   {"cache_memory", has_head ? "250K" : "160K"},
                   {"disk_cache", (folder.path / "disk").string()}}),
            model, {}, {}, has_head ? &head : nullptr);
    const auto below = [&](int limit) { return static_cast<int>(rig.random() % limit); };
    std::array sequences{rig.sequence(), rig.sequence(), rig.sequence()};

    // It cannot be recomputed, so it must keep all its pages throughout.
    Sequence reordered = rig.sequence(rig.tokens(40));
    reordered.reorder(std::array{3}, std::array{30});
    const std::vector<float> features = reordered.features(std::array{2});

    for (int i = 0; i < 60; ++i) {
      Sequence& sequence = sequences[below(3)];
      const int choice = sequence.size() == 0 ? 0 : sequence.size() > 200 ? 1 : below(8);
      if (choice == 0 || choice == 7) sequence.append(rig.tokens(1 + below(120)));
      if (choice == 1) sequence.rewind(below(sequence.size()));
      if (choice == 2) sequence.generate({.max_tokens = 1 + below(12)});
      if (choice == 3) sequences[below(3)] = sequence.fork();
      if (choice == 4) {
        sequence.append_tree(rig.tokens(4), std::array{-1, -1, 0, 1});
        rig.generate(rig.tokens(150), {.max_tokens = 1});
        sequence.accept(std::array{1, 3});
      }
      if (choice == 5) {
        sequence.save(folder.path / "saved");
        sequences[below(3)].load(folder.path / "saved");
      }
      if (choice == 6) {
        const int first = below(sequence.size());
        const std::vector<float> all = rig.plain.run(0, sequence.tokens(), false, std::array{2}).features;
        ASSERT_TRUE(alike(sequence.features(std::array{2}, first), std::span(all).subspan(first * 40))) << i;
      }
      ASSERT_TRUE(sequence.size() == 0 || rig.is_fresh(sequence)) << i;
      ASSERT_LE(rig.runtime->lock().cache.windows().held(), rig.runtime->sizes().window_pages);
      rig.check_pages();
    }
    EXPECT_GT(rig.backend->discards, 30);
    EXPECT_TRUE(alike(reordered.features(std::array{2}), features));
  }
}

TEST(Window, MoreAnswersThanWindowsFitTakeTurns) {
  const Rig rig(tight(), with_window());
  const Rig roomy(tight({{"cache_memory", "1M"}}), with_window());
  const std::vector<Token> prompt{1, 2, 3};
  EXPECT_TRUE(std::ranges::equal(engine::generate_many(rig.runtime, prompt, 8, {.max_tokens = 70}),
                                 engine::generate_many(roomy.runtime, prompt, 8, {.max_tokens = 70}),
                                 same_answer));
  EXPECT_GT(rig.backend->discards, 0);
  rig.check_pages();
}

}  // namespace
}  // namespace octavo::testing
