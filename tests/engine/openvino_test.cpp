// What the OpenVINO backend promises beyond the engine's other tests. The oracle is the CPU backend.

#include <thread>

#include "engine/rig.h"
#include "formats/json.h"
#include "support/latch.h"

namespace octavo::testing {
namespace {

using formats::Json;
using Ints = std::vector<int>;

constexpr int kChunk = 40;
constexpr int kPage = 16;
constexpr int kSlotBytes = 2 * 2 * 32 * 4;

// An NPU's tiers start at 1,024 tokens, and so do the blocks of its KV cache.
bool has_npu_tiers() { return tested_device().starts_with("NPU"); }
int low_tier(int tokens) { return has_npu_tiers() ? 1024 : tokens; }

class OpenVino : public ::testing::Test {
 protected:
  void SetUp() override {
    ASSERT_FALSE(is_exact()) << "set OCTAVO_TEST_DEVICE, or leave this suite out";
    model.spec.context = 4096;
  }

  Rig rig_with(Options options = {}) const {
    options.values.insert({{"chunk", std::to_string(kChunk)}, {"cache_memory", "64M"}});
    return Rig(on_openvino(options), model);
  }

  static Json report(const Rig& rig) { return Json::parse(rig.runtime->backend_report()); }
  static std::int64_t counter(const Rig& rig, const std::string& name) {
    return report(rig)["cache"][name + "_bytes"];
  }

