// The three promises, for a model with recurrent layers. interleaving_test.cpp has its random operations.

#include "engine/allocations.h"
#include "engine/scripted_drafter.h"
#include "engine/speculation/model_drafter.h"

namespace octavo::testing {
namespace {

constexpr Token kEndOfMessage = kVocabulary - 1;
constexpr int kMostRerun = 64;

std::vector<Token> joined(std::initializer_list<std::vector<Token>> parts) {
  std::vector<Token> all;
  for (const std::vector<Token>& part : parts) all.insert(all.end(), part.begin(), part.end());
  return all;
}

// Chats with the default size of a page, and room for some dozens of states.
class RecurrentChat : public ::testing::Test {
 protected:
  static Options roomy(Options options = {}) {
    options.values.insert({{"page_tokens", "32"}, {"cache_memory", "4M"}});
    return options;
  }

  std::vector<Token> text(int count) { return random_tokens(random, count, kEndOfMessage); }
  std::vector<Token> message(int count) { return joined({text(count), {kEndOfMessage}}); }

  // Checks the answer against a fresh run, and that at most kMostRerun tokens besides the new ones ran.
  std::vector<Token> ask(const Rig& on, const std::vector<Token>& prompt, int new_tokens, int length = 5) {
    const GenerateOptions options{.max_tokens = length, .ignore_end_tokens = true};
    const int before = on.backend->written_rows + on.backend->rerun_rows;
    const Generation answer = on.generate(prompt, options);
    const int computed = on.backend->written_rows + on.backend->rerun_rows - before - (length - 1);
    EXPECT_LE(computed, new_tokens + kMostRerun);
    EXPECT_NEAR(answer.prompt_tokens - answer.cached_tokens, computed, 1);  // The last token always runs.
    EXPECT_TRUE(same_answer(answer, Rig(roomy(), model).generate(prompt, options)));
    on.check_pages();
    return answer.tokens;
  }

