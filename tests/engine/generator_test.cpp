// Generators, batches, beams and trimming, on each kind of KV cache and with drafters.

#include <cmath>
#include <thread>

#include "engine/allocations.h"
#include "engine/jobs/beam_search.h"
#include "engine/rig.h"
#include "sampling/log_softmax.h"

namespace octavo::testing {
namespace {

// Runs `check` on full attention, a window with an EAGLE-3 head, and recurrent layers with a drafter.
void on_each_kind_of_cache(const std::function<void(Rig&)>& check, const Options& options = {}) {
  const model::Model windowed = random_model(20), head = random_head(windowed);
  Options drafting = options;
  drafting.values.insert({{"draft", "recycle"}, {"draft_tokens", "4"}});
  Rig plain(options), with_head(drafting, windowed, {}, {}, &head);
  Rig recurrent(drafting, random_model(random_recurrent_spec()), {}, engine::recycling_drafters());
  for (Rig* rig : {&plain, &with_head, &recurrent}) {
    check(*rig);
    rig->check_pages();
  }
}

TEST(Generator, AnySplitOfTheStepsGivesOneCallsAnswer) {
  on_each_kind_of_cache([](Rig& rig) {
    for (std::uint64_t seed = 0; seed < 6; ++seed) {
      const std::vector<Token> prompt = rig.tokens(21);
      GenerateOptions options{.sampling = {.presence_penalty = 0.5F, .seed = seed, .min_new_tokens = 5},
                              .max_tokens = 30,
                              .stop_token_ids = {7}};
      const std::string whole = rig.generate(prompt, options).text;
      if (seed % 2 == 0) options.stop = {whole.substr(whole.size() - 3)};
      const Generation expected = rig.generate(prompt, options);

      Generator generator = rig.runtime->generator(prompt, options);
      std::string text;
      while (!generator.is_done()) {
        const std::uint32_t choice = rig.random() % 8;
        if (choice == 0) rig.runtime->trim();
        if (choice < 3) generator.logits();
        text += choice == 2 ? generator.force(expected.tokens[generator.tokens().size()])
                            : generator.step(static_cast<int>(1 + rig.random() % 5));
      }
      EXPECT_EQ(text, expected.text);
      EXPECT_TRUE(same_answer(generator.finish(), expected));
    }
  });
}

TEST(Generator, ComputesEachTokenOnceAndObeysChangedLogits) {
  Rig rig;
  std::vector<Token> tokens = rig.tokens(20);
  Generator generator = rig.runtime->generator(tokens, {.max_tokens = 9});
  EXPECT_EQ(rig.backend->steps, 0);
  for (Token wanted = 1; !generator.is_done(); tokens.push_back(wanted++)) {
    const std::span<float> logits = generator.logits();
    EXPECT_TRUE(alike(std::span<const float>(logits), rig.plain.last_logits(tokens)));
    std::ranges::fill(logits, -INFINITY);
    EXPECT_TRUE(refuses("ban every token", [&] { generator.step(); }));
    logits[wanted] = NAN;
    EXPECT_TRUE(refuses("finite", [&] { generator.step(); }));
    logits[wanted] = -5;
    generator.step();
  }
  EXPECT_EQ(generator.text(), "123456789");
  EXPECT_EQ(rig.backend->written_rows + rig.backend->rerun_rows, 20 + 8);
  EXPECT_TRUE(generator.logits().empty());
  EXPECT_TRUE(refuses("is done", [&] { generator.force(1); }));
}

TEST(Generator, AConstraintJudgesForcedTokensAndAStopRequestEndsIt) {
  Rig rig({}, random_model(), {kVocabulary - 1});
  std::stop_source stop;
  Generator generator =
      rig.runtime->generator(rig.tokens(5), {.cancel = stop.get_token(), .regex = "[12]{9}"});
  EXPECT_TRUE(refuses("does not allow", [&] { generator.force(3); }));
  EXPECT_EQ(generator.force(2), "2");
  stop.request_stop();
  EXPECT_EQ(generator.step(), "");
  EXPECT_TRUE(generator.is_done());
  EXPECT_EQ(generator.finish().finish_reason, FinishReason::cancelled);
}

TEST(Generator, AllocatesNothingInAStep) {
  Rig rig;
  Generator generator = rig.runtime->generator(rig.tokens(5), {});
  const auto write = [&] {
    for (int i = 0; i < 40; ++i) {
      if (i % 2 == 0) generator.logits();
      generator.step();
    }
  };
  write();
  const std::int64_t before = allocations();
  write();
  EXPECT_EQ(allocations(), before);
}

TEST(Batch, GivesEachPromptItsOwnAnswerInSharedSteps) {
  Rig rig;
  const std::vector prompts{rig.tokens(30), rig.tokens(3), rig.tokens(17)};
  std::vector<std::string> streamed(3);
  std::pair<int, int> progress;
  const std::vector<Generation> answers =
      engine::generate_batch(rig.runtime, prompts,
                             {.max_tokens = 8,
                              .on_prefill =
                                  [&](int done, int total) {
                                    progress = {done, total};
                                  },
                              .on_piece = [&](const Piece& piece) { streamed[piece.sample] += piece.text; }});
  EXPECT_LT(rig.backend->steps, 12);
  EXPECT_EQ(progress, std::pair(50, 50));
  for (int i = 0; i < 3; ++i) {
    EXPECT_TRUE(same_answer(answers[i], rig.generate(prompts[i], {.max_tokens = 8})));
    EXPECT_EQ(streamed[i], answers[i].text);
  }
}

TEST(Beams, AreThoseOfAPlainSearchOverFreshRuns) {
  on_each_kind_of_cache([](Rig& rig) {
    const std::vector<Token> prompt = rig.tokens(29);
    std::vector<std::pair<float, std::vector<Token>>> beams{{0, prompt}};
    for (int length = 0; length < 6; ++length) {
      decltype(beams) longer;
      for (const auto& [total, tokens] : beams) {
        const std::vector<float> logits = rig.plain.last_logits(tokens);
        const sampling::LogSoftmax softmax(logits);
        for (Token token = 0; token < kVocabulary; ++token)
          longer.emplace_back(total + softmax.logprob(logits[token]), tokens).second.push_back(token);
      }
      std::ranges::sort(longer, std::greater());
      beams.assign(longer.begin(), longer.begin() + 3);
    }
    const std::vector<Generation> found =
        engine::beam_search(rig.runtime, prompt, {.beams = 3}, {.max_tokens = 6});
    ASSERT_EQ(found.size(), 3U);
    for (int i = 0; i < 3; ++i) {
      EXPECT_EQ(found[i].tokens, std::vector(beams[i].second.begin() + 29, beams[i].second.end()));
      EXPECT_NEAR(found[i].score, beams[i].first / 6, 1e-3);
    }
  });
}

TEST(Beams, RunTogetherAndShareAllPagesButTheLast) {
  Rig rig(Options{{"cache_memory", "64K"}});  // Four copies of the prompt would not fit.
  int most_pages = 0;
  rig.backend->on_step = [&](const backend::Batch&) {
    most_pages = std::max(most_pages, rig.runtime->page_counts().in_sequences);
  };
  const int pages = rig.runtime->sizes().pages / 2;
  engine::beam_search(rig.runtime, rig.tokens(pages * 16 + 3), {.beams = 4}, {.max_tokens = 10});
  EXPECT_LE(rig.backend->written_rows + rig.backend->rerun_rows, pages * 16 + 3 + 4 * 9);
  EXPECT_LE(most_pages, pages + 1 + 4);
  EXPECT_LE(rig.backend->steps, 12);
}

TEST(Trim, EmptiesTheCacheAndPrefixesReturnFromTheDisk) {
  const ScratchFolder folder;
  on_each_kind_of_cache(
      [](Rig& rig) {
        const std::vector<Token> prompt = rig.tokens(100);
        const Generation cold = rig.generate(prompt, {.max_tokens = 4});
        Sequence idle = rig.sequence(rig.tokens(40));
        rig.runtime->trim();
        EXPECT_EQ(rig.runtime->page_counts().filled, 0);
        const Generation warm = rig.generate(prompt, {.max_tokens = 4});
        EXPECT_GE(warm.cached_tokens, 64);
        EXPECT_TRUE(same_answer(cold, warm));
        idle.append(rig.tokens(1));
        EXPECT_TRUE(rig.is_fresh(idle));
      },
      Options{{"disk_cache", folder.path.string()}});
}

TEST(Trim, KeepsWhatCannotBeComputedAgain) {
  Rig rig;
  const std::vector<Token> tokens = rig.tokens(90);
  const auto reordered = [&] {
    rig.sequence(rig.tokens(50));
    Sequence sequence = rig.sequence(tokens);
    sequence.reorder(std::array{3, 60}, std::array{60, 3});
    return sequence;
  };
  Sequence first = reordered(), second = reordered();
  const std::vector<float> expected(first.logits().begin(), first.logits().end());
  rig.runtime->trim();
  EXPECT_TRUE(alike(second.logits(), expected));
}

TEST(Trim, ChangesNoAnswerOfOtherThreads) {
  on_each_kind_of_cache([](Rig& rig) {
    const std::vector<Token> prompt = rig.tokens(50);
    const Generation expected = rig.generate(prompt, {.max_tokens = 20});
    const std::jthread trimmer([&](const std::stop_token& stop) {
      for (; !stop.stop_requested(); std::this_thread::sleep_for(std::chrono::microseconds(300)))
        rig.runtime->trim();
    });
    for (int round = 0; round < 5; ++round)
      EXPECT_TRUE(same_answer(rig.generate(prompt, {.max_tokens = 20}), expected));
  });
}

}  // namespace
}  // namespace octavo::testing