  model::Model model = random_model();
};

TEST_F(OpenVino, LogitsAreTheCpuBackendsAtEveryLengthAndForAShortPromptAfterALongOne) {
  Rig rig = rig_with();
  for (const int size : {1, kChunk - 1, kChunk, kChunk + 1, 3000, 5}) {
    Sequence sequence = rig.sequence(rig.tokens(size));
    EXPECT_TRUE(rig.is_fresh(sequence)) << size;
    sequence.generate({.max_tokens = 2});
    EXPECT_TRUE(rig.is_fresh(sequence)) << size;
  }
}

TEST_F(OpenVino, NoPastIsCopiedFromPrefillToGenerationOrBetweenTiers) {
  for (const auto& [hint, prompt, tiers] :
       {std::tuple("FAST_COMPILE", 45, has_npu_tiers() ? Ints{1024} : Ints{16, 48, 64, 96}),
        std::tuple("BEST_PERF", 1000, Ints{1024, has_npu_tiers() ? 1536 : 2048})}) {
    Rig rig = rig_with({{"GENERATE_HINT", hint}});
    Sequence sequence = rig.sequence();
    sequence.append(rig.tokens(prompt));
    const Generation answer = sequence.generate({.max_tokens = 40});
    const Rig cpu(Options{{"backend", "cpu"}, {"weights", "native"}, {"kv", "f32"}}, model);
    EXPECT_TRUE(alike(answer.logprobs, engine::score(cpu.runtime, sequence.tokens(), prompt).logprobs))
        << hint;
    EXPECT_EQ(report(rig)["generate"]["tiers"], Json(tiers));
    EXPECT_EQ(counter(rig, "written"), (prompt + 39) * kSlotBytes);
    for (const char* name : {"copied", "compacted", "converted"}) EXPECT_EQ(counter(rig, name), 0) << name;

    sequence.reorder(Ints{1}, Ints{2});
    EXPECT_GT(counter(rig, "copied"), 0);
  }
}

TEST_F(OpenVino, AShortChatRunsInALowTierWhateverElseIsCached) {
  Rig rig = rig_with();
  std::vector<Token> first = rig.tokens(600);
  rig.generate(first, {.max_tokens = 1});
  rig.generate(rig.tokens(300), {.max_tokens = 1});
  for (const int shared : {0, 40}) {
    std::vector<Token> prompt(first.begin(), first.begin() + shared);
    for (const Token token : rig.tokens(50 - shared)) prompt.push_back(token);
    const std::int64_t before = counter(rig, "compacted");
    rig.generate(prompt, {.max_tokens = 10});
    EXPECT_EQ(report(rig)["generate"]["last_tier"], low_tier(64));
    EXPECT_GT(counter(rig, "compacted"), before);
    EXPECT_LE(counter(rig, "compacted") - before, 2 * 64 * kSlotBytes);
  }
  const int written = rig.backend->written_rows;
  Sequence moved = rig.sequence(first);
  EXPECT_TRUE(rig.is_fresh(moved));
  EXPECT_EQ(rig.backend->written_rows, written);
}

TEST_F(OpenVino, ASlidingWindowRunsInALowTierHoweverLongTheSequence) {
  for (model::LayerSpec& layer : model.spec.layers) layer.attention().window = 20;
  Rig rig = rig_with();
  Sequence sequence = rig.sequence(rig.tokens(1200));
  sequence.generate({.max_tokens = 40});
  EXPECT_TRUE(rig.is_fresh(sequence));
  for (const char* stage : {"prefill", "generate"})
    EXPECT_LE(report(rig)[stage]["tiers"].back(), low_tier(6 * kPage));
}

TEST_F(OpenVino, RequestsThatTakeTurnsDoNotPushEachOtherAbout) {
  Rig rig = rig_with();
  engine::generate_many(rig.runtime, rig.tokens(2 * kPage), 3, {.max_tokens = 40});
  EXPECT_EQ(counter(rig, "compacted") + counter(rig, "copied"), 0);
}

TEST_F(OpenVino, TwoFirstRequestsAtOnceCommitOnlyTheirOwnPages) {
  Rig rig = rig_with({{"page_tokens", "64"}, {"cache_memory", "1G"}, {"generate.hint", "best_perf"}});
  EXPECT_EQ(counter(rig, "committed"), 0);
  Latch start(2);
  const std::array prompts{rig.tokens(50), rig.tokens(100)};
  std::array<Generation, 2> answers;
  const auto ask = [&](int i) {
    start.arrive_and_wait();
    answers[i] = rig.generate(prompts[i], {.max_tokens = 4});
  };
  { const std::jthread one(ask, 0), other(ask, 1); }
  EXPECT_GE(counter(rig, "committed"), 156 * kSlotBytes);
#ifdef _WIN32
  EXPECT_LE(counter(rig, "committed"),
            1024 * kSlotBytes);  // There even reading takes memory, and the graph reads its tier.
#else
  EXPECT_LE(counter(rig, "committed"), low_tier(4 * 64) * kSlotBytes);
#endif
  for (int i = 0; i < 2; ++i)
    EXPECT_TRUE(alike(answers[i].logprobs[0], rig.generate(prompts[i], {.max_tokens = 1}).logprobs[0]));
}

TEST_F(OpenVino, EveryTokensFeaturesMatchUnchunkedPrefillAlsoAfterGeneration) {
  Rig chunked = rig_with();
  const Rig whole = rig_with({{"PREFILL_HINT", "STATIC"}, {"chunk", "0"}});
  const Ints layers{0, 1, 2};
  for (const int size : {2 * kChunk + 7, 5 * kChunk + 1, kChunk - 9}) {
    const std::vector<Token> prompt = chunked.tokens(size);
    Sequence sequence = chunked.sequence();
    const std::vector<float> features = sequence.append(prompt, layers);
    const int steps = whole.backend->steps;
    EXPECT_TRUE(alike(features, whole.sequence().append(prompt, layers))) << size;
    EXPECT_TRUE(alike(features, chunked.plain.run(0, prompt, false, layers).features)) << size;
    EXPECT_EQ(whole.backend->steps, steps + 1);
    EXPECT_GE(report(whole)["prefill"]["rows"], size);
    sequence.generate({.max_tokens = 5});
  }
}

TEST_F(OpenVino, TrimFreesTheMemoryOfTheKvCache) {
  Rig rig = rig_with();
  const std::vector<Token> prompt = rig.tokens(300);
  const Generation before = rig.generate(prompt, {.max_tokens = 3});
  EXPECT_GT(counter(rig, "committed"), 0);
  rig.runtime->trim();
  if (tested_device() == "CPU") {
    EXPECT_EQ(counter(rig, "committed"), 0);
  }
  EXPECT_TRUE(same_answer(rig.generate(prompt, {.max_tokens = 3}), before));
}

TEST_F(OpenVino, TheLayoutFollowsTheOptions) {
  for (const auto& [page, type, bytes] : {std::tuple(48, "f16", 2), std::tuple(256, "f32", 4)}) {
    Rig rig = rig_with({{"page_tokens", std::to_string(page)}, {"kv", type}});
    const backend::LayerGroup& group = rig.runtime->layout().groups.front();
    EXPECT_EQ(rig.runtime->layout().page_tokens, page);
    EXPECT_EQ(group.element_type, type);
    EXPECT_EQ(group.page_bytes, page * kSlotBytes / 4 * bytes);
    EXPECT_EQ(rig.runtime->capacity_tokens(), (64 << 20) / group.page_bytes * page);
    Sequence sequence = rig.sequence(rig.tokens(300));
    EXPECT_TRUE(alike(sequence.logits(), rig.plain.last_logits(sequence.tokens()), 10));
  }
}

TEST_F(OpenVino, ThePadTokenChangesNoBit) {
  const std::vector<Token> prompt = Rig(Options{{"backend", "cpu"}}).tokens(kChunk + 9);
  std::vector<Generation> answers;
  for (const char* pad : {"0", "66"}) {
    const Rig rig = rig_with({{"NPUW_LLM_PAD_TOKEN_ID", pad}, {"generate.chunk", "4"}});
    answers.push_back(rig.generate(prompt, {.max_tokens = 8}));
    EXPECT_EQ(report(rig)["backend"]["pad_token_id"], std::stoi(pad));
  }
  EXPECT_EQ(answers[0].logprobs, answers[1].logprobs);
  EXPECT_TRUE(refuses("tokens are 0 to 66", [&] { rig_with({{"PAD_TOKEN_ID", "67"}}); }));
}

TEST_F(OpenVino, StagesWithDifferentLayoutsConvertEachRowOnceBeforeTheSecondToken) {
  Rig rig = rig_with({{"generate.kv", "f16"}});
  EXPECT_EQ(rig.runtime->layout().groups.front().element_type, "f32+f16");
  Ints converted_rows;
  GenerateOptions options{.max_tokens = 4};
  options.on_piece = [&](const Piece&) {
    converted_rows.push_back(static_cast<int>(counter(rig, "converted") / (kSlotBytes / 2)));
  };
  Sequence sequence = rig.sequence(rig.tokens(90));
  sequence.generate(options);
  EXPECT_EQ(converted_rows, (Ints{90, 91, 92, 93}));

  const ScratchFolder folder;
  sequence.append(rig.tokens(30));
  EXPECT_EQ(counter(rig, "converted"), 124 * kSlotBytes / 2);
  sequence.save(folder.path / "saved");
  Rig other = rig_with({{"generate.kv", "f16"}});
  Sequence loaded = other.sequence();
  loaded.load(folder.path / "saved");
  for (const int more : {1, 30}) {
    loaded.append(rig.tokens(more));
    EXPECT_TRUE(alike(loaded.logits(), rig.plain.last_logits(loaded.tokens()), 10));
  }
  EXPECT_EQ(other.backend->written_rows, 31);
}

TEST_F(OpenVino, AReorderedSequenceOfTheCpuBackendLoadsItsSlots) {
  const ScratchFolder folder;
  Rig cpu(Options{{"backend", "cpu"}, {"weights", "native"}, {"kv", "f32"}}, model);
  Sequence original = cpu.sequence(cpu.tokens(50));
  original.reorder(Ints{3, 45}, Ints{45, 3});
  original.save(folder.path / "saved");
  Sequence loaded = rig_with().sequence();
  loaded.load(folder.path / "saved");
  EXPECT_TRUE(alike(loaded.logits(), original.logits()));
}

}  // namespace
}  // namespace octavo::testing