  std::mt19937 random{3};
  model::Model model = random_model(random_recurrent_spec());
  Rig rig{roomy(), model, {kEndOfMessage}};
  std::vector<Token> system = message(150), question = message(100), header = text(3);
  std::vector<Token> first_turn = joined({system, question, header});
};

TEST_F(RecurrentChat, ATurnAfterAWholeAnswerOrAfterDroppedThinkingComputesLittleAgain) {
  const std::vector<Token> answer = ask(rig, first_turn, 255, 200);
  ask(rig, joined({first_turn, answer, message(20), header}), 25);
  const std::vector<Token> without_thinking(answer.end() - 30, answer.end());
  ask(rig, joined({first_turn, without_thinking, message(20), header}), 54);
}

TEST_F(RecurrentChat, AnEditedLastMessageAndARepeatedPromptComputeLittleAgain) {
  const std::vector<Token> history = joined({system, question, message(90)});
  ask(rig, joined({history, message(100), header}), 447);
  const std::vector<Token> edited = joined({history, message(100), header});
  ask(rig, edited, 104);
  ask(rig, edited, 0);
}

TEST_F(RecurrentChat, AgentsShareTheStateAfterTheirSystemPrompt) {
  ask(rig, joined({system, question, message(90), message(80), header}), 427);
  for (int agent = 0; agent < 20; ++agent) ask(rig, joined({system, message(70), header}), 74);
}

TEST_F(RecurrentChat, WherePromptsPartWithoutASnapshotTheGapIsReportedAndThenKept) {
  const Rig whole(roomy({{"chunk", "256"}}), model, {kEndOfMessage});  // A chunk's end may get a snapshot.
  const std::vector<Token> shared = text(200);
  whole.generate(joined({shared, text(100)}), {.max_tokens = 1});
  const Generation second =
      whole.generate(joined({shared, {kEndOfMessage - 1, 0}, text(98)}), {.max_tokens = 1});
  EXPECT_EQ(second.replayed_tokens, 200);
  EXPECT_EQ(second.cached_tokens, 0);
  ask(whole, joined({shared, text(100)}), 100);
}

TEST_F(RecurrentChat, StatesOutliveTheRuntimeOnDiskAndADamagedOneIsAMiss) {
  const ScratchFolder disk;
  const auto restart = [&] {
    return Rig(roomy({{"disk_cache", disk.path.string()}}), model, {kEndOfMessage});
  };
  const std::vector<Token> answer = ask(restart(), first_turn, 255, 200);
  ask(restart(), first_turn, 0);
  ask(restart(), joined({first_turn, answer, message(20), header}), 25);
  ask(restart(), joined({system, message(70), header}), 74);
  EXPECT_EQ(restart().generate(first_turn, {.max_tokens = 1, .cache_salt = "other"}).cached_tokens, 0);

  for (const auto& file : std::filesystem::directory_iterator(disk.path)) {
    std::string bytes = read_file(file);
    if (bytes.size() < rig.backend->layout().state_bytes) continue;
    bytes[bytes.size() / 2] ^= 1;
    write_file(file, bytes);
  }
  const Generation repaired = restart().generate(first_turn, {.max_tokens = 5});
  EXPECT_EQ(repaired.replayed_tokens, 254);
  EXPECT_TRUE(same_answer(repaired, rig.generate(first_turn, {.max_tokens = 5})));
  ask(restart(), first_turn, 0);
}

TEST_F(RecurrentChat, ASavedSequenceGoesOnFromItsState) {
  const ScratchFolder folder;
  Sequence saved = rig.sequence(first_turn);
  saved.generate({.max_tokens = 100, .ignore_end_tokens = true});
  saved.save(folder.path / "saved");
  for (const char* page_tokens : {"32", "16", "48"}) {
    Rig other(roomy({{"page_tokens", page_tokens}}), model);
    Sequence loaded = other.sequence();
    loaded.load(folder.path / "saved");
    EXPECT_TRUE(other.is_fresh(loaded));
    EXPECT_LE(other.backend->written_rows + other.backend->rerun_rows,
              page_tokens == std::string("48") ? 355 : 33);
  }
}

// The head's KV at a slot depends on the features of the token before, which only the state can give after a
// hit.
TEST_F(RecurrentChat, AHeadDraftsTheSameAfterAHitInMemoryOrOnDisk) {
  const ScratchFolder disk;
  const model::Model head = random_head(model);
  const std::vector<Token> shared = message(95), prompt = joined({shared, {0}, message(30), header});
  const auto drafts = [&](const Rig& on, int cached) {
    std::vector<float> logits;
    on.head_backend->on_step = [&](const backend::Batch& batch) {
      logits.insert(logits.end(), batch.logits.begin(), batch.logits.end());
    };
    EXPECT_EQ(on.generate(prompt, {.max_tokens = 10, .ignore_end_tokens = true}).cached_tokens, cached);
    return logits;
  };
  const auto start = [&](const Options& options) {
    return Rig(tree_of("4", roomy(options)), model, {kEndOfMessage}, {}, &head);
  };
  const std::vector<float> fresh = drafts(start({}), 0);
  ASSERT_FALSE(fresh.empty());
  const Rig warm = start({}), writer = start({{"disk_cache", disk.path.string()}});
  for (const Rig* each : {&warm, &writer})
    each->generate(joined({shared, {1}, message(50)}), {.max_tokens = 1});
  EXPECT_TRUE(alike(drafts(warm, 96), fresh));
  EXPECT_TRUE(alike(drafts(start({{"disk_cache", disk.path.string()}}), 96), fresh));
}

TEST(Recurrent, RewindingToAnyTokenGivesTheBitsOfAFreshRun) {
  Rig rig({}, random_model(random_recurrent_spec()));
  Sequence sequence = rig.sequence(rig.tokens(70));
  for (int size = 70; size > 0; --size) {
    sequence.rewind(size);
    ASSERT_TRUE(rig.is_fresh(sequence)) << size;
  }
}

TEST(Recurrent, NoDrafterChunkOrThreadCountChangesABit) {
  const model::Model model = random_model(random_recurrent_spec());
  const std::vector<Token> prompt = Rig().tokens(45);
  const GenerateOptions options{.sampling = {.temperature = 0.4F}, .max_tokens = 60};
  const Generation plain = Rig({}, model).generate(prompt, options);
  const Rig small({}, model);
  const MakeDrafter twin = [&](const engine::DraftContext&) {
    return std::make_unique<engine::ModelDrafter>(small.runtime, kVocabulary);
  };
  for (const auto& [chunk, threads] : {std::pair("3", "1"), {"7", "3"}, {"0", "2"}}) {
    const auto accepted =
        [&, given = Options{{"chunk", chunk}, {"threads", threads}}](const MakeDrafter& drafter) {
          Rig rig(tree_of("8", given), model, {}, drafter);
          Sequence sequence = rig.sequence(prompt);
          const Generation answer = sequence.generate(options);
          EXPECT_EQ(rig.backend->rerun_rows, 45 % 16);  // Only the prompt's last page, for its logits.
          EXPECT_TRUE(same_answer(answer, plain) && rig.is_fresh(sequence));
          rig.check_pages();
          return answer.draft.accepted;
        };
    EXPECT_GE(accepted(scripted(prompt, plain.tokens)), 25);
    EXPECT_EQ(accepted(scripted(prompt, plain.tokens, 1)), 0);
    EXPECT_GT(accepted(twin), 5);
  }
}

TEST(Recurrent, MoreSamplesThanStatesAllFinishWithinTheBudget) {
  const model::Model model = random_model(random_recurrent_spec());
  Rig rig(Options{{"cache_memory", "300K"}}, model);
  const engine::CacheSizes& sizes = rig.runtime->sizes();
  const backend::Layout& layout = rig.backend->layout();
  ASSERT_LT(sizes.states, 16);
  EXPECT_LE(sizes.states * layout.state_bytes + sizes.pages * layout.page_bytes(),
            *rig.settings.cache_memory);
  const std::vector<Token> prompt = rig.tokens(50);
  EXPECT_TRUE(std::ranges::equal(
      engine::generate_many(rig.runtime, prompt, 16, {.max_tokens = 20}),
      engine::generate_many(Rig({}, model).runtime, prompt, 16, {.max_tokens = 20}), same_answer));
  rig.check_pages();
}

TEST(Recurrent, DecodingAllocatesNothing) {
  Rig rig(Options{{"threads", "2"}}, random_model(random_recurrent_spec()));
  std::vector<std::int64_t> counts;
  counts.reserve(200);
  GenerateOptions options{.max_tokens = 200};
  options.on_piece = [&](const Piece&) { counts.push_back(allocations()); };
  rig.generate(rig.tokens(20), options);
  ASSERT_EQ(counts.size(), 200U);
  EXPECT_EQ(counts.back(), counts.front());
}

TEST(Recurrent, WhatCannotBeDoneIsRefused) {
  const model::Model model = random_model(random_recurrent_spec());
  Rig rig({}, model);
  EXPECT_TRUE(refuses("cannot reorder",
                      [&] { rig.sequence(rig.tokens(9)).reorder(std::vector{1}, std::vector{2}); }));
  EXPECT_TRUE(refuses("recurrent states take", [&] { Rig(Options{{"cache_memory", "20K"}}, model); }));
}

}  // namespace
}  // namespace octavo::testing
