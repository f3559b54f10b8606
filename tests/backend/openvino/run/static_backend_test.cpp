#include "backend/openvino/run/static_backend.h"

#include <gtest/gtest.h>

#include <numeric>

#include "model/fingerprint.h"
#include "support/backend_contract.h"
#include "support/helpers.h"

namespace octavo::openvino {
namespace {

testing::PlainCache cache_on(const model::Model& model, const Settings& settings) {
  return {model.spec, make_static_backend({model, settings, {}}, settings, {})};
}

TEST(StaticBackend, EachRowsQueriesAreScaledByItsOwnPosition) {
  const StageSettings stage{.rows = 32, .kv = KvType::f32};
  const Settings settings{.prefill = stage, .generate = stage, .weights = WeightMode::f32};
  testing::expect_queries_scaled_by_position(
      [&](const model::Model& model) { return cache_on(model, settings); });
}

// The batch takes two slices, and the stages have a pool each.
TEST(StaticBackend, APassMayPauseChangeThreadsOrBeAbandoned) {
  const model::Model model = testing::random_model(20);
  const Settings settings{.prefill = {.rows = 16}, .generate = {.kv = KvType::f32}, .page_tokens = 16};
  testing::expect_resumable_passes([&] { return cache_on(model, settings); }, 2 * model.spec.layer_count());
}

// Prefill's graphs are fitted to each prompt, so they are replaced while the other thread reads.
TEST(StaticBackend, AnotherThreadMayAskForTheReportDuringAPassOrACompilation) {
  const Settings settings{.prefill = {.rows = 0, .overrides = {{"PERF_COUNT", "YES"}}}};
  testing::PlainCache cache = cache_on(testing::random_model(), settings);
  testing::expect_reports_during_passes(cache);
  const formats::Json prefill = formats::Json::parse(cache.backend().report())["prefill"];
  EXPECT_EQ(prefill["rows"], 256);
  EXPECT_FALSE(prefill.at("profile_ms").empty());
}

TEST(StaticBackend, ProgressCountsEveryGraphOfTheStartAndNoLaterOne) {
  for (const bool one_graph : {false, true}) {
    std::vector<int> left;
    const Settings settings{.generate = {.one_graph = one_graph},
                            .page_tokens = 16,
                            .on_compile = [&](int done, int total) { left.push_back(total - done); }};
    testing::PlainCache cache = cache_on(testing::random_model(), settings);
    const formats::Json report = formats::Json::parse(cache.backend().report());
    std::vector<int> expected(report["prefill"]["graphs"].get<int>() +
                              report["generate"]["graphs"].get<int>() + 1);
    std::iota(expected.rbegin(), expected.rend(), 0);
    testing::expect_reports_during_passes(cache);
    EXPECT_EQ(left, expected);
  }
}

TEST(StaticBackend, TheFingerprintFollowsTheSpecAndEveryWeight) {
  const auto of_backend = [](const model::Model& model) {
    return cache_on(model, {}).backend().fingerprint();
  };
  const model::Model model = testing::random_model();
  const base::Digest usual = of_backend(model);
  EXPECT_NE(of_backend(testing::random_model(8)), usual);
  EXPECT_NE(of_backend(testing::random_model(0, 2)), usual);
  // Compiling a backend for each weight would take long.
  testing::expect_every_weight_counts(testing::random_head(model), [](const model::Model& some) {
    base::Hasher hasher;
    model::add_weights(hasher, some);
    return hasher.digest();
  });
}

// A trunk, and then a tree of candidates whose branches cross the borders of the slices.
std::vector<float> run_tree_and_go_on(testing::PlainCache cache) {
  constexpr int kTrunk = 21, kRows = 40;
  const std::size_t vocabulary = cache.spec().vocabulary_size;
  std::mt19937 random(1);
  std::vector<backend::Row> rows(kRows);
  for (int i = 0; i < kRows; ++i) {
    const int parent = i <= kTrunk ? i - 1 : std::max(kTrunk - 1, i - 3);
    rows[i] = {static_cast<Token>(random() % vocabulary), parent < 0 ? 0 : rows[parent].position + 1, parent,
               false, true};
  }
  std::vector<float> logits((kRows + 1) * vocabulary);
  backend::Segment segment{backend::Stage::prefill, cache.pages(), 0, rows};
  segment.state = {.after = 0, .rows = kTrunk};
  cache.backend().forward({{&segment, 1}, std::span(logits).first(kRows * vocabulary)});
  if (cache.spec().is_recurrent()) cache.backend().accept_candidates(0, std::array{0});
  const backend::Row next{.token = 5, .position = kTrunk + 1, .wants_logits = true};
  segment = {.stage = backend::Stage::generate,
             .pages = cache.pages(),
             .past = kTrunk + 1,
             .rows = {&next, 1},
             .state = {0, 0, 1}};
  cache.backend().forward({{&segment, 1}, std::span(logits).last(vocabulary)});
  return logits;
}

TEST(StaticBackend, EveryOperationAgreesWithTheCpuBackendHoweverTheModelIsCut) {
  const Properties exact{{"DYNAMIC_QUANTIZATION_GROUP_SIZE", "0"}};
  Properties npuw{{"NPU_USE_NPUW", "YES"}, {"NPUW_DEVICES", "CPU"}, {"NPUW_ONLINE_PIPELINE", "NONE"}};
  npuw.insert(exact.begin(), exact.end());
  for (const model::ModelSpec& spec :
       {testing::random_recurrent_spec(12), testing::random_shared_kv_spec(12)}) {
    const model::Model model = testing::random_model(spec);
    const std::vector<float> expected =
        run_tree_and_go_on({model, cpu::Settings{.weights = WeightMode::native, .kv = cpu::KvType::f32}});
    for (const StageSettings& stage :
         {StageSettings{.rows = 8, .kv = KvType::f32, .overrides = exact},
          StageSettings{.rows = 24, .one_graph = true, .kv = KvType::f32, .overrides = exact},
          StageSettings{.device = "NPU", .rows = 8, .kv = KvType::f32, .overrides = npuw},
          StageSettings{.device = "NPU", .rows = 24, .kv = KvType::f32, .overrides = npuw}}) {
      const std::vector<float> ours = run_tree_and_go_on(cache_on(
          model, {.prefill = stage, .generate = stage, .weights = WeightMode::f32, .page_tokens = 16}));
      for (std::size_t i = 0; i < ours.size(); ++i)
        ASSERT_NEAR(ours[i], expected[i], 1e-3) << stage.device << stage.rows << " " << i;
    }
  }
}

}  // namespace
}  // namespace octavo::openvino
