#include "draft/ngram.h"
#include "engine/allocations.h"
#include "engine/scripted_drafter.h"
#include "engine/speculation/model_drafter.h"

namespace octavo::testing {
namespace {

MakeDrafter drafting_with(const Rig& small) {
  return [runtime = small.runtime](const engine::DraftContext&) {
    return std::make_unique<engine::ModelDrafter>(runtime, kVocabulary);
  };
}

TEST(Speculation, NoDrafterChangesABit) {
  const model::Model model = random_model(20);
  const std::vector<Token> prompt = Rig().tokens(25);
  for (const Sampling& sampling :
       {Sampling{.temperature = 0}, Sampling{.temperature = 0.4F, .frequency_penalty = 0.2F}}) {
    const GenerateOptions options{.sampling = sampling, .max_tokens = 60};
    const Generation plain = Rig({}, model).generate(prompt, options);
    const Rig small(Options{{"weights", "q4"}}, model);
    const MakeDrafter ngram = [](const engine::DraftContext&) {
      return std::make_unique<draft::NgramDrafter>();
    };
    for (const char* chunk : {"1", "3", "7", "0"}) {
      const auto accepted = [&](const MakeDrafter& drafter, bool tuned = false) {
        Rig rig(tuned ? Options{{"chunk", chunk}} : tree_of("8", {{"chunk", chunk}}), model, {}, drafter);
        Sequence sequence = rig.sequence(prompt);
        const Generation answer = sequence.generate(options);
        EXPECT_TRUE(same_answer(answer, plain) && rig.is_fresh(sequence)) << chunk;
        EXPECT_EQ(answer.draft.accepted + answer.draft.target_passes, 60);
        rig.check_pages();
        return answer.draft.accepted;
      };
      const bool has_room = chunk[0] != '1';
      EXPECT_EQ(accepted(scripted(prompt, plain.tokens)) >= 29, has_room);
      EXPECT_EQ(accepted(scripted(prompt, plain.tokens, 1)), 0);
      EXPECT_EQ(accepted(drafting_with(small)) > 5, has_room);
      accepted(drafting_with(small), true);
      accepted(ngram);
      accepted(engine::recycling_drafters());
    }
  }
}

TEST(Speculation, AFixedTreeDraftsTheSameAtEveryChunkSizeAndAfterAPrefixHit) {
  const std::vector<Token> prompt = Rig().tokens(40);
  std::vector<std::vector<Token>> drafts;
  for (const char* chunk : {"0", "1", "7"}) {
    const Rig small(Options{{"weights", "q4"}, {"prefill.chunk", chunk}});
    const Rig rig(tree_of("6", {{"prefill.chunk", chunk}}), random_model(), {}, drafting_with(small));
    rig.backend->on_step = [&](const backend::Batch& batch) {
      for (const backend::Row& row : batch.segments[0].rows) {
        if (batch.segments[0].stage == backend::Stage::generate) drafts.back().push_back(row.token);
      }
    };
    for (int run = 0; run < 2; ++run) {
      drafts.emplace_back();
      rig.generate(prompt, {.max_tokens = 30});
      EXPECT_EQ(drafts.back(), drafts.front());
    }
  }
  EXPECT_GT(drafts.front().size(), 40U);
}

TEST(Speculation, AnEndTokenEndsAnAcceptedRunAndARejectedOneDoesNot) {
  const std::vector<Token> prompt{1, 2, 3};
  const Generation whole = Rig().generate(prompt, {.max_tokens = 12});
  const Token end = whole.tokens[2];
  ASSERT_EQ(std::ranges::find(whole.tokens, end) - whole.tokens.begin(), 2);
  const Rig right(tree_of("10"), random_model(), {end}, scripted(prompt, whole.tokens));
  const Generation ended = right.generate(prompt, {.max_tokens = 4});
  EXPECT_EQ(ended.text, whole.text.substr(0, 2));
  EXPECT_EQ(ended.finish_reason, FinishReason::stop);
  EXPECT_EQ(ended.draft.target_passes, 2);

  Token unused = 0;
  while (std::ranges::count(whole.tokens, unused) > 0) ++unused;
  const Rig wrong(tree_of("10"), random_model(), {unused}, scripted(prompt, std::vector(12, unused)));
  const Generation continued = wrong.generate(prompt, {.max_tokens = 12});
  EXPECT_TRUE(same_answer(continued, whole) && continued.draft.proposed > 0);
}

TEST(Concurrency, SpeculatingAnswersShareStepsInATightPoolUpToItsLastSlot) {
  const Options tight{{"cache_memory", "24K"}};
  const Rig small(tight);
  const Rig rig(tree_of("5", tight), random_model(), {}, drafting_with(small));
  std::size_t widest = 0;
  rig.backend->on_step = [&](const backend::Batch& batch) {
    const auto trees = std::ranges::count_if(batch.segments, [](const backend::Segment& segment) {
      return segment.stage == backend::Stage::generate && segment.rows.size() > 1;
    });
    widest = std::max<std::size_t>(widest, trees);
  };
  const std::vector<Token> prompt{4, 5, 6};
  EXPECT_TRUE(std::ranges::equal(engine::generate_many(rig.runtime, prompt, 3, {}),
                                 engine::generate_many(Rig(tight).runtime, prompt, 3, {}), same_answer));
  EXPECT_EQ(widest, 3U);
  rig.check_pages();
  small.check_pages();
}

TEST(Concurrency, SixteenRecyclingAnswersSampleOnSixtyFourThreads) {
  const std::vector<Token> prompt{4, 5, 6};
  const GenerateOptions options{.sampling = {.temperature = 0.5F, .top_p = 0.9F}, .max_tokens = 20};
  const Rig rig(tree_of("3", {{"threads", "64"}}), random_model(), {}, engine::recycling_drafters());
  EXPECT_TRUE(std::ranges::equal(engine::generate_many(rig.runtime, prompt, 16, options),
                                 engine::generate_many(Rig().runtime, prompt, 16, options), same_answer));
}

TEST(Speculation, AllocatesNothingOnceItsBuffersHaveGrown) {
  const Rig small(Options{{"weights", "q4"}, {"threads", "2"}});
  for (const MakeDrafter& drafter : {drafting_with(small), engine::recycling_drafters()}) {
    Rig rig(tree_of("8", {{"threads", "2"}}), random_model(), {}, drafter);
    std::vector<std::int64_t> counts;
    counts.reserve(400);
    GenerateOptions options{.max_tokens = 200};
    options.on_piece = [&](const Piece&) { counts.push_back(allocations()); };
    const std::vector<Token> prompt = rig.tokens(20);
    for (int run = 0; run < 2; ++run) rig.generate(prompt, options);
    EXPECT_EQ(counts[399], counts[210]);
  }
}

TEST(Speculation, EachPieceOfAnAcceptedRunHasItsOwnAlternatives) {
  const std::vector<Token> prompt{1, 2, 3};
  GenerateOptions options{.max_tokens = 20, .top_logprobs = 3};
  const Generation plain = Rig().generate(prompt, options);
  std::vector<Alternative> streamed;
  options.on_piece = [&](const Piece& piece) {
    std::ranges::copy(piece.alternatives, std::back_inserter(streamed));
  };
  const Rig rig(tree_of("10"), random_model(), {}, scripted(prompt, plain.tokens));
  EXPECT_GT(rig.generate(prompt, options).draft.accepted, 5);
  EXPECT_TRUE(std::ranges::equal(streamed, plain.alternatives, {}, &Alternative::token, &Alternative::token));
}

}  // namespace
}  // namespace octavo::testing
