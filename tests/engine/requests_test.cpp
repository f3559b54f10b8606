#include <thread>

#include "engine/rig.h"
#include "sampling/log_softmax.h"
#include "support/latch.h"

namespace octavo::testing {
namespace {

TEST(Requests, AFullHitCostsOneRowAndAnEditOnlyWhatFollowsIt) {
  Rig rig;
  std::vector<Token> prompt = rig.tokens(100);
  const Generation cold = rig.generate(prompt, {.max_tokens = 1});
  const Generation warm = rig.generate(prompt, {.max_tokens = 1});
  EXPECT_TRUE(same_answer(cold, warm));
  EXPECT_EQ(cold.cached_tokens, 0);
  EXPECT_EQ(warm.cached_tokens, 100);
  EXPECT_EQ(rig.backend->rerun_rows, 1);
  prompt[77] = (prompt[77] + 1) % kVocabulary;
  EXPECT_EQ(rig.generate(prompt, {.max_tokens = 1}).cached_tokens, 77);
  EXPECT_EQ(rig.backend->written_rows, 123);
}

TEST(Requests, OnlyEqualSaltsShareAPrefix) {
  Rig rig(Options{{"cache_memory", "96K"}});  // It cannot hold all the prompts, so pages are reused.
  const std::vector<Token> common = rig.tokens(70);
  const Generation expected = Rig().generate(common, {.max_tokens = 2});
  for (int round = 0; round < 40; ++round) {
    const GenerateOptions options{.max_tokens = 2, .cache_salt = round == 3 ? "" : std::to_string(round)};
    EXPECT_EQ(rig.generate(common, options).cached_tokens, 0);
    const Generation again = rig.generate(common, options);
    EXPECT_EQ(again.cached_tokens, 70);
    EXPECT_TRUE(same_answer(again, expected));
    rig.check_pages();
  }
  EXPECT_THROW(rig.sequence(common).generate({.cache_salt = "a"}), Error);
}

TEST(Requests, SamplesOfOneColdPromptComputeItOnce) {
  Rig rig(Options{{"chunk", "16"}, {"cache_memory", "44K"}});  // 11 pages: 6 shared, and one for each
  const std::vector<Token> prompt = rig.tokens(100);
  std::size_t widest = 0;
  rig.backend->on_step = [&](const backend::Batch& batch) {
    widest = std::max(widest, batch.segments.size());
  };
  const std::vector<Generation> answers = engine::generate_many(rig.runtime, prompt, 4, {.max_tokens = 6});
  EXPECT_EQ(rig.backend->written_rows, 100 + 4 * 5);
  EXPECT_EQ(widest, 4U);
  EXPECT_EQ(answers[3].cached_tokens, 100);
  EXPECT_NE(answers[1].tokens, answers[2].tokens);
  EXPECT_TRUE(same_answer(answers[0], Rig().generate(prompt, {.max_tokens = 6})));
}

TEST(Requests, ACancelledPrefillStopsWithinAStepAndIsReused) {
  Rig rig(Options{{"chunk", "10"}});
  const std::vector<Token> prompt = rig.tokens(100);
  std::stop_source stop;
  GenerateOptions options{.cancel = stop.get_token()};
  options.on_prefill = [&](int done, int total) {
    if (done == 30 && total == 100) stop.request_stop();
  };
  EXPECT_EQ(rig.generate(prompt, options).finish_reason, FinishReason::cancelled);
  EXPECT_EQ(rig.backend->steps, 3);
  EXPECT_EQ(rig.generate(prompt, {.max_tokens = 1}).cached_tokens, 30);
}

TEST(Requests, EndAtAnEndTokenAStopStringOrTheContext) {
  const std::vector<Token> prompt{1, 2, 3};
  const Generation whole = Rig(Options{{"context", "20"}}).generate(prompt, {});
  EXPECT_EQ(whole.tokens.size(), 17U);
  EXPECT_EQ(whole.finish_reason, FinishReason::length);

  const Rig ending({}, random_model(), {whole.tokens[5]});
  const Generation ended = ending.generate(prompt, {});
  EXPECT_EQ(ended.text, whole.text.substr(0, whole.text.find(whole.text[5])));
  EXPECT_EQ(ended.tokens.back(), whole.tokens[5]);
  EXPECT_EQ(ended.finish_reason, FinishReason::stop);

  std::string streamed;
  GenerateOptions options{.stop = {whole.text.substr(8, 3)}, .ignore_end_tokens = true};
  options.on_piece = [&](const Piece& piece) { streamed += piece.text; };
  EXPECT_EQ(ending.generate(prompt, options).text, whole.text.substr(0, 8));
  EXPECT_EQ(streamed, whole.text.substr(0, 8));
}

TEST(Requests, OneThatCanNeverFitIsRefusedWithBothSizes) {
  Rig rig(Options{{"backend", "cpu"}, {"cache_memory", "8K"}});
  EXPECT_TRUE(
      refuses("has 40 tokens (10.5 KiB), and must fit with its answer in a cache of 32 tokens (7.0 KiB)",
              [&] { rig.generate(rig.tokens(40), {}); }));
  EXPECT_TRUE(refuses("empty", [&] { rig.generate({}, {}); }));
}

TEST(Requests, ScoresAreThoseOfTheLogitsWhetherOrNotTheTextIsCached) {
  Rig rig;
  const std::vector<Token> tokens = rig.tokens(200);
  const std::vector<float> logits = rig.plain.run(0, tokens).logits;
  std::vector<float> expected;
  for (int i = 7; i < 200; ++i) {
    const auto row = std::span(logits).subspan((i - 1) * kVocabulary, kVocabulary);
    expected.push_back(sampling::LogSoftmax(row).logprob(row[tokens[i]]));
  }
  EXPECT_TRUE(alike(engine::score(rig.runtime, tokens, 7).logprobs, expected));
  EXPECT_TRUE(alike(engine::score(rig.runtime, tokens, 7).logprobs, expected));
  EXPECT_EQ(rig.backend->written_rows, 199);
}

TEST(Requests, ScoringLimitsTheLogitsOfOneStep) {
  Rig rig(Options{{"chunk", "0"}});
  rig.backend->on_step = [](const backend::Batch& batch) {
    EXPECT_LE(batch.logits.size(), 128U * kVocabulary);
  };
  EXPECT_EQ(engine::score(rig.runtime, rig.tokens(300), 1).logprobs.size(), 299U);
}

TEST(Requests, TextHeldBackForAStopStringIsSentWhenTheAnswerEndsWithoutIt) {
  const Rig rig;
  const std::vector<Token> prompt{1, 2, 3};
  const std::string whole = rig.generate(prompt, {.max_tokens = 6}).text;
  std::string streamed;
  GenerateOptions options{.max_tokens = 6, .stop = {whole.substr(4) + "~"}};
  options.on_piece = [&](const Piece& piece) { streamed += piece.text; };
  EXPECT_EQ(rig.generate(prompt, options).text, whole);
  EXPECT_EQ(streamed, whole);
}

TEST(Requests, TheSamplesOfAPromptReportItsPrefillOnce) {
  Rig rig(Options{{"chunk", "16"}});
  std::vector<int> reported;
  GenerateOptions options{.max_tokens = 2};
  options.on_prefill = [&](int done, int /*total*/) { reported.push_back(done); };
  engine::generate_many(rig.runtime, rig.tokens(40), 3, options);
  EXPECT_EQ(reported, (std::vector{16, 32, 40}));
}

TEST(Requests, AnErrorBetweenStepsEndsTheCallAndKeepsTheTokens) {
  Options options{{"chunk", "10"}};
  options.between_steps = [] { throw Error(Error::Kind::io, "interrupted"); };
  Rig rig(options);
  Sequence sequence = rig.sequence(rig.tokens(5));
  EXPECT_TRUE(refuses("interrupted", [&] { sequence.append(rig.tokens(30)); }));
  EXPECT_EQ(rig.backend->steps, 2);
  EXPECT_TRUE(sequence.size() == 5 && rig.is_fresh(sequence));
  rig.check_pages();
}

// The tuner learns a step's time from that one job.
TEST(Requests, ExactlyOneJobOfAStepIsItsFirst) {
  struct CountingJob : engine::GenerateJob {
    using GenerateJob::GenerateJob;
    void consume(const Outputs& outputs) override {
      firsts += outputs.is_first_of_step ? 1 : 0;
      GenerateJob::consume(outputs);
    }
    int firsts = 0;
  };
  const Rig rig;
  const GenerateOptions options{.max_tokens = 5};
  const engine::SequenceHandle one(rig.runtime), other(rig.runtime);
  one.sequence().tokens = {1};
  other.sequence().tokens = {2};
  CountingJob first({one.sequence(), options, rig.runtime->vocabulary(), 0, 100, nullptr});
  CountingJob second({other.sequence(), options, rig.runtime->vocabulary(), 0, 100, nullptr});
  rig.runtime->steps().run(std::array<engine::Job*, 2>{&first, &second});
  EXPECT_EQ(first.firsts + second.firsts, rig.backend->steps);
}

TEST(Requests, ACallbackMayThrowOrAskTheEngineItself) {
  Rig rig;
  GenerateOptions options{.max_tokens = 5};
  options.on_piece = [&](const Piece&) {
    rig.generate(rig.tokens(3), {.max_tokens = 2});
    throw Error(Error::Kind::io, "the reader has gone");
  };
  EXPECT_TRUE(refuses("the reader has gone", [&] { rig.generate(rig.tokens(9), options); }));
  rig.check_pages();
}

TEST(Concurrency, ALongPrefillDoesNotFreezeAnAnswer) {
  Rig rig(Options{{"chunk", "10"}});
  int shared_steps = 0;
  rig.backend->on_step = [&](const backend::Batch& batch) {
    if (batch.segments.size() == 2 && batch.segments[0].stage != batch.segments[1].stage) ++shared_steps;
  };
  bool asked = false;
  GenerateOptions options{.max_tokens = 50};
  options.on_piece = [&](const Piece&) {
    if (!std::exchange(asked, true)) rig.generate(rig.tokens(300), {.max_tokens = 1});
  };
  EXPECT_EQ(rig.generate(rig.tokens(5), options).tokens.size(), 50U);
  EXPECT_EQ(shared_steps, 30);
}

TEST(Concurrency, SixteenRequestsEachEqualTheirSoloRun) {
  // With room for all, and with so little that they wait and are preempted.
  for (const char* memory : {"1M", "40K"}) {
    Rig rig(Options{{"threads", "2"}, {"chunk", "12"}, {"cache_memory", memory}});
    const std::vector<Token> shared = rig.tokens(30);
    std::vector<std::vector<Token>> prompts;
    std::vector<GenerateOptions> options;
    for (int i = 0; i < 16; ++i) {
      prompts.push_back(i % 4 == 0 ? std::vector<Token>() : shared);
      std::ranges::copy(rig.tokens(i % 8 == 1 ? 0 : 1 + 3 * i), std::back_inserter(prompts.back()));
      options.push_back({.sampling = {.temperature = i % 2 == 0 ? 0 : 1, .seed = i}, .max_tokens = 40 + i});
    }
    std::size_t widest = 0;
    rig.backend->on_step = [&](const backend::Batch& batch) {
      widest = std::max(widest, batch.segments.size());
    };
    std::vector<Generation> answers(16);
    std::vector<std::string> streamed(16);
    Latch start(16);
    std::vector<std::jthread> threads(16);
    for (int i = 0; i < 16; ++i) {
      threads[i] = std::jthread([&, i] {
        GenerateOptions own = options[i];
        own.on_piece = [&](const Piece& piece) {
          if (streamed[i].empty()) start.arrive_and_wait();  // The steps go on meanwhile.
          streamed[i] += piece.text;
        };
        answers[i] = rig.generate(prompts[i], own);
      });
    }
    threads.clear();
    for (int i = 0; i < 16; ++i) {
      EXPECT_TRUE(same_answer(answers[i], Rig().generate(prompts[i], options[i]))) << i;
      EXPECT_EQ(streamed[i], answers[i].text);
    }
    EXPECT_GT(widest, 1U);
    rig.check_pages();
  }
}

TEST(Concurrency, APreemptedSampleResumesWithTheSameBits) {
  Rig roomy;
  const Rig tight(Options{{"cache_memory", "32K"}});
  const std::vector<Token> prompt = roomy.tokens(10);
  const auto expected = engine::generate_many(roomy.runtime, prompt, 4, {.max_tokens = 100});
  EXPECT_TRUE(std::ranges::equal(engine::generate_many(tight.runtime, prompt, 4, {.max_tokens = 100}),
                                 expected, same_answer));
  EXPECT_GT(tight.backend->written_rows, roomy.backend->written_rows);
}

}  // namespace
}  // namespace octavo::testing
