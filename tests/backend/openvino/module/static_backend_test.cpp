#include <gtest/gtest.h>

#include <numeric>

#include "backend/openvino/openvino_backend.h"
#include "model/fingerprint.h"
#include "support/backend_contract.h"
#include "support/helpers.h"

namespace octavo::openvino {
namespace {

testing::PlainCache cache_on(const model::Model& model, const Settings& settings) {
  std::unique_ptr<backend::Backend> made;
  octavo_make_openvino_backend(model, settings, made);
  return {model.spec, std::move(made)};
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

TEST(StaticBackend, AModelThatNeedsAMissingOperationIsRefusedByItsName) {
  model::Model model = testing::random_model();
  model.spec.layers[1].mlp = model::Experts{};
  EXPECT_TRUE(testing::refuses("lacks the operation 'experts'", [&] { cache_on(model, {}); }));
  model = testing::random_model();
  model.spec.layers[1].attention().kv_heads = 1;
  EXPECT_TRUE(testing::refuses("other heads in some layers', which layer 1", [&] { cache_on(model, {}); }));
}

}  // namespace
}  // namespace octavo::openvino
