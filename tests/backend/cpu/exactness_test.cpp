#include <gtest/gtest.h>

#include "backend/cpu/instruction_set.h"
#include "support/plain_cache.h"
#include "support/random_model.h"

namespace octavo::cpu {
namespace {

using testing::PlainCache;

std::vector<float> in_chunks(PlainCache& cache, std::span<const Token> tokens, int chunk) {
  std::vector<float> logits;
  for (int past = 0; past < std::ssize(tokens); past += chunk) {
    const auto part = tokens.subspan(past, std::min<std::size_t>(chunk, tokens.size() - past));
    std::ranges::copy(cache.run(past, part).logits, std::back_inserter(logits));
  }
  return logits;
}

TEST(Exactness, ChunksThreadsAndPagesChangeNoBitInAnyPrecision) {
  std::mt19937 generator(1);
  const std::vector<Token> tokens = testing::random_tokens(generator, 275, 67);
  const model::Model model = testing::random_model(40);
  for (const WeightMode weights : {WeightMode::q8, WeightMode::q4, WeightMode::native}) {
    for (const KvType kv : {KvType::f16, KvType::f32, KvType::q8}) {
      const std::vector<float> whole = PlainCache(model, {weights, kv}).run(0, tokens).logits;
      for (const auto& [threads, page_tokens] : {std::pair(1, 16), std::pair(2, 256), std::pair(3, 32)}) {
        PlainCache cache(model, {weights, kv, page_tokens, "auto", threads, threads});
        for (const int chunk : {1, 7, 64, 275}) {
          ASSERT_TRUE(in_chunks(cache, tokens, chunk) == whole) << threads << " threads, chunk " << chunk;
        }
      }
    }
  }
}

TEST(Exactness, AWindowOfEightIsTheSameInEveryChunkAndOnEveryInstructionSet) {
  std::mt19937 generator(2);
  const std::vector<Token> tokens = testing::random_tokens(generator, 50, 67);
  const std::vector<float> fastest = PlainCache(testing::random_model(8), {}).run(0, tokens).logits;
  EXPECT_FALSE(PlainCache(testing::random_model(9), {}).run(0, tokens).logits == fastest);
  for (const InstructionSet& set : available_instruction_sets()) {
    PlainCache cache(testing::random_model(8), {.instruction_set = std::string(set.name)});
    const std::vector<float> whole = set.name == "portable" ? cache.run(0, tokens).logits : fastest;
    for (const int chunk : {1, 7, 8, 9, 16})
      EXPECT_TRUE(in_chunks(cache, tokens, chunk) == whole) << set.name;
  }
}

TEST(Exactness, EachNodeOfATreeHasTheBitsOfItsOwnPlainSequence) {
  std::mt19937 generator(3);
  const model::Model model = testing::random_model(10);
  PlainCache cache(model, {.prefill_threads = 2, .generate_threads = 2});
  PlainCache plain(model, {});
  std::vector<backend::PageId> pages(32);
  std::iota(pages.begin(), pages.end(), 0);
  const backend::PageTable table = pages;
  for (const int past : {0, 5, 32, 250}) {
    const std::vector<Token> prefix = testing::random_tokens(generator, past, 67);
    if (past > 0) cache.run(0, prefix);
    std::vector<backend::Row> rows;
    std::vector<std::vector<Token>> paths;
    for (int i = 0; i < 40; ++i) {
      const int parent = std::max(i - 1 - static_cast<int>(generator() % 3), -1);
      paths.push_back(parent < 0 ? prefix : paths[parent]);
      paths.back().push_back(static_cast<Token>(generator() % 67));
      rows.push_back({paths.back().back(), static_cast<int>(paths.back().size()) - 1, parent, false, true});
    }
    std::vector<float> logits(rows.size() * 67);
    const backend::Segment segment{backend::Stage::generate, table, past, rows};
    cache.backend().forward({{&segment, 1}, logits, {}});
    for (int i = 0; i < 40; i += past < 100 ? 1 : 13) {
      ASSERT_TRUE(plain.last_logits(paths[i]) ==
                  std::vector(logits.begin() + i * 67, logits.begin() + (i + 1) * 67))
          << past << " " << i;
    }
  }
}

// The past is made up, as computing it would take long. The longest has more spans than one wave takes.
TEST(Exactness, ThreadsThatShareOutTheSpansOfOneSequenceChangeNoBit) {
  model::Model model = testing::random_model(600);
  model.spec.context = 11'264;
  for (const auto& [kv, past, rows] : {std::tuple(KvType::f16, 1020, 7), std::tuple(KvType::q8, 900, 1),
                                       std::tuple(KvType::f16, 11'100, 24)}) {
    std::vector<std::vector<float>> logits;
    for (const int threads : {1, 3}) {
      std::mt19937 generator(4);
      PlainCache cache(model, {WeightMode::q8, kv, 32, "auto", threads, threads});
      cache.run(0, testing::random_tokens(generator, 50, 67));
      PlainCache::Slots slots = cache.slots(50);
      while (std::ssize(slots) < past) slots.push_back(slots[generator() % 50]);
      cache.set_slots(slots);
      logits.push_back(cache.run(past, testing::random_tokens(generator, rows, 67)).logits);

      const std::array<backend::Row, 3> tree{
          {{1, past, -1, false, true}, {2, past, -1, false, true}, {3, past + 1, 1, false, true}}};
      const backend::Segment segment{backend::Stage::generate, cache.pages(), past, tree};
      logits.emplace_back(3 * 67);
      cache.backend().forward({{&segment, 1}, logits.back()});
    }
    EXPECT_TRUE(logits[0] == logits[2] && logits[1] == logits[3]) << past;
  }
}

TEST(Exactness, TheFingerprintFollowsWhatChangesTheBitsAndNothingElse) {
  const auto of = [](const model::Model& model, const Settings& settings) {
    return make_backend(model, settings)->fingerprint();
  };
  const model::Model model = testing::random_model();
  const base::Digest usual = of(model, {});
  EXPECT_EQ(of(model, {.page_tokens = 64, .prefill_threads = 2}), usual);
  EXPECT_NE(of(model, {.weights = WeightMode::q4}), usual);
  EXPECT_NE(of(model, {.kv = KvType::f32}), usual);
  EXPECT_NE(of(model, {.kv = KvType::q8}), usual);
  EXPECT_NE(of(testing::random_model(8), {}), usual);
  EXPECT_NE(of(testing::random_model(0, 2), {}), usual);
  model::Model changed = model;
  changed.spec.rope.frequencies[3] *= 2;
  EXPECT_NE(of(changed, {}), usual);
  changed = model;
  changed.layers[1].k.bias[0] += 1;
  EXPECT_NE(of(changed, {}), usual);
}

}  // namespace
}  // namespace octavo::cpu
