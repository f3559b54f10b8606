// What one request can learn of another through the KV cache or the drafter, and what stays on disk.

#include "engine/scripted_drafter.h"

namespace octavo::testing {
namespace {

int cached(const Rig& rig, std::span<const Token> prompt, GenerateOptions options) {
  options.max_tokens = 1;
  return rig.generate(prompt, options).cached_tokens;
}

TEST(Privacy, CallersShareTheWholePagesOfTheirSharedTokensAndNoMore) {
  const ScratchFolder folder;
  const Options with_disk{{"disk_cache", folder.path.string()}};
  Rig rig(with_disk);
  const std::vector<Token> prompt = rig.tokens(100);
  const Generation first = rig.generate(prompt, {.max_tokens = 4, .caller = "one", .shared_tokens = 40});
  EXPECT_TRUE(
      same_answer(rig.generate(prompt, {.max_tokens = 4, .caller = "two", .shared_tokens = 40}), first));

  // A new runtime has only the disk cache.
  const Rig restarted(with_disk);
  for (const Rig* each : {&std::as_const(rig), &restarted}) {
    const std::string suffix = each == &rig ? "" : " again";
    EXPECT_EQ(cached(*each, prompt, {.caller = "one", .shared_tokens = 40}), 100);
    EXPECT_EQ(cached(*each, prompt, {.caller = "three" + suffix, .shared_tokens = 40}), 32);
    EXPECT_EQ(cached(*each, prompt, {.caller = "four" + suffix, .shared_tokens = 20}), 16);
    EXPECT_EQ(cached(*each, prompt, {.caller = "five" + suffix}), 0);
    EXPECT_EQ(cached(*each, prompt, {.cache_salt = "salt" + suffix, .caller = "one", .shared_tokens = 40}),
              0);
    each->check_pages();
  }
}

TEST(Privacy, ClaimingThatAllIsSharedOrGivingNoNameRevealsNothingMore) {
  for (const GenerateOptions& guess :
       {GenerateOptions{.caller = "other", .shared_tokens = 100}, GenerateOptions{}}) {
    Rig rig;
    const std::vector<Token> prompt = rig.tokens(100);
    cached(rig, prompt, {.caller = "one", .shared_tokens = 40});
    EXPECT_EQ(cached(rig, prompt, guess), 32);
  }
}

TEST(Privacy, RetentionDecidesWhereTheKvStays) {
  const ScratchFolder folder;
  Rig rig(Options{{"disk_cache", folder.path.string()}});
  const std::vector<Token> prompt = rig.tokens(50);
  EXPECT_EQ(cached(rig, prompt, {.retention = Retention::none}), 0);
  EXPECT_EQ(cached(rig, prompt, {.retention = Retention::none}), 0);
  EXPECT_EQ(cached(rig, prompt, {.retention = Retention::memory}), 0);
  EXPECT_EQ(cached(rig, prompt, {.retention = Retention::memory}), 50);
  EXPECT_EQ(cached(rig, prompt, {.retention = Retention::none}), 0);
  EXPECT_TRUE(std::filesystem::is_empty(folder.path));
  EXPECT_EQ(cached(rig, prompt, {}), 50);
  EXPECT_FALSE(std::filesystem::is_empty(folder.path));
}

TEST(Privacy, TheSamplesOfAnUncachedRequestStillShareItsPrompt) {
  Rig rig;
  engine::generate_many(rig.runtime, rig.tokens(50), 3, {.max_tokens = 1, .retention = Retention::none});
  EXPECT_EQ(rig.backend->written_rows, 50);
}

TEST(Privacy, TheDrafterRecyclesOnlyWhatTheSameCallerWasAnswered) {
  const auto passes = [](const Rig& rig, GenerateOptions options) {
    options.sampling.temperature = 0;
    options.sampling.frequency_penalty = 1;  // It keeps the answer from looping.
    options.max_tokens = 30;
    return rig.generate(std::vector<Token>{1, 2, 3}, options).draft.target_passes;
  };
  for (const GenerateOptions& stranger :
       {GenerateOptions{}, GenerateOptions{.caller = "two", .shared_tokens = 3},
        GenerateOptions{.cache_salt = "salt", .caller = "one"},
        GenerateOptions{.caller = "one", .retention = Retention::none}}) {
    const Rig rig(tree_of("1"), random_model(), {}, engine::recycling_drafters());
    const int unaided = passes(rig, {.caller = "one"});
    EXPECT_LT(passes(rig, {.caller = "one"}), unaided);
    EXPECT_EQ(passes(rig, stranger), unaided);
  }
}

TEST(Privacy, WhatCannotBeObeyedIsRefused) {
  Rig rig;
  const std::vector<Token> prompt = rig.tokens(5);
  for (const int tokens : {-1, 6})
    EXPECT_TRUE(refuses("shared_tokens", [&] { rig.generate(prompt, {.shared_tokens = tokens}); }));
  for (const GenerateOptions& options :
       {GenerateOptions{.caller = "one"}, GenerateOptions{.retention = Retention::memory}})
    EXPECT_TRUE(refuses("Engine::generate", [&] { rig.sequence(prompt).generate(options); }));
}

}  // namespace
}  // namespace octavo::testing
