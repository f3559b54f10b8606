// Gemma 4's assistant, which reads the model's own KV cache. tests/draft/test_assistant.py checks its logits.

#include "model/assistant.h"

#include "engine/allocations.h"
#include "engine/scripted_drafter.h"

namespace octavo::testing {
namespace {

class Assistant : public ::testing::Test {
 protected:
  static model::Model make_assistant(const model::Model& target) {
    model::ModelSpec spec = random_spec(20);
    spec.hidden_size = 24;
    spec.drafting_head = {.feature_size = target.spec.hidden_size,
                          .feature_norms = 1,
                          .feeds_normed_state = true,
                          .kind = model::HeadKind::assistant};
    return model::join_assistant(random_model(spec, 5), target, "the assistant");
  }

  Rig assisted(const Options& options) const { return Rig(options, target, {}, {}, &assistant); }

  // The logits of each of the assistant's passes while the sequence goes on.
  static std::vector<float> drafts_after(const Rig& rig, Sequence& sequence) {
    std::vector<float> all;
    rig.head_backend->on_step = [&](const backend::Batch& batch) {
      all.insert(all.end(), batch.logits.begin(), batch.logits.end());
    };
    sequence.generate({.max_tokens = 40});
    rig.head_backend->on_step = {};
    return all;
  }

  const model::Model target = random_model(random_shared_kv_spec(20));
  const model::Model assistant = make_assistant(target);
  const std::vector<Token> prompt = Rig().tokens(300);
};

TEST_F(Assistant, ChangesNoBitOfSeveralAnswersInATightPool) {
  const GenerateOptions options{.sampling = {.temperature = 0.6F}, .max_tokens = 60};
  const std::vector<Generation> plain = engine::generate_many(Rig({}, target).runtime, prompt, 3, options);
  for (const char* chunk : {"3", "0"}) {
    const Rig rig = assisted(tree_of("20", {{"chunk", chunk}, {"cache_memory", "100K"}}));
    const std::vector<Generation> answers = engine::generate_many(rig.runtime, prompt, 3, options);
    EXPECT_TRUE(std::ranges::equal(answers, plain, same_answer)) << chunk;
    EXPECT_GT(answers[0].draft.accepted + answers[1].draft.accepted + answers[2].draft.accepted, 0);
    rig.check_pages();
  }
}

TEST_F(Assistant, DraftsTheSameAfterAPrefixHitARewindOrEvictedWindows) {
  const Rig fresh = assisted(tree_of("12"));
  Sequence first = fresh.sequence(prompt);
  const std::vector<float> expected = drafts_after(fresh, first);
  EXPECT_GT(expected.size(), 40U * kVocabulary);

  const Rig tight = assisted(tree_of("12", {{"cache_memory", "160K"}, {"prefill.chunk", "7"}}));
  for (int turn = 0; turn < 2; ++turn) {
    Sequence sequence = tight.sequence(prompt);
    EXPECT_TRUE(alike(drafts_after(tight, sequence), expected));
    sequence.rewind(static_cast<int>(prompt.size()));
    EXPECT_TRUE(alike(drafts_after(tight, sequence), expected));
  }
  EXPECT_GT(tight.backend->discards, 0);
}

TEST_F(Assistant, TakesNoCacheAndRunsNoPrefill) {
  const Rig rig = assisted(tree_of("4"));
  EXPECT_EQ(rig.runtime->layout().page_bytes(), Rig({}, target).runtime->layout().page_bytes());
  rig.backend->on_step = [](const backend::Batch& batch) { EXPECT_TRUE(batch.tap_layers.empty()); };
  int passes = 0;
  rig.head_backend->on_step = [&](const backend::Batch&) { ++passes; };
  rig.generate(prompt, {.max_tokens = 1});
  EXPECT_EQ(passes, 0);
  rig.generate(std::span(prompt).first(1), {.max_tokens = 4});
  EXPECT_GT(passes, 0);
}

TEST_F(Assistant, AllocatesNothingOnceItsBuffersHaveGrown) {
  const Rig rig = assisted(tree_of("8", {{"threads", "2"}}));
  std::vector<std::int64_t> counts;
  counts.reserve(400);
  GenerateOptions options{.max_tokens = 200};
  options.on_piece = [&](const Piece&) { counts.push_back(allocations()); };
  for (int run = 0; run < 2; ++run) rig.generate(std::span(prompt).first(37), options);
  EXPECT_EQ(counts[399], counts[210]);
}

}  // namespace
}  // namespace octavo::testing
