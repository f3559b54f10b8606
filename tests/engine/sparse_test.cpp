#include <numeric>

#include "engine/rig.h"

namespace octavo::testing {
namespace {

const GenerateOptions kShort{.max_tokens = 3};
const GenerateOptions kDense{.max_tokens = 3, .dense = true};

Options sparse(Options options = {}) {
  options.values.insert({{"backend", "cpu"},
                         {"sparse", "xattention"},
                         {"sparse_threshold", "0.3"},
                         {"sparse_min_prompt", "100"},
                         {"sparse_tail", "20"}});
  return options;
}

Generation densely(std::span<const Token> prompt, const model::Model& model = random_model()) {
  return Rig(Options{{"backend", "cpu"}}, model).generate(prompt, kShort);
}

std::vector<Token> tokens(int count) {
  std::mt19937 random(count);
  return random_tokens(random, count, kVocabulary);
}

TEST(Sparse, ThresholdOneAndAShortPromptGiveTheDenseBits) {
  for (const int size : {99, 290}) {
    const Generation answer =
        Rig(size < 100 ? sparse() : sparse({{"sparse_threshold", "1"}})).generate(tokens(size), kShort);
    EXPECT_TRUE(answer.logprobs == densely(tokens(size)).logprobs && answer.density == 1) << size;
  }
}

TEST(Sparse, AColdPromptGetsTheSameBitsInAnyChunksAndAgainFromTheCache) {
  for (const char* kv : {"f16", "q8"}) {
    const Generation whole = Rig(sparse({{"chunk", "0"}, {"kv", kv}})).generate(tokens(200), kShort);
    EXPECT_LT(whole.density, 0.9);
    EXPECT_NE(whole.logprobs, densely(tokens(200)).logprobs);
    for (const char* chunk : {"1", "16", "50"}) {
      const Rig rig(sparse({{"chunk", chunk}, {"kv", kv}, {"threads", "2"}}));
      const Generation cold = rig.generate(tokens(200), kShort);
      const Generation warm = rig.generate(tokens(200), kShort);
      EXPECT_TRUE(cold.logprobs == whole.logprobs && cold.density == whole.density) << chunk;
      EXPECT_TRUE(warm.logprobs == whole.logprobs && warm.cached_tokens == 200) << chunk;
    }
  }
}

TEST(Sparse, TheTailIsDenseAlsoWhereALongerPromptWasSparse) {
  const Rig rig(sparse());
  const std::vector<Token> longer = tokens(250);
  const auto shorter = std::span(longer).first(170);
  rig.generate(longer, kShort);
  const Generation answer = rig.generate(shorter, kShort);
  EXPECT_EQ(answer.cached_tokens, (170 - 20) / 16 * 16);
  EXPECT_EQ(answer.density, 1);
  EXPECT_EQ(answer.logprobs, Rig(sparse()).generate(shorter, kShort).logprobs);
  for (const std::span<const Token> prompt :
       {std::span<const Token>(longer), std::span<const Token>(shorter)})
    EXPECT_EQ(rig.generate(prompt, kShort).cached_tokens, std::ssize(prompt));
}

TEST(Sparse, ItGoesOnFromADensePrefixWhichStaysExact) {
  const Rig rig(sparse());
  const std::vector<Token> prompt = tokens(250);
  rig.generate(std::span(prompt).first(70), {.max_tokens = 1});
  const Generation answer = rig.generate(prompt, kShort);
  EXPECT_TRUE(answer.cached_tokens == 70 && answer.density < 0.9);
  const Generation dense = rig.generate(prompt, kDense);
  EXPECT_EQ(dense.cached_tokens, 80);  // The page in which the dense prefix ended is dense too.
  EXPECT_EQ(dense.logprobs, densely(prompt).logprobs);
}

TEST(Sparse, ThePoolTheBudgetAndTheDiskFollowTheBlockAndNoSparsePageServesADenseRequest) {
  for (const int block : {16, 32, 256}) {
    const ScratchFolder folder;
    const std::string size = std::to_string(block);
    const Options options =
        sparse({{"sparse_block", size}, {"page_tokens", size}, {"disk_cache", folder.path.string()}});
    const std::vector<Token> prompt = tokens(std::max(150, block + 40));
    const int pages = (static_cast<int>(prompt.size()) + block - 1) / block;
    const Rig rig(options);
    EXPECT_EQ(rig.runtime->layout().page_tokens, block);
    EXPECT_EQ(rig.runtime->sizes().pages, (1 << 20) / (224 * block));
    const Generation first = rig.generate(prompt, {.max_tokens = 1});
    EXPECT_EQ(std::distance(std::filesystem::directory_iterator(folder.path), {}), pages);

    const Generation restarted = Rig(options).generate(prompt, {.max_tokens = 1});
    EXPECT_TRUE(restarted.cached_tokens == std::ssize(prompt) && restarted.logprobs == first.logprobs);
    Options other = options;
    other.values["sparse_threshold"] = "0.4";
    EXPECT_EQ(Rig(other).generate(prompt, {.max_tokens = 1}).cached_tokens, 0);
    const Generation dense = rig.generate(prompt, kDense);
    EXPECT_TRUE(dense.cached_tokens == 0 && dense.logprobs == densely(prompt).logprobs) << block;
    rig.check_pages();
  }
}

TEST(Sparse, ASequenceGivesUpItsSparsePagesForADenseCallAlsoAfterItWasSaved) {
  const ScratchFolder folder;
  Rig rig(sparse());
  Sequence sequence = rig.sequence(tokens(200));
  EXPECT_FALSE(rig.is_fresh(sequence));
  sequence.save(folder.path / "saved");
  for (const bool is_sparse : {true, false}) {
    Rig other(is_sparse ? sparse() : Options{{"backend", "cpu"}});
    Sequence loaded = other.sequence();
    loaded.load(folder.path / "saved");
    EXPECT_EQ(std::ranges::equal(loaded.logits(), sequence.logits()), is_sparse);
    EXPECT_EQ(other.backend->written_rows, is_sparse ? 200 - 176 : 200);
    EXPECT_EQ(loaded.generate(kDense).logprobs, densely(tokens(200)).logprobs);
  }
  sequence.rewind(90);
  EXPECT_TRUE(rig.is_fresh(sequence));
}

TEST(Sparse, InAnyMixOfRequestsInATightPoolTheDenseOnesAreExact) {
  const model::Model model = random_model(20);
  const model::Model head = random_head(model);
  Rig rig(sparse({{"cache_memory", "300K"}, {"chunk", "40"}}), model, {}, {}, &head);
  std::vector<Token> text = tokens(200);
  for (int i = 0; i < 40; ++i) {
    if (i % 4 == 0) text[rig.random() % 200] = static_cast<Token>(i);
    const auto prompt = std::span(text).first(60 + rig.random() % 140);
    const bool dense = rig.random() % 3 == 0;
    const Generation answer = engine::generate_many(rig.runtime, prompt, 2, dense ? kDense : kShort).front();
    if (dense || prompt.size() < 100) {
      ASSERT_EQ(answer.logprobs, densely(prompt, model).logprobs) << i;
    }
    rig.check_pages();
  }
}

TEST(Sparse, WhatIsAcceptedAfterARewindIsDense) {
  const Rig rig(sparse());
  Sequence sequence = rig.sequence(tokens(200));
  sequence.reset();
  std::vector<int> chain(41);
  std::iota(chain.begin(), chain.end(), -1);
  sequence.append_tree(tokens(40), std::span(chain).first(40));
  sequence.accept(std::span(chain).last(40));
  const Generation answer = rig.generate(tokens(40), kDense);
  EXPECT_EQ(answer.cached_tokens, 40);
  EXPECT_EQ(answer.logprobs, densely(tokens(40)).logprobs);
}

}  // namespace
}  // namespace octavo::testing
